"""Tables of what has been worked out for each word.

A note has about 2,000 words, nearly all of which earlier notes had too. So whatever depends on the word alone, such as
its stem, is worked out once, and a whole note is then looked up in one loop that runs in C.
"""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

_MOST_WORDS = 1 << 16


class Memo(dict[str, T]):
    """`memo[word]` is `work(word)`. It is three times as fast as `lru_cache`, and starts afresh when it is full."""

    def __init__(self, work: Callable[[str], T]) -> None:
        self._work = work

    def __missing__(self, word: str) -> T:
        if len(self) >= _MOST_WORDS:
            self.clear()
        self[word] = value = self._work(word)
        return value

    def each(self, words: Iterable[str]) -> list[T]:
        return list(map(self.__getitem__, words))


class Traits:
    """Puts several yes-or-no questions to each word."""

    def __init__(self, *questions: Callable[[str], object]) -> None:
        self._count = len(questions)
        self._answers = Memo(lambda word: bytes([bool(question(word)) for question in questions]))

    def of(self, words: Iterable[str]) -> NDArray[np.bool_]:
        """A row for each question, and a column for each word."""
        return np.frombuffer(b"".join(self._answers.each(words)), bool).reshape(-1, self._count).T.copy()
