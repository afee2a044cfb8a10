"""The ranker as a method."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from pydantic import PositiveInt

from clin_assets.clinical.reading import Reading, read
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.files import write_text
from clin_assets.core.section import Section
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.jargon.ranker import outline
from clin_assets.studies.jargon.ranker.candidates import find_candidates
from clin_assets.studies.jargon.ranker.features import FEATURES, FORMAT_1_FEATURES
from clin_assets.studies.jargon.ranker.learning import Trees
from clin_assets.studies.jargon.ranker.rules import most_exact, untrained_score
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
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.load(self.context.settings, self.context.cache)

    def predict(self, data: Data) -> Predictions:
        ranked = (self.rank(read(text, self.vocabulary)) for text in data.items["text"])
        return Predictions.done(data, term_rows(zip(data.items["note_id"], ranked, strict=True)))

    def rank(self, reading: Reading) -> list[Term]:
        candidates = find_candidates(reading)
        chosen = outline.distinct(candidates, list(map(untrained_score, candidates)))
        exact = outline.distinct([most_exact(it, candidates) for it, _ in chosen], [score for _, score in chosen])
        return outline.nested(reading, exact, self.options.groups)

    def holds_note_text(self) -> bool:
        return False

    def save(self, folder: Path) -> None:
        self.vocabulary.save(folder)

    def load(self, folder: Path) -> None:
        self.vocabulary = Vocabulary.open(folder, self.context.cache)

    def upgrade(self, folder: Path, format: int) -> None:
        Vocabulary.upgrade(folder)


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
            (reading := read(text, self.vocabulary), find_candidates(reading, any_words=True), gold[note_id,], weight)
            for data, weight in sources
            for gold in [terms_by(data.labels)]
            for note_id, text in zip(data.items["note_id"], data.items["text"], strict=True)
        )

    def rank(self, reading: Reading) -> list[Term]:
        if not self.trees:
            return super().rank(reading)
        candidates = find_candidates(reading, any_words=True)
        scores, groups = self.trees.score(reading, candidates), self.options.groups
        if self.nests:
            return outline.nested(reading, outline.distinct(candidates, scores), groups)
        return outline.flat(reading, candidates, scores, groups)

    def save(self, folder: Path) -> None:
        super().save(folder)
        features, trees = (self.trees.features, self.trees.text()) if self.trees else ((), None)
        write_text(folder / "ranker.json", json.dumps({"nests": self.nests, "features": features, "trees": trees}))

    def load(self, folder: Path) -> None:
        super().load(folder)
        saved = json.loads((folder / "ranker.json").read_bytes())
        self.nests, self.trees = saved["nests"], saved["trees"] and Trees.read(saved["trees"], saved["features"])

    def upgrade(self, folder: Path, format: int) -> None:
        super().upgrade(folder, format)
        saved = json.loads((folder / "ranker.json").read_bytes())
        write_text(folder / "ranker.json", json.dumps(saved | {"features": FEATURES[:FORMAT_1_FEATURES]}))
