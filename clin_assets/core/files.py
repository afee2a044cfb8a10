"""Atomic writes and content fingerprints."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import xxhash
from pydantic import BaseModel


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path to write a file or folder at; it becomes `target` only if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".writing-") as scratch:
        draft = Path(scratch, target.name)
        yield draft
        if draft.is_dir() and target.is_dir():
            shutil.move(target, f"{draft}.replaced")
        os.replace(draft, target)


def write_text(target: Path, text: str) -> None:
    with atomic(target) as draft:
        draft.write_text(text, encoding="utf-8")


def write_parquet(target: Path, table: pd.DataFrame) -> None:
    with atomic(target) as draft:
        table.to_parquet(draft, index=False)


def files_in(path: Path) -> list[Path]:
    """The file itself, or a folder's files at any depth, without hidden ones and bytecode."""
    if not path.is_dir():
        return [path]
    return sorted(
        file
        for file in path.rglob("*")
        if file.is_file() and not any(part.startswith((".", "__")) for part in file.relative_to(path).parts)
    )


def fingerprint(*parts: object) -> str:
    """A hash of JSON values, settings, tables and paths. A path counts by its content, not its place."""
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, default=_content, sort_keys=True).encode())


def _content(value: object) -> object:
    if isinstance(value, BaseModel):
        return dict(value)
    if isinstance(value, pd.DataFrame):
        return {str(name): xxhash.xxh3_128_hexdigest(b"".join(_cell_hashes(column))) for name, column in value.items()}
    if isinstance(value, Path):
        return {str(file.relative_to(value)): _digest(file, *_version(file)) for file in files_in(value)}
    raise TypeError(f"cannot fingerprint a {type(value).__name__}")


def _cell_hashes(column: pd.Series) -> Iterator[bytes]:
    return (xxhash.xxh3_64_digest(str(cell).encode()) for cell in column)


def _version(file: Path) -> tuple[int, int]:
    stat = file.stat()
    return stat.st_size, stat.st_ctime_ns


@cache
def _digest(file: Path, size: int, changed: int) -> str:
    """`size` and `changed` only key the memo, so a file that is rewritten is read again."""
    digest = xxhash.xxh3_128()
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
