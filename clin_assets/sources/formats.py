"""Each file format as batches of text columns. A batch's `ROW` column holds each row's place in the file."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, count, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from clin_assets.core import limits
from clin_assets.core.errors import UserError
from clin_assets.sources.header import Header, are_names, shape
from clin_assets.sources.streams import BLOCK, Unpacked, open_text

ROW = "_row"
DELIMITERS = ",;\t|"
TITLE_ROWS = 30
_TOP_CHARACTERS = 100_000
FORMULA = r"'*[ \n]*[=+\-@\t\r]"
"""The start of a cell that a spreadsheet would run. CSV output puts one `'` before it, and CSV input takes one off."""

_FOOTER = re.compile(r"\(?[\d,]+ rows?(?:\(s\))?(?: affected| selected)?[.)]?|\x1a")
"""What a database's client, or DOS, writes after the last row."""
_ID = re.compile(r"[\w-]{0,40}\d[\w-]{0,40}")

Row = tuple[int, Sequence[str]]
SparseRow = tuple[int, Sequence[str | None]]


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
        for batch in under_header(_records(chain(head[start:], lines), delimiter, start), header):
            yield _unescaped(batch)


def _lines(text: io.TextIOWrapper) -> Iterator[str]:
    def blocks() -> Iterator[io.StringIO]:
        before = 0
        while block := text.read(BLOCK):
            rest = text.readline(limits.RECORD_CHARACTERS)
            before += block.count("\n")
            if len(rest) == limits.RECORD_CHARACTERS:
                raise UserError(f"line {before + 1} is over the limit of {limits.RECORD_CHARACTERS:,} characters.")
            before += 1
            # Files that were joined leave their byte-order marks at the starts of lines.
            yield io.StringIO((block + rest).removeprefix("\ufeff").replace("\n\ufeff", "\n"), newline="")

    return chain.from_iterable(blocks())


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:10_000].rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True), [])


def _width(head: Sequence[str], start: int, delimiter: str) -> tuple[int, int]:
    """Where no row names a column, the first is the likeliest header; a later one may be inside a note."""
    return -start if head[start].strip() else -TITLE_ROWS, len(_cells(head[start], delimiter))


def _records(lines: Iterator[str], delimiter: str, skipped: int) -> Iterator[Row]:
    line = next(lines, "")

    def remembered() -> Iterator[str]:
        nonlocal line
        while line:
            yield line
            line = next(lines, "")

    # Databases write tabs and bars with no quoting, so there a quote may be just part of the text.
    bare_quotes = delimiter in "\t|"
    source = remembered() if bare_quotes else chain([line], lines)
    # Strict, because a lenient reader joins the rows that follow a stray quote without a word.
    reader = csv.reader(source, delimiter=delimiter, strict=True, skipinitialspace=f"{delimiter} " in line)
    for number in count(skipped + 1):
        before = reader.line_num
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if not (bare_quotes and "expected after" in str(error) and reader.line_num == before + 1):
                raise UserError(f"row {number} {_cause(error)}.") from None
            cells = line.rstrip("\r\n").split(delimiter)
        if reader.line_num > before + 1 and _swallows_rows(cells, delimiter):
            raise UserError(
                f"row {number} has a quote that runs over what look like further rows. "
                'Put quotes around each such cell, and write a quote inside it as "".'
            )
        yield number, cells


def _cause(error: csv.Error) -> str:
    if "limit" in str(error):
        return f"has a cell over the limit of {limits.CELL_CHARACTERS:,} characters, or a quote that is never closed"
    return 'has a quote that is not closed. Is the file cut short? A quote inside a cell is written ""'


def _swallows_rows(cells: Sequence[str], delimiter: str) -> bool:
    """Whether each further line of a cell begins as its row does: a stray quote opened it, and another closed it."""
    for place, cell in enumerate(cells[1:], 1):
        if (start := cell.find("\n") + 1) and _ID.match(cell, start):
            rows = [line.split(delimiter, place) for line in cell[start:].splitlines() if line]
            return all(
                len(row) > place
                and _ID.fullmatch(row[0])
                and shape(row[0]) == shape(cells[0])
                and not re.match(r"\d{3}\b| ", row[place])
                for row in rows
            )
    return False


def _unescaped(batch: pa.Table) -> pa.Table:
    for place, name in enumerate(batch.column_names[1:], 1):
        if pc.any(pc.starts_with(batch[name], "'")).as_py():
            batch = batch.set_column(place, name, pc.replace_substring_regex(batch[name], f"^'({FORMULA})", r"\1"))
    return batch


def under_header(rows: Iterator[Row], header: Header) -> Iterator[pa.Table]:
    """The first row is the header. Where exports were pasted together, each later header takes over from it."""
    headers = [next(rows, (0, []))[1]]

    def chosen(names: Sequence[str], places: Sequence[int]) -> Iterator[Row]:
        width = max(place for place, name in enumerate(names) if name.strip()) + 1
        known = {name.strip().lower() for name in names if name.strip()}
        for number, cells in rows:
            if not any(cell and not cell.isspace() for cell in cells):
                continue
            if cells[0].startswith("--") and not "".join(cells).strip("-+ "):
                continue
            ragged = len(cells) < width or any(cells[len(names) :])
            if (ragged or cells[places[0]].strip().lower() in known) and header.complete(cells):
                headers.append(cells)
                return
            if ragged and _FOOTER.fullmatch("".join(cells).strip()):
                continue
            if ragged:
                raise UserError(f"row {number} has {len(cells)} cells, and the header has {width}.")
            yield number, [cells[place] for place in places]

    while headers:
        names = headers.pop()
        places = header.locate(names)
        yield from in_batches(chosen(names, list(places.values())), list(places))


def in_batches(rows: Iterable[SparseRow], columns: Sequence[str]) -> Iterator[pa.Table]:
    def table(held: list[SparseRow]) -> pa.Table:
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
        return pa.array([cell_text(value) for value in array.to_pylist()], pa.string())
    return array.cast(pa.string())


def cell_text(value: object) -> str | None:
    """A typed cell as it was most likely typed: an id that a spreadsheet holds as 7.0 is `7`."""
    if value is None or value != value:
        return None
    if isinstance(value, list):
        return "; ".join(filter(None, map(cell_text, value)))
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def parquet(path: Path, header: Header) -> Iterator[pa.Table]:
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=BLOCK) as file:
        yield from arrow(file.schema_arrow.names, file.iter_batches(batch_size=1024), header)


def json_lines(path: Path, header: Header) -> Iterator[pa.Table]:
    located: dict[tuple[str, ...], dict[str, int]] = {}

    def rows() -> Iterator[SparseRow]:
        with open_text(path) as text:
            for number, line in enumerate(_lines(text), 1):
                if line.strip():
                    record = json_record(line, number)
                    if (keys := tuple(record)) not in located:
                        # Past the first record, a key that is left out is an empty cell.
                        located[keys] = header.locate([*keys, *header.absent(keys)] if located else keys)
                    values = {column: record[keys[at]] for column, at in located[keys].items() if at < len(keys)}
                    yield number, [cell_text(values.get(column)) for column in header.schema.columns]

    return in_batches(rows(), header.schema.columns)


def json_record(line: str, number: int) -> dict[str, object]:
    if line.count("{") + line.count("[") > limits.NESTING:
        brackets = re.findall(r"[][{}]", re.sub(r'"(?:[^"\\]++|\\.)*+"?', "", line))
        if max(np.cumsum([1 if bracket in "[{" else -1 for bracket in brackets]), default=0) > limits.NESTING:
            raise UserError(f"row {number} is nested more than {limits.NESTING} deep.")
    with suppress(ValueError):
        if isinstance(record := json.loads(line, parse_int=str, parse_float=str, strict=False), dict):
            return record
    raise UserError(f"row {number} is not a whole JSON object. JSON Lines has one object on each line.")


def is_table(path: Path, header: Header) -> bool:
    """Whether a `.txt` file is an export of rows, and not one document. It is, if any columns were named for it."""
    with open_text(path) as text:
        return bool(header.columns) or holds_rows(text.read(_TOP_CHARACTERS), header)


def holds_rows(text: str, header: Header) -> bool:
    """Whether text has the table's header near its top, or begins with some header over a row with an id."""
    lines = [line for line in text[:_TOP_CHARACTERS].splitlines()[:TITLE_ROWS] if line.strip()]
    named = header.may_be_in("".join(lines))
    for delimiter in DELIMITERS:
        if named and any(header.complete(_cells(line, delimiter)) for line in lines if delimiter in line):
            return True
        if len(lines) > 1 and delimiter in lines[0] and delimiter in lines[1] and f"{delimiter} " not in lines[0]:
            names, first = (_cells(line, delimiter) for line in lines[:2])
            dated = "date" in names[0].lower()
            if len(names) == len(first) and are_names(names) and _ID.fullmatch(first[0]) and not dated:
                return True
    return False
