"""Compare clinical NLP methods on your notes, and put the winner to work."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from clin_assets.core.errors import UserError
    from clin_assets.jobs.api import Result, extract, jargon, match

# Libraries read these on import, so they are set before any of them loads.
os.environ.update(
    DAGSTER_DISABLE_TELEMETRY="1",
    DBT_SEND_ANONYMOUS_USAGE_STATS="false",
    DISABLE_SAFETENSORS_CONVERSION="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_UPDATE_CHECK="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false",
    MLFLOW_MODEL_CATALOG_URI="",
    ORT_DISABLE_TELEMETRY="1",
)

__all__ = ["Result", "UserError", "extract", "jargon", "match"]


def __getattr__(name: str) -> object:
    """Load the jobs on first use, so that `clin-assets --help` does not wait for pandas."""
    if name not in __all__:
        raise AttributeError(f"module 'clin_assets' has no attribute '{name}'")
    return getattr(import_module("clin_assets.jobs.api"), name)
