"""Which condition a drug, test or procedure is for.

Each kind of evidence votes for a condition. A sentence that says that the care was cut back for a condition, or brought
it on, bars that tie. A drug needs the note's own word or a usual use, since "bradycardia on metoprolol" reads just like
"atrial fibrillation on metoprolol".
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import chain, pairwise, takewhile

from clin_assets.clinical.reading import Reading
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.clinical.wordlists import Lists
from clin_assets.studies.jargon.ranker.candidates import Candidate
from clin_assets.studies.jargon.ranker.occurrences import Occurrence

SAID, HEADED, USUAL, SAME_SITE, NEAR = 4.0, 3.0, 2.5, 1.5, 1.0
"""The votes of each kind of evidence."""
USUAL_ONCE = 2.0
"""For a usual use that is past, of a drug that is still taken."""
BARRED = float("-inf")

_ARGUED = ("course", "conclusion", "plan")
_LONGEST_PROBLEM = 12
"""In sentences."""
_MOST_EARLIER = 30
"""How many earlier conditions are searched for the heading of a problem."""
_FURTHEST, _BESIDE = 14, 4
"""In tokens: the most between two things that a sentence joins, and between care and its own verb."""
_VERBS = ("curbing", "starting", "keeping")
_UNDER_THE_SKIN = frozenset({"sq", "sc", "subq", "subcutaneous"})
_NEW_CLAUSE = frozenset({";", "but", "so"})
_NEXT_PROBLEM = re.compile(r"[\n,](?:(?<=\n)[ \t]*\n|\s{0,20}(?:#|\[ ?\]|\d{1,2}[.)]\s))")


@cache
def _uses(lists: Lists) -> dict[str, tuple[str, ...]]:
    uses: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for codes, names in lists.entries("uses"):
        for name in names:
            uses[name] += tuple(codes.split())
    return dict(uses)


@cache
def _no_site(vocabulary: Vocabulary) -> frozenset[str]:
    cues = vocabulary.lists.words("ranking")
    return vocabulary.term_set(cues["vague"] | cues["no site"])


def usual_uses(care: Candidate, vocabulary: Vocabulary) -> tuple[str, ...]:
    """Where the codes begin of the conditions that a drug or test usually goes with."""
    if care.kind == "drug" and care.concept:
        return _drug_uses(care.concept, vocabulary)
    uses, text = _uses(vocabulary.lists), care.text.lower()
    return uses.get(text) or uses.get(text.split()[-1], ())


def _drug_uses(ingredient: str, vocabulary: Vocabulary) -> tuple[str, ...]:
    uses, names = _uses(vocabulary.lists), {ingredient, *vocabulary.drugs.classes(ingredient)}
    return tuple(code for name in names for code in uses.get(name, ()))


class Ties:
    """Ties to a note's listed conditions, which come best first."""

    def __init__(self, reading: Reading, conditions: list[Candidate]) -> None:
        self.note, self.vocabulary, self.conditions = reading.note, reading.vocabulary, conditions
        self.cues = self.vocabulary.lists.words("ranking")
        # Going backwards lets the better of two conditions keep a place that both claim.
        places = {it.phrase.start: (it, n) for n in reversed(range(len(conditions))) for it in conditions[n].kin}
        self._starts = sorted(places)
        self._named = [places[start] for start in self._starts]
        self._concluded = list({number for it, number in self._named if it.place == "conclusion" and it.opens})
        self._drugs = sorted(drug.start for drug in reading.drugs)
        self._problem_starts = [found.start() for found in _NEXT_PROBLEM.finditer(self.note.plain)]

    def condition_of(self, care: Candidate, among: int) -> int | None:
        """The place of its condition among the first `among`, or None where the note leaves that open."""
        votes: dict[int, float] = defaultdict(float)
        codes = self._likely_uses(care)
        for occurrence in care.kin:
            for number, vote in chain(self._said(occurrence), self._headed(occurrence, codes)):
                votes[number] = BARRED if BARRED in (vote, votes[number]) else max(votes[number], vote)
        sites = care.meaning - _no_site(self.vocabulary) if care.kind != "drug" else frozenset()
        for number, condition in enumerate(self.conditions):
            if condition.concept.startswith(codes):
                votes[number] += USUAL_ONCE if condition.standing == "past" and care.standing == "taking" else USUAL
            if sites & condition.meaning:
                votes[number] += SAME_SITE
        backed = (number for number, vote in votes.items() if vote > 0 and number < among)
        return min(backed, key=lambda number: (-votes[number], number), default=None)

    def _likely_uses(self, care: Candidate) -> tuple[str, ...]:
        """Its usual uses, unless the note gives another, as in "amitriptyline for sleep"."""
        if care.kind == "drug" and any(map(self._has_other_aim, care.kin)):
            return ()
        if self._only_prevents_clots(care):
            return ()
        if care.concept in self.cues["unlike its class"]:
            return _uses(self.vocabulary.lists).get(care.concept, ())
        return usual_uses(care, self.vocabulary)

    def _only_prevents_clots(self, care: Candidate) -> bool:
        """Whether it is a heparin in the small dose that most patients of a ward get."""
        if care.kind != "drug" or "heparin anticoagulant" not in self.vocabulary.drugs.classes(care.concept):
            return False
        for occurrence in care.kin:
            first, stop = self.note.token(occurrence.phrase.start), self.note.token(occurrence.phrase.end)
            opening, closing = self.note.sentence_around(first)
            around = self.note.words[max(opening, first - _BESIDE) : min(stop + _BESIDE, closing)]
            if not self.cues["preventing"].isdisjoint(around):
                return True
            if care.concept == "enoxaparin" and self.note.words[stop : stop + 1] in (["30"], ["40"]):
                return True
            if care.concept == "heparin" and not _UNDER_THE_SKIN.isdisjoint(around):
                return True
        return False

    def _has_other_aim(self, drug: Occurrence) -> bool:
        stop = self.note.token(drug.phrase.end)
        closing = self.note.sentence_around(self.note.token(drug.phrase.start))[1]
        after = self.note.words[stop : min(stop + _FURTHEST, closing)]
        order = takewhile(lambda word: word not in (",", ";", "and"), after)
        return any(word == "for" and aim in self.cues["other aim"] for word, aim in pairwise(order))

    def _said(self, care: Occurrence) -> Iterator[tuple[int, float]]:
        """What its sentence says of the conditions on each side of it."""
        after = bisect_left(self._starts, care.phrase.end)
        for later, number in self._named[after : after + 1]:
            yield number, self._vote_for_later(care, later)
        for earlier, number in self._named[max(0, after - 1) : after]:
            yield number, self._vote_for_earlier(care, earlier)

    def _headed(self, care: Occurrence, codes: tuple[str, ...]) -> Iterator[tuple[int, float]]:
        """The problem that it stands under. A drug there may as well be the cause, so it needs more to go on."""
        is_drug, after = care.phrase.kind == "drug", bisect_left(self._starts, care.phrase.end)
        if is_drug and not codes and self._verb(care) != "starting":
            return
        for earlier, number in reversed(self._named[max(0, after - _MOST_EARLIER) : after]):
            if earlier.opens and earlier.place in _ARGUED and self._same_problem(earlier, care):
                if not (is_drug and codes) or self.conditions[number].concept.startswith(codes):
                    yield number, HEADED if earlier.heads else NEAR
                if earlier.heads:
                    break
        if care.place == "plan" and len(self._concluded) == 1 and not is_drug:
            yield self._concluded[0], NEAR
        if care.in_title and care.phrase.kind == "procedure" and self.conditions:
            yield 0, NEAR

    def _vote_for_later(self, care: Occurrence, condition: Occurrence) -> float:
        """As in "metoprolol was increased for atrial fibrillation", and "was decreased for bradycardia"."""
        cues, between = self.cues, self._between(care, condition)
        if between is None:
            return 0.0
        link = max((at for at in range(len(between)) if self._is_a_link(between, at)), default=None)
        if link is None:
            return BARRED if self._verb(care) == "curbing" or cues["causing"].intersection(between) else 0.0
        verb = self._verb(care, link)
        if verb == "curbing":
            return BARRED
        if len(between) - link > _BESIDE + 1 or {",", "and", "but"}.intersection(between[link:]):
            return 0.0
        # In "omeprazole and senna for constipation", only the last drug is sure to be meant.
        is_in_a_row = not {",", "and"}.isdisjoint(between[:link])
        if care.phrase.kind == "drug" and is_in_a_row and self._names_a_drug(care, condition):
            return 0.0
        # After a verb that no list knows, "for" may as well give the reason for a cut.
        is_a_purpose = between[link] not in cues["reason"] and cues["auxiliary"].isdisjoint(between[:link])
        return SAID if verb or is_a_purpose or care.phrase.kind == "test" else 0.0

    def _names_a_drug(self, care: Occurrence, condition: Occurrence) -> bool:
        """Whether another drug stands between the two."""
        return bisect_left(self._drugs, care.phrase.end) < bisect_left(self._drugs, condition.phrase.start)

    def _is_a_link(self, words: list[str], at: int) -> bool:
        """In "given to reduce swelling", what is reduced is the condition."""
        if words[at] in self.cues["curbing"]:
            return words[at - 1 : at] == ["to"] and "due" not in words
        return words[at] in self.cues["purpose"] or words[at] in self.cues["reason"]

    def _vote_for_earlier(self, care: Occurrence, condition: Occurrence) -> float:
        """As in "pneumonia, treated with ceftriaxone", and "a rash from ceftriaxone"."""
        cues, between = self.cues, self._between(condition, care)
        if between is None:
            return 0.0
        if cues["causing"].intersection(between[-_BESIDE:]) and cues["remedy"].isdisjoint(between[-2:]):
            return BARRED if care.phrase.kind != "test" else 0.0
        if self._verb(care) == "curbing" or cues["curbing"].intersection(between):
            return 0.0
        first = self.note.token(condition.phrase.start)
        is_purpose = "for" in self.note.words[max(0, first - 2) : first] and self._verb(care) == "starting"
        if cues["remedy"].intersection(between) or is_purpose:
            return SAID
        if cues["beside"].isdisjoint(between):
            return 0.0
        if care.phrase.kind != "drug":
            return SAID
        # "Arthritis on methotrexate" settles which of a drug's usual uses is meant.
        uses = _drug_uses(care.phrase.concept, self.vocabulary)
        return NEAR if len(between) == 1 and condition.phrase.concept.startswith(uses) else 0.0

    def _between(self, first: Occurrence, second: Occurrence) -> list[str] | None:
        """The words that join two things in one clause."""
        start, stop = self.note.token(first.phrase.end), self.note.token(second.phrase.start)
        if first.sentence != second.sentence or stop - start > _FURTHEST:
            return None
        between = self.note.words[start:stop]
        return None if between[:2] == [",", "and"] else between

    def _verb(self, care: Occurrence, reach: int = _BESIDE) -> str | None:
        """Whether the verb in the `reach` words after care, or else just before it, is starting, keeping or curbing."""
        words, first, stop = self.note.words, self.note.token(care.phrase.start), self.note.token(care.phrase.end)
        opening, closing = self.note.sentence_around(first)
        after, before = words[stop : min(stop + reach, closing)], words[max(opening, first - _BESIDE) : first]
        for side in after, before[::-1]:
            clause = set(takewhile(lambda word: word not in _NEW_CLAUSE, side))
            if verb := next((verb for verb in _VERBS if clause & self.cues[verb]), None):
                return None if verb != "curbing" and self.cues["causing"].intersection(before) else verb
        return None

    def _same_problem(self, heading: Occurrence, care: Occurrence) -> bool:
        """Whether both stand in one paragraph, with no other numbered problem between them."""
        reach = _LONGEST_PROBLEM if heading.heads else 0
        problems = self._problem_starts
        return (
            heading.place == care.place
            and care.sentence - heading.sentence <= reach
            and bisect_left(problems, heading.phrase.end) == bisect_left(problems, care.phrase.start)
        )
