"""The linker as a method.

A note is read once (`clinical/reading.py`). Untrained, the coding rules turn its mentions into codes (`coding/`). For a
kind that has labels, whole and partial matches become candidates (`codes.py`, `medications.py`), the rules' verdict is
one more piece of evidence, and a learner (`learner.py`, made by `training.py`) scores each candidate.
"""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from clin_assets.clinical.assertion import AFFIRMED, ASSERTIONS, assertion_name
from clin_assets.clinical.codes import SYSTEMS
from clin_assets.clinical.mentions import NOWHERE, Mention
from clin_assets.clinical.note import Note
from clin_assets.clinical.reading import Reading
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.files import fingerprint
from clin_assets.core.section import Section
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.extraction.coding.principal import principal
from clin_assets.studies.extraction.labels import unrecorded
from clin_assets.studies.extraction.linker import format_1
from clin_assets.studies.extraction.linker.case import MEDICATION, Case, Item
from clin_assets.studies.extraction.linker.codes import CodeFinder, code_label
from clin_assets.studies.extraction.linker.evidence import (
    BY_RULES,
    NO_CUES,
    Candidate,
    Evidence,
    Hashes,
    label_cues,
    read_cues,
)
from clin_assets.studies.extraction.linker.learner import Learner, Scored
from clin_assets.studies.extraction.linker.medications import DrugFinder, apart, drug_truths, quote_the_notes
from clin_assets.studies.extraction.linker.proposals import Proposals, ask, linked
from clin_assets.studies.extraction.outputs import Row, finding_row, medication_rows, principal_of
from clin_assets.studies.extraction.ranking import Ranking
from clin_assets.studies.extraction.schemas import KINDS, MEDICATIONS, findings, typed
from clin_assets.studies.method import Cell, Method

_NOTES_AT_ONCE = 500

Judge = Callable[[str, Case, Scored], Scored]
"""Changes the scored candidates of one kind in a note, before the likely ones are chosen."""


class LinkerOptions(Section):
    """`[extraction.options.linker]`."""

    keep_denied: bool = False
    """Also report what is denied, hypothetical, an allergy or a relative's, and say so under `assertion`."""
    mentions_from: str | None = None
    """A `[models.*]` whose zero-shot answers are taken as more candidates."""
    training_notes: PositiveInt | None = None
    """Learn from a fixed draw of at most this many notes, to save time. By default, from all."""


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
        from clin_assets.studies.extraction.linker.training import Lesson, ReadNote, learn

        # An order that follows from the ids alone makes the model the same however the rows came.
        order = np.argsort([fingerprint(note_id) for note_id in train.items["note_id"]], kind="stable")
        order = order[: self.options.training_notes]
        ids = train.items["note_id"].iloc[order]
        labels = train.labels[train.labels["note_id"].isin(ids)]
        self.vocabulary = self.vocabulary.with_titles(labels)
        self.learners, self.systems, self._finders = {}, {}, {}
        proposals, _ = ask(self.options.mentions_from, train, self.context, ids)

        lessons = {}
        for kind in KINDS:
            if truths := self._truths(kind, labels[labels["kind"] == kind], train.items):
                unknown = set(unrecorded(train, kind))
                by_place = [None if note_id in unknown else truths.get(note_id, set()) for note_id in ids]
                lessons[kind] = Lesson(by_place, uses_cues=not self._is_quoted(kind))
        seen = {kind: lesson.labels for kind, lesson in lessons.items()}

        def cues(places: range) -> Iterator[Hashes]:
            return (self._cue_keys(item, seen) for item in _items(train, order[places]))

        def examples(places: range) -> Iterator[ReadNote]:
            cases = (self._read(item, proposals, seen) for item in _items(train, order[places]))
            return (ReadNote(case.cues, {kind: self._evidence(kind, case) for kind in seen}) for case in cases)

        if lessons:
            self.learners = learn(lessons, len(ids), cues, examples)

    def predict(self, data: Data, judge: Judge | None = None) -> Predictions:
        proposals, status = ask(self.options.mentions_from, data, self.context, data.items["note_id"])
        seen = {kind: learner.labels for kind, learner in self.learners.items()}
        ranking = Ranking(data)
        columns = {kind: ranking.columns(labels) for kind, labels in seen.items() if ranking.wanted}
        rows: list[Row] = []
        medications: list[Row] = []
        for item in _items(data, np.arange(len(data))):
            note_id, case = item["note_id"], self._read(item, proposals, seen)
            for kind in KINDS:
                if kind not in self.learners:
                    rows += self._rows(kind, case, self._by_rules(kind, case))
                    continue
                cues = NO_CUES if self._is_quoted(kind) else case.cues
                scored = self.learners[kind].score(self._evidence(kind, case), cues)
                scored = judge(kind, case, scored) if judge else scored
                rows += self._rows(kind, case, self._by_learner(kind, case, scored))
                if ranking.wanted:
                    ranking.add(note_id, columns[kind], scored.background)
                    ranking.add(note_id, ranking.columns(one.label for one in scored.candidates), scored.scores)
            medications += medication_rows(note_id, case.reading)
        return Predictions(findings(rows), status, ranking.table(), {"medications": typed(medications, MEDICATIONS)})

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

    def _truths(self, kind: str, labels: pd.DataFrame, notes: pd.DataFrame) -> dict[str, set[str]]:
        """Each note's labels of one kind, as candidates name them."""
        if kind == MEDICATION:
            labels = labels.dropna(subset="name")
            self.as_written = quote_the_notes(labels, notes)
            return drug_truths(labels, self.vocabulary.drugs, self.as_written)
        labels = labels.dropna(subset=["system", "code"])
        if used := [system for system in SYSTEMS[kind] if (labels["system"] == system).any()]:
            self.systems[kind] = used[0]
        truths: dict[str, set[str]] = {}
        for note_id, system, code in labels[["note_id", "system", "code"]].to_numpy():
            truths.setdefault(note_id, set()).add(code_label(system, code))
        return truths

    def _is_quoted(self, kind: str) -> bool:
        """A label that quotes its note is no rule's answer, and cannot be guessed from other words."""
        return kind == MEDICATION and self.as_written

    def _read(self, item: Item, proposals: Proposals, seen: Mapping[str, Collection[str]]) -> Case:
        """`seen` has the training labels of each kind that is learned."""
        reading = self._reading(item)
        case = Case(item, reading, proposals.get(item["note_id"], []))
        if seen:
            case.matched = {kind: self._finder(kind, item, seen[kind]).evidence(reading) for kind in seen}
            named = [candidate for evidence in case.matched.values() for candidate in evidence.accepted]
            case.cues = read_cues(reading.terms, self._counted(drug=False)).plus(named)
        return case

    def _cue_keys(self, item: Item, seen: Mapping[str, Collection[str]]) -> Hashes:
        """Those of `_read`'s cues. They are all that training needs of most notes."""
        reading = self._reading(item)
        named = (label for kind in seen for label in self._finder(kind, item, seen[kind]).named(reading))
        return np.concatenate([read_cues(reading.terms, self._counted(drug=False)).keys, label_cues(named)])

    def _reading(self, item: Item) -> Reading:
        systems = {kind: self._system(kind, item) for kind in SYSTEMS}
        return Reading(item["text"] if isinstance(item["text"], str) else "", self.vocabulary, systems)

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

    def _finder(self, kind: str, item: Item, seen: Collection[str]) -> CodeFinder | DrugFinder:
        system = self._system(kind, item)
        if (key := system or kind) not in self._finders:
            self._finders[key] = (
                CodeFinder(self.vocabulary, system, self._counted(drug=False), frozenset(seen))
                if system
                else DrugFinder(self.vocabulary.drugs, self._counted(drug=True), seen, self.as_written)
            )
        return self._finders[key]

    def _evidence(self, kind: str, case: Case) -> Evidence:
        """The vocabulary's candidates, with those of the coding rules and of a language model."""
        evidence, system = case.matched[kind], self._system(kind, case.item)
        learner = self.learners.get(kind)
        if not self._is_quoted(kind) and (not learner or BY_RULES in learner.trees.features):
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

    def _rows(self, kind: str, case: Case, mentions: list[Mention]) -> Iterator[Row]:
        first = self._principal(case, mentions) if kind == "diagnosis" else None
        for mention in sorted(mentions, key=lambda one: (one.start == NOWHERE, one.start, one.name)):
            is_principal = mention.concept == first and mention.assertion in AFFIRMED
            yield finding_row(case.item["note_id"], mention) | {"principal": is_principal}

    def _principal(self, case: Case, diagnoses: list[Mention]) -> str | None:
        if "diagnosis" in self.learners:
            return principal_of(diagnoses, case.chart)
        return principal(case.diagnoses, case.chart)

    def _by_learner(self, kind: str, case: Case, scored: Scored) -> list[Mention]:
        found = apart(scored.chosen()) if self._is_quoted(kind) else scored.chosen()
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


def _items(data: Data, places: np.ndarray) -> Iterator[Item]:
    """Python's copy of the text is made a batch at a time."""
    for start in range(0, len(places), _NOTES_AT_ONCE):
        yield from data.items.iloc[places[start : start + _NOTES_AT_ONCE]].to_dict("records")


class UntrainedLinker(Linker):
    """The coding rules alone, which is what `extract` gives with no workspace."""

    refits = False

    def fit(self, train: Data, validation: Data) -> None:
        return
