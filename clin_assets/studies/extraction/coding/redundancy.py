"""Codes that another makes needless: a vague one beside an exact one, an explained symptom, and a contradiction."""

from collections.abc import Mapping
from functools import cache

from clin_assets.clinical.concepts import code_sets, wider_codes
from clin_assets.clinical.entries import required_terms
from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.ranges import Codes
from clin_assets.clinical.wordlists import Lists
from clin_assets.studies.extraction.coding.chart import ICD10, Chart

Found = dict[str, list[Mention]]
"""The mentions of each code, the weightiest first."""


def without_needless(found: Found, chart: Chart) -> Found:
    """A dropped code's mentions go to the code that covers it, which may then become the principal one."""
    found = dict(found)
    # The weakest are tried first, so that of two codes that exclude each other the better one stays.
    for code in sorted(found, key=lambda code: _strength(found[code], chart)):
        others = {other: mentions for other, mentions in found.items() if other != code}
        if covering := _covering(found[code], others, chart):
            found[covering] = found[covering] + found.pop(code)
        elif _is_explained(found[code], others, chart) or _lacks_its_infection(code, others, chart):
            del found[code]
    return found


def _strength(mentions: list[Mention], chart: Chart) -> tuple[bool, bool, int]:
    best = mentions[0]
    return best.assertion == "present", not _is_vague(best), -chart.place(best)


def _is_vague(mention: Mention) -> bool:
    title = mention.name.lower()
    return "unspecified" in title or "without" in title or "uncomplicated" in title


def _covering(mentions: list[Mention], others: Found, chart: Chart) -> str | None:
    """Another code that says all that this one does, or that may not stand beside it."""
    mention, code = mentions[0], mentions[0].concept
    for other, (rival, *_) in others.items():
        if rival.assertion != "present" and mention.assertion == "present":
            continue
        if other[:3] == code[:3] and _is_vague(mention) and _says_less(mention, rival, chart):
            return other
        if mention.system == ICD10 and (_is_wider(code, other, chart) or _gives_way(mention, other, chart)):
            return other
    return None


def _is_wider(code: str, other: str, chart: Chart) -> bool:
    return other not in chart.sets["covers nothing"] and code in wider_codes(other, ICD10, chart.vocabulary)


def _says_less(mention: Mention, rival: Mention, chart: Chart) -> bool:
    # A category's ninth code is its "unspecified" one. Symptoms and statuses share a category without being alike.
    if mention.concept[3:4] == "9" != rival.concept[3:4] and mention.concept not in chart.sets["mixed categories"]:
        return True
    return set(required_terms(mention.name, chart.lists)) < set(required_terms(rival.name, chart.lists))


def _gives_way(mention: Mention, other: str, chart: Chart) -> bool:
    """By our own list, or by an Excludes1 note of the tabular list.

    Such a note is waived for two unrelated conditions, so it removes only a symptom, a vague code or one of two types.
    """
    code = mention.concept
    if _is_listed_as_weaker(code, other, chart.lists) or _is_listed_as_weaker(other, code, chart.lists):
        return _is_listed_as_weaker(code, other, chart.lists)
    excluded = chart.vocabulary.tabular_note("excludes1", code)
    if other not in excluded or other in chart.sets["symptom"] or code in chart.sets["despite excludes"]:
        return False
    is_mutual = code in chart.vocabulary.tabular_note("excludes1", other)
    return is_mutual or code in chart.sets["symptom"] or (_is_vague(mention) and other[0] == code[0])


def _is_listed_as_weaker(code: str, other: str, lists: Lists) -> bool:
    return any(other in stronger for stronger in _beside(code, "gives_way", lists))


@cache
def _beside(code: str, name: str, lists: Lists) -> list[Codes]:
    """The items of each entry of a list whose head holds the code."""
    return [items for head, items in _table(lists, name) if code in head]


@cache
def _table(lists: Lists, name: str) -> list[tuple[Codes, Codes]]:
    return [(Codes(head), Codes(items)) for head, items in lists.entries(name)]


def _is_explained(mentions: list[Mention], others: Mapping[str, list[Mention]], chart: Chart) -> bool:
    """Whether it is a usual symptom of a firm diagnosis, or the note gives one as its cause."""
    code = mentions[0].concept
    if mentions[0].system != ICD10 or code not in chart.sets["symptom"]:
        return False
    if any(chart.says("unexplained", " ".join(chart.around(one, before=3, after=8))) for one in mentions):
        return False
    firm = {other: found for other, found in others.items() if found[0].assertion == "present"}
    if any(code in chart.vocabulary.tabular_note("use additional", other) for other in firm if other[0] in "NGI"):
        return False
    if any(other in causes for causes in _beside(code, "symptoms", chart.lists) for other in firm):
        return True
    diseases = [
        one for other, found in firm.items() if other not in chart.sets["symptom"] and other[0] != "T" for one in found
    ]
    return code not in chart.sets["coded beside its cause"] and any(
        _is_cause_of(disease, one, chart) for one in mentions for disease in diseases
    )


def _is_cause_of(disease: Mention, symptom: Mention, chart: Chart) -> bool:
    note = chart.note
    first, stop = note.token(symptom.end), note.token(disease.start)
    is_near = 0 < stop - first <= 6 and note.sentence[first] == note.sentence[stop]
    return is_near and chart.says("due to", " ".join(note.words[first:stop]))


def _lacks_its_infection(code: str, others: Found, chart: Chart) -> bool:
    """An organism is coded only as the cause of another code."""
    infections = code_sets(chart.lists, "coding")["infection"]
    return code in chart.sets["organism"] and not any(other in infections for other in others)
