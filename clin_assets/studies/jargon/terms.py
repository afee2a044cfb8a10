"""Ranked terms: their tables, and how a term is found in a note."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pandas as pd

from clin_assets.core.schemas import Schema

TERMS = Schema(
    "terms",
    required=("note_id", "rank", "term"),
    numbers=("rank",),
    patterns={"rank": (r"[1-9][0-9]{0,5}(\.[0-9]{1,6})?", "a rank such as 2, or 2.1 for something tied to 2")},
)

_WORD = re.compile(r"[^\W_]+")
_DTYPES = {
    "note_id": "str",
    "rank": "str",
    "term": "str",
    "start": "Int64",
    "end": "Int64",
    "score": "float64",
    "standing": "str",
    "in_full": "str",
}


class Term(NamedTuple):
    rank: str
    """`2` is a condition, and `2.1` something tied to it. It is text, since `1.10` is not `1.1`."""
    term: str
    start: int | None = None
    end: int | None = None
    score: float = 0.0
    """Which terms stay when a list is cut short. A term never scores above the condition that it is tied to."""
    standing: str | None = None
    """`current`, `past`, `planned` or `possible`; for a drug `taking`, `given` or `stopped`."""
    in_full: str | None = None
    """The term with its abbreviations spelled out as its note means them, if it has any."""

    @property
    def group(self) -> int:
        return rank_order(self.rank)[0]

    @property
    def tied(self) -> bool:
        return rank_order(self.rank)[1] > 0


def rank_order(rank: str) -> tuple[int, int]:
    group, _, item = rank.partition(".")
    return int(group), int(item or 0)


def words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.lower()))


def locate(term: str, text: str) -> tuple[int, int] | None:
    """Where the term's words first stand together in the text, whatever their case and the marks between them."""
    if not (wanted := _WORD.findall(term)):
        return None
    pattern = r"[\W_]+".join(map(re.escape, wanted))
    found = re.search(rf"(?<![^\W_]){pattern}(?![^\W_])", text, re.IGNORECASE)
    return found.span() if found else None


def placed(term: Term, text: str) -> Term:
    """A term that is not in the note keeps no offsets, which is how it is marked."""
    start, end = locate(term.term, text) or (None, None)
    return term if start is None else term._replace(term=" ".join(text[start:end].split()), start=start, end=end)


def first_groups(terms: list[Term], count: int) -> list[Term]:
    """The terms of the `count` best rank groups."""
    kept = sorted({term.group for term in terms})[:count]
    return [term for term in terms if term.group in kept]


def term_rows(notes: Iterable[tuple[str, Iterable[Term]]]) -> pd.DataFrame:
    """The study's output table, from each note's id and terms."""
    rows = [(note_id, *term) for note_id, terms in notes for term in terms]
    return pd.DataFrame(rows, columns=list(_DTYPES)).astype(_DTYPES)


def terms_by(table: pd.DataFrame, key: tuple[str, ...] = ("note_id",)) -> dict[tuple[str, ...], list[Term]]:
    """Each item's terms, in the order of the table's rows."""
    found: dict[tuple[str, ...], list[Term]] = {}
    for *item, rank, term in zip(*(table[column] for column in (*key, "rank", "term")), strict=True):
        found.setdefault(tuple(item), []).append(Term(rank, term))
    return found


def in_rank_order(rows: pd.DataFrame) -> pd.DataFrame:
    """Ties keep the order that they came in."""
    return rows.sort_values("rank", key=lambda ranks: ranks.map(rank_order), kind="stable", ignore_index=True)


def best_rows(rows: pd.DataFrame, count: int, *, every_drug: bool = False) -> pd.DataFrame:
    """Each note's `count` best distinct terms, in their order, with no gap left in their ranks.

    With `every_drug`, each drug that the patient is taking stays too, under its condition.
    """
    rows = rows[~rows.assign(words=rows["term"].map(words)).duplicated(["note_id", "words"])]
    kept = rows.groupby("note_id")["score"].rank("first", ascending=False) <= count
    if every_drug:
        taken, groups = rows["standing"] == "taking", rows["rank"].str.split(".").str[0]
        heads_a_drug = taken.groupby([rows["note_id"], groups]).transform("any") & (rows["rank"] == groups)
        kept |= taken | heads_a_drug
    rows = rows[kept].reset_index(drop=True)
    ranks = [rank for terms in terms_by(rows).values() for rank in _renumbered(terms)]
    return rows.assign(rank=pd.Series(ranks, dtype="str"))


def _renumbered(terms: list[Term]) -> Iterator[str]:
    groups: dict[int, int] = {}
    items: Counter[int] = Counter()
    for term in terms:
        group = groups.setdefault(term.group, len(groups) + 1)
        items[group] += term.tied
        yield f"{group}.{items[group]}" if term.tied else str(group)
