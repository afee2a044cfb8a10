"""A note's drugs with their actions: those of their own sentence, of a heading above, and of sentences that follow."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from clin_assets.clinical.drugs import Drug, Drugs
from clin_assets.clinical.medications.actions import REFERRING, Actions
from clin_assets.clinical.medications.cues import DrugSentence, Span
from clin_assets.clinical.medications.names import candidates, scored
from clin_assets.clinical.medications.surroundings import WITHOUT_END, in_surroundings
from clin_assets.clinical.note import Note
from clin_assets.clinical.sentences import ITEM
from clin_assets.clinical.tense import BEFORE_NOW
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import places_in, split_words

_LONGEST_SENTENCE = 250
"""A longer one is read in pieces of this many words, which keeps the time in proportion to the text."""
_RECENT = 3
"""Over how many sentences "antibiotics were stopped" looks back for its drugs."""
_ASPIRIN_AS_NSAID = "NSAID", ("aspirin",)
_NOT_IN_USE = frozenset({"allergy", "avoid", "consider", "supposed", "culture", "denied", "family", "past"})
_LONGEST_HEADING = 4
"""In words, for one that has no colon."""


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
            one.actions[:] = in_surroundings(note, one.drug, one.actions, sentence, span[0], heading, firsts, drugs)
            latest[one.drug.ingredients] = one
        named[span] = found
    in_order = [one for found in named.values() for one in found]
    _stop_listed_anticoagulants(note, in_order, drugs)
    return in_order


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
                is_reached = other.actions in WITHOUT_END if action == "stop" else other.actions[-1:] == ["stop"]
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


def _stop_listed_anticoagulants(note: Note, named: Sequence[Named], drugs: Drugs) -> None:
    """Where the present illness stops "all anticoagulation", a list below it only says what was taken before."""
    listed = [
        one
        for one in named
        if not one.actions and "anticoagulant" in drugs.classes(one.drug.ingredients[0])
        if note.section(note.starts[one.drug.first]) in ("medications", "admission_medications")
    ]
    if listed and (place := _end_of_anticoagulation(note)):
        for one in listed:
            if place < one.drug.first:
                one.actions.append("stop")


def _end_of_anticoagulation(note: Note) -> int | None:
    """The token at which all of it is stopped, unless a later one resumes it."""
    end = None
    for place in places_in(note.lists.words("drug_cues")["anticoagulation"], note.words):
        start, action = note.starts[place], last_action(note, place, place + 1)
        if action in ("resume", "continue", "start"):
            end = None
        elif action == "stop" and note.words[place - 1] == "all" and not end:
            is_recent = note.tense(start, note.ends[place]) not in BEFORE_NOW
            end = place if is_recent and note.section(start) == "history_of_present_illness" else None
    return end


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
