"""Which of the vocabulary's names stand for medicines where a note has them.

A sure name does, unless it is a level, a surname or a rinse. A doubtful one, such as "iron" or "ASA", needs a dose, a
form, a list of medications, a cue, or a sure drug beside it.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

from clin_assets.clinical.drugs import IN_CONTEXT, MISSPELLED, SURE, Drug, Drugs, clues, drug_score
from clin_assets.clinical.medications.cues import DrugSentence
from clin_assets.clinical.note import Note
from clin_assets.clinical.numbered import numbered
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import phrase_key

_PANEL_ROW = re.compile(
    r"""[A-Za-z/ ]{0,20} (?:-{2,40}|[ \t:]{1,40}) [ \t]{0,40}  # the rest of the name, and the leader
        (?:[<=>]{0,2} [ \t]? [\d./]{1,12} [ \t]{1,40})?        # the inhibitory concentration
        \(? [SIR] \)? [ \t]{0,2} (?:[\n,;\t ]|\.(?!\w)|\Z) (?![a-z])""",
    re.VERBOSE,
)
_LEVEL = re.compile(r"\d\d?(\.\d)?")
_LONGEST_DOSE = 12
"""The most words that a dose puts between two drugs of a row."""
_HIGHEST_GRADE = 6
"""A higher number after "ASA" is a dose, and no anesthetist's grade."""
_ROW_JOINERS = (",", "and", "/", "+", "or", "with", "plus", "&")


def candidates(note: Note, drugs: Drugs) -> Iterator[Drug]:
    for drug in drugs.scan(note.tokens.lower):
        if note.in_heading[drug.first]:
            continue
        last = drug.stop - 1
        is_mineral = last > drug.first and note.words[last] in drugs.words["mineral"]
        if is_mineral and _opens_line(note, last) and note.tokens.written[last].istitle():
            # A mineral that opens a line is no salt of the drug on the line above.
            yield drug._replace(stop=last)
            minerals = drugs.scan(numbered(note.words[last : drug.stop]))
            yield from (one._replace(first=last, stop=drug.stop) for one in minerals)
        else:
            yield drug


def is_panel_row(note: Note, drug: Drug, drugs: Drugs) -> bool:
    """Whether a name is a row of an antibiogram, such as "AMPICILLIN------ =>32 R"."""
    is_antimicrobial = "antimicrobial" in drugs.classes(drug.ingredients[0])
    return is_antimicrobial and bool(_PANEL_ROW.match(note.plain, note.ends[drug.stop - 1]))


def scored(
    note: Note, sentence: DrugSentence, first: int, found: Sequence[Drug], drugs: Drugs
) -> list[tuple[Drug, float]]:
    """The medicines among the candidates of a sentence that opens at `first`, with their scores."""
    names = [_Name(note, sentence, first, drug, drugs) for drug in found]
    names = [name for name in names if not name.is_ruled_out()]
    scores = {name: name.score() for name in names}
    pairs = list(pairwise(names))
    for sure, other in [*pairs, *((right, left) for left, right in reversed(pairs))]:
        if scores[sure] and not scores[other] and other.is_in_row_with(sure):
            scores[other] = IN_CONTEXT
    return [(name.drug, score) for name, score in scores.items() if score]


@cache
def _names(lists: Lists, kind: str) -> frozenset[str]:
    return frozenset(map(phrase_key, lists.words("drug_words")[kind]))


def _opens_line(note: Note, token: int) -> bool:
    return "\n" in note.space_before(token)


class _Name:
    """A candidate, and the words around it."""

    def __init__(self, note: Note, sentence: DrugSentence, first: int, drug: Drug, drugs: Drugs) -> None:
        self.drug, self._note, self._sentence, self._drugs, self._known = drug, note, sentence, drugs, drugs.words
        self._span = drug.first - first, drug.stop - first
        self._clues = clues(note, drug.first, drug.stop)
        self._section = note.section(note.starts[drug.first])
        self._written = " ".join(note.words[drug.first : drug.stop])
        self._before = ["", "", *sentence.words[max(self._span[0] - 2, 0) : self._span[0]]][-2:]
        self._after = [*sentence.words[self._span[1] : self._span[1] + 4], ".", ".", ".", "."][:4]
        self._is_induced = "induced" in self._after[:2] and self._after[0] in ("-", "induced")

    def _is(self, kind: str) -> bool:
        return self._written in _names(self._note.lists, kind)

    def is_ruled_out(self) -> bool:
        if is_panel_row(self._note, self.drug, self._drugs):
            return False
        if self._is_induced:
            return self.drug.trust < SURE
        title = self._before[0] if self._before[1] == "." else self._before[1]
        if title in ("dr", "mr", "mrs") or self._is_result():
            return True
        if self.drug.ingredients[0] in self._known["rinse"]:
            return not self._known["rinsing"].isdisjoint(self._sentence.words)
        # "2 INH" and "an amp of" are doses, and "ASA class III" is a grade.
        is_grade = self._after[0] in self._known["grade"] and not self._clues.dose
        return self._is("shorthand") and (self._follows_amount() or is_grade or self._after[0] == "of")

    def _follows_amount(self) -> bool:
        """The number that ends "C2D1" is none."""
        first = self.drug.first
        is_cycle_or_day = self._before[0] in ("c", "d", "#", "cycle", "day")
        return self._before[1][:1].isdigit() and not is_cycle_or_day and not _opens_line(self._note, first)

    def _is_result(self) -> bool:
        if self._clues.dose:
            is_measurable = self._is("analyte") or self._is("substance")
            return is_measurable and not self._known["per volume"].isdisjoint(self._after[2:])
        is_number = self._after[0][0].isdigit() and (self._after[1] in (",", ".", "(", "and") or "." in self._after[0])
        is_screen = not self._sentence.cues and not self._known["screen"].isdisjoint(self._sentence.words)
        return self._clues.measured or is_screen or (is_number and (self._section == "results" or self._is_level()))

    def _is_level(self) -> bool:
        """Whether the number after a name is likelier a level than a dose, as in "phenytoin 14.2 on admission"."""
        is_monitored = self.drug.ingredients[0] in self._known["monitored"] and bool(_LEVEL.fullmatch(self._after[0]))
        is_ordered = (
            self._section.endswith("medications") or self._clues.giving or self._after[1] in self._known["form"]
        )
        return is_monitored and not is_ordered

    def score(self) -> float:
        score = drug_score(self.drug.trust, self._clues)
        if self.drug.trust >= SURE or self._clues.dose or self._is_entry():
            return score or IN_CONTEXT
        if self._is("substance"):
            return IN_CONTEXT if self._clues.form and self._after[0] in self._known["delivery"] else 0.0
        is_listed_word = self._is("shorthand") or self._is("analyte")
        has_form = self._clues.form or (is_listed_word and self._after[0] in self._known["regimen"])
        return IN_CONTEXT if has_form or (self._can_be_vouched_for() and self._is_handled_as_drug()) else 0.0

    def is_in_row_with(self, sure: "_Name") -> bool:
        left, right = sorted((self.drug, sure.drug))
        between = self._note.words[left.stop : right.first]
        longest = _LONGEST_DOSE if sure._clues.dose and left is sure.drug else 2
        return 0 < len(between) <= longest and between[-1] in _ROW_JOINERS and self._can_be_vouched_for()

    def _is_entry(self) -> bool:
        """Whether the name opens an entry in a list of medications."""
        is_listed = self._clues.listed or (self._section.endswith("medications") and self._before[1] in _ROW_JOINERS)
        return is_listed and not self._follows_amount() and self._after[0] not in ("was", "is", "of")

    def _can_be_vouched_for(self) -> bool:
        """Whether the name is a known medicine's, and a thing in itself, unlike "iron studies" and "potassium 4.1"."""
        if self._is("substance") or not self._drugs.classes(self.drug.ingredients[0]):
            return False
        is_linked = self._after[0] in ("of", "was", "is", ":")
        if self._after[0][0].isdigit() or (is_linked and self._after[1][0].isdigit()):
            return not self._is("analyte")
        is_closed = self._after[0] in (";", "x") or self._sentence.has(self._after[:1], "closer", "auxiliary", "joiner")
        return is_closed or self.drug.trust == MISSPELLED

    def _is_handled_as_drug(self) -> bool:
        if self._before[0][:1].isdigit() and self._before[1] in self._known["unit"] | {"l", "cc"}:
            return True  # "1 g CTX"
        if self._after[0] == "for" and not self._before[1].isalpha():
            return True  # "magnesium for seizure prophylaxis"
        if self._is("shorthand") and self._before[1] == "with" and self._before[0].endswith("ed"):
            return True  # "terminated with adenosine"
        if self._written == "asa" and self._after[0].isdecimal() and float(self._after[0]) > _HIGHEST_GRADE:
            return True
        is_allergy = self._section == "allergies" and not self._is("analyte")
        return is_allergy or self._sentence.is_beside_cue(self._span)
