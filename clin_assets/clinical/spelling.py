"""Slips of the keyboard in the names of conditions, such as "pnuemonia".

Medicine is full of near neighbours, such as nephrostomy and nephrectomy. So only one slip is corrected, and only of a
kind that typists make: two letters swapped, one left out or doubled, or one put for another that sounds alike.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache

from rapidfuzz.distance import OSA
from rapidfuzz.process import extract

from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import split_words

_SHORTEST = 6
_ALIKE = (frozenset("aeiouy"), frozenset("cstz"), frozenset("ck"))


class Speller:
    def __init__(self, lists: Lists, is_known: Callable[[str], bool]) -> None:
        """`is_known` tells a word that is right as it stands: English, a drug, or in a code's title."""
        phrases = (phrase for _, phrases in lists.entries("conditions") for phrase in phrases)
        words = {word for phrase in phrases for word in split_words(phrase) if len(word) >= _SHORTEST}
        self._by_initial: dict[str, list[str]] = defaultdict(list)
        for word in sorted(words):
            self._by_initial[word[0]].append(word)
        self._is_known = is_known
        listed = lists.entries("misspellings")
        self._listed = {slip: slip if word == "-" else word for word, slips in listed for slip in slips}
        self._corrected = lru_cache(1 << 16)(self._correct)

    def corrected(self, words: Sequence[str]) -> list[str]:
        return list(map(self._corrected, words))

    def _correct(self, word: str) -> str:
        if word in self._listed or len(word) < _SHORTEST or not word.isalpha():
            return self._listed.get(word, word)
        near = extract(word, self._by_initial.get(word[0], ()), scorer=OSA.distance, score_cutoff=1, limit=None)
        meant = [right for right, _, _ in near if _is_slip(word, right)]
        return meant[0] if meant and word not in meant and not self._is_known(word) else word


def _is_slip(typed: str, right: str) -> bool:
    if len(typed) != len(right):
        return True
    changed = {letter for pair in zip(typed, right, strict=True) if pair[0] != pair[1] for letter in pair}
    return sorted(typed) == sorted(right) or any(changed <= alike for alike in _ALIKE)
