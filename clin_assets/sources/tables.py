"""The one table reader."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa

from clin_assets.core.schemas import Schema


def stream_table(path: Path, schema: Schema, columns: Mapping[str, str] | None = None) -> Iterator[pa.Table]:
    """Checked batches with exactly the schema's columns, all text. `columns` maps its names to the file's."""
    raise NotImplementedError


def read_table(path: Path, schema: Schema, columns: Mapping[str, str] | None = None) -> pd.DataFrame:
    raise NotImplementedError


def land_table(path: Path, schema: Schema, columns: Mapping[str, str] | None, target: Path) -> dict[str, int]:
    raise NotImplementedError
