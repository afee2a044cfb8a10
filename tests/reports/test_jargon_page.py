import re

import pandas as pd
import pytest
from pypdfium2 import PdfDocument

import clin_assets
from clin_assets.reports.jargon_page import page
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.jargon.terms import Term, locate, term_rows

TEXT = "Assessment:\nAnemia. Start ferrous sulfate.\nPossible celiac disease.\nCKD.\n"


def html(text, terms, note_id="a", status=None, **columns):
    data = Data(("note_id",), pd.DataFrame({"note_id": [note_id], "text": [text]}))
    rows = term_rows([(note_id, [Term(rank, term, *locate(term, text) or ()) for rank, term in terms])])
    made = Predictions.done(data, rows.assign(**{"definition": None, "source": None, "summary": None} | columns))
    return page(data, Predictions(made.rows, made.status.assign(**status or {})), "the champion")


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    notes = pd.DataFrame({"note_id": ["n1", "N1", "../up"], "text": [TEXT, "Gout.", "Asthma."]})
    clin_assets.jargon(notes, folder / "all.html", pages=folder / "each")
    return folder


@pytest.mark.parametrize("width", [1280, 360])
def test_with_no_settings_terms_are_explained_and_marked_in_the_note(open_page, pages, width):
    tab = open_page((pages / "each/n1.html").read_text(), width)
    anemia, *others = (" ".join(text.split()) for text in tab.locator(".terms > li").all_inner_texts())
    assert "red blood cells" in anemia and "A form of iron" in anemia
    assert any("celiac disease not certain" in other for other in others)
    assert any("CKD (chronic kidney disease)" in other for other in others)
    assert "no clinician has reviewed" in tab.locator("main").inner_text()
    assert tab.evaluate("document.documentElement.scrollWidth") <= width

    tab.get_by_role("link", name="ferrous sulfate").click()
    assert tab.locator(":target + mark").inner_text() == "ferrous sulfate"


def test_each_note_has_a_file_of_its_own_in_the_folder_whatever_its_id(pages):
    files = list((pages / "each").iterdir())
    assert len({file.name.lower() for file in files}) == 3
    shown = [re.findall(r">(Anemia|Gout|Asthma)</mark>", file.read_text()) for file in files]
    assert sorted(shown) == [["Anemia"], ["Asthma"], ["Gout"]]


def test_a_patient_meets_none_of_the_projects_own_words(pages):
    assert not re.search("champion|clin.toml|clin-assets|ranker|workspace|glossary", (pages / "all.html").read_text())


def test_no_printed_sheet_holds_two_notes(open_page, pages):
    printed = PdfDocument(open_page((pages / "all.html").read_text()).pdf())
    found = [set(re.findall("Anemia|Gout|Asthma", sheet.get_textpage().get_text_bounded())) for sheet in printed]
    assert [terms for terms in found if terms] == [{"Anemia"}, {"Gout"}, {"Asthma"}]


def test_a_long_entry_shows_its_defining_sentence_and_its_source(open_page):
    entry = {"definition": "Blood is red. Anemia is too little of it.", "summary": "Anemia is too little of it."}
    tab = open_page(html(TEXT, [("1", "Anemia"), ("2", "warfarin")], source="NCI", **entry))
    first, second = tab.locator(".terms > li").all_inner_texts()
    assert "too little" in first and "Source: NCI" in first and "Blood is red" not in first
    assert "not found in the note" in second
    tab.get_by_text("Read more").first.click()
    assert tab.get_by_text("Blood is red").first.is_visible()


@pytest.mark.parametrize("width", [1280, 360])
def test_hostile_text_stays_text(open_page, hostile, width):
    text = f"😷 {hostile} gout"
    columns = dict.fromkeys(["definition", "summary", "source", "in_full"], hostile)
    tab = open_page(html(text, [("1", "gout"), ("1.1", hostile)], hostile, **columns), width)
    assert tab.locator(".note").text_content() == text
    assert tab.locator(".note mark").last.inner_text() == "gout"
    assert tab.locator("main script, main img").count() == 0
    assert tab.locator(".term p").first.text_content() == hostile


def test_a_note_that_failed_is_not_said_to_have_no_terms():
    shown = html(TEXT, [], status={"status": "failed", "reason": "raise max_tokens in clin.toml"})
    assert "could not be read" in shown
    assert "No medical words" not in shown and "clin.toml" not in shown
    assert "No medical words" in html(TEXT, [])
