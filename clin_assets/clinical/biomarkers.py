"""A tumor's markers and their results: "EGFR, ALK and ROS1 negative", "KRAS G12C", "ER+ PR+ HER2-".

Markers that are listed together share the words after the last of them. A test that is only sent gives no result.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from clin_assets.clinical.measures import lower_case
from clin_assets.clinical.note import Note
from clin_assets.clinical.patterns import alternation
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Phrases, phrase_key, split_written

_REACH = 120
_VARIANT = r"\b(?:p\.)?[a-z]\d{2,4}[a-z]?(?:/[a-z])?\b|\b(?:exon|ex) ?\d\d?|\bdel ?19\b|\b19 ?del\b"
_JOINT = re.compile(r"(?:\W|\band\b|\bor\b|\bnor\b)*")
_SIGN = re.compile(
    r" ?\(?(?P<plus>\+)|\(?(?P<minus>[-−–])(?:ve\b|(?![a-z\d]))| \(?(?P<spaced>[-−])(?:ve\b|(?=[,.;/)]|$))"
)
_SCORE = re.compile(r"\W*(?:ihc\W*)?(?:(?P<grade>[0-3]) ?\+|(?P<zero>0)\b(?!\.\d)|(?P<under><)? ?(?P<share>\d+) ?%)")
_SAME_VARIANTS = {"del19": "exon19", "19del": "exon19", "l858r": "exon21"}


class Result(NamedTuple):
    """What is said of one or more markers that are listed together."""

    markers: tuple[str, ...]
    positive: bool | None
    """None for a test with no result."""
    variants: tuple[str, ...]
    stated: bool
    """Whether a word such as "positive" says so, and not only a noun such as "mutation", which may yet be denied."""
    start: int
    end: int


class _Wording:
    def __init__(self, lists: Lists) -> None:
        self.words = words = lists.words("biomarker_words")
        names: dict[str, tuple[list[str] | None, list[str]]] = {
            phrase_key(name): (None if name == name.lower() else split_written(name), ["", marker])
            for marker, some in lists.entries("biomarkers")
            for name in some
        }
        for head, phrases in words.items():
            if head.startswith(("positive ", "negative ")):
                names |= dict.fromkeys(map(phrase_key, phrases), (None, head.split()))
        self.names = Phrases(names)
        kinds = ("open", "negative", "positive", "change", "test", "filler")
        cues = "|".join(f"(?P<{kind}>{alternation(words[kind])})" for kind in kinds)
        self.cue = re.compile(rf"[\s:=()-]*(?:(?P<variant>{_VARIANT})|(?P<joint>or\b|/|,(?= ?(?:{_VARIANT})))|{cues})")
        self.supposed = re.compile(rf"{alternation(words['supposed'])}[^;,]*\Z")
        self.open = re.compile(alternation(words["open"] | words["test for"]))
        opening = "|".join(f"(?P<{kind}>{alternation(words[kind])})" for kind in ("negative", "positive", "change"))
        self.opening = re.compile(rf"(?:{opening})(?: (?:for|in|of|the|an?))* \Z")


_wording = cache(_Wording)


def marker_groups(lists: Lists) -> dict[str, frozenset[str]]:
    return {head.split()[1]: some for head, some in lists.words("biomarker_words").items() if head.startswith("group ")}


def find_results(note: Note) -> Iterator[Result]:
    """Results as they are worded, whether or not the sentence goes on to deny them."""
    wording, listed = _wording(note.lists), []
    names = [
        (note.starts[first], note.ends[stop - 1], meaning)
        for first, stop, (spelling, meaning) in wording.names.find(note.tokens.lower)
        if spelling in (None, note.tokens.written[first:stop])
    ]
    for place, (start, end, (given, *markers)) in enumerate(names):
        if given:
            yield Result(tuple(markers), given == "positive", (), True, start, end)
            continue
        listed.append((start, markers[0]))
        first, stop = note.sentence_around(note.token(start))
        following = names[place + 1] if names[place + 1 :] else None
        closing = min(note.ends[stop - 1], end + _REACH, following[0] if following else len(note.text))
        after = lower_case(note.text[end:closing])
        goes_on = following and closing == following[0] and not following[2][0]
        if goes_on and _JOINT.fullmatch(after) and not _SIGN.match(after):
            continue
        opening = listed[0][0]
        before = lower_case(note.text[max(note.starts[first], opening - _REACH) : opening])
        yield _result(wording, tuple(dict.fromkeys(marker for _, marker in listed)), before, after, opening, end)
        listed = []


def _result(wording: _Wording, markers: tuple[str, ...], before: str, after: str, start: int, end: int) -> Result:
    if sign := _SIGN.match(after):
        return Result(markers, bool(sign["plus"]), (), True, start, end + sign.end())
    said: dict[str, None] = {}
    variants, place, taken = [], 0, 0
    while cue := wording.cue.match(after, place):
        place, kind = cue.end(), str(cue.lastgroup)
        if kind == "variant":
            variants += _variants(cue[kind])
        if kind not in ("filler", "joint"):
            said.pop(kind, None)
            said[kind], taken = None, place
    # In "ER positive HER2 negative", the first result is not the second marker's.
    if (opening := wording.opening.search(before)) and not said.keys() & {"positive", "negative"}:
        said[str(opening.lastgroup)], start = None, start - len(opening[0])
    results = [kind for kind in said if kind in ("positive", "negative")]
    positive = results[-1] == "positive" if results else _by_score(markers, after[taken:])
    clause = re.split(r"[;,]| but ", before)[-1] + " " + re.split(r"[;,]| but | and ", after)[0]
    if "open" in said or wording.supposed.search(before) or (positive is None and wording.open.search(clause)):
        return Result(markers, None, (), True, start, end + taken)
    # "Mutation testing" names a test, and "testing showed a mutation" its result.
    if positive is None and said.keys() & {"variant", "change"} and list(said)[-1] != "test":
        return Result(markers, True, tuple(variants), False, start, end + taken)
    return Result(markers, positive, tuple(variants), True, start, end + taken)


def _by_score(markers: tuple[str, ...], after: str) -> bool | None:
    """From "HER2 3+", "HER2 IHC 0" or "ER 90%". HER2 2+ is equivocal, unless FISH has decided."""
    score = _SCORE.match(after)
    if not score or not {"ER", "PR", "HER2"}.issuperset(markers):
        return None
    if score["share"]:
        return not score["under"] and int(score["share"]) > 0
    if score["grade"] == "2" and markers == ("HER2",):
        fish = re.search(r"ish\W+(?:is |was )?(?P<no>neg|no|-)?", after)
        return not fish["no"] if fish and re.search("neg|pos|amp", after) else None
    return score["grade"] == "3" or (markers != ("HER2",) and score["grade"] in ("1", "2"))


def _variants(written: str) -> list[str]:
    """Each variant in one spelling. "V600E/K" is two."""
    name, _, other = re.sub(r"^p\.| ", "", written).partition("/")
    name = re.sub(r"^ex(?=\d)", "exon", name)
    return [_SAME_VARIANTS.get(name, name), *([name[:-1] + other] if other else [])]


def find_biomarkers(note: Note) -> list[Result]:
    """The results that a note gives of its patient's tumor, one for each marker."""
    found: list[Result] = []
    for result in find_results(note):
        assertion = note.assertion(result.start, result.start + 1)
        # The name of a test is hypothetical, until a result follows it.
        is_answered = result.stated or result.variants
        if (
            result.positive is None
            or assertion in ("family", "possible")
            or (assertion == "hypothetical" and not is_answered)
        ):
            continue
        positive = result.positive and (result.stated or note.assertion(result.start, result.end) != "absent")
        if result.positive and note.words[note.token(result.start) - 1] in ("not", "non"):
            positive = False
        found += (result._replace(markers=(marker,), positive=positive) for marker in result.markers)
    return found
