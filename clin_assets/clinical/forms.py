"""Denials made with signs and not words: empty boxes, minus signs, and a "No" at the end of a row."""

import re
from collections.abc import Iterator

from clin_assets.clinical.layout import Layout
from clin_assets.clinical.numbered import one_of
from clin_assets.clinical.sentences import line_start

Span = tuple[int, int]

_BOX = re.compile(r"\[[ xX✓✔*]?\]|\([ xX✓✔]\)|☐|□|◻|○|☑|☒|■|✓|✔|●")
_EMPTY_BOXES = ("[]", "[ ]", "( )", "☐", "□", "◻", "○")
_ANSWER = re.compile(r"(?i)\W*(y|yes|n|no)\W*")
_IS_NO = one_of({"n", "no", "none"})
_NO_AT_END = re.compile(r"(?m)[ \t.=_](?:N[oO]?|\(?[Nn]one\)?|\([Nn]o\))[ \t]*$")
_ROW_NAME = re.compile(r"[^.:|()]{3,40}?(?=[ \t.=_]*$)")
_MINUS_AFTER = re.compile(r"(?m) -(?=[,;]|\.?[ \t]*$)")
_MINUS_BEFORE = re.compile(r"([-−Ø∅](?<![^\s,:;(][-−])(?:(?<=[Ø∅]) )?)([A-Za-z][^\n,;.+]{0,40}?)(?=[\n,;.+]| -|$)")
_MORE_SIGNS = re.compile(r"[,;]? [-+][A-Za-z]")
_WITHIN_LINE = re.compile(r"(?:(?<![.:])[,;:] ?|\. |[-+][A-Za-z][\w ]* )\Z")
_LAST_WORDS = re.compile(r"[A-Za-z][A-Za-z ]*\Z")
_MOST_WORDS = 6
_LONGEST_NAME = 60


def denied_by_signs(note: Layout, tasks: frozenset[str]) -> Iterator[Span]:
    """The spans that a form denies. A box beside one of `tasks`, such as "refill", is on a list of things to do."""
    text = note.plain
    if _BOX.search(text):
        for line in re.finditer(".+", text):
            for start, end in _unticked(text, *line.span()):
                words = text[start:end].lower().replace(":", " ").split()
                if len(words) <= _MOST_WORDS and tasks.isdisjoint(words):
                    yield start, end
    for answer in _answers_of_no(note):
        start = line_start(text, answer.start(), _LONGEST_NAME)
        if (name := _ROW_NAME.match(text, start, answer.start())) and not _BOX.search(name[0]):
            yield name.span()
    for minus in _MINUS_AFTER.finditer(text):
        if name := _LAST_WORDS.search(text, line_start(text, minus.start(), _LONGEST_NAME), minus.start()):
            yield name.span()
    for minus in _MINUS_BEFORE.finditer(text):
        # At the start of a line a hyphen is a bullet, unless the line goes on with more signs.
        within = _WITHIN_LINE.search(text, line_start(text, minus.start(), _LONGEST_NAME), minus.start())
        if minus[1] != "-" or within or _MORE_SIGNS.match(text, minus.end()):
            yield minus.span(2)


def _answers_of_no(note: Layout) -> Iterator[re.Match[str]]:
    for start in note.starts_of(_IS_NO):
        opening = start - 1 - note.plain.endswith("(", 0, start)
        if opening >= 0 and (answer := _NO_AT_END.match(note.plain, opening)):
            yield answer


def _unticked(text: str, start: int, end: int) -> Iterator[Span]:
    """What the boxes of one line deny. Each box leads its words, unless the line ends in a box."""
    boxes = list(_BOX.finditer(text, start, end))
    if not boxes:
        return
    start = max(start, text.rfind(". ", start, boxes[0].start()) + 1)
    between = list(zip([start, *(box.end() for box in boxes)], [*(box.start() for box in boxes), end], strict=True))
    trailing = not text[boxes[-1].end() : end].strip(" \t.,")
    labels = between[:-1] if trailing else between[1:]
    for box, label in zip(boxes, labels, strict=True):
        # "Stroke: [ ] Yes [x] No" denies its question, where the box of "No" is ticked.
        if answer := _ANSWER.fullmatch(text, *label):
            if box[0] not in _EMPTY_BOXES and answer[1][0] in "nN":
                yield between[0]
        elif box[0] in _EMPTY_BOXES and not text[slice(*label)].lower().rstrip().endswith("yes"):
            yield label
