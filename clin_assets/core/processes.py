"""Work on every core, in child processes that do not outlive their parent."""

import multiprocessing
import os
import signal
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import resource_tracker
from threading import Thread
from typing import TypeVar

from clin_assets.core.memory import collect_garbage_seldom

LEAST_BATCHES, LEAST_ITEMS = 4, 384
"""With less work than this, starting processes takes longer than it saves."""
IDLE_SECONDS = 30
"""A worker that waits longer for a task ends, and is started again if need be."""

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
                with _deaf_to_ctrl_c():
                    waiting.append(self.executor.submit(function, task))
                if len(waiting) > 2 * self.size:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            for future in waiting:
                future.cancel()


def worth_a_pool(batches: Sequence[Sized]) -> bool:
    return len(batches) >= LEAST_BATCHES and sum(map(len, batches)) >= LEAST_ITEMS


def may_start_workers() -> bool:
    """A worker of someone else's pool may not."""
    return not multiprocessing.current_process().daemon


@contextmanager
def cores() -> Iterator[Pool]:
    # Unlike the standard library's pool, loky's does not run the caller's script again in each worker.
    from joblib.externals import loky

    # Started along with the first worker, the tracker would unblock Ctrl+C for it.
    resource_tracker.ensure_running()
    # Loky replaces a worker that has grown by 300 MB since its first task, and no work is lost by that.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    size = loky.cpu_count()
    executor = loky.ProcessPoolExecutor(
        size, timeout=IDLE_SECONDS, initializer=_start_worker, initargs=(os.getpid(),), env={"OMP_NUM_THREADS": "1"}
    )
    try:
        yield Pool(executor, size)
    except BaseException:
        executor.shutdown(kill_workers=True)
        raise
    executor.shutdown()


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """A task may start workers. They inherit the blocked signal, so Ctrl+C is this process's alone."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_garbage_seldom()
    end_with(parent)


def end_with(parent: int, whole_group: bool = False) -> None:
    """Kill this process, or its group, once `parent` is gone. A parent that is killed outright cannot do so itself."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.kill(0 if whole_group else os.getpid(), signal.SIGKILL)

    Thread(target=watch, daemon=True).start()
