from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.settings import Settings
from clin_assets.core.statistics import Bootstrap, interval
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.extraction.labels import with_systems, with_titles
from clin_assets.studies.extraction.schemas import findings
from clin_assets.studies.extraction.scoring import checkable, commonest_errors, score


@pytest.fixture(scope="module")
def vocabulary(finished_workspace):
    return Vocabulary.load(Settings(), finished_workspace / ".clin" / "cache")


def coded(code, note="a", **more):
    return {"note_id": note, "kind": "diagnosis", "system": "icd10cm", "code": code, **more}


def named(name, kind="diagnosis", **more):
    return {"note_id": "a", "kind": kind, "name": name, **more}


def labelled(vocabulary, gold):
    labels = with_titles(findings(gold).loc[:, :"name"], vocabulary)
    return Data(("note_id",), with_systems(pd.DataFrame({"note_id": [*"ab"], "patient_id": [*"ab"]}), labels), labels)


def scored(vocabulary, gold, predicted, one_to_one=True):
    scores = score(labelled(vocabulary, gold), findings(predicted), Bootstrap("ab", 5), vocabulary, one_to_one)
    return {metric if part == "overall" else f"{metric} {part}": draws[0] for (metric, part), draws in scores.items()}


def test_hypotension_for_hypertension_is_a_miss_in_the_headline_but_a_fuzzy_hit(vocabulary):
    scores = scored(vocabulary, [coded("I10", name="hypertension")], [named("hypotension")])
    assert (scores["f1"], scores["exact_f1"], scores["fuzzy_f1"]) == (0, 0, 1)


def test_codes_match_after_case_and_dots_and_count_once(vocabulary):
    assert scored(vocabulary, [coded("E119")], [coded("e11.9"), coded("E119")])["f1"] == 1


def test_a_sibling_code_counts_only_by_category(vocabulary):
    scores = scored(vocabulary, [coded("E119")], [coded("E11.65")])
    assert (scores["f1"], scores["category_f1"]) == (0, 1)


def test_a_code_of_the_other_icd_version_is_another_code(vocabulary):
    assert scored(vocabulary, [coded("V140")], [coded("V140", system="ICD-9-CM")])["f1"] == 0


def test_a_name_gets_the_code_whose_title_it_equals(vocabulary):
    assert scored(vocabulary, [coded("I10")], [named("essential (primary) HYPERTENSION")])["f1"] == 1


def test_a_brand_is_its_ingredient_but_not_as_written(vocabulary):
    scores = scored(vocabulary, [named("furosemide", "medication")], [named("Lasix", "medication")])
    assert (scores["f1"], scores["written_f1"], scores["fuzzy_f1"]) == (1, 0, 0)


def test_as_written_a_row_takes_one_label_by_its_mention_or_its_name(vocabulary):
    gold = [named("lasix", "medication"), named("furosemide", "medication")]
    row = named("furosemide", "medication", mention="Lasix")
    assert scored(vocabulary, gold, [row])["written_recall"] == 0.5
    assert scored(vocabulary, gold, [row, named("furosemide", "medication", mention="furosemide")])["written_f1"] == 1


def test_only_the_papers_protocol_lets_one_prediction_match_many_labels(vocabulary):
    gold, predicted = [named("hypertension x"), named("hypotension x")], [named("hypertension x")]
    assert scored(vocabulary, gold, predicted)["fuzzy_recall"] == 0.5
    assert scored(vocabulary, gold, predicted, one_to_one=False)["fuzzy_recall"] == 1


def test_overall_is_the_mean_of_the_kinds_that_have_labels(vocabulary):
    gold = [coded("I10"), coded("E119"), named("aspirin", "medication")]
    scores = scored(vocabulary, gold, [coded("I10"), coded("I10", "b"), named("biopsy", "procedure")])
    assert (scores["f1 diagnosis"], scores["f1 medication"], scores["f1"]) == (0.5, 0, 0.25)
    assert scores["macro_f1 diagnosis"] == pytest.approx((2 / 3 + 0) / 2)
    assert "f1 procedure" not in scores


def test_the_interval_of_macro_f1_holds_its_estimate_where_most_labels_are_rare(vocabulary):
    ids = [str(number) for number in range(200)]
    common = [coded(f"I1{int(note) % 10}", note) for note in ids]
    labels = findings([*common, *(coded(f"Z{note:0>3}", note) for note in ids)]).loc[:, :"name"]
    data = Data(("note_id",), with_systems(pd.DataFrame({"note_id": ids, "patient_id": ids}), labels), labels)
    draws = score(data, findings(common), Bootstrap(ids, 200), vocabulary, True)["macro_f1", "diagnosis"]
    estimate, low, high = interval(draws)
    assert low < estimate < high


PAIRS = st.sets(st.tuples(st.sampled_from(["I10", "E119", "J189", "D649"]), st.sampled_from("ab")))


@given(gold=PAIRS.filter(bool), predicted=PAIRS)
def test_micro_f1_is_that_of_the_sets(vocabulary, gold, predicted):
    scores = scored(vocabulary, [coded(*pair) for pair in gold], [coded(*pair) for pair in predicted])
    assert scores["f1"] == pytest.approx(2 * len(gold & predicted) / (len(gold) + len(predicted)))


def test_the_commonest_errors_show_no_free_text(vocabulary):
    data = labelled(vocabulary, [coded("I10"), coded("I10", "b")])
    errors = commonest_errors(data, Predictions.done(data, findings([named("a phrase from the note")])), vocabulary)
    assert errors[["label", "missed"]].to_numpy().tolist() == [["icd10cm I10", 2]]


def test_an_admission_with_no_orders_is_not_scored_on_drugs_but_one_with_no_procedure_is_on_procedures(vocabulary):
    data = labelled(vocabulary, [coded("I10"), coded("I10", "b"), named("aspirin", "medication")])
    data = replace(data, items=data.items.assign(is_billed=True, has_orders=[True, False]))
    rows = findings(named("x", kind, note_id=note) for note in "ab" for kind in ("medication", "procedure"))
    kept = checkable(data, Predictions.done(data, rows)).rows
    assert kept[["note_id", "kind"]].to_numpy().tolist() == [
        ["a", "medication"],
        ["a", "procedure"],
        ["b", "procedure"],
    ]
