"""Two small logistic models: whether a trial is related to a patient, and whether they are eligible if it is."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd

from clin_assets.studies.matching.paper.heads import sigmoid

UNTRAINED = pd.DataFrame(
    tomllib.loads(Path(__file__).with_name("weights.toml").read_text(encoding="utf-8")), ["related", "eligible"]
).T
FEATURES = UNTRAINED.index[1:]
PENALTY = 30.0
"""On the squares of the weights of standardized features."""
FEWEST = 20
"""With fewer pairs of either class, a model keeps its untrained weights."""


def chances(weights: pd.DataFrame, features: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    values = features[FEATURES].to_numpy(float)
    related, eligible = (
        sigmoid(own["bias"] + (values * own[FEATURES].to_numpy()).sum(axis=1)) for _, own in weights.items()
    )
    return related, eligible


def fit_weights(pairs: pd.DataFrame) -> pd.DataFrame:
    """`pairs` holds the features, `grade` and `positive`."""
    related = pairs["grade"] > 0
    return pd.DataFrame(
        {
            "related": _fit(pairs, related, UNTRAINED["related"]),
            "eligible": _fit(pairs[related], pairs["positive"][related], UNTRAINED["eligible"]),
        }
    )


def _fit(pairs: pd.DataFrame, target: pd.Series, untrained: pd.Series) -> pd.Series:
    from scipy.optimize import minimize

    truth = target.to_numpy(float)
    if min(truth.sum(), (1 - truth).sum()) < FEWEST:
        return untrained
    values = pairs[FEATURES].to_numpy(float)
    center, spread = values.mean(axis=0), values.std(axis=0)
    varies = spread > 1e-9
    design = np.column_stack([np.ones(len(values)), (values - center)[:, varies] / spread[varies]])
    penalty = np.r_[0, np.full(varies.sum(), PENALTY)]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = design @ weights
        value = (np.logaddexp(0, logits) - truth * logits).sum() + penalty @ weights**2 / 2
        return value, design.T @ (sigmoid(logits) - truth) + penalty * weights

    # However the labels fall, a failed criterion never raises a score.
    directions = [(0, None) if weight > 0 else (None, 0) for weight in untrained[FEATURES][varies]]
    fitted = minimize(loss, np.zeros(len(penalty)), jac=True, bounds=[(None, None), *directions]).x
    # What never varied in training, such as a wrong age, still counts when it comes.
    weights = untrained[FEATURES].to_numpy(copy=True)
    weights[varies] = fitted[1:] / spread[varies]
    return pd.Series([fitted[0] - weights @ center, *weights], untrained.index)
