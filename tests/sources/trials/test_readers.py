import gzip
import json
import zipfile

import pandas as pd
import pyarrow as pa
import pytest

from clin_assets.core import limits
from clin_assets.core.errors import UserError
from clin_assets.sources.trials import n2c2
from clin_assets.sources.trials.judgements import read_judgements
from clin_assets.sources.trials.patients import stream_patients
from clin_assets.sources.trials.trials import read_trials

CRITERIA = "Inclusion Criteria:\n\n* Gout"
ROW = {"trial_id": "NCT00000001", "title": "Gout", "criteria": CRITERIA, "sex": "Female", "min_age": "6 Months"}
XML = f"""<clinical_study><id_info><nct_id>NCT00000001</nct_id></id_info><brief_title>Gout</brief_title><eligibility>
<criteria><textblock>{CRITERIA}</textblock></criteria><gender>Female</gender><minimum_age>6 Months</minimum_age>
<maximum_age>N/A</maximum_age></eligibility></clinical_study>"""


def study(trial_id="NCT00000001", **eligibility):
    return {
        "protocolSection": {
            "identificationModule": {"nctId": trial_id, "briefTitle": "Gout"},
            "eligibilityModule": {"eligibilityCriteria": CRITERIA, "sex": "FEMALE", "minimumAge": "6 Months"}
            | eligibility,
        }
    }


SHAPES = {
    "study.json": json.dumps(study()),
    "page.json": json.dumps({"studies": [study()], "nextPageToken": "x"}),
    "export.json": json.dumps([study()]),
    "studies.jsonl": json.dumps(study()),
    "legacy.xml": XML,
    "rows.jsonl": json.dumps(ROW),
    "rows.csv": pd.DataFrame([ROW]).to_csv(index=False),
}


def written(folder, files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def zipped(file, files):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return file


def patients(path):
    return pa.concat_tables(stream_patients(path)).to_pandas()


@pytest.mark.parametrize("name", SHAPES)
def test_every_shape_gives_the_same_trial_alone_gzipped_or_zipped(tmp_path, name):
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(SHAPES[name].encode()))
    archive = zipped(tmp_path / "all.zip", {f"inner/{name}": SHAPES[name], "__MACOSX/._x.json": "junk"})
    for path in (written(tmp_path, SHAPES) / name, tmp_path / f"{name}.gz", archive):
        trials, problems = read_trials(path)
        assert problems.empty
        assert trials.iloc[0].dropna().to_dict() == ROW | {"sex": "female", "min_age": 0.5}


def test_an_unreadable_record_is_named_and_the_rest_go_on(tmp_path):
    files = {
        "NCT00000009.xml": XML[:60],
        "list.json": json.dumps([study(), 7, study("NCT00000003", minimumAge="soon"), {"protocolSection": []}]),
        "lines.jsonl": '{"trial_id": "cut\n' + json.dumps(ROW | {"trial_id": "007"}),
    }
    trials, problems = read_trials(written(tmp_path, files))
    assert set(trials["trial_id"]) == {"NCT00000001", "007"}
    assert [reason.partition(":")[0] for reason in problems["reason"]] == [
        "NCT00000009.xml",
        "lines.jsonl, line 1",
        *(f"list.json, record {number}" for number in (2, 3, 4)),
    ]
    assert problems["trial_id"].dropna().tolist() == ["NCT00000009", "NCT00000003"]


def test_two_versions_of_a_trial_are_both_set_aside():
    trials, problems = read_trials(pd.DataFrame([ROW, ROW, ROW | {"criteria": "Asthma"}, ROW | {"trial_id": "b"}]))
    assert trials["trial_id"].tolist() == ["b"]
    assert problems["trial_id"].tolist() == [ROW["trial_id"]]


def test_a_trial_needs_neither_criteria_nor_a_title():
    trials, problems = read_trials(pd.DataFrame({"trial_id": ["a"], "criteria": [" "]}))
    assert (len(trials), len(problems), trials["criteria"].count()) == (1, 0, 0)


def test_the_csv_export_is_refused_with_advice(tmp_path):
    written(tmp_path, {"export.csv": "NCT Number,Study Title,Brief Summary\nNCT00000001,Gout,About gout\n"})
    with pytest.raises(UserError, match="export JSON"):
        read_trials(tmp_path / "export.csv")


def test_pasted_criteria_are_a_trial_named_after_the_file(tmp_path):
    trials, _ = read_trials(written(tmp_path, {"GOUT-2.txt": f"A trial in gout\n\n{CRITERIA}"}) / "GOUT-2.txt")
    assert trials.iloc[0].dropna().to_dict() == {"trial_id": "GOUT-2", "title": "A trial in gout", "criteria": CRITERIA}


def test_trialgpts_corpus_gets_its_headings_back(tmp_path):
    about = {"inclusion_criteria": "inclusion criteria: \n\n Gout", "exclusion_criteria": ": \n\n Asthma"}
    written(tmp_path, {"corpus.jsonl": json.dumps({"_id": "a", "title": "T", "text": "all of it", "metadata": about})})
    criteria = read_trials(tmp_path / "corpus.jsonl")[0]["criteria"][0]
    assert criteria.split() == ["Inclusion", "Criteria:", "Gout", "Exclusion", "Criteria:", "Asthma"]


@pytest.mark.parametrize("depth", [limits.NESTING + 1, 100_000])
def test_a_record_nested_past_the_limit_is_set_aside(tmp_path, depth):
    files = {"a.json": '{"a":' * depth + "1" + "}" * depth, "b.xml": "<a>" * depth + "</a>" * depth, "good.xml": XML}
    trials, problems = read_trials(written(tmp_path, files))
    assert len(trials) == 1
    assert problems["reason"].str.contains("nested more than").tolist() == [True, True]


def test_xml_entities_are_not_expanded(tmp_path):
    written(tmp_path, {"a.xml": '<!DOCTYPE a [<!ENTITY e "x">]><clinical_study>&e;</clinical_study>'})
    with pytest.raises(UserError, match="entities"):
        read_trials(tmp_path)


def test_an_archive_that_expands_too_far_or_is_cut_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION", 0)
    archive = zipped(tmp_path / "big.zip", {"a.json": " " * 1_000_000})
    with pytest.raises(UserError, match="times its size"):
        read_trials(archive)
    archive.write_bytes(archive.read_bytes()[:-30])
    with pytest.raises(UserError, match="cut short"):
        read_trials(archive)


@pytest.mark.parametrize(
    ("name", "text", "middle"),
    [
        ("qrels.txt", "1 0 a 0\n1 0 b 1\n\n1 0 c 2\n", "excluded"),
        ("test.tsv", "query-id\tcorpus-id\tscore\nsigir-1\ta\t0\nsigir-1\tb\t1\nsigir-1\tc\t2\n", "potential"),
        ("own.csv", "patient_id,trial_id,label\n1,a,0\n1,b,1\n1,c,Yes\n", "eligible"),
    ],
)
def test_the_middle_grade_depends_on_the_source(tmp_path, name, text, middle):
    file = written(tmp_path, {name: text}) / name
    assert read_judgements(file)["label"].tolist() == ["irrelevant", middle, "eligible"]
    assert read_judgements(file, middle_grade="potential")["label"][1] == "potential"


def test_a_broken_line_of_qrels_is_named(tmp_path):
    with pytest.raises(UserError, match="line 2"):
        read_judgements(written(tmp_path, {"qrels.txt": "1 0 a 0\n1 0 b\n"}) / "qrels.txt")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("topics.xml", '<topics><topic number="01">\nHas gout.\n</topic></topics>'),
        ("queries.jsonl", '{"_id": "01", "text": "Has gout."}'),
        ("01.txt", "Has gout."),
    ],
)
def test_topics_and_queries_are_patients(tmp_path, name, text):
    table = patients(written(tmp_path, {name: text}) / name)
    assert table[["patient_id", "text"]].to_numpy().tolist() == [["01", "Has gout."]]


def test_an_n2c2_file_gives_dated_notes_and_judgements(tmp_path):
    notes = "".join(f"\nRecord date: {day}\n\nHas gout.\n\n{'*' * 100}\n" for day in ("2090-01-05", "2091-11-30"))
    tags = '<HBA1C met="not met"/><MI-6MOS met="met"/>'
    written(
        tmp_path, {"101.xml": f"<PatientMatching><TEXT><![CDATA[{notes}]]></TEXT><TAGS>{tags}</TAGS></PatientMatching>"}
    )
    assert patients(tmp_path)[["patient_id", "date"]].to_numpy().tolist() == [
        ["101", "2090-01-05"],
        ["101", "2091-11-30"],
    ]
    judged = n2c2.read_tags(tmp_path)
    assert judged["label"].tolist() == ["excluded", "eligible"]
    assert set(judged["trial_id"]) < set(trials := read_trials(n2c2.CRITERIA)[0]["trial_id"])
    assert len(trials) == 13


def test_topics_of_two_collections_stay_apart(tmp_path):
    topics = '<topics><topic number="1">Has gout.</topic></topics>'
    table = patients(written(tmp_path, {"a.xml": topics, "b.xml": topics, "cut.xml": topics[:20]}))
    assert table["patient_id"].dropna().tolist() == ["a-1", "b-1"]
    assert table["problem"].dropna().str.startswith("cut.xml").tolist() == [True]
