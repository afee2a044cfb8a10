"""A language model's answers, as more candidates."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from clin_assets.clinical.mentions import NOWHERE, Mention
from clin_assets.clinical.note import Note
from clin_assets.clinical.reading import Reading
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.method import Cell

_SCORE = 0.5


class Proposal(NamedTuple):
    kind: str
    name: str
    start: int
    end: int


Proposals = dict[str, list[Proposal]]


def ask(model: str | None, data: Data, context: Context, ids: pd.Series) -> tuple[Proposals, pd.DataFrame]:
    """The proposals for the notes in `ids`, and each status. If the model fails, the linker still reads the note."""
    if not model:
        return {}, Predictions.done(data, pd.DataFrame()).status
    from clin_assets.studies.extraction.prompting.methods import ZeroShot

    asked = data.unlabelled().only(ids.to_frame())
    answers = ZeroShot(Cell(f"zero_shot.{model}", "zero_shot", model), context).predict(asked)
    proposals: Proposals = {}
    rows = answers.rows.dropna(subset="name").fillna({"start": NOWHERE, "end": NOWHERE})
    for note_id, *proposal in rows[["note_id", *Proposal._fields]].to_numpy():
        proposals.setdefault(note_id, []).append(Proposal(*proposal))
    status = answers.status["status"]
    return proposals, answers.status.assign(status=status.where(status == "done", "partial"))


def linked(
    proposals: Sequence[Proposal], kind: str, system: str | None, note: Note, vocabulary: Vocabulary
) -> Iterator[Mention]:
    """The proposals that the vocabulary can code. A model may reword a condition, but a drug must be in the note."""
    for _, name, start, end in (proposal for proposal in proposals if proposal.kind == kind):
        assertion = "present" if start == NOWHERE else note.assertion(start, end, drug=not system)
        if system:
            for found in Reading(name, vocabulary, {kind: system}).of_kind(kind):
                if found.assertion == "present":
                    yield Mention.at(note, start, end, kind, system, found.code, found.name, assertion, _SCORE)
        elif start != NOWHERE:
            for ingredient in vocabulary.drugs.ingredients(name):
                yield Mention.at(note, start, end, kind, None, None, ingredient, assertion, _SCORE)
