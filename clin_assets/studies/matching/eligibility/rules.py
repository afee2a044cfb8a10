"""What a criterion asks, as rules that a record meets, fails, or leaves open."""

from dataclasses import dataclass, replace
from math import inf
from typing import Annotated, Literal

from pydantic import Field

from clin_assets.clinical.dates import DAYS_IN_YEAR
from clin_assets.studies.matching.eligibility.findings import OPEN, Finding, Ruling
from clin_assets.studies.matching.eligibility.record import Record
from clin_assets.studies.matching.eligibility.results import CANCER_STAGE, Measured

VERDICTS = {None: "unknown", True: "met", False: "not_met"}
ROUNDING = 1e-9


@dataclass(frozen=True, slots=True)
class Unreadable:
    """Words that no rule can check."""

    kind: Literal["unreadable"] = "unreadable"

    def check(self, record: Record) -> Ruling:
        return OPEN


@dataclass(frozen=True, slots=True)
class Sex:
    sex: str
    kind: Literal["sex"] = "sex"

    def check(self, record: Record) -> Ruling:
        return Ruling(record.sex[0] == self.sex, record.sex[1]) if record.sex else OPEN


@dataclass(frozen=True, slots=True)
class Alive:
    kind: Literal["alive"] = "alive"

    def check(self, record: Record) -> Ruling:
        return Ruling(not record.death, record.death)


@dataclass(frozen=True, slots=True)
class Healthy:
    kind: Literal["healthy"] = "healthy"

    def check(self, record: Record) -> Ruling:
        return Ruling(*record.healthy) if record.healthy else OPEN


@dataclass(frozen=True, slots=True)
class Range:
    """The latest value of a measure, or the age, lies between two bounds."""

    measure: str
    low: float | None
    high: float | None
    days: float | None = None
    """How old the value may be."""
    ever: bool = False
    """Whether any value will do."""
    fasting: bool = False
    excludes_if: bool | None = None
    """The answer that rules a patient out. From an old value, that answer is only a near miss."""
    kind: Literal["range"] = "range"

    def check(self, record: Record) -> Ruling:
        answer, values = OPEN, record.values(self.measure)
        if self.fasting:
            # Any other value is only the most that a fasting one would be.
            values = [each for each in values if each.is_fasting] or [each._replace(low=-inf) for each in values]
        for value in reversed(values):
            if self.days is not None and record.is_older_than(value.day, self.days):
                break
            holds = self._holds(value.low, value.high)
            answer = OPEN if holds is None else Ruling(holds, value.statement)
            if holds is not None and holds == self.excludes_if and self._is_too_old(record, value):
                answer = Ruling(None, value.statement)
            if holds or not self.ever:
                break
        return answer

    def _is_too_old(self, record: Record, value: Measured) -> bool:
        looks_far_back = self.ever or (self.days is not None and self.days > DAYS_IN_YEAR)
        return not looks_far_back and record.is_stale(self.measure, value)

    def _holds(self, low: float, high: float) -> bool | None:
        """A value that is itself a range, such as "EF 30-40%", may lie on both sides of a bound."""
        above = [self.low is None or end >= self.low - ROUNDING for end in (low, high)]
        below = [self.high is None or end <= self.high + ROUNDING for end in (low, high)]
        if all(above) and all(below):
            return True
        return None if any(above) and any(below) else False


@dataclass(frozen=True, slots=True)
class Marker:
    """A tumor's marker has this result, with one of these variants if any are named."""

    marker: str
    positive: bool
    variants: tuple[str, ...] = ()
    kind: Literal["marker"] = "marker"

    def check(self, record: Record) -> Ruling:
        if not (found := record.markers.get(self.marker)):
            return OPEN
        if found.positive and self.variants:
            is_named = any(own.startswith(wanted) for own in found.variants for wanted in self.variants)
            acquired = record.thesaurus.lists.words("biomarker_words")["acquired"]
            if not is_named and (not found.variants or not acquired.isdisjoint((*self.variants, *found.variants))):
                return OPEN
            return Ruling(is_named == self.positive, found.statement)
        return Ruling(found.positive == self.positive, found.statement)


@dataclass(frozen=True, slots=True)
class Not:
    rule: "Rule"
    kind: Literal["not"] = "not"

    def check(self, record: Record) -> Ruling:
        answer = self.rule.check(record)
        return answer if answer.holds is None else Ruling(not answer.holds, answer.evidence)


@dataclass(frozen=True, slots=True)
class Unless:
    """`rule`, which fails if `presumed` does. In "type 2 diabetes (HbA1c 7-10%)", the value may speak for both."""

    rule: "Rule"
    presumed: "Rule"
    kind: Literal["unless"] = "unless"

    def check(self, record: Record) -> Ruling:
        presumed = self.presumed.check(record)
        return presumed if presumed.holds is False else self.rule.check(record)


@dataclass(frozen=True, slots=True)
class AtLeast:
    """With `count` 1 this is "or", and with as many as there are rules, "and"."""

    count: int
    rules: tuple["Rule", ...]
    kind: Literal["at_least"] = "at_least"

    def check(self, record: Record) -> Ruling:
        answered = [(rule, answer) for rule in self.rules if (answer := rule.check(record)) != OPEN]
        if not answered:
            return OPEN
        # The age or sex makes the least telling quote.
        answers = [answer for _, answer in sorted(answered, key=lambda each: is_demographic(each[0]))]
        met = [answer for answer in answers if answer.holds]
        failed = [answer for answer in answers if answer.holds is False]
        near = [answer for answer in answers if answer.holds is None]
        if len(met) >= self.count:
            return met[0]
        if len(self.rules) - len(failed) < self.count:
            return failed[0]
        return near[0] if near else OPEN


Leaf = Unreadable | Sex | Alive | Healthy | Range | Marker | Finding
Rule = Annotated[Leaf | Not | Unless | AtLeast, Field(discriminator="kind")]


def any_of(rules: list[Rule]) -> Rule:
    return at_least(1, rules)


def all_of(rules: list[Rule]) -> Rule:
    return at_least(len(set(rules)), rules)


def at_least(count: int, rules: list[Rule]) -> Rule:
    distinct = tuple(dict.fromkeys(rules))
    if not distinct or count > len(distinct):
        return Unreadable()
    return distinct[0] if len(distinct) == 1 else AtLeast(count, distinct)


def never_met(rule: Rule) -> Rule:
    return all_of([rule, Unreadable()])


def never_failed(rule: Rule) -> Rule:
    return any_of([rule, Unreadable()])


def as_partial(rule: Rule) -> Rule:
    """The rule of what is barred, where a patient who has one of its findings may still be let in."""
    if isinstance(rule, AtLeast):
        return replace(rule, rules=tuple(map(as_partial, rule.rules)))
    if isinstance(rule, Range) and rule.measure == CANCER_STAGE:
        return never_met(rule)
    return replace(rule, is_partial=True) if isinstance(rule, Finding) else rule


def with_stakes(rule: Rule, excludes_if: bool) -> Rule:
    """The rule, with each limit on a value told which of its answers rules a patient out."""
    if isinstance(rule, AtLeast):
        return replace(rule, rules=tuple(with_stakes(part, excludes_if) for part in rule.rules))
    if isinstance(rule, Unless):
        return Unless(with_stakes(rule.rule, excludes_if), with_stakes(rule.presumed, excludes_if))
    if isinstance(rule, Not):
        return Not(with_stakes(rule.rule, not excludes_if))
    return replace(rule, excludes_if=excludes_if) if isinstance(rule, Range) and not is_demographic(rule) else rule


def leaves(rule: Rule, affirmed: bool | None = None) -> list[Leaf]:
    """All of them, or only those that the rule asks to hold, or only those that it asks not to."""
    if isinstance(rule, AtLeast):
        return [leaf for part in rule.rules for leaf in leaves(part, affirmed)]
    if isinstance(rule, Unless):
        return leaves(rule.presumed, affirmed) + leaves(rule.rule, affirmed)
    if isinstance(rule, Not):
        return leaves(rule.rule, None if affirmed is None else not affirmed)
    return [] if affirmed is False else [rule]


def findings(rule: Rule, affirmed: bool) -> list[Finding]:
    return [leaf for leaf in leaves(rule, affirmed) if isinstance(leaf, Finding)]


def is_demographic(rule: Rule) -> bool:
    return isinstance(rule, Sex) or (isinstance(rule, Range) and rule.measure == "age")
