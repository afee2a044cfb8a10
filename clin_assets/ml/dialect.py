"""How OpenAI-compatible servers differ: in what they accept, how they say no, and what they silently leave out."""

import json
import re
from collections.abc import Set
from typing import Any

from clin_assets.core.models import CAP_FIELDS, ModelSettings
from clin_assets.ml.calls import Request, without_system

IGNORES_CAP = "a single cap on tokens"

FILTERED = re.compile(r"content[_ ]?(filter|management|policy)|responsibleai|invalid_prompt|usage polic|safety")
TOO_LONG = re.compile(
    r"context[_ ](length|window|size|limit)|maximum context|too (long|large|many tokens)|reduce the length"
    r"|max_model_len|n_ctx|token limit|exceed|max_new_tokens. must be"
)
NO_MODEL = re.compile(r"model_not_found|(unknown|invalid) model|model.{0,120}(not found|not exist|pinned)")
COMPLAINTS = {
    "max_tokens": r"max_tokens",
    "max_completion_tokens": r"max_completion_tokens",
    "temperature": r"temperature",
    "seed": r"\bseed\b",
    "json_schema": r"response_format|schema|structured output|grammar|guided",
    "json_object": r"response_format|json_object|json mode",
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


def complaint(error: str, request: Request) -> str:
    """The server's own words in lower case, less any echo of the request: a note may well say "temperature"."""
    try:
        words = " ".join(_strings(json.loads(error)))
    except (ValueError, RecursionError):
        words = error
    for message in request.messages:
        for echo in (message.content, json.dumps(message.content)[1:-1], repr(message.content)[1:-1]):
            words = words.replace(echo, " ") if len(echo) > 20 else words
    return words.lower()


def _strings(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key not in ("input", "body", "request", "messages")]
    return [text for item in value for text in _strings(item)] if isinstance(value, list) else [str(value)]


def refused_part(words: str, body: dict[str, Any]) -> str | None:
    """The part of `body` that a complaint is about: of those that it names, the first."""
    sent = describe(body)
    present = {*body, sent["format"], "system" if sent["system"] else None}
    named = {
        part: match.start() for part in present & COMPLAINTS.keys() if (match := re.search(COMPLAINTS[part], words))
    }
    return min(named, key=named.__getitem__, default=None)


def was_truncated(request: Request, tokens_read: int) -> bool:
    """Whether a server that reports reading so many tokens cannot have read the whole prompt."""
    words = [word for message in request.messages for word in message.content.split()]
    letters = sum(min(len(word), 12) + 1 for word in words)
    # No tokenizer packs words this tightly. A count that stops at a power of two is suspect far sooner.
    at_a_limit = any(abs(tokens_read - 2**power) <= 8 for power in range(10, 21))
    fewest = letters / 4 if at_a_limit else max(0.9 * len(words), letters / 7)
    return 256 <= tokens_read < fewest
