"""Boosted trees that score candidates, and the threshold at which one is reported."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from clin_assets.studies.extraction.linker.booster import Booster

_ENOUGH_NEW = 40
"""With this many new labels among their examples, the trees judge a new label alone."""
_FEW_TO_ENOUGH_NOTES = (10, 30)
_LOWEST_TO_HIGHEST_THRESHOLD = (0.2, 0.5)
_NOTES_FOR_LEAVES = ((1500, 20_000), (31, 127))
"""A tree has more leaves as there are more notes to grow it on."""
_ROUNDS = 200
_PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.08,
    "extra_trees": True,
    "min_data_in_leaf": 10,
    "lambda_l2": 10,
    "feature_fraction": 0.4,
    "max_bin": 63,
    "deterministic": True,
    "force_row_wise": True,
    "num_threads": 1,
    "seed": 0,
    "verbose": -1,
}


class TreeInputs(NamedTuple):
    """Each array has one row a candidate."""

    features: np.ndarray
    names: list[str]
    """Those of the columns of `features`."""
    start: np.ndarray
    """The log-odds that the trees set out from, so that a few notes only adjust the rules."""
    new: np.ndarray
    """Whether the rules accept it and training never met its label."""

    def where(self, kept: np.ndarray) -> "TreeInputs":
        return TreeInputs(self.features[kept], self.names, self.start[kept], self.new[kept])


@dataclass(frozen=True)
class Trees:
    booster: Booster
    features: list[str]
    """The features that it was grown on. A later release may offer more, and in another order."""
    say: float
    """How much the trees count for a new label. If training held few of those, or few notes, the rules know better."""
    threshold: float = 0.5

    @classmethod
    def grow(cls, inputs: TreeInputs, right: np.ndarray, note: np.ndarray, sizes: np.ndarray) -> Self:
        """`sizes` are the notes' counts of labels, those with no candidate too."""
        trees, held = cls._boost(inputs, right, len(sizes)), note % 3 == 0
        if held.all() or not held.any():
            return trees
        scores = cls._boost(inputs.where(~held), right[~held], len(sizes)).score(inputs.where(held))
        return replace(trees, threshold=best_threshold(scores, right[held], sizes[::3].sum()))

    @classmethod
    def _boost(cls, inputs: TreeInputs, right: np.ndarray, notes: int) -> Self:
        from lightgbm import Dataset, train

        parameters = _PARAMETERS | {"num_leaves": int(np.interp(notes, *_NOTES_FOR_LEAVES))}
        grown = train(parameters, Dataset(inputs.features, right, init_score=inputs.start), _ROUNDS)
        booster = Booster(grown.model_to_string())
        experience = np.interp(notes, _FEW_TO_ENOUGH_NOTES, (0, 1))
        return cls(booster, inputs.names, say=float(min(experience, inputs.new.sum() / _ENOUGH_NEW)))

    def score(self, inputs: TreeInputs) -> np.ndarray:
        known = inputs.features
        if inputs.names != self.features:
            known = known[:, [inputs.names.index(name) for name in self.features]]
        change = self.booster.log_odds(known)
        return 1 / (1 + np.exp(-inputs.start - np.where(inputs.new, self.say, 1) * change))

    def save(self, file: Path) -> None:
        file.write_text(json.dumps({**vars(self), "booster": self.booster.model}))

    @classmethod
    def load(cls, file: Path) -> Self:
        saved = json.loads(file.read_text())
        return cls(**saved | {"booster": Booster(saved["booster"])})


def best_threshold(scores: np.ndarray, right: np.ndarray, labels: int) -> float:
    """For probabilities, the best threshold is half the best F1, which is steadier than the place of that F1.

    `labels` counts the true labels, those with no candidate too.
    """
    hits = np.cumsum(right[np.argsort(-scores, kind="stable")])
    f1 = 2 * hits / (np.arange(1, len(hits) + 1) + labels)
    return float(np.clip(f1.max() / 2, *_LOWEST_TO_HIGHEST_THRESHOLD))
