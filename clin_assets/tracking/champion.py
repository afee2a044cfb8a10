"""Recording a study's current cells, and deciding who is champion."""

from dataclasses import replace
from math import isnan

import pandas as pd

from clin_assets.core.errors import UserError
from clin_assets.studies.entries import (
    EXTERNAL,
    Entry,
    best,
    current_entry,
    earlier_entry,
    external_entries,
    score_table,
)
from clin_assets.studies.fitted import saved_cell
from clin_assets.studies.grid import Grid
from clin_assets.studies.method import MAIN_DESIGN
from clin_assets.tracking.record import Recorder
from clin_assets.tracking.registry import Registry, Version


def register(grid: Grid) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The manifest of current cells, and their scores. A cell that has not run on today's data is in neither."""
    study = grid.study
    entries = [current_entry(grid, cell.key) for cell in study.cells if grid.has_predictions(cell)]
    if not any(entry.cell.design == MAIN_DESIGN for entry in entries):
        raise UserError(f"No method has run on the current data. Run: clin-assets run {study.name}")
    if all(isnan(entry.value("validation", study.headline)) for entry in entries):
        raise UserError(
            f"No champion can be chosen: the {len(grid.design().scored('validation')):,} validation items have too few "
            f"labels to give a score. Label more, or score on more of them."
        )
    registry = Registry(study.workspace, study.name)
    recorder = Recorder(registry, grid)
    versions = {entry.cell.key: version for entry in entries if (version := recorder.record(entry))}

    holder, pinned = registry.champion()
    current = {version.number for version in versions.values()}
    if holder and holder.number not in current and (defender := _defender(grid, registry, holder, pinned)):
        entries.append(defender)
        versions[defender.cell.key] = holder
    candidates = [entry for entry in entries if entry.cell.key in versions]
    if holder and pinned:
        champion = next((entry for entry in candidates if versions[entry.cell.key].number == holder.number), None)
    else:
        champion = best(candidates, study.headline)
        registry.crown(versions[champion.cell.key].number)

    entries = [entry for entry in entries if entry.cell.key in grid.cells or entry is champion] + external_entries(grid)
    manifest = pd.DataFrame(
        {
            "cell": entry.cell.key,
            "method": entry.cell.method,
            "model": entry.cell.model,
            "design": entry.cell.design,
            "baseline": entry.cell.baseline,
            "trivial": entry.cell.method == study.trivial,
            "external": entry.cell.method == EXTERNAL,
            "champion": entry is champion,
            "pinned": entry is champion and pinned,
            "version": versions[entry.cell.key].number if entry.cell.key in versions else None,
            **entry.usage,
        }
        for entry in entries
    ).astype({"model": "str", "baseline": "str", "version": "Int64", "items": int})
    facts = {"protocol": study.settings.protocol, "synthetic": study.synthetic, "metric": study.headline}
    return manifest.assign(study=study.name, **facts), score_table(entries, champion).assign(study=study.name)


def _defender(grid: Grid, registry: Registry, holder: Version, pinned: bool) -> Entry | None:
    """The standing champion on today's items, scored by its own fits that held those items out."""
    study = grid.study
    comparable = (holder.synthetic, holder.tags["protocol"]) == (study.synthetic, study.settings.protocol)
    if not (holder.cell.key in grid.cells and (pinned or comparable) and grid.can_rescore(holder.cell, holder.fits)):
        return None
    if holder.restricted and not study.workspace.restricted:
        return None  # An open workspace's gate would let its restricted examples out.
    cell = saved_cell(registry.method_folder(holder))
    return earlier_entry(grid, replace(cell, key=f"{cell.key}@v{holder.number}", baseline=None), holder.fits)
