"""The resources of a bundle or of bulk NDJSON, one at a time."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from clin_assets.core import limits
from clin_assets.core.errors import UserError
from clin_assets.sources.formats import json_record
from clin_assets.sources.streams import BLOCK, explained, open_text, suffix_of
from clin_assets.sources.text.layout import TOO_DEEP

Resource = dict[str, Any]

SUFFIXES = (".json", ".ndjson", ".jsonl")
_TOO_LARGE = f"is over the limit of {limits.DOCUMENT_BYTES:,} characters."


def is_fhir(path: Path) -> bool:
    """Any `.json` is taken for FHIR, as no table ends so."""
    if suffix_of(path) not in SUFFIXES[1:]:
        return suffix_of(path) == ".json"
    with explained(), open_text(path) as text:
        head = text.read(limits.RECORD_CHARACTERS)
    # A bulk export may have an empty file for a type of which there is none.
    return not head.strip() or bool(re.search(r'"resourceType"\s*:', head))


def entries(path: Path) -> Iterator[Resource | UserError]:
    """Each resource as a bundle's entry, with `resource` and perhaps `fullUrl`; or what is wrong with a line."""
    with explained():
        for value in _bundle(path) if suffix_of(path) == ".json" else _lines(path):
            yield from [value] if isinstance(value, UserError) else _flattened(value)


def _flattened(value: Any) -> Iterator[Resource | UserError]:
    if not isinstance(value, dict):
        yield UserError("it holds something that is not a FHIR resource.")
        return
    entry = {"resource": value} if "resourceType" in value else value
    resource = entry.get("resource")
    if not (isinstance(resource, dict) and isinstance(resource.get("resourceType"), str)):
        # A transaction's deletions and a response's entries have no resource.
        if not entry.keys() & {"request", "response"}:
            yield UserError("it holds something that is not a FHIR resource.")
    elif resource["resourceType"] != "Bundle":
        yield entry
    elif isinstance(inner := resource.get("entry"), list):
        for each in inner:
            yield from _flattened(each)


def _lines(path: Path) -> Iterator[Resource | UserError]:
    with open_text(path) as text:
        for number, line in enumerate(iter(partial(text.readline, limits.DOCUMENT_BYTES), ""), 1):
            if len(line) == limits.DOCUMENT_BYTES:
                yield UserError(f"row {number} {_TOO_LARGE}")
                while line and not line.endswith("\n"):
                    line = text.readline(BLOCK)
            elif line.strip():
                try:
                    yield json_record(line.removeprefix("\ufeff"), number)
                except UserError as error:
                    yield error


def _bundle(path: Path) -> Iterator[Any]:
    import ijson

    pending = 0

    def blocks() -> Iterator[bytes]:
        nonlocal pending
        with open_text(path) as text:
            while block := text.read(BLOCK // 16):
                if (pending := pending + len(block)) > limits.DOCUMENT_BYTES:
                    raise UserError(f"a resource {_TOO_LARGE}")
                yield block.encode()

    try:
        for value in _values(ijson.basic_parse(ijson.from_iter(blocks()), multiple_values=True)):
            pending = 0
            yield value
    except ijson.JSONError:
        raise UserError("it is not valid JSON, or is cut short.") from None


def _values(events: Iterable[tuple[str, Any]]) -> Iterator[Any]:
    """Each top value. The items of a top list, or of a top object's `entry`, come by themselves and are not kept."""
    parents: list[Any] = []
    streamed: list[Any] = []
    key = None
    for event, value in events:
        if event == "map_key":
            key = value
        elif event in ("end_map", "end_array"):
            done = parents.pop()
            if done is not streamed and (not parents or parents[-1] is streamed):
                yield done
        else:
            opens = event in ("start_map", "start_array")
            if event == "start_array":
                value = streamed if not parents or (len(parents) == 1 and key == "entry") else []
            elif event != "string":
                value = {} if opens else str(value) if event == "number" else value
            if parents and isinstance(parents[-1], dict):
                parents[-1][key] = value
            elif parents and parents[-1] is not streamed:
                parents[-1].append(value)
            if opens:
                parents.append(value)
                if len(parents) > limits.NESTING:
                    raise UserError(TOO_DEEP)
