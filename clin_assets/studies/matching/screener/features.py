"""What the screener sees of one pair."""

from collections.abc import Sequence
from functools import cached_property
from math import hypot, log, log1p, sqrt

from clin_assets.clinical.assertion import AFFIRMED
from clin_assets.studies.matching.eligibility.record import Record
from clin_assets.studies.matching.eligibility.rules import Answer, is_demographic, leaves
from clin_assets.studies.matching.screener.index import Rarities, Trial


class Patient:
    """A record, with the weight of each term that it affirms."""

    def __init__(self, record: Record) -> None:
        self.record = record

    @cached_property
    def terms(self) -> dict[str, float]:
        counts = {
            term: sum(found.assertion in AFFIRMED for found in occurrences)
            for term, occurrences in self.record.occurrences.items()
        }
        weights = {term: 1 + log(count) for term, count in counts.items() if count}
        length = hypot(*weights.values())
        return {term: weight / length for term, weight in weights.items()}

    def found(self, rarities: Rarities) -> tuple[float, float]:
        """The weight of the terms that the record has, and of all of them."""
        terms = self.terms
        return sum([rarity for term, rarity in rarities.items() if term in terms]), sum(rarities.values())


def violated(side: str, answer: Answer) -> bool:
    return answer.holds is (side == "exclusion")


def pair_features(patient: Patient, trial: Trial, answers: Sequence[Answer]) -> dict[str, float]:
    """All but the cosines. `answers` are for the trial's criteria and then its limits."""
    failed = {"inclusion": False, "exclusion": False, "demographic": False}
    for check, answer in zip((*trial.criteria, *trial.limits), answers, strict=True):
        if violated(check.side, answer):
            failed["demographic" if all(map(is_demographic, leaves(check.rule))) else check.side] = True
    terms = patient.terms
    in_title, title = patient.found(trial.title)
    barred = (patient.found(finding) for finding in trial.barred if not terms.keys().isdisjoint(finding))
    return {
        "shared_words": sqrt(
            sum(trial.topic[term] * terms[term] for term in sorted(terms.keys() & trial.topic.keys()))
        ),
        "title_unmet": log1p(max(title - in_title, 0)),
        "first_criterion": max((found / whole for found, whole in map(patient.found, trial.first_wanted)), default=0),
        "nearest_exclusion": sqrt(max((found**3 / whole**2 for found, whole in barred), default=0)),
        "wrong_age_or_sex": failed["demographic"],
        "inclusion_not_met": failed["inclusion"],
        "exclusion_met": failed["exclusion"],
        **trial.traits,
    }
