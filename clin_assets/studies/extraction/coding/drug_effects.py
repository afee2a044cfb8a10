"""Adverse effects and poisonings, which are coded by the drug's class."""

from collections.abc import Iterator

from clin_assets.clinical.assertion import AFFIRMED
from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.tense import BEFORE_NOW
from clin_assets.studies.extraction.coding.chart import BY_RULE, Chart

ACCIDENT, SELF_HARM, ADVERSE_EFFECT = "1", "2", "5"
"""The character of a code in T36 to T50 that gives the intent."""

_OTHER_DRUG = "T50905"


def drug_effects(chart: Chart) -> Iterator[Mention]:
    for drug, names in _agents(chart):
        if intent := _intent(drug, chart):
            classes = (code for code, drugs in chart.lists.entries("drug_effects") if names.intersection(drugs))
            code = next(classes, _OTHER_DRUG if drug.kind == "medication" else None)
            if not code:
                continue
            # The intent takes the place of the 5 in the list's code, which is that of an adverse effect.
            place = code.rindex(ADVERSE_EFFECT)
            code = f"{code[:place]}{intent}{code[place + 1 :]}".ljust(6, "X") + "A"
            yield chart.coded(drug._replace(assertion="present"), code)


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
