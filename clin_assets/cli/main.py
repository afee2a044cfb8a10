"""The `clin-assets` command. Each subcommand imports what it needs, so that help is instant."""

from typing import Any

import click

from clin_assets.cli import jobs, studies
from clin_assets.cli.review import review
from clin_assets.core.errors import foreseen
from clin_assets.core.memory import collect_garbage_seldom

BAD_INPUT, INTERRUPTED = 2, 130
"""Exit statuses: click's for a wrong argument, and the shell's for Ctrl+C."""


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("\nStopped. Finished work is kept: the same command goes on from there.", err=True)
            raise SystemExit(INTERRUPTED) from None
        except Exception as error:
            if not (known := foreseen(error)):
                raise
            click.echo(f"Error: {known}", err=True)
            raise SystemExit(BAD_INPUT) from None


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
        studies.clean,
        review,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="clin-assets")
def main() -> None:
    """Compare clinical NLP methods on MIMIC-IV or your own notes, and put the winner to work.

    Exit status: 0 when every input is done, 3 when some are not, 2 for bad input or settings.
    """
    collect_garbage_seldom()
