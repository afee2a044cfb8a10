"""Making a code as exact as the words beside its mention allow.

A code gives way to another of its category whose title asks for nothing that is not said there. So "schizoaffective
disorder, bipolar type" and "cirrhosis due to alcohol, with ascites" need no entries of their own.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from clin_assets.clinical.entries import SIDES, required_terms
from clin_assets.clinical.terms import Terms
from clin_assets.clinical.vocabulary import Vocabulary

_SIDE_WORDS = re.compile(r"\b(?:[Ll]eft|[Rr]ight|[Bb]ilateral)\b")
_LINKED = re.compile(r"\b(?:with|due to)\b")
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
    siblings = _siblings(code, vocabulary)
    if not siblings:
        return [code]
    own, near = {terms.names[slot] for slot in slots}, beside(slots, terms)
    clause = near | _after_link(max(slots), terms) if any(sibling.linked for sibling in siblings) else near
    sides = near.intersection(SIDES)

    def best(side: set[str]) -> str:
        said = (near - sides | side, clause - set(SIDES) | side)
        fitting = [one for one in siblings if one.terms - own <= said[one.linked]]
        return vocabulary.coarsened("icd10cm", max(fitting, key=lambda one: len(one.terms)).code) if fitting else code

    if _BOTH in sides or len(sides) > 1:
        both = best({_BOTH})
        return (
            [both]
            if "bilateral" in vocabulary.titles("icd10cm")[both].lower()
            else list({best({one}): 0 for one in SIDES[:2]})
        )
    return [best(sides)]


def sided(code: str, slots: Sequence[int], terms: Terms, vocabulary: Vocabulary) -> list[str]:
    """An ICD-10-PCS code for the side that is named. With none named, the code stops before its body part."""
    titles = vocabulary.titles("icd10pcs")
    if not _SIDE_WORDS.search(titles[code].partition(",")[0]) or code[:2] in ("02", "4A", "B2", "0D", "0F"):
        return [code]
    plain = _SIDE_WORDS.sub("", titles[code]).split()
    by_side = {
        vocabulary.terms_of(side[0])[0]: other
        for other in vocabulary.under("icd10pcs", code[:3])
        if other[4:] == code[4:] and (side := _SIDE_WORDS.search(titles[other]))
        if _is_same_part(_SIDE_WORDS.sub("", titles[other]).split(), plain)
    }
    sides = beside(slots, terms).intersection(SIDES)
    if _BOTH in sides or len(sides) > 1:
        return [by_side[_BOTH]] if _BOTH in by_side else list(by_side.values())
    return [by_side.get(side, code) for side in sides] or [code[:3]]


def _is_same_part(one: Sequence[str], other: Sequence[str]) -> bool:
    """ "Ovaries" are the same part as "Ovary"."""
    return [word[:4] for word in one] == [word[:4] for word in other]


def beside(slots: Sequence[int], terms: Terms) -> set[str]:
    """The terms that describe a mention: those of its own phrase, and of a remark after it such as ", right side"."""
    first, last, phrase = min(slots), max(slots), terms.phrase
    describing = terms.normalizer.classes["describing"] | terms.normalizer.classes["modifier"]
    start = first
    while start > max(first - _NEAR, 0) and _same_phrase(start - 1, start, terms):
        start -= 1
    stop = last + 1
    while stop < min(last + 1 + _NEAR, len(phrase)) and _same_phrase(stop - 1, stop, terms):
        stop += 1
    for _ in range(2):
        if stop < len(phrase) and terms.clause[stop] == terms.clause[last] and terms.joins[stop] == terms.joins[last]:
            end = next((at for at in range(stop, min(stop + _NEAR, len(phrase))) if phrase[at] != phrase[stop]), None)
            end = end or min(stop + _NEAR, len(phrase))
            is_remark = all(
                terms.names[at] in describing
                or terms.site[at]
                or terms.names[at][0].isdigit()
                or len(terms.names[at]) == 1
                for at in range(stop, end)
            )
            if phrase[stop] != phrase[stop - 1] and (is_remark or terms.word_after(end - 1) == "type"):
                stop = end
    # In "right and left knee pain", the first side stands before the "and".
    if start and terms.names[start] in SIDES and terms.names[start - 1] in SIDES:
        start -= 1
    kept = (
        slot
        for slot in range(start, stop)
        if first <= slot <= last or (terms.affirmed[slot] >= terms.affirmed[last] and not terms.dangles(slot, last))
    )
    return {term for slot in kept for term in (terms.names[slot], *terms.normalizer.implied(terms.names[slot]))}


def _same_phrase(one: int, other: int, terms: Terms) -> bool:
    between = terms.note.words[terms.last[one] + 1 : terms.first[other]]
    return (
        terms.phrase[one] == terms.phrase[other]
        and terms.normalizer.fillers["parting"].isdisjoint(between)
        and terms.names[other] not in terms.normalizer.classes["parting"]
        and terms.names[one] not in terms.normalizer.classes["parting"]
    )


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
    asked = _asked(code, vocabulary)
    found = []
    for other in _leaves(code[:3], vocabulary):
        title = vocabulary.titles("icd10cm")[other].lower()
        more = _asked(other, vocabulary) - asked
        if more and asked <= _asked(other, vocabulary) and (len(code) < 7 or other[6:] in (code[6], "B")):
            if (
                not re.search(r"\b(?:other|elsewhere)\b", title)
                or "other" in vocabulary.titles("icd10cm")[code].lower()
            ):
                opening = set(vocabulary.terms_of(_LINKED.split(title)[0]))
                found.append(Sibling(other, more, bool(_LINKED.search(title)) and not opening & more - set(SIDES)))
    return sorted(found, key=lambda one: "unspecified" not in vocabulary.titles("icd10cm")[one.code].lower())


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
