"""Learning which candidates of one kind are right. Every feature that rests on labels is counted on other notes."""

import json
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from clin_assets.clinical.mentions import NOWHERE
from clin_assets.studies.extraction.linker.evidence import Candidate, Evidence, Hashes, Table, hashes, paired
from clin_assets.studies.extraction.linker.memory import Memory, Tally, commonest, incidence, lookup, repeated_cues

if TYPE_CHECKING:
    from lightgbm import Booster

RANKED_NOTES = 1500
"""The most notes that the trees learn from. Further notes only add to the memory."""

_FOLDS = 10
_SUGGESTED = 40
_TREES = {
    "objective": "binary",
    "learning_rate": 0.06,
    "num_leaves": 31,
    "min_data_in_leaf": 20,
    "lambda_l2": 10,
    "feature_fraction": 0.4,
    "max_bin": 63,
    "deterministic": True,
    "force_row_wise": True,
    "num_threads": 1,
    "seed": 0,
    "verbose": -1,
}


class Rows(NamedTuple):
    """A note's candidates, with those that the memory adds."""

    candidates: list[Candidate]
    features: Table
    keys: Hashes
    """What to look up in the tally."""

    def start(self) -> np.ndarray:
        """The log-odds that the trees set out from, so that a few notes only adjust the rules."""
        return np.array([0.5 if candidate.score else -4.0 for candidate in self.candidates])


@dataclass(frozen=True)
class Learner:
    labels: list[str]
    memory: Memory
    tally: Tally
    trees: "Booster"
    threshold: float

    @classmethod
    def fit(cls, evidence: Callable[[int], Evidence], truths: Sequence[Collection[str]]) -> Self | None:
        """Learn from notes in a random order, unless they offer no candidate. `evidence` reads the note at a place."""
        labels = commonest(truths)
        ranked = [evidence(note) for note in range(min(len(truths), RANKED_NOTES))]
        cues = [one.cues.keys for one in ranked] + [
            evidence(note).cues.keys for note in range(len(ranked), len(truths))
        ]
        remember = _rememberer(cues, truths, labels)
        del cues

        by_note: dict[int, Rows] = {}
        for fold in _folds(len(ranked), len(truths)):
            memory = remember(np.setdiff1d(np.arange(len(truths)), fold))
            by_note |= {note: _rows(ranked[note], labels, memory) for note in fold.tolist()}
        rows = [by_note[note] for note in range(len(ranked))]
        note = np.repeat(np.arange(len(rows)), [len(one.candidates) for one in rows])
        if not len(note):
            return None
        right = np.array([one.label in truths[at] for at, row in enumerate(rows) for one in row.candidates], float)
        keys = np.concatenate([one.keys for one in rows])
        outcomes = np.repeat(right[:, None], keys.shape[1], axis=1)
        tallied = np.empty((len(keys), 2 * keys.shape[1]), np.float32)
        for fold_number in range(_FOLDS):
            held = note % _FOLDS == fold_number
            tallied[held] = Tally.count(keys[~held], outcomes[~held]).features(keys[held])

        features = np.column_stack([np.concatenate([one.features for one in rows]), tallied])
        start = np.concatenate([one.start() for one in rows])
        trees, threshold = _grow(features, right, start, note, np.array([len(truth) for truth in truths[: len(rows)]]))
        return cls(labels, remember(np.arange(len(truths))), Tally.count(keys, outcomes), trees, threshold)

    def predict(self, evidence: Evidence) -> Iterator[Candidate]:
        rows = _rows(evidence, self.labels, self.memory)
        if rows.candidates:
            features = np.column_stack([rows.features, self.tally.features(rows.keys)])
            scores = _chance(rows.start() + self.trees.predict(features, raw_score=True, num_threads=1))
            for place in np.flatnonzero(scores >= self.threshold).tolist():
                yield rows.candidates[place]._replace(score=round(float(scores[place]), 4))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "labels.json").write_text(json.dumps({"labels": self.labels, "threshold": self.threshold}))
        self.trees.save_model(folder / "trees.txt")
        np.savez(folder / "counts.npz", **asdict(self.memory), **asdict(self.tally))

    @classmethod
    def load(cls, folder: Path) -> Self:
        from lightgbm import Booster

        with np.load(folder / "counts.npz") as arrays:
            memory = Memory(*(arrays[field.name] for field in fields(Memory)))
            tally = Tally(*(arrays[field.name] for field in fields(Tally)))
        trees = Booster(model_file=folder / "trees.txt")
        return cls(memory=memory, tally=tally, trees=trees, **json.loads((folder / "labels.json").read_text()))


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
    promise = np.maximum(recalled[:, 0], recalled[:, 6])

    def remembered(label: str) -> int | None:
        place = bisect_left(labels, label)
        return place if place < len(labels) and labels[place] == label and memory.shares[place] else None

    kept = [row for row, one in enumerate(evidence.candidates) if not one.learned or remembered(one.label) is not None]
    candidates = [evidence.candidates[row] for row in kept]
    found = {candidate.label for candidate in candidates}
    for place in np.argsort(-promise, kind="stable")[:_SUGGESTED].tolist():
        if promise[place] > 0.05 and labels[place] not in found and evidence.allows(labels[place]):
            # A weak link is a hint, and no evidence to show a reader.
            shown = evidence.cues.spans[best_cue[place]].tolist() if recalled[place, 0] > 0.35 else (NOWHERE, NOWHERE)
            # A few words on their own say nothing about what a whole note of this kind usually has.
            if shown[0] != NOWHERE or len(evidence.cues.keys) > memory.usual_cues / 4:
                candidates.append(Candidate(labels[place], *shown))

    names = [candidate.label for candidate in candidates]
    features = np.full((len(names), evidence.features.shape[1] + recalled.shape[1]), np.nan, np.float32)
    features[: len(found), : evidence.features.shape[1]] = evidence.features[kept]
    for row, name in enumerate(names):
        if (known := remembered(name)) is not None:
            features[row, evidence.features.shape[1] :] = recalled[known]
    return Rows(candidates, np.column_stack([features, evidence.describe(names)]), _keys(candidates))


def _keys(candidates: Sequence[Candidate]) -> Hashes:
    """For each candidate, the ways in which it resembles candidates of other notes."""
    label, wording = hashes(one.label for one in candidates), hashes(one.wording for one in candidates)
    written, before, after = (hashes(one.context[part] for one in candidates) for part in range(3))
    family = hashes(one.label[: one.label.find(" ") + 4] for one in candidates)
    route = np.array([bool(one.score) + bool(one.wording) for one in candidates], np.uint64)
    pairs = [(label, route), (label, wording), (wording, route), (family, route), (label, written), (written, route)]
    pairs += [(label, before), (label, after), (before, route), (after, route)]
    return np.column_stack([paired(paired(*pair), np.uint64(number)) for number, pair in enumerate(pairs)])


def _chance(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-log_odds))


def _grow(
    features: Table, right: np.ndarray, start: np.ndarray, note: np.ndarray, wanted: np.ndarray
) -> tuple["Booster", float]:
    """The trees, and the threshold with the best F1 on notes that they have not seen."""
    import lightgbm

    def grown(rows: np.ndarray) -> "Booster":
        return lightgbm.train(_TREES, lightgbm.Dataset(features[rows], right[rows], init_score=start[rows]), 250)

    scores = start.copy()
    held = note % 3 == 0
    if not held.all():
        scores[held] += grown(~held).predict(features[held], raw_score=True, num_threads=1)
    hits = np.cumsum(right[held][np.argsort(-scores[held], kind="stable")])
    f1 = 2 * hits / (np.arange(1, len(hits) + 1) + wanted[::3].sum())
    # For calibrated scores, the best threshold is half the best F1, which is steadier than the place of that F1.
    return grown(np.ones(len(note), bool)), float(np.clip(f1.max(initial=0) / 2 + 0.03, 0.15, 0.5))
