"""The conditions, procedures, drugs and measurements that synthetic patients are made of."""

import csv
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

DATA = Path(__file__).parent / "data"


@dataclass(frozen=True, eq=False)
class Concept:
    """A condition or a procedure; `data/chronic.toml` explains the fields. Other fields name catalog keys."""

    names: Sequence[str]
    icd9: Sequence[str] = ()
    icd10: Sequence[str] = ()
    rate: float = 0
    unwritten: float = 0.04
    sex: str | None = None
    familial: bool = False
    allergen: str | None = None
    symptoms: Sequence[str] = ()
    drugs: Sequence[str] = ()
    procedures: Sequence[str] = ()
    tests: Sequence[str] = ()
    labs: Mapping[str, Sequence[float]] = field(default_factory=dict)

    def entry(self, version: int) -> Sequence[str]:
        """The code, then its title if it has one."""
        return self.icd9 if version == 9 else self.icd10


@dataclass(frozen=True, eq=False)
class StockedDrug:
    ingredient: str
    orders: Sequence[str]
    """The spellings that an order system uses."""
    brand: str = ""
    dose: str = ""
    unit: str = ""
    form: str = ""
    route: str = ""
    frequency: str = ""
    diluent: str = ""


@dataclass(frozen=True)
class Measurement:
    normal: Sequence[float]
    digits: int = 0
    itemid: int | None = None
    label: str = ""
    short: str = ""
    unit: str = ""
    category: str = "Chemistry"
    routine: bool = True


@dataclass(frozen=True)
class Catalog:
    chronic: dict[str, Concept]
    acute: dict[str, Concept]
    procedures: dict[str, Concept]
    drugs: dict[str, StockedDrug]
    measurements: dict[str, Measurement]
    ward_drugs: list[str]
    unused_diagnoses: list[list[Any]]
    phrases: dict[str, Any]
    trials: dict[str, Any]
    conditions: dict[str, Concept]


@cache
def catalog() -> Catalog:
    hospital, chronic, acute = _read("hospital"), _concepts("chronic"), _concepts("acute")
    with (DATA / "drugs.csv").open(encoding="utf-8") as file:
        rows: list[dict[str, Any]] = [row | {"orders": row["orders"].split("|")} for row in csv.DictReader(file)]
    return Catalog(
        chronic,
        acute,
        _concepts("procedures"),
        {row["ingredient"]: StockedDrug(**row) for row in rows},
        {key: Measurement(**values) for key, values in hospital["measurements"].items()},
        hospital["ward_drugs"],
        hospital["unused_diagnoses"],
        _read("phrases"),
        _read("trials"),
        chronic | acute,
    )


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads((DATA / f"{name}.toml").read_text(encoding="utf-8"))


def _concepts(name: str) -> dict[str, Concept]:
    return {key: Concept(**values) for key, values in _read(name).items()}
