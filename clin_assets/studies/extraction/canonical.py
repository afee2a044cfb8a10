"""Canonicalization: maps free names to a vocabulary's entries, as a step after any method."""

import re
import sys
from dataclasses import replace
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from clin_assets.clinical.codes import display_code, normalize_code
from clin_assets.clinical.drugs import JOINER
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.ml.embedder import Embedder, Vectors
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.extraction.labels import note_systems
from clin_assets.studies.extraction.schemas import findings

ENTRY = ["kind", "system", "code", "name"]
NEIGHBOURS = 3
THRESHOLD = 0.7
LONGEST_CODE = 4
"""Longer codes mostly add a side or an encounter, which a short name lacks. They are indexed once seen in training."""
_SAYS_NOTHING = re.compile(
    r"\bwithout (?:(?! with | in ).)*|\b(?:not|unspecified (?:whether|as)) (?:(?! without )[^,])*"
    r"|\bunspecified(?: (?:site|side|part|type|organism|severity|vein)s?)?"
    r"|\b(?:uncomplicated|initial encounter|of|for|part|other|female)\b"
)
"""The words of a title that a coder takes where a note says no more."""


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
            entries, vectors = self._index(kind, system)
            hits = zip(rest, *_closest(vectors, self.embedder.embed(rest)), strict=True)
            found |= {name: entries[place] for name, cosine, place in hits if cosine >= THRESHOLD}
        # A training label stays as it is: it shows how fine the user's codes are.
        labelled = set(self.labels["code"].dropna().map(normalize_code))
        for name, (code, _) in found.items():
            if code and normalize_code(code) not in labelled and self.vocabulary.is_prefix(system, code):
                found[name] = billable(self.vocabulary.titles(system), code, name)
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

    def _build_index(self, kind: str, system: str) -> tuple[list[tuple[str, str]], Vectors]:
        labels = self.labels.fillna("").sort_values(ENTRY)
        labels = labels[(labels["kind"] == kind) & labels["system"].isin([system, ""])]
        codes = dict(zip(labels["name"], labels["code"], strict=True))
        if self.public and system:
            titles = sorted(self.vocabulary.titles(system).items())
            codes = {title: code for code, title in titles if len(code) <= LONGEST_CODE} | codes
        elif self.public:
            codes = dict.fromkeys(self.vocabulary.drugs.names, "") | codes
        return [(code, name) for name, code in codes.items()], self.embedder.embed(list(codes), keep=True)


def billable(titles: dict[str, str], category: str, name: str) -> tuple[str, str]:
    """The full code under a category whose title claims least beyond the category's and `name`, and that title."""
    codes = sorted(code for code in titles if code.startswith(category))
    full = [code for code, after in pairwise([*codes, ""]) if not after.startswith(code)]
    said = _words(name)
    known = said | _words(titles.get(category, ""))

    def doubt(code: str) -> tuple[object, ...]:
        title = titles[code].lower()
        later_visit = "subsequent encounter" in title or title.endswith(", sequela")
        claims = _words(_SAYS_NOTHING.sub("", title)) - known
        # ICD puts the unspecified code at 9.
        at_nine = code.startswith(f"{category}9")
        return later_visit, len(claims), len(said - _words(title)), not at_nine, "unspecified" not in title

    best = min(full, key=doubt)
    return best, titles[best]


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _closest(entries: Vectors, names: Vectors) -> tuple[np.ndarray, np.ndarray]:
    """For each name, its cosine with the nearest entry, and that entry's place."""
    # On macOS, faiss and torch each bring an OpenMP library, and together they can crash.
    if sys.platform == "darwin":
        cosines = names @ entries.T
        return cosines.max(axis=1), cosines.argmax(axis=1)
    import faiss

    index = faiss.IndexFlatIP(entries.shape[1])
    index.add(entries)
    cosines, places = index.search(names, NEIGHBOURS)
    return cosines[:, 0], places[:, 0]
