"""Options that several commands share."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)

workspace_option = click.option(
    "-w", "--workspace", type=PATH, default=Path(), metavar="DIR", help="The workspace; by default, this folder."
)


def _columns(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("write it as OURS=YOURS, such as text=report")
    return dict(pair.split("=", 1) for pair in pairs)


column_option = click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="OURS=YOURS",
    callback=_columns,
    help="Your name for a column, as text=report.",
)
