"""Candidate medications for a note: as ingredients, or as written where the labels are."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clin_assets.clinical.drugs import WORDS, Clues, Drugs, clues
from clin_assets.clinical.mentions import drug_score
from clin_assets.clinical.note import Note, assertion_name
from clin_assets.clinical.sections import SECTIONS
from clin_assets.clinical.terms import Reading
from clin_assets.clinical.words import Phrases, phrase_key
from clin_assets.studies.extraction.linker.evidence import NO_CUES, Candidate, Evidence, read_cues

_LINKS = ("/", "-", "+")
_FEATURES = 20


class Span(NamedTuple):
    first: int
    stop: int
    trust: int
    """-1 where only a training label knows the name."""
    parts: int = 1
    """How many names stand in a row here."""


class DrugFinder:
    def __init__(self, drugs: Drugs, counted: NDArray[np.bool_], seen: Collection[str], as_written: bool) -> None:
        """`seen` are the training labels, which are looked for too."""
        self.drugs, self.counted, self.as_written = drugs, counted, as_written
        self._learned = Phrases({phrase_key(name): name for name in seen if any(map(str.isalpha, name))})

    def evidence(self, reading: Reading) -> Evidence:
        note = reading.note
        known = [drug for drug in self.drugs.scan(note.words) if not note.in_heading[drug.first]]
        spans = {(first, stop): Span(first, stop, -1) for first, stop, _ in self._learned.find(note.words)}
        spans |= {(drug.first, drug.stop): Span(drug.first, drug.stop, drug.trust) for drug in known}
        if self.as_written:
            spans = {span[:2]: span for span in _variants(note, list(spans.values()))} | spans
        ingredients = {(drug.first, drug.stop): drug.ingredients for drug in known}
        opens, closes = {first for first, _ in ingredients}, {stop for _, stop in ingredients}
        widest = np.zeros(len(note.words), int)
        for first, stop in spans:
            np.maximum(widest[first:stop], stop - first, out=widest[first:stop])

        found: dict[str, list[tuple[Candidate, list[float]]]] = {}
        denied = set()
        for span in sorted(spans.values()):
            first, stop = span[:2]
            start, end, around = note.starts[first], note.ends[stop - 1], clues(note, first, stop)
            place = max(note.onward[first], note.backward[stop - 1])
            written = _plain(note.text[start:end])
            names = (written,) if self.as_written else ingredients.get((first, stop)) or self.drugs.ingredients(written)
            if not self.counted[place]:
                denied.update(names)
                continue
            score = drug_score(span.trust, around) if (first, stop) in ingredients else 0.0
            following = note.words[stop] if stop < len(note.words) else ""
            features = [
                *around,
                span.trust,
                span.parts,
                stop - first,
                end - start,
                widest[first:stop].max() - (stop - first),
                first in closes,
                stop in opens,
                place,
                SECTIONS.index(note.section(start)),
                note.text[start].isupper() + note.text[start:end].isupper(),
                following[:1].isdigit() + 2 * (following in (",", ".", "and")),
                sum(first - 12 < other < stop + 12 for other in opens) if len(opens) < 2000 else 0,
            ]
            for name in names:
                candidate = Candidate(
                    name, start, end, assertion_name(place, drug=True), score, written, span.trust < 0
                )
                found.setdefault(name, []).append((candidate, features))

        best = [max(places, key=_merit) for places in found.values()]
        rows = [
            [*features, len(places), np.mean([one.score for one, _ in places]), one.score]
            for (one, features), places in zip(best, found.values(), strict=True)
        ]
        named = [one for one, _ in best if one.score]
        return Evidence(
            [one for one, _ in best],
            np.array(rows, np.float32).reshape(-1, _FEATURES),
            # A label that quotes its note cannot be guessed from other words.
            NO_CUES if self.as_written else read_cues(reading, self.counted, named),
            allows=lambda label: label not in denied,
            describe=lambda labels: np.full((len(labels), 1), len(named), np.float32),
        )


def _merit(place: tuple[Candidate, list[float]]) -> tuple[float, float]:
    """Of a name's places, the best stands on its own, with a dose."""
    candidate, features = place
    return -features[len(Clues._fields) + 4], candidate.score


def _variants(note: Note, spans: Sequence[Span]) -> Iterator[Span]:
    """Other bounds that a labeller may have chosen: a run of names as one, or a name without its salt."""
    stops: dict[int, list[Span]] = {}
    for span in sorted(spans):
        runs = [span]
        gap = span.first - (span.first > 0 and note.words[span.first - 1] in _LINKS)
        for before in stops.get(gap, [])[:8]:
            runs.append(Span(before.first, span.stop, min(before.trust, span.trust), before.parts + 1))
        stops.setdefault(span.stop, []).extend(runs)
        yield from runs[1:]
        if span.stop - span.first > 1 and note.words[span.stop - 1] in WORDS["salt"]:
            yield span._replace(stop=span.stop - 1)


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
