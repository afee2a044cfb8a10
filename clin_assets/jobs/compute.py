"""Where work runs: in this process, on every core, or on a Dask cluster. All three are executors."""

import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from clin_assets.core.errors import UserError
from clin_assets.core.privacy import check_destination
from clin_assets.core.processes import end_with
from clin_assets.core.settings import Settings
from clin_assets.core.workspace import Workspace
from clin_assets.studies.method import Cell

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Pool:
    executor: Executor
    size: int

    def map(self, function: Callable[[T], R], tasks: Iterable[T]) -> Iterator[R]:
        """Results in order, with only a few tasks in memory at once."""
        waiting: deque[Future[R]] = deque()
        try:
            for task in tasks:
                waiting.append(self.executor.submit(function, task))
                if len(waiting) > 2 * self.size:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            for future in waiting:
                future.cancel()


@contextmanager
def cores() -> Iterator[Pool]:
    # Unlike the standard library's pool, loky's does not run the caller's script again in each worker.
    from joblib.externals import loky

    size = loky.cpu_count()
    executor = loky.ProcessPoolExecutor(
        size, timeout=30, initializer=_start_worker, initargs=(os.getpid(),), env={"OMP_NUM_THREADS": "1"}
    )
    try:
        # The first task starts the workers. They inherit the blocked signal, so Ctrl+C is this process's alone.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            executor.submit(int)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        yield Pool(executor, size)
    except BaseException:
        executor.shutdown(kill_workers=True)
        raise
    executor.shutdown()


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with(parent)


def calls_a_server(cell: Cell, settings: Settings) -> bool:
    """Such work stays in one process, where one spending cap and one rate limit govern it."""
    return any(model.base_url for model in cell.models(settings).values())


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
        client: Any = Client(address, timeout=10, set_as_default=False)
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
