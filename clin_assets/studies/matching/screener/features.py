"""What the screener sees of one pair. `weights.toml` says what each feature is."""

from functools import cached_property
from math import fsum, log1p, sqrt

from clin_assets.clinical.assertion import AFFIRMED
from clin_assets.clinical.memo import cached_method
from clin_assets.studies.matching.eligibility.record import Record
from clin_assets.studies.matching.eligibility.rules import Healthy, is_demographic, leaves
from clin_assets.studies.matching.screener.diagnoses import Guess
from clin_assets.studies.matching.screener.gist import is_disease
from clin_assets.studies.matching.screener.index import Rarities, Trial
from clin_assets.studies.matching.screener.verdicts import Standing

CASE_TERMS = 150
"""The terms of a written case. A longer record shares words with any trial, and they count for less."""


class Patient:
    """A record, with what is asked of it for every trial."""

    def __init__(self, record: Record, guesses: list[Guess]) -> None:
        self.record = record
        self.diagnoses = [each for guess in guesses for each in guess.chances]

    @cached_method
    def affirms(self, term: str) -> bool:
        return any(page.assertion(spot) in AFFIRMED for page in self.record.pages for spot in page.spots.get(term, ()))

    def found(self, rarities: Rarities) -> tuple[float, float]:
        """The weight of the terms that the record affirms, and of all of them."""
        terms, affirms = self.record.terms, self.affirms
        return sum([rarity for term, rarity in rarities.items() if term in terms and affirms(term)]), sum(
            rarities.values()
        )

    @cached_property
    def conditions(self) -> list[frozenset[str]]:
        """The terms of each of the patient's diseases. A symptom is none."""
        thesaurus = self.record.thesaurus
        named = {
            str(found.code)[:3]: found.text
            for page in self.record.pages
            for found in page.reading.conditions
            if found.assertion == "present" and is_disease(found)
        }
        return [
            thesaurus.of(thesaurus.vocabulary.abbreviations.expand(text)) - thesaurus.modifiers
            for text in named.values()
        ]


def pair_features(patient: Patient, trial: Trial, standing: Standing) -> dict[str, float]:
    """All but the cosines."""
    terms = patient.record.terms
    failed = {
        "demographic" if all(map(is_demographic, leaves(check.rule))) else check.side for check in standing.failed
    }
    in_title, title = patient.found(trial.title)
    barred = (patient.found(finding) for finding in trial.barred if not terms.isdisjoint(finding))
    deciding = [check for check in standing.met if check.role == "deciding"]
    guessed = (chance * sqrt(fsum(trial.topic.get(term, 0) for term in name)) for name, chance in patient.diagnoses)
    return {
        "diagnosis_words": max(guessed, default=0),
        "shared_words": sqrt(patient.found(trial.topic)[0] * min(CASE_TERMS / max(len(terms), 1), 1)),
        "title_unmet": log1p(max(title - in_title, 0)),
        "first_criterion": max((found / whole for found, whole in map(patient.found, trial.first_wanted)), default=0),
        "title_condition": any(map(patient.record.has, trial.conditions)),
        "healthy_volunteer": standing.as_volunteer or any(Healthy() in leaves(check.rule) for check in deciding),
        "deciding_met": log1p(len(deciding)),
        "routine_met": log1p(len(standing.met) - len(deciding)),
        "nearest_exclusion": sqrt(max((found**3 / whole**2 for found, whole in barred), default=0)),
        "other_conditions": log1p(sum(trial.topic.keys().isdisjoint(terms) for terms in patient.conditions)),
        "near_miss": bool(standing.near),
        "wrong_age_or_sex": "demographic" in failed,
        "inclusion_not_met": "inclusion" in failed,
        "exclusion_met": "exclusion" in failed,
        **trial.traits,
    }
