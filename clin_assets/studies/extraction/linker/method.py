"""The linker as a method.

A note is read once (`clinical/reading.py`). Untrained, the coding rules turn its mentions into codes (`coding/`). For a
kind that has labels, whole and partial matches become candidates (`codes.py`, `medications.py`), the rules' verdict is
one more piece of evidence, and a learner scores each candidate (`learner.py`).
"""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from clin_assets.clinical.assertion import AFFIRMED, ASSERTIONS, assertion_name
from clin_assets.clinical.codes import SYSTEMS
from clin_assets.clinical.medications import IN_USE
from clin_assets.clinical.mentions import NOWHERE, Mention
from clin_assets.clinical.note import Note
from clin_assets.clinical.reading import Reading
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.files import fingerprint
from clin_assets.core.section import Section
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.extraction.coding.chart import Chart
from clin_assets.studies.extraction.coding.coder import Diagnoses, code_diagnoses
from clin_assets.studies.extraction.coding.procedures import done_here
from clin_assets.studies.extraction.linker import format_1
from clin_assets.studies.extraction.linker.codes import CodeFinder, code_label
from clin_assets.studies.extraction.linker.evidence import BY_RULES, Candidate, Cues, Evidence, read_cues
from clin_assets.studies.extraction.linker.learner import Learner
from clin_assets.studies.extraction.linker.medications import DrugFinder, apart, drug_truths, quote_the_notes
from clin_assets.studies.extraction.linker.proposals import Proposal, Proposals, ask, linked
from clin_assets.studies.extraction.outputs import Row, finding_row, medication_rows, principal_of
from clin_assets.studies.extraction.schemas import KINDS, MEDICATIONS, findings, typed
from clin_assets.studies.method import Cell, Method

MEDICATION = "medication"

Item = dict[Any, Any]
"""A row of `Data.items`."""


@dataclass
class Case:
    """A note as the linker has read it."""

    item: Item
    reading: Reading
    proposals: Sequence[Proposal]
    counted: np.ndarray

    @cached_property
    def cues(self) -> Cues:
        return read_cues(self.reading.terms, self.counted)

    @cached_property
    def chart(self) -> Chart:
        return Chart(self.reading)

    @cached_property
    def diagnoses(self) -> Diagnoses:
        return code_diagnoses(self.chart)

    def coded(self, kind: str) -> list[Mention]:
        """What the rules give, untrained."""
        if kind == MEDICATION:
            return [medication.mention for medication in self.reading.medications if medication.status in IN_USE]
        return self.diagnoses.codes if kind == "diagnosis" else done_here(self.chart)


class LinkerOptions(Section):
    """`[extraction.options.linker]`."""

    keep_denied: bool = False
    """Also report what is denied, hypothetical, an allergy or a relative's, and say so under `assertion`."""
    mentions_from: str | None = None
    """A `[models.*]` whose zero-shot answers are taken as more candidates."""
    training_notes: PositiveInt = 10_000
    """Learn from a fixed draw of at most this many notes."""


class Linker(Method):
    """Each kind that has labels gets a learner. The others are left to the rules."""

    Options = LinkerOptions
    works_untrained = True
    parallel = True

    def __init__(self, cell: Cell, context: Context) -> None:
        super().__init__(cell, context)
        self.learners: dict[str, Learner] = {}
        self.systems: dict[str, str] = {}
        """For each coded kind, the system to use for a note that names none."""
        self.as_written = False
        """Whether medication labels quote the notes, and so name a wording and not an ingredient."""
        self._finders: dict[str, CodeFinder | DrugFinder] = {}

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.load(self.context.settings, self.context.cache)

    def fit(self, train: Data, validation: Data) -> None:
        # An order that follows from the ids alone makes the model the same however the rows came.
        order = np.argsort([fingerprint(note_id) for note_id in train.items["note_id"]], kind="stable")
        drawn = train.items.iloc[order[: self.options.training_notes]]
        train, items = train.only(drawn), drawn.to_dict("records")
        self.vocabulary = self.vocabulary.with_titles(train.labels)
        self.learners, self.systems, self._finders = {}, {}, {}
        proposals, _ = ask(self.options.mentions_from, train.unlabelled(), self.context)
        for kind in KINDS:
            if truths := self._truths(kind, train):
                self._learn(kind, items, [truths.get(item["note_id"], set()) for item in items], proposals)

    def predict(self, data: Data) -> Predictions:
        proposals, status = ask(self.options.mentions_from, data, self.context)
        rows: list[Row] = []
        medications: list[Row] = []
        for item in data.items.to_dict("records"):
            case = self._read(item, proposals)
            rows += self._rows(case)
            medications += medication_rows(item["note_id"], case.reading)
        return Predictions(findings(rows), status, extras={"medications": typed(medications, MEDICATIONS)})

    def holds_note_text(self) -> bool:
        return bool(self.learners)

    def save(self, folder: Path) -> None:
        self.vocabulary.save(folder / "vocabulary")
        for kind, learner in self.learners.items():
            learner.save(folder / kind)
        state = {"learners": list(self.learners), "systems": self.systems, "as_written": self.as_written}
        (folder / "linker.json").write_text(json.dumps(state))

    def load(self, folder: Path) -> None:
        state = json.loads((folder / "linker.json").read_text())
        self.vocabulary = Vocabulary.open(folder / "vocabulary", self.context.cache)
        self.learners = {kind: Learner.load(folder / kind) for kind in state["learners"]}
        self.systems, self.as_written, self._finders = state["systems"], state["as_written"], {}

    def upgrade(self, folder: Path, format: int) -> None:
        format_1.upgrade(folder, with_proposals=bool(self.options.mentions_from))

    def _truths(self, kind: str, train: Data) -> dict[str, set[str]]:
        labels = train.labels[train.labels["kind"] == kind]
        if kind == MEDICATION:
            labels = labels.dropna(subset="name")
            self.as_written = quote_the_notes(labels, train.items)
            return drug_truths(labels, self.vocabulary.drugs, self.as_written)
        labels = labels.dropna(subset=["system", "code"])
        if used := [system for system in SYSTEMS[kind] if (labels["system"] == system).any()]:
            self.systems[kind] = used[0]
        truths: dict[str, set[str]] = {}
        for note_id, system, code in labels[["note_id", "system", "code"]].to_numpy():
            truths.setdefault(note_id, set()).add(code_label(system, code))
        return truths

    def _learn(self, kind: str, items: list[Item], truths: list[set[str]], proposals: Proposals) -> None:
        seen = sorted(set[str]().union(*truths))

        def evidence(place: int) -> Evidence:
            return self._evidence(kind, self._read(items[place], proposals), seen)

        if learner := Learner.fit(evidence, truths):
            self.learners[kind] = learner
        # A learner keeps only its commonest labels, and a loaded model must predict as this one does.
        self._finders = {}

    def _read(self, item: Item, proposals: Proposals) -> Case:
        systems = {kind: self._system(kind, item) for kind in SYSTEMS}
        reading = Reading(item["text"] if isinstance(item["text"], str) else "", self.vocabulary, systems)
        return Case(item, reading, proposals.get(item["note_id"], []), self._counted(drug=False))

    def _system(self, kind: str, item: Item) -> str | None:
        if kind == MEDICATION:
            return None
        named = item.get(f"{kind}_system")
        return named if pd.notna(named) else self.systems.get(kind) or self.vocabulary.default_system(kind)

    def _counts(self, assertion: str) -> bool:
        return self.options.keep_denied or assertion in AFFIRMED

    def _counted(self, drug: bool) -> np.ndarray:
        """For each of `ASSERTIONS`, whether it is reported."""
        return np.array([self._counts(assertion_name(place, drug=drug)) for place in range(len(ASSERTIONS))])

    def _evidence(self, kind: str, case: Case, seen: Collection[str]) -> Evidence:
        system = self._system(kind, case.item)
        if (key := system or kind) not in self._finders:
            self._finders[key] = (
                CodeFinder(self.vocabulary, system, self._counted(drug=False), frozenset(seen))
                if system
                else DrugFinder(self.vocabulary.drugs, self._counted(drug=True), seen, self.as_written)
            )
        evidence = self._finders[key].evidence(case.reading.terms, case.cues)
        learner = self.learners.get(kind)
        if not (kind == MEDICATION and self.as_written) and (not learner or BY_RULES in learner.trees.features):
            evidence = evidence.with_rules([self._candidate(mention) for mention in case.coded(kind)])
        if not self.options.mentions_from:
            return evidence
        proposed = linked(case.proposals, kind, system, case.reading.note, self.vocabulary)
        return evidence.with_source(
            "proposed", [self._candidate(one) for one in proposed if self._counts(one.assertion)]
        )

    def _candidate(self, mention: Mention) -> Candidate:
        if mention.system and mention.code:
            label = code_label(mention.system, mention.code)
        else:
            label = " ".join(mention.text.lower().split()) if self.as_written else mention.name
        return Candidate(label, mention.start, mention.end, mention.assertion, mention.score)

    def _rows(self, case: Case) -> Iterator[Row]:
        for kind in KINDS:
            mentions = self._by_learner(kind, case) if kind in self.learners else self._by_rules(kind, case)
            first = None
            if kind == "diagnosis":
                first = principal_of(mentions, case.chart) if kind in self.learners else case.diagnoses.principal
            for mention in sorted(mentions, key=lambda one: (one.start == NOWHERE, one.start, one.name)):
                is_principal = mention.concept == first and mention.assertion in AFFIRMED
                yield finding_row(case.item["note_id"], mention) | {"principal": is_principal}

    def _by_learner(self, kind: str, case: Case) -> list[Mention]:
        learner = self.learners[kind]
        found = list(learner.predict(self._evidence(kind, case, learner.labels)))
        if kind == MEDICATION and self.as_written:
            found = apart(found)
        return [self._mention(kind, candidate, case.reading.note) for candidate in found]

    def _by_rules(self, kind: str, case: Case) -> list[Mention]:
        found = {mention.concept: mention for mention in case.coded(kind)}
        named = case.reading.of_kind(kind)
        proposed = linked(case.proposals, kind, self._system(kind, case.item), case.reading.note, self.vocabulary)
        more = [
            one for one in proposed if self._counts(one.assertion) and one.concept not in {it.concept for it in named}
        ]
        if self.options.keep_denied:
            more += (mention for mention in named if mention.assertion not in AFFIRMED)
        for mention in more:
            found.setdefault(mention.concept, mention)
        return list(found.values())

    def _mention(self, kind: str, candidate: Candidate, note: Note) -> Mention:
        label, start, end, assertion, score = candidate[:5]
        if kind == MEDICATION:
            name = " + ".join(self.vocabulary.drugs.ingredients(label)) if self.as_written else label
            return Mention.at(note, start, end, kind, None, None, name, assertion, score)
        system, _, code = label.partition(" ")
        return Mention.at(
            note, start, end, kind, system, code, self.vocabulary.title(system, code) or code, assertion, score
        )


class UntrainedLinker(Linker):
    """The coding rules alone, which is what `extract` gives with no workspace."""

    refits = False

    def fit(self, train: Data, validation: Data) -> None:
        return
