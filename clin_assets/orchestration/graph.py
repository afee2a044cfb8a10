"""A workspace's whole asset graph, with one job for each study."""

from collections.abc import Iterable
from functools import cached_property

import dagster as dg

from clin_assets.core.errors import UserError
from clin_assets.core.workspace import Workspace
from clin_assets.orchestration.automation import triggers
from clin_assets.orchestration.dbt_assets import dbt_assets
from clin_assets.orchestration.dbt_project import DbtProject
from clin_assets.orchestration.landing import is_generated, landing_assets, sample_asset
from clin_assets.orchestration.session import SessionResource, step
from clin_assets.orchestration.study_assets import RESULTS, StudyAssets
from clin_assets.studies.catalog import STUDIES, configured_studies, workspace_context
from clin_assets.studies.context import Context

RESULT_MODELS = ("scores", "leaderboard")
REPORT = "report"


class Graph:
    def __init__(self, workspace: Workspace, context: Context | None = None) -> None:
        self.workspace = workspace
        self.context = context or workspace_context(workspace)
        self.studies = {study.name: study for study in configured_studies(workspace)}
        if not self.studies:
            raise UserError(f"clin.toml sets up no study. Add a table for one of: {', '.join(STUDIES)}.")
        self.inputs = {source.name: source for study in self.studies.values() for source in study.inputs()}
        written = [*self.inputs, *(f"{study}_{name}" for study in self.studies for name in RESULTS)]
        self.project = DbtProject(workspace, {name: study.dbt_vars() for name, study in self.studies.items()}, written)

    def tables(self, study: str) -> list[str]:
        names = (
            name if name in self.project.models and name not in RESULT_MODELS else f"{study}_{name}"
            for name in self.studies[study].dbt_tables
        )
        return [name for name in names if name in self.project.models]

    @cached_property
    def study_assets(self) -> dict[str, StudyAssets]:
        return {name: StudyAssets(study, self.tables(name)) for name, study in self.studies.items()}

    @cached_property
    def assets(self) -> list[dg.AssetsDefinition]:
        workspace, project, inputs = self.workspace, self.project, list(self.inputs.values())
        cohorts = project.with_ancestors([table for study in self.studies for table in self.tables(study)])
        return [
            *([sample_asset(workspace)] if any(is_generated(workspace, source) for source in inputs) else []),
            landing_assets(workspace, inputs),
            dbt_assets("cohorts", project, cohorts),
            *(
                asset
                for made in self.study_assets.values()
                for asset in (*made.grid, made.results, *made.exhibits, made.applied)
            ),
            dbt_assets("leaderboard", project, RESULT_MODELS),
            self._report(),
        ]

    def _report(self) -> dg.AssetsDefinition:
        exhibits = [asset for made in self.study_assets.values() for asset in made.exhibits]

        @dg.asset(
            name=REPORT,
            deps=["leaderboard", *exhibits],
            group_name="results",
            kinds={"python"},
            required_resource_keys={"session"},
        )
        def report(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
            """One offline page, with no note text: which method to use, how sure that is, and what it costs."""
            from clin_assets.reports.report import write_report

            with step(context):
                page = write_report(self.workspace, list(self.studies.values()))
            return dg.MaterializeResult(metadata={"page": dg.MetadataValue.path(page)})

        return report

    @cached_property
    def parents(self) -> dict[str, set[str]]:
        return {
            spec.key.to_user_string(): {dep.asset_key.to_user_string() for dep in spec.deps}
            for asset in self.assets
            for spec in asset.specs
        }

    def with_parents(self, names: Iterable[str]) -> set[str]:
        names = set(names)
        parents = {parent for name in names for parent in self.parents[name]}
        return names | self.with_parents(parents) if parents else names

    def of_study(self, study: str) -> set[str]:
        """What a study's job materializes: all but the champion's pass over every note."""
        made = self.study_assets[study]
        own = [key.to_user_string() for asset in (made.results, *made.exhibits) for key in asset.keys]
        inputs = [source.name for source in self.studies[study].inputs()]
        return self.with_parents([*own, *inputs]) | {*RESULT_MODELS, REPORT}

    def definitions(self, **selections: set[str]) -> dg.Definitions:
        """With a job for each of `selections`, or else for each study with its triggers."""
        automated = [] if selections else [triggers(study) for study in self.studies.values()]
        jobs = selections or {name: self.of_study(name) for name in self.studies}
        return dg.Definitions(
            assets=self.assets,
            jobs=[dg.define_asset_job(name, dg.AssetSelection.assets(*sorted(keys))) for name, keys in jobs.items()],
            sensors=[sensor for sensors, _ in automated for sensor in sensors],
            schedules=[schedule for _, schedules in automated for schedule in schedules],
            resources={"session": SessionResource(workspace=self.workspace, context=self.context)},
            # A step in its own process takes seconds to start, and would load its models again.
            executor=dg.in_process_executor,
        )
