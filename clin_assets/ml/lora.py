"""LoRA adapters: attaching, saving and loading."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import peft
import torch
from peft.tuners.tuners_utils import BaseTunerLayer
from safetensors.torch import load_file, save_file
from transformers import AutoTokenizer
from transformers.pytorch_utils import Conv1D

from clin_assets.core.errors import UserError
from clin_assets.core.files import atomic, fingerprint
from clin_assets.ml.adapters import ARRAYS, HISTORY
from clin_assets.ml.causal import CausalLM, load_pretrained
from clin_assets.ml.sizes import attention_projections

WEIGHTS, CONFIG, BASE = "adapter_model.safetensors", "adapter_config.json", "base_model.json"
SAMPLED_WEIGHTS = 256


@dataclass(frozen=True)
class Lora:
    rank: int = 64
    alpha: int = 16
    dropout: float = 0.05


def attach(lm: CausalLM, lora: Lora, seed: int = 42) -> list[torch.nn.Parameter]:
    """Add a new adapter to the attention projections, in place, and return its parameters. The rest is frozen."""
    projections = attention_projections(lm.model)
    if not projections:
        raise UserError(f"A {lm.model.config.model_type} model has no attention projections for LoRA to tune.")
    config = peft.LoraConfig(
        r=lora.rank,
        lora_alpha=lora.alpha,
        lora_dropout=lora.dropout,
        target_modules=list(projections),
        fan_in_fan_out=any(isinstance(module, Conv1D) for module in projections.values()),
        task_type="CAUSAL_LM",
    )
    if lm.model.device.type != "cpu":
        # A 7B model's activations for 4,096 tokens would not fit beside it on a 40 GB card.
        lm.model.gradient_checkpointing_enable({"use_reentrant": False})
    torch.manual_seed(seed)
    return _inject(lm, config)


def _inject(lm: CausalLM, config: Any) -> list[torch.nn.Parameter]:
    peft.inject_adapter_in_model(config, lm.model)
    lm.model.eval()
    parameters = [parameter for name, parameter in lm.model.named_parameters() if "lora_" in name]
    for parameter in parameters:
        # Small updates vanish in bfloat16, so the adapter stays in float32 and is never merged into the weights.
        parameter.data = parameter.data.float()
        parameter.requires_grad_()
    return parameters


def detach(lm: CausalLM) -> None:
    """Take the adapter out again, leaving the model as it was loaded."""
    for name, module in list(lm.model.named_modules()):
        if isinstance(module, BaseTunerLayer):
            lm.model.set_submodule(name, module.get_base_layer())
    del lm.model.peft_config


def _weights(lm: CausalLM) -> dict[str, torch.Tensor]:
    """The adapter's tensors, under the names that PEFT's own loader expects."""
    return {
        f"base_model.model.{name.replace('.default.', '.')}": parameter.data
        for name, parameter in lm.model.named_parameters()
        if "lora_" in name
    }


def _base(lm: CausalLM) -> dict[str, Any]:
    """Enough to tell one base model from another, under any name."""
    rows = lm.model.get_input_embeddings().weight[:SAMPLED_WEIGHTS].detach()
    return {
        "architecture": lm.model.config.model_type,
        "weights": fingerprint(rows.bfloat16().tolist()),
        "sample": rows[:, 0].tolist(),
    }


def _same_base(saved: dict[str, Any], here: dict[str, Any]) -> bool:
    """The hash holds between float32 and bfloat16. float16 rounds otherwise, so there the sample has to be close."""
    theirs, ours = torch.tensor(saved.get("sample", [])), torch.tensor(here["sample"])
    close = theirs.shape == ours.shape and torch.allclose(theirs, ours, rtol=0.01, atol=1e-6)
    return saved["architecture"] == here["architecture"] and (saved["weights"] == here["weights"] or close)


def save(lm: CausalLM, folder: Path) -> None:
    """Write the adapter in PEFT's format, with the tokenizer. `folder` is replaced."""
    with atomic(folder) as draft:
        lm.tokenizer.save_pretrained(draft)
        config = lm.model.peft_config["default"].to_dict() | {"base_model_name_or_path": None}
        (draft / CONFIG).write_text(json.dumps(config, default=sorted, indent=2))
        (draft / BASE).write_text(json.dumps(_base(lm)))
        save_file(_weights(lm), draft / WEIGHTS)


def keep(lm: CausalLM, folder: Path, history: pd.DataFrame, **arrays: np.ndarray) -> None:
    """Save a tuned adapter at its `adapter_folder`, beside its loss history and whatever was trained with it."""
    with atomic(folder.parent) as draft:
        save(lm, draft / folder.name)
        history.to_parquet(draft / HISTORY, index=False)
        np.savez(draft / ARRAYS, allow_pickle=False, **arrays)


def load(lm: CausalLM, folder: Path) -> None:
    """Add a saved adapter in place. One that was made for another model is an error, never a silent no-op."""
    if missing := [name for name in (WEIGHTS, CONFIG, BASE) if not (folder / name).exists()]:
        raise UserError(f"{folder} is not a saved adapter: it has no {missing[0]}.")
    made_for = json.loads((folder / BASE).read_text())
    mismatch = UserError(
        f"The adapter in {folder} was made for another model (a {made_for['architecture']}), "
        f"not for this {lm.model.config.model_type}. Name the model that it was tuned from."
    )
    if not _same_base(made_for, _base(lm)):
        raise mismatch
    _inject(lm, peft.LoraConfig.from_pretrained(str(folder)))
    saved, weights = load_file(folder / WEIGHTS), _weights(lm)
    if {name: it.shape for name, it in saved.items()} != {name: it.shape for name, it in weights.items()}:
        raise mismatch
    for name, tensor in saved.items():
        weights[name].copy_(tensor)
    lm.tokenizer = load_pretrained(AutoTokenizer, folder)
