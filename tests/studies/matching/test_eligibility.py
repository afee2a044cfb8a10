import weakref

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.studies.matching.eligibility.criteria import has_headings, split_criteria
from clin_assets.studies.matching.eligibility.protocol import read_criteria
from clin_assets.studies.matching.eligibility.record import Record
from clin_assets.studies.matching.eligibility.rules import VERDICTS
from clin_assets.studies.matching.tables import RECORD_COLUMNS, by_patient, pair_data


@pytest.fixture(scope="module")
def answer(context):
    """A criterion that opens with `!` is an exclusion. A record is a text, or texts by date."""
    vocabulary = Vocabulary.load(context.settings, context.cache)

    def check(criterion, notes, **columns):
        notes = notes if isinstance(notes, dict) else {None: notes}
        patients = pd.DataFrame({"patient_id": "p", "date": list(notes), "text": list(notes.values()), **columns})
        pair = pd.DataFrame({"patient_id": ["p"], "trial_id": ["t"]})
        ((rows, _),) = by_patient(pair_data(pair, patients, pair))
        record = Record(rows, vocabulary)
        side = "Exclusion" if criterion.startswith("!") else "Inclusion"
        (found,) = read_criteria(f"{side} Criteria:\n* {criterion.removeprefix('!')}", vocabulary)
        return found.rule.check(record)

    return check


def cases(table):
    rows = [[cell.strip().replace("\\n", "\n") for cell in line.split("|")] for line in table.strip().splitlines()]
    return pytest.mark.parametrize(("criterion", "note", "verdict"), rows)


def sides(text):
    return [(criterion.side[:2], criterion.text) for criterion in split_criteria(text)]


@pytest.mark.parametrize(
    "heading",
    [
        "Key Exclusion Criteria:",
        "EXCLUSION CRITERIA",
        "**Exclusion criteria**",
        "- Exclusion Criteria:",
        "Exclusion:",
        "## Exclusions",
        "Non-inclusion criteria:",
        "EXCLUSION CRITERIA FOR CONTROLS:",
        "Patients with any of the following will be excluded:",
    ],
)
def test_a_heading_changes_the_side(heading):
    assert sides(f"Inclusion Criteria:\n\n- Asthma\n\n{heading}\n\n- Gout\n- Smoking") == [
        ("in", "Asthma"),
        ("ex", "Gout"),
        ("ex", "Smoking"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Inclusion criteria: Asthma. Exclusion criteria: Gout.",
        "Inclusion Criteria:\r\nAsthma.\r\nExclusion Criteria:\r\nGout.",
        "Inclusion Criteria: 1. Asthma. Exclusion Criteria: 1. Gout.",
        "Exclusion\n• Gout.\nInclusion\n• Asthma.",
    ],
)
def test_criteria_are_found_however_they_are_laid_out(text):
    assert sorted(sides(text)) == [("ex", "Gout."), ("in", "Asthma.")]


def test_wrapped_lines_are_joined_and_an_escaped_number_is_intact():
    text = "Exclusion Criteria:\n\n  -  Bleeding, or\n     platelets \\< 100,000\n  -  Dose over\n     2.5 mg"
    assert sides(text) == [("ex", "Bleeding, or platelets < 100,000"), ("ex", "Dose over 2.5 mg")]


@pytest.mark.parametrize("bullets", ["  * Gout\n  * Psoriasis", "a) Gout\nb) Psoriasis"])
def test_alternatives_under_one_bullet_are_one_criterion(bullets):
    first, second = split_criteria(f"Inclusion Criteria:\n1. Any of:\n{bullets}\n2. Adult")
    assert (first.text, first.either, second.text) == ("Any of: Gout; Psoriasis", True, "Adult")


def test_criteria_with_no_heading_stay():
    assert sides("- Asthma\n- Meets the inclusion criteria") == [
        ("in", "Asthma"),
        ("in", "Meets the inclusion criteria"),
    ]
    assert not has_headings("- Asthma")


@cases(r"""
    Breast cancer                          | Mother had breast cancer.                        | unknown
    !History of breast cancer              | Family History:\nBreast cancer in her sister.    | unknown
    Family history of breast cancer        | Mother had breast cancer.                        | met
    Family history of breast cancer        | She has breast cancer.                           | unknown
    Family history of breast cancer        | No family history of breast cancer.              | unknown
    Histologically confirmed breast cancer | Invasive ductal carcinoma of the left breast.    | met
    Lung cancer                            | Breast cancer. Lungs are clear.                  | unknown
    !Active malignancy                     | Diagnosed with acute myeloid leukemia.           | met
    Non-small cell lung cancer             | Stage IV NSCLC.                                  | met
    Small cell lung cancer                 | Non-small cell lung cancer.                      | not_met
    !Hypertension                          | PMH: HTN.                                        | met
    !Hypertension                          | Hypotension on arrival.                          | unknown
    !Uncontrolled hypertension             | Hypertension.                                    | unknown
    !Stroke                                | She is negative for stroke.                      | not_met
    !Stroke                                | Return if signs of stroke.                       | unknown
    Pain                                   | No chest pain.                                   | unknown
    Type 2 diabetes mellitus               | T2DM on metformin.                               | met
    Type 2 diabetes                        | Type 1 diabetes for 2 years.                     | not_met
    Type 2 diabetes                        | No history of diabetes.                          | not_met
    Type 1 or 2 diabetes                   | Type II diabetes.                                | met
    !Hepatitis B or C                      | Chronic hepatitis C.                             | met
    !Hepatitis B                           | Chronic hepatitis C.                             | unknown
    !Renal or hepatic failure              | Kidney failure.                                  | met
    !Renal or hepatic failure              | Kidney stones.                                   | unknown
    No history of seizures                 | He has epilepsy.                                 | not_met
    No history of seizures                 | Denies seizures.                                 | met
    No history of seizures                 | Has gout.                                        | unknown
    !Cancer other than skin cancer         | Skin cancer.                                     | unknown
    Diabetes and hypertension              | Diabetes.                                        | unknown
    !Pregnant or breastfeeding             | She is 20 weeks pregnant.                        | met
    !Pregnancy                             | She is not pregnant.                             | not_met
    !Current smoker                        | Smokes a pack a day.                             | met
    !Current smoker                        | Former smoker.                                   | unknown
    Non-smoker                             | He is a non-smoker.                              | met
    !Treatment with warfarin               | Takes Coumadin 5 mg daily.                       | met
    !Current anticoagulant therapy         | Takes apixaban.                                  | met
    !Currently taking warfarin             | Warfarin was stopped.                            | not_met
    !Currently taking warfarin             | Warfarin was held.                               | unknown
    On a stable dose of metformin          | Takes lisinopril.                                | unknown
    !Taking penicillin                     | Allergies: penicillin                            | unknown
    !Allergy to penicillin or aspirin      | Allergies: penicillin                            | met
    !Known hypersensitivity to aspirin     | Takes aspirin.                                   | unknown
    Any of:\n  * Gout\n  * Psoriasis       | Psoriasis. No gout.                              | met
    Any of:\n  * Gout\n  * Psoriasis       | No gout.                                         | unknown
    Any of:\n  * Gout\n  * Psoriasis       | No gout or psoriasis.                            | not_met
    Two of:\n  * Gout\n  * Acne\n  * Fever | Gout.                                            | unknown
    Two of:\n  * Gout\n  * Acne\n  * Fever | Gout and fever.                                  | met
    HER2-positive breast cancer            | HER2-negative breast cancer.                     | not_met
    HER2-negative breast cancer            | Breast cancer, HER2 negative.                    | met
    !Kidney disease stage 4 or 5           | CKD stage 3.                                     | not_met
    !Kidney disease stage 4 or 5           | CKD stage V.                                     | met
    Stage IV colon cancer                  | Colon cancer, stage 4.                           | met
    Moderate to severe asthma              | Severe persistent asthma.                        | met
    Gout confirmed by aspiration           | Has gout.                                        | met
    !Active malignancy                     | History of melanoma.                             | unknown
    !Use of insulin                        | He does not use insulin.                         | not_met
    !Unable to take aspirin                | He is not on aspirin.                            | unknown
    Scheduled for knee surgery             | No previous surgery.                             | unknown
    Women must use contraception           | A 40-year-old man.                               | unknown
""")
def test_a_finding_counts_only_if_the_record_says_it_of_the_patient(answer, criterion, note, verdict):
    assert VERDICTS[answer(criterion, note).holds] == verdict


@cases(r"""
    Age 18 to 65 years                      | A 65-year-old man.                      | met
    Age 18 to 65 years                      | 66 yo M with gout.                      | not_met
    Age >= 18 years                         | A 17 year old.                          | not_met
    At least 18 years of age                | 45F with gout.                          | met
    18 years of age or older                | A 6-month-old boy.                      | not_met
    Adults                                  | A 9-year-old girl.                      | not_met
    Adults aged 40-75 with heart failure    | A 60-year-old woman with CHF.           | met
    Between 6 months and 5 years old        | A 9-month-old girl.                     | met
    !Age < 18 or > 80                       | Aged 85.                                | met
    !Under the age of 18                    | Age: 18                                 | not_met
    Age 18 or older                         | Has gout.                               | unknown
    Age 50 or older                         | Her 80-year-old mother has gout.        | unknown
    Age 50 or older                         | Gout was diagnosed at age 30.           | unknown
    Women aged 18 to 45                     | A 30-year-old man.                      | not_met
    Men or women, 18 years or older         | A 30-year-old man.                      | met
    Female                                  | Sex: F                                  | met
    Female                                  | A 30-year-old woman, sex with men only. | met
    Male                                    | Has gout.                               | unknown
""")
def test_age_and_sex_are_checked(answer, criterion, note, verdict):
    assert VERDICTS[answer(criterion, note).holds] == verdict


@cases(r"""
    !Platelets \< 100,000                        | Platelets 85.                           | met
    !Platelet count < 100 x 10^9/L               | Plt: 300,000 /mm3                       | not_met
    !Platelets < 100,000                         | Plt Ct-100                              | not_met
    !Platelets < 100,000                         | Platelets were low.                     | unknown
    HbA1c between 7.0% and 10.5%                 | Hemoglobin A1c was 8.2%.                | met
    HbA1c >= 7% and <= 10%                       | A1c 11.4                                | not_met
    Hemoglobin of 9.0 g/dL or more               | HbA1c 6.5%.                             | unknown
    Hemoglobin >= 90 g/L                         | Hgb 8.9 g/dL                            | not_met
    !Serum creatinine > 2.0 mg/dL                | Creatinine 250 µmol/L                   | met
    !Serum creatinine > 2.0 mg/dL                | Creatinine 2.0                          | not_met
    !Serum creatinine > 2.0 mg/dL                | Creatinine clearance 45 mL/min.         | unknown
    !Serum creatinine > 2.0 mg/dL                | Creatinine rose from 1.1 to 2.6.        | met
    !eGFR < 30 mL/min/1.73 m2                    | eGFR is 22.                             | met
    !AST or ALT > 3 x ULN                        | ALT 300, AST 35.                        | met
    AST and ALT less than 2.5 times ULN          | ALT 30.                                 | unknown
    LVEF ≤ 40%                                   | Echo: ejection fraction of 30%.         | met
    BMI 30-45 kg/m2                              | Measurement: BMI (kg/m2) 29.5.          | not_met
    Weight over 100 kg                           | Weight (Lbs) 180                        | not_met
    ECOG performance status of 0 or 1            | ECOG 2.                                 | not_met
    NYHA class II-IV                             | NYHA class III symptoms.                | met
    !Blood pressure > 160/100                    | BP 170/90.                              | met
    !Uncontrolled hypertension (SBP > 180)       | BP 190/100.                             | met
    !Potassium > 5.5                             | Potassium 20 mEq daily.                 | unknown
    !Potassium > 5.5                             | Hold if potassium 6.                    | unknown
    Tumor larger than 2 cm                       | A 1 cm tumor.                           | unknown
    Type 2 diabetes with HbA1c > 7%              | Type 2 diabetes. HbA1c 6.1%.            | not_met
""")
def test_measured_values_are_compared_in_one_unit(answer, criterion, note, verdict):
    assert VERDICTS[answer(criterion, note).holds] == verdict


@pytest.mark.parametrize(
    ("note", "as_of", "verdict"),
    [
        ("Admitted with a myocardial infarction.", None, "met"),
        ("Admitted with a myocardial infarction.", "2024-08-01", "met"),
        ("Admitted with a myocardial infarction.", "2025-01-01", "not_met"),
        ("Admitted with a myocardial infarction.", "2024-01-01", "unknown"),
        ("Heart attack 2 months ago.", None, "met"),
        ("Heart attack 2 months ago.", "2024-08-01", "not_met"),
        ("MI three years ago, stroke last week.", None, "not_met"),
        ("Myocardial infarction in 2015.", None, "not_met"),
        ("Myocardial infarction in 2023.", None, "unknown"),
        ("Myocardial infarction on 2024-01-15.", None, "met"),
        ("Myocardial infarction in January 2024.", None, "met"),
        ("History of myocardial infarction.", None, "unknown"),
    ],
)
def test_a_time_window_counts_from_the_as_of_date(answer, note, as_of, verdict):
    notes = {"2020-01-01": "Sprained ankle.", "2024-03-01": note}
    found = answer("!Myocardial infarction within the past 6 months", notes, as_of=as_of)
    assert VERDICTS[found.holds] == verdict


def test_the_latest_value_up_to_the_as_of_date_decides(answer):
    notes = {"2024-01-01": "Creatinine 3.0", "2023-01-01": "Creatinine 0.9", "2024-06-01": "Creatinine 1.0"}
    assert answer("!Creatinine > 2", notes).evidence.quote == "Creatinine 1.0"
    assert answer("!Creatinine > 2", notes, as_of="2024-02-01").holds
    assert answer("!Creatinine > 2 within 30 days", notes, as_of="2025-01-01").holds is None


def test_a_patient_grows_older_until_the_as_of_date(answer):
    assert answer("Age 18 or older", {"2020-01-01": "A 16-year-old."}, as_of="2023-01-01").holds


def test_a_decomposed_accent_is_read_like_any_other_and_quoted_as_written(answer):
    note = "Has Sjo\u0308gren syndrome."
    assert answer("Sjögren syndrome", note).evidence.quote == note


def test_a_run_on_sentence_is_quoted_in_part(answer):
    quote = answer("Gout", "word " * 2000 + "gout " + "word " * 2000).evidence.quote
    assert "gout" in quote
    assert len(quote) <= 1000


def test_a_column_of_ages_outranks_the_text(answer):
    assert answer("Age 18 or older", "A 16-year-old.", age="19").holds


PIECES = (
    "age > < = 18 0 1.5 99999999999 to - or and , ; . ( ) no with years months within ago in 2020 women men type of "
    "class IV creatinine platelets x ULN cancer except any : \n \n* \n\t- İ \ue000 Exclusion between 0/0 bp % "
    "stage IIIB EGFR positive mutation warfarin since prior lines unless Cohort A: consent non-smoker / Child-Pugh B"
)
TEXTS = st.lists(st.sampled_from(PIECES.split(" ")), max_size=14).map(" ".join)


@given(TEXTS, TEXTS)
def test_any_verdict_but_unknown_quotes_the_record(context, criteria, note):
    vocabulary = Vocabulary.load(context.settings, context.cache)
    record = Record(pd.DataFrame({"text": [note]}).reindex(columns=RECORD_COLUMNS).astype("str"), vocabulary)
    for check in read_criteria(f"{criteria}\n\nExclusion Criteria:\n\n{criteria}", vocabulary, "Cancer"):
        found = check.rule.check(record)
        assert (found.evidence.quote in note) if found.evidence else (found.holds is None)


def test_a_record_is_freed_without_the_garbage_collector(context):
    rows = pd.DataFrame({"text": ["Asthma. Creatinine 1.4."]}).reindex(columns=RECORD_COLUMNS).astype("str")
    record = Record(rows, Vocabulary.load(context.settings, context.cache))
    assert record.has(record.thesaurus.of("asthma"))
    assert record.values("creatinine") is record.values("creatinine")
    kept = weakref.ref(record)
    del record
    assert kept() is None
