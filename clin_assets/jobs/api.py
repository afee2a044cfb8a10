"""The three jobs, each one call."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from clin_assets.core.errors import UserError
from clin_assets.core.files import write_text
from clin_assets.core.progress import say
from clin_assets.core.workspace import Workspace
from clin_assets.jobs.bulk import Job
from clin_assets.jobs.champion import choose
from clin_assets.sources.export import SUFFIXES, write_parts
from clin_assets.sources.tables import Source
from clin_assets.studies.catalog import open_study, open_workspace
from clin_assets.studies.data import USAGE, Data, Predictions, Request
from clin_assets.studies.fitted import failures
from clin_assets.studies.notes import note_batches

Place = str | PathLike[str]
Table: TypeAlias = Place | pd.DataFrame

PAGE_ITEMS = 5000
"""The most notes or pairs on one `.html` page; a browser struggles with more."""
_BESIDE = ("status", "criteria", "medications", "mentions")


@dataclass(frozen=True)
class Result:
    """What a job gave. With `out`, the other tables are in the files, and not held here."""

    method: str
    status: pd.DataFrame
    rows: pd.DataFrame | None = None
    criteria: pd.DataFrame | None = None
    medications: pd.DataFrame | None = None
    mentions: pd.DataFrame | None = None

    @property
    def counts(self) -> Counter[str]:
        return Counter(self.status["status"])


@dataclass(frozen=True)
class _Inputs:
    sources: list[Table | None]
    batches: Callable[[], Iterable[Data]]
    problems: pd.DataFrame = field(default_factory=lambda: pd.DataFrame({"status": []}, dtype="str"))
    """Status rows for what could not be read."""


def extract(
    notes: Table,
    out: Place | None = None,
    *,
    mentions: bool = False,
    workspace: Place | None = None,
    method: str | None = None,
    model: str | None = None,
    columns: Mapping[str, str] | None = None,
    open: bool = False,
) -> Result:
    """Coded diagnoses, procedures and medications, each with its evidence."""
    request = Request(mentions=mentions)
    return _run("extraction", partial(_notes, notes, columns), out, workspace, method, model, open, request)


def jargon(
    notes: Table,
    out: Place | None = None,
    *,
    top: int | None = None,
    workspace: Place | None = None,
    method: str | None = None,
    model: str | None = None,
    columns: Mapping[str, str] | None = None,
    open: bool = False,
) -> Result:
    """Each note's terms, best first, with lay definitions."""
    return _run("jargon", partial(_notes, notes, columns), out, workspace, method, model, open, Request(top=top))


def match(
    patients: Table,
    trials: Table,
    out: Place | None = None,
    *,
    pairs: Table | None = None,
    as_of: date | None = None,
    any_status: bool = False,
    workspace: Place | None = None,
    method: str | None = None,
    model: str | None = None,
    columns: Mapping[str, str] | None = None,
    open: bool = False,
) -> Result:
    """Scored patient-trial pairs, with a verdict for each criterion."""

    def read(usual: Mapping[str, Mapping[str, str]]) -> _Inputs:
        from clin_assets.studies.matching.pairs import read_pairs

        listed = None if pairs is None else _source(pairs)
        reading = partial(read_pairs, _source(patients), _source(trials), listed, as_of, columns)
        return _Inputs([patients, trials, pairs], lambda: reading()[0], reading()[1])

    return _run("matching", read, out, workspace, method, model, open, Request(any_status=any_status))


def _source(table: Table) -> Source:
    return table if isinstance(table, pd.DataFrame) else Path(table)


def _notes(notes: Table, columns: Mapping[str, str] | None, usual: Mapping[str, Mapping[str, str]]) -> _Inputs:
    """Without `columns`, a table has the standard names, or else those of the workspace's own notes."""
    source = _source(notes)
    if not columns and "notes" in usual:
        try:
            next(note_batches(source))
        except UserError:
            columns = {name: usual["notes"][name] for name in ("note_id", "text") if name in usual["notes"]}
    return _Inputs([source], partial(note_batches, source, columns))


def _workspace(place: Place | None) -> Workspace:
    if place is None and not Path("clin.toml").exists():
        return Workspace.absent()
    return open_workspace(Path(place or "."))


def _run(
    name: str,
    read: Callable[[Mapping[str, Mapping[str, str]]], _Inputs],
    out: Place | None,
    workspace: Place | None,
    method: str | None,
    model: str | None,
    is_open: bool,
    request: Request,
) -> Result:
    study = open_study(_workspace(workspace), name)
    inputs = read(study.settings.columns)
    target = None if out is None else _target(Path(out), inputs.sources)
    # Reading it all first finds a bad last row now, and not hours from now.
    total = sum(map(len, inputs.batches()))
    job = Job(study, choose(study, method, model), restricted_input=not is_open, request=request)
    if target is None:
        made = Predictions.join(job.run(inputs.batches()))
        criteria = made.details if len(made.details.columns) else None
        return Result(job.choice.description, _status([made.status], inputs), made.rows, criteria, **made.extras)

    if target.suffix.lower() == ".html" and total > PAGE_ITEMS:
        raise UserError(f"A page holds at most {PAGE_ITEMS:,} notes or pairs, not {total:,}. Write .csv or .parquet.")
    say(f"Using {job.choice.description}.")
    resume = target.with_name(f".{target.name}.resume")
    parts = job.run_saving(inputs.batches(), total, resume)
    status = _status((pd.read_parquet(part / "status.parquet") for part in parts), inputs)
    if target.suffix.lower() == ".html":
        made = replace(Predictions.join(map(Predictions.read, parts)), status=status)
        page = import_module(f"clin_assets.reports.{name}_page").page
        write_text(target, page(Data.join(inputs.batches()), made, job.choice.description))
    else:
        write_parts(target, (pd.read_parquet(part / "rows.parquet") for part in parts))
    first = Predictions.read(parts[0])
    if len(first.details.columns):
        write_parts(beside(target, "criteria"), (pd.read_parquet(part / "details.parquet") for part in parts))
    for table in first.extras:
        write_parts(beside(target, table), (pd.read_parquet(part / f"{table}.parquet") for part in parts))
    write_parts(beside(target, "status"), [status])
    if len(failures(status)) <= len(failures(inputs.problems)):
        shutil.rmtree(resume)
    return Result(job.choice.description, status)


def beside(target: Path, table: str) -> Path:
    return target.with_name(f"{target.stem}.{table}{'.csv' if target.suffix.lower() == '.html' else target.suffix}")


def _target(out: Path, sources: Iterable[Table | None]) -> Path:
    if out.suffix.lower() not in (*SUFFIXES, ".html") or out.is_dir():
        raise UserError(f"{out}: the output is a file that ends in {', '.join(SUFFIXES)} or .html.")
    written = {file.resolve() for file in (out, *(beside(out, table) for table in _BESIDE))}
    for source in sources:
        if isinstance(source, str | PathLike) and Path(source).resolve() in written:
            raise UserError(f"The output would replace the input {source}. Choose another name.")
    return out


def _status(parts: Iterable[pd.DataFrame], inputs: _Inputs) -> pd.DataFrame:
    table = pd.concat([*parts, inputs.problems], ignore_index=True)
    return table.drop(columns=list(USAGE), errors="ignore")
