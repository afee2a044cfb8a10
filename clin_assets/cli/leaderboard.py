"""A leaderboard for the terminal."""

import shlex
from pathlib import Path

import click
import pandas as pd

from clin_assets.core.workspace import Workspace
from clin_assets.reports.answer import FEW_ITEMS, choice, headline, progress
from clin_assets.reports.pages import records
from clin_assets.reports.tables import number
from clin_assets.studies.catalog import open_study
from clin_assets.studies.method import MAIN_DESIGN

JOBS = {
    "extraction": ("Code new notes", "extract NOTES -o findings.csv"),
    "jargon": ("Explain a note's terms", "jargon NOTES -o terms.html"),
    "matching": ("Screen patients", "match PATIENTS TRIALS -o worklist.html"),
}


def _interval(value: float, low: float, high: float, sign: str = "") -> str:
    return f"{value:{sign}.3f} [{low:{sign}.3f}, {high:{sign}.3f}]" if pd.notna(value) else "-"


def show_leaderboard(workspace: Workspace, name: str) -> None:
    board = workspace.read("leaderboard")
    board = board[board["study"] == name]
    lines = [["method", "version", "validation", "test [95%]", "against champion [95%]", "failed", "s/item", "$/1000"]]
    lines += [
        [
            ("* " if row.champion else "  ") + row.cell,
            f"{row.version:.0f}" if pd.notna(row.version) else "-",
            f"{row.validation:.3f}" if pd.notna(row.validation) else "-",
            _interval(row.test, row.low, row.high),
            "-" if row.champion else _interval(row.difference, row.difference_low, row.difference_high, "+"),
            f"{row.failed_share:.0%}",
            f"{row.seconds:.3f}" if pd.notna(row.seconds) else "-",
            number(1000 * row.cost, 2) if pd.notna(row.cost) else "-",
        ]
        for row in board.itertuples()
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    protocol = ", by the paper's protocol" if (board["protocol"] == "paper").any() else ""
    click.secho(f"\n{name}: {open_study(workspace, name).headline_title}{protocol}", bold=True)
    for method, *cells in lines:
        click.echo("  ".join([method.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
    for row in board.dropna(subset="gain").itertuples():
        click.echo(f"{row.cell} against {row.baseline}: {_interval(row.gain, row.gain_low, row.gain_high, '+')}")
    tested = board["items"].max()
    notes = {
        "Rows with no version are other tools or other ways to split; they do not compete.": (
            board["external"] | (board["design"] != MAIN_DESIGN)
        ).any(),
        f"Only {tested:.0f} were tested, too few to trust these intervals.": tested < FEW_ITEMS,
        "The data is synthetic: these scores show only that the pipeline works.": board["synthetic"].any(),
    }
    champion = next((row for row in records(board) if row["champion"]), None)
    said = [f"* is the champion. {choice(champion)}"] if champion else [headline(board)]
    if champion and (so_far := progress(champion)):
        said.insert(0, f"{so_far}.")
    click.echo(" ".join([*said, *(note for note, holds in notes.items() if holds)]) + "\n")


def show_next_steps(workspace: Workspace, given: Path) -> None:
    where = "" if given == Path() else f" -w {shlex.quote(str(given))}"
    steps = {
        "Read the report": str(given / "reports" / "index.html"),
        "Browse Dagster and MLflow": f"clin-assets ui{where}",
        **{step: f"clin-assets {job}{where}" for study, (step, job) in JOBS.items() if study in workspace.sections},
    }
    if workspace.settings.data.sample:
        steps["Run on MIMIC-IV"] = "clin-assets init DIR --mimic PATH"
    click.secho("Next", bold=True)
    for step, command in steps.items():
        click.echo(f"  {step + ':':<27}{command}")
