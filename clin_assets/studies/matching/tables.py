"""The shapes that matching's methods are given and give back."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from clin_assets.sources.trials.patients import PATIENTS
from clin_assets.sources.trials.trials import TRIALS
from clin_assets.studies.data import Data, Predictions

KEY = ("patient_id", "trial_id")
RECORD_COLUMNS = (*PATIENTS.columns, "as_of")
DETAIL_COLUMNS = (*KEY, "side", "criterion", "verdict", "quote", "role", "cohort")
POSITIVE_VERDICTS = ("likely", "possible")

NO_RECORD = "the patient's record is empty, or all of it is later than the as-of date"
NO_CRITERIA = "the trial has no criteria, so eligibility is unknown"


def pair_data(pairs: pd.DataFrame, patients: pd.DataFrame, trials: pd.DataFrame) -> Data:
    patients = patients.reindex(columns=RECORD_COLUMNS).astype("str")
    trials = trials.reindex(columns=TRIALS.columns)
    return Data(KEY, pairs.reset_index(drop=True), tables={"patients": patients, "trials": trials})


def trials_of(data: Data) -> pd.DataFrame:
    """The trials that the items name, with None for what is missing."""
    trials = data.tables["trials"]
    named = trials[trials["trial_id"].isin(data.items["trial_id"].unique())]
    return named.astype(object).where(named.notna(), None)


def by_patient(data: Data) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """For each patient with something to read: their rows up to the as-of date, and their items.

    The rows are oldest first, and undated ones count as the latest.
    """
    rows = data.tables["patients"]
    rows = rows[~(rows["date"] > rows["as_of"])].sort_values("date", kind="stable")
    readable = set(rows.loc[rows["text"].str.contains(r"\w"), "patient_id"])
    places = rows.groupby("patient_id").indices
    for patient_id, items in data.items.groupby("patient_id", sort=False):
        if patient_id in readable:
            yield rows.take(places[patient_id]), items


def scored(items: pd.DataFrame, score: ArrayLike, verdict: ArrayLike) -> pd.DataFrame:
    return items[list(KEY)].assign(score=score, verdict=verdict)


def predictions(
    data: Data,
    rows: Iterable[pd.DataFrame],
    outcomes: Mapping[tuple[str, str], Mapping[str, Any]] | None = None,
    details: pd.DataFrame | None = None,
) -> Predictions:
    """Each patient's trials, best first. `outcomes` gives a pair's status, reason and usage, where it has any.

    A pair with no row and no outcome had no record to read. A trial with no criteria is never likely.
    """
    empty = scored(data.items.iloc[:0], 0.0, "")
    table = pd.concat([empty, *rows]).astype({"score": "float64", "verdict": "str"})
    trials = data.tables["trials"]
    bare = trials.loc[trials["criteria"].isna(), "trial_id"]
    table["verdict"] = table["verdict"].mask(table["trial_id"].isin(bare) & (table["verdict"] == "likely"), "possible")
    order = table.assign(patient=pd.factorize(table["patient_id"])[0], worse=-table["score"])
    table = order.sort_values(["patient", "worse", "trial_id"])[list(empty)].reset_index(drop=True)

    told = pd.DataFrame([dict(zip(KEY, pair, strict=True)) | dict(said) for pair, said in (outcomes or {}).items()])
    told = told.reindex(columns=list(dict.fromkeys([*KEY, "status", "reason", *told])))
    status = data.items[list(KEY)].merge(told.astype(dict.fromkeys([*KEY, "status", "reason"], "str")), how="left")
    read = status["patient_id"].isin(table["patient_id"].unique()) | status["status"].notna()
    status = status.fillna({"status": "done", "reason": ""})
    unsure = status["trial_id"].isin(bare) & (status["status"] == "done")
    status.loc[unsure, ["status", "reason"]] = "partial", NO_CRITERIA
    status.loc[~read, ["status", "reason"]] = "refused", NO_RECORD
    return Predictions(table, status, pd.DataFrame() if details is None else details)
