"""The language model and its head, tuned together. The paper does not say how; here it is LoRA."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import PositiveFloat, PositiveInt

from clin_assets.core.files import fingerprint
from clin_assets.ml.hub import model_identity
from clin_assets.studies.data import Data
from clin_assets.studies.matching.paper.encoding import pooled, token_ids
from clin_assets.studies.matching.paper.frozen import Rag, RagOptions
from clin_assets.studies.matching.paper.heads import MLP_WEIGHTS, SEED, mlp_logits
from clin_assets.studies.matching.paper.pooling import pieces
from clin_assets.studies.matching.paper.retrieval import Prompt

ADAPTER = "adapter"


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
        self.fit_head(pairs)
        pairs = pairs.sample(min(self.options.tuning_pairs or len(pairs), len(pairs)), random_state=SEED)
        self.encoder = replace(
            self.encoder, adapter=self._tune(pairs, held_out[: len(held_out) * (self.options.epochs > 1)])
        )
        self.fit_threshold(held_out)

    def _tune(self, pairs: pd.DataFrame, held_out: pd.DataFrame) -> Path:
        import torch

        from clin_assets.ml import lora, training
        from clin_assets.ml.causal import CausalLM

        options, lm = self.options, CausalLM.load(self.encoder.model)
        adapter = lora.attach(lm, lora.Lora(options.rank, 2 * options.rank), SEED)
        fixed = {name: torch.tensor(array).float().to(lm.model.device) for name, array in self.arrays.items()}
        head = torch.nn.ParameterDict({name: fixed[name] for name in MLP_WEIGHTS})
        if lm.model.device.type == "cuda":
            lm.model.gradient_checkpointing_enable({"use_reentrant": False})

        def loss(batch: list[tuple[Prompt, bool]]) -> torch.Tensor:
            ((prompt, positive),) = batch
            opening, rest, _ = token_ids(lm, prompt)
            ids = torch.tensor([opening + rest], device=lm.model.device)
            summary = pooled(lm.model.base_model(ids, use_cache=False).last_hidden_state[0])
            with torch.autocast(ids.device.type, enabled=False):
                basis = fixed | {"center": summary["mean"]} if options.paper else fixed
                vector = (torch.cat(pieces(summary, options.pooling, basis)) - fixed["shift"]) / fixed["scale"]
                logit = mlp_logits(head, vector[None])
                return torch.nn.functional.binary_cross_entropy_with_logits(logit, torch.full_like(logit, positive))

        examples = [list(zip(some["prompt"], some["positive"].tolist(), strict=True)) for some in (pairs, held_out)]
        key = fingerprint(
            model_identity(self.encoder.model),
            options,
            {name: array.tolist() for name, array in self.arrays.items()},
            [[(prompt.text, positive) for prompt, positive in some] for some in examples],
            Path(__file__).parent,
        )
        self.history = training.train(
            torch.nn.ModuleList([lm.model, head]),
            examples[0],
            loss,
            [{"params": [*adapter, *head.values()], "lr": options.rate}],
            training.Plan(options.epochs, batch_size=1, accumulation=options.batch_size),
            cache=self.context.cache,
            key=key,
            validation=examples[1],
        )
        self.arrays |= {name: weight.detach().cpu().numpy() for name, weight in head.items()}
        lora.save(lm, folder := self.context.cache / "adapters" / key)
        return folder

    def save(self, folder: Path) -> None:
        super().save(folder)
        shutil.copytree(str(self.encoder.adapter), folder / ADAPTER)

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.encoder = replace(self.encoder, adapter=folder / ADAPTER)
