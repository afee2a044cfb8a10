"""`clin-assets review`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from clin_assets.cli.options import column_option, workspace_option
from clin_assets.core.errors import UserError

if TYPE_CHECKING:
    from clin_assets.studies.context import Context
    from clin_assets.studies.method import Method
    from clin_assets.studies.study import Study


@click.group()
def review() -> None:
    """A clinician's review, out and back."""


@review.command()
@click.argument("studies", nargs=-1, type=click.Choice(["extraction", "jargon"]))
@click.option("--notes", type=click.Path(exists=True, path_type=Path), help="Draw from these, not the study's notes.")
@column_option
@click.option(
    "--count", "-n", type=click.IntRange(1, 1000), default=25, show_default=True, help="Notes for each study."
)
@click.option("--seed", default=42, show_default=True, help="Which notes are drawn.")
@click.option("--method", "methods", multiple=True, help="In place of the champion. Repeat it to compare methods.")
@click.option("--new", is_flag=True, help="Leave out notes that a reviewer has already finished.")
@click.option("--disputed", is_flag=True, help="Send the notes of disagreements.csv out to be settled.")
@click.option("--out", "-o", type=click.Path(dir_okay=False, path_type=Path), help="The page; by default in reviews/.")
@workspace_option
def export(
    studies: tuple[str, ...],
    notes: Path | None,
    columns: dict[str, str],
    count: int,
    seed: int,
    methods: tuple[str, ...],
    new: bool,
    disputed: bool,
    out: Path | None,
    workspace: Path,
) -> None:
    """Write one offline page for clinicians, blind to the method. By default, for each study that is set up."""
    from clin_assets.reports.review.records import KINDS, ReviewStore
    from clin_assets.reports.review.rounds import disputed_tasks, export_review
    from clin_assets.reports.review.tasks import Draw
    from clin_assets.studies.catalog import open_study, open_workspace

    place = open_workspace(workspace)
    names = [name for name in KINDS if name in (studies or (KINDS if disputed else place.sections))]
    if disputed and (notes or methods or new):
        raise UserError("--disputed sends notes that have been reviewed, so it takes no --notes, --method or --new.")
    if not names:
        raise UserError("Name the study to review, as in: clin-assets review export jargon --notes notes.csv")
    if methods and len(names) > 1:
        raise UserError(f"--method needs one study, as in: clin-assets review export {names[0]} --method {methods[0]}")
    if columns and not notes:
        raise UserError("--column needs --notes. For the study's own notes, set columns.notes in clin.toml.")
    if out and out.suffix.lower() != ".html":
        raise UserError(f"{out}: the review is a page, so its name ends in .html.")
    if disputed:
        tasks = disputed_tasks(place, names, count)
    else:
        tasks = []
        for name in names:
            draw = Draw(open_study(place, name), _load, notes, columns)
            tasks += draw.tasks(count, seed, methods, skip=ReviewStore(place).finished_notes(name) if new else ())
    for (name, method), notes_read in sorted(Counter((task.study, task.method) for task in tasks).items()):
        click.echo(f"{name}: {notes_read} notes, as read by {method}.")
    click.echo(f"Wrote {export_review(place, tasks, out)}")
    click.echo("It holds the notes' text: send it only to those who may read them, and only by an approved route.")
    click.echo(f"When the answers come back: clin-assets review import FILE... -w {place.root}")


def _load(study: "Study[Any]", method: str | None, context: "Context") -> tuple[str, "Method"]:
    from clin_assets.jobs.champion import choose

    choice = choose(study, method)
    return choice.description, choice.load(study, context)


@review.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@workspace_option
def import_(files: tuple[Path, ...], workspace: Path) -> None:
    """Read reviewers' answers: their ratings, their agreement, and labels to train on."""
    from clin_assets.reports.review.rounds import import_answers
    from clin_assets.reports.tables import as_text
    from clin_assets.studies.catalog import open_workspace

    place = open_workspace(workspace)
    outcome = import_answers(place, files)
    for title, table in outcome.tables.items():
        click.echo(f"{title}\n{as_text(table)}\n")
    for study, (notes, paths) in outcome.labelled.items():
        click.echo(f"Labels for {notes} finished notes. To train on them, put this in clin.toml:\n[{study}]")
        click.echo("".join(f'{key} = "{path.relative_to(place.root).as_posix()}"\n' for key, path in paths.items()))
    if outcome.disputes:
        click.echo(f"{outcome.disputes} findings need settling, and are listed in {outcome.disputes_file}.")
        if outcome.bad_codes:
            click.echo(f"{outcome.bad_codes} of them came with a code that is not valid. That code is in no label.")
        click.echo(f"To have a clinician settle them: clin-assets review export --disputed -w {place.root}")
    if not outcome.labelled:
        click.echo("No note is finished yet, so there are no labels.")
