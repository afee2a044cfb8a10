"""The classes of an ingredient, and the names of classes in text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

from clin_assets.clinical.numbered import Numbered
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Phrases, split_words
from clin_assets.core.errors import UserError


class DrugClasses:
    """A hierarchy: metoprolol is a beta blocker, and a beta blocker is an antihypertensive."""

    def __init__(self, lists: Lists) -> None:
        members = dict(lists.words("drug_classes"))
        self._subgroups = members.pop("subgroup")
        self.names = frozenset(members)
        self._parents = defaultdict(list)
        self._stems = {}
        for head, items in lists.entries("drug_classes"):
            if head not in members:
                continue
            for item in items:
                if _is_stem(item):
                    self._stems[item] = head
                else:
                    self._parents[item].append(head)
        self._by_stem_alone = {head for head, items in members.items() if all(map(_is_stem, items))}
        self.ingredients = frozenset(self._parents) - self.names
        """The ingredients that a class names."""
        self.of = lru_cache(1 << 14)(self._of)

        other_names = lists.words("drug_class_names")
        if unknown := min(other_names.keys() - self.names, default=None):
            raise UserError(f"'{unknown}', in drug_class_names.txt, is no class of drug_classes.txt.")
        written = [(name, head) for head in members for name in (head, *sorted(other_names.get(head, ())))]
        # The capitals of "ART" tell it from a word. "NSAID" is also listed in lower case, which is entered last.
        self._phrases = Phrases(
            {
                " ".join(_without_hyphens(split_words(name + plural))): (head, name.isupper())
                for name, head in sorted(written, key=lambda pair: not pair[0].isupper())
                for plural in ("", "s")
            },
            ignoring={"-"},
        )

    def _of(self, name: str) -> tuple[str, ...]:
        """The classes of an ingredient, the narrowest first. A class is the first of its own."""
        stems = sorted(filter(_possible_stems(name).__contains__, self._stems), key=len, reverse=True)
        by_stem = [self._stems[stem] for stem in stems]
        found = [name] if name in self.names else list(self._parents.get(name, by_stem[:1]))
        # What a drug does says more than a class such as "monoclonal antibody", which only its stem gives.
        of_stem = [head for head in by_stem if head in self._by_stem_alone]
        return tuple(dict.fromkeys([*self._with_wider(found), *self._with_wider(of_stem)]))

    def _with_wider(self, classes: Sequence[str]) -> list[str]:
        found = list(classes)
        for narrower in found:
            found += [wider for wider in self._parents.get(narrower, ()) if wider not in found]
        return found

    def usual(self, ingredient: str) -> str | None:
        """The class that a clinician would name: "calcium channel blocker" for amlodipine, not "dihydropyridine"."""
        return next((name for name in self.of(ingredient) if name not in self._subgroups), None)

    def find(self, written: Sequence[str], words: Sequence[str] | Numbered) -> Iterator[tuple[int, int, str]]:
        """Each class that tokens name: its first token, the token after its last, and its name in the hierarchy.

        `words` are the same tokens in lower case.
        """
        for first, stop, (name, needs_capitals) in self._phrases.find(words):
            if not needs_capitals or written[first].removesuffix("s").isupper():
                yield first, stop, name


def _is_stem(item: str) -> bool:
    return item.startswith("-") or item.endswith("-")


def _possible_stems(name: str) -> set[str]:
    """Each ending and each beginning of a name, written as a stem is: "-olol" and "cef-"."""
    return {stem for cut in range(len(name)) for stem in (f"-{name[cut:]}", f"{name[: cut + 1]}-")}


def _without_hyphens(words: Sequence[str]) -> list[str]:
    return [word for word in words if word != "-"]
