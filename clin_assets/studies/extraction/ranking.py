"""A method's score for every code of a benchmark, below its threshold too. AUC and precision at k need them.

    ranking = Ranking(data)
    columns = ranking.columns(["icd10cm E119", "icd10cm I10"])
    ranking.add("note 1", columns, [0.03, 0.9])
    Predictions(rows, status, details=ranking.table())

Only a study that is scored this way puts its codes in `data.tables`. Without them, as in `extract`, nothing is kept.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from clin_assets.studies.data import Data

RANKED_CODES = "ranked_codes"
"""The table of `Data.tables` that lists the codes to rank, as `system, code`."""
LAST = -np.inf
"""The score of a code that a method leaves out."""
SCORE_TYPE = np.dtype("<f4")


def code_labels(table: pd.DataFrame) -> pd.Series:
    """Each row's system and code as one text, such as `icd10cm E119`. It is missing for a medication."""
    return table["system"].astype("str") + " " + table["code"].astype("str")


class Ranking:
    """Collects the scores of one call to `predict`. They must compare across codes, kinds and notes."""

    def __init__(self, data: Data) -> None:
        self.wanted = RANKED_CODES in data.tables
        self.codes = pd.Index(code_labels(data.tables[RANKED_CODES]) if self.wanted else [], dtype="str")
        self._notes: dict[str, np.ndarray] = {}

    def columns(self, labels: Iterable[str]) -> np.ndarray:
        """The place of each label among the codes to rank, or -1 if it is not one of them."""
        return self.codes.get_indexer(pd.Index(list(labels), dtype="str"))

    def add(self, note_id: str, columns: np.ndarray, scores: ArrayLike) -> None:
        """Give a note's scores, all at once or some at a time. A code that is given twice keeps the higher."""
        if self.wanted:
            if note_id not in self._notes:
                self._notes[note_id] = np.full(len(self.codes), LAST, SCORE_TYPE)
            ranked = columns >= 0
            np.maximum.at(self._notes[note_id], columns[ranked], np.asarray(scores, SCORE_TYPE)[ranked])

    def table(self) -> pd.DataFrame:
        """One row a note, with its scores packed as bytes: a row for each score would take ten times the memory."""
        if not self.wanted:
            return pd.DataFrame()
        notes = list(self._notes)
        packed = [self._notes.pop(note_id).tobytes() for note_id in notes]
        return pd.DataFrame({"note_id": pd.Series(notes, dtype="str"), "scores": pd.Series(packed, dtype=object)})


def unpacked(scores: bytes) -> np.ndarray:
    """One note's scores from `Ranking.table`, in the order of the codes."""
    return np.frombuffer(scores, SCORE_TYPE)
