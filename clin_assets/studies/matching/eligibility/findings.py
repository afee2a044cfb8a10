"""The rule for one finding: a condition, a drug, a procedure, or any other words that a record may hold."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from clin_assets.clinical.assertion import AFFIRMED
from clin_assets.clinical.tense import Tense
from clin_assets.studies.matching.eligibility.durations import has_lasted
from clin_assets.studies.matching.eligibility.grounds import (
    is_denied_label,
    is_for_another_site,
    is_fresh,
    is_less,
    is_named,
    is_plain,
    is_quiet,
)
from clin_assets.studies.matching.eligibility.pages import SYMPTOMS, Denial, Occurrence, Statement
from clin_assets.studies.matching.eligibility.record import Record
from clin_assets.studies.matching.eligibility.thesaurus import Terms, drug_term, is_drug

FERTILE_YEARS = (9, 55)
POSTMENOPAUSAL = 60
WEANED = 3

_DENIES = re.compile(r"\b(?:no|not|denie[sd]|negative|without)\b", re.I)
_DENIES_LESS = re.compile(r"\b(?:no other|any other|symptoms of|signs of)\b", re.I)
_PAUSED = re.compile(
    r"\b(?:(?:with)?h[eo]ld(?:ing)?|paused|suspended|interrupted|temporarily|until|resume|restart)\b", re.I
)
_PERSONAL_HISTORY = ("Z85", "Z86", "Z87")
_ENDED = (Tense.RESOLVED, Tense.CURED)


class Ruling(NamedTuple):
    holds: bool | None
    evidence: Statement | None = None
    """With no verdict, this is a near miss: the record has what is barred, but for words that no rule reads."""


OPEN = Ruling(None)


@dataclass(frozen=True, slots=True)
class Finding:
    """One statement has all these terms together. Failing that, a denial or a plain inference may settle it."""

    terms: Terms
    assertion: str = "present"
    """Or `family` or `allergy`, where the criterion asks about those."""
    days: float | None = None
    when: Literal["ever", "now", "unsaid"] = "unsaid"
    prospective: bool = False
    """Whether a plan or a suspicion will do, as for "scheduled for surgery"."""
    written: str = ""
    """Its words, where the reading must be asked whether they name a condition."""
    is_a_piece: bool = False
    """Whether it is cut from a long exclusion, and so may be no finding at all."""
    lasted: float | None = None
    """The days that the patient must have had it."""
    is_barred: bool = False
    """Whether to have it rules a patient out, so that the record must say so plainly."""
    is_partial: bool = False
    """Whether its sentence bars it with words that were not read, so that to have it is only a near miss."""
    given_for: Terms = frozenset()
    """The site or the name of the cancer that a barred treatment must have been for."""
    kind: Literal["finding"] = "finding"

    def check(self, record: Record) -> Ruling:
        answer = self._answer(record)
        if answer.holds and answer.evidence and (self.is_partial or self._is_doubtful(record, answer.evidence)):
            return Ruling(None, answer.evidence)
        if answer.holds and self.lasted:
            return self._long_enough(record, self.lasted)
        return answer

    def _long_enough(self, record: Record, days: float) -> Ruling:
        mentions = [found for found in record.find(self.terms) if self._counts(record, found)]
        rulings = [Ruling(has_lasted(record, found, days), found.statement) for found in mentions]
        return max(
            (each for each in rulings if each.holds is not None), key=lambda each: bool(each.holds), default=OPEN
        )

    def _is_doubtful(self, record: Record, statement: Statement) -> bool:
        """Whether a sentence that has the finding is too weak a ground to rule the patient out."""
        if not self.is_barred or self.assertion != "present":
            return False
        passes = self.terms <= record.thesaurus.of_mothers or self.terms == record.thesaurus.of("infection")
        passes = passes or not self.terms.isdisjoint(record.thesaurus.clearing)
        is_timeless = self.when == "ever" or (self.when == "unsaid" and not passes)
        if not is_plain(record, self.terms, statement) or not is_named(record, self.terms, statement):
            return True
        if self.when == "now" and is_quiet(record, self.terms, statement):
            return True
        if self.given_for and is_for_another_site(record, self.given_for, statement):
            return True
        return not (self.days is None and is_timeless) and not is_fresh(record, self.terms, statement, self.days)

    def _answer(self, record: Record) -> Ruling:
        if self.assertion != "present":
            return self._of_another_kind(record)
        # Most findings have nothing to do with a given record.
        denied_by = record.thesaurus.denied_by(self.terms)
        if denied_by and not self.terms <= record.terms and record.denials.keys().isdisjoint(denied_by):
            return OPEN
        is_of_mothers = self.terms <= record.thesaurus.of_mothers
        if is_of_mothers and (impossible := _cannot_be_pregnant(record, self.when == "ever")):
            return impossible
        mentions = [found for found in record.find(self.terms) if self._counts(record, found)]
        if any(plain := [not self._is_doubtful(record, found.statement) for found in mentions]):
            mentions = [
                found for found, is_plain in zip(mentions, plain, strict=True) if is_plain or found.tense in _ENDED
            ]
        denial = self._denial(record)
        thesaurus, is_a_drug = record.thesaurus, any(map(is_drug, self.terms))
        is_taken = is_a_drug and thesaurus.courses.isdisjoint(thesaurus.wider(self.terms))
        if mentions and (self.when == "now" or (self.when == "unsaid" and is_taken)):
            latest = mentions[-1].statement.day
            if denial and denial.statement.day > latest:
                return Ruling(False, denial.statement)
            if self.when == "now" and all(map(self._is_given_up, mentions)):
                return Ruling(False, mentions[-1].statement)
            return self._timely(record, mentions[-1] if mentions[-1].tense in _ENDED else _likeliest(mentions, latest))
        if mentions:
            return _any([self._timely(record, found) for found in reversed(mentions)])
        asks_for_surgery = self.when == "unsaid" and not self.is_barred and thesaurus.of("surgery") <= self.terms
        is_a_treatment = is_a_drug or not thesaurus.courses.isdisjoint(thesaurus.wider(self.terms))
        if asks_for_surgery or (self.prospective and is_a_treatment):
            # "No prior surgery" does not settle "scheduled for surgery".
            return OPEN
        return Ruling(False, denial.statement) if denial else self._inferred(record)

    def _is_given_up(self, found: Occurrence) -> bool:
        """Whether this very drug was stopped. To stop one drug of a class does not rule out the others."""
        drug = found.spot.mention
        is_ended = found.tense in _ENDED and not _PAUSED.search(found.statement.quote)
        return drug is not None and self.terms == {drug_term(drug.name)} and is_ended

    def _counts(self, record: Record, found: Occurrence) -> bool:
        category, mention = record.thesaurus.category(self.written) if self.written else None, found.spot.mention
        # "ST depression" has the word, and is not the condition.
        if (category or self.is_a_piece) and not mention:
            return False
        # A stray word or a symptom in a long list is part of something else, as in "reactions such as a rash".
        if self.is_a_piece and self.written and (category or SYMPTOMS).startswith(SYMPTOMS):
            return False
        if is_denied_label(found):
            return False
        # For what is barred, something less than the finding is a near miss.
        if not (self.is_barred or self.prospective) and is_less(record, self.terms, found):
            return False
        if self.prospective and found.spot.is_treatment:
            # An operation that has been had is not one that is planned.
            return found.assertion in (*AFFIRMED, "hypothetical") and found.tense in (Tense.PLANNED, Tense.NOW)
        if self.prospective:
            return found.assertion in AFFIRMED or (found.assertion == "hypothetical" and found.tense == Tense.PLANNED)
        return found.assertion == "present" and found.tense != Tense.PLANNED

    def _timely(self, record: Record, found: Occurrence) -> Ruling:
        is_a_drug, thesaurus = any(map(is_drug, self.terms)), record.thesaurus
        # Methotrexate that is stopped is a past chemotherapy, and no "use of an immunosuppressant".
        implied = frozenset() if is_a_drug and found.tense in _ENDED else found.spot.implied
        # A course of treatment ends by itself, so it goes on only if the record says so.
        is_a_course = not thesaurus.courses.isdisjoint(thesaurus.wider(self.terms) | implied)
        if is_a_course and found.tense == Tense.UNSAID:
            found = found._replace(tense=Tense.HISTORY)
        if self.days is not None:
            holds = record.within(found, self.days, lasting=is_a_drug)
        elif self.when == "ever" or (is_a_course and self.when == "unsaid"):
            holds = True
        elif self.when == "now" or is_a_drug or self.terms <= thesaurus.passing:
            is_history = found.spot.mention and str(found.spot.mention.code).startswith(_PERSONAL_HISTORY)
            is_current = found.tense in (Tense.NOW, Tense.PLANNED) or (
                found.tense == Tense.UNSAID and (is_a_drug or not record.date_of(found))
            )
            holds = (is_current and not is_history) or None
        else:
            holds = found.tense not in _ENDED or None
        return OPEN if holds is None else Ruling(holds, found.statement)

    def _denial(self, record: Record) -> Denial | None:
        """A denial must be as wide as the finding, in meaning and in time.

        "No chest pain" does not rule out pain, nor "no bleeding today" a past one. Nor does "no other cancer" rule out
        any cancer in a patient who has one.
        """
        wider, looks_back = record.thesaurus.wider(self.terms), self.when == "ever" or self.days is not None
        # "No medications" speaks of "taking warfarin", and not of "warfarin resistance".
        thesaurus = record.thesaurus
        is_plain_treatment = all(map(is_drug, self.terms - thesaurus.general - thesaurus.of("systemic")))
        if self.terms & thesaurus.of("risk"):
            return None
        denials = [
            denial
            for term in sorted(wider & record.denials.keys())
            for denial in record.denials[term]
            if denial.terms <= wider and (denial.terms == self.terms or not record.has(denial.terms))
            if not denial.terms <= thesaurus.of("medication therapy") or (is_plain_treatment and self.when != "unsaid")
            if denial.span == "life" or denial.of_a_disease or self._only_narrows(denial, thesaurus.modifiers)
            # "No infection" is too loose a ground to fail a patient who must have HIV.
            if self.is_barred or is_plain_treatment or self._is_exactly(record, denial)
            if not looks_back or denial.span == "life" or (denial.span == "unsaid" and self._is_plainly(denial))
        ]
        return max(denials, key=lambda denial: denial.statement.day, default=None)

    def _is_exactly(self, record: Record, denial: Denial) -> bool:
        """Whether it denies this very finding, or a disease that the finding names, and not just one of its words."""
        thesaurus = record.thesaurus
        # "No children" denies nothing of the patient, as "no prior biopsy" does.
        if not (denial.is_coded or thesaurus.is_known(denial.terms) or denial.span == "life"):
            return False
        # "No trauma" says nothing of a trauma score.
        is_a_kind = denial.of_a_disease and self.terms.isdisjoint(thesaurus.of_a_scale)
        is_whole = is_a_kind or self.terms - denial.terms <= thesaurus.modifiers
        is_whole = is_whole or thesaurus.is_known(denial.terms)
        # "Knee pain without injury" is not about the spinal cord.
        if denial.terms <= thesaurus.anywhere - thesaurus.courses and denial.terms != self.terms:
            is_whole = is_whole and (denial.span == "life" or denial.terms <= thesaurus.of("tumor metastasis"))
        return is_whole and denial.terms <= self.terms and not _DENIES_LESS.search(denial.statement.quote)

    def _only_narrows(self, denial: Denial, modifiers: Terms) -> bool:
        """Whether the finding is a kind of what is denied: chest pain is a pain, but dengue fever is no fever."""
        is_a_drug = all(map(is_drug, denial.terms))
        adds_little = self.terms - denial.terms <= modifiers or denial.terms <= modifiers
        return is_a_drug or adds_little or not denial.terms < self.terms

    def _is_plainly(self, denial: Denial) -> bool:
        """Whether "no seizures" is about this very finding. "No rash" is not about a drug rash of years ago."""
        is_a_class = all(map(is_drug, denial.terms))
        return denial.terms == self.terms or is_a_class or (denial.of_a_disease and denial.terms < self.terms)

    def _inferred(self, record: Record) -> Ruling:
        """From the opposite finding, or from a value."""
        thesaurus = record.thesaurus
        for mine, others in thesaurus.opposed(self.terms):
            said = None if record.has(mine) else _said_plainly(record, others)
            # "Newly diagnosed diabetes" and "recurrent ulcers" are not about one disease.
            if said and (not mine <= thesaurus.course or (mine == self.terms and record.is_about_cancer(said))):
                return Ruling(False, said)
        if self.terms == thesaurus.of("postmenopausal") and record.sex and record.sex[0] == "female":
            old = [age for age in record.values("age") if age.low >= POSTMENOPAUSAL]
            return Ruling(True, old[-1].statement) if old else OPEN
        for holds, sign in thesaurus.signs_of(self.terms):
            for value in record.values(sign.measure)[-1:]:
                is_timely = self.days is None or not record.is_older_than(value.day, self.days)
                if sign.low <= value.low and value.high <= sign.high and is_timely and (holds or self.when != "ever"):
                    return Ruling(holds, value.statement)
        return OPEN

    def _of_another_kind(self, record: Record) -> Ruling:
        """An allergy, or a relative's condition."""
        for found in record.find(self.terms):
            is_denied = self.assertion == "family" and _DENIES.search(found.statement.quote)
            if found.assertion == self.assertion and not is_denied:
                return Ruling(True, found.statement)
        if self.assertion == "allergy":
            is_a_drug = any(map(is_drug, self.terms)) or self.terms <= record.thesaurus.of_a_drug
            if said := record.no_allergy or (record.no_drug_allergy if is_a_drug else None):
                return Ruling(False, said)
        return OPEN


def _said_plainly(record: Record, findings: Iterable[Terms]) -> Statement | None:
    statements = ((terms, record.has(terms)) for terms in findings)
    return next((said for terms, said in statements if said and is_plain(record, terms, said)), None)


def _cannot_be_pregnant(record: Record, ever: bool) -> Ruling | None:
    ages = record.values("age")
    if ages and ages[-1].low < WEANED:
        # An infant's record speaks of the mother's pregnancy, and of being breastfed.
        return OPEN
    if record.sex and record.sex[0] == "male":
        return Ruling(False, record.sex[1])
    if ever or any(found.tense == Tense.NOW for found in record.find(record.thesaurus.of("pregnancy"))):
        return None
    if said := next(filter(None, map(record.has, record.thesaurus.not_pregnant)), None):
        return Ruling(False, said)
    if ages and not FERTILE_YEARS[0] <= ages[-1].low <= FERTILE_YEARS[1]:
        return Ruling(False, ages[-1].statement)
    return None


def _likeliest(mentions: list[Occurrence], day: int) -> Occurrence:
    """Of one day's mentions, the last that speaks of the present, or else the last."""
    current = [found for found in mentions if found.statement.day == day and found.tense in (Tense.UNSAID, Tense.NOW)]
    return (current or mentions)[-1]


def _any(answers: list[Ruling]) -> Ruling:
    held = next((answer for answer in answers if answer.holds), None)
    return held or (answers[0] if all(answer.holds is False for answer in answers) else OPEN)
