"""dbt's models as assets, and its tests as their checks."""

from collections.abc import Collection, Iterator
from pathlib import Path

import dagster as dg

from clin_assets.core.files import fingerprint
from clin_assets.core.progress import say
from clin_assets.core.workspace import Workspace
from clin_assets.orchestration.dbt_project import DbtProject, Node
from clin_assets.orchestration.metadata import Metadata, leaderboard_metadata, table_metadata
from clin_assets.orchestration.origins import origin_of_tables, set_origin
from clin_assets.orchestration.session import step
from clin_assets.orchestration.stamps import Stamp

FAILED = ("fail", "error")
LEADERBOARD = "leaderboard"


def _group(path: str) -> str:
    folder = Path(path).parent.name
    return folder if folder in ("staging", "results") else f"{folder}_data"


def _description(node: Node) -> str:
    """The leaderboard's page is kept for its rows, which its SQL and its columns would push out of sight."""
    sql = "" if node["name"] == LEADERBOARD else f"\n\n```sql\n{node['raw_code']}\n```"
    return node["description"] + sql


def _metadata(workspace: Workspace, model: str) -> Metadata:
    if model == LEADERBOARD:
        return leaderboard_metadata(workspace.read(model))
    return table_metadata(workspace.table(model))


def dbt_assets(name: str, project: DbtProject, models: Collection[str]) -> dg.AssetsDefinition:
    workspace, nodes = project.workspace, {model: project.models[model] for model in sorted(models)}
    specs = [
        dg.AssetSpec(
            model,
            deps=project.parents(node),
            description=_description(node),
            group_name=_group(node["original_file_path"]),
            kinds={"dbt", "duckdb"},
            code_version=node["checksum"]["checksum"][:12],
            skippable=True,
        )
        for model, node in nodes.items()
    ]
    checks = [
        dg.AssetCheckSpec(
            test, asset=model, description=node["description"], blocking=node["config"]["severity"].lower() == "error"
        )
        for model in nodes
        for test, node in project.tests(model).items()
    ]

    @dg.multi_asset(name=name, specs=specs, check_specs=checks, can_subset=True, required_resource_keys={"session"})
    def build(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
        wanted = {key.to_user_string() for key in context.selected_asset_keys}
        chosen = sorted(wanted | {check.asset_key.to_user_string() for check in context.selected_asset_check_keys})
        with step(context):
            tables = [workspace.table(model) for model in chosen]
            stamp = Stamp(workspace, f"dbt-{fingerprint(chosen)}", [project.fingerprint, project.reads(chosen)], tables)
            if (outcomes := stamp.saved()) is None:
                say(f"Building {name} with dbt...")
                outcomes = project.build(chosen)
        problems = [outcome["message"] for outcome in outcomes.values() if outcome["status"] in FAILED]
        if not problems:
            stamp.save(outcomes)
            # Parents come first, as a table's origin is made of theirs.
            for model in sorted(wanted, key=lambda model: len(project.with_ancestors([model]))):
                set_origin(workspace, model, origin_of_tables(workspace, project.parents(nodes[model])))
                yield dg.MaterializeResult(asset_key=model, metadata=_metadata(workspace, model))
        for check in context.selected_asset_check_keys:
            status, message = outcomes[check.name]["status"], outcomes[check.name]["message"]
            if status == "warn":
                say(message)
            if status != "skipped":
                yield dg.AssetCheckResult(
                    asset_key=check.asset_key,
                    check_name=check.name,
                    passed=status == "pass",
                    severity=dg.AssetCheckSeverity.WARN if status == "warn" else dg.AssetCheckSeverity.ERROR,
                    description=message,
                )
        if problems:
            raise dg.Failure(" ".join(problems), allow_retries=False)

    return build
