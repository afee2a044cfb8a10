"""One note of a record: where it has each term, and what it denies.

A page holds the reading's terms, and beside them what each implies: a drug's classes, a code's title and kinds, a
regimen's ingredients. What is asserted of a term, and when, is the reading's to say, and is asked only on demand.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Literal, NamedTuple

from clin_assets.clinical.measures import lower_case
from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.reading import read
from clin_assets.clinical.regimens import find_regimens
from clin_assets.clinical.tense import Tense
from clin_assets.studies.matching.eligibility.thesaurus import GRADES, OPERATIONS, Terms, Thesaurus, drug_term

_PIECE = re.compile(r"\S.{0,999}(?<=\S)(?!\S)|\S{1,1000}", re.S)
"""A sentence, or as much of a run-on one as is worth quoting."""
SYMPTOMS = "R"
"""The chapter of ICD-10-CM."""

_NOTHING_IMPLIED: Terms = frozenset()
_CUE_REACH = 80
_EXAMINATIONS = ("physical_exam", "review_of_systems")
_NON = re.compile(r"\bnon-(?:\w+ )?\Z")
_ONLY_SYMPTOMS = re.compile(r"(?:(?:,| or| and|, or) \w+){0,3} (?:complaints?|symptoms?|sx)\b")
"""To deny "cardiac or respiratory complaints" is to deny no disease."""
_NEXT_DENIAL = re.compile(r"[,;/:]|\b(?:or|and|nor|no|not)\b", re.I)


@dataclass(frozen=True, eq=False)
class Statement:
    """A sentence of the record."""

    quote: str
    day: int


class Spot(NamedTuple):
    """Where a page has a term."""

    start: int
    end: int
    place: int
    """How many terms come before it. What a term implies shares its place."""
    first_phrase: int
    last_phrase: int
    """The phrases in which it may join other terms to make a finding."""
    mention: Mention | None
    """The drug, or the condition, that it stands for or lies in."""
    implied: Terms
    """If the term is only implied, all the terms that are implied with it."""
    is_treatment: bool


class Occurrence(NamedTuple):
    statement: Statement
    offset: int
    """In characters from the start of the statement."""
    spot: Spot
    assertion: str
    tense: Tense


class Denial(NamedTuple):
    terms: Terms
    statement: Statement
    span: str
    """`life` for "never had", `moment` for "none today", and otherwise `unsaid`."""
    of_a_disease: bool = False
    """As against a symptom or a drug, which come and go."""
    is_coded: bool = False
    """Whether it is of any condition or symptom, unlike "no children"."""


class Page:
    def __init__(self, text: str, day: int, thesaurus: Thesaurus) -> None:
        # An accent is read the same however it is encoded, and quoted as it was written.
        self.reading = read(unicodedata.normalize("NFC", text), thesaurus.vocabulary)
        self.note, self.day, self.thesaurus = self.reading.note, day, thesaurus
        self.lower = lower_case(self.note.text)
        self.spans = [piece.span() for span in self.note.sentences for piece in _PIECE.finditer(self.note.text, *span)]
        self._starts = [start for start, _ in self.spans]
        form: Literal["NFC", "NFD"] = "NFC" if self.note.text == text else "NFD"
        self.statements = [Statement(unicodedata.normalize(form, self.note.text[a:b]), day) for a, b in self.spans]
        self.spots: dict[str, list[Spot]] = defaultdict(list)
        self.written = self._written()
        """The terms that the note spells out, in order."""
        self._written_starts = [spot.start for _, spot in self.written]
        self._imply()

    def sentence(self, offset: int) -> int:
        return max(bisect_right(self._starts, offset) - 1, 0)

    def statement(self, offset: int) -> Statement:
        return self.statements[self.sentence(offset)]

    def says(self, cue: str) -> Statement | None:
        """The first sentence with a phrase of this head of `findings.txt`, said of the patient."""
        for found in self.thesaurus.cues[cue].finditer(self.lower):
            if self.note.assertion(found.start(), found.start() + 1) not in ("family", "hypothetical"):
                return self.statement(found.start())
        return None

    def assertion(self, spot: Spot) -> str:
        if spot.mention and (spot.implied or spot.mention.assertion != "present"):
            return spot.mention.assertion
        return self.note.assertion(spot.start, spot.end)

    def occurrence(self, spot: Spot) -> Occurrence:
        number, mention = self.sentence(spot.start), spot.mention
        assertion, tense = self.assertion(spot), self.note.tense(spot.start, spot.end)
        if mention and mention.kind == "medication":
            tense = self.tense_of(mention)
        elif spot.is_treatment:
            tense = self._begun(spot.start, spot.end, tense)
        elif mention and tense == Tense.PLANNED and not str(mention.code).startswith("Z"):
            # In "will start insulin for diabetes", the diabetes is no plan.
            tense = Tense.UNSAID
        return Occurrence(self.statements[number], spot.start - self._starts[number], spot, assertion, tense)

    def tense_of(self, drug: Mention) -> Tense:
        """A drug that is prescribed counts as taken in a medication list, but a trial asks whether it has been had."""
        token, words = self.note.token(drug.start), self.thesaurus.words
        before = self.note.words[max(token - 3, self.note.sentence_around(token)[0]) : token]
        tense = self._begun(drug.start, drug.end, self.note.tense(drug.start, drug.end))
        if drug.time == "past" and tense != Tense.PLANNED:
            return Tense.CURED
        if not words["goes on"].isdisjoint(before) and (tense != Tense.PLANNED or "on" not in before):
            return Tense.HISTORY if not words["went on"].isdisjoint(before) else Tense.NOW
        if drug.time == "planned" or tense == Tense.PLANNED:
            return Tense.PLANNED
        if tense == Tense.HISTORY and not words["ended"].isdisjoint(self.note.words[max(token - 6, 0) : token]):
            return tense
        if tense == Tense.NOW or drug.section.endswith("medications"):
            return Tense.NOW
        return Tense.HISTORY if drug.start in self._only_given else Tense.UNSAID

    def _begun(self, start: int, end: int, tense: Tense) -> Tense:
        """To take a plan for a treatment would bar the patient wrongly, so the nearest word on either decides."""
        first, last = self.spans[self.sentence(start)]
        cues = self.thesaurus.begun
        before = list(cues.finditer(self.lower, max(first, start - _CUE_REACH), start))
        after = cues.search(re.split(r";|, (?:and|will|then)\b| and | then ", self.lower[end:last])[0][:_CUE_REACH])
        if after and after.lastgroup == "unbegun":
            return Tense.PLANNED
        cue = before[-1] if before else after
        if not cue:
            return Tense.PLANNED if tense == Tense.UNSAID and self.note.section(start) == "plan" else tense
        if cue.lastgroup == "ongoing":
            return Tense.NOW
        if cue.lastgroup != "done" and (before or tense == Tense.UNSAID):
            return Tense.PLANNED if tense in (Tense.UNSAID, Tense.NOW, Tense.PLANNED) else tense
        has_ended = before and cue[0] in self.thesaurus.words["ended"] and tense == Tense.UNSAID
        return Tense.HISTORY if has_ended or (tense == Tense.PLANNED and before) else tense

    @cached_property
    def _only_given(self) -> set[int]:
        """Where the drugs stand that were given once, or as part of a cancer regimen."""
        given = {medication.name for medication in self.reading.medications if medication.status == "given"}
        return {found.start for found in self.drugs if found.name in given or "antineoplastic" in found.wider}

    def _written(self) -> list[tuple[str, Spot]]:
        terms, words, known = self.reading.terms, self.note.words, self.thesaurus.words
        firsts, kept = terms.first.tolist(), []
        for term, first, last in self.thesaurus.fold(terms.numbered):
            token = firsts[first]
            word = words[token]
            if word in known["misleading"]:
                continue
            is_count = term in GRADES and not terms.abbreviated[first]
            if is_count and known["graded"].isdisjoint(words[max(token - 1, 0) : token + 1]):
                continue
            spreads = word == "radiation" and not known["radiates"].isdisjoint(words[max(token - 12, 0) : token])
            is_another_smoke = word.startswith("smok") and known["not tobacco"] & set(words[token : token + 2])
            if not (spreads and last == first) and not is_another_smoke:
                kept.append((term, first, *terms.span(first, last)))
        covering = {start: found for found in self.reading.conditions for start in range(found.start, found.end)}
        operative = terms.operative.tolist()
        written, place = [], 0
        for (term, slot, start, end), (first, last) in zip(kept, self._phrases(kept), strict=True):
            is_treatment = term in self.thesaurus.courses or operative[slot] or term.endswith(OPERATIONS)
            spot = Spot(start, end, place, first, last, covering.get(start), _NOTHING_IMPLIED, is_treatment)
            self.spots[term].append(spot)
            if term not in self.thesaurus.empty:
                written.append((term, spot))
                place += 1
        return written

    def _phrases(self, kept: list[tuple[str, int, int, int]]) -> list[tuple[int, int]]:
        """Commas, "and" and "with" part one finding from the next, but "liver and bone metastases" shares its noun."""
        terms, words, parting = self.reading.terms, self.note.words, self.thesaurus.words["parting"]
        firsts, phrase, numbers, number, done = terms.first.tolist(), terms.phrase, [], 0, 0
        cancer, metastasis = self.thesaurus.of("cancer"), self.thesaurus.of("metastasis")
        for place, (term, slot, _, _) in enumerate(kept):
            earlier, earlier_slot = kept[place - 1][:2]
            # "Radiation for melanoma" is one finding.
            partings = parting - {"for"} if earlier in self.thesaurus.courses else parting
            parted = phrase[slot] != phrase[earlier_slot] or not partings.isdisjoint(words[done : firsts[slot]])
            number += parted or (term in metastasis and cancer <= self.thesaurus.wider(frozenset({earlier})))
            numbers.append(number)
            done = firsts[slot]
        vague = self.thesaurus.modifiers | self.thesaurus.empty
        with_noun = sorted({number for number, (term, *_) in zip(numbers, kept, strict=True) if term not in vague})
        reaches = {}
        for number in set(numbers):
            before, after = bisect_right(with_noun, number) - 1, bisect_left(with_noun, number)
            first = with_noun[before] if before >= 0 else 0
            reaches[number] = first, with_noun[after] if after < len(with_noun) else number
        return [reaches[number] for number in numbers]

    def _imply(self) -> None:
        thesaurus = self.thesaurus
        for first, stop, implied in thesaurus.kinds.find([term for term, _ in self.written]):
            opening, closing = self.written[first][1], self.written[stop - 1][1]
            if opening.last_phrase >= closing.first_phrase:
                self._add(implied, opening.start, closing.end, closing.mention)
        for found in self.reading.conditions:
            for implied in thesaurus.of_code(str(found.code)) if found.system == "icd10cm" else ():
                self._add(implied, found.start, found.end, found)
        local = {one.name for one in self.reading.medications if one.route in thesaurus.words["local route"]}
        for found in self.drugs:
            terms = thesaurus.of_drug(found.name)
            if found.name in local:
                terms -= {drug_term("systemic corticosteroid"), drug_term("immunosuppressant")}
            self._add(terms, found.start, found.end, found)

    @cached_property
    def drugs(self) -> list[Mention]:
        """Ingredients, those of regimens among them, and classes that are named, such as "chemotherapy"."""
        note, drugs = self.note, self.thesaurus.vocabulary.drugs
        found = list(self.reading.drugs)
        taken = {mention.start for mention in found}
        for first, stop, name in drugs.find_classes(note.tokens.written, note.tokens.lower):
            start, end = note.starts[first], note.ends[stop - 1]
            if start not in taken and not note.in_heading[first]:
                assertion = note.assertion(start, end, drug=True)
                found.append(Mention.at(note, start, end, "medication", None, None, name, assertion, 1.0))
        if self.has_cancer or re.search(r"\b(?:cycles?|chemo\w*)\b", self.lower):
            found += find_regimens(note, drugs)
        return [drug for drug in found if not self.thesaurus.cues["not a drug"].match(self.lower, drug.end + 1)]

    @property
    def has_cancer(self) -> bool:
        return not self.spots.keys().isdisjoint(self.thesaurus.of("cancer neoplasm metastasis"))

    def _add(self, terms: Terms, start: int, end: int, mention: Mention | None) -> None:
        inside = self.written[bisect_left(self._written_starts, start) : bisect_left(self._written_starts, end)]
        near = inside or self.written[max(bisect_left(self._written_starts, start) - 1, 0) :][:1]
        if near:
            phrases = near[-1][1].first_phrase, near[-1][1].last_phrase
            spot = Spot(
                start, end, near[-1][1].place, *phrases, mention, terms, not self.thesaurus.courses.isdisjoint(terms)
            )
            for term in terms:
                self.spots[term].append(spot)

    @cached_property
    def denials(self) -> list[Denial]:
        """The items of "no fever, chills or chest pain", but for those too vague to rule anything out."""
        drugs = [found for found in self.drugs if found.assertion == "absent" and not self._is_besides(found.start)]
        denials = [self._denial({drug_term(found.name)}, found.start, found.end) for found in drugs]
        for number, terms in groupby(self.written, lambda written: self.sentence(written[1].start)):
            for phrase, start, end in self._denied_phrases(list(terms), self._starts[number]):
                if phrase <= self.thesaurus.modifiers and _ONLY_SYMPTOMS.match(self.lower, end):
                    continue
                if phrase - self.thesaurus.general or phrase == self.thesaurus.of("medication"):
                    denials.append(self._denial(phrase, start, end))
        for cue, finding, span in ("never smoked", "smoking", "life"), ("not pregnant", "pregnancy", "moment"):
            denials += [Denial(self.thesaurus.of(finding), said, span) for said in filter(None, [self.says(cue)])]
        if untreated := self.says("untreated"):
            ways = ["systemic therapy", *([] if "systemic" in untreated.quote else ["therapy", "radiation"])]
            phrases = [frozenset({drug_term("antineoplastic")}), *map(self.thesaurus.of, ways)]
            denials += (Denial(phrase, untreated, "life") for phrase in phrases)
        return denials

    def _denied_phrases(self, terms: list[tuple[str, Spot]], opening: int) -> Iterator[tuple[set[str], int, int]]:
        phrases: list[tuple[set[str], int, int]] = []
        seen: set[str] = set()
        for term, spot in terms:
            if self.assertion(spot) != "absent" or self._follows_non(spot):
                seen.add(term)
            elif phrases and not _NEXT_DENIAL.search(self.note.text, phrases[-1][2], max(spot.start, phrases[-1][2])):
                phrases[-1] = phrases[-1][0] | {term}, phrases[-1][1], spot.end
            else:
                # "Brain MRI: no metastases" says nothing of the liver.
                looked = seen & self.thesaurus.looked_at or ":" in self.note.text[opening : spot.start]
                phrases.append(({term, *(seen & self.thesaurus.sites if looked else ())}, spot.start, spot.end))
        return iter(phrases)

    def _is_besides(self, start: int) -> bool:
        """Whoever has "no other antibiotic" has one."""
        return self.lower.endswith(("other ", "additional ", "further "), 0, start)

    def _follows_non(self, spot: Spot) -> bool:
        """Whether it lies in a name such as "non-obstructive coronary disease", which denies no disease."""
        start = spot.mention.start if spot.mention else spot.start
        prefix = _NON.search(self.lower, max(start - _CUE_REACH, 0), start)
        return prefix is not None and prefix.start() + len("non-") < spot.start

    def _denial(self, terms: set[str], start: int, end: int) -> Denial:
        number, cues = self.sentence(start), self.thesaurus.cues
        first, last = self.spans[number]
        clause = re.split(r";| but ", self.lower[first:end])[-1] + re.split(r"[;,]| but ", self.lower[end:last])[0]
        for_now = cues["momentary"].search(clause) or re.search(r"\b(?:in|for) the (?:last|past)\b", clause)
        codes = [str(found.code) for found in self.reading.conditions if found.start < end and start < found.end]
        denial = Denial(frozenset(terms), self.statements[number], "unsaid", is_coded=bool(codes))
        if cues["lifelong"].search(clause) and not for_now:
            return denial._replace(span="life")
        if for_now or self.note.section(start) in _EXAMINATIONS:
            return denial._replace(span="moment")
        return denial._replace(of_a_disease=any(not code.startswith(SYMPTOMS) for code in codes))
