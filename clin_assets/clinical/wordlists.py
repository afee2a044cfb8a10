"""The word lists that a note is read by.

Each is a file `<name>.txt` of entries written `head: item; item`. An indented line continues the last, and a line
that opens with `#` is a comment. A saved method carries its own copy, so a later release's lists never change its
answers. For that reason no module reads a list on import: it builds what it needs in a cached function of `Lists`.
"""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from clin_assets.core.errors import UserError
from clin_assets.core.files import fingerprint

ListEntry = tuple[str, list[str]]


class Lists:
    """`open_lists` gives one object for one content, so what is built from it is built once."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts
        self.identity = fingerprint(texts)
        self.entries = cache(self._entries)
        self.words = cache(self._words)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in self._texts.items():
            (folder / f"{name}.txt").write_text(text, encoding="utf-8")

    def _entries(self, name: str) -> list[ListEntry]:
        """Each entry's head and items, in order. A head may come more than once."""
        text = re.sub(r"(?m)^#.*\n", "", self._texts[name])
        entries = [line.partition(":") for line in re.sub(r"\n +", " ", text).splitlines() if line]
        if stray := [head for head, colon, _ in entries if not colon]:
            raise UserError(
                f"The word list {name}.txt has a line with no colon: '{stray[0]}'. Write 'head: item; item'."
            )
        return [(head, [item.strip() for item in items.split(";") if item.strip()]) for head, _, items in entries]

    def _words(self, name: str) -> dict[str, frozenset[str]]:
        """All the items of each head."""
        words: dict[str, frozenset[str]] = {}
        for head, items in self.entries(name):
            words[head] = words.get(head, frozenset()).union(items)
        return words


def open_lists(folder: Path) -> Lists:
    return _lists(tuple((file.stem, file.read_text(encoding="utf-8")) for file in sorted(folder.glob("*.txt"))))


@cache
def _lists(texts: tuple[tuple[str, str], ...]) -> Lists:
    return Lists(dict(texts))


BUILT_IN = open_lists(Path(__file__).with_name("lists"))
