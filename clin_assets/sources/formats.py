"""Each file format as batches of text columns. A batch's `ROW` column holds each row's place in the file."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from python_calamine import CalamineWorkbook

from clin_assets.core import limits
from clin_assets.core.errors import UserError
from clin_assets.core.files import files_in
from clin_assets.sources.header import Header
from clin_assets.sources.streams import BLOCK, Unpacked, check_expansion, open_text, read_text

ROW = "_row"
DELIMITERS = ",;\t|"
TITLE_ROWS = 30
FORMULA = r"'*[ \n]*[=+\-@\t\r]"
"""The start of a cell that a spreadsheet would run. CSV output puts one `'` before it, and CSV input takes one off."""

Row = tuple[int, Sequence[str | None]]


def delimited(path: Path, header: Header) -> Iterator[pa.Table]:
    csv.field_size_limit(limits.CELL_CHARACTERS)
    with open_text(path) as text:
        lines = _lines(text)
        head = list(islice(lines, TITLE_ROWS))
        start, delimiter = max(
            ((start, delimiter) for start in range(len(head)) for delimiter in DELIMITERS),
            key=lambda guess: (header.fit(_cells(head[guess[0]], guess[1]))[0], _width(head, *guess)),
            default=(0, ","),
        )
        for batch in _under_header(_records(chain(head[start:], lines), delimiter, start), header):
            yield _unescaped(batch)


def _lines(text: io.TextIOWrapper) -> Iterator[str]:
    for number, line in enumerate(iter(partial(text.readline, limits.RECORD_CHARACTERS), ""), 1):
        if len(line) == limits.RECORD_CHARACTERS:
            raise UserError(f"line {number} is over the limit of {limits.RECORD_CHARACTERS:,} characters.")
        yield line.removeprefix("\ufeff")


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:10_000].rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True), [])


def _width(head: Sequence[str], start: int, delimiter: str) -> tuple[int, int]:
    """Where no row names a column, the first is the likeliest header; a later one may be inside a note."""
    return -start if head[start].strip() else -TITLE_ROWS, len(_cells(head[start], delimiter))


def _records(lines: Iterator[str], delimiter: str, skipped: int) -> Iterator[Row]:
    first = next(lines, "")
    spaced = f"{delimiter} " in first
    number = skipped
    try:
        # Strict, because a lenient reader joins the rows that follow a stray quote without a word.
        reader = csv.reader(chain([first], lines), delimiter=delimiter, strict=True, skipinitialspace=spaced)
        for number, cells in enumerate(reader, skipped + 1):
            yield number, cells
    except csv.Error as error:
        cause = (
            f"has a cell over the limit of {limits.CELL_CHARACTERS:,} characters, or a quote that is never closed"
            if "limit" in str(error)
            else 'has a quote that is not closed. Is the file cut short? A quote inside a cell is written ""'
        )
        raise UserError(f"row {number + 1} {cause}.") from None


def _unescaped(batch: pa.Table) -> pa.Table:
    columns = {
        name: pc.replace_substring_regex(batch[name], f"^'({FORMULA})", r"\1") for name in batch.column_names[1:]
    }
    return pa.table({ROW: batch[ROW], **columns})


def _under_header(rows: Iterator[Row], header: Header) -> Iterator[pa.Table]:
    names = [cell or "" for cell in next(rows, (0, []))[1]]
    places = header.locate(names)
    width = max(place for place, name in enumerate(names) if name.strip()) + 1

    def chosen() -> Iterator[Row]:
        for number, cells in rows:
            if not any(cell and not cell.isspace() for cell in cells) or cells == names:
                continue
            if len(cells) < width or any(cells[len(names) :]):
                raise UserError(f"row {number} has {len(cells)} cells, and the header has {width}.")
            yield number, [cells[place] for place in places.values()]

    return _batches(chosen(), list(places))


def _batches(rows: Iterable[Row], columns: Sequence[str]) -> Iterator[pa.Table]:
    def table(held: list[Row]) -> pa.Table:
        numbers, records = zip(*held, strict=True)
        arrays = [pa.array(cells, pa.string()) for cells in zip(*records, strict=True)]
        return pa.table([pa.array(numbers), *arrays], names=[ROW, *columns])

    held, size = [], 0
    for row in rows:
        held.append(row)
        size += 200 + sum(map(len, filter(None, row[1])))
        if size > 4 * BLOCK:
            yield table(held)
            held, size = [], 0
    if held:
        yield table(held)


def machine_csv(path: Path, header: Header) -> Iterator[pa.Table]:
    """Several times faster than `delimited`, for comma-separated UTF-8 that a program wrote."""
    with io.BufferedReader(Unpacked(path)) as stream:
        names = _cells(stream.readline(BLOCK).decode("utf-8-sig"), ",")
    places = header.locate(names)
    # Arrow takes a file that ends inside a quote for whole. A last, ragged row shows up only if it is.
    end = "\x1e," * len(names)
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    read = 1
    with io.BufferedReader(Unpacked(path, f"\n{end}\n".encode())) as stream:
        for batch in pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(use_threads=False, block_size=limits.RECORD_CHARACTERS),
            pyarrow.csv.ParseOptions(newlines_in_values=True, invalid_row_handler=on_ragged),
            pyarrow.csv.ConvertOptions(
                include_columns=[names[place] for place in places.values()],
                column_types=dict.fromkeys(names, pa.string()),
            ),
        ):
            if ragged and (row := ragged[0]).text != end:
                raise UserError(f"row {row.number} has {row.actual_columns} cells, and the header has {len(names)}.")
            yield _numbered(batch.columns, list(places), read)
            read += len(batch)
    if [row.text for row in ragged] != [end]:
        raise UserError(f"row {read} has a quote that is not closed. Is the file cut short?")


def _numbered(arrays: Sequence[pa.Array], columns: Sequence[str], before: int) -> pa.Table:
    return pa.table([np.arange(len(arrays[0])) + before + 1, *arrays], names=[ROW, *columns])


def arrow(names: Sequence[str], batches: Iterable[pa.RecordBatch], header: Header) -> Iterator[pa.Table]:
    places = header.locate(names)
    read = 0
    for batch in batches:
        arrays = [batch.column(place) for place in places.values()]
        yield _numbered([_as_text(array) for array in arrays], list(places), read)
        read += len(batch)


def _as_text(array: pa.Array) -> pa.Array:
    if pa.types.is_floating(array.type) or pa.types.is_nested(array.type):
        return pa.array([_text(value) for value in array.to_pylist()], pa.string())
    return array.cast(pa.string())


def _text(value: object) -> str | None:
    """A typed cell as it was most likely typed: an id that a spreadsheet holds as 7.0 is `7`."""
    if value is None or value != value:
        return None
    if isinstance(value, list):
        return "; ".join(filter(None, map(_text, value)))
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def parquet(path: Path, header: Header) -> Iterator[pa.Table]:
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=BLOCK) as file:
        yield from arrow(file.schema_arrow.names, file.iter_batches(batch_size=1024), header)


def workbook(path: Path, header: Header) -> Iterator[pa.Table]:
    with zipfile.ZipFile(path) as archive:
        check_expansion(path.stat().st_size, sum(member.file_size for member in archive.infolist()))
    book = CalamineWorkbook.from_path(path)
    tables = {}
    for name in book.sheet_names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
        rows = [[_text(cell) or "" for cell in row] for row in sheet] or [[]]
        start = max(range(min(len(rows), TITLE_ROWS)), key=lambda place: header.fit(rows[place]))
        tables[name] = list(enumerate(rows[start:], start + 1))
    fitting = [name for name, table in tables.items() if header.complete(table[0][1])]
    if len(fitting) > 1:
        raise UserError(f"the sheets {', '.join(fitting)} each hold such a table. Join them, or save one by itself.")
    likeliest = max(tables.values(), key=lambda table: header.fit(table[0][1]))
    return _under_header(iter(likeliest), header)


def json_lines(path: Path, header: Header) -> Iterator[pa.Table]:
    located: dict[tuple[str, ...], dict[str, int]] = {}

    def rows() -> Iterator[Row]:
        with open_text(path) as text:
            for number, line in enumerate(_lines(text), 1):
                if line.strip():
                    record = _json_record(line, number)
                    if (keys := tuple(record)) not in located:
                        # Past the first record, a key that is left out is an empty cell.
                        located[keys] = header.locate([*keys, *header.absent(keys)] if located else keys)
                    values = {column: record[keys[at]] for column, at in located[keys].items() if at < len(keys)}
                    yield number, [_text(values.get(column)) for column in header.schema.columns]

    return _batches(rows(), header.schema.columns)


def _json_record(line: str, number: int) -> dict[str, object]:
    if line.count("{") + line.count("[") > limits.NESTING:
        brackets = re.findall(r"[][{}]", re.sub(r'"(?:[^"\\]++|\\.)*+"?', "", line))
        if max(np.cumsum([1 if bracket in "[{" else -1 for bracket in brackets]), default=0) > limits.NESTING:
            raise UserError(f"row {number} is nested more than {limits.NESTING} deep.")
    with suppress(ValueError):
        if isinstance(record := json.loads(line, parse_int=str, parse_float=str, strict=False), dict):
            return record
    raise UserError(f"row {number} is not a whole JSON object. JSON Lines has one object on each line.")


def text_files(path: Path, header: Header) -> Iterator[pa.Table]:
    """One row for each `.txt` file, named after it."""
    files = [file for file in files_in(path) if file.suffix.lower() == ".txt"]
    base = path if path.is_dir() else path.parent
    rows = (
        (number, [file.relative_to(base).with_suffix("").as_posix(), read_text(file)])
        for number, file in enumerate(files, 1)
    )
    return _batches(rows, header.schema.required)


def is_table(path: Path, header: Header) -> bool:
    """Whether a `.txt` file is a spreadsheet's export, and not one note."""
    first = read_text(path).lstrip().partition("\n")[0].partition("\r")[0]
    return any(header.complete(_cells(first, delimiter)) for delimiter in DELIMITERS)
