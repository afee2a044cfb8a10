"""The table of an Excel workbook."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO
from zipfile import ZipFile

import pyarrow as pa
from python_calamine import CalamineWorkbook

from clin_assets.core import limits
from clin_assets.core.errors import UserError
from clin_assets.sources.formats import TITLE_ROWS, Row, cell_text, under_header
from clin_assets.sources.header import Header, shape
from clin_assets.sources.streams import BLOCK, check_expansion

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^<>]{0,99}?\br="([A-Z]{1,3})(\d{1,9})"[^<>]{0,99}(?<!/)>')


def workbook(path: Path, header: Header) -> Iterator[pa.Table]:
    with ZipFile(path) as archive:
        check_expansion(path.stat().st_size, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if "worksheets/" in name:
                with archive.open(name) as sheet:
                    _check_area(sheet)
    book = CalamineWorkbook.from_path(path)
    sheets = {name: rows for name in book.sheet_names if (rows := _rows(book, name))}
    if not sheets:
        return iter(())
    tables = {name: _from_header(rows, header) for name, rows in sheets.items()}
    fitting = [name for name, rows in tables.items() if header.complete(rows[0][1])]
    if len(fitting) > 1:
        raise UserError(f"the sheets {', '.join(fitting)} each hold such a table. Join them, or save one by itself.")
    chosen = max(tables, key=lambda name: header.fit(tables[name][0][1]))
    for name, rows in sheets.items():
        if fitting and name != chosen and _continues(rows[0], tables[chosen], header):
            raise UserError(f"the sheet {name} seems to continue {chosen}, with no header. Join them, or remove it.")
    return under_header(iter(tables[chosen]), header)


def _check_area(sheet: IO[bytes]) -> None:
    """The library holds a sheet as one rectangle, so a stray cell far from the rest would cost gigabytes."""
    filled, last_row, last_column = 0, 0, b"A"
    for block in iter(partial(sheet.read, BLOCK), b""):
        cells = _FILLED_CELL.findall(block)
        filled += len(cells)
        last_row = max([last_row, *(int(row) for _, row in cells)])
        last_column = max({last_column, *(column for column, _ in cells)}, key=_column_number)
    if last_row * _column_number(last_column) > limits.EMPTY_CELLS + limits.EMPTY_CELLS_A_FILLED_ONE * filled:
        raise UserError(
            f"a sheet reaches to row {last_row:,} and column {last_column.decode()}, and is nearly all empty. "
            "Delete the stray cells, or save it as CSV."
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def _rows(book: CalamineWorkbook, name: str) -> list[Row]:
    """The rows that are not empty."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
    filled = ((number, row) for number, row in enumerate(sheet, 1) if row.count("") < len(row))
    return [(number, [cell_text(cell) or "" for cell in row]) for number, row in filled]


def _from_header(rows: list[Row], header: Header) -> list[Row]:
    top = range(min(len(rows), TITLE_ROWS))
    complete = (place for place in top if header.complete(rows[place][1]))
    return rows[next(complete, max(top, key=lambda place: header.fit(rows[place][1]))) :]


def _continues(row: Row, table: list[Row], header: Header) -> bool:
    """Whether another sheet's first row could be the table's next."""
    cells, last = row[1], table[-1][1]
    places = header.locate(table[0][1])
    needed = [places[column] for column in header.schema.required]
    filled = all(place < len(cells) and cells[place] for place in needed)
    return filled and shape(cells[needed[0]]) == shape(last[needed[0]])
