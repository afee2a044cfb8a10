"""Limits on age and sex in a criterion's lower-case sentence."""

import re
from functools import cache

from clin_assets.clinical.patterns import alternation
from clin_assets.clinical.wordlists import Lists
from clin_assets.sources.trials.demographics import YEARS_IN
from clin_assets.studies.matching.eligibility.bounds import STEP, Bounds, End, bounds_reader
from clin_assets.studies.matching.eligibility.rules import Range, Sex, any_of
from clin_assets.studies.matching.eligibility.slots import RULE_SLOT, SLOTS, Slots, between
from clin_assets.studies.matching.eligibility.wording import wording

ADULT = 18

_AGE_END = re.compile(r"\s*(?:of age|old)\b")
_COUNTED_FROM = re.compile(r"\s*(?:from|since|after|post|history|duration|of (?!age|life|either|both|any))")
"""What follows years that are no age, as in "less than one year from diagnosis"."""
_NURSING = re.compile(r"\bnursing\b(?! (?:home|facilit|care|staff))")


class People:
    def __init__(self, lists: Lists) -> None:
        words, nouns = wording(lists), lists.words("people")
        female, male = (alternation(nouns[sex] | nouns[f"{sex} plural"]) for sex in ("female", "male"))
        sexes = f"(?:{female}|{male})"
        self.one_sex = re.compile(rf"(?:(?P<female>{female})|(?P<male>{male}))(?: (?:sex|gender|only))?")
        self.sex_asked = re.compile(rf"{self.one_sex.pattern}(?! {words.any('of a sex')})")
        self.either_sex = re.compile(
            rf"{sexes}(?: \w+)?(?:,| and| or| and/or|/| &) ?(?:(?:non-? ?)?\w+,? ){{0,2}}?{sexes}"
            rf"|{words.any('any sex')}"
        )
        self.for_one_sex = re.compile(rf"\b(?:for|in) {sexes}|\({sexes}\)")
        self.before_an_age = re.compile(rf"(?:^\W*|(?:{sexes}|{words.any('people')})\W*)$")
        self.age_start = re.compile(rf"{words.comparison}|between|from|(?<![\w.])\d")
        self.compared_age = re.compile(rf"({words.comparison}|between) age ")


people = cache(People)


def take_ages(text: str, slots: Slots) -> str:
    patterns, words = people(slots.lists), slots.words
    text = patterns.compared_age.sub(r"age \1 ", re.sub(r"\b(?:the )?ages? of ", "age ", text))
    counts = words.calendar.counts
    text = re.sub(r"\b(\w{3,})(?= (?:year|month)s?\b)", lambda word: str(counts.get(word[0], word[0])), text)
    place, aged = 0, False
    while start := patterns.age_start.search(text, place):
        place, before = start.end(), text[: start.start()]
        bounds = bounds_reader(slots.lists).at(text, start.start())
        if bounds and _is_age(text, start.start(), bounds, aged, slots):
            closing = _AGE_END.match(text, bounds.end)
            before += slots.add(between("age", _years(bounds.low, slots), _years(bounds.high, slots)))
            text, place, aged = before + text[closing.end() if closing else bounds.end :], len(before), True
    if aged:
        return words["age group"].sub("", words["adult"].sub("", text))
    if words["child"].fullmatch(text.strip(" .")):
        return slots.add(Range("age", None, ADULT - STEP))
    if words["age group"].search(text) or slots.barring:
        return text
    return words["adult"].sub(lambda _: slots.add(Range("age", ADULT, None)), text)


def _is_age(text: str, start: int, bounds: Bounds, follows_an_age: bool, slots: Slots) -> bool:
    before = text[:start]
    word = slots.words["age"].search(before, max(start - 16, 0))
    signs = (
        word and not re.search(r"\d", before[word.end() :]),
        _AGE_END.match(text, bounds.end),
        re.search("old|younger", text[start : bounds.end]),
        (bounds.high.unit or bounds.low.unit).startswith("y") and people(slots.lists).before_an_age.search(before),
        follows_an_age and re.search(rf"{RULE_SLOT.pattern} +,? ?(?:or|and) $", before),
    )
    if _COUNTED_FROM.match(text, bounds.end):
        return False
    return any(signs) and not slots.words["another age"].search(text[max(start - 30, 0) : bounds.end + 15])


def _years(end: End, slots: Slots) -> float | None:
    unit = slots.words.calendar.units.get(end.unit or "year")
    return end.number * YEARS_IN[unit] + end.beyond * STEP if unit else None


def take_sexes(text: str, slots: Slots) -> str:
    """To bar pregnant women is not to ask for women."""
    patterns, words, text = people(slots.lists), slots.words, _NURSING.sub("breastfeeding", text)
    bare = " ".join(re.findall(rf"[\w/&{SLOTS}]+|,", words["people"].sub("", words["eligible"].sub("", text))))
    if patterns.either_sex.fullmatch(re.sub(r"^(?:is |of )| for (?:the )?study$", "", bare)):
        return slots.add(any_of([Sex("female"), Sex("male")]))
    if patterns.either_sex.search(text):
        return patterns.either_sex.sub(" ", text)
    if (slots.barring or words["negation"].search(text) or "non" in text) and words["pregnancy"].search(text):
        return patterns.one_sex.sub(" ", text)
    if patterns.for_one_sex.search(text) or len({found.lastgroup for found in patterns.one_sex.finditer(text)}) > 1:
        return text
    return patterns.sex_asked.sub(lambda found: slots.add(Sex(str(found.lastgroup))), text)
