"""The three jobs read a note in one way."""

import pandas as pd
import pytest

import clin_assets


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("untrained")
    (folder / "clin.toml").touch()
    return folder


@pytest.mark.parametrize(
    ("text", "condition", "code", "word", "is_true"),
    [
        ("Assessment: Depression, on sertraline.", "Depression", "F32", "depression", True),
        ("The ECG shows ST depression.", "Depression", "F32", "^depression", False),
        ("Assessment: Urosepsis.", "Sepsis", "A41", "sepsis", True),
        ("ROS: Negative rash, negative seizures.", "Seizures", "R56", "seizure", False),
        ("Her roommate has tuberculosis.", "Tuberculosis", "A15", "tuberculosis", False),
        ("Warning signs:\n- Chest pain\n- Pneumonia", "Pneumonia", "J18", "pneumonia", False),
        ("Assessment: Dermatomyositis (DM), worse.", "Diabetes mellitus", "E11", "diabetes", False),
        ("Assessment: Known cirhosis.", "Cirrhosis", "K74", "cirhosis", True),
    ],
)
def test_extract_jargon_and_match_agree_on_what_a_note_says(folder, text, condition, code, word, is_true):
    notes = pd.DataFrame({"note_id": ["a"], "patient_id": ["a"], "text": [f"A 50-year-old woman.\n{text}"]})
    trials = pd.DataFrame({"trial_id": ["t"], "criteria": [f"Exclusion Criteria:\n- {condition}"]})
    codes = clin_assets.extract(notes, workspace=folder).rows["code"].dropna()
    terms = clin_assets.jargon(notes, workspace=folder).rows["term"].str.lower()
    verdicts = clin_assets.match(notes[["patient_id", "text"]], trials, workspace=folder).criteria["verdict"]
    said = codes.str.startswith(code).any(), terms.str.contains(word).any(), (verdicts == "met").any()
    assert said == (is_true,) * 3
