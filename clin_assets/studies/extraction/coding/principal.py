"""The principal diagnosis: the condition that the note holds chiefly responsible for the encounter."""

import re
from collections.abc import Mapping, Sequence

from clin_assets.clinical.mentions import NOWHERE, Mention
from clin_assets.studies.extraction.coding.chart import ICD10, Chart, Place

_LABEL = re.compile(
    r"(?i)\b(?:(?P<first>primary|principal|principle|main)|secondary|other|additional|associated)"
    r"(?: (?:\w+ )?(?:diagnos[ei]s|dx|problems?)\b|(?=[ \t]*[:\n=-]))"
)


def principal(found: Mapping[str, Sequence[Mention]], chart: Chart) -> str | None:
    """The code that is labelled primary, or else is listed first; or the one that the tabular list puts before it."""
    if not found:
        return None
    first = min(found, key=lambda code: min(_rank(code, one, chart) for one in found[code]))
    if found[first][0].system != ICD10:
        return first
    before = chart.vocabulary.tabular_note("code first", first)
    ahead = [code for code in found if code in before and code in chart.sets["goes first"] and code != first]
    return min(ahead, key=lambda code: min(_rank(code, one, chart) for one in found[code]), default=first)


def _rank(code: str, mention: Mention, chart: Chart) -> tuple[object, ...]:
    is_barred = mention.system == ICD10 and code in chart.sets["never principal"]
    if mention.start == NOWHERE:
        return is_barred, len(Place)
    place, note = chart.place(mention), chart.note
    section, token = note.section_at(mention.start), note.token(mention.start)
    labels = list(_LABEL.finditer(note.plain, section.start, mention.start + 1)) if place <= Place.ASSESSMENT else []
    label = (0 if labels[-1]["first"] else 2) if labels else 1
    # With no conclusion, what the patient came for goes before the history that the note opens with.
    is_reason = place > Place.ASSESSMENT and chart.says("reason", chart.around(mention, before=8)[0])
    weight = (
        place if place <= Place.ASSESSMENT else Place.COURSE if is_reason or place == Place.PROVISIONAL else place + 1
    )
    is_background = note.tense(mention.start, mention.end).name in ("HISTORY", "REMOTE")
    is_symptom = mention.system == ICD10 and code in chart.sets["symptom"]
    item = note.sentence[token] if place <= Place.ASSESSMENT else 0
    is_first_in_item = mention.system == ICD10 and code in chart.sets["first in its item"]
    return is_barred, label == 2, weight, label, is_background, item, is_symptom, not is_first_in_item, mention.start
