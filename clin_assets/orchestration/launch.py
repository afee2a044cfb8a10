"""`clin-assets run`: materializing studies or assets in this process, as runs that the Dagster UI shows.

The names that the user gives become one Dagster run for each study, over the assets of `graph.py`. To follow a cell
from there, read `study_assets.py`, then `studies/grid.py`, then `tracking/champion.py`.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby

import dagster as dg

from clin_assets.core.code import code_fingerprint
from clin_assets.core.errors import UserError, nearest
from clin_assets.core.workspace import Workspace
from clin_assets.orchestration.automation import cell_range
from clin_assets.orchestration.graph import REPORT, RESULT_MODELS, Graph
from clin_assets.orchestration.home import BY_COMMAND, dagster_home, open_instance
from clin_assets.orchestration.session import check_destinations
from clin_assets.studies.catalog import STUDIES, configured_study, workspace_context
from clin_assets.tracking.registry import listing

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass(frozen=True)
class Launch:
    study: str
    assets: set[str]
    tags: dict[str, str]


def materialize(workspace: Workspace, names: Sequence[str] = (), retry_failed: bool = False) -> Iterator[Launch]:
    """Run each study in turn for what `names` needs of it, and yield each run as it ends."""
    context = workspace_context(workspace, retry_failed)
    graph = Graph(workspace, context)
    check_destinations(
        workspace, [study for name, study in graph.studies.items() if name in names or not names], context
    )
    with workspace.writing():
        # In a new workspace, dbt reads its project while Dagster creates its databases and our own code is parsed.
        with ThreadPoolExecutor() as pool:
            parsed = pool.submit(lambda: graph.project.models)
            dagster_home(workspace)
            code_fingerprint(workspace.cache)
            parsed.result()
        launches = list(_plan(graph, names or list(graph.studies)))
        graph.definitions()  # A wrong cron line is refused here, with the other settings.
        yield from execute(graph, launches)


def refresh(workspace: Workspace, study: str) -> None:
    """Bring the registry, the leaderboard and the report up to date, running no new cell."""
    graph = Graph(workspace)
    assets = {key.to_user_string() for key in graph.study_assets[study].results.keys}
    with workspace.writing():
        list(execute(graph, [Launch(study, assets | {*RESULT_MODELS, REPORT}, {})]))


def execute(graph: Graph, launches: Sequence[Launch]) -> Iterator[Launch]:
    with open_instance(graph.workspace) as instance:
        # This process holds the lock, so any other command's run that still looks alive was killed.
        for dead in instance.get_runs(dg.RunsFilter(tags=BY_COMMAND, statuses=[dg.DagsterRunStatus.STARTED])):
            instance.report_run_failed(dead, "The command was killed.")
        for launch in launches:
            job = graph.definitions(**{launch.study: launch.assets}).resolve_job_def(launch.study)
            try:
                job.execute_in_process(QUIET, instance, tags=launch.tags | BY_COMMAND)
            except dg.Failure as failure:
                raise UserError(failure.description) from None
            except dg.DagsterExecutionInterruptedError:
                raise KeyboardInterrupt from None
            yield launch


def _plan(graph: Graph, names: Sequence[str]) -> Iterator[Launch]:
    for name in names:
        if name in STUDIES:
            configured_study(graph.workspace, name)
        elif name not in graph.parents:
            raise UserError(f"There is no study or asset '{name}'. {nearest(name, [*graph.studies, *graph.parents])}")
    wanted = {asset for name in names if name not in graph.studies for asset in _needed_for(graph, name)}
    done: set[str] = set()
    for name, made in graph.study_assets.items():
        whole = graph.of_study(name)
        assets = (wanted & {*whole, made.applied.key.to_user_string()}) | (whole if name in names else set())
        if not assets - done:
            continue
        done |= assets
        grid = {asset.key.to_user_string() for asset in made.grid}
        if not assets & grid:
            yield Launch(name, assets, {})
            continue
        # Exhibits alone need only their own cells. One run covers one unbroken range of them.
        exhibits = {f"{name}_{exhibit.name}": exhibit.cells for exhibit in made.study.exhibits()}
        every = f"{name}_registry" in assets or bool(grid & set(names))
        needed = {key for asset in assets & exhibits.keys() for key in exhibits[asset]}
        chosen = {cell.key: every or cell.key in needed for cell in made.study.cells}
        ranges = [list(keys) for is_chosen, keys in groupby(chosen, chosen.get) if is_chosen]
        for cells in ranges:
            is_last = cells is ranges[-1]
            yield Launch(name, assets if is_last else assets - exhibits.keys(), cell_range(cells[0], cells[-1]))


def _needed_for(graph: Graph, asset: str) -> set[str]:
    """An asset with its parents. No new fit can replace a pinned champion, so applying one needs only the data."""
    study = asset.removesuffix("_applied")
    if study in graph.studies and listing(graph.workspace, study).pinned:
        return {asset, *graph.with_parents(graph.tables(study))}
    return graph.with_parents([asset])
