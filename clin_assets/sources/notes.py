"""The one reader of notes: any table, document, folder or FHIR export, as batches of plain text.

A batch has the schema's columns, and `problem` and `converted` as `NoteRow` describes them.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from clin_assets.core.errors import UserError
from clin_assets.core.schemas import NOTES, Schema
from clin_assets.sources import split_notes
from clin_assets.sources.fhir.export import Export
from clin_assets.sources.fhir.notes import NOTE_SOURCES, fhir_notes
from clin_assets.sources.header import Header
from clin_assets.sources.note_files import file_rows, holds_files
from clin_assets.sources.rows import batches_of, shape_of
from clin_assets.sources.tables import Columns, Source, land_batches, naming, table_batches
from clin_assets.sources.text.plain import MAY_NEED_CONVERTING, plain_text

EXCEL_CELL = 32_767
"""Excel cuts a longer text to this many characters."""
NAMED_PROBLEMS = 20


def stream_notes(source: Source, columns: Columns = None, written: Collection[Path] = ()) -> Iterator[pa.Table]:
    """`written` is the job's own output, which is no note even if it lies among them."""
    header = note_header(NOTES, columns)
    with naming(source, NOTES):
        if isinstance(source, Path) and holds_files(source, header):
            with closing(Export(NOTE_SOURCES)) as export:
                rows = chain(file_rows(source, header, export, written), fhir_notes(export, name_withdrawn=True))
                yield from some(batches_of(rows, NOTES), "it holds no notes.")
        else:
            yield from table_notes(source, header, NOTES)


def some(batches: Iterator[pa.Table], refusal: str) -> Iterator[pa.Table]:
    if (first := next(batches, None)) is None:
        raise UserError(refusal)
    return chain([first], batches)


def note_header(schema: Schema, columns: Columns) -> Header:
    """With the columns by which split rows are joined."""
    more = tuple(name for name in ("note_id", "line") if name not in schema.columns)
    key = (*schema.key, "line") if schema.key else ()
    return Header(replace(schema, optional=schema.optional + more, key=key), columns or {})


def table_notes(source: Source, header: Header, schema: Schema) -> Iterator[pa.Table]:
    batches = table_batches(source, header)
    for batch in batches:
        if batch["line"].null_count < len(batch):
            yield from (_plain(notes, schema) for notes in split_notes.joined(chain([batch], batches)))
        else:
            cut = pc.equal(pc.utf8_length(batch["text"]), EXCEL_CELL)
            problems = pc.if_else(cut, "it is as long as Excel allows, and so was probably cut short", None)
            notes = batch.append_column("problem", problems).append_column("converted", pa.repeat(False, len(batch)))
            yield _plain(notes, schema)


def _plain(batch: pa.Table, schema: Schema) -> pa.Table:
    batch = batch.select(shape_of(schema).names)
    if not (places := pc.indices_nonzero(pc.match_substring_regex(batch["text"], MAY_NEED_CONVERTING)).to_pylist()):
        return batch
    rows = batch.to_pylist()
    for row in (rows[place] for place in places):
        try:
            text, missing, converted = plain_text(row["text"])
            row.update(text=text or None, problem=missing or row["problem"], converted=converted or row["converted"])
        except UserError as error:
            row.update(text=None, problem=str(error).rstrip("."))
    return pa.Table.from_pylist(rows, batch.schema)


def land_notes(batches: Iterable[pa.Table], schema: Schema, target: Path) -> dict[str, int | str]:
    """Notes that cannot be read are left out, so that none counts as a note with no findings."""
    problems: list[str] = []

    def readable() -> Iterator[pa.Table]:
        name = schema.required[0]
        for batch in batches:
            rows = batch.select([name, "problem"]).filter(pc.is_valid(batch["problem"])).to_pylist()
            problems.extend(": ".join(filter(None, [row[name], row["problem"]])) for row in rows)
            yield readable_rows(batch)

    report: dict[str, int | str] = {**land_batches(readable(), schema, target)}
    if not report["rows"]:
        raise UserError(f"None of the {schema.name} can be read. {problems[0]}.")
    if problems:
        report |= {"not_read_whole": len(problems), "the_first": "; ".join(problems[:NAMED_PROBLEMS])}
    return report


def readable_rows(batch: pa.Table) -> pa.Table:
    whole = pc.is_null(batch["problem"])
    return batch if pc.all(whole).as_py() else batch.filter(pc.or_(whole, pc.is_valid(batch["text"])))


class Spool:
    """Batches that are read once and gone through again. They wait in a nameless file, and not in memory."""

    def __init__(self, batches: Iterable[pa.Table], schema: Schema) -> None:
        self.rows, self.converted = 0, False
        problems = []
        self._file = TemporaryFile()  # noqa: SIM115 - It lasts as long as this object.
        with pa.ipc.new_file(self._file, shape_of(schema)) as writer:
            for batch in batches:
                writer.write_table(batch)
                self.rows += len(batch)
                self.converted |= bool(pc.any(batch["converted"]).as_py())
                problems.append(batch.select([schema.required[0], "problem"]).filter(pc.is_valid(batch["problem"])))
        self._reader = pa.ipc.open_file(self._file)
        self.problems: pd.DataFrame = pa.concat_tables(problems).to_pandas()
        """The id and the `problem` of each row that has one."""

    def __iter__(self) -> Iterator[pa.Table]:
        for number in range(self._reader.num_record_batches):
            yield pa.Table.from_batches([self._reader.get_batch(number)])
