"""`run --plan`."""

from collections.abc import Sequence

import click

from clin_assets.core.errors import UserError
from clin_assets.core.workspace import Workspace
from clin_assets.orchestration.graph import Graph
from clin_assets.orchestration.launch import materialize
from clin_assets.studies.catalog import configured_studies, configured_study
from clin_assets.studies.grid import Grid
from clin_assets.studies.plan import describe


def show_plan(workspace: Workspace, names: Sequence[str]) -> None:
    """Build the cohorts of the named studies, or of all, and print what their methods would then take."""
    studies = [configured_study(workspace, name) for name in dict.fromkeys(names)] or configured_studies(workspace)
    if not studies:
        raise UserError("clin.toml has no study to plan. Add [extraction], [jargon] or [matching].")
    graph = Graph(workspace)
    with workspace.writing():
        list(materialize(workspace, [table for study in studies for table in graph.tables(study.name)]))
        click.echo(describe([Grid(study) for study in studies]))
