"""Answers that are worked out once."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import TypeVar

T = TypeVar("T")
Owner = TypeVar("Owner")
Key = TypeVar("Key")

_MOST_WORDS = 1 << 16


class Memo(dict[str, T]):
    """`memo[word]` is `work(word)`, for texts too short to repay the arrays of `numbered.py`.

    It is three times as fast as `lru_cache`, and starts afresh when it is full.
    """

    def __init__(self, work: Callable[[str], T]) -> None:
        self._work = work

    def __missing__(self, word: str) -> T:
        if len(self) >= _MOST_WORDS:
            self.clear()
        self[word] = value = self._work(word)
        return value

    def each(self, words: Iterable[str]) -> list[T]:
        return list(map(self.__getitem__, words))


def cached_method(method: Callable[[Owner, Key], T]) -> Callable[[Owner, Key], T]:
    """For short-lived objects. `cache(self.method)` would make a cycle, which only the garbage collector frees."""
    attribute = f"{method.__name__}_answers"

    @wraps(method)
    def answer(owner: Owner, key: Key) -> T:
        answers: dict[Key, T] = vars(owner).setdefault(attribute, {})
        if key not in answers:
            answers[key] = method(owner, key)
        return answers[key]

    return answer
