import pandas as pd
import pytest

from clin_assets.reports.matching_page import page
from clin_assets.studies.matching.tables import pair_data, predictions, scored

CRITERION = ["side", "criterion", "verdict", "quote", "role", "cohort"]
RECORD = "Has gout.\nTakes warfarin\ndaily."


def worklist(verdicts, criteria=(), patients=None, title="A trial in gout"):
    """`verdicts` is by patient and trial, and later pairs score higher. Every pair has the same criteria."""
    items = pd.DataFrame(list(verdicts), columns=["patient_id", "trial_id"])
    rows = patients or {"patient_id": items["patient_id"].unique(), "text": RECORD, "date": "2024-03-01"}
    trials = pd.DataFrame({"trial_id": items["trial_id"].unique(), "title": title, "criteria": "Gout"})
    trials["status"] = ["withdrawn" if name == "shut" else "recruiting" for name in trials["trial_id"]]
    data = pair_data(items, pd.DataFrame(rows), trials)
    details = items.merge(pd.DataFrame(criteria, columns=CRITERION), how="cross")
    return data, predictions(data, [scored(items, range(len(items)), list(verdicts.values()))], details=details)


@pytest.fixture
def clinic(open_page):
    verdicts = {"ann": ["possible", "closed", "unrelated"], "bob": ["possible", "closed", "likely"]}
    verdicts |= {"cy": ["excluded", "unrelated", "unrelated"], "di": ["unrelated"] * 3}
    pairs = {(name, trial): verdicts[name][at] for name in verdicts for at, trial in enumerate(["t1", "shut", "t2"])}
    patients = {"patient_id": list(verdicts), "text": ["Has gout.", "Has gout and asthma.", "Pregnant.", "Well."]}
    return open_page(page(*worklist(pairs, patients=patients), "screener"))


def groups(tab):
    return tab.locator(".choice strong").all_inner_texts()


def pairs(tab):
    return tab.locator(".pair strong").all_inner_texts()


def parts(tab):
    """Each heading of the open pair, with the criteria under it."""
    headings = tab.locator(".criteria :is(h3, summary)").all_text_contents()
    lists = tab.locator(".criteria ul").all()
    return {name: one.locator(".criterion").all_text_contents() for name, one in zip(headings, lists, strict=True)}


@pytest.mark.parametrize("width", [1280, 360])
def test_hostile_text_stays_text(open_page, hostile, width):
    criteria = [("inclusion", hostile, "met", hostile, "deciding", hostile)]
    data, made = worklist({(hostile, hostile): "likely"}, criteria, {"patient_id": [hostile], "text": hostile}, hostile)
    made.status.loc[9] = [None, hostile, "failed", hostile]
    tab = open_page(page(data, made, hostile), width)
    assert tab.text_content(".pair .note mark") == tab.text_content(".criterion") == hostile
    assert "1 not screened" in tab.inner_text("main")
    assert tab.locator("img, main script").count() == 0


def test_trials_are_listed_with_their_status_and_counts_and_their_patients_best_first(clinic):
    assert [" ".join(text.split()) for text in clinic.locator(".choice").all_inner_texts()] == [
        "t2 recruiting A trial in gout 1 likely",
        "t1 recruiting A trial in gout 2 possible 1 excluded",
        "shut withdrawn A trial in gout 2 closed",
    ]
    clinic.get_by_role("button", name="t1").click()
    assert pairs(clinic) == ["bob", "ann", "cy"]
    clinic.check("#show-unrelated")
    clinic.uncheck("#show-possible")
    assert pairs(clinic) == ["cy", "di"]
    assert not clinic.is_visible("#about-closed")
    clinic.get_by_role("button", name="withdrawn").click()
    assert "cannot enrol" in clinic.inner_text("#about-closed:visible")


def test_the_list_turns_from_trials_to_patients_and_back(clinic):
    clinic.get_by_role("button", name="All trials for bob").click()
    assert (groups(clinic), pairs(clinic)) == (["bob", "ann", "cy", "di"], ["t2", "t1", "shut"])
    assert clinic.inner_text(".pair[open] strong") == "t2"
    clinic.get_by_role("button", name="Well.").click()
    assert "3 trials hidden" in clinic.inner_text("#pairs")
    clinic.get_by_label("By trial").check()
    assert groups(clinic) == ["t2", "t1", "shut"]


def test_trials_and_records_are_searched(clinic):
    clinic.get_by_label("Search trials").fill("t1 gout")
    assert groups(clinic) == ["t1"]
    clinic.click(".choice")
    clinic.get_by_label("Search patients").fill("asthma")
    assert pairs(clinic) == ["bob"]
    assert clinic.text_content(".pair mark.hit") == "asthma"


def test_what_is_left_to_check_has_the_deciding_criteria_first(open_page):
    criteria = [
        ("inclusion", "Consent", "unknown", None, "formality", ""),
        ("exclusion", "Dialysis", "unknown", None, "routine", ""),
        ("inclusion", "Gout", "met", "Has gout.", "deciding", ""),
        ("inclusion", "Tophi", "unknown", None, "deciding", ""),
        ("inclusion", "No gout", "not_met", "Has gout.", "deciding", "Controls"),
        ("inclusion", "Normal urate", "unknown", None, "deciding", "Controls"),
    ]
    tab = open_page(page(*worklist({("p", "t"): "possible"}, criteria), "screener"))
    assert parts(tab) == {
        "Left to check (2)": ["Tophi", "Dialysis"],
        "In favour (1)": ["Gout"],
        "Consent and the like, to settle with the patient (1)": ["Consent"],
        "Criteria of cohorts that are ruled out (2)": ["No gout", "Normal urate"],
    }
    assert tab.text_content(".next") == "Check first: Tophi"
    assert tab.text_content(".pair mark.good") == "Has gout."


def test_a_met_exclusion_counts_against_the_patient_and_is_marked_in_the_record(open_page):
    criteria = [
        ("exclusion", "Anticoagulants", "met", "Takes warfarin daily.", "routine", ""),
        ("exclusion", "No treatment", "not_met", "Takes warfarin daily.", "routine", ""),
        ("inclusion", "Tophi", "unknown", None, "deciding", ""),
    ]
    tab = open_page(page(*worklist({("p", "t"): "excluded"}, criteria), "screener"))
    assert parts(tab) == {
        "Against (1)": ["Anticoagulants"],
        "In favour (1)": ["No treatment"],
        "Not settled by the record (1)": ["Tophi"],
    }
    assert tab.text_content("mark.bad.chosen") == "Takes warfarin\ndaily."
    assert "as of 2024-03-01" in tab.inner_text(".pair")


def test_the_record_has_the_age_column_and_nothing_later_than_the_as_of_date(open_page):
    rows = {"text": ["Has gout.", "Died."], "date": ["2024-03-01", "2025-01-01"], "age": ["63", None]}
    criteria = [("inclusion", "Adults", "met", "Age: 63 on 2024-03-01", "routine", "")]
    html = page(*worklist({("p", "t"): "likely"}, criteria, rows | {"patient_id": "p", "as_of": "2024-06-01"}), "x")
    assert "Died" not in html
    assert open_page(html).text_content(".pair mark.good") == "Age: 63 on 2024-03-01"


def test_a_page_on_which_nobody_could_be_screened_says_why(open_page):
    data, _ = worklist({("p", "t"): "likely"}, patients={"patient_id": ["p"], "text": ""})
    tab = open_page(page(data, predictions(data, []), "screener"))
    assert "record is empty" in tab.text_content("#unscored")


def test_a_near_miss_is_the_first_thing_to_check(open_page):
    criteria = [
        ("inclusion", "Tophi", "unknown", "", "deciding", ""),
        ("exclusion", "Warfarin for a valve", "unknown", "Takes warfarin", "routine", ""),
    ]
    tab = open_page(page(*worklist({("ann", "t1"): "possible"}, criteria), "screener"))
    assert parts(tab)["Left to check (2)"] == ["Warfarin for a valve", "Tophi"]
    assert tab.locator(".criteria li").first.inner_text().lower().startswith("may exclude")
