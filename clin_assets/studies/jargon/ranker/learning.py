"""Boosted trees that learn which candidates labelled notes list."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from clin_assets.clinical.reading import Reading
from clin_assets.studies.jargon.ranker.candidates import Candidate
from clin_assets.studies.jargon.ranker.features import FEATURES, feature_table
from clin_assets.studies.jargon.scoring import covers
from clin_assets.studies.jargon.terms import Term, words

RULES_SHARE = 0.1
"""Where the labels taught nothing, the rules decide the order."""
FEWEST_HITS = 15
ROUNDS = 600
NEEDLESS_WORD, LATER_GROUP = 0.9, -0.25
"""A hit is multiplied by the first for each word too many, and by its group's number to the power of the second."""
SETTINGS = {
    "objective": "cross_entropy",
    "learning_rate": 0.025,
    "num_leaves": 24,
    "min_data_in_leaf": 8,
    "feature_fraction": 0.25,
    "extra_trees": True,
    "lambda_l2": 5,
    "max_bin": 31,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "seed": 42,
    "verbose": -1,
}


@dataclass(frozen=True)
class Trees:
    booster: Any
    features: Sequence[str]

    @classmethod
    def fit(cls, notes: Iterable[tuple[Reading, list[Candidate], list[Term], float]]) -> Self | None:
        """Learn from each note's candidates, gold terms and weight. None where there is too little to learn from."""
        import lightgbm

        tables, targets, weights = [], [], []
        for reading, candidates, gold, weight in notes:
            if candidates:
                tables.append(feature_table(reading, candidates, FEATURES))
                targets += _targets(candidates, gold)
                weights += [weight] * len(candidates)
        if np.count_nonzero(targets) < FEWEST_HITS:
            return None
        examples = lightgbm.Dataset(np.vstack(tables), targets, weight=weights)
        return cls(lightgbm.train(SETTINGS, examples, ROUNDS), FEATURES)

    def score(self, reading: Reading, candidates: list[Candidate]) -> list[float]:
        if not candidates:
            return []
        table = feature_table(reading, candidates, ["worth", *self.features])
        return (self.booster.predict(table[:, 1:], num_threads=1) + RULES_SHARE * table[:, 0]).tolist()

    def text(self) -> str:
        return self.booster.model_to_string()

    @classmethod
    def read(cls, text: str, features: Sequence[str]) -> Self:
        import lightgbm

        return cls(lightgbm.Booster(model_str=text), features)


def _targets(candidates: list[Candidate], gold: list[Term]) -> list[float]:
    """A hit counts for a little less for each needless word, and the later its group comes, so order is learned too."""
    wanted = [(words(term.term), term.group**LATER_GROUP) for term in gold]
    return [
        max((gain * NEEDLESS_WORD ** (len(said) - len(term)) for term, gain in wanted if covers(said, term)), default=0)
        for said in (candidate.wording.words for candidate in candidates)
    ]
