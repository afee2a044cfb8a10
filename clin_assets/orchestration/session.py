"""What the steps of one run share."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from clin_assets.core.privacy import withholding_messages
from clin_assets.core.workspace import Workspace
from clin_assets.jobs.compute import check_cluster
from clin_assets.studies.catalog import workspace_context
from clin_assets.studies.context import Context
from clin_assets.studies.grid import Grid
from clin_assets.studies.study import Study
from clin_assets.tracking.store import check_server

DRAFTS = ("warehouse/", "warehouse/*/", "mlruns/", "reports/", ".clin/", ".clin/stamps/", ".clin/cache/grid/*/")


@dataclass
class Session:
    context: Context
    grids: dict[str, Grid] = field(default_factory=dict)

    def grid(self, study: Study[Any]) -> Grid:
        if study.name not in self.grids:
            self.grids[study.name] = Grid(study, self.context)
        return self.grids[study.name]


def check_destinations(workspace: Workspace, studies: list[Study[Any]], context: Context) -> None:
    """Refuse now what the privacy gate would refuse in the middle of a run."""
    check_server(workspace)
    check_cluster(workspace, workspace.restricted)
    for study in studies:
        for model in sorted(study.models_used()):
            context.llm(model)


def session_resource(workspace: Workspace, context: Context | None) -> dg.ResourceDefinition:
    """Holds the workspace's lock for as long as the run lasts."""

    @dg.resource
    def session() -> Iterator[Session]:
        with workspace.writing():
            for draft in (path for folder in DRAFTS for path in workspace.root.glob(f"{folder}.writing-*")):
                shutil.rmtree(draft, ignore_errors=True)
            yield Session(context or workspace_context(workspace))

    return session


@contextmanager
def step(context: dg.AssetExecutionContext) -> Iterator[Session]:
    """The body of an asset, whose errors go into Dagster's events."""
    session: Session = context.resources.session
    with withholding_messages(session.context.restricted):
        yield session
