"""Which of a note's conditions a coder reports at all."""

from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.tense import Tense
from clin_assets.studies.extraction.coding.chart import Chart, Place


def reportable(mentions: list[Mention], chart: Chart) -> list[Mention]:
    """What the clinician assessed, and the lasting conditions and statuses of the patient's history."""
    last_denial = {one.concept[:3]: one.start for one in chart.reading.conditions if one.assertion == "absent"}
    standing = (one for one in mentions if one.assertion == "present" or _stands(one, last_denial, chart))
    return [one for one in standing if _counts(one, chart) and not _is_refuted_referral(one, last_denial, chart)]


def _counts(mention: Mention, chart: Chart) -> bool:
    code, place, sets = mention.concept, chart.place(mention), chart.sets
    if code in sets["bare"] or (code in sets["only if concluded"] and place > Place.ASSESSMENT):
        return False
    if chart.says("negligible", chart.around(mention, before=1)[0]) or _is_a_step(mention, chart):
        return False
    if code in sets["status"] and _is_yet_to_be(mention, chart):
        return False
    if code in sets["visit"]:
        is_planned = chart.note.tense(mention.start, mention.end) in (Tense.PLANNED, Tense.DISCUSSED)
        return not is_planned and (mention.section != "plan") and (place <= Place.COMPLAINT or not chart.is_concluded)
    if place <= Place.ASSESSMENT:
        return True
    is_slight = code in sets["symptom"] or code in sets["minor"]
    if not chart.is_concluded:
        is_aside = is_slight and place >= Place.EXAMINATION
        return not (is_aside and any(chart.place(other) < Place.EXAMINATION for other in chart.affirmed))
    if is_slight:
        # A complaint on arrival has been settled by the conclusion, unless that is in doubt.
        is_open = place in (Place.PROVISIONAL, Place.COMPLAINT) and not chart.is_settled
        return is_open or (mention.section == "hospital_course" and code not in sets["minor"])
    if place == Place.PROVISIONAL:
        return code not in sets["settled by the end"]
    if place == Place.EXAMINATION:
        return code in sets["seen on examination"]
    return place != Place.FINDINGS or code in sets["complication"]


def _stands(mention: Mention, last_denial: dict[str, int], chart: Chart) -> bool:
    """A possible condition is coded if it is still possible at the end."""
    place, denial = chart.place(mention), last_denial.get(mention.concept[:3])
    if chart.is_concluded:
        return place <= Place.ASSESSMENT or (place == Place.COURSE and denial is None)
    return denial is None or denial < mention.start


def _is_refuted_referral(mention: Mention, last_denial: dict[str, int], chart: Chart) -> bool:
    """Whether it is only what the patient was sent for, and the note goes on to deny it."""
    if last_denial.get(mention.concept[:3], -1) < mention.start or mention.concept in chart.sets["symptom"]:
        return False
    heading = chart.note.section_at(mention.start).heading
    is_reason = chart.place(mention) == Place.COMPLAINT and ("referral" in heading or "consult" in heading)
    if not (is_reason or chart.says("referral", chart.around(mention, before=5)[0])):
        return False
    denials = (one for one in chart.reading.conditions if one.assertion == "absent" and one.start > mention.start)
    return any(one.concept == mention.concept for one in denials)


def _is_a_step(mention: Mention, chart: Chart) -> bool:
    """Whether it stands in the account of an operation, past its title, and is no complication."""
    note, section = chart.note, chart.note.section_at(mention.start)
    if section.name != "procedures" or mention.concept in chart.sets["complication"]:
        return False
    title = note.sentence[min(note.token(section.body), len(note.words) - 1)]
    return note.sentence[note.token(mention.start)] != title


def _is_yet_to_be(mention: Mention, chart: Chart) -> bool:
    """A pacemaker that is planned, or is being put in, is no status."""
    tense = chart.note.tense(mention.start, mention.end)
    before, after = chart.around(mention, before=7, after=2)
    is_being_done = mention.section == "procedures" or chart.says("doing", f"{before} {after}")
    return tense == Tense.PLANNED or (is_being_done and tense in (Tense.UNSAID, Tense.NOW))
