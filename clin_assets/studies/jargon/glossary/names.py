"""A table that finds a name in any of its spellings."""

import re
from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

from clin_assets.clinical.normalizer import normalizer
from clin_assets.clinical.wordlists import Lists
from clin_assets.studies.jargon.terms import words

T = TypeVar("T")

_POSSESSIVE = re.compile(r"['’]s\b", re.IGNORECASE)
_ARTICLES = frozenset({"the", "his", "her", "an"})


def name_words(name: str) -> tuple[str, ...]:
    return tuple(word for word in words(_POSSESSIVE.sub("", name)) if word not in _ARTICLES)


class Names(Generic[T]):
    """The first value given for a name counts. A name is found as written, then by its stems, then by its terms.

    So "kidney stones" finds "kidney stone", and so does "calculus of the kidney" if that has no entry of its own.
    """

    def __init__(self, lists: Lists) -> None:
        self._normalizer = normalizer(lists)
        self._values: dict[object, T] = {}

    def add(self, name: str, value: T) -> None:
        for key in self._keys(name_words(name)):
            self._values.setdefault(key, value)

    def get(self, said: Sequence[str]) -> T | None:
        keys = self._keys(said) if self._values else ()
        return next((self._values[key] for key in keys if key in self._values), None)

    def _keys(self, said: Sequence[str]) -> Iterator[object]:
        yield " ".join(said)
        yield tuple(map(self._normalizer.stem, said))
        terms = frozenset(self._normalizer.terms_of_words(said))
        # One term alone stands for too many words: "growth", "tumor" and "mass" are not the same to a patient.
        if len(terms) > 1:
            yield terms
