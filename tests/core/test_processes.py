import os
import signal
import sys
import time

from joblib.externals import loky

from clin_assets.core.processes import cores


def test_workers_leave_ctrl_c_to_their_parent_and_keep_what_their_first_task_loaded(monkeypatch):
    def load(_):
        vars(sys).setdefault("vocabulary", b"x" * 350_000_000)
        time.sleep(0.6)  # Loky looks at a worker's memory once a second.
        return os.getpid(), signal.SIGINT in signal.pthread_sigmask(signal.SIG_BLOCK, [])

    monkeypatch.setattr(loky, "cpu_count", lambda: 1)
    with cores() as pool:
        ((_, is_blocked),) = set(pool.map(load, range(4)))
    assert is_blocked
