"""A head on a frozen language model's hidden states."""

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from clin_assets.core.errors import UserError
from clin_assets.ml.llm import require_local
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.matching.paper.encoding import Encoder, Span, Summary
from clin_assets.studies.matching.paper.heads import Arrays, Head, fit_head, probabilities
from clin_assets.studies.matching.paper.pooling import Pooling, fit_basis, pieces
from clin_assets.studies.matching.paper.retrieval import TEMPLATE, RetrievalOptions, retrieve
from clin_assets.studies.matching.scoring import best_threshold
from clin_assets.studies.matching.tables import KEY, predictions, scored
from clin_assets.studies.method import Cell, Method

CUT = "the prompt was cut to fit the model's window"


class RagOptions(RetrievalOptions):
    """`[matching.options.rag]`."""

    pooling: Pooling = "sequence_pca"
    """`mean`, `last`, `sequence_pca`, `hidden_pca` or `sequence_pca_last`."""
    span: Span = "patient"
    """Pool over the `patient`'s part, whose tokens have seen the trial, or the whole `prompt`, as the paper does."""
    components: PositiveInt = 128
    """How many axes `hidden_pca` keeps."""
    head: Head = "mlp"
    """`mlp`, `svm`, `tree` or `forest`."""
    paper: bool = False
    """Pool over the whole prompt, and cut at 0.5. `protocol = "paper"` sets this."""


class Retrieving(Method):
    """A method that is given the retrieved prompt."""

    uses_model = True
    refits = False

    def retrieved(self, data: Data) -> pd.DataFrame:
        return retrieve(data, self.options, self.context.embedder)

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
        self.encoder = Encoder(model, context.cache, "prompt" if self.options.paper else self.options.span)
        self.arrays: Arrays = {}

    def labelled(self, data: Data) -> pd.DataFrame:
        return self.retrieved(data).merge(data.labels, on=list(KEY))

    def fit(self, train: Data, validation: Data) -> None:
        self.fit_head(self.labelled(train))
        self.fit_threshold(self.labelled(validation))

    def fit_head(self, pairs: pd.DataFrame) -> None:
        if pairs["positive"].nunique() < 2:
            raise UserError(f"{self.cell.key} needs both eligible and other pairs among its training pairs.")
        prompts = pairs["prompt"].tolist()
        if self.options.pooling == "hidden_pca":
            self.arrays = fit_basis(self.encoder.summaries(prompts), self.options.components)
        vectors = np.array([self._vector(summary) for summary in self.encoder.summaries(prompts)])
        spread = vectors.std(axis=0)
        self.arrays |= {"shift": vectors.mean(axis=0), "scale": np.where(spread > 1e-9, spread, 1)}
        self.arrays |= fit_head(self.options.head, self.standardized(vectors), pairs["positive"].to_numpy(bool))

    def fit_threshold(self, pairs: pd.DataFrame) -> None:
        scores = np.array([self._probability(summary) for summary in self._summaries(pairs)])
        threshold = 0.5 if self.options.paper else best_threshold(scores, pairs["positive"].to_numpy(bool), 0.5)
        self.arrays["threshold"] = np.array([threshold])

    def standardized(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.arrays["shift"]) / self.arrays["scale"]

    def _summaries(self, pairs: pd.DataFrame) -> Iterable[Summary]:
        return self.encoder.summaries(pairs["prompt"].tolist())

    def _vector(self, summary: Summary) -> np.ndarray:
        return np.concatenate(pieces(summary, self.options.pooling, self.arrays), dtype=np.float64)

    def _probability(self, summary: Summary) -> float:
        return float(probabilities(self.options.head, self.arrays, self.standardized(self._vector(summary)[None]))[0])

    def predict(self, data: Data) -> Predictions:
        pairs, scores, outcomes = self.retrieved(data), [], {}
        for (patient_id, trial_id), summary in zip(pairs[list(KEY)].to_numpy(), self._summaries(pairs), strict=True):
            scores.append(self._probability(summary))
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

    def load(self, folder: Path) -> None:
        with np.load(folder / "head.npz") as saved:
            self.arrays = dict(saved)
