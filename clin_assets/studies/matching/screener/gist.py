"""What is embedded of a patient: the openings of the latest notes, and the names of the conditions elsewhere.

Embedding is most of the screener's time, so a long note is not embedded whole. The opening leaves out what the note
denies, what it says of others, and its numbers, none of which says what a trial should be about.
"""

from collections import OrderedDict
from itertools import groupby

import numpy as np

from clin_assets.clinical.assertion import AFFIRMED
from clin_assets.ml.embedder import Embedder, Vectors
from clin_assets.studies.matching.eligibility.pages import Page
from clin_assets.studies.matching.eligibility.record import Record
from clin_assets.studies.matching.passages import WORDS, passage_vectors

ALONE = 0.7
"""A condition's bare name lies nearer to a title than any passage does. This brings its cosine to the same scale."""
LATEST_NOTES = 8
REMEMBERED_NAMES = 20_000

_names: OrderedDict[tuple[str, str], Vectors] = OrderedDict()


def gist_vectors(record: Record, embedder: Embedder) -> Vectors:
    expand = record.thesaurus.vocabulary.abbreviations.expand
    openings, names = [], set()
    for number, page in enumerate(reversed(record.pages)):
        words, end = _opening(page) if number < LATEST_NOTES else ([], 0)
        openings.append(" ".join(expand(" ".join(words)).split()[:WORDS]))
        later = (found for found in page.reading.conditions if found.end > end and found.assertion in AFFIRMED)
        names |= {expand(found.text).lower() for found in later}
    return np.vstack([passage_vectors(embedder, openings), *(ALONE * each for each in _name_vectors(names, embedder))])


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


def _name_vectors(names: set[str], embedder: Embedder) -> list[Vectors]:
    """Patients share most of their conditions. The names come from notes, so they are kept in memory only."""
    keys = [(embedder.identity, name) for name in sorted(names)]
    if new := [key for key in keys if key not in _names]:
        _names.update(zip(new, embedder.embed([name for _, name in new]), strict=True))
    vectors = [_names[key] for key in keys]
    while len(_names) > REMEMBERED_NAMES:
        _names.popitem(last=False)
    return vectors
