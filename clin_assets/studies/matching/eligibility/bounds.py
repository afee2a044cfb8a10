"""The ranges that criteria write: "≥ 7 and < 10%", "18 to 65 years", "2.0 mg/dl or less", "at most 2.5 x ULN"."""

import re
from dataclasses import dataclass
from functools import cache
from math import inf

from clin_assets.clinical.measures import NUMBER, Measure, measures, number
from clin_assets.clinical.wordlists import Lists
from clin_assets.studies.matching.eligibility.wording import wording

UPPER_LIMIT, LOWER_LIMIT = "uln", "lln"
STEP = 2e-4
"""From a limit to just beyond it. Values are kept to four decimals."""

_AND = re.compile(r"\s*,?\s*(?:and|but|to|&|-)?")


@dataclass(frozen=True)
class End:
    number: float
    unit: str = ""
    beyond: int = 0
    """1 for "over" and -1 for "under", which leave out the number itself."""

    def of(self, measure: Measure) -> float | None:
        """In the measure's first unit, or None where that cannot be known."""
        if self.unit in (UPPER_LIMIT, LOWER_LIMIT):
            value = self.number * measure.normal[self.unit == UPPER_LIMIT] if measure.normal else None
        else:
            value = measure.standard(self.number, self.unit)
        return None if value is None else round(value, 4) + self.beyond * STEP


@dataclass(frozen=True)
class Bounds:
    low: End
    high: End
    end: int
    """Where its words end."""


class BoundsReader:
    """Reads lower-case text."""

    def __init__(self, lists: Lists) -> None:
        self._measures, words = measures(lists), wording(lists)
        unit, value = self._measures.unit, rf"(?:(?<![\w%)])[-−] ?)?{NUMBER}"
        link = rf"(?:[\s:=,()]|-(?!\d)|\([^()<>≤≥\d]{{0,40}}\)|\[[^\[\]]{{0,40}}\]|{words.any('link')}){{0,14}}?"
        normal = (
            rf"(?:the |institutional |institution's |laboratory |local |central )*"
            rf"(?:(?P<lower>{words.any('lower limit')})|{words.any('upper limit')})(?: ?\(i?[ul]ln\))?"
        )
        self._bound = re.compile(
            rf"{link}(?:{words.comparison})\s*(?:to |than |= ?)?(?:(?P<value>{value})(?!\d*th\b|\d*%? ?percentile)"
            rf"(?:(?P<times>\s?(?:[x×*]|times|-?fold)?\s?(?:of |above )?{normal})|(?P<in>{unit})?)"
            rf"|(?P<twice>twice )?{normal.replace('<lower>', '<only_lower>')})"
        )
        self._span = re.compile(
            rf"{link}(?:(?:between|from|range|ranging|within)\s{link})*(?P<low>{value})(?P<low_in>{unit})?"
            rf"(?:\s*(?:-|–|~|to|and|through)\s*(?P<under>< ?)?≤? ?|(?:, ?\d)*,? or (?=\d\b)|(?:, ?\d)*[,/] ?(?=\d\b))"
            rf"(?P<value>{value})(?P<in>{unit})?"
        )
        self._open_ended = re.compile(
            rf"{link}(?P<value>{value})(?P<in>{unit})?(?: old| of age)?\s*"
            rf"(?:(?P<up>{words.any('or more')})|{words.any('or less')})"
        )
        self._single = re.compile(rf"{link}(?P<value>\d)(?![\d.,]*\d| ?[a-z%/])")
        self._normal = re.compile(rf"{link}{words.any('normal')}")

    def at(self, text: str, start: int) -> Bounds | None:
        """The range that begins at `start`."""
        if bound := self._bound.match(text, start):
            first = self._one_side(bound)
            joint = _AND.match(text, bound.end())
            if joint and (other := self._bound.match(text, joint.end())):
                below, above = sorted((first, self._one_side(other)), key=lambda side: side.high.number, reverse=True)
                if below.high.number == inf and below.low.number < above.high.number < inf:
                    low = End(below.low.number, below.low.unit or above.high.unit, below.low.beyond)
                    return Bounds(
                        low, End(above.high.number, above.high.unit or low.unit, above.high.beyond), other.end()
                    )
            return first
        if span := self._span.match(text, start):
            unit = self._measures.plain_unit(span["in"] or span["low_in"])
            low = End(_signed(span["low"]), self._measures.plain_unit(span["low_in"]) or unit)
            high = End(_signed(span["value"]), unit, -bool(span["under"]))
            return Bounds(*((high, low) if low.number > high.number and high.number < 0 else (low, high)), span.end())
        if found := self._open_ended.match(text, start):
            end = End(_signed(found["value"]), self._measures.plain_unit(found["in"]))
            return Bounds(*((end, End(inf)) if found["up"] else (End(-inf), end)), found.end())
        return None

    def of(self, measure: Measure, text: str, start: int) -> Bounds | None:
        """The same after a measure's name, where "normal" and a scale's one grade are ranges too."""
        if bounds := self.at(text, start):
            return bounds
        if normal := self._normal.match(text, start):
            return Bounds(End(1, LOWER_LIMIT), End(1, UPPER_LIMIT), normal.end())
        if not measure.unit and (single := self._single.match(text, start)):
            return Bounds(End(float(single["value"])), End(float(single["value"])), single.end())
        return None

    def _one_side(self, bound: re.Match[str]) -> Bounds:
        value = _signed(bound["value"] or ("2" if bound["twice"] else "1"))
        unit = self._measures.plain_unit(bound["in"])
        if bound["times"] or not bound["value"]:
            unit = LOWER_LIMIT if bound["lower"] or bound["only_lower"] else UPPER_LIMIT
        if bound["at_least"] or bound["over"]:
            return Bounds(End(value, unit, int(bool(bound["over"]))), End(inf), bound.end())
        return Bounds(End(-inf), End(value, unit, -bool(bound["under"])), bound.end())


bounds_reader = cache(BoundsReader)


def _signed(text: str) -> float:
    return -number(text[1:].strip()) if text[0] in "-−" else number(text)
