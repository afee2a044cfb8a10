"""Chooses each token of an answer: the likeliest one that the schema allows."""

import json
import re
from functools import cached_property, lru_cache
from typing import Any

import torch
from llguidance import LLMatcher, LLTokenizer
from llguidance.hf import from_tokenizer

from clin_assets.core.errors import UserError
from clin_assets.ml.causal import CausalLM

JSON_STYLE: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
"""As `json.dumps` writes, so that examples and answers look alike and no tokens go on white space."""
SCHEMAS_KEPT = 64
LAST_TOKENS = 8
"""How far back the pattern that ends an answer is looked for."""
STRING = rb'"(?:[^"\\]|\\.)*"'
OPEN_LIST = re.compile(rb"\[((?:%b, )+)(%b)$" % (STRING, STRING))


class Grammars:
    """One tokenizer's compiled schemas. They hold no model, so they outlast its time in memory."""

    def __init__(self, lm: CausalLM) -> None:
        self.tokenizer = lm.tokenizer
        self.end_tokens = lm.end_tokens
        self._compiled = lru_cache(SCHEMAS_KEPT)(self._compile)

    def matcher(self, schema: dict[str, Any]) -> LLMatcher:
        return self._compiled(json.dumps(schema)).deep_copy()

    def _compile(self, schema: str) -> LLMatcher:
        grammar = LLMatcher.grammar_from_json_schema(schema, overrides=JSON_STYLE)
        matcher = LLMatcher(self.vocabulary, grammar, log_level=0)
        if error := matcher.get_error():
            raise ValueError(f"cannot constrain decoding to this schema: {error}")
        return matcher

    @cached_property
    def vocabulary(self) -> LLTokenizer:
        if not self.tokenizer.is_fast:
            raise UserError("This model has no tokenizer.json, without which its answers cannot be held to a format.")
        return from_tokenizer(self.tokenizer, eos_token=self.end_tokens)


class Draft:
    """An answer while it is being written."""

    def __init__(self, grammars: Grammars, schema: dict[str, Any] | None, cap: int, until: str = "") -> None:
        self.grammars = grammars
        self.matcher = grammars.matcher(schema) if schema else None
        self.cap = cap
        self.until = until
        self.tokens: list[int] = []
        self.complete = False
        self.seconds = 0.0
        self._written = b""
        self._forced: list[int] = []

    @property
    def finished(self) -> bool:
        return self.complete or len(self.tokens) >= self.cap

    @property
    def text(self) -> str:
        if self.matcher:
            return self._written.decode(errors="replace")
        return self.grammars.tokenizer.decode(self.tokens, skip_special_tokens=True)

    def write(self, best: int, logits: torch.Tensor) -> int:
        """Add the next token, given the likeliest one and the scores of all."""
        token = self._constrained(self.matcher, best, logits) if self.matcher else best
        self.tokens.append(token)
        self.complete = token in self.grammars.end_tokens or bool(self.matcher and self.matcher.is_stopped())
        if self.until and re.search(self.until, self.grammars.tokenizer.decode(self.tokens[-LAST_TOKENS:])):
            self.complete = True
        return token

    def _constrained(self, matcher: LLMatcher, best: int, logits: torch.Tensor) -> int:
        vocabulary = self.grammars.vocabulary
        if not self._forced:
            if best >= vocabulary.vocab_size or not matcher.validate_tokens([best]):
                allowed = torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8)[: len(logits)]
                best = int(logits[: len(allowed)].masked_fill(allowed.to(logits.device) == 0, -torch.inf).argmax())
            self._forced = self._way_out_of_a_loop(matcher, vocabulary.decode_bytes([best])) or [best]
        token = self._forced.pop(0)
        matcher.consume_token(token)
        self._written += vocabulary.decode_bytes([token])
        return token

    def _way_out_of_a_loop(self, matcher: LLMatcher, piece: bytes) -> list[int]:
        """Tokens that close a list once it repeats an item. Greedy decoding would go round until the cap."""
        before, quote, _ = piece.partition(b'"')
        found = quote and OPEN_LIST.search(self._written + before + quote)
        if not found or found[2] not in re.findall(STRING, found[1]):
            return []
        for ending in (b'"],', b'"]'):
            tokens = self.grammars.vocabulary.tokenize_bytes(before + ending)
            if matcher.validate_tokens(tokens) == len(tokens):
                return tokens
        return []
