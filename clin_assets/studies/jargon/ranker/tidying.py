"""Phrases as a patient should see them: without stray words, and in the time that shorthand gives them."""

import re
from collections.abc import Sequence

from clin_assets.clinical.medications.parts import parts_of
from clin_assets.clinical.note import Note
from clin_assets.clinical.phrases import PROBLEMS, Phrase
from clin_assets.clinical.runs import phrase_words

_DASH = re.compile(r"-([A-Z][a-z]+)(?![\w-])")
_AFTER_CARE = (["s", "/", "p"], ["status", "post"])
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
    if phrase.kind in (*PROBLEMS, "drug") or phrase.time != "current":
        return phrase
    first, stop = note.token(phrase.start), note.token(phrase.end - 1) + 1
    after = note.words[stop : min(stop + 2, note.sentence_around(first)[1])]
    listed = note.lists.words("ranking")
    if after and after[0] in listed["to come"]:
        return phrase._replace(time="planned")
    is_over = bool(after) and after[0] in listed["over"] and after[1:] != ["of"]
    is_done = any(note.words[max(first - len(lead), 0) : first] == lead for lead in _AFTER_CARE)
    return phrase._replace(time="past") if phrase.kind == "procedure" and (is_over or is_done) else phrase
