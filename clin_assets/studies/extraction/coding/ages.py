"""Codes that depend on who the patient is: a newborn, a child, or a woman who may be pregnant."""

import re
from collections.abc import Iterator

from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.ranges import heads_by_code
from clin_assets.studies.extraction.coding.chart import Chart
from clin_assets.studies.extraction.coding.obstetrics import TERM, THIRD_TRIMESTER, as_obstetric, gestation

_NEWBORN, _INFANT, _FERTILE, _ADULT, _NO_LONGER_FERTILE = 28 / 365, 1, 10, 18, 60
"""Ages in years."""
_ADULTS_CHECK, _CHILDS_CHECK = "Z0000", "Z00129"
_DAYS_OLD = re.compile(r"days?[- ]old|hours?[- ]old|weeks?[- ]old|w(?<=\dw) ?\dd\b")
_BORN = re.compile(r"(?i)\b(?:born|delivered)\b[^.\n]{0,80}?\b(?:(?P<section>c-section|ca?esarean)|vaginal|n?svd)")
_BIRTH_WEIGHT = re.compile(r"(?i)\b(?:birth ?weight|bw|weighing)\D{0,8}(\d,?\d{3}|\d{3}) ?g")
_BELOW_GRAMS = {
    500: "P0701",
    750: "P0702",
    1000: "P0703",
    1250: "P0714",
    1500: "P0715",
    1750: "P0716",
    2000: "P0717",
    2500: "P0718",
}


def by_age_and_sex(mentions: list[Mention], chart: Chart) -> list[Mention]:
    if not (
        chart.has_word("birth")
        or _DAYS_OLD.search(chart.note.plain)
        or any(one.concept in chart.sets["by age"] for one in mentions)
    ):
        return mentions
    age, sex = chart.reading.age, chart.reading.sex
    not_obstetric = [one for one in mentions if one.concept not in chart.sets["obstetric"]]
    is_newborn = age.years <= _NEWBORN if age else any(one.concept[0] == "P" for one in mentions)
    if is_newborn:
        return [*(_of_newborn(one, chart) for one in not_obstetric), *_birth(chart)]
    can_bear = not (sex and sex.sex == "male") and not (age and not _FERTILE <= age.years <= _NO_LONGER_FERTILE)
    mentions = as_obstetric(mentions, chart) if can_bear else not_obstetric
    if age and age.years >= _INFANT:
        mentions = [one for one in mentions if one.concept[0] != "P"]
    if age and age.years < _ADULT:
        mentions = [chart.coded(one, _CHILDS_CHECK) if one.code == _ADULTS_CHECK else one for one in mentions]
    return mentions


def _of_newborn(mention: Mention, chart: Chart) -> Mention:
    codes = heads_by_code(chart.lists, "newborn_codes").of(mention.concept)
    return chart.coded(mention, codes[0] if codes else mention.concept)


def _birth(chart: Chart) -> Iterator[Mention]:
    """A newborn's gestation and weight, where they are low, and the birth itself."""
    if (weeks := gestation(chart, is_expected=True)) and (count := int(weeks["weeks"])) < TERM:
        # P07.21 is for under 23 weeks, and P07.31 for 28; each later week has the next code.
        code = f"P072{max(count - 21, 1)}" if count < THIRD_TRIMESTER else f"P073{count - 27}"
        yield chart.at(weeks.start("weeks"), weeks.end(), code)
    if weight := _BIRTH_WEIGHT.search(chart.note.plain):
        grams = int(weight[1].replace(",", ""))
        if low := [code for limit, code in _BELOW_GRAMS.items() if grams < limit]:
            yield chart.at(*weight.span(), low[0])
    age = chart.reading.age
    if age and age.years == 0 and (born := _BORN.search(chart.note.plain)):
        yield chart.at(*born.span(), "Z3801" if born["section"] else "Z3800")
