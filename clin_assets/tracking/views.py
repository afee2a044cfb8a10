"""The view of a study's runs that `ui` links to: today's alone, best first, with their scores and costs."""

import json
from typing import Any

from clin_assets.studies.study import Study
from clin_assets.tracking.store import connect

VIEW = "leaderboard"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW}"
"""MLflow's UI reads a shared view from the experiment's tag of this name."""


def view(study: Study[Any]) -> str:
    validation, test = f"validation_{study.headline}", f"test_{study.headline}"
    metrics = (validation, test, f"{test}_low", f"{test}_high", "seconds_per_1000", "dollars_per_1000")
    shown = {"tags": ["champion"], "metrics": metrics, "params": ["model", "data_set"]}
    widths = {f"{kind}.`{name}`": _width(name) for kind, names in shown.items() for name in names}
    state = {
        "searchFilter": "tags.current = 'true'",
        "orderByKey": f"metrics.`{validation}`",
        "orderByAsc": False,
        "selectedColumns": list(widths),
        "columnOrder": list(widths),
        "columnWidths": widths,
    }
    return json.dumps(state)


def _width(name: str) -> int:
    """In pixels: room for the heading, and for the longer text of a name."""
    return {"model": 150, "data_set": 260}.get(name, 7 * len(name) + 30)


def view_page(study: Study[Any]) -> str | None:
    """The view's address from its `#`. None before the study's first run."""
    experiment = connect(study.workspace).get_experiment_by_name(study.name)
    if not experiment or VIEW_TAG not in experiment.tags:
        return None
    return f"#/experiments/{experiment.experiment_id}/runs?viewStateShareKey={VIEW}&workflowType=machine_learning"
