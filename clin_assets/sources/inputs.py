"""A study's inputs: the files that a user named, and how each becomes a table in the warehouse."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from clin_assets.core.schemas import NOTES, Schema
from clin_assets.sources.notes import land_notes, stream_notes
from clin_assets.sources.tables import land_table


@dataclass(frozen=True)
class Input:
    name: str
    """The asset, `warehouse/<name>.parquet`, and the dbt source `source('landing', name)`."""
    paths: tuple[Path, ...]
    """The files or folders read. The table is landed again when their content changes."""
    land: Callable[[Path], Mapping[str, int | str]]
    """Checks the files, writes Parquet at the given path, and returns counts to show, with no note text."""
    options: Mapping[str, object] = field(default_factory=dict)
    """Whatever else changes the table, such as column names."""


def table_input(name: str, path: Path, schema: Schema, columns: Mapping[str, str] | None = None) -> Input:
    """An input that the table reader lands. `columns` maps the schema's names to the file's."""

    def land(target: Path) -> Mapping[str, int | str]:
        if schema is NOTES:
            return land_notes(stream_notes(path, columns), NOTES, target)
        return land_table(path, schema, columns, target)

    return Input(name, (path,), land, {"columns": dict(columns or {})})
