"""A model card for each registered version."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from clin_assets.reports import tables
from clin_assets.reports.answer import FEW_ITEMS, PAPER, SYNTHETIC
from clin_assets.reports.pages import records, render
from clin_assets.studies.method import Cell
from clin_assets.studies.study import OVERALL, Study


def model_card(
    study: Study[Any], cell: Cell, scores: pd.DataFrame, restricted: bool, items: Mapping[str, int], folds: int = 1
) -> str:
    """Markdown. `scores` are the cell's rows of the scores table, and `items` the size of each split over all folds."""
    settings = study.workspace.settings
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for row in records(scores):
        rows.setdefault((row["metric"], row["part"]), {})[row["split"]] = tables.with_interval(
            row["value"], row["low"], row["high"]
        )
    limits = [
        (study.synthetic, SYNTHETIC),
        (study.settings.protocol == "paper", PAPER),
        (cell.method == study.trivial, "This is the trivial baseline: a floor for other methods, not a tool."),
        (items.get("test", 0) < FEW_ITEMS, "The test split is small, so even the intervals are rough."),
    ]
    return render(
        "card.md",
        study=study,
        cell=cell,
        model=settings.models.get(cell.model or ""),
        # A prompt is the user's own text, which may quote a note; the prompt registry holds it.
        options={name: value for name, value in cell.options.items() if not _is_prose(value)},
        items=items,
        folds=folds,
        restricted=restricted,
        headline=rows.get((study.headline, OVERALL), {}).get("test"),
        scores=rows,
        limits=[text for applies, text in limits if applies],
    )


def _is_prose(value: object) -> bool:
    return " " in json.dumps(value, separators=(",", ":"))
