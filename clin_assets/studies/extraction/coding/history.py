"""History and status codes: for what is over, for what an operation left, and for drugs taken long."""

from collections.abc import Iterator
from functools import cache

from clin_assets.clinical.assertion import AFFIRMED
from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.normalizer import normalizer
from clin_assets.clinical.ranges import heads_by_code
from clin_assets.clinical.specificity import sharpened
from clin_assets.clinical.tense import BEFORE_NOW, Tense
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Phrases
from clin_assets.studies.extraction.coding.chart import Chart, Place

CORONARY_STENT, FORMER_SMOKER, SMOKER, STEROID_USE = "Z955", "Z87891", "F17200", "Z7952"
_CANCER = "C"


def with_history(mentions: list[Mention], chart: Chart) -> list[Mention]:
    """Each past condition under its history code, or left out where it has none."""
    mentions = [_still_smoking(one, chart) for one in mentions]
    ended = {one.code for one in mentions if _is_over(one, chart)}
    current: list[Mention] = []
    past: list[Mention] = []
    for one in mentions:
        is_past = _is_over(one, chart) or (one.code in ended and _is_in_passing(one, chart))
        (past if is_past else current).append(one)
    active = {one.concept[:3] for one in current if one.concept[0] in "CF"}
    histories = ((one, _code_in("history_codes", one.concept, chart)) for one in past if one.concept[:3] not in active)
    return current + [chart.coded(one, code) for one, code in histories if code and one.assertion == "present"]


def _still_smoking(mention: Mention, chart: Chart) -> Mention:
    """Who is advised "to quit smoking" has not."""
    if mention.code != FORMER_SMOKER:
        return mention
    words = f"{chart.around(mention, before=2)[0]} {mention.text.lower()}"
    return chart.coded(mention, SMOKER) if chart.says("not given up", words) else mention


def _is_in_passing(mention: Mention, chart: Chart) -> bool:
    """Whether it may only refer to what the note elsewhere calls past, as "her stroke" does in a story."""
    is_weighed = chart.place(mention) in (Place.DIAGNOSES, Place.ASSESSMENT, Place.PROVISIONAL, Place.COMPLAINT)
    is_now = chart.note.tense(mention.start, mention.end) == Tense.NOW or chart.says(
        "reason", chart.around(mention, 8)[0]
    )
    return not (is_weighed or is_now or (mention.section == "none" and not chart.is_concluded))


def _is_over(mention: Mention, chart: Chart) -> bool:
    tense = chart.note.tense(mention.start, mention.end)
    if mention.concept in chart.sets["smoking"]:
        words = " ".join(chart.around(mention))
        return (tense == Tense.REMOTE or chart.says("gave up", words)) and not chart.says("not given up", words)
    if tense == Tense.CURED and mention.concept in chart.sets["remits"]:
        return True
    if mention.time == "past" and mention.concept.startswith(_CANCER) and _is_under_treatment(mention, chart):
        return False
    # What was treated and resolved during a stay is still coded for that stay.
    if tense == Tense.RESOLVED:
        in_stay = mention.section in ("hospital_course", "diagnoses") or chart.says(
            "stay", " ".join(chart.around(mention))
        )
        return mention.time == "past" and not in_stay
    return mention.time == "past"


def _is_under_treatment(cancer: Mention, chart: Chart) -> bool:
    """A cancer that has been cut out keeps its own code for as long as it is treated."""
    after = chart.around(cancer)[1]
    if not chart.says("under treatment", after) or chart.says("treatment over", after):
        return False
    # The treatment is of the last cancer that the sentence names.
    note = chart.note
    sentence = note.sentence[note.token(cancer.start)]
    later = (one for one in chart.affirmed if one.start >= cancer.end and one.concept.startswith(_CANCER))
    return all(note.sentence[note.token(one.start)] != sentence for one in later)


def _code_in(name: str, code: str, chart: Chart) -> str | None:
    return next(iter(heads_by_code(chart.lists, name).of(code)), None)


def family_histories(chart: Chart) -> Iterator[Mention]:
    """A relative's illness is coded only where the clinician lists it, or it is the reason for the visit."""
    for one in chart.reading.conditions:
        if one.assertion != "family" or chart.place(one) not in (Place.DIAGNOSES, Place.ASSESSMENT, Place.COMPLAINT):
            continue
        is_history = chart.says("family history", chart.around(one)[0])
        if is_history and (code := _code_in("family_codes", one.concept, chart)):
            yield chart.coded(one._replace(assertion="present"), code)


@cache
def _statuses(lists: Lists) -> Phrases[str]:
    terms_of = normalizer(lists).terms_of
    return Phrases({" ".join(terms_of(name)): code for code, names in lists.entries("statuses") for name in names})


def operation_statuses(chart: Chart) -> Iterator[Mention]:
    """What an earlier operation left, as a stent or the want of a kidney."""
    terms, note = chart.reading.terms, chart.note
    for first, stop, code in _statuses(chart.lists).find(terms.numbered):
        span = terms.span(first, stop - 1)
        if code != "-" and note.assertion(*span) == "present" and terms.clause[first] == terms.clause[stop - 1]:
            mention = chart.at(*span, code)
            before, after = chart.around(mention, before=3, after=3)
            is_past = note.tense(*span) in BEFORE_NOW
            if code == CORONARY_STENT and not _is_of_the_heart(mention, chart):
                continue
            if is_past or chart.says("in place", f"{before} _ {after}"):
                for exact in sharpened(mention.concept, range(first, stop), terms, chart.vocabulary):
                    yield chart.coded(mention, exact)


def _is_of_the_heart(stent: Mention, chart: Chart) -> bool:
    words = " ".join([*chart.around(stent), stent.text.lower()])
    return chart.says("heart", words) or any("I20" <= one.concept < "I26" for one in chart.affirmed)


def _is_of_home(name: str, chart: Chart) -> bool:
    """Whether a drug was taken before this encounter. Many go home on a steroid, and few stay on it."""
    mentions = (one for one in chart.reading.drugs if one.name == name)
    in_list = ("medications", "admission_medications", "past_medical_history")
    return any(one.section in in_list or chart.says("long-term", " ".join(chart.around(one))) for one in mentions)


def drug_statuses(chart: Chart) -> Iterator[Mention]:
    """The long-term use of anticoagulants, insulin and the like."""
    for medication in chart.reading.medications:
        if medication.long_term and medication.status == "taking" and medication.mention.assertion in AFFIRMED:
            names = {medication.name, *medication.mention.wider}
            is_local = medication.route in ("topical", "inhaled", "nasal", "ophthalmic", "otic")
            for code, drugs in chart.lists.entries("long_term_drugs"):
                if names.intersection(drugs) and not is_local:
                    if code != "-" and (code != STEROID_USE or _is_of_home(medication.name, chart)):
                        yield chart.coded(medication.mention, code)
                    break
