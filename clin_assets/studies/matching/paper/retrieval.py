"""Each pair's prompt: the trial's criteria, then the chunks of the record that are nearest to them."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from clin_assets.core.section import Section
from clin_assets.ml.embedder import Embedder
from clin_assets.studies.data import Data
from clin_assets.studies.matching.eligibility.criteria import Criterion, split_criteria
from clin_assets.studies.matching.passages import passages
from clin_assets.studies.matching.tables import KEY, by_patient, trials_of

PROMPTS = Path(__file__).parent.parent / "prompts"
TEMPLATE = (PROMPTS / "eligibility.txt").read_text(encoding="utf-8").strip()

Modality = Literal["mixed", "notes", "structured"]


class RetrievalOptions(Section):
    records: Modality = "mixed"
    """What is read of a patient: `notes`, `structured` rows, or both."""
    chunks: PositiveInt = 4
    """How many chunks of the record go into a prompt."""
    chunk_words: PositiveInt = 100
    """The most words in a chunk."""
    criteria_words: PositiveInt | None = None
    """Cut each side's criteria to this many words, to save time."""


@dataclass(frozen=True, order=True)
class Prompt:
    """The trial comes first, so that all of its patients share the `opening`."""

    opening: str
    rest: str

    @property
    def text(self) -> str:
        return self.opening + self.rest

    @property
    def with_no_trial(self) -> "Prompt":
        """The same record, after a trial that asks for nothing."""
        return Prompt(_opening("A clinical study", None, None), self.rest)


def retrieve(data: Data, options: RetrievalOptions, embedder: Embedder | None) -> pd.DataFrame:
    """The key and `prompt` of each pair whose patient has a record. With no embedder, the first chunks are taken."""
    trials = {trial.trial_id: trial for trial in trials_of(data).itertuples()}
    patients = []
    for rows, items in by_patient(data):
        if options.records != "mixed":
            rows = rows[rows["modality"].fillna("notes") == options.records]
        patients.append((_chunks(tuple(rows["text"].dropna()), options.chunk_words), items))
    long = [(chunks, items) for chunks, items in patients if len(chunks) > options.chunks]
    texts = [chunk for chunks, _ in long for chunk in chunks]
    asked = {
        name: [criterion.text for criterion in _criteria(trials[name].criteria)] or [trials[name].title or ""]
        for _, items in long
        for name in items["trial_id"]
    }
    texts = list(dict.fromkeys([*texts, *(text for criteria in asked.values() for text in criteria)]))
    vectors = dict(zip(texts, embedder.embed(texts, keep=True), strict=True)) if texts and embedder else {}

    found = []
    for chunks, items in patients:
        for patient_id, trial_id in items[list(KEY)].to_numpy():
            chosen: list[int] = list(range(min(len(chunks), options.chunks)))
            if len(chunks) > options.chunks and embedder:
                # The sum of a chunk's cosines with the criteria is its product with their sum.
                query = np.sum([vectors[text] for text in asked[trial_id]], axis=0)
                closeness = np.array([vectors[chunk] @ query for chunk in chunks])
                chosen = sorted(np.argsort(-closeness, kind="stable")[: options.chunks].tolist())
            record = "\n".join(chunks[place] for place in chosen) or "(nothing)"
            opening = _opening(trials[trial_id].title, trials[trial_id].criteria, options.criteria_words)
            found.append((patient_id, trial_id, Prompt(opening, record + TEMPLATE.partition("{record}")[2])))
    return pd.DataFrame(found, columns=[*KEY, "prompt"]).astype(dict.fromkeys(KEY, "str"))


@lru_cache(1024)
def _chunks(texts: tuple[str, ...], words: int) -> list[str]:
    return list(dict.fromkeys(passages(texts, words)))


@lru_cache(8192)
def _criteria(text: str | None) -> list[Criterion]:
    return split_criteria(text or "")


def _opening(title: str | None, criteria: str | None, words: int | None) -> str:
    sides = []
    for side in ("inclusion", "exclusion"):
        listed = "".join(f"\n- {criterion.text}" for criterion in _criteria(criteria) if criterion.side == side)
        sides.append(f"{side.title()} criteria:{' '.join(listed.split(' ')[:words]) or ' none given'}")
    return TEMPLATE.partition("{record}")[0].format(title=title or "", criteria="\n".join(sides))
