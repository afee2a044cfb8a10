"""Pregnancy and childbirth, in which a mother's conditions take codes of their own chapter."""

import re

from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.patterns import AtWords
from clin_assets.clinical.ranges import heads_by_code
from clin_assets.clinical.tense import Tense
from clin_assets.studies.extraction.coding.chart import ICD10, Chart

SECOND_TRIMESTER, THIRD_TRIMESTER, TERM = 14, 28, 37
"""The week in which each begins."""

_PREGNANCY, _CHILDBIRTH, _PUERPERIUM = range(3)
_SUPERVISION, _INCIDENTAL, _NORMAL_DELIVERY, _NORMAL_SECTION = "Z34", "Z331", "O80", "O82"
_FEWEST_WEEKS, _MOST_WEEKS = 4, 44
_FIRST_CODED_WEEK, _LAST_CODED_WEEK = 8, 42
"""Z3A has a code for each week between these."""
_WEEKS = AtWords(
    r"\b(?P<lead>(?:at|ga|ega|age(?: of| is)?|iup|ex|pregnancy of)[ :-]*)?(?P<weeks>[1-4]?\d)"
    r"(?:[- ]?(?:and )?\d/7(?:th)?s?|[+.]\d| ?plus|\+)?[- ]?"
    r"(?:weeks?\b|wks?\b|(?P<shorthand>weeker|w ?\dd\b)|(?<=/7))'?(?:,? (?:and )?\d days?)?"
    r"(?P<of>[ -](?:of )?(?:estimated )?(?:gestation|pregnan|e?ga\b|intrauterine|iup|preterm|premature|twin|by lmp))?",
    opens=r"\d.*|at|e?ga|age|iup|ex|pregnancy",
)
_TRIMESTERS = {
    1: AtWords(r"\b(?:first|1st)[ -]trimester", opens="first|1"),
    2: AtWords(r"\b(?:second|2nd)[ -]trimester", opens="second|2"),
    3: AtWords(
        r"\b(?:(?:third|3rd)[ -]trimester|at term|term (?:pregnancy|intrauterine|gestation|iup))",
        opens="third|3|at|term",
    ),
}
_DELIVERY = AtWords(
    r"\b(?:(?P<section>c-section|ca?esarean)|(?P<labor>in (?:active )?labor)|delivered|n?svd"
    r"|(?:vaginal|forceps|vacuum|term|spontaneous) delivery)\b",
    opens="c|ca?esarean|in|delivered|n?svd|vaginal|forceps|vacuum|term|spontaneous",
)
_AFTER_BIRTH = AtWords(r"\b(?:post-?partum|puerper\w+)", opens="post|postpartum.*|puerper.*")
_LIVE_BIRTH = AtWords(r"\b(?:viable|live-?born|live birth|apgars?)\b", opens="viable|live|liveborn|apgars?")


def as_obstetric(mentions: list[Mention], chart: Chart) -> list[Mention]:
    """The same codes for a patient who is not pregnant, nor lately delivered."""
    signs = [one for one in mentions if one.concept in chart.sets["obstetric"]]
    delivery, after_birth = _said(_DELIVERY, chart), _said(_AFTER_BIRTH, chart)
    weeks = gestation(chart, is_expected=bool(signs or delivery))
    if not (signs or weeks or after_birth):
        return mentions
    coded = [one for one in mentions if not one.concept.startswith(_SUPERVISION)]
    if any(one.concept in chart.sets["pregnancy ended"] for one in signs):
        return coded

    born = _said(_LIVE_BIRTH, chart)
    if delivery and (weeks or born or not after_birth):
        stage = _CHILDBIRTH
    else:
        stage = _PUERPERIUM if after_birth else _PREGNANCY
    trimester = _trimester(weeks, chart)
    coded = [_staged(one, stage, trimester, chart) for usual in coded for one in _of_mother(usual, stage, chart)]
    if not any(one.concept[0] == "O" for one in coded):
        if stage == _PREGNANCY and (signs or weeks):
            evidence = chart.at(*weeks.span(), _INCIDENTAL) if weeks and not signs else signs[0]
            is_incidental = any(one.concept[0] != "Z" for one in coded)
            coded.append(chart.coded(evidence, _INCIDENTAL if is_incidental else f"{_SUPERVISION}9{trimester}"))
        elif stage == _CHILDBIRTH and delivery and not delivery["labor"]:
            coded.append(chart.at(*delivery.span(), _NORMAL_SECTION if delivery["section"] else _NORMAL_DELIVERY))
    if weeks and stage != _PUERPERIUM:
        coded.append(chart.at(weeks.start("weeks"), weeks.end(), _weeks_code(int(weeks["weeks"]))))
    if stage == _CHILDBIRTH and born:
        has_twins = any(one.concept.startswith("O30") for one in coded)
        coded.append(chart.at(*born.span(), "Z372" if has_twins else "Z370"))
    return coded


def gestation(chart: Chart, is_expected: bool) -> re.Match[str] | None:
    """The weeks of gestation. "At 38 weeks" counts only where a pregnancy or a birth is known of."""
    for match in _WEEKS.find(chart.note):
        is_gestation = match["of"] or match["shorthand"] or (is_expected and match["lead"])
        if is_gestation and _FEWEST_WEEKS <= int(match["weeks"]) <= _MOST_WEEKS and _is_current(match, chart):
            return match
    return None


def _said(pattern: AtWords, chart: Chart) -> re.Match[str] | None:
    return next((match for match in pattern.find(chart.note) if _is_current(match, chart)), None)


def _is_current(match: re.Match[str], chart: Chart) -> bool:
    """Whether the note affirms it of this patient and this encounter."""
    note, tense = chart.note, chart.note.tense(*match.span())
    is_now = tense in (Tense.UNSAID, Tense.NOW) or (
        tense == Tense.REMOTE and note.section(match.start()) == "diagnoses"
    )
    return is_now and note.assertion(*match.span()) == "present"


def _of_mother(mention: Mention, stage: int, chart: Chart) -> list[Mention]:
    heads = heads_by_code(chart.lists, "obstetric_codes").of(mention.concept)
    if not heads:
        return [mention]
    sign, *codes = heads[0].split()
    obstetric = chart.coded(mention, codes[stage])
    return [obstetric, mention] if sign == "+" else [obstetric]


def _trimester(weeks: re.Match[str] | None, chart: Chart) -> int:
    """0 where the note does not say."""
    if weeks:
        return 1 + (int(weeks["weeks"]) >= SECOND_TRIMESTER) + (int(weeks["weeks"]) >= THIRD_TRIMESTER)
    return next((number for number, pattern in _TRIMESTERS.items() if _said(pattern, chart)), 0)


def _weeks_code(weeks: int) -> str:
    if weeks < _FIRST_CODED_WEEK:
        return "Z3A01"
    return "Z3A49" if weeks > _LAST_CODED_WEEK else f"Z3A{weeks:02}"


def _staged(mention: Mention, stage: int, trimester: int, chart: Chart) -> Mention:
    """Where a code leaves the time open, its neighbour for childbirth, the puerperium or the trimester."""
    code, titles = mention.concept, chart.vocabulary.titles(ICD10)
    if code[0] != "O" or "unspecified trimester" not in mention.name:
        return mention
    under = chart.vocabulary.under(ICD10, code[:6].rstrip("X")[:-1])
    neighbours = [other for other in under if len(other) == len(code) and other[6:] == code[6:]]
    of_stage = {_CHILDBIRTH: "childbirth", _PUERPERIUM: "puerperium"}.get(stage)
    of_trimester = {1: "first trimester", 2: "second trimester", 3: "third trimester"}.get(trimester)
    fitting = (other for words in (of_stage, of_trimester) if words for other in neighbours if words in titles[other])
    return chart.coded(mention, next(fitting, code))
