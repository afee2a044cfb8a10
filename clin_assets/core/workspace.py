"""A workspace: a folder with a `clin.toml`, and all the state that runs leave in it."""

import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

import pandas as pd
import pyarrow.parquet as pq
from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from clin_assets.core.errors import UserError, nearest
from clin_assets.core.layout import FORMAT, STATE, migrate, protect, read_format
from clin_assets.core.progress import say
from clin_assets.core.section import Section
from clin_assets.core.settings import Settings

T = TypeVar("T", bound=Section)


@dataclass(frozen=True)
class Workspace:
    root: Path
    settings: Settings = field(default_factory=Settings)
    sections: Mapping[str, Any] = field(default_factory=dict)
    """The studies' own tables of `clin.toml`, which each study checks."""

    @classmethod
    def open(cls, root: Path, studies: Collection[str] = ()) -> Self:
        root = root.resolve()
        try:
            tables = tomllib.loads((root / "clin.toml").read_text(encoding="utf-8-sig"))
        except (FileNotFoundError, NotADirectoryError):
            raise UserError(f"{root} has no clin.toml. Make a workspace with: clin-assets init DIR") from None
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise UserError(f"{root / 'clin.toml'} is not valid TOML: {error}") from None
        known = {*Settings.model_fields, *studies}
        if unknown := sorted(tables.keys() - known):
            raise UserError(f"clin.toml: unknown table '{unknown[0]}'. {nearest(unknown[0], known)}")
        sections = {name: tables.pop(name) for name in studies if name in tables}
        workspace = cls(root, Settings.parse(tables, root=root), sections)
        workspace._prepare()
        return workspace

    @classmethod
    def absent(cls) -> Self:
        """Stands in where a job runs with no workspace: default settings, and state in the user's cache folder."""
        workspace = cls(user_cache_path("clin-assets"))
        with suppress(OSError):  # A served model may have no home to write in, and need none.
            workspace._prepare()
        return workspace

    def _prepare(self) -> None:
        if read_format(self.root) != FORMAT:
            protect(self.root, STATE)
            with self.writing():
                migrate(self.root)
        protect(self.root)

    def section(self, name: str, shape: type[T]) -> T:
        return shape.parse(self.sections.get(name, {}), name, self.root)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the workspace for one run; a second run waits. The lock goes with a process that is killed."""
        lock = FileLock(self.state / "lock", is_singleton=True, thread_local=False)
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            say("Waiting for another run in this workspace to finish...")
            held = lock.acquire()
        with held:
            yield

    @property
    def busy(self) -> bool:
        """Whether another process holds the workspace for a run."""
        try:
            with FileLock(self.state / "lock", is_singleton=True, thread_local=False).acquire(blocking=False):
                return False
        except Timeout:
            return True

    def folder(self, name: str) -> Path:
        """One of the state folders, made if need be."""
        protect(self.root, name)
        return self.root / name

    @property
    def restricted(self) -> bool:
        return self.settings.data.sensitivity == "restricted"

    @property
    def state(self) -> Path:
        return self.root / STATE

    @property
    def cache(self) -> Path:
        """Deleting it loses only time."""
        return self.state / "cache"

    @property
    def warehouse(self) -> Path:
        return self.root / "warehouse"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def sample(self) -> Path:
        """Where synthetic tables and notes are generated."""
        return self.root / "sample"

    def table(self, name: str) -> Path:
        return self.warehouse / f"{name}.parquet"

    def read(self, name: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
        if not self.table(name).exists():
            raise UserError(f"{self.root} has no table {name} yet. Build it with: clin-assets run")
        if columns and not set(columns) <= set(pq.read_schema(self.table(name)).names):
            raise UserError(f"An earlier release built the table {name}. Build it again with: clin-assets run")
        return pd.read_parquet(self.table(name), columns=columns)
