"""Making a `Memory` from training notes. Only their cues are held, as a sparse table with a row a note."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve
from scipy.sparse import csr_array

from clin_assets.clinical.arrays import Ints
from clin_assets.studies.extraction.linker.evidence import Hashes, Matrix
from clin_assets.studies.extraction.linker.memory import Memory, lookup

_MOST_CUES = 4_000_000
_SHARDS = 16
_LINKS_PER_LABEL, _LINKS_TRIED = 25, 200
_LEAST_PRECISION = 0.08
_STANDARD_ERRORS = 0.7
"""A link's precision is lowered by this many, so that two lucky notes do not outrank fifty."""
_LINEAR_CUES = 3000
_LINEAR_LEAST_NOTES = 3
_RIDGE_PENALTY = 1.0
_NOTES_AT_ONCE = 2000


def incidence(rows: Sequence[np.ndarray], columns: int) -> csr_array:
    """A table that is true at each row's places."""
    bounds = np.cumsum([0, *map(len, rows)])
    places = np.concatenate([np.empty(0, np.int32), *rows], dtype=np.int32, casting="unsafe")
    # SciPy widens the places to the type of the bounds, which would double the table.
    bounds = bounds.astype(np.int32) if bounds[-1] <= np.iinfo(np.int32).max else bounds
    return csr_array((np.ones(len(places), bool), places, bounds), (len(rows), columns))


class CueTable(NamedTuple):
    keys: Hashes
    """The cue of each column, sorted."""
    notes: csr_array

    @classmethod
    def of(cls, cues: Iterable[Hashes]) -> Self:
        """From each note's cues. One that no second note has is left out."""
        notes: list[np.ndarray] = list(map(_distinct, cues))
        keys = _repeated(notes)
        for place, note in enumerate(notes):
            notes[place] = lookup(keys, note)[1].astype(np.int32)
        return cls(keys, incidence(notes, len(keys)))


def _distinct(keys: Hashes) -> Hashes:
    """`np.unique` fills a hash table, which is ten times slower than sorting so few."""
    keys = np.sort(keys)
    return np.delete(keys, np.flatnonzero(keys[1:] == keys[:-1]))


def _repeated(notes: Sequence[Hashes]) -> Hashes:
    """The commonest cues. They are counted a shard at a time, to spare memory."""
    keys, counts = [], []
    for shard in range(_SHARDS):
        chosen = np.concatenate([note[note % np.uint64(_SHARDS) == shard] for note in notes])
        distinct, count = np.unique(chosen, return_counts=True)
        keys.append(distinct[count > 1])
        counts.append(count[count > 1])
    return np.sort(np.concatenate(keys)[np.argsort(-np.concatenate(counts), kind="stable")[:_MOST_CUES]])


def remember(keys: Hashes, cues: csr_array, labels: csr_array) -> Memory:
    """From two tables with a row a note, and the key of each column of `cues`."""
    notes = max(cues.shape[0], 1)
    notes_with_cue, notes_with_label = _column_counts(cues), _column_counts(labels)
    cue, label, facts = _links(cues, labels, notes_with_cue)
    order = np.argsort(cue, kind="stable")

    common = np.sort(np.argsort(-notes_with_cue, kind="stable")[:_LINEAR_CUES])
    common = common[notes_with_cue[common] >= _LINEAR_LEAST_NOTES]
    frequent = np.flatnonzero(notes_with_label >= _LINEAR_LEAST_NOTES)
    rarity = np.log(1 + notes / notes_with_cue[common]).astype(np.float32)
    return Memory(
        shares=(notes_with_label / notes).astype(np.float32),
        usual_cues=np.array(cues.nnz / notes),
        link_cues=keys[cue[order]],
        link_labels=label[order],
        link_facts=facts[order],
        linear_cues=keys[common],
        linear_rarity=rarity,
        linear_labels=frequent,
        linear_weights=_ridge(cues[:, common], rarity, labels[:, frequent]),
    )


def _column_counts(table: csr_array) -> Ints:
    counts = np.zeros(table.shape[1], np.int64)
    np.add.at(counts, table.indices, 1)
    return counts


def _links(cues: csr_array, labels: csr_array, notes_with_cue: Ints) -> tuple[Ints, Ints, Matrix]:
    """For each label, the cues that predict it best: each link's cue, label and facts."""
    by_label = labels.T.tocsr()
    found = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 3)))]
    for label in np.flatnonzero(np.diff(by_label.indptr) > 1).tolist():
        notes = cues[by_label.indices[by_label.indptr[label] : by_label.indptr[label + 1]]]
        cue, together = _shared_cues(notes)
        error = np.sqrt(together * (1 - together / (notes_with_cue[cue] + 2)))
        precision = (together - _STANDARD_ERRORS * error) / (notes_with_cue[cue] + 1)
        # A cue must do as well as two guesses from the label's share alone.
        share = notes.shape[0] / cues.shape[0]
        usable = np.flatnonzero(precision > max(_LEAST_PRECISION, share * (2 - share)))
        best = usable[np.argsort(-precision[usable], kind="stable")[:_LINKS_TRIED]]
        if not len(best):
            continue
        # A link wins a note in which no better one stands. Those that never win are kept last.
        held = notes[:, cue[best]].toarray()
        wins = np.bincount(held.argmax(axis=1)[held.any(axis=1)], minlength=len(best))
        kept = np.argsort(wins == 0, kind="stable")[:_LINKS_PER_LABEL]
        best, wins = best[kept], wins[kept]
        facts = np.column_stack([precision[best], together[best], wins / together[best]])
        found.append((cue[best].astype(np.int64), np.full(len(best), label), facts))
    cue, label_places, facts = (np.concatenate(part) for part in zip(*found, strict=True))
    return cue, label_places, facts.astype(np.float32)


def _shared_cues(notes: csr_array) -> tuple[Ints, Ints]:
    """The cues that two or more of these notes have, and how many have each."""
    if notes.nnz > notes.shape[1]:
        counts = np.bincount(notes.indices)
        cue = np.flatnonzero(counts > 1)
        return cue, counts[cue]
    # With fewer entries than there are cues, it is quicker to sort those than to count for every cue.
    held, together = np.unique(notes.indices, return_counts=True)
    return held[together > 1], together[together > 1]


def _ridge(cues: csr_array, rarity: Matrix, labels: csr_array) -> Matrix:
    """A row of weights for each cue, then the intercepts.

    The normal equations are summed over batches of notes, so memory does not grow with their number.
    """
    notes, size = cues.shape
    if not size or not labels.shape[1]:
        return np.zeros((size + 1, labels.shape[1]), np.float32)
    gram, cross = np.zeros((size, size), np.float32), np.zeros((labels.shape[1], size), np.float32)
    mean = np.zeros(size, np.float32)
    for start in range(0, notes, _NOTES_AT_ONCE):
        batch = slice(start, start + _NOTES_AT_ONCE)
        inputs = cues[batch].toarray() * rarity
        inputs /= np.linalg.norm(inputs, axis=1, keepdims=True).clip(min=rarity.min())
        gram += inputs.T @ inputs
        cross += labels[batch].T @ inputs
        mean += inputs.sum(axis=0) / notes
    shares = (_column_counts(labels) / notes).astype(np.float32)
    gram -= notes * np.outer(mean, mean)
    gram[np.diag_indices(size)] += _RIDGE_PENALTY
    cross -= notes * np.outer(shares, mean)
    weights = solve(gram, cross.T, assume_a="pos")
    return np.vstack([weights, shares - mean @ weights])
