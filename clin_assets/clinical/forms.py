"""Denials made with signs and not words: empty boxes, minus signs, and a "No" at the end of a row."""

import re
from collections.abc import Iterator

_EMPTY_BOX = r"(?:\[ ?\]|\( \)|[☐□◻○])"
_TICKED_BOX = r"(?:\[[xX✓✔*]\]|\([xX✓✔]\)|[☑☒■✓✔●])"
_BOX = rf"(?:{_EMPTY_BOX}|{_TICKED_BOX})"
_NAME = r"[^\n()\[\]☐□◻○☑☒■✓✔●]{1,60}"

_DENIALS = re.compile(
    # Stroke: [ ] Yes [x] No
    rf"(?i:^({_NAME}?)(?:{_EMPTY_BOX} ?y(?:es)?\W{{1,4}}?{_TICKED_BOX} ?no?\b|y(?:es)? ?{_EMPTY_BOX}\W*no? ?{_TICKED_BOX}"
    rf"|{_TICKED_BOX} ?no\b\W*{_EMPTY_BOX}))"
    # Stroke [ ]
    rf"|^({_NAME}){_EMPTY_BOX}[ \t]*$"
    # Stroke    No
    r"|^([^\n.:|()\[\]☐☑☒]{3,40}?)[ \t.=_]+(?:N[oO]?|\(?[Nn]one\)?|\([Nn]o\))[ \t]*$"
    # Fever -, cough +
    r"|([A-Za-z][A-Za-z ]{2,30}+)(?<= )-(?=,|;|\.?[ \t]*$)",
    re.MULTILINE,
)
_UNTICKED = re.compile(rf"{_EMPTY_BOX} ?({_NAME})")
_MINUS = re.compile(r"(?<![^\s,:;(])(?:[-−]|[Ø∅] ?)([A-Za-z][^\n,;.+]{0,40}?)(?=[\n,;.+]| -|$)")
_MOST_WORDS = 6


def denied_by_signs(text: str, tasks: frozenset[str]) -> Iterator[tuple[int, int]]:
    """The spans that a form denies. A box before one of `tasks`, such as "refill", is on a list of things to do."""
    for match in _DENIALS.finditer(text):
        yield match.span(match.lastindex or 0)
    for match in _UNTICKED.finditer(text):
        words = match[1].lower().replace(":", " ").split()
        if len(words) <= _MOST_WORDS and tasks.isdisjoint(words):
            yield match.span(1)
    for match in _MINUS.finditer(text):
        line = text[max(0, match.start() - 80) : match.start()].rpartition("\n")[2]
        # At the start of a line a hyphen is a bullet, unless the line goes on with more signs.
        goes_on = re.match(r"[,;]? [-+][A-Za-z]", text[match.end() : match.end() + 4])
        is_inline = re.search(r"[,;:] ?$|\. $|[-+][A-Za-z][\w ]* $", line) and not line.endswith((".,", ":,"))
        if match[0][0] != "-" or goes_on or is_inline:
            yield match.span(1)
