"""What training notes teach about labels: how common each is, and which words go with it."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from clin_assets.clinical.index import spread
from clin_assets.clinical.terms import Ints
from clin_assets.studies.extraction.linker.evidence import Hashes, Table

if TYPE_CHECKING:
    from scipy.sparse import csr_array

RECALLED = (
    *("link_precision", "link_support", "link_wins", "links", "links_won"),
    *("label_share", "linear", "link_against_best"),
)
PRECISION, SUPPORT, LINEAR = map(RECALLED.index, ("link_precision", "link_support", "linear"))
"""Among a label's features: its best link's precision and count of notes, and the regression's score."""

_LINKS_PER_LABEL = 25
_LEAST_PRECISION = 0.08
_LINEAR_CUES, _LINEAR_LABELS = 3000, 1000


def lookup(known: Hashes, keys: Hashes) -> tuple[Ints, Ints]:
    """The places, in `keys` and in the sorted `known`, of the keys that are known."""
    places = np.searchsorted(known, keys)
    found = np.flatnonzero(places < len(known))
    found = found[known[places[found]] == keys[found]]
    return found, places[found]


@dataclass(frozen=True)
class Tally:
    """For each key, how often it came up, and how often it was right."""

    keys: Hashes
    counts: Table

    @classmethod
    def count(cls, keys: Hashes, right: np.ndarray) -> Self:
        """`keys` has a row for each element of `right`."""
        distinct, places = np.unique(keys.ravel(), return_inverse=True)
        counts = [np.bincount(places, weights, len(distinct)) for weights in (None, right.repeat(keys.shape[1]))]
        return cls(distinct, np.column_stack(counts).astype(np.float32))

    def features(self, keys: Hashes) -> Table:
        """For each column of keys, the times seen and the share that was right, which is missing for a new key."""
        counts = np.zeros((keys.size, 2), np.float32)
        found, places = lookup(self.keys, keys.ravel())
        counts[found] = self.counts[places]
        seen, right = counts.T
        share = np.where(seen > 0, (right + 0.2) / (seen + 1), np.nan)
        return np.column_stack([seen.reshape(keys.shape), share.reshape(keys.shape)]).astype(np.float32)


@dataclass(frozen=True)
class Memory:
    """Arrays about labels have one element for each of a learner's labels."""

    shares: Table
    """The share of notes that have each label."""
    usual_cues: np.ndarray
    """How many known cues a note usually has."""
    link_cues: Hashes
    """Sorted. A link is a cue that predicts a label."""
    link_labels: Ints
    link_facts: Table
    """Each link's precision, the notes that show it, and the share of those in which no link was better."""
    linear_cues: Hashes
    linear_rarity: Table
    linear_labels: Ints
    linear_weights: Table
    """A ridge regression from common cues to common labels, for labels that no one phrase gives away."""

    @classmethod
    def learn(cls, keys: Hashes, cues: "csr_array", labels: "csr_array") -> Self:
        """From two tables with a row a note, and the key of each column of `cues`."""
        shares = (labels.sum(axis=0) / max(labels.shape[0], 1)).astype(np.float32)
        cue, label, facts = _links(cues, labels)
        order = np.argsort(cue, kind="stable")
        common, rarity, frequent, weights = _linear(cues, labels)
        usual = np.array(cues.nnz / max(cues.shape[0], 1))
        return cls(shares, usual, keys[cue[order]], label[order], facts[order], keys[common], rarity, frequent, weights)

    def recall(self, keys: Hashes) -> tuple[Table, Ints]:
        """For each label, its features in a note with these cues, and the place of its best cue or -1."""
        linking, low = lookup(self.link_cues, keys)
        cue, link = spread(low, np.searchsorted(self.link_cues, keys[linking], "right"))
        cue = linking[cue]
        order = np.argsort(-self.link_facts[link, 0], kind="stable")
        cue, link = cue[order], link[order]
        label, facts = self.link_labels[link], self.link_facts[link]
        linked, best = np.unique(label, return_index=True)

        features = np.zeros((len(self.shares), len(RECALLED)), np.float32)
        features[linked, :3] = facts[best]
        features[:, 3] = np.bincount(label, facts[:, 0], len(self.shares))
        features[:, 4] = np.bincount(label, facts[:, 0] * facts[:, 2], len(self.shares))
        features[:, 5] = self.shares
        _, rows = lookup(self.linear_cues, keys)
        values = self.linear_rarity[rows] / (np.linalg.norm(self.linear_rarity[rows]) or 1)
        features[self.linear_labels, LINEAR] = values @ self.linear_weights[rows] + self.linear_weights[-1]
        # A cue that predicts another label better is explained by that label.
        strongest = np.zeros(len(keys), np.float32)
        np.maximum.at(strongest, cue, facts[:, 0])
        features[linked, 7] = facts[best, 0] / strongest[cue[best]]
        best_cue = np.full(len(self.shares), -1)
        best_cue[linked] = cue[best]
        return features, best_cue


def incidence(rows: Sequence[np.ndarray], columns: int) -> "csr_array":
    from scipy.sparse import csr_array

    bounds = np.cumsum([0, *map(len, rows)])
    places = np.concatenate([np.empty(0, np.int32), *rows], dtype=np.int32, casting="unsafe")
    return csr_array((np.ones(len(places), np.float32), places, bounds), (len(rows), columns))


def repeated_cues(notes: Sequence[Hashes], most: int = 400_000) -> Hashes:
    """The commonest cues, of those in at least two notes. They are counted a sixteenth at a time, to spare memory."""
    keys, counts = [], []
    for part in range(16):
        chosen = np.concatenate([note[note % np.uint64(16) == part] for note in notes])
        distinct, count = np.unique(chosen, return_counts=True)
        keys.append(distinct[count > 1])
        counts.append(count[count > 1])
    return np.sort(np.concatenate(keys)[np.argsort(-np.concatenate(counts), kind="stable")[:most]])


def commonest(labels: Collection[Collection[str]], most: int = 20_000) -> list[str]:
    counts = Counter(label for note in labels for label in sorted(note))
    return sorted(label for label, _ in counts.most_common(most))


def _links(cues: "csr_array", labels: "csr_array") -> tuple[Ints, Ints, Table]:
    notes_with_cue, by_label = cues.sum(axis=0), labels.T.tocsr()
    found = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 3)))]
    for label in np.flatnonzero(np.diff(by_label.indptr) > 1).tolist():
        notes = cues[by_label.indices[by_label.indptr[label] : by_label.indptr[label + 1]]]
        cue, together = np.unique(notes.indices, return_counts=True)
        share = notes.shape[0] / cues.shape[0]
        # The lower end of the precision's interval, so that two lucky notes do not outrank fifty.
        precision = (together - 0.7 * np.sqrt(together * (1 - together / (notes_with_cue[cue] + 2)))) / (
            notes_with_cue[cue] + 1
        )
        usable = np.flatnonzero((together > 1) & (precision > max(_LEAST_PRECISION, share * (2 - share))))
        best = usable[np.argsort(-precision[usable], kind="stable")[: 8 * _LINKS_PER_LABEL]]
        if not len(best):
            continue
        held = notes[:, cue[best]].toarray() > 0
        wins = np.bincount(held.argmax(axis=1)[held.any(axis=1)], minlength=len(best))
        kept = np.argsort(wins == 0, kind="stable")[:_LINKS_PER_LABEL]
        best, wins = best[kept], wins[kept]
        facts = np.column_stack([precision[best], together[best], wins / together[best]])
        found.append((cue[best].astype(np.int64), np.full(len(best), label), facts))
    cue, label_places, facts = (np.concatenate(part) for part in zip(*found, strict=True))
    return cue, label_places, facts.astype(np.float32)


def _linear(cues: "csr_array", labels: "csr_array") -> tuple[Ints, Table, Ints, Table]:
    from sklearn.linear_model import Ridge
    from sklearn.preprocessing import normalize

    def most(counts: np.ndarray, number: int) -> Ints:
        best = np.argsort(-counts, kind="stable")[:number]
        return np.sort(best[counts[best] > 2])

    counts = cues.sum(axis=0)
    common, frequent = most(counts, _LINEAR_CUES), most(labels.sum(axis=0), _LINEAR_LABELS)
    rarity = np.log(1 + cues.shape[0] / counts[common]).astype(np.float32)
    weights = np.zeros((len(common) + 1, len(frequent)), np.float32)
    if len(common) and len(frequent):
        inputs = normalize(cues[:, common].toarray() * rarity, copy=False)
        model = Ridge(alpha=1.0, copy_X=False).fit(inputs, labels[:, frequent].toarray())
        weights[:-1], weights[-1] = model.coef_.reshape(len(frequent), -1).T, model.intercept_
    return common, rarity, frequent, weights
