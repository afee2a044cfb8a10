"""Conditions, procedures and drugs in a note, found with a vocabulary and no training."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from clin_assets.clinical.assertion import ASSERTIONS, assertion_name
from clin_assets.clinical.codes import SYSTEMS
from clin_assets.clinical.drugs import MISSPELLED, SURE, Clues
from clin_assets.clinical.entries import NO_CODE, required_terms
from clin_assets.clinical.index import CodeIndex, Floats, Matches
from clin_assets.clinical.note import Note
from clin_assets.clinical.terms import FILLERS, Reading, read_terms, term_set
from clin_assets.clinical.vocabulary import Vocabulary

NOWHERE = -1
"""The start and end of what has no evidence in the text."""

_GENERAL = term_set(FILLERS["general"])


class Mention(NamedTuple):
    kind: str
    system: str | None
    code: str | None
    name: str
    """The code's title, or the drug's ingredient."""
    text: str
    start: int
    end: int
    section: str
    assertion: str
    score: float

    @classmethod
    def at(
        cls,
        note: Note,
        start: int,
        end: int,
        kind: str,
        system: str | None,
        code: str | None,
        name: str,
        assertion: str,
        score: float,
    ) -> "Mention":
        return cls(kind, system, code, name, note.text[start:end], start, end, note.section(start), assertion, score)


class MentionFinder:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary

    def find(self, note: str | Note, systems: Mapping[str, str] | None = None) -> list[Mention]:
        """Every mention in order, denied ones too. `systems` chooses a kind's code system."""
        note = Note(note) if isinstance(note, str) else note
        reading = read_terms(note, self.vocabulary.abbreviations)
        mentions = list(self.drugs(note))
        for kind in SYSTEMS:
            if system := (systems or {}).get(kind) or self.vocabulary.default_system(kind):
                mentions += self.codes(reading, kind, system)
        return sorted(mentions, key=lambda mention: (mention.start, mention.end))

    def drugs(self, note: Note) -> Iterator[Mention]:
        """A combination gives one mention for each ingredient."""
        for drug, clues in self.vocabulary.drugs.find(note):
            if score := drug_score(drug.trust, clues):
                start, end = note.starts[drug.first], note.ends[drug.stop - 1]
                assertion = note.assertion(start, end, drug=True)
                for name in drug.ingredients:
                    yield Mention.at(note, start, end, "medication", None, None, name, assertion, score)

    def codes(self, reading: Reading, kind: str, system: str) -> Iterator[Mention]:
        index, titles = self.vocabulary.index(system), self.vocabulary.titles(system)
        matches = index.match(reading)
        scores = rule_scores(index, matches)
        codes = {
            place: index.full_code(matches.entry[place], reading, matches.first[place], matches.last[place])
            for place in np.flatnonzero(scores).tolist()
        }
        type_1 = any(
            code[:3] == "E10" and assertion_name(matches.assertion[at]) == "present" for at, code in codes.items()
        )
        for place, code in codes.items():
            first, last = matches.first[place], matches.last[place]
            # Diabetes of no stated type is type 2, unless the note says elsewhere that it is type 1.
            if type_1 and code[:3] == "E11" and "2" not in reading.around(first, last) and f"E10{code[3:]}" in titles:
                code = f"E10{code[3:]}"
            if code != NO_CODE:
                span = reading.span(first, last)
                assertion, score = assertion_name(matches.assertion[place]), float(scores[place])
                yield Mention.at(reading.note, *span, kind, system, code, titles[code], assertion, score)


def summarized(mentions: Iterable[Mention]) -> list[Mention]:
    """The surest mention of each thing, without a vague one that another makes exact, as "knee pain" does "pain"."""
    best: dict[str, Mention] = {}
    for mention in sorted(mentions, key=lambda one: (ASSERTIONS.index(one.assertion), -one.score)):
        best.setdefault(mention.code or mention.name, mention)
    coded = [(one.code, one, set(required_terms(one.name))) for one in best.values() if one.code]
    for code, mention, terms in coded:
        is_general = len(terms) == 1 and terms <= _GENERAL
        if is_general or "unspecified" in mention.name.lower() or "without" in mention.name:
            exact = (other for other, one, more in coded if terms < more and one.assertion == mention.assertion)
            if any(is_general or other[:3] == code[:3] for other in exact):
                del best[code]
    return list(best.values())


def drug_score(trust: int, clues: Clues) -> float:
    """The rules' score for a drug's name, which is 0 where it is not given as a medicine."""
    if clues.measured and not clues.dose:
        return 0.0
    ordered = clues.dose or clues.listed
    if trust >= SURE:
        return 0.95 if ordered else 0.85
    return 0.7 if ordered else 0.6 * (clues.form or (clues.giving and trust == MISSPELLED))


def rule_scores(index: CodeIndex, matches: Matches) -> Floats:
    """A score for each match that the rules accept, and 0 for the rest.

    A match must be whole and compact. The longest takes its words, and another may share them only across an "and".
    """
    entry, ordered = matches.entry, matches.ordered
    parted = matches.joins + matches.breaks
    own_and = index.joined[entry] & (matches.strangers == 0)
    shared_head = (matches.sites > 0) & (matches.sites == matches.strangers) & (matches.joins > 0)
    long_and_loose = (matches.size >= 3) & (matches.strangers == 1) & ordered & (parted == 0)
    compact = ((matches.strangers == 0) & (parted == 0)) | own_and | shared_head | long_and_loose
    # A comma or a bracket may invert a name, as in "diabetes, type 1".
    compact |= (
        (matches.size >= 2) & (matches.gap == 0) & (matches.joins == 0) & (matches.breaks == 1) & matches.qualified
    )
    is_block = index.blocks[entry]
    sound = (matches.missing == 0) & ~index.doubtful[entry] & (index.rivals[entry] == 0) & compact & (matches.gap <= 4)
    sound &= ((matches.size > 1) | (matches.implied == 0)) & ~matches.misread
    sound &= ~is_block | (ordered & (matches.gap == 0) & (parted == 0))
    flaws = matches.gap + parted + matches.implied + 0.4 * index.source[entry] + 0.5 * ~ordered
    order = np.lexsort((flaws - 0.01 * matches.found, -matches.size))
    scores = np.zeros(len(matches))
    taken: set[int] = set()
    for place in order[sound[order]].tolist():
        slots = set(matches.slots[place].tolist()) - {-1}
        if not slots & taken or (slots - taken and matches.joins[place]):
            taken |= slots
            scores[place] = round(max(0.5, 0.95 - 0.06 * flaws[place]), 3)
    return scores
