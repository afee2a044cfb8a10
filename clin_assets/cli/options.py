"""Options that several commands share."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)

workspace_option = click.option(
    "-w", "--workspace", type=PATH, default=Path(), metavar="DIR", help="The workspace; by default, this folder."
)
