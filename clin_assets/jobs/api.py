"""The three jobs, each one call."""

import shutil
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from importlib import import_module
from os import PathLike
from pathlib import Path

import pandas as pd

from clin_assets.core.errors import UserError
from clin_assets.core.files import sole_writer, write_text
from clin_assets.core.workspace import Workspace
from clin_assets.jobs.bulk import Job, saved_tables
from clin_assets.jobs.champion import choose
from clin_assets.jobs.inputs import FilePath, Inputs, NoteInputs, PairInputs, Table
from clin_assets.sources.export import SUFFIXES, write_parts
from clin_assets.studies.catalog import open_study, open_workspace
from clin_assets.studies.data import Data, OutputOptions, Predictions
from clin_assets.studies.fitted import failures

PAGE_ITEMS = 5000
"""The most notes or pairs on one `.html` page; a browser struggles with more."""
_BESIDE = ("status", "criteria", "medications", "mentions", "text")


@dataclass(frozen=True)
class Result:
    """What a job gave. With `out`, the other tables are in the files, and not held here."""

    method: str
    status: pd.DataFrame
    rows: pd.DataFrame | None = None
    criteria: pd.DataFrame | None = None
    medications: pd.DataFrame | None = None
    mentions: pd.DataFrame | None = None
    text: pd.DataFrame | None = None
    """The plain text of each note that was converted, in which its offsets count."""

    @property
    def counts(self) -> Counter[str]:
        return Counter(self.status["status"])


def extract(
    notes: Table,
    out: FilePath | None = None,
    *,
    mentions: bool = False,
    workspace: FilePath | None = None,
    method: str | None = None,
    model: str | None = None,
    columns: Mapping[str, str] | None = None,
    open: bool = False,
) -> Result:
    """Coded diagnoses, procedures and medications, each with its evidence."""
    request = OutputOptions(mentions=mentions)
    return _run("extraction", NoteInputs(notes, columns), out, workspace, method, model, open, request)


def jargon(
    notes: Table,
    out: FilePath | None = None,
    *,
    top: int | None = None,
    pages: FilePath | None = None,
    workspace: FilePath | None = None,
    method: str | None = None,
    model: str | None = None,
    columns: Mapping[str, str] | None = None,
    open: bool = False,
) -> Result:
    """Each note's terms, best first, with lay definitions. `pages` is a folder for a page for each note."""
    folder = None if pages is None else _pages_folder(Path(pages), notes)
    return _run(
        "jargon", NoteInputs(notes, columns), out, workspace, method, model, open, OutputOptions(top=top), folder
    )


def match(
    patients: Table,
    trials: Table,
    out: FilePath | None = None,
    *,
    records: Table | None = None,
    pairs: Table | None = None,
    as_of: date | None = None,
    any_status: bool = False,
    workspace: FilePath | None = None,
    method: str | None = None,
    model: str | None = None,
    columns: Mapping[str, str] | None = None,
    open: bool = False,
) -> Result:
    """Scored patient-trial pairs, with a verdict for each criterion. `records` adds structured records."""
    inputs = PairInputs(patients, trials, records, pairs, as_of, columns)
    return _run("matching", inputs, out, workspace, method, model, open, OutputOptions(any_status=any_status))


def _workspace(place: FilePath | None) -> Workspace:
    if place is None and not Path("clin.toml").exists():
        return Workspace.absent()
    return open_workspace(Path(place or "."))


def _run(
    name: str,
    given: NoteInputs | PairInputs,
    out: FilePath | None,
    workspace: FilePath | None,
    method: str | None,
    model: str | None,
    is_open: bool,
    request: OutputOptions,
    pages: Path | None = None,
) -> Result:
    study = open_study(_workspace(workspace), name)
    target = None if out is None else _target(Path(out), given.sources)
    # Reading it all first finds a bad last row now, and not hours from now.
    inputs = given.read(study.settings.columns, _written(target) if target else ())
    job = Job(study, choose(study, method, model), restricted_input=not is_open, request=request)
    if target is None:
        made = Predictions.join(job.run(inputs.batches()))
        if pages:
            _write_pages(pages, [(Data.join(inputs.batches()), made)])
        criteria = made.details if len(made.details.columns) else None
        text = pd.concat(inputs.texts(), ignore_index=True) if inputs.notes.converted else None
        return Result(
            job.choice.description, inputs.status([made.status]), made.rows, criteria, text=text, **made.extras
        )

    if target.suffix.lower() == ".html" and inputs.count > PAGE_ITEMS:
        raise UserError(
            f"A page holds at most {PAGE_ITEMS:,} notes or pairs, not {inputs.count:,}. Write .csv or .parquet."
        )
    with sole_writer(target):
        return Result(job.choice.description, _write(job, inputs, target, pages))


def _write(job: Job, inputs: Inputs, target: Path, pages: Path | None) -> pd.DataFrame:
    """Run the job into its files, and return the status table."""
    resume = target.with_name(f".{target.name}.resume")
    batches = job.run_saving(inputs.batches(), inputs.count, resume)
    status = inputs.status(saved_tables(batches, "status"))
    if target.suffix.lower() == ".html":
        made = replace(Predictions.join(map(Predictions.read, batches)), status=status)
        page = import_module(f"clin_assets.reports.{job.study.name}_page").page
        write_text(target, page(Data.join(inputs.batches()), made, job.choice.description))
    else:
        write_parts(target, saved_tables(batches, "rows"))
    if pages:
        _write_pages(pages, zip(inputs.batches(), map(Predictions.read, batches), strict=True))

    first = Predictions.read(batches[0])
    tables = {name: saved_tables(batches, name) for name in first.extras}
    if len(first.details.columns):
        tables["criteria"] = saved_tables(batches, "details")
    if inputs.notes.converted:
        tables["text"] = inputs.texts()
    if beside(target, "status").exists():
        # An earlier job's table would pass for one of this job's.
        for name in set(_BESIDE) - {*tables, "status"}:
            beside(target, name).unlink(missing_ok=True)
    for name, table in tables.items():
        write_parts(beside(target, name), table)
    write_parts(beside(target, "status"), [status])
    if len(failures(status)) <= len(failures(inputs.unread)):
        shutil.rmtree(resume)
    return status


def _write_pages(folder: Path, batches: Iterable[tuple[Data, Predictions]]) -> None:
    import_module("clin_assets.reports.jargon_page").write_pages(folder, batches)


def _pages_folder(folder: Path, notes: Table) -> Path:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. The pages need a folder.")
    if isinstance(notes, str | PathLike):
        source, real = Path(notes).resolve(), folder.resolve()
        if real.is_relative_to(source) or (source.suffix.lower() == ".html" and source.parent == real):
            raise UserError(
                f"The pages in {folder} could replace the notes, or be read as notes. Choose another folder."
            )
    return folder


def beside(target: Path, table: str) -> Path:
    return target.with_name(f"{target.stem}.{table}{'.csv' if target.suffix.lower() == '.html' else target.suffix}")


def _target(out: Path, sources: Iterable[Table | None]) -> Path:
    if out.suffix.lower() not in (*SUFFIXES, ".html") or out.is_dir():
        raise UserError(f"{out}: the output is a file that ends in {', '.join(SUFFIXES)} or .html.")
    written = _written(out)
    for source in sources:
        if isinstance(source, str | PathLike) and Path(source).resolve() in written:
            raise UserError(f"The output would replace the input {source}. Choose another name.")
        if isinstance(source, str | PathLike) and _is_a_note_in(out, Path(source)):
            raise UserError(f"The output would replace {out}, which may be a note in {source}. Choose another name.")
    return out


def _is_a_note_in(out: Path, folder: Path) -> bool:
    """An earlier run's page has its status table beside it."""
    is_page = out.suffix.lower() == ".html" and out.exists() and not beside(out, "status").exists()
    return is_page and out.resolve().is_relative_to(folder.resolve())


def _written(target: Path) -> set[Path]:
    return {file.resolve() for file in (target, *(beside(target, table) for table in _BESIDE))}
