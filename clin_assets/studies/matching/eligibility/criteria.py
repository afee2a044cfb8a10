"""Split a trial's eligibility text into criteria, each with its side and its cohorts. A heading is no criterion."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from clin_assets.clinical.wordlists import BUILT_IN, Lists
from clin_assets.studies.matching.eligibility.cohorts import Cohorts, cohort_names
from clin_assets.studies.matching.eligibility.layout import Item, is_heading, read_items
from clin_assets.studies.matching.eligibility.wording import wording

Side = Literal["inclusion", "exclusion"]

LONGEST_HEADING = 12

_EXCLUDES = re.compile(
    r"exclu[ds]|non[- ]?inclusion|ineligib|not (?:be |to be )?(?:eligible|included|enrolled)"
    r"|none of|must not|can ?not",
    re.I,
)
_INCLUDES = re.compile(r"inclu(?:sion|ded)|eligib", re.I)
_PREAMBLE = re.compile(r"criteri|eligib|exclu[ds]|enrol|included|participat", re.I)
_ANY = re.compile(r"\b(?:any|one|1|either)\b(?: or more| one)?(?: of\b|\W*$)|\bat least (?:one|1)\b|\beither\b", re.I)
_ALL = re.compile(r"\b(?:all|each|both|two|three|four|[2-9])(?: or more)? of\b", re.I)
_EMPTY = re.compile(
    r"-+[\w /]+--|(?:[\w ]{1,30}:)?\W{0,9}(?:none|n/?a|not (?:specified|applicable|provided)|or|and|"
    r"see(?: disease characteristics)?)?\W*",
    re.I,
)
_EXAMPLES = re.compile(r"\b(?:including|such as|limited to)(?: the following)?\W*$", re.I)


@dataclass(frozen=True)
class Criterion:
    side: Side
    lead: str
    """The criterion, or the words that introduce its `parts`."""
    parts: tuple[str, ...] = ()
    cohorts: Cohorts = ()
    label: str = ""
    """What names its cohort before it, such as "Part A:"."""

    @property
    def text(self) -> str:
        return f"{self.label.strip()} {self.lead} {'; '.join(part.rstrip(';,.') for part in self.parts)}".strip()

    @property
    def either(self) -> bool:
        """Whether one part is enough. A list with no such words is of alternatives only where it excludes."""
        if _ALL.search(self.lead):
            return False
        joined_by_or = any(re.search(r"\bor\W*$|^or\b", part, re.I) for part in self.parts)
        return bool(_ANY.search(self.lead) or self._lists_examples) or joined_by_or or self.side == "exclusion"

    @property
    def _lists_examples(self) -> bool:
        """Kinds of a disease are alternatives, but "adequate organ function, including:" lists limits that all hold."""
        return bool(_EXAMPLES.search(self.lead)) and not re.search(r"[<>≤≥]|\bthan\b|at least", " ".join(self.parts))

    @property
    def is_counted(self) -> bool:
        """Whether it says how many of its parts must hold."""
        return self.either or bool(_ALL.search(self.lead))


def split_criteria(text: str, lists: Lists = BUILT_IN) -> list[Criterion]:
    """The criteria in order. Those under no heading count as inclusion criteria."""
    criteria: list[Criterion] = []
    side: Side = "inclusion"
    cohorts: Cohorts = ()
    # A cohort's heading just before "Inclusion criteria" holds for its exclusions too.
    outer: Cohorts = ()
    follows_a_cohort = False
    for item in read_items(text, lists):
        named_side, named = _side_named(item), _heading_cohorts(item, lists)
        side = named_side or side
        if named is not None:
            cohorts = named
            outer = named if outer and not named_side else ()
        elif named_side:
            outer = cohorts if follows_a_cohort else outer
            cohorts = outer
        follows_a_cohort = named is not None and not named_side and not item.children
        criteria.extend(_criteria(item, side, cohorts, lists))
        if item.children and item.bullet and named is not None:
            cohorts = outer
    return _with_alternatives_joined(criteria)


def _with_alternatives_joined(criteria: list[Criterion]) -> list[Criterion]:
    """An inclusion criterion that ends in "or" is one with the next."""
    joined: list[Criterion] = []
    for criterion in criteria:
        last = joined[-1] if joined else None
        goes_on = last and (re.search(r"\bor\W*$", last.text, re.I) or re.match(r"or\b", criterion.lead, re.I))
        if last and goes_on and last.side == criterion.side == "inclusion" and last.cohorts == criterion.cohorts:
            earlier = last.parts if last.parts and not last.lead else (last.text,)
            joined[-1] = Criterion("inclusion", "", (*earlier, criterion.text), last.cohorts)
        else:
            joined.append(criterion)
    return joined


def has_headings(text: str, lists: Lists = BUILT_IN) -> bool:
    return any(_side_named(item) for item in read_items(text, lists))


def _heading_cohorts(item: Item, lists: Lists) -> Cohorts | None:
    """The cohorts that a heading such as "Cohort 2:" or "Inclusion criteria for controls" is for."""
    names, text = cohort_names(lists), item.text.rstrip(": ")
    # Without a colon, "Adults" and "Healthy volunteers" are criteria.
    is_label = names.label.fullmatch(f"{text}:") and (item.text.endswith(":") or names.numbered.search(text))
    if is_label or (is_heading(item) and re.search(r"\b(?:for|of|in)\b|[(-]|^\w+ \w{1,2} ", text, re.I)):
        return names.named_in(text)
    found = names.name.match(text)
    is_short = item.text.endswith(":") and len(text.split()) <= LONGEST_HEADING
    return (
        names.named_in(text)
        if found and (is_short or is_heading(item)) and not (found["named"] or found["described"])
        else None
    )


def _side_named(item: Item) -> Side | None:
    introduces = not item.bullet and item.text.endswith(":")
    if not (is_heading(item) or introduces):
        return None
    excludes, includes = _EXCLUDES.search(item.text), _INCLUDES.search(item.text)
    if excludes and not (includes and includes.end() <= excludes.start() and is_heading(item)):
        return "exclusion"
    return "inclusion" if includes and is_heading(item) else None


def _criteria(item: Item, side: Side, cohorts: Cohorts, lists: Lists) -> Iterator[Criterion]:
    names, words = cohort_names(lists), wording(lists).words
    only_files = item.text.endswith(":") or item.text.lower().strip(". ") in words["heading"]
    if is_heading(item) or (not item.children and (only_files or _EMPTY.fullmatch(item.text))):
        return
    if (own := _heading_cohorts(item, lists)) is not None:
        for child in item.children:
            yield from _criteria(child, side, own, lists)
        return
    alternatives = side == "inclusion" and _ANY.search(item.text)
    is_label = (not item.bullet and len(item.text.split()) <= 3) or item.text.lower().strip(": ") in words[
        "heading"
    ] | words["label"]
    preamble = item.text.endswith(":") and (not item.bullet or (side == "exclusion" and _EXCLUDES.search(item.text)))
    holds_cohorts = any(names.label.match(child.text) for child in item.children)
    if item.children and (
        holds_cohorts or (not alternatives and (is_label or (preamble and _PREAMBLE.search(item.text))))
    ):
        # "Age:" gives its items their meaning; "DISEASE CHARACTERISTICS:" does not.
        prefix = f"{item.text} " if is_label and not item.text.isupper() and not holds_cohorts else ""
        if holds_cohorts and not only_files:
            yield Criterion(side, item.text, cohorts=cohorts)
        for child in item.children:
            for found in _criteria(child, side, cohorts, lists):
                is_read = item.text.lower().startswith("age") or not re.search("[A-Za-z]{6}", found.lead)
                yield (
                    replace(found, lead=prefix + found.lead) if is_read else replace(found, label=prefix + found.label)
                )
        return
    parts = tuple(part for child in item.children if not _EMPTY.fullmatch(part := child.flattened()))
    label, aside = names.label.match(item.text), names.aside.search(item.text)
    if label and item.text[label.end() :]:
        yield Criterion(side, item.text[label.end() :], parts, names.named_in(label[0]) or (), label[0].strip())
    else:
        yield Criterion(side, item.text, parts, (names.named_in(aside[0]) or ()) if aside else cohorts)
