"""What the steps of one run share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from clin_assets.core.errors import UserError
from clin_assets.core.files import sweep
from clin_assets.core.privacy import withholding_messages
from clin_assets.core.workspace import Workspace
from clin_assets.jobs.cluster import check_cluster
from clin_assets.orchestration.origins import Origin, dictionaries, origin_of_files
from clin_assets.studies.context import Context
from clin_assets.studies.grid import Grid
from clin_assets.studies.study import Study
from clin_assets.tracking.store import check_server

WRITTEN = ("warehouse/", "warehouse/*/", "mlruns/", "reports/", ".clin/", ".clin/cache/*/", ".clin/cache/grid/*/")
"""The folders in which a killed run may have left drafts."""


@dataclass
class Session:
    context: Context
    dictionaries: Origin
    """As they were when the run began."""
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


class SessionResource(dg.ConfigurableResource[Session]):
    """Holds the workspace's lock for as long as the run lasts."""

    workspace: dg.ResourceDependency[Workspace]
    context: dg.ResourceDependency[Context]

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Session]:
        workspace = self.workspace
        with workspace.writing():
            for folder in (workspace.root, *(path for pattern in WRITTEN for path in workspace.root.glob(pattern))):
                sweep(folder)
            workspace.folder("warehouse")
            yield Session(self.context, origin_of_files(workspace, dictionaries(workspace)))


@contextmanager
def step(context: dg.AssetExecutionContext) -> Iterator[Session]:
    """The body of an asset, whose errors go into Dagster's events."""
    session: Session = context.resources.session
    try:
        with withholding_messages(session.context.restricted):
            yield session
    except UserError as error:
        # Dagster opens a Failure with its description, and any other error with a stack of its own frames.
        raise dg.Failure(str(error), allow_retries=False) from None
