import pandas as pd
import pytest

from clin_assets.reports.extraction_page import page
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.extraction.schemas import findings

CODES = {"T2DM": ("E119", "Type 2 diabetes"), "HTN": ("I10", "Hypertension"), "gout": ("M109", "Gout")}


def evidence(note_id, text, words):
    return {"note_id": note_id, "mention": words, "start": text.index(words), "end": text.index(words) + len(words)}


def coded(texts, medications=()):
    """Finds `CODES` and aspirin. A note's first code is its principal diagnosis, and an empty note fails."""
    rows = []
    for note_id, text in texts.items():
        for place, words in enumerate(sorted((words for words in CODES if words in text), key=text.index)):
            code, name = CODES[words]
            about = {"kind": "diagnosis", "system": "icd10cm", "code": code, "name": name, "principal": place == 0}
            rows.append(evidence(note_id, text, words) | about)
        if "aspirin" in text:
            rows.append(evidence(note_id, text, "aspirin") | {"kind": "medication", "name": "aspirin"})
    items = pd.DataFrame({"note_id": list(texts), "text": list(texts.values())})
    status = items[["note_id"]].assign(status=["done" if text else "failed" for text in texts.values()], reason="empty")
    extras = {"medications": pd.DataFrame(medications)} if medications else {}
    return Data(("note_id",), items), Predictions(findings(rows), status, extras=extras)


@pytest.fixture
def ward(open_page):
    texts = {"a": "T2DM and HTN. Takes aspirin.", "b": "HTN, mild chest\npain.", "c": "gout, chest clear, no pain. MI."}
    return open_page(page(*coded(texts | {"d": ""}), "linker"))


def listed(tab):
    return tab.locator(".entry strong").all_inner_texts()


def counts(tab):
    return [" ".join(text.split()) for text in tab.locator(".choice").all_inner_texts()]


@pytest.mark.parametrize("width", [1280, 375])
def test_evidence_is_marked_and_hostile_text_stays_text(open_page, hostile, width):
    text = f"{hostile}\nHas T2DM."
    data, made = coded({hostile: text})
    made.rows.loc[1, ["note_id", "kind", "name", "principal"]] = hostile, "medication", hostile, False
    tab = open_page(page(data, made, hostile), width)
    assert tab.text_content(".note") == text
    tab.get_by_role("link", name="T2DM").click()
    assert tab.text_content("mark.chosen.diagnosis") == "T2DM"
    assert "No evidence found in the note" in tab.inner_text(".findings")
    tab.fill("#search", hostile)
    tab.get_by_role("button", name="Type 2 diabetes").click()
    assert listed(tab) == [hostile]
    assert "not a medical device" in tab.inner_text("footer")


def test_codes_and_drugs_are_counted_and_filter_the_notes(ward):
    assert counts(ward) == ["I10 Hypertension 2", "E11.9 Type 2 diabetes 1", "aspirin 1", "M10.9 Gout 1"]
    ward.get_by_role("button", name="Hypertension").click()
    assert (listed(ward), ward.inner_text("#count")) == (["a", "b"], "2 of 4 notes")
    ward.get_by_role("button", name="aspirin").click()
    assert listed(ward) == ["a"]
    ward.get_by_role("button", name="aspirin ✕").click()
    ward.check("#principal")
    assert (listed(ward), counts(ward)) == (["b"], ["I10 Hypertension 1"])


def test_the_list_of_codes_is_narrowed_by_kind_code_or_title(ward):
    for query in "e11", "E119", "diab":
        ward.fill("#narrow", query)
        assert counts(ward) == ["E11.9 Type 2 diabetes 1"]
    ward.fill("#narrow", "")
    ward.get_by_label("Drugs").check()
    assert counts(ward) == ["aspirin 1"]


def test_search_finds_words_phrases_codes_and_titles(ward):
    found = {"pain CHEST": "bc", '"chest pain"': "b", "mi": "bc", '"MI"': "c", "hypert": "ab", "M10": "c", "(.*": ""}
    for query, expected in found.items():
        ward.fill("#search", query)
        assert listed(ward) == list(expected), query
    ward.fill("#search", '"chest pain"')
    assert ward.text_content(".note mark.hit") == "chest\npain"


def test_a_note_that_was_not_read_is_easy_to_find_and_is_not_shown_as_clear(ward):
    ward.get_by_label("1 not fully read").check()
    assert listed(ward) == ["d"]
    assert "findings may be missing: empty" in ward.inner_text(".entry")
    assert "Nothing was found" not in ward.inner_text(".entry")


def test_a_note_shows_its_principal_diagnosis_and_its_medications(open_page):
    text = "😷 Stop Coumadin. HTN, gout. aspirin 81 mg daily prn."
    order = {"dose": 81.0, "unit": "mg", "route": "oral", "frequency": "once daily", "as_needed": True}
    medications = [
        evidence("a", text, "Coumadin") | {"name": "warfarin", "status": "stopped"},
        evidence("a", text, "aspirin") | {"name": "aspirin", "status": "taking", "drug_class": "antiplatelet"} | order,
    ]
    tab = open_page(page(*coded({"a": text}, medications), "linker"))
    assert "Hypertension I10" in tab.inner_text(".entry summary")
    assert "Hypertension principal" in tab.locator(".findings li").first.inner_text()
    assert [" ".join(row.split()) for row in tab.locator(".medications tbody tr").all_inner_texts()] == [
        "aspirin “aspirin” antiplatelet taking 81 mg oral once daily, as needed",
        "warfarin “Coumadin” stopped",
    ]
    tab.get_by_role("link", name="Coumadin").click()
    assert tab.text_content("mark.chosen") == "Coumadin"


def test_a_page_at_the_limit_draws_a_few_notes_and_reaches_them_all(open_page):
    tab = open_page(page(*coded({f"n{number}": f"HTN. Visit {number}." for number in range(5000)}), "linker"))
    assert (len(listed(tab)), counts(tab), tab.locator(".note").count()) == (25, ["I10 Hypertension 5,000"], 0)
    tab.click("#notes .more")
    assert len(listed(tab)) == 50
    tab.locator(".entry summary").last.click()
    assert tab.text_content(".note") == "HTN. Visit 49."
    tab.fill("#search", "visit 4999")
    assert listed(tab) == ["n4999"]


def test_a_page_with_no_finding_says_so(open_page):
    tab = open_page(page(*coded({"a": "Well."}), "linker"))
    assert "Nothing was found" in tab.inner_text(".entry")
