"""Pregnancy, childbirth and the newborn, whose conditions have chapters of their own."""

import re
from collections.abc import Iterator

from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.ranges import Codes
from clin_assets.clinical.tense import Tense
from clin_assets.studies.extraction.coding.chart import ICD10, Chart

PREGNANT, NORMAL_PREGNANCY, INCIDENTAL_PREGNANCY = "Z34", "Z3490", "Z331"
PREGNANCY, CHILDBIRTH, PUERPERIUM = range(3)

_FERTILE_YEARS = (10, 60)
_NEWBORN_YEARS = 28 / 365
_SECOND_TRIMESTER, _THIRD_TRIMESTER, _TERM = 14, 28, 37
_WEEKS = re.compile(
    r"(?i)\b(?P<before>(?:at|ga|ega|age(?: of| is)?|iup|ex|pregnancy of)[ :-]*)?(?P<weeks>[1-4]?\d)"
    r"(?:[- ]?(?:and )?\d/7(?:th)?s?|[+.]\d| ?plus|\+)?[- ]?"
    r"(?P<unit>weeks?\b|wks?\b|weeker|w ?\dd\b|(?<=/7))'?"
    r"(?P<after>(?:,? (?:and )?\d days?)?[ -](?:of )?(?:estimated )?(?:gestation|pregnan|e?ga\b|intrauterine|iup|preterm|premature|twin|by lmp))?"
)
_TRIMESTER = re.compile(r"(?i)\b(first|1st|second|2nd|third|3rd)[ -]trimester")
_DELIVERY = re.compile(
    r"(?i)\b(?:delivered|(?:vaginal|cesarean|caesarean|forceps|vacuum|term|spontaneous) delivery|c-section|ca?esarean|n?svd|in (?:active )?labor)\b"
)
_AFTER_BIRTH = re.compile(r"(?i)\b(?:post-?partum|puerper\w+|ppd ?#? ?\d)")
_BORN = re.compile(r"(?i)\b(?:born|delivered)\b[^.\n]{0,80}?\b(?:(?P<section>c-section|ca?esarean)|vaginal|n?svd)")
_BIRTH_WEIGHT = re.compile(r"(?i)\b(?:birth ?weight|bw|weighing)\D{0,8}(\d,?\d{3}|\d{3}) ?g")
_WEIGHT_CODES = {
    500: "P0701",
    750: "P0702",
    1000: "P0703",
    1250: "P0714",
    1500: "P0715",
    1750: "P0716",
    2000: "P0717",
    2500: "P0718",
}
"""For a birth weight below each number of grams."""


def by_time_of_life(mentions: list[Mention], chart: Chart) -> list[Mention]:
    age, sex = chart.reading.age, chart.reading.sex
    can_bear = (not sex or sex.sex != "male") and (not age or _FERTILE_YEARS[0] <= age.years <= _FERTILE_YEARS[1])
    own = [one for one in mentions if can_bear or one.concept not in chart.sets["obstetric"]]
    is_newborn = age.years <= _NEWBORN_YEARS if age else any(one.concept[0] == "P" for one in own)
    if is_newborn:
        return [*(_newborns(one, chart) for one in own if one.concept not in chart.sets["obstetric"]), *_birth(chart)]
    own = [one for one in own if one.concept[0] != "P" or not age or age.years < 1]
    return _obstetric(own, chart) if can_bear else own


def _obstetric(mentions: list[Mention], chart: Chart) -> list[Mention]:
    signs = [one for one in mentions if one.concept in chart.sets["obstetric"]]
    weeks = _weeks(chart, is_known=bool(signs))
    after_birth = _said(_AFTER_BIRTH, chart) if signs or weeks or "partum" in chart.note.text.lower() else None
    if not (signs or weeks or after_birth):
        return mentions
    if any(one.concept in chart.sets["pregnancy ended"] for one in signs):
        return [one for one in mentions if not one.concept.startswith(PREGNANT)]
    delivery = _said(_DELIVERY, chart)
    stage = CHILDBIRTH if delivery and (weeks or not after_birth) else PUERPERIUM if after_birth else PREGNANCY
    trimester = _trimester(int(weeks["weeks"]) if weeks else None, chart)

    coded = [one for one in mentions if not one.concept.startswith(PREGNANT)]
    for one in list(coded):
        for head, conditions in chart.lists.entries("obstetric_codes"):
            if one.concept in Codes(conditions):
                sign, *codes = head.split()
                coded = [other for other in coded if other is not one or sign == "+"] + [chart.coded(one, codes[stage])]
                break
    coded = [_staged(one, stage, trimester, chart) for one in coded]
    is_complicated = any(one.concept[0] == "O" and one.concept not in ("O80", "O82") for one in coded)
    if is_complicated:
        coded = [one for one in coded if one.concept not in ("O80", "O82")]
    elif stage == PREGNANCY:
        evidence = signs[0] if signs else chart.at(*weeks.span(), NORMAL_PREGNANCY) if weeks else None
        is_incidental = any(one.concept[0] != "Z" for one in coded)
        code = INCIDENTAL_PREGNANCY if is_incidental else NORMAL_PREGNANCY[:-1] + str(trimester or 0)
        coded += [chart.coded(evidence, code)] if evidence else []
    elif stage == CHILDBIRTH and delivery and "labor" not in delivery[0].lower():
        by_section = re.search(r"(?i)c-section|esarean", delivery[0])
        coded.append(chart.at(*delivery.span(), "O82" if by_section else "O80"))
    if weeks and stage != PUERPERIUM:
        count = int(weeks["weeks"])
        coded.append(
            chart.at(
                weeks.start("weeks"), weeks.end(), "Z3A01" if count < 8 else "Z3A49" if count > 42 else f"Z3A{count:02}"
            )
        )
    if stage == CHILDBIRTH and (
        born := re.search(r"(?i)\b(?:viable|live-?born|live birth|apgars?)\b", chart.note.text)
    ):
        coded.append(chart.at(*born.span(), "Z372" if any(one.concept[:3] == "O30" for one in coded) else "Z370"))
    return coded


def _said(pattern: re.Pattern[str], chart: Chart) -> re.Match[str] | None:
    """The first match that the note affirms of this patient and this encounter."""
    return next((match for match in pattern.finditer(chart.note.plain) if _is_current(match, chart)), None)


def _is_current(match: re.Match[str], chart: Chart) -> bool:
    note = chart.note
    is_now = note.tense(*match.span()) in (Tense.UNSAID, Tense.NOW) or note.section(match.start()) == "diagnoses"
    return is_now and note.assertion(*match.span()) == "present" and note.tense(*match.span()) != Tense.PLANNED


def _weeks(chart: Chart, is_known: bool) -> re.Match[str] | None:
    """The weeks of gestation. "At 38 weeks" counts only once a pregnancy or a birth is known."""
    if "w" not in chart.note.text:
        return None
    matches = (match for match in _WEEKS.finditer(chart.note.plain) if 4 <= int(match["weeks"]) <= 44)
    wanted = (it for it in matches if it["after"] or it["unit"].endswith(("d", "r")) or (is_known and it["before"]))
    return next((match for match in wanted if _is_current(match, chart)), None)


def _trimester(weeks: int | None, chart: Chart) -> int | None:
    if weeks:
        return 1 if weeks < _SECOND_TRIMESTER else 2 if weeks < _THIRD_TRIMESTER else 3
    named = _said(_TRIMESTER, chart)
    if named:
        return {"f": 1, "1": 1, "s": 2, "2": 2, "t": 3, "3": 3}[named[1][0].lower()]
    return (
        3
        if re.search(r"(?i)\b(?:at term|term (?:pregnancy|intrauterine|gestation|iup)|full-term)", chart.note.text)
        else None
    )


def _staged(mention: Mention, stage: int, trimester: int | None, chart: Chart) -> Mention:
    """The code of the same category for childbirth, the puerperium or the trimester, where this one leaves it open."""
    title = mention.name.lower()
    if mention.concept[0] != "O" or "unspecified trimester" not in title:
        return mention
    titles, stem = chart.vocabulary.titles(ICD10), mention.concept[:6].rstrip("X")[:-1]
    wanted = [("", "childbirth", "puerperium")[stage], f"{('', 'first', 'second', 'third')[trimester or 0]} trimester"]
    for words in filter(lambda words: words and words != " trimester", wanted):
        for code in chart.vocabulary.under(ICD10, stem):
            if words in titles[code].lower() and len(code) == len(mention.concept) and code[6:] == mention.concept[6:]:
                return chart.coded(mention, code)
    return mention


def _newborns(mention: Mention, chart: Chart) -> Mention:
    codes = (code for code, usual in chart.lists.entries("newborn_codes") if mention.concept in Codes(usual))
    return chart.coded(mention, next(codes, mention.concept))


def _birth(chart: Chart) -> Iterator[Mention]:
    """A newborn's gestation and weight, where low, and the birth itself."""
    if (weeks := _weeks(chart, is_known=True)) and (count := int(weeks["weeks"])) < _TERM:
        code = f"P072{max(count - 21, 1)}" if count < _THIRD_TRIMESTER else f"P073{count - 27}"
        yield chart.at(weeks.start("weeks"), weeks.end(), code)
    if weight := _BIRTH_WEIGHT.search(chart.note.plain):
        grams = int(weight[1].replace(",", ""))
        if code := next((code for limit, code in _WEIGHT_CODES.items() if grams < limit), None):
            yield chart.at(*weight.span(), code)
    age = chart.reading.age
    if age and age.years == 0 and (born := _BORN.search(chart.note.plain)):
        yield chart.at(*born.span(), "Z3801" if born["section"] else "Z3800")
