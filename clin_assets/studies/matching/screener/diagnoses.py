"""The likeliest diagnosis of a note, which often gives only the symptoms that a trial's title never names.

The candidates are the diseases of `presentations.txt` and those that the note itself names. A guess only ranks
trials: it meets no criterion.
"""

from collections import Counter
from math import log, sqrt
from typing import NamedTuple

import numpy as np

from clin_assets.ml.embedder import Embedder, Vectors
from clin_assets.studies.matching.eligibility.thesaurus import Terms, Thesaurus

SHARED_SIGNS = 0.03
"""What the rare words that a note shares with a presentation add to their cosine."""
NAMED = 0.1
"""What a disease that the note names gets in place of that."""
SPREAD = 0.025
"""A candidate that fits worse by this much is e times less likely."""
UNLIKELY = 0.05


class Guess(NamedTuple):
    vector: Vectors
    """The mean of the candidates' names, by their chances."""
    chances: list[tuple[Terms, float]]
    """Of the names that are not unlikely."""


class Presentations:
    def __init__(self, thesaurus: Thesaurus, embedder: Embedder) -> None:
        self.thesaurus = thesaurus
        entries, expand = thesaurus.lists.entries("presentations"), thesaurus.vocabulary.abbreviations.expand
        self.names = [name for name, _ in entries]
        texts = [f"{name}: {', '.join(signs)}" for name, signs in entries]
        self.name_vectors, self.vectors = embedder.embed(self.names, keep=True), embedder.embed(texts, keep=True)
        terms = [thesaurus.term_set(map(expand, [name, *signs])) for name, signs in entries]
        counts = Counter(term for some in terms for term in some)
        self.rarities = {term: np.zeros(len(terms)) for term in counts}
        """How much a term speaks for each presentation."""
        for place, some in enumerate(terms):
            for term in some:
                self.rarities[term][place] = log(len(terms) / counts[term]) / sqrt(len(some))

    def guess(self, opening: str, vector: Vectors, named: dict[str, Vectors]) -> Guess:
        """`vector` is that of a note's opening, and `named` holds the diseases in it."""
        terms = sorted(self.thesaurus.of(opening) & self.rarities.keys())
        shared = sum((self.rarities[term] for term in terms), np.zeros(len(self.names)))
        names = np.vstack([self.name_vectors, *named.values()])
        fits = np.r_[self.vectors @ vector + SHARED_SIGNS * shared, names[len(self.names) :] @ vector + NAMED]
        chances = np.exp((fits - fits.max()) / SPREAD)
        chances /= chances.sum()
        each = zip([*self.names, *named], chances, strict=True)
        return Guess(chances @ names, [(self.thesaurus.of(name), chance) for name, chance in each if chance > UNLIKELY])
