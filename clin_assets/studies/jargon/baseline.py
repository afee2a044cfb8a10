"""The trivial baseline: the words and pairs of words that are frequent in a note and rare in the training notes."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from math import log
from pathlib import Path

from clin_assets.core.files import write_text
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.jargon.terms import Term, placed, term_rows
from clin_assets.studies.method import Method

TERMS = 10


class Tfidf(Method):
    weights: dict[str, float]
    """Each phrase's inverse document frequency. The empty phrase has that of one never seen."""

    def fit(self, train: Data, validation: Data) -> None:
        notes = Counter(phrase for text in train.items["text"] for phrase in dict.fromkeys(_phrases(text)))
        self.weights = {phrase: log((1 + len(train)) / (1 + notes[phrase])) + 1 for phrase in [*notes, ""]}

    def predict(self, data: Data) -> Predictions:
        return Predictions.done(
            data, term_rows(zip(data.items["note_id"], map(self._rank, data.items["text"]), strict=True))
        )

    def _rank(self, text: str) -> list[Term]:
        unseen = self.weights[""]
        scores = {phrase: count * self.weights.get(phrase, unseen) for phrase, count in Counter(_phrases(text)).items()}
        best = sorted(scores, key=lambda phrase: -scores[phrase])[:TERMS]
        return [placed(Term(str(rank), phrase, score=scores[phrase]), text) for rank, phrase in enumerate(best, 1)]

    def save(self, folder: Path) -> None:
        write_text(folder / "weights.json", json.dumps(self.weights))

    def load(self, folder: Path) -> None:
        self.weights = json.loads((folder / "weights.json").read_bytes())


def _phrases(text: str) -> Iterator[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    for clause in re.split(r"[^\w ]", text.lower()):
        previous = ""
        for word in clause.split():
            if word.isalpha() and len(word) > 1 and word not in ENGLISH_STOP_WORDS:
                yield from (word, f"{previous} {word}") if previous else (word,)
                previous = word
            else:
                previous = ""
