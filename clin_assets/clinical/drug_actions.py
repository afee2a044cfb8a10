"""What a sentence says is done with each of its drugs: started, given, held, only considered, and so on.

Drugs that stand in a row form a group. A cue of `lists/drug_cues.txt` acts on the group that follows it closely, or
else on the one before it, if that can be its subject. So one drug may have several actions, as in "metformin was held
on admission and restarted at discharge".
"""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Phrases, phrase_key

Span = tuple[int, int]
"""A first word, and the word after the last."""

_LONGEST_GAP = 14
"""The most words between two drugs of a row, such as a dose and a reason."""
_LONGEST_SUBJECT = 18
_ENDINGS = frozenset({"stop", "finish", "switch", "past", "allergy", "avoid", "culture", "consider"})
"""Actions that take a drug out of the main table, and so must stand close to it."""
_OF_ANYTHING = ("change", "past", "consider", "home", "switch", "finish", "culture")
"""Actions that are also said of results, as in "potassium decreased"."""
_NEAR, _FAR = 2, 6
"""How many unknown words may part such an action, and any other, from its drug."""
_DENIED = {
    **dict.fromkeys(
        ("on", "use", "home", "start", "switch to", "give", "prescribe", "discharge", "advise", "consider", "past"),
        "avoid",
    ),
    **dict.fromkeys(("resume", "continue", "finish"), "stop"),
    **dict.fromkeys(("stop", "change", "switch"), "continue"),
    "culture": "culture",
    "allergy": "avoid",
}
_IF_NEEDED = {
    **dict.fromkeys(("start", "switch to", "give", "advise", "discharge"), "consider"),
    **dict.fromkeys(("stop", "change", "switch", "continue"), "use"),
}


class Cue(NamedTuple):
    first: int
    stop: int
    before: str | None
    """Its action on a drug that it stands before."""
    after: str | None


@cache
def _cues(lists: Lists) -> Phrases[dict[str, str]]:
    sides: dict[str, dict[str, str]] = {}
    for head, phrases in lists.entries("drug_cues"):
        action, _, side = head.partition(" ")
        if side in ("before", "after", "either") or action == "plain":
            for phrase in phrases:
                for key in _with_objects(phrase_key(phrase)):
                    for one in ("before", "after") if side == "either" else (side,):
                        sides.setdefault(key, {})[one] = action
    for key, actions in sides.items():
        # "Resumed on" stands after its drug in "aspirin was resumed on Monday".
        verb, _, rest = key.partition(" ")
        if rest in ("on", "with") and "after" in sides.get(verb, {}):
            actions.setdefault("after", sides[verb]["after"])
    return Phrases(sides)


def _with_objects(phrase: str) -> list[str]:
    """The cue "started on" is also "started her on"."""
    verb, _, rest = phrase.partition(" ")
    takes_one = rest.endswith(("on", "with", "off")) and verb not in ("is", "was", "has", "had", "no")
    return [phrase, *(f"{verb} {one} {rest}" for one in ("her", "him", "you", "the patient") if takes_one)]


class Sentence:
    def __init__(self, words: Sequence[str], lists: Lists) -> None:
        # The "i" of "b.i.d." is no pronoun.
        self.words = ["i." if pair == ("i", ".") else pair[0] for pair in pairwise([*words, ""])]
        self._known = lists.words("drug_cues")
        found = _cues(lists).find(words)
        self.cues = [
            Cue(first, stop, sides.get("before"), sides.get("after")) for first, stop, sides in found if "" not in sides
        ]

    def cue_beside(self, span: Span) -> bool:
        """Whether a cue takes this very word as its drug, as in "started on iron" and "potassium was repleted"."""
        first, stop = span
        passed = self._known["auxiliary"] | self._known["negation"] | {"x"}
        leading = (cue for cue in self.cues if cue.before not in (None, *_OF_ANYTHING) and cue.stop <= first)
        trailing = (cue for cue in self.cues if cue.after not in (None, *_OF_ANYTHING) and cue.first >= stop)
        return any(self._known["opening"].issuperset(self.words[cue.stop : first]) for cue in leading) or any(
            all(word in passed or word[0].isdigit() for word in self.words[stop : cue.first]) for cue in trailing
        )

    def mood(self) -> str | None:
        """What the sentence as a whole suggests of a drug that no cue reaches: "Stevens-Johnson syndrome after A"."""
        if not self._known["reaction"].isdisjoint(self.words) and self._known["negation"].isdisjoint(self.words):
            return "allergy"
        return None if self._known["doubt"].isdisjoint(self.words) else "supposed"

    def heading_action(self) -> str | None:
        """What a line such as "Stop taking these:" does with the drugs listed under it."""
        cue = next((cue for cue in self.cues if cue.before not in ("on", "use") or self._is_denied(cue)), None)
        action = cue and (cue.before or cue.after)
        return self._meant(cue, "change" if action == "switch" else action) if cue and action else None

    def _is_denied(self, cue: Cue) -> bool:
        return not self._known["negation"].isdisjoint(self.words[self._opening(cue) : cue.first])

    def actions(self, drugs: Sequence[Span], earlier: bool) -> tuple[list[list[str]], list[str]]:
        """The actions on each drug, and those on an `earlier` sentence's drugs, as in "This was then stopped"."""
        cues = [cue for cue in self.cues if not any(first < cue.stop and cue.first < stop for first, stop in drugs)]
        groups = self._groups(drugs, cues)
        actions: list[list[str]] = [[] for _ in drugs]
        carried: list[str] = []
        governing: Cue | None = None
        for number, cue in enumerate(cues):
            last = next((group for group in reversed(groups) if drugs[group[-1]][1] <= cue.first), None)
            coming = next((group for group in groups if drugs[group[0]][0] >= cue.stop), None)
            start = drugs[coming[0]][0] if coming else len(self.words)
            inner = [other for other in cues[number + 1 :] if other.first < start]
            takes_object = bool(coming and cue.before) and self._reaches(cue, start, inner)
            subject = self._subject(cue, drugs, last, actions) if last and cue.after else []
            is_switch = "switch" in (cue.before, cue.after)
            if subject and not is_switch and takes_object and not self._is_passive(cue):
                subject = []
            if subject and not is_switch:
                takes_object = False
            if is_switch and takes_object and coming:
                is_to = not {"to", "by", "with"}.isdisjoint(self.words[cue.first + 1 : start])
                action = self._meant(cue, "switch")
                for drug in (subject or last or []) if is_to else coming:
                    actions[drug].append(action)
                if is_to:
                    for drug in coming:
                        actions[drug].append(self._meant(cue, "switch to"))
                governing = cue if not is_to else None
                if governing and self.words[cue.stop - 1] not in ("of", "for"):
                    self._switch_to(governing, coming, groups, drugs, actions)
            elif takes_object and coming and cue.before:
                for drug in coming:
                    if cue.before != "dose" or not actions[drug]:
                        actions[drug].append(self._meant(cue, "give" if cue.before == "dose" else cue.before))
            elif subject and cue.after:
                for drug in subject:
                    if cue.after != "home" or actions[drug] in ([], ["on"], ["use"]):
                        actions[drug].append(self._meant(cue, self._without_object(cue, cue.after)))
            elif last and cue.before and self.words[cue.stop : cue.stop + 1] in (["it"], ["them"]):
                for drug in last:
                    actions[drug].append(self._meant(cue, self._without_object(cue, cue.before)))
            elif earlier and not last and cue.after and self._is_of_pronoun(cue):
                carried.append(self._meant(cue, self._without_object(cue, cue.after)))
        return actions, carried

    def _switch_to(
        self, cue: Cue, old: list[int], groups: list[list[int]], drugs: Sequence[Span], actions: list[list[str]]
    ) -> None:
        """In "switched from A to B", B is started. With no B, as in "change Lasix to 40 mg", A goes on."""
        new = next((group for group in groups if group[0] > old[-1]), None)
        between = self.words[drugs[old[-1]][1] : drugs[new[0]][0]] if new else []
        if new and len(between) <= _LONGEST_GAP and not {"to", "with", "by"}.isdisjoint(between[-_FAR:]):
            for drug in new:
                actions[drug].append(self._meant(cue, "switch to"))
        elif self.words[cue.stop - 1] != "from":
            for drug in old:
                actions[drug][-1] = "change"

    def _without_object(self, cue: Cue, action: str) -> str:
        """A drug that is "changed to 40 mg" goes on, and one that is "changed to another agent" does not."""
        is_replaced = not self._known["other"].isdisjoint(self.words[cue.stop : cue.stop + 4])
        return "change" if action == "switch" and not is_replaced else action

    def _groups(self, drugs: Sequence[Span], cues: Sequence[Cue]) -> list[list[int]]:
        groups: list[list[int]] = []
        for number, (first, _) in enumerate(drugs):
            stop = drugs[number - 1][1]
            if number and self._joins(stop, first, cues):
                groups[-1].append(number)
            else:
                groups.append([number])
        return groups

    def _joins(self, first: int, stop: int, cues: Sequence[Cue]) -> bool:
        between = self.words[first:stop]
        if len(between) > _LONGEST_GAP or ";" in between:
            return False
        if any(first <= cue.first < stop and cue.before not in ("home", "dose") for cue in cues):
            return False
        if not (self._known["turn"] | self._known["person"] | self._known["verb"]).isdisjoint(between):
            return False
        joiners = [place for place, word in enumerate(between) if word in self._known["joiner"]]
        if "to" in between and not (joiners and joiners[-1] > between.index("to")):
            return between[between.index("to") - 1][0].isdigit()
        return self._strangers(between[joiners[-1] + 1 if joiners else 0 :]) <= _NEAR

    def _strangers(self, words: Sequence[str]) -> int:
        return sum(len(word) > 3 and word.isalpha() and word not in self._known["opening"] for word in words)

    def _reaches(self, cue: Cue, start: int, inner: Sequence[Cue]) -> bool:
        """Whether the drug at `start` is a cue's object. It reaches through a weak cue, as in "stop home Lasix"."""
        inner = [other for other in inner if other.before != "dose"]
        if any(other.before not in ("home", "on", "use", "give", "past") for other in inner):
            return False
        if (
            inner
            and cue.before != "discharge"
            and not self._known["opening"].issuperset(self.words[cue.stop : inner[0].first])
        ):
            return False
        between = self.words[inner[-1].stop if inner else cue.stop : start]
        if ";" in between or not (self._known["turn"] | self._known["verb"]).isdisjoint(between):
            return False
        if not {"he", "she", "we", "i"}.isdisjoint(between):
            return False
        if cue.before not in _ENDINGS:
            return self._strangers(between) <= _FAR and not (cue.after and between[:1] in ([","], ["and"]))
        if between[:1] in ([","], ["and"], ["for"], ["in"], ["at"]) or (between[:1] == ["on"] and cue.after):
            return False
        # "Stop smoking and aspirin" names two things to stop, and "history of asthma, albuterol" does not.
        is_list = cue.before != "past" or self.words[cue.first] not in (
            "history",
            "prior",
            "previous",
            "past",
            "former",
        )
        return self._strangers(between) <= (_NEAR if is_list else 0) and (is_list or len(between) <= 1)

    def _opening(self, cue: Cue) -> int:
        """Where the auxiliaries and pronouns before a cue begin."""
        passed = self._known["auxiliary"] | self._known["negation"] | self._known["pronoun"]
        place = cue.first
        while place and self.words[place - 1] in passed:
            place -= 1
        return place

    def _is_passive(self, cue: Cue) -> bool:
        return not self._known["passive"].isdisjoint(self.words[self._opening(cue) : cue.first])

    def _is_of_pronoun(self, cue: Cue) -> bool:
        before = self.words[self._opening(cue) : cue.first]
        following = self.words[cue.stop : cue.stop + 2]
        is_object = following[:1] in (["it"], ["them"]) or following in (["this", "."], ["this", "medication"])
        return is_object or not self._known["pronoun"].isdisjoint(before)

    def _subject(self, cue: Cue, drugs: Sequence[Span], group: list[int], actions: list[list[str]]) -> list[int]:
        """The drugs of the group before a cue that it speaks of."""
        opening, end = max(self._opening(cue), drugs[group[-1]][1]), drugs[group[-1]][1]
        between, verbs = self.words[end:opening], self.words[opening : cue.first]
        following = self.words[cue.stop] if cue.stop < len(self.words) else "."
        is_closed = self.words[cue.stop - 1] == "on" or following in self._known["closer"] or following[0].isdigit()
        if len(between) > _LONGEST_SUBJECT or (not is_closed and not self._is_passive(cue) and between):
            return []
        is_loose = cue.before is None and not verbs and between and cue.after in _ENDINGS
        if is_loose and (between[-1] not in ("but", "and", "-", "(", ":", ",") or cue.after == "allergy"):
            return []
        if between[-1:] and between[-1] in self._known["person"]:
            # In "which she received" and "but he stopped it", the drug is the object.
            is_object = "which" in between[-2:] or self._is_of_pronoun(cue) or cue.before is None
            is_moved = cue.after == "switch" or self.words[cue.stop - 1] == "off"
            return group if is_object or is_moved else []
        has_own_clause = between[-1:] in (["and"], ["but"], [","], [";"], ["("], ["-"], [":"]) or "which" in verbs
        is_subject = (self._known["clause"] | self._known["turn"] | self._known["verb"]).isdisjoint(between)
        if not (has_own_clause or is_subject or self._is_of_pronoun(cue)):
            return []
        if has_own_clause and not is_closed:
            return []
        # In "continued aspirin and Plavix was held", the verb is the last drug's alone.
        is_shared = not self._known["plural"].isdisjoint(verbs) or not actions[group[0]]
        if is_shared and (verbs or len(group) == 1 or self.words[drugs[group[-1]][0] - 1] != ","):
            return group
        if has_own_clause and not {"which", "it", "this"} & set(verbs) and between[-1:] in (["and"], ["but"], [","]):
            return group
        return self._last_product(drugs, group)

    def _last_product(self, drugs: Sequence[Span], group: list[int]) -> list[int]:
        first = len(group) - 1
        while first and self.words[drugs[group[first - 1]][1] : drugs[group[first]][0]] in (["/"], ["-"], ["("]):
            first -= 1
        return group[first:]

    def _meant(self, cue: Cue, action: str) -> str:
        """The action, given what stands around its cue: "do not stop", "may need to start", "restart in a week"."""
        opening = self._opening(cue)
        verbs = self.words[opening : cue.first]
        if self._is_denied(cue):
            return _DENIED.get(action, "use")
        clause = self._clause(opening)
        own = self.words[cue.first : cue.stop]
        has_modal = not self._known["modal"].isdisjoint(verbs)
        is_future = has_modal or not any(word.endswith("ed") or word in self._known["told"] for word in own)
        rest = self.words[cue.stop : cue.stop + _LONGEST_GAP]
        if action == "resume" and is_future and not self._known["later"].isdisjoint([*rest, *clause[:1]]):
            return "stop"
        is_weighed = any(
            other.before in ("consider", "avoid")
            and other.stop <= cue.first
            and self._known["opening"].issuperset(self.words[other.stop : opening])
            for other in self.cues
            if other != cue
        )
        is_conditional = is_future and not self._known["condition"].isdisjoint([*clause, *verbs])
        if is_weighed or is_conditional or (is_future and "if" in rest and action != "continue"):
            return _IF_NEEDED.get(action, "consider" if is_weighed else action)
        is_at_discharge = (
            "discharge" in [*clause, *rest]
            and "until" not in rest
            and all(other.after != "stop" for other in self.cues)
        )
        if action in ("start", "switch to", "continue", "resume", "home") and is_at_discharge:
            return "discharge"
        if (
            own[0] == "treated"
            and opening == cue.first
            and opening
            and self.words[opening - 1] not in self._known["person"]
        ):
            return "treated"
        if action == "give" and own[0].endswith("ing") and not {"is", "currently", "been", "now"}.isdisjoint(verbs):
            return "use"
        return "prescribe" if action == "give" and has_modal and verbs[-1:] != ["to"] else action

    def _clause(self, stop: int) -> Sequence[str]:
        """The words before `stop`, back to where the sentence last turned."""
        first = max(stop - 2 * _LONGEST_GAP, 0)
        turns = [place for place in range(first, stop) if self.words[place] in (";", "but", "so", "however")]
        return self.words[turns[-1] if turns else first : stop]
