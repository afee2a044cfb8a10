"""Timing whole commands, as a user would run them."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

CLI = [sys.executable, "-m", "clin_assets"]
SCRATCH = Path(__file__).parent / ".clin"
"""Generated inputs, kept between runs."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    gigabytes: float
    """The peak memory of the largest process."""

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.gigabytes:.2f} GB"


def timed(*command: object, folder: Path | None = None) -> Timing:
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    errors = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(errors)
    return Timing(time.perf_counter() - started, usage.ru_maxrss / 1e6)
