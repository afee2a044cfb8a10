"""A cell's first two stages: making its model-labelled data, and fitting it. `grid.py` lists them all."""

import json
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from clin_assets.core.files import fingerprint
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data
from clin_assets.studies.fitted import save_method
from clin_assets.studies.folds import Fit, Subset
from clin_assets.studies.grid import Grid
from clin_assets.studies.method import Cell, Method
from clin_assets.studies.results_cache import AUGMENTATIONS, MODELS


def untrained(grid: Grid, cell: Cell, fit: Fit, context: Context | None = None) -> Method:
    method = grid.study.methods[cell.method](cell, context or grid.context)
    method.fold = f"{cell.design}.{fit.fold}"
    return method


def augment(grid: Grid, cell: Cell) -> None:
    def fill(fit: Fit, folder: Path) -> None:
        if made := untrained(grid, cell, fit).augment(fit.train.data):
            labels, counts = made
            labels.to_parquet(folder / "labels.parquet", index=False)
            (folder / "counts.json").write_text(json.dumps(counts))

    if grid.study.methods[cell.method].overrides("augment"):
        for fit in grid.fits(cell):
            grid.store(AUGMENTATIONS, grid.fit_key(cell, fit), partial(fill, fit))


def fit(grid: Grid, cell: Cell) -> None:
    augmentations = grid.augmentations(cell)
    for one in grid.fits(cell):
        grid.store(MODELS, grid.fit_key(cell, one), partial(_train, grid, cell, one, augmentations.get(one.name)))


def _train(grid: Grid, cell: Cell, fit: Fit, augmentation: Path | None, folder: Path) -> None:
    method, train, started = untrained(grid, cell, fit), fit.train.data, time.perf_counter()
    method.cached_fit = partial(_fitted_part, grid, cell.design, fit.fold)
    if augmentation:
        train = replace(train, tables={**train.tables, "augmented": pd.read_parquet(augmentation / "labels.parquet")})
    if fit.held_out:
        method.refit(train, fit.held_out.data)
    else:
        method.fit(train, fit.validation.data)
    save_method(method, folder / "method")
    method.history.to_parquet(folder / "history.parquet", index=False)
    train.items[["patient_id"]].drop_duplicates().to_parquet(folder / "patients.parquet", index=False)
    facts = {
        "content": fingerprint(folder / "method", grid.keys.program(cell.method)),
        "seconds": time.perf_counter() - started,
        "holds_note_text": any(one.holds_note_text() for one in (method, *method.parts.values())),
        "templates": method.templates(),
    }
    (folder / "fit.json").write_text(json.dumps(facts))


def _fitted_part(grid: Grid, design: str, fold: str, part: Cell, train: Data, validation: Data) -> Method:
    """Stored under the key that the part's own cell has for the same items."""
    part = replace(part, design=design)
    fit = Fit(fold, Subset(train, train.items), Subset(validation, validation.items), {}, fold)
    key = grid.fit_key(part, fit)
    grid.store(MODELS, key, partial(_train, grid, part, fit, None))
    return grid.load(part, key)
