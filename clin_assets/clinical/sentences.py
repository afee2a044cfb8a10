"""Sentences and list items, in text that may be hard-wrapped or have commas where its line breaks were."""

import re
from collections.abc import Container

from clin_assets.clinical.wordlists import Lists

ITEM = re.compile(r"(?:\d{1,2}[.)](?!\d)|[-*•#>·]|\[ ?[xX✓]?\]|[☐☑☒□■])")
"""What opens an item of a list."""
LABEL = re.compile(r"[A-Z](?:[\w/&'-]| (?! )){0,40} *:(?!\d)")

_BREAK = re.compile(
    r"[.!?](?<![.!?]{2})[.!?]*+[\"')\]]*+(?:[ \t]*+,|(?=\s)|(?<=[a-z]{2}\.)(?=[A-Z][a-z]))"
    r"|\n\s*|,(?=\d{1,2}\. |[A-Z][A-Z /]{2,40}:)|(?<=:) ++(?=1[.)] )"
)
_LAST_WORD = re.compile(r"[\w.]*\Z")
_NEXT = re.compile(r"\s*(\S{0,30})")
_ANSWER = re.compile(r"(?i)(no|n|none|never|negative|denie[sd])\W*")
_PROSE = re.compile(r"[^\n.]*+(?:\n[a-z][^\n.]*+){0,3}(?<=[a-z])\.(?!\w)")
_OPENERS = ("The", "He", "She", "They", "We", "I", "It", "This", "His", "Her", "Patient", "There", "No", "On")
_CONTINUING = ("of", "or", "and", "nor")
_SHORTEST_WRAP, _LONGEST_WRAP = 58, 135


def find_sentences(text: str, lists: Lists) -> list[tuple[int, int]]:
    """The start and end of each sentence, without the space around it."""
    lengths = [len(line) for line in text.splitlines()]
    wrapped = sum(length for length in lengths if length > _LONGEST_WRAP) < len(text) / 4
    spans, start, words = [], 0, lists.words("sentences")
    for mark in _BREAK.finditer(text):
        if mark[0][0] == "\n":
            ends = _ends_line(text, start, mark, wrapped, words["joining"])
        else:
            ends = _ends_sentence(text, start, mark, words["abbreviation"])
        if ends:
            spans.append((start, mark.end()))
            start = mark.end()
    spans.append((start, len(text)))
    return [
        (end - len(text[start:end].lstrip()), start + len(text[start:end].rstrip()))
        for start, end in spans
        if text[start:end].strip()
    ]


def _last_word(text: str, end: int) -> str:
    match = _LAST_WORD.search(text, max(0, end - 12), end)
    return match[0] if match else ""


def _next_word(text: str, start: int) -> str:
    match = _NEXT.match(text, start)
    return match[1] if match else ""


def _ends_sentence(text: str, start: int, mark: re.Match[str], abbreviations: Container[str]) -> bool:
    word, following = _last_word(text, mark.start()), _next_word(text, mark.end())
    if mark[0][0] == "?" or mark[0].startswith(".."):
        return bool(word) and not _ANSWER.fullmatch(following)
    if mark[0][0] != ".":
        return True
    if word.isdigit() and mark.start() - start < 12 and text[start : mark.start()].strip() == word:
        return False
    if word.lower() in abbreviations:
        if mark[0].endswith(","):
            return bool(ITEM.match(following)) or (following[:1].isupper() and text[mark.end()] != " ")
        # A route comes before its drug, as in "p.o. Bactrim".
        is_route = word.lower() in ("p.o", "i.v", "i.m", "s.c", "p.r.n") and following not in _OPENERS
        return word == "MS" or ("." in word and following[:1].isupper() and not is_route)
    if re.fullmatch(r"(?i)q\.[\w.]+", word):
        return following[:1].isupper() or mark[0].endswith(",")
    is_initial = len(word) == 1 and word.isalpha()
    return not (is_initial and following[:1].islower())


def _ends_line(text: str, start: int, mark: re.Match[str], wrapped: bool, joining: Container[str]) -> bool:
    """A line break ends a sentence unless the line was wrapped."""
    if mark[0].count("\n") > 1 or ITEM.match(text, mark.end()) or LABEL.match(text, mark.end()):
        return True
    window = text[max(0, mark.start() - _LONGEST_WRAP - 1) : mark.start()]
    line, following = window.rpartition("\n")[2].rstrip(), _next_word(text, mark.end())
    if line.endswith(",") or _last_word(line, len(line)) in joining:
        return False
    if line.endswith(":"):
        return not _ANSWER.fullmatch(following)
    width = len(line) + len(following)
    if following in _CONTINUING:
        return False
    if following[:1].islower():
        # Prose opens with a capital and closes with a stop. A list in lower case does neither.
        opens, closes = _next_word(text, start)[:1].isupper(), _PROSE.match(text, mark.end())
        return not (opens and closes) and width < (_SHORTEST_WRAP // 2 if opens or closes else _SHORTEST_WRAP)
    return width < _SHORTEST_WRAP or not wrapped
