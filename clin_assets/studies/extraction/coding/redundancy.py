"""Codes that another makes needless: a vague one beside an exact one, an explained symptom, and a contradiction."""

from collections.abc import Mapping
from functools import cache, lru_cache

from clin_assets.clinical.concepts import wider_codes
from clin_assets.clinical.entries import required_terms
from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.ranges import ByCode, Codes, code_sets
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.clinical.wordlists import Lists
from clin_assets.studies.extraction.coding.chart import ICD10, Chart

Found = dict[str, list[Mention]]
"""The mentions of each code, the weightiest first."""


def without_needless(found: Found, chart: Chart) -> Found:
    """A dropped code's mentions go to the code that covers it, which may then become the principal one."""
    found = dict(found)
    # The weakest are tried first, so that of two codes that exclude each other the better one stays.
    for code in sorted(found, key=lambda code: _strength(found[code], chart)):
        others = dict(found)
        del others[code]
        if covering := _covering(found[code], others, chart):
            found[covering] = found[covering] + found.pop(code)
        elif _is_explained(found[code], others, chart) or _lacks_its_infection(code, others, chart):
            del found[code]
    return found


def _strength(mentions: list[Mention], chart: Chart) -> tuple[bool, bool, int]:
    best = mentions[0]
    return best.assertion == "present", not _is_vague(best.name), -chart.place(best)


@lru_cache(1 << 13)
def _is_vague(title: str) -> bool:
    return any(word in title.lower() for word in ("unspecified", "without", "uncomplicated"))


def _covering(mentions: list[Mention], others: Found, chart: Chart) -> str | None:
    """Another code that says all that this one does, or that may not stand beside it."""
    mention, vocabulary = mentions[0], chart.vocabulary
    code, initials = mention.concept, _initials_of_rivals(mention.concept, vocabulary)
    for other in [other for other in others if other[0] in initials]:
        is_firm_enough = others[other][0].assertion == "present" or mention.assertion != "present"
        if is_firm_enough and _is_covered(mention.system, code, other, vocabulary):
            return other
    return None


@lru_cache(1 << 13)
def _initials_of_rivals(code: str, vocabulary: Vocabulary) -> set[str]:
    """The letters that a code which covers this one can begin with. Most pairs of codes need no closer look."""
    narrower = (Codes(items) for head, items in vocabulary.lists.entries("wider") if head == code)
    rivals = [*narrower, *_table(vocabulary.lists, "gives_way").of(code), vocabulary.tabular_note("excludes1", code)]
    return {code[0]}.union(*(codes.initials() for codes in rivals))


@lru_cache(1 << 16)
def _is_covered(system: str, code: str, other: str, vocabulary: Vocabulary) -> bool:
    sets, title = code_sets(vocabulary.lists, "coding"), vocabulary.title(system, code) or ""
    if other[:3] == code[:3] and _is_vague(title):
        # A category's ninth code is its "unspecified" one.
        is_ninth = code[3:4] == "9" != other[3:4] and code not in sets["mixed categories"]
        own, more = (
            set(required_terms(name, vocabulary.lists)) for name in (title, vocabulary.title(system, other) or "")
        )
        if is_ninth or own < more:
            return True
    if system != ICD10:
        return False
    if other not in sets["covers nothing"] and code in wider_codes(other, ICD10, vocabulary):
        return True
    if _gives_way(code, other, vocabulary.lists) or _gives_way(other, code, vocabulary.lists):
        return _gives_way(code, other, vocabulary.lists)
    # Excludes1 is waived for unrelated conditions, so it removes only a symptom, a vague code or one of two types.
    if (
        other not in vocabulary.tabular_note("excludes1", code)
        or other in sets["symptom"]
        or code in sets["despite excludes"]
    ):
        return False
    is_mutual = code in vocabulary.tabular_note("excludes1", other)
    return is_mutual or code in sets["symptom"] or (_is_vague(title) and other[0] == code[0])


def _gives_way(code: str, other: str, lists: Lists) -> bool:
    return any(other in stronger for stronger in _table(lists, "gives_way").of(code))


@cache
def _table(lists: Lists, name: str) -> ByCode[Codes]:
    """A list whose heads and items are both codes."""
    return ByCode((Codes(head), Codes(items)) for head, items in lists.entries(name))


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
    if any(other in causes for causes in _table(chart.lists, "symptoms").of(code) for other in firm):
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
