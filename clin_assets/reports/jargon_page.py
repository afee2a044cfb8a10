"""The page that `jargon` writes, for a patient: the terms that matter, what they mean, and where the note has them."""

import re
from itertools import groupby
from typing import Any

from clin_assets.clinical.abbreviations import Abbreviations
from clin_assets.clinical.note import Note
from clin_assets.reports.pages import Span, by_note, marked, records, render
from clin_assets.studies.data import Data, Predictions

OPEN_NOTES = 20
"""Later notes start folded, so that a long page opens quickly."""
CAVEATS = {
    "possible": "not certain",
    "hypothetical": "only planned or considered",
    "absent": "the note says no",
    "family": "about a relative",
    "allergy": "an allergy",
    None: "not found in the note",
}
"""What a reader must know before taking a term for a fact about themselves."""

_ABBREVIATIONS = Abbreviations({})
_OPENING = re.compile(r"(.{120,}?[.!?])\s+(?=[A-Z].{60})(.*)", re.DOTALL)


def page(data: Data, predictions: Predictions, method: str) -> str:
    found = by_note(predictions.rows)
    status = {row["note_id"]: row for row in records(predictions.status)}
    notes = []
    for number, item in enumerate(records(data.items)):
        note = Note(item["text"] or "")
        terms = [_shown(row, note, f"n{number}-{place}") for place, row in enumerate(found[item["note_id"]])]
        groups = [list(group) for _, group in groupby(terms, lambda term: term["rank"].partition(".")[0])]
        spans = [
            Span(term["start"], term["end"], "medication" if term["tied"] else "", term["opening"], term["anchor"])
            for term in terms
            if term["anchor"]
        ]
        notes.append(status[item["note_id"]] | {"text": marked(note.text, spans), "groups": groups})
    defined = predictions.rows["definition"].notna().any()
    return render("jargon.html", notes=notes, method=method, defined=defined, open_notes=OPEN_NOTES)


def _shown(row: dict[str, Any], note: Note, anchor: str) -> dict[str, Any]:
    placed, tied = row["start"] is not None, "." in row["rank"]
    long = _OPENING.match(definition := row["definition"] or "")
    opening, rest = long.groups() if long else (definition, "")
    return row | {
        "tied": tied,
        "in_full": full if (full := _ABBREVIATIONS.expand(row["term"])) != row["term"] else "",
        "anchor": anchor if placed else "",
        "caveat": CAVEATS.get(note.assertion(row["start"], row["end"], drug=tied) if placed else None),
        "opening": opening,
        "rest": rest,
    }
