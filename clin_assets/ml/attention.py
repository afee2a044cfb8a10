"""Attention for a batch whose prompts begin alike: the shared keys are stored once, and read once a step.

Attention over two runs of keys is the mean of the attention over each, weighted by its share of the softmax.
So the prefix and each row's own tokens are attended to apart, and then joined.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import AttentionInterface

NAME = "shared_prefix"
STRIDE = 64
"""Lengths are rounded up to this, which keeps kernels on one path whatever else is in the batch."""
FEWEST_QUERIES = 8

Pair = tuple[Tensor, Tensor]


@torch.inference_mode()
def install(model: Any) -> bool:
    """Replace the model's attention, if it is the plain causal kind in every layer, and say whether it was."""
    config = model.config.get_text_config()
    unusual = ("sliding_window", "attention_chunk_size", "attn_logit_softcapping", "kv_lora_rank", "alibi")
    if (
        not (model._supports_attention_backend and model._supports_sdpa)
        or set(getattr(config, "layer_types", None) or ()) - {"full_attention"}
        or any(getattr(config, name, None) for name in unusual)
    ):
        return False
    # A state that is kept outside attention, as in a recurrent layer, shows only in the logits.
    tokens, original = list(range(40, 48)), config._attn_implementation
    expected = model(input_ids=torch.tensor([tokens], device=model.device), use_cache=False).logits[0, -1].float()
    model.set_attn_implementation(NAME)
    memory = Memory(model, tokens[:4])
    memory.reserve(1, 4)
    memory.add(tokens[4:-1])
    same = bool((memory.step(tokens[-1:])[0] - expected).std() <= 0.1 * expected.std())
    if not same:
        model.set_attn_implementation(original)
    return same


class Memory:
    """The keys and values of one prefix, and of the rows that continue it."""

    def __init__(self, model: Any, prefix: list[int]) -> None:
        self.model = model
        self.offset = 0
        self.lengths: list[int] = []
        self._prefix: dict[Any, Pair] = {}
        self._rows: dict[Any, Pair] = {}
        self._fresh: dict[Any, Pair] = {}
        self._step: Pair | None = None
        if prefix:
            self._read(prefix)
            self._prefix, self._fresh, self.offset = self._fresh, {}, len(prefix)

    def reserve(self, rows: int, length: int) -> None:
        """Make room for `rows` rows of up to `length` tokens after the prefix."""
        self._shape, self._rows, self.lengths = (rows, _rounded(length)), {}, []

    def add(self, tokens: list[int]) -> Tensor:
        """Start a row with the rest of its prompt, and return the logits of its first token."""
        logits = self._read(tokens)
        for layer, fresh in self._fresh.items():
            if layer not in self._rows:
                _, heads, _, size = fresh[0].shape
                shape = (self._shape[0], heads, self._shape[1], size)
                self._rows[layer] = fresh[0].new_zeros(shape), fresh[1].new_zeros(shape)
            for stored, new in zip(self._rows[layer], fresh, strict=True):
                stored[len(self.lengths), :, : len(tokens)] = new[0]
        self._fresh = {}
        self.lengths.append(len(tokens))
        return logits[0]

    def remove(self, row: int) -> None:
        """Drop a row. The last one takes its place."""
        length = self.lengths.pop()
        if row < len(self.lengths):
            self.lengths[row] = length
            for pair in self._rows.values():
                for stored in pair:
                    stored[row, :, :length] = stored[len(self.lengths), :, :length]

    def step(self, tokens: list[int]) -> Tensor:
        """Give each row one more token, and return the logits of the next."""
        device = self.model.device
        places = torch.tensor(self.lengths, device=device)
        unseen = torch.arange(_rounded(max(self.lengths) + 1), device=device) > places[:, None]
        mask = torch.zeros(unseen.shape, dtype=self.model.dtype, device=device).masked_fill(unseen, -torch.inf)
        self._step = places, mask[:, None, None]
        self.lengths = [length + 1 for length in self.lengths]
        return self._forward(torch.tensor(tokens, device=device)[:, None], places[:, None])

    def _read(self, tokens: list[int]) -> Tensor:
        self._step = None
        ids = torch.tensor([tokens], device=self.model.device)
        return self._forward(ids, torch.arange(len(tokens), device=ids.device)[None])

    def _forward(self, ids: Tensor, places: Tensor) -> Tensor:
        inputs = {"input_ids": ids, "position_ids": places + self.offset}
        return self.model(**inputs, use_cache=False, logits_to_keep=1, memory=self).logits[:, -1]

    def attend(self, layer: Any, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
        rows, heads, length, size = query.shape
        groups = key.shape[1]
        if self._step is None:
            self._fresh[layer] = key, value
            key, value = (tensor.repeat_interleave(heads // groups, dim=1) for tensor in (key, value))
            output, weight = _attention(query, key, value, scale, causal=True)
        else:
            places, mask = self._step
            for stored, new in zip(self._rows[layer], (key, value), strict=True):
                stored[torch.arange(rows, device=places.device), :, places] = new[:, :, 0]
            key, value = (stored[:rows, :, : mask.shape[-1]] for stored in self._rows[layer])
            output, weight = _attention(query.reshape(rows, groups, -1, size), key, value, scale, mask=mask)
        output = output.reshape(query.shape)
        if self._prefix:
            # Every query that shares a key head, from whichever row, joins one product with the prefix.
            queries = query.transpose(0, 1).reshape(1, groups, -1, size)
            count = queries.shape[2]
            shared, share = _attention(
                pad(queries, (0, 0, 0, max(FEWEST_QUERIES - count, 0))), *self._prefix[layer], scale
            )
            shared, share = (
                it[:, :, :count].reshape(heads, rows, length, -1).transpose(0, 1) for it in (shared, share)
            )
            share = torch.stack([weight.reshape(share.shape), share], dim=-1).softmax(-1)[..., 1]
            output = torch.lerp(output.float(), shared.float(), share).to(query.dtype)
        return output.transpose(1, 2).contiguous()


def _attention(
    query: Tensor, key: Tensor, value: Tensor, scale: float | None, causal: bool = False, mask: Tensor | None = None
) -> Pair:
    """Attention and the log of each softmax's sum, which the public function computes and does not return."""
    if query.is_cuda:
        bias = None if mask is None else mask.expand(*query.shape[:3], -1)
        kernel = torch.ops.aten._scaled_dot_product_efficient_attention
        output, weight, *_ = kernel(query, key, value, bias, True, is_causal=causal, scale=scale)
        return output, weight[..., : query.shape[2]]
    kernel = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    return kernel(query, key, value, is_causal=causal, attn_mask=mask, scale=scale)


def _rounded(length: int) -> int:
    return -(-length // STRIDE) * STRIDE


def _layer_attention(
    layer: Any, query: Tensor, key: Tensor, value: Tensor, *_: Any, memory: Memory, **options: Any
) -> tuple[Tensor, None]:
    return memory.attend(layer, query, key, value, options.get("scaling")), None


AttentionInterface.register(NAME, _layer_attention)
