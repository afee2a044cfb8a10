"""Lay definitions, from the glossaries that a workspace names. Nothing is made up: no entry, no definition."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import pandas as pd

from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.files import fingerprint
from clin_assets.core.schemas import Schema
from clin_assets.sources.tables import read_table
from clin_assets.studies.context import Context
from clin_assets.studies.jargon.ranker.phrases import WORDS
from clin_assets.studies.jargon.terms import words

GLOSSARY = Schema("glossary", required=("term", "definition"), optional=("source",), may_be_empty=("definition",))

Entry = tuple[str, str]
Key = tuple[str, ...]


class Glossary:
    """Where a term has several entries, the first file's first one counts."""

    def __init__(self, files: tuple[Path, ...]) -> None:
        self._entries: dict[Key, Entry] = {}
        for file in files:
            table = read_table(file, GLOSSARY).dropna(subset="definition").fillna({"source": file.name})
            for term, definition, source in zip(*(table[name].tolist() for name in GLOSSARY.columns), strict=True):
                # An abbreviation is matched only in capitals: "ALL" is a leukemia, and "all" is not.
                self._entries.setdefault((term,) if _is_abbreviation(term) else _key(term), (definition, source))

    def look_up(self, term: str, vocabulary: Vocabulary) -> Entry | None:
        return next((self._entries[key] for key in _readings(term, vocabulary) if key in self._entries), None)


def _readings(term: str, vocabulary: Vocabulary) -> Iterator[Key]:
    """Other ways to write the same term. A part of it is none: pulmonary hypertension is not high blood pressure."""
    parts = term.split()
    while parts:
        written = " ".join(parts)
        # A glossary's "PE" may be a chemotherapy, so what clinicians usually mean by it comes first.
        if (expanded := vocabulary.abbreviations.expand(written)) != written:
            yield _key(expanded)
        else:
            yield from [(written,), _key(written)]
        for drug in vocabulary.drugs.scan(said := words(written)):
            if drug.stop - drug.first == len(said) and len(drug.ingredients) == 1:
                yield _key(drug.ingredients[0])
        parts = parts[1:] if parts[0].lower() in WORDS["qualifier"] else []


def _is_abbreviation(term: str) -> bool:
    return term.isupper() and len(term) <= 5


def _key(term: str) -> Key:
    return tuple(word.removesuffix("s") if len(word) > 3 else word for word in words(term) if word != "s")


@lru_cache(2)
def _glossary(files: tuple[Path, ...], content: str) -> Glossary:
    """`content` only keys the memo, so that a file that is rewritten is read again."""
    return Glossary(files)


def with_definitions(rows: pd.DataFrame, context: Context) -> pd.DataFrame:
    entries: dict[str, Entry] = {}
    if files := context.settings.vocabulary.glossary:
        glossary, vocabulary = _glossary(files, fingerprint(files)), Vocabulary.load(context.settings, context.cache)
        entries = {term: entry for term in rows["term"].unique() if (entry := glossary.look_up(term, vocabulary))}
    found = [entries.get(term, (None, None)) for term in rows["term"]]
    return rows.join(pd.DataFrame(found, rows.index, ["definition", "source"], dtype="str"))
