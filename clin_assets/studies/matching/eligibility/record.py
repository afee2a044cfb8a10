"""A patient's record, read once into what criteria ask about."""

import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import groupby
from typing import NamedTuple

import pandas as pd

from clin_assets.clinical.note import Note
from clin_assets.sources.trials.demographics import years
from clin_assets.studies.matching.eligibility.cues import CUES
from clin_assets.studies.matching.eligibility.demographics import find_age, find_sex
from clin_assets.studies.matching.eligibility.lexicon import GENERAL, Lexicon, Term
from clin_assets.studies.matching.eligibility.quantities import find_readings
from clin_assets.studies.matching.eligibility.times import DAYS_IN_YEAR, dates_in

_PIECE = re.compile(r"\S.{0,999}(?<=\S)(?!\S)|\S{1,1000}", re.S)
"""A sentence, or as much of a run-on one as is worth quoting."""
_PAST_SECTIONS = ("past_medical_history", "past_surgical_history")
_UNDATED = date(1000, 1, 1).toordinal()
"""Stands for today in a record with no dates. Calendar dates in its text then lie in the future, and say nothing."""


@dataclass(frozen=True, eq=False)
class Statement:
    """A sentence of the record."""

    quote: str
    day: int
    in_history: bool = False


class Occurrence(NamedTuple):
    statement: Statement
    offset: int
    """In characters from the start of the statement."""
    place: int
    """In terms from the start of the statement."""
    assertion: str


class Value(NamedTuple):
    value: float
    statement: Statement


class Record:
    """Rows dated after `as_of` are not read. Without one, time counts from the patient's latest row."""

    def __init__(self, rows: pd.DataFrame, lexicon: Lexicon) -> None:
        rows = visible(rows)
        dated = rows["as_of"].dropna().tolist() or rows["date"].dropna().tolist()
        self.today = _day(max(dated)) if dated else _UNDATED
        self.statements: list[Statement] = []
        self.occurrences: dict[str, list[Occurrence]] = defaultdict(list)
        self.places: set[tuple[str, Statement, int, str]] = set()
        """Each occurrence's term, statement, place and assertion."""
        self.denials: dict[str, list[tuple[frozenset[str], Statement]]] = defaultdict(list)
        """Each denied phrase, under one of its terms."""
        self.values: dict[str, list[Value]] = defaultdict(list)
        """For each measure, and `age`, the oldest first."""
        self.sex: tuple[str, Statement] | None = None
        self.own_texts: list[str] = []
        """Each row's text without what it denies or says of somebody else."""
        given = rows.astype(object).where(rows.notna(), None)
        for row in given.itertuples():
            self._read(row.text or "", _day(row.date) if row.date else self.today, lexicon)
        for row in given.itertuples():
            day = _day(row.date) if row.date else self.today
            if row.age:
                self._add_age(years(row.age), Statement(f"Age: {row.age}" + f" on {row.date}" * bool(row.date), day))
            if row.sex in ("female", "male"):
                self.sex = row.sex, Statement(f"Sex: {row.sex}", day)

    def _add_age(self, age: float, statement: Statement) -> None:
        self.values["age"].append(Value(age + (self.today - statement.day) / DAYS_IN_YEAR, statement))

    def _read(self, text: str, day: int, lexicon: Lexicon) -> None:
        # An accent is read the same however it is encoded, and quoted as it was written.
        note = Note(unicodedata.normalize("NFC", text))
        quoted = str if note.text == text else partial(unicodedata.normalize, "NFD")
        spans = [piece.span() for span in note.sentences for piece in _PIECE.finditer(note.text, *span)]
        starts = [start for start, _ in spans]
        statements = [Statement(quoted(note.text[a:b]), day, note.section(a) in _PAST_SECTIONS) for a, b in spans]
        self.statements += statements

        def sentence(offset: int) -> int:
            return max(bisect_right(starts, offset) - 1, 0)

        found, kept = lexicon.read(note), []
        by_sentence = {number: list(terms) for number, terms in groupby(found, lambda term: sentence(term.start))}
        for number, ((start, end), statement) in enumerate(zip(spans, statements, strict=True)):
            terms = by_sentence.get(number, [])
            for term in terms:
                occurrence = Occurrence(statement, term.start - start, term.place, term.assertion)
                self.occurrences[term.term].append(occurrence)
                self.places.add((term.term, statement, term.place, term.assertion))
            for phrase in _denied_phrases(note, (term for term in terms if term.assertion == "absent")):
                self.denials[min(phrase - GENERAL)].append((phrase, statement))
            if own := [term for term in terms if term.assertion in ("present", "possible")]:
                foreign = [term.start for term in terms if term.assertion in ("absent", "family")]
                cut = min(foreign) if foreign and min(foreign) > own[-1].start else end
                kept.append(note.text[start:cut])
        self.own_texts.append("\n\n".join(kept))
        for reading in find_readings(note.text):
            if note.assertion(reading.start, reading.start + 1) not in ("family", "hypothetical"):
                self.values[reading.measure].append(Value(reading.value, statements[sentence(reading.start)]))
        if age := find_age(note):
            self._add_age(age[0], statements[sentence(age[1])])
        if not self.sex and (sex := find_sex(note)):
            self.sex = sex[0], statements[sentence(sex[1])]

    def within(self, occurrence: Occurrence, days: float) -> bool | None:
        """Whether something happened in the last `days`; None where the record does not say when."""
        statement, opens = occurrence.statement, self.today - days
        sentence = statement.quote.lower()
        if dates := dates_in(sentence, statement.day):
            _, first, last = min(dates, key=lambda found: _distance(sentence, occurrence.offset, found[0]))
            if first <= self.today:
                return True if first >= opens else False if min(last, statement.day) < opens else None
        if statement.day < opens:
            return False
        return None if dates or _is_history(occurrence) else True

    def dated(self, statements: Iterable[Statement]) -> list[str]:
        """Each statement on one line, with how long before the as-of date it was written."""
        return [
            " ".join(each.quote.split()) + (f" [written {self.today - each.day} days ago]" * (each.day != self.today))
            for each in statements
        ]

    @staticmethod
    def may_have_ended(occurrence: Occurrence) -> bool:
        return bool(CUES.ended.search(occurrence.statement.quote.lower())) or _is_history(occurrence)


def visible(rows: pd.DataFrame) -> pd.DataFrame:
    """One patient's rows up to the as-of date, oldest first. Undated rows count as the latest."""
    return rows[~(rows["date"] > rows["as_of"])].sort_values("date", kind="stable")


def _is_history(occurrence: Occurrence) -> bool:
    """In "history of gout, presents with a stroke", only the gout is."""
    cues = list(CUES.tense.finditer(occurrence.statement.quote.lower(), 0, occurrence.offset + 4))
    return cues[-1].lastgroup == "past" if cues else occurrence.statement.in_history


def _day(text: str) -> int:
    return date.fromisoformat(text).toordinal()


def _distance(sentence: str, one: int, other: int) -> tuple[int, int]:
    """A date belongs first to its own item of a list."""
    between = sentence[min(one, other) : max(one, other)]
    return len(re.findall(r"[,;]| and | but ", between)), len(between)


def _denied_phrases(note: Note, denied: Iterable[Term]) -> Iterator[frozenset[str]]:
    """The items of "no fever, chills or chest pain", but for those too vague to rule anything out."""
    phrases: list[set[str]] = []
    last = 0
    for term, start, end, *_ in denied:
        if not phrases or re.search(r"[,;/:]|\b(?:or|and|nor|no|not)\b", note.text[last:start], re.I):
            phrases.append(set())
        phrases[-1].add(term)
        last = end
    return (frozenset(phrase) for phrase in phrases if phrase - GENERAL)
