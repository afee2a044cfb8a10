"""Values on disk by key, safe against a killed process and shared between processes."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

KEYS_PER_QUERY = 500


@contextmanager
def transaction(file: Path, table: str) -> Iterator[sqlite3.Connection]:
    """Sole use of the database at `file`, which holds `table`. The block's changes are kept whole or not at all."""
    file.parent.mkdir(parents=True, exist_ok=True)
    if not file.exists():
        file.touch(0o600)
    with closing(sqlite3.connect(file, timeout=600, isolation_level=None)) as database, database:
        database.execute("pragma synchronous = normal")
        database.execute("begin immediate")
        database.execute(f"create table if not exists {table}")
        yield database


class KeyedStore:
    TABLE = "entries (key text primary key, value blob)"

    def __init__(self, file: Path) -> None:
        self.file = file

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        """The values of those keys that have one."""
        found: dict[str, bytes] = {}
        with transaction(self.file, self.TABLE) as database:
            for start in range(0, len(keys), KEYS_PER_QUERY):
                some = keys[start : start + KEYS_PER_QUERY]
                marks = ",".join("?" * len(some))
                found.update(database.execute(f"select key, value from entries where key in ({marks})", some))
        return found

    def put(self, values: Mapping[str, bytes]) -> None:
        with transaction(self.file, self.TABLE) as database:
            database.executemany("replace into entries values (?, ?)", values.items())
