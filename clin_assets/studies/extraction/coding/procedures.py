"""The procedures that were done in this encounter."""

import re

from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.tense import Tense
from clin_assets.studies.extraction.coding.chart import Chart, first_few

_LONGEST_TITLE, _LONGEST_ITEM = 40, 15
"""In tokens. A longer section under "Procedure" tells the steps of an operation, and those are not coded."""
_SURE = 0.93
"""The score of a procedure's own name, above that of words that only add up to a code's title."""
_TELLING = ("none", "hospital_course", "results", "other")
"""Sections in which a procedure is taken as done. In those of `_ASKING`, a word such as "underwent" must say so."""
_ASKING = ("history_of_present_illness", "diagnoses", "assessment", "plan")
_INSERTION, _INSPECTION = "H", "J"
_AHEAD = re.compile(r"^(?:[a-z]+ ){0,3}(?:in|q|every) \d+(?: - \d+)? (?:week|wk|month|mo|year|yr)s?\b")
"""As in "PCI of the LAD in 4 weeks"."""
_FARTHEST_DATE, _FARTHEST_CONDITION = 8, 3


def done_here(chart: Chart) -> list[Mention]:
    """Where the note lists its procedures, those and the ones of its hospital course; else those that it tells of."""
    done = first_few(one for one in chart.reading.procedures if one.assertion == "present" and _is_done(one, chart))
    done = [one for one in done if not _is_in_a_conditions_name(one, chart)]
    listed = [one for one in done if _is_listed(one, chart)]
    has_list = any(section.name == "procedures" for section in chart.note.sections)
    told = [one for one in done if one not in listed and _is_told(one, has_list, chart) and not _retells(one, listed)]
    found = list({one.concept: one for one in reversed(listed + told)}.values())
    return [one for one in found if not any(_is_part_of(one, other, chart) for other in found if other is not one)]


def _is_done(mention: Mention, chart: Chart) -> bool:
    tense = chart.note.tense(mention.start, mention.end)
    before, after = chart.around(mention, before=4, after=2)
    if tense == Tense.PLANNED or chart.says("not done here", f"{before} _ {after}"):
        return False
    if mention.concept[2:3] == _INSERTION and chart.says("in use", f"{before} _ {after}"):
        return False
    if _is_conditional(mention, chart):
        return False
    if _AHEAD.search(chart.around(mention, before=0, after=_FARTHEST_DATE)[1]):
        return False
    return tense in (Tense.UNSAID, Tense.NOW, Tense.RESOLVED) or (tense == Tense.REMOTE and _is_listed(mention, chart))


def _is_conditional(mention: Mention, chart: Chart) -> bool:
    """As in "TAVR when severe". In "intubated when she tired", it happened."""
    after = chart.around(mention, before=0, after=_FARTHEST_CONDITION)[1].partition(",")[0]
    if not chart.says("conditional", after) or mention.text.lower().endswith("ed") or _is_listed(mention, chart):
        return False
    return not chart.says("happened", " ".join(chart.around(mention)))


def _is_in_a_conditions_name(mention: Mention, chart: Chart) -> bool:
    """As chemotherapy opens "chemotherapy-induced neuropathy". A result, a status or a delivery shows it was done."""
    opened = (one.concept for one in chart.affirmed if one.start == mention.start and mention.end <= one.end)
    return any(code[0] not in "ORVZ" and code not in chart.sets["bare"] for code in opened)


def _is_listed(mention: Mention, chart: Chart) -> bool:
    note, section = chart.note, chart.note.section_at(mention.start)
    if section.name != "procedures" or chart.says("description", section.heading):
        return False
    first, stop = note.token(section.body), note.token(section.end)
    sentences = note.sentence[stop - 1] - note.sentence[first] + 1
    is_first = note.sentence[note.token(mention.start)] == note.sentence[first]
    is_list = is_first or stop - first <= _LONGEST_ITEM * sentences
    return stop - first <= _LONGEST_TITLE or (is_list and not chart.says("narrative", " ".join(chart.around(mention))))


def _is_told(mention: Mention, has_list: bool, chart: Chart) -> bool:
    terms = chart.reading.terms
    if mention.score < _SURE and not terms.operative[terms.slots(mention.start, mention.end)].any():
        return False
    if has_list:
        return mention.section == "hospital_course"
    words = " ".join(chart.around(mention, before=6, after=4))
    if mention.section in _ASKING:
        # The story of an illness tells of earlier care, unless it says "today".
        return chart.says("done", words) and (mention.section != _ASKING[0] or chart.says("today", words))
    return mention.section in _TELLING


def _retells(mention: Mention, listed: list[Mention]) -> bool:
    """Whether it is a listed procedure in other words: the same operation, or the same body part."""
    code = mention.concept
    return any(
        code[:2] == one.concept[:2] and (code[2] == one.concept[2] or code[3:4] == one.concept[3:4]) for one in listed
    )


def _is_part_of(mention: Mention, other: Mention, chart: Chart) -> bool:
    """A vaguer code for the same thing, or the inspection through which the other was done."""
    if other.concept.startswith(mention.concept):
        return True
    is_inspection = mention.system == "icd10pcs" and mention.concept[0] == "0" and mention.concept[2] == _INSPECTION
    sentence = chart.note.sentence
    together = sentence[chart.note.token(mention.start)] == sentence[chart.note.token(other.start)]
    through_it = mention.concept[1] in ("W", other.concept[1]) and other.concept[0] == "0"
    return is_inspection and together and through_it and other.concept[2] != _INSPECTION
