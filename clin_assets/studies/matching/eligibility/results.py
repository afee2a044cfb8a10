"""What a record says in numbers: measured values, stages, lines of therapy, and the markers of a tumor."""

import re
from collections import defaultdict
from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from clin_assets.clinical.biomarkers import find_biomarkers, marker_groups
from clin_assets.clinical.regimens import find_lines
from clin_assets.clinical.stages import METASTATIC, find_stages
from clin_assets.clinical.tense import Tense
from clin_assets.studies.matching.eligibility.circumstances import Circumstances
from clin_assets.studies.matching.eligibility.pages import Page, Statement
from clin_assets.studies.matching.eligibility.thesaurus import Thesaurus

CANCER_STAGE, KIDNEY_STAGE, LINES = "cancer stage", "kidney stage", "lines of therapy"
PD_L1 = "PD-L1"
DAILY_DOSE = "daily dose of "
"""With an ingredient after it, this is the name of a measure."""
MILLIGRAMS = {"mg": 1.0, "g": 1000.0, "mcg": 0.001}
BARE_STAGE = 140
"""The most characters in a sentence whose stage is taken for a cancer's though it names none."""

_TNM = re.compile(r"n[0-3x][a-c]?,? ?[cp]?m(?P<spread>[01])")
_SPREAD_TO = re.compile(r"\bspread to (?:the |his |her )?(?:bones?|liver|lungs?|brain)\b")
_SAME_LINE = re.compile(r"\W*(?:and|with|plus)?\W*")
_TIMES_A_DAY = {
    "every other day": 0.5,
    "once daily": 1,
    "at bedtime": 1,
    "every 24 hours": 1,
    "twice daily": 2,
    "every 12 hours": 2,
    "three times daily": 3,
    "every 8 hours": 3,
    "four times daily": 4,
    "every 6 hours": 4,
}
_LATER_THAN_THE_NOTE = 0.5
"""A value that is said to be today's comes after the others of its note."""


class Measured(NamedTuple):
    low: float
    high: float
    statement: Statement
    day: float
    is_old: bool = False
    """Whether its own sentence sets it in the past."""
    is_fasting: bool = False


class MarkerResult(NamedTuple):
    positive: bool
    variants: tuple[str, ...]
    statement: Statement


def measured(pages: list[Page], undated: int) -> dict[str, list[Measured]]:
    """For each measure, the real results, with the one that counts last. A goal is no result.

    `undated` is the day that stands for today where a record has no dates.
    """
    ranked = defaultdict(list)
    for page in pages:
        for value in page.reading.values:
            day = value.date.days(page.day)[1] if value.date else page.day
            if value.date and value.date.relative and not value.date.last:
                day += _LATER_THAN_THE_NOTE
            elif page.day != undated:
                day = min(day, page.day)
            is_set_aside = value.role == "earlier" and (not value.date or day >= page.day)
            taken = Circumstances(page, value)
            if value.role != "goal" and not taken.is_void():
                # On room air, a saturation would be no higher.
                low = -inf if taken.is_on_oxygen() else value.low
                is_old = taken.is_old(record_is_dated=page.day != undated)
                found = Measured(low, value.high, page.statement(value.start), day, is_old, taken.is_fasting())
                ranked[value.measure].append(((not is_set_aside, day), found))
    return {name: [found for _, found in sorted(some, key=lambda each: each[0])] for name, some in ranked.items()}


def daily_doses(pages: list[Page], drug: str) -> list[Measured]:
    """The milligrams a day, by the latest note that names the drug."""
    for page in reversed(pages):
        for found in page.reading.medications:
            if found.name != drug:
                continue
            if found.status != "taking" or found.as_needed or page.tense_of(found.mention) == Tense.PLANNED:
                return []
            if not (found.dose and found.unit in MILLIGRAMS and found.frequency in _TIMES_A_DAY):
                return []
            statement = page.statement(found.mention.start)
            if page.thesaurus.cues["dose to come"].search(statement.quote.lower()):
                return []
            amount = found.dose * MILLIGRAMS[found.unit] * _TIMES_A_DAY[found.frequency]
            return [Measured(amount, amount, statement, page.day)]
    return []


def stated_stages(page: Page) -> Iterator[tuple[str, Measured]]:
    for (start, end), statement in zip(page.spans, page.statements, strict=True):
        for stage in find_stages(page.lower[start:end], page.note.lists):
            is_own = page.note.assertion(start + stage.start, start + stage.end) == "present"
            # A long sentence that names no cancer is staging something else.
            is_of_cancer = stage.of == "cancer" or (stage.of is None and end - start <= BARE_STAGE)
            if is_own and (stage.of == "kidney" or (is_of_cancer and page.has_cancer)):
                low, high = stage.ranges[0][0], stage.ranges[-1][1]
                yield KIDNEY_STAGE if stage.of == "kidney" else CANCER_STAGE, Measured(low, high, statement, page.day)


def spread(page: Page) -> Iterator[tuple[bool, Statement]]:
    """Whether a cancer has spread to a distant site, by each sentence that says."""
    thesaurus, regional = page.thesaurus, page.note.lists.words("stages")["regional"]
    for term in thesaurus.term_set(["metastasis", "metastatic"]):
        for spot in page.spots.get(term, ()):
            found, token = page.occurrence(spot), page.note.token(spot.start)
            is_distant = regional.isdisjoint(page.note.words[max(token - 3, 0) : token + 7])
            if found.assertion == "present" and is_distant and not spot.implied:
                yield True, found.statement
    wide = [thesaurus.of(phrase) for phrase in ("metastasis", "metastatic", "distant metastasis")]
    for denial in page.denials:
        if denial.terms in wide or (
            wide[1] <= denial.terms and thesaurus.of("cancer") <= thesaurus.wider(denial.terms)
        ):
            yield False, denial.statement
    for said in _SPREAD_TO.finditer(page.lower):
        if page.note.assertion(*said.span()) == "present":
            yield True, page.statement(said.start())
    for tnm in _TNM.finditer(page.lower):
        yield tnm["spread"] == "1", page.statement(tnm.start())


def cancer_stage(pages: list[Page], stated: list[Measured], has_advanced: bool) -> list[Measured]:
    """A distant metastasis outranks the stage at diagnosis, and a recurrence leaves open how far it has gone."""
    said = [found for page in pages if page.has_cancer for found in spread(page)]
    if stated and stated[-1].low >= METASTATIC[0]:
        # Stage IV of the head and neck may have no distant metastasis.
        is_denied = said and not any(has_spread for has_spread, _ in said)
        return [stated[-1]._replace(low=METASTATIC[0] - 0.1) if is_denied else stated[-1]]
    for has_spread, statement in reversed(said):
        if has_spread:
            return [Measured(*METASTATIC, statement, statement.day)]
    if stated:
        return [stated[-1]._replace(high=METASTATIC[1]) if has_advanced and not said else stated[-1]]
    return [Measured(0, METASTATIC[0] - 0.1, statement, statement.day) for _, statement in said[-1:]]


def lines_of_therapy(pages: list[Page]) -> list[Measured]:
    """At least the highest line that is named, and at most as many as there are separate regimens."""
    named = [(line, is_count, page.statement(at)) for page in pages for line, is_count, at in find_lines(page.note)]
    if not any(page.has_cancer for page in pages):
        # "2L" is then two liters.
        named = []
    regimens: dict[frozenset[str], Statement] = {}
    for page in pages:
        given = [
            found
            for found in page.drugs
            if "antineoplastic" in page.thesaurus.vocabulary.drugs.classes(found.name)
            if found.assertion == "present" and page.tense_of(found) != Tense.PLANNED
        ]
        groups: list[list[str]] = []
        done = 0
        for found in sorted(given, key=lambda one: one.start):
            if not groups or (found.start > done and not _SAME_LINE.fullmatch(page.lower, done, found.start)):
                groups.append([])
            groups[-1].append(found.name)
            done = found.end
        regimens |= {frozenset(group): page.statement(given[0].start) for group in groups}
    if named:
        line, is_count, statement = max(named, key=lambda one: one[:2])
        return [Measured(line, line if is_count else max(line, len(regimens)), statement, statement.day)]
    if regimens:
        # "Chemotherapy" with no drug named may have been any number of lines.
        is_named = all(names - {"chemotherapy", "immunotherapy"} for names in regimens)
        statement = list(regimens.values())[-1]
        in_turn = is_named and re.search(r"\bthen\b|progress", statement.quote.lower())
        return [Measured(len(regimens) if in_turn else 1, len(regimens) if is_named else inf, statement, statement.day)]
    return [Measured(0, 0, said, said.day) for page in pages if (said := page.says("untreated"))][-1:]


def marker_results(pages: list[Page], expression: list[Measured], thesaurus: Thesaurus) -> dict[str, MarkerResult]:
    """The latest result of each marker, with what it says of a group such as RAS, or the group of its members.

    `expression` holds the values of PD-L1, which is positive from 1%.
    """
    results: dict[str, MarkerResult] = {}
    if expression and not expression[-1].low < 1 < expression[-1].high:
        results[PD_L1] = MarkerResult(expression[-1].low >= 1, (), expression[-1].statement)
    for page in pages:
        for found in find_biomarkers(page.note):
            (marker,), statement = found.markers, page.statement(found.start)
            earlier = results.get(marker)
            # "EGFR L858R, T790M negative" does not take back the first.
            if not found.positive and found.variants and earlier:
                continue
            if found.positive or not found.variants:
                variants = (*earlier.variants, *found.variants) if earlier and found.positive else found.variants
                results[marker] = MarkerResult(bool(found.positive), variants, statement)
    for group, members in marker_groups(thesaurus.lists).items():
        known = [results[member] for member in sorted(members) if member in results]
        if group in results and not results[group].positive:
            results = dict.fromkeys(members, results[group]) | results
        elif any(each.positive for each in known) or len(known) == len(members):
            results.setdefault(group, max(known, key=lambda each: each.positive))
    return results
