"""The scores of the MIMIC-IV coding benchmark (Edin et al. 2023), with diagnoses and procedures pooled.

All of them come from one matrix, with a row for each note and a column for each code. F1 and exact match cut it at one
threshold, the best for micro-F1 on validation. Macro scores are means over the codes that the split's notes have.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from clin_assets.core.statistics import Bootstrap, Draws
from clin_assets.studies.data import Data
from clin_assets.studies.extraction.ranking import LAST, SCORE_TYPE, Ranking, code_labels, unpacked
from clin_assets.studies.extraction.scoring import SetScorer
from clin_assets.studies.study import OVERALL, Scores

PRECISION_AT = (8, 15)
ANY_SCORE = float(np.finfo(SCORE_TYPE).min)
"""The threshold that every code passes, unless it was left out."""
NOTES_AT_ONCE = 500


@dataclass(frozen=True, repr=False)
class Matrix:
    scores: np.ndarray
    truth: np.ndarray

    @classmethod
    def of(cls, data: Data, rankings: pd.DataFrame, found: pd.DataFrame) -> Self:
        """`rankings` is a `Ranking.table`. A note that it lacks is ranked by `found`: the key, `label` and `score`."""
        ranking, key = Ranking(data), list(data.key)
        places = data.items[key].assign(item=range(len(data)))

        def placed(table: pd.DataFrame) -> pd.DataFrame:
            table = table.assign(column=ranking.columns(table["label"])).merge(places, on=key)
            return table[table["column"] >= 0]

        truth = np.zeros((len(data), len(ranking.codes)), bool)
        gold = placed(data.labels[key].assign(label=code_labels(data.labels)))
        truth[gold["item"], gold["column"]] = True

        scores = np.full(truth.shape, LAST, SCORE_TYPE)
        found = placed(found)
        # A finding with no score is simply claimed.
        np.maximum.at(scores, (found["item"], found["column"]), found["score"].fillna(1).to_numpy(SCORE_TYPE))
        if len(rankings):
            ranked = rankings.merge(places, on=key)
            for item, packed in zip(ranked["item"], ranked["scores"], strict=True):
                scores[item] = np.fmax(unpacked(packed), LAST)  # What is not a number ranks last too.
        return cls(scores, truth)


def best_threshold(matrix: Matrix) -> float:
    """The least score to accept, for the highest micro-F1. The best one is always a true code's score."""
    true = np.sort(matrix.scores[matrix.truth])
    cuts = np.unique(true[true > LAST])
    if not len(cuts):
        return ANY_SCORE
    predicted = np.zeros(len(cuts), int)
    for start in range(0, len(matrix.scores), NOTES_AT_ONCE):
        some = np.sort(matrix.scores[start : start + NOTES_AT_ONCE], axis=None)
        predicted += len(some) - np.searchsorted(some, cuts)
    right = len(true) - np.searchsorted(true, cuts)
    return float(cuts[np.argmax(right / (predicted + len(true)))])


def pooled_scores(matrix: Matrix, threshold: float, patients: pd.Series, bootstrap: Bootstrap) -> Scores:
    """`patients` has each note's."""
    accepted = matrix.scores >= threshold
    tally = SetScorer(patients, bootstrap)
    gold, predicted = (_pairs(cells) for cells in (matrix.truth, accepted))
    by_note = np.array([_note_scores(scores, truth) for scores, truth in zip(matrix.scores, matrix.truth, strict=True)])
    *precisions, average_precision = bootstrap.mean(by_note, patients).T
    scores = {
        "micro_f1": dict(tally.micro("", gold, predicted))["f1"],
        "macro_f1": tally.macro(gold, predicted),
        "micro_auc": _draws(*_micro_auc(matrix), patients, bootstrap),
        "macro_auc": _draws(*_macro_auc(matrix), patients, bootstrap),
        **{f"precision_at_{k}": draws for k, draws in zip(PRECISION_AT, precisions, strict=True)},
        "map": average_precision,
        "exact_match": bootstrap.mean((accepted == matrix.truth).all(axis=1), patients),
    }
    return {(f"pooled_{metric}", OVERALL): draws for metric, draws in scores.items()}


def _pairs(cells: np.ndarray) -> pd.DataFrame:
    items, labels = np.nonzero(cells)
    return pd.DataFrame({"item": items, "label": labels})


def _note_scores(scores: np.ndarray, truth: np.ndarray) -> list[float]:
    """Precision at each of `PRECISION_AT`, and average precision. Codes that tie at the kth place share it."""
    everything, true = np.sort(scores), np.sort(scores[truth])
    above = len(everything) - np.searchsorted(everything, true, "right")
    down_to = len(everything) - np.searchsorted(everything, true, "left")
    precisions = [np.clip((k - above) / (down_to - above), 0, 1).sum() / k for k in PRECISION_AT]
    true_down_to = len(true) - np.searchsorted(true, true, "left")
    return [*precisions, (true_down_to / down_to).sum() / max(len(true), 1)]


class _Placements:
    """DeLong's placements: for each score, the share of the other class that it is on the right side of, ties as half.

    The AUC is the mean of either class's placements. The negatives may come a few at a time.
    """

    def __init__(self, positives: np.ndarray) -> None:
        self.levels, self._level_of, counts = np.unique(positives, return_inverse=True, return_counts=True)
        # A score falls in a slot: under the first level, on it, between it and the second, and so on.
        self._edges = np.column_stack([self.levels, np.nextafter(self.levels, np.inf)]).ravel()
        in_slot = np.zeros(len(self._edges) + 1)
        in_slot[1::2] = counts
        self._of_slot = 1 - _share_below(in_slot)
        self._negatives = np.zeros(len(in_slot))

    def of_negatives(self, negatives: np.ndarray) -> np.ndarray:
        slots = np.searchsorted(self._edges, negatives, "right")
        self._negatives += np.bincount(slots, minlength=len(self._negatives))
        return self._of_slot[slots]

    def of_positives(self) -> np.ndarray:
        """Against all the negatives so far."""
        return _share_below(self._negatives)[1::2][self._level_of]


def _share_below(counts: np.ndarray) -> np.ndarray:
    return (counts.cumsum() - counts / 2) / counts.sum()


def _micro_auc(matrix: Matrix) -> tuple[float, np.ndarray]:
    """The AUC of all cells together, and each note's influence on it."""
    notes, codes = matrix.truth.shape
    if matrix.truth.all() or not matrix.truth.any():
        return np.nan, np.zeros(notes)
    placements = _Placements(matrix.scores[matrix.truth])
    negatives = codes - matrix.truth.sum(axis=1)
    negative_sums = np.zeros(notes)
    for start in range(0, notes, NOTES_AT_ONCE):
        some = range(start, min(start + NOTES_AT_ONCE, notes))
        # Scores in order are looked up several times faster.
        ordered = np.concatenate([np.sort(matrix.scores[note, ~matrix.truth[note]]) for note in some])
        negative_sums += np.bincount(np.repeat(some, negatives[some]), placements.of_negatives(ordered), notes)
    positive = placements.of_positives()
    auc = positive.mean()
    of_positives = np.bincount(np.nonzero(matrix.truth)[0], positive - auc, notes) / len(positive)
    return auc, of_positives + (negative_sums - auc * negatives) / negatives.sum()


def _macro_auc(matrix: Matrix) -> tuple[float, np.ndarray]:
    """The mean AUC of the codes that some notes have and some lack, and each note's influence on it."""
    influence, aucs = np.zeros(len(matrix.truth)), []
    for code in np.flatnonzero(matrix.truth.any(axis=0) & ~matrix.truth.all(axis=0)):
        scores, truth = matrix.scores[:, code].copy(), matrix.truth[:, code].copy()
        placements = _Placements(scores[truth])
        negative = placements.of_negatives(scores[~truth])
        positive = placements.of_positives()
        aucs.append(auc := positive.mean())
        influence[truth] += (positive - auc) / len(positive)
        influence[~truth] += (negative - auc) / len(negative)
    return (float(np.mean(aucs)), influence / len(aucs)) if aucs else (np.nan, influence)


def _draws(auc: float, influence: np.ndarray, patients: pd.Series, bootstrap: Bootstrap) -> Draws:
    """The AUC of each resample, to first order: ranking 160 million scores again for each would take hours."""
    draws = np.clip(auc + bootstrap.total(influence, patients), 0, 1)
    draws[0] = auc
    return draws
