"""The one factory that turns any study into assets.

Each stage of `stages.py` is an asset with a partition for each cell, and depends on the stage before it. After the last
come the registry and the scores, the study's exhibits, and `<study>_applied`.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg

from clin_assets.core.code import code_fingerprint
from clin_assets.core.files import write_parquet
from clin_assets.core.privacy import withholding_messages
from clin_assets.core.progress import bar, say
from clin_assets.jobs.applied import apply_to_corpus
from clin_assets.jobs.bulk import Job
from clin_assets.jobs.champion import choose
from clin_assets.jobs.cluster import cluster
from clin_assets.orchestration.metadata import plot_metadata, rows_metadata, standings, table_metadata
from clin_assets.orchestration.origins import origin_of_tables, set_origin
from clin_assets.orchestration.session import step
from clin_assets.orchestration.stages import STAGES, Stage
from clin_assets.sources.export import write_parts
from clin_assets.studies.catalog import open_study, open_workspace
from clin_assets.studies.entries import results
from clin_assets.studies.grid import Grid
from clin_assets.studies.study import Exhibit, Study

warnings.filterwarnings("ignore", ".*`backfill_policy`", dg.BetaWarning)

RESULTS = ("registry", "scores")


class StudyAssets:
    def __init__(self, study: Study[Any], tables: list[str]) -> None:
        """`tables` are the dbt models that the study reads."""
        self.study, self.tables = study, tables
        self.partitions = dg.StaticPartitionsDefinition([cell.key for cell in study.cells])
        self.grid: list[dg.AssetsDefinition] = []
        for stage in STAGES:
            if stage.is_in(study):
                self.grid.append(self._stage(stage, [self.grid[-1].key] if self.grid else tables))
        self.results = self._results()
        self.exhibits = [self._exhibit(exhibit) for exhibit in study.exhibits()]
        self.applied = self._applied()

    def _options(self, name: str, group: str) -> dict[str, Any]:
        prefix = self.study.name
        return {"name": f"{prefix}_{name}", "group_name": f"{prefix}_{group}", "required_resource_keys": {"session"}}

    def _stage(self, stage: Stage, parents: list[Any]) -> dg.AssetsDefinition:
        study, workspace = self.study, self.study.workspace

        @dg.asset(
            **self._options(stage.name, "methods"),
            deps=parents,
            description=stage.run.__doc__,
            partitions_def=self.partitions,
            backfill_policy=dg.BackfillPolicy.single_run(),
            code_version=code_fingerprint(workspace.cache, type(study).__module__)[:12],
            kinds={"python"},
        )
        def asset(context: dg.AssetExecutionContext) -> None:
            with step(context) as session:
                grid = session.grid(study)
                keys = [key for key in grid.cells if key in context.partition_keys]
                # One local model is in memory at a time.
                keys.sort(key=lambda key: grid.cells[key].model or "")
                if stage.heavy and workspace.settings.compute.scheduler:
                    sent = [key for key in keys if not grid.cells[key].calls_a_server(workspace.settings)]
                    with cluster(workspace, workspace.restricted) as pool:
                        list(pool.map(partial(_on_worker, workspace.root, study.name, stage), sent))
                if stage.heavy:
                    say(f"{study.name}: {stage.name} of {len(keys)} methods...")
                with bar(f"{study.name} {stage.name}", len(keys), "methods") as progress:
                    for key in keys:
                        progress.set_postfix_str(key, refresh=False)
                        context.add_asset_metadata(stage.run(grid, grid.cells[key]), partition_key=key)
                        progress.update()

        return asset

    def _results(self) -> dg.AssetsDefinition:
        study, (registry, scores) = self.study, (f"{self.study.name}_{name}" for name in RESULTS)
        shared: dict[str, Any] = {"group_name": f"{study.name}_results", "kinds": {"mlflow"}}
        specs = [
            dg.AssetSpec(registry, deps=[self.grid[-1]], description="Current cells, versions and champion.", **shared),
            dg.AssetSpec(scores, deps=[registry], description="Scores, paired with the champion's.", **shared),
        ]

        @dg.multi_asset(name=registry, specs=specs, can_subset=True, required_resource_keys={"session"})
        def asset(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult]:
            from clin_assets.tracking.champion import register

            with step(context) as session:
                say(f"{study.name}: recording in MLflow...")
                manifest, table = register(session.grid(study))
                write_parquet(study.workspace.table(registry), manifest)
                write_parquet(study.workspace.table(scores), table)
                if {cell.key for cell in study.cells} <= set(manifest["cell"]):
                    read = [*self.tables, *(source.name for source in study.inputs())]
                    origin = origin_of_tables(study.workspace, read) | session.dictionaries
                    set_origin(study.workspace, registry, origin)
            cells = standings(manifest)
            for name, metadata in (
                (registry, {"cells": cells}),
                (scores, table_metadata(study.workspace.table(scores))),
            ):
                if dg.AssetKey(name) in context.selected_asset_keys:
                    yield dg.MaterializeResult(asset_key=name, metadata=metadata)

        return asset

    def _exhibit(self, exhibit: Exhibit) -> dg.AssetsDefinition:
        study = self.study
        cells = dg.AssetDep(self.grid[-1], partition_mapping=dg.SpecificPartitionsPartitionMapping(exhibit.cells))

        @dg.asset(
            **self._options(exhibit.name, "results"),
            deps=[cells] if exhibit.cells else self.grid[0].dependency_keys,
            description=exhibit.title,
            kinds={"python"},
        )
        def asset(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
            with step(context) as session:
                grid = session.grid(study)
                table = exhibit.build(results(grid, [key for key in exhibit.cells if grid.has_run(grid.cells[key])]))
                write_parquet(study.workspace.table(f"{study.name}_{exhibit.name}"), table)
                plot = {"plot": plot_metadata(table, exhibit.plot)} if exhibit.plot and len(table) else {}
                return dg.MaterializeResult(metadata={"table": rows_metadata(table), **plot})

        return asset

    def _applied(self) -> dg.AssetsDefinition:
        study, workspace = self.study, self.study.workspace

        @dg.asset(
            **self._options("applied", "results"), deps=[f"{study.name}_registry", *self.tables], kinds={"python"}
        )
        def asset(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
            """The champion's output for all the workspace's notes, in the cohort or not."""
            with step(context):
                job = Job(study, choose(study), workspace.restricted)
                say(f"{study.name}: applying {job.choice.description}...")
                applied = apply_to_corpus(job)
                for table, ending in (("rows", ""), ("status", ".status"), ("details", ".criteria")):
                    if applied.has(table):
                        write_parts(workspace.table(f"{study.name}_applied{ending}"), applied.tables(table))
            metadata = table_metadata(workspace.table(f"{study.name}_applied"))
            return dg.MaterializeResult(metadata={"method": job.choice.description, **metadata})

        return asset


def _on_worker(root: Path, name: str, stage: Stage, key: str) -> None:
    """The result goes into the workspace's cache, where the run then finds it."""
    workspace = open_workspace(root)
    with withholding_messages(workspace.restricted):
        grid = Grid(open_study(workspace, name))
        stage.run(grid, grid.cells[key])
