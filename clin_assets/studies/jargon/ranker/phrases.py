"""The phrases of a note that could be terms: runs of content words, and what the vocabulary knows."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from clin_assets.clinical.mentions import Mention, MentionFinder
from clin_assets.clinical.note import Note
from clin_assets.clinical.words import word_sets

WORDS = word_sets(str(Path(__file__).with_name("words")))
PROBLEMS = ("condition", "symptom")
CARE = ("drug", "procedure", "test")
KINDS = (*PROBLEMS, *CARE, "other")
LONGEST = 7

_BREAKS = WORDS["grammar"] | WORDS["verb"] | WORDS["filler"]
_NOT_ADVERBS = ("megaly", "anomaly", "belly", "dactyly", "family")
_NUMBERED = ("type", "stage", "grade", "class")


class Phrase(NamedTuple):
    start: int
    end: int
    text: str
    kind: str
    name: str = ""
    """A condition's ICD-10-CM code or a drug's ingredient, where the vocabulary has one."""
    whole: bool = True
    """False for the known name inside a longer phrase, as "anemia" is in "severe anemia"."""


def find_phrases(note: Note, finder: MentionFinder) -> list[Phrase]:
    """Every phrase in order, whatever the note says of it."""
    runs = list(_runs(note))
    mentions = [mention for mention in finder.find(note) if _is_compact(mention)]
    phrases: list[Phrase] = []
    covered: set[int] = set()
    run_of = {note.token(start): number for number, run in enumerate(runs) for start, _ in run}
    for mention in mentions:
        kind, name = _kind_of(mention), mention.code or mention.name
        tokens = range(note.token(mention.start), note.token(mention.end))
        inside = [run_of[token] for token in tokens if token in run_of]
        if not inside:
            continue
        covered.update(inside)
        start, end = mention.start, mention.end
        if kind != "drug":
            start, end, kind = _widened(note, mention, kind, runs[inside[0]], runs[inside[-1]])
        phrases.append(Phrase(start, end, note.text[start:end], kind, name))
        if (start, end) != (mention.start, mention.end):
            phrases.append(Phrase(mention.start, mention.end, mention.text, kind, name, whole=False))
    for number, run in enumerate(runs):
        if number not in covered and len(run) <= LONGEST:
            end, kind = _head(note, run) or (run[-1][1], "other")
            phrases.append(Phrase(run[0][0], end, note.text[run[0][0] : end], kind))
    return sorted({phrase[:2]: phrase for phrase in sorted(phrases, key=lambda phrase: phrase.whole)}.values())


def _is_compact(mention: Mention) -> bool:
    return len(mention.text.split()) <= LONGEST and not any(mark in mention.text for mark in ("(", ")", ":", ";", "__"))


def _kind_of(mention: Mention) -> str:
    if mention.kind == "diagnosis":
        return (
            "symptom" if (mention.code or "").startswith("R") or word_kind(mention.text) == "symptom" else "condition"
        )
    return "drug" if mention.kind == "medication" else "test" if word_kind(mention.text) == "test" else "procedure"


def _widened(
    note: Note, mention: Mention, kind: str, first: list[tuple[int, int]], last: list[tuple[int, int]]
) -> tuple[int, int, str]:
    """A mention with the words that describe it, and with a later head, as in "kidney stone removal"."""
    start, end = min(mention.start, first[0][0]), mention.end
    if (head := _head(note, last)) and head[0] > end:
        end, kind = head
    end = max(end, *(stop for begin, stop in last if begin < end))
    return (start, end, kind) if len(note.text[start:end].split()) <= LONGEST else (mention.start, mention.end, kind)


def _head(note: Note, run: list[tuple[int, int]]) -> tuple[int, str] | None:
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


def _runs(note: Note) -> Iterator[list[tuple[int, int]]]:
    """The spans of words that follow one another in a sentence, with no mark or common word between them."""
    run: list[tuple[int, int]] = []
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
    return word[0].isalpha() and len(word) < 40 and word not in _BREAKS and not is_adverb and word != "follow-up"
