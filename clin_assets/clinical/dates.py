"""Dates and lengths of time: "3/15/2024", "in March 2019", "two weeks ago", "yesterday"."""

import re
from calendar import monthrange
from collections.abc import Iterator
from datetime import date
from functools import cache
from typing import NamedTuple

from clin_assets.clinical.patterns import alternation
from clin_assets.clinical.wordlists import Lists
from clin_assets.sources.trials.demographics import YEARS_IN

DAYS_IN_YEAR = 365.25

_YEAR = r"(?P<year>(?:19|2[0-2])\d\d)(?![.,]?\d| ?(?:mg|mcg|ml|cc|g|units?|iu|pg|ng|u)\b| ?/)"
_LAST_SHORT_YEAR = 49
"""A year of two digits is of this century up to here."""


class Date(NamedTuple):
    start: int
    end: int
    first: float
    last: float
    """The first and last day that it could mean, as ordinals, or as days from the note's own if it is `relative`."""
    relative: bool

    def days(self, written: int) -> tuple[float, float]:
        """The first and last day as ordinals, in a note that was written on the day `written`."""
        return (written + self.first, written + self.last) if self.relative else (self.first, self.last)


class Calendar:
    """Reads lower-case text."""

    def __init__(self, lists: Lists) -> None:
        words = lists.words("dates")
        self.counts = {word: int(head) for head, some in words.items() if head.isdigit() for word in some}
        self.units = {word: unit for unit in YEARS_IN for word in words[unit]}
        self.length = (
            rf"(?P<count>(?<![\d.])\d{{1,4}}(?:\.\d+)?|{alternation(self.counts)})(?: ?\(\d+\))?"
            rf"[ -]{{0,3}}(?P<unit>{'|'.join(sorted(self.units, key=len, reverse=True))})\b"
        )
        """A pattern for a length of time, whose match `days` takes."""
        months = dict(lists.entries("dates"))["months"]
        self._months = {month[:3]: number for number, month in enumerate(months, 1)}
        month = rf"(?P<month>{alternation([*months, *self._months, 'sept'])})\.?"
        self._calendar = [
            re.compile(pattern)
            for pattern in (
                rf"\b{_YEAR}-(?P<month>\d\d?)(?:-(?P<day>\d\d?))?\b",
                rf"(?<![\d/])(?P<month>\d\d?)/(?:(?P<day>\d\d?)/)?{_YEAR}",
                r"(?<![\d/])(?P<month>\d\d?)/(?P<day>\d\d?)/(?P<year>\d\d)(?![\d/])",
                rf"\b(?P<day>\d\d?)[ -]{month}[ -]{_YEAR}",
                rf"{month},? (?:(?P<day>\d\d?)(?:st|nd|rd|th)?,? |of )?{_YEAR}",
                rf"(?:\b(?:in|from|since|until|dx|diagnosed|circa) |\(){_YEAR}",
                rf"\b{_YEAR}(?=:)",
            )
        ]
        self._relative = re.compile(
            rf"{self.length}(?: and a half)? {alternation(words['ago'])}|\blast (?P<last>year|month|week)\b"
            rf"|\b(?P<vague>year|month|week)s ago\b"
            rf"|(?P<today>{alternation(words['today'])})|(?P<yesterday>{alternation(words['yesterday'])})"
        )

    def days(self, length: re.Match[str]) -> float:
        count = self.counts.get(length["count"]) or float(length["count"])
        return count * YEARS_IN[self.units[length["unit"]]] * DAYS_IN_YEAR

    def find(self, sentence: str) -> list[Date]:
        """The dates of a sentence, in order."""
        found = list(self._counted_back(sentence))
        for pattern in self._calendar if re.search(r"\d\d", sentence) else ():
            for match in pattern.finditer(sentence):
                if days := self._days_of(match.groupdict()):
                    found.append(Date(*match.span(), *days, relative=False))
                    sentence = sentence[: match.start()] + " " * len(match[0]) + sentence[match.end() :]
        return sorted(found)

    def _counted_back(self, sentence: str) -> Iterator[Date]:
        for match in self._relative.finditer(sentence):
            if match["count"]:
                first = last = -self.days(match)
            elif match["last"]:
                first = last = -YEARS_IN[match["last"]] * DAYS_IN_YEAR
            elif match["vague"]:
                # "Years ago" is from two to a dozen of them.
                first, last = (-count * YEARS_IN[match["vague"]] * DAYS_IN_YEAR for count in (12, 2))
            else:
                first = last = -1 if match["yesterday"] else 0
            yield Date(*match.span(), first, last, relative=True)

    def _days_of(self, parts: dict[str, str | None]) -> tuple[int, int] | None:
        year, month, day = int(str(parts["year"])), parts.get("month"), parts.get("day")
        if year < 100:
            year += 2000 if year <= _LAST_SHORT_YEAR else 1900
        if not month:
            return date(year, 1, 1).toordinal(), date(year, 12, 31).toordinal()
        number = int(month) if month.isdigit() else self._months[month[:3]]
        try:
            first, last = (int(day), int(day)) if day else (1, monthrange(year, number)[1])
            return date(year, number, first).toordinal(), date(year, number, last).toordinal()
        except ValueError:
            return None


calendar = cache(Calendar)
