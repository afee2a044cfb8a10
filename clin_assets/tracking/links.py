"""Addresses inside MLflow's UI."""

from typing import Any
from urllib.parse import quote, urlencode

from clin_assets.studies.study import Study
from clin_assets.tracking.store import connect


def comparison(study: Study[Any]) -> str | None:
    """The page of a study's current runs, best first, as the part of its address from `#`. None before any run."""
    experiment = connect(study.workspace).get_experiment_by_name(study.name)
    if not experiment:
        return None
    validation, test = f"validation_{study.headline}", f"test_{study.headline}"
    metrics = (validation, test, f"{test}_low", f"{test}_high", "seconds_per_1000", "dollars_per_1000")
    columns = [*(f"metrics.`{name}`" for name in metrics), "params.`data_set`", "params.`model`", "tags.`champion`"]
    view = {
        "searchFilter": "tags.current = 'true'",
        "orderByKey": f"metrics.`{validation}`",
        "orderByAsc": "false",
        "selectedColumns": ",".join(columns),
        "workflowType": "machine_learning",
    }
    return f"#/experiments/{experiment.experiment_id}/runs?{urlencode(view, safe=',', quote_via=quote)}"
