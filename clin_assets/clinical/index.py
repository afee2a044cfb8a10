"""Finding a system's entries among a note's terms, in any order and with words between them.

Each entry is filed under its rarest term, its *anchor*: "acute kidney failure" under "kidney", say. For a note:

1. Take the entries whose anchor it holds, and keep those that have enough of their terms in the anchor's clause.
2. For each of an entry's other terms, take the slot nearest to the anchor.
3. Describe each such match: how compact it is, what stands inside it, and what the note asserts of it.

Each step is done for all entries at once, on arrays. `concepts.py` then chooses among the matches.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from clin_assets.clinical.arrays import Flags, Floats, Ints, spread
from clin_assets.clinical.entry_table import ROUNDING, WIDTH, EntryTable
from clin_assets.clinical.terms import Terms

_BLOCK = 2000
"""In slots."""
_SLOT_BITS = 32
_COMMA, _IMPLIED, _TOO_FAR = 2, 1.5, 1e9
"""In slots: how much farther off a term counts across a comma, where it is only implied, and in another clause."""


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


class _Places(NamedTuple):
    """Where a note has each of the index's terms, sorted by term and then by slot."""

    key: Ints
    term: Ints
    slot: Ints
    clause: Ints
    implied: Flags

    @classmethod
    def of(cls, term: Ints, slot: Ints, implied: Flags, said: Terms) -> Self:
        # Where a slot has a term twice, the one that is said comes first, and is kept.
        ordered = np.sort(_key(term, slot) << 1 | implied)
        key, implied_bit = ordered >> 1, ordered & 1
        kept = np.ones(len(key), bool)
        kept[1:] = key[1:] > key[:-1]
        key = key[kept]
        term, slot = key >> _SLOT_BITS, key & (1 << _SLOT_BITS) - 1
        return cls(key, term, slot, said.clause[slot], implied_bit[kept] > 0)


def _key(term: Ints, slot: Ints) -> Ints:
    """One number that sorts as the pair does."""
    return term << _SLOT_BITS | slot


class CodeIndex(EntryTable):
    def match(self, said: Terms, share: float) -> Matches:
        """Every match that holds its entry's rarest term, and at least `share` of its weight.

        A search for whole matches is the rules' own, and passes over the entries that they do not trust.
        """
        term = np.concatenate([self.term_id.of(said.numbered), self.term_id.of(said.implied)])
        slot = np.concatenate([np.arange(len(said.names)), said.implying])
        implied = np.arange(len(term)) >= len(said.names)
        parts = []
        for inside in _blocks(said.clause, slot):
            kept = np.flatnonzero(inside & (term > 0))
            places = _Places.of(term[kept], slot[kept], implied[kept], said)
            entry, anchor = self._anchored(said, places, share)
            parts.append(self._describe(said, entry, *self._nearest(said, places, entry, anchor)))
        if len(parts) == 1:
            return parts[0]
        return Matches(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Matches)))

    def _anchored(self, said: Terms, places: _Places, share: float) -> tuple[Ints, Ints]:
        """Pairs of an entry and a slot of its anchor, where the slot's clause holds enough of the entry."""
        is_held = np.zeros(len(self.weights), bool)
        is_held[places.term] = True
        held, filed = is_held.nonzero()[0], self.filed(share)
        is_held[0] = True
        anchored = spread(filed.bounds.take(held), filed.bounds.take(held + 1))[1]
        entry = filed.entries.take(anchored[is_held.take(filed.needs.take(anchored))])

        # A table of weights: a row for each clause, and a column for each term of the note after one for all others.
        column = np.zeros(len(self.weights), np.int32)
        column[held] = np.arange(1, len(held) + 1)
        row = places.clause - places.clause.min(initial=len(said.names))
        table = np.zeros((row.max(initial=0) + 1, len(held) + 1), np.float32)
        table[row, column[places.term]] = self.weights[places.term]

        def is_enough(weights: np.ndarray, entry: Ints) -> Flags:
            return weights @ np.ones(WIDTH, np.float32) >= self.total.take(entry) * share - ROUNDING

        # What the whole note lacks rules out most entries cheaply.
        in_note = (self.weights * is_held).astype(np.float32)
        entry = np.sort(entry[is_enough(in_note.take(self.terms.take(entry, axis=0)), entry)])
        columns, anchor = column.take(self.terms.take(entry, axis=0)), self.anchors.take(entry)
        bounds, own = places.term.searchsorted(np.append(held, len(self.weights))), column.take(anchor)
        owner, place = spread(bounds.take(own - 1), bounds.take(own))
        cells = columns.take(owner, axis=0) + (row * table.shape[1])[place, None]
        enough = is_enough(table.take(cells), entry[owner])
        return entry[owner[enough]], places.slot[place[enough]]

    def _nearest(self, said: Terms, places: _Places, entry: Ints, anchor: Ints) -> tuple[Ints, Ints]:
        """For each term of each entry, its nearest slot in the anchor's clause or -1; and how many are only implied."""
        terms = self.terms.take(entry, axis=0)
        row, column = terms.nonzero()
        wanted, anchor = terms[row, column].astype(np.int64), anchor[row]
        after = places.key.searchsorted(_key(wanted, anchor))
        sides = np.array([np.maximum(after - 1, 0), np.minimum(after, len(places.key) - 1)])
        fits = (places.term.take(sides) == wanted) & (places.clause.take(sides) == said.clause.take(anchor))
        position = np.arange(len(said.names)) + _COMMA * said.breaks + said.joins
        apart = np.abs(position.take(places.slot.take(sides)) - position.take(anchor))
        distance = np.where(fits, apart + _IMPLIED * places.implied.take(sides), _TOO_FAR)
        nearest, there = np.where(distance[0] <= distance[1], sides[0], sides[1]), fits[0] | fits[1]
        slots = np.full(terms.shape, -1)
        slots[row, column] = np.where(there, places.slot.take(nearest), -1)
        return slots, np.bincount(row[places.implied[nearest] & there], minlength=len(entry))

    def _describe(self, said: Terms, entry: Ints, slots: Ints, implied: Ints) -> Matches:
        there = slots >= 0
        ascending = np.sort(slots, axis=1)
        distinct = ascending >= 0
        distinct[:, 1:] &= ascending[:, 1:] > ascending[:, :-1]
        first, last = ascending[np.arange(len(entry)), distinct.argmax(axis=1)], ascending[:, -1]
        size = distinct.sum(axis=1)

        def between(flags: Flags) -> Ints:
            running = flags.cumsum()
            return running[last] - running[first] + flags[first] - (flags[ascending] & distinct).sum(axis=1)

        terms = self.terms.take(entry, axis=0)
        weights = self.weights.take(terms)
        ordered = ((slots == np.maximum.accumulate(slots, axis=1)) | ~there).all(axis=1)
        note, opening, closing = said.note, said.first[first], said.last[last]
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
            strangers=between(~said.modifier),
            sites=between(said.site & ~said.modifier),
            breaks=said.breaks[last] - said.breaks[first],
            joins=said.joins[last] - said.joins[first],
            implied=implied,
            ordered=ordered,
            qualified=said.modifier[last] & ~self.is_side.take(terms).any(axis=1),
            remarked=said.remark[last],
            misread=((size == 1) & said.lookalike[last])
            | ((size > 1) & ~ordered & said.clinging[last])
            | ((said.withs[last] > said.withs[first]) & said.site[last])
            | ((said.operative[slots] & there).any(axis=1) & ~self.operative[entry]),
            assertion=np.maximum(np.maximum(note.onward[opening], inner), note.backward[closing], dtype=np.int64),
        )


def _blocks(clause: Ints, slot: Ints) -> Iterator[Flags]:
    """Runs of whole clauses, so that the work on a very long note grows only with its length."""
    if len(clause) <= _BLOCK:
        yield np.ones(len(slot), bool)
        return
    block = np.searchsorted(clause, clause)[slot] // _BLOCK
    for number in range(block.max(initial=0) + 1):
        yield block == number
