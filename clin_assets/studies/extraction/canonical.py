"""Canonicalization: maps free names to a vocabulary's entries, as a step after any method."""

from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import pandas as pd

from clin_assets.clinical.codes import display_code
from clin_assets.clinical.drugs import JOINER
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.ml.embedder import Embedder
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.extraction.labels import note_systems
from clin_assets.studies.extraction.schemas import findings

ENTRY = ["kind", "system", "code", "name"]
NEIGHBOURS = 3
THRESHOLD = 0.7
LONGEST_CODE = 4
"""Longer codes mostly add a side or an encounter, which a short name lacks. They are indexed once seen in training."""


class Canonicalizer:
    """`labels` are the training labels. With `public`, the vocabulary's titles and ingredients are entries too."""

    def __init__(self, labels: pd.DataFrame, vocabulary: Vocabulary, embedder: Embedder, public: bool = True) -> None:
        self.labels = labels.reindex(columns=ENTRY).dropna(subset="name").drop_duplicates().astype("str")
        self.vocabulary = vocabulary
        self.embedder = embedder
        self.public = public
        self._index = cache(self._build_index)

    def canonicalize(self, data: Data, predictions: Predictions) -> Predictions:
        """The same rows in the same order. One that has no code gets the nearest entry, if that is close enough."""
        rows = findings(predictions.rows)
        names = rows["name"].fillna(rows["mention"])
        open_rows = rows[rows["code"].isna() & names.notna()]
        systems = note_systems(data, open_rows, self.labels)
        for (kind, system), group in open_rows.groupby(["kind", systems]):
            found = self._nearest(str(kind), str(system), names[group.index].unique().tolist())
            hits = names[group.index].map(found).dropna()
            rows.loc[hits.index, ENTRY[1:]] = pd.DataFrame(hits.tolist(), hits.index, ENTRY[1:], dtype="str")
        return replace(predictions, rows=rows)

    def _nearest(self, kind: str, system: str, names: list[str]) -> dict[str, tuple[str | None, str | None, str]]:
        found = {name: entry for name in names if self.public and (entry := self._listed(system, name))}
        if rest := [name for name in names if name not in found]:
            entries, index = self._index(kind, system)
            cosines, places = index.search(self.embedder.embed(rest), NEIGHBOURS)
            hits = zip(rest, cosines[:, 0], places[:, 0], strict=True)
            found |= {name: entries[place] for name, cosine, place in hits if cosine >= THRESHOLD}
        return {
            name: (system, display_code(system, code), title) if code else (None, None, title)
            for name, (code, title) in found.items()
        }

    def _listed(self, system: str, name: str) -> tuple[str, str] | None:
        """What the vocabulary has under this very name. Embeddings put hydralazine beside hydroxyzine."""
        if system:
            code = self.vocabulary.code(system, name)
            return (code, self.vocabulary.title(system, code) or name) if code else None
        ingredients = self.vocabulary.drugs.ingredients(name)
        return ("", JOINER.join(ingredients)) if ingredients and self._ingredients.issuperset(ingredients) else None

    @cached_property
    def _ingredients(self) -> set[str]:
        return set(self.vocabulary.drugs.names)

    def _build_index(self, kind: str, system: str) -> tuple[list[tuple[str, str]], Any]:
        import faiss

        labels = self.labels.fillna("").sort_values(ENTRY)
        labels = labels[(labels["kind"] == kind) & labels["system"].isin([system, ""])]
        codes = dict(zip(labels["name"], labels["code"], strict=True))
        if self.public and system:
            titles = sorted(self.vocabulary.titles(system).items())
            codes = {title: code for code, title in titles if len(code) <= LONGEST_CODE} | codes
        elif self.public:
            codes = dict.fromkeys(self.vocabulary.drugs.names, "") | codes
        vectors = self.embedder.embed(list(codes), keep=True)
        index = faiss.IndexFlatIP(vectors.shape[1])
        index.add(vectors)
        return [(code, name) for name, code in codes.items()], index
