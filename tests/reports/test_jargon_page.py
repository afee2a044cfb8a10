import pandas as pd
import pytest

from clin_assets.reports.jargon_page import page
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.jargon.terms import Term, locate, term_rows

TEXT = "Assessment:\nAnemia. Start ferrous sulfate.\nPossible celiac disease.\n"
LONG = "Too few red blood cells" + ", and more" * 12 + ". Iron helps in most cases" + ", and more" * 8 + "."


def html(text, terms, definitions, source="NCI", note_id="a", **status):
    data = Data(("note_id",), pd.DataFrame({"note_id": [note_id], "text": [text]}))
    rows = term_rows([(note_id, [Term(rank, term, *locate(term, text) or ()) for rank, term in terms])])
    made = Predictions.done(data, rows.assign(definition=definitions, source=source))
    return page(data, Predictions(made.rows, made.status.assign(**status)), "ranker")


@pytest.mark.parametrize("width", [1280, 360])
def test_terms_are_listed_with_definitions_and_marked_in_the_note(open_page, width):
    terms = [("1", "Anemia"), ("1.1", "ferrous sulfate"), ("2", "celiac disease"), ("3", "warfarin")]
    tab = open_page(html(TEXT, terms, [LONG, "An iron pill.", None, None]), width)
    first, second, third = tab.locator(".terms > li").all_inner_texts()
    assert all(part in first for part in ("Too few red blood cells", "Source: NCI", "An iron pill."))
    assert "Iron helps" not in first
    assert "not certain" in second and "Source" not in second
    assert "not found in the note" in third
    assert tab.locator(".note mark").all_inner_texts() == ["Anemia", "ferrous sulfate", "celiac disease"]

    tab.get_by_text("Read more").click()
    assert tab.get_by_text("Iron helps").is_visible()
    tab.get_by_role("link", name="ferrous sulfate").click()
    assert tab.locator(":target + mark").inner_text() == "ferrous sulfate"


@pytest.mark.parametrize("width", [1280, 360])
def test_hostile_text_stays_text(open_page, hostile, width):
    text = f"😷 {hostile} gout"
    shown = html(
        text, [("1", "gout"), ("1.1", hostile)], [hostile] * 2, hostile, hostile, status="partial", reason=hostile
    )
    tab = open_page(shown, width)
    assert tab.locator(".note").text_content() == text
    assert tab.locator(".note mark").last.inner_text() == "gout"
    assert tab.locator("main script, main img").count() == 0
    assert tab.locator(".term p").first.text_content() == hostile


def test_with_no_glossary_an_abbreviation_is_still_spelled_out():
    shown = html("Has CKD and gout.", [("1", "CKD"), ("2", "gout")], [None, None])
    assert shown.count("Usually short for") == shown.count("Usually short for: chronic kidney disease") == 1
    assert "What the terms mean" not in shown


def test_a_note_that_failed_is_not_said_to_have_no_terms():
    shown = html(TEXT, [], [], status="failed", reason="the call timed out")
    assert "the call timed out" in shown
    assert "No medical terms" not in shown
    assert "No medical terms" in html(TEXT, [], [])
