"""The patients table, one row a note: from notes in any form, FHIR, TREC's topics, BEIR's queries or n2c2's files."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, suppress
from datetime import date
from itertools import chain
from pathlib import Path

import pyarrow as pa

from clin_assets.core.errors import UserError
from clin_assets.core.folders import walk
from clin_assets.core.schemas import NOTE_ALIASES, Schema, spellings
from clin_assets.sources.fhir.export import Export
from clin_assets.sources.fhir.notes import NOTE_SOURCES, fhir_notes
from clin_assets.sources.fhir.records import RECORD_SOURCES, fhir_records
from clin_assets.sources.header import Header
from clin_assets.sources.note_files import file_rows, holds_files
from clin_assets.sources.notes import Spool, land_notes, note_header, readable_rows, some, table_notes
from clin_assets.sources.rows import NoteRow, batches_of
from clin_assets.sources.tables import Columns, Source, naming, stream_table
from clin_assets.sources.trials import topics
from clin_assets.sources.trials.demographics import AGE, SEXES
from clin_assets.sources.trials.records import (
    DATE_HEADERS,
    RECORDS,
    as_rows,
    export_records,
    is_export,
    people,
    table_records,
)

PATIENTS = Schema(
    "patients",
    required=("patient_id", "text"),
    optional=("date", "age", "sex", "modality"),
    may_be_empty=("text",),
    choices={
        "sex": SEXES | spellings(unknown="u, other, x, n/a"),
        "modality": spellings(notes="note", structured=""),
    },
    patterns={"age": (f"(?i:{AGE})", "an age such as 63 or 6 months")},
    dates=("date",),
    numbers=("age",),
    aliases={"_id": "patient_id", "gender": "sex", **NOTE_ALIASES},
    guesses={"date": DATE_HEADERS},
)
PATIENT_COLUMNS = note_header(PATIENTS, None).schema.columns


def read_patients(
    source: Source,
    columns: Columns = None,
    records: Source | None = None,
    as_of: date | None = None,
    written: Collection[Path] = (),
) -> Spool:
    """Notes and structured records together. `columns` is for both tables, and may name other tables' too."""
    given = columns or {}
    batches = stream_patients(source, {name: given[name] for name in PATIENT_COLUMNS if name in given}, as_of, written)
    if records is not None:
        batches = chain(batches, stream_records(records, _for_records(records, given), as_of))
    patients = Spool(batches, PATIENTS)
    if not any(len(readable_rows(batch)) for batch in patients):
        raise UserError(f"None of the patients can be read. {patients.problems['problem'].iloc[0]}.")
    return patients


def _for_records(records: Source, columns: Mapping[str, str]) -> dict[str, str]:
    """The names given for `patient_id` and `date` may be those of the notes alone."""
    own = {name: columns[name] for name in RECORDS.columns if name in columns}
    shared = [name for name in own if name in PATIENT_COLUMNS]
    for left_out in ((), *([name] for name in shared)) if shared else ():
        names = {name: theirs for name, theirs in own.items() if name not in left_out}
        with suppress(UserError):
            next(stream_table(records, RECORDS, names))
            return names
    return {name: theirs for name, theirs in own.items() if name not in shared}


def stream_patients(
    source: Source, columns: Columns = None, as_of: date | None = None, written: Collection[Path] = ()
) -> Iterator[pa.Table]:
    """Batches as the reader of notes gives them. FHIR gives a patient's age on `as_of`."""
    header = note_header(PATIENTS, columns)
    with naming(source, PATIENTS):
        if isinstance(source, Path) and (source.suffix.lower() in topics.SUFFIXES or holds_files(source, header)):
            yield from some(batches_of(_from_files(source, header, as_of, written), PATIENTS), "it holds no patients.")
        else:
            yield from table_notes(source, header, PATIENTS)


def stream_records(source: Source, columns: Columns = None, as_of: date | None = None) -> Iterator[pa.Table]:
    """Structured records as further rows of the patients table."""
    with naming(source, RECORDS):
        if isinstance(source, Path) and is_export(source):
            with closing(Export(RECORD_SOURCES)) as export:
                rows = _with_people(map(_placed, as_rows(export_records(source, export))), export, as_of)
                yield from some(batches_of(rows, PATIENTS), "it holds no records.")
            return
    yield from batches_of(as_rows(table_records(source, columns)), PATIENTS)


def land_patients(path: Path, target: Path, columns: Columns, as_of: date | None = None) -> dict[str, int | str]:
    return land_notes(stream_patients(path, columns, as_of), PATIENTS, target)


def _from_files(path: Path, header: Header, as_of: date | None, written: Collection[Path]) -> Iterator[NoteRow]:
    collections = [file for file in (walk(path) if path.is_dir() else [path]) if file.suffix.lower() in topics.SUFFIXES]
    yield from topics.collection_rows(collections, path)
    if path not in collections:
        with closing(Export({*NOTE_SOURCES, *RECORD_SOURCES})) as export:
            yield from file_rows(path, header, export, {*written, *(file.resolve() for file in collections)})
            rows = chain(fhir_notes(export, name_withdrawn=False), as_rows(fhir_records(export)))
            yield from _with_people(map(_placed, rows), export, as_of)


def _placed(row: NoteRow) -> NoteRow:
    """A patient has many resources, so a problem names the one that it is about."""
    if not row.patient_id:
        return NoteRow(row.note_id).unread(f"{row.note_id}: {row.problem or 'it names no patient'}")
    return row.unread(f"{row.note_id}: {row.problem}") if row.problem else row


def _with_people(rows: Iterator[NoteRow], export: Export, as_of: date | None) -> Iterator[NoteRow]:
    latest: dict[str, str] = {}
    for row in rows:
        if row.patient_id and row.date and row.text:
            latest[row.patient_id] = max(row.date, latest.get(row.patient_id, ""))
        yield row
    yield from people(export, latest, as_of)
