"""The word lists that a note is read by.

Each is a file `<name>.txt` of entries written `head: item; item`. An indented line continues the last, and a line
that opens with `#` is a comment. A saved method carries its own copy, so a later release's lists never change its
answers. For that reason no module reads a list on import: it builds what it needs in a cached function of `Lists`.
"""

import re
from functools import cache, cached_property
from pathlib import Path

from clin_assets.core.files import fingerprint

Entry = tuple[str, list[str]]


class Lists:
    def __init__(self, folder: Path) -> None:
        self._texts = {file.stem: file.read_text(encoding="utf-8") for file in folder.glob("*.txt")}
        self.entries = cache(self._entries)
        self.words = cache(self._words)

    @cached_property
    def identity(self) -> str:
        return fingerprint(self._texts)

    def __hash__(self) -> int:
        return hash(self.identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lists) and self.identity == other.identity

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in self._texts.items():
            (folder / f"{name}.txt").write_text(text, encoding="utf-8")

    def _entries(self, name: str) -> list[Entry]:
        """Each entry's head and items, in order. A head may come more than once."""
        text = re.sub(r"(?m)^#.*\n", "", self._texts[name])
        entries = (line.partition(":") for line in re.sub(r"\n +", " ", text).splitlines() if line)
        return [(head, [item.strip() for item in items.split(";") if item.strip()]) for head, _, items in entries]

    def _words(self, name: str) -> dict[str, frozenset[str]]:
        """All the items of each head."""
        words: dict[str, frozenset[str]] = {}
        for head, items in self.entries(name):
            words[head] = words.get(head, frozenset()).union(items)
        return words


BUILT_IN = Lists(Path(__file__).with_name("lists"))
