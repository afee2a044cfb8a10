"""How far each cue such as "denies" or "mother" reaches, in the manner of ConText."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clin_assets.clinical.words import Phrases, phrase_key, read_list, word_sets

WORDS = word_sets("cues")
_LONGEST_REACH = 60
_CLOSERS = frozenset({",", ".", ";", ")", "and", "but"})


def _cues() -> Phrases[list[str]]:
    roles = defaultdict(list)
    for head, phrases in read_list("cues"):
        if head not in ("kin", "companion", "witness", "patient"):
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
    for place, cue in enumerate(cues):
        assertion, _, reach = _role(words, cue).partition(" ")
        if assertion in ("plain", "stop"):
            continue
        if reach in ("onward", "phrase", "next"):
            stop = _reach_onward(words, cue, cues[place + 1 : place + _LONGEST_REACH], assertion, reach)
            if assertion == "allergy":
                # In "allergic to sulfa, penicillin, diabetic", the drugs go on the list and the condition does not.
                yield Scope("allergy list", cue.stop, stop, onward=True)
                stop = next((place for place in range(cue.stop, stop) if words[place] in (",", "and")), stop)
            yield Scope(assertion, cue.stop, stop, onward=True)
        else:
            first = _reach_back(words, cue, cues[max(0, place - _LONGEST_REACH) : place], assertion, reach)
            yield Scope(assertion, first, cue.first, onward=False)


def _role(words: Sequence[str], cue: Cue) -> str:
    """Which of its roles a cue plays here: "Fever: no" looks back, and "Lungs: no wheeze" onward."""
    following = words[cue.stop] if cue.stop < len(words) else "."
    if "relative" in cue.roles:
        return _relatives_role(words, cue)
    if following == "for" and words[cue.stop - 1] in ("negative", "neg", "out"):
        return "absent onward"
    if following == "to" and words[cue.stop - 1] in ("allergy", "allergies"):
        return "allergy onward"
    for role in cue.roles:
        if role.endswith("answer") and following in _CLOSERS and cue.first > 0:
            return role
    if words[cue.first] in (":", "-", "?") and words[cue.stop - 1] in ("no", "nil", "denies", "denied", "never"):
        return "absent onward"
    return next((role for role in cue.roles if not role.endswith("answer")), "plain")


def _relatives_role(words: Sequence[str], cue: Cue) -> str:
    before = cue.first - 1
    while before >= 0 and words[before] in WORDS["kin"]:
        before -= 1
    preposition = words[before] if before >= 0 else ""
    following = words[cue.stop : cue.stop + 3]
    if preposition == "in" or (preposition == "(" and ")" in following):
        return "family last" if preposition == "(" else "family back"
    if words[cue.first] == "relative" and not {"with", "had", "has"} & set(following):
        return "plain"
    if following[:1] == ["who"] or following[:2] == [",", "who"]:
        return "plain" if WORDS["witness"].intersection(following) else "family onward"
    if preposition in WORDS["companion"] and following[:1] != ["with"]:
        return "plain"
    return "plain" if WORDS["witness"].intersection(following) else "family onward"


def _stops(cue: Cue, assertion: str, words: Sequence[str]) -> bool:
    if assertion == "relative's":
        # "Mother developed cancer and underwent surgery" goes on; only a turn to the patient ends it.
        return words[cue.first] in (
            "patient",
            "pt",
            "but",
            "however",
            "whereas",
            "while",
            "presents",
            ";",
            "personal",
        ) or (words[cue.first] in ("he", "she") and words[cue.first - 1] in ("and", ",", "that", "so"))
    if assertion == "hypothetical":
        return words[cue.first] in ("but", "however", "because", "so", "then", "started", "underwent", "received", ";")
    return "stop" in cue.roles or "stop denial" in cue.roles


def _reach_onward(words: Sequence[str], cue: Cue, later: Sequence[Cue], assertion: str, reach: str) -> int:
    if reach == "next":
        return cue.stop + 1
    if "relative" in cue.roles:
        assertion = "relative's"
    # A stop right after the cue belongs to it, as in "denies: fever" and "never started".
    stops = (other.first for other in later if other.first > cue.stop and _stops(other, assertion, words))
    stop = min(next(stops, len(words)), cue.stop + _LONGEST_REACH)
    reached, depth = words[cue.stop : stop], 0
    is_list = "or" in reached or "nor" in reached
    for place, word in enumerate(reached):
        depth += (word == "(") - (word == ")")
        if depth < 0 or (reach == "phrase" and not is_list and word in (",", "and", "with", "for")):
            return cue.stop + place
    return stop


def _reach_back(words: Sequence[str], cue: Cue, earlier: Sequence[Cue], assertion: str, reach: str) -> int:
    stops = (other.stop for other in reversed(earlier) if other.stop < cue.first and _stops(other, "absent", words))
    first = max(next(stops, 0), cue.first - (2 if assertion == "indication" else _LONGEST_REACH))
    # Only a plural cue speaks of a whole list: "HIV, HBV and HCV were negative".
    whole_list = reach == "back" and (assertion == "family" or bool({"were", "are"} & set(words[cue.first : cue.stop])))
    depth = 0
    for place in range(cue.first - 1, first - 1, -1):
        word = words[place]
        depth += (word == ")") - (word == "(")
        in_list = word in (",", "and") and not depth and not whole_list
        if (depth < 0 and assertion != "family") or in_list or (word == "with" and assertion != "family"):
            return place + 1
    return first
