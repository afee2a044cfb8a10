"""What one note offers a learner, for one kind of label."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from clin_assets.clinical.memo import Memo
from clin_assets.clinical.mentions import NOWHERE
from clin_assets.clinical.note import Note
from clin_assets.clinical.terms import Ints, Terms

Hashes = NDArray[np.uint64]
Table = NDArray[np.float32]

BY_RULES = "by_rules"
_REACH = 3
"""Two terms of a clause make a cue if they are at most this far apart."""
_WORD_HASHES = Memo(lambda word: xxh3_64_intdigest(word.encode()))


def hashes(names: Iterable[str]) -> Hashes:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, names)), np.uint64)


def _word_hashes(words: Iterable[str]) -> Hashes:
    return np.array(_WORD_HASHES.each(words), np.uint64)


def paired(one: Hashes, other: Hashes | np.uint64) -> Hashes:
    """A hash of each pair of hashes. The multiplier is the golden ratio's, which scatters the bits well."""
    return one * np.uint64(0x9E3779B97F4A7C15) + other


class Candidate(NamedTuple):
    label: str
    """What a training label must equal: a system and a code, or a drug."""
    start: int = NOWHERE
    end: int = NOWHERE
    assertion: str = "present"
    score: float = 0.0
    """The rules' score, which is 0 for what they would not report."""
    wording: str = ""
    """The words that gave it, in a plain form."""
    context: tuple[str, str, str] = ("", "", "")
    """Its words as written, and the word before and after."""
    learned: bool = False
    """Whether it was looked for only because it is a training label, which may be this very note's."""
    overruled: bool = False
    """Whether the note names it, and the coding rules leave it out."""


def context(note: Note, start: int, end: int) -> tuple[str, str, str]:
    first, stop = note.token(start), note.token(end)
    before, after = "".join(note.words[max(first - 1, 0) : first]), "".join(note.words[stop : stop + 1])
    return " ".join(note.words[first:stop]), before, "0" if after[:1].isdigit() else after


class Cues(NamedTuple):
    """A note's words, terms and pairs of nearby terms, each once, with where it first stands."""

    keys: Hashes
    spans: Ints

    def plus(self, found: Sequence[Candidate]) -> "Cues":
        """Each code and drug that the note names is a cue too."""
        spans = np.array([(one.start, one.end) for one in found], np.int64).reshape(-1, 2)
        keys = hashes(f"found {one.label}" for one in found)
        return Cues(np.concatenate([self.keys, keys]), np.concatenate([self.spans, spans]))


NO_CUES = Cues(np.empty(0, np.uint64), np.empty((0, 2), np.int64))


def read_cues(reading: Terms, counted: NDArray[np.bool_]) -> Cues:
    """The cues among the slots whose assertion is `counted`."""
    note = reading.note
    is_word = np.fromiter(map(str.isalpha, note.words), bool)
    said = counted[np.maximum(note.onward, note.backward)]
    slots = np.flatnonzero(said[reading.first] & said[reading.last] & is_word[reading.first])
    tokens = np.flatnonzero(said & is_word & ~note.in_heading)
    starts, ends = np.array(note.starts, np.int64), np.array(note.ends, np.int64)
    terms, spans = (
        _word_hashes(reading.names)[slots],
        np.column_stack([starts[reading.first], ends[reading.last]])[slots],
    )
    # Coders tell "necrosis" from "necrotic", which are one term.
    keys, places = [terms, ~_word_hashes(note.words)[tokens]], [spans, np.column_stack([starts, ends])[tokens]]
    for step in range(1, _REACH + 1):
        near = (slots[step:] - slots[:-step] <= _REACH) & (
            reading.clause[slots[step:]] == reading.clause[slots[:-step]]
        )
        one, other = terms[:-step][near], terms[step:][near]
        keys.append(paired(np.minimum(one, other), np.maximum(one, other)))
        places.append(np.column_stack([spans[:-step, 0], spans[step:, 1]])[near])
    distinct, firsts = np.unique(np.concatenate(keys), return_index=True)
    return Cues(distinct, np.concatenate(places)[firsts])


@dataclass(frozen=True)
class Evidence:
    candidates: list[Candidate]
    features: Table
    """One row a candidate."""
    names: tuple[str, ...]
    """Those of the columns of `features`."""
    allows: Callable[[str], bool]
    """Whether a label that only training notes suggest may be given: it is of the right system, and not denied."""
    describe: Callable[[Sequence[str]], Table]
    """Features that any label has in this note, found in it or not."""
    described: tuple[str, ...]
    """Their names."""

    @property
    def accepted(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if candidate.score]

    def with_source(self, name: str, offered: Sequence[Candidate]) -> "Evidence":
        """This evidence with the candidates of another source, and a feature that tells which those are."""
        labels = {one.label: one for one in offered}
        known = {one.label for one in self.candidates}
        added = [one for label, one in labels.items() if label not in known and self.allows(label)]
        candidates = self.candidates + added
        features = np.pad(self.features, ((0, len(added)), (0, 1)), constant_values=np.nan)
        features[:, -1] = [one.label in labels for one in candidates]
        return replace(self, candidates=candidates, features=features, names=(*self.names, name))

    def with_rules(self, coded: Sequence[Candidate]) -> "Evidence":
        """The same for what the coding rules give, which also overrule what they leave out."""
        scores = {one.label: one.score for one in coded}
        candidates = [
            one._replace(
                score=one.score or scores.get(one.label, 0.0), overruled=bool(one.score) and one.label not in scores
            )
            for one in self.candidates
        ]
        return replace(self, candidates=candidates).with_source(BY_RULES, coded)
