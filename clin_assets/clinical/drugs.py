"""Drug names in text, and their ingredients."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import pandas as pd

from clin_assets.clinical.arrays import true_at
from clin_assets.clinical.drug_classes import DrugClasses
from clin_assets.clinical.note import Note
from clin_assets.clinical.numbered import Numbered, Rewording, Trait, numbered
from clin_assets.clinical.spelling import NearWords
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Phrases, split_words

JOINER = " + "

MISSPELLED, DOUBTFUL, SURE, CORE = range(4)
"""How far a name alone shows a medication. `CORE` names are well known, and to them misspellings are corrected."""

_SURE_AND_ORDERED, _SURE_ALONE, _DOUBTFUL_BUT_ORDERED, IN_CONTEXT = 0.95, 0.85, 0.7, 0.6
"""The scores of a name. The last is of one that only its neighbours show to be a drug."""
_SHORTEST_UNKNOWN, _SHORTEST_WITH_A_SLIP, _SHORTEST_WITH_TWO = 5, 7, 10
"""In letters."""
_IS_SOMETHING = Trait(bool)
_NO_FORM_BEFORE = ("dr", "er", "pr", "cr")
"""After a name these are forms, and before it a doctor, a department or a result."""
_RESULT = re.compile(r"-[<>]?\d|-(?:NEG|POS)|[A-Z/ ]{0,20}---|[A-Z/ ]{0,20}-+ +[<=>]")


class Drug(NamedTuple):
    """A drug's name among words."""

    first: int
    stop: int
    ingredients: tuple[str, ...]
    trust: int


class Clues(NamedTuple):
    """What stands around a drug's name."""

    dose: bool
    form: bool
    giving: bool
    listed: bool
    measured: bool


class Drugs:
    def __init__(self, table: pd.DataFrame, lists: Lists) -> None:
        self.words = lists.words("drug_words")
        hierarchy = DrugClasses(lists)
        self.classes, self.drug_class, self.find_classes = hierarchy.of, hierarchy.usual, hierarchy.find
        is_drug = table["ingredients"] != ""
        self.ordinary = frozenset(table["name"][~is_drug].tolist())
        """The longer words of English, and others that are known to be no drug."""
        # A phrase that is no drug is looked for too, as it keeps its words from being read as one.
        known = table[is_drug | table["name"].str.contains(" ", regex=False)]
        names, ingredients, trust = (known[column].tolist() for column in ("name", "ingredients", "trust"))
        self._known = dict(zip(names, zip(ingredients, trust, strict=True), strict=True))
        self._phrases = Phrases(self._known)
        self._near = NearWords(name for name, (_, trust) in self._known.items() if trust == CORE and name.isalpha())
        self.is_unknown = Trait(self._is_unknown)
        """Whether a word is a longer one, and no ordinary English."""
        self.ingredients = lru_cache(1 << 14)(self._ingredients)
        self._meant = Rewording(self._meant_name)

    @cached_property
    def names(self) -> list[str]:
        """The ingredients that are surely medicines."""
        sure = {ingredients for ingredients, trust in self._known.values() if trust >= SURE and ingredients}
        return sorted({name for ingredients in sure for name in ingredients.split(JOINER)})

    def _ingredients(self, name: str) -> tuple[str, ...]:
        """The ingredients of a drug as it is written in an order or a label. An unknown drug is its own ingredient."""
        outside = re.sub(r"\(.*?\)|\*nf\*", " ", name.lower())
        for words in split_words(outside), split_words(name):
            drugs = [
                drug for drug in self.scan(numbered(words)) if drug.trust != DOUBTFUL or self._stands_alone(drug, words)
            ]
            if drugs:
                return tuple(sorted({ingredient for drug in drugs for ingredient in drug.ingredients}))
        needless = self.words["form"] | self.words["unit"]
        plain = " ".join(word for word in split_words(outside) if word.isalpha() and word not in needless)
        return (plain or " ".join(name.lower().split()),) if name.strip() else ()

    def scan(self, text: Numbered) -> list[Drug]:
        """Every name that may be a drug's, with its salt."""
        found = {first: (stop, *known) for first, stop, known in self._phrases.find(text)}
        words, meant = text.words, self._meant.of(text)
        for place in true_at(_IS_SOMETHING.of(meant)):
            found.setdefault(place, (place + 1, self._known[meant.words[place]][0], MISSPELLED))
        drugs, done = [], 0
        for first, (stop, ingredients, trust) in sorted(found.items()):
            if first < done or not ingredients:
                done = max(done, stop)
                continue
            is_mineral, salt = ingredients in self.words["mineral"], stop
            # In "losartan potassium chloride", the potassium belongs to the chloride.
            while stop < len(words) and words[stop] in self.words["salt"] and found.get(stop, (0,))[0] <= stop + 1:
                if is_mineral and words[stop] in self.words["mineral"]:
                    break
                stop += 1
            parts = [" ".join([ingredients, *words[salt:stop]])] if is_mineral else ingredients.split(JOINER)
            drugs.append(Drug(first, stop, tuple(parts), trust))
            done = stop
        return drugs

    def _is_unknown(self, word: str) -> bool:
        return len(word) >= _SHORTEST_UNKNOWN and word not in self.ordinary and word.isalpha()

    def _meant_name(self, word: str) -> str:
        """The well-known name that is one slip from an unknown word, or two from a long one; or else nothing."""
        if len(word) < _SHORTEST_WITH_A_SLIP or not self._is_unknown(word):
            return ""
        near = self._near.within(2 if len(word) >= _SHORTEST_WITH_TWO else 1, word)
        return near[0] if near else ""

    @staticmethod
    def _stands_alone(drug: Drug, words: Sequence[str]) -> bool:
        """Whether a doubtful name opens the order or follows a separator, and so is more than a description."""
        return drug.first == 0 or words[drug.first - 1] in ("-", "/", "+", ",", "and", "with", "(")


@lru_cache(1 << 8)
def clues(note: Note, first: int, stop: int) -> Clues:
    known = note.lists.words("drug_words")
    words, (opening, closing) = note.words, note.sentence_around(first)
    after, before = words[stop : min(stop + 5, closing)], words[max(opening, first - 4) : first]
    following = next((word for word in after if word not in ("-", "(", ")", ":")), "")
    last = before[-1] if before else ""
    # "Digoxin-0.8" is a level, and "AMPICILLIN------ R" a row of an antibiogram.
    is_result = bool(_RESULT.match(note.text, note.ends[stop - 1]))
    return Clues(
        dose=_is_dose(after, known["unit"]) or (last == "of" and _is_dose(before[-3:-1], known["unit"])),
        form=following in known["form"] or (last in known["form"] and last not in _NO_FORM_BEFORE),
        giving=not known["giving"].isdisjoint(before),
        listed=note.section(note.starts[first]).endswith("medications") and not last.isalpha(),
        measured=is_result or following in known["measure"] or last in known["specimen"],
    )


def _is_dose(words: Sequence[str], units: frozenset[str]) -> bool:
    """Whether the words open with an amount, as "40 mEq" does and the concentration "4 mEq/L" does not."""
    if not words or words[0].isalpha() or words[0] == ",":
        return False
    for place in range(1, len(words)):
        if words[place] in units and words[place - 1][0].isdigit():
            rest = [word for word in words[place + 1 : place + 3] if word != "/"]
            return words[place] != "%" and rest[:1] not in (["l"], ["dl"], ["ml"], ["liter"], ["litre"])
    return False


def drug_score(trust: int, clues: Clues) -> float:
    """The rules' score for a drug's name, which is 0 where it is not given as a medicine."""
    if clues.measured and not clues.dose:
        return 0.0
    is_ordered = clues.dose or clues.listed
    if trust >= SURE:
        return _SURE_AND_ORDERED if is_ordered else _SURE_ALONE
    if is_ordered:
        return _DOUBTFUL_BUT_ORDERED
    return IN_CONTEXT if clues.form or (clues.giving and trust == MISSPELLED) else 0.0
