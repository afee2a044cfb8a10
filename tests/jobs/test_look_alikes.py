import pandas as pd
import pytest

import clin_assets


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("untrained")
    (folder / "clin.toml").touch()
    return folder


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("Headache secondary to his hypertension.", {"I10"}),
        ("Secondary hypertension.", {"I15"}),
        ("CNS: alert.", set()),
        ("Call me for fever or bleeding.", set()),
    ],
)
def test_words_that_only_resemble_a_diagnosis_give_none(folder, text, codes):
    rows = clin_assets.extract(pd.DataFrame({"note_id": ["a"], "text": [text]}), workspace=folder).rows
    assert set(rows["code"].str[:3]) == codes


@pytest.mark.parametrize(
    ("text", "criterion", "met"),
    [
        ("A 30-year-old pregnant woman.", "Pregnant or lactating", True),
        ("A 30-year-old lactating woman.", "Pregnant or lactating", True),
        ("A 30-year-old woman. A pregnancy test with a cut-off of 25 mIU/ml is done.", "Pregnant or lactating", False),
        ("A 30-year-old woman with elevated lactate dehydrogenase.", "Pregnant or lactating", False),
        ("A 4-month-old boy. He is breast feeding.", "Pregnant or lactating", False),
        ("Melanoma. Had radiation for a keloid.", "Prior treatment for melanoma, including radiation", False),
        ("Had radiation for melanoma.", "Prior treatment for melanoma, including surgery, radiation", True),
        ("Has had radiation for a keloid.", "Prior therapy for melanoma (e.g. radiation)", False),
        ("She has a pacemaker.", "Contraindication for MRI, such as a pacemaker", True),
        ("Low back pain with radiating leg pain.", "Radiation therapy", False),
        ("Chest pain with radiation to the left arm.", "Prior radiation", False),
        ("Bone pain, for which she had radiation therapy.", "Prior radiation", True),
        ("A woman who had gestational diabetes during her last pregnancy.", "Pregnancy", False),
        ("Offered an epidural steroid injection but declined.", "Corticosteroids", False),
        ("48 M with hypertension. BMI is 24 kg/m2.", "Completion of 10M-01-1 or 10M-00-4", False),
    ],
)
def test_words_that_only_resemble_an_exclusion_do_not_meet_it(folder, text, criterion, met):
    patients = pd.DataFrame({"patient_id": ["a"], "text": [text]})
    trials = pd.DataFrame({"trial_id": ["t"], "criteria": [f"Exclusion Criteria:\n- {criterion}"]})
    assert (clin_assets.match(patients, trials, workspace=folder).criteria["verdict"] == "met").any() == met
