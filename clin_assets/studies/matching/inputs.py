"""The tables that the study lands."""

from collections.abc import Callable, Mapping
from datetime import date
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from clin_assets.core.errors import UserError
from clin_assets.core.files import atomic, write_parquet
from clin_assets.core.progress import say
from clin_assets.core.schemas import Schema
from clin_assets.core.workspace import Workspace
from clin_assets.sources.inputs import Input, table_input
from clin_assets.sources.mimic import mimic_input
from clin_assets.sources.tables import Columns
from clin_assets.sources.trials import n2c2
from clin_assets.sources.trials.judgements import read_judgements
from clin_assets.sources.trials.patients import PATIENTS, land_patients
from clin_assets.sources.trials.records import RECORDS, land_records
from clin_assets.sources.trials.trials import read_trials
from clin_assets.studies.matching.settings import MatchingSettings
from clin_assets.studies.matching.verdict_scores import CRITERION_LABELS

MIMIC_TABLES = (
    "admissions",
    "d_icd_diagnoses",
    "d_icd_procedures",
    "d_labitems",
    "diagnoses_icd",
    "discharge",
    "labevents",
    "omr",
    "patients",
    "prescriptions",
    "procedures_icd",
)
NAMED_PROBLEMS = 20

Report = Mapping[str, int | str]


def inputs(workspace: Workspace, settings: MatchingSettings) -> list[Input]:
    def named(table: str, path: Path, land: Callable[..., Report], **options: object) -> Input:
        options["columns"] = settings.columns.get(table)
        return Input(f"matching_raw_{table}", (path,), partial(land, path, **options), options)

    if settings.n2c2:
        found = [named("trials", n2c2.CRITERIA, _land_trials), named("judgements", settings.n2c2, _land_tags)]
    elif settings.trials or workspace.settings.data.sample:
        judgements = settings.judgements or workspace.sample / "judgements.csv"
        found = [
            named("trials", settings.trials or workspace.sample / "trials.jsonl", _land_trials),
            named("judgements", judgements, _land_judgements, middle_grade=settings.middle_grade),
        ]
    else:
        raise UserError("[matching] needs trials and judgements. To match without labels, use: clin-assets match")

    if settings.own_patients:
        patients, as_of = settings.patients or settings.n2c2, settings.as_of and settings.as_of.isoformat()
        found.append(named("patients", patients, _land_patients, as_of=as_of) if patients else _empty(PATIENTS))
        found.append(named("records", settings.records, _land_records) if settings.records else _empty(RECORDS))
    else:
        found += (mimic_input(workspace, table) for table in MIMIC_TABLES)
    if labels := settings.criterion_labels:
        columns = settings.columns.get("criterion_labels")
        found.append(table_input("matching_raw_criterion_labels", labels, CRITERION_LABELS, columns))
    return found


def _empty(schema: Schema) -> Input:
    """A table that the user does not have, so that the SQL need not ask."""

    def land(target: Path) -> Report:
        with atomic(target) as draft:
            pq.write_table(pa.schema([(name, pa.string()) for name in schema.columns]).empty_table(), draft)
        return {"rows": 0}

    return Input(f"matching_raw_{schema.name}", (), land)


def _landed(table: pd.DataFrame, target: Path) -> dict[str, int | str]:
    write_parquet(target, table)
    return {"rows": len(table)}


def _land_trials(path: Path, target: Path, columns: Columns) -> Report:
    trials, problems = read_trials(path, columns)
    report = _landed(trials, target) | {"without criteria": int(trials["criteria"].isna().sum())}
    if len(problems):
        report["unreadable records"] = named = "\n  ".join(problems["reason"].head(NAMED_PROBLEMS))
        say(f"{path}: {len(problems):,} trial records cannot be read, and are left out:\n  {named}")
    return report | {"unreadable": len(problems)}


def _land_judgements(path: Path, target: Path, columns: Columns, middle_grade: str | None) -> Report:
    return _landed(read_judgements(path, columns, middle_grade), target)


def _land_tags(path: Path, target: Path, columns: Columns) -> Report:
    return _landed(n2c2.read_tags(path), target)


def _land_patients(path: Path, target: Path, columns: Columns, as_of: str | None) -> Report:
    return land_patients(path, target, columns, date.fromisoformat(as_of) if as_of else None)


def _land_records(path: Path, target: Path, columns: Columns) -> Report:
    return land_records(path, columns, target)
