"""Combination codes: where ICD-10-CM presumes that two conditions of one patient are linked."""

from functools import cache
from itertools import chain
from typing import NamedTuple

from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.ranges import ByCode, Codes
from clin_assets.clinical.wordlists import Lists
from clin_assets.studies.extraction.coding.chart import Chart, Place


class Rule(NamedTuple):
    given: Codes
    becomes: str
    adds: bool
    """Whether the given code stays beside the new one."""
    companions: list[Codes]


@cache
def _rules(lists: Lists) -> list[Rule]:
    rules = []
    for head, companions in lists.entries("combinations"):
        *given, sign, becomes = head.split()
        rules.append(Rule(Codes(given), becomes, sign == "+", [Codes(codes) for codes in companions]))
    return rules


@cache
def _rule_numbers(lists: Lists) -> ByCode[int]:
    return ByCode((rule.given, number) for number, rule in enumerate(_rules(lists)))


def combined(mentions: list[Mention], chart: Chart) -> list[Mention]:
    """Apply, in order, each rule of `lists/combinations.txt` whose given code the patient has."""
    rules_for = _rule_numbers(chart.lists).of
    waiting = {number for one in mentions for number in rules_for(one.concept)}
    while waiting:
        waiting.remove(number := min(waiting))
        rule = _rules(chart.lists)[number]
        firm = [one for one in mentions if one.assertion == "present" or chart.place(one) != Place.COURSE]
        given = [one for one in firm if one.concept in rule.given]
        companions = [[one for one in firm if one.concept in wanted] for wanted in rule.companions]
        if given and all(companions) and not _has_another_cause([*given, *chain(*companions)], chart):
            kept = mentions if rule.adds else [one for one in mentions if one not in given]
            mentions = kept + [chart.coded(one, rule.becomes) for one in given]
            waiting.update(later for later in rules_for(rule.becomes) if later > number)
    return _of_one_type(mentions, chart)


def _has_another_cause(linked: list[Mention], chart: Chart) -> bool:
    """Whether the note breaks the link, as in "kidney disease due to lupus" beside hypertension."""
    for one in linked:
        before, after = chart.around(one, before=3, after=8)
        if chart.says("unrelated", after):
            return True
        if one.concept in chart.sets["presumed complication"]:
            has_cause = chart.says("due to", " ".join(after.split()[:6]))
            is_linked = any(other.code != one.code and other.text.lower() in after for other in linked)
            if chart.says("induced", before) or (
                has_cause and not is_linked and not chart.says("presumed cause", after)
            ):
                return True
    return False


def _of_one_type(mentions: list[Mention], chart: Chart) -> list[Mention]:
    """Diabetes of no stated type is type 2, unless the note says elsewhere that it is of another."""
    stated = next((one.concept[:3] for one in mentions if one.concept[:3] in ("E08", "E09", "E10", "E13")), None)
    diabetes = [one for one in mentions if one.concept[:3] == "E11"]
    if not stated or any(chart.says("type 2", one.text.lower()) and chart.is_assessed(one) for one in diabetes):
        return mentions
    retyped = ((one, stated + one.concept[3:]) for one in diabetes)
    others = [one for one in mentions if one not in diabetes]
    return others + [chart.coded(one, code) for one, code in retyped if chart.vocabulary.title("icd10cm", code)]
