"""Choosing the best method without sight of the items that the choice is tested on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf, isnan, log10

import numpy as np

from clin_assets.core.statistics import Draws, ratio
from clin_assets.studies.entries import Entry, scored
from clin_assets.studies.grid import Grid
from clin_assets.studies.study import OVERALL

TIE_DECIMALS = 9
"""Scores that agree this far differ only by rounding."""
QUICK_SECONDS = 0.1
"""Methods that take less for an item count as equally fast."""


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
    values = {
        fold: {entry.cell.key: _headline(grid, entry, "validation", fold)[0] for entry in entries} for fold in folds
    }
    # A fold whose validation items give no score, as when all have one label, has no vote.
    chosen = {fold: _best(entries, values[fold]) for fold in folds if not np.isnan([*values[fold].values()]).all()}
    won = Counter(entry.cell.key for entry in chosen.values())
    most = max(won.values(), default=0)
    winner = _best([entry for entry in entries if won[entry.cell.key] == most], overall)
    if len(won) < 2:
        return Selection(winner, won)
    tested = np.array([_headline(grid, entry, "test", fold) for fold, entry in chosen.items()])
    return Selection(winner, won, ratio(np.nansum(tested, axis=0), np.isfinite(tested).sum(axis=0), empty=np.nan))


def _headline(grid: Grid, entry: Entry, split: str, fold: str) -> Draws:
    return scored(grid, entry.cell, entry.predictions, split, fold).loc[(grid.study.headline, OVERALL), "draws"]


def _best(entries: Sequence[Entry], values: Mapping[str, float]) -> Entry:
    """A tie goes to the cheaper, and then to the earlier."""

    def order(entry: Entry) -> tuple[float, ...]:
        value, usage = values[entry.cell.key], entry.usage
        # Timings vary from run to run, so only their order of magnitude counts.
        slowness = round(log10(max(usage["seconds"], QUICK_SECONDS)))
        return inf if isnan(value) else -round(value, TIE_DECIMALS), usage["cost"], usage["input_tokens"], slowness

    return min(entries, key=order)
