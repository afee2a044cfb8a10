"""A patient's record: all their notes, as what criteria ask about. Each part is worked out on first use."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from functools import cached_property
from math import floor, inf
from typing import NamedTuple

import pandas as pd

from clin_assets.clinical.dates import DAYS_IN_YEAR, Date, calendar
from clin_assets.clinical.measures import lower_case
from clin_assets.clinical.memo import cached_method
from clin_assets.clinical.tense import Tense
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.sources.trials.demographics import years
from clin_assets.studies.matching.eligibility import results
from clin_assets.studies.matching.eligibility.pages import Denial, Occurrence, Page, Statement
from clin_assets.studies.matching.eligibility.results import CANCER_STAGE, KIDNEY_STAGE, LINES, MarkerResult, Measured
from clin_assets.studies.matching.eligibility.thesaurus import Terms, is_drug, thesaurus

NEAR = 4
"""How many other terms may stand among the terms of one finding."""
YOUNGEST_IN_YEARS = 3
"""From this age on, somebody is 65 until their next birthday. Before it, months count."""
STALE = 360
"""A value of more days ago, such as one of "last year", rules nobody out."""

_UNDATED = date(9000, 1, 1).toordinal()
"""Stands for today in a record with no dates. A calendar date in its text is then past, by an unknown time."""
_LEAST_WEIGHTS = ((2, 7), (6, 12), (18, 25))
"""From each age in years, the kilograms that anybody weighs."""
_METASTASES = ("C77", "C78", "C79")
_OF_NO_SITE = "C80"
"""Cancers in ICD-10-CM."""
_KIDNEY_STAGES = ((90, 0, 1.9), (60, 0, 2.9), (45, 3.1, 3.1), (30, 3.2, 3.2), (15, 4, 4.9), (0, 5, 5.9))
"""The lowest eGFR of each stage."""


class Row(NamedTuple):
    text: str | None
    date: str | None
    as_of: str | None
    age: str | None
    sex: str | None


class Record:
    """`rows` are oldest first. Time counts from their `as_of`, or else from the latest of them."""

    def __init__(self, rows: pd.DataFrame, vocabulary: Vocabulary) -> None:
        columns = [rows.columns.get_loc(name) for name in Row._fields]
        self._rows = list(map(Row._make, rows.to_numpy(object, na_value=None)[:, columns]))
        dated = [row.as_of for row in self._rows if row.as_of] or [row.date for row in self._rows if row.date]
        self.today = _day(max(dated)) if dated else _UNDATED
        self.is_dated = bool(dated)
        self.thesaurus = thesaurus(vocabulary)
        self.pages = [
            Page(row.text or "", _day(row.date) if row.date else self.today, self.thesaurus) for row in self._rows
        ]
        self.terms = frozenset(term for page in self.pages for term in page.spots)
        """Every term that is written or implied, whatever is said of it."""

    @property
    def statements(self) -> list[Statement]:
        return [statement for page in self.pages for statement in page.statements]

    def says(self, cue: str) -> Statement | None:
        return next(filter(None, (page.says(cue) for page in reversed(self.pages))), None)

    @cached_method
    def occurrences(self, term: str) -> dict[Statement, list[Occurrence]]:
        found = defaultdict(list)
        for page in self.pages:
            for occurrence in map(page.occurrence, sorted(page.spots.get(term, ()), key=lambda spot: spot.start)):
                found[occurrence.statement].append(occurrence)
        return dict(found)

    @cached_method
    def find(self, terms: Terms) -> list[Occurrence]:
        """Each place where one statement has all these terms together, and asserts the same of them. Oldest first."""
        if not terms or not terms <= self.terms:
            return []
        general = self.thesaurus.modifiers
        # The time of "cataract surgery" is that of the surgery.
        treatments = {term for term in terms if is_drug(term) or term in self.thesaurus.treatments}
        chief, *others = sorted(
            terms, key=lambda term: (term not in treatments, term in general, len(self.occurrences(term)), term)
        )

        # A lung metastasis is no lung cancer.
        is_of_a_site = not terms.isdisjoint(self.thesaurus.sites) and self.thesaurus.of("cancer") <= terms
        names_a_primary = is_of_a_site and terms.isdisjoint(self.thesaurus.of("metastasis metastatic secondary"))

        def is_beside(found: Occurrence, other: Occurrence) -> bool:
            one, two = found.spot, other.spot
            share_a_phrase = one.first_phrase <= two.last_phrase and two.first_phrase <= one.last_phrase
            is_near = share_a_phrase and abs(one.place - two.place) <= NEAR + len(others)
            return is_near and found.assertion == other.assertion and fits(other)

        def fits(found: Occurrence) -> bool:
            """Dialysis implies "kidney failure", which lends neither word to a "heart" or a "stone" beside it."""
            implied, sites, mention = found.spot.implied, self.thesaurus.sites, found.spot.mention
            if names_a_primary and mention and str(mention.code).startswith(_METASTASES) and self._has_a_primary:
                return False
            if not implied or terms - implied <= general - sites:
                return True
            return sites.isdisjoint(implied) or (implied & sites <= terms and len(implied & terms) > 1)

        return [
            found
            for statement, some in self.occurrences(chief).items()
            for found in some
            if fits(found)
            if all(
                any(is_beside(found, other) for other in self.occurrences(term).get(statement, ())) for term in others
            )
        ]

    def has(self, terms: Terms) -> Statement | None:
        """The latest statement that the patient has a finding, or has had it."""
        affirmed = [
            found for found in self.find(terms) if found.assertion == "present" and found.tense != Tense.PLANNED
        ]
        return affirmed[-1].statement if affirmed else None

    @cached_property
    def denials(self) -> dict[str, list[Denial]]:
        """Each denied phrase, under one of its terms."""
        denials = defaultdict(list)
        for denial in (denial for page in self.pages for denial in page.denials):
            denials[min(denial.terms)].append(denial)
        return dict(denials)

    @cached_property
    def sex(self) -> tuple[str, Statement] | None:
        """A column outranks the text."""
        for row, page in zip(self._rows[::-1], self.pages[::-1], strict=True):
            if row.sex in ("female", "male"):
                return row.sex, Statement(f"Sex: {row.sex}", page.day)
        return next(((sex.sex, page.statement(sex.start)) for page in self.pages if (sex := page.reading.sex)), None)

    @cached_property
    def death(self) -> Statement | None:
        return self.says("dead")

    @cached_property
    def gave_birth(self) -> Statement | None:
        return self.says("gave birth")

    @cached_property
    def has_cancer(self) -> bool:
        return any(page.has_cancer for page in self.pages)

    @cached_property
    def _has_a_primary(self) -> bool:
        """With no other cancer, "metastatic carcinoma of the colon" may well have begun there."""
        codes = (str(found.code) for page in self.pages for found in page.reading.conditions)
        return any(code.startswith("C") and not code.startswith((*_METASTASES, _OF_NO_SITE)) for code in codes)

    @cached_property
    def local_drugs(self) -> frozenset[str]:
        """The ingredients that are only ever given as a cream, a spray or drops."""
        given = [found for page in self.pages for found in page.reading.medications]
        local = {found.name for found in given if found.route in self.thesaurus.words["stays put"]}
        return frozenset(
            local - {found.name for found in given if found.route not in self.thesaurus.words["stays put"]}
        )

    @cached_property
    def no_allergy(self) -> Statement | None:
        return self.says("no allergy")

    @cached_property
    def no_drug_allergy(self) -> Statement | None:
        return self.says("no drug allergy")

    @cached_property
    def markers(self) -> dict[str, MarkerResult]:
        return results.marker_results(self.pages, self._measured.get("pd-l1", []), self.thesaurus)

    @cached_property
    def healthy(self) -> tuple[bool, Statement] | None:
        """Whether the patient could be a healthy volunteer. "Otherwise healthy" does not say so."""
        if ill := next(filter(None, map(self.has, self.thesaurus.not_healthy)), None):
            return False, ill
        conditions = (found for page in self.pages for found in page.reading.conditions if found.assertion == "present")
        has_none = all(str(found.code).startswith("Z") for found in conditions)
        return (True, said) if has_none and (said := self.says("healthy")) else None

    @cached_property
    def _measured(self) -> dict[str, list[Measured]]:
        found = defaultdict(list, results.measured(self.pages, _UNDATED))
        for measure, stage in (each for page in self.pages for each in results.stated_stages(page)):
            found[measure].append(stage)
        return dict(found)

    @cached_method
    def values(self, measure: str) -> list[Measured]:
        """The values of a measure, or of `age`, with the one that counts last."""
        if measure == "age":
            return self._age()
        if measure == LINES:
            return results.lines_of_therapy(self.pages)
        if measure.startswith(results.DAILY_DOSE):
            return results.daily_doses(self.pages, measure.removeprefix(results.DAILY_DOSE))
        found = self._measured.get(measure, [])
        if measure == "weight":
            found = [each for each in found if each.high >= self._least_weight()]
        if measure == CANCER_STAGE:
            advanced = self.thesaurus.term_set(self.thesaurus.lists.words("stages")["advanced"])
            found = results.cancer_stage(self.pages, found, any(self.has(frozenset({term})) for term in advanced))
        return found or self._implied(measure)

    def _least_weight(self) -> float:
        """A smaller weight is that of a fetus, an organ or a loss. With no age, the patient is taken for no infant."""
        ages = self.values("age")
        if not ages:
            return _LEAST_WEIGHTS[0][1]
        return max((weight for age, weight in _LEAST_WEIGHTS if ages[-1].low >= age), default=0)

    def _implied(self, measure: str) -> list[Measured]:
        """What other words say of a value: somebody on dialysis has an eGFR under 15."""
        signs = self.thesaurus.signs
        for sign in (sign for sign in signs["bounds"] + signs["extent"][1:] if sign.measure == measure):
            found = [each for each in self.find(sign.terms) if each.assertion == "present" and self._is_so(each)]
            if found and measure in ("clearance", KIDNEY_STAGE) and self.has(self.thesaurus.of("kidney transplant")):
                return []
            if measure == CANCER_STAGE:
                found = [each for each in found if self.is_about_cancer(each.statement)]
            if found and found[-1].tense in (Tense.UNSAID, Tense.HISTORY, Tense.NOW):
                return [Measured(sign.low, sign.high, found[-1].statement, found[-1].statement.day)]
        if measure == "weight" and (ages := self.values("age")) and (least := self._least_weight()):
            return [ages[-1]._replace(low=least, high=inf)]
        if measure == "pack-years" and (never := self.says("never smoked")):
            return [Measured(0, 0, never, never.day)]
        if measure == "pd-l1" and (marker := self.markers.get(results.PD_L1)) and not marker.positive:
            return [Measured(0, 0, marker.statement, marker.statement.day)]
        if measure == KIDNEY_STAGE and (rates := self.values("clearance")):
            _, low, high = next(stage for stage in _KIDNEY_STAGES if max(rates[-1].low, 0) >= stage[0])
            if not low or (rates[-1].low == rates[-1].high and self.has(self.thesaurus.of("chronic kidney disease"))):
                return [rates[-1]._replace(low=low, high=high)]
        return []

    def _is_so(self, found: Occurrence) -> bool:
        """Unlike "approaching dialysis", and "dialysis during that admission"."""
        sentence = lower_case(found.statement.quote)
        is_less = self.thesaurus.just_before["less before"].search(sentence[: found.offset])
        return not is_less and not self.thesaurus.cues["for a while"].search(sentence)

    def is_about_cancer(self, statement: Statement) -> bool:
        # A stroke implies a disease too, so that word must be written.
        (disease,) = self.thesaurus.of("disease")
        says_disease = any(not found.spot.implied for found in self.occurrences(disease).get(statement, ()))
        names = self.thesaurus.of("cancer neoplasm")
        return self.has_cancer and (says_disease or any(statement in self.occurrences(name) for name in names))

    def _age(self) -> list[Measured]:
        """A column outranks the text, and a patient grows older until the as-of date."""
        given = [
            (years(row.age), Statement(f"Age: {row.age}" + (f" on {row.date}" if row.date else ""), page.day))
            for row, page in zip(self._rows, self.pages, strict=True)
            if row.age
        ]
        written = ((it.years, page.statement(it.start)) for page in self.pages[::-1] if (it := page.reading.age))
        if not (latest := given[-1] if given else next(written, None)):
            return []
        age = latest[0] + (self.today - latest[1].day) / DAYS_IN_YEAR
        age = floor(age + 1e-9) if age >= YOUNGEST_IN_YEARS else age
        return [Measured(age, age, latest[1], self.today)]

    def is_older_than(self, day: float, days: float) -> bool:
        """Whether a day is known to be more than `days` ago."""
        return day < self.today - days and (self.is_dated or day > _UNDATED / 2)

    def is_stale(self, measure: str, value: Measured) -> bool:
        """Whether a value is too old to rule the patient out."""
        is_old = value.is_old or self.is_older_than(value.day, STALE)
        return is_old and measure not in self.thesaurus.lists.words("values")["lasting"]

    def date_of(self, found: Occurrence) -> Date | None:
        """The nearest date in its sentence, other than today."""
        sentence = lower_case(found.statement.quote)
        dates = [each for each in calendar(self.thesaurus.lists).find(sentence) if each.last or not each.relative]
        return min(dates, key=lambda each: _distance(sentence, found.offset, each.start), default=None)

    def within(self, found: Occurrence, days: float, lasting: bool) -> bool | None:
        """Whether something happened in the last `days`. A drug is `lasting`: an old note does not end it."""
        statement, dated = found.statement, self.date_of(found)
        goes_on = lasting and found.tense in (Tense.UNSAID, Tense.NOW)
        if dated:
            first, last = dated.days(statement.day)
            if self.today - days <= first <= self.today:
                return True
            if self.is_older_than(min(last, statement.day), days) and not goes_on:
                return False
        if self.is_older_than(statement.day, days):
            return None if goes_on else False
        return True if found.tense == Tense.NOW or (found.tense == Tense.UNSAID and not dated) else None

    def dated(self, statements: Iterable[Statement]) -> list[str]:
        """Each statement on one line, with how long before the as-of date it was written."""
        return [
            " ".join(each.quote.split())
            + (f" [written {self.today - each.day} days ago]" if each.day != self.today else "")
            for each in statements
        ]


def _day(text: str) -> int:
    return date.fromisoformat(text).toordinal()


def _distance(sentence: str, one: int, other: int) -> tuple[int, int]:
    """A date belongs first to its own item of a list."""
    between = sentence[min(one, other) : max(one, other)]
    return len(re.findall(r"[,;]| and | but ", between)), len(between)
