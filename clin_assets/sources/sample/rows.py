"""A stay as lines of MIMIC-IV's CSV files. They are formatted by hand, which is faster than `csv.writer`."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from functools import cache
from random import Random
from typing import Any

from clin_assets.sources.sample.catalog import Concept, StockedDrug, catalog
from clin_assets.sources.sample.patients import Stay

HEADERS = {
    "patients": "subject_id,gender,anchor_age,anchor_year,anchor_year_group,dod",
    "admissions": "subject_id,hadm_id,admittime,dischtime,deathtime,admission_type,admit_provider_id,"
    "admission_location,discharge_location,insurance,language,marital_status,race,edregtime,edouttime,"
    "hospital_expire_flag",
    "diagnoses_icd": "subject_id,hadm_id,seq_num,icd_code,icd_version",
    "procedures_icd": "subject_id,hadm_id,seq_num,chartdate,icd_code,icd_version",
    "prescriptions": "subject_id,hadm_id,pharmacy_id,poe_id,poe_seq,order_provider_id,starttime,stoptime,drug_type,"
    "drug,formulary_drug_cd,gsn,ndc,prod_strength,form_rx,dose_val_rx,dose_unit_rx,form_val_disp,form_unit_disp,"
    "doses_per_24_hrs,route",
    "d_icd_diagnoses": "icd_code,icd_version,long_title",
    "d_icd_procedures": "icd_code,icd_version,long_title",
    "discharge": "note_id,subject_id,hadm_id,note_type,note_seq,charttime,storetime,text",
    "labevents": "labevent_id,subject_id,hadm_id,specimen_id,itemid,order_provider_id,charttime,storetime,value,"
    "valuenum,valueuom,ref_range_lower,ref_range_upper,flag,priority,comments",
    "d_labitems": "itemid,label,fluid,category",
    "omr": "subject_id,chartdate,seq_num,result_name,result_value",
}

_FLUSH = StockedDrug("", ["Sodium Chloride 0.9%  Flush"], dose="3", unit="mL", form="Syringe", route="IV")
_UNNAMED = StockedDrug("", [""])


def quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def patient(first: Stay, version: int) -> str:
    years = "2011 - 2013" if version == 9 else "2017 - 2019"
    return f"{first.subject_id},{first.sex},{first.age},{first.admitted.year},{years},\n"


def admission(stay: Stay) -> str:
    insurance = "Medicare" if stay.age >= 65 else "Other"
    return (
        f"{stay.subject_id},{stay.hadm_id},{stay.admitted},{stay.discharged},,EW EMER.,,EMERGENCY ROOM,HOME,"
        f"{insurance},ENGLISH,,UNKNOWN,,,0\n"
    )


def diagnoses(stay: Stay, version: int, random: Random) -> Iterator[str]:
    return _coded(stay, [problem.condition for problem in stay.problems], "", version, random)


def procedures(stay: Stay, version: int, random: Random) -> Iterator[str]:
    return _coded(stay, stay.procedures, f"{(stay.admitted + timedelta(days=1)).date()},", version, random)


def _coded(stay: Stay, concepts: list[Concept], date: str, version: int, random: Random) -> Iterator[str]:
    repeated = concepts[:1] if random.random() < 0.06 else []
    width = 7 if random.random() < 0.05 else 0
    for place, concept in enumerate(concepts + repeated, 1):
        yield f"{stay.subject_id},{stay.hadm_id},{place},{date}{concept.entry(version)[0].ljust(width)},{version}\n"


def prescriptions(stay: Stay, random: Random) -> Iterator[str]:
    drugs = [*stay.drugs, _FLUSH]
    drugs += [drug for drug in drugs if random.random() < 0.74] + ([_UNNAMED] if random.random() < 0.03 else [])
    ids, times = f"{stay.subject_id},{stay.hadm_id},{stay.hadm_id}", f",,,,{stay.admitted},{stay.discharged},"
    for place, drug in enumerate(drugs, 100):
        spellings = _orders(drug)
        for order in spellings[int(random.random() * len(spellings))]:
            yield f"{ids}{place}{times}{order}"


@cache
def _orders(drug: StockedDrug) -> list[list[str]]:
    """For each spelling of a drug, the ends of its rows: the drug itself, then any diluent or container."""
    strength = f"{drug.dose} {drug.unit} {drug.form}".strip()
    base = [f"BASE,{drug.diluent},,,0,100 mL,,100,mL,1,BAG,,{drug.route}\n"] if drug.diluent else []
    return [
        [f"MAIN,{name},,,,{strength},,{drug.dose},{drug.unit},1,{drug.form.upper()},,{drug.route}\n", *base]
        for name in drug.orders
    ]


def note_id(stay: Stay, note_type: str, sequence: int) -> str:
    return f"{stay.subject_id}-{note_type}-{sequence}"


def note(stay: Stay, note_type: str, sequence: int, text: str) -> str:
    return (
        f"{note_id(stay, note_type, sequence)},{stay.subject_id},{stay.hadm_id},{note_type},{sequence},"
        f"{stay.discharged.date()} 00:00:00,{stay.discharged},{quoted(text)}\n"
    )


def labevents(stay: Stay) -> Iterator[str]:
    for draw, (time, values) in enumerate([(stay.admitted, stay.on_arrival), (stay.discharged, stay.on_leaving)]):
        specimen = f"{stay.hadm_id}{draw}"
        for place, (key, value) in enumerate(values.items(), 10):
            if (test := catalog().measurements[key]).itemid:
                low, high = test.normal
                yield (
                    f"{specimen}{place},{stay.subject_id},{stay.hadm_id},{specimen},{test.itemid},,{time},{time},"
                    f"{value},{value},{test.unit},{low},{high},{'' if low <= value <= high else 'abnormal'},ROUTINE,\n"
                )


def omr(stay: Stay) -> Iterator[str]:
    values, start = stay.on_leaving, f"{stay.subject_id},{stay.discharged.date()},1"
    yield f"{start},Blood Pressure,{values['systolic']}/{values['diastolic']}\n"
    yield f"{start},BMI (kg/m2),{values['bmi']}\n"


def dictionary(concepts: Iterable[Concept], unused: Iterable[list[Any]] = ()) -> Iterator[str]:
    entries = [(concept.entry(version), version) for concept in concepts for version in (9, 10)]
    titled = [[entry[0], version, entry[1]] for entry, version in entries if len(entry) > 1]
    return (f"{code},{version},{quoted(title)}\n" for code, version, title in [*titled, *unused])


def lab_items() -> Iterator[str]:
    tests = catalog().measurements.values()
    return (f"{test.itemid},{quoted(test.label)},Blood,{test.category}\n" for test in tests if test.itemid)
