"""The page that `extract` writes: each note beside its findings, with their evidence marked."""

from clin_assets.clinical.codes import display_code
from clin_assets.reports.pages import Span, by_note, marked, records, render
from clin_assets.studies.data import Data, Predictions

KINDS = {"diagnosis": "Diagnoses", "procedure": "Procedures", "medication": "Medications"}
OPEN_NOTES = 20
"""Later notes start folded, so that a long page opens quickly."""


def page(data: Data, predictions: Predictions, method: str) -> str:
    found = by_note(predictions.rows)
    status = {row["note_id"]: row for row in records(predictions.status)}
    notes = []
    for number, note in enumerate(records(data.items)):
        text, findings = note["text"] or "", found[note["note_id"]]
        for place, finding in enumerate(findings):
            finding["anchor"] = f"n{number}-{place}" if finding["start"] is not None else None
            finding["shown_code"] = finding["code"] and display_code(finding["system"], finding["code"])
        spans = [
            Span(int(row["start"]), int(row["end"]), row["kind"], row["name"] or "", row["anchor"])
            for row in findings
            if row["anchor"]
        ]
        notes.append(status[note["note_id"]] | {"text": marked(text, spans), "findings": findings})
    return render("extraction.html", notes=notes, method=method, kinds=KINDS, open_notes=OPEN_NOTES)
