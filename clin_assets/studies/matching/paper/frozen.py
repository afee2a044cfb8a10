"""A head on a frozen language model's hidden states."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from clin_assets.core.errors import UserError
from clin_assets.ml.llm import require_local
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.matching.paper.encoding import PooledOver, PromptEncoder, Summary, summary_bytes
from clin_assets.studies.matching.paper.heads import Arrays, Head, fit_head, head_bytes, probabilities
from clin_assets.studies.matching.paper.pooling import Pooling, fit_basis, pieces
from clin_assets.studies.matching.paper.retrieval import TEMPLATE, Prompt, RetrievalOptions, retrieve
from clin_assets.studies.matching.scoring import best_threshold
from clin_assets.studies.matching.tables import KEY, predictions, scored
from clin_assets.studies.method import Cell, Method
from clin_assets.studies.work import Rehearsal

CUT = "the prompt was cut to fit the model's window"
AS_PUBLISHED = {"span": "prompt", "contrast": False}


class RagOptions(RetrievalOptions):
    """`[matching.options.rag]`."""

    pooling: Pooling = "sequence_pca"
    """`mean`, `last`, `sequence_pca`, `hidden_pca` or `sequence_pca_last`."""
    span: PooledOver = "patient"
    """Pool over the `patient`'s part, whose tokens have seen the trial, or the whole `prompt`, as the paper does."""
    contrast: bool = True
    """Subtract the states of the same record after an empty trial, so that the head sees what this trial changes."""
    components: PositiveInt = 128
    """How many axes `hidden_pca` keeps."""
    head: Head = "mlp"
    """`mlp`, `svm`, `tree` or `forest`."""
    paper: bool = False
    """Pool over the whole prompt, with no contrast, and cut at 0.5. `protocol = "paper"` sets this."""


class Retrieving(Method):
    """A method that is given the retrieved prompt."""

    uses_model = True
    refits = False

    def retrieved(self, data: Data) -> pd.DataFrame:
        return retrieve(data, self.options, self.context.embedder)

    def rehearsed(self, data: Data) -> list[Prompt]:
        """The prompts, if the embedder has been at work here. Else each record's first chunks stand in."""
        embedder = self.context.embedder
        return retrieve(data, self.options, embedder if embedder.has_kept_vectors else None)["prompt"].tolist()

    def prompts(self, data: Data) -> pd.DataFrame:
        pairs = self.retrieved(data)
        return pairs.assign(prompt=[prompt.text for prompt in pairs["prompt"]])

    def templates(self) -> dict[str, str]:
        return {"eligibility": TEMPLATE}


class Rag(Retrieving):
    Options: ClassVar[type[RagOptions]] = RagOptions

    def __init__(self, cell: Cell, context: Context) -> None:
        super().__init__(cell, context)
        model = context.settings.model(str(cell.model))
        require_local(str(cell.model), model, "Reading hidden states")
        if self.options.paper:
            self.options = self.options.model_copy(update=AS_PUBLISHED)
        self.encoder = PromptEncoder(model, context.cache, self.options.span)
        self.arrays: Arrays = {}

    def labelled(self, data: Data) -> pd.DataFrame:
        return self.retrieved(data).merge(data.labels, on=list(KEY))

    def fit(self, train: Data, validation: Data) -> None:
        held_out = self.labelled(validation)
        self.fit_head(self.labelled(train), held_out)
        self.fit_threshold(held_out)

    def rehearse(self, train: Data, validation: Data, scored: Data, work: Rehearsal) -> None:
        prompts = self.to_encode([prompt for data in (train, validation, scored) for prompt in self.rehearsed(data)])
        if work.llm(str(self.cell.model)).is_here:
            prompts = self.encoder.missing(prompts)
        self.rehearse_encoding(prompts, work)
        if size := work.use(str(self.cell.model)).size:
            inputs = {"hidden_pca": self.options.components, "sequence_pca_last": 2 * size.width}
            work.disk["weights"] += head_bytes(
                self.options.head, inputs.get(self.options.pooling, size.width), len(train)
            )

    def to_encode(self, prompts: list[Prompt]) -> list[Prompt]:
        return prompts + [prompt.with_no_trial for prompt in prompts if self.options.contrast]

    def rehearse_encoding(self, prompts: list[Prompt], work: Rehearsal, adapter: str = "") -> None:
        name = str(self.cell.model)
        if new := [prompt for prompt in prompts if work.is_new(name, adapter, prompt.text)]:
            use = work.use(name)
            use.encode(len(new), self.mean_tokens(new, work))
            work.disk["hidden states"] += len(new) * summary_bytes(use.size.width if use.size else 0)

    def mean_tokens(self, prompts: list[Prompt], work: Rehearsal) -> float:
        llm = work.llm(str(self.cell.model))
        return float(np.mean([min(llm.tokens(prompt.text), llm.window or np.inf) for prompt in prompts]))

    def fit_head(self, pairs: pd.DataFrame, held_out: pd.DataFrame) -> None:
        if pairs["positive"].nunique() < 2:
            raise UserError(f"{self.cell.key} needs both eligible and other pairs among its training pairs.")
        if self.options.pooling == "hidden_pca":
            self.arrays = fit_basis(self.encoder.summaries(pairs["prompt"].tolist()), self.options.components)
        vectors = np.array([vector for vector, _ in self._vectors(pairs)])
        checks = np.array([vector for vector, _ in self._vectors(held_out)]).reshape(-1, vectors.shape[1])
        spread = vectors.std(axis=0)
        self.arrays |= {"shift": vectors.mean(axis=0), "scale": np.where(spread > 1e-9, spread, 1)}
        self.arrays |= fit_head(
            self.options.head,
            (self.standardized(vectors), pairs["positive"].to_numpy(bool)),
            (self.standardized(checks), held_out["positive"].to_numpy(bool)),
        )

    def fit_threshold(self, pairs: pd.DataFrame) -> None:
        scores = np.array([self._probability(vector) for vector, _ in self._vectors(pairs)])
        threshold = 0.5 if self.options.paper else best_threshold(scores, pairs["positive"].to_numpy(bool), 0.5)
        self.arrays["threshold"] = np.array([threshold])

    def standardized(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.arrays["shift"]) / self.arrays["scale"]

    def _vectors(self, pairs: pd.DataFrame) -> Iterator[tuple[np.ndarray, Summary]]:
        """What the head reads of each pair, and its prompt's summary."""
        prompts = pairs["prompt"].tolist()
        baselines = self.encoder.summaries([prompt.with_no_trial for prompt in prompts])
        for summary in self.encoder.summaries(prompts):
            yield self._pooled(summary) - (self._pooled(next(baselines)) if self.options.contrast else 0), summary

    def _pooled(self, summary: Summary) -> np.ndarray:
        return np.concatenate(pieces(summary, self.options.pooling, self.arrays), dtype=np.float64)

    def _probability(self, vector: np.ndarray) -> float:
        return float(probabilities(self.options.head, self.arrays, self.standardized(vector[None]))[0])

    def predict(self, data: Data) -> Predictions:
        pairs, scores, outcomes = self.retrieved(data), [], {}
        for (patient_id, trial_id), (vector, summary) in zip(
            pairs[list(KEY)].to_numpy(), self._vectors(pairs), strict=True
        ):
            scores.append(self._probability(vector))
            outcomes[patient_id, trial_id] = {
                "status": "partial" if summary["cut"][0] else "done",
                "reason": CUT if summary["cut"][0] else "",
                "input_tokens": summary["tokens"][0],
                "seconds": summary["seconds"][0],
            }
        verdicts = np.where(np.array(scores) >= self.arrays["threshold"][0], "possible", "unrelated")
        return predictions(data, [scored(pairs, scores, verdicts)], outcomes)

    def save(self, folder: Path) -> None:
        np.savez(folder / "head.npz", allow_pickle=False, **self.arrays)
        (folder / "pooling.json").write_text(self.options.model_dump_json(include=set(AS_PUBLISHED)))

    def load(self, folder: Path) -> None:
        with np.load(folder / "head.npz") as saved:
            self.arrays = dict(saved)
        self.options = self.options.model_copy(update=json.loads((folder / "pooling.json").read_text()))
        self.encoder = replace(self.encoder, span=self.options.span)

    def upgrade(self, folder: Path, format: int) -> None:
        (folder / "pooling.json").write_text(json.dumps(AS_PUBLISHED))
