"""Phrases as a patient should see them: without stray words, and in the time that shorthand gives them."""

import re
from collections.abc import Mapping, Sequence
from itertools import dropwhile, takewhile

from clin_assets.clinical.medications.parts import parts_of
from clin_assets.clinical.note import Note
from clin_assets.clinical.phrases import PROBLEMS, Phrase
from clin_assets.clinical.runs import phrase_words

Listed = Mapping[str, frozenset[str]]

_DASH = re.compile(r"-([A-Z][a-z]+)(?![\w-])")
_AFTER_CARE = (["s", "/", "p"], ["status", "post"])
_HAS_BEEN = frozenset({"is", "are", "was", "were", "has", "have", "had", "been", "then", "now", "subsequently"})
_GOING_ON = frozenset({"continue", "cont", "keep", "on", "last"})
_REACH = 16
"""How many words on each side of a phrase may give its time."""
_LONGEST_BRAND = 5
"""In words after the drug's own name."""


def tidied(note: Note, phrases: Sequence[Phrase]) -> list[Phrase]:
    """`phrases` are in order, and so is the result."""
    brands = {end for phrase in phrases if phrase.kind == "drug" for end in _brand_ends(note, phrase)}
    by_span: dict[tuple[int, int], Phrase] = {}
    for phrase in phrases:
        if not (phrase.end in brands and phrase.kind != "drug") and not _is_dosing(note, phrase):
            kept = _timed(note, _before_dash(note, phrase))
            by_span[kept.start, kept.end] = kept
    return sorted(by_span.values())


def _brand_ends(note: Note, drug: Phrase) -> list[int]:
    """Where each further word of a brand ends, as "Cough" and "Cold" do in "Robitussin Cough and Cold"."""
    first = note.token(drug.end - 1) + 1
    ends: list[int] = []
    for token in range(first, min(first + _LONGEST_BRAND, len(note.words))):
        word = note.words[token]
        if word not in note.lists.words("ranking")["brand word"] or "\n" in note.space_before(token):
            break
        if not (note.tokens.written[token].istitle() or (ends and word in ("and", "&"))):
            break
        ends.append(note.ends[token])
    return ends


def _is_dosing(note: Note, phrase: Phrase) -> bool:
    """As "q6h" is."""
    return phrase.kind == "other" and all(part.roles for part in parts_of(phrase.text, note.lists))


def _before_dash(note: Note, phrase: Phrase) -> Phrase:
    """A hyphen before a common word with a capital opens a remark, as in "Knee pain-We will refer"."""
    dash = _DASH.search(phrase.text) if phrase.kind in PROBLEMS else None
    if not dash:
        return phrase
    words, following = phrase_words(note.lists), dash[1].lower()
    if following not in words.clausal and following not in words.listed["filler"]:
        return phrase
    return phrase._replace(end=phrase.start + dash.start(), text=phrase.text[: dash.start()])


def _timed(note: Note, phrase: Phrase) -> Phrase:
    """The care in "s/p CABG" and "Foley out" is past, and that in "mammo ordered" is planned."""
    if phrase.kind == "drug" or phrase.time != "current":
        return phrase
    first, stop = note.token(phrase.start), note.token(phrase.end - 1) + 1
    opening, closing = note.sentence_around(first)
    after, listed = note.words[stop : min(stop + _REACH, closing)], note.lists.words("ranking")
    if phrase.kind in PROBLEMS:
        return phrase._replace(time="past") if _has_resolved(after, listed) else phrase
    before = note.words[max(first - _REACH, opening) : first]
    if _is_ordered(before, listed) or _is_put_off(phrase, before, after, listed):
        return phrase._replace(time="planned")
    rest = list(dropwhile(_HAS_BEEN.__contains__, after))
    is_over = bool(rest) and rest[0] in listed["over"] and rest[1:2] != ["of"]
    is_done = any(note.words[max(first - len(lead), 0) : first] == lead for lead in _AFTER_CARE)
    return phrase._replace(time="past") if phrase.kind == "procedure" and (is_over or is_done) else phrase


def _has_resolved(after: Sequence[str], listed: Listed) -> bool:
    """As in "had a rash and fever last week, but that has also resolved"."""
    if "resolved" not in after:
        return False
    lead = [word for word in after[: after.index("resolved")] if word not in ("also", "since", "now", "fully")]
    while lead and lead[-1] in _HAS_BEEN:
        lead.pop()
    if lead[-2:-1] != ["but"] or lead[-1] not in ("that", "this", "these", "it", "they"):
        return not lead and after[0] in _HAS_BEEN
    between = lead[:-3] if lead[-3:-2] == [","] else lead[:-2]
    return {",", ";", "with", "has", *listed["telling"]}.isdisjoint(between)


def _is_ordered(before: Sequence[str], listed: Listed) -> bool:
    """As in "get an echo" and "could include intubation"."""
    lead = [word for word in before if word not in ("a", "an", "repeat")]
    verb, earlier = lead[-1] if lead else "", lead[-2] if len(lead) > 1 else ""
    if verb in listed["entailing"]:
        return earlier in listed["perhaps"]
    return verb in listed["ordering"] and (not earlier.isalpha() or earlier in ("please", "then"))


def _is_put_off(phrase: Phrase, before: Sequence[str], after: Sequence[str], listed: Listed) -> bool:
    """As in "mammo ordered", "CT if febrile", "BMP in 1 wk" and "Holter at discharge"."""
    if after and after[0] in listed["to come"]:
        return True
    if not after or not listed["telling"].isdisjoint(before) or not _GOING_ON.isdisjoint(before[-3:]):
        return False
    if after[0] == "if":
        return listed["curbing"].isdisjoint(before[-3:]) and "remove" not in before
    if after[0] == "/":
        after = after[2:]  # "CBC/BMP 1 wk"
    when = list(takewhile(lambda word: word not in (",", ";", ".", "to"), after))
    if when[:1] == ["at"]:
        return "".join(when[1:]) in listed["occasion"]
    if when[:1] != ["in"] and phrase.kind != "test":
        return False
    span = [word for word in when if word not in ("in", "-")]
    return len(span) > 1 and span[-1] in listed["interval"] and all(map(str.isdigit, span[:-1]))
