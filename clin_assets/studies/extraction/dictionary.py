"""The baseline for medications that anyone would try first."""

from functools import cached_property
from pathlib import Path

from clin_assets.clinical.drugs import SURE
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.clinical.words import Tokens
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.extraction.schemas import findings
from clin_assets.studies.method import Method


class Dictionary(Method):
    """Every name that is surely a drug's, whatever the note says of it. It gives no codes."""

    works_untrained = True
    refits = False

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.load(self.context.settings, self.context.cache)

    def predict(self, data: Data) -> Predictions:
        rows = {}
        for note_id, text in data.items[["note_id", "text"]].to_numpy():
            tokens = Tokens(text)
            for drug in self.vocabulary.drugs.scan(tokens.lower):
                start, end = tokens.starts[drug.first], tokens.ends[drug.stop - 1]
                place = {
                    "note_id": note_id,
                    "kind": "medication",
                    "mention": text[start:end],
                    "start": start,
                    "end": end,
                }
                for name in drug.ingredients if drug.trust >= SURE else ():
                    rows[note_id, name] = place | {"name": name}
        return Predictions.done(data, findings(rows.values()))

    def holds_note_text(self) -> bool:
        return False

    def save(self, folder: Path) -> None:
        self.vocabulary.save(folder / "vocabulary")

    def load(self, folder: Path) -> None:
        self.vocabulary = Vocabulary.open(folder / "vocabulary", self.context.cache)
