"""What happens to a synthetic patient. Each has a random stream of their own, so no patient changes another."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from random import Random

from clin_assets.sources.sample.catalog import Concept, StockedDrug, catalog

# Gives MIMIC-IV v3.1's 1.5 admissions for each patient.
READMITTED = 0.324

MOST_STAYS = 10


@dataclass(frozen=True)
class Problem:
    condition: Concept
    acute: bool
    drugs: Sequence[StockedDrug] = ()
    procedures: Sequence[Concept] = ()


@dataclass(frozen=True)
class Stay:
    """What a summary tells. The first problem is the reason for the admission."""

    subject_id: str
    hadm_id: str
    sex: str
    age: int
    admitted: datetime
    discharged: datetime
    problems: list[Problem]
    ward_drugs: list[StockedDrug]
    never_had: list[Concept]
    """What the summary may deny, or say of a relative."""
    on_arrival: dict[str, float] = field(default_factory=dict)
    on_leaving: dict[str, float] = field(default_factory=dict)

    @property
    def drugs(self) -> list[StockedDrug]:
        return list(dict.fromkeys([drug for problem in self.problems for drug in problem.drugs] + self.ward_drugs))

    @property
    def procedures(self) -> list[Concept]:
        return list(dict.fromkeys(procedure for problem in self.problems for procedure in problem.procedures))


def draw_stays(number: int, random: Random) -> list[Stay]:
    """The admissions of the patient with this number, earliest first."""
    sex, age = random.choice("FM"), round(random.triangular(18, 89, 70))
    admitted = datetime(random.randrange(2110, 2190), 1, 1) + timedelta(minutes=random.randrange(525_000))
    born = admitted.year - age
    chronic = [
        _treat(condition, random, acute=False)
        for condition in catalog().chronic.values()
        if condition.sex in (None, sex) and random.random() < condition.rate * (0.45 + age / 100)
    ]
    usual = _measure(chronic, random)
    had = {problem.condition for problem in chronic}
    stays: list[Stay] = []
    while not stays or (len(stays) < MOST_STAYS and random.random() < READMITTED):
        acute = [_treat(condition, random, acute=True) for condition in _illnesses(random)]
        had.update(problem.condition for problem in acute)
        discharged = admitted + timedelta(minutes=random.randrange(2_880, 14_400))
        stays.append(
            Stay(
                str(10_000_000 + number),
                str(20_000_000 + number * MOST_STAYS + len(stays)),
                sex,
                admitted.year - born,
                admitted,
                discharged,
                acute + chronic,
                [catalog().drugs[name] for name in catalog().ward_drugs if random.random() < 0.65],
                [condition for condition in catalog().conditions.values() if condition not in had],
                _vary(usual, random) | _moved(acute, random),
                _vary(usual, random),
            )
        )
        admitted = discharged + timedelta(days=random.randrange(20, 400))
    return stays


def _illnesses(random: Random) -> Iterable[Concept]:
    conditions = catalog().acute.values()
    reason = random.choice([condition for condition in conditions if condition.symptoms])
    return dict.fromkeys([reason, *(condition for condition in conditions if random.random() < condition.rate)])


def _treat(condition: Concept, random: Random, *, acute: bool) -> Problem:
    """The first drug or procedure that the catalog lists is the likeliest."""
    drugs = [name for place, name in enumerate(condition.drugs) if random.random() < (0.4 if place else 0.75)]
    procedures = [name for place, name in enumerate(condition.procedures) if random.random() < (0.3 if place else 0.6)]
    return Problem(
        condition, acute, [catalog().drugs[name] for name in drugs], [catalog().procedures[name] for name in procedures]
    )


def _measure(chronic: list[Problem], random: Random) -> dict[str, float]:
    normal = {key: random.uniform(*test.normal) for key, test in catalog().measurements.items() if test.routine}
    return normal | _moved(chronic, random)


def _moved(problems: list[Problem], random: Random) -> dict[str, float]:
    ranges = {key: ends for problem in problems for key, ends in problem.condition.labs.items()}
    return {key: _rounded(key, random.uniform(*ends)) for key, ends in ranges.items()}


def _vary(usual: dict[str, float], random: Random) -> dict[str, float]:
    return {key: _rounded(key, value * (0.98 + 0.04 * random.random())) for key, value in usual.items()}


def _rounded(key: str, value: float) -> float:
    return round(value, catalog().measurements[key].digits or None)
