"""What each partitioned asset does for one cell: run it, put its table in the warehouse, and describe it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from clin_assets.core.files import write_parquet
from clin_assets.core.progress import say
from clin_assets.orchestration.metadata import Metadata, plot_metadata, rows_metadata
from clin_assets.studies.entries import current_entry, score_table
from clin_assets.studies.fitting import augment, fit
from clin_assets.studies.folds import SCORED
from clin_assets.studies.grid import Grid
from clin_assets.studies.method import Cell
from clin_assets.studies.predicting import predict, write_prompts
from clin_assets.studies.results_cache import AUGMENTATIONS, METRICS, MODELS, PREDICTIONS, PROMPTS
from clin_assets.studies.study import Plot, Study

IDS_SHOWN = 5


@dataclass(frozen=True)
class Stage:
    name: str
    run: Callable[[Grid, Cell], Metadata]
    hook: str | None = None
    """The stage exists only in a study that has a method with this hook."""
    heavy: bool = False
    """Whether it is worth sending to a cluster."""

    def is_in(self, study: Study[Any]) -> bool:
        return not self.hook or any(method.overrides(self.hook) for method in study.methods.values())


def _publish(grid: Grid, stage: str, name: str, tables: list[pd.DataFrame]) -> Metadata:
    if not tables:
        return {}
    workspace, table = grid.study.workspace, pd.concat(tables, ignore_index=True)
    file = workspace.table(f"{grid.study.name}_{stage}/{name}")
    write_parquet(file, table)
    return {"dagster/partition_row_count": len(table), "table": str(file.relative_to(workspace.root))}


def _augmentations(grid: Grid, cell: Cell) -> Metadata:
    """Unlabelled notes that a teacher has labelled. They are model-labelled."""
    augment(grid, cell)
    folders = grid.augmentations(cell)
    counts = pd.DataFrame(json.loads((folder / "counts.json").read_text()) for folder in folders.values())
    labels = [pd.read_parquet(folder / "labels.parquet").assign(fit=name) for name, folder in folders.items()]
    totals = {str(name): int(total) for name, total in counts.sum().items()}
    return _publish(grid, AUGMENTATIONS, cell.key, labels) | totals


def _models(grid: Grid, cell: Cell) -> Metadata:
    """Each method, fitted for each fold."""
    fit(grid, cell)
    folders = grid.models(cell)
    seconds = sum(json.loads((folder / "fit.json").read_text())["seconds"] for folder in folders)
    metadata: Metadata = {"fits": len(folders), "seconds": round(seconds, 1)}
    if len(history := pd.read_parquet(folders[-1] / "history.parquet")):
        curves = history.select_dtypes("number").melt("step", var_name="curve", value_name="loss value").dropna()
        metadata["loss"] = plot_metadata(curves, Plot("step", "loss value", "curve", "line"))
    return metadata


def _prompts(grid: Grid, cell: Cell) -> Metadata:
    """The prompts as they are sent, with the examples that fitting chose."""
    write_prompts(grid, cell)
    return _publish(grid, PROMPTS, cell.key, [pd.read_parquet(file) for file in grid.prompts(cell)])


def _predictions(grid: Grid, cell: Cell) -> Metadata:
    """Each method's output for the validation and test items, with a status for each."""
    predict(grid, cell)
    made = {split: grid.predictions(cell.key, split) for split in SCORED}
    status = pd.concat(predictions.status.assign(split=split) for split, predictions in made.items())
    _publish(grid, PREDICTIONS, f"{cell.key}.status", [status])
    for (outcome, reason), items in status[status["status"] != "done"].groupby(["status", "reason"]):
        ids = ", ".join(items[grid.data.key[0]].head(IDS_SHOWN)) + (", ..." if len(items) > IDS_SHOWN else "")
        counted = "what was read is scored" if outcome == "partial" else "they count as misses"
        say(f"  {cell.key}: {len(items):,} of {len(status):,} {outcome} ({reason}); {counted}: {ids}")
    return {
        **_publish(grid, PREDICTIONS, cell.key, [one.rows.assign(split=split) for split, one in made.items()]),
        **{str(outcome): int(count) for outcome, count in status["status"].value_counts().items()},
        **{name: int(status[name].sum()) for name in ("input_tokens", "output_tokens")},
        **_cost(status["cost"]),
    }


def _cost(dollars: pd.Series) -> Metadata:
    if dollars.isna().any():
        return {"cost": "not known: the model has no price set"}
    return {"cost": float(dollars.sum()), "dollars_per_1000": 1000 * float(dollars.mean())}


def _metrics(grid: Grid, cell: Cell) -> Metadata:
    """Each method's scores, with 95% intervals from a bootstrap over patients."""
    entry, headline = current_entry(grid, cell.key), grid.study.headline
    scores = score_table([entry])[["split", "metric", "part", "value", "low", "high"]]
    values = {f"{split}_{headline}": entry.value(split, headline) for split in SCORED}
    return {name: value for name, value in values.items() if pd.notna(value)} | {"scores": rows_metadata(scores)}


STAGES = (
    Stage(AUGMENTATIONS, _augmentations, hook="augment"),
    Stage(MODELS, _models, heavy=True),
    Stage(PROMPTS, _prompts, hook="prompts"),
    Stage(PREDICTIONS, _predictions, heavy=True),
    Stage(METRICS, _metrics),
)
