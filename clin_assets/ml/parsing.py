"""Reads a model's reply. What cannot be read is a failure, never an empty answer."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

from pydantic_core import from_json

from clin_assets.ml.calls import Answer, Reply, Status

THINKING_ENDS = re.compile(r"</think(?:ing)?>", re.IGNORECASE)
THINKING_STARTS = re.compile(r"<think(?:ing)?>", re.IGNORECASE)
THINKING_ALOUD = re.compile(
    r"(?:ok(?:ay)?|al+ ?right|hmm|so|well|first|let me|let's|we|i|the user)\b|[^\W\d][^\n{]{40,}[.?](?:\s|$)",
    re.IGNORECASE,
)
"""How a thought opens, and no list or JSON does: in the first person, or with a whole sentence."""
LIST_NUMBER = re.compile(
    r"(?<!\S)(\d{1,2})(?:\.(\d{1,2})\.?|\s?[.)])\s+(?!(?:mg|mcg|g|ml|mmol|cm|mm|units?)\b)(?=\w)", re.I
)
OBJECT_STARTS = re.compile(r'\{\s*"')
MOST_OBJECTS = 200
SCALARS: dict[str, tuple[type, ...]] = {"string": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,)}

CUT_OFF = "the answer was cut off at max_tokens"
ALL_REASONING = "the model spent all of max_tokens on reasoning and gave no answer: raise max_tokens"

Outcome = tuple[Status, str, Any]


def read_reply(reply: Reply, schema: dict[str, Any] | None) -> Answer:
    return Answer(*_outcome(reply, schema), reply.usage, reply.sent, passing=reply.finish == "unavailable")


def _outcome(reply: Reply, schema: dict[str, Any] | None) -> Outcome:
    if reply.finish not in ("stop", "length"):
        return "refused" if reply.finish == "filtered" else "failed", reply.reason, None
    cut = reply.finish == "length"
    text = THINKING_STARTS.split(THINKING_ENDS.split(_storable(reply.text))[-1])[0].strip()
    # DeepSeek-R1's template opens the thought in the prompt, so one that is cut off has neither tag. For a model in
    # this process, our prompt closes it.
    may_be_thinking = "device" not in reply.sent and not THINKING_ENDS.search(reply.text)
    if cut and (not text or (may_be_thinking and THINKING_ALOUD.match(text))):
        return "failed", ALL_REASONING, None
    if not text:
        return "failed", "the answer was empty", None
    if schema is not None:
        return _structured(text, schema, cut)
    if not cut:
        return "done", "", text
    whole_lines = text if reply.text.endswith("\n") else with_line_breaks(text).rpartition("\n")[0].strip()
    return ("partial", CUT_OFF, whole_lines) if whole_lines else ("failed", CUT_OFF, None)


def with_line_breaks(text: str) -> str:
    """A numbered list on one line, with a line for each item. BioGPT's tokenizer has no line break.

    Only the number that comes next starts an item, so "type 2 diabetes" and "stage 3." stay whole.
    """
    if "\n" in text.strip():
        return text
    starts, group, item = [0], 0, 0
    for found in LIST_NUMBER.finditer(text):
        number = int(found[1]), int(found[2] or 0)
        if number in ((group + 1, 0), (group, item + 1)):
            starts.append(found.start())
            group, item = number
    return "\n".join(text[start:end].strip() for start, end in pairwise([*starts, len(text)])).strip()


def _storable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no table can hold."""
    return text.encode(errors="replace").decode()


@dataclass
class _Fit:
    """Fits a value to a schema, and remembers whether anything had to be dropped."""

    lost: bool = False

    def __call__(self, value: Any, schema: dict[str, Any]) -> Any:
        """The value as the schema wants it, or None."""
        kind = schema.get("type")
        if kind == "object":
            return self._object(value, schema) if isinstance(value, dict) else None
        if kind == "array":
            return self._array(value, schema.get("items", {}))
        if kind == "string" and isinstance(value, dict):
            value = value.get("name")
        if isinstance(value, str):
            value = _storable(value)
        if "enum" in schema:
            return next((choice for choice in schema["enum"] if str(choice).lower() == str(value).lower()), None)
        return value if not isinstance(kind, str) or type(value) in SCALARS.get(kind, ()) else None

    def _array(self, value: Any, item_schema: dict[str, Any]) -> list[Any]:
        items = [self(item, item_schema) for item in (value if isinstance(value, list) else [value] if value else [])]
        self.lost |= None in items
        return [item for item in items if item is not None]

    def _object(self, value: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any] | None:
        wanted = schema.get("properties", {})
        given = {key.lower(): item for key, item in value.items()}
        names = {name.lower() for name in wanted}
        if not names & given.keys():
            return None
        # A list under a name that we do not know may be the one that is missing.
        self.lost |= bool(names - given.keys()) and any(given[key] for key in given.keys() - names)
        fitted = {name: self(given.get(name.lower()), inner) for name, inner in wanted.items()}
        return None if any(fitted[name] is None for name in schema.get("required", ())) else fitted


def _structured(text: str, schema: dict[str, Any], cut: bool) -> Outcome:
    readings: dict[str, tuple[dict[str, Any], bool]] = {}
    for found in _objects(text, cut):
        fit = _Fit()
        if (value := fit(found, schema)) is not None:
            readings[json.dumps(value)] = value, fit.lost
    # A model may repeat the empty form from its instructions beside its answer.
    filled = [(value, lost) for value, lost in readings.values() if any(item != [] for item in value.values())]
    if len(filled) > 1:
        return "failed", "the model gave several different answers", None
    if filled:
        value, lost = filled[0]
        reason = CUT_OFF if cut else "part of the answer did not fit the format" if lost else ""
        return "partial" if reason else "done", reason, value
    if readings and not cut and not _has_broken_object(text):
        value, lost = next(iter(readings.values()))
        if not lost:
            return "done", "", value
    return "failed", CUT_OFF if cut else "the answer was not JSON in the format asked for", None


def _objects(text: str, cut: bool) -> Iterator[Any]:
    for start in _object_starts(text):
        found = _whole_object(text, start)
        if found is None and cut:
            try:
                found = from_json(text[start:], allow_partial=True)
            except ValueError:
                continue
        yield found


def _has_broken_object(text: str) -> bool:
    return any(_whole_object(text, start) is None for start in _object_starts(text))


def _object_starts(text: str) -> Iterator[int]:
    return (match.start() for match in islice(OBJECT_STARTS.finditer(text), MOST_OBJECTS))


def _whole_object(text: str, start: int) -> Any:
    try:
        return json.JSONDecoder(strict=False, object_pairs_hook=_joined).raw_decode(text, start)[0]
    except (ValueError, RecursionError):
        return None


def _joined(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An object in which a list that is named twice keeps the items of both."""
    joined: dict[str, Any] = {}
    for key, value in pairs:
        both = isinstance(value, list) and isinstance(joined.get(key), list)
        joined[key] = joined[key] + value if both else value
    return joined
