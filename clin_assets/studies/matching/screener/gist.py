"""What is embedded of a patient: the openings of the latest notes, and the names of the conditions elsewhere.

Embedding is most of the screener's time, so a long note is not embedded whole. The opening leaves out what the note
denies, what it says of others, and its numbers, none of which says what a trial should be about.
"""

from collections import OrderedDict
from itertools import groupby
from typing import NamedTuple

import numpy as np

from clin_assets.clinical.assertion import AFFIRMED
from clin_assets.clinical.mentions import Mention
from clin_assets.ml.embedder import Embedder, Vectors
from clin_assets.studies.matching.eligibility.pages import Page
from clin_assets.studies.matching.eligibility.record import Record
from clin_assets.studies.matching.passages import WORDS
from clin_assets.studies.matching.screener.diagnoses import Guess, Presentations

ALONE = 0.7
"""A condition's bare name lies nearer to a title than any passage does. This brings its cosine to the same scale."""
LATEST_NOTES = 8
REMEMBERED_TEXTS = 20_000

_remembered: OrderedDict[tuple[str, str], Vectors] = OrderedDict()


class Gist(NamedTuple):
    vectors: Vectors
    guesses: list[Guess]
    """One for each opening."""


class Topics(NamedTuple):
    openings: dict[str, set[str]]
    """Each with the diseases in it."""
    later: set[str]
    """The conditions outside them."""

    @property
    def texts(self) -> set[str]:
        return self.later.union(self.openings or [""], *self.openings.values())


def gists_of(records: list[Record], embedder: Embedder, presentations: Presentations) -> list[Gist]:
    topics = list(map(_topics, records))
    vectors = _vectors({text for one in topics for text in one.texts}, embedder)
    return [_gist(one, vectors, presentations) for one in topics]


def _topics(record: Record) -> Topics:
    expand = record.thesaurus.vocabulary.abbreviations.expand
    openings: dict[str, set[str]] = {}
    later: set[str] = set()
    for number, page in enumerate(reversed(record.pages)):
        words, end = _opening(page) if number < LATEST_NOTES else ([], 0)
        affirmed = [found for found in page.reading.conditions if found.assertion in AFFIRMED]
        later |= {expand(found.text).lower() for found in affirmed if found.end > end}
        diseases = {expand(found.text).lower() for found in affirmed if found.end <= end and is_disease(found)}
        if opening := " ".join(expand(" ".join(words)).split()[:WORDS]):
            openings[opening] = diseases
    return Topics(openings, later)


def _gist(topics: Topics, vectors: dict[str, Vectors], presentations: Presentations) -> Gist:
    guesses = [
        presentations.guess(opening, vectors[opening], {name: vectors[name] for name in sorted(diseases)})
        for opening, diseases in topics.openings.items()
    ]
    rows = [vectors[opening] for opening in topics.openings or [""]]
    return Gist(np.vstack(rows + [ALONE * vectors[name] for name in sorted(topics.later)]), guesses)


def is_disease(found: Mention) -> bool:
    """As against a symptom or a circumstance, which have ICD-10-CM's chapters R and Z."""
    return str(found.code)[0] not in "RZ"


def _opening(page: Page) -> tuple[list[str], int]:
    """The words of the first sentences that affirm something, and where those end."""
    words: list[str] = []
    for number, terms in groupby(page.written, lambda written: page.sentence(written[1].start)):
        start, end = page.spans[number]
        if words and len(words) + page.note.text.count(" ", start, end) >= WORDS:
            return words, start
        spots = [(spot, page.assertion(spot) in AFFIRMED) for _, spot in terms]
        if own := [spot for spot, is_affirmed in spots if is_affirmed]:
            last_named = max((spot.start for spot in own if spot.mention), default=start - 1)
            cuts = [value.start for value in page.reading.values if last_named < value.start < end]
            cuts += [spot.start for spot, is_affirmed in spots if not is_affirmed and spot.start > own[-1].start]
            words += page.note.text[start : min(cuts, default=end)].split()
    return words, len(page.note.text)


def _vectors(texts: set[str], embedder: Embedder) -> dict[str, Vectors]:
    """Patients share most of their conditions, and every fold asks again. A note's words are kept in memory only."""
    keys = [(embedder.identity, text) for text in sorted(texts)]
    if new := [key for key in keys if key not in _remembered]:
        _remembered.update(zip(new, embedder.embed([text for _, text in new]), strict=True))
    vectors = {key[1]: _remembered[key] for key in keys}
    while len(_remembered) > REMEMBERED_TEXTS:
        _remembered.popitem(last=False)
    return vectors
