"""Candidate codes for a note: the vocabulary's matches, whole or partial, with what speaks for each."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clin_assets.clinical.arrays import Flags, Floats, Ints
from clin_assets.clinical.assertion import ASSERTIONS, assertion_name
from clin_assets.clinical.codes import SYSTEMS
from clin_assets.clinical.concepts import rule_scores
from clin_assets.clinical.entries import NO_CODE, SIDES, required_terms
from clin_assets.clinical.index import CodeIndex, Matches
from clin_assets.clinical.reading import Reading
from clin_assets.clinical.sections import section_numbers
from clin_assets.clinical.terms import Terms
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.studies.extraction.linker.evidence import Candidate, Evidence, Matrix, context

_DESCRIBED = (
    *("length", "letter", "third", "unspecified", "other", "title_terms", "is_prefix"),
    *("absent", "absent_share", "side_share", "rarest_count", "in_category", "accepted"),
)
_PER_SLOT = 5
_OTHER_SIDE = 10
"""Added to the feature `form`, which otherwise counts the characters that are cut from a code."""
_WIDEST_GAP = 4
"""Of a match with more words between its own, only the rarest is shown as evidence."""


def code_label(system: str, code: str) -> str:
    return f"{system} {code}"


def category(label: str) -> str:
    """A code's label, cut to its first three characters."""
    return label[: label.index(" ") + 4]


class Title(NamedTuple):
    weights: dict[str, float]
    total: float
    rarest: str
    side: str | None
    shape: tuple[int, ...]


class CodeFinder:
    def __init__(self, vocabulary: Vocabulary, system: str, counted: NDArray[np.bool_], seen: Collection[str]) -> None:
        """`seen` are the training labels, which show whether coders here stop short of a full code."""
        self.system, self.counted = system, counted
        self.index = vocabulary.index(system)
        # A note seldom says all that a procedure's title does, so more of its partial matches are worth a look.
        self._least_share, self._most = (0.55, 45) if system in SYSTEMS["procedure"] else (0.63, 25)
        self._vocabulary, self._seen = vocabulary, seen
        stop = {"icd10pcs": 4, "icd10cm": 6}.get(system, 0)
        codes = [label.partition(" ")[2] for label in seen if label.startswith(f"{system} ")]
        longer = (code for code in codes if len(code) == stop and vocabulary.is_prefix(system, code))
        self._stop = stop if any(longer) else None
        self._title, self._forms = lru_cache(1 << 14)(self._read_title), lru_cache(1 << 14)(self._read_forms)

    def named(self, reading: Reading) -> set[str]:
        """The labels of the evidence's `accepted` candidates, for a fraction of the work."""
        matches = reading.matches(self.system)
        kept = np.flatnonzero(rule_scores(self.index, matches) * self.counted[matches.assertion])
        found = zip(*(column[kept].tolist() for column in (matches.entry, matches.first, matches.last)), strict=True)
        codes = {self.index.full_code(entry, reading.terms, first, last) for entry, first, last in found}
        return {code_label(self.system, code) for code in codes - {NO_CODE}}

    def evidence(self, reading: Reading) -> Evidence:
        index, terms = self.index, reading.terms
        matches = reading.matches(self.system, self._least_share)
        rule = rule_scores(index, matches)
        quality = matches.found - 1.5 * matches.missing - np.minimum(matches.strangers + matches.breaks, 8)
        quality -= matches.implied + 0.2 * matches.gap + 0.1 * np.minimum(index.rivals[matches.entry], 5)
        counted = self.counted[matches.assertion]
        chosen, rank = _best(index, matches, quality, rule > 0, counted, self._most)
        columns = _match_features(index, matches, terms, quality, rule, chosen, rank)
        table = np.array(list(columns.values()), np.float32).T

        scores = rule[chosen].tolist()
        facts = (column[chosen].tolist() for column in (matches.entry, matches.slots, matches.assertion))
        found: dict[str, tuple[Candidate, int, list[float]]] = {}
        for row, (entry, slots, scope) in enumerate(zip(*facts, strict=True)):
            for candidate, form in self._candidates(terms, entry, slots, scope, scores[row]):
                if candidate.label not in found or (candidate.score and not found[candidate.label][0].score):
                    found[candidate.label] = candidate, row, [form, 0, 0]
                counts = found[candidate.label][2]
                counts[1] += 1
                counts[2] += scores[row] > 0

        denied = self._categories(matches, (rule > 0) & ~counted) - self._categories(matches, (rule > 0) & counted)
        kept = [one for label, one in found.items() if category(label) not in denied]
        candidates = [candidate for candidate, _, _ in kept]
        accepted = [candidate for candidate in candidates if candidate.score]
        features = [table[[row for _, row, _ in kept]], np.reshape([counts for _, _, counts in kept], (-1, 3))]
        return Evidence(
            candidates,
            np.column_stack(features).astype(np.float32),
            (*columns, "form", "matches", "accepted_matches"),
            allows=lambda label: label.startswith(f"{self.system} ") and category(label) not in denied,
            describe=lambda labels: self._describe(labels, terms.held, accepted),
            described=_DESCRIBED,
        )

    def _candidates(
        self, terms: Terms, entry: int, row: list[int], scope: int, score: float
    ) -> Iterator[tuple[Candidate, int]]:
        """A match's code, the same for another side, and the shorter forms that coders here use; and which each is."""
        slots = [slot for slot in row if slot >= 0]
        first, last = min(slots), max(slots)
        full = self.index.full_code(entry, terms, first, last)
        if full == NO_CODE:
            return
        if last - first > len(slots) + _WIDEST_GAP:
            first = last = max(slots, key=lambda slot: self.index.weight(terms.names[slot]))
        span, wording = terms.span(first, last), " ".join(sorted(terms.names[slot] for slot in slots))
        assertion, around = assertion_name(scope), context(terms.note, *span)
        sides = self.index.codes(entry) if score and self.system == "icd10cm" else ()
        for other, code in enumerate(dict.fromkeys([full, *sides])):
            for label, cut, is_usual in self._forms(code):
                own_score = score if code[: len(code) - cut] == full else 0.0
                candidate = Candidate(label, *span, assertion, own_score, wording, around, not is_usual)
                yield candidate, cut + _OTHER_SIDE * bool(other)

    def _read_forms(self, code: str) -> list[tuple[str, int, bool]]:
        """The labels that a code may be given as: each with how many characters it drops, and whether that is usual."""
        labels = {length: code_label(self.system, code[:length]) for length in range(len(code), 2, -1)}
        forms = ((label, len(code) - length, length in (len(code), self._stop)) for length, label in labels.items())
        return [(label, cut, is_usual) for label, cut, is_usual in forms if is_usual or label in self._seen]

    def _categories(self, matches: Matches, wanted: NDArray[np.bool_]) -> set[str]:
        codes = self.index.code[matches.entry[wanted]].tolist()
        return {category(code_label(self.system, self.index.code_names[code])) for code in codes}

    def _read_title(self, label: str) -> Title:
        code = label.partition(" ")[2]
        title = (self._vocabulary.title(self.system, code) or "").lower()
        weights = {term: self.index.weight(term) for term in required_terms(title, self._vocabulary.lists)}
        shape = len(code), ord(code[0]), ord(code[2:3] or " "), "unspecified" in title, "other" in title, len(weights)
        return Title(
            weights,
            total=sum(weights.values()) or 1,
            rarest=max(weights, key=weights.__getitem__, default=""),
            side=next((side for side in SIDES if side in weights), None),
            shape=(*shape, self._vocabulary.is_prefix(self.system, code)),
        )

    def _describe(self, labels: Sequence[str], held: Counter[str], accepted: Sequence[Candidate]) -> Matrix:
        """How much of each code's title is anywhere in the note, and what kind of code it is."""
        categories = Counter(category(one.label) for one in accepted)
        sides = {side: (held[side] + 1) / (sum(held[one] for one in SIDES) + 2) for side in SIDES}
        rows = []
        for label in labels:
            weights, total, rarest, side, shape = self._title(label)
            absent = sum([weight for term, weight in weights.items() if term not in held])
            in_note = absent, absent / total, sides[side] if side else np.nan, held.get(rarest, 0)
            rows.append((*shape, *in_note, categories.get(category(label), 0), len(accepted)))
        return np.array(rows, np.float32).reshape(-1, len(_DESCRIBED))


def _best(
    index: CodeIndex, matches: Matches, quality: Floats, accepted: Flags, counted: Flags, most: int
) -> tuple[Ints, Ints]:
    """The best few matches around each word, best first, and each one's place among those."""
    weights = np.where(matches.slots >= 0, index.weights[index.terms[matches.entry]], -1)
    merit = quality + 100 * accepted * (1 + (matches.assertion <= ASSERTIONS.index("possible")))
    anchor = matches.slots[np.arange(len(matches)), weights.argmax(axis=1)]
    order = np.lexsort((-merit, anchor))
    order = order[counted[order]]
    rank = np.arange(len(order)) - np.searchsorted(anchor[order], anchor[order])
    order, rank = order[rank < _PER_SLOT], rank[rank < _PER_SLOT]
    best = np.argsort(2 * rank - merit[order], kind="stable")
    # However long the note, nothing that the rules accept is left out.
    is_first = np.zeros(len(best), bool)
    is_first[np.unique(index.code[matches.entry[order[best]]], return_index=True)[1]] = True
    sure = accepted[order[best]]
    best = best[sure | (is_first & (np.cumsum(is_first & ~sure) <= most))]
    return order[best], rank[best]


def _match_features(
    index: CodeIndex, matches: Matches, terms: Terms, quality: Floats, rule: Floats, chosen: Ints, rank: Ints
) -> dict[str, ArrayLike]:
    entry, slots, first, last = (
        matches.entry[chosen],
        matches.slots[chosen],
        matches.first[chosen],
        matches.last[chosen],
    )
    there, weights = slots >= 0, index.weights[index.terms[entry]]
    row, column = (matches.slots >= 0).nonzero()

    def by_slot(values: Floats) -> Floats:
        """For each chosen match, the most that any match has at each of its slots."""
        most = np.zeros(len(terms.names) + 1)
        np.maximum.at(most, matches.slots[row, column], values[row])
        return most[slots]

    rivals, claimed = by_slot(quality), by_slot((rule > 0) * matches.size.astype(float))
    note = terms.note
    numbers = section_numbers(note.lists)
    sections = [numbers[note.section(note.starts[token])] for token in terms.first[first].tolist()]
    own = "found", "missing", "size", "gap", "strangers", "sites", "breaks", "joins", "implied", "ordered", "assertion"
    return {
        **{name: getattr(matches, name)[chosen] for name in own},
        **{name: getattr(index, name)[entry] for name in ("source", "doubtful", "rivals", "joined")},
        "found_share": matches.found[chosen] / index.total[entry],
        "rarest_found": np.where(there, weights, 0).max(axis=1),
        "rarest_missing": np.where(there, 0, weights).max(axis=1),
        "quality": quality[chosen],
        "rule": rule[chosen],
        "rank": rank,
        "best_rival": np.where(there, rivals, 0).max(axis=1) - quality[chosen],
        "worst_rival": np.where(there, rivals, 99).min(axis=1) - quality[chosen],
        "most_claimed": np.where(there, claimed, 0).max(axis=1) - matches.size[chosen],
        "least_claimed": np.where(there, claimed, 99).min(axis=1),
        "abbreviated": terms.abbreviated[first] | terms.abbreviated[last],
        "position": first / max(len(terms.names), 1),
        "section": sections,
    }
