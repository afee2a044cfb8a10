"""The clinical phrases of a note in its own words, whether or not the vocabulary has a code for them.

A run is a stretch of words with no mark or common word between them. A mention grows to the run around it, so
"cellulitis" gives "left leg cellulitis". A run with no mention is known by its head, the last word that names a kind of
thing: "lipid panel" is a test and "ureteroplasty" a procedure.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate, compress, count
from typing import NamedTuple

import numpy as np

from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.note import Note
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import places_in

PROBLEMS = ("condition", "symptom")
CARE = ("drug", "procedure", "test")
KINDS = (*PROBLEMS, *CARE, "other")
LONGEST = 7
"""The most words in a phrase."""

_LONGEST_SITE = 3
_LONGEST_WORD = 40
_REMEMBERED_WORDS = 1 << 15
_WORD = re.compile(r"([^\W_]+(?:['’][sStT]\b)?(?:-[^\W_]+(?:['’][sS]\b)?)*|\S)")
_MEASURE = re.compile(r"(?<!covid)-(?:\d{2}|\d\.\d)")
_OF = re.compile(r"\s+of\s+(?:(?:the|his|her|an?)\s+)?", re.IGNORECASE)
_TITLE = re.compile(r"\b(?:Mrs?|Ms|Miss|Dr)\.? $")
_NO_NAME = re.compile(r"[():;]|__|[.\n]\s*[\d\n-]")


class Phrase(NamedTuple):
    start: int
    end: int
    text: str
    kind: str
    """One of `KINDS`. `other` is a run whose head is unknown; see `other_phrases`."""
    assertion: str
    time: str
    concept: str = ""
    """That of the mention which it grew from: a condition's ICD code, or an ingredient."""
    whole: bool = True
    """False for the name inside a longer phrase, as "anemia" is in "severe anemia"."""


class _Run(NamedTuple):
    starts: list[int]
    ends: list[int]
    words: list[str]


class _Words:
    """What each word in lower case is to a phrase."""

    def __init__(self, lists: Lists) -> None:
        self.listed = listed = lists.words("phrases")
        self.clausal = listed["grammar"] | listed["verb"]
        self._breaks = self.clausal | listed["filler"]
        self._heads = {word: kind for kind in ("procedure", "test", "drug", *PROBLEMS) for word in listed[kind]}
        self._endings = {kind: tuple(listed[f"{kind} ending"]) for kind in ("condition", "test", "procedure")}
        self._not_adverbs = tuple(listed["not adverb"])
        self.kind = lru_cache(_REMEMBERED_WORDS)(self._kind)
        self.is_content = lru_cache(_REMEMBERED_WORDS)(self._is_content)

    def _kind(self, word: str) -> str | None:
        if word in self._heads or word in self.listed["false ending"]:
            return self._heads.get(word)
        return next((kind for kind, endings in self._endings.items() if word.endswith(endings)), None)

    def _is_content(self, word: str) -> bool:
        if not word[0].isalpha() or len(word) >= _LONGEST_WORD or word in self._breaks:
            return False
        is_adverb = word.endswith("ly") and not word.endswith(self._not_adverbs)
        return not (is_adverb or _MEASURE.search(word))


_words = cache(_Words)


class _Runs:
    """The runs of `note.text[start:end]`, by number."""

    def __init__(self, note: Note, start: int, end: int) -> None:
        words, pieces = _words(note.lists), _WORD.split(note.text[start:end])
        offsets = list(accumulate(map(len, pieces), initial=start))
        self._starts, self._ends, self._said = offsets[1:-1:2], offsets[2::2], list(map(str.lower, pieces[1::2]))
        is_content = np.fromiter(map(words.is_content, self._said), bool, len(self._said))
        is_content[list(_numbers_in_names(self._said, words))] = True
        first, stop = note.token(start), note.token(end)
        tokens = first + np.searchsorted(note.ends[first:stop], self._starts, "right")
        is_content &= ~note.in_heading[tokens]
        goes_on = is_content[:-1] & is_content[1:] & (np.diff(note.sentence[tokens]) == 0)
        self._firsts = np.flatnonzero(is_content & ~np.append(False, goes_on)).tolist()
        self._lasts = np.flatnonzero(is_content & ~np.append(goes_on, False)).tolist()
        heads = compress(count(), map(words.kind, self._said))
        self.headed = {bisect_right(self._firsts, place) - 1 for place in heads if is_content[place]}

    def __len__(self) -> int:
        return len(self._firsts)

    def __getitem__(self, number: int) -> _Run | None:
        """None for a run too long to be a phrase, or past the last."""
        if number >= len(self) or self._lasts[number] - self._firsts[number] >= LONGEST:
            return None
        places = slice(self._firsts[number], self._lasts[number] + 1)
        return _Run(self._starts[places], self._ends[places], self._said[places])

    def start(self, number: int) -> int:
        return self._starts[self._firsts[number]]

    def touching(self, start: int, end: int) -> range:
        first = bisect_left(self._lasts, bisect_right(self._ends, start))
        return range(first, bisect_left(self._firsts, bisect_left(self._starts, end)))


def find_phrases(note: Note, mentions: Sequence[Mention]) -> list[Phrase]:
    """Every phrase of a known kind in order, whatever the note says of it."""
    words, runs = _words(note.lists), _Runs(note, 0, len(note.text))
    phrases, cores = {}, []
    for mention in mentions:
        numbers = runs.touching(mention.start, mention.end)
        if numbers and (core := _named(note, mention, runs.start(numbers[0]), words)):
            cores.append((core, numbers))
        # An abbreviation that spells a common word, as "ALL" and "MS" do, stands in no run.
        elif not numbers and mention.text.isupper() and (core := _named(note, mention, mention.start, words)):
            phrases[core.start, core.end] = core
    named_to = {numbers[-1]: core.end for core, numbers in cores if core.kind != "drug"}
    for number in sorted(runs.headed.difference(*(numbers for _, numbers in cores))):
        if (run := runs[number]) and (head := _head(run, words)):
            cores.append((_phrase(note, run.starts[0], *head), range(number, number + 1)))

    for core, numbers in cores:
        whole = core if core.kind == "drug" else _widened(note, core, runs, numbers, named_to.get(numbers[-1], 0))
        if whole is not core:
            phrases.setdefault((core.start, core.end), core._replace(whole=False))
        phrases[whole.start, whole.end] = whole
    return sorted(phrases.values())


def other_phrases(note: Note, known: Sequence[Phrase], start: int, end: int) -> Iterator[Phrase]:
    """The runs of `note.text[start:end]` that are no part of a known phrase, and no label or person's name."""
    runs = _Runs(note, start, end)
    inside = known[bisect_left(known, (start,)) : bisect_left(known, (end,))]
    taken = runs.headed.union(*(runs.touching(phrase.start, phrase.end) for phrase in inside))
    for number in range(len(runs)):
        if number not in taken and (run := runs[number]) and not _is_a_label_or_name(note, run):
            yield _phrase(note, run.starts[0], run.ends[-1], "other")


def _phrase(note: Note, start: int, end: int, kind: str) -> Phrase:
    assertion = note.assertion(start, end, drug=kind not in PROBLEMS)
    return Phrase(start, end, note.text[start:end], kind, assertion, note.time(start, end))


def _named(note: Note, mention: Mention, run_start: int, words: _Words) -> Phrase | None:
    # "History of" and "status post" belong to some codes' names, and to no phrase.
    start = mention.start if mention.kind == "medication" else max(mention.start, run_start)
    text = note.text[start : mention.end]
    if not _reads_as_a_name(text, words):
        return None
    return Phrase(start, mention.end, text, _kind_of(mention, words), mention.assertion, mention.time, mention.concept)


def _is_a_label_or_name(note: Note, run: _Run) -> bool:
    start, end = run.starts[0], run.ends[-1]
    if note.text.startswith(":", end) or end - start < len("flu") or run.words[-1].endswith(("ology", "ologist")):
        return True
    titled = _TITLE.search(note.text, max(0, start - len("Miss. ")), start)
    return bool(titled) or (len(run.words) > 1 and note.text[start:end].istitle())


def _reads_as_a_name(text: str, words: _Words) -> bool:
    """The vocabulary also matches words that are strewn over a clause."""
    said = text.lower().split()
    if len(said) > LONGEST or _NO_NAME.search(text):
        return False
    is_short = len(said) <= 3 and said[-1] not in words.listed["qualifier"]
    return is_short or words.clausal.intersection(said) <= words.listed["joining"]


def _kind_of(mention: Mention, words: _Words) -> str:
    if mention.kind == "medication":
        return "drug"
    head = words.kind(mention.text.lower().split()[-1])
    if mention.kind == "procedure":
        return "test" if head == "test" else "procedure"
    # Z codes name a state, such as being on dialysis, by the treatment that makes it.
    if mention.concept.startswith("Z") and head in CARE:
        return str(head)
    return "symptom" if mention.concept.startswith("R") or head == "symptom" else "condition"


def _widened(note: Note, core: Phrase, runs: _Runs, numbers: range, named_to: int) -> Phrase:
    """A name with the words that describe it, a later head ("kidney stone removal") and its site ("of the hip")."""
    first, last, site = runs[numbers[0]], runs[numbers[-1]], runs[numbers[-1] + 1]
    if not (first and last):
        return core
    start, end, kind = min(core.start, first.starts[0]), max(core.end, named_to), core.kind
    if (head := _head(last, _words(note.lists))) and head[0] > end:
        end, kind = head
    end = max(end, *(stop for begin, stop in zip(last.starts, last.ends, strict=True) if begin < end))
    if site and len(site.words) <= _LONGEST_SITE and _OF.fullmatch(note.text, end, site.starts[0]):
        end = site.ends[-1]
    text = note.text[start:end]
    if text == core.text or len(text.split()) > LONGEST:
        return core
    return core._replace(start=start, end=end, text=text) if kind == core.kind else _phrase(note, start, end, kind)


def _head(run: _Run, words: _Words) -> tuple[int, str] | None:
    """Where the last word that names a kind of thing ends, and that kind."""
    for place in reversed(range(len(run.words))):
        if kind := words.kind(run.words[place]):
            return run.ends[place], kind
    return None


def _numbers_in_names(said: list[str], words: _Words) -> Iterator[int]:
    for place in places_in(words.listed["numbered"], said[:-1]):
        if said[place + 1].isdigit() or said[place + 1] == "i":
            yield place + 1
