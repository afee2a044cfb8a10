"""When and how a value was measured, which says how far it can be trusted to speak of the patient today."""

import re
from functools import cache

from clin_assets.clinical.patterns import alternation
from clin_assets.clinical.tense import BEFORE_NOW
from clin_assets.clinical.values import Value
from clin_assets.clinical.wordlists import Lists
from clin_assets.studies.matching.eligibility.pages import Page

LONGEST_MONTH = 31

_NOW = re.compile(r"\d\S* (?:now|today)\b|\b(?:now|today|currently) (?:is |at )?\d")
_OF_THE_BLOOD = re.compile(r"\b(?:cbc|serum|labs)\b")
_NEXT_ITEM = re.compile(r"[,;] |\band\b")


@cache
def _cue(lists: Lists, head: str) -> re.Pattern[str]:
    return re.compile(alternation(lists.words("values")[head]))


class Circumstances:
    """What the sentence of a value says of it."""

    def __init__(self, page: Page, value: Value) -> None:
        start, end = page.spans[page.sentence(value.start)]
        self.page, self.value, self.words = page, value, page.note.lists.words("values")
        self.sentence = page.lower[start:end]
        self.before, self.after = page.lower[start : value.start], page.lower[value.start : end]

    def _says(self, head: str, text: str) -> re.Match[str] | None:
        return _cue(self.page.note.lists, head).search(text)

    def is_void(self) -> bool:
        """Whether it has been overtaken, was taken under strain, or is not of the blood."""
        measure = self.value.measure
        if self.value.role == "earlier" and _NOW.search(self.after):
            return True
        # "Normalized to 1.0" has a later value, which counts by itself.
        if (overtaken := self._says("overtaken", self.after)) and not re.search(r"\d", self.after[overtaken.end() :]):
            return True
        if measure in self.words["at rest"] and self._says("strain", self.sentence):
            return True
        if measure in self.words["in any fluid"] and self.page.thesaurus.cues["another fluid"].search(self.sentence):
            return not _OF_THE_BLOOD.search(self.sentence)
        return False

    def is_old(self, record_is_dated: bool) -> bool:
        """Whether the note sets it in the past. In a record with no dates, "in 2019" may be any time ago."""
        date = self.value.date
        if date and not record_is_dated and not date.relative and date.last - date.first > LONGEST_MONTH:
            return True
        if self._says("back then", self.before) or self._says("put right", self.after):
            return True
        is_fleeting = not date and self.value.measure in self.words["fleeting"]
        if is_fleeting and self.page.note.tense(self.value.start, self.value.end) in BEFORE_NOW:
            return True
        return self.value.role == "earlier" and not date and not self._says("still stands", self.sentence)

    def is_fasting(self) -> bool:
        if self.value.measure not in self.words["raised by food"] or self._says("fed", self.sentence):
            return False
        return bool(self._says("fasting", self.before + _NEXT_ITEM.split(self.after)[0]))

    def is_on_oxygen(self) -> bool:
        if self.value.measure != "saturation" or self._says("room air", self.after):
            return False
        return bool(self._says("on oxygen", self.after) or re.search(r"\bon \d+(?:\.\d)? ?l\b", self.after))
