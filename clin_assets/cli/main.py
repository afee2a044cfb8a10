"""The `clin-assets` command. Each subcommand imports what it needs, so that help is instant."""

from typing import Any

import click

from clin_assets.cli import jobs, studies
from clin_assets.cli.review import review
from clin_assets.core.errors import UserError


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            problem = str(error)
        except OSError as error:
            if not error.filename:
                raise
            problem = f"{error.filename}: {error.strerror}."
        click.echo(f"Error: {problem}", err=True)
        raise SystemExit(2)


@click.group(
    cls=Commands,
    commands=[
        studies.init,
        studies.run,
        studies.ui,
        jobs.extract,
        jobs.jargon,
        jobs.match,
        studies.score,
        studies.promote,
        review,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="clin-assets")
def main() -> None:
    """Compare clinical NLP methods on MIMIC-IV or your own notes, and put the winner to work.

    Exit status: 0 when every input is done, 3 when some are not, 2 for bad input or settings.
    """
