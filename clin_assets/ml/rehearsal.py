"""A language model that only counts what it would be asked. It sends nothing, loads no weights and stores nothing."""

import json
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from clin_assets.core.errors import UserError
from clin_assets.core.files import fingerprint
from clin_assets.core.models import ModelSettings
from clin_assets.ml.calls import CHARACTERS_PER_TOKEN, Reply, Request
from clin_assets.ml.hub import folder_here
from clin_assets.ml.llm import LLM
from clin_assets.ml.spending import USUAL_ANSWER_TOKENS

TEXTS_TO_MEASURE = 20


@dataclass
class Calls:
    new: int = 0
    cached: int = 0
    input_tokens: float = 0
    output_tokens: float = 0
    most_output_tokens: float = 0
    """If every answer ran to its cap."""
    longest: float = 0


class RehearsedLLM(LLM):
    def __init__(self, name: str, settings: ModelSettings, cache: Path, kept: Path) -> None:
        super().__init__(name, settings, cache, restricted=False, kept=kept)
        self.calls = Calls()
        self._seen: set[str] = set()
        self._tuning = ""
        self._measured: list[tuple[int, int]] = []

    def tuned(self, key: str) -> Self:
        """This model with the adapter that `key` stands for. Its calls count with this one's."""
        twin = copy(self)
        twin._tuning = key
        return twin

    def tokens(self, text: str) -> float:
        """At the rate of the first few texts if the tokenizer is here, which is far quicker than counting them all."""
        if not self._tokenizer:
            return len(text) / CHARACTERS_PER_TOKEN
        if len(self._measured) < TEXTS_TO_MEASURE:
            self._measured.append((len(self._tokenizer.encode(text)), len(text)))
        tokens, letters = map(sum, zip(*self._measured, strict=True))
        return len(text) * tokens / max(letters, 1)

    def count(self, new: int, tokens: float, cap: int) -> None:
        """Add `new` calls, each with a prompt of so many tokens."""
        self.calls.new += new
        self.calls.input_tokens += new * tokens
        self.calls.output_tokens += new * min(cap, USUAL_ANSWER_TOKENS)
        self.calls.most_output_tokens += new * cap
        self.calls.longest = max(self.calls.longest, tokens + cap)

    @cached_property
    def window(self) -> int | None:
        with suppress(UserError):
            return super().window
        return self.settings.context_window

    @cached_property
    def is_here(self) -> bool:
        return bool(self.settings.base_url or folder_here(self.settings.name))

    @cached_property
    def _tokenizer(self) -> Any:
        if self.settings.base_url or not self.is_here:
            return None
        from transformers import AutoTokenizer

        from clin_assets.ml.causal import load_pretrained

        return load_pretrained(AutoTokenizer, self.settings.name)

    @cached_property
    def _identity(self) -> str:
        return super()._identity if self.is_here else ""

    def _key(self, request: Request) -> str:
        return fingerprint(super()._key(request), self._tuning) if self._tuning else super()._key(request)

    def _replies(self, requests: Sequence[Request]) -> list[Reply]:
        keys, replies, missing = self._look_up(requests)
        self.calls.cached += sum(key not in self._seen and it.finish != "too_long" for key, it in replies.items())
        for key, request in missing.items():
            tokens, cap = self.tokens(request.text), request.max_tokens or 0
            if self.window and tokens + cap > self.window:
                replies[key] = Reply("too_long", sent={"cap": cap})
                continue
            replies[key] = Reply("stop", json.dumps(_instance(request.schema)) if request.schema else "1. term")
            if key not in self._seen:
                self.count(1, tokens, cap)
        self._seen.update(keys)
        return [replies[key] for key in keys]


def _instance(schema: dict[str, Any]) -> Any:
    """An answer in the right form, so that a method goes on to its next call."""
    if "enum" in schema:
        return schema["enum"][0]
    if "properties" in schema:
        return {name: _instance(inner) for name, inner in schema["properties"].items()}
    if "items" in schema:
        return [_instance(schema["items"])] * schema.get("minItems", 1)
    return "term" if schema.get("type") == "string" else 1
