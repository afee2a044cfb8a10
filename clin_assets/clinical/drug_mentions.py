"""The names in a note that stand for medicines, and what their sentences do with them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clin_assets.clinical.drug_actions import Sentence
from clin_assets.clinical.drugs import MISSPELLED, SURE, Clues, Drug, Drugs, clues, drug_score
from clin_assets.clinical.note import Note
from clin_assets.clinical.sentences import ITEM

_PANEL_ROW = re.compile(
    r"[A-Za-z/ ]{0,20}(?:-{2,}|[ \t:]+)[ \t]*(?:[<=>]*[ \t]*[\d./]+[ \t]+)?\(?[SIR]\)?[ \t]*(?:[\n,;]|\.(?!\w)|\Z| {3})"
)
_IN_CONTEXT = 0.6
"""The score of a name that only its neighbours show to be a drug."""
_LONGEST_DOSE = 12
_TITLES = [[title, *stop] for title in ("dr", "mr", "mrs") for stop in ([], ["."])]
_ROW_JOINERS = (",", "and", "/", "+", "or", "with", "plus", "&")
_BY_ASSERTION = {"absent": "denied", "hypothetical": "supposed", "family": "family", "allergy": "allergy"}


class Named(NamedTuple):
    """A drug's name in a note."""

    drug: Drug
    score: float
    actions: list[str]


def find_named(note: Note, drugs: Drugs) -> list[Named]:
    candidates = defaultdict(list)
    for drug in _candidates(note, drugs):
        candidates[note.sentence_around(drug.first)].append(drug)
    if not candidates:
        return []
    named: list[Named] = []
    previous: list[Named] = []
    heading: tuple[int, int] | None = None
    first = 0
    while first < len(note.words):
        bounds = first, stop = note.sentence_around(first)
        found = []
        if bounds in candidates or previous:
            sentence = Sentence(note.words[first:stop], note.lists)
            scored = _scored(note, sentence, candidates.get(bounds, []), drugs)
            found = _acted_on(note, sentence, first, scored, previous, drugs)
        if heading and not _is_item(note, first, found, heading[1]):
            heading = None
        for one in found:
            _complete(note, one, sentence, heading)
        if note.words[stop - 1] == ":" and not found:
            heading = bounds
        named += found
        previous, first = found, stop
    return named


def _acted_on(
    note: Note,
    sentence: Sentence,
    first: int,
    scored: Sequence[tuple[Drug, float]],
    previous: Sequence[Named],
    drugs: Drugs,
) -> list[Named]:
    """A sentence's drugs with their actions. "It was stopped" and "antibiotics were stopped" add to `previous`."""
    spans = [(drug.first - first, drug.stop - first) for drug, _ in scored]
    classes = {
        (start, stop): name
        for start, stop, name in drugs.find_classes(note.tokens.written[first : first + len(sentence.words)])
        if not any(start < other_stop and other_start < stop for other_start, other_stop in spans)
    }
    ordered = sorted([*spans, *classes])
    listed, carried = sentence.actions(ordered, earlier=bool(previous))
    actions = dict(zip(ordered, listed, strict=True))
    found = [Named(drug, score, actions[span]) for (drug, score), span in zip(scored, spans, strict=True)]
    for one in previous if {"these", "they", "them", "both"} & set(sentence.words) else previous[-1:]:
        one.actions.extend(carried)
    for span, name in classes.items():
        for one in [*previous, *found]:
            if one.drug.first < first + span[0] and name in drugs.classes(one.drug.ingredients[0]):
                one.actions.extend(action for action in actions[span][-1:] if action in ("stop", "resume"))
    return found


def _candidates(note: Note, drugs: Drugs) -> Iterator[Drug]:
    for drug in drugs.scan(note.words):
        if note.in_heading[drug.first]:
            continue
        # A mineral that opens a line is no salt of the drug on the line above.
        last = drug.stop - 1
        opens_line = last > drug.first and "\n" in note.text[note.ends[last - 1] : note.starts[last]]
        if opens_line and note.words[last] in drugs.words["mineral"] and note.tokens.written[last].istitle():
            yield drug._replace(stop=last)
            yield from (one._replace(first=last, stop=drug.stop) for one in drugs.scan(note.words[last : drug.stop]))
        else:
            yield drug


def _scored(note: Note, sentence: Sentence, candidates: Sequence[Drug], drugs: Drugs) -> list[tuple[Drug, float]]:
    """The candidates that are medicines here. A doubtful name may be one because it stands beside a sure one."""
    around = [clues(note, drug.first, drug.stop) for drug in candidates]
    scores = [_score(note, sentence, drug, clue, drugs) for drug, clue in zip(candidates, around, strict=True)]
    pairs = [(number, number + 1) for number in range(len(candidates) - 1)]
    for sure, other in [*pairs, *((right, left) for left, right in reversed(pairs))]:
        left, right = sorted((candidates[sure], candidates[other]))
        between = note.words[left.stop : right.first]
        longest = _LONGEST_DOSE if around[sure].dose and sure < other else 2
        if scores[sure] and scores[other] == 0 and 0 < len(between) <= longest and between[-1] in _ROW_JOINERS:
            scores[other] = _IN_CONTEXT * _stands_alone(note, candidates[other], drugs)
    return [(drug, score) for drug, score in zip(candidates, scores, strict=True) if score]


def _score(note: Note, sentence: Sentence, drug: Drug, around: Clues, drugs: Drugs) -> float | None:
    """0 for a name that nothing yet shows to be a medicine, and None for one that is not."""
    words, known = note.words, drugs.words
    name, opening = " ".join(words[drug.first : drug.stop]), note.sentence_around(drug.first)[0]
    following = words[drug.stop : drug.stop + 3]
    if _PANEL_ROW.match(note.text, note.ends[drug.stop - 1]) and "antimicrobial" in drugs.classes(drug.ingredients[0]):
        return _IN_CONTEXT
    if words[max(drug.first - 2, 0) : drug.first] in _TITLES or words[drug.first - 1 : drug.first] in _TITLES:
        return None
    if (
        name in known["analyte"] | known["substance"]
        and not known["volume"].isdisjoint(words[drug.stop + 2 : drug.stop + 4])
        and following[1:2] != [","]
        and around.dose
    ):
        return None
    if following[:1] == ["induced"] or following[:2] == ["-", "induced"]:
        return _IN_CONTEXT if drug.trust >= SURE else None
    if drug.ingredients[0] in known["rinse"] and not known["rinsing"].isdisjoint(sentence.words):
        return None
    if around.measured and not around.dose:
        return None
    if drug.trust >= SURE:
        return drug_score(drug.trust, around)
    is_shorthand = name in known["shorthand"]
    follows_amount = drug.first > opening and words[drug.first - 1][0].isdigit() and not note.in_heading[drug.first - 1]
    if is_shorthand and (follows_amount or following[:1] == ["of"] or not known["grade"].isdisjoint(following[:1])):
        return _IN_CONTEXT if around.dose and not follows_amount else None
    if around.dose or _is_entry(note, drug, around):
        return drug_score(drug.trust, around) or _IN_CONTEXT
    if around.form and (name not in known["substance"] or not known["delivery"].isdisjoint(following[:1])):
        return _IN_CONTEXT
    if name in known["substance"] or not drugs.classes(drug.ingredients[0]):
        return None
    before = ["", "", *words[opening : drug.first]]
    if before[-2][:1].isdigit() and before[-1] in known["unit"] | {"l", "cc"} and _stands_alone(note, drug, drugs):
        return _IN_CONTEXT
    is_means = (is_shorthand and before[-1] == "with" and before[-2].endswith("ed")) or (
        following[:1] == ["for"] and not before[-1].isalpha()
    )
    if (is_means or sentence.cue_beside((drug.first - opening, drug.stop - opening))) and _stands_alone(
        note, drug, drugs
    ):
        return _IN_CONTEXT
    has_number = bool(following) and following[0].isdecimal() and int(following[0]) > 5
    is_allergy = note.section(note.starts[drug.first]) == "allergies" and name not in known["analyte"]
    return _IN_CONTEXT * (is_allergy or (has_number and name == "asa"))


def _is_entry(note: Note, drug: Drug, around: Clues) -> bool:
    """Whether a name opens an entry in a list of medications."""
    before, following = note.words[drug.first - 1], note.words[drug.stop : drug.stop + 1]
    opens_line = "\n" in note.text[note.ends[drug.first - 1] : note.starts[drug.first]]
    is_listed = around.listed or (
        note.section(note.starts[drug.first]).endswith("medications") and before in _ROW_JOINERS
    )
    return is_listed and (opens_line or not before[0].isdigit()) and following not in (["was"], ["is"], ["of"])


def _stands_alone(note: Note, drug: Drug, drugs: Drugs) -> bool:
    """Whether a doubtful name is a thing in itself, unlike "iron studies" and "potassium 4.1"."""
    closing = note.sentence_around(drug.first)[1]
    following = note.words[drug.stop : min(drug.stop + 2, closing)] or ["."]
    if " ".join(note.words[drug.first : drug.stop]) in drugs.words["analyte"]:
        if following[0][0].isdigit() or (following[0] in ("of", "was", "is", ":") and following[-1][0].isdigit()):
            return False
    elif drug.trust == MISSPELLED or following[0][0].isdigit():
        return True
    known = note.lists.words("drug_cues")
    return following[0] in known["closer"] | known["auxiliary"] | known["joiner"] | {";", "x"} - {"-"}


def _is_item(note: Note, first: int, found: Sequence[Named], body: int) -> bool:
    """Whether a sentence is an entry of the list that begins at `body`."""
    if first > body and note.text.count("\n", note.ends[first - 1], note.starts[first]) > 1:
        return False
    opens_with_drug = bool(found) and found[0].drug.first - first <= (2 if first == body else 0)
    return opens_with_drug or bool(ITEM.match(note.text, note.starts[first]))


def _complete(note: Note, named: Named, sentence: Sentence, heading: tuple[int, int] | None) -> None:
    """Add what the sentence's own cues do not show: a heading such as "Stop taking:", and the general cues."""
    start, end = note.starts[named.drug.first], note.ends[named.drug.stop - 1]
    assertion = note.assertion(start, end, drug=True)
    if _PANEL_ROW.match(note.text, end):
        named.actions[:] = ["culture"]
    elif assertion == "family" or (assertion == "allergy" and note.section(start) == "allergies"):
        if assertion == "family" or not {"use", "prescribe", "continue"} & set(named.actions):
            named.actions[:] = [assertion]
    elif heading and (action := Sentence(note.words[slice(*heading)], note.lists).heading_action()):
        if "avoid" not in named.actions:
            named.actions.insert(0, action)
    elif note.words[named.drug.first - 1] in ("his", "her", "your") and "give" not in named.actions:
        named.actions.insert(0, "own")
    elif not named.actions and assertion in _BY_ASSERTION and not _is_circumstance(note, named.drug):
        named.actions.append(_BY_ASSERTION[assertion])
    elif not named.actions and not note.section(start).endswith("medications") and (mood := sentence.mood()):
        named.actions.append(mood)


def _is_circumstance(note: Note, drug: Drug) -> bool:
    """Whether a general cue speaks of something else, as in "no rash from amoxicillin"."""
    known = note.lists.words("drug_cues")
    before = note.words[note.sentence_around(drug.first)[0] : drug.first]
    last = next((word for word in reversed(before) if word not in ("the", "a", "his", "her", "your")), "")
    return last in known["circumstance"] and note.onward[drug.first] > note.backward[drug.first]
