"""The one table reader."""

import zipfile
from collections.abc import Iterator, Mapping
from gzip import BadGzipFile
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from isal import isal_zlib
from python_calamine import CalamineError

from clin_assets.core.errors import UserError
from clin_assets.core.files import atomic
from clin_assets.core.schemas import Schema
from clin_assets.sources import formats
from clin_assets.sources.checks import Checker
from clin_assets.sources.header import Header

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
    ".xlsx": formats.workbook,
}


def stream_table(source: Source, schema: Schema, columns: Columns = None) -> Iterator[pa.Table]:
    """Checked batches with exactly the schema's columns, all text. `columns` maps its names to the file's."""
    header, check, rows = Header(schema, columns or {}), Checker(schema), 0
    # The libraries' own messages quote the offending row, so none of them is passed on.
    try:
        for batch in _batches(source, header):
            rows += len(batch)
            yield check(batch)
        if rows:
            return
        problem = "it has no rows."
    except UserError as error:
        problem = str(error)
    except (EOFError, BadGzipFile, isal_zlib.error):  # type: ignore[misc]  # isal declares its error wrongly.
        problem = "it is cut short or corrupt, or is not gzip. Copy or download it again."
    except UnicodeError:
        problem = "it holds bytes that are not text in one encoding. Save it as UTF-8."
    except (pa.ArrowException, zipfile.BadZipFile, CalamineError):
        problem = "it is cut short or corrupt, or is not in the format that its name says."
    except OSError as error:
        problem = f"{error.strerror or 'it cannot be read'}."
    raise UserError(f"{source if isinstance(source, Path) else f'The {schema.name} table'}: {problem}")


def _batches(source: Source, header: Header) -> Iterator[pa.Table]:
    if isinstance(source, pd.DataFrame):
        table = pa.Table.from_pandas(source.convert_dtypes().astype("string"), preserve_index=False)
        return formats.arrow(table.column_names, table.to_batches(max_chunksize=1024), header)
    size = source.stat().st_size
    suffix = Path(source.name.lower().removesuffix(".gz")).suffix
    takes_texts = header.schema.required[1:] == ("text",)
    if takes_texts and (source.is_dir() or (suffix == ".txt" and not formats.is_table(source, header))):
        return formats.text_files(source, header)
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
    """Write the table as Parquet, in bounded memory, and leave `target` as it was if the table is refused."""
    shape = pa.schema([(name, pa.string()) for name in schema.columns])
    coded = [name for name in schema.columns if name not in schema.verbatim]
    rows = 0
    with (
        atomic(target) as draft,
        pq.ParquetWriter(draft, shape, compression="zstd", use_dictionary=coded, write_statistics=False) as file,
    ):
        for batch in stream_table(source, schema, columns):
            file.write_table(batch)
            rows += len(batch)
    return {"rows": rows}
