"""A study's experiment, and the view of it that `ui` links to: today's runs, best first, with scores and costs."""

import json
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from clin_assets.studies.study import Study
from clin_assets.tracking.store import artifacts, check_server, connect

if TYPE_CHECKING:
    from mlflow import MlflowClient

VIEW = "leaderboard"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW}"
"""MLflow's UI reads a shared view from the experiment's tag of this name."""
LETTER_PIXELS, MARGIN_PIXELS = 7, 30
"""A column of numbers is as wide as its heading."""
NAME_PIXELS = {"model": 150, "data_set": 260}
"""These columns hold names, which are longer."""


def open_experiment(client: "MlflowClient", study: Study[Any]) -> str:
    """Its id, once it is there with its view."""
    name, workspace = study.name, study.workspace
    if not client.get_experiment_by_name(name):
        local = None if workspace.settings.tracking.uri else (artifacts(workspace) / name).as_uri()
        client.create_experiment(name, local, {"mlflow.experimentKind": "custom_model_development"})
    experiment = client.get_experiment_by_name(name)
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    if experiment.tags.get(VIEW_TAG) != _view(study):
        client.set_experiment_tag(experiment.experiment_id, VIEW_TAG, _view(study))
    # A server on this machine can still tell its clients to put models in a bucket.
    if urlsplit(experiment.artifact_location).netloc:
        check_server(workspace, experiment.artifact_location)
    return str(experiment.experiment_id)


def view_page(study: Study[Any]) -> str:
    """The view's address, from its `#`."""
    experiment = open_experiment(connect(study.workspace), study)
    return f"#/experiments/{experiment}/runs?viewStateShareKey={VIEW}&workflowType=machine_learning"


def _view(study: Study[Any]) -> str:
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
    return NAME_PIXELS.get(name, LETTER_PIXELS * len(name) + MARGIN_PIXELS)
