"""Read a criterion into a rule. Whatever is not understood stays in the rule as unreadable, and so stays open."""

import re
from dataclasses import replace

from clin_assets.studies.matching.eligibility.clauses import Clauses, flattened
from clin_assets.studies.matching.eligibility.criteria import Criterion, split_criteria
from clin_assets.studies.matching.eligibility.cues import CUES
from clin_assets.studies.matching.eligibility.lexicon import Lexicon, with_broader
from clin_assets.studies.matching.eligibility.limits import SLOT, Limits
from clin_assets.studies.matching.eligibility.quantities import NAME, arabic
from clin_assets.studies.matching.eligibility.rules import (
    AtLeast,
    Finding,
    Not,
    Rule,
    Unreadable,
    all_of,
    any_of,
    at_least,
    findings,
    is_demographic,
    leaves,
)
from clin_assets.studies.matching.eligibility.times import WINDOW, days

LONGEST = 1500
"""A sentence of more characters is not a criterion that rules can read."""
PLAIN = 200
"""The most characters in an inclusion criterion that is trusted to rule a patient out."""
STUDIED = 3
"""How many of the first findings that a trial asks for are taken as what it studies."""
CONSENT = Finding(frozenset({"consent"}))

_ANY_FINDING = Finding(frozenset())
_LABEL = re.compile(r"[A-Za-z /]{1,30}: ")
_SENTENCE = re.compile(r"(?<=[\w)%]{2}\.)(?<!\.\w\.) (?=[A-Z])|; (?![^()]{0,200}\))")
_ALTERNATIVES = re.compile(r"[;.] or\b|\bor;|\b(?:any|one) of\b", re.I)
_EXCEPTION = re.compile(CUES.exception.pattern, re.I)
_COUNTS = {"two": 2, "three": 3, "four": 4}


def read_criteria(text: str, lexicon: Lexicon) -> list[tuple[Criterion, Rule]]:
    """A trial's criteria, each with its rule."""
    rules = [(criterion, parse(criterion, lexicon)) for criterion in split_criteria(text)]
    wanted = [found for criterion, rule in rules if criterion.side == "inclusion" for found in findings(rule, True)]
    studied = [with_broader(found.terms) for found in wanted[:STUDIED] if found.assertion == "present"]
    return [(criterion, _besides(rule, studied, criterion.side == "exclusion")) for criterion, rule in rules]


def _besides(rule: Rule, studied: list[frozenset[str]], barring: bool) -> Rule:
    """A trial of breast cancer that bars "malignancy" means some other one, which a mention cannot show."""
    if isinstance(rule, AtLeast):
        return replace(rule, rules=tuple(_besides(part, studied, barring) for part in rule.rules))
    if isinstance(rule, Not):
        return Not(_besides(rule.rule, studied, not barring))
    if not (barring and isinstance(rule, Finding) and rule.assertion == "present"):
        return rule
    # A stroke trial may well bar a recent stroke.
    recent = rule.days is not None and rule.days < 365
    return _never_met(rule) if not recent and any(rule.terms < terms for terms in studied) else rule


def parse(criterion: Criterion, lexicon: Lexicon) -> Rule:
    barring, lead = criterion.side == "exclusion", arabic(criterion.lead)
    if not criterion.parts or CUES.exception.search(lead):
        return _text(criterion.text, barring, lexicon, _ANY_FINDING)
    if len(lead) > LONGEST or CUES.conditional.search(lead):
        return Unreadable()
    denied = bool(CUES.negation.search(lead))
    parts = [_text(part, barring or denied, lexicon, _template(lead, _ANY_FINDING)) for part in criterion.parts]
    if count := CUES.count.search(lead):
        rule = at_least(int(_COUNTS.get(count[1], count[1])), parts)
    else:
        rule = any_of(parts) if criterion.either or denied else all_of(parts)
    if denied:
        return Not(rule)
    # "Diabetes with any of:" sets a condition; "Adequate organ function:" only names the list.
    subject = re.match(r"(.+)\b(?:with|and|plus)\b", criterion.lead)
    found = subject and _text(subject[1], barring, lexicon, _ANY_FINDING)
    return all_of([found, rule]) if isinstance(found, Finding | AtLeast) else rule


def _never_met(rule: Rule) -> Rule:
    return all_of([rule, Unreadable()])


def _never_failed(rule: Rule) -> Rule:
    return any_of([rule, Unreadable()])


def _text(text: str, barring: bool, lexicon: Lexicon, template: Finding) -> Rule:
    main, *exception = _EXCEPTION.split(_unlabelled(re.sub(r"^\d{1,2}\. ", "", SLOT.sub(" ", text))), 1)
    rules: list[Rule] = list(
        filter(None, (_sentence(each, barring, lexicon, template) for each in _SENTENCE.split(main)))
    )
    rule = any_of(rules) if barring or _ALTERNATIVES.search(main) else all_of(rules)
    if isinstance(rule, Not):
        return Not(_never_met(rule.rule)) if exception else rule
    # The patient may be the exception, so the thing itself proves nothing; its absence still does.
    rule = _never_met(rule) if exception else rule
    # In prose, or a list of cohorts, a patient who fails one clause may fit another.
    loose = len(main) > PLAIN or sum(map(is_demographic, leaves(rule))) > 2
    return _never_failed(rule) if loose and not barring else rule


def _unlabelled(text: str) -> str:
    """Without a label that only files it, as in "Hepatic: bilirubin < 2" and "Surgery: no prior surgery"."""
    if not (label := _LABEL.match(text)) or CUES.age_word.search(label[0].lower()) or NAME.search(label[0].lower()):
        return text
    rest = text[label.end() :]
    return rest if CUES.negation.match(rest.lower()) or NAME.search(rest.lower()) else text


def _template(text: str, inherited: Finding) -> Finding:
    window = WINDOW.search(text)
    return Finding(
        frozenset(),
        "allergy" if CUES.allergy.search(text) else "family" if CUES.family.search(text) else inherited.assertion,
        days(window) if window else inherited.days,
        inherited.current or bool(CUES.now.search(text) and not CUES.ever.search(text)),
    )


def _sentence(written: str, barring: bool, lexicon: Lexicon, inherited: Finding) -> Rule | None:
    if len(written) > LONGEST or CUES.conditional.search(written.lower()):
        return Unreadable()
    text = arabic(lexicon.expand(written))
    if CUES.consent.search(text) and not re.search(r"\d", text):
        refused = CUES.unable.search(text) or CUES.negation.match(text)
        consent = Not(CONSENT) if barring or refused else CONSENT
        return _never_failed(consent) if barring and "," in text else consent
    if CUES.unable.search(text):
        return Unreadable()
    if trailing := CUES.trailing_negation.search(text):
        text = ("" if barring and "negative" not in trailing[0] else "no ") + text[: trailing.start()]
    template = _template(text, inherited)
    limits = Limits(template.days)
    text = limits.take_ages(limits.take_measures(CUES.aside.sub(" ", text)))
    text = CUES.treated_with.sub(" ", flattened(limits.take_sexes(text, barring or bool(CUES.negation.search(text)))))
    if template.assertion != "present":
        text = CUES.whose.sub("", text)
    rule = _negated(text, Clauses(lexicon, limits, template, barring))
    # "No prior surgery" does not settle "scheduled for surgery".
    return _never_failed(rule) if isinstance(rule, Finding) and CUES.prospective.search(text) else rule


def _negated(text: str, clauses: Clauses) -> Rule | None:
    """A negation denies each thing that follows it."""
    if not (negation := CUES.negation.search(text)):
        return clauses.read(text)
    before, after = text[: negation.start()], text[negation.end() :]
    if CUES.comparison.match(after.lstrip()) or (negation[0] == "negative" and clauses.lexicon.terms(before)):
        return Unreadable()
    denied = replace(clauses, barring=True).read(CUES.negation.sub(" or ", after)) or Unreadable()
    rules: list[Rule] = list(
        filter(None, (clauses.read(before), Not(_never_met(denied) if CUES.washout.search(after) else denied)))
    )
    listed = re.search(r"\bor\W*$", before) or (clauses.barring and before.rstrip().endswith(","))
    return any_of(rules) if listed else all_of(rules)
