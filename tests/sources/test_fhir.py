import json
from datetime import date

import pandas as pd
import pyarrow as pa
import pytest

import clin_assets
from clin_assets.core import limits
from clin_assets.core.errors import UserError
from clin_assets.sources.notes import stream_notes
from clin_assets.sources.trials.patients import stream_patients
from clin_assets.sources.trials.records import land_records

PATIENT = {"resourceType": "Patient", "id": "p", "gender": "female", "birthDate": "1960-06-01"}
TRIAL = pd.DataFrame({"trial_id": ["t"], "criteria": "Inclusion Criteria:\n- Gout\nExclusion Criteria:\n- Asthma"})


def notes(path):
    rows = pa.concat_tables(stream_notes(path)).to_pylist()
    return {row["note_id"]: row["text"] or f"unread: {row['problem']}" for row in rows}


def resource(kind, name=None, **fields):
    about = {"resourceType": kind, "subject": {"reference": "Patient/p"}}
    return about | ({"code": {"text": name}} if name else {}) | fields


def status(code):
    return {"coding": [{"code": code}]}


@pytest.fixture(params=["bundle.json", "bulk.ndjson"])
def export(request, tmp_path, make):
    write = make.bundle if request.param.endswith(".json") else make.ndjson
    return lambda *resources: write(tmp_path / request.param, *resources)


def test_documents_and_reports_are_notes(export, make):
    replaces = [{"code": "replaces", "target": {"reference": "DocumentReference/old"}}]
    path = export(
        make.reference(
            "1", make.attachment(make.pdf(None), "application/pdf"), make.attachment("<p>Gout</p>", "text/html")
        ),
        make.reference("old", "Lupus", status="superseded"),
        make.reference("new", "Anemia", status="superseded", relatesTo=replaces),
        make.reference("wrong", "Lupus", docStatus="entered-in-error"),
        make.reference("binary", {"url": "https://example.org/Binary/b"}),
        {"resourceType": "Binary", "id": "b", **make.attachment("Asthma")},
        make.reference("far", {"url": "https://example.org/notes/9?key=SECRET"}),
        make.reference("photo", make.attachment(b"\xff\xd8", "image/jpeg")),
        make.reference("cut", {"data": "R291d"}),
        make.reference("odd", content=7),
        resource("DiagnosticReport", id="1", presentedForm=[make.attachment("Clear lungs")], conclusion="Normal"),
        resource("DiagnosticReport", id="results only", result=[]),
    )
    assert notes(path) == {
        "1": "Gout",
        "old": "unread: another note replaces it",
        "new": "Anemia",
        "wrong": "unread: it was entered in error",
        "binary": "Asthma",
        "far": "unread: its attachment is only the address https://example.org/notes/9, which is never fetched",
        "photo": "unread: its attachment is image/jpeg, which is not read",
        "cut": "unread: its attachment is not whole base64",
        "odd": "unread: it is not shaped as FHIR R4 says",
        "DiagnosticReport/1": "Clear lungs\n\nNormal",
    }


def test_a_note_that_was_exported_twice_counts_once_in_its_later_version(export, make):
    first, second = (
        make.reference("n", f"In {year}", meta={"lastUpdated": f"{year}-01-01T00:00:00Z"}) for year in (2020, 2021)
    )
    assert notes(export(second, first, second)) == {"n": "In 2021"}


@pytest.mark.parametrize(
    "subject",
    [
        {"reference": "urn:uuid:u-p"},
        {"reference": "https://example.org/fhir/Patient/p/_history/2"},
        {"reference": "Patient?identifier=https://example.org/mrn|77"},
        {"identifier": {"system": "https://example.org/mrn", "value": "77"}},
    ],
)
def test_every_kind_of_reference_finds_the_patient(tmp_path, make, subject):
    patient = PATIENT | {"identifier": [{"system": "https://example.org/mrn", "value": "77"}]}
    path = make.bundle(
        tmp_path / "b.json", make.reference("n", "Gout", subject=subject, date="2020-02-03T23:00:00-05:00"), patient
    )
    assert next(stream_notes(path)).select(["patient_id", "date"]).to_pylist() == [
        {"patient_id": "p", "date": "2020-02-03"}
    ]


def test_a_bad_line_or_file_is_named_and_stops_no_other(tmp_path, make, monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 300_000)
    deep = '{"a":' * 5000 + "1" + "}" * 5000
    good, large = json.dumps(make.reference("good", "Gout")), json.dumps(make.reference("large", "a" * 300_000))
    (tmp_path / "a.ndjson").write_text("\n".join(['{"resourceType": "SECRET', deep, large, good]))
    (tmp_path / "deep.json").write_text(deep)
    (tmp_path / "large.json").write_text(large)
    read = notes(tmp_path)
    assert read.pop("good") == "Gout"
    assert all(said in read["a.ndjson"] for said in ("row 1 is not", "row 2 is nested", "row 3 is over the limit"))
    assert "nested" in read["deep.json"] and "over the limit" in read["large.json"] and "SECRET" not in str(read)
    with pytest.raises(UserError, match=r"deep\.json: it is nested"):
        notes(tmp_path / "deep.json")


def test_structured_resources_give_the_records_table(export, tmp_path):
    pressure = [{"code": {"text": "Systolic pressure"}, "valueQuantity": {"value": 150, "unit": "mm[Hg]"}}]
    path = export(
        resource("Condition", "Gout (disorder)", onsetDateTime="2015", recordedDate="2020-01-01"),
        resource("Condition", "Pneumonia", clinicalStatus=status("resolved")),
        resource("Condition", "Lupus", verificationStatus=status("provisional")),
        resource("Condition", "Asthma", verificationStatus=status("refuted")),
        resource("Condition", code={"coding": [{"system": "http://hl7.org/fhir/sid/icd-10-cm", "code": "I10"}]}),
        resource("Procedure", "Bypass", status="not-done"),
        resource("Observation", "Smoking status", category=[], valueCodeableConcept={"text": "Never smoker"}),
        resource("AllergyIntolerance", "Latex"),
        resource("MedicationRequest", medicationReference={"reference": "Medication/m"}, status="active"),
        {"resourceType": "Medication", "id": "m", "code": {"text": "Warfarin"}},
        resource("MedicationStatement", medicationCodeableConcept={"text": "Aspirin"}, status="stopped"),
        resource("MedicationRequest", medicationCodeableConcept={"text": "Digoxin"}, status="entered-in-error"),
        resource(
            "Observation",
            "Creatinine [Mass/volume] in Serum or Plasma",
            id="o",
            valueQuantity={"value": 0.3, "comparator": "<", "unit": "mg/dL"},
        ),
        resource("DiagnosticReport", result=[{"reference": "Observation/o"}], effectiveDateTime="2019-05-06"),
        resource(
            "Observation",
            "Pressure",
            category=[status("vital-signs")],
            component=pressure,
            encounter={"reference": "Encounter/e"},
        ),
        resource("Encounter", id="e", period={"start": "2018-03-04"}),
    )
    land_records(path, None, tmp_path / "records.parquet")
    table = pd.read_parquet(tmp_path / "records.parquet").set_index("patient_id").loc["p"]
    assert [" / ".join(row.dropna()) for _, row in table.iterrows()] == [
        "diagnosis / Gout / 2015-01-01",
        "diagnosis / history of Pneumonia, resolved",
        "diagnosis / possible Lupus",
        "diagnosis / Essential (primary) hypertension",
        "measurement / Never smoker",
        "allergy / Latex",
        "medication / Warfarin",
        "medication / Aspirin, stopped",
        "lab / Creatinine / <0.3 / mg/dL / 2019-05-06",
        "measurement / Systolic pressure / 150 / mmHg / 2018-03-04",
    ]


@pytest.mark.parametrize(
    ("as_of", "age"), [(None, "59 years"), (date(2020, 6, 1), "60 years"), (date(1961, 1, 1), "7 months")]
)
def test_a_patients_age_is_that_of_the_day_of_screening(export, make, as_of, age):
    path = export(PATIENT, make.reference("n", "Gout", date="2020-05-31"))
    rows = pa.concat_tables(stream_patients(path, as_of=as_of)).to_pylist()
    assert (rows[-1]["age"], rows[-1]["sex"]) == (age, "female")


def test_a_patient_with_a_note_that_is_not_read_is_screened_only_in_part(export, make):
    path = export(PATIENT, resource("Condition", "Gout"), make.reference("n", {"url": "https://example.org/9"}))
    status = clin_assets.match(path, TRIAL).status
    assert status[["patient_id", "status"]].to_numpy().tolist() == [["p", "partial"], ["p", "refused"]]
    assert "n: its attachment is only the address" in status["reason"].iloc[1]


def test_match_takes_records_as_a_table_or_as_fhir(tmp_path, make):
    patients = pd.DataFrame({"who": ["p", "q"], "text": "Has gout."})
    table = pd.DataFrame({"patient_id": ["p"], "kind": "diagnosis", "name": "Asthma"})
    for records in (table, make.ndjson(tmp_path / "r.ndjson", resource("Condition", "Asthma"))):
        rows = clin_assets.match(patients, TRIAL, records=records, columns={"patient_id": "who"}).rows
        assert rows.loc[rows["verdict"] == "excluded", "patient_id"].tolist() == ["p"]
