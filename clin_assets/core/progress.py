"""Telling the user how work is going, on standard error."""

import sys
from typing import Any

from tqdm import tqdm

QUIET_SECONDS = 2
IN_A_LOG = {"mininterval": 30, "maxinterval": 60, "position": 0}
"""Where the output is no terminal, a bar is written once or twice a minute."""


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def bar(description: str, total: int | None, unit: str) -> Any:
    """A bar with the time left. It appears only for work that takes a while, and seldom in a log file."""
    options = {} if sys.stderr.isatty() else IN_A_LOG
    return tqdm(desc=description, total=total, unit=f" {unit}", delay=QUIET_SECONDS, leave=False, **options)
