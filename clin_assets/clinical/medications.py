"""A note's drugs: a mention for each place that names one, and a medication for each ingredient."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from clin_assets.clinical.dosing import Dosing, read_dosing
from clin_assets.clinical.drug_mentions import Named, find_named
from clin_assets.clinical.drug_status import IN_USE, NOT_TAKEN, Encounter, Outcome, Report, events, outcome
from clin_assets.clinical.drugs import JOINER, Drugs, drug_score  # noqa: F401  # shim
from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.note import Note
from clin_assets.clinical.sentences import ITEM
from clin_assets.clinical.tense import Tense
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Phrases, phrase_key

_BEFORE, _AFTER = 60, 220
"""How many characters on each side of a name may hold its dose."""
_END_OF_ITEM = re.compile(rf"\n\s*(?:\n|{ITEM.pattern}|[A-Z]\w+(?: \w+)?:)|,\d+\. ")
_YEAR = re.compile(r"19[3-9]\d|20[0-4]\d")
_PARENTERAL = ("intravenous", "intramuscular", "intracoronary", "epidural", "intra-articular", "intrathecal")
_BEFORE_NOW = (Tense.HISTORY, Tense.REMOTE, Tense.CURED)
_DIRECTIONS = ("take", "apply", "inject", "inhale", "sig")
_STAY_SECTIONS = frozenset({"hospital_course", "discharge_medications", "admission_medications"})


class Medication(NamedTuple):
    name: str
    """The ingredient."""
    mention: Mention
    """The place that settles its status."""
    status: str
    dose: float | None
    unit: str | None
    route: str | None
    frequency: str | None
    as_needed: bool | None
    drug_class: str | None
    long_term: bool
    """Whether it is taken with no end in sight, unlike a course of an antibiotic or a painkiller as needed."""


class DrugReading(NamedTuple):
    mentions: list[Mention]
    medications: list[Medication]


class _Place(NamedTuple):
    """One ingredient at one place."""

    named: Named
    dosing: Dosing
    report: Report


def read_drugs(note: Note, drugs: Drugs) -> DrugReading:
    places = defaultdict(list)
    for named, name, dosing in _dosings(note, find_named(note, drugs)):
        places[name].append(
            _Place(named, dosing, _report(note, named, dosing, frozenset({name, *drugs.classes(name)})))
        )
    if not places:
        return DrugReading([], [])
    encounter = _encounter(note, [[place.report for place in own] for own in places.values()])
    mentions, medications = [], []
    for name, own in places.items():
        result = outcome([place.report for place in own], encounter)
        wider = frozenset(drugs.classes(name))
        found = [
            _mention(note, name, place, result.status, number == result.report, encounter)._replace(wider=wider)
            for number, place in enumerate(own)
        ]
        dosing = _final_dosing(own, result, encounter)
        is_dosed = bool(dosing.amounts or dosing.frequency or dosing.as_needed)
        mentions += [one for one in found if "---" not in note.text[one.end : one.end + 20]]  # shim
        medications.append(
            Medication(
                name=name,
                mention=found[result.report],
                status=result.status,
                dose=dosing.amounts[0] if dosing.amounts else None,
                unit=dosing.unit,
                route=dosing.route,
                frequency=dosing.frequency,
                as_needed=dosing.as_needed if is_dosed else None,
                drug_class=drugs.drug_class(name),
                long_term=_is_long_term(own, result, dosing, wider),
            )
        )
    return DrugReading(sorted(mentions, key=lambda mention: mention.start), medications)


def find_drugs(note: Note, drugs: Drugs) -> list[Mention]:  # shim
    return read_drugs(note, drugs).mentions


@cache
def _label_orders(lists: Lists) -> dict[frozenset[str], list[str]]:
    """The ingredients of each combination, in the order of its strengths."""
    return {frozenset(head.split(JOINER)): head.split(JOINER) for head, _ in lists.entries("drugs")}


def _dosings(note: Note, found: Sequence[Named]) -> Iterator[tuple[Named, str, Dosing]]:
    """Each ingredient at each place, with its own share of the dose."""
    orders = _label_orders(note.lists)
    products: list[list[Named]] = []
    for named in found:
        last = products[-1][-1].drug if products else None
        between = note.words[last.stop : named.drug.first] if last else None
        is_synonym = last is not None and between in (["("], ["["], []) and last.ingredients == named.drug.ingredients
        is_combination = (
            last is not None
            and between == []
            and (frozenset(last.ingredients + named.drug.ingredients) in orders or _two_numbers(note, named))
        )
        if between in (["/"], ["-"]) or is_synonym or is_combination:
            products[-1].append(named)
        else:
            products.append([named])
    for number, product in enumerate(products):
        previous = products[number - 1][-1].drug.stop if number else 0
        following = products[number + 1][0].drug.first if number + 1 < len(products) else len(note.words)
        dosing = _dosing_between(note, previous, product[0].drug.first, product[-1].drug.stop, following)
        written = [orders.get(frozenset(one.drug.ingredients), one.drug.ingredients) for one in product]
        names = list(dict.fromkeys(name for ingredients in written for name in ingredients))
        is_ordered = all(len(one.drug.ingredients) == 1 or frozenset(one.drug.ingredients) in orders for one in product)
        if len(names) == 1 or dosing.is_count:
            shares = dict.fromkeys(names, dosing.amounts[:1])
        elif len(dosing.amounts) == len(names) and is_ordered:
            shares = {name: (amount,) for name, amount in zip(names, dosing.amounts, strict=True)}
        elif frozenset(names) in orders:
            shares = {orders[frozenset(names)][0]: dosing.amounts[:1]}
        else:
            # In "aspirin/Plavix 75 mg", the dose is the last drug's.
            shares = {names[-1]: dosing.amounts[:1]} if len(product[-1].drug.ingredients) == 1 else {}
        for named in product:
            for name in named.drug.ingredients:
                share = shares.get(name, ())
                yield named, name, dosing._replace(amounts=share, unit=dosing.unit if share else None)


def _two_numbers(note: Note, named: Named) -> bool:
    following = note.words[named.drug.stop : named.drug.stop + 2]
    return len(following) == 2 and all(word[0].isdigit() for word in following)


def _dosing_between(note: Note, previous: int, first: int, stop: int, following: int) -> Dosing:
    """The dosing of the name at `first:stop`, where other drugs end at `previous` and begin at `following`."""
    text, (opening, closing) = note.text, note.sentence_around(first)
    start, end = note.starts[first], note.ends[stop - 1]
    limit = note.ends[closing - 1]
    if ITEM.match(text, note.starts[opening]) and note.section(start).endswith("medications"):
        # An entry of a list runs over line breaks and full stops.
        item_end = _END_OF_ITEM.search(text, limit - 1, end + _AFTER)
        limit = item_end.start() if item_end else limit + _AFTER
    elif closing < len(note.words) and text[limit - 1] == "." and not ITEM.match(text, note.starts[closing]):
        # The full stop of "q. 6 hours" and "p.o. daily" ends no sentence.
        limit = (
            limit
            if note.tokens.written[closing][0].isupper() and note.words[closing] not in _DIRECTIONS
            else note.ends[note.sentence_around(closing)[1] - 1]
        )
    next_drug = note.starts[following] if following < len(note.words) else len(text) + 1
    opening += 2 * bool(note.in_heading[opening])
    if (
        opening > 1
        and note.words[opening - 1] == "."
        and note.words[opening - 2].isdigit()
        and note.words[opening].isdigit()
    ):
        opening -= 2  # "2 . 5 mg of"
    before = text[max(note.starts[min(max(previous, opening), first)], start - _BEFORE) : start]
    return read_dosing(
        before,
        text[end : min(limit, next_drug, end + _AFTER)],
        note.lists,
        follows_drug=previous > opening,
        precedes_drug=next_drug <= min(limit, end + _AFTER),
    )


def _report(note: Note, named: Named, dosing: Dosing, kinds: frozenset[str]) -> Report:
    known = note.lists.words("drug_cues")
    start, end = note.starts[named.drug.first], note.ends[named.drug.stop - 1]
    opening, closing = note.sentence_around(named.drug.first)
    words = note.words[max(opening, named.drug.first - 25) : min(closing, named.drug.stop + 25)]
    is_here = not known["here"].isdisjoint(words)
    is_course = not known["course class"].isdisjoint(kinds) or dosing.course == "short"
    is_treatment = "give" in named.actions or ("treated" in named.actions and is_course)
    is_dated = _is_dated(words, note.lists) or (note.tense(start, end) in _BEFORE_NOW and is_treatment)
    is_bedside = not (known["bedside class"] | known["bedside drug"]).isdisjoint(kinds)
    is_bedside &= kinds.isdisjoint(known["home drug"]) and dosing.route not in ("oral", "transdermal")
    is_scheduled = dosing.as_needed or dosing.frequency not in (None, "once", "continuous")
    return Report(
        start=start,
        section=_section(note, named, is_scheduled),
        actions=named.actions,
        is_earlier=is_dated and not is_here and note.section(start) != "hospital_course",
        is_past_tense=not known["past tense"].isdisjoint(words) and known["present tense"].isdisjoint(words),
        is_here=is_here,
        is_bedside=is_bedside or dosing.route in _PARENTERAL,
        is_course=is_course,
        kinds=kinds,
        is_oral=dosing.route == "oral",
        is_scheduled=is_scheduled,
        is_dosed=bool(dosing.amounts),
    )


def _section(note: Note, named: Named, is_scheduled: bool) -> str:
    """The section of a name, where a list of medications is told from the story that may run on under its heading."""
    start = note.starts[named.drug.first]
    name = note.section(start)
    if not name.endswith("medications"):
        return name
    before = note.words[note.sentence_around(named.drug.first)[0] : named.drug.first]
    is_told = not {"was", "had", "received"}.isdisjoint(before) and not {"give", "start", "on"}.isdisjoint(
        named.actions
    )
    if is_told and not is_scheduled and name == "discharge_medications":
        return "hospital_course"
    earlier = [section for section in note.sections if section.start <= start]
    heading = note.text[earlier[-1].start : earlier[-1].body].lower()
    is_last_list = all(section.name != "discharge_medications" for section in note.sections)
    if name == "medications" and is_last_list and any(section.name == "hospital_course" for section in earlier):
        return name if "home" in heading or "outpatient" in heading else "discharge_medications"
    return name


@cache
def _phrases(lists: Lists, head: str) -> Phrases[bool]:
    return Phrases(dict.fromkeys(map(phrase_key, lists.words("drug_cues")[head]), True))


def _says(words: Sequence[str], lists: Lists, head: str) -> bool:
    return next(_phrases(lists, head).find(words), None) is not None


def _is_dated(words: Sequence[str], lists: Lists) -> bool:
    has_year = any(before == "in" and _YEAR.fullmatch(word) for before, word in pairwise(words))
    return has_year or _says(words, lists, "earlier")


def _encounter(note: Note, reports: Sequence[Sequence[Report]]) -> Encounter:
    sections = {section.name for section in note.sections}
    listings = [{report.section for report in own} for own in reports]
    has_discharge_list = any("discharge_medications" in own for own in listings)
    bodies = (note.token(section.body) for section in note.sections if section.name == "discharge_medications")
    has_discharge_list |= any("none" in note.words[body : body + 2] for body in bodies)
    is_stay = bool(sections & _STAY_SECTIONS) or _says(note.words, note.lists, "stay")
    is_procedure = bool(sections & {"procedures", "anesthesia"}) or _says(note.words, note.lists, "procedure")
    return Encounter(
        is_stay=is_stay and (bool(sections & _STAY_SECTIONS) or not is_procedure),
        is_procedure=is_procedure and not sections & _STAY_SECTIONS,
        has_current_list=any("medications" in own for own in listings),
        has_discharge_list=has_discharge_list,
        omits_home_drugs=has_discharge_list and _says(note.words, note.lists, "home goes on"),
        course=next((section.start for section in note.sections if section.name == "hospital_course"), len(note.text)),
    )


def _mention(note: Note, name: str, place: _Place, status: str, settles: bool, encounter: Encounter) -> Mention:
    """A mention is past where its drug has been stopped, and is denied only where it is itself a denial."""
    event = events(place.report, encounter)[-1]
    if status == "allergy" or (event == "allergy" and not settles):
        assertion = "allergy"
    elif status == "not_taken" or (event in NOT_TAKEN and not settles):
        assertion = {
            "family": "family",
            "consider": "hypothetical",
            "supposed": "hypothetical",
            "named": "hypothetical",
        }.get(event, "absent")
    else:
        assertion = "present"
    start, end = place.report.start, note.ends[place.named.drug.stop - 1]
    mention = Mention.at(note, start, end, "medication", None, None, name, assertion, place.named.score)
    return mention._replace(time="past" if status == "stopped" else "current")


def _final_dosing(places: Sequence[_Place], result: Outcome, encounter: Encounter) -> Dosing:
    """The discharge list's, or else the latest. What a later mention leaves unsaid stays as it was."""
    listed = [place for place in places if place.report.section == "discharge_medications"]
    if listed and result.status == "taking":
        return next((place.dosing for place in listed if place.dosing.amounts), listed[0].dosing)
    ordered = sorted(places, key=lambda place: place.report.section != "admission_medications")
    if result.status in (*IN_USE, "stopped"):
        ordered = [place for place in ordered if events(place.report, encounter)[-1] not in NOT_TAKEN] or ordered
    if result.status == "taking":
        if not places[result.report].report.is_bedside:
            ordered = [place for place in ordered if not place.report.is_bedside] or ordered
        lasting = [place for place in ordered if events(place.report, encounter)[-1] not in ("give", "past")]
        ordered = lasting if any(place.dosing.amounts for place in lasting) else ordered
    final = Dosing()
    for dosing in (place.dosing for place in ordered):
        is_new_order = dosing.route not in (None, final.route) and (final.route or dosing.route) in _PARENTERAL
        if dosing.amounts and (is_new_order or not final.amounts or result.status != "taking"):
            final = dosing._replace(route=dosing.route or (None if final.amounts else final.route))
        elif dosing.amounts:
            final = dosing._replace(route=dosing.route or final.route, frequency=dosing.frequency or final.frequency)
        elif not is_new_order or not final.amounts:
            final = final._replace(
                route=final.route or dosing.route,
                frequency=dosing.frequency or final.frequency,
                as_needed=final.as_needed or dosing.as_needed,
            )
    return final


def _is_long_term(places: Sequence[_Place], result: Outcome, dosing: Dosing, classes: frozenset[str]) -> bool:
    if result.status != "taking":
        return False
    if any(place.dosing.course == "long" for place in places):
        return True
    settling = places[result.report].report
    if dosing.course == "short" or settling.is_bedside:
        return False
    is_brief = settling.is_course or dosing.as_needed or ("analgesic" in classes and "antiplatelet" not in classes)
    return not is_brief or (result.is_from_home and not dosing.as_needed and "antibiotic" not in classes)
