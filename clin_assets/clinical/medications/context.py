"""A note's drugs with their actions: those of their own sentence, of a heading above, and of sentences that follow."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import dropwhile, pairwise, takewhile
from typing import NamedTuple

from clin_assets.clinical.drugs import Drug, Drugs
from clin_assets.clinical.medications.actions import REFERRING, Actions
from clin_assets.clinical.medications.cues import DrugSentence, Span
from clin_assets.clinical.medications.names import candidates, is_panel_row, scored
from clin_assets.clinical.medications.shorthand import implied_action
from clin_assets.clinical.note import Note
from clin_assets.clinical.sentences import ITEM
from clin_assets.clinical.tense import BEFORE_NOW, YEARS
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import places_in, split_words

_LONGEST_SENTENCE = 250
"""A longer one is read in pieces of this many words, which keeps the time in proportion to the text."""
_RECENT = 3
"""Over how many sentences "antibiotics were stopped" looks back for its drugs."""
_ASPIRIN_AS_NSAID = "NSAID", ("aspirin",)
_BLAMING = (" from", "due to", "secondary to", "related to", "2 / 2", "d / t")
_GOING_ON = frozenset({"cycle", "current", "currently", "ongoing", "today", "weekly", "nausea", "vomiting"})
"""Words that show chemotherapy to be under way."""
_WITHOUT_END: tuple[list[str], ...] = ([], ["home"], ["on"])
"""The actions that leave open whether a drug goes on."""
_NOT_IN_USE = frozenset({"allergy", "avoid", "consider", "supposed", "culture", "denied", "family", "past"})
_DATE_REACH = 10
"""How many words after a drug may say when it ended."""
_REMARK = 6
"""How many words before an allergy may say that it is none."""
_LONGEST_HEADING = 4
"""In words, for one that has no colon."""
_BY_ASSERTION = {"absent": "denied", "hypothetical": "supposed", "family": "family", "allergy": "allergy"}


class Named(NamedTuple):
    """A drug's name in a note."""

    drug: Drug
    score: float
    actions: list[str]


def find_named(note: Note, drugs: Drugs) -> list[Named]:
    by_sentence = defaultdict(list)
    for drug in candidates(note, drugs):
        by_sentence[_sentence_around(note, drug.first)].append(drug)
    named: dict[Span, list[Named]] = {}
    latest: dict[tuple[str, ...], Named] = {}
    headings = _Headings(note)
    for span, recent in _worth_reading(note, by_sentence):
        sentence = DrugSentence(note.words[span[0] : span[1]], note.lists)
        medicines = scored(note, sentence, span[0], by_sentence[span], drugs) if span in by_sentence else []
        nearby = [named.get(other, []) for other in recent]
        found = _acted_on(note, sentence, span[0], medicines, nearby, latest.values(), drugs)
        heading = headings.over(span, found[0].drug) if found else None
        firsts = [one.drug.first for one in found]
        for one in found:
            one.actions[:] = _in_context(note, one, sentence, heading, firsts, drugs)
            latest[one.drug.ingredients] = one
        named[span] = found
    return [one for found in named.values() for one in found]


def last_action(note: Note, first: int, stop: int) -> str | None:
    """What its sentence last does with the tokens that name a class of drugs, as in "avoid all NSAIDs"."""
    opening, closing = _sentence_around(note, first)
    sentence = DrugSentence(note.words[opening:closing], note.lists)
    actions = Actions(sentence, [(first - opening, min(stop, closing) - opening)]).of_drugs[0]
    return actions[-1] if actions else None


def _sentence_around(note: Note, token: int) -> Span:
    first, stop = note.sentence_around(token)
    first += (token - first) // _LONGEST_SENTENCE * _LONGEST_SENTENCE
    return first, min(stop, first + _LONGEST_SENTENCE)


def _worth_reading(note: Note, with_drugs: Collection[Span]) -> Iterator[tuple[Span, list[Span]]]:
    """Each sentence that names a drug, or may end a recent one, with the sentences since such a drug."""
    endings = _ending_words(note.lists)
    recent: list[Span] = []
    for span, following in pairwise([*with_drugs, (len(note.words), len(note.words))]):
        recent = recent if recent and recent[-1][1] == span[0] else []
        yield span, recent
        recent = [*recent, span][-_RECENT:]
        for _ in range(_RECENT):
            if recent[-1][1] >= following[0]:
                break
            later = _sentence_around(note, recent[-1][1])
            if not endings.isdisjoint(note.words[later[0] : later[1]]):
                yield later, recent
            recent = [*recent, later][-_RECENT:]


@cache
def _ending_words(lists: Lists) -> frozenset[str]:
    """The longest word of each cue that can act on the drug of an earlier sentence."""
    cues = (cue for head, cues in lists.entries("drug_cues") if head.split()[0] in REFERRING for cue in cues)
    return frozenset(max(split_words(cue), key=len) for cue in cues)


class _Headings:
    """Finds the line such as "Stop taking:" that a drug is listed under. Sentences are asked about in order."""

    def __init__(self, note: Note) -> None:
        self._note = note
        self._stop = 0
        self._action: str | None = None
        """That of the heading over the last sentence asked about, which ends at `_stop`."""

    def over(self, span: Span, drug: Drug) -> str | None:
        # "___ 14:02 IV Furosemide" opens with its drug, as far as words go.
        has_words = any(len(word) > 2 and word.isalpha() for word in self._note.words[span[0] : drug.first])
        self._action = self._above(span[0]) if not has_words or self._is_item(span[0]) else None
        self._action = self._title(span[0], drug.first) or self._action
        self._stop = span[1]
        return self._action

    def _is_item(self, first: int) -> bool:
        return bool(ITEM.match(self._note.plain, self._note.starts[first]))

    def _title(self, first: int, stop: int) -> str | None:
        """What a whole line with no colon, such as "Discontinued Medications", ends or rules out."""
        note, known = self._note, self._note.lists.words("drug_cues")
        words = note.words[first:stop]
        if len(words) > _LONGEST_HEADING or known["title noun"].isdisjoint(words) or not "".join(words).isalpha():
            return None
        # "Hold home meds" is an order, and the next line is another.
        if "\n" not in note.space_before(stop) or words[0] in known["opens no title"]:
            return None
        action = DrugSentence(words, note.lists).as_heading()
        return action if action in ("stop", "past", "avoid") else None

    def _above(self, first: int) -> str | None:
        note = self._note
        while first:
            above = _sentence_around(note, first - 1)[0]
            if note.words[first - 1] == ":" and first != self._stop:
                return DrugSentence(note.words[above:first], note.lists).as_heading()
            if note.space_before(first).count("\n") > 1:
                break
            if first == self._stop:
                return self._action
            if title := self._title(above, first):
                return title
            if not self._is_item(above):
                break
            first = above
        return None


def _acted_on(
    note: Note,
    sentence: DrugSentence,
    first: int,
    medicines: Sequence[tuple[Drug, float]],
    recent: Sequence[Sequence[Named]],
    earlier: Iterable[Named],
    drugs: Drugs,
) -> list[Named]:
    """A sentence's drugs with their actions. "It was stopped" and "antibiotics were stopped" act on `recent` ones.

    An order such as "hold ARB" acts on `earlier` ones, however far back they are named.
    """
    if not sentence.cues:
        return [Named(drug, score, []) for drug, score in medicines]
    spans = [(drug.first - first, drug.stop - first) for drug, _ in medicines]
    whole = slice(first, first + len(sentence.words))
    # The class in "failed biologics" is a word of the cue.
    taken = [*spans, *((cue.first, cue.stop) for cue in sentence.cues if cue.before == "past")]
    classes = {
        (start, stop): name
        for start, stop, name in drugs.find_classes(note.tokens.written[whole], note.words[whole])
        if not any(start < other_stop and other_start < stop for other_start, other_stop in taken)
    }
    is_order = sentence.has(sentence.words, "order to stop")
    if is_order:
        classes |= _held_shorthand(sentence, note.lists)
    ordered = sorted({*spans, *classes})
    actions = Actions(sentence, ordered)
    of_span = dict(zip(ordered, actions.of_drugs, strict=True))
    found = [Named(drug, score, of_span[span]) for (drug, score), span in zip(medicines, spans, strict=True)]

    previous = recent[-1] if recent else []
    for one in previous if sentence.has(sentence.words, "plural pronoun") else previous[-1:]:
        one.actions.extend(actions.of_pronoun)
    for one in found:
        if one.actions[-1:] in (["stop"], ["resume"]) and _is_all_insulin(note, one.drug, sentence, first):
            action = one.actions[-1]
            for other in earlier:
                is_reached = other.actions in _WITHOUT_END if action == "stop" else other.actions[-1:] == ["stop"]
                if is_reached and "insulin" in drugs.classes(other.drug.ingredients[0]):
                    other.actions.append(action)
    for span, name in classes.items():
        if of_span[span][-1:] in (["stop"], ["resume"]):
            reaches_far = is_order and name not in sentence.known["mixed class"]
            groups = (filter(_may_go_on, earlier), found) if reaches_far else (*recent, found)
            for one in (one for group in groups for one in group if one.drug.first < first + span[0]):
                # Those who stop their NSAIDs do not mean their aspirin.
                if name in drugs.classes(one.drug.ingredients[0]) and (name, one.drug.ingredients) != _ASPIRIN_AS_NSAID:
                    one.actions.append(of_span[span][-1])
    return found


def _is_all_insulin(note: Note, drug: Drug, sentence: DrugSentence, first: int) -> bool:
    """Whether "insulin" stands for every kind, as it does not in "insulin drip" or "mealtime insulin"."""
    if note.words[drug.first : drug.stop] != ["insulin"]:
        return False
    start, stop = drug.first - first, drug.stop - first
    lead, following = sentence.words[max(start - 1, 0) : start], sentence.words[stop : stop + 1]
    opens = not "".join(lead).isalpha() or lead[0] in ("all", "his", "her", "home")
    closes = not "".join(following).isalnum() or sentence.has(following, "auxiliary", "closer")
    opens |= any(cue.stop == start for cue in sentence.cues)
    closes |= any(cue.first == stop for cue in sentence.cues)
    return opens and closes


def _is_stopped_outright(note: Note, drug: Drug, drugs: Drugs) -> bool:
    """Whether the present illness stops "all anticoagulation" above this drug, and nothing resumes it."""
    if "anticoagulant" not in drugs.classes(drug.ingredients[0]):
        return False
    is_stopped = False
    for place in places_in(note.lists.words("drug_cues")["anticoagulation"], note.words):
        start, action = note.starts[place], last_action(note, place, place + 1)
        if action in ("resume", "continue", "start"):
            is_stopped = False
        elif action == "stop" and note.words[place - 1] == "all" and place < drug.first:
            is_recent = note.tense(start, note.ends[place]) not in BEFORE_NOW
            is_stopped |= is_recent and note.section(start) == "history_of_present_illness"
    return is_stopped


def _may_go_on(named: Named) -> bool:
    return _NOT_IN_USE.isdisjoint(named.actions[-1:])


def _held_shorthand(sentence: DrugSentence, lists: Lists) -> dict[Span, str]:
    """The class in "hold ARB/MRA", which "stop aspirin and get an MRA" does not name."""
    classes, words = _held_classes(lists), sentence.words
    return {
        (place, place + 1): classes[word]
        for place, word in enumerate(words)
        if word in classes and sentence.has(words[place - 1 : place], "order to stop", "joiner")
    }


@cache
def _held_classes(lists: Lists) -> dict[str, str]:
    entries = ((head.partition("held as ")[2], names) for head, names in lists.entries("drug_cues"))
    return {name: drug_class for drug_class, names in entries if drug_class for name in names}


def _in_context(
    note: Note, named: Named, sentence: DrugSentence, heading: str | None, firsts: Sequence[int], drugs: Drugs
) -> list[str]:
    """A drug's actions, with what the cues do not show. `firsts` holds the first token of each drug in its sentence."""
    drug, actions = named.drug, named.actions
    start, end = note.starts[drug.first], note.ends[drug.stop - 1]
    assertion, section = note.assertion(start, end, drug=True), note.section(start)
    if is_panel_row(note, drug, drugs):
        return ["culture"]
    if assertion == "family" and not _is_given_by_parent(note, named, sentence):
        return ["family"]
    if section == "allergies" and _is_harmless(note, drug, sentence):
        return ["past"]
    if assertion == "allergy" and section == "allergies" and {"use", "prescribe", "continue"}.isdisjoint(actions):
        return ["allergy"]
    if heading and "avoid" not in actions:
        return [heading, *actions]
    if note.words[drug.first - 1] in ("his", "her", "your") and "give" not in actions:
        return ["own", *actions]
    if actions in _WITHOUT_END and assertion == "present" and _has_ended(note, drug, sentence):
        return ["past"]
    if "treated" in actions and _has_cured(note, drug):
        return [*actions, "finish"]
    if actions:
        return actions
    if assertion in _BY_ASSERTION and not _is_circumstance(note, drug, sentence):
        return [_BY_ASSERTION[assertion]]
    if section in ("medications", "admission_medications") and _is_stopped_outright(note, drug, drugs):
        return ["stop"]
    if "vaccine" in drugs.classes(drug.ingredients[0]) and _is_due(note, drug, sentence):
        return ["consider"]
    if assertion == "present" and _is_late_effect(note, drug, sentence, drugs):
        return ["took"]
    if _follows_precaution(note, drug, sentence):
        return ["on"]
    if implied := implied_action(note, drug, sentence, firsts, drugs):
        return [implied]
    opening = _sentence_around(note, drug.first)[0]
    later = [first - opening for first in firsts if first > drug.first]
    mood = None if section.endswith("medications") else sentence.mood(later)
    return [mood] if mood else []


def _rest_of_sentence(note: Note, drug: Drug) -> list[str]:
    return note.words[drug.stop : min(drug.stop + _DATE_REACH, note.sentence_around(drug.first)[1])]


def _is_due(note: Note, drug: Drug, sentence: DrugSentence) -> bool:
    """Whether a vaccine is yet to be given, as it is not in "mammogram due, Tdap today"."""
    before = note.words[max(note.sentence_around(drug.first)[0], drug.first - _DATE_REACH) : drug.first]
    entry = [
        word
        for side in (reversed(before), _rest_of_sentence(note, drug))
        for word in takewhile(lambda word: word not in (",", ";"), side)
    ]
    is_done = sentence.has(entry, "vaccine done") or not YEARS.isdisjoint(entry)
    return sentence.has(entry if is_done else sentence.words, "vaccine due")


def _has_cured(note: Note, drug: Drug) -> bool:
    """Whether what a drug treated is over, as in "pneumonitis treated with prednisone, now resolved"."""
    after = [word for word in _rest_of_sentence(note, drug) if word not in ("now", "since", "fully")]
    remark = list(dropwhile(lambda word: word not in (",", ";", "(", "-"), after))
    return remark[1:2] == ["resolved"]


def _is_given_by_parent(note: Note, named: Named, sentence: DrugSentence) -> bool:
    """Whether a relative only hands out the drug, as in "Mom alternating Tylenol and Motrin"."""
    first = named.drug.first
    before = note.words[max(note.sentence_around(first)[0], first - _DATE_REACH) : first]
    return (
        named.actions[:1] in (["use"], ["give"]) and sentence.has(before, "parent") and sentence.has(before, "dosing")
    )


def _is_harmless(note: Note, drug: Drug, sentence: DrugSentence) -> bool:
    """Whether a drug among the allergies is none, as in "contrast (premedicate with prednisone)"."""
    before = note.words[max(note.sentence_around(drug.first)[0], drug.first - _REMARK) : drug.first]
    remark = list(takewhile(lambda word: word not in ("(", ")", ";", ":", "but"), reversed(before)))
    return sentence.has(remark, "harmless") and not sentence.has(remark, "negation", "harm")


def _has_ended(note: Note, drug: Drug, sentence: DrugSentence) -> bool:
    """Whether a drug's time is over: "tamoxifen 2012-2017", "was on Eliquis until June" or "for six months"."""
    after = list(takewhile(lambda word: word not in (",", ";", "and"), _rest_of_sentence(note, drug)))
    label = sentence.words[: sentence.words.index(":")] if ":" in sentence.words[:_DATE_REACH] else []
    if _has_two_dates(after) or _has_two_dates(label):
        return True
    was_on = note.words[max(drug.first - 2, 0) : drug.first] in (["was", "on"], ["was", "taking"])
    for word, second, third in zip(after, after[1:], [*after[2:], ""], strict=False):
        if was_on and word == "until":
            return second in YEARS or sentence.has([second], "earlier date")
        if was_on and word == "for" and third in ("months", "years"):
            return not sentence.has(sentence.words, "here") and {"prior", "still"}.isdisjoint(sentence.words)
    return False


def _has_two_dates(words: Sequence[str]) -> bool:
    """As in "2012-2017" and "3/2020 to 9/2020"."""
    years = list(places_in(YEARS, words))
    return len(years) == 2 and words[years[0] + 1] in ("-", "–", "to", "through")


def _follows_precaution(note: Note, drug: Drug, sentence: DrugSentence) -> bool:
    """Whether something else is avoided for the drug's sake, as in "avoid grapefruit with simvastatin"."""
    return note.words[drug.first - 1] == "with" and sentence.has(note.words[drug.first - 2 : drug.first], "precaution")


def _is_late_effect(note: Note, drug: Drug, sentence: DrugSentence, drugs: Drugs) -> bool:
    """Whether a drug is named only for what it once did: "neuropathy from Taxol", "history of cough due to Zestril"."""
    is_blamed = " ".join(note.words[max(drug.first - 3, 0) : drug.first]).endswith(_BLAMING)
    if not is_blamed or not _GOING_ON.isdisjoint(sentence.words):
        return False
    return sentence.words[0] in ("history", "hx", "h") or "chemotherapy" in drugs.classes(drug.ingredients[0])


def _is_circumstance(note: Note, drug: Drug, sentence: DrugSentence) -> bool:
    """Whether a general cue speaks of something else, as in "no rash from the amoxicillin"."""
    before = [word for word in note.words[max(drug.first - 2, 0) : drug.first] if word not in ("the", "a")]
    return sentence.has(before[-1:], "circumstance") and note.onward[drug.first] > note.backward[drug.first]
