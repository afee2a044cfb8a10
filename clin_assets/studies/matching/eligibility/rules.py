"""What a criterion asks, as rules that a record meets, fails, or leaves open."""

import re
from dataclasses import dataclass
from math import floor
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from clin_assets.studies.matching.eligibility.record import Occurrence, Record, Statement

NEAR = 4
"""How many other terms may stand among the terms of one finding."""

_OF_MOTHERS = ("pregnan", "breastfe")
_DENIES = re.compile(r"\b(?:no|not|denie[sd]|negative|without)\b", re.I)


class Answer(NamedTuple):
    holds: bool | None
    evidence: Statement | None = None


OPEN = Answer(None)
VERDICTS = {None: "unknown", True: "met", False: "not_met"}


@dataclass(frozen=True, slots=True)
class Unreadable:
    """Words that no rule can check."""

    kind: Literal["unreadable"] = "unreadable"

    def check(self, record: Record) -> Answer:
        return OPEN


@dataclass(frozen=True, slots=True)
class Sex:
    sex: str
    kind: Literal["sex"] = "sex"

    def check(self, record: Record) -> Answer:
        return Answer(record.sex[0] == self.sex, record.sex[1]) if record.sex else OPEN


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
    kind: Literal["range"] = "range"

    def check(self, record: Record) -> Answer:
        answer = OPEN
        for value, statement in reversed(record.values.get(self.measure, ())):
            if self.days is not None and statement.day < record.today - self.days:
                break
            if self.measure == "age" and value >= 3:
                # Somebody is 65 until their next birthday.
                value = floor(value + 1e-9)
            holds = (self.low is None or value >= self.low - 1e-9) and (self.high is None or value <= self.high + 1e-9)
            if holds or not self.ever:
                return Answer(holds, statement)
            answer = Answer(False, statement)
        return answer


@dataclass(frozen=True, slots=True)
class Finding:
    """One statement has all these terms, close together."""

    terms: frozenset[str]
    assertion: str = "present"
    """Or `family` or `allergy`, where the criterion asks about those."""
    days: float | None = None
    current: bool = False
    kind: Literal["finding"] = "finding"

    def check(self, record: Record) -> Answer:
        if record.occurrences.keys().isdisjoint(self.terms):
            return OPEN
        if record.sex and record.sex[0] == "male" and any(term.startswith(_OF_MOTHERS) for term in self.terms):
            return OPEN  # A boy's record speaks of his mother's pregnancy, and of being breastfed.
        denial = self._denial(record)
        answers = [self._timely(record, found) for found in self._mentions(record)]
        if self.current and denial:
            answers = [answer for answer in answers if answer.evidence and answer.evidence.day >= denial.day]
        if not answers:
            return Answer(False, denial) if denial else OPEN
        return _any(answers[::-1])

    def _mentions(self, record: Record) -> list[Occurrence]:
        if not self.terms <= record.occurrences.keys():
            return []
        rarest, *others = sorted(self.terms, key=lambda term: (len(record.occurrences[term]), term))
        steps = range(-len(others) - NEAR, len(others) + NEAR + 1)

        def beside(found: Occurrence, term: str) -> bool:
            return any((term, found.statement, found.place + step, self.assertion) in record.places for step in steps)

        return [
            found
            for found in record.occurrences[rarest]
            if found.assertion == self.assertion and all(beside(found, term) for term in others)
        ]

    def _timely(self, record: Record, found: Occurrence) -> Answer:
        if self.assertion == "family" and _DENIES.search(found.statement.quote):
            return OPEN
        if self.days is not None:
            return Answer(record.within(found, self.days), found.statement)
        return Answer(None if self.current and record.may_have_ended(found) else True, found.statement)

    def _denial(self, record: Record) -> Statement | None:
        """A denial must be at least as wide as the finding: "no chest pain" does not rule out pain.

        Nor does "no other cancer" rule out any cancer in a patient who has one.
        """
        if self.assertion != "present":
            return None
        denials = [
            statement
            for term in sorted(self.terms)
            for phrase, statement in record.denials.get(term, ())
            if phrase <= self.terms and (phrase == self.terms or not Finding(phrase)._mentions(record))
        ]
        return max(denials, key=lambda statement: statement.day, default=None)


@dataclass(frozen=True, slots=True)
class Not:
    rule: "Rule"
    kind: Literal["not"] = "not"

    def check(self, record: Record) -> Answer:
        return _opposite(self.rule.check(record))


@dataclass(frozen=True, slots=True)
class AtLeast:
    """With `count` 1 this is "or", and with as many as there are rules, "and"."""

    count: int
    rules: tuple["Rule", ...]
    kind: Literal["at_least"] = "at_least"

    def check(self, record: Record) -> Answer:
        answers = [answer for rule in self.rules if (answer := rule.check(record)).holds is not None]
        if not answers:
            return OPEN
        met = [answer for answer in answers if answer.holds]
        if len(met) >= self.count:
            return met[-1] if self.count > 1 else met[0]
        if len(self.rules) - (len(answers) - len(met)) < self.count:
            return next(answer for answer in answers if not answer.holds)
        return OPEN


Rule = Annotated[Unreadable | Sex | Range | Finding | Not | AtLeast, Field(discriminator="kind")]


def any_of(rules: list[Rule]) -> Rule:
    return at_least(1, rules)


def all_of(rules: list[Rule]) -> Rule:
    return at_least(len(set(rules)), rules)


def at_least(count: int, rules: list[Rule]) -> Rule:
    distinct = tuple(dict.fromkeys(rules))
    if not distinct or count > len(distinct):
        return Unreadable()
    return distinct[0] if len(distinct) == 1 else AtLeast(count, distinct)


def leaves(rule: Rule) -> list[Unreadable | Sex | Range | Finding]:
    if isinstance(rule, AtLeast):
        return [leaf for part in rule.rules for leaf in leaves(part)]
    return leaves(rule.rule) if isinstance(rule, Not) else [rule]


def findings(rule: Rule, affirmed: bool) -> list[Finding]:
    """The findings that a rule asks for, or else those that it asks to be absent."""
    if isinstance(rule, AtLeast):
        return [found for part in rule.rules for found in findings(part, affirmed)]
    if isinstance(rule, Not):
        return findings(rule.rule, not affirmed)
    return [rule] if affirmed and isinstance(rule, Finding) else []


def is_demographic(rule: Rule) -> bool:
    return isinstance(rule, Sex) or (isinstance(rule, Range) and rule.measure == "age")


def _opposite(answer: Answer) -> Answer:
    return OPEN if answer.holds is None else Answer(not answer.holds, answer.evidence)


def _any(answers: list[Answer]) -> Answer:
    held = next((answer for answer in answers if answer.holds), None)
    return held or (answers[0] if all(answer.holds is False for answer in answers) else OPEN)
