"""A note, read once: its words, sentences and sections, and what it asserts of each word."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

import numpy as np

from clin_assets.clinical.assertion import ASSERTIONS, assertion_name
from clin_assets.clinical.forms import denied_by_signs
from clin_assets.clinical.scopes import Scope, Sentence
from clin_assets.clinical.sections import Section, find_sections
from clin_assets.clinical.sentences import ITEM, LABEL, find_sentences
from clin_assets.clinical.tense import Tense, find_tenses
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import tokenize

_GOVERNING = {
    "family_history": "family",
    "allergies": "allergy",
    "warnings": "hypothetical",
    "immunizations": "indication",
}
_LINE_BREAKS = re.compile(r"\r(?!\n)|[\v\f\x1c-\x1e\x85\u2028\u2029]")
_OTHER_SPACES = re.compile(r"[^\S\n\t ]")
_LONGEST_ITEM = 12
_TENSES = tuple(Tense)


class Note:
    """The arrays have one element a token."""

    def __init__(self, text: str, lists: Lists) -> None:
        self.text, self.lists = text, lists
        self.plain = text = _OTHER_SPACES.sub(" ", _LINE_BREAKS.sub("\n", text))
        """The text, letter for letter, with one kind of line break and one of space."""
        self.tokens = tokenize(text)
        _, self.words, self.starts, self.ends = self.tokens
        self.sections = find_sections(text, lists)
        self._section_starts = [section.start for section in self.sections]
        self.in_heading = np.zeros(len(self.words), bool)
        """Whether a token is part of a heading, or numbers an item of a list."""
        self.opens_clause = np.zeros(len(self.words), bool)
        self.onward = np.zeros(len(self.words), np.int8)
        """The place in `ASSERTIONS` of what earlier cues say of a token."""
        self.backward = np.zeros(len(self.words), np.int8)
        """The same, for later cues."""
        self.tenses = np.zeros(len(self.words), np.int8)

        firsts = {self.token(start) for start, _ in find_sentences(text, lists)}
        for section in self.sections:
            self.in_heading[self.token(section.start) : self.token(section.body)] = True
            firsts |= {self.token(section.start), self.token(section.body)}
        self._bounds = sorted(firsts | {0, len(self.words)})
        self.sentence = np.repeat(np.arange(len(self._bounds) - 1), np.diff(self._bounds))
        for number in range(len(self._bounds) - 1):
            self._read_sentence(number)
        for section in self.sections:
            if section.name.startswith("past_"):
                marks = self.tenses[self.token(section.body) : self.token(section.end)]
                np.maximum(marks, Tense.HISTORY, out=marks)
            if section.name == "chief_complaint" and section.heading.startswith("indication"):
                self._mark(Scope("hypothetical", self._end_of_consent(section), self.token(section.end), onward=True))
            if section.name in _GOVERNING:
                for first, stop in self._governed(section):
                    self._mark(Scope(_GOVERNING[section.name], first, stop, onward=True))
        for start, end in denied_by_signs(text, lists.words("cue_context")["task"]):
            self._mark(Scope("absent", self.token(start), bisect_left(self.starts, end), onward=True))

    @property
    def sentences(self) -> list[tuple[int, int]]:
        """The start and end of each sentence. A heading is a sentence of its own."""
        return [(self.starts[first], self.ends[stop - 1]) for first, stop in self._sentences(0, len(self.words))]

    def sentence_around(self, token: int) -> tuple[int, int]:
        """The first token of the sentence that holds this one, and the token after its last."""
        number = bisect_right(self._bounds, token)
        return self._bounds[number - 1], self._bounds[number]

    def token(self, offset: int) -> int:
        """The token at `offset`, or else the next."""
        return bisect_right(self.ends, offset)

    def section_at(self, offset: int) -> Section:
        return self.sections[bisect_right(self._section_starts, offset) - 1]

    def section(self, offset: int) -> str:
        return self.section_at(offset).name

    def assertion(self, start: int, end: int, *, drug: bool = False) -> str:
        """What the note says of `text[start:end]`: present, absent, possible, hypothetical, family or allergy."""
        first, last = self.token(start), bisect_left(self.starts, end) - 1
        if first > last:
            return "present"
        # A cue inside the span, as in "migraine without aura", is part of its name.
        assertion = assertion_name(max(self.onward[first], self.backward[last]), drug=drug)
        is_option = drug and assertion == "present" and self.tenses[first] == Tense.DISCUSSED
        return "hypothetical" if is_option else assertion

    def tense(self, start: int, end: int) -> Tense:
        first = self.token(start)
        return _TENSES[max(self.tenses[first : max(bisect_left(self.starts, end), first + 1)].tolist(), default=0)]

    def time(self, start: int, end: int) -> str:
        """Whether `text[start:end]` is current, past or planned, for a thing that can end."""
        tense = self.tense(start, end)
        if tense in (Tense.UNSAID, Tense.DISCUSSED, Tense.NOW):
            return "current"
        return "planned" if tense == Tense.PLANNED else "past"

    def _sentences(self, first: int, stop: int) -> Iterator[tuple[int, int]]:
        for number in range(bisect_left(self._bounds, first), bisect_left(self._bounds, stop)):
            yield self._bounds[number], self._bounds[number + 1]

    def _mark(self, scope: Scope, offset: int = 0) -> None:
        marks = (self.onward if scope.onward else self.backward)[offset + scope.first : offset + scope.stop]
        np.maximum(marks, ASSERTIONS.index(scope.assertion), out=marks)

    def _read_sentence(self, number: int) -> None:
        first, stop = self._bounds[number : number + 2]
        self.opens_clause[first] = True
        if self.in_heading[first]:
            return
        words = self.words[first:stop]
        self.in_heading[first] = words[0].isdigit() and words[1:2] in (["."], [")"])
        for stretch in find_tenses(words, self.lists):
            marks = self.tenses[first + stretch.first : first + stretch.stop]
            np.maximum(marks, stretch.tense, out=marks)
        sentence = Sentence(words, self.lists)
        for cue in sentence.cues:
            self.opens_clause[first + cue.first] |= "stop" in cue.roles
        for scope in sentence.scopes():
            self._mark(scope, first)
            if scope.onward and ":" in words[-2:] and words[-1] in ":," and scope.stop >= len(words) - 2:
                self._mark(scope._replace(first=stop, stop=self._end_of_list(stop)))

    def _end_of_list(self, first: int) -> int:
        """Where the items under a line such as "Denies:" end."""
        end, bulleted = first, False
        for start, stop in self._sentences(first, len(self.words)):
            listed = ITEM.match(self.plain, self.starts[start])
            gap = self.plain[self.ends[start - 1] : self.starts[start]]
            # A list without bullets has short lines with no stops, and no blank line.
            is_line = (
                gap.count("\n") == 1 and stop - start < _LONGEST_ITEM and not {".", ":"} & set(self.words[start:stop])
            )
            if self.words[stop - 1] == ":" or not (listed or start == first or (is_line and not bulleted)):
                break
            bulleted = bool(listed)
            end = stop
        return end

    def _end_of_consent(self, section: Section) -> int:
        """The token after the sentence in which a surgeon begins to tell of risks, or else after the section."""
        consent = self.lists.words("cue_context")["consent"]
        for first, stop in self._sentences(self.token(section.body), self.token(section.end)):
            if "risks" in self.words[first:stop] and not consent.isdisjoint(self.words[first:stop]):
                return stop
        return self.token(section.end)

    def _governed(self, section: Section) -> Iterator[tuple[int, int]]:
        """The sentences that a heading such as family history or allergies speaks for.

        A writer often goes on to other matters without a heading that we know, and those must not be lost.
        """
        body = self.token(section.body)
        of_relative = False
        for first, stop in self._sentences(body, self.token(section.end)):
            words = set(self.words[first:stop])
            names_relative = bool(words & self.lists.words("cues")["relative"])
            if first > body and not names_relative:
                gap = self.plain[self.ends[first - 1] : self.starts[first]]
                # Under a heading on its own line, with another to come, a blank line only parts the entries.
                ends_at_gap = (
                    self._is_inline(section)
                    or section == self.sections[-1]
                    or section.name in ("allergies", "immunizations")
                )
                if (
                    gap.count("\n") > 1 and (ends_at_gap or self.tokens.written[first].isupper())
                ) or words & self.lists.words("cue_context")["patient"]:
                    return
                if not ITEM.match(self.plain, self.starts[first]) and self._moves_on(section, first, stop, of_relative):
                    return
            of_relative |= names_relative
            yield first, stop

    def _is_inline(self, section: Section) -> bool:
        return "\n" not in self.plain[section.body : self.starts[self.token(section.body)]]

    def _moves_on(self, section: Section, first: int, stop: int, of_relative: bool) -> bool:
        inline = self._is_inline(section)
        new_line = "\n" in self.plain[self.ends[first - 1] : self.starts[first]]
        if self.words[first] in ("he", "she"):
            return not of_relative or new_line
        if section.name == "warnings":
            return stop - first > _LONGEST_ITEM or bool(LABEL.match(self.plain, self.starts[first]))
        if section.name in ("allergies", "immunizations"):
            return (inline and (new_line or stop - first > 2)) or (self.words[stop - 1] == ":") or stop - first > 8
        return bool(LABEL.match(self.plain, self.starts[first])) or (inline and new_line)
