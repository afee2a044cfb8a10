"""Conditions and procedures in a note: the vocabulary's entries that its terms match.

`index.py` finds every place where an entry's terms share a clause, `rule_scores` keeps the whole and compact ones,
and `specificity.py` makes each code as exact as the words beside it allow.
"""

from functools import cache, lru_cache

import numpy as np

from clin_assets.clinical.assertion import AFFIRMED, ASSERTIONS, assertion_name
from clin_assets.clinical.demographics import find_age
from clin_assets.clinical.index import CodeIndex, Floats, Matches
from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.neighbours import beside
from clin_assets.clinical.note import Note
from clin_assets.clinical.ranges import Codes
from clin_assets.clinical.senses import NO_SENSE, chosen_sense
from clin_assets.clinical.specificity import sharpened, sided
from clin_assets.clinical.tense import Tense
from clin_assets.clinical.terms import Terms
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.clinical.wordlists import Lists

_VAGUE = ("unspecified", "without complications", "uncomplicated", "unspecified organism", "unspecified site")
_BABY, _YOUNGEST_MOTHER = frozenset({"baby", "infant", "newborn", "neonate"}), 13
_PCS_LENGTH = 7
_WIDEST_GAP = 4
_BEST_SCORE, _WORST_SCORE, _COST_OF_A_FLAW = 0.95, 0.5, 0.06


@cache
def code_sets(lists: Lists, name: str) -> dict[str, Codes]:
    """The codes under each head of a list."""
    return {head: Codes(items) for head, items in lists.words(name).items()}


def find_concepts(terms: Terms, kind: str, system: str, vocabulary: Vocabulary) -> list[Mention]:
    index, note = vocabulary.index(system), terms.note
    matches = index.match(terms)
    scores = rule_scores(index, matches, left_out=_says_history(vocabulary, system)[index.code[matches.entry]])
    mentions = []
    for place in np.flatnonzero(scores * ~index.blocks[matches.entry]).tolist():
        start, end = span = terms.span(matches.first[place], matches.last[place])
        if chosen_sense(note.text[start:end].lower(), note, note.token(start)) == NO_SENSE:
            continue
        slots = [slot for slot in matches.slots[place].tolist() if slot >= 0]
        for code in _codes(system, int(matches.entry[place]), slots, terms, vocabulary):
            name, assertion = (
                vocabulary.title(system, code) or code,
                _assertion(code, kind, matches.assertion[place], span, note),
            )
            time = _time(code, span, note) if kind == "diagnosis" else note.time(start, end)
            mention = Mention.at(note, start, end, kind, system, code, name, assertion, float(scores[place]))
            mentions.append(mention._replace(time=time, wider=wider_codes(code, system, vocabulary)))
    return sorted(mentions, key=lambda mention: (mention.start, mention.end))


def _assertion(code: str, kind: str, scope: int, span: tuple[int, int], note: Note) -> str:
    is_treatment = kind == "procedure" or code in code_sets(note.lists, "concepts")["treatment"]
    if is_treatment and ASSERTIONS[scope] == "present" and note.tense(*span) == Tense.DISCUSSED:
        return "hypothetical"
    if not code.startswith(("O", "Z3")) and ASSERTIONS[scope] in AFFIRMED and _is_of_her_baby(span[0], note):
        return "family"
    # Whoever has an inhaler "as needed for asthma" has asthma, as one with a pill for nausea need not have nausea.
    if ASSERTIONS[scope] == "indication" and code in code_sets(note.lists, "concepts")["treated as needed"]:
        first, stop = note.sentence_around(note.token(span[0]))
        if {"needed", "prn", "p"}.intersection(note.words[first:stop]):
            return "present"
    return assertion_name(scope)


def _is_of_her_baby(start: int, note: Note) -> bool:
    """Whether a baby is the subject of this sentence, in the note of a patient who is none."""
    first = note.sentence_around(note.token(start))[0]
    opening = note.words[first : min(first + 2, note.token(start))]
    return not _BABY.isdisjoint(opening) and (age := find_age(note)) is not None and age.years >= _YOUNGEST_MOTHER


def _codes(system: str, entry: int, slots: list[int], terms: Terms, vocabulary: Vocabulary) -> list[str]:
    index = vocabulary.index(system)
    if system == "icd10pcs":
        named = beside(slots, terms) | set(terms.around(min(slots), max(slots)))
        codes: list[str] = []
        for fitting in (index.fitting_codes(twin, named) for twin in index.twins(entry)):
            # The code goes only as far as all that fit agree.
            agreed = (size for size in range(_PCS_LENGTH) if len({code[size : size + 1] for code in fitting}) > 1)
            size = next(agreed, _PCS_LENGTH)
            codes += (code[:size] for code in sided(fitting[0], slots, terms, vocabulary))
        return codes
    if system != "icd10cm":
        return index.codes(entry)[:1]
    plain = (index.codes(twin)[0] for twin in index.twins(entry) if not index.blocks[twin])
    return [exact for code in plain for exact in sharpened(code, slots, terms, vocabulary)]


def _time(code: str, span: tuple[int, int], note: Note) -> str:
    """A history of hypertension is current, and one of pneumonia is past. No condition is planned."""
    tense, is_passing = note.tense(*span), code in code_sets(note.lists, "concepts")["passing"]
    if tense in (Tense.HISTORY, Tense.REMOTE):
        following = note.words[note.token(span[1]) : note.token(span[1]) + 1]
        return "past" if is_passing or not note.lists.words("fillers")["mending"].isdisjoint(following) else "current"
    if tense == Tense.CURED and not is_passing and code in code_sets(note.lists, "concepts")["has remission codes"]:
        return "current"
    return "past" if tense in (Tense.RESOLVED, Tense.CURED) else "current"


@cache
def _says_history(vocabulary: Vocabulary, system: str) -> np.ndarray:
    """For each of the index's codes, whether it is a history code."""
    names = vocabulary.index(system).code_names
    history = code_sets(vocabulary.lists, "concepts")["history"]
    return np.array([system == "icd10cm" and name[:1] in "IZ" and name in history for name in names], bool)


@lru_cache(1 << 13)
def wider_codes(code: str, system: str, vocabulary: Vocabulary) -> frozenset[str]:
    """The code's prefixes, the vaguest code under each, and the vague codes that `lists/wider.txt` gives it."""
    prefixes = [code[:size] for size in range(1, len(code))]
    if system != "icd10cm":
        return frozenset(prefixes)
    titles = vocabulary.titles(system)
    vague = {prefix + tail for prefix in prefixes[2:] for tail in ("9", "90", "909", "919", "0")}
    wider = {other for other in vague if titles.get(other, "").endswith(_VAGUE) and other[:3] in titles}
    wider = {other for other in wider if _is_kind_of(code, other, vocabulary)}
    wider |= {other for other, kinds in code_sets(vocabulary.lists, "wider").items() if code in kinds}
    return frozenset({*prefixes, *wider} - {code})


def _is_kind_of(code: str, other: str, vocabulary: Vocabulary) -> bool:
    return other[3:] == "9" or code.startswith(other[:-1])


def rule_scores(index: CodeIndex, matches: Matches, left_out: np.ndarray | None = None) -> Floats:
    """A score for each match that the rules accept, and 0 for the rest.

    A match must be whole and compact. The longest takes its words, and another may share them only across an "and".
    """
    entry, ordered = matches.entry, matches.ordered
    parted = matches.joins + matches.breaks
    own_and = index.joined[entry] & (matches.strangers == 0)
    shared_head = (matches.sites > 0) & (matches.sites == matches.strangers) & (matches.joins > 0)
    long_and_loose = (matches.size >= 3) & (matches.strangers == 1) & ordered & (parted == 0)
    compact = ((matches.strangers == 0) & (parted == 0)) | own_and | shared_head | long_and_loose
    # A comma or a bracket may invert a name, as in "diabetes, type 1".
    compact |= (
        (matches.size >= 2) & (matches.gap == 0) & (matches.joins == 0) & (matches.breaks == 1) & matches.qualified
    )
    compact |= (matches.strangers == 0) & (matches.joins == 0) & (matches.breaks <= 2) & matches.remarked
    sound = (matches.missing == 0) & ~index.doubtful[entry] & (index.rivals[entry] == 0) & compact
    sound &= (matches.gap <= _WIDEST_GAP) & ((matches.size > 1) | (matches.implied == 0)) & ~matches.misread
    sound &= ~index.blocks[entry] | (ordered & (matches.gap == 0) & (parted == 0))
    if left_out is not None:
        sound &= ~left_out
    flaws = matches.gap + parted + matches.implied + 0.4 * index.source[entry] + 0.5 * ~ordered
    order = np.lexsort((flaws - 0.01 * matches.found, -matches.size))
    scores = np.zeros(len(matches))
    taken: set[int] = set()
    for place in order[sound[order]].tolist():
        slots = set(matches.slots[place].tolist()) - {-1}
        if not slots & taken or (slots - taken and matches.joins[place]):
            taken |= slots
            scores[place] = round(max(_WORST_SCORE, _BEST_SCORE - _COST_OF_A_FLAW * flaws[place]), 3)
    return scores
