"""Conditions, procedures and drugs in a note, found with a vocabulary and no training."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from clin_assets.clinical.codes import SYSTEMS
from clin_assets.clinical.drugs import SURE
from clin_assets.clinical.entries import NO_CODE
from clin_assets.clinical.index import CodeIndex, Floats, Matches
from clin_assets.clinical.note import Note, assertion_name
from clin_assets.clinical.terms import Reading, read_terms
from clin_assets.clinical.vocabulary import Vocabulary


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
            if clues.show_medication(drug.trust):
                start, end = note.starts[drug.first], note.ends[drug.stop - 1]
                where = note.text[start:end], start, end, note.section(start), note.assertion(start, end, drug=True)
                score = (0.85 if drug.trust >= SURE else 0.6) + 0.1 * (clues.dose or clues.listed)
                for name in drug.ingredients:
                    yield Mention("medication", None, None, name, *where, score)

    def codes(self, reading: Reading, kind: str, system: str) -> Iterator[Mention]:
        index, titles, note = self.vocabulary.index(system), self.vocabulary.titles(system), reading.note
        matches = index.match(reading)
        scores = rule_scores(index, matches)
        for place in np.flatnonzero(scores).tolist():
            code = index.full_code(matches.entry[place], reading, matches.first[place])
            if code != NO_CODE:
                start, end = reading.span(matches.first[place], matches.last[place])
                where = note.text[start:end], start, end, note.section(start), assertion_name(matches.assertion[place])
                yield Mention(kind, system, code, titles[code], *where, float(scores[place]))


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
    is_block = np.array([index.code_names[code] == NO_CODE for code in index.code[entry].tolist()], bool)
    sound = (matches.missing == 0) & ~index.doubtful[entry] & (index.rivals[entry] == 0) & compact & (matches.gap <= 4)
    sound &= ~is_block | (ordered & (matches.gap == 0) & (parted == 0))
    flaws = matches.gap + parted + matches.implied + 0.4 * index.source[entry] + 0.5 * ~ordered
    order = np.lexsort((flaws - 0.01 * matches.found, -matches.size))
    scores = np.zeros(len(matches))
    taken: set[int] = set()
    for place in order[sound[order]].tolist():
        slots = set(matches.slots[place].tolist()) - {-1}
        if not slots & taken or (slots - taken and matches.joins[place]):
            taken |= slots
            scores[place] = max(0.5, 0.95 - 0.06 * flaws[place])
    return scores
