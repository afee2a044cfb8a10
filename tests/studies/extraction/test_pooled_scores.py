"""Each of the coding benchmark's scores against scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from clin_assets.core.statistics import Bootstrap, interval
from clin_assets.studies.data import Data
from clin_assets.studies.extraction.pooled_scores import ANY_SCORE, Matrix, best_threshold, pooled_scores
from clin_assets.studies.extraction.ranking import LAST, RANKED_CODES, Ranking


def drawn(seed, ties, notes=60, codes=30):
    """Every note has a code, and no note has the last one. With `ties`, scores are coarse and many are left out."""
    random = np.random.default_rng(seed)
    truth = random.random((notes, codes)) < np.linspace(0.4, 0, codes)
    truth[~truth.any(axis=1), 0] = True
    scores = (truth * 0.5 + random.random(truth.shape)).astype(np.float32)
    scores[:5] = truth[:5] * 1.5 + scores[:5] / 10
    if ties:
        scores = np.where(scores < 0.6, LAST, scores.round(1)).astype(np.float32)
    return Matrix(scores, truth)


def scored(matrix, threshold, resamples=2):
    patients = pd.Series([f"p{note // 2}" for note in range(len(matrix.truth))])
    bootstrap = Bootstrap(patients, resamples)
    scores = pooled_scores(matrix, threshold, patients, bootstrap)
    return {metric.removeprefix("pooled_"): draws for (metric, _), draws in scores.items()}, bootstrap.weights(patients)


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_f1_auc_map_and_exact_match_are_scikit_learns(seed, ties, monkeypatch):
    monkeypatch.setattr("clin_assets.studies.extraction.pooled_scores.NOTES_AT_ONCE", 25)
    matrix = drawn(seed, ties)
    truth, scores, present = matrix.truth, matrix.scores.clip(-1), matrix.truth.any(axis=0)
    expected = {
        "micro_f1": metrics.f1_score(truth, scores >= 0.95, average="micro"),
        "macro_f1": metrics.f1_score(truth[:, present], scores[:, present] >= 0.95, average="macro"),
        "micro_auc": metrics.roc_auc_score(truth, scores, average="micro"),
        "macro_auc": metrics.roc_auc_score(truth[:, present], scores[:, present], average="macro"),
        "map": metrics.average_precision_score(truth, scores, average="samples"),
        "exact_match": metrics.accuracy_score(truth, scores >= 0.95),
    }
    ours, _ = scored(matrix, 0.95)
    assert min(expected.values()) > 0 and max(expected.values()) < 1
    assert {metric: ours[metric][0] for metric in expected} == pytest.approx(expected)


@pytest.mark.parametrize("k", [8, 15])
def test_precision_at_k_is_scikit_learns_on_the_first_k(k):
    matrix = drawn(0, ties=False)
    first = (-matrix.scores).argsort().argsort() < k
    expected = metrics.precision_score(matrix.truth, first, average="samples")
    assert scored(matrix, 1)[0][f"precision_at_{k}"][0] == pytest.approx(expected)


def test_codes_that_tie_share_the_places_that_are_left():
    scores, truth = np.full((1, 22), LAST, np.float32), np.zeros((1, 22), bool)
    scores[0, :2], truth[0, 1:6] = 0.9, True
    assert scored(Matrix(scores, truth), 1)[0]["precision_at_8"][0] == pytest.approx((1 + 6 * 4 / 20) / 8)


@pytest.mark.parametrize("ties", [False, True])
def test_the_threshold_is_the_best_on_scikit_learns_curve(ties, monkeypatch):
    monkeypatch.setattr("clin_assets.studies.extraction.pooled_scores.NOTES_AT_ONCE", 25)
    matrix = drawn(1, ties)
    precision, recall, cuts = metrics.precision_recall_curve(matrix.truth.ravel(), matrix.scores.clip(-1).ravel())
    assert best_threshold(matrix) == cuts[np.argmax(precision * recall / (precision + recall))]


def test_a_method_that_ranks_nothing_is_at_chance():
    matrix = Matrix(np.full((60, 30), LAST, np.float32), drawn(0, False).truth)
    ours, _ = scored(matrix, best_threshold(matrix))
    assert [ours[metric][0] for metric in ("micro_f1", "micro_auc", "macro_auc")] == [0, 0.5, 0.5]


@pytest.mark.parametrize("average", ["micro", "macro"])
def test_the_interval_of_an_auc_is_close_to_that_of_ranking_each_resample_again(average):
    whole = drawn(2, ties=True, notes=300)
    matrix = Matrix(whole.scores[:, :3], whole.truth[:, :3])
    ours, weights = scored(matrix, 1, resamples=40)
    scores = matrix.scores.clip(-1)
    exact = np.array([metrics.roc_auc_score(matrix.truth, scores, average=average, sample_weight=w) for w in weights])
    _, low, high = interval(exact)
    assert np.abs(ours[f"{average}_auc"] - exact).max() < (high - low) / 10


def test_a_note_is_ranked_by_its_scores_or_else_by_its_findings():
    codes = pd.DataFrame({"system": ["icd10cm", "icd10cm", "icd10pcs"], "code": ["E119", "I10", "02HV33Z"]})
    data = Data(
        ("note_id",), pd.DataFrame({"note_id": [*"abc"]}), codes.assign(note_id=[*"aab"]), {RANKED_CODES: codes}
    )
    ranking = Ranking(data)
    ranking.add("a", ranking.columns(["icd10cm I10", "icd10cm Z999"]), [0.25, 0.9])
    ranking.add("a", ranking.columns(["icd10pcs 02HV33Z", "icd10cm I10"]), [0.5, 0.125])
    found = pd.DataFrame(
        {"note_id": [*"abbb"], "label": ["icd10cm E119", "icd10cm E119", "icd10cm I10", "gout"]}
    ).assign(score=[1, 0.75, None, 1])
    matrix = Matrix.of(data, ranking.table(), found)
    assert matrix.scores.tolist() == [[LAST, 0.25, 0.5], [0.75, 1, LAST], [LAST] * 3]
    assert matrix.truth.tolist() == [[True, True, False], [False, False, True], [False] * 3]
    assert (matrix.scores >= ANY_SCORE).sum() == 4


def test_no_scores_are_kept_unless_the_study_lists_its_codes():
    ranking = Ranking(Data(("note_id",), pd.DataFrame({"note_id": ["a"]})))
    ranking.add("a", ranking.columns(["icd10cm I10"]), [0.5])
    assert ranking.table().columns.empty
