"""How OpenAI-compatible servers differ in what they accept."""

import re
from collections.abc import Set
from typing import Any

from clin_assets.core.models import CAP_FIELDS, ModelSettings
from clin_assets.ml.calls import Request, without_system

IGNORES_CAP = "a single cap on tokens"

COMPLAINTS = {
    "max_tokens": r"max_tokens",
    "max_completion_tokens": r"max_completion_tokens",
    "temperature": r"temperature",
    "seed": r"\bseed\b",
    "json_schema": r"response_format|schema|structured output|grammar|guided",
    "json_object": r"response_format|json_object|json mode|grammar",
    "system": r"\bsystem\b|developer instruction|roles must alternate",
}
"""What a server may refuse, and the words that give it away."""
LOCAL_KEYWORDS = {"maxItems", "minItems", "maxLength", "minLength", "minimum", "maximum", "pattern"}
"""Limits that keep a small local model from running on. A server's strict mode may refuse them."""


def request_body(request: Request, settings: ModelSettings, quirks: Set[str]) -> dict[str, Any]:
    """What to send to a server that is known to refuse or ignore the things in `quirks`."""
    messages = without_system(request.messages) if "system" in quirks else request.messages
    caps = CAP_FIELDS if quirks & {"max_tokens", IGNORES_CAP} else CAP_FIELDS[:1]
    fields: dict[str, Any] = {"temperature": 0, "seed": 42} | dict.fromkeys(caps, request.max_tokens)
    body = {field: value for field, value in fields.items() if field not in quirks}
    if request.schema and "json_schema" not in quirks:
        schema = {"name": "answer", "strict": True, "schema": _portable(request.schema)}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    elif request.schema and "json_object" not in quirks:
        body["response_format"] = {"type": "json_object"}
    return (
        {"model": settings.name, "messages": [message._asdict() for message in messages]} | body | settings.parameters
    )


def _portable(schema: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in schema.items() if key not in LOCAL_KEYWORDS}
    if "items" in kept:
        kept["items"] = _portable(kept["items"])
    if "properties" in kept:
        kept["properties"] = {name: _portable(inner) for name, inner in kept["properties"].items()}
    return kept


def describe(body: dict[str, Any]) -> dict[str, Any]:
    """A record of what was sent, with no note text."""
    return {key: value for key, value in body.items() if key not in ("messages", "response_format")} | {
        "format": body.get("response_format", {}).get("type"),
        "system": body["messages"][0]["role"] == "system",
    }


def refused_part(words: str, body: dict[str, Any]) -> str | None:
    """The part of `body` that a complaint is about: of those that it names, the first."""
    sent = describe(body)
    present = {*body, sent["format"], "system" if sent["system"] else None}
    named = {
        part: match.start() for part in present & COMPLAINTS.keys() if (match := re.search(COMPLAINTS[part], words))
    }
    return min(named, key=named.__getitem__, default=None)
