"""The pages that `jargon` writes, for a patient: the terms that matter, what they mean, and where the note has them."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from clin_assets.core.files import fingerprint, write_text
from clin_assets.reports.pages import Highlight, Row, by_note, marked, records, render
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.jargon.glossary import BUILT_IN_SOURCE

CAVEATS = {
    "possible": "not certain",
    "past": "in the past",
    "planned": "planned",
    "given": "given during this visit",
    "stopped": "stopped or on hold",
    "not_taken": "not taken",
    "hypothetical": "only discussed",
    "absent": "the note says no",
    "family": "about someone else",
    "allergy": "an allergy",
    None: "not found in the note",
}
"""For a term's standing, what a reader must know before taking the term for a fact about themselves today."""

_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")
_LONGEST_NAME = 100


def page(data: Data, predictions: Predictions, method: str) -> str:
    """All the notes on one page, each printed from a new sheet. A patient has no use for the method's name."""
    return _rendered(list(_notes(data, predictions)))


def write_pages(folder: Path, batches: Iterable[tuple[Data, Predictions]]) -> None:
    """A page for each note, named for its id. An id that is no safe file name, or differs only in case, gets a hash."""
    taken = set()
    for data, predictions in batches:
        for note in _notes(data, predictions):
            name = _UNSAFE.sub("_", note["note_id"])[:_LONGEST_NAME]
            if name != note["note_id"] or name.lower() in taken:
                name += f".{fingerprint(note['note_id'])}"
            taken.add(name.lower())
            write_text(folder / f"{name}.html", _rendered([note]))


def _rendered(notes: list[Row]) -> str:
    return render("jargon.html", notes=notes, built_in=BUILT_IN_SOURCE)


def _notes(data: Data, predictions: Predictions) -> Iterator[Row]:
    found = by_note(predictions.rows)
    status = {row["note_id"]: row["status"] for row in records(predictions.status)}
    for number, item in enumerate(records(data.items)):
        terms = [_shown(row, f"n{number}-{place}") for place, row in enumerate(found[item["note_id"]])]
        spans = [
            Highlight(
                term["start"], term["end"], "medication" if term["tied"] else "", term["summary"] or "", term["anchor"]
            )
            for term in terms
            if term["anchor"]
        ]
        yield {
            "note_id": item["note_id"],
            "date": item.get("date"),
            "is_done": status[item["note_id"]] == "done",
            "text": marked(item["text"] or "", spans),
            "groups": [list(group) for _, group in groupby(terms, lambda term: term["rank"].partition(".")[0])],
            "has_built_in": any(term["source"] == BUILT_IN_SOURCE for term in terms),
        }


def _shown(row: Row, anchor: str) -> Row:
    placed = row["start"] is not None
    return row | {
        "tied": "." in row["rank"],
        "anchor": anchor if placed else "",
        "caveat": CAVEATS.get(row["standing"]),
    }
