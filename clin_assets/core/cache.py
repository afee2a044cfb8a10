"""The one cache: each result is a file or folder named by a fingerprint of all that made it."""

from collections.abc import Callable
from pathlib import Path

from clin_assets.core.files import atomic


def cached(entry: Path, make: Callable[[Path], object], again: bool = False) -> Path:
    """`entry`, after `make` has written it if it was not there. It is whole or absent, whenever a run is killed."""
    if again or not entry.exists():
        with atomic(entry) as draft:
            make(draft)
    return entry
