"""Learning which candidates of one kind are right. Every feature that rests on labels is counted on other notes."""

import json
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from clin_assets.clinical.mentions import NOWHERE
from clin_assets.studies.extraction.linker.evidence import Candidate, Evidence, Hashes, Table, hashes, paired
from clin_assets.studies.extraction.linker.memory import (
    LINEAR,
    PRECISION,
    RECALLED,
    SUPPORT,
    Memory,
    Tally,
    commonest,
    incidence,
    lookup,
    repeated_cues,
)
from clin_assets.studies.extraction.linker.trees import Inputs, Trees

RANKED_NOTES = 1500
"""The most notes that the trees learn from. Further notes only add to the memory."""

_FOLDS = 5
_SUGGESTED = 40
_LIKELY, _OVERRULED, _UNLIKELY = 0.5, -1.5, -4.0
"""The log-odds that the trees set out from."""


class Rows(NamedTuple):
    """Candidates, with those that the memory adds."""

    candidates: list[Candidate]
    found: Table
    """The features that come from the note alone."""
    recalled: Table
    """Those from the memory, which are missing for a label that it lacks."""
    keys: Hashes
    """What to look up in the tally."""
    names: tuple[str, ...]
    """Those of the columns of `found`."""

    def inputs(self, tallied: Table) -> Inputs:
        accepted = np.array([bool(candidate.score) for candidate in self.candidates])
        well_linked = (self.recalled[:, PRECISION] > 0.7) & (self.recalled[:, SUPPORT] >= 8)
        overruled = np.array([candidate.overruled for candidate in self.candidates])
        tallies = [f"{name}_{number}" for name in ("seen", "right") for number in range(self.keys.shape[1])]
        return Inputs(
            np.column_stack([self.found, self.recalled, tallied]),
            [*self.names, *RECALLED, *tallies],
            start=np.select([well_linked, overruled, accepted], [_LIKELY, _OVERRULED, _LIKELY], _UNLIKELY),
            new=accepted & (tallied[:, 0] == 0) & np.isnan(self.recalled[:, PRECISION]),
        )


@dataclass(frozen=True)
class Learner:
    labels: list[str]
    memory: Memory
    tally: Tally
    trees: Trees

    @classmethod
    def fit(cls, evidence: Callable[[int], Evidence], truths: Sequence[Collection[str]]) -> Self | None:
        """Learn from notes in a random order, unless they offer no candidate. `evidence` reads the note at a place."""
        labels, everything = commonest(truths), np.arange(len(truths))
        ranked = [evidence(note) for note in range(min(len(truths), RANKED_NOTES))]
        others = (evidence(note) for note in range(len(ranked), len(truths)))
        remember = _rememberer([one.cues.keys for one in chain(ranked, others)], truths, labels)
        by_note: list[Rows] = []
        for fold in _folds(len(ranked), len(truths)):
            memory = remember(np.setdiff1d(everything, fold))
            by_note += [_rows(ranked[note], labels, memory) for note in fold.tolist()]

        candidates = [candidate for rows in by_note for candidate in rows.candidates]
        if not candidates:
            return None
        found, recalled, keys = (
            np.concatenate(part) for part in zip(*((one.found, one.recalled, one.keys) for one in by_note), strict=True)
        )
        rows = Rows(candidates, found, recalled, keys, by_note[0].names)
        note = np.repeat(np.arange(len(by_note)), [len(one.candidates) for one in by_note])
        right = np.array([one.label in truths[at] for at, one in zip(note.tolist(), candidates, strict=True)], float)
        tallied = np.empty((len(note), 2 * rows.keys.shape[1]), np.float32)
        for held in (note % _FOLDS == fold for fold in range(_FOLDS)):
            tallied[held] = Tally.count(rows.keys[~held], right[~held]).features(rows.keys[held])

        sizes = np.array([len(truth) for truth in truths[: len(ranked)]])
        trees = Trees.grow(rows.inputs(tallied), right, note, sizes)
        return cls(labels, remember(everything), Tally.count(rows.keys, right), trees)

    def predict(self, evidence: Evidence) -> Iterator[Candidate]:
        rows = _rows(evidence, self.labels, self.memory)
        if rows.candidates:
            scores = self.trees.score(rows.inputs(self.tally.features(rows.keys)))
            for place in np.flatnonzero(scores >= self.trees.threshold).tolist():
                yield rows.candidates[place]._replace(score=round(float(scores[place]), 4))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "labels.json").write_text(json.dumps(self.labels))
        self.trees.save(folder / "trees.json")
        np.savez(folder / "counts.npz", **vars(self.memory), **vars(self.tally))

    @classmethod
    def load(cls, folder: Path) -> Self:
        with np.load(folder / "counts.npz") as arrays:
            memory = Memory(*(arrays[field.name] for field in fields(Memory)))
            tally = Tally(*(arrays[field.name] for field in fields(Tally)))
        return cls(json.loads((folder / "labels.json").read_text()), memory, tally, Trees.load(folder / "trees.json"))


def _rememberer(
    cues: Sequence[Hashes], truths: Sequence[Collection[str]], labels: Sequence[str]
) -> Callable[[np.ndarray], Memory]:
    """A function from some of the notes to the memory of them."""
    keys, places = repeated_cues(cues), {label: place for place, label in enumerate(labels)}
    cue_table = incidence([lookup(keys, note)[1].astype(np.int32) for note in cues], len(keys))
    known = [np.array(sorted(places[label] for label in truth if label in places)) for truth in truths]
    label_table = incidence(known, len(labels))
    return lambda notes: Memory.learn(keys, cue_table[notes], label_table[notes])


def _folds(ranked: int, notes: int) -> list[np.ndarray]:
    """The ranked notes, in parts that are each a small share of all the notes."""
    return np.array_split(np.arange(ranked), min(ranked, max(1, round(_FOLDS * ranked / notes))))


def _rows(evidence: Evidence, labels: Sequence[str], memory: Memory) -> Rows:
    recalled, best_cue = memory.recall(evidence.cues.keys)
    promise = np.maximum(recalled[:, PRECISION], recalled[:, LINEAR])

    def remembered(label: str) -> int:
        place = bisect_left(labels, label)
        return place if place < len(labels) and labels[place] == label and memory.shares[place] else -1

    kept = [row for row, one in enumerate(evidence.candidates) if not one.learned or remembered(one.label) >= 0]
    candidates = [evidence.candidates[row] for row in kept]
    found = {candidate.label for candidate in candidates}
    hopeful = np.flatnonzero(promise > 0.05)
    for place in hopeful[np.argsort(-promise[hopeful], kind="stable")[:_SUGGESTED]].tolist():
        if labels[place] not in found and evidence.allows(labels[place]):
            # A weak link is a hint, and no evidence to show a reader.
            shown = (
                evidence.cues.spans[best_cue[place]].tolist()
                if recalled[place, PRECISION] > 0.35
                else (NOWHERE, NOWHERE)
            )
            # A few words on their own say nothing about what a whole note of this kind usually has.
            if shown[0] != NOWHERE or len(evidence.cues.keys) > memory.usual_cues / 4:
                candidates.append(Candidate(labels[place], *shown))

    names = [candidate.label for candidate in candidates]
    matched = np.pad(evidence.features[kept], ((0, len(names) - len(kept)), (0, 0)), constant_values=np.nan)
    places = list(map(remembered, names))
    recalled = np.where(np.reshape(places, (-1, 1)) < 0, np.float32("nan"), recalled[places])
    features = np.column_stack([matched, evidence.describe(names)])
    return Rows(candidates, features, recalled, _keys(candidates), evidence.names + evidence.described)


def _keys(candidates: Sequence[Candidate]) -> Hashes:
    """For each candidate, the ways in which it resembles candidates of other notes."""
    label, wording = hashes(one.label for one in candidates), hashes(one.wording for one in candidates)
    written, before, after = (hashes(one.context[part] for one in candidates) for part in range(3))
    family = hashes(one.label[: one.label.find(" ") + 4] for one in candidates)
    route = np.array([bool(one.score) + bool(one.wording) for one in candidates], np.uint64)
    pairs = [(label, route), (label, wording), (wording, route), (family, route), (label, written), (written, route)]
    pairs += [(label, before), (label, after), (before, route), (after, route)]
    return np.column_stack([paired(paired(*pair), np.uint64(number)) for number, pair in enumerate(pairs)])
