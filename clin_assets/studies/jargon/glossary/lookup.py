"""Finding the definition of a term as a note writes it.

For "severe mandibular atrophy", the whole term is tried, then ever shorter endings of it, and last the code that the
reading gives it. At each step the user's entry comes before the built-in one. What nothing defines stays empty.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import pandas as pd

from clin_assets.clinical.drugs import JOINER, SURE
from clin_assets.clinical.numbered import numbered
from clin_assets.clinical.reading import read
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.clinical.words import split_words, split_written
from clin_assets.core.files import fingerprint
from clin_assets.studies.jargon.glossary.built_in import EXTENT, built_in
from clin_assets.studies.jargon.glossary.names import name_words
from clin_assets.studies.jargon.glossary.own import Definition, OwnGlossary

BUILT_IN_SOURCE = "built-in glossary: model-written, not reviewed by a clinician"

_LONGEST_TERM = 16
"""In words. A language model may give a whole sentence for a term."""

_SITE_AFTER = re.compile(r",| (?:left|right|bilateral) ", re.IGNORECASE)
"""As in "lipoma, right arm"."""

Words = tuple[str, ...]


class Glossary:
    def __init__(self, files: Sequence[Path], vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._own, self._built_in = OwnGlossary(files, vocabulary), built_in(vocabulary.lists)
        self._rules = vocabulary.lists.words("glossary_rules")
        self._needless = vocabulary.lists.words("phrases")["qualifier"] | self._rules["manner"]
        self.look_up = lru_cache(1 << 16)(self._look_up)

    def _look_up(self, term: str, in_full: str) -> Definition | None:
        """The first definition that says what the thing is, or else the first that there is."""
        first = None
        for found in filter(None, self._definitions(term, in_full)):
            if found.summary:
                return found
            first = first or found
        return first

    def _definitions(self, term: str, in_full: str) -> Iterator[Definition | None]:
        said = name_words(in_full)
        if not 0 < len(said) <= _LONGEST_TERM:
            return
        yield self._own.of_name(said)
        yield self._own.of_abbreviation(term, in_full)
        # "Insulin resistance" is no kind of insulin.
        if len(said) == 1 or not self._built_in.names.get(said):
            yield from self._of_drug(in_full)
        head, tail = self._split(said)
        if head[-1] in self._rules["light"]:
            yield from self._beside_a_light_head(head, tail)
        yield from self._of_endings(head, tail)
        if site := _SITE_AFTER.search(in_full):
            before, after = name_words(in_full[: site.start()]), name_words(in_full[site.start() :])
            yield from self._of_endings(before, ("of", *after))
        yield self._written(self._of_code(in_full) or self._of_class(in_full), said)
        for state in filter(self._rules["state"].__contains__, head):
            yield self._written(self._built_in.names.get([state]), said)

    def _beside_a_light_head(self, head: Words, tail: Words) -> Iterator[Definition | None]:
        """The port explains "port placement" and "insertion of a port", unless the whole has an entry."""
        if not any(self._built_in.names.get(head[first:]) for first in range(len(head) - 1)):
            for named in filter(None, (head[:-1], tail[1:])):
                yield from self._of_endings(*self._split(named), only_care=True)
                yield self._written(self._of_class(" ".join(named)), ())

    def _of_endings(self, head: Words, tail: Words, *, only_care: bool = False) -> Iterator[Definition | None]:
        """The definitions of ever shorter names. Only the built-in glossary knows which names can lose a word."""
        for dropped, name, rest in self._names(head, tail):
            meaning = self._built_in.names.get(name) or self._built_in.of_parts(" ".join(name))
            is_whole = all(word in self._needless or word.isdigit() for word in dropped + rest)
            is_denied = bool(dropped) and dropped[-1] in self._rules["opposite"]
            if is_denied or (only_care and meaning in self._built_in.conditions):
                continue
            if is_whole or (meaning and " ".join(name) not in self._rules["exact"]):
                if is_whole or " ".join(name) not in self._rules["many senses"]:
                    yield self._own_unless_vague(name, dropped)
                yield self._written(meaning, dropped + rest)

    def _own_unless_vague(self, name: Words, dropped: Words) -> Definition | None:
        """An entry that says "part or all" does not define a total removal, or a partial one."""
        own = self._own.of_name(name)
        return None if own and EXTENT in own.definition and self._built_in.extent(dropped) else own

    def _split(self, said: Words) -> tuple[Words, Words]:
        """The words up to the head, and those after it: "carcinoma" and "of left lung"."""
        while len(said) > 1 and said[-1] in self._needless:
            said = said[:-1]
        # "Acute on chronic" has not reached its head.
        joins = (at for at in range(1, len(said)) if said[at] in self._rules["after head"])
        joins = (at for at in joins if said[at : at + 2] != ("in", "situ"))
        at = next((at for at in joins if not self._needless.issuperset(said[:at])), len(said))
        return said[:at], said[at:]

    def _names(self, head: Words, tail: Words) -> Iterator[tuple[Words, Words, Words]]:
        """Ever shorter names for a term, each with the words that were dropped before it and after it."""
        site = tuple(word for word in tail if word not in self._needless)
        for first in range(len(head)):
            name = head[first:]
            bare = tuple(word for word in name[:-1] if word not in self._needless) + name[-1:]
            if tail:
                yield head[:first], (*name, *site), tuple(word for word in tail if word in self._needless)
            yield head[:first], name, tail
            if bare != name and name[0] not in self._needless:
                yield head[:first], bare, tail

    def _written(self, meaning: str | None, others: Words) -> Definition | None:
        if meaning is None:
            return None
        fitted = self._built_in.fitted(meaning, others)
        return Definition(fitted, BUILT_IN_SOURCE, fitted)

    def _of_code(self, term: str) -> str | None:
        """The meaning of the term's code, if the code stands for all of the term but its qualifiers."""
        for mention in read(term, self._vocabulary).conditions:
            if self._needless.issuperset(name_words(f"{term[: mention.start]} {term[mention.end :]}")):
                return self._built_in.of_code(mention.concept)
        return None

    def _of_drug(self, term: str) -> Iterator[Definition | None]:
        """Where the term is a drug's name, with at most its strength and form after it."""
        drugs, said = self._vocabulary.drugs, split_words(term)
        found = drugs.scan(numbered(said))
        if not found or not self._needless.issuperset(said[: found[0].first]):
            return
        rest = said[found[-1].stop :]
        is_all = found[0].first == 0 and not rest
        if any(self._built_in.names.get([word]) for word in rest) or not (is_all or found[0].trust >= SURE):
            return
        if is_all and found[0].trust < SURE and self._built_in.names.get(name_words(term)):
            return
        ingredients = list(dict.fromkeys(name for drug in found for name in drug.ingredients))
        if len(ingredients) == 1:
            yield self._own.of_name(name_words(ingredients[0]))
        yield self._written(self._built_in.of_drug([JOINER.join(sorted(ingredients))]), ())
        meanings = {name: self._built_in.of_drug([name, *drugs.classes(name)]) for name in ingredients}
        yield self._written(_of_mix({name: meaning for name, meaning in meanings.items() if meaning}, ingredients), ())

    def _of_class(self, term: str) -> str | None:
        drugs, written = self._vocabulary.drugs, split_written(term)
        for _, stop, name in drugs.find_classes(written, split_words(term)):
            if stop == len(written):
                return self._built_in.of_drug(drugs.classes(name))
        return None


def _of_mix(meanings: dict[str, str], ingredients: list[str]) -> str | None:
    """One meaning if the ingredients share it, or else a sentence for each."""
    if len(meanings) == len(ingredients) and len(set(meanings.values())) == 1:
        return meanings[ingredients[0]]
    firsts = {name: meaning.split(". ")[0].removesuffix(".") for name, meaning in meanings.items()}
    parts = [f"has {name}, a{first[1:]}." for name, first in firsts.items()]
    return f"It {' It also '.join(parts)}" if parts else None


@lru_cache(2)
def _glossary(files: tuple[Path, ...], content: str, vocabulary: Vocabulary) -> Glossary:
    """`content` only keys the memo, so that a file that is rewritten is read again."""
    return Glossary(files, vocabulary)


def with_definitions(rows: pd.DataFrame, files: tuple[Path, ...], vocabulary: Vocabulary) -> pd.DataFrame:
    """The rows with the columns of a `Definition`."""
    look_up = _glossary(files, fingerprint(files), vocabulary).look_up
    spelled = rows["in_full"].fillna(rows["term"].where(rows["start"].notna()))
    spelled = spelled.fillna(rows["term"][spelled.isna()].map(vocabulary.abbreviations.expand))
    found = [look_up(*names) or (None, None, None) for names in zip(rows["term"], spelled, strict=True)]
    return rows.join(pd.DataFrame(found, rows.index, list(Definition._fields), dtype="str"))
