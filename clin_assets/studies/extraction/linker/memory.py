"""What training notes teach about labels: how common each is, and which words go with it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from clin_assets.clinical.arrays import Ints, spread
from clin_assets.studies.extraction.linker.evidence import Hashes, Matrix

RECALLED = (
    *("link_precision", "link_support", "link_wins", "links", "links_won"),
    *("label_share", "linear", "link_against_best"),
)
PRECISION, SUPPORT, LINEAR = map(RECALLED.index, ("link_precision", "link_support", "linear"))
"""Among a label's features: its best link's precision and count of notes, and the regression's score."""
_USUALLY_RIGHT = 0.2
"""A key's share of right candidates is drawn toward this, as if by one more sighting."""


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
    counts: Matrix

    @classmethod
    def count(cls, keys: Hashes, right: np.ndarray) -> Self:
        """`keys` has a row for each element of `right`."""
        distinct, places = np.unique(keys.ravel(), return_inverse=True)
        counts = [np.bincount(places, weights, len(distinct)) for weights in (None, right.repeat(keys.shape[1]))]
        return cls(distinct, np.column_stack(counts).astype(np.float32))

    def features(self, keys: Hashes) -> Matrix:
        """For each column of keys, the times seen and the share that was right, which is missing for a new key."""
        counts = np.zeros((keys.size, 2), np.float32)
        found, places = lookup(self.keys, keys.ravel())
        counts[found] = self.counts[places]
        seen, right = counts.T
        share = np.where(seen > 0, (right + _USUALLY_RIGHT) / (seen + 1), np.nan)
        return np.column_stack([seen.reshape(keys.shape), share.reshape(keys.shape)]).astype(np.float32)


@dataclass(frozen=True)
class Memory:
    """Arrays about labels have one element for each of a learner's labels."""

    shares: Matrix
    """The share of notes that have each label."""
    usual_cues: np.ndarray
    """How many known cues a note usually has."""
    link_cues: Hashes
    """Sorted. A link is a cue that predicts a label."""
    link_labels: Ints
    link_facts: Matrix
    """Each link's precision, the notes that show it, and the share of those in which no link was better."""
    linear_cues: Hashes
    linear_rarity: Matrix
    linear_labels: Ints
    linear_weights: Matrix
    """A ridge regression from common cues to the labels, for those that no one phrase gives away. Its last row is the
    intercept."""

    def recall(self, keys: Hashes) -> tuple[Matrix, Ints]:
        """For each label, its features in a note with these cues, and the place of its best cue or -1."""
        linking, low = lookup(self.link_cues, keys)
        cue, link = spread(low, np.searchsorted(self.link_cues, keys[linking], "right"))
        cue = linking[cue]
        order = np.argsort(-self.link_facts[link, 0], kind="stable")
        cue, link = cue[order], link[order]
        label, (precision, support, wins) = self.link_labels[link], self.link_facts[link].T
        linked, best = np.unique(label, return_index=True)

        # A cue that predicts another label better is explained by that label.
        strongest = np.zeros(len(keys), np.float32)
        np.maximum.at(strongest, cue, precision)
        _, rows = lookup(self.linear_cues, keys)
        values = self.linear_rarity[rows] / (np.linalg.norm(self.linear_rarity[rows]) or 1)

        count = len(self.shares)
        table = np.zeros((len(RECALLED), count), np.float32)
        features = dict(zip(RECALLED, table, strict=True))
        features["link_precision"][linked] = precision[best]
        features["link_support"][linked] = support[best]
        features["link_wins"][linked] = wins[best]
        features["link_against_best"][linked] = precision[best] / strongest[cue[best]]
        features["links"][:] = np.bincount(label, precision, count)
        features["links_won"][:] = np.bincount(label, precision * wins, count)
        features["label_share"][:] = self.shares
        features["linear"][self.linear_labels] = values @ self.linear_weights[rows] + self.linear_weights[-1]
        best_cue = np.full(count, -1)
        best_cue[linked] = cue[best]
        return table.T, best_cue
