"""Dagster's home inside a workspace, and the runs there that did not end by themselves."""

from pathlib import Path

import dagster as dg

from clin_assets.core.files import atomic, write_text
from clin_assets.core.workspace import Workspace

WORKSPACE_VARIABLE = "CLIN_ASSETS_WORKSPACE"
BY_COMMAND = {"clin-assets/launcher": "command"}
INTERRUPTED = "clin-assets/interrupted"
"""Tags a run that was stopped with its `ui`. The next `ui`'s sensor asks for it again."""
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


def open_instance(workspace: Workspace) -> dg.DagsterInstance:
    return dg.DagsterInstance.from_config(str(dagster_home(workspace)))


def cancel_ui_runs(workspace: Workspace, queued: bool) -> None:
    """Mark the UI's unfinished runs as cancelled, once their processes are gone."""
    status = dg.DagsterRunStatus
    unfinished = [status.STARTING, status.STARTED, status.CANCELING, *([status.QUEUED] if queued else [])]
    with open_instance(workspace) as instance:
        for run in instance.get_runs(dg.RunsFilter(statuses=unfinished)):
            if not BY_COMMAND.items() <= run.tags.items():
                instance.add_run_tags(run.run_id, {INTERRUPTED: "true"})
                instance.report_run_canceled(run, "Stopped with clin-assets ui. Finished work is kept.")
