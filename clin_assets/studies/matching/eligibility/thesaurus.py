"""Which of the reading's terms matter to a criterion, and what each implies."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from string import ascii_lowercase
from typing import NamedTuple

from clin_assets.clinical.normalizer import normalizer
from clin_assets.clinical.numbered import Numbered
from clin_assets.clinical.patterns import alternation
from clin_assets.clinical.reading import read
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.clinical.words import Phrases

GRADES = frozenset("12345")
OPERATIONS = ("ectomy", "otomy", "plasty")
REMEMBERED = 1 << 17

_CODES = re.compile(r"([A-Z]\d+)(?:-([A-Z]\d+))?")
_BEGUN = ("unbegun", "ongoing", "done", "ahead")
_DRUG = "drug:"

Terms = frozenset[str]


class Sign(NamedTuple):
    """A finding, and the values of a measure that go with it."""

    terms: Terms
    measure: str
    low: float
    high: float


def drug_term(name: str) -> str:
    """The one term for an ingredient or a class of drugs."""
    return _DRUG + name


def drug_name(term: str) -> str:
    return term.removeprefix(_DRUG)


def is_drug(term: str) -> bool:
    return term.startswith(_DRUG)


class Thesaurus:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self.lists = vocabulary, vocabulary.lists
        self._normalizer = normalizer(self.lists)
        self.terms, self.wider = lru_cache(REMEMBERED)(self._terms), lru_cache(REMEMBERED)(self._wider)
        self.of_code, self.category = cache(self._of_code), lru_cache(REMEMBERED)(self._category)
        self.opposed, self.signs_of = lru_cache(REMEMBERED)(self._opposed), lru_cache(REMEMBERED)(self._signs_of)
        self.denied_by = lru_cache(REMEMBERED)(self._denied_by)
        self.words = words = self.lists.words("findings")
        self.cues = {head: re.compile(alternation(words[head])) for head in words}
        self.just_before = {
            head: re.compile(rf"{alternation(words[head])} (?:an? |the )?\Z")
            for head in ("less before", "undated before")
        }
        self.begun = re.compile("|".join(f"(?P<{head}>{alternation(words[head])})" for head in _BEGUN))
        self._needless = re.compile(
            rf"(?P<graded>{alternation(words['graded'])} \w+)|\d+|\b(?:i+|one|two|three|first|second|third)\b"
            rf"|{alternation(words['misleading'])}"
        )
        self._synonyms = Phrases(
            {
                " ".join(vocabulary.terms_of(phrase)): vocabulary.terms_of(head)
                for head, phrases in self.lists.entries("synonyms")
                for phrase in phrases
            }
        )
        self._denied_by_non = vocabulary.term_set(words["denied by non"])
        self.empty = vocabulary.term_set(words["empty"]) - vocabulary.term_set(["medication"])
        self.general = self.term_set(words["general"]) | GRADES | set(ascii_lowercase)
        self.modifiers = self.term_set(words["modifier"]) | self.general
        self.sites = self._normalizer.classes["site"]
        self.of_a_drug, self.course, self.looked_at = (
            self.term_set(words[head]) for head in ("of a drug", "course", "looked at")
        )
        self.of_mothers, self.passing, self.for_cancer = (
            self.term_set(words[head]) for head in ("of mothers", "passing", "for cancer")
        )
        self.anywhere, self.lasting = self.term_set(words["anywhere"]), self.term_set(words["lasting"])
        self.of_a_scale, self.clearing = self.term_set(words["of a scale"]), self.term_set(words["clears up"])
        self._read_kinds()
        self._read_inferences()
        self.courses = self.term_set(words["course of treatment"]) | {drug_term("antineoplastic")}
        self.treatments = self.courses | self._normalizer.operations
        self.uncoded = self.term_set(words["uncoded"]) | self.passing | self.courses

    def _read_kinds(self) -> None:
        kinds: dict[str, Terms] = defaultdict(frozenset)
        self._code_ranges = []
        for kind, members in self.lists.entries("kinds"):
            for member in members:
                if codes := _CODES.fullmatch(member):
                    self._code_ranges.append((codes[1], (codes[2] or codes[1]) + "~", self.of(kind)))
                else:
                    kinds[" ".join(self.terms(member))] |= self.of(kind)
        self._members = [(frozenset(member.split()), implied) for member, implied in kinds.items()]
        self.kinds = Phrases({member: self._wider(frozenset(member.split())) for member in kinds})

    def _read_inferences(self) -> None:
        entries, words = self.lists.entries("inferences"), self.lists.words("inferences")
        self._opposites = [list(map(self.of, items)) for head, items in entries if head == "opposites"]
        self.not_pregnant, self.not_healthy = (
            list(map(self.of, sorted(words[head]))) for head in ("not pregnant", "not healthy")
        )
        self.signs = {
            head: [
                Sign(self.of(finding), measure, float(low), float(high))
                for finding, measure, low, high in (item.split(", ") for item in items)
            ]
            for head, items in entries
            if head in ("shown by", "ruled out by", "bounds", "extent")
        }
        self.routine_measures = words["routine"]

    def _opposed(self, terms: Terms) -> list[tuple[Terms, list[Terms]]]:
        """Each part of a finding that has opposites, with those."""
        return [
            (mine, [other for other in group if other != mine])
            for group in self._opposites
            for mine in group
            if mine <= terms and sum(other <= terms for other in group) == 1
        ]

    def _signs_of(self, terms: Terms) -> list[tuple[bool, Sign]]:
        """The values that show a finding, and those that rule it out."""
        shown = [(True, sign) for sign in self.signs["shown by"] if sign.terms == terms]
        return shown + [(False, sign) for sign in self.signs["ruled out by"] if sign.terms == terms]

    def _denied_by(self, terms: Terms) -> Terms | None:
        """The terms that a denial of a finding could have. None if an inference may settle it with no such word."""
        is_inferred = self.opposed(terms) or self.signs_of(terms) or terms <= self.of_mothers
        return None if is_inferred else self.wider(terms)

    def is_sign(self, terms: Iterable[str], measure: str) -> bool:
        """Whether a finding is only a name for values of a measure."""
        return any(sign.measure == measure for _, sign in self.signs_of(frozenset(terms)))

    def fold(self, terms: Sequence[str] | Numbered) -> Iterator[tuple[str, int, int]]:
        """Terms with their synonyms joined, each with the first and last of `terms` that it stands for."""
        names = terms.words if isinstance(terms, Numbered) else terms
        phrases = {first: (stop, meant) for first, stop, meant in self._synonyms.find(terms)}
        place = 0
        while place < len(names):
            stop, meant = phrases.get(place, (place + 1, (names[place],)))
            if meant == ("non",) and stop < len(names):
                joined = self._normalizer.stem(f"non{names[stop]}")
                stop, meant = (stop, ()) if names[stop] in self._denied_by_non else (stop + 1, (joined,))
            elif place not in phrases and meant[0].startswith("non"):
                meant = (self._as_if_hyphenated(meant[0]),)
            for term in meant:
                if term[0].isalpha() or term in GRADES:
                    yield term, place, stop - 1
            place = stop

    def _as_if_hyphenated(self, term: str) -> str:
        """The reading takes "valvular" for "valve" in "non-valvular", and not in "nonvalvular"."""
        rest = self._normalizer.terms_of(term.removeprefix("non"))
        return self._normalizer.stem(f"non{rest[0]}") if len(rest) == 1 else term

    def _terms(self, phrase: str) -> tuple[str, ...]:
        """The terms that matter in a phrase whose abbreviations are written out."""
        words = self._needless.sub(lambda found: found["graded"] or " ", phrase.lower())
        folded = self.fold(self._normalizer.terms_in_order(words))
        return tuple(dict.fromkeys(term for term, _, _ in folded if term not in self.empty))

    def of(self, phrase: str) -> Terms:
        return frozenset(self.terms(phrase))

    def term_set(self, phrases: Iterable[str]) -> Terms:
        return frozenset(term for phrase in phrases for term in self.terms(phrase))

    def _wider(self, terms: Terms) -> Terms:
        """A finding's terms, with those of all that it is a kind of."""
        wider = set(terms)
        for name in map(drug_name, filter(is_drug, terms)):
            wider |= self.of_drug(name)
        if any(term.endswith(OPERATIONS) for term in terms):
            wider |= self.of("surgery")
        for _ in range(2):
            wider.update(*(implied for member, implied in self._members if member <= wider))
        return frozenset(wider)

    def of_drug(self, name: str) -> Terms:
        """What an ingredient or a class implies: itself, its classes, and that there is a treatment."""
        classes = self.vocabulary.drugs.classes(name)
        plain = "systemic therapy medication" if "antineoplastic" in classes else "therapy medication"
        return frozenset(map(drug_term, (name, *classes))) | self.of(plain)

    def _of_code(self, code: str) -> list[Terms]:
        """The findings that a code is a kind of, and its own title where that names one plain thing."""
        kinds = [terms for first, last, terms in self._code_ranges if first <= code <= last]
        title = self.vocabulary.title("icd10cm", code) or ""
        name = re.split(r",|\(| with| due| in | not ", title)[0]
        if not re.search(r"\b(?:and|or|other|screening)\b", name, re.I):
            # A title's "acute" and "type 2" may only be the code's default.
            kinds.append(self.of(name) - (self.general - self.of("disease")))
        return kinds

    def _category(self, phrase: str) -> str | None:
        """The ICD-10-CM category of the first condition that a phrase names."""
        return next((str(found.code)[:3] for found in read(phrase, self.vocabulary).conditions), None)

    def is_known(self, terms: Terms) -> bool:
        """Whether they are a drug, or a finding that needs no code to be taken for one."""
        return any(map(is_drug, terms)) or not self.uncoded.isdisjoint(self.wider(terms))

    def is_clinical(self, phrase: str) -> bool:
        """Whether a phrase names a condition, a drug or a procedure."""
        return bool(self.category(phrase) or self.of("surgery") <= self.wider(self.of(phrase)))


@lru_cache(4)
def thesaurus(vocabulary: Vocabulary) -> Thesaurus:
    return Thesaurus(vocabulary)
