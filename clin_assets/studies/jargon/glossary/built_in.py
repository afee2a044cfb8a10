"""The built-in glossary: meanings by name, by code and by drug, and those built from the parts of a word."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Phrases
from clin_assets.studies.jargon.glossary.names import Names

_CODE = re.compile(r"[A-Z]\d[0-9A-Z]+")
_HARMLESS = re.compile(r"not cancer|many are not|does not say")
_CATEGORY = 3
EXTENT = "part or all of"


class BuiltIn:
    def __init__(self, lists: Lists) -> None:
        self._rules = lists.words("glossary_rules")
        self.names: Names[str] = Names(lists)
        self.conditions = {meaning for _, (meaning, *_) in lists.entries("glossary_conditions")}
        self._codes: dict[str, str] = {}
        self._drugs: dict[str, str] = {}
        senses = {short.lower(): sense for sense, shorts in lists.entries("abbreviations") for short in shorts}
        for kind in ("conditions", "procedures", "tests", "drugs"):
            for head, (meaning, *others) in lists.entries(f"glossary_{kind}"):
                for name in (head, *others):
                    if kind == "drugs":
                        self._drugs[name] = meaning
                    if _CODE.fullmatch(name):
                        self._codes[name] = meaning
                    else:
                        for spelling in _spellings(name, senses):
                            self.names.add(spelling, meaning)

        self._endings: dict[str, str] = {}
        self._roots: dict[str, str] = {}
        glosses: dict[str, str] = {}
        for head, items in lists.entries("glossary_words"):
            if head.startswith("-"):
                self._endings |= {ending[1:]: items[0] for ending in (head, *items[1:])}
            else:
                self._roots |= {item[:-1]: head for item in items if item.endswith("-")}
                glosses |= {item: head for item in items if not item.endswith("-")}
        self._glosses = Phrases(glosses)
        self._root = re.compile(f"({'|'.join(sorted(self._roots, key=len, reverse=True))})o?")
        self._compound = re.compile(f"(hemi)?((?:{self._root.pattern}){{1,3}}?)(?P<ending>{'|'.join(self._endings)})")

    def of_code(self, code: str) -> str | None:
        """That of the code, or of the longest start of it that has one."""
        starts = (code[:size] for size in range(len(code), _CATEGORY - 1, -1))
        return next(filter(None, map(self._codes.get, starts)), None)

    def of_drug(self, names: Sequence[str]) -> str | None:
        """`names` are an ingredient and its classes, narrowest first."""
        return next(filter(None, map(self._drugs.get, names)), None)

    def of_parts(self, word: str) -> str | None:
        """As "nephropexy" is surgery to fix the kidney in place."""
        singular = re.sub(r"(?<=gram)s$", "", re.sub(r"ies$", "y", word))
        if not (compound := self._compound.fullmatch(singular)):
            return None
        sites = dict.fromkeys(self._roots[root] for root in self._root.findall(compound[2]))
        meaning = self._endings[compound["ending"]].format(" and ".join(sites))
        return meaning.replace(EXTENT, "part of") if compound[1] else meaning

    def extent(self, words: Sequence[str]) -> str | None:
        """Whether the words say that "part of" or "all of" an organ is meant."""
        return next((extent for extent in ("part of", "all of") if not self._rules[extent].isdisjoint(words)), None)

    def fitted(self, meaning: str, others: Sequence[str]) -> str:
        """A meaning with what the term's other words add: how much is removed, and one hard word explained."""
        if _HARMLESS.search(meaning) and not self._rules["cancerous"].isdisjoint(others):
            meaning = self.names.get(["cancer"]) or meaning
        meaning = meaning.replace(EXTENT, self.extent(others) or EXTENT)
        if ". " in meaning:
            return meaning
        for first, stop, gloss in reversed(list(self._glosses.find(others))):
            if gloss.split()[-1] not in meaning:
                is_a_site = gloss.startswith(("the ", "a ", "an "))
                word = " ".join(others[first:stop]).capitalize()
                return f"{meaning} “{word}” {'refers to' if is_a_site else 'means'} {gloss}."
        return meaning


def _spellings(name: str, senses: Mapping[str, str]) -> list[str]:
    """Terms are looked up with their abbreviations spelled out, and a "lung carcinoma" is a lung cancer."""
    spelled_out = " ".join(senses.get(word, word) for word in name.split())
    return list(dict.fromkeys([name, spelled_out, re.sub(r" cancer$", " carcinoma", name)]))


built_in = cache(BuiltIn)
