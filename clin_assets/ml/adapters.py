"""Each tuned adapter is on disk once, however many cells and folds share it."""

import os
import shutil
from pathlib import Path

from clin_assets.ml.hub import folder_here

HISTORY, ARRAYS = "history.parquet", "arrays.npz"
"""The files beside an adapter's folder."""


def adapter_folder(cache: Path, key: str) -> Path:
    """Where the adapter that `key` describes is kept, once it has been tuned."""
    return cache / "adapters" / key / "adapter"


def share(adapter: Path, target: Path) -> None:
    """Put an adapter's files in `target` too, as hard links: either folder then outlives the other."""
    shutil.copytree(adapter, target, copy_function=_link)


def tokenizer_bytes(model: str | Path) -> int:
    """The size of the tokenizer that is saved with each of a model's adapters, if the model is here."""
    folder = folder_here(model)
    return sum(file.stat().st_size for file in folder.glob("tokenizer.json")) if folder else 0


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
