"""Attention for a batch whose prompts begin alike: the shared keys are stored once, and read once a step."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import AttentionInterface

NAME = "shared_prefix"
STRIDE = 64
"""Rows grow by this many tokens at a time, so that they stay contiguous and are seldom copied."""
QUERIES_AT_ONCE = 64
LARGEST_ROUGH_SCORE = 32
"""bfloat16 keeps three digits. A layer with larger scores, as Qwen's first has, computes them in float32."""

Pair = tuple[Tensor, Tensor]


@torch.inference_mode()
def suits(model: Any) -> bool:
    """Whether the model's attention is the plain causal kind in every layer, and so can be replaced by ours."""
    config = model.config.get_text_config()
    unusual = ("sliding_window", "attention_chunk_size", "attn_logit_softcapping", "kv_lora_rank", "alibi")
    if (
        not model.is_backend_compatible()
        or model.get_correct_attn_implementation(None) != "sdpa"
        or len({parameter.device for parameter in model.parameters()}) > 1
        or set(getattr(config, "layer_types", None) or ()) - {"full_attention"}
        or any(getattr(config, name, None) for name in unusual)
    ):
        return False
    # A state that is kept outside attention, as in a recurrent layer, shows only in the logits.
    tokens = list(range(40, 48))
    expected = model(input_ids=torch.tensor([tokens], device=model.device), use_cache=False).logits[0, -1].float()
    with installed(model):
        memory = KeyValueCache(model, tokens[:4])
        memory.clear(1)
        memory.add(tokens[4:-1])
        return bool((memory.step(tokens[-1:])[0] - expected).std() <= 0.1 * expected.std())


@contextmanager
def installed(model: Any) -> Iterator[None]:
    """Our attention in place of a model's own, for as long as a `KeyValueCache` drives it."""
    model.set_attn_implementation(NAME)
    try:
        yield
    finally:
        model.set_attn_implementation("sdpa")


class KeyValueCache:
    """The keys and values of one prefix, and of the rows that continue it, for each layer."""

    def __init__(self, model: Any, prefix: list[int]) -> None:
        self.model = model
        self._offset = 0
        self._prefix: dict[Any, Pair] = {}
        self._fresh: dict[Any, Pair] = {}
        self._step: Pair | None = None
        self.clear(0)
        if prefix:
            self._read(prefix)
            self._prefix, self._fresh, self._offset = self._fresh, {}, len(prefix)

    def clear(self, capacity: int) -> None:
        """Drop every row, and allow up to `capacity` new ones."""
        self._capacity, self._width = capacity, 0
        self._rows: dict[Any, Pair] = {}
        self._lengths: list[int] = []

    def add(self, tokens: list[int]) -> Tensor:
        """Start a row with the rest of its prompt, and return the logits of its first token."""
        logits, row = self._read(tokens), len(self._lengths)
        if not self._rows:
            for layer, (key, _) in self._fresh.items():
                empty = key.new_zeros(self._capacity, key.shape[1], 0, key.shape[3])
                self._rows[layer] = empty, empty
        self._lengths.append(len(tokens))
        self._resize()
        for layer, fresh in self._fresh.items():
            for stored, new in zip(self._rows[layer], fresh, strict=True):
                stored[row, :, : len(tokens)] = new[0]
        self._fresh = {}
        return logits[0]

    def remove(self, row: int) -> None:
        """Drop a row. The last one takes its place."""
        length = self._lengths.pop()
        if row < len(self._lengths):
            self._lengths[row] = length
            for pair in self._rows.values():
                for stored in pair:
                    stored[row] = stored[len(self._lengths)]

    def step(self, tokens: list[int]) -> Tensor:
        """Give each row one more token, and return the logits of the next."""
        device = self.model.device
        places = torch.tensor(self._lengths, device=device)
        self._lengths = [length + 1 for length in self._lengths]
        self._resize()
        self._step = places, (torch.arange(self._width, device=device) > places[:, None])[:, None, None, None]
        return self._forward(torch.tensor(tokens, device=device)[:, None], places[:, None])

    def _resize(self) -> None:
        needed = max(self._lengths)
        if not needed <= self._width < needed + 2 * STRIDE:
            change = (0, 0, 0, -(-needed // STRIDE) * STRIDE - self._width)
            self._width += change[-1]
            for layer, (keys, values) in self._rows.items():
                self._rows[layer] = pad(keys, change), pad(values, change)

    def _read(self, tokens: list[int]) -> Tensor:
        self._step = None
        ids = torch.tensor([tokens], device=self.model.device)
        return self._forward(ids, torch.arange(len(tokens), device=ids.device)[None])

    def _forward(self, ids: Tensor, places: Tensor) -> Tensor:
        inputs = {"input_ids": ids, "position_ids": places + self._offset}
        return self.model(**inputs, use_cache=False, logits_to_keep=1, memory=self).logits[:, -1].float()

    def attend(self, layer: Any, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        rows, heads, length, size = query.shape
        query = (query * scale).reshape(rows, key.shape[1], -1, length, size)
        if not hasattr(layer, "score_type"):
            largest = (query.flatten(2, 3) @ key.mT).abs().max()
            layer.score_type = torch.float32 if largest > LARGEST_ROUGH_SCORE else query.dtype
        if self._step is None:
            self._fresh[layer] = key.contiguous(), value.contiguous()
            places, blocks = torch.arange(length, device=query.device), []
            for start in range(0, length, QUERIES_AT_ONCE):
                block, seen = slice(start, start + QUERIES_AT_ONCE), slice(start + QUERIES_AT_ONCE)
                future = places[seen] > places[block, None]
                blocks.append(self._mix(layer, query[..., block, :], key[:, :, seen], value[:, :, seen], future))
            output = torch.cat(blocks, dim=3)
        else:
            places, unused = self._step
            for stored, new in zip(self._rows[layer], (key, value), strict=True):
                stored[torch.arange(rows, device=places.device), :, places] = new[:, :, 0]
            keys, values = self._rows[layer]
            output = self._mix(layer, query, keys[:rows], values[:rows], unused)
        return output.reshape(rows, heads, length, size).transpose(1, 2).contiguous()

    def _mix(self, layer: Any, query: Tensor, keys: Tensor, values: Tensor, hidden: Tensor) -> Tensor:
        """Attend to the prefix and to each row's own keys. `query` is rows, key heads, their heads, tokens, size."""
        shape, query = query.shape, query.flatten(2, 3).to(layer.score_type)
        scores = query @ keys.to(query.dtype).mT
        scores.view(*shape[:4], -1).add_(torch.where(hidden, -torch.inf, 0.0).to(scores.dtype))
        if not self._prefix:
            return (scores.softmax(-1).to(values.dtype) @ values).view(shape)
        shared_keys, shared_values = self._prefix[layer]
        scores = torch.cat([_times_shared(query, shared_keys.to(query.dtype).mT), scores], dim=-1)
        shared, own = scores.softmax(-1).to(values.dtype).tensor_split([self._offset], dim=-1)
        return (_times_shared(shared, shared_values) + own @ values).view(shape)


def _times_shared(each: Tensor, shared: Tensor) -> Tensor:
    """`each @ shared` as one product for all rows. Broadcasting would copy `shared` for every row."""
    rows, heads, count, _ = each.shape
    product = each.transpose(0, 1).reshape(heads, rows * count, -1) @ shared[0]
    return product.view(heads, rows, count, -1).transpose(0, 1)


def _layer_attention(
    layer: Any, query: Tensor, key: Tensor, value: Tensor, *_: Any, memory: KeyValueCache, **options: Any
) -> tuple[Tensor, None]:
    return memory.attend(layer, query, key, value, options.get("scaling") or query.shape[-1] ** -0.5), None


AttentionInterface.register(NAME, _layer_attention)
