import json

import pytest
from playwright.sync_api import expect

from clin_assets.core.workspace import Workspace
from clin_assets.reports.review.records import Finding, Task
from clin_assets.reports.review.rounds import export_review


@pytest.fixture
def text(hostile):
    return f"{hostile}\nHas HTN and iron\ndeficiency. Takes Lasix."


@pytest.fixture
def review(tmp_path, text, hostile):
    def evidence(words):
        return {"start": text.index(words), "end": text.index(words) + len(words)}

    findings = {
        "extraction": [
            Finding(kind="diagnosis", name="Hypertension", system="icd10cm", code="I10", judge=0.5, **evidence("HTN")),
            Finding(kind="diagnosis", name="Iron deficiency anemia", system="icd10cm", code="D509"),
            Finding(kind="medication", name=hostile, **evidence(hostile)),
        ],
        "jargon": [Finding(kind="term", name=name, **evidence(name)) for name in ("Lasix", "HTN")],
    }
    about = {"note_id": "id-4711", "patient_id": "id-4711", "method": "a_secret_method", "synthetic": True}
    systems = {"diagnosis": "icd10cm", "procedure": "icd10pcs"}
    tasks = [Task(study=study, text=text, systems=systems, findings=one, **about) for study, one in findings.items()]
    return export_review(Workspace(tmp_path), tasks)


def sign_in(tab, name="A"):
    tab.get_by_label("Your name").fill(name)
    tab.get_by_role("button", name="Start").click()
    return tab


def reload(tab):
    tab.reload()
    tab.wait_for_selector("#work:visible, #welcome:visible")


def downloaded(tab):
    with tab.expect_download() as download:
        tab.click("#download")
    return download.value.path()


def verdicts(tab):
    return [item["verdict"] for item in json.loads(downloaded(tab).read_text())["notes"]["0"]["items"]]


def test_the_page_names_no_method_note_or_judge(review):
    page = review.read_text()
    assert "synthetic" in page
    for secret in ("a_secret_method", "id-4711", "judge"):
        assert secret not in page


@pytest.mark.parametrize("width", [1280, 375])
def test_evidence_is_marked_and_hostile_text_stays_text(open_page, review, text, hostile, width):
    tab = sign_in(open_page(review, width), hostile[:50])
    assert tab.text_content("#note") == text
    assert tab.locator(".name").last.text_content() == hostile
    tab.get_by_role("link", name="HTN").click()
    assert tab.text_content("mark.chosen") == "HTN"


def test_a_note_cannot_be_finished_half_done(open_page, review):
    tab = sign_in(open_page(review))
    tab.get_by_label("Reject: Hypertension").click()
    tab.check("#completeness-3")
    tab.click("#finish")
    assert tab.inner_text("#finish-problem") == "To finish, accept or reject 2 more; rate normalization, plausibility."
    tab.click("#accept-rest")
    assert verdicts(tab) == ["reject", "accept", "accept"]


def test_choosing_a_title_fills_in_its_code_and_a_half_typed_finding_is_kept(open_page, review):
    tab = sign_in(open_page(review))
    tab.get_by_label("Name", exact=True).fill("Iron deficiency anemia")
    reload(tab)
    assert tab.get_by_label("Code").input_value() == "D50.9"


def test_every_opening_of_the_page_finds_what_the_last_one_saved(open_page, review):
    tab = sign_in(open_page(review))
    for opening in map(str, range(40)):
        tab.get_by_label("Name", exact=True).fill(opening)
        reload(tab)
        assert tab.get_by_label("Name", exact=True).input_value() == opening


def test_terms_are_ordered_tied_and_added_only_from_the_note(open_page, review):
    tab = sign_in(open_page(review, 375))
    tab.click("#next")
    tab.get_by_label("Move up: HTN").click()
    tab.get_by_label("Tie to the condition above: Lasix").click()
    for words in ("anemia", "Iron deficiency"):
        tab.get_by_label("Name", exact=True).fill(words)
        tab.keyboard.press("Enter")
        assert bool(tab.text_content("#add-problem")) == (words == "anemia")
    assert tab.locator(".name").all_inner_texts() == ["HTN", "Lasix", "Iron deficiency"]
    tab.get_by_label("Move down: HTN").click()
    assert tab.locator(".name").all_inner_texts() == ["Iron deficiency", "HTN", "Lasix"]
    assert tab.inner_text(".tied .name") == "Lasix"


def test_selected_words_are_offered_as_a_new_finding(open_page, review):
    tab = sign_in(open_page(review))
    tab.locator("#note mark.diagnosis").dblclick()
    expect(tab.get_by_label("Name", exact=True)).to_have_value("HTN")
    tab.get_by_role("button", name="Add", exact=True).click()
    assert "HTN" in tab.locator(".name").all_inner_texts()


def test_two_tabs_do_not_undo_each_other(open_page, review):
    first = sign_in(open_page(review))
    second = open_page(review)
    second.get_by_label("Reject: Hypertension").click()
    first.wait_for_selector("li.reject")
    first.click("#accept-rest")
    assert verdicts(first) == ["reject", "accept", "accept"]


def test_reviewers_who_share_a_browser_do_not_see_each_others_answers(open_page, review):
    tab = sign_in(open_page(review))
    tab.click("#accept-rest")
    tab.click("#sign-out")
    assert verdicts(sign_in(tab, "B")) == [None] * 3
    reload(tab)
    tab.get_by_role("button", name="Continue as A").click()
    assert verdicts(tab) == ["accept"] * 3


def test_downloaded_answers_carry_on_in_another_browser(open_page, review):
    tab = sign_in(open_page(review))
    tab.click("#accept-rest")
    saved = downloaded(tab)
    tab.evaluate("localStorage.clear()")
    reload(tab)
    tab.set_input_files("#resume", review)
    tab.wait_for_selector("text=does not hold answers to this review")
    tab.set_input_files("#resume", saved)
    assert verdicts(tab) == ["accept"] * 3


def test_a_browser_that_cannot_save_says_so(open_page, review):
    tab = open_page(review)
    tab.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full') } }")
    assert sign_in(tab).is_visible("#unsaved")
