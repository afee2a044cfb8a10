"""The cues of `lists/drug_cues.txt` in a sentence, and what each means there.

A cue names an action, such as `stop`. The words around it may change that: "do not stop" continues the drug, and
"could start" only considers it.
"""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise, product, takewhile
from typing import NamedTuple

from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Phrases, phrase_key, places_in

Span = tuple[int, int]
"""A first word, and the word after the last."""

_CLAUSE = 14
"""How many words after a cue, and twice as many before it, may change its meaning."""
_SINCE_REACH = 4
"""How many words after a cue may hold the "since" that says its drug goes on."""
_SIDES = {"before": ("before",), "after": ("after",), "either": ("before", "after")}
_BEGINNINGS = ("start", "switch to", "give", "advise", "discharge")
_ALSO_OF_RESULTS = (None, "change", "past", "consider", "home", "switch", "finish", "culture")
"""Actions that do not show a word to be a drug, since "potassium decreased" too."""
_NEXT_ORDER = (",", ";", "(", "and", "then", "but", "until", "to")
_END_OF_ORDER = (",", ";", "(", "then", "but", "until", "resume", "restart")
_PLAIN_ORDERS_TO_STOP = ("stop", "hold", "discontinue", "withhold", "pause", "dc", "drop")
_ORDERS_TO_STOP = (*_PLAIN_ORDERS_TO_STOP, "held", "stopped", "discontinued")
_DAY_OF_A_PROCEDURE = frozenset({("morning", "of"), ("am", "of"), ("day", "of"), ("night", "before")})
_NEXT_VISIT = frozenset({("next", "visit"), ("next", "appointment"), ("next", "appt")})
_HOW_OFTEN = (
    "a",
    "per",
    "each",
    "every",
    "in",
    "at",
    "on",
    "now",
    "today",
    "more",
    "again",
    "for",
    "as",
    "prn",
    "x",
    "needed",
    "you",
    "by",
    "with",
    "before",
    "after",
    "po",
    "iv",
    "im",
)
"""After "once" and "when", these say how a drug is taken."""
_WHEN_DENIED = {
    **dict.fromkeys((*_BEGINNINGS, "on", "use", "home", "prescribe", "consider", "past", "allergy"), "avoid"),
    **dict.fromkeys(("resume", "continue", "finish"), "stop"),
    **dict.fromkeys(("stop", "change", "switch"), "continue"),
    "culture": "culture",
    "respond": "respond",
    "avoid": "use",
}
_WHEN_CONDITIONAL = {
    **dict.fromkeys(_BEGINNINGS, "consider"),
    **dict.fromkeys(("stop", "change", "switch", "continue"), "use"),
}


class DrugCue(NamedTuple):
    first: int
    stop: int
    before: str | None
    """Its action on a drug that it stands before."""
    after: str | None


@cache
def _cues(lists: Lists) -> Phrases[dict[str, str]]:
    cues: dict[str, dict[str, str]] = {phrase_key(phrase): {} for phrase in lists.words("drug_cues")["plain"]}
    for phrase in _past_lists(lists):
        cues[phrase] = {"before": "past"}
    for head, phrases in lists.entries("drug_cues"):
        action, _, side = head.partition(" ")
        if side not in _SIDES:
            continue
        for phrase in phrases:
            for key in _forms(phrase_key(phrase)):
                cues.setdefault(key, {}).update(dict.fromkeys(_SIDES[side], action))
    for key, actions in cues.items():
        # "Resumed on" stands after its drug in "aspirin was resumed on Monday".
        verb, _, rest = key.partition(" ")
        if actions and rest in ("on", "with") and "after" in cues.get(verb, {}):
            actions.setdefault("after", cues[verb]["after"])
    return Phrases(cues)


def _past_lists(lists: Lists) -> list[str]:
    """The phrases that open a list of past drugs, such as "prior regimens" and "past med trials"."""
    known = lists.words("drug_cues")
    choices = product(known["list opener"], ["", *known["list subject"]], known["list noun"])
    return [" ".join(filter(None, words)) for words in choices]


@cache
def _listed(lists: Lists, heads: tuple[str, ...]) -> frozenset[str]:
    return frozenset().union(*(lists.words("drug_cues")[head] for head in heads))


def _forms(phrase: str) -> list[str]:
    """The cue "started on" is also "started her on", and "rash with" is also "rash w/"."""
    verb, _, rest = phrase.partition(" ")
    takes_one = rest.endswith(("on", "with", "off")) and verb not in ("is", "was", "has", "had", "no")
    forms = [phrase, *(f"{verb} {one} {rest}" for one in ("her", "him", "you", "the patient") if takes_one)]
    if phrase.endswith(" with"):
        forms.append(f"{phrase.removesuffix('with')}w /")
    return forms


def _waits(rest: Sequence[str]) -> bool:
    """Whether an order waits for something, as in "once platelets recover" and not in "once daily"."""
    clause = list(takewhile(lambda word: word not in _NEXT_ORDER, rest))
    if not _NEXT_VISIT.isdisjoint(pairwise(clause)):
        return True
    return any(
        word in ("once", "when")
        and following.isalpha()
        and following not in _HOW_OFTEN
        and not following.endswith("ly")
        for word, following in pairwise(clause)
    )


def _names_a_lower_dose(rest: Sequence[str]) -> bool:
    """As in "drop Lasix to 20" and "drop the evening dose"."""
    order = list(takewhile(lambda word: word not in _END_OF_ORDER, rest))
    return "dose" in order or any(word in ("to", "by") and then[0].isdigit() for word, then in pairwise(order))


class DrugSentence:
    def __init__(self, words: Sequence[str], lists: Lists) -> None:
        self.words = list(words)
        for place in places_in({"i"}, words):
            if words[place + 1 : place + 2] == ["."]:
                self.words[place] = "i."  # The "i" of "b.i.d." is no pronoun.
        self._lists, self.known = lists, lists.words("drug_cues")
        # A bullet is no part of a cue, though the dash of "Lasix - hold" is.
        found = _cues(lists).find(["*", *words[1:]] if self.words[:1] == ["-"] else words)
        self.cues = [
            DrugCue(first, stop, sides.get("before"), sides.get("after")) for first, stop, sides in found if sides
        ]
        if "drop" in self.words:
            self.cues = [cue for cue in self.cues if not self._is_a_drop(cue)]

    def _is_a_drop(self, cue: DrugCue) -> bool:
        """Tell "1 drop timolol" and "a drop in pressure" from the order "drop aspirin"."""
        if self.words[cue.first : cue.stop] != ["drop"]:
            return False
        lead = self.words[cue.first - 1] if cue.first else "."
        is_order = lead in (".", ":", ";", "-", "*", ">") or self.has(
            [lead], "auxiliary", "negation", "person", "clause"
        )
        return not is_order or self.words[cue.stop : cue.stop + 1] in (["of"], ["in"], [":"], ["-"])

    def is_preposition(self, cue: DrugCue) -> bool:
        """Whether "given" means "because of", as in "no Lasix given AKI" and "given AKI, Lasix was held"."""
        if self.words[cue.first : cue.stop] != ["given"] or self.has(self.verbs(cue), "passive"):
            return False
        rest = self.words[cue.stop : cue.stop + _CLAUSE]
        if not rest or not rest[0].isalpha() or self.has(rest[:1], "manner", "closer"):
            return False
        opens_clause = cue.first == 0 or self.has(self.words[cue.first - 1 : cue.first], "person", "clause")
        later = (other for other in self.cues if cue.first < other.first < cue.stop + _CLAUSE)
        return not opens_clause or any("," in self.words[cue.stop : other.first] for other in later)

    def has(self, words: Sequence[str], *heads: str) -> bool:
        """Whether any of the words is listed under any of the heads."""
        return not _listed(self._lists, heads).isdisjoint(words)

    def verbs(self, cue: DrugCue) -> list[str]:
        """The auxiliaries, negations and pronouns that lead up to a cue, as in "which was not" before "restarted"."""
        first = cue.first
        while first and self.has(self.words[first - 1 : first], "auxiliary", "negation", "pronoun"):
            first -= 1
        return self.words[first : cue.first]

    def meaning(self, cue: DrugCue, action: str, *, is_denied: bool = False, stop: int | None = None) -> str:
        """`is_denied` says that the drug itself is, as in "no heparin was given". Words from `stop` on are not read."""
        if action == "imply":
            return "use"
        verbs, own = self.verbs(cue), self.words[cue.first : cue.stop]
        opening = cue.first - len(verbs)
        governor = self._governor(cue, opening)
        if is_denied or governor == "avoid" or self.has(verbs, "negation"):
            # "No cough with lisinopril" denies the cough.
            return "on" if self.has(own, "side effect") and own[-1] != "to" else _WHEN_DENIED[action]
        if governor == "consider" and not own[0].startswith("refill"):
            return "stop" if action == "resume" else _WHEN_CONDITIONAL.get(action, "consider")
        if action == "past" and governor in ("continue", "resume"):
            return governor  # "Continue prior medications"
        clause, rest = self._clause(opening), self.words[cue.stop : stop or cue.stop + _CLAUSE][:_CLAUSE]
        if action == "past" and own[0] == "has" and "since" in rest[:_SINCE_REACH]:
            return "use"  # "has taken Humira since June"
        is_told = self.has(own, "told") or any(word.endswith("ed") for word in own)
        if self.has(own, "opinion") and "if" in clause and not self.has(verbs, "past tense"):
            is_told = False  # "If the scan is clear, Eliquis is indicated."
        if action == "stop" and own[0] == "drop" and _names_a_lower_dose(rest):
            return "change"
        if self.has(verbs, "modal") or not is_told:
            if action == "resume" and self.has([*clause[:1], *rest], "later"):
                return "stop"
            if action == "stop" and self._stops_later(own, [*clause, *verbs], rest):
                return "use"
            is_not_yet = action.startswith("switch") and "until" in clause
            is_not_yet |= action == "start" and (_waits(rest) or self._starts_later([*clause, *verbs]))
            is_not_yet |= action.startswith(("start", "switch")) and self.has(verbs, "hedge")
            if is_not_yet or self.has([*clause, *verbs], "condition") or ("if" in rest and action != "continue"):
                return _WHEN_CONDITIONAL.get(action, action)
        if action in ("start", "switch to", "continue", "resume", "home", "on") and "discharge" in [*clause, *rest]:
            is_ended = "until" in rest or any(other.after == "stop" for other in self.cues)
            return action if is_ended else "discharge"
        return self._giving(own, verbs, clause) if action == "give" else action

    def _stops_later(self, own: Sequence[str], clause: Sequence[str], rest: Sequence[str]) -> bool:
        """Whether an order is for another day: "hold Coreg for HR < 55", "stop Plavix 5 days before surgery"."""
        if own[0] not in _ORDERS_TO_STOP or self.has(clause, "past tense"):
            return False
        order = list(takewhile(lambda word: word not in _END_OF_ORDER, rest))
        if "for" in order and self.has(order, "vital sign") and self.has(order, "limit"):
            return True
        if not _DAY_OF_A_PROCEDURE.isdisjoint(pairwise(order)):
            return True
        # "Stopped when the rash began" tells what happened.
        if own[0] in _PLAIN_ORDERS_TO_STOP and _NEXT_VISIT.isdisjoint(pairwise(order)) and _waits(order):
            return True
        for place, word in enumerate(order):
            if place > 1 and order[place - 1].isdigit() and self.has([word], "span of time"):
                # The two weeks of "stop Lasix and return in 2 weeks" are the visit's.
                is_delayed = order[place - 2] in ("in", "after") and {"and", "with"}.isdisjoint(order[:place])
                return is_delayed or order[place + 1 : place + 2] in (["before"], ["prior"])
        return False

    def _starts_later(self, lead: list[str]) -> bool:
        """Tell "check TPMT before starting Imuran" from "it was 9 before starting Ozempic"."""
        is_before = lead[-1:] == ["before"] or lead[-2:] == ["prior", "to"]
        return is_before and not self.has(self.words, "past tense", "present tense")

    def _giving(self, own: Sequence[str], verbs: Sequence[str], clause: Sequence[str]) -> str:
        """Tell "was given" from "is receiving", "will be given" and "hypertension treated with"."""
        if own[0] in ("treated", "tx") and not verbs and clause and not self.has(clause[-1:], "person"):
            return "treated"
        if own[0].endswith("ing") and not {"is", "currently", "been", "now"}.isdisjoint(verbs):
            return "use"
        return "prescribe" if self.has(verbs, "modal") and verbs[-1] != "to" else "give"

    def _governor(self, cue: DrugCue, opening: int) -> str | None:
        """The action of the cue that this one depends on, as "starting" does in "consider starting"."""
        earlier = next((other for other in reversed(self.cues) if other.stop <= cue.first), None)
        is_adjacent = earlier and self.known["opening"].issuperset(self.words[earlier.stop : opening])
        return earlier.before if earlier and is_adjacent else None

    def _clause(self, stop: int) -> Sequence[str]:
        """The words before `stop`, back to where the sentence last turned."""
        first = max(stop - 2 * _CLAUSE, 0)
        turns = [place for place in range(first, stop) if self.words[place] in (";", "but", "so", "however")]
        return self.words[turns[-1] if turns else first : stop]

    def is_beside_cue(self, span: Span) -> bool:
        """Whether a cue takes this very word as its drug, as in "started on iron" and "potassium was repleted"."""
        first, stop = span
        for cue in self.cues:
            is_switched = cue.before == "switch" and self.words[stop : stop + 1] == ["to"]
            if cue.stop <= first and (is_switched or cue.before not in _ALSO_OF_RESULTS):
                is_beside = self.known["opening"].issuperset(self.words[cue.stop : first])
            elif cue.first >= stop and cue.after not in (*_ALSO_OF_RESULTS, "dose"):
                # A count may come between, as in "epi x3 was given".
                between = self.words[stop : cue.first - len(self.verbs(cue))]
                is_beside = all(word == "x" or word.isdigit() for word in between)
            else:
                is_beside = False
            if is_beside:
                return True
        return False

    def mood(self, later_drugs: Sequence[int]) -> str | None:
        """What the whole sentence suggests of a drug that no cue reaches, as in "Bactrim is a poor choice".

        A clause that has a later drug of its own says nothing, as in "flu shot today, declines Shingrix".
        """
        if self.has(self.words, "reaction") and not self.has(self.words, "negation") and "for" not in self.words:
            return "allergy"
        others = (cue.first for cue in self.cues if cue.stop in later_drugs and self.words[cue.first - 1] in (",", ";"))
        return "supposed" if self.has(self.words[: next(others, None)], "doubt") else None

    def as_heading(self) -> str | None:
        """What a line such as "Stop taking these:" does with the drugs listed under it."""
        for cue in self.cues:
            action = cue.before or cue.after
            if action and (action not in ("on", "use") or self.has(self.verbs(cue), "negation")):
                return self.meaning(cue, {"switch": "change", "dose": "give"}.get(action, action))
        return None
