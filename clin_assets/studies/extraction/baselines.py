"""Two methods that any other must beat: one that never reads the note, and a linear model of its words."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from clin_assets.clinical.codes import SYSTEMS, display_code
from clin_assets.core.section import Section
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.extraction.labels import each_distinct, note_systems
from clin_assets.studies.extraction.ranking import Ranking, code_labels
from clin_assets.studies.extraction.schemas import findings
from clin_assets.studies.method import Method

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

LABEL = ["kind", "system", "code", "name"]
PAPER_CAPS = {"diagnosis": 20, "procedure": 8, "medication": 50}


def commonest(labels: pd.DataFrame) -> pd.DataFrame:
    """Distinct labels with their counts as `notes`, commonest first."""
    counts = labels.groupby(LABEL, dropna=False).size().rename("notes").reset_index()
    return counts.sort_values("notes", ascending=False, kind="stable", ignore_index=True)


def _in_own_system(rows: pd.DataFrame, data: Data, trained: pd.DataFrame) -> pd.DataFrame:
    """Drop codes of the other ICD version than the note's."""
    kept = rows[rows["system"].isna() | (rows["system"] == note_systems(data, rows, trained))]
    codes = each_distinct(kept[["system", "code"]], lambda system, code: code and display_code(system, code))
    return findings(kept.assign(code=codes))


class MostFrequent(Method):
    """The commonest training labels: as many as score best on the training notes, or the paper's caps."""

    class Options(Section):
        paper: bool = False
        """Predict 20 diagnoses, 8 procedures and 50 medications."""

    def fit(self, train: Data, validation: Data) -> None:
        labels = commonest(train.labels)
        # A code could have been given only to the notes of its own ICD version.
        systems = [note_systems(train, train.items[["note_id"]].assign(kind=kind), labels) for kind in SYSTEMS]
        notes = labels["system"].map(pd.concat(systems).value_counts()).fillna(len(train))
        self.labels = labels.assign(score=(labels["notes"] / notes).clip(upper=1), chosen=False)
        for _, group in self.labels.groupby(["kind", "system"], dropna=False):
            shares = group["score"].to_numpy()
            f1_of_first = 2 * shares.cumsum() / (np.arange(1, len(group) + 1) + shares.sum())
            count = PAPER_CAPS[group["kind"].iloc[0]] if self.options.paper else f1_of_first.argmax() + 1
            self.labels.loc[group.index[:count], "chosen"] = True

    def predict(self, data: Data) -> Predictions:
        rows = data.items[["note_id"]].merge(self.labels[self.labels["chosen"]], how="cross")
        ranking = Ranking(data)
        columns, shares = ranking.columns(code_labels(self.labels)), self.labels["score"].to_numpy()
        for note_id in data.items["note_id"]:
            ranking.add(note_id, columns, shares)
        return Predictions.done(data, _in_own_system(rows, data, self.labels), ranking.table())

    def holds_note_text(self) -> bool:
        return False

    def save(self, folder: Path) -> None:
        self.labels.to_parquet(folder / "labels.parquet", index=False)

    def load(self, folder: Path) -> None:
        self.labels = pd.read_parquet(folder / "labels.parquet")

    def upgrade(self, folder: Path, format: int) -> None:
        """Format 1 kept only the chosen labels."""
        pd.read_parquet(file := folder / "labels.parquet").assign(chosen=True).to_parquet(file, index=False)


class Tfidf(Method):
    """TF-IDF and ridge regression, with a threshold for each kind chosen by leave-one-out on the training notes."""

    MOST_WORDS, MOST_LABELS = 20_000, 10_000
    PENALTY = 0.5
    THRESHOLDS = np.arange(0.02, 0.9, 0.02)
    SAMPLE = 5000
    """The notes that choose the words and the thresholds. The weights are learned from all."""
    NOTES_AT_ONCE = 2000

    def fit(self, train: Data, validation: Data) -> None:
        from scipy.sparse import csr_matrix, vstack
        from sklearn.feature_extraction.text import TfidfVectorizer

        from clin_assets.studies.extraction.ridge import ridge

        sample = np.sort(np.random.default_rng(42).permutation(len(train))[: self.SAMPLE])
        texts = train.items["text"][np.isin(np.arange(len(train)), sample)]
        # The vectorizer refuses texts that have no word among them.
        counter = TfidfVectorizer(max_features=self.MOST_WORDS).fit([*texts, "empty"])
        self.words, self.idf = counter.get_feature_names_out().tolist(), counter.idf_.astype(np.float32)
        self.labels = commonest(train.labels).head(self.MOST_LABELS)

        given = train.labels.assign(note=pd.Index(train.items["note_id"]).get_indexer(train.labels["note_id"]))
        known = given.merge(self.labels.reset_index(), on=LABEL)[["note", "index"]].drop_duplicates()
        cells = np.ones(len(known), np.float32), (known["note"], known["index"])
        truth = csr_matrix(cells, (len(train), len(self.labels)))
        features = vstack([batch for _, batch in self._features(train)], "csr")
        self.weights, held_out = ridge(features, truth, self.PENALTY, sample)

        is_right, counts = truth[sample].toarray() > 0, given.loc[given["note"].isin(sample), "kind"].value_counts()
        thresholds = {
            kind: self._threshold(held_out[:, columns], is_right[:, columns], counts.get(kind, 0))
            for kind, columns in self.labels.groupby("kind").indices.items()
        }
        self.labels["threshold"] = self.labels["kind"].map(thresholds).astype(float)

    def _threshold(self, scores: np.ndarray, is_right: np.ndarray, true_labels: int) -> float:
        """The one with the best F1."""
        right, predicted = (
            (some[some >= self.THRESHOLDS[0], None] >= self.THRESHOLDS).sum(axis=0)
            for some in (scores[is_right], scores.ravel())
        )
        return self.THRESHOLDS[np.argmax(right / np.maximum(predicted + true_labels, 1))]

    def _features(self, data: Data) -> Iterator[tuple[pd.Series, "csr_matrix"]]:
        """The notes' ids and features, some at a time."""
        from sklearn.feature_extraction.text import TfidfVectorizer

        vectorizer = TfidfVectorizer(vocabulary=self.words, sublinear_tf=True, dtype=np.float32)
        vectorizer.idf_ = self.idf
        for start in range(0, len(data), self.NOTES_AT_ONCE):
            items = data.items.iloc[start : start + self.NOTES_AT_ONCE]
            yield items["note_id"], vectorizer.transform(items["text"])

    def predict(self, data: Data) -> Predictions:
        parts, ranking = [findings([])], Ranking(data)
        columns = ranking.columns(code_labels(self.labels))
        for ids, features in self._features(data):
            scores = features @ self.weights
            for note_id, of_note in zip(ids, scores, strict=True):
                ranking.add(note_id, columns, of_note)
            notes, labels = np.nonzero(scores >= self.labels["threshold"].to_numpy())
            rows = self.labels.iloc[labels].assign(
                note_id=ids.to_numpy()[notes], score=scores[notes, labels].clip(0, 1)
            )
            parts.append(_in_own_system(rows.reset_index(drop=True), data, self.labels))
        return Predictions.done(data, pd.concat(parts, ignore_index=True), ranking.table())

    def save(self, folder: Path) -> None:
        self.labels.to_parquet(folder / "labels.parquet", index=False)
        (folder / "words.json").write_text(json.dumps(self.words))
        np.save(folder / "idf.npy", self.idf)
        np.save(folder / "weights.npy", self.weights)

    def load(self, folder: Path) -> None:
        self.labels = pd.read_parquet(folder / "labels.parquet")
        self.words = json.loads((folder / "words.json").read_text())
        self.idf, self.weights = np.load(folder / "idf.npy"), np.load(folder / "weights.npy", mmap_mode="r")
