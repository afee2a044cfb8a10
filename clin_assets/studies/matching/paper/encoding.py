"""From prompts to what every pooling needs of their last hidden states."""

import copy
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors.numpy import load, save

from clin_assets.core.files import fingerprint
from clin_assets.ml.calls import Message, common_length
from clin_assets.ml.hub import model_identity
from clin_assets.ml.store import Store
from clin_assets.studies.matching.paper.retrieval import Prompt

if TYPE_CHECKING:
    from torch import Tensor

    from clin_assets.ml.causal import CausalLM

Summary = dict[str, np.ndarray]
"""A prompt's `mean`, `last` and `sequence_pca` states, a `sample` of them, `tokens`, `seconds` and `cut`."""

SAMPLED_TOKENS = 16
BLOCK = 64
"""How many summaries are held, and lost to a killed run, at most."""


def token_ids(lm: "CausalLM", prompt: Prompt) -> tuple[list[int], list[int], bool]:
    """The tokens that a trial's patients share, the rest, and whether the middle was cut to fit the window."""
    ids = lm.prompt_ids([Message("user", prompt.text)])
    shared = min(common_length(ids, lm.prompt_ids([Message("user", prompt.opening + "\0")])), len(ids) - 1)
    opening = ids[: min(shared, max(lm.window - (len(ids) - shared), lm.window // 2))]
    return opening, ids[shared:][len(opening) - lm.window :], len(ids) > lm.window


def pooled(states: "Tensor") -> dict[str, "Tensor"]:
    """The poolings of one prompt's states (tokens by width) that need no fitted basis."""
    import torch

    with torch.autocast(states.device.type, enabled=False):
        states = states.float()
        # Along the sequence, each token is a variable and each hidden unit an observation.
        centered = states - states.mean(dim=1, keepdim=True)
        with torch.no_grad():
            loadings = torch.full((len(states),), len(states) ** -0.5, device=states.device)
            for _ in range(500):
                before, loadings = loadings, torch.nn.functional.normalize(centered @ (loadings @ centered), dim=0)
                if (loadings - before).norm() < 1e-5:
                    break
        # Power iteration from equal loadings keeps their sum positive, which fixes the component's sign.
        return {"mean": states.mean(dim=0), "last": states[-1], "sequence_pca": loadings @ centered}


def summary_of(states: "Tensor") -> Summary:
    sample = states[np.linspace(len(states) - 1, 0, SAMPLED_TOKENS, endpoint=False).astype(int)]
    vectors = {name: vector.cpu().numpy() for name, vector in pooled(states).items()}
    return vectors | {"sample": sample.half().cpu().numpy()}


def encode(lm: "CausalLM", prompts: Iterable[Prompt]) -> Iterator[Summary]:
    """A summary of each prompt. A run of prompts with one opening pays for it once."""
    import torch

    def forward(ids: list[int], **options: object) -> tuple["Tensor", object]:
        output = lm.model.base_model(torch.tensor([ids], device=lm.model.device), use_cache=True, **options)
        return output.last_hidden_state[0], output.cache

    started = time.perf_counter()
    for opening, group in groupby((token_ids(lm, prompt) for prompt in prompts), lambda ids: ids[0]):
        with torch.inference_mode():
            shared, memory = forward(opening)
        for _, rest, cut in group:
            with torch.inference_mode():
                own, _ = forward(rest, cache=copy.deepcopy(memory))
                summary = summary_of(torch.cat([shared, own]))
            facts = {"tokens": len(opening) + len(rest), "seconds": time.perf_counter() - started, "cut": cut}
            yield summary | {name: np.array([value]) for name, value in facts.items()}
            started = time.perf_counter()


@dataclass(frozen=True)
class Encoder:
    """Encodes each prompt once for a model, whichever variant, fold or run asks."""

    model: str | Path
    cache: Path
    adapter: Path | None = None

    def summaries(self, prompts: Sequence[Prompt]) -> Iterator[Summary]:
        identity = fingerprint(model_identity(self.model), self.adapter, Path(__file__))
        store = Store(self.cache / "hidden_states" / f"{identity}.sqlite")
        keys = {prompt: fingerprint(prompt.opening, prompt.rest) for prompt in prompts}
        missing = [prompt for some in _blocks(sorted(keys)) for prompt in _absent(some, keys, store)]
        if missing:
            made = encode(_language_model(self.model, self.adapter, identity), missing)
            for some in _blocks(missing):
                store.put({keys[prompt]: save(next(made)) for prompt in some})
        for some in _blocks(prompts):
            found = store.get([keys[prompt] for prompt in some])
            yield from (load(found[keys[prompt]]) for prompt in some)


def _blocks(prompts: Sequence[Prompt]) -> Iterator[Sequence[Prompt]]:
    return (prompts[start : start + BLOCK] for start in range(0, len(prompts), BLOCK))


def _absent(prompts: Sequence[Prompt], keys: dict[Prompt, str], store: Store) -> list[Prompt]:
    found = store.get([keys[prompt] for prompt in prompts])
    return [prompt for prompt in prompts if keys[prompt] not in found]


@lru_cache(1)
def _language_model(name: str | Path, adapter: Path | None, identity: str) -> "CausalLM":
    """`identity` only keys the memo."""
    from clin_assets.ml import lora
    from clin_assets.ml.causal import CausalLM

    lm = CausalLM.load(name)
    if adapter:
        lora.load(lm, adapter)
    return lm
