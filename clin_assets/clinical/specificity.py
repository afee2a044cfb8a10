"""Making a code as exact as the words beside its mention allow.

A code gives way to another of its category whose title asks for nothing that is not said there. So "schizoaffective
disorder, bipolar type" and "cirrhosis due to alcohol, with ascites" need no entries of their own.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from clin_assets.clinical.entries import SIDES, required_terms
from clin_assets.clinical.neighbours import after_link, beside, in_sentence
from clin_assets.clinical.normalizer import normalizer
from clin_assets.clinical.ranges import ByCode, Codes
from clin_assets.clinical.terms import Terms
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.clinical.wordlists import Lists

_SIDE_WORDS = re.compile(r"\b(?:[Ll]eft|[Rr]ight|[Bb]ilateral)\b")
_LINKED = re.compile(r"\b(?:with|due to)\b")
_REMAINDER = re.compile(r"\b(?:other|elsewhere)\b")
_OPEN_FRACTURE = "B"
_FIRST_ENCOUNTER = "AB09"
"""Seventh characters: of an initial encounter, or of an unspecified stage or fetus."""
_UNPAIRED = ("02", "4A", "B2", "0D", "0F")
"""The heart, the bowel and the liver have a right and a left that are not a pair."""
_, _, _BOTH = SIDES


class Sibling(NamedTuple):
    code: str
    terms: frozenset[str]
    """What its title asks for beyond the first code's."""
    linked: bool
    """Whether those follow "with" or "due to", and so may stand further off."""


def sharpened(code: str, slots: Sequence[int], terms: Terms, vocabulary: Vocabulary) -> list[str]:
    """The ICD-10-CM code that fits best. A finding on both sides has two codes where there is none for both."""
    code = vocabulary.coarsened("icd10cm", _refined(code, slots, terms))
    siblings = _siblings(code, vocabulary)
    if not siblings:
        return [code]
    own, near = {terms.names[slot] for slot in slots}, beside(slots, terms)
    clause = near | after_link(slots, terms) if any(sibling.linked for sibling in siblings) else near
    sides = near.intersection(SIDES)

    def best(side: Collection[str]) -> list[str]:
        """The fullest code that fits, and one for each further complication, as in "with neuropathy and ulcer"."""
        said_beside, said_in_clause = (near - sides).union(side, own), clause.difference(SIDES).union(side, own)
        fitting = [one for one in siblings if one.terms <= (said_in_clause if one.linked else said_beside)]
        chosen: list[Sibling] = []
        for one in sorted(fitting, key=lambda one: -len(one.terms)):
            if all(one.linked and other.linked and not (one.terms - own) & other.terms for other in chosen):
                chosen.append(one)
        return [vocabulary.coarsened("icd10cm", one.code) for one in chosen] or [code]

    if _BOTH not in sides and len(sides) < 2:
        return best(sides)
    both = best([_BOTH])
    if "bilateral" in vocabulary.titles("icd10cm")[both[0]].lower():
        return both
    return list(dict.fromkeys(code for side in SIDES if side != _BOTH for code in best([side])))


def sided(code: str, slots: Sequence[int], terms: Terms, vocabulary: Vocabulary) -> list[str]:
    """An ICD-10-PCS code for the side that is named. With none named, the code stops before its body part."""
    by_side = _by_side(code, vocabulary)
    if not by_side:
        return [code]
    sides = beside(slots, terms).intersection(SIDES)
    if _BOTH in sides or len(sides) > 1:
        return [by_side[_BOTH]] if _BOTH in by_side else list(by_side.values())
    return [by_side.get(side, code) for side in sides] or [code[:3]]


@lru_cache(1 << 13)
def _by_side(code: str, vocabulary: Vocabulary) -> dict[str, str]:
    """The same procedure on each side, where the body part is one of a pair."""
    titles = vocabulary.titles("icd10pcs")
    if code.startswith(_UNPAIRED) or not _SIDE_WORDS.search(titles[code].partition(",")[0]):
        return {}
    plain, found = _SIDE_WORDS.sub("", titles[code]).split(), {}
    for other in vocabulary.under("icd10pcs", code[:3]):
        side = other[4:] == code[4:] and _SIDE_WORDS.search(titles[other])
        if side and _is_same_part(_SIDE_WORDS.sub("", titles[other]).split(), plain):
            found[vocabulary.terms_of(side[0])[0]] = other
    return found


def _is_same_part(one: Sequence[str], other: Sequence[str]) -> bool:
    """By the openings of their words, so that "Ovaries" are the same part as "Ovary"."""
    return [word[:4] for word in one] == [word[:4] for word in other]


def _refined(code: str, slots: Sequence[int], terms: Terms) -> str:
    """The code that `lists/refinements.txt` gives for other words of the sentence, as "aspiration" beside pneumonia."""
    rules = _refinements(terms.note.lists).of(code)
    if not rules:
        return code
    said = in_sentence(slots, terms) | beside(slots, terms)
    if causes := after_link(slots, terms):
        said |= {*causes, *terms.normalizer.terms_of("secondary to")}
    return next((new for new, wanted in rules if wanted <= said), code)


@cache
def _refinements(lists: Lists) -> ByCode[tuple[str, frozenset[str]]]:
    """For a code, each more exact one with the terms that ask for it."""
    rules = []
    for head, phrases in lists.entries("refinements"):
        given, _, new = head.partition(" > ")
        rules += [(Codes(given), (new, frozenset(normalizer(lists).terms_of(phrase)))) for phrase in phrases]
    return ByCode(rules)


@lru_cache(1 << 13)
def _siblings(code: str, vocabulary: Vocabulary) -> list[Sibling]:
    """The codes of this one's category that say all that it does, and more. Of equals, the plainest comes first."""
    titles, leaves, found = vocabulary.titles("icd10cm"), _leaves(code[:3], vocabulary), []
    asked = leaves[code] if code in leaves else _asked(code, vocabulary)
    for other, terms in leaves.items():
        if not (asked < terms and (len(code) < 7 or other[6:] in (code[6], _OPEN_FRACTURE))):
            continue
        title, more = titles[other].lower(), terms - asked
        if not _REMAINDER.search(title) or _REMAINDER.search(titles[code].lower()):
            opening, *linked = _LINKED.split(title)
            is_linked = bool(linked) and not set(vocabulary.terms_of(opening)) & (more - set(SIDES))
            found.append(Sibling(other, more, is_linked))
    return sorted(found, key=lambda one: "unspecified" not in titles[one.code].lower())


def _asked(code: str, vocabulary: Vocabulary) -> frozenset[str]:
    """The terms that a note must hold to mean a code."""
    title = vocabulary.titles("icd10cm")[code].replace("initial encounter for open fracture", "open")
    return frozenset(required_terms(title.replace(" type I or II", ""), vocabulary.lists)) - _unasked(vocabulary)


@cache
def _unasked(vocabulary: Vocabulary) -> frozenset[str]:
    return vocabulary.term_set(vocabulary.lists.words("fillers")["unasked"])


@lru_cache(1 << 11)
def _leaves(category: str, vocabulary: Vocabulary) -> dict[str, frozenset[str]]:
    """A category's full codes for a first encounter, each with the terms that it asks for."""
    rows = map(str.split, _categories(vocabulary).get(category, "").splitlines())
    return {code: frozenset(terms) for code, *terms in rows}


@cache
def _categories(vocabulary: Vocabulary) -> dict[str, str]:
    return dict(vocabulary.derived(_category_table, made_by="specificity.py").to_numpy())


def _category_table(vocabulary: Vocabulary) -> pd.DataFrame:
    """For each category, a line for each of its leaves: the code, and then its terms."""
    lines: dict[str, str] = defaultdict(str)
    for code, after in pairwise([*sorted(vocabulary.titles("icd10cm")), ""]):
        if len(code) > 3 and not after.startswith(code) and (len(code) < 7 or code[6] in _FIRST_ENCOUNTER):
            lines[code[:3]] += f"{code} {' '.join(sorted(_asked(code, vocabulary)))}\n"
    return pd.DataFrame(lines.items(), columns=["category", "leaves"])
