"""The codes and drug names that a reviewer's additions are chosen from and checked against."""

import re
from collections import defaultdict
from functools import cache, cached_property

from clin_assets.clinical.codes import SYSTEMS, display_code, normalize_code
from clin_assets.clinical.reading import Reading
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.workspace import Workspace

SYSTEM_NAMES = {"icd10cm": "ICD-10-CM", "icd9cm": "ICD-9-CM", "icd10pcs": "ICD-10-PCS", "icd9pcs": "ICD-9-CM volume 3"}
SHAPES = {
    "icd10cm": r"[A-Z][0-9][0-9AB][0-9A-Z]{0,4}",
    "icd9cm": r"[0-9]{3,5}|V[0-9]{2,4}|E[0-9]{3,4}",
    "icd10pcs": r"[0-9B-HX][0-9A-HJ-NP-Z]{6}",
    "icd9pcs": r"[0-9]{2,4}",
}
"""What a code without its dot looks like. It is the only check for a system that the workspace has no dictionary of."""

_PHRASE_LISTS = {"diagnosis": ("conditions", "rare_conditions"), "procedure": ("procedures",)}


class Codebook:
    """Loads the vocabulary on first use, as a review of terms needs none."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.titles = cache(self._titles)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.load(self._workspace.settings, self._workspace.cache)

    def has_dictionary(self, system: str) -> bool:
        return bool(self.vocabulary.titles(system))

    def _titles(self, system: str) -> dict[str, str]:
        """The system's dictionary, or without one, the titles in the workspace's labels."""
        if self.has_dictionary(system) or not self._workspace.table("extraction_labels").exists():
            return self.vocabulary.titles(system)
        labels = self._workspace.read("extraction_labels", ["system", "code", "name"]).dropna()
        return dict(labels.loc[labels["system"] == system, ["code", "name"]].to_numpy())

    def is_valid(self, system: str, code: str) -> bool:
        code = normalize_code(code)
        if self.has_dictionary(system):
            return code in self.titles(system)
        return bool(re.fullmatch(SHAPES[system], code))

    def other_names(self, kind: str, system: str) -> dict[str, list[str]]:
        """By code, what notes call it."""
        names: dict[str, list[str]] = defaultdict(list)
        for name in _PHRASE_LISTS[kind]:
            for codes, phrases in self.vocabulary.lists.entries(name):
                names[codes.split()[SYSTEMS[kind].index(system)]] += phrases
        return names

    def choices(self, kind: str, system: str) -> list[list[str]]:
        """Every code as it is written, then its title and its other names."""
        names = self.other_names(kind, system)
        titles = sorted(self.titles(system).items())
        return [[display_code(system, code), title, *names.get(code, ())] for code, title in titles]

    def read_code(self, kind: str, system: str, name: str) -> str | None:
        """The code that the whole of a name is read as, such as I10 for "HTN"."""
        mentions = Reading(name, self.vocabulary, {kind: system}).of_kind(kind)
        return next((mention.code for mention in mentions if mention.text == name), None)

    def ingredients(self, name: str) -> tuple[str, ...]:
        """A drug that the vocabulary lacks keeps its name as written."""
        ingredients = self.vocabulary.drugs.ingredients(name)
        return (name,) if self._drugs.isdisjoint(ingredients) else ingredients

    @cached_property
    def _drugs(self) -> frozenset[str]:
        return frozenset(self.vocabulary.drugs.names)
