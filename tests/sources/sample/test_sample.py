import gzip
import json
import re

import pandas as pd
import pytest

from clin_assets.core.errors import UserError
from clin_assets.sources.mimic import SCHEMAS, mimic_file
from clin_assets.sources.sample import write_sample, write_summaries
from clin_assets.sources.tables import read_table

PATIENTS = 300


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    write_sample(folder, PATIENTS)
    return folder


def read(folder, table):
    return pd.read_csv(next(folder.rglob(f"{table}.csv*")), dtype=str)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def words(text):
    return " ".join(text.lower().split())


def test_the_same_seed_gives_the_same_bytes_and_another_seed_other_patients(sample, tmp_path):
    write_sample(tmp_path, PATIENTS)
    assert contents(tmp_path) == contents(sample)
    write_sample(tmp_path, PATIENTS, seed=7)
    assert contents(tmp_path)["discharge.csv.gz"] != contents(sample)["discharge.csv.gz"]


def test_asking_for_more_patients_keeps_the_earlier_ones(sample, tmp_path):
    write_sample(tmp_path, 40)
    larger = contents(sample)
    for name, smaller in contents(tmp_path).items():
        unpack = gzip.decompress if name.endswith(".gz") else bytes
        assert unpack(larger[name]).startswith(unpack(smaller)), name


def test_extraction_only_changes_no_table_that_it_keeps_and_leaves_no_stale_one(sample, tmp_path):
    write_sample(tmp_path, 5)
    write_sample(tmp_path, PATIENTS, extraction_only=True)
    kept, whole = contents(tmp_path), contents(sample)
    assert {name.split(".")[0] for name in whole.keys() - kept.keys()} == {
        *("labevents", "d_labitems", "omr", "jargon_terms", "judgements")
    }
    assert kept == {name: whole[name] for name in kept}


def test_brief_summaries_are_shorter_and_tell_of_the_same_admissions(sample, tmp_path):
    write_sample(tmp_path, PATIENTS, brief=True)
    brief, full = read(tmp_path, "discharge"), read(sample, "discharge")
    assert brief.note_id.equals(full.note_id)
    assert brief.text.str.len().mean() < 6_000 < 9_000 < full.text.str.len().mean() < 11_000


@pytest.mark.parametrize("table", SCHEMAS)
def test_the_reader_takes_every_table_as_it_takes_mimics(sample, table):
    assert len(read_table(mimic_file(sample, table), SCHEMAS[table])) == len(read(sample, table)) > 0


@pytest.mark.parametrize(
    ("table", "rows"),
    {
        "admissions": 546_028,
        "diagnoses_icd": 6_364_488,
        "procedures_icd": 859_655,
        "prescriptions": 20_292_611,
        "discharge": 331_793,
    }.items(),
)
def test_each_patient_has_about_as_many_rows_as_in_mimic(sample, table, rows):
    assert len(read(sample, table)) / PATIENTS == pytest.approx(rows / 364_627, rel=0.15)


def test_the_tables_have_mimics_pitfalls(sample):
    codes, titles = read(sample, "diagnoses_icd"), read(sample, "d_icd_diagnoses")
    orders, notes = read(sample, "prescriptions"), read(sample, "discharge")
    assert set(codes.icd_version) == {"9", "10"}
    assert codes.icd_code.str.startswith("0").any()
    assert codes.icd_code.str.endswith(" ").any()
    assert codes.duplicated(["hadm_id", "icd_code"]).any()
    assert set(titles.query("icd_code == 'V140'").icd_version) == {"9", "10"}
    assert set(codes.icd_code.str.strip()) - set(titles.icd_code) == {"Z66", "V4986"}
    assert 0.1 < (orders.drug_type == "BASE").mean() < 0.3
    assert orders.drug.isna().any()
    assert {"CefTRIAXone", "CeftriaXONE", "Sodium Chloride 0.9%  Flush"} <= set(orders.drug)
    assert set(notes.note_type) == {"DS", "AD"}
    assert set(notes.hadm_id) < set(read(sample, "admissions").hadm_id)
    assert notes.text.str.contains('"').any()
    assert notes.text.str.contains("\\", regex=False).any()


def test_summaries_are_wrapped_called_synthetic_and_hard_to_read(sample):
    notes, codes = read(sample, "discharge").query("note_type == 'DS'"), read(sample, "diagnoses_icd")
    assert notes.text.str.startswith("SYNTHETIC").all()
    assert max(len(line) for text in notes.text for line in text.splitlines()) <= 80
    texts = notes.set_index("hadm_id").text.map(words)

    def coded(*wanted):
        return texts.index.isin(codes[codes.icd_code.str.strip().isin(wanted)].hadm_id)

    assert texts[coded("I10", "4019")].str.contains(r"\bhtn\b").any()
    assert texts[coded("I509", "4280")].str.contains("lasix").any()
    assert not texts[coded("Z87891", "V1582")].str.contains("smok|tobacco").any()
    for trap in ("no history of gout", "mother had breast"):
        assert texts.str.contains(trap).any()
    assert not texts[coded("M109", "2749")].str.contains("no history of gout").any()


def test_every_term_is_in_its_note_and_some_notes_are_left_unlabelled(sample):
    notes, terms = read(sample, "discharge"), read(sample, "jargon_terms")
    texts = notes.set_index("note_id").text.map(words)
    assert all(words(row.term) in texts[row.note_id] for row in terms.itertuples())
    assert 0.4 < terms.note_id.nunique() / len(notes) < 0.8
    ranks = set(zip(terms.note_id, terms["rank"], strict=True))
    assert any("." in rank for _, rank in ranks)
    assert all((note, rank.split(".")[0]) in ranks for note, rank in ranks)


def test_every_trial_has_patients_of_each_grade(sample):
    trials = [json.loads(line) for line in (sample / "trials.jsonl").read_text().splitlines()]
    counts = read(sample, "judgements").groupby(["trial_id", "label"]).size().unstack()
    assert list(counts.index) == [trial["trial_id"] for trial in trials]
    assert all("synthetic" in trial["title"] for trial in trials)
    assert (counts[["eligible", "excluded", "irrelevant"]] >= 8).all(axis=None)


def test_judgements_follow_from_the_tables_and_the_written_criteria(sample):
    judged = read(sample, "judgements").query("trial_id == 'SYN0001'").set_index("patient_id").label
    codes = read(sample, "diagnoses_icd")
    labs = read(sample, "labevents").astype({"valuenum": float}).sort_values("charttime")
    latest = labs.groupby(["subject_id", "itemid"]).valuenum.last().unstack().loc[judged.index]
    patients = read(sample, "patients").set_index("subject_id")[["anchor_age", "anchor_year"]].astype(int)
    year = read(sample, "admissions").groupby("subject_id").admittime.max().str[:4].astype(int)
    age = (patients.anchor_age + year - patients.anchor_year).loc[judged.index]

    def has(*wanted):
        return judged.index.isin(codes[codes.icd_code.str.strip().isin(wanted)].subject_id)

    diabetic = has("E119", "25000")
    barred = (latest["50912"] >= 2.5) | has("K7460", "5715")
    eligible = diabetic & age.between(18, 85) & latest["50852"].between(7, 10.5) & ~barred
    assert list(judged == "eligible") == list(eligible)
    assert list(judged == "irrelevant") == list(~diabetic)


def write_coded(folder, admittime="2150-01-01 10:00:00"):
    tables = {
        "patients": "subject_id,gender,anchor_age,anchor_year\n1,F,60,2148",
        "admissions": f"subject_id,hadm_id,admittime,dischtime\n1,10,{admittime},2150-01-05 10:00:00\n"
        "1,11,2151-01-01 10:00:00,2151-01-02 10:00:00",
        "diagnoses_icd": "hadm_id,icd_code,icd_version\n10,I10,10\n10,V140,10\n10,D869,10\n10,X999,10",
        "procedures_icd": "hadm_id,icd_code,icd_version\n10,0FT44ZZ,10",
        "prescriptions": "hadm_id,drug_type,drug\n10,MAIN,Lisinopril\n10,BASE,Bag\n10,MAIN,",
        "d_icd_diagnoses": 'icd_code,icd_version,long_title\nD869,10,"Sarcoidosis, unspecified"',
        "d_icd_procedures": "icd_code,icd_version,long_title\n0019,9,Another procedure",
    }
    for name, text in tables.items():
        (folder / f"{name}.csv").write_text(f"{text}\n")


def test_every_coded_admission_gets_a_summary_that_tells_its_codes(tmp_path):
    write_coded(tmp_path)
    write_summaries(tmp_path, tmp_path / "out")
    notes = read(tmp_path / "out", "discharge")
    assert list(notes.hadm_id) == ["10", "11"]
    assert notes.note_id.is_unique
    assert notes.text.str.startswith("SYNTHETIC").all()
    text = words(notes.text[0])
    for told in (r"\b62\b", "sarcoidosis", "lisinopril", "lap.* chole"):
        assert re.search(told, text)
    assert not re.search(r"penicillin|\bbag\b", text)


def test_an_admission_without_a_readable_time_is_refused_by_name(tmp_path):
    write_coded(tmp_path, admittime="New Year")
    with pytest.raises(UserError, match="admission 10 needs its times"):
        write_summaries(tmp_path, tmp_path / "out")
    assert not list((tmp_path / "out").rglob("*.gz"))
