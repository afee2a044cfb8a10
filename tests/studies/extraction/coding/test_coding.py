import random
from pathlib import Path

import pandas as pd
import pytest

import clin_assets
from clin_assets.clinical.ranges import Codes
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.settings import Settings
from clin_assets.core.workspace import Workspace

LINES = Path(__file__).with_name("cases.txt").read_text(encoding="utf-8").splitlines()
CASES = dict(line.rsplit(" => ", 1) for line in LINES if line and not line.startswith("#"))

SUMMARY = """Chief Complaint:
Shortness of breath

History of Present Illness:
An 80-year-old man with cough and fever. He denies chest pain. His sister has asthma.

Past Medical History:
Hypertension
Stroke in 2012
Appendectomy

Physical Exam:
Mild pallor.

Major Surgical or Invasive Procedure:
Right thoracentesis

Discharge Medications:
1. Metoprolol Tartrate 25 mg PO BID
2. Warfarin 5 mg PO DAILY

Discharge Diagnosis:
Primary: Pneumonia
Secondary: Chronic diastolic heart failure

Discharge Instructions:
You will have a colonoscopy next month. Call us for any rash.
"""


def extract(texts, **options):
    notes = pd.DataFrame({"note_id": map(str, range(len(texts))), "text": texts})
    return clin_assets.extract(notes, **options)


@pytest.fixture(scope="module", autouse=True)
def no_workspace(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("empty"))
        yield


@pytest.fixture(scope="module")
def coded():
    rows = extract([text.replace("¶", "\n") for text in CASES]).rows
    rows = rows.assign(found=rows["code"].fillna(rows["name"]))
    return {text: rows[rows["note_id"] == str(place)] for place, text in enumerate(CASES)}


@pytest.mark.parametrize("text", CASES)
def test_a_note_is_coded_as_a_coder_would(coded, text):
    found, principal = coded[text]["found"].tolist(), coded[text].query("principal")["found"].tolist()
    for expected in CASES[text].split():
        prefixes = tuple(expected.lstrip("-*").split("|"))
        among = principal if expected[0] == "*" else found
        assert any(one.startswith(prefixes) for one in among) == (expected[0] != "-"), (expected, found)


def test_a_discharge_summary_gives_these_codes_and_no_others():
    rows = extract([SUMMARY]).rows
    assert set(rows["code"].dropna()) == {"J18.9", "I11.0", "I50.32", "Z86.73", "Z79.01", "0W993ZZ"}
    assert rows.query("principal")["code"].tolist() == ["J18.9"]
    assert [SUMMARY[start:end] for start, end in rows[["start", "end"]].to_numpy()] == rows["mention"].tolist()


def test_mentions_hold_what_the_main_table_leaves_out():
    mentions = extract([SUMMARY], mentions=True).mentions.set_index("mention")
    said = {
        text: tuple(mentions.loc[text, ["assertion", "time"]]) for text in ("chest pain", "asthma", "Stroke", "rash")
    }
    assert said == {
        "chest pain": ("absent", "current"),
        "asthma": ("family", "current"),
        "Stroke": ("present", "past"),
        "rash": ("hypothetical", "current"),
    }
    assert mentions.query("principal").index.tolist() == ["Pneumonia"]


def test_each_table_carries_the_patient_and_date_where_the_notes_have_them():
    notes = pd.DataFrame({"note_id": ["a", "b"], "text": "Gout, on allopurinol.", "patient_id": ["007", None]})
    result = clin_assets.extract(notes.assign(date=["2020-03-04", None]), mentions=True)
    for table in (result.rows, result.medications, result.mentions):
        pairs = table[["note_id", "patient_id", "date"]].fillna("").drop_duplicates().to_numpy().tolist()
        assert pairs == [["a", "007", "2020-03-04"], ["b", "", ""]]


def test_a_procedure_is_coded_only_as_far_as_the_note_goes():
    texts = ["Procedure: " + words for words in ("nephrectomy", "left nephrectomy", "open left nephrectomy")]
    assert extract(texts).rows["code"].tolist() == ["0TT", "0TT1", "0TT10ZZ"]


def test_any_mixture_of_cases_gives_billable_codes_and_one_principal():
    draw, vocabulary = random.Random(0), Vocabulary.load(Settings(), Workspace.absent().cache)
    texts = ["\n".join(draw.sample(list(CASES), 6)).replace("¶", "\n") for _ in range(150)]
    diagnoses = extract(texts).rows.query("kind == 'diagnosis'")
    codes = diagnoses["code"].str.replace(".", "").unique()
    assert [
        code for code in codes if code not in vocabulary.titles("icd10cm") or vocabulary.is_prefix("icd10cm", code)
    ] == []
    assert not diagnoses.duplicated(["note_id", "code"]).any()
    assert set(diagnoses.groupby("note_id")["principal"].sum()) == {1}


def test_every_code_that_a_rule_gives_is_billable():
    vocabulary = Vocabulary.load(Settings(), Workspace.absent().cache)
    entries = vocabulary.lists.entries
    names = (
        "history_codes",
        "family_codes",
        "statuses",
        "long_term_drugs",
        "newborn_codes",
        "combinations",
        "refinements",
    )
    given = {head.split()[-1] for name in names for head, _ in entries(name)} - {"-"}
    given |= {code for head, _ in entries("obstetric_codes") for code in head.split()[1:]}
    given |= {head.ljust(6, "X") + "A" for head, _ in entries("drug_effects")}
    assert {
        code for code in given if code not in vocabulary.titles("icd10cm") or vocabulary.is_prefix("icd10cm", code)
    } == set()
    assert [
        head
        for head, _ in entries("procedures")
        if head[0] != "-" and not vocabulary.title("icd10pcs", head.split()[0])
    ] == []


def test_a_range_holds_the_codes_under_both_of_its_ends():
    codes = Codes("I50 N17-N19")
    assert [code in codes for code in ("I5022", "N17", "N189", "N19", "N20", "I51", "N16")] == [True] * 4 + [False] * 3
