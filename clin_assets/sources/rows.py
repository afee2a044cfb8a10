"""Notes that come from no table, as batches like a table's."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa

from clin_assets.core.schemas import Schema
from clin_assets.sources.streams import BLOCK
from clin_assets.sources.text.layout import Text


class NoteRow(NamedTuple):
    note_id: str
    text: str | None = None
    patient_id: str | None = None
    date: str | None = None
    problem: str | None = None
    """Why the text is missing, or is not all of the note."""
    converted: bool = False
    """Whether the text is other than what the user can open, so that offsets count only in this one."""
    age: str | None = None
    sex: str | None = None
    modality: str | None = None

    def holding(self, text: Text) -> "NoteRow":
        return self._replace(text=text.text or None, problem=text.missing, converted=text.converted)

    def unread(self, problem: str) -> "NoteRow":
        return self._replace(problem=problem.rstrip("."))


def shape_of(schema: Schema) -> pa.Schema:
    """The columns of a batch of notes."""
    return pa.schema([*((name, pa.string()) for name in (*schema.columns, "problem")), ("converted", pa.bool_())])


def batches_of(rows: Iterable[NoteRow], schema: Schema) -> Iterator[pa.Table]:
    held, size = [], 0
    for row in rows:
        # A file's name, or JSON, may hold half a character, which Arrow refuses.
        held.append({name: _whole(cell) for name, cell in row._asdict().items()})
        if (size := size + 500 + len(row.text or "")) > BLOCK:
            yield pa.Table.from_pylist(held, shape_of(schema))
            held, size = [], 0
    if held:
        yield pa.Table.from_pylist(held, shape_of(schema))


def _whole(cell: object) -> object:
    return cell.encode(errors="replace").decode() if isinstance(cell, str) and not cell.isascii() else cell
