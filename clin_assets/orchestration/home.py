"""Dagster's home inside a workspace."""

from pathlib import Path

import dagster as dg

from clin_assets.core.files import atomic, write_text
from clin_assets.core.workspace import Workspace

SETTINGS = "telemetry:\n  enabled: false\nnux:\n  enabled: false\n"
"""`nux` is a sign-up form that posts to Dagster's makers."""


def dagster_home(workspace: Workspace) -> Path:
    home = workspace.state / "dagster"
    if not home.exists():
        # Its databases are created to one side, as one whose creation is cut short would not open.
        with workspace.writing(), atomic(home) as draft:
            write_text(draft / "dagster.yaml", SETTINGS)
            with dg.DagsterInstance.from_config(str(draft)) as instance:
                instance.get_runs(limit=1)
    elif not (home / "dagster.yaml").exists():
        write_text(home / "dagster.yaml", SETTINGS)
    return home
