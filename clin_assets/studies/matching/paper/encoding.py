"""From prompts to what every pooling needs of their last hidden states."""

import copy
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
from safetensors.numpy import load, save

from clin_assets.core.files import fingerprint
from clin_assets.core.models import ModelSettings
from clin_assets.core.progress import bar
from clin_assets.ml.calls import Message, common_length
from clin_assets.ml.hub import local_identity
from clin_assets.ml.store import KeyedStore
from clin_assets.studies.matching.paper.retrieval import Prompt

if TYPE_CHECKING:
    from torch import Tensor

    from clin_assets.ml.causal import CausalLM

Summary = dict[str, np.ndarray]
"""A prompt's `tokens`, `seconds` and `cut`, and each span's `mean`, `last`, `sequence_pca` and `sample` states."""

PooledOver = Literal["patient", "prompt"]
"""The tokens that are pooled. The trial comes first, so its tokens know nothing of the patient."""

VERSION = 1
"""Raise this when a change here gives other summaries."""
SAMPLED_TOKENS = 16
HEADER_BYTES = 1000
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


def summary_bytes(width: int) -> int:
    """On disk: for each span, three vectors in float32 and the sample in float16; and a header."""
    return len(get_args(PooledOver)) * width * (3 * 4 + SAMPLED_TOKENS * 2) + HEADER_BYTES


def encode(lm: "CausalLM", prompts: Iterable[Prompt]) -> Iterator[Summary]:
    """A summary of each prompt. A run of prompts with one opening pays for it once."""
    import torch

    @torch.inference_mode()
    def forward(ids: list[int], **options: object) -> tuple["Tensor", object]:
        output = lm.model.base_model(torch.tensor([ids], device=lm.model.device), use_cache=True, **options)
        return output.last_hidden_state[0], output.cache

    started = time.perf_counter()
    for opening, group in groupby((token_ids(lm, prompt) for prompt in prompts), lambda ids: ids[0]):
        shared, memory = (None, None) if lm.rescales_positions else forward(opening)
        for _, rest, cut in group:
            with torch.inference_mode():
                if shared is None:
                    states = forward(opening + rest)[0]
                else:
                    states = torch.cat([shared, forward(rest, cache=copy.deepcopy(memory))[0]])
                spans = {"patient": summary_of(states[len(opening) :]), "prompt": summary_of(states)}
            summary = {f"{span}.{name}": vector for span, some in spans.items() for name, vector in some.items()}
            facts = {"tokens": len(opening) + len(rest), "seconds": time.perf_counter() - started, "cut": cut}
            yield summary | {name: np.array([value]) for name, value in facts.items()}
            started = time.perf_counter()


@dataclass(frozen=True)
class PromptEncoder:
    """Encodes each prompt once for a model, whichever variant, fold or run asks."""

    model: ModelSettings
    cache: Path
    span: PooledOver
    adapter: Path | None = None

    def summaries(self, prompts: Sequence[Prompt]) -> Iterator[Summary]:
        """Each prompt's summary, with the states of this span under their plain names."""
        store = self._store()
        if missing := self.missing(prompts):
            self._encode(missing, store)
        for some in _blocks(prompts):
            keys = [_key(prompt) for prompt in some]
            found = store.get(keys)
            for key in keys:
                yield {name.removeprefix(f"{self.span}."): vector for name, vector in load(found[key]).items()}

    def missing(self, prompts: Sequence[Prompt]) -> list[Prompt]:
        """The prompts that are yet to be encoded, those of one trial together."""
        store, absent = self._store(), []
        for some in _blocks(sorted(set(prompts))):
            found = store.get([_key(prompt) for prompt in some])
            absent += [prompt for prompt in some if _key(prompt) not in found]
        return absent

    def _encode(self, prompts: Sequence[Prompt], store: KeyedStore) -> None:
        from clin_assets.ml import resident

        with resident.using(self.model, self.adapter) as lm, bar("Encoding", len(prompts), "pairs") as shown:
            made = encode(lm, prompts)
            for some in _blocks(prompts):
                store.put({_key(prompt): save(next(made)) for prompt in some})
                shown.update(len(some))

    def _store(self) -> KeyedStore:
        identity = fingerprint(local_identity(self.model), self.adapter, VERSION)
        return KeyedStore(self.cache / "hidden_states" / f"{identity}.sqlite")


def _key(prompt: Prompt) -> str:
    return fingerprint(prompt.opening, prompt.rest)


def _blocks(prompts: Sequence[Prompt]) -> Iterator[Sequence[Prompt]]:
    return (prompts[start : start + BLOCK] for start in range(0, len(prompts), BLOCK))
