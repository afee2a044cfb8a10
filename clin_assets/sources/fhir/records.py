"""FHIR's structured resources as rows of the records table, worded so that they read as a note would."""

import re
from collections.abc import Callable, Iterator
from datetime import date
from typing import NamedTuple

from clin_assets.core.errors import UserError
from clin_assets.sources.fhir.export import UNREADABLE, Export, codes, day, is_retracted, reason
from clin_assets.sources.fhir.files import Resource
from clin_assets.sources.rows import NoteRow


class CodedFact(NamedTuple):
    kind: str
    name: str
    value: str | None = None
    unit: str | None = None
    date: str | None = None
    patient_id: str | None = None


_SNOMED_TAG = re.compile(r" \((?:disorder|finding|procedure|situation|substance|product|organism|regime/therapy)\)$")
_LOINC_DETAIL = re.compile(
    r" ?\[[^\]]*\]| in (?:Serum|Plasma|Blood|Venous blood|Platelet poor plasma)(?:,? (?:or )?(?:Plasma|Blood))*"
    r"| of Blood| by .*|/Hemoglobin\.total|/1\.73 sq M.*"
)
_UNSURE = {"provisional", "differential", "unconfirmed"}
_NEVER_HAPPENED = {"cancelled", "declined", "draft", "not-done", "not-taken"}
_DATES = (
    *("onsetDateTime", "onsetPeriod.start", "effectiveDateTime", "effectivePeriod.start", "effectiveInstant"),
    *("performedDateTime", "performedPeriod.start", "whenHandedOver"),
    *("authoredOn", "recordedDate", "dateAsserted", "issued"),
)
"""When it happened, or else when it was written down."""


def fhir_records(export: Export) -> Iterator[CodedFact | NoteRow]:
    """A resource that cannot be read gives a row that says why."""
    for resource in export.of_type(*_READERS):
        row = NoteRow(f"{resource['resourceType']}/{resource['id']}")
        try:
            row = row._replace(patient_id=export.patient_id(resource))
            if row.patient_id and not is_retracted(resource) and not codes(resource.get("status")) & _NEVER_HAPPENED:
                on = day(resource, *_DATES) or export.day_around(resource)
                for record in _READERS[resource["resourceType"]](resource, export):
                    yield record._replace(date=on, patient_id=row.patient_id)
        except UNREADABLE as error:
            yield row.unread(reason(error))


def _name(concept: Resource | None) -> str:
    codings = (concept or {}).get("coding", [])
    names = [(concept or {}).get("text"), *(coding.get("display") for coding in codings)]
    if not (name := next(filter(None, names), None) or next(filter(None, map(_known_name, codings)), None)):
        raise UserError("it has a code with no name")
    return _SNOMED_TAG.sub("", " ".join(name.split()))


def _known_name(coding: Resource) -> str | None:
    import simple_icd_10_cm as icd

    code = coding.get("code", "")
    return icd.get_description(code) if "icd-10" in coding.get("system", "") and icd.is_valid_item(code) else None


def _condition(resource: Resource, export: Export) -> Iterator[CodedFact]:
    name, status = _name(resource.get("code")), codes(resource.get("clinicalStatus"))
    abated = any(field.startswith("abatement") for field in resource) and not status & {"recurrence", "relapse"}
    if codes(resource.get("verificationStatus")) & _UNSURE:
        name = f"possible {name}"
    elif abated or status & {"inactive", "remission", "resolved"}:
        name = f"history of {name}, {'in remission' if 'remission' in status else 'resolved'}"
    yield CodedFact("diagnosis", name)


def _procedure(resource: Resource, export: Export) -> Iterator[CodedFact]:
    name = _name(resource.get("code"))
    yield CodedFact("procedure", f"planned {name}" if resource.get("status") == "preparation" else name)


def _allergy(resource: Resource, export: Export) -> Iterator[CodedFact]:
    if not codes(resource.get("clinicalStatus")) & {"inactive", "resolved"}:
        substances = (reaction["substance"] for reaction in resource.get("reaction", []) if "substance" in reaction)
        yield CodedFact("allergy", _name(resource.get("code") or next(substances, None)))


def _medication(resource: Resource, export: Export) -> Iterator[CodedFact]:
    if resource.get("doNotPerform") or resource.get("intent") in ("proposal", "option"):
        return
    reference = resource.get("medicationReference", {})
    drug = export.find(reference.get("reference", ""), resource) or {}
    name = _name(resource.get("medicationCodeableConcept") or drug.get("code") or {"text": reference.get("display")})
    status = resource.get("status")
    # A dispensing that is completed has only just begun to be taken.
    ended = status in ("stopped", "on-hold") or (status == "completed" and "Dispense" not in resource["resourceType"])
    yield CodedFact("medication", f"{name}, stopped" if ended else f"planned {name}" if status == "intended" else name)


def _observation(resource: Resource, export: Export) -> Iterator[CodedFact]:
    kind = "lab" if "laboratory" in codes(resource.get("category")) or "category" not in resource else "measurement"
    for part in (resource, *resource.get("component", [])):
        quantity = part.get("valueQuantity", {})
        if quantity.get("value") is not None:
            value = f"{quantity.get('comparator', '')}{_rounded(quantity['value'])}"
        elif "valueCodeableConcept" in part:
            value = _name(part["valueCodeableConcept"])
        elif "valueBoolean" in part:
            value = "yes" if part["valueBoolean"] else "no"
        else:
            value = part.get("valueString") or part.get("valueInteger")
        if value:
            name = _LOINC_DETAIL.sub("", _name(part.get("code")))
            value = " ".join(value.split())
            if "smoking status" in name.lower():
                # The answer says it all, and the question would read as smoking.
                yield CodedFact(kind, value)
            else:
                # The colon makes "Negative" an answer to the name before it.
                yield CodedFact(kind, name if quantity else f"{name}:", value, _unit(quantity))


def _rounded(number: str) -> str:
    if not re.fullmatch(r"-?[\d.]+(?:[eE][+-]?\d+)?", str(number)):
        raise UserError("its value is not a number")
    return f"{float(number):.10f}".rstrip("0").rstrip(".") if len(number) < 10 else f"{round(float(number), 4):.12g}"


def _unit(quantity: Resource) -> str | None:
    """UCUM's `mm[Hg]` and `10*3/uL` as people write them."""
    unit = quantity.get("unit") or quantity.get("code") or ""
    return re.sub(r"\[|(?:_av|_i)?\]|\{\w*\}|[{}]", "", unit).replace("*", "^").replace("_", " ") or None


_READERS: dict[str, Callable[[Resource, Export], Iterator[CodedFact]]] = {
    "AllergyIntolerance": _allergy,
    "Condition": _condition,
    "MedicationAdministration": _medication,
    "MedicationDispense": _medication,
    "MedicationRequest": _medication,
    "MedicationStatement": _medication,
    "Observation": _observation,
    "Procedure": _procedure,
}
RECORD_SOURCES = (*_READERS, "DiagnosticReport", "Encounter", "Medication", "Patient")
"""What records are made from."""


def person(patient: Resource, on: str) -> NoteRow:
    """A `Patient`'s age and sex on a day."""
    gender = (patient.get("gender") or "unknown").strip().lower()
    if gender not in ("female", "male", "other", "unknown"):
        raise UserError("its gender is not one of: female, male, other, unknown")
    sex = gender if gender in ("female", "male") else None
    age = described = None
    if (born := day(patient, "birthDate")) and born <= on:
        first, last = date.fromisoformat(born), date.fromisoformat(on)
        months = (last.year - first.year) * 12 + last.month - first.month - (last.day < first.day)
        count, unit = (months // 12, "year") if months >= 24 else (months, "month")
        age, described = f"{count} {unit}s", f"{count}-{unit}-old"
    text = f"Patient: {' '.join(filter(None, [described, sex])) or 'age and sex unknown'}."
    died = day(patient, "deceasedDateTime")
    if patient.get("deceasedBoolean") or (died and died <= on):
        text += "\nPatient is deceased."
    return NoteRow(f"Patient/{patient['id']}", text, patient["id"], on, age=age, sex=sex, modality="structured")
