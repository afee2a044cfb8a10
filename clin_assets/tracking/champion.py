"""A cell's last stage, the asset `<study>_registry`: recording it in MLflow, and deciding who is champion.

Each cell that has run gets an MLflow run (`runs.py`) and a version (`versions.py`). The standing champion, the
"holder", is scored again on today's items as the "defender", and the best of all these gets the alias.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isnan, nan
from typing import Any

import pandas as pd

from clin_assets.core.errors import UserError
from clin_assets.core.statistics import interval
from clin_assets.studies.entries import EXTERNAL, Entry, current_entry, earlier_entry, external_entries, score_table
from clin_assets.studies.fitted import saved_cell
from clin_assets.studies.grid import Grid
from clin_assets.studies.method import MAIN_DESIGN
from clin_assets.studies.predicting import can_rescore
from clin_assets.studies.results_cache import MODELS
from clin_assets.studies.selection import Selection, select
from clin_assets.studies.study import Study
from clin_assets.tracking.registry import Registry, Version, keep_champions_fits
from clin_assets.tracking.runs import RunLog
from clin_assets.tracking.versions import Versions


def register(grid: Grid) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The manifest of current cells, and their scores. A cell that has not run on today's data is in neither."""
    study, entries = grid.study, _current_entries(grid)
    registry = Registry(study.workspace, study.name)
    runs, registrar = RunLog(registry.client, grid), Versions(registry, grid)
    versions: dict[str, Version] = {}
    for entry in entries:
        run = runs.record(entry, fit := grid.models(entry.cell)[-1])
        if entry.cell.design == MAIN_DESIGN:
            versions[entry.cell.key] = registrar.register(entry, run, fit)
    methods, methods_run = sum(cell.design == MAIN_DESIGN for cell in study.cells), len(versions)

    holder, pinned = registry.champion()
    current = {version.number for version in versions.values()}
    if holder and holder.number not in current and (defender := _defender(grid, registry, holder, pinned)):
        entries.append(defender)
        versions[defender.cell.key] = holder
    candidates = [entry for entry in entries if entry.cell.key in versions]
    selection = None
    if methods_run == methods and not (holder and pinned):
        selection = select(grid, candidates)
        holder = versions[selection.winner.cell.key]
        registry.crown(holder.number)
    champion = next((one for one in candidates if holder and versions[one.cell.key].number == holder.number), None)

    if holder and champion and champion.cell.key not in grid.cells:
        last_fit = grid.results.folder(MODELS, list(holder.fits.values())[-1])
        registrar.describe(holder, champion, runs.record(champion, last_fit))
    externals = external_entries(grid)
    for entry in externals:
        runs.record(entry)
    runs.mark_current(champion.cell.key if champion else None)
    # Last, so that the listing that this caches is still current when a job reads it.
    keep_champions_fits(study.workspace)
    if grid.cells.keys() <= runs.current.keys():
        grid.results.set_needed(study.name, grid.used)

    entries = [entry for entry in entries if entry.cell.key in grid.cells or entry is champion] + externals
    manifest = _manifest(study, entries, versions, champion, selection).assign(
        pinned=lambda table: table["champion"] & pinned,
        methods=methods,
        methods_run=methods_run,
        folds=len(grid.design().folds),
        champion_version=holder.number if holder else nan,
    )
    return manifest, score_table(entries, champion).assign(study=study.name)


def _current_entries(grid: Grid) -> list[Entry]:
    study = grid.study
    entries = [current_entry(grid, cell.key) for cell in study.cells if grid.has_run(cell)]
    if not any(entry.cell.design == MAIN_DESIGN for entry in entries):
        raise UserError(f"No method has run on the current data. Run: clin-assets run {study.name}")
    if all(isnan(entry.value("validation", study.headline)) for entry in entries):
        raise UserError(
            f"No champion can be chosen: the {len(grid.design().scored('validation')):,} validation items have too few "
            f"labels to give a score. Label more, or score on more of them."
        )
    return entries


def _manifest(
    study: Study[Any],
    entries: Sequence[Entry],
    versions: Mapping[str, Version],
    champion: Entry | None,
    selection: Selection | None,
) -> pd.DataFrame:
    won = selection.folds_won if selection else {}
    nested = interval(selection.nested) if selection and selection.nested is not None else (nan, nan, nan)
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
            "version": versions[entry.cell.key].number if entry.cell.key in versions else None,
            "folds_won": won.get(entry.cell.key, 0) if won and entry.cell.key in versions else None,
            **entry.usage,
        }
        for entry in entries
    ).astype({"model": "str", "baseline": "str", "version": "Int64", "folds_won": "Int64", "items": int})
    return manifest.assign(
        study=study.name,
        protocol=study.settings.protocol,
        synthetic=study.synthetic,
        metric=study.headline,
        **dict(zip(("nested", "nested_low", "nested_high"), nested, strict=True)),
    )


def _defender(grid: Grid, registry: Registry, holder: Version, pinned: bool) -> Entry | None:
    """The standing champion on today's items, scored by its own fits that held those items out."""
    study = grid.study
    comparable = (holder.synthetic, holder.tags["protocol"]) == (study.synthetic, study.settings.protocol)
    if not (holder.cell.key in grid.cells and (pinned or comparable) and can_rescore(grid, holder.cell, holder.fits)):
        return None
    if holder.restricted and not study.workspace.restricted:
        return None  # An open workspace's gate would let its restricted examples out.
    cell = saved_cell(registry.method_folder(holder))
    return earlier_entry(grid, replace(cell, key=f"{cell.key}@v{holder.number}", baseline=None), holder.fits)
