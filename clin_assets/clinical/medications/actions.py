"""Which drugs each cue of a sentence acts on.

Drugs that stand in a row form a group. A cue acts on the group that follows it closely, or else on the one before it,
if that can be its subject. So one drug may have several actions, as in "metformin was held on admission and restarted
at discharge".
"""

from collections.abc import Sequence
from itertools import pairwise, takewhile

from clin_assets.clinical.medications.cues import DrugCue, DrugSentence, Span
from clin_assets.clinical.tense import YEARS

Group = list[int]
"""Drugs in a row, by their numbers in the sentence."""

REFERRING = ("stop", "resume", "past", "switch", "finish")
"""The actions that may reach a drug of an earlier sentence."""
_LONGEST_GAP = 14
"""The most words between two drugs of a row, such as a dose and a reason."""
_LONGEST_SUBJECT = 18
"""The most words between a drug and a cue after it."""
_ENDINGS = frozenset({"stop", "finish", "switch", "past", "allergy", "avoid", "culture", "consider"})
"""Actions that take a drug out of the main table, and so must stand close to it."""
_DENIABLE = frozenset({"give", "start", "use", "on", "prescribe", "advise"})
"""Actions that a "no" before the drug undoes."""
_NEAR, _FAR = 2, 6
"""How many unknown words may part such an action, and any other, from its drug."""
_TOWARDS = frozenset({"to", "by", "with"})
_REPLACING = ("replaced", "replaces", "replace", "replacing")
_ARROWS = (">", "→")
_TAG_MARKS = ("-", "(")
_WEAK = ("home", "on", "use", "imply", "give", "respond", "past")
"""Actions that another cue reaches through, as "stop" does in "stop taking home Lasix"."""


class Actions:
    """The actions of a sentence, in its order."""

    def __init__(self, sentence: DrugSentence, drugs: Sequence[Span]) -> None:
        self._sentence, self._words, self._has, self._drugs = sentence, sentence.words, sentence.has, drugs
        named = {place for first, stop in drugs for place in range(first, stop)}
        cues = (cue for cue in sentence.cues if named.isdisjoint(range(cue.first, cue.stop)))
        self._cues = [cue for cue in cues if cue.stop in named or not sentence.is_preposition(cue)]
        self._cues = [cue for cue in self._cues if self._words[cue.stop - 1] not in _ARROWS or self._joins_drugs(cue)]
        self._cues = [self._as_order(cue) for cue in self._cues if not self._is_noun(cue, named)]
        self._groups = self._grouped()
        self.of_drugs: list[list[str]] = [[] for _ in drugs]
        self.of_pronoun: list[str] = []
        """The actions on a drug of an earlier sentence, as in "This was then stopped"."""
        for cue in self._cues:
            self._act(cue)
        self._fill_past_list()

    def _is_noun(self, cue: DrugCue, named: set[int]) -> bool:
        """As "taper" is in "prednisone taper and Remicade"."""
        return cue.first - 1 in named and self._words[cue.first : cue.stop + 1] in (["taper", "and"], ["taper", "+"])

    def _as_order(self, cue: DrugCue) -> DrugCue:
        """Tell the order in "AKI - hold lisinopril" from the tag in "lisinopril - hold"."""
        if cue.after != "stop" or self._words[cue.first] not in _TAG_MARKS:
            return cue
        start = next((first for first, _ in self._drugs if first >= cue.stop), len(self._words))
        between = self._words[cue.stop : start]
        has_object = start < len(self._words) and all(
            word.isalpha() and self._has([word], "opening") for word in between
        )
        is_order = has_object or not any(stop <= cue.first for _, stop in self._drugs)
        return DrugCue(cue.first + 1, cue.stop, "stop", None) if is_order else cue

    def _fill_past_list(self) -> None:
        """A label such as "Prior trials:" holds for its whole list, whatever remarks stand between the drugs."""
        label = next((cue for cue in self._cues if self._words[cue.stop : cue.stop + 1] == [":"]), None)
        if label is None or label.before != "past":
            return
        for drug, (first, _) in enumerate(self._drugs):
            between = self._words[label.stop + 1 : first]
            if ":" in between or self._has(between, "present tense"):
                break
            if first > label.stop and not self.of_drugs[drug]:
                self._add(label, "past", [drug])

    def _joins_drugs(self, arrow: DrugCue) -> bool:
        """Whether an arrow stands for "changed to", as in "warfarin -> apixaban" and not in "AKI -> Lasix held"."""
        ends = [stop for _, stop in self._drugs if stop <= arrow.first]
        between = self._words[ends[-1] : arrow.first] if ends else [";"]
        is_after_drug = {";", ",", "and"}.isdisjoint(between) and not self._strangers(between)
        return is_after_drug and any(first == arrow.stop for first, _ in self._drugs)

    def _act(self, cue: DrugCue) -> None:
        last = next((group for group in reversed(self._groups) if self._drugs[group[-1]][1] <= cue.first), [])
        coming = next((group for group in self._groups if self._drugs[group[0]][0] >= cue.stop), [])
        objects = coming if coming and cue.before and self._reaches(cue, self._drugs[coming[0]][0]) else []
        subjects = self._subjects(cue, last) if last and cue.after else []
        if objects and "switch" in (cue.before, cue.after):
            self._switch(cue, subjects or last, objects)
        elif cue.before == "dose":
            self._add(cue, "give", [drug for drug in objects if not self.of_drugs[drug]])
        elif objects and cue.before and not (subjects and self._is_passive(cue)):
            self._add(cue, cue.before, self._before_new_order(objects) if cue.before == "stop" else objects)
        elif subjects and cue.after == "home":
            self._add(cue, "home", [drug for drug in subjects if self.of_drugs[drug] in ([], ["on"], ["use"])])
        elif subjects and cue.after == "dose":
            self._add(cue, "give", [drug for drug in subjects if not self.of_drugs[drug]])
        elif subjects and cue.after:
            self._add(cue, self._without_object(cue, cue.after), subjects)
        elif last and cue.before and self._words[cue.stop : cue.stop + 1] in (["it"], ["them"]):
            self._add(cue, self._without_object(cue, cue.before), last)
        elif last and self._is_advice_to_stop(cue):
            self._add(cue, "stop", self._last_product(last))
        elif not last and cue.after in REFERRING and self._refers_back(cue):
            self.of_pronoun.append(self._sentence.meaning(cue, self._without_object(cue, cue.after)))

    def _add(self, cue: DrugCue, action: str, group: Group) -> None:
        if group:
            is_denied = action in _DENIABLE and self._follows_no(cue, group[0])
            meaning = self._sentence.meaning(cue, action, is_denied=is_denied)
            for drug in group:
                self.of_drugs[drug].append(meaning)
            if self._ends_in_fallback(group):
                firm = self._sentence.meaning(cue, action, is_denied=is_denied, stop=self._drugs[group[-1]][0])
                for drug in group[:-1]:
                    self.of_drugs[drug][-1] = firm

    def _before_new_order(self, group: Group) -> Group:
        """The drugs to stop in "hold Norvasc, hydralazine prn SBP > 180", where the last has an order of its own."""
        for place, (left, right) in enumerate(pairwise(group), 1):
            between, stop = self._between(left, right), self._drugs[right][1]
            if between[-1:] != [","] or "prn" in between:
                continue
            order = list(takewhile(lambda word: word not in (",", ";", ".", "and"), self._words[stop : stop + _FAR]))
            is_closed_list = right != group[-1] and "and" in self._between(group[-2], group[-1])
            if "prn" in order[:-1] and not is_closed_list and not self._has(order, "turn", "told"):
                return group[:place]
        return group

    def _ends_in_fallback(self, group: Group) -> bool:
        """Whether an "if" is the last drug's alone, as in "try Crestor 5, Zetia if not tolerated"."""
        stop = self._drugs[group[-1]][1]
        if len(group) < 2 or self._words[stop : stop + 1] != ["if"]:
            return False
        between = self._between(group[-2], group[-1])
        return between[-1:] == [","] and (len(group) == 2 or between[0][0].isdigit())

    def _is_advice_to_stop(self, cue: DrugCue) -> bool:
        """Whether an order with no object is for the drug before it, as in "takes Premarin, advised to stop"."""
        lead = self._words[max(cue.first - 2, 0) : cue.first]
        is_advice = cue.before == "stop" and lead[-1:] == ["to"] and self._has(lead, "advising")
        is_last = all(first < cue.first for first, _ in self._drugs)
        return is_advice and is_last and self._is_closed(cue)

    def _follows_no(self, cue: DrugCue, drug: int) -> bool:
        """Whether a cue's drug is denied, as in "no heparin was given" and "she takes no aspirin"."""
        first = self._drugs[drug][0]
        while first and self._has(self._words[first - 1 : first], "after no"):
            first -= 1
        # In "no aspirin, was started on Plavix", the cue has a clause of its own.
        is_parted = "," in self._words[self._drugs[drug][1] : cue.first][-2:]
        return first > 0 and self._words[first - 1] in ("no", "neither") and not is_parted

    def _switch(self, cue: DrugCue, before: Group, after: Group) -> None:
        """Read "A was changed to B", "changed from A to B", "B instead of A", and "change A to 40 mg"."""
        is_arrow = self._words[cue.stop - 1] in _ARROWS
        if is_arrow or not _TOWARDS.isdisjoint(self._words[cue.first + 1 : self._drugs[after[0]][0]]):
            old, new = before, after
        elif self._is_replacing(cue, before):
            old, new = after, before
        elif self._words[cue.stop - 1] in ("of", "for"):
            old, new = after, []
        else:
            old, new = after, next((group for group in self._groups if group[0] > after[-1]), [])
            between = self._between(old[-1], new[0]) if new else []
            if len(between) > _LONGEST_GAP or _TOWARDS.isdisjoint(between[-_FAR:]):
                self._add(cue, "switch" if self._words[cue.stop - 1] == "from" else "change", old)
                return
        # In "sensitive to oxacillin, and was switched to nafcillin", the oxacillin was never taken.
        self._add(cue, "switch", [drug for drug in old if self.of_drugs[drug][-1:] not in (["culture"], ["allergy"])])
        self._add(cue, "switch to", new)

    def _is_replacing(self, cue: DrugCue, before: Group) -> bool:
        """Whether the drugs before a cue are the new ones, as in "Ocrevus replaced Gilenya"."""
        if not before or self._words[cue.first] not in _REPLACING or self._is_passive(cue):
            return False
        between = self._words[self._drugs[before[-1]][1] : cue.first - len(self._sentence.verbs(cue))]
        is_relative = "which" in self._sentence.verbs(cue)
        return not self._strangers(between) and (is_relative or not self._has(between, "clause", "person"))

    def _without_object(self, cue: DrugCue, action: str) -> str:
        """A drug that is "changed to 40 mg" goes on, and one that is "changed to another agent" does not."""
        is_kept = action == "switch" and not self._has(self._words[cue.stop : cue.stop + _FAR], "other")
        return "change" if is_kept else action

    def _between(self, left: int, right: int) -> list[str]:
        return self._words[self._drugs[left][1] : self._drugs[right][0]]

    def _strangers(self, words: Sequence[str]) -> int:
        """How many words here are neither a dose, whose words are short, nor the opening of a noun phrase."""
        opening = self._sentence.known["opening"]
        return sum(len(word) > len("bid") and word.isalpha() and word not in opening for word in words)

    def _grouped(self) -> list[Group]:
        groups: list[Group] = []
        for number in range(len(self._drugs)):
            if number and self._is_joined(number):
                groups[-1].append(number)
            else:
                groups.append([number])
        return groups

    def _is_joined(self, drug: int) -> bool:
        """Whether a drug is in one row with the drug before it."""
        between, places = self._between(drug - 1, drug), range(self._drugs[drug - 1][1], self._drugs[drug][0])
        if len(between) > _LONGEST_GAP or ";" in between or self._has(between, "turn", "person", "verb"):
            return False
        if any(cue.first in places and cue.before not in ("home", "dose") for cue in self._cues):
            return False
        joiners = [place for place, word in enumerate(between) if self._has([word], "joiner")]
        lead = between[joiners[-1] + 1 :] if joiners else between
        # "Failed methotrexate and Humira, now Rinvoq" turns from the old drugs to the new.
        return {"to", "now", "currently"}.isdisjoint(lead) and self._strangers(lead) <= _NEAR

    def _reaches(self, cue: DrugCue, start: int) -> bool:
        """Whether the drug at `start` is a cue's object."""
        inner = [other for other in self._cues if cue.first < other.first < start and other.before != "dose"]
        if inner:
            is_adjacent = self._sentence.known["opening"].issuperset(self._words[cue.stop : inner[0].first])
            if not (is_adjacent or cue.before == "discharge") or any(other.before not in _WEAK for other in inner):
                return False
        between = self._words[inner[-1].stop if inner else cue.stop : start]
        following = between[0] if between else ""
        if not {";", "he", "she", "we", "i"}.isdisjoint(between) or self._has(between, "turn", "verb"):
            return False
        if cue.before not in _ENDINGS:
            return self._strangers(between) <= _FAR and not (cue.after and following in (",", "and"))
        if following in (",", "and", "for", "in", "at") or (following == "on" and cue.after):
            return False
        if between[-1:] in (["with"], ["on"]) and self._has(between, "precaution"):
            return False
        # "Stop smoking and aspirin" names two things to stop, and "history of asthma, albuterol" does not.
        if self._words[cue.first] in ("history", "hx", "h", "prior", "previous", "past", "former"):
            return len(between) <= 1 and not self._strangers(between)
        return self._strangers(between) <= _NEAR

    def _is_passive(self, cue: DrugCue) -> bool:
        return self._has(self._sentence.verbs(cue), "passive")

    def _is_of_pronoun(self, cue: DrugCue) -> bool:
        following = self._words[cue.stop : cue.stop + 2]
        is_object = following[:1] in (["it"], ["them"]) or following in (["this", "."], ["this", "medication"])
        return is_object or self._has(self._sentence.verbs(cue), "pronoun")

    def _refers_back(self, cue: DrugCue) -> bool:
        """Whether a cue speaks of the last sentence's drug: "It was stopped", "The drug was held", "She stopped it"."""
        opening = self._words[: cue.first - len(self._sentence.verbs(cue))]
        has_object = self._words[cue.stop : cue.stop + 1] in (["it"], ["them"], ["this"])
        return self._is_of_pronoun(cue) and (has_object or opening in ([], ["the"], ["however", ","]))

    def _subjects(self, cue: DrugCue, group: Group) -> Group:
        """Those of the drugs before a cue that it speaks of."""
        verbs = self._sentence.verbs(cue)
        between = self._words[self._drugs[group[-1]][1] : cue.first - len(verbs)]
        # As in "Bactrim prophylaxis no longer needed" and "Xolair 2019 no help".
        if len(between) == 1 and (self._has(between, "form of care") or between[0] in YEARS):
            between = []
        link = between[-1] if between else ""
        if between and not self._can_look_back(cue, between, verbs):
            return []
        if self._has([link], "person"):
            # In "which she received" and "but he stopped it", the drug is the object.
            is_object = "which" in between[-2:] or self._is_of_pronoun(cue) or cue.before is None
            is_object |= cue.after == "avoid" and self._words[cue.stop : cue.stop + 1] in ([], ["."], [";"])
            return group if is_object or cue.after == "switch" or self._words[cue.stop - 1] == "off" else []
        opens_clause = link in ("and", "but", ",", ";", "(", "[", "-", ":") or "which" in verbs
        if opens_clause and not self._is_closed(cue):
            return []
        if not opens_clause and self._has(between, "clause", "turn", "verb") and not self._is_of_pronoun(cue):
            return []
        # In "continued aspirin and Plavix was held", the verb is the last drug's alone.
        has_own_verb = self.of_drugs[group[0]] not in ([], ["home"])
        is_shared = self._has(verbs, "plural") or not (has_own_verb or "which" in verbs)
        is_list_entry = (
            not self._has(verbs, "passive") and len(group) > 1 and self._between(group[-2], group[-1])[-1:] == [","]
        )
        goes_on = link in ("and", "but", ",") and {"which", "it", "this"}.isdisjoint(verbs)
        goes_on &= link != "," or bool(self.of_drugs[group[0]])
        return group if goes_on or (is_shared and not is_list_entry) else self._last_product(group)

    def _can_look_back(self, cue: DrugCue, between: Sequence[str], verbs: Sequence[str]) -> bool:
        if len(between) > _LONGEST_SUBJECT or not (self._is_closed(cue) or self._is_passive(cue)):
            return False
        # A noun such as "overdose" or "allergy" speaks only of the word before it.
        is_tag = cue.after == "stop" and self._words[cue.first] in _TAG_MARKS
        is_bare = cue.before is None and not verbs and cue.after in _ENDINGS and not is_tag
        if cue.after == "avoid" and self._has(between[-1:], "person"):
            return True  # "but he never took it"
        return not is_bare or (between[-1] in ("but", "and", "-", "(", ":", ",") and cue.after != "allergy")

    def _is_closed(self, cue: DrugCue) -> bool:
        """Whether no object follows a cue, as one does in "and stopped smoking"."""
        following = self._words[cue.stop] if cue.stop < len(self._words) else "."
        return self._words[cue.stop - 1] == "on" or following[0].isdigit() or self._has([following], "closer")

    def _last_product(self, group: Group) -> Group:
        first = len(group) - 1
        while first and self._between(group[first - 1], group[first]) in (["/"], ["-"], ["("]):
            first -= 1
        return group[first:]
