import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clin_assets.studies.data import Data
from clin_assets.studies.jargon.ranker import Ranker
from clin_assets.studies.jargon.ranker.features import FEATURES
from clin_assets.studies.jargon.terms import best_rows, rank_order
from clin_assets.studies.method import Cell

SUMMARY = """Allergies: penicillin

History of Present Illness:
Mr. Zebulon Quark came in with a cough. He denies chest pain. Mother had breast cancer. Seen by Dr. ___.

Past Medical History:
Hypothyroidism

Brief Hospital Course:
# Pneumonia: A chest x-ray was done, and he was given
ceftriaxone. No evidence of pulmonary embolism.

# Atrial fibrillation: Continued warfarin.

Discharge Medications:
1. Levothyroxine 50 mcg PO DAILY

Discharge Diagnosis:
Aspiration pneumonia
Atrial fibrillation

Discharge Instructions:
Call us if you have a seizure.
"""


@pytest.fixture(scope="module")
def new_ranker(plain_context):
    return lambda: Ranker(Cell("ranker", "ranker"), plain_context)


def notes(*texts):
    return Data(("note_id",), pd.DataFrame({"note_id": list(map(str, range(len(texts)))), "text": texts}, dtype="str"))


@pytest.fixture(scope="module")
def rank(new_ranker):
    ranker = new_ranker()

    def ranks(text):
        rows = ranker.predict(notes(text)).rows
        return dict(zip(rows["term"].str.lower(), rows["rank"], strict=True))

    return ranks


def test_conditions_come_first_each_with_its_drugs_and_tests(rank):
    ranks = rank(SUMMARY)
    assert [ranks[term] for term in ("aspiration pneumonia", "atrial fibrillation", "hypothyroidism")] == [
        "1",
        "2",
        "3",
    ]
    assert {ranks["ceftriaxone"], ranks["chest x-ray"]} == {"1.1", "1.2"}
    assert (ranks["warfarin"], ranks["levothyroxine"]) == ("2.1", "3.1")
    assert "pneumonia" not in ranks


@pytest.mark.parametrize("word", ["chest pain", "embolism", "cancer", "penicillin", "seizure", "quark", "_"])
def test_what_is_denied_or_not_the_patients_is_never_listed(rank, word):
    assert not [term for term in rank(SUMMARY) if word in term]


def test_only_the_affirmed_finding_is_listed(rank):
    assert list(rank("She is negative for stroke. Fever: none. No cough but has edema.")) == ["edema"]


def test_a_suspicion_that_is_ruled_out_is_not_listed(rank):
    text = "Admitting diagnosis: appendicitis.\nHospital course: CT showed no appendicitis.\nFinal diagnosis: colitis."
    assert "colitis" in rank(text)
    assert "appendicitis" not in rank(text)


def test_of_two_equally_important_terms_the_harder_comes_first(rank):
    assert next(iter(rank("Assessment:\n1. Cold.\n2. Thrombocytopenia."))) == "thrombocytopenia"


def test_an_important_term_beats_a_harder_aside(rank):
    assert next(iter(rank("Exam: mild hepatosplenomegaly.\nDiagnosis: heart failure."))) == "heart failure"


def test_the_notes_own_word_beats_a_drugs_usual_use(rank):
    ranks = rank("PMH: hypertension, migraine.\nHospital course: Takes metoprolol for migraine.")
    assert ranks["metoprolol"] == f"{ranks['migraine']}.1"


@pytest.mark.parametrize(
    ("text", "drug", "condition"),
    [
        ("Spironolactone was halved for gynecomastia.", "spironolactone", "gynecomastia"),
        ("Amlodipine was rethought for edema.", "amlodipine", "edema"),
        ("Heparin was held in the setting of thrombocytopenia.", "heparin", "thrombocytopenia"),
        ("Bradycardia on metoprolol.", "metoprolol", "bradycardia"),
        ("Constipation after starting oxycodone.", "oxycodone", "constipation"),
        ("Assessment:\n1. Epistaxis. He takes apixaban.", "apixaban", "epistaxis"),
        ("Naproxen was stopped because of back pain.", "naproxen", "back pain"),
    ],
)
def test_a_drug_never_goes_under_what_it_caused_or_was_cut_back_for(rank, text, drug, condition):
    ranks = rank(text)
    assert not ranks[drug].startswith(f"{ranks[condition]}.")


@pytest.mark.parametrize(
    ("text", "drug", "condition"),
    [
        ("Takes famotidine, prednisone for polymyalgia rheumatica.", "famotidine", "polymyalgia rheumatica"),
        ("Depression. Takes amitriptyline 25 mg for sleep.", "amitriptyline", "depression"),
        ("Atrial fibrillation. Takes timolol.", "timolol", "atrial fibrillation"),
        ("Osteoarthritis. Takes aspirin 81 mg.", "aspirin", "osteoarthritis"),
    ],
)
def test_a_drug_borrows_no_use_from_its_neighbour_or_its_class(rank, text, drug, condition):
    ranks = rank(text)
    assert not ranks[drug].startswith(f"{ranks[condition]}.")


@pytest.mark.parametrize(
    ("text", "drug", "condition"),
    [
        ("Colon cancer. Rheumatoid arthritis on methotrexate.", "methotrexate", "rheumatoid arthritis"),
        ("History of basal cell carcinoma. She has colon cancer. Takes capecitabine.", "capecitabine", "colon cancer"),
        ("Furosemide was doubled for ascites.", "furosemide", "ascites"),
        ("Clonidine was added due to insomnia.", "clonidine", "insomnia"),
        ("Metoprolol was given to reduce tremor.", "metoprolol", "tremor"),
        ("Hypothyroidism on levothyroxine.", "levothyroxine", "hypothyroidism"),
        ("Warfarin for atrial fibrillation was held due to hematuria.", "warfarin", "atrial fibrillation"),
        ("Lisinopril was stopped and amlodipine was started for hypertension.", "amlodipine", "hypertension"),
    ],
)
def test_a_drug_goes_under_what_it_treats(rank, text, drug, condition):
    ranks = rank(text)
    assert ranks[drug].startswith(f"{ranks[condition]}.")


def test_options_and_warning_signs_are_left_out_and_a_planned_operation_is_not(rank):
    text = "Gallstones. The options are lithotripsy or ERCP. Call for jaundice. She is scheduled for cholecystectomy."
    assert list(rank(text)) == ["gallstones", "cholecystectomy"]


def test_the_steps_of_an_operation_are_not_listed_beside_it(rank):
    text = (
        "Diagnosis: Bunion.\nProcedure: Bunionectomy.\nThe foot was prepped with Betadine. Blunt dissection followed."
    )
    assert rank(text) == {"bunion": "1", "bunionectomy": "1.1"}


def test_every_discharge_drug_stays_on_a_short_list_under_its_condition(new_ranker):
    drugs = ["aspirin", "clopidogrel", "metoprolol", "atorvastatin", "ranolazine", "nitroglycerin", "senna"]
    listed = "".join(f"{number}. {drug} 10 mg daily\n" for number, drug in enumerate([*drugs, "allopurinol"], 1))
    text = f"PMH: gout\nDischarge diagnoses:\n1. Angina\n2. Anemia\n3. Asthma\nDischarge medications:\n{listed}"
    rows = best_rows(new_ranker().predict(notes(text)).rows, 1, every_drug=True)
    ranks = dict(zip(rows["term"], rows["rank"], strict=True))
    assert set(ranks) == {"Angina", "gout", "allopurinol", *drugs}
    assert ranks["allopurinol"] == f"{ranks['gout']}.1"


def test_each_term_says_how_it_stands_and_what_its_abbreviation_means_in_this_note(new_ranker):
    text = "Mitral stenosis (MS). Stroke in 2015. Possible gout.\nAssessment:\n1. MS.\n2. Warfarin was stopped."
    rows = new_ranker().predict(notes(text)).rows.set_index("term")
    assert rows["standing"][["Stroke", "gout", "Warfarin"]].tolist() == ["past", "possible", "stopped"]
    assert rows["in_full"].dropna().str.lower().tolist() == ["mitral stenosis"]


def test_a_drug_with_no_condition_stands_alone(rank):
    assert rank("Diagnosis: gout.\nMedications: sertraline 50 mg daily") == {"gout": "1", "sertraline": "2"}


def test_an_abbreviation_is_not_listed_beside_its_long_form(rank):
    assert len(rank("Assessment: congestive heart failure (CHF). Her CHF is worse.")) == 1


def test_two_items_of_one_list_stay_two_though_one_holds_the_others_name(rank):
    assert set(rank("Diagnoses:\n1. Hypertension.\n2. Pulmonary hypertension.")) == {
        "hypertension",
        "pulmonary hypertension",
    }


def test_a_diagnosis_at_the_end_of_a_long_note_is_found(rank):
    assert "sarcoidosis" in rank("The weather was fine and we talked. " * 600 + "She has sarcoidosis.")


def test_a_short_list_keeps_the_best_terms_and_leaves_no_gaps(new_ranker):
    rows = best_rows(new_ranker().predict(notes(SUMMARY, SUMMARY)).rows, 2)
    assert rows["rank"].tolist() == ["1", "2", "1", "2"]
    assert rows["term"].tolist() == ["Aspiration pneumonia", "Atrial fibrillation"] * 2


def test_training_changes_the_order_and_survives_saving(new_ranker, visits, tmp_path):
    unseen, trained, loaded = visits(10, first=100), new_ranker(), new_ranker()

    def firsts(ranker):
        return ranker.predict(unseen.unlabelled()).rows.groupby("note_id", sort=False)["term"].first().tolist()

    assert all(term != gold for term, gold in zip(firsts(trained), unseen.labels["term"], strict=True))
    trained.fit(visits(30), visits(0))
    trained.save(tmp_path)
    loaded.load(tmp_path)
    assert firsts(trained) == unseen.labels["term"].tolist()
    pd.testing.assert_frame_equal(loaded.predict(unseen).rows, trained.predict(unseen).rows)
    assert "gout" not in (tmp_path / "ranker.json").read_text()
    denied = loaded.predict(notes("PMH: no gout\nAssessment: asthma")).rows
    assert not denied["term"].str.contains("gout").any()


def test_a_saved_ranker_asks_for_its_features_by_name(new_ranker, visits, tmp_path, monkeypatch):
    monkeypatch.setattr("clin_assets.studies.jargon.ranker.learning.FEATURES", FEATURES[:5:-1])
    trained, loaded, unseen = new_ranker(), new_ranker(), visits(5, first=100)
    trained.fit(visits(30), visits(0))
    trained.save(tmp_path)
    monkeypatch.undo()
    loaded.load(tmp_path)
    assert json.loads((tmp_path / "ranker.json").read_text())["features"] == list(FEATURES[:5:-1])
    pd.testing.assert_frame_equal(loaded.predict(unseen).rows, trained.predict(unseen).rows)


def test_too_few_labels_leave_the_rules_in_place(new_ranker, visits):
    ranker, train = new_ranker(), visits(2)
    ranker.fit(train, visits(0))
    assert ranker.predict(notes(SUMMARY)).rows["term"][0] == "Aspiration pneumonia"


def test_no_notes_give_an_empty_table_of_the_same_types(new_ranker):
    assert new_ranker().predict(notes()).rows.dtypes.equals(new_ranker().predict(notes(SUMMARY)).rows.dtypes)


PIECES = [*SUMMARY.split(" "), "\n", "\r\n", "İ", "😷", "-", "of", "’s", ":", "type", "2", "___", "ß"]


@settings(derandomize=True, max_examples=80, database=None, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30), st.sampled_from([" ", ""]))
def test_any_text_gives_ordered_ranks_and_true_offsets(new_ranker, pieces, gap):
    text = gap.join(pieces)
    rows = new_ranker().predict(notes(text)).rows
    assert [" ".join(text[row.start : row.end].split()) for row in rows.itertuples()] == rows["term"].tolist()
    assert sorted(set(rows["rank"]), key=rank_order) == rows["rank"].tolist()


def test_a_condition_that_is_named_with_its_complication_keeps_its_drugs(new_ranker):
    text = "Had gestational diabetes.\nPlan:\n1. T2DM with peripheral neuropathy. Add glipizide 5 mg daily. RTC 3 wks."
    ranks = new_ranker().predict(notes(text)).rows.set_index("term")["rank"]
    assert ranks["glipizide"] == f"{ranks['T2DM']}.1"
    assert "wks" not in ranks


@pytest.mark.parametrize(
    ("order", "is_tied"),
    [("Ppx: Lovenox.", False), ("Lovenox 40 daily.", False), ("SQ heparin.", False), ("Lovenox 80 bid.", True)],
)
def test_a_heparin_that_only_prevents_clots_is_not_for_atrial_fibrillation(rank, order, is_tied):
    ranks = rank(f"Assessment: Atrial fibrillation.\n\n{order}")
    assert ("1.1" in ranks.values()) == is_tied


@pytest.mark.parametrize(
    ("text", "word", "is_listed"),
    [
        ("Colon cancer. Immunotherapy is not an option.", "immunotherapy", False),
        ("Colon cancer. Immunotherapy is going well.", "immunotherapy", True),
        ("On spironolactone, gynecomastia n/a.", "gynecomastia", False),
        ("Hyperlipidemia: declined statin.", "hyperlipidemia", True),
        ("Hyperlipidemia. Declines statin.", "statin", False),
        ("Takes Ozempic for weight loss.", "weight loss", False),
        ("Takes Megace for weight loss.", "weight loss", True),
        ("POD1 sigmoid colectomy.", "pod1", False),
        ("Alcoholic cirrhosis c/b ascites.", "c/b", False),
    ],
)
def test_only_the_patients_own_term_is_listed_and_without_its_neighbours(rank, text, word, is_listed):
    assert any(word in term for term in rank(text)) == is_listed


def test_a_past_skin_cancer_comes_after_a_metastatic_one(rank):
    ranks = rank("64M metastatic colon cancer to liver. PMH: basal cell carcinoma s/p excision 2015.")
    assert ranks["metastatic colon cancer"] == "1"


@pytest.mark.parametrize(
    ("text", "standing"), [("Gilenya (lymphopenia).", "past"), ("Hold Gilenya (lymphopenia).", "current")]
)
def test_the_side_effect_of_a_drug_that_was_given_up_is_past(new_ranker, text, standing):
    rows = new_ranker().predict(notes(text)).rows.set_index("term")
    assert rows.loc["lymphopenia", "standing"] == standing


@pytest.mark.parametrize(
    ("text", "term", "standing"),
    [
        ("Impression:\n1. Hip pain-She will see orthopedics.", "Hip pain", "current"),
        ("Assessment: Urinary retention req Foley.", "Urinary retention", "current"),
        ("Assessment: CAD s/p CABG.", "CABG", "past"),
        ("Plan: Foley out, voiding.", "Foley", "past"),
        ("Plan: Mammogram ordered.", "Mammogram", "planned"),
        ("Plan: MRI if the weakness returns.", "MRI", "planned"),
        ("Plan: CBC in 2 wks.", "CBC", "planned"),
        ("Assessment: CBC 2 days into the stay is normal.", "CBC", "current"),
        ("Plan: Holter at discharge.", "Holter", "planned"),
        ("Plan: Obtain an echocardiogram.", "echocardiogram", "planned"),
        ("Plan: He will have more events, which could include hemodialysis.", "hemodialysis", "planned"),
        ("Plan: Continue hemodialysis if tolerated.", "hemodialysis", "current"),
        ("Plan: The Foley has been removed.", "Foley", "past"),
        ("Plan: The Foley was not removed.", "Foley", "current"),
        ("Admitting diagnosis: Ileus.\nDischarge diagnosis: Ileus, resolved.", "Ileus", "past"),
        ("HPI: Ileus, resolved.\nAssessment: Ileus.", "Ileus", "current"),
        ("He had vertigo and nausea on Monday, but that has also resolved.", "vertigo", "past"),
        ("He has psoriasis and had vertigo, but that has resolved.", "psoriasis", "current"),
    ],
)
def test_shorthand_bounds_a_term_and_gives_its_time(new_ranker, text, term, standing):
    rows = new_ranker().predict(notes(text)).rows
    assert dict(zip(rows["term"], rows["standing"], strict=True))[term] == standing


def test_an_order_to_strain_is_no_injury(rank):
    assert "strain" not in rank("Plan: Strain all urine.")
    assert "lumbar strain" in rank("Assessment: Lumbar strain the likely cause.")


def test_a_brands_words_and_a_frequency_are_no_terms(rank):
    assert set(rank("Plan: Tylenol Cold and Flu twice a day.\nHydrocortisone 50 q8h.")) == {"tylenol", "hydrocortisone"}
