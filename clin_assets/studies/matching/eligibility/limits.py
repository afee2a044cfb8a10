"""Limits on measures, age and sex in a criterion's sentence.

Each becomes a rule, and leaves one private-use character in the text, so that "and" and "or" can join it to the rest.
"""

import re
from dataclasses import dataclass, field
from math import inf

from clin_assets.sources.trials.demographics import YEARS_IN
from clin_assets.studies.matching.eligibility.cues import CUES
from clin_assets.studies.matching.eligibility.quantities import NAME, Bounds, bounds_at, standard
from clin_assets.studies.matching.eligibility.rules import Range, Rule, Sex, Unreadable, any_of

SLOT = re.compile("[\ue000-\uf8ff]")
_FIRST_SLOT = 0xE000
_JOINED = re.compile(r"\W*(?:and|or|and/or)?\W*")
_OR = re.compile(r"\s*,? ?or\b")
_ADULT = Range("age", 18, None)


@dataclass
class Limits:
    days: float | None
    """How old a measured value may be."""
    _rules: list[Rule] = field(default_factory=list)

    def __getitem__(self, slot: str) -> Rule:
        return self._rules[ord(slot) - _FIRST_SLOT]

    def _slot(self, rule: Rule) -> str:
        self._rules.append(rule)
        return f" {chr(_FIRST_SLOT + len(self._rules) - 1)} "

    def take_measures(self, text: str) -> str:
        text = CUES.pressure_limit.sub(_each_pressure, text)
        pieces, done = [], 0
        names = list(NAME.finditer(text))
        for place, name in enumerate(names):
            last = _sharing_a_range(text, names[place : place + 4])
            if name.start() < done or not (bounds := bounds_at(text, last.end())):
                continue
            ever = bool(CUES.any_value.search(text, 0, name.start()))
            rule, end = self._range(name, bounds, ever), bounds.end if last is name else name.end()
            if last is name and (joint := _OR.match(text, end)) and (other := bounds_at(text, joint.end())):
                rule, end = any_of([rule, self._range(name, other, ever)]), other.end
            pieces += [
                CUES.specimen.sub("", text[done : name.start()]),
                self._slot(Unreadable() if CUES.for_one_sex.search(text) else rule),
            ]
            done = end
        return "".join([*pieces, text[done:]])

    def _range(self, name: re.Match[str], bounds: Bounds, ever: bool) -> Rule:
        measure = str(name.lastgroup)
        low, high = standard(measure, bounds.low, bounds.low_unit), standard(measure, bounds.high, bounds.high_unit)
        return _between(measure, low, high, self.days, ever)

    def take_ages(self, text: str) -> str:
        text = re.sub(r"\b(?:the )?ages? of ", "age ", text)
        text = re.sub(rf"({CUES.comparison.pattern}|between) age ", r"age \1 ", text)
        place, aged = 0, False
        while start := CUES.age_start.search(text, place):
            place, before = start.end(), text[: start.start()]
            if (bounds := bounds_at(text, start.start())) and _is_age(text, start.start(), bounds, aged):
                closing = CUES.age_end.match(text, bounds.end)
                before += self._slot(_age(bounds))
                text, place, aged = before + text[closing.end() if closing else bounds.end :], len(before), True
        text = re.sub(r"\badults?\b", lambda _: "" if aged else self._slot(_ADULT), text)
        return CUES.age_group.sub("", text) if aged else text

    def take_sexes(self, text: str, barring: bool) -> str:
        """To bar pregnant women is not to ask for women."""
        if CUES.either_sex.fullmatch(re.sub(r"^\W+|\W+$| (?:patients|subjects|participants)", "", text)):
            return self._slot(any_of([Sex("female"), Sex("male")]))
        if CUES.either_sex.search(text):
            return CUES.either_sex.sub(" ", text)
        if CUES.for_one_sex.search(text) or len({found.lastgroup for found in CUES.one_sex.finditer(text)}) > 1:
            return text
        if barring and CUES.pregnancy.search(text):
            return CUES.one_sex.sub(" ", text)
        return CUES.one_sex.sub(lambda found: self._slot(Sex(str(found.lastgroup))), text)


def _each_pressure(limit: re.Match[str]) -> str:
    joint = "or" if limit["over"] or limit["at_least"] else "and"
    return f"systolic {limit['sign']} {limit['systolic']} {joint} diastolic {limit['sign']} {limit['diastolic']}"


def _sharing_a_range(text: str, names: list[re.Match[str]]) -> re.Match[str]:
    """The name after which the first one's range stands: in "AST and ALT < 40", that is ALT."""
    last = names[0]
    for following in names[1:]:
        if bounds_at(text, last.end()) or not _JOINED.fullmatch(text, last.end(), following.start()):
            break
        last = following
    return last


def _is_age(text: str, start: int, bounds: Bounds, follows_an_age: bool) -> bool:
    before = text[:start]
    word = CUES.age_word.search(before, max(start - 16, 0))
    signs = (
        word and not re.search(r"\d", before[word.end() :]),
        CUES.age_end.match(text, bounds.end),
        re.search("old|younger", text[start : bounds.end]),
        bounds.high_unit.startswith("y") and CUES.people.search(before),
        follows_an_age and re.search(rf"{SLOT.pattern} +,? ?(?:or|and) $", before),
    )
    return any(signs) and not CUES.another_age.search(before[-30:])


def _age(bounds: Bounds) -> Rule:
    units = [(unit.rstrip("s") or "year").replace("yr", "year") for unit in (bounds.low_unit, bounds.high_unit)]
    if not set(units) <= YEARS_IN.keys():
        return Unreadable()
    return _between("age", bounds.low * YEARS_IN[units[0]], bounds.high * YEARS_IN[units[1]])


def _between(
    measure: str, low: float | None, high: float | None, days: float | None = None, ever: bool = False
) -> Rule:
    if low is None or high is None or low > high:
        return Unreadable()
    return Range(measure, None if low == -inf else low, None if high == inf else high, days, ever)
