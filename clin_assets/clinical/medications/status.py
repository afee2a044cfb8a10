"""An ingredient's status at the end of an encounter.

A list of discharge medications has the last word. Otherwise the events are played in the order in which they happened,
which is the note's own, except that the lists of home come before the hospital course.
"""

from collections.abc import Sequence
from typing import NamedTuple

from clin_assets.clinical.medications.reports import HISTORY, HOME_LISTS, PLANS, Encounter, Report

IN_USE = ("taking", "given")
"""The statuses of a drug that the patient has had in this encounter, and that no one has told them to give up."""
NOT_TAKEN = frozenset({"avoid", "consider", "supposed", "culture", "denied", "family"})
ENDS = frozenset({"stop", "switch", "finish"})

_UNSURE = ("", "named", "not taken")
"""The states that even weak evidence changes."""


class Outcome(NamedTuple):
    status: str
    report: int
    """The number of the report that settles it."""
    is_from_home: bool = False


def outcome(reports: Sequence[Report], events: Sequence[Sequence[str]], encounter: Encounter) -> Outcome:
    """`events` holds those of each report."""
    played = _played(reports, events, encounter)
    for number, (report, own) in enumerate(zip(reports, events, strict=True)):
        if report.section != "discharge_medications":
            continue
        if own[0] == "avoid" and not played.is_from_home:
            return Outcome("not_taken", number)
        if own[0] in ("stop", "switch", "avoid") and own[-1] != "resume":
            return Outcome("stopped", number)
        if own[-1] not in NOT_TAKEN | ENDS | {"allergy", "past"}:
            return Outcome("taking", number, played.is_from_home)
    allergy = next((number for number, own in enumerate(events) if "allergy" in own), None)
    is_taken = played.status in IN_USE and events[played.report][-1] not in ("named", "on", "allergy")
    return played if allergy is None or is_taken else Outcome("allergy", allergy)


def _played(reports: Sequence[Report], events: Sequence[Sequence[str]], encounter: Encounter) -> Outcome:
    def when(number: int) -> int:
        first = reports[number].named.drug.first
        return min(first, encounter.course) if reports[number].section in HOME_LISTS else first

    state, settled, is_from_home = "", 0, False
    for number in sorted(range(len(reports)), key=when):
        report = reports[number]
        for place, event in enumerate(events[number]):
            is_from_home |= _shows_home(event, report, is_first=not state)
            if changed := _after(state, event, report, is_from_home, follows=place > 0):
                state, settled = changed, number
    return Outcome(_status(state, reports[settled], is_from_home, encounter), settled, is_from_home)


def _shows_home(event: str, report: Report, is_first: bool) -> bool:
    """Whether an event shows that the drug was taken before this encounter."""
    opens_with_use = event == "use" and is_first and "use" in report.named.actions and not report.is_bedside
    return event in ("home", "listed", "resume") or (event in ("on", "use") and report.is_history) or opens_with_use


def _after(state: str, event: str, report: Report, is_from_home: bool, follows: bool) -> str | None:
    """The state that an event leads to, or None where it is too weak to change what is known.

    `follows` says that the event is not the first of its mention, as in "was on Prozac, which did not help".
    """
    if event == "named":
        if state == "given" and report.section == "plan" and not report.is_bedside:
            return "continued"
        return None if state else "named"
    if event == "avoid" and state in ("home", "listed", "on", "continued"):
        return "stopped"
    if event in NOT_TAKEN or event == "allergy":
        return "not taken" if state in ("", "named") else None
    if event in ("on", "took"):
        return event if state in _UNSURE else None
    if event == "home":
        return "home" if state in (*_UNSURE, "on", "took", "past") else None
    if event == "past":
        return "past" if follows or state in (*_UNSURE, "on", "took") else None
    if event == "give":
        return None if is_from_home or state in ("continued", "prescribed", "started") else "given"
    if event in ENDS:
        return "given" if not is_from_home and (state in ("given", "started") or event == "finish") else "stopped"
    if event in ("prescribe", "discharge"):
        return "prescribed"
    if event == "listed":
        return "listed"
    if state == "prescribed":
        return None
    return "started" if event in ("start", "switch to", "change") and not is_from_home else "continued"


def _status(state: str, report: Report, is_from_home: bool, encounter: Encounter) -> str:
    """The status for a final state, and the report that led to it."""
    actions = report.named.actions
    if state == "not taken":
        return "not_taken"
    if state == "past":
        return "stopped"
    if state == "prescribed":
        return "taking"
    if state == "stopped":
        return "given" if report.is_bedside and not (is_from_home or report.is_history) else "stopped"
    if state == "given":
        is_of_encounter = encounter.is_stay or report.is_bedside or report.is_here
        is_of_encounter |= "antimicrobial" in report.kinds and report.section not in HISTORY
        return "given" if is_of_encounter or ENDS.isdisjoint(actions) else "stopped"
    if state == "took":
        return "stopped" if encounter.has_current_list or report.is_course or "home" not in actions else "taking"
    return _status_if_never_stopped(state, report, is_from_home, encounter)


def _status_if_never_stopped(state: str, report: Report, is_from_home: bool, encounter: Encounter) -> str:
    is_planned = report.section in PLANS and state != "named"
    if encounter.has_discharge_list:
        if is_from_home:
            return "taking" if state == "continued" or encounter.keeps_home_drugs else "stopped"
        return "taking" if is_planned else "given"
    if is_from_home or is_planned:
        return "taking"
    is_course = report.is_course and "switch to" not in report.named.actions
    is_brief = is_course or (state == "named" and report.section == "hospital_course")
    can_go_home = report.dosing.route == "oral" or report.dosing.is_scheduled
    return "given" if report.is_bedside or (is_brief and not can_go_home and encounter.is_stay) else "taking"
