"""Telling the user how work is going, on standard error."""

import sys
from typing import Any

from tqdm import tqdm


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def bar(description: str, total: int | None, unit: str) -> Any:
    """A bar with the time left. It appears only for work that takes a while, and seldom in a log file."""
    in_a_log = {} if sys.stderr.isatty() else {"mininterval": 30, "maxinterval": 60, "position": 0}
    return tqdm(desc=description, total=total, unit=f" {unit}", delay=2, leave=False, **in_a_log)
