"""How far each cue such as "denies" or "mother" reaches, in the manner of ConText."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clin_assets.clinical.words import Phrases, phrase_key, places_in, read_list, word_sets

WORDS = word_sets("cues")
_LONGEST_REACH = 60
_NOT_CUES = ("kin", "self", "companion", "witness", "patient", "turn", "outcome", "means")
_CLOSERS = frozenset({",", ".", ";", ")", "and", "but"})


def _cues() -> Phrases[list[str]]:
    roles = defaultdict(list)
    for head, phrases in read_list("cues"):
        if head not in _NOT_CUES:
            for phrase in phrases:
                roles[phrase_key(phrase)].append(head)
    for relative in WORDS["relative"]:
        roles[f"{relative}'s"].append("relative")
    return Phrases({**roles, ";": ["stop"], ":": ["stop denial"]})


_CUES = _cues()


class Cue(NamedTuple):
    first: int
    stop: int
    roles: list[str]


class Scope(NamedTuple):
    assertion: str
    first: int
    stop: int
    onward: bool
    """Whether the cue comes before these words."""


def find_cues(words: Sequence[str]) -> list[Cue]:
    return [Cue(*found) for found in _CUES.find(words)]


def find_scopes(words: Sequence[str], cues: Sequence[Cue]) -> Iterator[Scope]:
    """The scopes within one sentence."""
    if "+" in words:
        # In "+Diabetes, -Dyslipidemia", the signs are answers.
        for place in places_in(("-",), words):
            if place and words[place - 1] in (",", ":"):
                yield Scope("absent", place + 1, place + 2, onward=True)
    for place, cue in enumerate(cues):
        assertion, _, reach = _role(words, cue).partition(" ")
        if assertion in ("plain", "stop", "pause"):
            continue
        if reach in ("onward", "phrase", "next"):
            later = cues[place + 1 : place + _LONGEST_REACH]
            yield from _onward(words, cue, later, assertion, reach)
            if (assertion, reach) == ("withheld", "onward"):
                yield from _onward(words, cue, later, "absent", "phrase")
            if words[cue.first] in ("versus", "vs"):
                yield Scope(assertion, max(cue.first - 2, 0), cue.first, onward=False)
        else:
            first = _reach_back(words, cue, cues[max(0, place - _LONGEST_REACH) : place], assertion, reach)
            yield Scope("allergy list" if assertion == "allergy" else assertion, first, cue.first, onward=False)


def _role(words: Sequence[str], cue: Cue) -> str:
    """Which of its roles a cue plays here: "Fever: no" looks back, and "Lungs: no wheeze" onward."""
    last, following = words[cue.stop - 1], words[cue.stop] if cue.stop < len(words) else "."
    if "relative" in cue.roles:
        return _relatives_role(words, cue)
    if following == "for" and last in ("negative", "neg", "out"):
        return "absent onward"
    if following == "to" and last in ("allergy", "allergies"):
        return "allergy onward"
    for role in cue.roles:
        if role.endswith("answer") and following in _CLOSERS | WORDS["means"] and cue.first > 0:
            return role
    if not words[cue.first].isalpha() and last in ("no", "nil", "denies", "denied", "never"):
        return "absent onward"
    return next((role for role in cue.roles if not role.endswith("answer")), "plain")


def _relatives_role(words: Sequence[str], cue: Cue) -> str:
    before = cue.first - 1
    while before >= 0 and words[before] in WORDS["kin"]:
        before -= 1
    opening = words[before] if before >= 0 else ""
    following = words[cue.stop : cue.stop + 3]
    if opening == "in":
        return "family back"
    if opening == "(" and ")" in following:
        return "family last"
    is_patient = opening in WORDS["self"] or following[:1] == ["of"]
    is_adjective = words[cue.first] == "relative" and not {"with", "had", "has"} & set(following)
    described = "who" in following[:2] or (following[:1] == ["with"] and (opening == "for" or "lives" in words))
    if is_patient or is_adjective or WORDS["witness"].intersection(following):
        return "plain"
    if opening in WORDS["companion"] and not described:
        return "plain"
    return "family phrase" if opening == "whose" else "family onward"


def _ends(cue: Cue, other: Cue, assertion: str, words: Sequence[str]) -> bool:
    """Whether another cue ends this one's reach."""
    word = words[other.first]
    if "relative" in cue.roles:
        # "Mother developed cancer and underwent surgery" goes on; only a turn to the patient ends it.
        turns = word in ("he", "she") and words[other.first - 1] in ("and", ",", "that", "so")
        return turns or word in WORDS["turn"] or word == ";"
    if assertion == "hypothetical":
        return word in WORDS["outcome"] or word == ";"
    return "stop" in other.roles or "stop denial" in other.roles


def _onward(words: Sequence[str], cue: Cue, later: Sequence[Cue], assertion: str, reach: str) -> Iterator[Scope]:
    # A stop right after the cue belongs to it, as in "denies: fever" and "never started".
    later = [other for other in later if other.first > cue.stop]
    stop = next((other.first for other in later if _ends(cue, other, assertion, words)), len(words))
    stop = min(stop, cue.stop + (1 if reach == "next" else _LONGEST_REACH))
    last_or = max((place for place in range(cue.stop, stop) if words[place] in ("or", "nor")), default=0)
    depth = 0
    for place in range(cue.stop, stop):
        depth += (words[place] == "(") - (words[place] == ")")
        if depth < 0 or (reach == "phrase" and place > last_or and words[place] in (",", "and", "with", "for")):
            stop = place
            break

    first = cue.stop
    if assertion == "allergy":
        # In "allergic to sulfa, penicillin, diabetic", the drugs are on the list and the condition is not.
        yield Scope("allergy list", first, stop, onward=True)
        stop = next((place for place in range(first, stop) if words[place] in (",", "and")), stop)
    if assertion in ("absent", "withheld", "allergy", "possible"):
        # In "no rash on warfarin, fever or chills", the warfarin is taken and the list goes on.
        for pause in (other.first for other in later if "pause" in other.roles):
            if first <= pause < stop:
                yield Scope(assertion, first, pause, onward=True)
                first = next((at for at in range(pause, last_or + 1) if words[at] in (",", "or", "nor")), stop)
    yield Scope(assertion, first, stop, onward=True)


def _reach_back(words: Sequence[str], cue: Cue, earlier: Sequence[Cue], assertion: str, reach: str) -> int:
    stops = (other.stop for other in earlier if other.stop < cue.first and other.roles[0].startswith("stop"))
    first, left = max(stops, default=0), 2 if reach == "word" else _LONGEST_REACH
    # Only a plural cue speaks of a whole list: "HIV, HBV and HCV were negative".
    whole_list = reach == "back" and (assertion == "family" or bool({"were", "are"} & set(words[cue.first : cue.stop])))
    depth = 0
    for place in range(cue.first - 1, max(first, cue.first - _LONGEST_REACH) - 1, -1):
        word = words[place]
        depth += word == ")"
        left -= not depth
        depth -= word == "("
        in_list = word in (",", "and") and not depth and not whole_list
        if in_list or left < 0 or (assertion != "family" and (depth < 0 or word == "with")):
            return place + 1
    return max(first, cue.first - _LONGEST_REACH)
