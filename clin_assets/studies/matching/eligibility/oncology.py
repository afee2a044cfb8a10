"""Markers, stages and lines of therapy in a criterion's sentence, found by the readers that notes are read with."""

import re
from functools import cache
from math import inf

from clin_assets.clinical.biomarkers import find_results
from clin_assets.clinical.measures import lower_case
from clin_assets.clinical.note import Note
from clin_assets.clinical.patterns import alternation
from clin_assets.clinical.stages import find_stages
from clin_assets.clinical.wordlists import Lists
from clin_assets.studies.matching.eligibility.bounds import STEP, bounds_reader
from clin_assets.studies.matching.eligibility.results import CANCER_STAGE, KIDNEY_STAGE, LINES, PD_L1
from clin_assets.studies.matching.eligibility.rules import Marker, Range, Rule, Unreadable, all_of, any_of
from clin_assets.studies.matching.eligibility.slots import DRUG_SLOT, Slots, between
from clin_assets.studies.matching.eligibility.thesaurus import drug_term
from clin_assets.studies.matching.eligibility.wording import wording

_MAY_NAME_A_MARKER = re.compile(r"[A-Z]{2}|[a-zA-Z]\d|Ph\b|(?i:receptor|triple|microsat|mismatch|philadel|ras\b|raf\b)")


def take_markers(text: str, slots: Slots) -> str:
    if not _MAY_NAME_A_MARKER.search(text):
        return text
    pieces, done = [], 0
    for found in find_results(Note(text, slots.lists)):
        is_a_value = found.markers == (PD_L1,) and re.match(
            rf"\W*(?:of |\w+\W+)?(?:{slots.words.comparison}|\d+ ?%)", lower_case(text[found.end :])
        )
        is_a_drug = re.match(r"(?i)[ -]*(?:inhibitor|tki|targeted|directed|antibod)", text[found.end :])
        if found.positive is not None and found.start >= done and not (is_a_value or is_a_drug):
            rules: list[Rule] = [Marker(marker, found.positive, found.variants) for marker in found.markers]
            written = text[found.start : found.end].lower()
            is_a_choice = re.search(r"\bor\b", written) or (found.positive and re.search("[/,]", written))
            pieces += [text[done : found.start], slots.add(any_of(rules) if is_a_choice else all_of(rules))]
            done = found.end
    return "".join([*pieces, text[done:]])


def take_stages(text: str, slots: Slots, subject: str) -> str:
    """`subject` is what a stage is of where its sentence does not say."""
    for stage in reversed(list(find_stages(lower_case(text), slots.lists))):
        if measure := {"cancer": CANCER_STAGE, "kidney": KIDNEY_STAGE}.get(stage.of or subject):
            slot = slots.add(any_of([Range(measure, low, high) for low, high in stage.ranges]))
            text = text[: stage.start] + slot + text[stage.end :]
    return text


@cache
def _counted_lines(lists: Lists) -> re.Pattern[str]:
    words, counted = wording(lists), lists.words("regimen_words")
    count = rf"(?:\d|{alternation(words.calendar.counts.keys() - {'a', 'an'})})"
    first = rf"(?:(?:{words.comparison}|only|exactly) ?)?(?<![\d.]){count}(?: ?\(\d\))?"
    second = rf",? ?(?:-|to|or|and|but) ?(?:{words.any('at most', 'under')} ?)?{count}"
    return re.compile(
        rf"(?P<count>{first}(?:{second}| {words.any('or more', 'or less')})?) +"
        rf"(?:{alternation(counted['of lines'])}[ ,]+)*{alternation(counted['lines'])}(?: (?:of|for|in) [^,;]*)?"
    )


def take_lines(text: str, slots: Slots) -> str:
    # A drug's slot may stand among the words, as "chemotherapy" does in "two prior chemotherapy regimens".
    lower = lower_case(text)
    kept = [place for place, sign in enumerate(lower) if not DRUG_SLOT.match(sign)]
    if not (found := _counted_lines(slots.lists).search("".join(lower[place] for place in kept))):
        return text
    numbers = slots.words.calendar.counts
    count = re.sub(
        r"\(\d\)|\w+", lambda word: "" if "(" in word[0] else str(numbers.get(word[0], word[0])), found["count"]
    )
    if bounds := bounds_reader(slots.lists).at(count, 0):
        low, high = (end.number + end.beyond * STEP for end in (bounds.low, bounds.high))
    else:
        low = float(re.sub(r"\D", "", count)[0])
        high = low if re.match("only|exactly", count) else inf
    start, end = kept[found.start()], kept[found.end() - 1] + 1
    # A record's count is of all lines, and the criterion may be about some of them.
    is_narrower = set(slots.drugs(text[start:end])) - {drug_term("chemotherapy"), drug_term("antineoplastic")}
    return text[:start] + slots.add(Unreadable() if is_narrower else between(LINES, low, high)) + text[end:]
