"""A note's drugs with their actions: those of their own sentence, of a heading above, and of sentences that follow."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clin_assets.clinical.drugs import Drug, Drugs
from clin_assets.clinical.medications.actions import Actions
from clin_assets.clinical.medications.cues import Sentence, Span
from clin_assets.clinical.medications.names import candidates, is_panel_row, scored
from clin_assets.clinical.note import Note
from clin_assets.clinical.sentences import ITEM

_LONGEST_SENTENCE = 250
"""A longer one is read in pieces of this many words, which keeps the time in proportion to the text."""
_RECENT = 3
"""Over how many sentences "antibiotics were stopped" looks back for its drugs."""
_ASPIRIN_AS_NSAID = "NSAID", ("aspirin",)
_BY_ASSERTION = {"absent": "denied", "hypothetical": "supposed", "family": "family", "allergy": "allergy"}


class Named(NamedTuple):
    """A drug's name in a note."""

    drug: Drug
    score: float
    actions: list[str]


class _Heading(NamedTuple):
    """A line such as "Stop taking:", whose list opens at the token `body`."""

    span: Span
    action: str | None

    @property
    def body(self) -> int:
        return self.span[1]


def find_named(note: Note, drugs: Drugs) -> list[Named]:
    by_sentence = defaultdict(list)
    for drug in candidates(note, drugs):
        by_sentence[_sentence_around(note, drug.first)].append(drug)
    named: list[list[Named]] = []
    heading = None
    for first, stop in _sentences(note) if by_sentence else ():
        found: list[Named] = []
        if (first, stop) in by_sentence or any(named[-_RECENT:]):
            sentence = Sentence(note.words[first:stop], note.lists)
            medicines = scored(note, sentence, first, by_sentence.get((first, stop), []), drugs)
            found = _acted_on(note, sentence, first, medicines, named[-_RECENT:], drugs)
        if heading and not _is_item(note, first, found, heading):
            heading = None
        for one in found:
            one.actions[:] = _in_context(note, one, sentence, heading, drugs)
        if note.words[stop - 1] == ":" and not found:
            heading = _Heading((first, stop), Sentence(note.words[first:stop], note.lists).as_heading())
        named.append(found)
    return [one for found in named for one in found]


def _sentence_around(note: Note, token: int) -> Span:
    first, stop = note.sentence_around(token)
    first += (token - first) // _LONGEST_SENTENCE * _LONGEST_SENTENCE
    return first, min(stop, first + _LONGEST_SENTENCE)


def _sentences(note: Note) -> Iterator[Span]:
    stop = 0
    while stop < len(note.words):
        first, stop = _sentence_around(note, stop)
        yield first, stop


def _acted_on(
    note: Note,
    sentence: Sentence,
    first: int,
    medicines: Sequence[tuple[Drug, float]],
    recent: Sequence[Sequence[Named]],
    drugs: Drugs,
) -> list[Named]:
    """A sentence's drugs with their actions. "It was stopped" and "antibiotics were stopped" act on `recent` ones."""
    if not sentence.cues:
        return [Named(drug, score, []) for drug, score in medicines]
    spans = [(drug.first - first, drug.stop - first) for drug, _ in medicines]
    classes = {
        (start, stop): name
        for start, stop, name in drugs.find_classes(note.tokens.written[first : first + len(sentence.words)])
        if not any(start < other_stop and other_start < stop for other_start, other_stop in spans)
    }
    ordered = sorted([*spans, *classes])
    actions = Actions(sentence, ordered)
    of_span = dict(zip(ordered, actions.of_drugs, strict=True))
    found = [Named(drug, score, of_span[span]) for (drug, score), span in zip(medicines, spans, strict=True)]

    previous = recent[-1] if recent else []
    for one in previous if sentence.has(sentence.words, "plural pronoun") else previous[-1:]:
        one.actions.extend(actions.of_pronoun)
    for span, name in classes.items():
        if of_span[span][-1:] in (["stop"], ["resume"]):
            for one in (one for group in (*recent, found) for one in group if one.drug.first < first + span[0]):
                # Those who stop their NSAIDs do not mean their aspirin.
                if name in drugs.classes(one.drug.ingredients[0]) and (name, one.drug.ingredients) != _ASPIRIN_AS_NSAID:
                    one.actions.append(of_span[span][-1])
    return found


def _is_item(note: Note, first: int, found: Sequence[Named], heading: _Heading) -> bool:
    """Whether the sentence at `first` is an entry of a heading's list."""
    if first > heading.body and note.plain.count("\n", note.ends[first - 1], note.starts[first]) > 1:
        return False
    words_before = note.words[first : found[0].drug.first] if found else None
    # "___ 14:02 IV Furosemide" opens with its drug, as far as words go.
    opens_with_drug = words_before is not None and not any(len(word) > 2 and word.isalpha() for word in words_before)
    return opens_with_drug or bool(ITEM.match(note.plain, note.starts[first]))


def _in_context(note: Note, named: Named, sentence: Sentence, heading: _Heading | None, drugs: Drugs) -> list[str]:
    """A drug's actions, with what its sentence's drug cues do not show."""
    drug, actions = named.drug, named.actions
    start, end = note.starts[drug.first], note.ends[drug.stop - 1]
    assertion, section = note.assertion(start, end, drug=True), note.section(start)
    if is_panel_row(note, drug, drugs):
        return ["culture"]
    if assertion == "family":
        return ["family"]
    if assertion == "allergy" and section == "allergies" and {"use", "prescribe", "continue"}.isdisjoint(actions):
        return ["allergy"]
    if heading and heading.action and "avoid" not in actions:
        return [heading.action, *actions]
    if note.words[drug.first - 1] in ("his", "her", "your") and "give" not in actions:
        return ["own", *actions]
    if actions:
        return actions
    if assertion in _BY_ASSERTION and not _is_circumstance(note, drug, sentence):
        return [_BY_ASSERTION[assertion]]
    mood = None if section.endswith("medications") else sentence.mood()
    return [mood] if mood else []


def _is_circumstance(note: Note, drug: Drug, sentence: Sentence) -> bool:
    """Whether a general cue speaks of something else, as in "no rash from the amoxicillin"."""
    before = [word for word in note.words[max(drug.first - 2, 0) : drug.first] if word not in ("the", "a")]
    return sentence.has(before[-1:], "circumstance") and note.onward[drug.first] > note.backward[drug.first]
