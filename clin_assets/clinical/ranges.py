"""Sets of codes, written as the tabular list writes them, and tables of rules that are keyed by such sets."""

from collections import defaultdict
from collections.abc import Container, Iterable
from functools import cache
from typing import Generic, TypeVar

from clin_assets.clinical.memo import Memo
from clin_assets.clinical.wordlists import Lists

T = TypeVar("T")

_AFTER_ANY_CODE = "~"


class Codes:
    """`Codes("I50 N17-N19")` holds every code that begins with I50, N17, N18 or N19. Codes have no dots."""

    def __init__(self, written: str | Iterable[str]) -> None:
        parts = (written if isinstance(written, str) else " ".join(written)).split()
        self._prefixes = tuple([part for part in parts if "-" not in part])
        ranges = [part.partition("-") for part in parts if "-" in part]
        self._ranges = [(low, high + _AFTER_ANY_CODE) for low, _, high in ranges if high]

    def __contains__(self, code: str) -> bool:
        for low, high in self._ranges:
            if low <= code < high:
                return True
        return code.startswith(self._prefixes)

    def initials(self) -> set[str]:
        """The characters that its codes begin with."""
        spanned = (chr(sign) for low, high in self._ranges for sign in range(ord(low[0]), ord(high[0]) + 1))
        return {prefix[0] for prefix in self._prefixes}.union(spanned)


class _OftenAsked(Memo[bool]):
    """A set of codes that remembers its answers."""

    __contains__ = Memo.__getitem__  # type: ignore[assignment]


class ByCode(Generic[T]):
    """Rules, each for a set of codes."""

    def __init__(self, rules: Iterable[tuple[Codes, T]]) -> None:
        self._by_initial = defaultdict(list)
        for codes, rule in rules:
            for initial in codes.initials():
                self._by_initial[initial].append((codes, rule))
        self.of = cache(self._of)

    def _of(self, code: str) -> list[T]:
        """The rules for a code, in their order."""
        return [rule for codes, rule in self._by_initial.get(code[:1], ()) if code in codes]


@cache
def code_sets(lists: Lists, name: str) -> dict[str, Container[str]]:
    """The codes under each head of a list."""
    return {head: _OftenAsked(Codes(items).__contains__) for head, items in lists.words(name).items()}


@cache
def heads_by_code(lists: Lists, name: str) -> ByCode[str]:
    """The other way about: the heads of a list that each code stands under."""
    return ByCode((Codes(items), head) for head, items in lists.entries(name))
