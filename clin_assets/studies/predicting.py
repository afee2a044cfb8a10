"""The stages that run a cell's saved fits on the items that it is scored on. `grid.py` lists them all."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from clin_assets.studies.data import USAGE
from clin_assets.studies.fitted import apply
from clin_assets.studies.grid import FitKeys, Grid, Target
from clin_assets.studies.method import Cell
from clin_assets.studies.results_cache import MODELS, PREDICTIONS, PROMPTS


def write_prompts(grid: Grid, cell: Cell) -> None:
    def fill(target: Target, folder: Path) -> None:
        if (prompts := grid.load(cell, target.fit_key).prompts(target.items.data.unlabelled())) is not None:
            prompts.to_parquet(folder / "prompts.parquet", index=False)

    if grid.study.methods[cell.method].overrides("prompts"):
        for target in grid.targets(cell):
            grid.store(PROMPTS, target.key, partial(fill, target))


def predict(grid: Grid, cell: Cell, fit_keys: FitKeys | None = None) -> None:
    """With today's fits, or else with an earlier version's.

    Predictions that hold a failure are made again. A language model's own cache spares the items that were done, and
    knows which failures are lasting.
    """

    def fill(target: Target, folder: Path) -> None:
        method, started = grid.load(cell, target.fit_key), time.perf_counter()
        predictions = apply(method, target.items.data)
        usual = dict.fromkeys(USAGE, 0.0) | {"seconds": (time.perf_counter() - started) / len(predictions.status)}
        unreported = {name: value for name, value in usual.items() if name not in predictions.status}
        replace(predictions, status=predictions.status.assign(**unreported)).write(folder)

    for target in grid.targets(cell, fit_keys):
        again = _has_failures(grid.results.folder(PREDICTIONS, target.key), grid.context.retry_failed)
        grid.store(PREDICTIONS, target.key, partial(fill, target), again)


def can_rescore(grid: Grid, cell: Cell, fit_keys: FitKeys) -> bool:
    """Whether earlier fits are still here, and learned from none of the patients that they would be scored on."""
    if cell.method not in grid.study.methods or fit_keys.keys() != grid.fit_keys(cell).keys():
        return False
    for target in grid.targets(cell, fit_keys):
        file = grid.results.folder(MODELS, target.fit_key) / "patients.parquet"
        if not file.exists() or pd.read_parquet(file)["patient_id"].isin(target.items.data.items["patient_id"]).any():
            return False
    return True


def _has_failures(folder: Path, refusals_too: bool) -> bool:
    if not folder.exists():
        return False
    status = pd.read_parquet(folder / "status.parquet", columns=["status"])["status"]
    return bool((status != "done").any() if refusals_too else (status == "failed").any())
