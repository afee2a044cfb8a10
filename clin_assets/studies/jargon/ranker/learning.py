"""Boosted trees that learn which candidates labelled notes list."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clin_assets.clinical.note import Note
from clin_assets.studies.jargon.ranker.candidates import Candidate, features
from clin_assets.studies.jargon.ranker.rules import worth
from clin_assets.studies.jargon.scoring import covers
from clin_assets.studies.jargon.terms import Term, words

ROUNDS = 300
SETTINGS = {
    "objective": "cross_entropy",
    "learning_rate": 0.04,
    "num_leaves": 16,
    "min_data_in_leaf": 15,
    "feature_fraction": 0.4,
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
        """Learn from each note's candidates, gold terms and weight. None where no candidate is a gold term."""
        import lightgbm

        tables, targets, weights = [], [], []
        for note, candidates, gold, weight in notes:
            if candidates:
                tables.append(_table(note, candidates))
                targets += _targets(candidates, gold)
                weights += [weight] * len(candidates)
        if not any(targets):
            return None
        return cls(lightgbm.train(SETTINGS, lightgbm.Dataset(np.vstack(tables), targets, weight=weights), ROUNDS))

    def score(self, note: Note, candidates: list[Candidate]) -> list[float]:
        return self.booster.predict(_table(note, candidates), num_threads=1).tolist() if candidates else []

    def text(self) -> str:
        return self.booster.model_to_string()

    @classmethod
    def read(cls, text: str) -> Self:
        import lightgbm

        return cls(lightgbm.Booster(model_str=text))


def _table(note: Note, candidates: list[Candidate]) -> NDArray[np.float32]:
    return np.array([[worth(it), *features(it, note).values()] for it in candidates], np.float32)


def _targets(candidates: list[Candidate], gold: list[Term]) -> list[float]:
    """A hit counts for a little less the later its group comes, so that the order is learned too."""
    wanted = [(words(term.term), term.group**-0.25) for term in gold]
    return [max((gain for term, gain in wanted if covers(words(it.text), term)), default=0.0) for it in candidates]
