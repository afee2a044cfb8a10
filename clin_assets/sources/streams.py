"""A file's bytes and text, gzipped or not."""

import io
from functools import partial
from pathlib import Path
from typing import Any

from bs4 import UnicodeDammit
from isal import igzip

from clin_assets.core import limits
from clin_assets.core.errors import UserError

BLOCK = 1 << 20


class Unpacked(io.RawIOBase):
    """A file's content followed by `tail`, refused once it has unpacked to more than the limit."""

    def __init__(self, path: Path, tail: bytes = b"") -> None:
        self.size = path.stat().st_size
        self.stream = igzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")
        self.tail = io.BytesIO(tail)
        self.unpacked = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self.stream.readinto(buffer)
        self.unpacked += count
        check_expansion(self.size, self.unpacked)
        return count or self.tail.readinto(buffer)

    def close(self) -> None:
        self.stream.close()
        super().close()


def check_expansion(packed: int, unpacked: int) -> None:
    if limits.expands_too_far(packed, unpacked):
        raise UserError(f"it unpacks to over {limits.EXPANSION} times its size, which no real table does.")


def open_text(path: Path) -> io.TextIOWrapper:
    """UTF-8, UTF-16 or Windows-1252, as the first block that is not ASCII shows. Line ends stay as they are."""
    with io.BufferedReader(Unpacked(path)) as stream:
        blocks = (block + stream.readline(BLOCK) for block in iter(partial(stream.read, BLOCK), b""))
        evidence = next((block for block in blocks if not block.isascii()), b"ascii").removesuffix(b"\n")
    encoding = UnicodeDammit(evidence, user_encodings=["utf-8", "windows-1252"]).original_encoding
    return io.TextIOWrapper(io.BufferedReader(Unpacked(path), BLOCK), encoding=encoding, newline="")


def read_text(path: Path) -> str:
    with open_text(path) as text:
        return text.read(limits.RECORD_CHARACTERS).removeprefix("\ufeff")
