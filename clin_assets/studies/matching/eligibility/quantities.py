"""Numbers in text: a patient's measured values, and the ranges that criteria set."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import NamedTuple

from clin_assets.studies.matching.eligibility.cues import CUES

_MEASURES = tomllib.loads(Path(__file__).with_name("measures.toml").read_text(encoding="utf-8"))
NAME = re.compile(
    r"(?<!\w)(?:" + "|".join(f"(?P<{name}>{about['names']})" for name, about in _MEASURES.items()) + r")(?!\w)"
)
"""A measure's name in lower-case text; `lastgroup` says which."""

_AND = re.compile(r"\s*,?\s*(?:and|but|to|&|-)?")


@dataclass(frozen=True)
class Bounds:
    """A range as it was written. Both ends are included, so "over 5" starts just over it."""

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
    return min(float(re.sub(r"[, ](?=\d{3})", "", text).replace(",", ".")), 1e12)


def _unit(text: str | None) -> str:
    return re.sub("[µμ]", "u", (text or "").replace(" ", ""))


def bounds_at(text: str, start: int) -> Bounds | None:
    """The range that begins at `start`, such as "≥ 7 and < 10%", "18 to 65 years" or "2.0 mg/dl or less"."""
    if bound := CUES.bound.match(text, start):
        first = _one_side(bound)
        joint = _AND.match(text, bound.end())
        if joint and (other := CUES.bound.match(text, joint.end())):
            below, above = sorted((first, _one_side(other)), key=lambda side: side.high, reverse=True)
            if below.high == inf and below.low < above.high < inf:
                units = below.low_unit or above.high_unit, above.high_unit or below.low_unit
                return Bounds(below.low, above.high, *units, other.end())
        return first
    if span := CUES.span.match(text, start):
        unit = _unit(span["in"] or span["low_in"])
        return Bounds(number(span["low"]), number(span["value"]), _unit(span["low_in"]) or unit, unit, span.end())
    if found := CUES.open_ended.match(text, start):
        value, unit = number(found["value"]), _unit(found["in"])
        return Bounds(*((value, inf) if found["up"] else (-inf, value)), unit, unit, found.end())
    return None


def _one_side(bound: re.Match[str]) -> Bounds:
    value = number(bound["value"] or "1")
    unit = "uln" if bound["times"] or not bound["value"] else _unit(bound["in"])
    # Far enough from the limit to outlast a change of unit.
    step = 1e-6 * (value or 1)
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
        lambda grades: re.sub(r"\b(?:iv|i{1,3})\b", lambda roman: digits[str(roman[0])], grades[0]).ljust(
            len(grades[0])
        ),
        lower,
    )


def find_readings(text: str) -> Iterator[Reading]:
    lower = arabic(text)
    for name in NAME.finditer(lower):
        measure = str(name.lastgroup)
        if (found := CUES.reading.match(lower, name.end())) and not lower.endswith(("urine ", "csf "), 0, name.start()):
            # A unit in brackets may come before the value, as in "Weight (Lbs): 180".
            bracketed = re.search(rf"\(({CUES.unit.pattern})\)", found[0])
            unit = _unit(found["in"] or (bracketed and bracketed[1]))
            if (value := standard(measure, number(found["value"]), unit)) is not None:
                yield Reading(measure, value, name.start())
    for pressure in CUES.pressure_reading.finditer(lower):
        yield Reading("systolic", float(pressure[1]), pressure.start())
        yield Reading("diastolic", float(pressure[2]), pressure.start())
