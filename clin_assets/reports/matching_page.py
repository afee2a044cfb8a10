"""The worklist that `match` writes: each trial's patients or each patient's trials, and what is left to check."""

from collections.abc import Iterator

import pandas as pd

from clin_assets.reports.pages import Row, packed, records, render
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.matching.tables import KEY, by_patient, trials_of

TRIAL_COLUMNS = ("trial_id", "title", "status", "conditions", "summary")
PATIENT_COLUMNS = ("patient_id", "as_of", "opening", "record")
PAIR_COLUMNS = (*KEY, "verdict", "score", "reason")
CRITERION_COLUMNS = (*KEY, "side", "criterion", "verdict", "quote", "role", "cohort")
OPENING = 160
"""How many characters of the latest note describe a patient in the list."""


def page(data: Data, predictions: Predictions, method: str) -> str:
    status = predictions.status
    pairs = predictions.rows.merge(status[[*KEY, "reason"]], how="left")
    content = {
        "trials": packed(trials_of(data), TRIAL_COLUMNS),
        "patients": packed(pd.DataFrame(_patients(data)), PATIENT_COLUMNS),
        "pairs": packed(pairs.assign(score=pairs["score"].round(3)), PAIR_COLUMNS),
        "criteria": packed(predictions.details, CRITERION_COLUMNS),
    }
    unscored = records(status[status["status"].isin(["failed", "refused"])])
    return render("matching.html", content=content, unscored=unscored, method=method)


def _patients(data: Data) -> Iterator[Row]:
    """Each record as it was screened, so without what is later than the as-of date."""
    for table, _ in by_patient(data):
        rows = records(table)
        yield {
            "patient_id": rows[0]["patient_id"],
            "as_of": max(filter(None, (row["as_of"] or row["date"] for row in rows)), default=None),
            "opening": (rows[-1]["text"] or "")[:OPENING],
            "record": "\n\n".join(map(_entry, rows)),
        }


def _entry(row: Row) -> str:
    """One row of a record. The age and sex columns are worded as the screener quotes them."""
    dated = f" on {row['date']}" if row["date"] else ""
    lines = [
        row["date"] and f"— {row['date']} —",
        row["age"] and f"Age: {row['age']}{dated}",
        row["sex"] and f"Sex: {row['sex']}",
        row["text"],
    ]
    return "\n".join(filter(None, lines))
