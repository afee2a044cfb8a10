import json
import shutil
from random import Random

import pandas as pd
import pytest
from playwright.sync_api import expect

from clin_assets.reports.review.records import ShownFinding, Task
from clin_assets.reports.review.rounds import disputed_tasks, export_review, import_answers


@pytest.fixture(scope="module")
def text(hostile):
    return f"{hostile}\nHas HTN and iron\ndeficiency. Takes Lasix."


@pytest.fixture(scope="module")
def tasks(text, hostile):
    def evidence(words):
        return {"start": text.index(words), "end": text.index(words) + len(words)}

    findings = {
        "extraction": [
            ShownFinding(
                kind="diagnosis", name="Hypertension", system="icd10cm", code="I10", judge=0.5, **evidence("HTN")
            ),
            ShownFinding(kind="diagnosis", name="Iron deficiency anemia", system="icd10cm", code="D509"),
            ShownFinding(kind="medication", name=hostile, **evidence(hostile)),
        ],
        "jargon": [ShownFinding(kind="term", name=name, **evidence(name)) for name in ("Lasix", "HTN", "Takes")],
    }
    about = {"note_id": "id-4711", "patient_id": "id-4711", "method": "a_secret_method", "synthetic": True}
    systems = {"diagnosis": "icd10cm", "procedure": "icd10pcs"}
    return [Task(study=study, text=text, systems=systems, findings=one, **about) for study, one in findings.items()]


@pytest.fixture(scope="module")
def exported(blank_workspace, tmp_path_factory, tasks):
    return export_review(blank_workspace(tmp_path_factory.mktemp("exported")), tasks)


@pytest.fixture
def review(blank, exported):
    return shutil.copytree(exported.parent, blank.root / "reviews") / exported.name


@pytest.fixture
def review_of_terms(blank, tasks):
    return export_review(blank, tasks[1:])


@pytest.fixture
def receive(blank):
    """Imports files, and returns a table of `reviews/`."""

    def read(name, *files):
        import_answers(blank, files)
        return pd.read_csv(blank.root / "reviews" / f"{name}.csv", dtype=str).fillna("")

    return read


def sign_in(tab, name="A"):
    tab.get_by_label("Your name").fill(name)
    tab.get_by_role("button", name="Start").click()
    return tab


def reload(tab, name="A"):
    tab.reload()
    tab.get_by_role("button", name=f"Continue as {name}").click()


def load(tab, file):
    tab.wait_for_selector("#welcome:visible")
    tab.set_input_files("#resume", file)
    tab.wait_for_selector("#work:visible")
    return tab


def add(tab, name, code=None, kind="diagnosis"):
    tab.get_by_label("Kind").select_option(kind)
    if code is not None:
        tab.get_by_label("Code").fill(code)
    tab.get_by_label("Name", exact=True).fill(name)
    tab.keyboard.press("Enter")
    return tab.text_content("#add-problem")


def finish(tab):
    tab.dispatch_event("#accept-rest", "click")
    for rating in tab.locator("#ratings [id$='-4']").all():
        rating.dispatch_event("click")
    tab.dispatch_event("#finish", "click")
    return tab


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


def test_nothing_typed_is_erased_by_typing_selecting_or_reloading(open_page, review):
    tab = sign_in(open_page(review))
    name, code = tab.get_by_label("Name", exact=True), tab.get_by_label("Code")
    code.fill("E11.9")
    name.press_sequentially("sugar")
    tab.locator("#note mark.diagnosis").dblclick()
    reload(tab)
    assert (name.input_value(), code.input_value()) == ("sugar", "E11.9")
    assert "Type 2 diabetes" in tab.inner_text("#code-title")


def test_a_code_is_picked_by_searching_its_title(open_page, review, receive):
    tab = sign_in(open_page(review))
    name, code = tab.get_by_label("Name", exact=True), tab.get_by_label("Code")
    first = tab.locator("#matches button").first
    for query, expected in ("hypertension", "I10"), ("CHF", "I50.9"), ("e119", "E11.9"), ("knee pain left", "M25.562"):
        name.fill(query)
        assert first.locator("code").inner_text() == expected
    first.click()
    assert (name.input_value(), code.input_value()) == ("Pain in left knee", "M25.562")
    tab.keyboard.press("Enter")
    name.fill("wheezy")
    code.fill("asthma")
    first.click()
    assert name.input_value() == "wheezy"
    tab.keyboard.press("Enter")
    assert {"M25562", "J45909"} < set(receive("extraction_labels", downloaded(finish(tab)))["code"])


def test_a_code_that_does_not_exist_is_not_added(open_page, review):
    tab = sign_in(open_page(review))
    for code in "unknown", "I1O", "250.00":
        assert f"“{code}” is not a code of ICD-10-CM" in add(tab, "Diabetes", code)
    assert "is not a code of ICD-10-PCS" in add(tab, "Bypass", "36.15", "procedure")
    assert "already in the list, as “Hypertension”" in add(tab, "High blood pressure", "i10")
    assert tab.locator(".name").count() == 3


def test_two_reviewers_words_for_one_finding_make_one_label(open_page, review, receive):
    first, second = sign_in(open_page(review)), sign_in(open_page(review, computer=2), "B")
    add(first, "Gout", "M10.9")
    add(second, "gout")
    add(first, "Coumadin", kind="medication")
    add(second, "warfarin", kind="medication")
    labels = receive("extraction_labels", downloaded(finish(first)), downloaded(finish(second)))
    assert labels["name"].str.extract("(?i)(gout|warfarin|coumadin)")[0].dropna().tolist() == ["Gout", "warfarin"]


def test_disagreements_are_listed_and_settled_on_a_page_of_their_own(open_page, review, receive, blank):
    first, second = sign_in(open_page(review)), sign_in(open_page(review, computer=2), "B")
    second.get_by_label("Reject: Hypertension").click()
    listed = receive("disagreements", downloaded(finish(first)), downloaded(finish(second)))
    assert listed[["code", "accepted_by", "rejected_by"]].values.tolist() == [["I10", "A", "B"]]
    assert "I10" not in set(receive("extraction_labels")["code"])

    tab = sign_in(open_page(export_review(blank, disputed_tasks(blank, ["extraction"], 25))), "C")
    assert "Accepted by 1, rejected by 1" in tab.inner_text("li.undecided")
    assert tab.locator("li.accept").count() == 2
    assert set(receive("extraction_labels", downloaded(finish(tab)))["code"]) == {"I10", "D509", ""}
    assert not (blank.root / "reviews" / "disagreements.csv").exists()
    assert receive("verdicts")["round"].tolist() == ["1"]


def test_every_opening_of_the_page_finds_what_the_last_one_saved(open_page, review_of_terms):
    tab = sign_in(open_page(review_of_terms))
    for opening in map(str, range(25)):
        tab.get_by_label("Name", exact=True).fill(opening)
        reload(tab)
        assert tab.get_by_label("Name", exact=True).input_value() == opening


def test_terms_are_ordered_tied_and_added_only_from_the_note(open_page, review):
    tab = sign_in(open_page(review, 375))
    tab.click("#next")
    tab.get_by_label("Move up: HTN").click()
    tab.get_by_label("Tie to the condition above: Lasix").click()
    tab.get_by_label("Tie to the condition above: Takes").click()
    for words in ("anemia", "Iron deficiency"):
        tab.get_by_label("Name", exact=True).fill(words)
        tab.keyboard.press("Enter")
        assert bool(tab.text_content("#add-problem")) == (words == "anemia")
    assert tab.locator(".name").all_inner_texts() == ["HTN", "Lasix", "Takes", "Iron deficiency"]
    tab.get_by_label("Move down: HTN").click()
    assert tab.locator(".name").all_inner_texts() == ["Iron deficiency", "HTN", "Lasix", "Takes"]
    assert tab.locator(".rank").all_inner_texts() == ["1", "2", "2.1", "2.2"]


def test_a_term_tied_below_a_rejected_one_imports_at_the_rank_shown(open_page, review, receive):
    tab = sign_in(open_page(review))
    tab.click("#next")
    tab.get_by_label("Reject: HTN").click()
    tab.get_by_label("Tie to the condition above: Takes").click()
    assert tab.locator(".rank").all_inner_texts() == ["1", "–", "1.1"]
    assert "Goes with Lasix" in tab.inner_text(".tied")
    terms = receive("jargon_terms", downloaded(finish(tab)))
    assert terms[["rank", "term"]].values.tolist() == [["1", "Lasix"], ["1.1", "Takes"]]


def test_the_ranks_shown_are_the_ranks_imported_after_any_clicks(open_page, review_of_terms, receive):
    tab, random = finish(sign_in(open_page(review_of_terms))), Random(0)
    for _ in range(9):  # Chromium drops a page's downloads past ten in a second.
        for _ in range(4):
            random.choice(tab.locator("#items button:enabled").all()).dispatch_event("click")
        shown = zip(tab.locator(".rank").all_inner_texts(), tab.locator(".name").all_inner_texts(), strict=True)
        imported = receive("jargon_terms", downloaded(tab))[["rank", "term"]].values.tolist()
        assert sorted(imported) == sorted([rank, name] for rank, name in shown if rank != "–")


def test_selected_words_are_offered_as_a_new_finding(open_page, review):
    tab = sign_in(open_page(review))
    tab.locator("#note mark.diagnosis").dblclick()
    expect(tab.get_by_label("Name", exact=True)).to_have_value("HTN")
    tab.get_by_role("button", name="Add", exact=True).click()
    assert "HTN" in tab.locator(".name").all_inner_texts()


def test_two_tabs_do_not_undo_each_other(open_page, review):
    first = sign_in(open_page(review))
    second = sign_in(open_page(review))
    second.get_by_label("Reject: Hypertension").click()
    first.wait_for_selector("li.reject")
    first.click("#accept-rest")
    assert verdicts(first) == ["reject", "accept", "accept"]


def test_a_shared_computer_asks_who_is_reviewing_and_keeps_their_answers_apart(open_page, review):
    tab = sign_in(open_page(review))
    tab.click("#accept-rest")
    tab.close()
    tab = open_page(review)
    expect(tab.get_by_text("Who is reviewing?")).to_be_visible()
    assert not tab.is_visible("#work")
    assert verdicts(sign_in(tab, "B")) == [None] * 3
    tab.click("#sign-out")
    tab.get_by_role("button", name="Continue as A").click()
    assert verdicts(tab) == ["accept"] * 3


def test_downloaded_answers_carry_on_in_another_browser(open_page, review):
    tab = sign_in(open_page(review))
    tab.click("#accept-rest")
    saved = downloaded(tab)
    tab = open_page(review, computer=2)
    tab.wait_for_selector("#welcome:visible")
    tab.set_input_files("#resume", review)
    tab.wait_for_selector("text=does not hold answers to this review")
    assert verdicts(load(tab, saved)) == ["accept"] * 3


def test_a_note_finished_on_a_second_computer_joins_those_from_the_first(open_page, review, receive):
    from_first = downloaded(finish(sign_in(open_page(review))))
    second = sign_in(open_page(review, computer=2))
    second.get_by_label("Reject: Hypertension").click()
    second.click("#next")
    from_second = downloaded(finish(second))
    assert len(receive("extraction_labels", from_first, from_second)) == len(receive("jargon_terms")) == 3
    second.click("#sign-out")
    assert load(second, from_first).inner_text("#progress") == "All finished"


def test_a_newer_file_brings_its_corrections_and_an_older_one_undoes_none(open_page, review, receive):
    first = finish(sign_in(open_page(review)))
    older = downloaded(first)
    second = open_page(review, computer=2)
    second.clock.set_fixed_time("2020-01-01")  # Its clock is slow.
    load(second, older).click("#previous")
    second.get_by_label("Reject: Hypertension").click()
    newer = downloaded(second)
    for file in newer, older:
        first.click("#sign-out")
        assert verdicts(load(first, file)) == ["reject", "accept", "accept"]
    assert "I10" not in set(receive("extraction_labels", newer, older)["code"])


def test_a_browser_that_cannot_save_says_so(open_page, review):
    tab = open_page(review)
    tab.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full') } }")
    assert sign_in(tab).is_visible("#unsaved")
