"""What a job is given, read once."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from clin_assets.core.errors import UserError
from clin_assets.core.schemas import NOTES
from clin_assets.sources.notes import Spool, stream_notes
from clin_assets.sources.tables import Columns, Source
from clin_assets.studies.data import USAGE, Data
from clin_assets.studies.notes import in_batches

FilePath = str | PathLike[str]
Table: TypeAlias = FilePath | pd.DataFrame
WorkspaceColumns = Mapping[str, Mapping[str, str]]

PART_UNREAD = "part of the patient's record could not be read"


@dataclass(frozen=True)
class Inputs:
    notes: Spool
    batches: Callable[[], Iterable[Data]]
    count: int
    """How many notes or pairs there are."""
    text_key: tuple[str, ...] = NOTES.key
    unread: pd.DataFrame = field(default_factory=lambda: pd.DataFrame({"status": []}, dtype="str"))
    """Status rows for what is in no batch."""

    def texts(self) -> Iterator[pd.DataFrame]:
        """The notes that were converted."""
        return (batch.filter(batch["converted"]).select([*self.text_key, "text"]).to_pandas() for batch in self.notes)

    def status(self, parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
        table = pd.concat([*parts, self.unread], ignore_index=True).drop(columns=list(USAGE), errors="ignore")
        if "patient_id" in self.notes.problems:
            incomplete = table["patient_id"].isin(self.notes.problems["patient_id"]) & (table["status"] == "done")
            table.loc[incomplete, ["status", "reason"]] = "partial", PART_UNREAD
        return table


@dataclass(frozen=True)
class NoteInputs:
    notes: Table
    columns: Columns

    @property
    def sources(self) -> list[Table | None]:
        return [self.notes]

    def read(self, usual: WorkspaceColumns, written: Collection[Path]) -> Inputs:
        """Without `columns`, a table has the standard names, or else those of the workspace's own notes."""
        source, columns = _source(self.notes), self.columns
        if not columns and "notes" in usual:
            try:
                next(stream_notes(source, None, written))
            except UserError:
                columns = {name: usual["notes"][name] for name in ("note_id", "text", "line") if name in usual["notes"]}
        notes = Spool(stream_notes(source, columns, written), NOTES)
        return Inputs(notes, partial(in_batches, notes), notes.rows)


@dataclass(frozen=True)
class PairInputs:
    patients: Table
    trials: Table
    records: Table | None
    pairs: Table | None
    as_of: date | None
    columns: Columns

    @property
    def sources(self) -> list[Table | None]:
        return [self.patients, self.trials, self.records, self.pairs]

    def read(self, usual: WorkspaceColumns, written: Collection[Path]) -> Inputs:
        from clin_assets.sources.trials.patients import read_patients
        from clin_assets.studies.matching.pairs import read_pairs

        records, pairs = (None if table is None else _source(table) for table in (self.records, self.pairs))
        patients = read_patients(_source(self.patients), self.columns, records, self.as_of, written)
        reading = partial(read_pairs, patients, _source(self.trials), pairs, self.as_of, self.columns)
        batches, unscored = reading()
        count = sum(map(len, batches))
        problems = patients.problems.rename(columns={"problem": "reason"}).assign(status="refused")
        unread = pd.concat([unscored, problems], ignore_index=True)
        return Inputs(patients, lambda: reading()[0], count, ("patient_id", "date"), unread)


def _source(table: Table) -> Source:
    return table if isinstance(table, pd.DataFrame) else Path(table)
