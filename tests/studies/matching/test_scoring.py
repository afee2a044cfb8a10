import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from clin_assets.core.statistics import Bootstrap
from clin_assets.studies.data import Data
from clin_assets.studies.matching.scoring import best_threshold, score
from clin_assets.studies.matching.tables import KEY
from clin_assets.studies.matching.verdict_scores import verdict_table

GRADES = {"irrelevant": 0, "excluded": 1, "potential": 1, "eligible": 2}


def scores(labels, values, patients="p", collection="all", trials=None):
    """A label of None is an unjudged pair, and a value of None a failed one."""
    pairs = pd.DataFrame({"label": labels, "score": values, "patient_id": patients, "collection": collection})
    pairs["trial_id"] = trials or pairs.index.astype(str)
    judged = pairs.dropna(subset="label")
    truth = judged[[*KEY, "label"]].assign(
        grade=judged["label"].map(GRADES), positive=judged["label"].isin(["eligible", "potential"])
    )
    rows = (
        pairs[[*KEY, "score"]].dropna().assign(verdict=lambda rows: np.where(rows["score"] > 1, "likely", "excluded"))
    )
    return score(Data(KEY, pairs[[*KEY, "collection"]], truth), rows, Bootstrap(pairs["patient_id"], 20))


@given(st.lists(st.tuples(st.sampled_from(list(GRADES)), st.integers(0, 4)), max_size=25))
def test_scores_agree_with_scikit_learn_even_with_ties(rows):
    labels, values = map(list, zip(*rows, ("eligible", 2), ("irrelevant", 1), strict=True))
    truth, said = np.isin(labels, ["eligible", "potential"]), np.array(values) > 1
    expected = {
        "auroc": metrics.roc_auc_score(truth, values),
        "auprc": metrics.average_precision_score(truth, values),
        "ndcg_10_judged": metrics.ndcg_score([[GRADES[label] for label in labels]], [values], k=10),
        "precision": metrics.precision_score(truth, said),
        "recall": metrics.recall_score(truth, said),
        "macro_f1": metrics.f1_score(truth, said, average="macro"),
    }
    ours = scores(labels, values)
    assert {name: ours[name, "overall"][0] for name in expected} == pytest.approx(expected)


def test_a_resample_counts_a_patient_as_often_as_it_draws_them():
    random = np.random.default_rng(0)
    labels, values, patients = ["eligible", "irrelevant"] * 10, random.random(20), np.repeat(list("abcde"), 4)
    weights = Bootstrap(patients, 20).weights(patients)[3]
    expected = metrics.roc_auc_score([1, 0] * 10, values, sample_weight=weights)
    assert scores(labels, values, patients)["auroc", "overall"][3] == pytest.approx(expected)


def test_the_headline_is_a_mean_of_collections_and_an_excluded_patient_is_a_negative():
    ours = scores(["eligible", "excluded", "potential", "irrelevant"], [4, 3, 1, 2], list("aabb"), list("xxyy"))
    assert [ours["auroc", part][0] for part in ("x", "y", "overall")] == [1, 0, 0.5]
    assert ours["auroc_eligible_excluded", "overall"][0] == 1


def test_ranking_skips_patients_with_nothing_relevant_or_one_judged_trial():
    labels = ["irrelevant", "eligible", "irrelevant", "irrelevant", "eligible"]
    assert scores(labels, [2, 1, 1, 2, 1], list("aabbc"))["ndcg_10_judged", "overall"][0] == pytest.approx(
        1 / np.log2(3)
    )


def test_an_unjudged_trial_that_ranks_first_costs_only_the_full_pool_score():
    ours = scores([None, "eligible", "irrelevant"], [3, 2, 1])
    assert ours["ndcg_10_judged", "overall"][0] == 1
    assert ours["ndcg_10_full_pool", "overall"][0] == pytest.approx(1 / np.log2(3))
    assert ("ndcg_10_full_pool", "overall") not in scores(["eligible", "irrelevant"], [2, 1])


@pytest.mark.parametrize("values", [[None, 1], [2, None]])
def test_a_failed_pair_is_a_miss_whatever_its_label(values):
    ours = scores(["eligible", "irrelevant"], values)
    assert ours["auroc", "overall"][0] == 0
    assert ours["macro_f1", "overall"][0] < 0.5


def test_n2c2_pools_criteria_for_micro_f1_and_averages_them_for_macro():
    ours = scores(["eligible", "excluded", "excluded", "excluded"], [2, 0, 0, 0], list("abab"), "n2c2", list("XXYY"))
    assert (ours["n2c2_micro_f1", "overall"][0], ours["n2c2_macro_f1", "overall"][0]) == (1, 0.75)


def test_the_threshold_falls_between_the_classes():
    assert best_threshold(np.array([0.1, 0.2, 0.6, 0.9]), np.array([False, False, True, True]), 0) == pytest.approx(0.4)


def test_verdicts_are_scored_by_label_beside_the_majority_answer():
    labels = pd.DataFrame(
        {"patient_id": list("abcd"), "label": ["included", "not excluded", "not excluded", "not applicable"]}
    )
    table = verdict_table(labels, pd.Series(["met", "not_met", "unknown", "met"])).set_index(["method", "label"])[
        "value"
    ]
    assert table["screener"][["included", "not excluded", "not applicable", "all"]].tolist() == [1, 1, 0, 0.75]
    assert table["always unknown"][["included", "all"]].tolist() == [0, 0.75]
