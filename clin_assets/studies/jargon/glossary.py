"""Lay definitions, from the glossaries that a workspace names. Nothing is made up: no entry, no definition."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import pandas as pd

from clin_assets.clinical.drugs import SURE
from clin_assets.clinical.terms import terms_of
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.files import fingerprint
from clin_assets.core.schemas import Schema
from clin_assets.sources.tables import read_table
from clin_assets.studies.context import Context
from clin_assets.studies.jargon.ranker.phrases import WORDS
from clin_assets.studies.jargon.terms import words

GLOSSARY = Schema("glossary", required=("term", "definition"), optional=("source",), may_be_empty=("definition",))

_PLURAL = re.compile(r"(?<=..[^isu])s$")
_NEEDLESS = WORDS["qualifier"] | WORDS["manner"]

Entry = tuple[str, str]
Key = tuple[str, ...]


class Glossary:
    """Where a term has several entries, the first file's first one counts."""

    def __init__(self, files: tuple[Path, ...], vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._entries: dict[Key, Entry] = {}
        for file in files:
            table = read_table(file, GLOSSARY).dropna(subset="definition").fillna({"source": file.name})
            for term, definition, source in zip(*(table[name].tolist() for name in GLOSSARY.columns), strict=True):
                # An abbreviation is matched only in capitals: "ALL" is a leukemia, and "all" is not.
                self._entries.setdefault((term,) if _is_abbreviation(term) else _key(term), (definition, source))

    def look_up(self, term: str) -> Entry | None:
        """A part of a term never stands for it, but for a qualifier: pulmonary hypertension is not hypertension."""
        parts = term.split()
        while parts:
            if entry := next(filter(None, self._entries_for(" ".join(parts))), None):
                return entry
            parts = parts[1:] if parts[0].lower() in _NEEDLESS else []
        return None

    def _entries_for(self, written: str) -> Iterator[Entry | None]:
        # A glossary's "PE" may be a chemotherapy, so where clinicians have a usual sense, only that counts.
        expanded = self.vocabulary.abbreviations.expand(written)
        yield self._entries.get((expanded,)) or self._entries.get(_key(expanded))
        entry = self._entries.get((written,))
        yield entry if entry and set(terms_of(expanded)) <= set(terms_of(entry[0])) else None
        for drug in self.vocabulary.drugs.scan(said := words(written)):
            if drug.stop - drug.first == len(said) and len(drug.ingredients) == 1 and drug.trust >= SURE:
                yield self._entries.get(_key(drug.ingredients[0]))


def _is_abbreviation(term: str) -> bool:
    return term.isupper() and len(term) <= 5


def _key(term: str) -> Key:
    """Without case, marks, "the", and a plural's or a possessive's "s"."""
    return tuple(_PLURAL.sub("", word) for word in words(re.sub(r"['’]s\b", "", term)) if word != "the")


@lru_cache(2)
def _glossary(files: tuple[Path, ...], content: str, vocabulary: Vocabulary) -> Glossary:
    """`content` only keys the memo, so that a file that is rewritten is read again."""
    return Glossary(files, vocabulary)


def with_definitions(rows: pd.DataFrame, context: Context) -> pd.DataFrame:
    entries: dict[str, Entry] = {}
    if files := context.settings.vocabulary.glossary:
        glossary = _glossary(files, fingerprint(files), Vocabulary.load(context.settings, context.cache))
        entries = {term: entry for term in rows["term"].unique() if (entry := glossary.look_up(term))}
    found = [entries.get(term, (None, None)) for term in rows["term"]]
    return rows.join(pd.DataFrame(found, rows.index, ["definition", "source"], dtype="str"))
