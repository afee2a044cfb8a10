"""The parts of a criterion's sentence that have a reader of their own, such as a value, a marker or a drug.

Each leaves one private-use character in the text, a slot, so that "and" and "or" can join it to the rest.
"""

import re
from collections.abc import Iterable
from math import inf

from clin_assets.clinical.drugs import SURE
from clin_assets.clinical.words import Tokens
from clin_assets.studies.matching.eligibility.rules import Range, Rule, Unreadable
from clin_assets.studies.matching.eligibility.thesaurus import Thesaurus, drug_term
from clin_assets.studies.matching.eligibility.wording import wording

SLOTS = "\ue000-\uf8ff"
SLOT = re.compile(f"[{SLOTS}]")
RULE_SLOT = re.compile("[\ue000-\uebff]")
DRUG_SLOT = re.compile("[\uec00-\uf8ff]")

_SHARED_NOUN = re.compile(
    r"\b([A-Z][A-Z\d-]+)(?:/|,? or |,? and )([A-Z][A-Z\d-]+)[ -](inhibitor|antibod(?:y|ies)|blockade|TKI)s?\b"
)
"""As in "PD-1/PD-L1 inhibitors"."""
_FIRST_RULE, _FIRST_DRUG = 0xE000, 0xEC00


class Slots:
    """Those of one sentence."""

    def __init__(self, thesaurus: Thesaurus, barring: bool) -> None:
        self.thesaurus, self.lists, self.words = thesaurus, thesaurus.lists, wording(thesaurus.lists)
        self.barring = barring
        """Whether the sentence is an exclusion."""
        self._rules: list[Rule] = []
        self._drugs: list[tuple[str, ...]] = []

    def __getitem__(self, slot: str) -> Rule:
        return self._rules[ord(slot) - _FIRST_RULE]

    def add(self, rule: Rule) -> str:
        self._rules.append(rule)
        return f" {chr(_FIRST_RULE + len(self._rules) - 1)} "

    def add_drug(self, names: Iterable[str]) -> str:
        self._drugs.append(tuple(map(drug_term, names)))
        return f" {chr(_FIRST_DRUG + len(self._drugs) - 1)} "

    def drugs(self, text: str) -> list[str]:
        """The terms of the drugs and classes that have slots in a text."""
        return [term for slot in DRUG_SLOT.findall(text) for term in self._drugs[ord(slot) - _FIRST_DRUG]]


def take_drugs(text: str, slots: Slots) -> str:
    text = _SHARED_NOUN.sub(r"\1 \3 or \2 \3", text)
    tokens, drugs = Tokens(text), slots.thesaurus.vocabulary.drugs
    named = [(drug.first, drug.stop, drug.ingredients) for drug in drugs.scan(tokens.lower) if drug.trust >= SURE]
    named += [(first, stop, (name,)) for first, stop, name in drugs.find_classes(tokens.written, tokens.words)]
    pieces, done = [], 0
    for first, stop, names in sorted(named, key=lambda found: (found[0], -found[1])):
        if tokens.starts[first] >= done:
            pieces += [text[done : tokens.starts[first]], slots.add_drug(names)]
            done = tokens.ends[stop - 1]
    return "".join([*pieces, text[done:]])


def between(measure: str, low: float | None, high: float | None, days: float | None = None, ever: bool = False) -> Rule:
    """A range whose ends may be infinite, or None where they could not be read."""
    if low is None or high is None or low > high:
        return Unreadable()
    return Range(measure, None if low == -inf else low, None if high == inf else high, days, ever)
