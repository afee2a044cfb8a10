"""What shorthand implies of a drug that no cue reaches.

"Tecfidera (flushing)" and "FOLFOX x12, then docetaxel" tell of drugs that have ended, and "Duonebs x3" of doses given.
"""

from collections.abc import Collection, Sequence
from itertools import takewhile

from clin_assets.clinical.drugs import Drug, Drugs
from clin_assets.clinical.medications.cues import DrugSentence
from clin_assets.clinical.note import Note

_REACH = 16
"""How many words after a drug are read."""
_LONGEST_REMARK = 6
_SIGNS = frozenset({"(", "x", "×", "then", "followed", "now", "if", "when", "once", "off", "at"})
"""Each rule needs one of these after the drug."""
_NEXT_STEP = ("then", "followed", "now")
_BEFORE_A_SUCCESSOR = 3
"""The most words from such a word to the next drug, as in "followed by weekly Taxol"."""
_ORDERING_SECTIONS = ("plan", "instructions", "medications", "admission_medications", "discharge_medications")


def implied_action(note: Note, drug: Drug, sentence: DrugSentence, named: Collection[int], drugs: Drugs) -> str | None:
    """`named` holds the first token of each drug in the sentence."""
    first, stop = note.sentence_around(drug.first)
    after = note.words[drug.stop : min(drug.stop + _REACH, stop)]
    if _SIGNS.isdisjoint(after):
        return None
    next_drug = min((place - drug.stop for place in named if place >= drug.stop), default=len(after))
    if _awaits_a_result(after[:next_drug], sentence) or _awaits_a_visit(after, sentence):
        return "supposed"
    if next_drug == len(after) and after[-3:] == [",", "off", "."]:
        return "stop"  # "Metformin - diarrhea, off."
    before = note.words[max(first, drug.first - _REACH) : drug.first]
    section = note.section(note.starts[drug.first])
    if section in _ORDERING_SECTIONS or sentence.has(before, "under way"):
        return None
    classes = drugs.classes(drug.ingredients[0])
    if _has_ill_effect(after, sentence) and not sentence.has([*drug.ingredients, *classes], "remedy"):
        return "past"
    is_cancer_drug = sentence.has(classes, "cancer class")
    if not (is_cancer_drug or "antibiotic" in classes):
        return "give" if _has_count(_after_dose(after, sentence), sentence) else None
    is_proposed = section == "assessment" and not sentence.has(sentence.words, "recalling")
    if is_proposed or sentence.has(sentence.words, "yet to come"):
        return None
    has_successor = _has_successor(after, [place - drug.stop for place in named], sentence)
    if is_cancer_drug:
        return "past" if has_successor or _has_cycles(after, sentence) else None
    return "give" if has_successor or _has_count(_after_dose(after, sentence), sentence) else None


def _awaits_a_result(after: Sequence[str], sentence: DrugSentence) -> bool:
    """As in "insulin if fasting glucose > 95" and "digoxin if RVR", and not in "Zofran if nauseated"."""
    rest = after[1:] if after[:1] == [")"] else after
    if not rest or rest[0] not in ("if", "when", "once"):
        return False
    if sentence.has(rest, "limit"):
        return not sentence.has(rest, "vital sign", "as needed for")
    condition = list(takewhile(lambda word: word not in (",", ";"), rest))
    return rest[0] == "if" and not sentence.has(condition, "as needed for", "in use if")


def _awaits_a_visit(after: Sequence[str], sentence: DrugSentence) -> bool:
    """As in "Nexplanon at postpartum visit"."""
    when = after[:_LONGEST_REMARK]
    is_at_visit = when[0] == "at" and sentence.has(when, "coming") and sentence.has(when, "visit")
    return is_at_visit and not sentence.has(sentence.words, "past tense")


def _after_dose(after: Sequence[str], sentence: DrugSentence) -> Sequence[str]:
    """The words that follow a drug's amount and route."""
    dose = list(takewhile(lambda word: word[0].isdigit() or sentence.has([word], "in a dose"), after))
    return after[len(dose) :]


def _has_ill_effect(after: Sequence[str], sentence: DrugSentence) -> bool:
    """Tell "Tecfidera (flushing)" from "baclofen (spasticity)" and "Tecfidera (mild flushing)"."""
    rest = _after_dose(after, sentence)
    if "(" not in rest[:1] or ")" not in rest[: _LONGEST_REMARK + 2]:
        return False
    remark = rest[1 : rest.index(")")]
    return sentence.has(remark, "ill effect") and not sentence.has(remark, "negation", "borne")


def _has_count(words: Sequence[str], sentence: DrugSentence) -> bool:
    """Whether the words open with a count of doses or cycles, as "x3" is and "x 3 days" is not."""
    if len(words) < 2 or words[0] not in ("x", "×") or not words[1].isdigit():
        return False
    return not sentence.has(words[2:3], "span of time", "no count")


def _has_cycles(after: Sequence[str], sentence: DrugSentence) -> bool:
    """Whether a regimen's cycles are counted, as in "carbo/Taxol x6" and not in "FOLFOX x4 so far"."""
    entry = list(takewhile(lambda word: word not in (",", ";", *_NEXT_STEP), after))
    if sentence.has(entry, "under way", "schedule"):
        return False
    return any(_has_count(entry[place:], sentence) for place in range(len(entry)))


def _has_successor(after: Sequence[str], drug_places: Sequence[int], sentence: DrugSentence) -> bool:
    """Whether another drug comes next, as in "tamoxifen, then letrozole". The places count from the first word."""
    entry = list(takewhile(lambda word: word not in (";", *_NEXT_STEP), after))
    step = after[len(entry) :]
    if not step or step[0] == ";" or sentence.has(entry, "under way", "schedule") or sentence.has(step, "addition"):
        return False
    return any(0 < place - len(entry) <= _BEFORE_A_SUCCESSOR for place in drug_places)
