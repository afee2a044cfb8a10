"""The wording of criteria, as patterns over lower-case text made from `lists/criteria.txt`."""

import re
from functools import cache

from clin_assets.clinical.dates import calendar
from clin_assets.clinical.patterns import alternation
from clin_assets.clinical.wordlists import Lists


class Wording:
    """`wording["negation"]` finds any phrase under that head."""

    def __init__(self, lists: Lists) -> None:
        self.words = lists.words("criteria")
        self.any = cache(self._any)
        self._patterns = {head: re.compile(alternation(phrases)) for head, phrases in self.words.items()}
        self.calendar = calendar(lists)
        self.comparison = "|".join(
            f"(?P<{head.replace(' ', '_')}>{self.any(head)})" for head in ("at least", "at most", "over", "under")
        )
        """A pattern with a group for each of the four."""
        compared = f"(?:{self.any('at least', 'at most', 'over', 'under')})"
        self.unchecked = re.compile(
            rf"{compared} ?(?:\d|(?:one|two|three|four|five|six)\b)|\d ?(?:mg|cm|mm|%|years?|months?|weeks?|days?)"
        )
        """A limit that no measure accounts for."""
        participle = r"\b[a-z]{3,}(?:ing|ed)(?= (?:an?|the|any)\b)"
        self.tie = re.compile(rf"(?P<relative>{self.any('relative')})|{self.any('tie')}|{participle}")
        count = r"\b(?:\d+|two|three|four|five|six)"
        self.counted = re.compile(
            rf"{count} {self.any('or more', 'or less')}"
            r"|\b(?:two|three|four)\b(?= +(?!of\b|(?:year|month|week|day|hour)))"
        )
        """A number of things, such as "three or more drugs", which no rule counts."""
        self.duration = re.compile(
            rf"(?:\b(?:for|lasting|of) )?{self.any('at least', 'over')} ?{self.calendar.length}"
            rf"(?! (?:ago|after|since|from|post|old|of age|apart|an?\b|per))"
            rf"(?: duration| {self.any('before')}[^,;()]*)?"
        )
        """The least time that a patient must have had something."""
        counted_back = r"(?= ?\S+ ?\w+ (?:ago|before|prior|preceding))"
        self.window = re.compile(
            rf"(?:{self.any('window')}|(?<!for ){self.any('window before')}{counted_back}) ?"
            rf"(?:{self.calendar.length}|(?P<one>year|month|week|day)\b)"
            rf"(?: ago| {self.any('before')}(?:(?! or | and )[^,;.()\ue000-\uf8ff])*)?"
        )

    def __getitem__(self, head: str) -> re.Pattern[str]:
        return self._patterns[head]

    def _any(self, *heads: str) -> str:
        """A pattern for any phrase of these heads."""
        return alternation(phrase for head in heads for phrase in self.words[head])

    def binds_some(self, text: str) -> bool:
        """Whether it asks something of some patients only, as "those on steroids must be on a stable dose" does."""
        some = rf"(?:\w+ ){{0,3}}{self.any('those')} (?:with|who|on|of|receiving|taking|treated|having|using)\b"
        opening = rf"\W*(?:(?:for|in|among) [^,:]{{1,80}}[,:]|{some}|(?:wom[ae]n|m[ae]n|females?|males?)\b)"
        return bool(re.match(opening, text) and self["must"].search(text))

    def days(self, text: str) -> float | None:
        """How far back the first window in a text reaches."""
        if not (window := self.window.search(text)):
            return None
        return self.calendar.days(window) if window["count"] else self.length(f"1 {window['one']}")

    def length(self, text: str) -> float | None:
        """The first length of time in a text, in days."""
        found = re.search(self.calendar.length, text)
        return self.calendar.days(found) if found else None


wording = cache(Wording)
