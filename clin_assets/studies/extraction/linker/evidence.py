"""What one note offers a learner, for one kind of label."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from clin_assets.clinical.arrays import Ints
from clin_assets.clinical.mentions import NOWHERE
from clin_assets.clinical.note import Note
from clin_assets.clinical.numbered import Trait
from clin_assets.clinical.terms import Terms

Hashes = NDArray[np.uint64]
Matrix = NDArray[np.float32]

BY_RULES = "by_rules"
_REACH = 3
"""Two terms of a clause make a cue if they are at most this far apart."""
_HASH, _IS_WORD = Trait(lambda word: xxh3_64_intdigest(word.encode()), np.uint64), Trait(str.isalpha)


def hashes(names: Iterable[str]) -> Hashes:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, names)), np.uint64)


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


def label_cues(labels: Iterable[str]) -> Hashes:
    return hashes(f"found {label}" for label in labels)


class Cues(NamedTuple):
    """A note's words, terms and pairs of nearby terms, each once, with where it first stands."""

    keys: Hashes
    spans: Ints

    def plus(self, found: Sequence[Candidate]) -> "Cues":
        """Each code and drug that the note names is a cue too."""
        spans = np.array([(one.start, one.end) for one in found], np.int64).reshape(-1, 2)
        keys = label_cues(one.label for one in found)
        return Cues(np.concatenate([self.keys, keys]), np.concatenate([self.spans, spans]))


NO_CUES = Cues(np.empty(0, np.uint64), np.empty((0, 2), np.int64))


def read_cues(said: Terms, counted: NDArray[np.bool_]) -> Cues:
    """The cues among the slots whose assertion is `counted`."""
    note = said.note
    is_counted = counted[np.maximum(note.onward, note.backward)]
    is_word, (starts, ends) = _IS_WORD.of(note.tokens.lower), note.tokens.spans
    slots = np.flatnonzero(is_counted[said.first] & is_counted[said.last] & is_word[said.first])
    tokens = np.flatnonzero(is_counted & is_word & ~note.in_heading)
    terms, clause = _HASH.of(said.numbered)[slots], said.clause[slots]
    opens, closes = starts[said.first[slots]], ends[said.last[slots]]
    # Coders tell "necrosis" from "necrotic", which are one term.
    found = [(terms, opens, closes), (~_HASH.of(note.tokens.lower)[tokens], starts[tokens], ends[tokens])]
    for step in range(1, _REACH + 1):
        one = np.flatnonzero((slots[step:] - slots[:-step] <= _REACH) & (clause[step:] == clause[:-step]))
        pair = terms[one], terms[one + step]
        found.append((paired(np.minimum(*pair), np.maximum(*pair)), opens[one], closes[one + step]))
    keys, opens, closes = map(np.concatenate, zip(*found, strict=True))
    # As `np.unique` would give, without its stable sort, which takes several times as long.
    order = keys.argsort()
    is_new = np.ones(len(keys), bool)
    is_new[1:] = keys[order[1:]] != keys[order[:-1]]
    firsts = np.minimum.reduceat(order, is_new.nonzero()[0])
    return Cues(keys[firsts], np.column_stack([opens[firsts], closes[firsts]]))


@dataclass(frozen=True)
class Evidence:
    candidates: list[Candidate]
    features: Matrix
    """One row a candidate."""
    names: tuple[str, ...]
    """Those of the columns of `features`."""
    allows: Callable[[str], bool]
    """Whether a label that only training notes suggest may be given: it is of the right system, and not denied."""
    describe: Callable[[Sequence[str]], Matrix]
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
        features = np.full((len(candidates), len(self.names) + 1), np.nan, np.float32)
        features[: len(self.candidates), :-1] = self.features
        features[:, -1] = [one.label in labels for one in candidates]
        return replace(self, candidates=candidates, features=features, names=(*self.names, name))

    def with_rules(self, coded: Sequence[Candidate]) -> "Evidence":
        """The same for what the coding rules give, which also overrule what they leave out."""
        scores = {one.label: one.score for one in coded}
        candidates = [_ruled(one, scores.get(one.label)) for one in self.candidates]
        return replace(self, candidates=candidates).with_source(BY_RULES, coded)


def _ruled(candidate: Candidate, score: float | None) -> Candidate:
    """`score` is the coding rules', or None where they leave the candidate out."""
    if score is None:
        return candidate._replace(overruled=True) if candidate.score else candidate
    return candidate if candidate.score else candidate._replace(score=score)
