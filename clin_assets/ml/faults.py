"""What a server's error means. Its own words may quote a note, so they are read here and never shown."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Self

from clin_assets.ml.calls import Request

LONGEST_ERROR = 1_000_000
SHORTEST_ECHO = 20

FILTERED = r"content[_ ]?(filter|management|policy)|responsibleai|invalid_prompt|usage polic|safety"
TOO_LONG = (
    r"context[_ ](length|window|size|limit)|maximum context|too (long|large|many tokens)|reduce the length"
    r"|max_model_len|n_ctx|token limit|max_new_tokens. must be"
    r"|exceed.{0,60}(token|length|context|size)|(token|length|context|prompt|input).{0,60}exceed"
)
NO_MODEL = r"model_not_found|(unknown|invalid) model|model.{0,120}(not found|not exist|pinned)"
ALL_REASONING = r"output limit was reached"
"""GPT-5's way to say that it reasoned until the cap."""
WINDOW_FULL = r"context size has been exceeded|kv cache is full|space in the kv cache"
"""llama-server's slots share one window, so calls that each fit it can fail together."""
FORMAT_REFUSED = r"response_format|json[_ ]?schema|grammar"

KEY_REFUSED = "the server refused the key. Check api_key_env and what it holds."
NO_CREDIT = "the account has no credit left, or has reached its own spending limit. See the service's billing page."
SET_UP = {
    r"api[_ -]?key.{0,20}(not valid|invalid|expired)|(invalid|incorrect)[_ ](x-)?api[_ -]?key": KEY_REFUSED,
    r"credit balance|insufficient[_ ](quota|balance|credit|funds)|billing[_ ](hard[_ ]limit|not[_ ]active)"
    r"|enable billing|api usage limits|budget.{0,20}exceeded": NO_CREDIT,
    r"(requests|tokens)perday": "the account's quota for the day is spent. Run again tomorrow, or raise it.",
    r"(no|provide a|not have a|missing|default) chat[_ ]template|chat_template is not set": (
        "the model has no chat template. Serve an instruction-tuned model, or give the server a template, "
        "as with vLLM's --chat-template."
    ),
    r"location is not supported|unsupported_country": "the service is not offered in this country.",
    r"organization must be verified": "the service wants your organization verified before it serves this model.",
}
"""Errors of the account or the set-up, which several services send as a plain HTTP 400, and what to do."""


@dataclass(frozen=True, repr=False)
class Fault:
    status: int
    words: str
    """In lower case, less any echo of the request: a note may well say "temperature"."""
    retry_after: float
    """The seconds that the server asks us to wait."""

    @classmethod
    def of(cls, response: Any, request: Request) -> Self:
        text = response.text[:LONGEST_ERROR]
        try:
            words = " ".join(_strings(json.loads(text)))
        except (ValueError, RecursionError):
            words = text
        for message in request.messages:
            for echo in (message.content, json.dumps(message.content)[1:-1], repr(message.content)[1:-1]):
                words = words.replace(echo, " ") if len(echo) > SHORTEST_ECHO else words
        return cls(response.status_code, words.lower(), _retry_after(response.headers, text))

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.words))

    @property
    def advice(self) -> str | None:
        """What to do, if every other call would meet this error too."""
        if self.status < 400:
            return "the server redirects, and notes never follow. Give its final address."
        for pattern, advice in SET_UP.items():
            if self.says(pattern):
                return advice
        if self.status in (401, 407) or (self.status == 403 and not self.says(FILTERED)):
            return KEY_REFUSED
        if self.status in (404, 405):
            return "nothing is served there. Check that base_url ends as /v1 does, and the model's name."
        return NO_CREDIT if self.status == 402 else None

    @property
    def passing(self) -> bool:
        """Whether the same call may succeed later. llama.cpp also answers 500 to what it will never take."""
        if self.status == 500 and self.says(f"{WINDOW_FULL}|{FORMAT_REFUSED}"):
            return False
        return self.status in (408, 409, 429) or self.status >= 500


def _strings(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key not in ("input", "body", "request", "messages")]
    return [text for item in value for text in _strings(item)] if isinstance(value, list) else [str(value)]


def _retry_after(headers: Mapping[str, str], body: str) -> float:
    """From a header's milliseconds, seconds or date, or from the body, where Gemini gives it."""
    for read in (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
        lambda: float(re.findall(r'(?:"retryDelay":\s*"|(?:retry|try again) in )([\d.]+) ?s', body)[-1]),
    ):
        with suppress(LookupError, ValueError):
            return max(0.0, read())
    return 0.0
