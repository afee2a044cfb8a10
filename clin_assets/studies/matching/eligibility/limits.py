"""Limits on measured values in a criterion's sentence."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from clin_assets.clinical.measures import Measure, Name, lower_case, measures, with_classes_as_numbers
from clin_assets.clinical.patterns import alternation
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Tokens
from clin_assets.studies.matching.eligibility.bounds import Bounds, bounds_reader
from clin_assets.studies.matching.eligibility.people import people
from clin_assets.studies.matching.eligibility.rules import (
    Range,
    Rule,
    Sex,
    Unreadable,
    all_of,
    any_of,
    never_failed,
    never_met,
)
from clin_assets.studies.matching.eligibility.slots import Slots, between
from clin_assets.studies.matching.eligibility.wording import wording

NEAR = 30
"""In characters: how far a word may stand from a measure's name and still be about it."""
MOST_SHARING = 6

_JOINED = re.compile(r"\W*(?:and|or|and/or)?\W*")
_NEXT = re.compile(r"[ ,;]*(?:and|or)?")
_BODY_SURFACE = re.compile(r"(?<=min)(?: ?/ ?| per )1[.,]73 ?m(?:\^?2|²|\(2\))?")
_OR = re.compile(r"\s*,? ?or\b")
_BRACKET = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]")


class _Patterns:
    def __init__(self, lists: Lists) -> None:
        words = wording(lists)
        self.of_something_else = words["of something else"]
        self.raised_by_food = lists.words("values")["raised by food"]
        self.fasting = re.compile(rf"(?<!non-)(?<!non ){alternation(lists.words('values')['fasting'])}")
        self.specimen = re.compile(rf"(?:{words.any('specimen')}[ -]*)+$")
        self.pressure = re.compile(
            rf"(?:blood pressure|\bbp)(?: \(bp\))?\W*?(?:of |is )?(?P<sign>{words.comparison}) ?"
            r"(?P<upper>\d{2,3}) ?/ ?(?P<lower>\d{2,3})",
            re.I,
        )
        limit = rf"(?P<limit>(?:{words.comparison}) ?\d+|\d+ or more)"
        self.pack_years = re.compile(
            rf"(?:(?:cigarette )?smoking history of )?{limit}[ -]pack[ -]years?(?: smoking)?(?: history)?", re.I
        )
        self.times = re.compile(rf"({alternation(words.calendar.counts)})[ -](?:times|fold)", re.I)
        self.sex = re.compile(rf" ?(?:(?:for|in) |\()(?:{people(lists).one_sex.pattern})\)?(?: (?:patients|subjects))?")
        self.proviso = re.compile(rf"[\s,]*(?:\(|or\b|{words.any('proviso')})[^;]*")


_patterns = cache(_Patterns)


def take_measures(text: str, slots: Slots, days: float | None) -> str:
    """`days` is how old a value may be."""
    patterns = _patterns(slots.lists)
    text = patterns.pressure.sub(_each_pressure, with_classes_as_numbers(text))
    text = _BODY_SURFACE.sub("", text)
    text = re.sub(r"\bor better\b", "or more" if re.search("(?i)karnofsky|kps|lansky", text) else "or less", text)
    text = re.sub(r"(\d+)[ -](pack[ -]years?) or more", r"\1 or more \2", text)
    text = patterns.pack_years.sub(r" pack-years \g<limit> ", text)
    text = patterns.times.sub(lambda found: f"{slots.words.calendar.counts[found[1].lower()]} times", text)
    sentence, names = _Sentence(lower_case(text), slots, days), list(measures(slots.lists).find(Tokens(text)))
    lower, pieces, done = sentence.lower, [], 0
    for place, name in enumerate(names):
        sharing = sentence.sharing_a_range(names[place : place + MOST_SHARING])
        if name.start < done or not (bounds := sentence.bounds.of(sharing[-1].measure, lower, sharing[-1].end)):
            continue
        ever = bool(slots.words["any value"].search(lower, max(name.start - NEAR, 0), name.start))
        # In "Karnofsky performance status", the last two words do not name the ECOG scale.
        each = {one.measure.name: one.measure for one in sharing if one is name or one.measure.name != "ecog"}
        # The words that say which test is meant, as "fasting plasma" does.
        test = lower[max(name.start - NEAR, done) : bounds.end]
        rules, ends = zip(*(sentence.limit(measure, bounds, ever, test) for measure in each.values()), strict=True)
        is_a_choice = slots.barring or re.search(r"\bor\b", lower[name.end : sharing[-1].start])
        rule = any_of(list(rules)) if is_a_choice else all_of(list(rules))
        opening = patterns.specimen.search(lower, done, name.start)
        pieces.append(text[done : opening.start() if opening else name.start])
        pieces.append(slots.add(Unreadable() if patterns.of_something_else.search(lower) else rule))
        done = ends[-1]
    return "".join([*pieces, text[done:]])


def _each_pressure(limit: re.Match[str]) -> str:
    joint = "or" if limit["over"] or limit["at_least"] else "and"
    return f"systolic {limit['sign']} {limit['upper']} {joint} diastolic {limit['sign']} {limit['lower']}"


class _Sentence:
    def __init__(self, lower: str, slots: Slots, days: float | None) -> None:
        self.lower, self.slots, self.days = lower, slots, days
        self.bounds, self.proviso = bounds_reader(slots.lists), slots.words["proviso"]

    def sharing_a_range(self, names: list[Name]) -> list[Name]:
        """The names that the next range is for, as in "AST and ALT < 40" and "ejection fraction (LVEF) < 40"."""
        sharing = names[:1]
        for following in names[1:]:
            last = sharing[-1]
            is_restated = following.measure is last.measure and following.start - last.end <= NEAR
            is_joined = _JOINED.fullmatch(self.lower, last.end, following.start)
            if not is_joined and (not is_restated or self.bounds.at(self.lower, last.end)):
                break
            sharing.append(following)
        return sharing

    def limit(self, measure: Measure, bounds: Bounds, ever: bool, test: str) -> tuple[Rule, int]:
        """A measure's rule and where its words end, with any second range, or one that is only for some patients."""
        patterns = _patterns(self.slots.lists)
        depends_on_food = measure.name in patterns.raised_by_food

        def rule_of(some: Bounds) -> Rule:
            rule = between(measure.name, some.low.of(measure), some.high.of(measure), self.days, ever)
            if not (depends_on_food and isinstance(rule, Range)):
                return rule
            if self.slots.words["challenge"].search(test):
                return Unreadable()
            return replace(rule, fasting=bool(patterns.fasting.search(test)))

        rule, end = rule_of(bounds), self._after_other_units(bounds.end)
        if people(self.slots.lists).for_one_sex.search(self.lower):
            return self._by_sex(rule, end, rule_of)
        joint = _OR.match(self.lower, end)
        other = self.bounds.at(self.lower, joint.end()) if joint else None
        if other and not self.proviso.match(self.lower[other.end :].lstrip(" ,")):
            return any_of([rule, rule_of(other)]), other.end
        rest = _patterns(self.slots.lists).proviso.match(self.lower, end)
        if not rest or not (other or self._is_proviso(rest[0])):
            return rule, end
        # The record seldom says whether the proviso applies, so only a value that is in or out of both ranges decides.
        starts = (end + found.start() for found in re.finditer(self.slots.words.comparison, rest[0]))
        other = next(filter(None, (self.bounds.at(self.lower, start) for start in starts)), None)
        if self.slots.barring:
            return any_of([all_of([rule, rule_of(other)]), never_met(rule)]) if other else never_met(rule), rest.end()
        return any_of([rule, never_met(rule_of(other))]) if other else never_failed(rule), rest.end()

    def _by_sex(self, rule: Rule, end: int, rule_of: Callable[[Bounds], Rule]) -> tuple[Rule, int]:
        """As in "< 10 for women or < 11 for men". A limit for one sex alone is not read."""
        sex = _patterns(self.slots.lists).sex
        one = sex.match(self.lower, end)
        joint = one and _NEXT.match(self.lower, one.end())
        bounds = joint and self.bounds.at(self.lower, joint.end())
        other = bounds and sex.match(self.lower, self._after_other_units(bounds.end))
        if not (one and bounds and other):
            return Unreadable(), end
        ways = [(one, rule), (other, rule_of(bounds))]
        return any_of([all_of([Sex(str(found.lastgroup)), own]) for found, own in ways]), other.end()

    def _after_other_units(self, end: int) -> int:
        """Past the bracket of "3.0 g/dL (30 g/L)"."""
        while (bracket := _BRACKET.match(self.lower, end)) and re.search(r"\d", bracket[1]):
            if self.proviso.search(bracket[1]) or self._names_a_measure(bracket[1]):
                break
            end = bracket.end()
        return end

    def _is_proviso(self, rest: str) -> bool:
        """Whether these words after a range give some patients another, as in "(< 3 in Gilbert's syndrome)"."""
        is_bracket = rest.lstrip().startswith("(")
        rest = rest.partition(")")[0] if is_bracket else rest
        if not (cue := self.proviso.search(rest)) or self._names_a_measure(rest[: cue.start()]):
            return False
        return is_bracket or cue[0] in ("unless", "except") or bool(self.bounds.at(rest.lstrip(" ,"), 0))

    def _names_a_measure(self, text: str) -> bool:
        return any(measures(self.slots.lists).find(Tokens(text)))
