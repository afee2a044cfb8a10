"""Compare clinical NLP methods on your notes, and put the winner to work."""

import os

# Libraries read these on import, so they are set before any of them loads.
os.environ.update(
    DAGSTER_DISABLE_TELEMETRY="1",
    DBT_SEND_ANONYMOUS_USAGE_STATS="false",
    DISABLE_SAFETENSORS_CONVERSION="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_UPDATE_CHECK="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
    ORT_DISABLE_TELEMETRY="1",
)
