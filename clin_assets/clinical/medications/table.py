"""The mentions and medications of a note."""

from collections.abc import Sequence
from typing import NamedTuple

from clin_assets.clinical.drugs import Drugs
from clin_assets.clinical.medications.context import find_named
from clin_assets.clinical.medications.doses import dosings
from clin_assets.clinical.medications.dosing import Dosing
from clin_assets.clinical.medications.reports import PARENTERAL, Encounter, Report
from clin_assets.clinical.medications.status import ENDS, NOT_TAKEN, Outcome, outcome
from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.note import Note

_ASSERTIONS = {"family": "family", "avoid": "absent", "denied": "absent", "culture": "absent"}
"""How a drug that is not taken is asserted, by its event. For any other it is hypothetical."""


class Medication(NamedTuple):
    name: str
    """The ingredient."""
    mention: Mention
    """The place that settles its status."""
    status: str
    """`taking`, `given`, `stopped`, `allergy` or `not_taken`."""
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


def read_drugs(note: Note, drugs: Drugs) -> DrugReading:
    encounter = Encounter(note, list(dosings(note, find_named(note, drugs))), drugs)
    events = {name: [encounter.events(report) for report in reports] for name, reports in encounter.reports.items()}
    outcomes = {name: _outcome(note, name, events[name], encounter) for name in encounter.reports}
    taken = {wider for name, result in outcomes.items() if result.status == "taking" for wider in drugs.classes(name)}
    mentions, medications = [], []
    for name, reports in encounter.reports.items():
        result, last_events = outcomes[name], [own[-1] for own in events[name]]
        # The "insulin" of the history is not stopped where the discharge list calls it glargine.
        if name in taken and result.status == "stopped" and last_events[result.report] in ("on", "use", "home"):
            result = result._replace(status="taking")
        wider = frozenset(drugs.classes(name))
        own = [
            _mention(note, name, report, event, result.status, wider, settles=number == result.report)
            for number, (report, event) in enumerate(zip(reports, last_events, strict=True))
        ]
        dosing = _final_dosing(reports, last_events, result)
        mentions += own
        medications.append(
            Medication(
                name=name,
                mention=own[result.report],
                status=result.status,
                dose=dosing.amounts[0] if dosing.amounts else None,
                unit=dosing.unit,
                route=dosing.route,
                frequency=dosing.frequency,
                as_needed=dosing.as_needed if dosing.amounts or dosing.frequency or dosing.as_needed else None,
                drug_class=drugs.drug_class(name),
                long_term=_is_long_term(reports, result, dosing),
            )
        )
    return DrugReading(sorted(mentions, key=lambda mention: mention.start), medications)


def _outcome(note: Note, name: str, events: Sequence[Sequence[str]], encounter: Encounter) -> Outcome:
    """An ingredient outlives one combination if it is taken in another: "on Biktarvy, switched from Atripla"."""
    reports = encounter.reports[name]
    result = outcome(reports, events, encounter)
    ended = set(reports[result.report].named.drug.ingredients)
    if result.status == "taking" or len(ended) == 1:
        return result
    # "Hydrocodone/acetaminophen" is the Norco itself, where "Tylenol" is another product.
    partners = (report for other in ended - {name} for report in encounter.reports[other])
    is_spelled_out = any(len(report.named.drug.ingredients) == 1 for report in partners)
    is_companion = name in note.lists.words("drug_cues")["companion"] and not is_spelled_out
    products = [set(report.named.drug.ingredients) for report in reports]
    others = [at for at, product in enumerate(products) if product != ended and (is_companion or len(product) > 1)]
    if not others:
        return result
    other = outcome([reports[at] for at in others], [events[at] for at in others], encounter)
    return other._replace(report=others[other.report]) if other.status == "taking" else result


def _mention(
    note: Note, name: str, report: Report, event: str, status: str, wider: frozenset[str], settles: bool
) -> Mention:
    """Every mention of a stopped drug is past. One of a drug that is taken is denied only if it is itself a denial."""
    if status == "allergy" or (event == "allergy" and not settles):
        assertion = "allergy"
    elif status == "not_taken" or (event in NOT_TAKEN and not settles):
        assertion = _ASSERTIONS.get(event, "hypothetical")
    else:
        assertion = "present"
    start, end = note.starts[report.named.drug.first], note.ends[report.named.drug.stop - 1]
    place = note.text[start:end], start, end, note.section(start)
    time = "past" if status == "stopped" else "current"
    return Mention("medication", None, None, name, *place, assertion, report.named.score, time, wider)


def _final_dosing(reports: Sequence[Report], events: Sequence[str], result: Outcome) -> Dosing:
    """The discharge list's, or else the latest. `events` holds the last of each report."""
    listed = [report.dosing for report in reports if report.section == "discharge_medications"]
    if listed and result.status == "taking":
        return _listed_dosing(listed)
    told = sorted(zip(reports, events, strict=True), key=lambda pair: not _is_of_home(pair[0]))
    if result.status != "not_taken":
        told = [(report, event) for report, event in told if event not in NOT_TAKEN] or told
    if result.status == "taking":
        # The acetaminophen of a stopped Norco is not the dose of the Tylenol that goes on.
        product = reports[result.report].named.drug.ingredients
        told = [
            (one, event) for one, event in told if event not in ENDS or one.named.drug.ingredients == product
        ] or told
        # A patient who leaves on Lasix does not leave on the 80 mg that was pushed in the emergency room.
        if not reports[result.report].is_bedside:
            told = [(report, event) for report, event in told if not report.is_bedside] or told
        lasting = [(report, event) for report, event in told if event not in ("give", "past")]
        told = lasting if any(report.dosing.amounts for report, _ in lasting) else told
    final = Dosing()
    for report, _ in told:
        final = _updated(final, report.dosing, is_ongoing=result.status == "taking")
    return final


def _is_of_home(report: Report) -> bool:
    return report.section == "admission_medications" or report.named.actions == ["home"]


def _listed_dosing(listed: Sequence[Dosing]) -> Dosing:
    """The first entry with a dose. Entries for different times of day, as insulin has, add up."""
    first = next((dosing for dosing in listed if dosing.amounts), listed[0])
    times = {dosing.time_of_day for dosing in listed if dosing.time_of_day}
    by_count = {2: "twice daily", 3: "three times daily", 4: "four times daily"}
    return first._replace(frequency=by_count.get(len(times), first.frequency))


def _updated(old: Dosing, new: Dosing, is_ongoing: bool) -> Dosing:
    """A new dose of an ongoing drug keeps the route and frequency that it leaves unsaid."""
    is_other_order = new.route not in (None, old.route) and (old.route or new.route) in PARENTERAL
    if not new.amounts:
        if is_other_order and old.amounts:
            return old
        route, frequency = old.route or new.route, new.frequency or old.frequency
        return old._replace(route=route, frequency=frequency, as_needed=old.as_needed or new.as_needed)
    if is_ongoing and not is_other_order:
        return new._replace(route=new.route or old.route, frequency=new.frequency or old.frequency)
    return new if old.amounts else new._replace(route=new.route or old.route)


def _is_long_term(reports: Sequence[Report], result: Outcome, dosing: Dosing) -> bool:
    settling = reports[result.report]
    if result.status != "taking":
        return False
    if any(report.dosing.course == "long" for report in reports):
        return True
    if dosing.course == "short" or dosing.as_needed or settling.is_bedside:
        return False
    is_painkiller = "analgesic" in settling.kinds and "antiplatelet" not in settling.kinds
    return not (settling.is_course or is_painkiller) or (result.is_from_home and "antibiotic" not in settling.kinds)
