"""The findings and limits of a sentence, joined as its commas and conjunctions say."""

import re
from dataclasses import dataclass, replace

from clin_assets.studies.matching.eligibility.cues import CUES
from clin_assets.studies.matching.eligibility.lexicon import GENERAL, GRADES, MODIFIERS, Lexicon
from clin_assets.studies.matching.eligibility.limits import SLOT, Limits
from clin_assets.studies.matching.eligibility.rules import Finding, Rule, Unreadable, all_of, any_of, is_demographic
from clin_assets.studies.matching.eligibility.times import WINDOW, days

_BRACKETS = re.compile(r"\(([^()]*)\)|\[([^\[\]]*)\]")
_ITEM_BREAK = re.compile(rf"{CUES.either.pattern}|\band\b|[,:]")
_RESTATED = "\1"
"""Marks a finding that a range in brackets defines, as in "anemia (hemoglobin < 10)"."""
_STAGES = ["i", "ii", "iii", "iv"]


def flattened(text: str) -> str:
    """The sentence with no brackets, and with "stage I-III" as each of its stages."""
    return CUES.grades.sub(_each_grade, _BRACKETS.sub(_bracket, text)).partition("with or without")[0]


def _bracket(bracket: re.Match[str]) -> str:
    """Examples and ranges in brackets are other ways to meet what stands before them. The rest is left out."""
    inside = bracket[1] or bracket[2] or ""
    if CUES.examples.match(inside):
        return f" including {CUES.examples.sub('', inside).replace(',', ' or ')} "
    if SLOT.search(inside):
        return f" {_RESTATED} {inside} "
    if window := WINDOW.search(inside):
        return f" {window[0]} "
    return f" {limit[0]} " if (limit := CUES.unchecked.search(inside)) else " "


def _each_grade(grades: re.Match[str]) -> str:
    named = [grade for grade in grades.groups()[1:] if grade]
    if not all(re.fullmatch(r"[a-e1-5]|i{1,3}|iv", grade) for grade in named):
        return grades[0]
    if re.search("-| to ", grades[0]) and set(named) <= set(_STAGES):
        named = _STAGES[_STAGES.index(named[0]) : _STAGES.index(named[-1]) + 1]
    return " or ".join(f"{grades[1]} {grade}" for grade in named)


@dataclass(frozen=True)
class Clauses:
    lexicon: Lexicon
    limits: Limits
    template: Finding
    """What the sentence asks of all its findings: whose they are, and when."""
    barring: bool
    """Whether commas list alternatives, as they do in what is excluded or denied."""

    def read(self, text: str) -> Rule | None:
        """In "A or B with C", C and one of the others must hold. Age and sex hold for the whole sentence."""
        rules: list[Rule] = []
        slots = SLOT.findall(text)
        for slot in slots if len(slots) == 1 or not CUES.either.search(text) else ():
            place = text.index(slot)
            if is_demographic(self.limits[slot]) and not CUES.either.search(text[max(place - 6, 0) : place + 6]):
                rules.append(self.limits[slot])
                text = text.replace(slot, " ")
        rules += self._with_examples(text)
        return all_of(rules) if rules else None

    def _with_examples(self, text: str) -> list[Rule]:
        """In "treatment for melanoma, including radiation", it is radiation for the melanoma."""
        if not (cared := CUES.care_for.search(text)) or not (purpose := self._terms(cared["purpose"])):
            return list(filter(None, map(self._clause, CUES.qualifies.split(CUES.examples.sub(" or ", text)))))
        narrowed = replace(self, template=replace(self.template, terms=frozenset(purpose)), barring=True)
        ways = [self.read(text[: cared.end("purpose")]), narrowed.read(text[cared.end() :])]
        return [any_of(list(filter(None, ways)))]

    def _clause(self, text: str) -> Rule | None:
        either, both, limited = CUES.either.search(text), CUES.both.search(text), SLOT.search(text)
        if both and (either or limited):
            rules = [rule for half in CUES.both.split(text) if (rule := self._clause(half))]
            one_will_do = self.barring and not limited
        else:
            items = _ITEM_BREAK.split(text)
            rules = [rule for place in range(len(items)) if (rule := self._item(items, place))]
            one_will_do = bool(either) or (self.barring and (not both or "," in text))
        return (any_of if one_will_do else all_of)(rules) if rules else None

    def _terms(self, item: str) -> list[str]:
        return self.lexicon.terms(SLOT.sub(" ", WINDOW.sub(" ", item)))

    def _item(self, items: list[str], place: int) -> Rule | None:
        item = items[place]
        rules = [self.limits[slot] for slot in SLOT.findall(item)]
        terms = self._terms(item) if rules else self._with_shared_noun(items, place)
        if _names_something(terms) and not (rules and _RESTATED in item):
            # A window at the end of a list is for all that comes before it.
            window = next(filter(None, map(WINDOW.search, items[place:])), None)
            within = days(window) if window else self.template.days
            rules.append(replace(self.template, terms=self.template.terms | set(terms), days=within))
        elif terms and not rules:
            rules.append(Unreadable())
        # "Any other cancer" is not met by the patient's own, but "asthma or other lung disease" is by any.
        if CUES.unchecked.search(WINDOW.sub(" ", item)) or (not place and CUES.another.search(item)):
            rules.append(Unreadable())
        return all_of(rules) if rules else None

    def _with_shared_noun(self, items: list[str], place: int) -> list[str]:
        """In "renal or hepatic failure", the first item's noun is its neighbor's."""
        own = self._terms(items[place])
        adjective = CUES.adjective.fullmatch(items[place])
        if not own or not (adjective or set(own) <= MODIFIERS) or (own[1:] and own[-1] in GENERAL - GRADES):
            return own
        later, earlier = ([self._terms(item) for item in some] for some in (items[place + 1 :], items[:place][::-1]))
        if GRADES & set(own):
            nouns = ([term for term in other if term not in GRADES and term not in own] for other in later + earlier)
        elif adjective and any(other[1:] for other in later):
            nouns = (other[1:] for other in later)
        elif set(own) <= MODIFIERS:
            nouns = (_noun(other) for other in later + earlier)
        else:
            return own
        return own + next(filter(None, nouns), [])


def _noun(terms: list[str]) -> list[str]:
    return [term for term in terms if term not in MODIFIERS] or [term for term in terms[1:] if term in GENERAL]


def _names_something(terms: list[str]) -> bool:
    return bool(set(terms) - MODIFIERS) or (len(terms) > 1 and bool(set(terms) - GENERAL))
