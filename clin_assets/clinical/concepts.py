"""Conditions and procedures in a note: the vocabulary's entries that its terms match.

`index.py` finds every place where an entry's terms share a clause, `rule_scores` keeps the whole and compact ones,
and `specificity.py` makes each code as exact as the words beside it allow.
"""

from functools import lru_cache

import numpy as np

from clin_assets.clinical.arrays import Flags, Floats
from clin_assets.clinical.assertion import AFFIRMED, ASSERTIONS, assertion_name
from clin_assets.clinical.demographics import find_age
from clin_assets.clinical.index import CodeIndex, Matches
from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.neighbours import beside
from clin_assets.clinical.note import Note
from clin_assets.clinical.outcomes import with_outcomes
from clin_assets.clinical.ranges import code_sets, heads_by_code
from clin_assets.clinical.senses import NO_SENSE, chosen_sense
from clin_assets.clinical.specificity import sharpened, sided
from clin_assets.clinical.tense import TIMES, Tense
from clin_assets.clinical.terms import Terms
from clin_assets.clinical.vocabulary import Vocabulary

_VAGUE = ("unspecified", "without complications", "uncomplicated", "unspecified organism", "unspecified site")
_BABY, _YOUNGEST_MOTHER = frozenset({"baby", "infant", "newborn", "neonate"}), 13
_OF_A_MOTHER = ("O", "Z3")
_ADULT = 18
_PCS_LENGTH = 7
_WIDEST_GAP = 4
"""The most slots that may stand inside a match."""
_FLAW_OF_A_SOURCE, _FLAW_OF_DISORDER, _WORTH_OF_RARITY = 0.4, 0.5, 0.01
"""Against a word inside a match: each step down `SOURCES`, terms out of order, and (to break ties) their weight."""
_BEST_SCORE, _WORST_SCORE, _COST_OF_A_FLAW = 0.95, 0.5, 0.06


def find_concepts(terms: Terms, matches: Matches, kind: str, system: str, vocabulary: Vocabulary) -> list[Mention]:
    index, note = vocabulary.index(system), terms.note
    scores = rule_scores(index, matches, left_out=_is_history(index, matches, note) if system == "icd10cm" else None)
    mentions = []
    kept = np.flatnonzero(scores * ~index.blocks[matches.entry])
    columns = (column[kept].tolist() for column in (matches.entry, matches.slots, matches.assertion, scores))
    for entry, row, scope, score in zip(*columns, strict=True):
        slots = [slot for slot in row if slot >= 0]
        start, end = terms.span(min(slots), max(slots))
        text, first = note.text[start:end], note.token(start)
        if chosen_sense(text.lower(), note, first) == NO_SENSE:
            continue
        tense, section = note.tense(start, end), note.section(start)
        for code in _codes(system, entry, slots, terms, vocabulary):
            name, wider = vocabulary.title(system, code) or code, wider_codes(code, system, vocabulary)
            assertion = _assertion(code, kind, scope, tense, first, note)
            time = _time(code, tense, start, end, note) if kind == "diagnosis" else TIMES[tense]
            mentions.append(Mention(kind, system, code, name, text, start, end, section, assertion, score, time, wider))
    mentions.sort(key=lambda mention: (mention.start, mention.end))
    return with_outcomes(mentions, note) if system == "icd10cm" else mentions


def _assertion(code: str, kind: str, scope: int, tense: Tense, token: int, note: Note) -> str:
    sets = code_sets(note.lists, "concepts")
    if (
        tense == Tense.DISCUSSED
        and ASSERTIONS[scope] == "present"
        and (kind == "procedure" or code in sets["treatment"])
    ):
        return "hypothetical"
    if not code.startswith(_OF_A_MOTHER) and ASSERTIONS[scope] in AFFIRMED and _is_of_her_baby(token, note):
        return "family"
    # Whoever has an inhaler "as needed for asthma" has asthma, as one with a pill for nausea need not have nausea.
    if ASSERTIONS[scope] == "indication" and code in sets["treated as needed"]:
        first, stop = note.sentence_around(token)
        if {"needed", "prn", "p"}.intersection(note.words[first:stop]):
            return "present"
    return assertion_name(scope)


def _is_of_her_baby(token: int, note: Note) -> bool:
    """Whether a baby is the subject of this sentence, in the note of a patient who is none."""
    first = note.sentence_around(token)[0]
    opening = note.words[first : min(first + 2, token)]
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


def _time(code: str, tense: Tense, start: int, end: int, note: Note) -> str:
    """A history of hypertension is current, and one of pneumonia is past. No condition is planned."""
    if TIMES[tense] != "past":
        return "current"
    is_passing = code in code_sets(note.lists, "concepts")["passing"]
    if tense == Tense.REMOTE and _is_outgrown(code, start, note):
        return "past"
    if tense in (Tense.HISTORY, Tense.REMOTE):
        following = note.words[note.token(end) : note.token(end) + 1]
        return "past" if is_passing or not note.lists.words("fillers")["mending"].isdisjoint(following) else "current"
    if tense == Tense.CURED and not is_passing and code in code_sets(note.lists, "concepts")["has remission codes"]:
        return "current"
    if tense == Tense.RESOLVED and code in code_sets(note.lists, "concepts")["outlasts its episodes"]:
        return "past" if _is_itself_resolved(start, end, note) else "current"
    return "past"


def _is_outgrown(code: str, start: int, note: Note) -> bool:
    """As in "childhood asthma", of a patient who is not known to be a child."""
    first = note.token(start)
    if "childhood" not in note.words[max(first - 1, 0) : first + 1]:
        return False
    age = find_age(note)
    return code in code_sets(note.lists, "concepts")["outgrown"] and (age is None or age.years >= _ADULT)


def _is_itself_resolved(start: int, end: int, note: Note) -> bool:
    """As in "AF, now resolved". In "AF: RVR, resolved", only an episode of it is."""
    following = note.words[note.token(end) : note.sentence_around(note.token(end) - 1)[1]]
    fillers = note.lists.words("tenses")["before resolved"]
    said = next((word for word in following if word.isalpha() and word not in fillers), "resolved")
    return "resolved" in (said, note.words[note.token(start) - 1])


def _is_history(index: CodeIndex, matches: Matches, note: Note) -> Flags:
    """Whether each match is a whole one of a history code. A mention has its condition's own code, and a time."""
    history, whole = code_sets(note.lists, "concepts")["history"], matches.missing == 0
    codes = (index.code_names[code] for code in index.code[matches.entry[whole]].tolist())
    flags = np.zeros(len(matches), bool)
    flags[whole] = [code in history for code in codes]
    return flags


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
    wider.update(heads_by_code(vocabulary.lists, "wider").of(code))
    return frozenset({*prefixes, *wider} - {code})


def _is_kind_of(code: str, other: str, vocabulary: Vocabulary) -> bool:
    """A category's ninth code is its vaguest, and any other vague code covers only its own neighbours."""
    return other[3:] == "9" or code.startswith(other[:-1])


def rule_scores(index: CodeIndex, matches: Matches, left_out: Flags | None = None) -> Floats:
    """A score for each match that the rules accept, and 0 for the rest.

    A match must be whole and compact. The longest takes its words, and another may share them only across an "and".
    """
    entry, ordered = matches.entry, matches.ordered
    parted = matches.joins + matches.breaks
    # "Nausea and vomiting" is one title, and in "hip and knee pain" the hip shares the pain.
    own_and = index.joined[entry] & (matches.strangers == 0)
    shared_head = (matches.sites > 0) & (matches.sites == matches.strangers) & (matches.joins > 0)
    long_and_loose = (matches.size >= 3) & (matches.strangers == 1) & ordered & (parted == 0)
    compact = ((matches.strangers == 0) & (parted == 0)) | own_and | shared_head | long_and_loose
    # A comma or a bracket may invert a name, as in "diabetes, type 1".
    compact |= (
        (matches.size >= 2) & (matches.gap == 0) & (matches.joins == 0) & (matches.breaks == 1) & matches.qualified
    )
    compact |= (matches.strangers == 0) & (matches.joins == 0) & (matches.breaks <= 2) & matches.remarked
    sound = (matches.missing == 0) & index.trusted[entry] & compact
    sound &= (matches.gap <= _WIDEST_GAP) & ((matches.size > 1) | (matches.implied == 0)) & ~matches.misread
    sound &= ~index.blocks[entry] | (ordered & (matches.gap == 0) & (parted == 0))
    if left_out is not None:
        sound &= ~left_out
    flaws = matches.gap + parted + matches.implied + _FLAW_OF_A_SOURCE * index.source[entry]
    flaws += _FLAW_OF_DISORDER * ~ordered
    order = sound.nonzero()[0]
    order = order[np.lexsort(((flaws - _WORTH_OF_RARITY * matches.found)[order], -matches.size[order]))]
    accepted = np.zeros(len(matches), bool)
    taken: set[int] = set()
    for place, row, joins in zip(
        order.tolist(), matches.slots[order].tolist(), matches.joins[order].tolist(), strict=True
    ):
        slots = set(row) - {-1}
        if taken.isdisjoint(slots) or (joins and not slots <= taken):
            taken |= slots
            accepted[place] = True
    return accepted * np.maximum(_WORST_SCORE, _BEST_SCORE - _COST_OF_A_FLAW * flaws).round(3)
