"""The phrases of a note that could be terms: runs of content words, and what the vocabulary knows."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from clin_assets.clinical.assertion import AFFIRMED
from clin_assets.clinical.mentions import Mention, MentionFinder
from clin_assets.clinical.note import Note
from clin_assets.clinical.words import word_sets

WORDS = word_sets(str(Path(__file__).with_name("words")))
PROBLEMS = ("condition", "symptom")
CARE = ("drug", "procedure", "test")
KINDS = (*PROBLEMS, *CARE, "other")
LONGEST = 7

_CLAUSAL = WORDS["grammar"] | WORDS["verb"]
_BREAKS = _CLAUSAL | WORDS["filler"]
_NOT_ADVERBS = ("megaly", "anomaly", "belly", "dactyly", "family")
_NUMBERED = ("type", "stage", "grade", "class")
_OF = re.compile(r"\s+of\s+(?:(?:the|his|her|an?)\s+)?", re.IGNORECASE)
_TITLE = re.compile(r"\b(?:Mrs?|Ms|Miss|Dr)\.? $")
_CLAUSE = re.compile(r"\b(?!(?:and|to|of|in) )[^\W_](?:(?:[\w'’/?\s]|-(?!\s))*[^\W_])?")
_SPOKEN = (_CLAUSAL | {"positive", "patient"}) - WORDS["linking"]
_NO_NAME = re.compile(r"[():;]|__|[.\n]\s*[\d\n-]")

Run = list[tuple[int, int]]


class Phrase(NamedTuple):
    start: int
    end: int
    text: str
    kind: str
    name: str = ""
    """A condition's ICD-10-CM code or a drug's ingredient, where the vocabulary has one."""
    whole: bool = True
    """False for the name inside a longer phrase, as "anemia" is in "severe anemia"."""
    clause: bool = False


def find_phrases(note: Note, finder: MentionFinder, clauses: bool) -> list[Phrase]:
    """Every phrase in order, whatever the note says of it."""
    runs = list(_runs(note))
    run_of = {note.token(start): number for number, run in enumerate(runs) for start, _ in run}
    cores: list[tuple[Phrase, list[int]]] = []
    for mention in finder.find(note):
        inside = [run_of[at] for at in range(note.token(mention.start), note.token(mention.end)) if at in run_of]
        if inside:
            # "History of" and "status post" belong to some codes' names, and to no term.
            start = mention.start if mention.kind == "medication" else max(mention.start, runs[inside[0]][0][0])
            core = Phrase(
                start, mention.end, note.text[start : mention.end], _kind_of(mention), mention.code or mention.name
            )
            cores += [(core, inside)] if _reads_as_a_name(core.text) else []
    named_to = {inside[-1]: core.end for core, inside in cores if core.kind != "drug"}
    covered = {number for _, inside in cores for number in inside}
    for number, run in enumerate(runs):
        if number not in covered and len(run) <= LONGEST:
            end, kind = _head(note, run) or (run[-1][1], "other")
            if kind != "other" or not _is_a_label_or_name(note, run):
                cores.append((Phrase(run[0][0], end, note.text[run[0][0] : end], kind), [number]))
    phrases = {core[:2]: core._replace(whole=False) for core, _ in cores}
    for core, inside in cores:
        last = inside[-1]
        around = runs[inside[0]], runs[last : last + 2], named_to.get(last, 0)
        whole = core if core.kind == "drug" else _widened(note, core, *around)
        phrases[whole[:2]] = whole
    for clause in _clauses(note, sorted(phrases.values())) if clauses else ():
        phrases.setdefault(clause[:2], clause)
    return sorted(phrases.values())


def _clauses(note: Note, phrases: list[Phrase]) -> Iterator[Phrase]:
    """Short clauses with no verb, such as "follow-up of chronic problems". A person who labels may take one whole."""
    starts = [phrase.start for phrase in phrases]
    for clause in (clause for sentence in note.sentences for clause in _CLAUSE.finditer(note.text, *sentence)):
        (start, end), said = clause.span(), clause[0].lower().split()
        if not 1 < len(said) <= LONGEST or said[0] in ("the", "a", "an") or not _SPOKEN.isdisjoint(said):
            continue
        inside = phrases[bisect_left(starts, start) : bisect_left(starts, end)]
        main = min(inside, key=lambda phrase: KINDS.index(phrase.kind), default=None)
        two_in_one = "and" in said and sum(it.whole and it.kind == "condition" for it in inside) > 1
        affirmed = all(note.assertion(it.start, it.end) in AFFIRMED for it in inside)
        if main and main.kind != "drug" and affirmed and not two_in_one and not note.in_heading[note.token(start)]:
            yield main._replace(start=start, end=end, text=clause[0], whole=False, clause=True)


def _is_a_label_or_name(note: Note, run: Run) -> bool:
    start, end = run[0][0], run[-1][1]
    titled = _TITLE.search(note.text, max(0, start - 6), start)
    text = note.text[start:end]
    is_name = titled or (len(run) > 1 and text.istitle()) or text.lower().endswith(("ology", "ologist"))
    return note.text.startswith(":", end) or len(text) < 3 or bool(is_name)


def _reads_as_a_name(text: str) -> bool:
    """The vocabulary also matches words that are strewn over a clause."""
    said = text.lower().split()
    is_short = len(said) <= 3 and said[-1] not in WORDS["qualifier"]
    joined = is_short or all(word in WORDS["joining"] or word not in _CLAUSAL for word in said)
    return joined and len(said) <= LONGEST and not _NO_NAME.search(text)


def _kind_of(mention: Mention) -> str:
    head, code = word_kind(mention.text), mention.code or ""
    if mention.kind == "medication":
        return "drug"
    if mention.kind == "procedure":
        return "test" if head == "test" else "procedure"
    # Z codes name a state, such as being on dialysis, by the treatment that makes it.
    if code.startswith("Z") and head in CARE:
        return str(head)
    return "symptom" if code.startswith("R") or head == "symptom" else "condition"


def _widened(note: Note, core: Phrase, first: Run, onward: list[Run], named_to: int) -> Phrase:
    """A name with the words that describe it, a later head ("kidney stone removal") and its site ("of the hip")."""
    last = onward[0]
    start, end, kind = min(core.start, first[0][0]), max(core.end, named_to), core.kind
    if (head := _head(note, last)) and head[0] > end:
        end, kind = head
    end = max(end, *(stop for begin, stop in last if begin < end))
    for site in onward[1:]:
        if kind != "other" and _OF.fullmatch(note.text, end, site[0][0]) and len(site) <= 3:
            end = site[-1][1]
    text = note.text[start:end]
    return (
        Phrase(start, end, text, kind, core.name if kind == core.kind else "") if len(text.split()) <= LONGEST else core
    )


def _head(note: Note, run: Run) -> tuple[int, str] | None:
    """Where the last word that names a kind of thing ends, and that kind."""
    return next(((end, kind) for start, end in run[::-1] if (kind := word_kind(note.text[start:end]))), None)


@lru_cache(1 << 15)
def word_kind(text: str) -> str | None:
    word = text.lower().split()[-1]
    for kind in ("symptom", "condition", "test", "procedure"):
        if word in WORDS[kind]:
            return kind
    for kind in ("condition", "test", "procedure"):
        if word.endswith(tuple(WORDS[f"{kind} ending"])) and word not in WORDS["false ending"]:
            return kind
    return None


def _runs(note: Note) -> Iterator[Run]:
    """The spans of words that follow one another in a sentence, with no mark or common word between them."""
    run: Run = []
    previous, sentence, sentences = "", -1, note.sentence.tolist()
    for first, last in _whole_words(note):
        start, end = note.starts[first], note.ends[last]
        word = note.text[start:end].lower()
        is_content = _is_content(word) or (previous in _NUMBERED and (word.isdigit() or word == "i"))
        if run and (not is_content or sentences[first] != sentence):
            yield run
            run = []
        if is_content and not note.in_heading[first]:
            run.append((start, end))
        previous, sentence = word, sentences[first]
    if run:
        yield run


def _whole_words(note: Note) -> Iterator[tuple[int, int]]:
    """The first and last token of each word, so that "x-ray" and "B12" are one."""
    words, starts, ends = note.words, note.starts, note.ends
    first = 0
    while first < len(words):
        last = first
        while words[first][0].isalnum() and last + 1 < len(words) and ends[last] == starts[last + 1]:
            if words[last + 1][0].isalnum():
                last += 1
            elif words[last + 1] == "-" and note.text[ends[last + 1] : ends[last + 1] + 1].isalnum():
                last += 2
            else:
                break
        yield first, last
        first = last + 1


@lru_cache(1 << 15)
def _is_content(word: str) -> bool:
    is_adverb = word.endswith("ly") and not word.endswith(_NOT_ADVERBS)
    is_measure = bool(re.search(r"-\d{2,}|-\d\.\d", word)) and not word.startswith("covid")
    return word[0].isalpha() and len(word) < 40 and word not in _BREAKS and not (is_adverb or is_measure)
