"""Two methods that any other must beat: one that never reads the note, and a linear model of its words."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from clin_assets.clinical.codes import display_code
from clin_assets.core.section import Section
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.extraction.labels import each_distinct, note_systems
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
        def chosen(labels: pd.DataFrame) -> pd.DataFrame:
            ranked = commonest(labels)
            notes = labels["note_id"].nunique() if labels["system"].notna().any() else len(train)
            f1 = ranked["notes"].cumsum() / (notes * (ranked.index + 1) + len(labels))
            count = PAPER_CAPS[ranked["kind"][0]] if self.options.paper else f1.argmax() + 1
            return ranked.assign(score=ranked["notes"] / notes).head(count)

        groups = [chosen(labels) for _, labels in train.labels.groupby(["kind", "system"], dropna=False)]
        self.labels = pd.concat(groups) if groups else findings([]).drop(columns="note_id")

    def predict(self, data: Data) -> Predictions:
        rows = data.items[["note_id"]].merge(self.labels, how="cross")
        return Predictions.done(data, _in_own_system(rows, data, self.labels))

    def holds_note_text(self) -> bool:
        return False

    def save(self, folder: Path) -> None:
        self.labels.to_parquet(folder / "labels.parquet", index=False)

    def load(self, folder: Path) -> None:
        self.labels = pd.read_parquet(folder / "labels.parquet")


class Tfidf(Method):
    """TF-IDF and ridge regression, with a threshold for each kind chosen by leave-one-out on the training notes."""

    MOST_NOTES, MOST_WORDS, MOST_LABELS = 6000, 20_000, 3000
    PENALTY = 0.5

    def fit(self, train: Data, validation: Data) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        train = train.only(train.items.sample(min(len(train), self.MOST_NOTES), random_state=42))
        counter = TfidfVectorizer(max_features=self.MOST_WORDS).fit([*train.items["text"], "empty"])
        self.words, self.idf = counter.get_feature_names_out().tolist(), counter.idf_.astype(np.float32)
        self.labels = commonest(train.labels).head(self.MOST_LABELS)
        places = train.labels.merge(self.labels.reset_index(), on=LABEL)
        truth = np.zeros((len(train), len(self.labels)), np.float32)
        truth[pd.Index(train.items["note_id"]).get_indexer(places["note_id"]), places["index"]] = 1

        features = self._features(train.items["text"])
        inverse = np.linalg.inv((features @ features.T).toarray() + self.PENALTY * np.eye(len(train), dtype=np.float32))
        duals = inverse @ truth
        self.weights = features.T @ duals
        held_out = truth - duals / inverse.diagonal()[:, None]
        thresholds = {}
        for kind, columns in self.labels.groupby("kind").indices.items():
            scores, right, gold = held_out[:, columns], truth[:, columns] > 0, (train.labels["kind"] == kind).sum()
            thresholds[kind] = max(
                np.arange(0.02, 0.9, 0.02),
                key=lambda cut: (scores[right] >= cut).sum() / ((scores >= cut).sum() + gold),
            )
        self.labels["threshold"] = self.labels["kind"].map(thresholds).astype(float)

    def _features(self, texts: pd.Series) -> "csr_matrix":
        from sklearn.feature_extraction.text import TfidfVectorizer

        vectorizer = TfidfVectorizer(vocabulary=self.words, sublinear_tf=True, dtype=np.float32)
        vectorizer.idf_ = self.idf
        return vectorizer.transform(texts)

    def predict(self, data: Data) -> Predictions:
        parts = [findings([])]
        for start in range(0, len(data), 2000):
            items = data.items.iloc[start : start + 2000]
            scores = self._features(items["text"]) @ self.weights
            notes, labels = np.nonzero(scores >= self.labels["threshold"].to_numpy())
            rows = self.labels.iloc[labels].assign(
                note_id=items["note_id"].to_numpy()[notes], score=scores[notes, labels].clip(0, 1)
            )
            parts.append(_in_own_system(rows.reset_index(drop=True), data, self.labels))
        return Predictions.done(data, pd.concat(parts, ignore_index=True))

    def save(self, folder: Path) -> None:
        self.labels.to_parquet(folder / "labels.parquet", index=False)
        (folder / "words.json").write_text(json.dumps(self.words))
        np.save(folder / "idf.npy", self.idf)
        np.save(folder / "weights.npy", self.weights)

    def load(self, folder: Path) -> None:
        self.labels = pd.read_parquet(folder / "labels.parquet")
        self.words = json.loads((folder / "words.json").read_text())
        self.idf, self.weights = np.load(folder / "idf.npy"), np.load(folder / "weights.npy", mmap_mode="r")
