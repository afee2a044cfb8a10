"""`extract`, `jargon` and `match`."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import clin_assets
from clin_assets.cli.options import PATH, column_option

if TYPE_CHECKING:
    from clin_assets.jobs.api import Result

NOT_ALL_DONE = 3
"""The exit status when some inputs were refused or have failed."""


def job_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option("-o", "--out", type=PATH, required=True, help="A .csv, .jsonl, .parquet or .html file."),
        click.option(
            "-w", "--workspace", type=PATH, metavar="DIR", help="Whose champion to use; by default, this folder's."
        ),
        click.option("--method", metavar="NAME", help="Another method than the champion."),
        click.option("--model", metavar="NAME", help="The [models.NAME] that the method runs on."),
        column_option,
        click.option("--open", is_flag=True, help="The text is public or synthetic, and may go to any server."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _finish(result: "Result", out: Path) -> None:
    from clin_assets.jobs.api import beside

    counts = result.counts
    click.echo(f"Wrote {out} with {result.method}: {', '.join(f'{count:,} {name}' for name, count in counts.items())}.")
    if set(counts) - {"done"}:
        click.echo(f"{beside(out, 'status')} says what is not done, and why.")
        raise SystemExit(NOT_ALL_DONE)


@click.command()
@click.argument("notes", type=PATH)
@job_options
@click.option("--mentions", is_flag=True, help="Also list every mention, denied ones too, beside the output.")
def extract(out: Path, **options: Any) -> None:
    """Code the diagnoses, procedures and medications in NOTES.

    NOTES is a table with note_id and text, a document (.txt, .html, .rtf, .docx, .pdf), FHIR R4, or a folder of
    documents or FHIR. A table of medications, with their status and dose, is written beside the output.
    """
    _finish(clin_assets.extract(out=out, **options), out)


@click.command()
@click.argument("notes", type=PATH)
@job_options
@click.option(
    "--top",
    type=click.IntRange(min=1),
    metavar="N",
    help="Keep exactly the N best terms. By default: the 12 best, and every drug that the patient is taking.",
)
@click.option("--pages", type=PATH, help="Also write a page for each note into this folder, for its patient.")
def jargon(out: Path, **options: Any) -> None:
    """Rank the terms in NOTES that matter most to each patient.

    NOTES is a table with note_id and text, a document (.txt, .html, .rtf, .docx, .pdf), FHIR R4, or a folder of
    documents or FHIR. Definitions come from the glossary that a workspace names under [vocabulary], or else from
    the built-in one.
    """
    _finish(clin_assets.jargon(out=out, **options), out)


@click.command()
@click.argument("patients", type=PATH)
@click.argument("trials", type=PATH)
@job_options
@click.option("--records", type=PATH, help="Structured records: a table with patient_id, kind and name, or FHIR R4.")
@click.option("--pairs", type=PATH, help="Score exactly these patient_id, trial_id pairs.")
@click.option("--as-of", type=click.DateTime(["%Y-%m-%d"]), help="The day that time windows count back from.")
@click.option("--any-status", is_flag=True, help="Also offer trials that are not recruiting.")
def match(out: Path, as_of: datetime | None, **options: Any) -> None:
    """Screen PATIENTS for TRIALS, with a verdict on each criterion.

    PATIENTS is a table with patient_id and text, documents, or FHIR R4. TRIALS is a table, or the registry's own files.
    """
    _finish(clin_assets.match(out=out, as_of=as_of and as_of.date(), **options), out)
