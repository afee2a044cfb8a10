"""The glossaries that a workspace names."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.schemas import Schema
from clin_assets.sources.tables import read_table
from clin_assets.studies.jargon.glossary.names import Names, name_words

GLOSSARY = Schema("glossary", required=("term", "definition"), optional=("source",), may_be_empty=("definition",))

_LONGEST_ABBREVIATION = 5
_SHORT_ENTRY, _ARTICLE = 2, 5
"""In sentences. An article need not open with the definition, and may be filed under terms that it never defines."""
_SENTENCE_END = re.compile(r"(?<=[a-z0-9)][.!?])\s+(?=[A-Z])|\s{3,}")
_ON_RESEARCH = "being studied"
_DICTIONARY_OPENING = re.compile(r"(?:An?|The) |[a-z]")
_HAS_A_SUBJECT = re.compile(r"\w+ (?:(?!that|which|who)[\w-]+ ){1,3}(?:is|are|has|have|can|makes?|helps?)\b")
_DEFINES = r"(?: \([^)]*\)|, [^,]*,)? (?:is|are|means|happens?|occurs?|refers)\b(?! not)"


class Definition(NamedTuple):
    definition: str
    source: str
    summary: str | None
    """The part of it that says what the thing is, if any does."""


class OwnGlossary:
    """Where a term has several entries, the first file's first one counts."""

    def __init__(self, files: Sequence[Path], vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._names: Names[tuple[str, str, str]] = Names(vocabulary.lists)
        self._abbreviations: dict[str, tuple[str, str, str]] = {}
        for file in files:
            table = read_table(file, GLOSSARY).dropna(subset="definition").fillna({"source": file.name})
            for term, definition, source in zip(*(table[name].tolist() for name in GLOSSARY.columns), strict=True):
                # An abbreviation is matched only in capitals: "ALL" is a leukemia, and "all" is not.
                if term.isupper() and len(term) <= _LONGEST_ABBREVIATION:
                    self._abbreviations.setdefault(term, (term, definition, source))
                else:
                    self._names.add(term, (term, definition, source))

    def of_name(self, said: Sequence[str]) -> Definition | None:
        return _defined(self._names.get(said))

    def of_abbreviation(self, written: str, sense: str) -> Definition | None:
        """A glossary's "PE" may be a chemotherapy, so its entry counts only if it holds the note's sense."""
        entry, terms_of = self._abbreviations.get(written), self._vocabulary.terms_of
        return _defined(entry) if entry and (sense == written or {*terms_of(sense)} <= {*terms_of(entry[1])}) else None


def _defined(entry: tuple[str, str, str] | None) -> Definition | None:
    if entry is None:
        return None
    term, definition, source = entry
    return Definition(definition, source, defining_part(term, definition))


def defining_part(term: str, definition: str) -> str | None:
    """A short entry whole, a dictionary's first sentence, or the sentence of an article that says what the term is."""
    sentences = _SENTENCE_END.split(definition.strip())
    if _ON_RESEARCH in sentences[0]:
        return None
    if len(sentences) <= _SHORT_ENTRY and _ON_RESEARCH not in definition:
        return definition
    if _DICTIONARY_OPENING.match(sentences[0]) and not _HAS_A_SUBJECT.match(sentences[0]):
        return sentences[0]
    name = r"\W+(?:s\W+)?".join(f"{word.removesuffix('s')}s?" for word in name_words(term))
    naming = re.compile(rf"^(?:An? |The )?{name}{_DEFINES}|\b(?:if|when) you have (?:an? )?{name},", re.IGNORECASE)
    if named := next(filter(naming.search, sentences), None):
        return named
    return None if len(sentences) >= _ARTICLE else definition
