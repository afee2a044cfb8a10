import pandas as pd
import pytest

from clin_assets.reports.matching_page import page
from clin_assets.studies.matching.tables import DETAIL_COLUMNS, pair_data, predictions, scored


def worklist(patients, trials, verdicts, text="Has gout."):
    items = pd.DataFrame({"patient_id": patients}).merge(pd.DataFrame({"trial_id": trials}), how="cross")
    rows = pd.DataFrame({"patient_id": patients, "text": text, "date": "2024-03-01"})
    data = pair_data(items, rows, pd.DataFrame({"trial_id": trials, "title": text, "criteria": text}))
    details = [(*pair, side, text, "met", text) for pair in items.to_numpy() for side in ("inclusion", "exclusion")]
    made = [scored(items, range(len(items)), verdicts)]
    return data, predictions(data, made, details=pd.DataFrame(details, columns=DETAIL_COLUMNS))


@pytest.mark.parametrize("width", [1280, 360])
def test_hostile_text_stays_text(open_page, hostile, width):
    data, made = worklist([hostile], [hostile, "t2"], ["likely", "excluded"], hostile)
    made.status.loc[9] = [None, hostile, "failed", hostile]
    tab = open_page(page(data, made, hostile), width)
    assert tab.locator(".pair q").first.text_content() == hostile
    assert tab.locator("h2").text_content() == hostile
    assert "1 not screened" in tab.inner_text("main")
    assert tab.locator("img, main script").count() == 0


def test_candidates_come_first_and_unrelated_trials_wait_behind_a_filter(open_page):
    tab = open_page(page(*worklist(["p"], ["a", "b", "c"], ["likely", "unrelated", "excluded"]), "screener"))
    assert tab.locator(".name strong:visible").all_inner_texts() == ["a", "c"]
    assert "2024-03-01" in tab.inner_text(".pair")
    tab.check("#show-unrelated")
    assert tab.locator(".name strong:visible").all_inner_texts() == ["a", "c", "b"]


def test_a_met_exclusion_counts_against_the_patient(open_page):
    tab = open_page(page(*worklist(["p"], ["a"], ["possible"]), "screener"))
    assert [row.get_attribute("class") for row in tab.locator(".pair li").all()] == ["for", "against"]


def test_one_trial_lists_its_patients_best_first(open_page):
    tab = open_page(page(*worklist(["p1", "p2"], ["a"], ["possible", "possible"]), "screener"))
    assert tab.inner_text("h1") == "Patients for each trial"
    assert tab.locator(".name strong").all_inner_texts() == ["p2", "p1"]
