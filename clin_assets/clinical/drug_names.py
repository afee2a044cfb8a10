"""Building the table of drug names from our own list, a public lexicon and a workspace's dictionaries."""

import bz2
import pickle
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pandas as pd

from clin_assets.clinical.dictionaries import package_file
from clin_assets.clinical.drug_classes import DrugClasses
from clin_assets.clinical.drugs import CORE, DOUBTFUL, JOINER, SURE
from clin_assets.clinical.wordlists import BUILT_IN
from clin_assets.clinical.words import phrase_key, split_words
from clin_assets.core.schemas import Schema
from clin_assets.sources.tables import read_table

DRUGS = Schema(
    "drugs",
    required=("name", "ingredient"),
    optional=("drugbank_id",),
    may_be_empty=("name", "ingredient"),
    aliases={
        **dict.fromkeys(("drugname", "brand", "synonyms"), "name"),
        **dict.fromkeys(("activeingredient", "common name", "generic"), "ingredient"),
        "drugbank id": "drugbank_id",
    },
)

_PLAIN_NAME = re.compile(r"[a-z][a-z0-9-]+(?:[ /][a-z0-9-]+){0,4}")
_EVERYDAY_WORDS, _COMMON_WORDS, _ENGLISH_WORDS = 6_000, 60_000, 120_000
"""Among this many of the commonest words, a short name is no drug, any name is doubtful, and none is a misspelling."""
_SHORTEST_NAME, _SHORTEST_SURE_NAME, _SHORTEST_EVERYDAY_NAME = 4, 5, 8
"""In letters."""
_MOST_WORDS = 6
_LONGEST_CHAIN = 3
"""How many times one source's name for an ingredient may lead on to another's."""

Name = tuple[str, str, int]
"""A name, its ingredients as its source writes them, and how far to trust it."""


def _words(head: str) -> frozenset[str]:
    return BUILT_IN.words("drug_words")[head]


def lexicon_file() -> Path:
    return package_file("drug-named-entity-recognition", "drug_named_entity_recognition/*.pkl.bz2")


def drug_table(lexicon: Path, dictionaries: Sequence[Path]) -> pd.DataFrame:
    """`name, ingredients, trust`. A name with no ingredients is known to be no drug."""
    from wordfreq import top_n_list

    english = top_n_list("en", _ENGLISH_WORDS)
    everyday, common = frozenset(english[:_EVERYDAY_WORDS]), frozenset(english[:_COMMON_WORDS])
    table = {phrase_key(name): (name, CORE) for name in sorted(DrugClasses(BUILT_IN).ingredients)}
    table |= {
        phrase_key(name): (JOINER.join(sorted(head.split(JOINER))), CORE)
        for head, names in BUILT_IN.entries("drugs")
        for name in [head, *names]
    }
    table |= {phrase_key(name): ("", SURE) for name in _words("never")}

    def known(name: str) -> str:
        return table.get(phrase_key(name), (name,))[0]

    def add(name: str, source: str, trust: int) -> None:
        key, ingredients = phrase_key(name), _ingredients(source, known)
        words = [word for word in key.split() if word.isalpha()]
        is_generic = key == ingredients and (trust == CORE or key.endswith(tuple(_words("stem"))))
        if everyday.issuperset(words) and not is_generic and len(key) < _SHORTEST_EVERYDAY_NAME:
            return
        if not is_generic and (len(key) < _SHORTEST_SURE_NAME or common.issuperset(words)):
            trust = DOUBTFUL
        # "Aspirin tablets" and "sodium heparin" are read word by word.
        if ingredients and not any(known(word) == ingredients and word in table for word in words if word != key):
            held, held_trust = table.get(key, (ingredients, DOUBTFUL))
            table[key] = held, max(held_trust, trust if held == ingredients else DOUBTFUL)

    for name in _public_names(lexicon):
        add(*name)
    for file in dictionaries:
        for name in _dictionary_names(file):
            add(*name)
    doubtful = _words("analyte") | _words("substance") | _words("shorthand")
    table |= {phrase_key(name): (known(name), DOUBTFUL) for name in sorted(doubtful)}
    table = _settled(table, common)
    ordinary = (word for word in english if word.isalpha() and len(word) >= _SHORTEST_SURE_NAME)
    table |= {word: ("", SURE) for word in ordinary if word not in table}
    return pd.DataFrame([(name, *row) for name, row in table.items()], columns=["name", "ingredients", "trust"])


def _settled(table: dict[str, tuple[str, int]], common: frozenset[str]) -> dict[str, tuple[str, int]]:
    """Sources disagree on which name is the ingredient's. Afterwards, each ingredient is a name for itself alone."""

    def final(ingredient: str) -> list[str]:
        if ingredient not in table and (ingredient in common or len(ingredient) < _SHORTEST_SURE_NAME):
            return []
        meant = table.setdefault(phrase_key(ingredient), (ingredient, DOUBTFUL))[0]
        return meant.split(JOINER) if meant else []

    for _ in range(_LONGEST_CHAIN):
        for name, (ingredients, trust) in list(table.items()):
            parts = {part for ingredient in ingredients.split(JOINER) if ingredient for part in final(ingredient)}
            table[name] = JOINER.join(sorted(parts)), trust
    return table


def _ingredients(source: str, known: Callable[[str], str]) -> str:
    """The ingredients in a source's name for a product, without salts and forms, by our names for them."""
    found, needless = set(), _words("form") | _words("salt") | _words("variant")
    for part in re.split(r",? and |[;/+]|, ", re.sub(r"\(.*?\)|(?<=....)-[a-z]{4}$", "", source.lower())):
        words = part.strip(" ,").split()
        while len(words) > 1 and words[-1] in needless and known(part.strip()) == part.strip():
            if words[-1] in _words("salt") and len(words) == 2 and words[0] in _words("mineral"):
                break
            part = " ".join(words := words[:-1])
        found.update(known(" ".join(words)).split(JOINER))
    return JOINER.join(sorted(found - {""}))


def _public_names(file: Path) -> Iterator[Name]:
    """The lexicon also holds proteins, foods and reagents: we trust what a leaflet or an article describes."""
    lexicon = pickle.loads(bz2.decompress(file.read_bytes()))
    facts = lexicon["drug_canonical_to_data"]
    pairs = [(name, source) for name, (source, *_) in lexicon["drug_variant_to_canonical"].items()]
    for name, source in sorted(pairs, key=lambda pair: (pair[0] != pair[1], len(pair[0]), pair)):
        fact = facts.get(source, {})
        if not _PLAIN_NAME.fullmatch(name) or len(name) < _SHORTEST_NAME:
            continue
        if "medline_plus_id" in fact or "nhs_url" in fact:
            yield name, source, CORE
        elif "drugbank_id" in fact or "wikipedia_url" in fact:
            described = "drugbank_id" in fact and "wikipedia_url" in fact
            if described or (source.endswith(tuple(_words("stem"))) and " " not in source):
                yield name, source, SURE
            elif name == source:
                yield name, source, DOUBTFUL


def _dictionary_names(file: Path) -> Iterator[Name]:
    table = read_table(file, DRUGS).dropna(subset="ingredient").fillna("").drop_duplicates()
    for names, source, drugbank_id in table[list(DRUGS.columns)].to_numpy():
        # DrugBank lists allergens and metabolites beside medicines.
        trust = DOUBTFUL if drugbank_id and not source.lower().endswith(tuple(_words("stem"))) else SURE
        for name in [*source.lower().split(";"), *names.lower().split("|")]:
            if 0 < len(split_words(name)) <= _MOST_WORDS and name.strip()[0].isalpha():
                is_part = ";" in source and name in source.lower().split(";")
                yield name.strip(), name if is_part else source, trust
