"""A note, with what it asserts of each word and when that happened.

In "No fever, but gout in 2015", the cue "no" gives a *scope* over "fever" (`scopes.py`), and the year a *stretch* of
time over "gout" (`tense.py`). Headings (`headed.py`) and the signs of a form (`forms.py`) give scopes too. Each token
is then marked with the strongest scope and the strongest stretch that cover it.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from clin_assets.clinical.assertion import ASSERTIONS, Scope, assertion_name
from clin_assets.clinical.forms import denied_by_signs
from clin_assets.clinical.headed import end_of_list, scopes_of_headings
from clin_assets.clinical.layout import Layout
from clin_assets.clinical.scopes import ONLY_ENDING, Sentence, assertion_cues
from clin_assets.clinical.tense import TIMES, Tense, find_tenses
from clin_assets.clinical.wordlists import Lists

_TENSES = tuple(Tense)


class Note(Layout):
    def __init__(self, text: str, lists: Lists) -> None:
        super().__init__(text, lists)
        near = lists.words("cue_context")
        scopes, clauses = [*scopes_of_headings(self)], self.bounds[:-1]
        for first, words, cues in self.cued_sentences(assertion_cues(lists)):
            asserts = False
            for place, _, roles in cues:
                asserts |= not ONLY_ENDING.issuperset(roles)
                if "stop" in roles:
                    clauses.append(first + place)
            if asserts:
                scopes += self._scopes_of(Sentence(words, cues, near), first)
        for start, end in denied_by_signs(self, near["task"]):
            scopes.append(Scope("absent", self.token(start), self._stop(end), onward=True))

        self.opens_clause = np.zeros(len(self.words), bool)
        self.opens_clause[clauses] = True
        self.onward = self._marks((ASSERTIONS.index(it.assertion), it.first, it.stop) for it in scopes if it.onward)
        """The place in `ASSERTIONS` of what earlier cues say of a token."""
        self.backward = self._marks(
            (ASSERTIONS.index(it.assertion), it.first, it.stop) for it in scopes if not it.onward
        )
        """The same, for later cues."""
        self.tenses = self._marks(find_tenses(self))
        self._tense_bytes = self.tenses.tobytes()

    def assertion(self, start: int, end: int, *, drug: bool = False) -> str:
        """What the note says of `text[start:end]`: present, absent, possible, hypothetical, family or allergy."""
        first, last = self.token(start), self._stop(end) - 1
        if first > last:
            return "present"
        # A cue inside the span, as in "migraine without aura", is part of its name.
        assertion = assertion_name(max(self.onward.item(first), self.backward.item(last)), drug=drug)
        is_option = drug and assertion == "present" and self._tense_bytes[first] == Tense.DISCUSSED
        return "hypothetical" if is_option else assertion

    def tense(self, start: int, end: int) -> Tense:
        first = self.token(start)
        marks = self._tense_bytes[first : max(self._stop(end), first + 1)]
        return _TENSES[max(marks)] if marks else Tense.UNSAID

    def time(self, start: int, end: int) -> str:
        """Whether `text[start:end]` is current, past or planned, for a thing that can end."""
        return TIMES[self.tense(start, end)]

    def _stop(self, end: int) -> int:
        """The first token that begins at or after `end`."""
        token = self.token(end)
        return token + (token < len(self.starts) and self.starts[token] < end)

    def _scopes_of(self, sentence: Sentence, first: int) -> Iterator[Scope]:
        """A sentence's scopes among the note's tokens. One such as "Denies:" also reaches over the list below."""
        words = sentence.words
        for assertion, start, stop, onward in sentence.scopes():
            yield Scope(assertion, first + start, first + stop, onward)
            if onward and ":" in words[-2:] and words[-1] in ":," and stop >= len(words) - 2:
                yield Scope(assertion, first + len(words), end_of_list(self, first + len(words)), onward)

    def _marks(self, stretches: Iterable[tuple[int, int, int]]) -> NDArray[np.int8]:
        """For each token, the highest mark among the stretches `mark, first, stop` that cover it."""
        marks = np.zeros(len(self.words), np.int8)
        for mark, first, stop in sorted(stretches):
            marks[first:stop] = mark
        return marks
