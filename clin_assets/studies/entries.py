"""What stands on a leaderboard: today's cells, an earlier version scored again, and other tools' output."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from clin_assets.core.errors import UserError
from clin_assets.core.files import write_parquet
from clin_assets.core.statistics import interval
from clin_assets.studies.data import USAGE, Predictions, among
from clin_assets.studies.folds import SCORED
from clin_assets.studies.grid import Fits, Grid
from clin_assets.studies.method import Cell
from clin_assets.studies.study import OVERALL, Results, Study

EXTERNAL = "external"


@dataclass(frozen=True)
class Entry:
    cell: Cell
    draws: Mapping[str, pd.DataFrame]
    """By split."""
    usage: Mapping[str, float]
    """`items`, `failed_share`, and the mean of each of `USAGE` for an item."""
    predictions: Callable[[str], Predictions]
    """Reads a split's predictions, which for a whole grid would not fit in memory."""

    def value(self, split: str, metric: str) -> float:
        return float(self.draws[split].loc[(metric, OVERALL), "draws"][0])


def _entry(grid: Grid, cell: Cell, read: Callable[[str], Predictions], splits: Iterable[str] = SCORED) -> Entry:
    predictions = {split: read(split) for split in splits}
    status = predictions["test"].status
    usage = {
        "items": float(len(status)),
        "failed_share": float(status["status"].isin(["failed", "refused"]).mean()),
        **status.reindex(columns=list(USAGE)).astype(float).mean().to_dict(),
    }
    draws = {split: grid.draws(made, split, cell.design) for split, made in predictions.items()}
    return Entry(cell, draws, usage, read)


def current_entry(grid: Grid, key: str) -> Entry:
    return _entry(grid, grid.cells[key], partial(grid.predictions, key))


def earlier_entry(grid: Grid, cell: Cell, fits: Fits) -> Entry:
    return _entry(grid, cell, partial(grid.predictions_of, cell, fits=fits))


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
    entries, key = [], list(grid.data.key)
    for file in sorted(_external_folder(grid.study).glob("*.parquet")):
        rows, predictions = pd.read_parquet(file), {}
        for split in SCORED:
            data = grid.design().scored(split)
            # A tool that was run on the test items alone has no validation score, not a score of zero.
            if len(covered := data.items[list(data.key)].merge(rows, on=key)) or split == "test":
                predictions[split] = Predictions.done(data, covered)
        entries.append(_entry(grid, Cell(f"{EXTERNAL}.{file.stem}", EXTERNAL), predictions.__getitem__, predictions))
    return entries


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
