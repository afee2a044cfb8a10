"""What the reviewers' answers come to: ratings, verdicts and agreement."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clin_assets.core.statistics import Bootstrap, Draws, interval, ratio
from clin_assets.reports.pages import Row
from clin_assets.reports.review.ballots import count_added
from clin_assets.reports.review.codebook import Codebook
from clin_assets.reports.review.records import DIMENSIONS, Answers, Review

TITLES = {
    "review_ratings": "Reviewers' ratings, from 1 to 5",
    "review_verdicts": "Reviewers' verdicts on what was found",
    "review_agreement": "Agreement between reviewers, and with the judge",
}
JUDGE = "the model judge"
JUDGE_ACCEPTS = 0.5
"""The judge's "partly correct" counts as accepting."""

Marks = Mapping[str, Mapping[tuple[int, int], float]]
"""For each rater, their mark for each task and finding."""


def measure(review: Review, received: list[Answers], codebook: Codebook) -> dict[str, list[Row]]:
    """One review's rows for each table of `TITLES`."""
    tables = _ratings(review, received), _verdicts(review, received, codebook), _agreement(review, received)
    return {name: [{"round": review.round} | row for row in rows] for name, rows in zip(TITLES, tables, strict=True)}


def _estimate(name: str, draws: Draws) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), interval(draws), strict=True))


def _mean(name: str, values: pd.Series, patients: pd.Series) -> dict[str, float]:
    return _estimate(name, Bootstrap(patients).mean(values, patients))


def _ratings(review: Review, received: list[Answers]) -> Iterator[Row]:
    """The extraction paper's Table 10, for each method."""
    given = pd.DataFrame(
        [
            (task.study, task.method, DIMENSIONS.index(dimension), place, task.patient_id, rating)
            for answers in received
            for place, answer in answers.notes.items()
            for task in [review.tasks[place]]
            for dimension, rating in answer.ratings.items()
        ],
        columns=["study", "method", "dimension", "task", "patient", "rating"],
    )
    for (study, method, dimension), rows in given.groupby(["study", "method", "dimension"]):
        yield {
            "study": study,
            "method": method,
            "dimension": DIMENSIONS[dimension],
            "notes": rows["task"].nunique(),
            "ratings": len(rows),
            **_mean("mean", rows["rating"], rows["patient"]),
            "sd": rows["rating"].std(),
            "percent_4_or_more": 100 * (rows["rating"] >= 4).mean(),
        }


def _verdicts(review: Review, received: list[Answers], codebook: Codebook) -> Iterator[Row]:
    counts = defaultdict(list)
    for answers in received:
        for place, answer in answers.notes.items():
            if answer.finished:
                task = review.tasks[place]
                given = [item.verdict for item in answer.items if isinstance(item.finding, int)]
                row = task.patient_id, given.count("accept"), given.count("reject"), count_added(task, answer, codebook)
                counts[task.study, task.method].append(row)
    for (study, method), rows in sorted(counts.items()):
        table = pd.DataFrame(rows, columns=["patient", "accepted", "rejected", "added"]).set_index("patient")
        accepted, rejected, added = Bootstrap(table.index).total(table, table.index).T
        yield {
            "study": study,
            "method": method,
            "finished": len(table),
            **table.sum(),
            **_estimate("precision", ratio(accepted, accepted + rejected, np.nan)),
            **_estimate("recall", ratio(accepted, accepted + added, np.nan)),
        }


def _marks(review: Review, received: list[Answers]) -> Mapping[tuple[str, str], Marks]:
    """By study, and by what was marked: the findings, or a dimension."""
    marks: dict[tuple[str, str], dict[str, dict[tuple[int, int], float]]] = defaultdict(lambda: defaultdict(dict))
    for answers in received:
        for place, answer in answers.notes.items():
            study = review.tasks[place].study
            for item in answer.items:
                if isinstance(item.finding, int) and item.verdict:
                    marks[study, "findings"][answers.reviewer][place, item.finding] = item.verdict == "accept"
            for dimension, rating in answer.ratings.items():
                marks[study, dimension][answers.reviewer][place, 0] = rating
    for place, task in enumerate(review.tasks):
        for number, finding in enumerate(task.findings):
            if finding.judge is not None:
                marks[task.study, "findings"][JUDGE][place, number] = finding.judge >= JUDGE_ACCEPTS
    return marks


def _agreement(review: Review, received: list[Answers]) -> Iterator[Row]:
    for (study, subject), raters in sorted(_marks(review, received).items()):
        for first, second in combinations(raters, 2):
            if shared := sorted(raters[first].keys() & raters[second].keys()):
                ours, theirs = (np.array([raters[name][key] for key in shared], float) for name in (first, second))
                patients = pd.Series([review.tasks[place].patient_id for place, _ in shared])
                yield {
                    "study": study,
                    "on": subject,
                    "first": first,
                    "second": second,
                    "both_marked": len(shared),
                    "percent_same": 100 * np.mean(ours == theirs),
                    **_estimate("kappa", kappa(ours, theirs, patients)),
                }


def kappa(ours: NDArray[np.float64], theirs: NDArray[np.float64], patients: pd.Series) -> Draws:
    """Cohen's kappa with quadratic weights, which for two categories is the plain one."""
    moments = np.column_stack([ours, theirs, ours**2 + theirs**2, (ours - theirs) ** 2])
    our_mean, their_mean, squares, disagreement = Bootstrap(patients).mean(moments, patients).T
    by_chance = squares - 2 * our_mean * their_mean  # The mean squared difference of two independent raters.
    return 1 - ratio(disagreement, by_chance, np.nan)
