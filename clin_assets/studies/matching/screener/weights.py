"""Two small logistic models: whether a trial is related to a patient, and whether they are eligible if it is."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd

from clin_assets.studies.matching.paper.heads import sigmoid


def _read(name: str) -> pd.DataFrame:
    return pd.DataFrame(
        tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8")), ["related", "eligible"]
    ).T


UNTRAINED = _read("weights.toml")
FEATURES = UNTRAINED.index[1:]
PULL = {"related": 5000.0, "eligible": 1000.0}
"""How hard the weights of standardized features are held to the untrained ones. Looser fits ranked worse."""
PATIENT_PULL = {"related": 3.0, "eligible": 1000.0}
"""The same for each training patient's own bias. It takes up how rich their pool was, which would blur the ranking."""
IF_INELIGIBLE = 0.2
"""What a related trial is worth to a patient who fails it: less than one that they fit, more than an unrelated one."""


def chances(weights: pd.DataFrame, features: list[dict[str, float]]) -> tuple[np.ndarray, np.ndarray]:
    """Weights go by name, so a saved screener passes over a feature that a later release adds."""
    names = weights.index.tolist()
    values = np.array([[1.0 if name == "bias" else pair[name] for name in names] for pair in features])
    related, eligible = (sigmoid((values * own).sum(axis=1)) for own in weights.to_numpy().T)
    return related, eligible


def score_of(related: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    return related * (eligible + IF_INELIGIBLE * (1 - eligible))


def upgraded(weights: pd.DataFrame) -> pd.DataFrame:
    """Weights of format 1 for today's features: each is moved from today's start as far as it was from its own.

    The bias stays, as it does in a fit.
    """
    moved = (weights - _read("weights_format_1.toml")).drop("bias").reindex(UNTRAINED.index, fill_value=0.0)
    return (UNTRAINED + moved).where(np.sign(UNTRAINED + moved) == np.sign(UNTRAINED), UNTRAINED / 10)


def fit_weights(pairs: pd.DataFrame) -> pd.DataFrame:
    """`pairs` holds `patient_id`, the features, `grade` and `positive`."""
    related = pairs["grade"] > 0
    return pd.DataFrame(
        {
            "related": _fit(pairs, related, "related"),
            "eligible": _fit(pairs[related], pairs["positive"][related], "eligible"),
        }
    )


def _fit(pairs: pd.DataFrame, target: pd.Series, model: str) -> pd.Series:
    from scipy.optimize import minimize

    untrained = UNTRAINED[model]
    if target.nunique() < 2:
        return untrained
    truth, values, start = target.to_numpy(float), pairs[FEATURES].to_numpy(float), untrained[FEATURES].to_numpy()
    center, spread = values.mean(axis=0), values.std(axis=0)
    spread[spread < 1e-9] = 1
    design = np.column_stack([np.ones(len(values)), (values - center) / spread])
    patients, names = pd.factorize(pairs["patient_id"])
    width = design.shape[1]
    prior = np.r_[untrained["bias"] + start @ center, start * spread, np.zeros(len(names))]
    pull = np.r_[1, np.full(width - 1, PULL[model]), np.full(len(names), PATIENT_PULL[model])]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = design @ weights[:width] + weights[width:][patients]
        errors, moved = sigmoid(logits) - truth, weights - prior
        value = (np.logaddexp(0, logits) - truth * logits).sum() + pull @ moved**2 / 2
        return value, np.r_[design.T @ errors, np.bincount(patients, errors)] + pull * moved

    # However the labels fall, a failed criterion never raises a score, and always lowers it a little.
    directions = [(0, None) if weight > 0 else (None, weight / 10) for weight in prior[1:width]]
    fitted = minimize(loss, prior, jac=True, bounds=[(None, None), *directions, *[(None, None)] * len(names)]).x
    weights = fitted[1:width] / spread
    # The share of eligible pairs only says how they were pooled, so the average pair keeps its untrained score.
    return pd.Series([prior[0] - weights @ center, *weights], untrained.index)
