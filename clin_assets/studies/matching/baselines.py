"""Methods that only compare the whole record with the whole trial."""

import json
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from math import log
from pathlib import Path

import numpy as np
import pandas as pd

from clin_assets.clinical.words import split_words
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.matching.passages import passage_vectors
from clin_assets.studies.matching.scoring import best_threshold
from clin_assets.studies.matching.tables import KEY, by_patient, predictions, scored, trials_of
from clin_assets.studies.method import Method


class _Similarity(Method):
    """Scores over a threshold are `possible`, and the rest `unrelated`."""

    refits = False
    state: dict

    @abstractmethod
    def similarities(self, data: Data) -> Iterator[pd.DataFrame]:
        """Each patient's items, with a `score`."""

    def fit(self, train: Data, validation: Data) -> None:
        pairs = pd.concat([scored(validation.items[:0], 0.0, ""), *self.similarities(validation)])
        pairs = pairs.merge(validation.labels, on=list(KEY))
        self.state["threshold"] = best_threshold(pairs["score"].to_numpy(), pairs["positive"].to_numpy(bool), 0.0)

    def predict(self, data: Data) -> Predictions:
        rows = (
            scored(pairs, pairs["score"], np.where(pairs["score"] > self.state["threshold"], "possible", "unrelated"))
            for pairs in self.similarities(data)
        )
        return predictions(data, rows)

    def holds_note_text(self) -> bool:
        return False

    def save(self, folder: Path) -> None:
        (folder / "state.json").write_text(json.dumps(self.state))

    def load(self, folder: Path) -> None:
        self.state = json.loads((folder / "state.json").read_text())


def _texts(trials: pd.DataFrame, *fields: str) -> dict[str, str]:
    parts = trials[list(fields)].to_numpy()
    return {name: " ".join(filter(None, row)) for name, row in zip(trials["trial_id"], parts, strict=True)}


def _bags(data: Data) -> dict[str, Counter[str]]:
    texts = _texts(trials_of(data), "title", "conditions", "summary", "criteria")
    return {name: Counter(filter(str.isalpha, split_words(text))) for name, text in texts.items()}


class Bm25(_Similarity):
    """Okapi BM25 with the record as the query, and word counts from the training trials."""

    K1, B = 1.2, 0.75

    def fit(self, train: Data, validation: Data) -> None:
        bags = _bags(train).values()
        self.state = {
            "trials": len(bags),
            "length": max(sum(bag.total() for bag in bags) / len(bags), 1),
            "frequencies": Counter(word for bag in bags for word in bag),
        }
        super().fit(train, validation)

    def similarities(self, data: Data) -> Iterator[pd.DataFrame]:
        weights = {name: self._weights(bag) for name, bag in _bags(data).items()}
        for rows, items in by_patient(data):
            query = set(split_words(" ".join(rows["text"].dropna())))
            shared = ((weights[name], sorted(query & weights[name].keys())) for name in items["trial_id"].tolist())
            yield items.assign(score=[sum(own[word] for word in words) for own, words in shared])

    def _weights(self, bag: Counter[str]) -> dict[str, float]:
        trials, frequencies = self.state["trials"], self.state["frequencies"]
        damping = self.K1 * (1 - self.B + self.B * bag.total() / self.state["length"])
        return {
            word: log((trials + 1) / (frequencies.get(word, 0) + 0.5)) * count * (self.K1 + 1) / (count + damping)
            for word, count in bag.items()
        }


class Cosine(_Similarity):
    """The embedder's cosine between a trial's title and the record's nearest passage."""

    def fit(self, train: Data, validation: Data) -> None:
        self.state = {}
        super().fit(train, validation)

    def similarities(self, data: Data) -> Iterator[pd.DataFrame]:
        trials, embedder = trials_of(data), self.context.embedder
        titles = _texts(trials.assign(title=trials["title"].fillna(trials["criteria"]).fillna("")), "title")
        vectors, places = embedder.embed(list(titles.values()), keep=True), pd.Index(titles)
        for rows, items in by_patient(data):
            record = passage_vectors(embedder, rows["text"].dropna().tolist())
            yield items.assign(score=(vectors[places.get_indexer(items["trial_id"])] @ record.T).max(axis=1))
