"""A Dask cluster as a pool of workers, behind the privacy gate."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from clin_assets.core.errors import UserError
from clin_assets.core.privacy import check_destination
from clin_assets.core.processes import Pool
from clin_assets.core.workspace import Workspace

CONNECT_SECONDS = 10


def check_cluster(workspace: Workspace, restricted: bool, address: str | None = None) -> None:
    compute = workspace.settings.compute
    if address := address or compute.scheduler:
        check_destination(address, restricted=restricted, approved=compute.approved_for_restricted, section="compute")


@contextmanager
def cluster(workspace: Workspace, restricted: bool) -> Iterator[Pool]:
    """The workers that are there now. One that joins later has not been checked, and gets nothing."""
    check_cluster(workspace, restricted)
    if not find_spec("distributed"):
        raise UserError("[compute] needs Dask. Install clin-assets with its cluster extra.")
    from distributed import Client

    address = workspace.settings.compute.scheduler
    try:
        client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise UserError(f"No Dask scheduler answers at {address}. Check scheduler under [compute].") from None
    with client:
        if not (workers := client.nthreads()):
            raise UserError(f"The Dask cluster at {address} has no workers. Start one with: dask worker {address}")
        for worker in workers:
            check_cluster(workspace, restricted, worker)
        if not all(client.run(Path.exists, workspace.root / "clin.toml", workers=list(workers)).values()):
            raise UserError(f"Every Dask worker must see the workspace at {workspace.root}, on a shared file system.")
        yield Pool(client.get_executor(workers=list(workers), pure=False), len(workers))
