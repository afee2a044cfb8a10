"""The worklist that `match` writes: each patient's trials, or each trial's patients, with every criterion's verdict."""

from collections import defaultdict
from typing import Any

from clin_assets.reports.pages import records, render
from clin_assets.studies.data import Data, Predictions

VERDICTS = ("likely", "possible", "excluded", "unrelated")
OPEN_PAIRS = 1
"""How many of the page's first candidates start unfolded."""

Row = dict[str, Any]


def page(data: Data, predictions: Predictions, method: str) -> str:
    titles = {trial["trial_id"]: trial["title"] for trial in records(data.tables["trials"][["trial_id", "title"]])}
    status = records(predictions.status)
    notes = {(row["patient_id"], row["trial_id"]): row["reason"] for row in status}
    criteria: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in records(predictions.details):
        criteria[row["patient_id"], row["trial_id"]].append(row | {"effect": _effect(row)})

    by_trial = data.items["trial_id"].nunique() < data.items["patient_id"].nunique()
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in records(predictions.rows):
        key = row["patient_id"], row["trial_id"]
        groups[key[by_trial]].append(row | {"title": titles[key[1]], "criteria": criteria[key], "note": notes[key]})
    for pairs in groups.values():
        pairs.sort(key=lambda pair: (VERDICTS.index(pair["verdict"]), -pair["score"]))
    candidates = [pair for pairs in groups.values() for pair in pairs if pair["verdict"] in VERDICTS[:2]]
    for pair in candidates[:OPEN_PAIRS]:
        pair["open"] = True

    patients = data.tables["patients"]
    dates = patients["as_of"].fillna(patients["date"]).dropna().sort_values().groupby(patients["patient_id"]).last()
    return render(
        "matching.html",
        groups=groups,
        by_trial=by_trial,
        verdicts=VERDICTS,
        dates=dates.dropna().to_dict(),
        unscored=[row for row in status if row["status"] in ("failed", "refused")],
        method=method,
    )


def _effect(criterion: Row) -> str:
    """Whether a verdict speaks for the patient or against, which depends on the criterion's side."""
    if criterion["verdict"] == "unknown":
        return "unknown"
    return "for" if (criterion["verdict"] == "met") == (criterion["side"] == "inclusion") else "against"
