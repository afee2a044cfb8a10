"""The files of a folder or a zip, and JSON and XML read within the limits."""

import io
import json
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree.ElementTree import Element, ParseError
from zipfile import BadZipFile, ZipFile

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse
from isal import isal_zlib

from clin_assets.core import limits
from clin_assets.core.errors import UserError
from clin_assets.core.files import files_in
from clin_assets.sources.streams import Unpacked, open_text

_TOO_DEEP = f"it is nested more than {limits.NESTING} deep."


@dataclass(frozen=True)
class Document:
    name: str
    """What a message calls it."""
    path: Path
    """For a member of a zip, a copy that lasts until the next document is asked for."""

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name.lower().removesuffix(".gz")).suffix

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name.removesuffix(".gz")).stem

    def text(self) -> str:
        with _reading(), open_text(self.path) as text:
            return text.read().removeprefix("\ufeff")

    def first_line(self) -> str:
        with _reading(), open_text(self.path) as text:
            return text.read(4096).removeprefix("\ufeff").strip().partition("\n")[0]

    def xml(self) -> Element:
        depth = 0
        with _reading(), io.BufferedReader(Unpacked(self.path)) as stream:
            try:
                for event, element in iterparse(stream, events=("start", "end")):
                    depth += 1 if event == "start" else -1
                    if depth > limits.NESTING:
                        raise UserError(_TOO_DEEP)
                    root = element
            except DefusedXmlException:
                raise UserError("it declares XML entities, which are not read.") from None
            except (ParseError, LookupError, ValueError):
                raise UserError("it is not well-formed XML, or is cut short.") from None
        return root


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, isal_zlib.error, UnicodeError):  # type: ignore[misc]
        raise UserError("it is cut short or corrupt, or is not text.") from None


def documents(path: Path) -> Iterator[Document]:
    """The file, or the files of a folder, with each zip opened. A zip inside a zip stays closed."""
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    for file in files_in(path):
        name = file.relative_to(path).as_posix() if path.is_dir() else file.name
        if file.suffix.lower() == ".zip":
            yield from _members(file, name)
        else:
            yield Document(name, file)


def _members(file: Path, name: str) -> Iterator[Document]:
    try:
        with ZipFile(file) as archive, TemporaryDirectory() as scratch:
            if limits.expands_too_far(file.stat().st_size, sum(member.file_size for member in archive.infolist())):
                raise UserError(f"{file}: it unpacks to over {limits.EXPANSION} times its size, which is the limit.")
            for member in sorted(archive.infolist(), key=lambda member: member.filename):
                inner = PurePosixPath(member.filename)
                if member.is_dir() or any(part.startswith((".", "__")) for part in inner.parts):
                    continue
                # Only the ending of a member's name is used, so it cannot choose where it is written.
                copy = Path(scratch, "member" + "".join(inner.suffixes[-2:]))
                with archive.open(member) as packed, copy.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
                yield Document(f"{name}/{member.filename}", copy)
                copy.unlink()
    except (BadZipFile, OSError, EOFError, RuntimeError, zlib.error):
        raise UserError(f"{file}: it is cut short, corrupt or locked. Copy or download it again.") from None


def parse_json(text: str) -> Any:
    """Numbers stay text, as ids must."""
    try:
        return json.loads(text, parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
    except RecursionError:
        raise UserError(_TOO_DEEP) from None
    except ValueError:
        raise UserError("it is not valid JSON, or is cut short.") from None


def check_nesting(record: object) -> None:
    level: list[Any] = [record]
    for _ in range(limits.NESTING + 1):
        nested = [value for value in level if isinstance(value, dict | list)]
        if not nested:
            return
        level = [child for value in nested for child in (value.values() if isinstance(value, dict) else value)]
    raise UserError(_TOO_DEEP)
