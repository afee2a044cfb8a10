"""What stands on a leaderboard: today's cells, an earlier version scored again, and other tools' output."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from clin_assets.core.errors import UserError
from clin_assets.core.files import fingerprint, write_parquet
from clin_assets.core.statistics import Bootstrap, interval
from clin_assets.studies.data import USAGE, Predictions, among
from clin_assets.studies.folds import SCORED, Subset
from clin_assets.studies.grid import FitKeys, Grid
from clin_assets.studies.method import Cell
from clin_assets.studies.predicting import predict
from clin_assets.studies.results_cache import METRICS, PREDICTIONS
from clin_assets.studies.stored import StoredPredictions
from clin_assets.studies.study import OVERALL, Results, Study

EXTERNAL = "external"


@dataclass(frozen=True)
class Entry:
    """A row of the leaderboard."""

    cell: Cell
    draws: Mapping[str, pd.DataFrame]
    """By split."""
    usage: Mapping[str, float]
    """`items`, `failed_share`, and the mean of each of `USAGE` for an item."""
    predictions: StoredPredictions

    def value(self, split: str, metric: str) -> float:
        return float(self.draws[split].loc[(metric, OVERALL), "draws"][0])


def scored(grid: Grid, cell: Cell, predictions: StoredPredictions, split: str, fold: str | None = None) -> pd.DataFrame:
    """One row for each metric and part, holding its bootstrap draws: over all the folds, or over one."""
    study, design = grid.study, grid.design(cell.design)
    folds = list(design.folds) if fold is None else [fold]
    is_tuned = "validation" in predictions.splits

    def fill(folder: Path) -> None:
        tuned = {}
        if is_tuned:
            tuned = study.tune_scoring(design.scored("validation", folds), predictions.read("validation", fold))
        data, made = design.scored(split, folds), replace(predictions.read(split, fold), tuned=tuned)
        scores = study.score(data, made, Bootstrap(data.items["patient_id"]), grid.context)
        index = pd.MultiIndex.from_tuples(scores, names=["metric", "part"])
        draws = pd.DataFrame({"draws": [np.asarray(row) for row in scores.values()]}, index)
        draws.to_parquet(folder / "draws.parquet")

    inputs = {
        name: [predictions.content(name, fold), [design.subset(one, name).fingerprint for one in folds]]
        for name in ({split, "validation"} if is_tuned else {split})
    }
    return pd.read_parquet(grid.store(METRICS, fingerprint(grid.keys.scorer, split, inputs), fill) / "draws.parquet")


def _entry(grid: Grid, cell: Cell, predictions: StoredPredictions) -> Entry:
    status = predictions.status("test")
    usage = {
        "items": float(len(status)),
        "failed_share": float(status["status"].isin(["failed", "refused"]).mean()),
        **status.reindex(columns=list(USAGE)).astype(float).mean().to_dict(),
    }
    draws = {split: scored(grid, cell, predictions, split) for split in predictions.splits}
    return Entry(cell, draws, usage, predictions)


def current_entry(grid: Grid, key: str) -> Entry:
    return _entry(grid, grid.cells[key], grid.stored_predictions(grid.cells[key]))


def earlier_entry(grid: Grid, cell: Cell, fit_keys: FitKeys) -> Entry:
    """An earlier version is no partition of any asset, so its predictions are made here."""
    predict(grid, cell, fit_keys)
    return _entry(grid, cell, grid.stored_predictions(cell, fit_keys))


def _external_folder(study: Study[Any]) -> Path:
    return study.workspace.state / EXTERNAL / study.name


def add_external(grid: Grid, path: Path, name: str | None = None) -> str:
    """Keep another tool's predictions, to be scored in this and every later run. Returns their key."""
    rows, key = grid.study.read_predictions(path), grid.data.key
    if among(rows, grid.design().scored("test").items, key).empty:
        raise UserError(
            f"{path} holds no prediction for a test item. "
            f"They are listed in {grid.study.workspace.table(f'{grid.study.name}_splits')}."
        )
    name = re.sub(r"[^\w-]+", "_", name or path.name.partition(".")[0], flags=re.ASCII)
    write_parquet(_external_folder(grid.study) / f"{name}.parquet", rows)
    return f"{EXTERNAL}.{name}"


def external_entries(grid: Grid) -> list[Entry]:
    return [_external_entry(grid, file) for file in sorted(_external_folder(grid.study).glob("*.parquet"))]


def _external_entry(grid: Grid, file: Path) -> Entry:
    rows, design, key = pd.read_parquet(file), grid.design(), list(grid.data.key)

    def stored(subset: Subset) -> Path:
        def fill(folder: Path) -> None:
            data = subset.data
            Predictions.done(data, data.items[key].merge(rows, on=key)).write(folder)

        return grid.store(PREDICTIONS, fingerprint(file, subset.unlabelled_fingerprint), fill)

    # A tool that was run on the test items alone has no validation score, not a score of zero.
    splits = SCORED if len(among(rows, design.scored("validation").items, grid.data.key)) else ("test",)
    folders = {(split, fold): stored(design.subset(fold, split)) for split in splits for fold in design.folds}
    return _entry(grid, Cell(f"{EXTERNAL}.{file.stem}", EXTERNAL), StoredPredictions(folders))


def score_table(entries: Iterable[Entry], champion: Entry | None = None) -> pd.DataFrame:
    """Every score with its interval, and its paired differences from the champion and from its own baseline."""
    by_key = {entry.cell.key: entry for entry in entries}
    rows = []
    for key, entry in by_key.items():
        others = {"difference": champion, "gain": by_key.get(entry.cell.baseline or "")}
        for split, table in entry.draws.items():
            paired = {
                name: other.draws[split]["draws"].to_dict()
                for name, other in others.items()
                if other and other.cell.design == entry.cell.design
            }
            for (metric, part), draws in table["draws"].items():
                row = {"cell": key, "split": split, "metric": metric, "part": part}
                row.update(zip(("value", "low", "high"), interval(draws), strict=True))
                for name, theirs in paired.items():
                    if (metric, part) in theirs:
                        ends = interval(draws - theirs[metric, part])
                        row.update(zip((name, f"{name}_low", f"{name}_high"), ends, strict=True))
                rows.append(row)
    numbers = [
        "value",
        "low",
        "high",
        *(name + end for name in ("difference", "gain") for end in ("", "_low", "_high")),
    ]
    table = pd.DataFrame(rows, columns=["cell", "split", "metric", "part", *numbers])
    return table.astype(dict.fromkeys(numbers, float))


def results(grid: Grid, keys: Iterable[str]) -> Results:
    scores = score_table(current_entry(grid, key) for key in keys)

    def history(key: str) -> pd.DataFrame:
        return pd.read_parquet(grid.models(grid.cells[key])[0] / "history.parquet")

    return Results(grid.data, scores, partial(grid.predictions, split="test"), history)
