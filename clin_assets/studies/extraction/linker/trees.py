"""Boosted trees that score candidates, and the threshold at which one is reported."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

if TYPE_CHECKING:
    from lightgbm import Booster

_ROUNDS = 200
_PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.07,
    "num_leaves": 31,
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


class Examples(NamedTuple):
    """Each array has one element a candidate."""

    features: np.ndarray
    right: np.ndarray
    start: np.ndarray
    note: np.ndarray

    def where(self, kept: np.ndarray) -> "Examples":
        return Examples(*(part[kept] for part in self))


@dataclass(frozen=True)
class Trees:
    booster: "Booster"
    threshold: float = 0.5

    @classmethod
    def grow(cls, real: Examples, added: Examples, sizes: np.ndarray) -> Self:
        """`added` examples only train. `sizes` are the notes' counts of labels, those with no candidate too."""
        everything = Examples(*(np.concatenate(parts) for parts in zip(real, added, strict=True)))
        held, rest = real.where(real.note % 3 == 0), everything.where(everything.note % 3 != 0)
        if not len(held.right) or not len(rest.right):
            return cls(_boost(everything))
        scores = cls(_boost(rest)).score(held.features, held.start)
        hits = np.cumsum(held.right[np.argsort(-scores, kind="stable")])
        best = (2 * hits / (np.arange(1, len(hits) + 1) + sizes[::3].sum())).max()
        # For calibrated scores the best threshold is half the best F1, which is steadier than the place of that F1.
        return cls(_boost(everything), float(np.clip(best / 2, 0.2, 0.5)))

    def score(self, features: np.ndarray, start: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(-start - np.asarray(self.booster.predict(features, raw_score=True, num_threads=1))))

    def save(self, file: Path) -> None:
        file.write_text(json.dumps({"threshold": self.threshold, "lightgbm": self.booster.model_to_string()}))

    @classmethod
    def load(cls, file: Path) -> Self:
        from lightgbm import Booster

        saved = json.loads(file.read_text())
        return cls(Booster(model_str=saved["lightgbm"]), saved["threshold"])


def _boost(examples: Examples) -> "Booster":
    from lightgbm import Dataset, train

    return train(_PARAMETERS, Dataset(examples.features, examples.right, init_score=examples.start), _ROUNDS)
