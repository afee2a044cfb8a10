"""Choosing the best method without sight of the items that the choice is tested on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isnan, log10

import numpy as np

from clin_assets.core.statistics import Draws, ratio
from clin_assets.studies.data import Predictions
from clin_assets.studies.entries import Entry
from clin_assets.studies.grid import Grid
from clin_assets.studies.study import OVERALL


@dataclass(frozen=True)
class Selection:
    winner: Entry
    folds_won: Mapping[str, int] = field(default_factory=dict)
    """By cell. Empty where there is one fold."""
    nested: Draws | None = None
    """Where the folds chose differently: the mean of each fold's test score for the method that it chose."""


def select(grid: Grid, entries: Sequence[Entry]) -> Selection:
    """The best on validation; with folds, the method that most of them choose.

    One fold's validation items are another's test items, so a validation score over all the folds is a test score
    under another name. Each fold therefore chooses by itself.
    """
    overall = {entry.cell.key: entry.value("validation", grid.study.headline) for entry in entries}
    if len(folds := list(grid.design().folds)) == 1:
        return Selection(_best(entries, overall))
    values: dict[str, dict[str, float]] = {fold: {} for fold in folds}
    for entry in entries:
        predictions = entry.predictions("validation")
        for fold in folds:
            values[fold][entry.cell.key] = _headline(grid, predictions, "validation", fold)[0]
    # A fold whose validation items give no score, as when all have one label, has no vote.
    chosen = {fold: _best(entries, values[fold]) for fold in folds if not np.isnan([*values[fold].values()]).all()}
    won = Counter(entry.cell.key for entry in chosen.values())
    most = max(won.values(), default=0)
    winner = _best([entry for entry in entries if won[entry.cell.key] == most], overall)
    if len(won) < 2:
        return Selection(winner, won)
    tested = np.array([_headline(grid, entry.predictions("test"), "test", fold) for fold, entry in chosen.items()])
    return Selection(winner, won, ratio(np.nansum(tested, axis=0), np.isfinite(tested).sum(axis=0), empty=np.nan))


def _headline(grid: Grid, predictions: Predictions, split: str, fold: str) -> Draws:
    return grid.draws(predictions, split, fold=fold).loc[(grid.study.headline, OVERALL), "draws"]


def _best(entries: Sequence[Entry], values: Mapping[str, float]) -> Entry:
    """A tie goes to the cheaper, and then to the earlier."""

    def order(entry: Entry) -> tuple[float, ...]:
        value, usage = values[entry.cell.key], entry.usage
        # Timings vary from run to run, so only their order of magnitude counts, and under 0.1 s not at all.
        slowness = round(log10(max(usage["seconds"], 0.1)))
        return 1 if isnan(value) else -round(value, 9), usage["cost"], usage["input_tokens"], slowness

    return min(entries, key=order)
