"""Which condition a drug, test or procedure is for."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from clin_assets.clinical.note import Note
from clin_assets.clinical.terms import term_set
from clin_assets.clinical.words import read_list
from clin_assets.studies.jargon.ranker.candidates import Candidate, Occurrence
from clin_assets.studies.jargon.ranker.phrases import WORDS

SAID, HEADED, USUAL, SAME_SITE, NEAR = 4.0, 3.0, 2.5, 1.5, 1.0
"""The votes of each kind of evidence."""

_USES: dict[str, tuple[str, ...]] = defaultdict(tuple)
for _codes, _names in read_list(str(Path(__file__).with_name("uses"))):
    for _name in _names:
        _USES[_name] += tuple(_codes.split())
_UNSPECIFIC = term_set([*WORDS["vague"], "blood", "total", "partial", "upper", "lower", "type"])
_ARGUED = ("course", "conclusion", "plan")
_LONGEST_PROBLEM = 12
"""In sentences."""
_FURTHEST = 30
_NEXT_PROBLEM = re.compile(r"\n[ \t\r]*\n|[\n,]\s*(?:#|\d{1,2}[.)]\s)")


def usual_uses(care: Candidate) -> tuple[str, ...]:
    """Where the codes begin of the conditions that a drug or test usually goes with."""
    text = care.text.lower()
    return _USES.get(care.name) or _USES.get(text) or _USES.get(text.split()[-1], ())


class Ties:
    """Ties to a note's listed conditions, which come best first."""

    def __init__(self, note: Note, conditions: list[Candidate]) -> None:
        self.note = note
        self.conditions = conditions
        # Going backwards lets the better of two conditions keep a place that both claim.
        places = {it.phrase.start: (it, n) for n, condition in [*enumerate(conditions)][::-1] for it in condition.kin}
        self._starts = sorted(places)
        self._named = [places[start] for start in self._starts]
        self._concluded = list({number for it, number in self._named if it.place == "conclusion" and it.opens})

    def condition_of(self, care: Candidate, best: int) -> int | None:
        """The place of its condition among the `best` first, or None where the note leaves that open."""
        votes: dict[int, float] = defaultdict(float)
        for occurrence in care.kin:
            for number, vote in self._evidence(occurrence):
                votes[number] = max(votes[number], vote)
        codes = usual_uses(care)
        for number, condition in enumerate(self.conditions if codes else ()):
            if condition.name.startswith(codes):
                votes[number] += USUAL
        for number, condition in enumerate(self.conditions if care.kind != "drug" else ()):
            if care.meaning & condition.meaning - _UNSPECIFIC:
                votes[number] += SAME_SITE
        return min(
            (number for number in votes if number < best), key=lambda number: (-votes[number], number), default=None
        )

    def _evidence(self, care: Occurrence) -> Iterator[tuple[int, float]]:
        after = bisect_left(self._starts, care.phrase.end)
        for later, number in self._named[after : after + 1]:
            if self._joins(care, later, "purpose cue"):
                yield number, SAID
        before = self._named[max(0, after - _FURTHEST) : after][::-1]
        for earlier, number in before[:1]:
            if self._joins(earlier, care, "remedy cue"):
                yield number, SAID
        for earlier, number in before:
            if earlier.opens and earlier.place in _ARGUED and self._same_problem(earlier, care):
                yield number, HEADED if earlier.heads else NEAR
                if earlier.heads:
                    break
        if care.place == "procedures" and care.phrase.kind == "procedure" and self.conditions:
            yield 0, NEAR
        if care.place == "plan" and len(self._concluded) == 1:
            yield self._concluded[0], NEAR

    def _joins(self, first: Occurrence, second: Occurrence, cue: str) -> bool:
        between = self.note.words[self.note.token(first.phrase.end) : self.note.token(second.phrase.start)]
        if first.sentence != second.sentence or len(between) > 14 or between[:2] == [",", "and"]:
            return False
        return not WORDS[cue].isdisjoint(between)

    def _same_problem(self, heading: Occurrence, care: Occurrence) -> bool:
        """Whether both stand in one paragraph, with no other numbered problem between them."""
        reach = _LONGEST_PROBLEM if heading.heads else 0
        return (
            heading.place == care.place
            and care.sentence - heading.sentence <= reach
            and not _NEXT_PROBLEM.search(self.note.text, heading.phrase.end, care.phrase.start)
        )
