"""Atomic, private writes, and content fingerprints."""

import fcntl
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import xxhash
from pydantic import BaseModel

from clin_assets.core.errors import UserError
from clin_assets.core.folders import walk

DRAFTS = ".writing-"
_WRITER = ".writer"
_CELLS_AT_ONCE = 2000
"""Taking cells out of Arrow one by one is slow, and a whole column of notes may not fit in memory twice."""
_BLOCK_BYTES = 1 << 20


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A private folder that goes when the block ends. If the process is killed, the next writer there removes it."""
    parent.mkdir(parents=True, exist_ok=True)
    _sweep_once(parent.absolute())
    with TemporaryDirectory(dir=parent, prefix=DRAFTS) as scratch, Path(scratch, _WRITER).open("wb", 0) as writer:
        fcntl.flock(writer, fcntl.LOCK_EX)
        writer.write(b"locked")  # Until then the folder is only just made, and not abandoned.
        yield Path(scratch)


def sweep(folder: Path) -> None:
    """Remove the scratch folders in `folder` whose process is dead."""
    for scratch in folder.glob(f"{DRAFTS}*"):
        with suppress(OSError), (scratch / _WRITER).open("rb+") as writer:
            fcntl.flock(writer, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if writer.read():
                shutil.rmtree(scratch)


_sweep_once = cache(sweep)


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path to write a file or folder at; it becomes `target` only if the block succeeds."""
    with scratch_folder(target.parent) as scratch:
        draft = scratch / target.name
        yield draft
        if draft.is_dir() and target.is_dir():
            shutil.copymode(target, draft)
            shutil.move(target, f"{draft}.replaced")
            draft.replace(target)
        else:
            publish(draft, target)


def publish(draft: Path, target: Path) -> None:
    """Rename `draft` to `target`, with the mode and group of what it replaces, or else for its owner alone."""
    if target.exists():
        with suppress(PermissionError):
            os.chown(draft, -1, target.stat().st_gid)
        shutil.copymode(target, draft)
    else:
        draft.chmod(0o700 if draft.is_dir() else 0o600)
    draft.replace(target)


@contextmanager
def sole_writer(output: Path) -> Iterator[None]:
    """Hold `output` and the tables beside it for one job. A second job is refused, as one would undo the other."""
    output.parent.mkdir(parents=True, exist_ok=True)
    lock = output.with_name(f".{output.stem}.lock")
    with lock.open("ab") as held:
        try:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # A job that was just ending may have removed the file since it was opened.
            ours = os.path.samestat(os.fstat(held.fileno()), lock.stat())
        except (BlockingIOError, FileNotFoundError):
            ours = False
        if not ours:
            raise UserError(f"Another job is writing {output} or the tables beside it. Wait, or choose another name.")
        try:
            sweep(output.parent)
            yield
        finally:
            lock.unlink(missing_ok=True)


def write_text(target: Path, text: str) -> None:
    with atomic(target) as draft:
        draft.write_text(text, encoding="utf-8")


def write_parquet(target: Path, table: pd.DataFrame) -> None:
    with atomic(target) as draft:
        table.to_parquet(draft, index=False)


def link_tree(source: Path, target: Path) -> None:
    """Copy a folder whose files are never edited. Where the disk allows, the copies take no more space."""
    shutil.copytree(source, target, copy_function=link_or_copy, dirs_exist_ok=True)


def link_or_copy(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def files_in(path: Path) -> list[Path]:
    """The file itself, or a folder's files at any depth, through links, without hidden ones and bytecode."""
    if not path.is_dir():
        return [path]
    return [file for file in walk(path) if file.is_file() and not file.name.startswith(".")]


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
    for start in range(0, len(column), _CELLS_AT_ONCE):
        for cell in column.iloc[start : start + _CELLS_AT_ONCE].to_numpy(object):
            yield xxhash.xxh3_64_digest(cell if isinstance(cell, bytes) else str(cell).encode())


def _version(file: Path) -> tuple[int, int]:
    stat = file.stat()
    return stat.st_size, stat.st_ctime_ns


@cache
def _digest(file: Path, size: int, changed: int) -> str:
    """`size` and `changed` only key the memo, so a file that is rewritten is read again."""
    digest = xxhash.xxh3_128()
    with file.open("rb") as stream:
        while block := stream.read(_BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()
