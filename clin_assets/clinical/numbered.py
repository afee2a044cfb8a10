"""Words as numbers, so that a question is put to all the words of a note at once.

A note has about 2,000 words, nearly all of which earlier notes had too. So each different word gets a number in a
*register*. Whatever depends on the word alone is worked out once, and kept in an array at that number:

    words = numbered(["No", "fever", "no"])
    lower = Rewording(str.lower).of(words)                 # no, fever, no
    one_of({"no", "not"}).of(lower)                        # array([True, False, True])
"""

from collections.abc import Callable, Container, Iterable, Sequence
from functools import cached_property
from itertools import accumulate, chain
from threading import RLock
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import DTypeLike

from clin_assets.clinical.arrays import Ints, spread

MOST_WORDS = 1 << 17
"""Then a new register is begun. The old one, and all that was worked out for it, ends with its last text."""

_LOCK = RLock()
"""Held while anything grows, as a server reads notes on several threads."""


class _Column:
    """An array that grows at its end."""

    def __init__(self, dtype: DTypeLike) -> None:
        self.values, self.size = np.empty(0, dtype), 0

    def extend(self, more: Sequence[Any] | np.ndarray) -> None:
        stop = self.size + len(more)
        if stop > len(self.values):
            self.values = np.resize(self.values, 2 * stop)
        self.values[self.size : stop] = more
        self.size = stop


class _Numbers(dict[str, int]):
    def __init__(self) -> None:
        self.words: list[str] = []

    def __missing__(self, word: str) -> int:
        self[word] = number = len(self.words)
        self.words.append(word)
        return number


class Register:
    def __init__(self) -> None:
        self._numbers = _Numbers()
        self.words = self._numbers.words

    def numbers(self, words: Iterable[str]) -> Ints:
        with _LOCK:
            return np.fromiter(map(self._numbers.__getitem__, words), np.int64)


class Numbered:
    """A text's words."""

    def __init__(self, register: Register, numbers: Ints) -> None:
        self.register, self.numbers = register, numbers

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def words(self) -> list[str]:
        return _ITSELF.of(self).tolist()

    def at(self, places: np.ndarray) -> "Numbered":
        return Numbered(self.register, self.numbers[places])

    def replacing(self, places: Sequence[int] | Ints, words: Iterable[str]) -> "Numbered":
        numbers = self.numbers.copy()
        numbers[places] = self.register.numbers(words)
        return Numbered(self.register, numbers)


_register = Register()


def numbered(words: Iterable[str]) -> Numbered:
    global _register
    if len(_register.words) > MOST_WORDS:
        _register = Register()
    register = _register
    return Numbered(register, register.numbers(words))


class Trait:
    """A fact about each word, which by default is a yes or a no."""

    def __init__(self, work: Callable[[str], Any], dtype: DTypeLike = bool) -> None:
        self._work, self._dtype = work, dtype
        self._columns: WeakKeyDictionary[Register, _Column] = WeakKeyDictionary()

    def of(self, text: Numbered) -> np.ndarray:
        with _LOCK:
            if not (column := self._columns.get(text.register)):
                column = self._columns[text.register] = _Column(self._dtype)
            if new := text.register.words[column.size :]:
                column.extend(list(map(self._work, new)))
        return column.values.take(text.numbers)


def one_of(words: Container[str]) -> Trait:
    return Trait(words.__contains__)


_ITSELF = Trait(str, object)


class _Outcomes(NamedTuple):
    """What the words of a register become."""

    register: Register
    numbers: _Column
    bounds: _Column
    """Where each word's share of `numbers` begins, and then the last one's end."""


class Rewording:
    """Each word as another, such as its stem."""

    def __init__(self, work: Callable[[str], str]) -> None:
        self._work = work
        self._outcomes: WeakKeyDictionary[Register, tuple[Register, _Column]] = WeakKeyDictionary()

    def of(self, text: Numbered) -> Numbered:
        with _LOCK:
            if text.register not in self._outcomes:
                self._outcomes[text.register] = Register(), _Column(np.int64)
            register, column = self._outcomes[text.register]
            if new := text.register.words[column.size :]:
                column.extend(register.numbers(map(self._work, new)))
        return Numbered(register, column.values.take(text.numbers))


class Splitting:
    """Each word as any number of others, such as its terms."""

    def __init__(self, work: Callable[[str], Sequence[str]]) -> None:
        self._work = work
        self._outcomes: WeakKeyDictionary[Register, _Outcomes] = WeakKeyDictionary()

    def of(self, text: Numbered) -> tuple[Numbered, Ints]:
        """The new words, and for each the place of the one that it came from."""
        with _LOCK:
            if text.register not in self._outcomes:
                self._outcomes[text.register] = _Outcomes(Register(), _Column(np.int64), _Column(np.int64))
                self._outcomes[text.register].bounds.extend([0])
            register, numbers, bounds = self._outcomes[text.register]
            if new := list(map(self._work, text.register.words[bounds.size - 1 :])):
                bounds.extend(list(accumulate(map(len, new), initial=numbers.size))[1:])
                numbers.extend(register.numbers(chain.from_iterable(new)))
        source, places = spread(bounds.values.take(text.numbers), bounds.values.take(text.numbers + 1))
        return Numbered(register, numbers.values.take(places)), source
