"""The codes, drug names and abbreviations that a workspace knows, compiled once into its cache."""

import shutil
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd

from clin_assets.clinical.abbreviations import Abbreviations
from clin_assets.clinical.codes import SYSTEMS, normalize_code
from clin_assets.clinical.dictionaries import (
    CODE_COLUMNS,
    abbreviation_table,
    code_table,
    icd10cm_file,
    icd10pcs_file,
    merged,
)
from clin_assets.clinical.drug_names import drug_table, lexicon_file
from clin_assets.clinical.drugs import MISSPELLED, Drugs
from clin_assets.clinical.entries import SOURCES, build_entries
from clin_assets.clinical.index import CodeIndex
from clin_assets.clinical.normalizer import normalizer
from clin_assets.clinical.numbered import numbered
from clin_assets.clinical.ranges import Codes
from clin_assets.clinical.spelling import Speller
from clin_assets.clinical.wordlists import BUILT_IN, Lists, open_lists
from clin_assets.core.files import atomic, fingerprint, link_or_copy, write_parquet
from clin_assets.core.settings import Settings
from clin_assets.sources.mimic import mimic_file

_PREPOSITIONS = ("of", "with", "using", "to", "from", "into", "in", "and", "or")
_TABLES = ("codes", "drugs", "abbreviations")
_SOURCE = Path(__file__).parent
# What is compiled is kept in the cache under a hash of its inputs, and of these files.
_CODES_MADE_BY = ("dictionaries.py", "codes.py")
_DRUGS_MADE_BY = (
    "drug_names.py",
    "words.py",
    "drug_classes.py",
    "lists/drugs.txt",
    "lists/drug_words.txt",
    "lists/drug_classes.txt",
)
_TERMS_MADE_BY = ("entries.py", "normalizer.py", "words.py")
_TERM_LISTS = ("fillers", "roots", "terms")


class Vocabulary:
    def __init__(self, tables: Mapping[str, Path], lists: Lists, cache_folder: Path) -> None:
        self._tables, self.lists, self._cache = tables, lists, cache_folder
        self.terms_of, self.term_set = normalizer(lists).terms_of, normalizer(lists).term_set
        self.titles = cache(self._titles)
        self.title = lru_cache(1 << 16)(self._title)
        self.index = cache(self._index)
        self.tabular_note = cache(self._tabular_note)
        self._finer = cache(lambda system: frozenset(self._rows(system, "finer")["code"].tolist()))
        self._notes = cache(lambda source: _phrases_by_code(self._rows("icd10cm", source)))
        self._sorted_codes = cache(lambda system: sorted(self.titles(system)))
        self._codes_by_title = cache(
            lambda system: {_plain(title): code for code, title in sorted(self.titles(system).items(), key=_by_length)}
        )

    @staticmethod
    def load(settings: Settings, cache: Path) -> "Vocabulary":
        """The built-in vocabulary, with the dictionaries of `[vocabulary]` and of MIMIC."""
        added, mimic = settings.vocabulary, settings.data.mimic
        diagnoses = [*added.diagnoses, *([mimic_file(mimic, "d_icd_diagnoses")] if mimic else [])]
        procedures = [*added.procedures, *([mimic_file(mimic, "d_icd_procedures")] if mimic else [])]
        return _shared(
            cache,
            BUILT_IN,
            _compiled(cache, _CODES_MADE_BY, code_table, icd10cm_file(), icd10pcs_file(), diagnoses, procedures),
            _compiled(cache, _DRUGS_MADE_BY, drug_table, lexicon_file(), added.drugs),
            _compiled(cache, _CODES_MADE_BY, abbreviation_table, added.abbreviations),
        )

    @staticmethod
    def open(folder: Path, cache: Path) -> "Vocabulary":
        """What `save` wrote."""
        tables = (_copied(cache, folder / f"{name}.parquet") for name in _TABLES)
        return _shared(cache, open_lists(folder / "lists"), *tables)

    @staticmethod
    def upgrade(folder: Path) -> None:
        """Format 1 saved no word lists, and read by those of the release at hand."""
        BUILT_IN.save(folder / "lists")

    @property
    def identity(self) -> str:
        """A fingerprint of the content."""
        return fingerprint(dict(self._tables), self.lists.identity)

    def save(self, folder: Path) -> None:
        self.lists.save(folder / "lists")
        for name, file in self._tables.items():
            with atomic(folder / f"{name}.parquet") as draft:
                link_or_copy(file, draft)

    def with_titles(self, titles: pd.DataFrame) -> "Vocabulary":
        """This vocabulary, with those of the rows `system, code, name` whose code it lacks."""
        named = titles.dropna(subset=["system", "code", "name"]).drop_duplicates(["system", "code"])
        rows = named[["system", "code", "name"]].to_numpy()
        new = sorted((system, code, name, "title") for system, code, name in rows if not self.title(system, code))
        if not new:
            return self
        codes = _compiled(self._cache, _CODES_MADE_BY, _extended, self._tables["codes"], new)
        return Vocabulary({**self._tables, "codes": codes}, self.lists, self._cache)

    @cached_property
    def drugs(self) -> Drugs:
        return Drugs(pd.read_parquet(self._tables["drugs"]), self.lists)

    @cached_property
    def abbreviations(self) -> Abbreviations:
        return Abbreviations(dict(pd.read_parquet(self._tables["abbreviations"]).to_numpy()), self.lists)

    @cached_property
    def speller(self) -> Speller:
        titled = self.index("icd10cm").term_ids

        def is_medical(word: str) -> bool:
            is_titled = all(term in titled for term in self.terms_of(word))
            return is_titled or any(drug.trust != MISSPELLED for drug in self.drugs.scan(numbered([word])))

        return Speller(self.lists, self.drugs.ordinary, is_medical)

    def default_system(self, kind: str) -> str:
        """ICD-10, unless the only dictionary of this kind is of ICD-9."""
        return next((system for system in SYSTEMS[kind] if self.titles(system)), SYSTEMS[kind][0])

    def _title(self, system: str, code: str) -> str | None:
        """A code's title. A prefix that has none of its own gets what the titles under it share."""
        titles, code = self.titles(system), normalize_code(code)
        if code in titles or not code:
            return titles.get(code)
        under = self.under(system, code)
        return _shared_words([titles[longer] for longer in under]) if under else None

    def is_prefix(self, system: str, code: str) -> bool:
        return bool(self.under(system, code))

    def under(self, system: str, code: str) -> list[str]:
        """The longer codes that begin with this one, in order."""
        codes = self._sorted_codes(system)
        return codes[bisect_right(codes, code) : bisect_left(codes, f"{code}~")]

    def code(self, system: str, title: str) -> str | None:
        """The code with this title, whatever its case and spacing; the longest, where several share it."""
        return self._codes_by_title(system).get(_plain(title))

    def coarsened(self, system: str, code: str) -> str:
        """The code, or the one that it falls under where the workspace's edition does not divide it so finely."""
        while code in self._finer(system):
            code = code[:-1].rstrip("X")
        return code

    def _tabular_note(self, source: str, code: str) -> Codes:
        """The codes that ICD-10-CM's notes of one kind, such as `excludes1`, cite at a code or above it."""
        return Codes(self._notes(source).get(code[:size], "") for size in range(3, len(code) + 1))

    def derived(self, build: Callable[["Vocabulary"], pd.DataFrame], made_by: str) -> pd.DataFrame:
        """A table that the module `made_by` builds from the terms of the titles. It is kept in the cache."""
        file = self._cached(build.__name__, ".parquet", [made_by], [])
        if not file.exists():
            write_parquet(file, build(self))
        return pd.read_parquet(file)

    def _cached(self, name: str, suffix: str, made_by: Sequence[str], listed: Sequence[str]) -> Path:
        """Where something is kept that is made from the titles' terms, by further modules and from further lists."""
        lists = [self.lists.entries(name) for name in (*_TERM_LISTS, *listed)]
        key = fingerprint(_sources([*_TERMS_MADE_BY, *made_by]), lists, self._tables["codes"])
        return self._cache / "vocabulary" / f"{name}-{key}{suffix}"

    def _rows(self, system: str, *sources: str) -> pd.DataFrame:
        return self._table[(self._table["system"] == system) & self._table["source"].isin(sources)]

    @cached_property
    def _table(self) -> pd.DataFrame:
        return pd.read_parquet(self._tables["codes"], read_dictionary=["system", "source"])

    def _titles(self, system: str) -> dict[str, str]:
        return _phrases_by_code(self._rows(system, "title", "finer").drop_duplicates("code"))

    def _index(self, system: str) -> CodeIndex:
        is_procedure = system in SYSTEMS["procedure"]
        listed = ("procedures",) if is_procedure else ("conditions", "rare_conditions")
        file = self._cached(system, ".npz", ["entry_table.py"], listed)
        if not file.exists():
            entries = build_entries(system, self._rows(system, "finer", *SOURCES), self.lists)
            with atomic(file) as draft:
                CodeIndex.build(entries, is_procedure, normalizer(self.lists)).save(draft)
        return CodeIndex.load(file)


def _phrases_by_code(rows: pd.DataFrame) -> dict[str, str]:
    return dict(zip(rows["code"].tolist(), rows["phrase"].tolist(), strict=True))


def _sources(patterns: Sequence[str]) -> list[Path]:
    return [file for pattern in patterns for file in sorted(_SOURCE.glob(pattern))]


@dataclass(frozen=True)
class _Tables:
    """Equal where their content is, wherever their files are."""

    content: str
    files: tuple[Path, ...] = field(compare=False)


def _shared(cache: Path, lists: Lists, *files: Path) -> Vocabulary:
    """One object for one content, so that a saved method and its workspace load and remember things once."""
    return _vocabulary(cache, lists, _Tables(fingerprint(files), files))


@lru_cache(4)
def _vocabulary(cache: Path, lists: Lists, tables: _Tables) -> Vocabulary:
    return Vocabulary(dict(zip(_TABLES, tables.files, strict=True)), lists, cache)


def _copied(cache: Path, saved: Path) -> Path:
    """A table is read on first use, by when its own folder may be gone."""
    file = cache / "vocabulary" / f"{fingerprint(saved)}.parquet"
    if not file.exists():
        with atomic(file) as draft:
            shutil.copyfile(saved, draft)
    return file


def _compiled(cache: Path, made_by: Sequence[str], build: Callable[..., pd.DataFrame], *inputs: Any) -> Path:
    file = cache / "vocabulary" / f"{fingerprint(_sources(made_by), build.__name__, inputs)}.parquet"
    if not file.exists():
        write_parquet(file, build(*inputs))
    return file


def _extended(codes: Path, rows: list[tuple[str, str, str, str]]) -> pd.DataFrame:
    return merged([pd.read_parquet(codes), pd.DataFrame(rows, columns=CODE_COLUMNS)])


def _plain(title: str) -> str:
    return " ".join(title.lower().split())


def _by_length(item: tuple[str, str]) -> tuple[int, str]:
    return len(item[0]), item[0]


def _shared_words(titles: list[str]) -> str:
    """The words that all these titles have, in order, without a preposition that is left hanging."""
    split = [title.replace(",", "").split() for title in titles]
    shared = set(split[0]).intersection(*split)
    words = [word for word in dict.fromkeys(split[0]) if word in shared]
    while len(words) > 1 and words[-1] in (*_PREPOSITIONS, "Approach"):
        words.pop()
    kept = (word for word, after in pairwise([*words, ""]) if not (word in _PREPOSITIONS and after in _PREPOSITIONS))
    return " ".join(kept) or titles[0]
