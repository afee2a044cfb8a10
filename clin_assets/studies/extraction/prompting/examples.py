"""Few-shot examples: which training notes, and how they are shown."""

import re
from collections.abc import Sequence

import pandas as pd

from clin_assets.core.errors import UserError
from clin_assets.studies.data import Data
from clin_assets.studies.extraction.prompting.evidence import EvidenceFinder
from clin_assets.studies.extraction.prompting.templates import LISTS, as_json

LEEWAY = 0.05
"""How far from its percentile an example may lie, if it is shorter there."""


def choose_examples(train: Data, percentiles: Sequence[int], exactly: bool) -> list[str]:
    """Ids of the notes at these percentiles of the number of labels."""
    notes = train.items[train.items["text"].str.contains(r"\S")]
    ranked = notes[["note_id"]].assign(
        labels=notes["note_id"].map(train.labels["note_id"].value_counts()), length=notes["text"].str.len()
    )
    ranked = ranked.dropna().sort_values(["labels", "note_id"], ignore_index=True)
    if len(ranked) < len(percentiles):
        raise UserError(f"{len(percentiles)} examples need as many labelled training notes; there are {len(ranked)}.")
    chosen: list[str] = []
    for percentile in percentiles:
        free = ranked[~ranked["note_id"].isin(chosen)]
        distance = abs(free.index.to_series() - percentile / 100 * (len(ranked) - 1))
        near = free[distance <= max(distance.min(), 0 if exactly else LEEWAY * len(ranked))]
        chosen.append(near["note_id"][near["length"].idxmin()])
    return chosen


def show_example(evidence: EvidenceFinder, labels: pd.DataFrame, room: int | None) -> tuple[str, str]:
    """A note and its answer, in `room` characters.

    Of a longer one, the stretch that names most labels is shown, with only the labels that it names.
    """
    text = evidence.note.text
    labels = labels.dropna(subset="name").sort_values("name").fillna({"code": ""})
    if room is None or len(text) + len(_answer(labels)) <= room:
        return text, _answer(labels)
    spans = [evidence.spans(*label) for label in labels[["kind", "name", "code"]].itertuples(index=False)]

    def named(start: int, length: int) -> list[bool]:
        return [any(start <= first and last <= start + length for first, last in some) for some in spans]

    starts, length = [0, *(match.end() for match in re.finditer(r"\n|\. ", text))], room
    while True:
        length = length * 9 // 10
        start = max(starts, key=lambda start: sum(named(start, length)))
        stretch = text[start : start + length].rpartition(" ")[0]
        answer = _answer(labels.loc[named(start, len(stretch))])
        if not stretch or len(stretch) + len(answer) <= room:
            return stretch, answer


def _answer(labels: pd.DataFrame) -> str:
    return as_json({name: labels["name"][labels["kind"] == kind].unique().tolist() for kind, name in LISTS.items()})
