"""The principal diagnosis: the condition that the note holds chiefly responsible for the encounter."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from clin_assets.clinical.mentions import NOWHERE, Mention
from clin_assets.clinical.tense import Tense
from clin_assets.studies.extraction.coding.chart import ICD10, Chart, Place

_LABEL = re.compile(
    r"(?i)\b(?:(?P<primary>primary|principal|principle|main)|secondary|other|additional|associated)"
    r"(?: (?:\w+ )?(?:diagnos[ei]s|dx|problems?)\b|(?=[ \t]*[:\n=-]))"
)


class Rank(NamedTuple):
    """The least wins, so each flag is something that speaks against a mention."""

    is_barred: bool
    """The guidelines never put such a code first."""
    is_secondary: bool = False
    weight: int = 2 * len(Place)
    is_unlabelled: bool = True
    is_background: bool = False
    item: int = 0
    is_symptom: bool = False
    yields_in_item: bool = True
    """In "pyelonephritis with sepsis", the sepsis comes first."""
    is_not_the_reason: bool = True
    """In "a man with gout, admitted with cellulitis", the cellulitis does."""
    start: int = 0


def principal(found: Mapping[str, Sequence[Mention]], chart: Chart) -> str | None:
    """The code that is labelled primary, or else is listed first; or one that the tabular list puts before that."""
    concluding = (section for section in chart.note.sections if section.name in ("diagnoses", "assessment"))
    labels = [
        label for section in concluding for label in _LABEL.finditer(chart.note.plain, section.start, section.end)
    ]
    ranks = {code: min(_ranks(code, mentions, labels, chart)) for code, mentions in found.items()}
    first = min(ranks, key=ranks.__getitem__, default=None)
    if not first or found[first][0].system != ICD10:
        return first
    before = chart.vocabulary.tabular_note("code first", first)
    ahead = [code for code in found if code != first and code in before and code in chart.sets["goes first"]]
    return min(ahead, key=ranks.__getitem__, default=first)


def _ranks(code: str, mentions: Sequence[Mention], labels: Sequence[re.Match[str]], chart: Chart) -> Iterator[Rank]:
    sets = ("never principal", "symptom", "first in its item")
    is_barred, is_symptom, leads_item = (mentions[0].system == ICD10 and code in chart.sets[name] for name in sets)
    note = chart.note
    for mention in mentions:
        if mention.start == NOWHERE:
            yield Rank(is_barred)
            continue
        place, earlier = chart.place(mention), bisect_right(labels, mention.start, key=re.Match.start)
        label = labels[earlier - 1] if earlier else None
        if label and label.start() < note.section_at(mention.start).start:
            label = None
        is_reason = place == Place.PROVISIONAL or chart.says("reason", chart.around(mention, before=8)[0])
        yield Rank(
            is_barred=is_barred,
            is_secondary=bool(label and not label["primary"]),
            weight=_weight(place, is_reason),
            is_unlabelled=not label,
            is_background=note.tense(mention.start, mention.end) in (Tense.HISTORY, Tense.REMOTE),
            item=note.sentence.item(note.token(mention.start)) if place <= Place.ASSESSMENT else 0,
            is_symptom=is_symptom,
            yields_in_item=not leads_item,
            is_not_the_reason=not is_reason,
            start=mention.start,
        )


def _weight(place: Place, is_reason: bool) -> int:
    """After the conclusion comes what the patient came for, and only then the rest of the note."""
    if place <= Place.ASSESSMENT:
        return place
    return Place.COURSE if is_reason else len(Place) + place
