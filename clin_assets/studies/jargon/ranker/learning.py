"""Boosted trees that learn which candidates labelled notes list."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from clin_assets.clinical.note import Note
from clin_assets.studies.jargon.ranker.candidates import Candidate
from clin_assets.studies.jargon.ranker.features import feature_table
from clin_assets.studies.jargon.scoring import covers
from clin_assets.studies.jargon.terms import Term, words

RULES_SHARE = 0.1
"""Where the labels taught nothing, the rules decide the order."""
FEWEST_HITS = 15
ROUNDS = 600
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

    @classmethod
    def fit(cls, notes: Iterable[tuple[Note, list[Candidate], list[Term], float]]) -> Self | None:
        """Learn from each note's candidates, gold terms and weight. None where there is too little to learn from."""
        import lightgbm

        tables, targets, weights = [], [], []
        for note, candidates, gold, weight in notes:
            if candidates:
                tables.append(feature_table(note, candidates))
                targets += _targets(candidates, gold)
                weights += [weight] * len(candidates)
        if np.count_nonzero(targets) < FEWEST_HITS:
            return None
        return cls(lightgbm.train(SETTINGS, lightgbm.Dataset(np.vstack(tables), targets, weight=weights), ROUNDS))

    def score(self, note: Note, candidates: list[Candidate]) -> list[float]:
        if not candidates:
            return []
        table = feature_table(note, candidates)
        return (self.booster.predict(table, num_threads=1) + RULES_SHARE * table[:, 0]).tolist()

    def text(self) -> str:
        return self.booster.model_to_string()

    @classmethod
    def read(cls, text: str) -> Self:
        import lightgbm

        return cls(lightgbm.Booster(model_str=text))


def _targets(candidates: list[Candidate], gold: list[Term]) -> list[float]:
    """A hit counts for a little less for each needless word, and the later its group comes, so order is learned too."""
    wanted = [(words(term.term), term.group**-0.25) for term in gold]
    return [
        max((gain * 0.9 ** (len(said) - len(term)) for term, gain in wanted if covers(said, term)), default=0.0)
        for said in (words(candidate.text) for candidate in candidates)
    ]
