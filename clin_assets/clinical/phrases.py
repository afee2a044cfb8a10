"""The clinical phrases of a note in its own words, whether or not the vocabulary has a code for them.

A mention grows to the run of words around it, so "cellulitis" gives "left leg cellulitis". A run with no mention is a
phrase if it has a head, which gives its kind.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clin_assets.clinical.medications import last_action
from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.note import Note
from clin_assets.clinical.runs import LONGEST, PhraseWords, Run, Runs, phrase_words

PROBLEMS = ("condition", "symptom")
CARE = ("drug", "procedure", "test")
KINDS = (*PROBLEMS, *CARE, "other")

_LONGEST_SITE = 3
_OF = re.compile(r"\s+of\s+(?:(?:the|his|her|an?)\s+)?", re.IGNORECASE)
_TITLE = re.compile(r"\b(?:Mrs?|Ms|Miss|Dr)\.? $")
_WITH = re.compile(r"\s+(?:with|w/)\s", re.IGNORECASE)
_COMPLICATED_BY = re.compile(r"\s+(?:c/b|complicated by)\s", re.IGNORECASE)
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
    """That of the mention which it grew from: a condition's ICD code, or an ingredient. Or else its glossary name."""
    whole: bool = True
    """False for the name inside a longer phrase, as "anemia" is in "severe anemia"."""


def find_phrases(runs: Runs, mentions: Sequence[Mention]) -> list[Phrase]:
    """Every phrase of a known kind in order, whatever the note says of it."""
    note, words = runs.note, phrase_words(runs.note.lists)
    phrases, cores = {}, []
    for mention in mentions:
        numbers = runs.touching(mention.start, mention.end)
        if numbers and (core := _named(note, mention, runs.start(numbers[0]), words)):
            cores.append((core, runs.touching(mention.start, core.end) or numbers))
        # An abbreviation that spells a common word, as "ALL" and "MS" do, stands in no run.
        elif not numbers and mention.text.isupper() and (core := _named(note, mention, mention.start, words)):
            phrases[core.start, core.end] = core
    # A phrase never ends, or starts, in the middle of another name that shares its run: "E. coli bacteremia".
    names = [(core, numbers) for core, numbers in cores if core.kind != "drug"]
    named_from = {numbers[-1]: core.start for core, numbers in reversed(names)}
    named_to = {numbers[-1]: core.end for core, numbers in names}
    for number in sorted(set(runs.headed).difference(*(numbers for _, numbers in cores))):
        if run := runs[number]:
            cores.append((_phrase(note, run.starts[0], *run.heads[-1]), range(number, number + 1)))

    for core, numbers in cores:
        span = named_from.get(numbers[0], core.start), named_to.get(numbers[-1], core.end)
        whole = core if core.kind == "drug" else _widened(note, core, runs, numbers, span)
        if whole is not core:
            phrases.setdefault((core.start, core.end), core._replace(whole=False))
        phrases[whole.start, whole.end] = whole
    return sorted(phrases.values())


def other_phrases(runs: Runs, known: Sequence[Phrase], start: int, end: int) -> Iterator[Phrase]:
    """The runs of `note.text[start:end]` that are no part of a known phrase, and no label or person's name."""
    note = runs.note
    inside = known[bisect_left(known, (start,)) : bisect_left(known, (end,))]
    taken = {number for phrase in inside for number in runs.touching(phrase.start, phrase.end)}
    for number in runs.touching(start, end):
        if number in taken or number in runs.headed:
            continue
        if (run := runs[number]) and not _is_a_label_or_name(note, run):
            yield _phrase(note, run.starts[0], run.ends[-1], "other")


def _phrase(note: Note, start: int, end: int, kind: str, concept: str = "") -> Phrase:
    assertion = note.assertion(start, end, drug=kind not in PROBLEMS)
    time = note.time(start, end)
    if kind == "drug" and assertion == "present":
        action = last_action(note, note.token(start), note.token(end - 1) + 1)
        if action == "avoid":
            assertion = "absent"
        elif action == "consider":
            assertion = "hypothetical"
        elif action in ("stop", "past"):
            time = "past"
    return Phrase(start, end, note.text[start:end], kind, assertion, time, concept)


def _named(note: Note, mention: Mention, run_start: int, words: PhraseWords) -> Phrase | None:
    # "History of" and "status post" belong to some codes' names, and to no phrase.
    start = mention.start if mention.kind == "medication" else max(mention.start, run_start)
    text = note.text[start : mention.end]
    if " " in text:
        # "Cirrhosis c/b ascites" has one code, and is two terms.
        text = _COMPLICATED_BY.split(text)[0]
    if not _reads_as_a_name(text, words):
        # "COPD with acute exacerbation" is one mention, and opens with a name.
        text = _WITH.split(text)[0]
    if not (text and _reads_as_a_name(text, words)):
        return None
    kind = _kind_of(mention, words)
    return Phrase(start, start + len(text), text, kind, mention.assertion, mention.time, mention.concept)


def _is_a_label_or_name(note: Note, run: Run) -> bool:
    start, end = run.starts[0], run.ends[-1]
    if note.text.startswith(":", end) or end - start < len("flu") or run.words[-1].endswith(("ology", "ologist")):
        return True
    titled = _TITLE.search(note.text, max(0, start - len("Miss. ")), start)
    return bool(titled) or (len(run.words) > 1 and note.text[start:end].istitle())


def _reads_as_a_name(text: str, words: PhraseWords) -> bool:
    """The vocabulary also matches words that are strewn over a clause."""
    said = text.lower().split()
    if len(said) > LONGEST or _NO_NAME.search(text):
        return False
    is_short = len(said) <= 3 and said[-1] not in words.listed["qualifier"]
    return is_short or words.clausal.intersection(said) <= words.listed["joining"]


def _kind_of(mention: Mention, words: PhraseWords) -> str:
    if mention.kind == "medication":
        return "drug"
    head = words.kinds[mention.text.lower().split()[-1]]
    if mention.kind == "procedure":
        return "test" if head == "test" else "procedure"
    # Z codes name a state, such as being on dialysis, by the treatment that makes it.
    if mention.concept.startswith("Z") and head in CARE:
        return str(head)
    return "symptom" if mention.concept.startswith("R") or head == "symptom" else "condition"


def _widened(note: Note, core: Phrase, runs: Runs, numbers: range, span: tuple[int, int]) -> Phrase:
    """A name with the words that describe it, a later head ("kidney stone removal") and its site ("of the hip")."""
    first = runs[numbers[0]]
    last = runs[numbers[-1]] if len(numbers) > 1 else first
    if not (first and last):
        return core
    start, end, kind, name = min(core.start, span[0], first.starts[0]), max(core.end, span[1]), core.kind, ""
    if last.heads and last.heads[-1].end > end:
        end, kind, name = last.heads[-1]
    # A name may end inside a word, as "B" does in "B-cell".
    end = max(end, last.ends[bisect_left(last.starts, end) - 1])
    site = runs[numbers[-1] + 1] if _OF.match(note.text, end) else None
    if site and len(site.words) <= _LONGEST_SITE and _OF.fullmatch(note.text, end, site.starts[0]):
        end = site.ends[-1]
    text = note.text[start:end]
    if text == core.text or len(text.split()) > LONGEST:
        return core
    if kind != core.kind:
        return _phrase(note, start, end, kind, name)
    return core._replace(start=start, end=end, text=text)
