"""Synthetic summaries for admissions that are really coded, such as those of MIMIC-IV's open demo."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

from clin_assets.core.errors import UserError
from clin_assets.sources.mimic import SCHEMAS, mimic_file
from clin_assets.sources.sample import rows
from clin_assets.sources.sample.catalog import Concept, StockedDrug, catalog
from clin_assets.sources.sample.files import open_table
from clin_assets.sources.sample.patients import Problem, Stay
from clin_assets.sources.sample.summary import write_summary
from clin_assets.sources.tables import stream_table

_CODERS_WORDS = re.compile(r",? \(?(?:unspecified|not elsewhere classified|without mention|initial e).*|^unspecified ")


def write_summaries(mimic_root: Path, folder: Path, seed: int = 42, *, brief: bool = False) -> None:
    """Write `note/discharge.csv.gz` in `folder`, with one summary for every admission under `mimic_root`."""
    written: Counter[str] = Counter()
    with open_table(folder, "discharge") as write:
        for stay in _stays(mimic_root):
            written[stay.subject_id] += 1
            summary = write_summary(stay, Random(f"{seed}/{stay.hadm_id}"), brief=brief)
            write([rows.note(stay, "DS", written[stay.subject_id], summary.text)])


def _records(root: Path, table: str) -> Iterator[dict[str, Any]]:
    for batch in stream_table(mimic_file(root, table), SCHEMAS[table]):
        yield from batch.to_pylist()


def _stays(root: Path) -> Iterator[Stay]:
    patients = {row["subject_id"]: row for row in _records(root, "patients")}
    conditions = _concepts(root, "diagnoses", catalog().conditions)
    procedures = _concepts(root, "procedures", catalog().procedures)
    drugs: dict[str, dict[StockedDrug, None]] = defaultdict(dict)
    for row in _records(root, "prescriptions"):
        if row["drug"] and row["drug_type"] != "BASE" and "flush" not in row["drug"].lower():
            drugs[row["hadm_id"]][_drug(row["drug"])] = None
    for row in _records(root, "admissions"):
        key = row["hadm_id"]
        try:
            patient = patients[row["subject_id"]]
            admitted, discharged = (datetime.fromisoformat(row[time]) for time in ("admittime", "dischtime"))
            age = int(patient["anchor_age"]) + admitted.year - int(patient["anchor_year"])
        except (KeyError, TypeError, ValueError):
            raise UserError(
                f"{mimic_file(root, 'admissions')}: admission {key} needs its times, and a row in patients with "
                "anchor_age and anchor_year, before a summary can be written for it."
            ) from None
        problems = _problems(list(conditions[key]), list(procedures[key]), list(drugs[key]))
        others = [drug for drug in drugs[key] if not any(drug in problem.drugs for problem in problems)]
        absent = _unrelated(list(conditions[key]))
        yield Stay(row["subject_id"], key, patient["gender"], age, admitted, discharged, problems, others, absent)


def _unrelated(coded: list[Concept]) -> list[Concept]:
    """The catalog's conditions that share no word stem with a coded one: "hypertensive" rules out "no hypertension"."""
    names = " ".join(name for condition in coded for name in condition.names).lower()
    return [
        condition
        for condition in catalog().conditions.values()
        if not any(word[:6] in names for name in condition.names for word in name.lower().split() if len(word) > 2)
    ]


def _concepts(root: Path, kind: str, known: Mapping[str, Concept]) -> dict[str, dict[Concept, None]]:
    """Each admission's codes: as the catalog words them, or else as their titles do. Others stay unwritten."""
    concepts = {
        (row["icd_code"], row["icd_version"]): Concept(
            [_CODERS_WORDS.sub("", row["long_title"].lower())], unwritten=0.2
        )
        for row in _records(root, f"d_icd_{kind}")
        if row["long_title"]
    }
    concepts |= {
        (concept.entry(version)[0], str(version)): concept for concept in known.values() for version in (9, 10)
    }
    found: dict[str, dict[Concept, None]] = defaultdict(dict)
    for row in _records(root, f"{kind}_icd"):
        if concept := concepts.get((row["icd_code"], row["icd_version"])):
            found[row["hadm_id"]][concept] = None
    return found


@cache
def _drug(order: str) -> StockedDrug:
    name = " ".join(order.removeprefix("*NF*").split())
    known = (drug for drug in catalog().drugs.values() if name.lower() in (o.strip().lower() for o in drug.orders))
    return next(known, None) or StockedDrug(name.lower(), [name])


def _problems(conditions: list[Concept], procedures: list[Concept], drugs: list[StockedDrug]) -> list[Problem]:
    """The codes do not say what was done for what, so procedures are told under the first problem."""
    chronic = set(catalog().chronic.values())
    return [
        Problem(
            condition,
            condition not in chronic,
            [drug for drug in drugs if drug.ingredient in condition.drugs],
            () if place else procedures,
        )
        for place, condition in enumerate(sorted(conditions, key=lambda one: (one in chronic, not one.symptoms)))
    ]
