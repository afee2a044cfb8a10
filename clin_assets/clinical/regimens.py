"""Cancer regimens as their ingredients, and lines of therapy."""

import re
from collections.abc import Iterator
from functools import cache

from clin_assets.clinical.dates import calendar
from clin_assets.clinical.drugs import JOINER, Drugs
from clin_assets.clinical.measures import lower_case
from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.note import Note
from clin_assets.clinical.patterns import alternation
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Phrases, phrase_key, split_written

SCORE = 0.85
LONGEST_DOUBTFUL = 4
"""A name of up to this many letters may mean something else."""


class _Wording:
    def __init__(self, lists: Lists) -> None:
        self.names = Phrases(
            {
                phrase_key(name): (None if name == name.lower() else split_written(name), drugs.split(JOINER))
                for drugs, names in lists.entries("regimens")
                for name in names
            }
        )
        words = lists.words("regimen_words")
        self.treatment = words["treatment"]
        self.numbers = calendar(lists).counts | {
            word: int(head) for head, some in words.items() if head.isdigit() for word in some
        }
        ordinals = alternation(word for head, some in words.items() if head.isdigit() for word in some)
        self.lines = re.compile(
            rf"(?<![\w.])(?P<short>[1-6])l\b(?! ?(?:o2|nc|of|/|ns|lr|nasal|oxygen|bolus|fluid|normal|saline))"
            rf"|(?P<ordinal>{ordinals})[ -]line\b"
            rf"|\b(?P<count>\d|{alternation(calendar(lists).counts.keys() - {'a', 'an'})}) "
            rf"(?:{alternation(words['of lines'])} )*(?:lines?|regimens?)\b"
        )


_wording = cache(_Wording)


def find_regimens(note: Note, drugs: Drugs) -> Iterator[Mention]:
    """A mention for each ingredient of each regimen or nickname. Meant for the notes of a patient with a cancer."""
    wording = _wording(note.lists)
    for first, stop, (spelling, ingredients) in wording.names.find(note.tokens.lower):
        start, end = note.starts[first], note.ends[stop - 1]
        sentence = note.words[slice(*note.sentence_around(first))]
        is_sure = end - start > LONGEST_DOUBTFUL or not wording.treatment.isdisjoint(sentence)
        if is_sure and spelling in (None, note.tokens.written[first:stop]):
            assertion = note.assertion(start, end, drug=True)
            for name in ingredients:
                mention = Mention.at(note, start, end, "medication", None, None, name, assertion, SCORE)
                yield mention._replace(wider=frozenset(drugs.classes(name)))


def find_lines(note: Note) -> Iterator[tuple[int, bool, int]]:
    """How many lines of therapy the patient has had by each mention of one, whether that is a count, and its place."""
    wording = _wording(note.lists)
    for found in wording.lines.finditer(lower_case(note.text)):
        written = found["short"] or found["ordinal"] or found["count"]
        if note.assertion(*found.span()) == "present" and note.time(*found.span()) != "planned":
            yield wording.numbers.get(written) or int(written), bool(found["count"]), found.start()
