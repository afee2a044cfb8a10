"""The page that `extract` writes: notes to search and to filter by code or drug, each beside its findings."""

import pandas as pd

from clin_assets.clinical.codes import display_code
from clin_assets.reports.pages import packed, render
from clin_assets.studies.data import Data, Predictions

NOTE_COLUMNS = ("note_id", "patient_id", "date", "text", "status", "reason")
EVIDENCE_COLUMNS = ("note_id", "name", "mention", "start", "end")
FINDING_COLUMNS = (*EVIDENCE_COLUMNS, "kind", "system", "code", "section", "assertion", "score", "principal")
MEDICATION_COLUMNS = (*EVIDENCE_COLUMNS, "status", "dose", "unit", "route", "frequency", "as_needed", "drug_class")


def page(data: Data, predictions: Predictions, method: str) -> str:
    items = data.items.reindex(columns=["note_id", "patient_id", "date", "text"]).astype("str")
    notes = predictions.status[["note_id", "status", "reason"]].merge(items, how="left")
    rows = predictions.rows
    written = [
        display_code(system, code) if isinstance(code, str) else None
        for system, code in zip(rows["system"], rows["code"], strict=True)
    ]
    content = {
        "notes": packed(notes, NOTE_COLUMNS),
        "findings": packed(rows.assign(code=written, score=rows["score"].round(2)), FINDING_COLUMNS),
        "medications": packed(predictions.extras.get("medications", pd.DataFrame()), MEDICATION_COLUMNS),
    }
    return render("extraction.html", content=content, notes=len(notes), method=method)
