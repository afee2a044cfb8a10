"""What can be measured of a patient: each measure's names, and its units."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from math import inf
from typing import NamedTuple

from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Phrases, Tokens, phrase_key, split_written

NUMBER = r"(?:\d{1,3}(?:[, ]\d{3})+(?!\d)|\d+(?:\.\d+|,\d\d?(?![\d,]))?|\.\d+)"
_LARGEST = 1e12
_POWER = r"(?:[x×*] ?)?10 ?[\^e*]? ?\(?[369³⁹]\)? ?(?:cells ?)?/ ?\w+"
_PER = (
    r"(?:[a-zµμ]{1,9} ?)?(?:/ ?|per )"
    r"(?:[dmunµμ]?l|mcl|c?u?mm\^?[3³]?|m\^?[2²]|min(?:ute)?|m?mol|m?g|kg|mb|hpf|h|hr|hour)"
)
_ROMAN = {"i": 1, "ii": 2, "iii": 3, "iv": 4}
_CHILD_PUGH = {"a": "5-6", "b": "7-9", "c": "10-15"}
_CLASSES = re.compile(
    r"\b(?P<scale>nyha|new york heart association|asa|child\W{1,2}(?:turcotte\W)?(?:pugh|s)|hoehn \S+ yahr|class)\b"
    r"(?:(?:[ ,/:()≥≤<>=–-]|or|to|and|of|is|class(?:es|ification)?|functional|physical|status|score|"
    r"grade|stage|nyha|asa)+"
    r"(?:iv|i{1,3}|(?<=\W)[abc])\b)+",
    re.I,
)


@dataclass
class Measure:
    name: str
    units: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The factor and offset from each unit to the first."""
    possible: tuple[float, float] = (0, inf)
    normal: tuple[float, float] | None = None

    @property
    def unit(self) -> str:
        return next(iter(self.units)).strip("-")

    def standard(self, number: float, unit: str) -> float | None:
        """A number in the measure's first unit, or None where it cannot be a value of this measure."""
        if abs(number) == inf:
            return number
        ways = [way for name, way in self.units.items() if unit in ("", name)]
        values = (round(number * factor + offset, 4) for factor, offset in ways)
        return next((value for value in values if self.possible[0] <= value <= self.possible[1] or not value), None)


class Name(NamedTuple):
    measure: Measure
    start: int
    end: int


class Measures:
    def __init__(self, lists: Lists) -> None:
        self.named = {name: _measure(name, items) for name, items in lists.entries("units")}
        self._names = Phrases(
            {
                phrase_key(name): (None if name == name.lower() else split_written(name), self.named[measure])
                for measure, names in lists.entries("measures")
                for name in names
            }
        )
        words = lists.words("values")
        units = {unit for measure in self.named.values() for unit in measure.units} - {"-"}
        self._spellings = {spelling: unit for unit in units for spelling in words.get(unit, ())}
        plain = sorted({*units, *self._spellings, *words["other unit"]}, key=len, reverse=True)
        self.unit = (
            rf"(?:\s?(?:{_POWER}|mm ?hg|{_PER}(?: ?(?:/|per) ?1[.,]73 ?m\^?[2²]?)?|(?:°|º|deg(?:rees?)?) ?(?:[cf]\w*)?"
            rf"|{'|'.join(map(re.escape, plain))})(?![a-z]))"
        )
        """A pattern for a unit in lower-case text, whose match `plain_unit` takes."""

    def find(self, tokens: Tokens) -> Iterator[Name]:
        for first, stop, (spelling, measure) in self._names.find(tokens.lower):
            before = tokens.words[first - 1] if first else ""
            touches = first and tokens.ends[first - 1] == tokens.starts[first]
            # As in "50 mL/hr", "24 hr" and "100K".
            is_unit = tokens.written[first] in ("hr", "k") and (before == "/" or before[:1].isdigit())
            if spelling in (None, tokens.written[first:stop]) and not is_unit and not (touches and before.isalnum()):
                yield Name(measure, tokens.starts[first], tokens.ends[stop - 1])

    def plain_unit(self, written: str | None) -> str:
        """A unit as `units.txt` spells it."""
        if re.fullmatch(_POWER, (written or "").strip()):
            return "/ul" if "6" in str(written) else "k/ul"
        unit = re.sub(r"\s|\^|°|º|deg(?:rees?)?", "", (written or "").replace("per ", "/"))
        unit = re.sub(r"/1[.,]73.*", "", unit.translate(str.maketrans("µμ²³", "uu23")))
        return self._spellings.get(unit, unit)


measures = cache(Measures)


def _measure(name: str, items: list[str]) -> Measure:
    measure = Measure(name)
    for word, *numbers in map(str.split, items):
        first, second = float(numbers[0]), float(numbers[1]) if numbers[1:] else 0.0
        if word == "possible":
            measure.possible = first, second
        elif word == "normal":
            measure.normal = first, second
        else:
            measure.units[word] = first, second
    return measure


def number(text: str) -> float:
    """The value of a match of `NUMBER`, in which a comma may part thousands or decimals."""
    return min(float(re.sub(r"[, ](?=\d{3})", "", text).replace(",", ".").replace("−", "-")), _LARGEST)


def lower_case(text: str) -> str:
    """With every character where it was, which `str.lower` does not promise."""
    return text.lower() if text.isascii() else "".join(character.lower()[0] for character in text)


def with_classes_as_numbers(text: str) -> str:
    """Writes "NYHA class III" as "NYHA class 3", and "Child-Pugh B" as its points. What follows may move."""
    return _CLASSES.sub(_numbered, text)


def _numbered(classes: re.Match[str]) -> str:
    if classes["scale"].lower().startswith("child"):
        points = re.findall(
            r"\d+", " ".join(_CHILD_PUGH[letter] for letter in re.findall(r"\b[abc]\b", classes[0].lower()))
        )
        signs = "".join(re.findall("[≥≤<>=]", classes[0]))
        if not points:
            return classes[0]
        if signs:
            return f"{classes['scale']} {signs} {points[0] if signs in ('≥', '>=', '<') else points[-1]}"
        return f"{classes['scale']} {points[0]}-{points[-1]}"
    return re.sub(r"\b(?:iv|i{1,3})\b", lambda roman: str(_ROMAN[roman[0].lower()]), classes[0], flags=re.I)
