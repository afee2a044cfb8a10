"""Dagster's entry point, for the workspace in the current folder or in `CLIN_ASSETS_WORKSPACE`."""

import os
from pathlib import Path

from clin_assets.orchestration.graph import Graph
from clin_assets.orchestration.home import WORKSPACE_VARIABLE
from clin_assets.studies.catalog import open_workspace

definitions = Graph(open_workspace(Path(os.environ.get(WORKSPACE_VARIABLE, ".")))).definitions()
