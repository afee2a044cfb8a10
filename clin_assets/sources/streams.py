"""A file's bytes and text, gzipped or not."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from gzip import BadGzipFile
from os.path import splitext
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import chardet
import pyarrow as pa
from isal import igzip, isal_zlib
from python_calamine import CalamineError

from clin_assets.core import limits
from clin_assets.core.errors import UserError

BLOCK = 1 << 20
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
SAMPLE = 8 * BLOCK
"""The bytes from which a file's encoding is told."""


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
        raise UserError(f"it unpacks to over {limits.EXPANSION} times its size, which no real file does.")


def suffix_of(path: Path) -> str:
    """`.csv` for `notes.CSV.gz`."""
    return splitext(path.name.lower().removesuffix(".gz"))[1]


def read_bytes(path: Path, most: int) -> bytes:
    with io.BufferedReader(Unpacked(path)) as stream:
        return stream.read(most)


def _encoding(content: bytes) -> str:
    found = chardet.detect(content, max_bytes=SAMPLE, include_encodings=ENCODINGS)["encoding"]
    return "utf-8" if found in (None, "ascii") else str(found)


def decode(content: bytes) -> str:
    return content.decode(_encoding(content))


def open_text(path: Path) -> io.TextIOWrapper:
    """Line ends stay as they are."""
    encoding = _encoding(read_bytes(path, SAMPLE))
    return io.TextIOWrapper(io.BufferedReader(Unpacked(path), BLOCK), encoding=encoding, newline="")


def read_text(path: Path) -> str:
    with open_text(path) as text:
        return text.read(limits.RECORD_CHARACTERS)


@contextmanager
def explained() -> Iterator[None]:
    """Turns what reading a file can raise into a `UserError`. The libraries' own messages quote the file."""
    try:
        yield
    except (EOFError, BadGzipFile, isal_zlib.error):  # type: ignore[misc]  # isal declares its error wrongly.
        raise UserError("it is cut short or corrupt, or is not gzip. Copy or download it again.") from None
    except UnicodeError:
        raise UserError("it holds bytes that are not text in one encoding. Save it as UTF-8.") from None
    except (pa.ArrowException, BadZipFile, zlib.error, CalamineError):
        raise UserError("it is cut short or corrupt, or is not in the format that its name says.") from None
    except OSError as error:
        raise UserError(f"{error.strerror or 'it cannot be read'}.") from None
