import pandas as pd
import pytest

from clin_assets.reports.extraction_page import page
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.extraction.schemas import findings


@pytest.mark.parametrize("width", [1280, 375])
def test_evidence_is_marked_and_hostile_text_stays_text(open_page, hostile, width):
    text = f"{hostile}\nHas T2DM."
    start = text.index("T2DM")
    items = pd.DataFrame({"note_id": [hostile, "empty"], "text": [text, None]})
    diabetes = {"kind": "diagnosis", "system": "icd10cm", "code": "E119", "name": "Type 2 diabetes", "score": 0.9}
    rows = findings(
        [
            {"note_id": hostile, **diabetes, "mention": "T2DM", "start": start, "end": start + 4},
            {"note_id": hostile, "kind": "medication", "name": hostile},
        ]
    )
    status = items[["note_id"]].assign(status=["done", "failed"], reason=["", "the note is empty"])

    tab = open_page(page(Data(("note_id",), items), Predictions(rows, status), hostile), width)

    assert tab.locator(".note").first.text_content() == text
    tab.get_by_role("link", name="T2DM").click()
    assert tab.locator(":target + mark.diagnosis").text_content() == "T2DM"
    first, second = tab.locator("details").all_inner_texts()
    assert "E11.9" in first
    assert "No evidence found in the note" in first
    assert "the note is empty" in second
    assert "Nothing was found" not in second
    assert "not a medical device" in tab.inner_text("footer")
