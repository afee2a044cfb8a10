"""A local model's memory and speed, by arithmetic on its configuration. No weights are loaded or downloaded."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
import transformers

from clin_assets.core.errors import UserError
from clin_assets.core.models import ModelSettings
from clin_assets.ml import hardware
from clin_assets.ml.hub import model_config

FOUR_BIT_BYTES = 0.5625
"""Half a byte for a weight, and a scale of four bytes for every 64."""
TRAINED_BYTES = 16
"""A trained weight, its gradient and AdamW's two moments, each in float32."""
ACTIVATIONS = 17
"""The values that a layer keeps for the backward pass, for each token and hidden unit."""
OPERATIONS = {"cuda": 100e12, "mps": 5e12, "cpu": 70e9}
"""In a second, and for the CPU on each core. The GPU's is a third of an A100's peak."""
BANDWIDTH = {"cuda": 1e12, "mps": 100e9, "cpu": 10e9}
"""Bytes of weights read in a second, which bounds decoding."""
USUAL_BATCH = 16


@dataclass(frozen=True)
class Size:
    parameters: int
    embeddings: int
    """The parameters of the input and output embeddings, which are never in 4 bits."""
    width: int
    layers: int
    cached_values: int
    """The keys and values that decoding keeps for a token."""
    projections: int
    """The inputs and outputs of all attention projections. A LoRA adapter has `rank` weights for each."""
    device: str
    itemsize: int
    four_bit: bool

    @classmethod
    def of(cls, settings: ModelSettings, generates: bool = True) -> Self:
        model, device = _skeleton(settings.name, generates), hardware.chosen_device(settings.device)
        config = model.config.get_text_config()
        ends = [model.get_input_embeddings(), model.get_output_embeddings()]
        return cls(
            sum(parameter.numel() for parameter in model.parameters()),
            sum(weight.numel() for weight in {layer.weight for layer in ends if layer is not None}),
            config.hidden_size,
            config.num_hidden_layers,
            cached_values(config),
            sum(sum(layer.weight.shape) for layer in attention_projections(model).values()),
            device.type,
            hardware.chosen_dtype(settings.precision, device).itemsize,
            settings.four_bit,
        )

    @property
    def weight_bytes(self) -> float:
        each = FOUR_BIT_BYTES if self.four_bit else self.itemsize
        return self.embeddings * self.itemsize + (self.parameters - self.embeddings) * each

    def reading_bytes(self, tokens: float) -> float:
        """With one prompt. Batches take what is free beyond that."""
        return self.weight_bytes + tokens * (self.cached_values + ACTIVATIONS * self.width) * self.itemsize

    def training_bytes(self, trained: int, tokens: float) -> float:
        # A GPU keeps each layer's input, and computes one layer again at a time.
        kept = ACTIVATIONS * self.layers if self.device == "cpu" else ACTIVATIONS + self.layers
        return self.weight_bytes + trained * TRAINED_BYTES + tokens * self.width * kept * self.itemsize

    def seconds(self, read: float = 0, written: float = 0, trained: float = 0) -> float:
        """For so many tokens. A token takes two operations for each weight, and three times that in training."""
        cores = int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1) if self.device == "cpu" else 1
        operations = 2 * (self.parameters - self.embeddings) * (read + written + 3 * trained)
        waiting = written * self.weight_bytes / BANDWIDTH[self.device] / USUAL_BATCH
        return operations / (OPERATIONS[self.device] * cores) + waiting


def cached_values(config: Any) -> int:
    heads = getattr(config, "num_attention_heads", 1)
    head_width = getattr(config, "head_dim", None) or config.hidden_size // heads
    return 2 * config.num_hidden_layers * (getattr(config, "num_key_value_heads", None) or heads) * head_width


def attention_projections(model: Any) -> dict[str, Any]:
    return {
        name: module
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.Linear | transformers.Conv1D)
        and any(word in name.lower() for word in ("attn", "attention"))
    }


def _skeleton(name: str | Path, generates: bool) -> Any:
    """The model with no memory behind its weights."""
    fields = model_config(name)
    loader = transformers.AutoModelForCausalLM if generates else transformers.AutoModel
    try:
        config = transformers.AutoConfig.for_model(fields.pop("model_type", "bert"), **fields)
        with torch.device("meta"):
            return loader.from_config(config, trust_remote_code=False)
    except ValueError as error:
        raise UserError(f"'{name}' cannot be loaded by {loader.__name__}: {str(error).splitlines()[0]}") from None
