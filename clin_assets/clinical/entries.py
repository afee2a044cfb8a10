"""Turning a system's titles and synonyms into entries: the terms that a note must hold to mean a code.

The title "Acute kidney failure, unspecified" gives an entry with the terms "acute", "kidney" and "failure", as what is
only unspecified need not be said. Entries come from our own lists, titles, inclusion terms and a workspace's synonyms.
An entry of a category stands for the plainest full code under it. This runs once, when a vocabulary is compiled.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from clin_assets.clinical.codes import SYSTEMS
from clin_assets.clinical.normalizer import Normalizer, normalizer
from clin_assets.clinical.wordlists import Lists

SOURCES = ("listed", "synonym", "title", "inclusion", "reference", "half")
"""Where an entry comes from, the most trusted first. `half` is one side of a title's "and", which means "or"."""
NO_CODE = ""
SIDES = ("left", "right", "bilater")
"""As terms."""

_NEEDLESS = (
    r"\([^()]*\)|\[[^\]]*\]|, unspecified (?:eye|ear|eyelid|limb)\b|\b(?=[a-z])(?:"
    r"unspecified (?:{vague})\b|(?:{vague}) (?:unspecified|not specified)|without (?:foreign body|damage to nail)\b"
    r"|(?:without|except|not elsewhere|not otherwise|not specified|not intractable|not stated|unspecified as to"
    r"|unspecified whether|with or without|uncomplicated|not having achieved|initial encounter)\b[^,]*"
    r"|other and unspecified\b|or unspecified\b)"
)
_DEPENDENT = re.compile(r"classified elsewhere|\bconditions? (in|listed|classifi)|\bany condition|[a-z]\d\d")
_TABULATED = re.compile("Poisoning by|Adverse effect of|Coma scale")
_PCS_DETAIL = re.compile(r",| with | using | to | from ")
_HALVES = (
    re.compile(r"(?P<before>.* (?:of|in) )(?P<one>[^,]+?) (?:and|or) (?P<two>[^,]+)(?P<after>.*)"),
    re.compile(r"(?P<before>)(?P<one>[\w-]+) (?:and|or) (?P<two>[\w-]+)(?P<after>(?: of .*|,.*)?)"),
)
_PLACE = re.compile(r"(?:\w+ neoplasm|(?:unspecified )?(?:injury|fracture)|contusion) of (.*?)(?:,| with|$)", re.I)
_PAIRED = ("eye", "ear", "side", "limb", "eyelid", "left", "right", "bilateral")
_CIRCUMSTANCES = {"icd10cm": "VWXYZ", "icd9cm": "EV"}
"""The chapters of external causes and reasons for a visit, by their first letters."""
_EVERYDAY_WORDS, _SHORTEST_LONE_TERM = 15_000, 5
"""One term alone means no code if it is among this many commonest words of English, or has fewer letters."""


class FullCode(NamedTuple):
    """A full code that an entry may mean, and the terms that speak for it."""

    code: str
    terms: tuple[str, ...] = ()


class CodeEntry(NamedTuple):
    terms: tuple[str, ...]
    code: str
    """The code whose phrase this is, which may be a category or a prefix."""
    choices: tuple[FullCode, ...]
    source: int
    doubtful: bool = False
    """Whether its words alone do not justify the code, as with "other disorders of kidney"."""
    joined: bool = False
    """Whether the phrase itself has an "and" or a comma."""


def build_entries(system: str, table: pd.DataFrame, lists: Lists) -> list[CodeEntry]:
    """Entries that share their terms come in order of trust."""
    rows = list(zip(*(table[column].tolist() for column in ("code", "phrase", "source")), strict=True))
    titles = {code: phrase for code, phrase, source in rows if source == "title"}
    tree = _Tree(system, titles, lists)
    entries = list(_listed(system, tree))
    if system == "icd10pcs":
        entries += _procedure_stems(tree)
        rows = [row for row in rows if row[2] != "title" or len(row[0]) in (4, 5, 6)]
    for code, phrase, source in rows:
        # A seventh character says which encounter this is, and repeats its parent's title.
        if not (system == "icd10cm" and len(code) == 7 and code[:6].rstrip("X") in titles):
            entries += _from_phrase(tree.coarsened(code), phrase, source.replace("finer", "inclusion"), tree)
    entries.sort(key=lambda entry: (entry.doubtful, entry.source, tree.rank(entry.choices[0].code), entry.code))
    distinct: dict[tuple[frozenset[str], str], CodeEntry] = {}
    for entry in entries:
        distinct.setdefault((frozenset(entry.terms), entry.code), entry)
    return [entry for entry in distinct.values() if entry.terms]


@lru_cache(1 << 14)
def required_terms(title: str, lists: Lists) -> tuple[str, ...]:
    """The terms of a title that a note must hold: not "unspecified site", nor what follows "without"."""
    return normalizer(lists).terms_of(_needless(lists).sub(" ", title.lower()))


@cache
def _needless(lists: Lists) -> re.Pattern[str]:
    return re.compile(_NEEDLESS.format(vague="|".join(sorted(lists.words("fillers")["vague"], key=len, reverse=True))))


class _Tree:
    """A system's codes as a hierarchy, whose leaves are the full codes."""

    def __init__(self, system: str, titles: Mapping[str, str], lists: Lists) -> None:
        self.system, self.titles, self.lists = system, titles, lists
        self.plain = plain = normalizer(lists)
        self._paired = plain.term_set(_PAIRED)
        self.leaves = [code for code, after in pairwise([*sorted(titles), ""]) if not after.startswith(code)]
        self.terms = cache(lambda code: required_terms(titles[code], lists))
        self._detail = cache(plain.terms_of)
        self.choices = cache(self._choices)
        places = filter(None, map(_PLACE.match, titles.values()))
        self._anatomy = (
            plain.term_set({place[1] for place in places}) | plain.classes["site"] | plain.classes["modifier"]
        )
        self._anatomy -= plain.classes["ailment"]

    def is_anatomy(self, terms: Sequence[str]) -> bool:
        return self._anatomy.issuperset(terms)

    def under(self, prefix: str) -> Sequence[str]:
        return self.leaves[bisect_left(self.leaves, prefix) : bisect_left(self.leaves, f"{prefix}~")]

    def coarsened(self, code: str) -> str:
        """The code, or the one that it falls under in an edition that does not divide it so finely."""
        place = bisect_right(self.leaves, code)
        return self.leaves[place - 1] if place and code.startswith(self.leaves[place - 1]) else code

    def rank(self, code: str) -> tuple[bool, bool, int]:
        """Sorts first the codes that claim least."""
        title = self.titles.get(code, "").lower()
        return code[:1] in ("O", "P"), "other" in title, -title.count("unspecified") - title.count("without")

    def detailed(self, code: str) -> FullCode:
        """An ICD-10-PCS code with its device, approach and qualifier."""
        _, *details = _PCS_DETAIL.split(self.titles[code])
        return FullCode(code, tuple(term for detail in details for term in self._detail(detail)))

    def _choices(self, prefix: str) -> tuple[FullCode, ...]:
        leaves = self.under(prefix)
        if self.system == "icd10pcs":
            return tuple(map(self.detailed, leaves))
        if len(leaves) < 2:
            return self._with_sides(leaves[0]) if leaves else ()
        said = set(self.terms(prefix)) if prefix in self.titles else set()
        first_visits = [code for code in leaves if len(code) < 7 or code[6] in "A09"] or leaves

        def claims(code: str) -> tuple[object, ...]:
            parent = code[:6].rstrip("X") if len(code) == 7 else code
            unsaid = set(self.terms(parent if parent in self.titles else code)) - said
            return len(unsaid), self.rank(code), -code.count("9", len(prefix))

        return self._with_sides(min(first_visits, key=claims))

    def _with_sides(self, code: str) -> tuple[FullCode, ...]:
        """The code, and those that differ from it only by naming a side."""
        choices = [FullCode(code)]
        if self.system == "icd10cm" and "unspecified" in self.titles[code].lower():
            said = set(self.terms(code))
            for place in (place for place in range(3, min(len(code), 6)) if code[place] in "09"):
                for other in (f"{code[:place]}{digit}{code[place + 1 :]}" for digit in "123"):
                    terms = set(self.terms(other)) if other in self.titles else set()
                    side = tuple((terms - said).intersection(SIDES))
                    if (
                        len(side) == 1
                        and said <= terms
                        and terms - said <= self._paired
                        and self.under(other) == [other]
                    ):
                        choices.append(FullCode(other, side))
        return tuple(choices)


def _listed(system: str, tree: _Tree) -> Iterator[CodeEntry]:
    """The entries of our own lists. A head is an ICD-10 code and an ICD-9 one, with "-" for none."""
    kind = next(kind for kind, systems in SYSTEMS.items() if system in systems)
    lists = ("conditions", "rare_conditions") if kind == "diagnosis" else ("procedures",)
    for head, phrases in (entry for name in lists for entry in tree.lists.entries(name)):
        code = tree.coarsened(head.split()[SYSTEMS[kind].index(system)])
        choices = (FullCode(NO_CODE),) if head == "- -" else tree.choices(code)
        if not choices:
            continue
        for phrase in phrases:
            terms = tree.plain.terms_of(phrase)
            yield CodeEntry(
                terms, NO_CODE if head == "- -" else code, choices, SOURCES.index("listed"), joined=" and " in phrase
            )


def _procedure_stems(tree: _Tree) -> Iterator[CodeEntry]:
    """One entry for each operation on each body part. The sentence then chooses among its codes."""
    groups = defaultdict(list)
    for code in tree.leaves:
        if len(code) == 7:
            groups[code[:4], _PCS_DETAIL.split(tree.titles[code], 1)[0]].append(tree.detailed(code))
    for (stem, head), choices in groups.items():
        terms = required_terms(head, tree.lists)
        # Outside surgery and imaging, titles are everyday words such as "Assessment of Hearing".
        doubtful = stem[0] not in "0B" or stem[2] in "JP" or len(terms) < 2
        yield CodeEntry(terms, stem, tuple(choices), SOURCES.index("title"), doubtful, " and " in head)


def _from_phrase(code: str, phrase: str, source: str, tree: _Tree) -> Iterator[CodeEntry]:
    if not (choices := tree.choices(code)):
        return
    needed = _needless(tree.lists).sub(" ", phrase.lower()).strip()
    terms = tree.plain.terms_of(needed)
    if source == "inclusion" and code[0] in "CD" and tree.is_anatomy(terms):
        # Under a neoplasm's title, "Scrotum" means a neoplasm of it.
        terms = (*(term for term in tree.terms(code) if not tree.is_anatomy([term])), *terms)
    if tree.is_anatomy(terms):
        return
    doubtful = _is_doubtful(code, phrase.lower(), needed, terms, source, tree)
    yield CodeEntry(terms, code, choices, SOURCES.index(source), doubtful, " and " in needed)
    if source == "title" and (halves := next(filter(None, (form.fullmatch(needed) for form in _HALVES)), None)):
        for side in "one", "two":
            half = tree.plain.terms_of(halves["before"] + halves[side] + halves["after"])
            if not tree.is_anatomy(half):
                yield CodeEntry(
                    half, code, choices, SOURCES.index("half"), doubtful or len(half) < 2 or _is_empty(half, tree.plain)
                )


def _is_empty(terms: Sequence[str], plain: Normalizer) -> bool:
    """Whether the terms name nothing in particular, as "acute disorder" does not."""
    sites, ailments = plain.classes["site"].intersection(terms), plain.classes["ailment"].intersection(terms)
    others = set(terms) - sites - ailments - plain.classes["empty"] - plain.classes["modifier"]
    return not others and not (sites and ailments)


def _is_doubtful(code: str, phrase: str, needed: str, terms: Sequence[str], source: str, tree: _Tree) -> bool:
    leaf = tree.choices(code)[0].code
    is_category = leaf[:6].rstrip("X") != code[:6].rstrip("X") and code in tree.titles
    is_weak_word = len(terms) == 1 and (
        terms[0] in _everyday_terms(tree.plain) or len(terms[0]) < _SHORTEST_LONE_TERM or source == "reference"
    )
    return (
        _is_empty(terms, tree.plain)
        or is_weak_word
        # The causes of accidents and the reasons for a visit are titled in everyday words.
        or (code[0] in _CIRCUMSTANCES.get(tree.system, "") and not (code[0] in "ZV" and len(terms) > 2))
        or bool(_DEPENDENT.search(phrase))
        or phrase.endswith("eye, unspecified eyelid")
        # A drug's name under "Poisoning by", or an answer under "Coma scale", means nothing without that title.
        or bool(_TABULATED.match(tree.titles.get(leaf, "")) and source != "title")
        or ("other" in needed.split() and source != "inclusion")
        or (is_category and not set(tree.terms(leaf)) <= {*tree.terms(code), *terms})
        # "Anemia NOS" under a newborn's code takes its meaning from its chapter.
        or (source in ("inclusion", "reference") and code[0] in "OP" and len(terms) < 3)
    )


@cache
def _everyday_terms(plain: Normalizer) -> frozenset[str]:
    from wordfreq import top_n_list

    return plain.term_set(top_n_list("en", _EVERYDAY_WORDS))
