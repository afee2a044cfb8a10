"""Generation by a Hugging Face model in this process."""

import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import GenerationConfig

from clin_assets.core.models import ModelSettings
from clin_assets.ml import attention, resident
from clin_assets.ml.calls import Deliver, Message, Reply, Request, Usage, common_length
from clin_assets.ml.causal import CausalLM
from clin_assets.ml.grammar import Draft, Grammars
from clin_assets.ml.sizes import cached_values

CPU_MEMORY = 2 << 30
"""Bytes for a batch's keys and values on the CPU. A GPU gives half of what it has free."""
REQUESTS_AT_ONCE = 1024
SHORTEST_PREFIX = 16
TOO_LONG = "the prompt does not fit the model's window: use fewer examples, or a model with a larger window"


@dataclass
class _Row:
    position: int
    prompt: list[int]
    draft: Draft


class LocalModel:
    """Borrows the model for each batch of requests, and keeps only what is small."""

    def __init__(self, settings: ModelSettings, window: int, adapter: Path | None) -> None:
        self.settings = settings
        self.window = window
        self.adapter = adapter
        with resident.using(settings, adapter) as lm:
            self.grammars = Grammars(lm)
            self.batch_size = 1 if lm.rescales_positions else settings.concurrency
            self.shares_prefix = not lm.rescales_positions and attention.suits(lm.model)

    def run(self, requests: Sequence[Request], deliver: Deliver) -> None:
        with (
            resident.using(self.settings, self.adapter) as lm,
            attention.installed(lm.model) if self.shares_prefix else nullcontext(),
        ):
            _Decoder(self, lm).run(requests, deliver)


class _Decoder:
    def __init__(self, owner: LocalModel, lm: CausalLM) -> None:
        self.lm = lm
        self.window, self.grammars = owner.window, owner.grammars
        self.batch_size, self.shares_prefix = owner.batch_size, owner.shares_prefix
        self._prefixes: dict[tuple[Message, ...], list[int]] = {}
        self._memory: tuple[tuple[int, ...], attention.KeyValueCache] | None = None

    @torch.inference_mode()
    def run(self, requests: Sequence[Request], deliver: Deliver) -> None:
        for first in range(0, len(requests), REQUESTS_AT_ONCE):
            groups: dict[tuple[int, ...], list[_Row]] = {}
            self._prefixes = {}
            for position, request in enumerate(requests[first : first + REQUESTS_AT_ONCE], first):
                prompt = self.lm.prompt_ids(request.messages)
                cap = request.max_tokens or 1
                if len(prompt) + cap > self.window:
                    deliver(position, Reply("too_long", reason=TOO_LONG, sent={"cap": cap}))
                else:
                    row = _Row(position, prompt, Draft(self.grammars, request.schema, cap, request.until))
                    groups.setdefault(self._prefix(request, prompt), []).append(row)
            for prefix, rows in groups.items():
                rows.sort(key=lambda row: len(row.prompt))
                for row in self._continuous(prefix, rows) if self.shares_prefix else self._padded(rows):
                    deliver(row.position, self._reply(row))

    def _reply(self, row: _Row) -> Reply:
        draft = row.draft
        usage = Usage(len(row.prompt), len(draft.tokens), 0.0, draft.seconds)
        sent = {"cap": draft.cap, "device": self.lm.model.device.type, "dtype": str(self.lm.model.dtype)}
        return Reply("stop" if draft.complete else "length", draft.text, usage=usage, sent=sent)

    def _prefix(self, request: Request, prompt: list[int]) -> tuple[int, ...]:
        """The shared tokens, from this request alone, so that its arithmetic is the same in any company."""
        if not self.shares_prefix:
            return ()
        *earlier, (role, content) = request.messages
        opening = (*earlier, Message(role, content[: request.shared] + "\0"))
        if opening not in self._prefixes:
            self._prefixes[opening] = self.lm.prompt_ids(opening)
        # The last token in common may have merged with the note's first letter in other requests.
        length = common_length(self._prefixes[opening], prompt) - 1
        return tuple(prompt[:length]) if length >= SHORTEST_PREFIX else ()

    def _rows_that_fit(self, length: int) -> int:
        model = self.lm.model
        row_bytes = cached_values(model.config.get_text_config()) * model.dtype.itemsize * length
        if model.device.type == "cuda":
            torch.cuda.empty_cache()
        room = torch.cuda.mem_get_info(model.device)[0] // 2 if model.device.type == "cuda" else CPU_MEMORY
        return max(1, min(self.batch_size, room // row_bytes))

    def _continuous(self, prefix: tuple[int, ...], waiting: list[_Row]) -> Iterator[_Row]:
        """Decode many rows a step. When one ends, the next that waits takes its place."""
        clock = _Clock()
        if not self._memory or self._memory[0] != prefix:
            self._memory = prefix, attention.KeyValueCache(self.lm.model, list(prefix))
        memory = self._memory[1]
        clock.charge(waiting)
        active: list[_Row] = []
        size = 0
        while waiting or active:
            if not active:
                length = max(len(row.prompt) - len(prefix) + row.draft.cap for row in waiting)
                size = min(self._rows_that_fit(length), len(waiting))
                memory.clear(size)
            if waiting and len(active) < size:
                active.append(waiting.pop())
                stepped, logits = active[-1:], memory.add(active[-1].prompt[len(prefix) :])[None]
            else:
                stepped, logits = active, memory.step([row.draft.tokens[-1] for row in active])
            for row, best, scores in zip(stepped, logits.argmax(-1).tolist(), logits, strict=True):
                row.draft.write(best, scores)
            clock.charge(stepped)
            for index in reversed(range(len(active))):
                if active[index].draft.finished:
                    yield active[index]
                    memory.remove(index)
                    active[index] = active[-1]
                    active.pop()
        memory.clear(0)

    def _padded(self, waiting: list[_Row]) -> Iterator[_Row]:
        """Any other architecture, in padded batches through its own `generate`."""
        self.lm.model.generation_config = GenerationConfig(eos_token_id=self.lm.end_tokens)
        while waiting:
            longest = len(waiting[-1].prompt)
            cap = min(max(row.draft.cap for row in waiting), self.window - longest)
            size = self._rows_that_fit(4 * (longest + cap))
            rows = [waiting.pop()]
            while waiting and len(rows) < size and waiting[-1].draft.cap <= cap:
                rows.append(waiting.pop())
            self._generate(rows, cap)
            yield from rows

    def _generate(self, rows: list[_Row], cap: int) -> None:
        model, end, clock = self.lm.model, self.lm.end_tokens[0], _Clock()

        def choose(_: Any, logits: torch.Tensor) -> torch.Tensor:
            only = torch.full_like(logits, -torch.inf)
            for index, row in enumerate(rows):
                draft = row.draft
                only[index, end if draft.finished else draft.write(int(logits[index].argmax()), logits[index])] = 0
            return only

        gaps = [len(rows[0].prompt) - len(row.prompt) for row in rows]
        ids = [[end] * gap + row.prompt for gap, row in zip(gaps, rows, strict=True)]
        mask = [[0] * gap + [1] * len(row.prompt) for gap, row in zip(gaps, rows, strict=True)]
        model.generate(
            input_ids=torch.tensor(ids, device=model.device),
            attention_mask=torch.tensor(mask, device=model.device),
            logits_processor=[choose],
            max_new_tokens=cap,
            pad_token_id=end,
        )
        clock.charge(rows)


class _Clock:
    def __init__(self) -> None:
        self.last = time.perf_counter()

    def charge(self, rows: Sequence[_Row]) -> None:
        """Share the time since the last charge among `rows`."""
        started, self.last = self.last, time.perf_counter()
        for row in rows:
            row.draft.seconds += (self.last - started) / len(rows)
