"""Training a learner for each kind, a note at a time. Whatever rests on labels is counted on other notes.

1. Every note is read for its cues, from which `counting.py` makes a memory.
2. A fifth of the notes, or at least `HELD_NOTES`, give the trees their examples. Each is described by a memory
   that has not seen it.
3. The memory that is kept has seen them all.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from clin_assets.core.progress import bar
from clin_assets.studies.extraction.linker.counting import CueTable, incidence, remember
from clin_assets.studies.extraction.linker.evidence import NO_CUES, Cues, Evidence, Hashes
from clin_assets.studies.extraction.linker.learner import Learner, Rows, gather
from clin_assets.studies.extraction.linker.memory import Memory, Tally
from clin_assets.studies.extraction.linker.trees import Trees

HELD_NOTES = 1500
"""This many notes stay in memory as they were read. Further examples for the trees are read a second time."""
_FOLDS = 5


class ReadNote(NamedTuple):
    cues: Cues
    evidence: Mapping[str, Evidence]
    """By kind."""


class Lesson:
    """What has been gathered for one kind."""

    def __init__(self, truths: Sequence[Collection[str] | None], uses_cues: bool) -> None:
        """`truths` has each note's labels, or None where they are unknown."""
        self.truths, self.uses_cues = truths, uses_cues
        self.labels = sorted({label for truth in truths for label in truth or ()})
        self._rows: list[Rows] = []
        self._right: list[bool] = []
        self._sizes: list[int] = []

    def memory(self, cues: CueTable, without: Sequence[int] = ()) -> Memory:
        notes = np.setdiff1d([note for note, truth in enumerate(self.truths) if truth is not None], without).astype(int)
        places = {label: place for place, label in enumerate(self.labels)}
        labels = [np.array(sorted(places[label] for label in self.truths[note] or ())) for note in notes]
        table = cues.notes[notes] if self.uses_cues else cues.notes[:, :0][notes]
        return remember(cues.keys, table, incidence(labels, len(places)))

    def add(self, note: int, evidence: Evidence, cues: Cues, memory: Memory) -> None:
        if (truth := self.truths[note]) is not None:
            candidates, rows, _ = gather(evidence, cues if self.uses_cues else NO_CUES, self.labels, memory)
            self._rows.append(rows)
            self._right += (candidate.label in truth for candidate in candidates)
            self._sizes.append(len(truth))

    def learner(self, cues: CueTable) -> Learner | None:
        """None, if no note offered a candidate."""
        if not self._right:
            return None
        note = np.repeat(np.arange(len(self._rows)), [len(rows.keys) for rows in self._rows])
        rows, right = Rows.join(self._rows), np.array(self._right, float)
        self._rows.clear()
        tallied = np.empty((len(note), 2 * rows.keys.shape[1]), np.float32)
        for held in (note % _FOLDS == fold for fold in range(_FOLDS)):
            tallied[held] = Tally.count(rows.keys[~held], right[~held]).features(rows.keys[held])
        trees = Trees.grow(rows.inputs(tallied), right, note, np.array(self._sizes))
        return Learner(self.labels, self.memory(cues), Tally.count(rows.keys, right), trees)


def learn(
    lessons: Mapping[str, Lesson],
    notes: int,
    read_cues: Callable[[range], Iterable[Hashes]],
    read_examples: Callable[[range], Iterable[ReadNote]],
) -> dict[str, Learner]:
    """The notes are in a random order. Each of the two functions reads those at some places."""
    held, shown = min(notes, HELD_NOTES), min(notes, max(HELD_NOTES, notes // _FOLDS))
    with bar("Reading", notes + shown - held, "notes") as progress:

        def counted(read: Iterable) -> Iterable:
            for note in read:
                yield note
                progress.update()

        first = list(counted(read_examples(range(held))))
        cues = CueTable.of(chain((one.cues.keys for one in first), counted(read_cues(range(held, notes)))))
        examples = chain(first, counted(read_examples(range(held, shown))))
        # Each fold is a fifth of all the notes, so its memory is nearly as good as the one that is kept.
        for fold in np.array_split(np.arange(shown), min(shown, max(1, round(_FOLDS * shown / notes)))):
            memories = {kind: lesson.memory(cues, without=fold.tolist()) for kind, lesson in lessons.items()}
            for note, example in zip(fold.tolist(), examples, strict=False):
                for kind, lesson in lessons.items():
                    lesson.add(note, example.evidence[kind], example.cues, memories[kind])
    return {kind: learner for kind, lesson in lessons.items() if (learner := lesson.learner(cues))}
