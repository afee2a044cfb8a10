"""Numbers in text: a patient's measured values, and the ranges that criteria set."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, nextafter
from pathlib import Path
from typing import NamedTuple

_MEASURES = tomllib.loads(Path(__file__).with_name("measures.toml").read_text(encoding="utf-8"))
NAME = re.compile(
    r"(?<!\w)(?:" + "|".join(f"(?P<{name}>{about['names']})" for name, about in _MEASURES.items()) + r")(?!\w)"
)
"""A measure's name in lower-case text; `lastgroup` says which."""

NUMBER = r"(?:\d{1,3}(?:[, ]\d{3})+(?!\d)|\d+(?:\.\d+|,\d\d?(?!\d))?|\.\d+)"
_UNIT = (
    r"(?:\s?(?:%|(?:[x×*] ?)?10 ?[\^e*]? ?[369³⁹] ?/ ?\w+|mm ?hg|(?:°|º|deg\w* ?)\s?[cf]?\w*|℃|"
    r"(?:[a-zµμ]{1,8} ?)?/ ?(?:[dmuµμ]?l|mcl|mm\^?[3³]|m\^?[2²]|min|mol|kg|g|hpf)(?:/1\.73 ?m\^?[2²]?)?|"
    r"kgs?|kilograms|lbs?|pounds|[cf]|[mu]?g|mcg|meq|units?|cm|mm|ml|bpm|"
    r"(?:year|yr|month|week|day|hour|hr|minute)s?)(?![a-z]))"
)
_ULN = r"(?:(?:the |institutional |laboratory )*(?:i?uln|unl|upper (?:normal )?limits?(?: of (?:the )?normal)?|normal))"
_FILLER = (
    r"(?:[\s:=,-]|\([^()]{0,30}\)|\b(?:levels?|counts?|values?|scores?|scale|status|class|grade|concentration|of|is|was|"
    r"were|at(?! least| most)|must|should|be|to|up|rose|fell|has|been|now|today|elevated|measured|about|approximately)\b){0,14}"
)
_READING = re.compile(rf"{_FILLER}(?P<number>{NUMBER})\*?(?P<unit>{_UNIT})?(?![\d/]|-\d\d?-\d|\.\d)")
_PRESSURE = re.compile(rf"\b(?:bp|blood pressure)\b{_FILLER}(\d{{2,3}}) ?/ ?(\d{{2,3}})\b")

_AT_LEAST = (
    r"≥|>=|=>|>/=|> ?or ?=|≧|⩾|at least|not? (?:less|lower|younger) than|minimum(?: of)?|(?:at|equal to) or (?:above|over)|"
    r"(?:(?:greater|more|higher|older)(?: than)?|>) or equal(?: to)?|equal(?: to)? or (?:greater|more|higher|older)(?: than)?"
)
_AT_MOST = (
    r"≤|<=|=<|</=|< ?or ?=|≦|⩽|at most|up to|not? (?:greater|more|higher|older) than|not (?:to )?exceed\w*|"
    r"maximum(?: of)?|(?:at|equal to) or (?:below|under)|"
    r"(?:(?:less|lower|younger)(?: than)?|<) or equal(?: to)?|equal(?: to)? or (?:less|lower|younger)(?: than)?"
)
_OVER = r">|＞|(?:greater|more|higher|older) than|above|over|exceed\w*"
_UNDER = r"<|＜|(?:less|lower|younger|fewer) than|below|under"
COMPARISON = rf"(?:(?P<at_least>{_AT_LEAST})|(?P<at_most>{_AT_MOST})|(?P<over>{_OVER})|(?P<under>{_UNDER}))"
_TIMES = rf"(?P<times>\s?(?:[x×*]|times|-?fold)?\s?(?:of |above )?{_ULN})"
_BOUND = re.compile(
    rf"{_FILLER}{COMPARISON}\s*(?:(?P<number>{NUMBER})(?!\d*th\b|\d*%? ?percent)(?P<unit>{_UNIT})?{_TIMES}?|{_ULN})"
)
_AND = re.compile(r"\s*,?\s*(?:and|but|to|&|-)?")
_SPAN = re.compile(
    rf"{_FILLER}(?:(?:between|from|range|within)\s)?{_FILLER}(?P<low>{NUMBER})(?P<first_unit>{_UNIT})?"
    rf"(?:\s*(?:-|–|~|to|and|through)\s*|(?:, ?\d)*,? or (?=\d\b)|(?:, ?\d)*, ?(?=\d\b))(?P<number>{NUMBER})(?P<unit>{_UNIT})?"
)
_OPEN = re.compile(
    rf"{_FILLER}(?P<number>{NUMBER})(?P<unit>{_UNIT})?(?: old| of age)?\s*"
    r"(?:(?P<up>\+|(?:or|and) (?:more|greater|higher|above|over|older|up))|(?:or|and) (?:less|lower|below|under|younger))"
)


@dataclass(frozen=True)
class Bounds:
    """A range as it was written. Both ends are included, so "over 5" starts at the next float."""

    low: float
    high: float
    low_unit: str
    high_unit: str
    end: int
    """Where its words end."""


class Reading(NamedTuple):
    measure: str
    value: float
    start: int


def number(text: str) -> float:
    return float(re.sub(r"[, ](?=\d{3})", "", text).replace(",", "."))


def _unit(text: str | None) -> str:
    return re.sub("[µμ]", "u", (text or "").replace(" ", ""))


def bounds_at(text: str, start: int) -> Bounds | None:
    """The range that begins at `start`, such as "≥ 7 and < 10%", "18 to 65 years" or "2.0 mg/dl or less"."""
    if bound := _BOUND.match(text, start):
        first = _one_side(bound)
        joint = _AND.match(text, bound.end())
        if joint and (other := _BOUND.match(text, joint.end())):
            below, above = sorted((first, _one_side(other)), key=lambda side: side.high, reverse=True)
            if below.high == inf and below.low < above.high < inf:
                units = below.low_unit or above.high_unit, above.high_unit or below.low_unit
                return Bounds(below.low, above.high, *units, other.end())
        return first
    if span := _SPAN.match(text, start):
        unit = _unit(span["unit"] or span["first_unit"])
        return Bounds(number(span["low"]), number(span["number"]), _unit(span["first_unit"]) or unit, unit, span.end())
    if found := _OPEN.match(text, start):
        value, unit = number(found["number"]), _unit(found["unit"])
        return Bounds(*((value, inf) if found["up"] else (-inf, value)), unit, unit, found.end())
    return None


def _one_side(bound: re.Match[str]) -> Bounds:
    value = number(bound["number"] or "1")
    unit = "uln" if bound["times"] or not bound["number"] else _unit(bound["unit"])
    # Far enough from the limit to outlast a change of unit.
    step = nextafter(value, inf) - value + 1e-6 * value
    if bound["at_least"] or bound["over"]:
        return Bounds(value + step * bool(bound["over"]), inf, unit, unit, bound.end())
    return Bounds(-inf, value - step * bool(bound["under"]), unit, unit, bound.end())


def standard(measure: str, value: float, unit: str) -> float | None:
    """`value` in the measure's first unit, or None where that cannot be known."""
    about = _MEASURES[measure]
    if abs(value) == inf:
        return value
    if unit == "uln":
        return round(value * about["upper"], 9) if "upper" in about else None
    if unit in about.get("units", ()):
        value *= about["units"][unit]
    elif unit and ("units" in about or re.fullmatch(r"[mu]?g|mcg|c?m|m[ml]|/hpf|(?:year|month|week|day|hour)s?", unit)):
        return None
    elif measure == "temperature":
        value = (value - 32) / 1.8 if value > 80 else value if value > 25 else inf
    elif "rescale" in about and value > about["rescale"][0]:
        value *= about["rescale"][1]
    return round(value, 9) if value <= about.get("largest", inf) else None


def arabic(text: str) -> str:
    """Lower case, with "class III" as "class 3  ", and every character where it was."""
    digits = {"i": "1", "ii": "2", "iii": "3", "iv": "4"}
    lower = text.lower() if text.isascii() else "".join(character.lower()[0] for character in text)
    return re.sub(
        r"\b(?:class|nyha)\b(?:(?:[ ,/-]|or|to|and|≥|>|<|≤)+(?:iv|i{1,3})\b)+",
        lambda grades: re.sub(r"\b(?:iv|i{1,3})\b", lambda roman: digits[roman[0]], grades[0]).ljust(len(grades[0])),
        lower,
    )


def find_readings(text: str) -> Iterator[Reading]:
    lower = arabic(text)
    for name in NAME.finditer(lower):
        measure = str(name.lastgroup)
        if (found := _READING.match(lower, name.end())) and not lower.endswith(("urine ", "csf "), 0, name.start()):
            # A unit in brackets may come before the value, as in "Weight (Lbs): 180".
            bracketed = re.search(rf"\(({_UNIT})\)", found[0])
            unit = _unit(found["unit"] or (bracketed and bracketed[1]))
            if (value := standard(measure, number(found["number"]), unit)) is not None:
                yield Reading(measure, value, name.start())
    for pressure in _PRESSURE.finditer(lower):
        yield Reading("systolic", float(pressure[1]), pressure.start())
        yield Reading("diastolic", float(pressure[2]), pressure.start())
