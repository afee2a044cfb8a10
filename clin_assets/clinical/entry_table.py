"""A system's entries as arrays, which are compiled once and loaded from the cache. `index.py` searches them."""

from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from clin_assets.clinical.arrays import Ints
from clin_assets.clinical.entries import NO_CODE, SIDES, CodeEntry, FullCode
from clin_assets.clinical.normalizer import Normalizer
from clin_assets.clinical.numbered import Trait
from clin_assets.clinical.terms import Terms

WIDTH = 8
"""The most terms that an entry needs. A longer title keeps its rarest."""
ROUNDING = 1e-3
"""The slack with which sums of weights are compared."""

_PRIOR_ENTRIES = 1000
"""Added to the count of entries, so that even in a small vocabulary every term has some weight."""
_FREE = ("open", "external")
_NEGATIVE = ("non", "not", "no", "without", "negative", "absent", "allergic")


class Filed(NamedTuple):
    """Entries in the order of their anchors."""

    entries: Ints
    bounds: Ints
    """Where each term's entries begin, and then the last one's end."""
    needs: Ints
    """For each entry its second rarest term, if no match can do without it, and otherwise 0."""


class EntryTable:
    """Each array has one element an entry. Term 0 is padding, which every clause holds."""

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self._arrays = arrays
        self.term_ids = {term: number for number, term in enumerate(_unpack(arrays["term_names"]))}
        self.term_id = Trait(lambda term: self.term_ids.get(term, 0), np.int64)
        self.code_names = _unpack(arrays["code_names"])
        self.terms, self.weights, self.code = arrays["terms"], arrays["weights"], arrays["code"]
        self.source, self.joined, self.negative = arrays["source"], arrays["joined"], arrays["negative"]
        self.doubtful, self.operative = arrays["doubtful"], arrays["operative"]
        self.anchors = arrays["anchors"]
        """Each entry's rarest term."""
        self.rivals = arrays["rivals"]
        """How many entries with the same terms are trusted more."""
        self.trusted = ~self.doubtful & (self.rivals == 0)
        """Whether the rules may give an entry's code for its terms."""
        self._costs = arrays["costs"].tolist()
        """Whether a code that has this term needs it said. An open approach is assumed."""
        self.blocks = (self.code == 0) & (self.code_names[0] == NO_CODE)
        """Whether an entry only keeps its words from meaning a code."""
        self.codes, self.twins, self._choices = cache(self._codes), cache(self._twins), cache(self._read_choices)
        self.is_side = np.isin(np.arange(len(self.weights)), [self.term_ids.get(side, -1) for side in SIDES])
        self.total = arrays["total"]
        """The weight of all of an entry's terms."""
        self.filed = cache(self._filed)

    @classmethod
    def build(cls, entries: Sequence[CodeEntry], of_procedures: bool, plain: Normalizer) -> Self:
        choices = [choice for entry in entries for choice in entry.choices]
        parts: list[CodeEntry | FullCode] = [*entries, *choices]
        names = ["", *sorted({term for part in parts for term in part.terms})]
        ids = {term: number for number, term in enumerate(names)}
        counts = np.bincount([ids[term] for entry in entries for term in entry.terms], minlength=len(names))
        weights = np.log((len(entries) + _PRIOR_ENTRIES) / (counts + 1))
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
        anchors, seconds = np.take_along_axis(terms, np.argsort(-weights[terms], kind="stable")[:, :2], axis=1).T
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
                "total": weights[terms].sum(axis=1),
                "anchors": anchors,
                "seconds": seconds,
                "by_anchor": np.argsort(anchors, kind="stable"),
                "code": np.array([code_ids[entry.code] for entry in entries], np.int32),
                "source": np.array([entry.source for entry in entries], np.int8),
                "doubtful": np.array([entry.doubtful for entry in entries], bool),
                "joined": np.array([entry.joined for entry in entries], bool),
                "negative": np.array([not negative.isdisjoint(entry.terms) for entry in entries], bool),
                "operative": np.array(
                    [of_procedures or not plain.operations.isdisjoint(it.terms) for it in entries], bool
                ),
                "has_rival": np.array([seen[frozenset(entry.terms)] > 0 for entry in entries], bool),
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

    def _codes(self, entry: int) -> list[str]:
        """The full codes that the entry may mean."""
        low, high = self._arrays["choice_bounds"][entry : entry + 2].tolist()
        return [self.code_names[code] for code in self._arrays["choice_code"][low:high].tolist()]

    def _twins(self, entry: int) -> list[int]:
        """The entry, and any other listed in the same words, as "salpingo-oophorectomy" is for two organs."""
        if self.source[entry] or not self._arrays["has_rival"][entry]:
            return [entry]
        everything, anchor = self.filed(0), self.anchors.item(entry)
        filed = everything.entries[everything.bounds[anchor] : everything.bounds[anchor + 1]]
        listed = filed[self.source[filed] == 0]
        return listed[(self.terms[listed] == self.terms[entry]).all(axis=1)].tolist()

    def _filed(self, share: float) -> Filed:
        """For a search that wants `share` of an entry's weight."""
        entries = self._arrays["by_anchor"]
        if share == 1:
            entries = entries[self.trusted[entries]]
        second = self._arrays["seconds"][entries]
        is_needed = self.total[entries] - self.weights[second] < self.total[entries] * share - ROUNDING
        bounds = np.bincount(self.anchors[entries] + 1, minlength=len(self.weights) + 1).cumsum()
        return Filed(entries, bounds, needs=second * is_needed)

    def full_code(self, entry: int, said: Terms, first: int, last: int) -> str:
        """The entry's code in full: with the side, approach or device that is named beside it, or else the plainest."""
        low, high = self._arrays["choice_bounds"][entry : entry + 2].tolist()
        if high - low > 1:
            named = {self.term_ids.get(term) for term in said.around(first, last)}
            costs = self._costs
            # A code gains for each of its terms that is named, and loses for each that needs saying and is not.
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


def _pack(names: Sequence[str]) -> np.ndarray:
    return np.frombuffer("\n".join(names).encode(), np.uint8)


def _unpack(packed: np.ndarray) -> list[str]:
    return packed.tobytes().decode().split("\n")
