"""All that the screener knows of a trial before it sees a patient. It is built once for each trial's content."""

import re
from collections import Counter, OrderedDict
from dataclasses import dataclass
from functools import cache, cached_property
from math import hypot, log1p
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from clin_assets import clinical
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.files import fingerprint
from clin_assets.ml.embedder import Embedder, Vectors
from clin_assets.ml.store import KeyedStore
from clin_assets.studies.matching.eligibility.criteria import has_headings
from clin_assets.studies.matching.eligibility.protocol import Check, read_criteria, routes, title_conditions
from clin_assets.studies.matching.eligibility.rules import Alive, Range, Sex, findings
from clin_assets.studies.matching.eligibility.thesaurus import thesaurus
from clin_assets.studies.matching.eligibility.wording import wording

VIEWS = ("title", "condition", "wanted")
"""What is embedded of a trial: its title, the conditions that it names, and whom its inclusion criteria ask for."""
WANTED_WORDS = 50
SHORT_TITLE = 3
"""A title of up to this many words, such as "Study A", may say nothing."""
UNKNOWN_RARITY = 3.0
REMEMBERED_TRIALS = 50_000
BLOCK = 256

Rarities = dict[str, float]
"""Terms, each with how rare its word is in English. No weight depends on the other trials."""


@dataclass(frozen=True, slots=True)
class Trial:
    checks: list[Check]
    """Its criteria, and then the registry's limits on age and sex, and that the patient is alive."""
    criteria: int
    """How many of the checks are criteria."""
    routes: list[list[int]]
    volunteers: list[int] | None
    """The places of the checks that each cohort of patients must pass, and those for a healthy volunteer."""
    headed: bool
    conditions: list[frozenset[str]]
    """The terms of each condition that its title names."""
    views: list[str]
    topic: Rarities
    """Every term's share of what the trial is about."""
    title: Rarities
    first_wanted: list[Rarities]
    barred: list[Rarities]
    traits: dict[str, float]
    """The features that no patient changes."""


_CODEC = TypeAdapter(Trial)


class Index:
    _remembered: ClassVar[OrderedDict[str, tuple[Trial, Vectors]]] = OrderedDict()
    """Shared by every index in the process, since each call to `match` makes a new one."""

    def __init__(self, vocabulary: Vocabulary, embedder: Embedder, cache: Path) -> None:
        self.vocabulary, self.thesaurus = vocabulary, thesaurus(vocabulary)
        self.embedder = embedder
        self.cache = cache

    @cached_property
    def _reading(self) -> str:
        return fingerprint(_source(), self.vocabulary.identity)

    @cached_property
    def identity(self) -> str:
        return fingerprint(self._reading, self.embedder.identity)

    def of(self, trials: pd.DataFrame) -> tuple[list[Trial], Vectors]:
        """Each row as it is indexed, and a vector for each of its views."""
        rows = list(trials.drop(columns=["trial_id", "status"]).itertuples(index=False))
        keys = [self.identity + fingerprint(row) for row in rows]
        known = self._remembered
        missing = list({key: row for key, row in zip(keys, rows, strict=True) if key not in known}.items())
        for start in range(0, len(missing), BLOCK):
            block = dict(missing[start : start + BLOCK])
            read = self._read(list(block.values()))
            vectors = self.embedder.embed([view for trial in read for view in trial.views], keep=True)
            known.update(zip(block, zip(read, np.split(vectors, len(read)), strict=True), strict=True))
        found = [known[key] for key in keys]
        for key in keys:
            known.move_to_end(key)
        while len(known) > REMEMBERED_TRIALS:
            known.popitem(last=False)
        return [trial for trial, _ in found], np.array([vectors for _, vectors in found])

    def _read(self, rows: list[Any]) -> list[Trial]:
        store, keys = KeyedStore(self.cache / "trials" / f"{self._reading}.sqlite"), list(map(fingerprint, rows))
        found = store.get(keys)
        new = {key: _CODEC.dump_json(self._trial(row)) for key, row in zip(keys, rows, strict=True) if key not in found}
        store.put(new)
        return [_CODEC.validate_json(found.get(key) or new[key]) for key in keys]

    def _trial(self, row: Any) -> Trial:
        criteria = read_criteria(row.criteria or "", self.vocabulary, f"{row.title or ''} {row.conditions or ''}")
        wanted, barred = [], []
        for check in (check for check in criteria if check.role != "formality"):
            includes, rarity = check.side == "inclusion", self._rarities(check.text)
            asked, denied = (
                [
                    {term: rarity.get(term, UNKNOWN_RARITY) for term in sorted(it.terms)}
                    for it in findings(check.rule, sign)
                    if it.terms
                ]
                for sign in (True, False)
            )
            barred += denied if includes else asked
            if includes and asked:
                wanted.append((check.text, asked))
        whom = " ".join(text for text, _ in wanted)
        opening = " ".join((whom or row.title or row.criteria or "").split()[:WANTED_WORDS])
        name = row.title or row.conditions or opening
        condition = self._conditions(name) or row.conditions
        title = self._rarities(f"{name} {row.conditions or ''}")
        is_titled = len((row.title or "").split()) > SHORT_TITLE
        checks = criteria + _limits(row)
        return Trial(
            checks,
            len(criteria),
            *routes(checks, row.healthy_volunteers == "yes"),
            has_headings(row.criteria or "", self.vocabulary.lists),
            [
                self.thesaurus.of(self.vocabulary.abbreviations.expand(each))
                for each in re.split(", |; ", condition or "")
            ],
            [name, condition or name, opening],
            self._topic(title, row.summary or "", whom),
            title,
            wanted[0][1] if wanted else [],
            barred,
            self._traits(criteria, f"{name} {opening}")
            | {"asks_no_finding": float(bool(criteria) and not (wanted or condition or is_titled))},
        )

    def _conditions(self, title: str) -> str:
        names = (found.text.lower() for found in title_conditions(title, self.vocabulary))
        return ", ".join(dict.fromkeys(names))

    def _words(self, text: str) -> list[str]:
        return re.findall(r"[a-z]+", self.vocabulary.abbreviations.expand(text).lower())

    def _rarities(self, text: str) -> Rarities:
        from wordfreq import zipf_frequency

        words = dict.fromkeys(self._words(text))
        return {
            term: 6 - min(max(zipf_frequency(word, "en"), 2), 5.9)
            for word in words
            for term in self.thesaurus.terms(word)
        }

    def _topic(self, title: Rarities, summary: str, whom: str) -> dict[str, float]:
        """A term that the title, the summary and the criteria all use is what the trial is about."""
        counts = Counter(term for word in self._words(summary) for term in self.thesaurus.terms(word))
        asked = self._rarities(whom)
        weights = {
            term: rarity**2 * (2 * (term in title) + min(counts[term], 3) / 2 + (term in asked)) ** 2
            for term, rarity in (self._rarities(summary) | asked | title).items()
        }
        length = hypot(*weights.values())
        return {term: round((weight / length) ** 2, 6) for term, weight in weights.items()}

    def _traits(self, criteria: list[Check], about: str) -> dict[str, float]:
        words = wording(self.vocabulary.lists)
        included = [check.text.lower() for check in criteria if check.side == "inclusion"]
        return {
            "inclusion_criteria": log1p(len(included)),
            "exclusion_criteria": log1p(len(criteria) - len(included)),
            "asks_treatment_history": float(any(map(words["treatment history"].search, included))),
            "asks_procedure": float(bool(words["procedure"].search(about.lower()))),
        }


def _limits(row: Any) -> list[Check]:
    limits = [Check("inclusion", "Alive", Alive(), "formality")]
    if row.min_age or row.max_age is not None:
        ends = [
            f"{word} {_age(age)}"
            for word, age in (("from", row.min_age or None), ("up to", row.max_age))
            if age is not None
        ]
        limits.append(Check("inclusion", f"Age limit: {' '.join(ends)}", Range("age", row.min_age, row.max_age)))
    if row.sex:
        limits.append(Check("inclusion", f"Sex: {row.sex} only", Sex(row.sex)))
    return limits


def _age(years: float) -> str:
    if years >= 2:
        return f"{years:g} years"
    return f"{years * 12:.3g} months" if years >= 1 / 6 else f"{years * 365.25:.3g} days"


@cache
def _source() -> str:
    here = Path(__file__)
    return fingerprint(here, here.parent.parent / "eligibility", Path(clinical.__file__).parent)
