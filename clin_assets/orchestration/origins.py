"""Which content of the user's files each table was made from, so that the sensor knows what has been scored.

A landed table's origin is what was read, and any other table's is the union of its parents'. So a file that changes
in the middle of a run is never taken for one that the run has seen.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from clin_assets.core.files import fingerprint, write_text
from clin_assets.core.workspace import Workspace

Origin = set[tuple[str, str]]
"""Files, each with a fingerprint of its content."""


def origin_of_files(workspace: Workspace, paths: Iterable[Path]) -> Origin:
    """As they are now. A file in the workspace is named from its root, which may move."""
    root = workspace.root
    return {(os.path.relpath(path, root) if root in path.parents else str(path), fingerprint(path)) for path in paths}


def origin_of_tables(workspace: Workspace, tables: Iterable[str]) -> Origin:
    files = (file for table in tables if (file := _file(workspace, table)).exists())
    return {(path, content) for file in files for path, content in json.loads(file.read_text())}


def has_origin(workspace: Workspace, table: str) -> bool:
    return _file(workspace, table).exists()


def set_origin(workspace: Workspace, table: str, origin: Origin) -> None:
    write_text(_file(workspace, table), json.dumps(sorted(origin)))


def dictionaries(workspace: Workspace) -> list[Path]:
    """The user's files that methods read for themselves, and that are not landed."""
    return [path for _, paths in workspace.settings.vocabulary if isinstance(paths, tuple) for path in paths]


def _file(workspace: Workspace, table: str) -> Path:
    return workspace.state / "origins" / f"{table}.json"
