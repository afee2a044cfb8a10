"""Holding batches of text columns to a schema."""

import re

import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from clin_assets.core import limits
from clin_assets.core.errors import UserError
from clin_assets.core.schemas import Schema
from clin_assets.sources.dates import DateColumn
from clin_assets.sources.formats import ROW
from clin_assets.sources.text.plain import GARBLED, mended

BLANK = "\0 \t\r\n\u00a0\u200b\ufeff"
NO_VALUE = pa.array(["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>", "\\N"])
"""How R, pandas, spreadsheets and databases write an empty cell. In an optional column, it is one."""
NAMED_ROWS = 50
MISSING = pa.scalar(None, pa.string())


class Checker:
    """Checks one table's batches in order, remembering the keys that it has seen."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.seen: dict[tuple[bytes, ...], int] = {}
        self.dates: dict[str, DateColumn] = {}
        self.faults: list[str] = []

    def __call__(self, batch: pa.Table) -> pa.Table:
        batch = _without_totals(batch, self.schema)
        columns = {name: self._column(batch, name) for name in self.schema.columns}
        table = pa.table(columns)
        if self.schema.faults:
            faults = pa.table({ROW: batch[ROW], "fault": self.schema.faults(table)}).drop_null()
            self.faults += (f"row {row[ROW]}: {row['fault']}" for row in faults.to_pylist())
        if not self.schema.key:
            return table
        is_first = self._first_seen(table, batch[ROW])
        return table.filter(is_first) if is_first.false_count else table

    def finish(self) -> None:
        if self.faults:
            more = [f"and {len(self.faults) - NAMED_ROWS:,} more"] if len(self.faults) > NAMED_ROWS else []
            raise UserError("\n  ".join(["these rows cannot be read:", *self.faults[:NAMED_ROWS], *more]))

    def _column(self, batch: pa.Table, name: str) -> pa.ChunkedArray:
        schema = self.schema
        if name not in batch.column_names:
            return pa.nulls(len(batch), pa.string())
        cells = batch[name] if name in schema.verbatim else pc.utf8_trim(batch[name], BLANK)
        if (
            not (name in schema.verbatim or schema.published)
            and pc.any(pc.match_substring_regex(cells, GARBLED)).as_py()
        ):
            cells = pa.chunked_array([[cell and mended(cell) for cell in cells.to_pylist()]], pa.string())

        def refuse(wrong: pa.ChunkedArray, problem: str) -> None:
            if (place := pc.index(wrong, True).as_py()) >= 0:
                raise UserError(f"row {batch[ROW][place]}: {name} {_shown(cells[place].as_py())}{problem}.")

        sizes = pc.binary_length(cells)
        empty = pc.equal(sizes, pa.scalar(0, sizes.type))
        if name in schema.optional and name not in schema.verbatim:
            empty = pc.or_(empty, pc.is_in(cells, NO_VALUE))
        if pc.any(empty).as_py():
            cells = pc.if_else(empty, MISSING, cells)
        if (pc.max(sizes).as_py() or 0) > (limit := limits.CELL_CHARACTERS):
            refuse(pc.greater(pc.utf8_length(cells), limit), f"is over the limit of {limit:,} characters")
        if cells.null_count and name in schema.required and name not in schema.may_be_empty:
            refuse(pc.is_null(cells), "is empty")
        if name in schema.numbers:
            cells = pa.chunked_array([[cell and _number(cell) for cell in cells.to_pylist()]], pa.string())
        if name in schema.patterns:
            pattern, form = schema.patterns[name]
            refuse(pc.invert(pc.match_substring_regex(cells, f"^(?:{pattern})$")), f"is not {form}")
        is_date = name in schema.dates + schema.shown_dates
        if name not in schema.choices and not is_date:
            return cells
        written = pc.unique(cells).drop_null()
        if is_date:
            meant = self.dates.setdefault(name, DateColumn()).read(written.to_pylist())
            problem = "is not a date, or can be read in two ways. Write it as YYYY-MM-DD"
        else:
            meant = [schema.choices[name].get(cell.lower()) for cell in written.to_pylist()]
            problem = f"is not one of: {', '.join(dict.fromkeys(schema.choices[name].values()))}"
        values = pa.array(meant, pa.string()).take(pc.index_in(cells, written))
        if name in schema.shown_dates:
            return pc.coalesce(values, cells)
        refuse(pc.and_(pc.is_valid(cells), pc.is_null(values)), problem)
        return values

    def _first_seen(self, table: pa.Table, rows: pa.ChunkedArray) -> pa.Array:
        cells = {name: table[name].fill_null("").cast(pa.binary()).to_pylist() for name in table.column_names}
        keys = zip(*(cells[name] for name in self.schema.key), strict=True)
        digests = zip(*(map(xxhash.xxh3_64_intdigest, column) for column in cells.values()), strict=True)
        first = []
        for place, (key, content) in enumerate(zip(keys, map(hash, digests), strict=True)):
            first.append(key not in self.seen)
            if self.seen.setdefault(key, content) != content:
                given = ((name, table[name][place].as_py()) for name in self.schema.key)
                named = "".join(f"{name} {_shown(cell)}" for name, cell in given if cell)
                raise UserError(f"row {rows[place]}: {named}is also on an earlier row, with other content.")
        return pa.array(first, pa.bool_())


def _without_totals(batch: pa.Table, schema: Schema) -> pa.Table:
    """A spreadsheet's row of totals has that word for its id, and nothing in the other columns that are needed."""
    first, *others = schema.required
    if schema.published or not others:
        return batch
    total = pc.match_substring_regex(batch[first], r"(?i)^\s*(grand )?totals?:?\s*$").fill_null(False)
    if not pc.any(total).as_py():
        return batch
    return batch.filter(pc.invert(pc.and_(total, pc.equal(batch[others[-1]].fill_null(""), ""))))


def _shown(cell: str | None) -> str:
    """A cell for a message, unless it could be a piece of a note in the wrong column."""
    return f"'{cell}' " if cell and len(cell) <= 80 and len(cell.split()) <= 2 else ""


def _number(cell: str) -> str:
    """A number with a decimal comma or an exponent, in plain form. `1,000` could be either, and stays as it is."""
    if re.fullmatch(r"\d+,\d\d?", cell):
        return cell.replace(",", ".")
    return f"{float(cell):g}" if re.fullmatch(r"\d(\.\d+)?[eE][+-]\d+", cell) else cell
