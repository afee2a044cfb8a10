"""Making a code as exact as the words beside its mention allow.

A code gives way to another of its category whose title asks for nothing that is not said there. So "schizoaffective
disorder, bipolar type" and "cirrhosis due to alcohol, with ascites" need no entries of their own.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from clin_assets.clinical.entries import SIDES, required_terms
from clin_assets.clinical.normalizer import normalizer
from clin_assets.clinical.ranges import Codes
from clin_assets.clinical.terms import Terms
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.clinical.wordlists import Lists

_SIDE_WORDS = re.compile(r"\b(?:[Ll]eft|[Rr]ight|[Bb]ilateral)\b")
_LINKED = re.compile(r"\b(?:with|due to)\b")
_REMAINDER = re.compile(r"\b(?:other|elsewhere)\b")
_OPEN_FRACTURE = "B"
_UNPAIRED = ("02", "4A", "B2", "0D", "0F")
"""The heart, the bowel and the liver have a right and a left that are not a pair."""
_SHORT_LIST = 2
_NEAR = 5
_FARTHEST = 30
_BOTH = SIDES[2]


class Sibling(NamedTuple):
    code: str
    terms: frozenset[str]
    """What its title asks for beyond the first code's."""
    linked: bool
    """Whether those follow "with" or "due to", and so may stand further off."""


def sharpened(code: str, slots: Sequence[int], terms: Terms, vocabulary: Vocabulary) -> list[str]:
    """The ICD-10-CM code that fits best. A finding on both sides has two codes where there is none for both."""
    code = vocabulary.coarsened("icd10cm", refined(code, slots, terms))
    siblings = _siblings(code, vocabulary)
    if not siblings:
        return [code]
    own, near = {terms.names[slot] for slot in slots}, beside(slots, terms)
    clause = near | _after_link(max(slots), terms) if any(sibling.linked for sibling in siblings) else near
    sides = near.intersection(SIDES)

    def best(side: Collection[str]) -> list[str]:
        """The fullest code that fits, and one for each further complication, as in "with neuropathy and ulcer"."""
        said = {False: near - sides | set(side), True: clause - set(SIDES) | set(side)}
        fitting = [one for one in siblings if one.terms - own <= said[one.linked]]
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


def beside(slots: Sequence[int], terms: Terms) -> set[str]:
    """The terms that describe a mention: those of its own phrase, and of remarks after it such as ", right side"."""
    first, last = min(slots), max(slots)
    start, stop, count = first, last + 1, len(terms.names)
    while start > max(first - _NEAR, 0) and _is_one_phrase(start - 1, terms):
        start -= 1
    # In "right and left knee pain", the first side stands before the "and".
    if start and terms.names[start] in SIDES and terms.names[start - 1] in SIDES:
        start -= 1
    while stop < min(last + 2 * _NEAR, count) and (
        (stop <= last + _NEAR and _is_one_phrase(stop - 1, terms)) or _is_remark(stop, last, terms)
    ):
        stop += 1
    said = set()
    for slot in range(start, stop):
        if first <= slot <= last or (
            terms.affirmed[slot] >= terms.affirmed[last] and not (slot > last and terms.clinging[slot])
        ):
            said |= {terms.names[slot], *terms.normalizer.implied(terms.names[slot])}
            if terms.abbreviated[slot]:
                # A title may name the level that "C5-C6" was read as "cervical" for.
                said.update(terms.note.words[terms.first[slot] : terms.last[slot] + 1])
    return said


def _is_one_phrase(slot: int, terms: Terms) -> bool:
    """Whether this slot and the next are parted by no comma, "and" or word such as "after"."""
    words = terms.note.words[terms.last[slot] : terms.first[slot + 1] + 1]
    return terms.phrase[slot] == terms.phrase[slot + 1] and terms.normalizer.fillers["parting"].isdisjoint(words)


def _is_remark(slot: int, finding: int, terms: Terms) -> bool:
    follows = terms.clause[slot] == terms.clause[finding] and terms.joins[slot] == terms.joins[finding]
    return (
        follows
        and terms.breaks[slot] > terms.breaks[finding]
        and (terms.remark[slot] or terms.word_after(slot) == "type")
    )


def refined(code: str, slots: Sequence[int], terms: Terms) -> str:
    """The code that `lists/refinements.txt` gives for other words of the sentence, as "aspiration" beside pneumonia."""
    rules = _refinements(code, terms.note.lists)
    if not rules:
        return code
    around = range(max(min(slots) - _FARTHEST, 0), min(max(slots) + _FARTHEST, len(terms.names)))
    near = [slot for slot in around if terms.sentence(slot) == terms.sentence(slots[0]) and terms.affirmed[slot]]
    # In a list of conditions, the words of one item say nothing of another.
    if terms.phrase[near[-1] if near else slots[0]] - terms.phrase[near[0] if near else slots[0]] > _SHORT_LIST:
        near = [slot for slot in near if terms.phrase[slot] == terms.phrase[slots[0]]]
    said = {terms.names[slot] for slot in near} | beside(slots, terms)
    if causes := _after_link(max(slots), terms):
        said |= {*causes, *terms.normalizer.terms_of("secondary to")}
    return next((new for new, wanted in rules if wanted <= said), code)


@lru_cache(1 << 13)
def _refinements(code: str, lists: Lists) -> list[tuple[str, frozenset[str]]]:
    rules = ((*head.split(" > "), phrases) for head, phrases in lists.entries("refinements"))
    terms_of = normalizer(lists).terms_of
    return [
        (new, frozenset(terms_of(phrase)))
        for given, new, phrases in rules
        if code in Codes(given)
        for phrase in phrases
    ]


def _after_link(last: int, terms: Terms) -> set[str]:
    """The affirmed terms after a "with" or "due to" that closely follows a mention, to the end of its clause."""
    words, links = terms.note.words, terms.normalizer.fillers["linking"]
    following = range(last + 1, min(last + _FARTHEST, len(terms.names)))
    slots = [slot for slot in following if terms.sentence(slot) == terms.sentence(last) and terms.affirmed[slot]]
    for place, slot in enumerate(slots[:_NEAR]):
        if not links.isdisjoint(words[terms.last[last] + 1 : terms.last[slot] + 1]):
            return {
                terms.names[slot]
                for slot in slots[place:]
                if not terms.note.tenses[terms.first[slot]] > terms.note.tenses[terms.first[last]]
            }
    return set()


@lru_cache(1 << 13)
def _siblings(code: str, vocabulary: Vocabulary) -> list[Sibling]:
    """The codes of this one's category that say all that it does, and more. Of equals, the plainest comes first."""
    titles, asked, found = vocabulary.titles("icd10cm"), _asked(code, vocabulary), []
    for other in _leaves(code[:3], vocabulary):
        title, more = titles[other].lower(), _asked(other, vocabulary) - asked
        same_encounter = len(code) < 7 or other[6:] in (code[6], _OPEN_FRACTURE)
        is_remainder = _REMAINDER.search(title) and not _REMAINDER.search(titles[code].lower())
        if more and asked <= _asked(other, vocabulary) and same_encounter and not is_remainder:
            opening, *linked = _LINKED.split(title)
            is_linked = bool(linked) and not set(vocabulary.terms_of(opening)) & (more - set(SIDES))
            found.append(Sibling(other, more, is_linked))
    return sorted(found, key=lambda one: "unspecified" not in titles[one.code].lower())


@lru_cache(1 << 15)
def _asked(code: str, vocabulary: Vocabulary) -> frozenset[str]:
    title = vocabulary.titles("icd10cm")[code].replace("initial encounter for open fracture", "open")
    return frozenset(required_terms(title.replace(" type I or II", ""), vocabulary.lists)) - _unasked(vocabulary)


@cache
def _unasked(vocabulary: Vocabulary) -> frozenset[str]:
    return vocabulary.term_set(vocabulary.lists.words("fillers")["unasked"])


def _leaves(category: str, vocabulary: Vocabulary) -> Iterator[str]:
    codes = vocabulary.under("icd10cm", category)
    for code, after in zip(codes, [*codes[1:], ""], strict=False):
        if not after.startswith(code) and (len(code) < 7 or code[6] in "AB09"):
            yield code
