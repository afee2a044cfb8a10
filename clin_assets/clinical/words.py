"""Words with offsets, and phrases made of them."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, compress, count
from typing import Generic, NamedTuple, TypeVar

_TOKEN = re.compile(r"([^\W\d_]+(?:['’][sStT]\b)?|\d+(?:\.\d+)?|_{2,}|\S)")

T = TypeVar("T")


class Tokens(NamedTuple):
    """Runs of letters, numbers, `___` and single signs."""

    written: list[str]
    words: list[str]
    """The same in lower case."""
    starts: list[int]
    ends: list[int]


def tokenize(text: str) -> Tokens:
    pieces = _TOKEN.split(text.replace("’", "'"))
    offsets = list(accumulate(map(len, pieces)))
    written = pieces[1::2]
    return Tokens(written, list(map(str.lower, written)), offsets[:-1:2], offsets[1::2])


def split_words(text: str) -> list[str]:
    return _TOKEN.findall(text.lower().replace("’", "'"))


def phrase_key(text: str) -> str:
    """The form in which `Phrases` holds a phrase."""
    return " ".join(split_words(text))


def places_in(wanted: Container[str], words: Iterable[str]) -> Iterator[int]:
    return compress(count(), map(wanted.__contains__, words))


class Phrases(Generic[T]):
    """Finds the keys of a mapping among words: from the left, the longest first, never overlapping."""

    def __init__(self, values: Mapping[str, T]) -> None:
        self.values = values
        self._firsts = {key.partition(" ")[0] for key in values}
        self._openings = {key[: space.start()] for key in values if " " in key for space in re.finditer(" ", key)}

    def find(self, words: Sequence[str]) -> Iterator[tuple[int, int, T]]:
        """Each phrase's first word, the word after its last, and its value."""
        values, openings, taken = self.values, self._openings, 0
        for first in places_in(self._firsts, words):
            if first < taken:
                continue
            key, stop = words[first], first + 1
            found = (stop, key) if key in values else None
            while key in openings and stop < len(words):
                key, stop = f"{key} {words[stop]}", stop + 1
                if key in values:
                    found = stop, key
            if found:
                taken = found[0]
                yield first, taken, values[found[1]]
