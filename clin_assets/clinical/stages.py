"""Stages of a cancer or of kidney disease, as numbers that can be compared.

Stage III is the range from 3 to 3.9, and stage IIIB is 3.2. The same reader serves "stage IIIB or IV" in a criterion.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from clin_assets.clinical.patterns import alternation
from clin_assets.clinical.wordlists import Lists

WHOLE_STAGE = 0.9
"""From the start of a stage to its end."""
METASTATIC = (4.0, 4.9)

_LEVELS = {"0": 0, "i": 1, "ii": 2, "iii": 3, "iv": 4, "v": 5} | {str(level): level for level in range(1, 6)}
_ONE = (
    r"(?:(?:iv|i{1,3}|v|[0-5])(?:[a-d][1-3]?| [a-c](?=\W+(?!\w))|-[a-c])?\b"
    r"(?![.,]\d| ?(?:cm|mm|mg|%|years?|months?|weeks?)))"
)
_PART = re.compile(
    r"(?P<to>-|–|to|through)?\W*(?:stages? )?\b(?P<level>iv|i{1,3}|v|[0-5])?(?:[ -]?(?P<letter>[a-d])[1-3]?)?\b"
)
_WORDS = ["one", "two", "three", "four", "five"]
_SPELLED = re.compile(rf"(?<=stage )(?:{'|'.join(_WORDS)})\b")
_NEAR = 50


class Stage(NamedTuple):
    of: str | None
    """`cancer`, `kidney` or `other`, where the sentence says."""
    ranges: tuple[tuple[float, float], ...]
    start: int
    end: int


class _Wording:
    def __init__(self, lists: Lists) -> None:
        words = lists.words("stages")
        self.stages = re.compile(
            rf"(?P<before>[<>≤≥]=? ?|at least )?(?<!end.)\b(?:stages?|ckd(?= ?g?[1-5iv]))[ :-]*g?(?P<sign>[<>≤≥]=? ?)?"
            rf"(?P<list>{_ONE}(?:(?:,? (?:or|and|to|through|and/or) |, ?|/| ?[-–] ?)(?:stages? )?{_ONE}|/[a-d]\b)*)"
            rf"(?: (?P<upward>{alternation(words['upward'])})| (?P<downward>{alternation(words['downward'])}))?"
        )
        self.subjects = re.compile(
            "|".join(f"(?P<{of}>{alternation(words[of])})" for of in ("cancer", "kidney", "other"))
        )


_wording = cache(_Wording)


def find_stages(sentence: str, lists: Lists) -> Iterator[Stage]:
    """The stages of a lower-case sentence."""
    if "stage" not in sentence and "ckd" not in sentence:
        return
    wording = _wording(lists)
    sentence = _SPELLED.sub(lambda found: str(_WORDS.index(found[0]) + 1).ljust(len(found[0])), sentence)
    for found in wording.stages.finditer(sentence):
        ranges = _ranges(found["list"])
        (low, high), sign = ranges[0], (found["before"] or found["sign"] or "").strip()
        if found["upward"] or sign in ("≥", ">=", "at least", ">"):
            ranges = [(high + 0.05 if sign == ">" else low, 5.9)]
        elif found["downward"] or sign in ("≤", "<=", "<"):
            ranges = [(0.0, low - 0.05 if sign == "<" else high)]
        yield Stage(_subject(wording, sentence, found), tuple(ranges), *found.span())


def _ranges(written: str) -> list[tuple[float, float]]:
    ranges: list[tuple[float, float]] = []
    level = 0
    for part in _PART.finditer(re.sub(r"\band\b|\bor\b", ",", written)):
        if not (part["level"] or part["letter"]):
            continue
        level = _LEVELS[part["level"]] if part["level"] else level
        low = level + ("abcd".index(part["letter"]) + 1) / 10 if part["letter"] else float(level)
        high = low if part["letter"] else level + WHOLE_STAGE
        if ranges and (part["to"] or 0 < low - ranges[-1][1] < 0.15):
            low = ranges.pop()[0]
        ranges.append((low, high))
    return ranges


def _subject(wording: _Wording, sentence: str, stage: re.Match[str]) -> str | None:
    """What follows the stage in its own phrase, or else what last comes before it."""
    after = re.split(r"[,;.]| and | with ", sentence[stage.end() : stage.end() + _NEAR])[0]
    if following := wording.subjects.search(f"{stage[0]} {after}"):
        return following.lastgroup
    earlier = list(wording.subjects.finditer(sentence, max(stage.start() - _NEAR, 0), stage.start()))
    return earlier[-1].lastgroup if earlier else None
