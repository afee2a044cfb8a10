"""Read a criterion into a rule. Whatever is not understood stays in the rule as unreadable, and so stays open.

A sentence is first sorted by what it does. Only a requirement can fail a patient: a permission asks for nothing, a
condition binds only some, and a washout is met by somebody who never had the treatment.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from clin_assets.clinical.dates import DAYS_IN_YEAR
from clin_assets.clinical.measures import lower_case
from clin_assets.studies.matching.eligibility.brackets import RESTATED, UNCHECKED
from clin_assets.studies.matching.eligibility.clauses import Clauses
from clin_assets.studies.matching.eligibility.criteria import Criterion
from clin_assets.studies.matching.eligibility.doses import take_doses
from clin_assets.studies.matching.eligibility.findings import Finding
from clin_assets.studies.matching.eligibility.limits import take_measures
from clin_assets.studies.matching.eligibility.oncology import take_lines, take_markers, take_stages
from clin_assets.studies.matching.eligibility.people import people, take_ages, take_sexes
from clin_assets.studies.matching.eligibility.requirements import requirement, without_asides
from clin_assets.studies.matching.eligibility.rules import (
    AtLeast,
    Not,
    Range,
    Rule,
    Sex,
    Unreadable,
    all_of,
    any_of,
    as_partial,
    at_least,
    findings,
    is_demographic,
    leaves,
    never_failed,
    never_met,
)
from clin_assets.studies.matching.eligibility.slots import RULE_SLOT, SLOT, Slots, take_drugs
from clin_assets.studies.matching.eligibility.thesaurus import Thesaurus
from clin_assets.studies.matching.eligibility.wording import Wording, wording

LONGEST = 1500
"""A sentence of more characters is not a criterion that rules can read."""
PLAIN = 200
"""The most characters in an inclusion sentence that is trusted to rule a patient out."""
SHORT = 8
"""The most words in a sentence that surely names findings and nothing else."""
TRUSTED = 14
"""The most words in an inclusion sentence whose findings can rule a patient out."""
LABEL = 3
"""The most words in a label before a colon."""
RECENT = DAYS_IN_YEAR / 2

_ANY_FINDING = Finding(frozenset())
_SENTENCE = re.compile(r"(?<=[\w)%]{2}\.)(?<!\.\w\.)(?<!vs\.) (?=[A-Z])|; (?![^()]{0,200}\))")
_ALLERGY_APART = re.compile(
    r"(?i)^((?:(?!allerg|sensitiv|intoleran|reaction|contraind)[^()]){4,}?),? or (?=(?:known )?(?:allerg|hypersens))"
)
"""In "pregnancy or allergy to latex", the pregnancy is no allergen."""
_ALTERNATIVES = re.compile(r"[;.] or\b|\bor;|\b(?:any|one) of\b", re.I)
_SAYS_MORE = re.compile(
    r"\b(?:can|may|could|might)\b(?! ?not)|\b(?:is|are) not an?\b|\b(?:does|do|will) not\b(?! have)"
)
_COUNT = re.compile(r"\b(two|three|four|[2-4])(?: or more)? of\b")


@dataclass(frozen=True)
class Parser:
    thesaurus: Thesaurus
    staged: str = "cancer"
    """What the trial is about, where that is `cancer` or `kidney`: it gives "stage 4" and "untreated" their meaning."""
    studied: frozenset[str] = frozenset()
    """The terms of the conditions in its title."""

    @cached_property
    def words(self) -> Wording:
        return wording(self.thesaurus.lists)

    def parse(self, criterion: Criterion) -> Rule:
        barring, lead, words = criterion.side == "exclusion", lower_case(criterion.lead), self.words
        if self._is_permission(lower_case(criterion.label), barring):
            return Unreadable()
        if not criterion.parts or words["exception"].search(lead):
            return self._text(criterion.text.removeprefix(criterion.label).strip(), barring, _ANY_FINDING)
        if (
            len(lead) > LONGEST
            or words["condition"].search(lead)
            or words["of others"].search(lead)
            or self._is_permission(lead, barring)
        ):
            return Unreadable()
        denied = bool(words["negation"].search(lead))
        parts = [self._text(part, barring or denied, self._template(lead, _ANY_FINDING)) for part in criterion.parts]
        if count := _COUNT.search(lead):
            rule = at_least(words.calendar.counts.get(count[1]) or int(count[1]), parts)
        else:
            rule = any_of(parts) if criterion.either or denied else all_of(parts)
        if denied:
            return rule if barring and words["forbidden"].search(lead) else Not(rule)
        if words.binds_some(lead):
            return never_failed(rule)
        if barring and words["unsuited"].search(lead) and not words["allergy"].search(lead):
            return as_partial(rule)
        # "Diabetes with any of:" sets a condition; "Adequate organ function:" only names the list.
        subject = re.match(r"(.+)\b(?:with|and|plus)\b", criterion.lead)
        found = subject and self._text(subject[1], barring, _ANY_FINDING)
        rule = all_of([found, rule]) if isinstance(found, Finding | AtLeast) else rule
        # A list with no "all" or "any" may be of either kind, unless it is of values.
        is_sure = barring or criterion.is_counted or all(isinstance(leaf, Range | Unreadable) for leaf in leaves(rule))
        return rule if is_sure else never_failed(rule)

    def is_formality(self, criterion: Criterion) -> bool:
        """Whether there is nothing in it to look up in a record."""
        first = _SENTENCE.split(criterion.lead)[0]
        first = lower_case((criterion.side == "inclusion" and self._before_formality(first)) or first)
        return bool(self.words["formality"].search(first)) or self._is_permission(first, criterion.side == "exclusion")

    def _before_formality(self, written: str) -> str | None:
        """What a sentence such as "adults with asthma who are willing to consent" asks for first."""
        lower, words = lower_case(written), self.words
        if not (cue := words["formality"].search(lower)) or re.search("contracept|bearing|birth|reproduct", lower):
            return None
        joints = list(re.finditer(r",|\b(?:and|who)\b", lower[: cue.start()]))
        demand = written[: joints[-1].start()] if joints else ""
        is_clinical = re.search(r"\d", demand) or (demand and self.thesaurus.category(demand))
        return demand if is_clinical else None

    def _is_permission(self, lower: str, barring: bool) -> bool:
        words, rest = self.words, self.words["forbidden"].sub(" ", lower)
        if words["permission"].search(rest) and not re.search(r"\bonly\b", rest):
            return True
        return barring and bool(words["eligible"].search(rest))

    def _text(self, text: str, barring: bool, template: Finding) -> Rule:
        words, rules = self.words, []
        text = self._unlabelled(re.sub(r"^\d{1,2}\. ", "", SLOT.sub(" ", text).replace(RESTATED, " ")), barring)
        has_exception = False
        for number, sentence in enumerate(_SENTENCE.split(_ALLERGY_APART.sub(r"\1; ", text) if barring else text)):
            lower = lower_case(sentence)
            if number and (self._is_permission(lower, barring) or words["eligible"].search(lower)):
                has_exception = True
            elif number and (words["exception"].match(lower) or words["condition"].match(lower)):
                has_exception = True
                break
            elif rule := self._sentence(sentence, barring, template, is_one_of_many=number > 1):
                # A later sentence of an inclusion criterion may only explain the first.
                is_a_limit = all(isinstance(leaf, Range) and not is_demographic(leaf) for leaf in leaves(rule))
                binds = barring or not number or is_a_limit or re.search(rf"^no\b|{words.any('must')}", lower)
                if barring and number and words["explains"].match(lower):
                    rule = as_partial(rule)
                rules.append(rule if binds else never_failed(rule))
        rule = any_of(rules) if barring or _ALTERNATIVES.search(text) else all_of(rules)
        if has_exception:
            return _excepted(rule, barring)
        # In a list of groups, a patient who fails one clause may fit another.
        return never_failed(rule) if not barring and sum(map(is_demographic, leaves(rule))) > 2 else rule

    def _unlabelled(self, text: str, barring: bool) -> str:
        """Without a label that only files it, as in "Hepatic: bilirubin < 2" and "Surgery: no prior surgery"."""
        label, colon, rest = text.partition(": ")
        if not colon or label.lower() in ("age", "performance status", "life expectancy"):
            return text
        # In "Liver disease: cirrhosis", only the cirrhosis is barred.
        names_a_kind = barring and len(label.split()) <= LABEL and self.thesaurus.is_clinical(rest[:PLAIN])
        return rest if names_a_kind or label.lower() in self.words.words["label"] else text

    def _template(self, lower: str, inherited: Finding) -> Finding:
        words = self.words
        assertion = inherited.assertion
        if re.search(rf"{words.any('allergy')}(?:.{{0,40}}\bto\b)|\w (?:allergy|hypersensitivity)", lower):
            assertion = "allergy"
        elif words["family"].search(lower) and "personal" not in lower:
            assertion = "family"
        plain = words.window.sub(" ", re.sub(r"\bprior to\b", " ", lower))
        when = "ever" if words["ever"].search(plain) else "now" if words["now"].search(plain) else inherited.when
        days = words.days(lower) or (
            RECENT if words["recent"].search(lower.replace("recently diagnosed", "")) else inherited.days
        )
        prospective = inherited.prospective or bool(words["prospective"].search(lower))
        return Finding(frozenset(), assertion, days, when, prospective)

    def _sentence(self, written: str, barring: bool, inherited: Finding, is_one_of_many: bool) -> Rule | None:
        words, lower = self.words, lower_case(written)
        if len(written) > LONGEST or words["of others"].search(lower):
            return Unreadable()
        if not barring and (demand := self._before_formality(written)):
            written, lower = demand, lower_case(demand)
        if words["formality"].search(lower) and (formality := self._formality(lower, barring)):
            return formality
        template, slots = self._template(lower, inherited), Slots(self.thesaurus, barring)
        is_long = is_one_of_many or (len(written.split()) > SHORT and bool(re.search(r"[,(]|\b(?:or|and)\b", lower)))
        clauses = Clauses(slots, template, barring, self.staged == "cancer", self.studied, is_long)
        text = self._slotted(written, slots, template.days)
        # As in "Age 5 and under: creatinine < 1.2".
        is_for_an_age = words["age"].match(lower) and re.search(f"{RULE_SLOT.pattern}.*:.*{RULE_SLOT.pattern}", text)
        text = re.sub(r"^.{0,30}included if", " ", without_asides(text, words))
        outside = re.sub(r"\([^()]*\)", " ", text)
        if is_for_an_age or self._is_permission(outside, barring) or words["unable"].search(text):
            return Unreadable()
        if cue := words["exception"].search(text):
            rule = requirement(text[: cue.start()].rstrip(" ("), clauses)
            return _excepted(rule, barring) if rule else Unreadable()
        if words["condition"].search(outside):
            return Unreadable()
        if not (rule := requirement(text, clauses)):
            return None
        if self._is_permission(text, barring) or words["condition"].search(text):
            return _excepted(rule, barring)
        if barring:
            return rule
        if words["pregnancy"].search(lower) and people(self.thesaurus.lists).for_one_sex.search(lower):
            # "A negative pregnancy test for women" does not apply to a man.
            rule = all_of([rule, never_failed(Sex("female"))])
        if len(written) > PLAIN or self._binds_only_some(lower, text, rule):
            return never_failed(rule)
        # "Any mass must be proven benign" does not ask for a mass.
        is_of_any = re.match(r"\W*any\b", lower) and words["must"].search(lower)
        return _without_failing_findings(rule) if is_of_any or len(written.split()) > TRUSTED else rule

    def _binds_only_some(self, lower: str, text: str, rule: Rule) -> bool:
        """Whether a patient of whom an inclusion sentence is not true may still be let in. `text` has the slots."""
        words = self.words
        if words.binds_some(lower) or re.match(r"\W*(?:for|in) [^,:]{1,60}[,:]", lower):
            return True
        if words["eligible"].search(words["forbidden"].sub(" ", lower)) and not words["only"].search(lower):
            return True
        # A sentence that says what patients can do, or what a finding is not, may be a permission in other words.
        if _SAYS_MORE.search(lower) and findings(rule, True) and not words["only"].search(lower):
            return True
        subject, *demand = re.split(r"\b(?:must|should)\b", text, maxsplit=1)
        if demand and RULE_SLOT.search(subject) and self.thesaurus.terms(demand[0]):
            return True
        # "Neuropathy must be mild" does not ask for a neuropathy, as "neuropathy must be present" does.
        is_described = demand and re.match(rf" (?:be|have been) (?!{words.any('present')})", demand[0])
        if is_described and findings(rule, True) and re.search(r"\w", subject) and not words["those"].search(subject):
            return True
        # "Smokers and nonsmokers" are two groups.
        if {found.terms for found in findings(rule, True)} & {found.terms for found in findings(rule, False)}:
            return True
        # Two ranges of age are two groups, and "pregnant or nursing" is an exclusion under the wrong heading.
        ages = [leaf for leaf in leaves(rule) if isinstance(leaf, Range) and leaf.measure == "age"]
        is_misfiled = any(found.terms == self.thesaurus.of("breastfeeding") for found in findings(rule, True))
        return sum(None not in (age.low, age.high) for age in ages) > 1 or (is_misfiled and "pregn" in lower)

    def _slotted(self, written: str, slots: Slots, days: float | None) -> str:
        """The sentence in lower case, with slots, and with its other abbreviations written out."""
        text = re.sub(f"(?i){self.words.any('needless')}", " ", written)
        text = take_drugs(take_measures(take_markers(text, slots), slots, days), slots)
        text = take_stages(take_doses(text, slots), slots, self.staged)
        if self.staged == "cancer":
            text = take_lines(text, slots)
        text = take_ages(lower_case(self.thesaurus.vocabulary.abbreviations.expand(text)), slots)
        # The "or" of "greater than or equal to" and "3 or more" joins nothing.
        text = self.words["at most"].sub("≤", self.words["at least"].sub("≥", text))
        return take_sexes(self.words.counted.sub(f" {UNCHECKED} ", text), slots)

    def _formality(self, lower: str, barring: bool) -> Rule | None:
        """A record may say that the patient will consent and comply. None where an age comes first, to be read."""
        words, consent = self.words, self.words["consent"].search(lower)
        if barring and words["pregnancy"].match(lower):
            # Whoever cannot be pregnant is clear of the rest too: "pregnant, or fertile and using no contraception".
            return any_of([Finding(self.thesaurus.of(word)) for word in ("pregnancy", "breastfeeding")])
        if consent and not barring and re.search(r"\d|\badults?\b", lower[: consent.start()]):
            return None
        if not (consent or words["willing"].search(lower)) or re.search("contracept|birth", lower):
            return Unreadable()
        phrase = "informed consent" if consent else "comply protocol"
        said = Finding(self.thesaurus.vocabulary.term_set([phrase]), prospective=True)
        if barring or words["unable"].search(lower) or words["negation"].match(lower):
            if not barring:
                # "No illness that would preclude consent" does not ask for a refusal.
                return Unreadable()
            return never_failed(Not(said)) if "," in lower else Not(said)
        return said


def _without_failing_findings(rule: Rule) -> Rule:
    """A piece of a long sentence may be no demand at all, so its absence fails nobody. A value or an age still does."""
    if isinstance(rule, AtLeast):
        return replace(rule, rules=tuple(map(_without_failing_findings, rule.rules)))
    return never_failed(rule) if isinstance(rule, Finding) else rule


def _excepted(rule: Rule, barring: bool) -> Rule:
    """The patient may be the exception. What is barred then proves nothing, and its absence still does."""
    if barring:
        return never_met(as_partial(rule))
    is_a_limit = isinstance(rule, Not) or not any(isinstance(leaf, Finding) for leaf in leaves(rule, True))
    return never_failed(rule) if is_a_limit else never_failed(never_met(rule))
