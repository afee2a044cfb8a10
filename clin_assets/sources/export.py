"""Tables going out, in forms that the table reader takes back unchanged."""

import json
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from clin_assets.core.files import atomic
from clin_assets.sources.formats import FORMULA

SUFFIXES = (".csv", ".jsonl", ".parquet")


def to_csv(table: pd.DataFrame, header: bool = True) -> str:
    """CSV in which a `'` stands before any text that a spreadsheet would run."""
    texts = table.select_dtypes(["object", "string"]).astype("string")
    escaped = {name: column.str.replace(f"^({FORMULA})", r"'\1", regex=True) for name, column in texts.items()}
    return table.assign(**escaped).to_csv(index=False, header=header, lineterminator="\r\n")


def _to_json_lines(table: pd.DataFrame) -> str:
    records = pa.Table.from_pandas(table, preserve_index=False).to_pylist()
    return "".join(json.dumps(record, default=str) + "\n" for record in records)


def write_parts(target: Path, parts: Iterable[pd.DataFrame]) -> None:
    """Write tables with the same columns as one file, holding one at a time. There is at least one."""
    suffix = target.suffix.lower()
    with atomic(target) as draft:
        if suffix == ".parquet":
            tables = (pa.Table.from_pandas(part, preserve_index=False) for part in parts)
            first = next(tables)
            with pq.ParquetWriter(draft, first.schema) as writer:
                writer.write_table(first)
                for table in tables:
                    writer.write_table(table.cast(first.schema))
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                for place, part in enumerate(parts):
                    file.write(to_csv(part, header=not place) if suffix == ".csv" else _to_json_lines(part))


def write_table(target: Path, table: pd.DataFrame) -> None:
    write_parts(target, [table])
