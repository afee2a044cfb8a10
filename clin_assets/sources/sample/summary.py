"""A stay, told as a hard-wrapped discharge summary."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from random import Random
from typing import TypeVar

from clin_assets.sources.sample.catalog import Concept, StockedDrug, catalog
from clin_assets.sources.sample.patients import Problem, Stay

BANNER = "SYNTHETIC NOTE - generated text about no real person"
RANKED_CONDITIONS = 3
_LINE = re.compile(r"\S.{0,64}(?: |$)|\S+ ?")
_HEADING_CASES: list[Callable[[str], str]] = [str, str, str, str.upper, str.capitalize]

T = TypeVar("T")


@dataclass(frozen=True)
class Summary:
    text: str
    terms: list[tuple[str, str]]
    """Rank and term: the conditions that matter most, each followed by its tests, procedures and drugs."""


def write_summary(stay: Stay, random: Random, *, brief: bool) -> Summary:
    """A `brief` summary has a quarter of the routine prose, which holds no findings."""
    return _Writer(stay, random, brief).summary()


def _listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def _wrap(*sentences: str) -> str:
    return "\n".join(_LINE.findall(" ".join(sentences)))


def _numbered(lines: Iterable[str]) -> str:
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1)) or "None"


def _capital(name: str) -> str:
    return name[:1].upper() + name[1:]


class _Writer:
    def __init__(self, stay: Stay, random: Random, brief: bool) -> None:
        self.stay, self.random, self.brief = stay, random, brief
        self.phrases = catalog().phrases
        self.told = [problem for problem in stay.problems if random.random() >= problem.condition.unwritten]
        self.acute = [problem for problem in self.told if problem.acute]
        self.chronic = [problem for problem in self.told if not problem.acute]
        self.absent = [other for other in stay.never_had if other.unwritten < 1 and other.sex in (None, stay.sex)]
        self.terms: list[tuple[str, str]] = []

    def summary(self) -> Summary:
        stay = self.stay
        symptoms = next((problem.condition.symptoms for problem in self.acute), ()) or ["feeling unwell"]
        home = [drug for problem in stay.problems if not problem.acute for drug in problem.drugs]
        new = [drug for drug in stay.drugs if drug.route != "IV" and self.random.random() < 0.6]
        sections = {
            "Chief Complaint": _capital(self.pick(symptoms)),
            "Major Surgical or Invasive Procedure": "\n".join(map(self.heading, stay.procedures)) or "None",
            "History of Present Illness": self.illness(symptoms),
            "Past Medical History": "\n".join(f"- {self.heading(past.condition)}" for past in self.chronic) or "None",
            "Social History": "___",
            "Family History": self.family(),
            "Physical Exam": self.exam(),
            "Pertinent Results": self.results(),
            "Brief Hospital Course": self.course(),
            "Medications on Admission": self.medications(home, dispensed=()),
            "Discharge Medications": self.medications(new + home, dispensed=set(new) - set(home)),
            "Discharge Disposition": self.say("disposition"),
            "Discharge Diagnosis": "\n".join(self.heading(problem.condition) for problem in self.told[:4]) or "___",
            "Discharge Condition": "Mental Status: Clear and coherent.\nActivity Status: Ambulatory - Independent.",
            "Discharge Instructions": _wrap(*self.routine("instructions"), self.warn()),
            "Followup Instructions": "___",
        }
        case = self.pick(_HEADING_CASES)
        body = "\n \n".join(f"{case(heading)}:\n{text}" for heading, text in sections.items())
        return Summary(f"{self.header()}\n \n{body}\n", self.terms)

    def pick(self, choices: Sequence[T]) -> T:
        # Several times as fast as Random.choice, and a full-size sample picks 50 million times.
        return choices[int(self.random.random() * len(choices))]

    def say(self, kind: str, subject: str = "") -> str:
        return self.pick(self.phrases[kind]).format(subject)

    def mention(self, kind: str, conditions: list[Concept]) -> str:
        return self.say(kind, self.pick(self.pick(conditions).names)) if conditions else ""

    def deny(self) -> str:
        return self.mention("denial", self.absent)

    def warn(self) -> str:
        return self.mention("precaution", [condition for condition in self.absent if condition.symptoms])

    def heading(self, concept: Concept) -> str:
        return _capital(self.pick(concept.names))

    def routine(self, kind: str) -> list[str]:
        share = 0.22 if self.brief else 0.95
        return [sentence for sentence in self.phrases[kind] if self.random.random() < share]

    def drug_name(self, drug: StockedDrug) -> str:
        return drug.brand if drug.brand and self.random.random() < 0.3 else drug.ingredient

    def header(self) -> str:
        allergens = [problem.condition.allergen for problem in self.stay.problems if problem.condition.allergen]
        return (
            f"{BANNER}\n \nName:  ___                     Unit No:   ___\n \n"
            "Admission Date:  ___              Discharge Date:   ___\n \n"
            f"Date of Birth:  ___             Sex:   {self.stay.sex}\n \nService: {self.say('service')}\n \n"
            f"Allergies: \n{' / '.join(allergens) or 'No Known Allergies / Adverse Drug Reactions'}\n \nAttending: ___."
        )

    def illness(self, symptoms: Sequence[str]) -> str:
        history = [self.pick(problem.condition.names) for problem in self.chronic[:4]] or ["earlier admissions"]
        opening = self.pick(self.phrases["opening"]).format(
            age=self.stay.age,
            person="woman" if self.stay.sex == "F" else "man",
            history=_listed(history),
            symptoms=_listed(symptoms),
        )
        return _wrap(opening, self.deny(), *self.routine("history"), self.deny())

    def family(self) -> str:
        familial = [condition for condition in self.stay.never_had if condition.familial]
        return _wrap(self.mention("family", familial), self.mention("family", familial))

    def moments(self) -> list[tuple[str, dict[str, float]]]:
        return [("ADMISSION", self.stay.on_arrival), ("DISCHARGE", self.stay.on_leaving)]

    def exam(self) -> str:
        parts = []
        for moment, values in self.moments():
            lines = [f"{moment} EXAM"]
            if values:
                lines.append(f"Vitals: BP {values['systolic']}/{values['diastolic']} RR 18 BMI {values['bmi']}")
            lines += (self.pick(system) for system in self.phrases["exam"][: 2 if self.brief else None])
            parts.append("\n".join(lines))
        return "\n\n".join(parts)

    def results(self) -> str:
        tests, parts = catalog().measurements, []
        for moment, values in self.moments():
            shown = [f"{tests[key].short}-{value}" for key, value in values.items() if tests[key].itemid]
            parts += [f"{moment} LABS\n{_wrap('___ 06:15AM BLOOD', *shown)}"] if shown else []
        return "\n\n".join([*parts, f"IMAGING\n{_wrap(*self.routine('results'), self.deny())}"])

    def course(self) -> str:
        paragraphs = [self.problem(problem, rank) for rank, problem in enumerate(self.told, 1)]
        given = [self.drug_name(drug) for drug in self.stay.ward_drugs if self.random.random() < 0.5]
        closing = [self.say("ward", _listed(given))] if given else []
        return "\n\n".join([*paragraphs, _wrap(*closing, *self.routine("course")), _wrap(*self.routine("handover"))])

    def problem(self, problem: Problem, rank: int) -> str:
        name = self.pick(problem.condition.names)
        tests = problem.condition.tests[: 1 + problem.acute]
        procedures = [self.pick(procedure.names) for procedure in problem.procedures]
        drugs = [self.drug_name(drug) for drug in problem.drugs]
        sentences = [f"# {_capital(name)}:", self.say("acute" if problem.acute else "chronic", name)]
        for kind, names in (
            ("test", tests),
            ("procedure", procedures),
            ("started" if problem.acute else "continued", drugs),
        ):
            sentences += [self.say(kind, _listed(names))] if names else []
        if rank <= RANKED_CONDITIONS:
            self.terms.append((str(rank), name))
            self.terms += ((f"{rank}.{place}", term) for place, term in enumerate([*tests, *procedures, *drugs], 1))
        return _wrap(*sentences)

    def medications(self, drugs: list[StockedDrug], dispensed: Collection[StockedDrug]) -> str:
        signed = self.random.random() < 0.25
        return _numbered(self.order(drug, signed, drug in dispensed) for drug in dict.fromkeys(drugs))

    def order(self, drug: StockedDrug, signed: bool, dispensed: bool) -> str:
        name, strength = self.pick(drug.orders).removeprefix("*NF* ").strip(), f"{drug.dose} {drug.unit}"
        if not drug.dose:
            return f"{name} as directed"
        if signed:
            line = _wrap(
                f"{self.drug_name(drug)} {strength} {drug.form} Sig: One (1) dose {drug.route} {drug.frequency}."
            )
            return line + ("\nDisp:*30* Refills:*0*" if dispensed else "")
        line = f"{name} {strength} {drug.route} {drug.frequency} "
        return line + (f"\nRX *{drug.ingredient} {strength} Disp #*30 {drug.form} \nRefills:*0" if dispensed else "")
