"""Freeing the space of cached results that nothing current needs."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from clin_assets.core.code import package_fingerprint
from clin_assets.core.files import DRAFTS, sweep
from clin_assets.core.layout import GENERATED
from clin_assets.core.workspace import Workspace
from clin_assets.orchestration.graph import Graph
from clin_assets.studies.results_cache import ResultsCache
from clin_assets.tracking.registry import keep_champions_fits

SCAFFOLDING = ("adapters", "checkpoints", "hidden_states")
"""Folders of the cache that serve only a fit that is not finished."""


def clean_workspace(workspace: Workspace) -> int:
    """Returns the bytes freed."""
    with workspace.writing():
        graph, before = Graph(workspace), _size(workspace)
        keep_champions_fits(workspace)
        for folder in {draft.parent for name in GENERATED for draft in (workspace.root / name).rglob(f"{DRAFTS}*")}:
            sweep(folder)
        for path in list(_unneeded(graph)):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        return max(before - _size(workspace), 0)


def _unneeded(graph: Graph) -> Iterator[Path]:
    workspace, cache = graph.workspace, graph.workspace.cache
    results = ResultsCache(cache)
    yield from results.unneeded(graph.studies)
    yield from (folder for folder in cache.glob("dbt/*") if folder.name != graph.project.fingerprint)
    yield from (folder for folder in cache.glob("applied/*") if folder.name not in graph.studies)
    yield from (entry for entry in cache.glob("code/*") if entry.stem != package_fingerprint())
    yield from (cache / "checked", cache / "listings")
    if all(map(results.is_finished, graph.studies)):
        yield from (cache / name for name in SCAFFOLDING)
    for name, study in graph.studies.items():
        keys = {cell.key for cell in study.cells}
        for stage in ("augmentations", "prompts", "predictions"):
            tables = workspace.warehouse.glob(f"{name}_{stage}/*.parquet")
            yield from (table for table in tables if table.stem.removesuffix(".status") not in keys)


def _size(workspace: Workspace) -> int:
    """A file with several names counts once."""
    files = (file.lstat() for name in GENERATED for file in (workspace.root / name).rglob("*") if file.is_file())
    return sum({file.st_ino: file.st_size for file in files}.values())
