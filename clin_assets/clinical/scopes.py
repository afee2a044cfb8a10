"""How far each cue such as "denies" or "mother" reaches within its sentence, in the manner of ConText.

`lists/cues.txt` gives each cue its roles: an assertion and a reach, or a stop that ends the reach of others.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from clin_assets.clinical.assertion import Scope
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Phrases, phrase_key

_LONGEST_REACH = 200
_LONGEST_TOPIC = 6
"""In tokens: how soon after "went over" a comma shows that a list follows."""
_CLOSERS = frozenset({",", ".", ";", ")", "and", "but", "|"})
_AFTER_AN_ITEM = frozenset({",", ".", "/", ")", "or"})
_OPENERS = frozenset({".", ",", ":", ";", "(", "|", "and"})
ONLY_ENDING = frozenset({"stop", "stop denial", "pause"})
"""The roles of a cue that asserts nothing, and only cuts the reach of others."""
_PREPOSITIONS = ("of", "from", "with", "to", "about", "by")
_TURNS = frozenset({"(", ")", ",", "and", "or", "nor", "for", *_PREPOSITIONS})
"""The only words, beside other cues, at which a cue's reach may end or pause."""
_POSSESSIVES = frozenset({"her", "his", "their", "your", "my"})


class Cue(NamedTuple):
    first: int
    stop: int
    roles: list[str]


@cache
def assertion_cues(lists: Lists) -> Phrases[list[str]]:
    roles = defaultdict(list)
    for head, phrases in lists.entries("cues"):
        for phrase in phrases:
            roles[phrase_key(phrase)].append(head)
    for relative in lists.words("cues")["relative"]:
        roles[f"{relative}'s"].append("relative")
    signs = {";": ["stop"], ":": ["stop denial"], "|": ["stop denial"]}
    return Phrases({**roles, **signs}, ignoring=lists.words("cue_context")["adverb"])


class Sentence:
    def __init__(
        self, words: Sequence[str], cues: Iterable[tuple[int, int, list[str]]], near: Mapping[str, frozenset[str]]
    ) -> None:
        """`near` holds the heads of `lists/cue_context.txt`: the words that change the meaning of a cue beside them."""
        self.words, self.cues, self.near = words, list(map(Cue._make, cues)), near

    def scopes(self) -> Iterator[Scope]:
        for place, cue in enumerate(self.cues):
            if ONLY_ENDING.issuperset(cue.roles):
                continue
            assertion, _, reach = self._role(cue).partition(" ")
            if assertion in ("plain", "stop", "pause"):
                continue
            if reach in ("onward", "phrase", "next", "rest"):
                later = self.cues[place + 1 : place + _LONGEST_REACH]
                yield from self._onward(cue, later, assertion, reach)
                if (assertion, reach) == ("withheld", "onward"):
                    yield from self._onward(cue, later, "absent", "phrase")
                if self.words[cue.first] in ("versus", "vs"):
                    yield Scope(assertion, max(cue.first - 2, 0), cue.first, onward=False)
            else:
                first = self._reach_back(cue, self.cues[max(0, place - _LONGEST_REACH) : place], assertion, reach)
                yield Scope("allergy list" if assertion == "allergy" else assertion, first, cue.first, onward=False)

    def _word(self, place: int) -> str:
        """Beyond either end of the sentence stands a full stop."""
        return self.words[place] if 0 <= place < len(self.words) else "."

    def _role(self, cue: Cue) -> str:
        """Which of its roles a cue plays here: "Fever: no" looks back, and "Lungs: no wheeze" onward."""
        before, last, following = self._word(cue.first - 1), self.words[cue.stop - 1], self._word(cue.stop)
        if "relative" in cue.roles or ("dependant" in cue.roles and before in self.near["whose"]):
            return self._relatives_role(cue)
        if last == "nd" and before[0].isdigit():
            return "plain"  # "2nd" is two tokens.
        if following == "for" and last in ("negative", "neg", "out"):
            return "absent onward"
        if following == "to" and last in ("allergy", "allergies"):
            return "allergy onward"
        if "effect" in cue.roles:
            is_modal = not self.near["modal"].isdisjoint(self.words[max(cue.first - 2, 0) : cue.first])
            return "hypothetical onward" if is_modal else "plain"
        if "topics" in cue.roles:
            topic = self.words[cue.stop : cue.stop + _LONGEST_TOPIC]
            is_warning = "," in topic[1:] and self.near["own case"].isdisjoint(topic)
            return "indication onward" if is_warning else "plain"
        if "absent echo" in cue.roles:
            return "plain" if self.near["denial"].isdisjoint(self.words[: cue.first]) else "absent onward"
        if "indication label" in cue.roles:
            # "Ppx: DVT" opens a list, and "DVT ppx: heparin" follows its condition.
            return "indication word" if before.isalpha() else "indication onward"
        if following == "that" and cue.roles[0].endswith("back"):
            return cue.roles[0].replace("back", "onward")
        if "summons" in cue.roles:
            rest = self.words[cue.stop : cue.stop + _LONGEST_REACH]
            if not self.near["interval"].isdisjoint(rest) and self.near["urgency"].isdisjoint(rest):
                return "plain"
            is_order = before in self.near["before order"] or before in (".", ":", "-", ",")
            return "hypothetical onward" if is_order and following not in self.near["no order"] else "plain"
        if "indication test" in cue.roles:
            is_positive = not self.near["positive"].isdisjoint(self.words[max(cue.first - 4, 0) : cue.stop + 8])
            return "plain" if is_positive else "indication word"
        if last == ")" and self.words[cue.first + 1] == "-":
            # The sign follows its finding in "Wheezing (-) Cough (+)", and leads it in "(-) wheezing (+) cough".
            leads = self.words[0] == "(" or before in (":", ",", ";")
            return "absent phrase" if leads else "absent last"
        if last == ")" and "absent answer" in cue.roles:
            return "absent last"
        for role in cue.roles:
            if role.endswith("answer") and cue.first > 0 and (following in _CLOSERS or following in self.near["means"]):
                return role
        # "Negative fever", at the start of an item.
        opens_item = before in _OPENERS or before in self.near["imaging"] or self.words[cue.first] == ":"
        if last in ("negative", "neg", "absent", "unlikely") and opens_item and "absent answer" in cue.roles:
            return "absent phrase"
        if last == "considered" and opens_item:
            return "hypothetical phrase"
        if not self.words[cue.first].isalpha() and last in ("no", "nil", "denies", "denied", "never"):
            return "absent onward"
        return next((role for role in cue.roles if not role.endswith("answer") and role != "dependant"), "plain")

    def _relatives_role(self, cue: Cue) -> str:
        before = cue.first - 1
        while self._word(before) in self.near["kin"]:
            before -= 1
        opening, following = self._word(before), self.words[cue.stop : cue.stop + 3]
        if opening == "in" or (opening == "on" and "side" in following):
            return "family back"
        if opening in ("(", "-", ":") and self._word(cue.stop) in (")", ".", ",", ";") and before > 0:
            return "family last"
        # "Is a mother of two" is the patient, and "a friend of his" is not.
        is_patient = opening in self.near["self"] or (following[:1] == ["of"] and _POSSESSIVES.isdisjoint(following))
        is_adjective = self.words[cue.first] == "relative" and not {"with", "had", "has"} & set(following)
        described = "who" in following[:2] or (
            following[:1] == ["with"] and (opening == "for" or "lives" in self.words)
        )
        if is_patient or is_adjective or (self.near["witness"].intersection(following) and not described):
            return "plain"
        if opening in self.near["companion"] and not described and not self.words[cue.first].endswith("'s"):
            return "plain"
        return "family phrase" if opening == "whose" else "family onward"

    def _ends(self, cue: Cue, other: Cue, assertion: str) -> bool:
        """Whether another cue ends this one's reach."""
        word = self.words[other.first]
        if "relative" in cue.roles or "dependant" in cue.roles:
            # "Mother developed cancer and underwent surgery" goes on; only a turn to the patient ends it.
            turns = word in ("he", "she") and self.words[other.first - 1] in ("and", ",", "that", "so")
            return turns or word in self.near["turn"] or word == ";"
        if word == "he" and self._word(other.stop) in _AFTER_AN_ITEM:
            return False  # It is hepatic encephalopathy, as in "no ascites, HE or varices".
        if assertion == "hypothetical":
            return word in self.near["outcome"] or word == ";"
        return "stop" in other.roles or "stop denial" in other.roles

    def _onward(self, cue: Cue, later: Sequence[Cue], assertion: str, reach: str) -> Iterator[Scope]:
        words = self.words
        # A stop right after the cue belongs to it, as in "denies: fever" and "do not think that she has".
        start = cue.stop
        while self._word(start) in self.near["subject"] and words[cue.stop - 1] in self.near["opinion"]:
            start += 1
        later = [other for other in later if other.first > start]
        stop = next((other.first for other in later if self._ends(cue, other, assertion)), len(words))
        stop = min(stop, cue.stop + (1 if reach == "next" else _LONGEST_REACH))
        turns = [place for place in range(cue.stop, stop) if words[place] in _TURNS]
        last_or = max([place for place in turns if words[place] in ("or", "nor")], default=0)
        depth = 0
        # In "risks include 1) bleeding 2) stroke", those brackets close nothing.
        is_numbered = bool(turns) and words[turns[0] - 1 : turns[0] + 1] == ["1", ")"]
        for place in turns:
            if is_numbered and words[place] == ")" and words[place - 1].isdigit() and not depth:
                continue
            depth += (words[place] == "(") - (words[place] == ")")
            if depth < 0 or (place > last_or and self._ends_list(cue, place, assertion, reach)):
                stop = place
                break

        first = cue.stop
        if reach == "rest":
            # "No change in her appetite, night sweats or rash" denies all but the first.
            first = next((place for place in range(first, last_or) if words[place] == ","), stop)
            yield Scope(assertion, cue.first, cue.stop, onward=True)
        if assertion == "allergy":
            # In "allergic to sulfa, penicillin, diabetic", the drugs are on the list and the condition is not.
            yield Scope("allergy list", first, stop, onward=True)
            stop = next((place for place in range(first, stop) if words[place] in (",", "and")), stop)
        if assertion in ("absent", "withheld", "allergy", "possible"):
            # In "no rash on warfarin, fever or chills", the warfarin is taken and the list goes on.
            pauses = [other.first for other in later if "pause" in other.roles]
            if assertion == "absent":
                pauses += (place for place in turns if first < place < stop and self._is_taken_as_known(place))
            for pause in sorted(pauses):
                if first <= pause < stop:
                    yield Scope(assertion, first, pause, onward=True)
                    resumes = (at for at in range(pause, stop) if self._resumes(at, last_or))
                    first = next(resumes, stop)
        yield Scope(assertion, first, stop, onward=True)

    def _resumes(self, place: int, last_or: int) -> bool:
        return self.words[place] in ("including", "such") or (
            place <= last_or and self.words[place] in (",", "or", "nor")
        )

    def _ends_list(self, cue: Cue, place: int, assertion: str, reach: str) -> bool:
        word = self.words[place]
        if assertion == "indication" and word == "and":
            # "As needed for nausea and insomnia" ends with its second item.
            return not _CLOSERS.intersection(map(self._word, range(place + 2, place + 4)))
        if reach == "phrase":
            return word in (",", "and", "with", "for")
        # "No surgical history, diabetes" is no list of one kind of thing, as all that a patient denies is.
        is_listing = self.words[cue.first].startswith(("den", "neg"))
        is_whole = self.words[place - 1] in self.near["whole item"] and not is_listing
        return assertion == "absent" and word in (",", "and") and is_whole

    def _is_taken_as_known(self, place: int) -> bool:
        """Whether a denial passes over what follows, as in "no inhaler for asthma" and "no flare of gout"."""
        word, before, following = self.words[place], self.words[place - 1], self._word(place + 1)
        if word == "for":
            return before not in self.near["evidence"]
        if word in _PREPOSITIONS:
            return before in self.near["aspect"] or (following in _POSSESSIVES and word != "of")
        return False

    def _reach_back(self, cue: Cue, earlier: Sequence[Cue], assertion: str, reach: str) -> int:
        words = self.words
        stops = (other.stop for other in earlier if other.stop < cue.first and other.roles[0].startswith("stop"))
        first, left = max(stops, default=0), 2 if reach == "word" else _LONGEST_REACH
        if "indication test" in cue.roles:
            left = 3
        # Only a plural cue speaks of a whole list: "HIV, HBV and HCV were negative".
        is_plural = bool({"were", "are"} & set(words[cue.first : cue.stop]))
        whole_list = reach == "back" and (assertion == "family" or is_plural)
        depth = 0
        for place in range(cue.first - 1, max(first, cue.first - _LONGEST_REACH) - 1, -1):
            word = words[place]
            depth += word == ")"
            # "HSV/VZV" is one item, before "prophylaxis".
            is_slashed = word == "/" or (words[place + 1] == "/" and len(word) > 1)
            left -= not (depth or is_slashed)
            depth -= word == "("
            # In "pneumonia, ruled out", the comma is the cue's own.
            in_list = (
                word in (",", "and") and not depth and not whole_list and (place < cue.first - 1 or reach == "word")
            )
            if in_list or left < 0 or (assertion != "family" and (depth < 0 or word == "with")):
                return place + 1
            if reach == "word" and word in self.near["link"]:
                return place + 1
        return max(first, cue.first - _LONGEST_REACH)
