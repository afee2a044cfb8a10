"""A trained judge of one kind's candidates. `training.py` makes it."""

import json
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from clin_assets.clinical.arrays import Flags, Floats
from clin_assets.clinical.mentions import NOWHERE
from clin_assets.studies.extraction.linker.evidence import Candidate, Cues, Evidence, Hashes, Matrix, hashes, paired
from clin_assets.studies.extraction.linker.memory import LINEAR, PRECISION, RECALLED, SUPPORT, Memory, Tally
from clin_assets.studies.extraction.linker.trees import TreeInputs, Trees

_SUGGESTED, _LEAST_PROMISE = 40, 0.05
"""The memory adds at most this many candidates to a note, of those that it gives at least this chance."""
_SHOWN_PRECISION = 0.35
"""A weaker link is a hint, and no evidence to show a reader."""
_FRAGMENT = 0.25
"""A text with less than this share of the usual cues says nothing about what a whole note usually has."""
_SURE_PRECISION, _SURE_SUPPORT = 0.7, 8
_LIKELY, _OVERRULED, _UNLIKELY = 0.5, -1.5, -4.0
"""The log-odds that the trees set out from."""
_BACKGROUND = 0.01
"""Scales what the memory makes of a label that is no candidate, so that it ranks below those that are."""


class Rows(NamedTuple):
    """What the trees read. Each array has one row a candidate."""

    found: Matrix
    """The features that come from the note alone."""
    recalled: Matrix
    """Those from the memory, which are missing for a label that it lacks."""
    keys: Hashes
    """What to look up in the tally."""
    accepted: Flags
    overruled: Flags
    names: tuple[str, ...]
    """Those of the columns of `found`."""

    @classmethod
    def join(cls, notes: Sequence["Rows"]) -> "Rows":
        *arrays, names = zip(*notes, strict=True)
        found, recalled, keys, accepted, overruled = map(np.concatenate, arrays)
        return cls(found, recalled, keys, accepted, overruled, names[0])

    def inputs(self, tallied: Matrix) -> TreeInputs:
        well_linked = (self.recalled[:, PRECISION] > _SURE_PRECISION) & (self.recalled[:, SUPPORT] >= _SURE_SUPPORT)
        by_rules = np.where(self.overruled, _OVERRULED, np.where(self.accepted, _LIKELY, _UNLIKELY))
        tallies = [f"{name}_{number}" for name in ("seen", "right") for number in range(self.keys.shape[1])]
        return TreeInputs(
            np.column_stack([self.found, self.recalled, tallied]),
            [*self.names, *RECALLED, *tallies],
            start=np.where(well_linked, _LIKELY, by_rules),
            new=self.accepted & (tallied[:, 0] == 0) & np.isnan(self.recalled[:, PRECISION]),
        )


class Scored(NamedTuple):
    """One kind's candidates in a note, each with its probability."""

    candidates: list[Candidate]
    scores: Floats
    threshold: float
    allows: Callable[[str], bool]
    """Whether a label may be added: it is of the note's code system, and the note does not deny it."""
    background: Matrix
    """A small score for each of the learner's labels, which orders those that are no candidates."""

    def chosen(self) -> list[Candidate]:
        places = np.flatnonzero(self.scores >= self.threshold).tolist()
        return [self.candidates[place]._replace(score=round(float(self.scores[place]), 4)) for place in places]


@dataclass(frozen=True)
class Learner:
    labels: list[str]
    """Sorted."""
    memory: Memory
    tally: Tally
    trees: Trees

    def score(self, evidence: Evidence, cues: Cues) -> Scored:
        candidates, rows, recalled = gather(evidence, cues, self.labels, self.memory)
        scores = self.trees.score(rows.inputs(self.tally.features(rows.keys))) if candidates else np.empty(0)
        background = _BACKGROUND * (recalled[:, LINEAR].clip(0, 1) + self.memory.shares)
        return Scored(candidates, scores, self.trees.threshold, evidence.allows, background)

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


def gather(
    evidence: Evidence, cues: Cues, labels: Sequence[str], memory: Memory
) -> tuple[list[Candidate], Rows, Matrix]:
    """The note's candidates and those that the memory adds; their rows; and what the memory recalls of every label."""
    recalled, best_cue = memory.recall(cues.keys)

    def remembered(label: str) -> int:
        place = bisect_left(labels, label)
        return place if place < len(labels) and labels[place] == label and memory.shares[place] else -1

    kept = [row for row, one in enumerate(evidence.candidates) if not one.learned or remembered(one.label) >= 0]
    candidates = [evidence.candidates[row] for row in kept]
    found = {candidate.label for candidate in candidates}
    is_whole_note = len(cues.keys) > memory.usual_cues * _FRAGMENT
    promise = np.maximum(recalled[:, PRECISION], recalled[:, LINEAR])
    hopeful = np.flatnonzero(promise > _LEAST_PROMISE)
    for place in hopeful[np.argsort(-promise[hopeful], kind="stable")[:_SUGGESTED]].tolist():
        if labels[place] in found or not evidence.allows(labels[place]):
            continue
        if recalled[place, PRECISION] > _SHOWN_PRECISION:
            candidates.append(Candidate(labels[place], *cues.spans[best_cue[place]].tolist()))
        elif is_whole_note:
            candidates.append(Candidate(labels[place], NOWHERE, NOWHERE))

    names = [candidate.label for candidate in candidates]
    matched = np.full((len(names), len(evidence.names)), np.nan, np.float32)
    matched[: len(kept)] = evidence.features[kept]
    places = np.array([remembered(name) for name in names], int)
    rows = Rows(
        found=np.column_stack([matched, evidence.describe(names)]),
        recalled=np.where(places[:, None] < 0, np.float32("nan"), recalled[places]),
        keys=_keys(candidates),
        accepted=np.array([bool(candidate.score) for candidate in candidates], bool),
        overruled=np.array([candidate.overruled for candidate in candidates], bool),
        names=evidence.names + evidence.described,
    )
    return candidates, rows, recalled


def _keys(candidates: Sequence[Candidate]) -> Hashes:
    """For each candidate, the ways in which it resembles candidates of other notes."""
    label, wording = hashes(one.label for one in candidates), hashes(one.wording for one in candidates)
    written, before, after = (hashes(one.context[part] for one in candidates) for part in range(3))
    # A code's first three characters, or the start of a drug's name.
    family = hashes(one.label[: one.label.find(" ") + 4] for one in candidates)
    # How it was found: by the memory alone, by a partial match, or by a whole one.
    route = np.array([bool(one.score) + bool(one.wording) for one in candidates], np.uint64)
    pairs = [(label, route), (label, wording), (wording, route), (family, route), (label, written), (written, route)]
    pairs += [(label, before), (label, after), (before, route), (after, route)]
    return paired(paired(*np.array(pairs).transpose(1, 2, 0)), np.arange(len(pairs), dtype=np.uint64))
