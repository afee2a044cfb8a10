"""What each mention reports of its drug, given where it stands and what kind of note this is.

The same words mean different things. "Was given Augmentin" is a dose in a hospital course, an earlier course in a
clinic's history, and a prescription in its plan. So a mention's actions become events, which mean the same anywhere:

named                          nothing is said
on, took                       the patient is, or once was, on it: weak evidence
home, listed                   it was taken before this encounter
give                           it was given in this encounter
start, switch to, change       it was begun or adjusted in this encounter
use, continue, resume          it goes on
prescribe, discharge           the patient leaves with it
stop, switch, finish, past     it has ended
allergy
avoid, consider, supposed, culture, denied, family     it is not taken
"""

from collections.abc import Sequence
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

from clin_assets.clinical.drugs import Drugs
from clin_assets.clinical.medications.context import Named
from clin_assets.clinical.medications.dosing import Dosing
from clin_assets.clinical.note import Note
from clin_assets.clinical.sections import Section
from clin_assets.clinical.tense import BEFORE_NOW, YEARS
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Phrases, phrase_key, places_in

HISTORY = ("history_of_present_illness", "past_medical_history", "past_surgical_history", "social_history")
HOME_LISTS = ("medications", "admission_medications")
PLANS = ("assessment", "plan", "instructions", "warnings")
PARENTERAL = ("intravenous", "intramuscular", "intracoronary", "epidural", "intra-articular", "intrathecal")

_STAY_SECTIONS = frozenset({"hospital_course", "discharge_medications", "admission_medications"})
_OF_THE_STAY = ("hospital_course", "none")
_OF_A_WARD = frozenset({"bolus", "load", "push", "drip", "gtt"})
_SLIDING_SCALE = frozenset({"sliding", "iss", "ssi", "riss", "hiss"})
_NEARBY = 25
"""How many words on each side of a name, within its sentence, may say when and where."""


class Report(NamedTuple):
    """What one mention says of one ingredient."""

    named: Named
    dosing: Dosing
    section: str
    kinds: frozenset[str]
    """The ingredient and its classes."""
    is_here: bool
    """It tells of the hospital, or of today."""
    is_earlier: bool
    """It tells of a time before this encounter."""
    is_past_tense: bool
    is_bedside: bool
    """The drug, or its route, is one that a patient seldom leaves on."""
    is_course: bool
    """The drug is mostly taken for a short time."""

    @property
    def is_history(self) -> bool:
        return self.section in HISTORY and not self.is_here


class Encounter:
    """A note's reports by ingredient, and what kind of note it is."""

    def __init__(self, note: Note, found: Sequence[tuple[Named, str, Dosing]], drugs: Drugs) -> None:
        self._note, self._known = note, note.lists.words("drug_cues")
        self._sections = {section.name for section in note.sections}
        courses = (section.body for section in note.sections if section.name == "hospital_course")
        self.course = note.token(next(courses, len(note.text)))
        """The token at which the hospital course begins."""
        self._arrivals: dict[Section, int] = {}
        self.reports: dict[str, list[Report]] = {}
        for named, name, dosing in found:
            kinds = frozenset({name, *drugs.classes(name)})
            self.reports.setdefault(name, []).append(self._report(named, dosing, kinds))
        self._lists = {report.section for reports in self.reports.values() for report in reports}
        self.has_current_list = "medications" in self._lists

    @cached_property
    def is_procedure(self) -> bool:
        has_signs = not self._sections.isdisjoint(("procedures", "anesthesia")) or self._says("procedure")
        return has_signs and self._sections.isdisjoint(_STAY_SECTIONS)

    @cached_property
    def is_stay(self) -> bool:
        """Whether the note tells of a stay that has ended."""
        return not self._sections.isdisjoint(_STAY_SECTIONS) or (not self.is_procedure and self._says("stay"))

    @cached_property
    def has_discharge_list(self) -> bool:
        note = self._note
        bodies = (note.token(section.body) for section in note.sections if section.name == "discharge_medications")
        return "discharge_medications" in self._lists or any("none" in note.words[at : at + 2] for at in bodies)

    @cached_property
    def keeps_home_drugs(self) -> bool:
        """Whether the note says that the drugs of home go on, so that its discharge list need not repeat them."""
        return self._says("home goes on")

    def _says(self, head: str, words: Sequence[str] | None = None) -> bool:
        return any(_phrases(self._note.lists, head).find(self._note.tokens.lower if words is None else words))

    def _report(self, named: Named, dosing: Dosing, kinds: frozenset[str]) -> Report:
        note, known, drug = self._note, self._known, named.drug
        start, end = note.starts[drug.first], note.ends[drug.stop - 1]
        first, stop = note.sentence_around(drug.first)
        before = note.words[max(first, drug.first - _NEARBY) : drug.first]
        words = before + note.words[drug.first : min(stop, drug.stop + _NEARBY)]
        section = note.section_at(start)

        is_course = not known["course class"].isdisjoint(kinds) and known["not course"].isdisjoint(kinds)
        is_course |= dosing.course == "short"
        is_treatment = "give" in named.actions or ("treated" in named.actions and is_course)
        # "S/p amiodarone bolus" tells of this stay, though "s/p" as a rule tells of an earlier time.
        is_treatment &= _OF_A_WARD.isdisjoint(note.words[drug.stop : drug.stop + 1])
        has_year = any(word == "in" and year in YEARS for word, year in pairwise(words))
        is_dated = has_year or self._says("earlier", words) or (is_treatment and note.tense(start, end) in BEFORE_NOW)
        is_ordered = not {"give", "start"}.isdisjoint(named.actions) and not is_dated
        is_here = not known["here"].isdisjoint(words) or (is_ordered and self._arrival(section) < drug.first)
        is_here = is_here and not self._says("not here", words)
        is_bedside = not known["bedside"].isdisjoint(kinds) and known["not bedside"].isdisjoint(kinds)
        is_bedside &= note.words[drug.first] not in known["for home"]
        is_past_tense = not known["past tense"].isdisjoint(words) and known["present tense"].isdisjoint(words)
        if section.name == "hospital_course" and is_past_tense and not dosing.course:
            is_bedside |= not (known["ward prophylaxis"].isdisjoint(kinds) or known["preventing"].isdisjoint(words))
        if "insulin" in kinds and (is_here or (self.is_stay and section.name in _OF_THE_STAY)):
            is_bedside |= not _SLIDING_SCALE.isdisjoint(before[-3:] + note.words[drug.first : drug.stop + 1])
        return Report(
            named=named,
            dosing=dosing,
            section=self._section(section, named, dosing, before),
            kinds=kinds,
            is_here=is_here,
            is_earlier=is_dated and not is_here and section.name != "hospital_course",
            is_past_tense=is_past_tense,
            is_bedside=dosing.route in PARENTERAL or (is_bedside and dosing.route not in ("oral", "transdermal")),
            is_course=is_course,
        )

    def _arrival(self, section: Section) -> int:
        """The token at which the present illness reaches the hospital, or else the end of the note."""
        if section not in self._arrivals:
            first = self._note.token(section.body)
            words = self._note.words[first : self._note.token(section.end)] if section.name == HISTORY[0] else []
            place = next(places_in(self._known["arrival"], words), None)
            self._arrivals[section] = len(self._note.words) if place is None else first + place
        return self._arrivals[section]

    def _section(self, section: Section, named: Named, dosing: Dosing, before: Sequence[str]) -> str:
        """A section's name, put right where its heading misleads."""
        name = section.name
        if name == "medications" and "discharge_medications" not in self._sections and named.drug.first > self.course:
            name = name if "home" in section.heading or "outpatient" in section.heading else "discharge_medications"
        # The story may run on under the heading of the discharge list: "She was initially begun on vancomycin."
        is_story = not {"was", "had", "received"}.isdisjoint(before) and not dosing.is_scheduled
        is_story &= not {"give", "start", "on"}.isdisjoint(named.actions)
        return "hospital_course" if is_story and name == "discharge_medications" else name

    def events(self, report: Report) -> list[str]:
        actions = [action for action in report.named.actions if not _is_void(action, report)]
        actions = sorted(("home" if action == "own" else action for action in actions), key=lambda one: one != "home")
        events = [self._event(action, report) for action in actions]
        if not events and self._is_in_acute_care(report):
            return ["past" if report.is_earlier else "give"]
        opening = events[0] if events else None
        if report.section in HOME_LISTS and opening not in ("allergy", "avoid", "denied", "past", "consider"):
            # A procedure's "Medications" are those given for it.
            is_dose = (
                report.is_bedside or report.dosing.amounts or "give" in events
            ) and not report.dosing.is_scheduled
            if (is_dose and self.is_procedure) or (opening == "give" and report.is_here):
                return ["give"]
            return ["listed", *(event for event in events if event not in ("give", "on", "use", "home"))]
        return events or [self._unsaid(report)]

    def _unsaid(self, report: Report) -> str:
        if self._is_in_procedure(report):
            return self._giving(report)
        if report.is_earlier:
            return "past"
        if report.is_history and report.is_past_tense and self.has_current_list:
            return "took"
        if report.dosing.is_scheduled:
            return "use"
        return "give" if report.is_here and report.is_past_tense and report.section in HISTORY else "named"

    def _is_in_acute_care(self, report: Report) -> bool:
        """As in "ED course: Toradol 15, Zofran 4"."""
        note, first = self._note, report.named.drug.first
        if report.dosing.as_needed or report.dosing.is_scheduled or report.section in PLANS:
            return False
        if note.section_at(note.starts[first]).heading in self._known["acute care"]:
            return True
        opening, closing = note.sentence_around(first)
        before = note.words[max(opening, first - _NEARBY) : first]
        if self._known["acute place"].isdisjoint(before) or not self._says("acute care", before):
            return False
        return self._known["hearsay"].isdisjoint(before + note.words[first : min(closing, first + _NEARBY)])

    def _event(self, action: str, report: Report) -> str:
        if action == "treated":
            # "Hypertension treated with lisinopril" goes on, and "pneumonia treated with Levaquin" does not.
            is_over = report.is_course or report.is_bedside or report.is_earlier or report.is_here
            action = "give" if is_over or report.section == "hospital_course" else "on"
        if action == "respond":
            action = (
                "on" if report.is_history and not (report.is_course or report.is_earlier or self.is_stay) else "give"
            )
        if action == "give":
            return self._giving(report)
        if action == "culture" and "antimicrobial" not in report.kinds:
            return "past"  # "atrial flutter resistant to diltiazem"
        if action == "advise":
            return "consider" if report.is_history else "start"
        if action == "finish":
            return "finish" if (self.is_stay or report.is_here) and not report.is_history else "stop"
        if action in ("start", "switch to", "prescribe", "discharge") and report.is_history:
            if not report.is_course:
                return "home"
            return "past" if report.is_earlier else "took"
        if action == "start" and report.is_earlier and report.section == "none":
            return "home"  # "Started Bactrim 6 days ago."
        if action == "home" and (
            report.is_earlier or (report.is_history and report.is_past_tense and not self.is_stay)
        ):
            return "past" if report.is_earlier else "took"
        is_of_ward = report.is_bedside or (report.is_course and report.section == "hospital_course")
        if action == "home" and is_of_ward and report.section not in HISTORY + HOME_LISTS:
            return "on"  # "He was on IV Rocephin."
        if action == "on" and report.is_earlier and (report.is_course or report.is_past_tense):
            return "past"
        if action in ("use", "on", "start", "change", "continue") and self._is_in_procedure(report):
            return "give"
        return action

    def _giving(self, report: Report) -> str:
        if report.is_earlier:
            return "past"
        if report.is_history and not report.is_bedside:
            return "took"
        is_planned = report.section in PLANS and not report.is_here and not self.is_procedure
        return (
            "start"
            if (report.dosing.is_scheduled or is_planned) and not (report.is_bedside or self.is_stay)
            else "give"
        )

    def _is_in_procedure(self, report: Report) -> bool:
        if report.section == "anesthesia":
            return True
        if report.dosing.is_scheduled or report.section in HISTORY + PLANS or not self.is_procedure:
            return False
        return report.is_bedside or report.section not in ("chief_complaint", "diagnoses")


@cache
def _phrases(lists: Lists, head: str) -> Phrases[bool]:
    return Phrases(dict.fromkeys(map(phrase_key, lists.words("drug_cues")[head]), True))


def _is_void(action: str, report: Report) -> bool:
    actions = report.named.actions
    if action == "advise" and actions[-1] == "stop":
        return True  # "Premarin, advised to discontinue"
    if action == "give" and actions[0] == "allergy":
        return True  # "a reaction to Keflex, which was used for cellulitis"
    if action in ("give", "start", "advise", "prescribe"):
        return actions[-1] in ("consider", "avoid")  # "Treatment with thalidomide was considered."
    if action == "own":
        return report.is_bedside or "start" in actions or "antimicrobial" in report.kinds  # "her heparin drip"
    # "If it hurts, Tylenol every 6 hours" is a prescription.
    return action == "supposed" and (report.dosing.is_scheduled or bool(report.dosing.amounts))
