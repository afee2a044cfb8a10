"""`init`, `run`, `ui`, `score`, `promote` and `clean`."""

import shlex
import signal
from contextlib import suppress
from pathlib import Path

import click

from clin_assets.cli.options import PATH, workspace_option
from clin_assets.core.errors import UserError


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--mimic", type=PATH, help="The folder that holds MIMIC-IV and MIMIC-IV-Note, as downloaded.")
@click.option("--sample", is_flag=True, help="Use the built-in synthetic sample.")
@click.option(
    "--paper",
    type=click.Choice(["extraction", "jargon", "matching", "plm-icd"]),
    help="Write that paper's whole experiment.",
)
def init(folder: Path, mimic: Path | None, sample: bool, paper: str | None) -> None:
    """Make DIR a workspace, with a commented clin.toml.

    With no option, the workspace is for your own notes.
    """
    from clin_assets.cli.starter import write_starter

    if mimic and sample:
        raise UserError("Choose --mimic or --sample, not both.")
    file, where = write_starter(folder, mimic, sample, paper), f"-w {shlex.quote(str(folder))}"
    if paper:
        click.echo(f"Wrote {file}. Its first lines say what you must bring. Next: clin-assets run --plan {where}")
        return
    first = "" if mimic or sample else f"Put notes.csv and labels.csv in {folder}, or name your tables in that file. "
    click.echo(f"Wrote {file}. {first}Next: clin-assets run {where}")


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@workspace_option
@click.option("--retry-failed", is_flag=True, help="Also ask again where a model's answer failed for a lasting reason.")
@click.option("--plan", is_flag=True, help="Only say what is cached and what is to do, and what that would cost.")
def run(names: tuple[str, ...], workspace: Path, retry_failed: bool, plan: bool) -> None:
    """Compare the methods of each study in clin.toml.

    A NAME is a study (extraction, jargon, matching), or one asset to materialize with its parents.
    Finished work is skipped, so a run that was stopped goes on from there.
    """
    from clin_assets.orchestration.dbt_process import start_helper

    # A first run is sure to need dbt, which another core can import while this one imports Dagster.
    if (workspace / "clin.toml").exists() and not (workspace / "warehouse").exists():
        start_helper()
    from clin_assets.cli.leaderboard import show_leaderboard, show_next_steps
    from clin_assets.orchestration.launch import materialize
    from clin_assets.studies.catalog import open_workspace

    if plan:
        from clin_assets.cli.plan import show_plan

        show_plan(open_workspace(workspace), names)
        return
    opened, scored = open_workspace(workspace), False
    for launch in materialize(opened, names, retry_failed):
        if "leaderboard" in launch.assets:
            show_leaderboard(opened, launch.study)
            scored = True
    if scored:
        show_next_steps(opened, workspace)
    else:
        click.echo(f"Materialized {', '.join(names)}. The tables are in {opened.warehouse}.")


@click.command()
@workspace_option
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Traffic is not encrypted: change it only in a container."
)
@click.option("--dagster-port", type=click.IntRange(0, 65535), default=3000, show_default=True)
@click.option("--mlflow-port", type=click.IntRange(0, 65535), default=5000, show_default=True)
def ui(workspace: Path, host: str, dagster_port: int, mlflow_port: int) -> None:
    """Start Dagster and MLflow, and re-run when data changes.

    Only those who have a printed address, with its token, are let in.
    """
    from clin_assets.orchestration.servers import serve
    from clin_assets.studies.catalog import open_workspace

    # A shell starts a background job with SIGINT ignored. The servers would inherit that.
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    click.echo("Starting Dagster and MLflow...", err=True)
    with suppress(KeyboardInterrupt), serve(open_workspace(workspace), host, dagster_port, mlflow_port) as addresses:
        for name, address in addresses.items():
            click.echo(f"{name}: {address}")
        click.echo(
            "Keep these addresses to yourself. Ctrl+C stops both servers, and any run that they started.", err=True
        )
        while True:
            signal.pause()


@click.command()
@click.argument("study")
@click.argument("predictions", type=PATH)
@workspace_option
@click.option("--name", help="Its name on the leaderboard; by default, the file's.")
def score(study: str, predictions: Path, workspace: Path, name: str | None) -> None:
    """Put another tool's PREDICTIONS on STUDY's leaderboard."""
    from clin_assets.cli.leaderboard import show_leaderboard
    from clin_assets.orchestration.launch import refresh
    from clin_assets.studies.catalog import configured_study, open_workspace
    from clin_assets.studies.entries import add_external
    from clin_assets.studies.grid import Grid

    opened = open_workspace(workspace)
    with opened.writing():
        key = add_external(Grid(configured_study(opened, study)), predictions, name)
        refresh(opened, study)
    show_leaderboard(opened, study)
    click.echo(f"Scored {predictions} as {key}.")


@click.command()
@click.argument("study")
@click.argument("version", type=int, required=False)
@workspace_option
@click.option("--lift", is_flag=True, help="Lift the pin, so that the best on validation is champion again.")
def promote(study: str, version: int | None, workspace: Path, lift: bool) -> None:
    """Pin STUDY's champion to VERSION, or roll it back."""
    from clin_assets.orchestration.launch import refresh
    from clin_assets.studies.catalog import configured_study, open_workspace
    from clin_assets.tracking.registry import Registry

    if lift == (version is not None):
        raise UserError("Give a VERSION to pin, or --lift.")
    opened = open_workspace(workspace)
    with opened.writing():
        registry = Registry(opened, configured_study(opened, study).name)
        if version is None:
            registry.unpin()
        else:
            registry.pin(version)
        try:
            refresh(opened, study)
        except UserError as error:
            click.echo(f"The leaderboard is not up to date. {error}", err=True)
    champion, pinned = registry.champion()
    if champion:
        until = f", pinned until: clin-assets promote {study} --lift" if pinned else "."
        click.echo(f"The {study} champion is {champion.cell.key} (version {champion.number}){until}")


@click.command()
@workspace_option
def clean(workspace: Path) -> None:
    """Free the space of cached results that nothing current needs.

    No paid answer, version or review is lost, and the next run does no more work than it would have.
    """
    from clin_assets.orchestration.cleaning import clean_workspace
    from clin_assets.studies.catalog import open_workspace

    click.echo(f"Freed {clean_workspace(open_workspace(workspace)) / 1e6:,.1f} MB.")
