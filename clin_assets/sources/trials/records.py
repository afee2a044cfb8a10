"""Structured records, from a table or from FHIR, and how they read as a patient's rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import date
from itertools import islice
from pathlib import Path

import pyarrow as pa

from clin_assets.core.errors import UserError
from clin_assets.core.schemas import Schema, aliases, spellings
from clin_assets.sources.fhir.export import UNREADABLE, Export, day, reason
from clin_assets.sources.fhir.files import is_fhir
from clin_assets.sources.fhir.records import RECORD_SOURCES, CodedFact, fhir_records, person
from clin_assets.sources.header import Header
from clin_assets.sources.note_files import file_rows
from clin_assets.sources.rows import NoteRow
from clin_assets.sources.tables import Columns, Source, land_batches, naming, stream_table

DATE_HEADERS = (
    r"(?!.*(?:birth|death|export|extract|load|update|modif))(?:date.*|.*(?:date|datetime|dttm|timestamp|dt)|dos)"
)
"""An undated value counts as current, so any header that could be the date is taken for it."""
BATCH = 10_000

RECORDS = Schema(
    "records",
    required=("patient_id", "kind", "name"),
    optional=("value", "unit", "date"),
    choices={
        "kind": spellings(
            diagnosis="condition, problem",
            procedure="surgery",
            medication="drug",
            measurement="vital, vitals",
            lab="laboratory",
            allergy="",
        )
    },
    dates=("date",),
    numbers=("value",),
    aliases=aliases(patient_id="person_id subject_id pat_id mrn", date="charttime", unit="units valueuom"),
    guesses={"date": DATE_HEADERS},
)


def is_export(source: Source) -> bool:
    return isinstance(source, Path) and (source.is_dir() or is_fhir(source))


def table_records(source: Source, columns: Columns = None) -> Iterator[CodedFact]:
    return (CodedFact(**row) for batch in stream_table(source, RECORDS, columns) for row in batch.to_pylist())


def export_records(path: Path, export: Export) -> Iterator[CodedFact | NoteRow]:
    """Takes FHIR files into `export`. A file that is anything else gives a row that says so."""
    for row in file_rows(path, Header(RECORDS, {}), export):
        yield NoteRow(row.note_id).unread((row.problem or "it is not FHIR").removeprefix(f"{row.note_id}: "))
    yield from fhir_records(export)


def land_records(path: Path, columns: Columns, target: Path) -> dict[str, int | str]:
    with naming(path, RECORDS):
        from_fhir = is_export(path)
    if not from_fhir:
        return {**land_batches(stream_table(path, RECORDS, columns), RECORDS, target)}
    unread: list[str] = []

    def batches(records: Iterator[CodedFact | NoteRow]) -> Iterator[pa.Table]:
        shape = pa.schema([(name, pa.string()) for name in RECORDS.columns])
        while some := list(islice(records, BATCH)):
            unread.extend(row.note_id for row in some if isinstance(row, NoteRow))
            yield pa.Table.from_pylist([row._asdict() for row in some if isinstance(row, CodedFact)], shape)

    with naming(path, RECORDS), closing(Export(RECORD_SOURCES)) as export:
        report = land_batches(batches(export_records(path, export)), RECORDS, target)
        if not report["rows"]:
            raise UserError("it holds no records.")
    return {**report, "not_read": len(unread)}


def as_rows(records: Iterable[CodedFact | NoteRow]) -> Iterator[NoteRow]:
    """A row for a patient's records of one kind and day, worded as the study's `matching_patients` words them."""
    records = iter(records)
    while some := list(islice(records, BATCH)):
        lines = defaultdict(set)
        for record in some:
            if isinstance(record, NoteRow):
                yield record
            else:
                said = " ".join(filter(None, [record.name, record.value, record.value and record.unit]))
                lines[record.patient_id, record.kind, record.date].add(f"{record.kind.title()}: {said}.")
        for (patient_id, kind, on), same in lines.items():
            yield NoteRow(kind, "\n".join(sorted(same)), patient_id, on, modality="structured")


def people(export: Export, latest: dict[str, str], as_of: date | None) -> Iterator[NoteRow]:
    """Each `Patient` on the day that they are screened: `as_of`, or else the day of their `latest` row."""
    for patient in export.of_type("Patient"):
        name = patient["id"]
        try:
            known = filter(None, [latest.get(name), day(patient, "deceasedDateTime")])
            row = person(patient, as_of.isoformat() if as_of else max(known, default=date.today().isoformat()))
            if export.count(f"Patient/{name}") != export.count(f"{name} {patient.get('birthDate')} {row.sex}"):
                raise UserError("two people have this id")
            yield row
        except UNREADABLE as error:
            yield NoteRow(name, patient_id=name).unread(f"Patient/{name}: {reason(error)}")
