"""Adverse effects and poisonings, which are coded by the drug's class."""

from collections.abc import Iterator
from functools import cache

from clin_assets.clinical.assertion import AFFIRMED
from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.ranges import ByCode, Codes
from clin_assets.clinical.tense import BEFORE_NOW
from clin_assets.clinical.wordlists import Lists
from clin_assets.studies.extraction.coding.chart import BY_RULE, Chart

ACCIDENT, SELF_HARM, ADVERSE_EFFECT = "1", "2", "5"
"""The character of a code in T36 to T50 that gives the intent."""

_OTHER_DRUG = "T50905"
_ANY_DRUG = "any"
_LONGEST_LINK = 6
"""In tokens, between a harm and its drug."""


def with_drug_effects(mentions: list[Mention], chart: Chart) -> list[Mention]:
    """Adds the code for each drug that did harm, and gives the harm its drug-induced code where it has one."""
    effects = []
    for drug, names in _agents(chart):
        if intent := _intent(drug, chart):
            classes = (code for code, drugs in chart.lists.entries("drug_effects") if names.intersection(drugs))
            code = next(classes, _OTHER_DRUG if drug.kind == "medication" else None)
            if not code:
                continue
            # The intent takes the place of the 5 in the list's code, which is that of an adverse effect.
            place = code.rindex(ADVERSE_EFFECT)
            code = f"{code[:place]}{intent}{code[place + 1 :]}".ljust(6, "X") + "A"
            effects.append(chart.coded(drug._replace(assertion="present"), code))
            if intent == ADVERSE_EFFECT:
                mentions = [_as_induced(one, drug, names, chart) for one in mentions]
    return mentions + effects


def _as_induced(condition: Mention, drug: Mention, names: set[str], chart: Chart) -> Mention:
    for code, drugs in _induced(chart.lists).of(condition.concept):
        if (_ANY_DRUG in drugs or names.intersection(drugs)) and _is_caused_by(condition, drug, chart):
            return chart.coded(condition, code)
    return condition


def _is_caused_by(condition: Mention, drug: Mention, chart: Chart) -> bool:
    """As in "rash due to vancomycin" and "vancomycin-induced rash"."""
    note = chart.note
    if condition.start < drug.start:
        between, link = note.words[note.token(condition.end) : note.token(drug.start)], "caused by"
    else:
        between, link = note.words[note.token(drug.end) : note.token(condition.start)], "toxic"
    if (
        len(between) > _LONGEST_LINK
        or note.sentence[note.token(condition.start)] != note.sentence[note.token(drug.start)]
    ):
        return False
    is_another_named = any(condition.end <= other.start < drug.start for other in chart.affirmed)
    return not is_another_named and chart.says(link, " ".join(between))


@cache
def _induced(lists: Lists) -> ByCode[tuple[str, list[str]]]:
    """For a code, each drug-induced one with the drugs that give it."""
    rules = []
    for head, drugs in lists.entries("induced"):
        given, _, new = head.partition(" > ")
        rules.append((Codes(given), (new, drugs)))
    return ByCode(rules)


def _agents(chart: Chart) -> Iterator[tuple[Mention, set[str]]]:
    """Each drug or class of drugs that the note names, with its wider classes."""
    note, drugs = chart.note, chart.vocabulary.drugs
    for drug in chart.reading.drugs:
        yield drug, {drug.name, *drug.wider}
    for first, stop, name in drugs.find_classes(note.tokens.written, note.tokens.lower):
        start, end = note.starts[first], note.ends[stop - 1]
        yield Mention.at(note, start, end, "class", None, None, name, "present", BY_RULE), set(drugs.classes(name))


def _intent(drug: Mention, chart: Chart) -> str | None:
    note = chart.note
    before, after = chart.around(drug, before=5, after=3)
    next_words, last_words = " ".join(after.split()[:2]), " ".join(before.split()[-3:])
    is_overdose = chart.says("overdose", next_words) or chart.says("overdose of", before)
    is_effect = chart.says("toxic", next_words) or chart.says("effect of", last_words)
    if not (is_overdose or is_effect or chart.says("caused by", last_words)):
        return None
    # The word after the drug counts too, for a denial such as "digoxin toxicity was ruled out".
    end = note.ends[min(note.token(drug.end), len(note.ends) - 1)]
    is_past = note.tense(drug.start, drug.end) in BEFORE_NOW
    if is_past or note.assertion(drug.start, end) not in AFFIRMED:
        return None
    if is_overdose:
        return SELF_HARM if chart.says("self-harm", " ".join(chart.around(drug))) else ACCIDENT
    opening = note.starts[note.sentence_around(note.token(drug.start))[0]]
    has_effect = any(opening <= one.start < drug.start for one in chart.affirmed)
    return ADVERSE_EFFECT if is_effect or has_effect else None
