"""An ingredient's status at the end of an encounter, from all that a note says is done with it.

A list of discharge medications has the last word. Otherwise the actions are played in the order in which they
happened, which is the note's own, except that the drugs of home come before the hospital course.
"""

from collections.abc import Sequence
from typing import NamedTuple

IN_USE = ("taking", "given")
"""The statuses of a drug that the patient has had in this encounter, and not given up."""

NOT_TAKEN = frozenset({"avoid", "consider", "supposed", "culture", "denied", "family"})
_ENDS = frozenset({"stop", "switch", "finish"})
_HISTORY = ("history_of_present_illness", "past_medical_history", "past_surgical_history", "social_history")
_HOME_LISTS = ("medications", "admission_medications")
_PLANS = ("assessment", "plan", "instructions")


class Encounter(NamedTuple):
    """What kind of note this is."""

    is_stay: bool
    """It tells of a stay that has ended."""
    is_procedure: bool
    has_current_list: bool
    has_discharge_list: bool
    omits_home_drugs: bool
    """Its discharge list is not the whole of what the patient takes."""
    course: int
    """Where its hospital course begins."""


class Report(NamedTuple):
    """What one mention says of its drug."""

    start: int
    section: str
    actions: Sequence[str]
    is_earlier: bool
    """Its sentence tells of a time before this encounter."""
    is_past_tense: bool
    is_here: bool
    """Its sentence speaks of the hospital, or of today."""
    is_bedside: bool
    """The drug, or its route, is one that a patient seldom leaves on."""
    is_course: bool
    """The drug is mostly taken for a short time."""
    kinds: frozenset[str]
    """The ingredient and its classes."""
    is_oral: bool
    is_scheduled: bool
    """It has a frequency, or is to be taken as needed."""
    is_dosed: bool


class Outcome(NamedTuple):
    status: str
    report: int
    """The report that settles it."""
    is_from_home: bool = False


def events(report: Report, encounter: Encounter) -> list[str]:
    """The actions as they count in their section and at their time. A mention with none is `named`."""
    actions = ["home" if action == "own" else action for action in report.actions if not _is_void(action, report)]
    found = [_event(action, report, encounter) for action in sorted(actions, key=lambda one: one != "home")]
    if report.section in _HOME_LISTS and not {"allergy", "avoid", "denied", "past", "consider"} & set(found[:1]):
        is_given = (
            encounter.is_procedure
            and (report.is_bedside or report.is_dosed or "give" in found)
            and not report.is_scheduled
        )
        if is_given or (found[:1] == ["give"] and report.is_here):
            return ["give"]
        return ["listed", *(event for event in found if event not in ("give", "on", "use", "home"))]
    if found:
        return found
    if _is_in_procedure(report, encounter):
        return [_event("give", report, encounter)]
    if report.is_earlier:
        return ["past"]
    if report.section in _HISTORY and report.is_past_tense and not report.is_here and encounter.has_current_list:
        return ["took"]
    return ["use" if report.is_scheduled else "named"]


def _is_in_procedure(report: Report, encounter: Encounter) -> bool:
    if report.section == "anesthesia":
        return True
    if not encounter.is_procedure or report.is_scheduled or report.section in _HISTORY + _PLANS:
        return False
    return report.is_bedside or report.section not in ("chief_complaint", "diagnoses")


def _is_void(action: str, report: Report) -> bool:
    """ "Her heparin drip" is no drug of home, and "if it hurts, Tylenol every 6 hours" is a prescription."""
    if action in ("give", "start") and report.actions[-1] in ("consider", "avoid"):
        return True  # "treatment with thalidomide was considered"
    if action == "own":
        return report.is_bedside or "start" in report.actions or "antimicrobial" in report.kinds
    return action == "supposed" and (report.is_scheduled or report.is_dosed)


def _event(action: str, report: Report, encounter: Encounter) -> str:
    in_history = report.section in _HISTORY and not report.is_here
    if action == "treated":
        # "Hypertension treated with lisinopril" goes on, and "pneumonia treated with Levaquin" does not.
        is_over = report.is_course or report.is_bedside or report.is_earlier or report.is_here
        action = "give" if is_over or report.section == "hospital_course" else "on"
    if action == "give":
        if report.is_earlier or (in_history and not encounter.is_stay and not report.is_bedside):
            return "took" if not report.is_earlier else "past"
        is_to_take = report.is_scheduled or (report.section in _PLANS and not encounter.is_procedure)
        return "start" if is_to_take and not report.is_bedside and not encounter.is_stay else "give"
    if action == "advise":
        return "consider" if in_history else "start"
    if action in ("start", "switch to", "prescribe", "discharge") and in_history:
        return "past" if report.is_earlier and report.is_course else "took" if report.is_course else "home"
    if action == "home" and in_history and report.is_past_tense and not encounter.is_stay and not report.is_earlier:
        return "took"
    if action in ("home", "on") and report.is_earlier:
        return "past" if action == "home" or report.is_course or report.is_past_tense else "on"
    if action == "finish":
        return "stop" if in_history or not (encounter.is_stay or report.is_here) else "finish"
    if action in ("use", "on", "start", "change", "continue") and _is_in_procedure(report, encounter):
        return "give"
    return action


def outcome(reports: Sequence[Report], encounter: Encounter) -> Outcome:
    told = [events(report, encounter) for report in reports]
    played = _played(reports, told, encounter)
    listed = [number for number, report in enumerate(reports) if report.section == "discharge_medications"]
    for number in listed:
        if told[number][0] in ("stop", "switch", "avoid") and told[number][-1] != "resume":
            return Outcome("stopped" if told[number][0] != "avoid" or played.is_from_home else "not_taken", number)
        if told[number][-1] not in NOT_TAKEN | _ENDS | {"allergy", "past"}:
            return Outcome("taking", number, played.is_from_home)
    allergies = [number for number, found in enumerate(told) if "allergy" in found]
    if allergies and (played.status not in IN_USE or told[played.report][-1] in ("named", "on", "allergy")):
        return Outcome("allergy", allergies[0])
    return played


def _played(reports: Sequence[Report], told: Sequence[Sequence[str]], encounter: Encounter) -> Outcome:
    def when(number: int) -> int:
        report = reports[number]
        return min(report.start, encounter.course) if report.section in _HOME_LISTS else report.start

    state, settled, is_home = "", 0, False
    for number in sorted(range(len(reports)), key=when):
        for place, event in enumerate(told[number]):
            in_history = reports[number].section in _HISTORY and not reports[number].is_here
            is_home |= event in ("home", "listed", "resume") or (event in ("on", "use") and in_history)
            is_home |= (
                event == "use" and not state and "use" in reports[number].actions and not reports[number].is_bedside
            )
            if changed := _after(state, event, is_home, follows=place > 0):
                state, settled = changed, number
    return Outcome(_status(state, reports[settled], is_home, encounter), settled, is_home)


def _after(state: str, event: str, is_home: bool, follows: bool) -> str | None:
    """The state that an event leads to, or None where it is too weak to change what is known.

    `follows` says that the event is not the first of its mention, as in "was on Prozac, which did not help".
    """
    is_unsure = state in ("", "named", "not taken")
    if event == "named":
        return None if state else "named"
    if event in NOT_TAKEN or event == "allergy":
        if event == "avoid" and state in ("home", "listed", "on", "continued"):
            return "stopped"
        return "not taken" if state in ("", "named") or (follows and state == "started" and event == "avoid") else None
    if event in ("on", "took"):
        return event if is_unsure else None
    if event == "home":
        return "home" if is_unsure or state in ("on", "took", "past") else None
    if event == "past":
        return "past" if is_unsure or follows or state in ("on", "took") else None
    if event == "give":
        return "given" if not is_home and state not in ("continued", "prescribed", "started") else None
    if event in _ENDS:
        return "given" if not is_home and (state in ("given", "started") or event == "finish") else "stopped"
    if event in ("prescribe", "discharge"):
        return "prescribed"
    if event == "listed":
        return "listed"
    if event in ("start", "switch to", "change") and not is_home:
        return None if state == "prescribed" else "started"
    return None if state == "prescribed" else "continued"


def _status(state: str, report: Report, is_home: bool, encounter: Encounter) -> str:
    if state in ("not taken", "past"):
        return "not_taken" if state == "not taken" else "stopped"
    if state == "stopped":
        return "given" if report.is_bedside and not is_home and encounter.is_stay else "stopped"
    if state == "given":
        is_of_encounter = encounter.is_stay or report.is_bedside or report.is_here
        is_of_encounter |= "antimicrobial" in report.kinds and report.section not in _HISTORY
        has_ended = not _ENDS.isdisjoint(report.actions)
        return "stopped" if has_ended and not is_of_encounter else "given"
    if state == "took":
        is_over = encounter.has_current_list or report.is_course or "home" not in report.actions
        return "stopped" if is_over else "taking"
    if state == "prescribed":
        return "taking"
    if encounter.has_discharge_list:
        if is_home:
            return "taking" if encounter.omits_home_drugs or state == "continued" else "stopped"
        return "taking" if report.section in _PLANS and state != "named" else "given"
    if is_home or (report.section in _PLANS and state != "named"):
        return "taking"
    is_brief = (report.is_course and "switch to" not in report.actions) or (
        state == "named" and report.section == "hospital_course"
    )
    is_over = encounter.is_stay and is_brief and not (report.is_oral or report.is_scheduled)
    return "given" if report.is_bedside or is_over else "taking"
