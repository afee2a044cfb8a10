"""The linker and the encoder together.

The linker's candidates keep their evidence, and the encoder adds its own likeliest codes, which have none. A logistic
model for each kind then corrects the linker's log-odds by what the encoder says. It is fitted on the validation notes,
which neither part has learned from. Drugs stay as the linker gives them.
"""

import json
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from clin_assets.clinical.codes import SYSTEMS
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.extraction.encoder import Encoder, Notes
from clin_assets.studies.extraction.labels import unrecorded
from clin_assets.studies.extraction.linker import Linker
from clin_assets.studies.extraction.linker.case import Case
from clin_assets.studies.extraction.linker.evidence import Candidate
from clin_assets.studies.extraction.linker.learner import Scored
from clin_assets.studies.extraction.linker.trees import best_threshold
from clin_assets.studies.extraction.ranking import code_labels
from clin_assets.studies.method import Method
from clin_assets.studies.work import Rehearsal

_ADDED = 20
"""The encoder offers this many codes of each kind."""
_LEAST = 1e-3
"""No probability counts as nearer than this to 0 or 1. A code that a part does not offer has this one."""
_PENALTY = 10.0
"""Draws the weights toward zero, so that with few validation notes the blend stays near the linker."""


class Opinions(NamedTuple):
    """What the two parts make of one kind's candidates in a note."""

    candidates: list[Candidate]
    features: pd.DataFrame
    """Its column `linker` holds the log-odds that the others correct."""


class Blend(Method):
    """The linker's candidates, scored by the linker and the encoder together."""

    Parts = {"linker": Linker, "encoder": Encoder}

    def fit(self, train: Data, validation: Data) -> None:
        self.fit_part("encoder", train, validation)
        self.fit_part("linker", train, validation)
        self.weights: dict[str, dict[str, float]] = {}
        self.thresholds: dict[str, float] = {}
        truth = set(zip(validation.labels["note_id"], code_labels(validation.labels), strict=True))
        for kind, by_note in self._held_out(validation).items():
            right = np.array([(note, it.label) in truth for note, one in by_note.items() for it in one.candidates])
            if right.any():
                features = pd.concat(one.features for one in by_note.values())
                self.weights[kind] = _corrections(features, right)
                labels = (validation.labels["kind"] == kind).sum()
                self.thresholds[kind] = best_threshold(self._scores(kind, features), right, labels)

    def refit(self, train: Data, held_out: Data) -> None:
        """Only the linker learns from the validation notes too. The encoder needs them, to know when to stop."""
        self.fit(train.without(held_out), held_out)
        self.fit_part("linker", train)

    def _held_out(self, validation: Data) -> dict[str, dict[str, Opinions]]:
        """By kind, the opinions on each note whose labels of that kind are known."""
        found: dict[str, dict[str, Opinions]] = defaultdict(dict)
        unknown, ask = {kind: set(unrecorded(validation, kind)) for kind in SYSTEMS}, self._asker(validation)

        def collect(kind: str, case: Case, scored: Scored) -> Scored:
            if kind in SYSTEMS and (note_id := case.item["note_id"]) not in unknown[kind]:
                found[kind][note_id] = ask(note_id, scored)
            return scored

        self.parts["linker"].predict(Data(validation.key, validation.items), collect)
        return found

    def predict(self, data: Data) -> Predictions:
        ask = self._asker(data)

        def judge(kind: str, case: Case, scored: Scored) -> Scored:
            if kind not in self.weights:
                return scored
            candidates, features = ask(case.item["note_id"], scored)
            scores = self._scores(kind, features)
            return scored._replace(candidates=candidates, scores=scores, threshold=self.thresholds[kind])

        return self.parts["linker"].predict(data, judge)

    def _asker(self, data: Data) -> Callable[[str, Scored], Opinions]:
        """A function that adds the encoder's opinion to the linker's. The encoder reads each note once."""
        encoder: Encoder = self.parts["encoder"]
        notes, labels = Notes(data.unlabelled(), encoder.labels), code_labels(encoder.labels)
        places = {note_id: place for place, note_id in enumerate(notes.ids)}

        @lru_cache(1)
        def encoded(note_id: str) -> dict[str, float]:
            scores = pd.Series(encoder.probabilities(notes, places[note_id]), labels)
            scores = scores[labels.notna().to_numpy()].sort_values(ascending=False, kind="stable")
            scores = scores[~scores.index.duplicated()]
            return dict(zip(scores.index.tolist(), scores.tolist(), strict=True))

        return lambda note_id, scored: opinions(scored, encoded(note_id))

    def _scores(self, kind: str, features: pd.DataFrame) -> np.ndarray:
        weights = self.weights[kind]
        return _probability(features["linker"].to_numpy() + features[list(weights)].to_numpy() @ list(weights.values()))

    def rehearse(self, train: Data, validation: Data, scored: Data, work: Rehearsal) -> None:
        self.parts["encoder"].rehearse(train, validation, scored, work)

    def save(self, folder: Path) -> None:
        (folder / "blend.json").write_text(json.dumps({"weights": self.weights, "thresholds": self.thresholds}))

    def load(self, folder: Path) -> None:
        state = json.loads((folder / "blend.json").read_text())
        self.weights, self.thresholds = state["weights"], state["thresholds"]


def opinions(scored: Scored, encoded: dict[str, float]) -> Opinions:
    """`encoded` has the encoder's probability for each code that it has learned, likeliest first."""
    linked = {one.label: score for one, score in zip(scored.candidates, scored.scores.tolist(), strict=True)}
    offered = islice((label for label, score in encoded.items() if score > _LEAST and scored.allows(label)), _ADDED)
    candidates = scored.candidates + [Candidate(label) for label in offered if label not in linked]
    labels = [candidate.label for candidate in candidates]

    is_learned = np.array([label in encoded for label in labels], float)
    features = {
        "one": np.ones(len(labels)),
        "linker": _log_odds([linked.get(label, 0) for label in labels]),
        "encoder": _log_odds([encoded.get(label, 0) for label in labels]) * is_learned,
        "learned": is_learned,
    }
    return Opinions(candidates, pd.DataFrame(features))


def _corrections(features: pd.DataFrame, right: np.ndarray) -> dict[str, float]:
    """A logistic regression that sets out from the linker's log-odds."""
    from scipy.optimize import minimize

    table, start = features.to_numpy(), features["linker"].to_numpy()

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = start + table @ weights
        value = (np.logaddexp(0, odds) - right * odds).sum() + _PENALTY * weights @ weights / 2
        return value, table.T @ (_probability(odds) - right) + _PENALTY * weights

    return dict(zip(features, minimize(loss, np.zeros(table.shape[1]), jac=True).x.tolist(), strict=True))


def _log_odds(probabilities: list[float]) -> np.ndarray:
    clipped = np.clip(probabilities, _LEAST, 1 - _LEAST)
    return np.log(clipped / (1 - clipped))


def _probability(log_odds: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -log_odds))
