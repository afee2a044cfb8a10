"""What became of a condition, where the words after it say so without naming it again.

In "?Pneumonia. Antibiotics stopped, felt unlikely" it is dismissed, and in "Hepatitis C, treated, SVR" it is cured.
`lists/outcomes.txt` holds the words. Only the few conditions that may have an outcome are looked into.
"""

from collections.abc import Iterator, Sequence
from functools import cache

from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.note import Note
from clin_assets.clinical.ranges import ByCode, Codes, code_sets
from clin_assets.clinical.sentences import ITEM, LABEL
from clin_assets.clinical.tense import Tense
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Phrases, phrase_key

_LONGEST_ACCOUNT, _LONGEST_REMARK = 60, 10
"""In tokens: how far after a condition its dismissal may stand, and how far its cure."""
_AFTER_A_CURE = 3
"""In tokens, for the likes of "SVR not achieved"."""
_NEXT_MENTIONS = 12
_OPENERS = frozenset({",", ";", ":", "-", "(", ">", ".", "but", "and", "so"})
_JOINS = frozenset({",", "/", "and", "or", "&"})
_OWNING = frozenset({"has", "with", "known"})
_SYMPTOM = "R"


def with_outcomes(conditions: Sequence[Mention], note: Note) -> list[Mention]:
    """`conditions` are in the note's order. They are read from the last, as a list's result stands at its end."""
    settled, tested = list(conditions), code_sets(note.lists, "concepts")["tested together"]
    for place in reversed(range(len(settled))):
        one = settled[place]
        if one.assertion == "possible":
            if _was_a_first_thought(one, note) or _is_dismissed(one, settled[place + 1 : place + _NEXT_MENTIONS], note):
                settled[place] = one._replace(assertion="absent")
        elif one.assertion != "present":
            continue
        elif one.concept in tested and place + 1 < len(settled) and _shares_result(one, settled[place + 1], note):
            settled[place] = one._replace(assertion=settled[place + 1].assertion)
        elif _is_a_precaution(one, note):
            settled[place] = one._replace(assertion="hypothetical")
        elif _is_cured(one, note):
            settled[place] = one._replace(time="past")
    return settled


@cache
def _outcomes(lists: Lists, kind: str) -> ByCode[Phrases[bool]]:
    """For a code, the phrases under the heads of this kind."""
    rules = []
    for head, phrases in lists.entries("outcomes"):
        name, _, codes = head.partition(" ")
        if name == kind:
            rules.append((Codes(codes), Phrases(dict.fromkeys(map(phrase_key, phrases), True))))
    return ByCode(rules)


def _found(kind: str, code: str, words: Sequence[str], lists: Lists) -> Iterator[tuple[int, int]]:
    for phrases in _outcomes(lists, kind).of(code):
        for first, stop, _ in phrases.find(words):
            yield first, stop


def _was_a_first_thought(condition: Mention, note: Note) -> bool:
    """As in "initially thought to have a UTI, but the culture grew nothing"."""
    first, stop, sets = note.token(condition.start), note.token(condition.end), note.lists.words("outcomes")
    opening, closing = note.sentence_around(first)
    before = note.words[max(opening, first - _LONGEST_REMARK) : first]
    after = note.words[stop : min(closing, stop + _LONGEST_ACCOUNT)]
    is_first = not sets["at first"].isdisjoint(before) and sets["second thought"].isdisjoint(before)
    return is_first and not sets["second thought"].isdisjoint(after)


def _is_a_precaution(condition: Mention, note: Note) -> bool:
    if not _outcomes(note.lists, "precaution").of(condition.concept):
        return False
    start = note.token(condition.end)
    words = note.words[start : start + _LONGEST_REMARK]
    return any(first == 0 for first, _ in _found("precaution", condition.concept, words, note.lists))


def _is_dismissed(condition: Mention, later: Sequence[Mention], note: Note) -> bool:
    start, sets = note.token(condition.end), note.lists.words("outcomes")
    words = note.words[start : _end_of_account(condition, note)]
    # A test that is negative "for" a thing may have been for another.
    if any(words[stop : stop + 1] != ["for"] for _, stop in _found("refuted", condition.concept, words, note.lists)):
        return sets["despite"].isdisjoint(words)
    limit = len(words)
    # Once another disease is named, a bare "unlikely" may be of that one.
    rivals = (one for one in later if one.concept[0] != _SYMPTOM and one.concept[:3] != condition.concept[:3])
    if rival := next((one for one in rivals if one.assertion != "absent"), None):
        limit = note.token(rival.start) - start
    for first, stop in _found("dismissed", condition.concept, words, note.lists):
        if first >= limit:
            return False
        while first > 0 and words[first - 1] in sets["pointing"]:
            first -= 1
        has_no_subject = first == 0 or words[first - 1] in _OPENERS
        if has_no_subject and (stop == len(words) or words[stop] in _OPENERS or words[stop] in sets["grounds"]):
            return True
    return False


def _end_of_account(condition: Mention, note: Note) -> int:
    """The token at which the note turns to its next problem, paragraph or section."""
    start = note.token(condition.end)
    limit = min(start + _LONGEST_ACCOUNT, note.token(note.section_at(condition.start).end))
    is_numbered = note.words[note.sentence_around(start - 1)[0]] == "#"
    for first, _ in note.sentences_from(start, limit):
        # Under "# Problem", the bullets are its plan.
        is_item = ITEM.match(note.plain, note.starts[first]) and not (is_numbered and note.words[first] == "-")
        if is_item or LABEL.match(note.plain, note.starts[first]) or note.space_before(first).count("\n") > 1:
            return first
    return limit


def _shares_result(condition: Mention, following: Mention, note: Note) -> bool:
    """Whether the next condition's test or vaccine is this one's too, as in "HIV, HBV and HCV neg"."""
    first, stop = note.token(condition.end), note.token(following.start)
    if following.assertion not in ("absent", "hypothetical") or first == stop or note.onward[stop]:
        return False
    is_own = (
        note.tense(condition.start, condition.end) == Tense.HISTORY
        or condition.section == "diagnoses"
        or note.words[note.token(condition.start) - 1] in _OWNING
    )
    is_tested = following.concept in code_sets(note.lists, "concepts")["tested together"]
    return is_tested and not is_own and _JOINS.issuperset(note.words[first:stop])


def _is_cured(condition: Mention, note: Note) -> bool:
    code, lists = condition.concept, note.lists
    if not (_outcomes(lists, "cured").of(code) or _outcomes(lists, "mended").of(code)):
        return False
    if condition.section == "past_surgical_history" and _outcomes(lists, "mended").of(code):
        return True  # Among operations, "cataracts" stands for their removal.
    start = note.token(condition.end)
    words = note.words[start : min(start + _LONGEST_REMARK, note.sentence_around(start - 1)[1])]
    cures = list(_found("cured", code, words, lists))
    # A treatment in the history is over. Anywhere else it may be of this stay, whose diagnosis is still coded.
    if note.tense(condition.start, condition.end) in (Tense.HISTORY, Tense.REMOTE):
        cures += _found("mended", code, words, lists)
    return any(lists.words("outcomes")["unachieved"].isdisjoint(words[: stop + _AFTER_A_CURE]) for _, stop in cures)
