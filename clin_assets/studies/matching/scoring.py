"""Scores for ranked and classified pairs, each as bootstrap draws over patients."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from clin_assets.core.statistics import Bootstrap, Draws, ratio
from clin_assets.sources.trials import n2c2
from clin_assets.studies.data import Data
from clin_assets.studies.matching.tables import POSITIVE_VERDICTS
from clin_assets.studies.study import OVERALL, Scores

DEPTH = 10
DRAWS_AT_ONCE = 2_000_000
"""The most cells of the table of draws by pairs that are held at one time."""


def score(data: Data, rows: pd.DataFrame, bootstrap: Bootstrap) -> Scores:
    """Each collection's scores, and their mean. A pair with no score is a miss, whatever its label."""
    key = list(data.key)
    pairs = data.items[[*key, "collection"]].merge(data.labels, how="left", on=key).merge(rows, how="left", on=key)
    if "pool_rank" not in pairs and pairs["label"].isna().any():
        pairs["pool_rank"] = pool_ranks(pairs)
    judged = pairs[pairs["label"].notna()].astype({"positive": bool})
    missed = np.where(judged["positive"], -np.inf, np.inf)
    judged = judged.assign(missed=judged["score"].isna(), score=judged["score"].fillna(pd.Series(missed, judged.index)))
    parts = {str(name): _scores(some, bootstrap) for name, some in judged.groupby("collection")}
    scores = {(metric, name): draws for name, own in parts.items() for metric, draws in own.items() if len(parts) > 1}
    for metric in dict.fromkeys(metric for own in parts.values() for metric in own):
        scores[metric, OVERALL] = _mean(own[metric] for own in parts.values() if metric in own)
    # Few patients have both, so these pairs are pooled over the collections that judge exclusion at all.
    excluding = judged[judged["collection"].isin(judged.loc[judged["label"] == "excluded", "collection"])]
    if len(excluding):
        scores["auroc_eligible_excluded", OVERALL] = _eligible_against_excluded(excluding, bootstrap)
        if excluding["verdict"].notna().any():
            scores |= {(name, OVERALL): draws for name, draws in _screening(excluding, bootstrap).items()}
    return scores


def _screening(pairs: pd.DataFrame, bootstrap: Bootstrap) -> dict[str, Draws]:
    """The share of eligible pairs that a coordinator would never see, and of excluded ones that are called so."""
    eligible, excluded = (pairs[pairs["label"] == label] for label in ("eligible", "excluded"))
    return {
        "eligible_lost": bootstrap.mean(~eligible["verdict"].isin(POSITIVE_VERDICTS), eligible["patient_id"]),
        "excluded_caught": bootstrap.mean(excluded["verdict"] == "excluded", excluded["patient_id"]),
    }


def pool_ranks(rows: pd.DataFrame) -> pd.Series:
    """Each trial's place among all that were scored for its patient, from 0. Ties go by id."""
    ordered = rows.sort_values(["score", "trial_id"], ascending=[False, True])
    return ordered.groupby("patient_id").cumcount().where(ordered["score"].notna())


def _mean(parts: Iterable[Draws]) -> Draws:
    """A collection whose score is undefined on the data as they are stays out of every draw."""
    each = list(parts)
    return np.mean([draws for draws in each if not np.isnan(draws[0])] or each, axis=0)


def _scores(pairs: pd.DataFrame, bootstrap: Bootstrap) -> dict[str, Draws]:
    auroc, auprc = curves(pairs, pairs["positive"], bootstrap)
    scores = {"auroc": auroc, "auprc": auprc}
    if (pairs["label"] == "excluded").any():
        scores["auroc_eligible_excluded"] = _eligible_against_excluded(pairs, bootstrap)
    scores |= _ranking(pairs, "judged", bootstrap)
    if "pool_rank" in pairs:
        scores |= _ranking(pairs, "full_pool", bootstrap)
    if pairs["verdict"].notna().any():
        scores |= _classes(pairs, bootstrap)
        if (pairs["collection"] == n2c2.COLLECTION).all():
            scores["n2c2_micro_f1"] = scores["macro_f1"]
            each = [_classes(criterion, bootstrap)["macro_f1"] for _, criterion in pairs.groupby("trial_id")]
            scores["n2c2_macro_f1"] = np.mean(each, axis=0)
    return scores


def _eligible_against_excluded(pairs: pd.DataFrame, bootstrap: Bootstrap) -> Draws:
    pairs = pairs[pairs["label"].isin(["eligible", "excluded"])]
    eligible = pairs["label"] == "eligible"
    return curves(pairs.assign(score=pairs["score"].mask(pairs["missed"] & ~eligible, np.inf)), eligible, bootstrap)[0]


def curves(pairs: pd.DataFrame, positive: pd.Series, bootstrap: Bootstrap) -> tuple[Draws, Draws]:
    """AUROC, with half credit for a tie, and average precision."""
    order = np.argsort(-pairs["score"].to_numpy(), kind="stable")
    values, truth = pairs["score"].to_numpy()[order], positive.to_numpy(bool)[order]
    ties = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
    patients = bootstrap.patients.get_indexer(pairs["patient_id"])[order]
    blocks = []
    for counts in np.array_split(bootstrap.counts, min(1 + len(order) * len(bootstrap.counts) // DRAWS_AT_ONCE, 1000)):
        weights = counts[:, patients].astype(np.float64)
        hits, false = (np.add.reduceat(weights * side, ties, axis=1) for side in (truth, ~truth))
        found, wrong = hits.cumsum(axis=1), false.cumsum(axis=1)
        auroc = ratio((false * (found - hits / 2)).sum(axis=1), found[:, -1] * wrong[:, -1], empty=np.nan)
        blocks.append((auroc, ratio((hits * ratio(found, found + wrong)).sum(axis=1), found[:, -1], empty=np.nan)))
    auroc, auprc = map(np.concatenate, zip(*blocks, strict=True))
    return auroc, auprc


def _ranking(pairs: pd.DataFrame, pool: str, bootstrap: Bootstrap) -> dict[str, Draws]:
    """Over the patients with a relevant trial and more than one judged. Tied trials share their places."""
    by_patient = pairs.groupby("patient_id")["grade"]
    pairs = pairs[(by_patient.transform("max") > 0) & (by_patient.transform("size") > 1)]
    patients = pairs["patient_id"]
    if pool == "judged":
        scores = pairs["score"].mask(pairs["missed"] & (pairs["grade"] > 0), -np.inf).groupby(patients)
        first, stop = scores.rank("min", ascending=False) - 1, scores.rank("max", ascending=False)
    else:
        first = pairs["pool_rank"].fillna(DEPTH)
        stop = first + 1

    def credit(worth: np.ndarray, first: pd.Series, stop: pd.Series) -> pd.Series:
        earned = np.r_[0, worth.cumsum()]
        return (earned[stop.clip(upper=DEPTH).astype(int)] - earned[first.clip(upper=DEPTH).astype(int)]) / (
            stop - first
        )

    discounts = 1 / np.log2(np.arange(DEPTH) + 2)
    best = pairs["grade"].groupby(patients).rank("first", ascending=False)
    gained = (pairs["grade"] * credit(discounts, first, stop)).groupby(patients).sum()
    ideal = (pairs["grade"] * credit(discounts, best - 1, best)).groupby(patients).sum()
    hits = (pairs["positive"] * credit(np.ones(DEPTH) / DEPTH, first, stop)).groupby(patients).sum()
    return {
        f"ndcg_10_{pool}": bootstrap.mean(gained / ideal, gained.index),
        f"precision_10_{pool}": bootstrap.mean(hits, hits.index),
    }


def _classes(pairs: pd.DataFrame, bootstrap: Bootstrap) -> dict[str, Draws]:
    truth = pairs["positive"]
    said = pairs["verdict"].isin(POSITIVE_VERDICTS).mask(pairs["missed"], ~truth)
    cells = np.column_stack([truth & said, ~truth & said, truth & ~said, ~truth & ~said])
    hit, false, missed, rejected = bootstrap.total(cells, pairs["patient_id"]).T
    f1 = [ratio(2 * right, 2 * right + false + missed) for right in (hit, rejected)]
    return {"precision": ratio(hit, hit + false), "recall": ratio(hit, hit + missed), "macro_f1": np.mean(f1, axis=0)}


def best_threshold(scores: np.ndarray, positive: np.ndarray, default: float) -> float:
    """The cut with the best macro-F1, midway between two scores."""
    values, places = np.unique(scores, return_inverse=True)
    if len(values) < 2 or positive.all() or not positive.any():
        return default
    missed, rejected = (np.bincount(places, side, len(values)).cumsum()[:-1] for side in (positive, ~positive))
    hit, false = positive.sum() - missed, (~positive).sum() - rejected
    best = np.argmax(sum(ratio(2 * right, 2 * right + false + missed) for right in (hit, rejected)))
    return float(values[best : best + 2].mean())
