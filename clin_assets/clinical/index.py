"""Finding a system's entries among a note's terms, in any order and with words between them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from clin_assets.clinical.entries import NO_CODE, SIDES, Choice, Entry
from clin_assets.clinical.normalizer import Normalizer
from clin_assets.clinical.terms import Ints, Terms

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

WIDTH = 8
"""The most terms that an entry needs. A longer title keeps its rarest."""

_BLOCK = 2000
_FREE = ("open", "external")
_NEGATIVE = ("non", "not", "no", "without", "negative", "absent", "allergic")


@dataclass(frozen=True)
class Matches:
    """Places where enough of an entry's terms share a clause. Each array has one element a match."""

    entry: Ints
    slots: Ints
    """The slot of each of the entry's terms, or -1."""
    first: Ints
    last: Ints
    found: Floats
    missing: Floats
    """The weight of the terms that are there, and that are not."""
    size: Ints
    """How many slots it takes."""
    gap: Ints
    strangers: Ints
    """Slots inside it that hold neither its terms nor modifiers."""
    sites: Ints
    """The body parts among those."""
    breaks: Ints
    joins: Ints
    implied: Ints
    ordered: Flags
    qualified: Flags
    """Whether it ends in a modifier, and names no side."""
    remarked: Flags
    """Whether it ends in a phrase that only describes, as in "arthritis, left knee"."""
    misread: Flags
    """Whether it is one look-alike word, ends in the next thing's adjective, or makes a condition of an operation."""
    assertion: Ints

    def __len__(self) -> int:
        return len(self.entry)


class CodeIndex:
    """A system's entries as arrays. Term 0 is padding, which every clause holds."""

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self._arrays = arrays
        self.term_ids = {term: number for number, term in enumerate(_unpack(arrays["term_names"]))}
        self.code_names = _unpack(arrays["code_names"])
        self.terms, self.weights, self.code = arrays["terms"], arrays["weights"], arrays["code"]
        self.source, self.joined, self.negative = arrays["source"], arrays["joined"], arrays["negative"]
        self.doubtful = arrays["doubtful"]
        self.rivals = arrays["rivals"]
        """How many entries with the same terms are trusted more."""
        self._costs = arrays["costs"].tolist()
        self.blocks = (self.code == 0) & (self.code_names[0] == NO_CODE)
        """Whether an entry only keeps its words from meaning a code."""
        self.twins, self._choices = cache(self._twins), cache(self._read_choices)
        self._sides = [self.term_ids[side] for side in SIDES if side in self.term_ids]
        self.total = self.weights[self.terms].sum(axis=1)

    @classmethod
    def build(cls, entries: Sequence[Entry], of_procedures: bool, plain: Normalizer) -> Self:
        choices = [choice for entry in entries for choice in entry.choices]
        parts: list[Entry | Choice] = [*entries, *choices]
        names = ["", *sorted({term for part in parts for term in part.terms})]
        ids = {term: number for number, term in enumerate(names)}
        counts = np.bincount([ids[term] for entry in entries for term in entry.terms], minlength=len(names))
        weights = np.log((len(entries) + 1000) / (counts + 1))
        weights[0] = 0

        def padded(terms: Sequence[str]) -> list[int]:
            row = [ids[term] for term in terms]
            if len(row) > WIDTH:
                rarest = sorted(row, key=counts.__getitem__)[:WIDTH]
                row = [term for term in row if term in rarest][:WIDTH]
            return row + [0] * (WIDTH - len(row))

        def matrix(rows: Sequence[Sequence[str]]) -> np.ndarray:
            return np.array([padded(row) for row in rows], np.int32).reshape(-1, WIDTH)

        codes = sorted({part.code for part in parts})
        code_ids = {code: number for number, code in enumerate(codes)}
        terms = matrix([entry.terms for entry in entries])
        seen: dict[frozenset[str], int] = {}
        rivals = []
        for entry in entries:
            key = frozenset(entry.terms)
            seen[key] = seen.get(key, -1) + 1
            rivals.append(seen[key])
        free, negative = plain.term_set(_FREE), plain.term_set(_NEGATIVE)
        return cls(
            {
                "costs": np.array([term not in free for term in names]),
                "term_names": _pack(names),
                "code_names": _pack(codes),
                "weights": weights,
                "terms": terms,
                "anchors": terms[np.arange(len(terms)), weights[terms].argmax(axis=1)],
                "code": np.array([code_ids[entry.code] for entry in entries], np.int32),
                "source": np.array([entry.source for entry in entries], np.int8),
                "doubtful": np.array([entry.doubtful for entry in entries], bool),
                "joined": np.array([entry.joined for entry in entries], bool),
                "negative": np.array([not negative.isdisjoint(entry.terms) for entry in entries], bool),
                "operative": np.array(
                    [of_procedures or not plain.operations.isdisjoint(it.terms) for it in entries], bool
                ),
                "rivals": np.array(rivals, np.int32),
                "choice_bounds": np.cumsum([0, *(len(entry.choices) for entry in entries)]),
                "choice_code": np.array([code_ids[choice.code] for choice in choices], np.int32),
                "choice_terms": matrix([choice.terms for choice in choices]),
            }
        )

    def save(self, file: Path) -> None:
        np.savez(file, allow_pickle=False, **self._arrays)

    @classmethod
    def load(cls, file: Path) -> Self:
        with np.load(file) as arrays:
            return cls(dict(arrays))

    def weight(self, term: str) -> float:
        return float(self.weights[self.term_ids.get(term, 0)])

    def codes(self, entry: int) -> list[str]:
        """The full codes that the entry may mean."""
        low, high = self._arrays["choice_bounds"][entry : entry + 2].tolist()
        return [self.code_names[code] for code in self._arrays["choice_code"][low:high].tolist()]

    def _twins(self, entry: int) -> list[int]:
        """The entry, and any other listed in the same words, as "salpingo-oophorectomy" is for two organs."""
        listed = np.flatnonzero(self.source == 0)
        return listed[(self.terms[listed] == self.terms[entry]).all(axis=1)].tolist() if entry in listed else [entry]

    def full_code(self, entry: int, reading: Terms, first: int, last: int) -> str:
        """The entry's code in full: with the side, approach or device that is named beside it, or else the plainest."""
        low, high = self._arrays["choice_bounds"][entry : entry + 2].tolist()
        if high - low > 1:
            named = {self.term_ids.get(term) for term in reading.around(first, last)}
            costs = self._costs
            gains = [
                sum(1 if term in named else -costs[term] for term in terms if term)
                for terms in self._arrays["choice_terms"][low:high].tolist()
            ]
            low += gains.index(max(gains))
        return self.code_names[self._arrays["choice_code"][low]]

    def fitting_codes(self, entry: int, named: Collection[str]) -> list[str]:
        """The entry's codes that have the most of the named approach, device and qualifier."""
        choices, said = self._choices(entry), {self.term_ids[term] for term in named if term in self.term_ids}
        gains = [(len(terms & said), -len(terms - said)) for _, terms in choices]
        best = max(gains)
        # With nothing named, every code fits. Otherwise, what a code adds unasked counts against it.
        return [code for (code, _), gain in zip(choices, gains, strict=True) if gain == best or not best[0]]

    def _read_choices(self, entry: int) -> list[tuple[str, frozenset[int]]]:
        low, high = self._arrays["choice_bounds"][entry : entry + 2].tolist()
        terms = (frozenset(row) - {0} for row in self._arrays["choice_terms"][low:high].tolist())
        return list(zip(self.codes(entry), terms, strict=True))

    def match(self, reading: Terms, share: float = 1.0) -> Matches:
        """Every match that holds its entry's rarest term, and at least `share` of its weight."""
        names = reading.names + [term for _, term in reading.implied]
        term = np.fromiter(map(self.term_ids.get, names, repeat(0)), np.int64)
        slot = np.r_[np.arange(len(reading.names)), np.array([slot for slot, _ in reading.implied], np.int64)]
        implied = np.arange(len(term)) >= len(reading.names)
        parts = [
            self._match_block(reading, term[kept], slot[kept], implied[kept], share)
            for inside in _blocks(reading.clause, slot)
            for kept in [inside & (term > 0)]
        ]
        if len(parts) == 1:
            return parts[0]
        return Matches(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Matches)))

    def _match_block(self, reading: Terms, term: Ints, slot: Ints, implied: Flags, share: float) -> Matches:
        stride = len(reading.names) + 1
        keys, unique = np.unique(term * stride + slot, return_index=True)
        term, slot, implied = term[unique], slot[unique], implied[unique]
        entry, anchor = self._anchored(term, slot, reading.clause[slot], share)

        # For each of the entry's terms, the nearest place in the anchor's clause.
        terms = self.terms.take(entry, axis=0)
        row, column = np.nonzero(terms)
        wanted, anchor = terms[row, column], anchor[row]
        after = np.searchsorted(keys, wanted * np.int64(stride) + anchor)
        sides = np.clip([after - 1, after], 0, max(len(keys) - 1, 0))
        fits = (term.take(sides) == wanted) & (reading.clause[slot].take(sides) == reading.clause.take(anchor))
        places = np.arange(stride - 1) + 2 * reading.breaks + reading.joins
        apart = np.abs(places[slot].take(sides) - places.take(anchor))
        distance = np.where(fits, 2 * apart + 3 * implied.take(sides), 1 << 30)
        nearest, there = np.where(distance[0] <= distance[1], sides[0], sides[1]), fits[0] | fits[1]
        slots = np.full(terms.shape, -1)
        slots[row, column] = np.where(there, slot.take(nearest), -1)
        return self._describe(reading, entry, slots, np.bincount(row[implied[nearest] & there], minlength=len(entry)))

    def _anchored(self, term: Ints, slot: Ints, clause: Ints, share: float) -> tuple[Ints, Ints]:
        """Pairs of an entry and a slot of its rarest term, where the slot's clause holds enough of the entry."""
        weights = np.zeros(len(self.weights), np.float32)
        weights[term] = self.weights[term]
        anchors, ones = self._arrays["anchors"], np.ones(WIDTH, np.float32)
        entry = np.flatnonzero(weights.take(anchors))
        needed = self.total.take(entry) * share - 1e-3
        wanted = self.terms.take(entry, axis=0)
        kept = np.flatnonzero(weights.take(wanted) @ ones >= needed)
        entry, needed = entry[kept], needed[kept]

        # A table of the weight that each clause has of each of the note's terms.
        column = np.cumsum(weights > 0) * (weights > 0)
        row = (clause - clause.min(initial=1 << 60)) * (column.max() + 1)
        held = np.zeros(row.max(initial=0) + column.max() + 1, np.float32)
        held[row + column[term]] = weights[term]
        bounds = np.cumsum(np.bincount(term, minlength=len(weights)))
        owner, place = spread(bounds[anchors[entry] - 1], bounds[anchors[entry]])
        cells = column.take(wanted[kept]).take(owner, axis=0) + row[place, None]
        enough = held.take(cells) @ ones >= needed[owner]
        return entry[owner[enough]], slot[place[enough]]

    def _describe(self, reading: Terms, entry: Ints, slots: Ints, implied: Ints) -> Matches:
        there = slots >= 0
        last = slots.max(axis=1)
        first = np.where(there, slots, last[:, None]).min(axis=1)
        ascending = np.sort(slots, axis=1)
        distinct = np.diff(ascending, axis=1, prepend=-1) > 0
        size = distinct.sum(axis=1)

        def between(flags: Flags) -> Ints:
            running = np.cumsum(flags)
            return running[last] - running[first] + flags[first] - (flags[ascending] & distinct).sum(axis=1)

        weights = self.weights[self.terms[entry]]
        ordered = ((slots == np.maximum.accumulate(slots, axis=1)) | ~there).all(axis=1)
        note, opening, closing = reading.note, reading.first[first], reading.last[last]
        # A cue may begin inside a match, as in "no history of stroke", unless it is part of the entry's own name.
        inner = np.where(self.negative[entry], 0, note.onward[closing])
        return Matches(
            entry,
            slots,
            first,
            last,
            found=(weights * there).sum(axis=1),
            missing=(weights * ~there).sum(axis=1),
            size=size,
            gap=last - first + 1 - size,
            strangers=between(~reading.modifier),
            sites=between(reading.site & ~reading.modifier),
            breaks=reading.breaks[last] - reading.breaks[first],
            joins=reading.joins[last] - reading.joins[first],
            implied=implied,
            ordered=ordered,
            qualified=reading.modifier[last] & ~np.isin(self.terms[entry], self._sides).any(axis=1),
            remarked=reading.remark[last],
            misread=((size == 1) & reading.lookalike[last])
            | ((size > 1) & ~ordered & reading.clinging[last])
            | ((reading.withs[last] > reading.withs[first]) & reading.site[last])
            | ((reading.operative[slots] & there).any(axis=1) & ~self._arrays["operative"][entry]),
            assertion=np.max([note.onward[opening], inner, note.backward[closing]], axis=0).astype(np.int64),
        )


def spread(low: Ints, high: Ints) -> tuple[Ints, Ints]:
    """Every number in each of these ranges, and which range it is from."""
    owner = np.repeat(np.arange(len(low)), high - low)
    return owner, np.arange(len(owner)) + np.repeat(high - np.cumsum(high - low), high - low)


def _blocks(clause: Ints, slot: Ints) -> Iterator[Flags]:
    """Runs of whole clauses, so that the work on a very long note grows only with its length."""
    block = np.searchsorted(clause, clause)[slot] // _BLOCK
    for number in range(block.max(initial=0) + 1):
        yield block == number


def _pack(names: Sequence[str]) -> np.ndarray:
    return np.frombuffer("\n".join(names).encode(), np.uint8)


def _unpack(packed: np.ndarray) -> list[str]:
    return packed.tobytes().decode().split("\n")
