from datetime import date
from math import inf

import pytest

from clin_assets.clinical.dates import calendar
from clin_assets.clinical.demographics import find_age, find_sex
from clin_assets.clinical.note import Note
from clin_assets.clinical.values import find_values
from clin_assets.clinical.wordlists import BUILT_IN


def rows(table):
    return [[cell.strip().replace("\\n", "\n") for cell in line.split("|")] for line in table.strip().splitlines()]


@pytest.mark.parametrize(
    ("text", "expected"),
    rows(r"""
    HbA1c 9.4% today. Goal HbA1c 7%.                       | hba1c 9.4, hba1c 7 goal
    HbA1c 9.4%, above goal.                                | hba1c 9.4
    A1c at goal at 6.5.                                    | hba1c 6.5
    HbA1c 9.4% (goal 7%)                                   | hba1c 9.4, hba1c 7 goal
    HbA1c goal is 7.                                       | hba1c 7 goal
    Goals: LDL 70, A1c 7.                                  | ldl 70 goal, hba1c 7 goal
    HbA1c 64 mmol/mol                                      | hba1c 8.01
    Hold if potassium 6.                                   | potassium 6 goal
    Creatinine 3.1 today. Baseline creatinine 1.0.         | creatinine 3.1, creatinine 1 earlier
    Cr 2.6 (baseline 1.0), K 4.1                           | creatinine 2.6, creatinine 1 earlier, potassium 4.1
    Creatinine rose from 1.1 to 2.6.                       | creatinine 1.1 earlier, creatinine 2.6
    Creatinine 2.6, up from 1.1.                           | creatinine 2.6, creatinine 1.1 earlier
    Cr 1.1 -> 2.6                                          | creatinine 1.1 earlier, creatinine 2.6
    Cr peaked at 3.1, now 1.0.                             | creatinine 3.1 earlier, creatinine 1
    Hgb 12.5, recovered from a nadir Hgb of 6.8.           | hemoglobin 12.5, hemoglobin 6.8 earlier
    Hgb was 6.8 on admission and is 11 today.              | hemoglobin 6.8 earlier, hemoglobin 11
    LVEF 58% on this study, previously LVEF 25%.           | ejection fraction 58, ejection fraction 25 earlier
    Prior study LVEF 55%.                                  | ejection fraction 55 earlier
    EF 30% (was 55%).                                      | ejection fraction 30, ejection fraction 55 earlier
    She was ECOG 0 at diagnosis.                           | ecog 0 earlier
    ECOG performance status is 1.                          | ecog 1
    Karnofsky performance status 80%.                      | karnofsky 80
    HbA1c on 3/1/2024 was 8.2.                             | hba1c 8.2
    Urinalysis: WBC 2, no bacteria.                        |
    CSF:\nWBC 200\nGlucose 30                              |
    Urinalysis unremarkable, WBC 6.8.                      | leukocytes 6.8
    UA with blood, creatinine 3.1, urine sodium 110.       | creatinine 3.1
    Potassium 20 mEq daily. Calcium 10 mg. Heparin 24 hr 100 |
    Her mother's HbA1c is 9.                               |
    WBC 17,580/mm3, platelets 85 x 10^9/L                  | leukocytes 17.58, platelets 85
    Creatinine 250 µmol/L                                  | creatinine 2.83
    Alanine aminotransferase (ALT): 14 U/L                 | alt 14
    T: 102.2 F, BP 90/60, HR 120/min                       | temperature 39, systolic 90, diastolic 60, pulse 120
    Weight (Lbs): 180                                      | weight 81.65
    NYHA class III. Gleason 3+4. MMSE 22/30.               | nyha 3, gleason 7, mmse 22
    BUN and creatinine were 40 and 2.0. AST/ALT 30/45.     | urea 40, creatinine 2, ast 30, alt 45
    T-score -2.7 at the hip.                               | t-score -2.7
    Fever for 3 days. Sodium 130, 2 days of vomiting.      | sodium 130
    """),
)
def test_a_value_has_its_measure_in_one_unit_and_its_role(text, expected):
    found = [f"{value.measure} {round(value.low, 2):g} {value.role}" for value in find_values(Note(text, BUILT_IN))]
    assert ", ".join(each.removesuffix(" result") for each in found) == expected


@pytest.mark.parametrize(
    ("text", "ends"), [("EF 25-30%", (25, 30)), ("eGFR >60 mL/min", (60, inf)), ("Child-Pugh B cirrhosis", (7, 9))]
)
def test_a_range_or_a_bound_keeps_both_ends(text, ends):
    (value,) = find_values(Note(text, BUILT_IN))
    assert (value.low, value.high) == ends


def test_each_value_takes_its_own_date():
    values = find_values(Note("HbA1c was 9.4% in March 2023 and 7.1% on 6/20/24. In 2019, LDL was 150.", BUILT_IN))
    assert [date.fromordinal(value.date.first) for value in values] == [
        date(2023, 3, 1),
        date(2024, 6, 20),
        date(2019, 1, 1),
    ]


@pytest.mark.parametrize(
    ("text", "days"),
    [("two weeks ago", -14), ("yesterday", -1), ("on 2024-03-11", 10), ("5 mar 2024", 4), ("in 2000 mg", None)],
)
def test_a_date_is_a_day_beside_the_notes_own(text, days):
    written = date(2024, 3, 1).toordinal()
    assert [found.days(written)[0] - written for found in calendar(BUILT_IN).find(text)] == [days] * (days is not None)


@pytest.mark.parametrize(
    ("text", "years", "sex"),
    rows(r"""
    A one-year-old boy with a cough.                                  | 1     | male
    66 yo M with gout.                                                | 66    | male
    45F with gout.                                                    | 45    | female
    A 6-month-old girl.                                               | 0.5   | female
    Age: 18\nSex: F                                                   | 18    | female
    Baby boy born at 38 weeks to a 28-year-old woman.                 | 0     | male
    This newborn was delivered to a 30-year-old G2P1 female.          | 0     |
    A 28-year-old woman delivered a newborn boy.                      | 28    | female
    A 30-year-old mother of two. She has gout.                        | 30    | female
    Her 80-year-old mother has gout.                                  |       | female
    Gout was diagnosed at age 30. He limps.                           |       | male
    Temperature 101 F, with chills.                                   |       |
    """),
)
def test_age_and_sex_are_the_patients_own(text, years, sex):
    note = Note(text, BUILT_IN)
    age, found = find_age(note), find_sex(note)
    assert (f"{age.years:g}" if age else "") == years
    assert (found.sex if found else "") == sex
