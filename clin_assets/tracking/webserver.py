"""MLflow's UI for a workspace's own store, as a process of `clin-assets ui`."""

import os
import sys
from pathlib import Path

from mlflow import server
from mlflow.server import constants

from clin_assets.core.processes import end_with
from clin_assets.core.web import serve

CLOSED = ("/mlflow/assistant", "/gateway/")
"""The assistant panel hands what is on the page to a hosted model or a coding agent, and the gateway calls one."""
NO_ASSISTANT = """<style>button[data-assistant-ui] { display: none !important }</style>
<script>localStorage.setItem("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true")</script>"""
"""MLflow has no switch for the panel, which would open by itself over a quarter of the page."""


def main(store: str, artifacts: str, parent: str) -> None:
    end_with(int(parent), whole_group=True)
    os.environ.update(
        {
            constants.BACKEND_STORE_URI_ENV_VAR: store,
            constants.REGISTRY_STORE_URI_ENV_VAR: store,
            constants.ARTIFACT_ROOT_ENV_VAR: artifacts,
            "MLFLOW_ENABLE_AI_GATEWAY": "false",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
    )
    from mlflow.server.asgi import app

    page = Path(server.app.static_folder, "index.html").read_text().replace("</head>", f"{NO_ASSISTANT}</head>")
    server.app.view_functions["serve"] = lambda: page
    serve(app, CLOSED)


if __name__ == "__main__":
    main(*sys.argv[1:])
