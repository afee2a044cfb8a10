"""Candidate medications for a note: as ingredients, or as written where the labels are."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clin_assets.clinical.arrays import true_at
from clin_assets.clinical.assertion import AFFIRMED, assertion_name
from clin_assets.clinical.drugs import Clues, Drugs, clues, drug_score
from clin_assets.clinical.note import Note
from clin_assets.clinical.reading import Reading
from clin_assets.clinical.sections import section_numbers
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Phrases, phrase_key
from clin_assets.studies.extraction.linker.evidence import Candidate, Evidence, context

_LINKS = ("/", "-", "+")
_LONGEST_RUN = 5
_UNKNOWN, _LEARNED = -1, -2
"""Trust in a rare word that stands where a drug might, and in a name that only a training label gives."""


class DrugSpan(NamedTuple):
    first: int
    stop: int
    trust: int
    ingredients: tuple[str, ...] = ()
    """Given where the span is one name from the vocabulary."""
    parts: int = 1
    """How many names stand in a row here."""


class Features(NamedTuple):
    within: int
    """How many more words the widest span over this one has."""
    trust: int
    parts: int
    words: int
    letters: int
    after_drug: bool
    before_drug: bool
    drugs_near: int
    assertion: int
    section: int
    capitals: int
    generic_ending: bool
    score: float


_NAMES = (*Features._fields, *Clues._fields, "places", "mean_score")


class DrugFinder:
    def __init__(self, drugs: Drugs, counted: NDArray[np.bool_], seen: Collection[str], as_written: bool) -> None:
        """`seen` are the training labels, which are looked for too."""
        self.drugs, self.counted, self.as_written = drugs, counted, as_written
        self._learned = Phrases({phrase_key(name): name for name in seen if any(map(str.isalpha, name))})

    def named(self, reading: Reading) -> set[str]:
        """The labels of the evidence's `accepted` candidates, for a fraction of the work."""
        note, labels = reading.note, set[str]()
        for first, stop, ingredients, trust in self.drugs.scan(note.tokens.lower):
            is_counted = self.counted[_assertion(note, first, stop)] and not note.in_heading[first]
            if is_counted and drug_score(trust, clues(note, first, stop)):
                labels.update([_written(note, first, stop)] if self.as_written else ingredients)
        return labels

    def evidence(self, reading: Reading) -> Evidence:
        note = reading.note
        places: dict[str, list[tuple[Features, Clues, Candidate]]] = {}
        denied: set[str] = set()
        for span, features, around in _described(note, self._spans(note)):
            start, end = note.starts[span.first], note.ends[span.stop - 1]
            written = _written(note, span.first, span.stop)
            names = (written,) if self.as_written else span.ingredients or self.drugs.ingredients(written)
            if not self.counted[features.assertion]:
                denied.update(names)
                continue
            facts = start, end, assertion_name(features.assertion, drug=True), features.score, written
            for name in names:
                candidate = Candidate(name, *facts, context(note, start, end), learned=span.trust == _LEARNED)
                places.setdefault(name, []).append((features, around, candidate))

        candidates, rows = [], []
        for found in places.values():
            features, around, candidate = min(
                found, key=lambda place: (place[0].within, place[2].assertion not in AFFIRMED, -place[0].score)
            )
            candidates.append(candidate)
            rows.append([*features, *around, len(found), sum(place[0].score for place in found) / len(found)])
        named = [candidate for candidate in candidates if candidate.score]
        return Evidence(
            candidates,
            np.array(rows, np.float32).reshape(-1, len(_NAMES)),
            _NAMES,
            allows=lambda label: label not in denied,
            describe=lambda labels: np.full((len(labels), 1), len(named), np.float32),
            described=("accepted",),
        )

    def _spans(self, note: Note) -> list[DrugSpan]:
        words, text = note.words, note.tokens.lower
        known = [DrugSpan(drug.first, drug.stop, drug.trust, drug.ingredients) for drug in self.drugs.scan(text)]
        taken = {place for span in known for place in range(span.first, span.stop)}
        unknown = [
            DrugSpan(place, place + 1, _UNKNOWN)
            for place in true_at(self.drugs.is_unknown.of(text))
            if place not in taken
            and (
                words[place].endswith(_stems(note.lists)) or taken & {place - 1, place + 1} or _is_ordered(note, place)
            )
        ]
        learned = [DrugSpan(first, stop, _LEARNED) for first, stop, _ in self._learned.find(text)]
        variants = _variants(note, known + unknown) if self.as_written else ()
        spans = {span[:2]: span for span in (*learned, *variants, *unknown, *known) if not note.in_heading[span.first]}
        return sorted(spans.values())


@cache
def _stems(lists: Lists) -> tuple[str, ...]:
    return tuple(lists.words("drug_words")["stem"])


def _written(note: Note, first: int, stop: int) -> str:
    return _plain(note.text[note.starts[first] : note.ends[stop - 1]])


def _assertion(note: Note, first: int, stop: int) -> int:
    return max(note.onward.item(first), note.backward.item(stop - 1))


def _is_ordered(note: Note, place: int) -> bool:
    around = clues(note, place, place + 1)
    return around.dose or around.form or around.listed or around.giving


def _described(note: Note, spans: Sequence[DrugSpan]) -> Iterator[tuple[DrugSpan, Features, Clues]]:
    opens, closes = ([span[side] for span in spans if span.ingredients] for side in (0, 1))
    sections, widest = section_numbers(note.lists), [0] * len(note.words)
    for span in spans:
        for place in range(span.first, span.stop) if span.trust != _LEARNED else ():
            widest[place] = max(widest[place], span.stop - span.first)
    for span in spans:
        first, stop = span[:2]
        written, around = note.text[note.starts[first] : note.ends[stop - 1]], clues(note, first, stop)
        features = Features(
            within=max(widest[first:stop]) - (stop - first),
            trust=span.trust,
            parts=span.parts,
            words=stop - first,
            letters=len(written),
            after_drug=bisect_left(closes, first) < bisect_left(closes, first + 1),
            before_drug=bisect_left(opens, stop) < bisect_left(opens, stop + 1),
            drugs_near=bisect_left(opens, stop + 12) - bisect_left(opens, first - 12),
            assertion=_assertion(note, first, stop),
            section=sections[note.section(note.starts[first])],
            capitals=written[0].isupper() + written.isupper(),
            generic_ending=written.lower().endswith(_stems(note.lists)),
            score=drug_score(span.trust, around) if span.ingredients else 0.0,
        )
        yield span, features, around


def _variants(note: Note, spans: Sequence[DrugSpan]) -> Iterator[DrugSpan]:
    """Other bounds that a labeller may have chosen: a run of names as one, or a name without its salt."""
    ending_at: dict[int, list[DrugSpan]] = {}
    for span in sorted(spans):
        linked = span.first > 0 and note.words[span.first - 1] in _LINKS
        runs = [
            DrugSpan(before.first, span.stop, min(before.trust, span.trust), parts=before.parts + 1)
            for before in ending_at.get(span.first - linked, [])
            if before.parts < _LONGEST_RUN
        ]
        ending_at[span.stop] = [span, *runs]
        yield from runs
        if span.stop - span.first > 1 and note.words[span.stop - 1] in note.lists.words("drug_words")["salt"]:
            yield DrugSpan(span.first, span.stop - 1, span.trust)


def apart(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Of wordings that overlap, the likeliest."""
    kept: list[Candidate] = []
    for one in sorted(candidates, key=lambda candidate: -candidate.score):
        if not any(one.start < other.end and other.start < one.end for other in kept):
            kept.append(one)
    return kept


def quote_the_notes(labels: pd.DataFrame, notes: pd.DataFrame) -> bool:
    """Whether nearly every label stands in its note word for word, as a labeller's do and a pharmacy's do not."""
    quoted = labels.merge(notes[["note_id", "text"]].head(500).dropna())
    found = sum(
        _plain(name) in plain
        for text, names in quoted.groupby("text")["name"]
        for plain in [_plain(str(text))]
        for name in names
    )
    return found > 0.95 * len(quoted)


def drug_truths(labels: pd.DataFrame, drugs: Drugs, as_written: bool) -> dict[str, set[str]]:
    meanings = {name: (_plain(name),) if as_written else drugs.ingredients(name) for name in labels["name"].unique()}
    truths: dict[str, set[str]] = {}
    for note_id, name in labels[["note_id", "name"]].to_numpy():
        truths.setdefault(note_id, set()).update(meanings[name])
    return truths


def _plain(text: str) -> str:
    return " ".join(text.lower().split())
