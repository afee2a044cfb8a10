"""Sentences and list items, in text that may be hard-wrapped or have commas where its line breaks were."""

import re
from collections.abc import Container, Iterator
from itertools import pairwise

from clin_assets.clinical.wordlists import Lists

ITEM = re.compile(r"(?:\d{1,2}[.)](?!\d)|[-*•#>·]|\[ ?[xX✓]?\]|[☐☑☒□■])")
"""What opens an item of a list."""
LABEL = re.compile(r"[A-Z](?=[\w/&' -]*+:)(?:[\w/&'-]| (?! )){0,40} *:(?!\d)")
"""A few words before a colon. Looking ahead for the colon only makes it quick to fail."""

_BREAK = re.compile(
    r"""[.!?\n,:] (?:
        (?<=[.!?]) (?<![.!?]{2}) [.!?]*+ ["')\]]*+                     # a stop, and the quotes that close after it,
            (?: [ \t]*+, | (?=\s) | (?<=[a-z]{2}\.)(?=[A-Z][a-z]) )    # before a comma, a space or a capital
        | (?<=\n) \s*                                                  # a line break
        | (?<=,) (?=\d{1,2}\.[ ] | [A-Z][A-Z /]{2,40}:)                # a comma before an item or a heading
        | (?<=:) [ ]++ (?=1[.)][ ])                                    # a colon before the first item
    )""",
    re.VERBOSE,
)
"""Where a sentence may end. It opens with one set of characters, which lets `re` skip all others."""
_INLINE_ITEM = re.compile(r" \d\. [A-Za-z?]")
_LONGEST_LABEL = 30
"""In characters: how far into its sentence the number of an item may stand."""
NUMBERED = ("type", "stage", "grade", "class", "day", "x", "of", "to")
"""Words that own the number after them."""
_WORD = re.compile(r"[\w.]*")
_LONGEST_LAST_WORD = 12
_FREQUENCY = re.compile(r"(?i)q\.[\w.]+")
_ROUTES = ("p.o", "i.v", "i.m", "s.c", "p.r.n")
_NEXT = re.compile(r"\s*(\S{0,30})")
_ANSWER = re.compile(r"(?i)(yes|y|no|n|none|never|negative|denie[sd])\W*")
_PROSE = re.compile(r"[^\n.]*+(?:\n[a-z][^\n.]*+){0,3}(?<=[a-z])\.(?!\w)")
_OPENERS = ("The", "He", "She", "They", "We", "I", "It", "This", "His", "Her", "Patient", "There", "No", "On")
_CONTINUING = ("of", "or", "and", "nor")
_SHORTEST_WRAP, _LONGEST_WRAP = 58, 135
"""The widths, in characters, to which notes are hard-wrapped."""
_MOST_IN_LONG_LINES = 0.25
"""The share of a wrapped note that may stand in longer lines."""


def find_sentences(text: str, lists: Lists) -> list[tuple[int, int]]:
    """The start and end of each sentence, without the space around it."""
    spans = pairwise([0, *sentence_breaks(text, lists), len(text)])
    return [
        (end - len(text[start:end].lstrip()), start + len(text[start:end].rstrip()))
        for start, end in spans
        if text[start:end].strip()
    ]


def sentence_breaks(text: str, lists: Lists) -> Iterator[int]:
    """The offsets at which one sentence has ended and the next not yet begun."""
    in_long_lines = sum(length for length in map(len, text.splitlines()) if length > _LONGEST_WRAP)
    wrapped = in_long_lines < len(text) * _MOST_IN_LONG_LINES
    start, words = 0, lists.words("sentences")
    for mark in _BREAK.finditer(text):
        if mark[0][0] == "\n":
            ends = _ends_line(text, start, mark, wrapped, words["joining"])
        elif _numbers_next_item(text, start, mark):
            start = mark.start() - 1
            yield start
            continue
        else:
            ends = _ends_sentence(text, start, mark, words["abbreviation"])
        if ends:
            start = mark.end()
            yield start


def line_start(text: str, offset: int, reach: int) -> int:
    """Where the line begins that holds `offset`, or else `reach` characters back."""
    floor = max(0, offset - reach)
    return max(floor, text.rfind("\n", floor, offset) + 1)


def _last_word(text: str, end: int) -> str:
    word = text[max(0, end - _LONGEST_LAST_WORD) : end].rpartition(" ")[2]
    if word.isalnum():
        return word
    backwards = _WORD.match(word[::-1])
    return backwards[0][::-1] if backwards else ""


def _next_word(text: str, start: int) -> str:
    match = _NEXT.match(text, start)
    return match[1] if match else ""


def _numbers_next_item(text: str, start: int, mark: re.Match[str]) -> bool:
    """Whether this mark is that of the 2 in "1. NSTEMI 2. Gout", where a list runs on in one line."""
    place = mark.start() - 1
    if place <= start or text[place] not in "23456789" or not _INLINE_ITEM.match(text, place - 1):
        return False
    earlier = f"{int(text[place]) - 1}. "
    is_next = earlier in text[start : min(place, start + _LONGEST_LABEL)]
    return is_next and _last_word(text, place - 1).lower() not in NUMBERED


def _ends_sentence(text: str, start: int, mark: re.Match[str], abbreviations: Container[str]) -> bool:
    word = _last_word(text, mark.start())
    if mark[0].startswith(("?", "..")):
        return bool(word) and not _ANSWER.fullmatch(_next_word(text, mark.end()))
    if mark[0][0] != ".":
        return True
    if word.isdigit() and mark.start() - start < _LONGEST_LAST_WORD and text[start : mark.start()].strip() == word:
        return False  # It numbers an item.
    if len(word) > 1 and "." not in word and word.lower() not in abbreviations:
        return True
    following = _next_word(text, mark.end())
    if word.lower() in abbreviations:
        if mark[0].endswith(","):
            return bool(ITEM.match(following)) or (following[:1].isupper() and text[mark.end()] != " ")
        # A route comes before its drug, as in "p.o. Bactrim".
        is_route = word.lower() in _ROUTES and following not in _OPENERS
        return word == "MS" or ("." in word and following[:1].isupper() and not is_route)
    if _FREQUENCY.fullmatch(word):
        return following[:1].isupper() or mark[0].endswith(",")
    is_initial = len(word) == 1 and word.isalpha()
    return not (is_initial and following[:1].islower())


def _ends_line(text: str, start: int, mark: re.Match[str], wrapped: bool, joining: Container[str]) -> bool:
    """A line break ends a sentence unless the line was wrapped."""
    if mark[0].count("\n") > 1 or ITEM.match(text, mark.end()) or LABEL.match(text, mark.end()):
        return True
    line = text[line_start(text, mark.start(), _LONGEST_WRAP + 1) : mark.start()].rstrip()
    following = _next_word(text, mark.end())
    if line.endswith(",") or _last_word(line, len(line)) in joining:
        return False
    if line.endswith(":"):
        return not _ANSWER.fullmatch(following)
    width = len(line) + len(following)
    if following in _CONTINUING:
        return False
    if following[:1].islower():
        if width >= _SHORTEST_WRAP:
            return False
        # Prose opens with a capital and closes with a stop. A list in lower case does neither.
        opens, closes = _next_word(text, start)[:1].isupper(), _PROSE.match(text, mark.end())
        return not (opens and closes) and (width < _SHORTEST_WRAP // 2 or not (opens or closes))
    return width < _SHORTEST_WRAP or not wrapped
