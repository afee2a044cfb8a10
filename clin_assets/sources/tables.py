"""The one table reader. `notes.py` builds on it for tables that hold notes."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from clin_assets.core.errors import UserError
from clin_assets.core.files import atomic
from clin_assets.core.schemas import Schema
from clin_assets.sources import formats
from clin_assets.sources.checks import Checker
from clin_assets.sources.header import Header
from clin_assets.sources.streams import explained, suffix_of
from clin_assets.sources.workbook import workbook

Source: TypeAlias = Path | pd.DataFrame
Columns = Mapping[str, str] | None

LARGE = 4_000_000
READERS = {
    ".csv": formats.delimited,
    ".tsv": formats.delimited,
    ".txt": formats.delimited,
    ".parquet": formats.parquet,
    ".jsonl": formats.json_lines,
    ".ndjson": formats.json_lines,
    ".xlsx": workbook,
}


def stream_table(source: Source, schema: Schema, columns: Columns = None) -> Iterator[pa.Table]:
    """Checked batches with exactly the schema's columns, all text. `columns` maps its names to the file's."""
    header = Header(schema, columns or {})
    with naming(source, schema):
        yield from table_batches(source, header)


def table_batches(source: Source, header: Header) -> Iterator[pa.Table]:
    check, rows = Checker(header.schema), 0
    for batch in _batches(source, header):
        rows += len(batch)
        yield check(batch)
    check.finish()
    if not rows:
        raise UserError("it has no rows.")


@contextmanager
def naming(source: Source, schema: Schema) -> Iterator[None]:
    """Puts the file's name before any refusal, and drops the error behind it, which may quote a note."""
    try:
        with explained():
            yield
    except UserError as error:
        refusal = UserError(f"{source if isinstance(source, Path) else f'The {schema.name} table'}: {error}")
        try:
            raise refusal from None
        finally:
            refusal.__context__ = None


def _batches(source: Source, header: Header) -> Iterator[pa.Table]:
    if isinstance(source, pd.DataFrame):
        table = pa.Table.from_pandas(source.convert_dtypes().astype("string"), preserve_index=False)
        return formats.arrow(table.column_names, table.to_batches(max_chunksize=1024), header)
    size, suffix = source.stat().st_size, suffix_of(source)
    if suffix not in READERS:
        raise UserError(f"a table's name ends in one of {', '.join(READERS)}, perhaps followed by .gz.")
    if not size:
        return iter(())
    if header.schema.published and size > LARGE:
        return formats.machine_csv(source, header)
    return READERS[suffix](source, header)


def read_table(source: Source, schema: Schema, columns: Columns = None) -> pd.DataFrame:
    return pa.concat_tables(stream_table(source, schema, columns)).to_pandas()


def land_table(source: Source, schema: Schema, columns: Columns, target: Path) -> dict[str, int]:
    return land_batches(stream_table(source, schema, columns), schema, target)


def land_batches(batches: Iterable[pa.Table], schema: Schema, target: Path) -> dict[str, int]:
    """Write the table as Parquet, in bounded memory, and leave `target` as it was if the table is refused."""
    shape = pa.schema([(name, pa.string()) for name in schema.columns])
    coded = [name for name in schema.columns if name not in schema.verbatim]
    rows = 0
    with (
        atomic(target) as draft,
        pq.ParquetWriter(draft, shape, compression="zstd", use_dictionary=coded, write_statistics=False) as file,
    ):
        for batch in batches:
            file.write_table(batch.select(schema.columns))
            rows += len(batch)
    return {"rows": rows}
