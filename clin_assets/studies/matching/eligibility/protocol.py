"""A trial's criteria as a whole: what each is for, and the ways in which a patient can meet them."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from clin_assets.clinical.assertion import AFFIRMED
from clin_assets.clinical.dates import DAYS_IN_YEAR
from clin_assets.clinical.measures import measures
from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.reading import read
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.studies.matching.eligibility.cohorts import COMPANIONS, PATIENTS, VOLUNTEERS
from clin_assets.studies.matching.eligibility.criteria import Criterion, Side, split_criteria
from clin_assets.studies.matching.eligibility.findings import Finding
from clin_assets.studies.matching.eligibility.parsing import Parser
from clin_assets.studies.matching.eligibility.rules import (
    AtLeast,
    Healthy,
    Leaf,
    Marker,
    Not,
    Range,
    Rule,
    findings,
    leaves,
    never_met,
    with_stakes,
)
from clin_assets.studies.matching.eligibility.thesaurus import Terms, Thesaurus, is_drug, thesaurus

STUDIED = 3
"""How many of the first findings that a trial asks for are taken as what it studies."""
OPENING = 600
"""The characters of the criteria that say, with the title, what a trial is about."""

Role = Literal["deciding", "routine", "formality"]


@dataclass(frozen=True, slots=True)
class Check:
    side: Side
    text: str
    rule: Rule
    role: Role = "routine"
    """`deciding` if it defines the trial, as its disease does, and `formality` if no record could answer it."""
    cohorts: tuple[str, ...] = ()
    """Those that it binds. With none, it binds all."""


def read_criteria(text: str, vocabulary: Vocabulary, title: str = "") -> list[Check]:
    words = thesaurus(vocabulary)
    studied = [
        words.wider(words.of(vocabulary.abbreviations.expand(found.text))).union(*words.of_code(str(found.code)))
        for found in title_conditions(title, vocabulary)
    ]
    named = frozenset().union(*studied) - words.of("metastasis metastatic") - words.course - words.courses
    parser = Parser(words, subject_of(f"{title}\n{text[:OPENING]}", words), named)
    checks: list[Check] = []
    for criterion in split_criteria(text, vocabulary.lists):
        rule = with_stakes(parser.parse(criterion), excludes_if=criterion.side == "exclusion")
        is_first = not any(check.role == "deciding" for check in checks)
        checks.append(
            Check(criterion.side, criterion.text, rule, _role(criterion, rule, parser, is_first), criterion.cohorts)
        )
    wanted = [found for check in checks if check.role == "deciding" for found in findings(check.rule, True)]
    studied += [words.wider(found.terms) for found in wanted[:STUDIED] if found.assertion == "present"]
    return [replace(check, rule=_besides(check.rule, studied, check.side == "exclusion")) for check in checks]


def title_conditions(title: str, vocabulary: Vocabulary) -> list[Mention]:
    """In a note, "treating patients with asthma" is about other people. A title is about none but them."""
    conditions = read(title, vocabulary).conditions
    return [found for found in conditions if found.assertion in (*AFFIRMED, "family")]


def subject_of(text: str, words: Thesaurus) -> str:
    """`cancer`, `kidney` or `other`, by the first that the text names before any exclusion."""
    opening = re.split("(?i)exclusion", text)[0].lower()
    stages = words.lists.words("stages")
    found = [(opening.find(word), of) for of in ("cancer", "kidney") for word in stages[of] if word in opening]
    found = [(place, of) for place, of in found if not re.search(r"\b(?:no|without)\b[^.\n]*$", opening[:place])]
    return min(found)[1] if found else "other"


def routes(checks: list[Check], takes_volunteers: bool) -> tuple[list[list[int]], list[int] | None]:
    """The places of the checks that each way into the trial must pass: for patients, and for a healthy volunteer."""

    def binding(cohort: str | None) -> list[int]:
        return [place for place, check in enumerate(checks) if not check.cohorts or cohort in check.cohorts]

    named = list(dict.fromkeys(cohort for check in checks for cohort in check.cohorts))
    own = [cohort for cohort in named if cohort not in (VOLUNTEERS, COMPANIONS)]
    # "Cohort A only" means that there is another.
    has_others = not own or (len(named) == 1 and own[0] != PATIENTS)
    for_patients = [binding(cohort) for cohort in (*own, *([None] if has_others else []))]
    if not takes_volunteers and VOLUNTEERS not in named:
        return for_patients, None
    asks_for_health = [any(isinstance(leaf, Healthy) for leaf in leaves(check.rule)) for check in checks]
    waived = [check.role == "deciding" and not check.cohorts for check in checks]
    if VOLUNTEERS not in named and any(asks_for_health):
        return for_patients, binding(None)
    return for_patients, [place for place in binding(VOLUNTEERS) if asks_for_health[place] or not waived[place]]


def _role(criterion: Criterion, rule: Rule, parser: Parser, is_first: bool) -> Role:
    asked = leaves(rule, True) if criterion.side == "inclusion" else []
    lower, words = criterion.lead.lower(), parser.thesaurus
    if parser.is_formality(criterion):
        is_more = any(isinstance(leaf, Range | Marker) for leaf in leaves(rule)) or parser.words["pregnancy"].match(
            lower
        )
        return "routine" if is_more else "formality"
    if not is_first and parser.words["eligible"].search(lower) and not parser.words["only"].search(lower) and asked:
        return "formality"
    if any(_is_defining(leaf, words) for leaf in asked) and not (re.match(r"\W*(?:if|for)\b", lower) and not is_first):
        return "deciding"
    if parser.words["routine"].search(lower) and not (is_first and words.is_clinical(criterion.text)):
        return "routine"
    wanted = [leaf for leaf in asked if isinstance(leaf, Finding)]
    binds_some = parser.words.binds_some(lower) and not is_first
    is_named = any(is_drug(term) for leaf in wanted for term in leaf.terms)
    if wanted and not binds_some and (is_first or is_named or words.is_clinical(criterion.text)):
        return "deciding"
    return "routine"


def _is_defining(leaf: Leaf, words: Thesaurus) -> bool:
    """Whether it asks for a marker, a stage, or a value that a well person would not have."""
    if not isinstance(leaf, Range):
        return isinstance(leaf, Marker | Healthy)
    if leaf.measure in words.routine_measures:
        return False
    measure = measures(words.lists).named.get(leaf.measure)
    if not measure or not measure.normal:
        return bool(leaf.low) or leaf.measure != "lines of therapy"
    low, high = measure.normal
    return (leaf.low is not None and leaf.low >= high) or (leaf.high is not None and leaf.high <= low)


def _besides(rule: Rule, studied: list[Terms], barring: bool) -> Rule:
    """A trial of breast cancer that bars "malignancy" means some other one, which a mention cannot show."""
    if isinstance(rule, AtLeast):
        return replace(rule, rules=tuple(_besides(part, studied, barring) for part in rule.rules))
    if isinstance(rule, Not):
        return Not(_besides(rule.rule, studied, not barring))
    if not (barring and isinstance(rule, Finding) and rule.assertion == "present") or any(map(is_drug, rule.terms)):
        return rule
    # A stroke trial may well bar a recent stroke.
    is_recent = rule.days is not None and rule.days < DAYS_IN_YEAR
    is_own = any(rule.terms <= terms for terms in studied)
    return never_met(replace(rule, is_partial=False)) if is_own and not is_recent else rule
