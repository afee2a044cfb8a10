"""The ranker as a method."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from pydantic import PositiveInt

from clin_assets.clinical.mentions import MentionFinder
from clin_assets.clinical.note import Note
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.files import write_text
from clin_assets.core.section import Section
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.jargon.ranker import outline
from clin_assets.studies.jargon.ranker.candidates import find_candidates
from clin_assets.studies.jargon.ranker.learning import Trees
from clin_assets.studies.jargon.ranker.rules import most_exact, worth
from clin_assets.studies.jargon.terms import Term, term_rows, terms_by
from clin_assets.studies.method import Method


class RankerOptions(Section):
    groups: PositiveInt = 20
    """The most rank groups for one note."""


class UntrainedRanker(Method):
    Options = RankerOptions
    works_untrained = True
    parallel = True

    @cached_property
    def finder(self) -> MentionFinder:
        return MentionFinder(Vocabulary.load(self.context.settings, self.context.cache))

    def predict(self, data: Data) -> Predictions:
        ranked = (self.rank(Note(text)) for text in data.items["text"])
        return Predictions.done(data, term_rows(zip(data.items["note_id"], ranked, strict=True)))

    def rank(self, note: Note) -> list[Term]:
        candidates = find_candidates(note, self.finder)
        chosen = outline.distinct(candidates, list(map(worth, candidates)))
        exact = outline.distinct([most_exact(it, candidates) for it, _ in chosen], [score for _, score in chosen])
        return outline.nested(note, exact, self.options.groups)

    def holds_note_text(self) -> bool:
        return False

    def save(self, folder: Path) -> None:
        self.finder.vocabulary.save(folder)

    def load(self, folder: Path) -> None:
        self.finder = MentionFinder(Vocabulary.open(folder, self.context.cache))


class Ranker(UntrainedRanker):
    """Until it is fitted, it ranks by the rules."""

    trees: Trees | None = None
    nests = True
    """Whether its labels tie terms to conditions. Where they do not, neither does it."""

    def fit(self, train: Data, validation: Data) -> None:
        self.learn([(train, 1.0)])

    def learn(self, sources: Sequence[tuple[Data, float]]) -> None:
        """Learn from labelled notes, each set with the weight of its notes. The first set gives the list's form."""
        self.nests = bool(sources[0][0].labels["rank"].str.contains(".", regex=False).any())
        self.trees = Trees.fit(
            (note := Note(text), find_candidates(note, self.finder, clauses=True), gold[note_id,], weight)
            for data, weight in sources
            for gold in [terms_by(data.labels)]
            for note_id, text in zip(data.items["note_id"], data.items["text"], strict=True)
        )

    def rank(self, note: Note) -> list[Term]:
        if not self.trees:
            return super().rank(note)
        candidates = find_candidates(note, self.finder, clauses=True)
        scores, groups = self.trees.score(note, candidates), self.options.groups
        if self.nests:
            return outline.nested(note, outline.distinct(candidates, scores), groups)
        return outline.flat(candidates, scores, groups)

    def save(self, folder: Path) -> None:
        super().save(folder)
        write_text(folder / "ranker.json", json.dumps({"nests": self.nests, "trees": self.trees and self.trees.text()}))

    def load(self, folder: Path) -> None:
        super().load(folder)
        saved = json.loads((folder / "ranker.json").read_bytes())
        self.nests, self.trees = saved["nests"], saved["trees"] and Trees.read(saved["trees"])
