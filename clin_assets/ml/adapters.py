"""Each tuned adapter is on disk once, however many cells and folds share it."""

import os
import shutil
from pathlib import Path

HISTORY, ARRAYS = "history.parquet", "arrays.npz"
"""The files beside an adapter's folder."""


def adapter_folder(cache: Path, key: str) -> Path:
    """Where the adapter that `key` describes is kept, once it has been tuned."""
    return cache / "adapters" / key / "adapter"


def share(adapter: Path, target: Path) -> None:
    """Put an adapter's files in `target` too, as hard links: either folder then outlives the other."""
    shutil.copytree(adapter, target, copy_function=_link)


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
