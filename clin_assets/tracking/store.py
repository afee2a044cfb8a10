"""Opening a workspace's MLflow store: `mlruns/`, or a team's server."""

import logging
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlsplit

from filelock import FileLock

from clin_assets.core.errors import UserError
from clin_assets.core.files import atomic
from clin_assets.core.privacy import check_destination, is_loopback
from clin_assets.core.workspace import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient

PATH_COLUMNS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}
BUSY_SECONDS = 60
"""How long to wait while another process writes to the database."""


def database(workspace: Workspace) -> Path:
    return workspace.root / "mlruns" / "mlflow.db"


def artifacts(workspace: Workspace) -> Path:
    return workspace.root / "mlruns" / "artifacts"


def local_path(uri: str) -> Path:
    """An artifact's own place in `mlruns/`. MLflow's download would leave a copy of it in the temporary folder."""
    return Path(unquote(urlsplit(uri).path))


def tracking_uri(workspace: Workspace) -> str:
    return workspace.settings.tracking.uri or _sqlite(database(workspace))


def _sqlite(file: Path) -> str:
    return f"sqlite:///{quote(str(file))}"


def check_server(workspace: Workspace, url: str | None = None) -> None:
    tracking = workspace.settings.tracking
    if url := url or tracking.uri:
        check_destination(
            url, restricted=workspace.restricted, approved=tracking.approved_for_restricted, section="tracking"
        )


def connect(workspace: Workspace) -> "MlflowClient":
    """A client that ignores MLflow's global settings, so that nothing goes where `clin.toml` does not say."""
    check_server(workspace)
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    uri = tracking_uri(workspace)
    if not workspace.settings.tracking.uri:
        workspace.folder("mlruns")
        with FileLock(workspace.state / "mlflow.lock"):
            _create(workspace)
            _relocate(workspace)
        return MlflowClient(uri, uri)
    os.environ["MLFLOW_ALLOW_HTTP_REDIRECTS"] = "false"
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    if is_loopback(uri):
        os.environ["no_proxy"] = (
            f"{os.environ.get('no_proxy', os.environ.get('NO_PROXY', ''))},{urlsplit(uri).hostname}"
        )
    client = MlflowClient(uri, uri)
    try:
        client.search_experiments(max_results=1)
    except MlflowException:
        raise UserError(f"No MLflow server answers at {urlsplit(uri).hostname}. Check uri under [tracking].") from None
    return client


def _create(workspace: Workspace) -> None:
    """Build the schema to one side, since a migration that is cut short leaves a database that will not open."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    if not database(workspace).exists():
        with atomic(database(workspace)) as draft:
            SqlAlchemyStore(_sqlite(draft), artifacts(workspace).as_uri()).engine.dispose()


def _relocate(workspace: Workspace) -> None:
    """Point the database at `mlruns/` again, after the workspace has been moved or copied.

    This is the one place where we write MLflow's tables ourselves. MLflow stores absolute paths, and has no call that
    changes the path of an experiment, a run or a version. Registering them again would change the versions' numbers.
    The default experiment's path shows where the workspace last was.
    """
    with closing(sqlite3.connect(database(workspace), timeout=BUSY_SECONDS)) as connection, connection:
        (default,) = connection.execute("select artifact_location from experiments where experiment_id = 0").fetchone()
        old, new = default.removesuffix("/0"), artifacts(workspace).as_uri()
        if old == new:
            return
        for table, columns in PATH_COLUMNS.items():
            for column in columns:
                moved = f"?2 || substr({column}, length(?1) + 1)"
                connection.execute(f"update {table} set {column} = {moved} where instr({column}, ?1) = 1", (old, new))
