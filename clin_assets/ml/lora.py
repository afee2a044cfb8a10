"""LoRA adapters: attaching, tuning on answers, saving and loading."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import peft
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoTokenizer
from transformers.pytorch_utils import Conv1D

from clin_assets.core.errors import UserError
from clin_assets.core.files import atomic, fingerprint
from clin_assets.ml.calls import Message, Request, common_length
from clin_assets.ml.causal import CausalLM, load_pretrained
from clin_assets.ml.hub import model_identity
from clin_assets.ml.llm import LLM, require_local
from clin_assets.ml.training import Plan, train

WEIGHTS, CONFIG, BASE = "adapter_model.safetensors", "adapter_config.json", "base_model.json"


@dataclass(frozen=True)
class Lora:
    rank: int = 64
    alpha: int = 16
    dropout: float = 0.05


@dataclass(frozen=True)
class Example:
    ids: torch.Tensor
    answer_length: int
    """How many of the last tokens are the answer and its end token. Only they count in the loss."""


def attach(lm: CausalLM, lora: Lora, seed: int = 42) -> list[torch.nn.Parameter]:
    """Add a new adapter to the attention projections, in place, and return its parameters. The rest is frozen."""
    projections = {
        name: module
        for name, module in lm.model.named_modules()
        if isinstance(module, torch.nn.Linear | Conv1D) and any(it in name.lower() for it in ("attn", "attention"))
    }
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


def _weights(lm: CausalLM) -> dict[str, torch.Tensor]:
    """The adapter's tensors, under the names that PEFT's own loader expects."""
    return {
        f"base_model.model.{name.replace('.default.', '.')}": parameter.data
        for name, parameter in lm.model.named_parameters()
        if "lora_" in name
    }


def _base(lm: CausalLM) -> dict[str, Any]:
    """Enough to tell one base model from another, at either precision and under any name."""
    sample = lm.model.get_input_embeddings().weight[:256].detach()
    return {"architecture": lm.model.config.model_type, "weights": fingerprint(sample.bfloat16().tolist())}


def save(lm: CausalLM, folder: Path) -> None:
    """Write the adapter in PEFT's format, with the tokenizer. `folder` is replaced."""
    with atomic(folder) as draft:
        lm.tokenizer.save_pretrained(draft)
        config = lm.model.peft_config["default"].to_dict() | {"base_model_name_or_path": None}
        (draft / CONFIG).write_text(json.dumps(config, default=sorted, indent=2))
        (draft / BASE).write_text(json.dumps(_base(lm)))
        save_file(_weights(lm), draft / WEIGHTS)


def load(lm: CausalLM, folder: Path) -> None:
    """Add a saved adapter in place. One that was made for another model is an error, never a silent no-op."""
    if missing := [name for name in (WEIGHTS, CONFIG, BASE) if not (folder / name).exists()]:
        raise UserError(f"{folder} is not a saved adapter: it has no {missing[0]}.")
    made_for = json.loads((folder / BASE).read_text())
    mismatch = UserError(
        f"The adapter in {folder} was made for another model (a {made_for['architecture']}), "
        f"not for this {lm.model.config.model_type}. Name the model that it was tuned from."
    )
    if made_for != _base(lm):
        raise mismatch
    _inject(lm, peft.LoraConfig.from_pretrained(str(folder)))
    saved, weights = load_file(folder / WEIGHTS), _weights(lm)
    if {name: it.shape for name, it in saved.items()} != {name: it.shape for name, it in weights.items()}:
        raise mismatch
    for name, tensor in saved.items():
        weights[name].copy_(tensor)
    lm.tokenizer = load_pretrained(AutoTokenizer, folder)


def encode(lm: CausalLM, request: Request, answer: str, limit: int) -> Example:
    """A training example of at most `limit` tokens. The end of the last message gives way, never the answer."""
    prompt, target = lm.prompt_ids(request.messages), lm.answer_ids(answer)
    if (excess := len(prompt) + len(target) - limit) > 0:
        *earlier, (role, content) = request.messages
        # Keep what the chat format puts after the message, and the question's own last line if it is short.
        last_line = content[content.rfind("\n") :] if "\n" in content[-200:] else ""
        other = lm.prompt_ids([*earlier, Message(role, "\0" + last_line)])
        ending = common_length(prompt[::-1], other[::-1])
        kept = len(prompt) - ending - excess
        if kept <= common_length(prompt, other):
            raise UserError(f"A prompt's instructions and its answer leave no room for the note in {limit} tokens.")
        prompt = prompt[:kept] + prompt[len(prompt) - ending :]
    return Example(torch.tensor(prompt + target, dtype=torch.int32), len(target))


def answer_loss(lm: CausalLM, batch: Sequence[Example]) -> torch.Tensor:
    """Each example runs alone, so no padding can be taken for the end token, and logits cover the answer only."""
    losses = []
    for example in batch:
        ids, length = example.ids.to(lm.model.device, torch.long), example.answer_length
        logits = lm.model(input_ids=ids[None, :-1], use_cache=False, logits_to_keep=length).logits[0, -length:]
        losses.append(torch.nn.functional.cross_entropy(logits.float(), ids[-length:]))
    return torch.stack(losses).mean()


def tune(
    llm: LLM,
    examples: Sequence[tuple[Request, str]],
    folder: Path,
    *,
    lora: Lora,
    plan: Plan,
    rate: float = 3e-4,
    max_length: int = 2048,
    validation: Sequence[tuple[Request, str]] = (),
) -> pd.DataFrame:
    """Teach a local model each request's answer, save the adapter in `folder`, and return the loss history."""
    require_local(llm.name, llm.settings, "LoRA")
    lm = CausalLM.load(llm.settings.name)
    parameters = attach(lm, lora, plan.seed)
    limit = min(max_length, lm.window)
    fitted, held_out = ([encode(lm, *pair, limit) for pair in pairs] for pairs in (examples, validation))
    contents = [[fingerprint(it.ids.tolist(), it.answer_length) for it in part] for part in (fitted, held_out)]
    if lm.model.device.type == "cuda":
        lm.model.gradient_checkpointing_enable({"use_reentrant": False})
    history = train(
        lm.model,
        fitted,
        lambda batch: answer_loss(lm, batch),
        [{"params": parameters, "lr": rate}],
        plan,
        cache=llm.cache,
        key=(model_identity(llm.settings.name), asdict(lora), contents),
        validation=held_out,
    )
    save(lm, folder)
    return history
