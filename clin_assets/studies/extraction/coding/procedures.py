"""The procedures that were done in this encounter."""

from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.tense import Tense
from clin_assets.studies.extraction.coding.chart import Chart

_LONGEST_TITLE = 60
"""In tokens. A longer section under "Procedure" describes the operation, and its steps are not coded."""
_NEVER = (
    "past_medical_history",
    "past_surgical_history",
    "social_history",
    "family_history",
    "plan",
    "instructions",
    "medications",
    "admission_medications",
    "discharge_medications",
    "review_of_systems",
    "allergies",
    "anesthesia",
)


def done_here(chart: Chart) -> list[Mention]:
    """Where the note lists its procedures, those, and the ones that it says were done in the hospital course."""
    done = [one for one in chart.reading.procedures if one.assertion == "present" and _is_done(one, chart)]
    listed = [one for one in done if _is_listed(one, chart)]
    has_list = any(section.name == "procedures" for section in chart.note.sections)
    told = [one for one in done if one not in listed and _is_told(one, has_list, chart)]
    # A listed procedure is told again in other words, which are often vaguer.
    found = {one.concept: one for one in [*told, *listed][::-1] if one in listed or not _repeats(one, listed)}
    return [one for code, one in found.items() if not any(other != code and other.startswith(code) for other in found)]


def _is_done(mention: Mention, chart: Chart) -> bool:
    tense = chart.note.tense(mention.start, mention.end)
    if mention.section in _NEVER or tense == Tense.PLANNED:
        return False
    before, after = chart.around(mention, before=6, after=3)
    if chart.says("not done here", f"{before} _ {after}"):
        return False
    # A discharge summary says "status post" of what was done during the stay, but then gives it no year.
    is_of_stay = mention.section == "procedures" or (mention.section == "hospital_course" and "underwent" in before)
    return tense in (Tense.UNSAID, Tense.NOW, Tense.RESOLVED) or (
        is_of_stay and tense != Tense.HISTORY and _is_listed(mention, chart)
    )


def _is_listed(mention: Mention, chart: Chart) -> bool:
    note, section = chart.note, chart.note.section_at(mention.start)
    is_short = note.token(section.end) - note.token(section.body) <= _LONGEST_TITLE
    items = len(set(note.sentence[note.token(section.body) : note.token(section.end)].tolist()))
    is_list = note.token(section.end) - note.token(section.body) <= 15 * items and not chart.says(
        "narrative", " ".join(chart.around(mention))
    )
    return section.name == "procedures" and (is_short or is_list) and not chart.says("description", section.heading)


def _is_told(mention: Mention, has_list: bool, chart: Chart) -> bool:
    """Outside a list, a procedure needs a name of its own, and not only the words of a code's title."""
    if mention.score < 0.93 and not any(
        chart.reading.terms.operative[chart.reading.terms.slots(mention.start, mention.end)]
    ):
        return False
    if has_list:
        return mention.section == "hospital_course"
    if mention.section in ("history_of_present_illness", "chief_complaint", "diagnoses", "assessment", "physical_exam"):
        return (
            chart.says("done", " ".join(chart.around(mention, before=6, after=4)))
            and mention.section != "history_of_present_illness"
        )
    return True


def _repeats(mention: Mention, listed: list[Mention]) -> bool:
    return any(
        (one.concept[:2] == mention.concept[:2] and one.concept[3:4] in (mention.concept[3:4], ""))
        or one.concept[:3] == mention.concept[:3]
        for one in listed
    )
