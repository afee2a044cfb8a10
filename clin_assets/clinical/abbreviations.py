"""Abbreviations, and what they stand for.

A note's own definition comes first, then a sense that the words around it choose, then the usual sense. One with no
usual sense, such as "RA", means what it does elsewhere in the note.
"""

import re
from collections.abc import Container, Iterator, Mapping, Sequence

from clin_assets.clinical.arrays import true_at
from clin_assets.clinical.note import Note
from clin_assets.clinical.numbered import one_of
from clin_assets.clinical.senses import NO_SENSE, choices, chosen_sense
from clin_assets.clinical.sentences import NUMBERED
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Phrases, Tokens, phrase_key, places_in, split_words, split_written

Sense = tuple[int, int, str]
"""An abbreviation's first token, the token after its last, and what it stands for."""

_SHOUTED = frozenset({"THE", "OF", "AND", "TO", "IS", "WAS", "HAS", "FOR", "WITH", "ARE", "IN", "AT", "OR", "BE", "IF"})
_ENGLISH = frozenset(
    {"ALL", "AS", "US", "CAP", "HIT", "PAD", "PET", "TIPS", "GIST", "AIDS", "OCT", "AKA", "TEE", "DOE", "HE", "OR"}
)
_OFTEN_IN_TWO_SENSES = frozenset({"ED", "SBP", "HD", "HE", "MR", "OD", "ICD"})
"""A note with a history of "SBP" goes on to give blood pressures, and one on "HD" to count hospital days."""
_COUNTED = re.compile(r"of|the|your|his|her|other|\w{3,}[^siu]s")
_SHORT_IN_BRACKETS = re.compile(r"\(([A-Z]{2,6})s?\)")
_LONG_IN_BRACKETS = re.compile(r"[(=](?:(?<==) )?([A-Za-z][A-Za-z' -]{5,60})[).,;\n]")
_LAST_CAPITALS = re.compile(r"\b([A-Z]{2,6}) ?\Z")
_LAST_WORDS = re.compile(r"[A-Za-z][A-Za-z' -]*\Z")
_STATE = re.compile(r"\b(?:in|to|from|near) (?:[A-Z][a-z]+\.? ?){1,3}, ?\Z")
_VERTEBRAE = re.compile(
    r"[CLT](?<!\w.)(?:\d\d?[-/][CTLS]?\d\d?|(?<=C)[2-7]|(?<=L)[1-5]|(?<=T)(?:[5-9]|1[0-2]))\b(?![.,]\d)"
)
"""T1 to T4 alone are more often a tumour's stage or a kind of scan."""
_REGIONS = {"C": "cervical", "T": "thoracic", "L": "lumbar"}
_BEFORE = 80
_IS_CLOSING_BRACKET = one_of({")"})
_BEFORE_A_FIGURE = frozenset({"/", ".", "on", "in", "since", "until", "from", "through", "by", "day", "dose", "cycle"})
_AFTER_A_FIGURE = frozenset({"bottles", "sets", "cultures", "nodes", "pulses", "and", "with", "showed"})


class Abbreviations:
    """An abbreviation in lower case is read in any case; any other, only as it is written."""

    def __init__(self, added: Mapping[str, str], lists: Lists) -> None:
        own = {short: sense for sense, shorts in lists.entries("abbreviations") for short in shorts}
        taken = set(map(phrase_key, own))
        self.senses = {short: sense for short, sense in added.items() if phrase_key(short) not in taken} | own
        self._phrases = Phrases(
            {
                phrase_key(short): (None if short.islower() else split_written(short), sense)
                for short, sense in self.senses.items()
            }
        )
        self._is_ambiguous = one_of(
            {word for word, senses in choices(lists).items() if word.isupper() or senses[0][0] != NO_SENSE}
        )

    def find(self, tokens: Tokens, bounds: Container[int] = ()) -> Iterator[Sense]:
        """Each abbreviation, in its usual sense. None runs on into a token at `bounds`."""
        for first, stop, (spelling, sense) in self._phrases.find(tokens.lower, bounds):
            is_spelled_so = spelling in (None, tokens.written[first:stop])
            if is_spelled_so and not _is_a_word(tokens, first, stop) and not _is_a_figure(tokens.words, first, stop):
                yield first, stop, sense

    def in_note(self, note: Note) -> Iterator[Sense]:
        """Each abbreviation, in the sense that it has in this note."""
        # In "1) NSTEMI 2) CKD 3) gout", the 2 is no type and the 3 no stage. Each only parts two items.
        numbers = _inline_item_numbers(note)
        bounds = {place for place in note.bounds[:-1] if note.words[place].isdigit()}.union(numbers)
        found = {first: (stop, sense) for first, stop, sense in self.find(note.tokens, bounds)}
        found.update({place: (place + 1, ";") for place in numbers})
        inside = {place for first, (stop, _) in found.items() if stop - first > 1 for place in range(first, stop)}
        defined, unsettled = definitions(note.plain), []
        senses: dict[str, set[str]] = {}
        is_in_doubt = self._is_ambiguous.of(note.tokens.cased)
        if defined:
            is_in_doubt[list(places_in(defined, note.tokens.written))] = True
        for place in true_at(is_in_doubt):
            if place not in inside and not _is_a_word(note.tokens, place, place + 1):
                short = note.tokens.written[place]
                if sense := self._defined_sense(short, defined) or chosen_sense(short, note, place):
                    found[place] = place + 1, sense
                    senses.setdefault(short, set()).add(sense)
                elif len(short) > 1 and short not in _OFTEN_IN_TWO_SENSES:
                    unsettled.append((place, short))
        for place, short in unsettled:
            if len(elsewhere := senses.get(short, set()) - {NO_SENSE}) == 1:
                found.setdefault(place, (place + 1, elsewhere.pop()))
        for level in _VERTEBRAE.finditer(note.plain):
            region = "lumbosacral" if "S" in level[0] else _REGIONS[level[0][0]]
            found[note.token(level.start())] = note.token(level.end()), region
        for first, (stop, sense) in sorted(found.items()):
            is_state = note.ends[stop - 1] - note.starts[first] == 2 and note.words[first - 1] == ","
            if sense != NO_SENSE and not (is_state and _STATE.search(_before(note.plain, note.starts[first]))):
                yield first, stop, sense

    def expand(self, text: str) -> str:
        if not any(self._phrases.find(split_words(text))):
            return text
        tokens = Tokens(text)
        pieces, done = [], 0
        for first, stop, sense in self.find(tokens):
            pieces += [text[done : tokens.starts[first]], sense]
            done = tokens.ends[stop - 1]
        return "".join([*pieces, text[done:]])

    def _defined_sense(self, short: str, defined: Mapping[str, str]) -> str | None:
        """Where the note defines it as we do, in other words or fewer, our fuller wording stays."""
        usual, own = self.senses.get(short) or self.senses.get(short.lower()), defined.get(short)
        return usual if own and usual and set(own.split()) <= set(usual.split()) else own


def definitions(text: str) -> dict[str, str]:
    """What a text says its abbreviations mean, as in "dermatomyositis (DM)" and "DM (dermatomyositis)"."""
    defined = {}
    for match in _LONG_IN_BRACKETS.finditer(text):
        short, long = _LAST_CAPITALS.search(_before(text, match.start())), match[1].lower()
        if short and _long_form(short[1], long) == long:
            defined[short[1]] = long
    for match in _SHORT_IN_BRACKETS.finditer(text):
        words = _LAST_WORDS.search(_before(text, match.start()).replace("\n", " ").rstrip())
        if words and (long := _long_form(match[1], words[0])):
            defined[match[1]] = long
    return defined


def _long_form(short: str, words: str) -> str | None:
    """The fewest last words that begin with the abbreviation's first letter and hold the rest in order."""
    letters, last = short.lower(), words.lower().split()
    initials = "".join(word[0] for word in last[-len(letters) :])
    if initials == letters:
        return " ".join(last[-len(letters) :])
    for size in range(1, min(len(letters) + 2, len(last)) + 1):
        long = " ".join(last[-size:])
        if len(long) > len(letters) + 2 and re.match(".*".join(letters), long):
            return long
    return None


def _before(text: str, offset: int) -> str:
    return text[max(0, offset - _BEFORE) : offset]


def _inline_item_numbers(note: Note) -> list[int]:
    """The tokens that number a list within one sentence, as "1)" and "(2)" do."""
    runs: dict[int, list[int]] = {}
    for bracket in true_at(_IS_CLOSING_BRACKET.of(note.tokens.lower)):
        place = bracket - 1
        if place >= 0 and note.words[place].isdigit() and note.words[place - 1] not in NUMBERED:
            run = runs.setdefault(note.sentence.item(place), [])
            if note.words[place] == str(len(run) + 1):
                run.append(place)
    return [place for run in runs.values() if len(run) > 1 for place in run]


def _is_a_figure(words: Sequence[str], first: int, stop: int) -> bool:
    """Whether "2/2" is a date or a count, and not "secondary to"."""
    if not (words[first].isdigit() and words[stop - 1].isdigit()):
        return False
    if first == 0 or stop == len(words) or words[first - 1] in _BEFORE_A_FIGURE:
        return True
    return not words[stop].isalpha() or words[stop] in _AFTER_A_FIGURE


def _is_a_word(tokens: Tokens, first: int, stop: int) -> bool:
    """Whether this is "AS" in a sentence of capitals, "ALL your pills", or the tail of a code such as "5HD"."""
    if first and tokens.ends[first - 1] == tokens.starts[first] and tokens.words[first - 1].isalnum():
        return True
    if tokens.written[first] == "ALL" and _COUNTED.fullmatch("".join(tokens.words[stop : stop + 1])):
        return True
    around = tokens.written[max(0, first - 2) : first] + tokens.written[stop : stop + 2]
    return tokens.written[first] in _ENGLISH and any(
        word in _SHOUTED or (word.isupper() and len(word) > 4) for word in around
    )
