"""The language model and its head, tuned together. The paper does not say how; here it is LoRA."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from pydantic import PositiveFloat, PositiveInt

from clin_assets.core.files import fingerprint
from clin_assets.ml.adapters import ARRAYS, HISTORY, adapter_folder, share, tokenizer_bytes
from clin_assets.ml.hub import local_identity
from clin_assets.studies.data import Data
from clin_assets.studies.matching.paper.encoding import pooled, token_ids
from clin_assets.studies.matching.paper.frozen import Rag, RagOptions
from clin_assets.studies.matching.paper.heads import MLP_WEIGHTS, SEED, class_weights, mlp_logits
from clin_assets.studies.matching.paper.pooling import pieces
from clin_assets.studies.matching.paper.retrieval import Prompt
from clin_assets.studies.work import Rehearsal

if TYPE_CHECKING:
    from clin_assets.ml.causal import CausalLM

ADAPTER = "adapter"
VERSION = 1
"""Raise this when a change here gives other adapters."""

Examples = list[tuple[Prompt, bool]]


class RagLoraOptions(RagOptions):
    """`[matching.options.rag_lora]`, which starts from the options of `rag`."""

    head: Literal["mlp"] = "mlp"
    """Only the MLP has a gradient."""
    rank: PositiveInt = 16
    """The adapter's rank."""
    rate: PositiveFloat = 1e-4
    """The learning rate of the adapter and of the head."""
    epochs: PositiveInt = 3
    """Passes over the training pairs. The best on validation is kept."""
    batch_size: PositiveInt = 8
    """Pairs to each step."""
    tuning_pairs: PositiveInt | None = None
    """Tune on a fixed draw of this many training pairs, to save time."""


class RagLora(Rag):
    """Starts from the frozen model's fitted head, so that the first steps do not undo what the model knows."""

    Options = RagLoraOptions

    def fit(self, train: Data, validation: Data) -> None:
        pairs, held_out = self.labelled(train), self.labelled(validation)
        self.fit_head(pairs, held_out)
        examples, checks = self.examples(pairs), _examples(held_out) if self.options.epochs > 1 else []
        key = fingerprint(
            local_identity(self.encoder.model),
            self.options,
            {name: array.tolist() for name, array in self.arrays.items()},
            [[(prompt.text, positive) for prompt, positive in some] for some in (examples, checks)],
            VERSION,
        )
        folder = adapter_folder(self.context.cache, key)
        if not folder.exists():
            from clin_assets.ml import resident

            with resident.to_tune(self.encoder.model) as lm:
                self._tune(lm, examples, checks, folder)
            # Or this copy would stay in memory beside the one that encodes the validation pairs.
            del lm
        self.history = pd.read_parquet(folder.with_name(HISTORY))
        with np.load(folder.with_name(ARRAYS)) as head:
            self.arrays |= dict(head)
        self.encoder = replace(self.encoder, adapter=folder)
        self.fit_threshold(held_out)

    def rehearse(self, train: Data, validation: Data, scored: Data, work: Rehearsal) -> None:
        options, use, prompts = self.options, work.use(str(self.cell.model)), self.rehearsed(train)
        super().rehearse(train, validation, scored.only(scored.items.head(0)), work)
        key = fingerprint(self.cell.model, options, train.items)
        if work.is_new(key):
            pairs, weights = min(options.tuning_pairs or len(prompts), len(prompts)), use.adapter_weights(options.rank)
            tokens = self.mean_tokens(prompts, work) * (2 if options.contrast else 1)
            use.train(pairs, tokens, options.epochs, options.batch_size, weights)
            work.disk["adapters"] += 4 * weights + tokenizer_bytes(use.settings.name)
        self.rehearse_encoding(self.to_encode([*self.rehearsed(validation), *self.rehearsed(scored)]), work, key)

    def examples(self, pairs: pd.DataFrame) -> Examples:
        return _examples(pairs.sample(min(self.options.tuning_pairs or len(pairs), len(pairs)), random_state=SEED))

    def _tune(self, lm: "CausalLM", examples: Examples, checks: Examples, folder: Path) -> None:
        import torch

        from clin_assets.ml import lora, training

        options = self.options
        adapter = lora.attach(lm, lora.Lora(options.rank, 2 * options.rank), SEED)
        fixed = {name: torch.tensor(array).float().to(lm.model.device) for name, array in self.arrays.items()}
        head = torch.nn.ParameterDict({name: fixed[name] for name in MLP_WEIGHTS})
        weights = class_weights(np.array([positive for _, positive in examples]))

        def vector_of(prompt: Prompt) -> torch.Tensor:
            opening, rest, _ = token_ids(lm, prompt)
            ids = torch.tensor([opening + rest], device=lm.model.device)
            states = lm.model.base_model(ids, use_cache=False).last_hidden_state[0].to(ids.device)
            summary = pooled(states[len(opening) :] if options.span == "patient" else states)
            with torch.autocast(ids.device.type, enabled=False):
                return torch.cat(pieces(summary, options.pooling, fixed))

        def loss(batch: Examples) -> torch.Tensor:
            ((prompt, positive),) = batch
            vector = vector_of(prompt) - (vector_of(prompt.with_no_trial) if options.contrast else 0)
            with torch.autocast(vector.device.type, enabled=False):
                vector = (vector - fixed["shift"]) / fixed["scale"]
                logit = mlp_logits(head, vector[None])
                truth = torch.full_like(logit, positive)
                return weights[positive] * torch.nn.functional.binary_cross_entropy_with_logits(logit, truth)

        def store(history: pd.DataFrame) -> None:
            lora.keep(lm, folder, history, **{name: weight.detach().cpu().numpy() for name, weight in head.items()})

        training.train(
            torch.nn.ModuleList([lm.model, head]),
            examples,
            loss,
            [{"params": [*adapter, *head.values()], "lr": options.rate}],
            training.Schedule(options.epochs, batch_size=1, accumulation=options.batch_size),
            cache=self.context.cache,
            key=folder.parent.name,
            validation=checks,
            dtype=lm.model.dtype,
            store=store,
        )

    def save(self, folder: Path) -> None:
        super().save(folder)
        share(Path(str(self.encoder.adapter)), folder / ADAPTER)

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.encoder = replace(self.encoder, adapter=folder / ADAPTER)


def _examples(pairs: pd.DataFrame) -> Examples:
    return list(zip(pairs["prompt"], pairs["positive"].tolist(), strict=True))
