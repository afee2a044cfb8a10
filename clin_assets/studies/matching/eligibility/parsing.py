"""Read a criterion into a rule. Whatever is not understood stays in the rule as unreadable, and so stays open.

A sentence is first sorted by what it does. Only a requirement can fail a patient: a permission asks for nothing, a
condition binds only some, and a washout is met by somebody who never had the treatment.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from clin_assets.clinical.dates import DAYS_IN_YEAR
from clin_assets.clinical.measures import lower_case
from clin_assets.studies.matching.eligibility.clauses import RESTATED, Clauses, flattened
from clin_assets.studies.matching.eligibility.criteria import Criterion
from clin_assets.studies.matching.eligibility.findings import Finding
from clin_assets.studies.matching.eligibility.limits import take_measures
from clin_assets.studies.matching.eligibility.oncology import take_lines, take_markers, take_stages
from clin_assets.studies.matching.eligibility.people import take_ages, take_sexes
from clin_assets.studies.matching.eligibility.rules import (
    AtLeast,
    Not,
    Range,
    Rule,
    Unreadable,
    all_of,
    any_of,
    at_least,
    findings,
    is_demographic,
    leaves,
    never_failed,
    never_met,
)
from clin_assets.studies.matching.eligibility.slots import DRUG_SLOT, RULE_SLOT, SLOT, Slots, take_drugs
from clin_assets.studies.matching.eligibility.thesaurus import Thesaurus
from clin_assets.studies.matching.eligibility.wording import Wording, wording

LONGEST = 1500
"""A sentence of more characters is not a criterion that rules can read."""
PLAIN = 200
"""The most characters in an inclusion sentence that is trusted to rule a patient out."""
SHORT = 8
"""The most words in a sentence that surely names findings and nothing else."""
LABEL = 3
"""The most words in a label before a colon."""
RECENT = DAYS_IN_YEAR / 2

_ANY_FINDING = Finding(frozenset())
_SENTENCE = re.compile(r"(?<=[\w)%]{2}\.)(?<!\.\w\.)(?<!vs\.) (?=[A-Z])|; (?![^()]{0,200}\))")
_ALTERNATIVES = re.compile(r"[;.] or\b|\bor;|\b(?:any|one) of\b", re.I)
_COUNT = re.compile(r"\b(two|three|four|[2-4])(?: or more)? of\b")
_DENIED_BY_PREFIX = r"\bnon-? ?(?=smok|pregn|diabet|lactat|breast.?fe|nurs|metasta|obese)"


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
        if not criterion.parts or words["exception"].search(lead):
            return self._text(criterion.text.removeprefix(criterion.label).strip(), barring, _ANY_FINDING)
        if len(lead) > LONGEST or words["condition"].search(lead) or self._is_permission(lead, barring):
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
        # "Diabetes with any of:" sets a condition; "Adequate organ function:" only names the list.
        subject = re.match(r"(.+)\b(?:with|and|plus)\b", criterion.lead)
        found = subject and self._text(subject[1], barring, _ANY_FINDING)
        rule = all_of([found, rule]) if isinstance(found, Finding | AtLeast) else rule
        # A list with no "all" or "any" may be of either kind, unless it is of values.
        is_sure = barring or criterion.is_counted or all(isinstance(leaf, Range | Unreadable) for leaf in leaves(rule))
        return rule if is_sure else never_failed(rule)

    def is_formality(self, criterion: Criterion) -> bool:
        """Whether there is nothing in it to look up in a record."""
        first = lower_case(_SENTENCE.split(criterion.lead)[0])
        return bool(self.words["formality"].search(first)) or self._is_permission(first, criterion.side == "exclusion")

    def _is_permission(self, lower: str, barring: bool) -> bool:
        words, rest = self.words, self.words["forbidden"].sub(" ", lower)
        if words["permission"].search(rest) and not re.search(r"\bonly\b", rest):
            return True
        return barring and bool(words["eligible"].search(rest))

    def _text(self, text: str, barring: bool, template: Finding) -> Rule:
        words, rules = self.words, []
        text = self._unlabelled(re.sub(r"^\d{1,2}\. ", "", SLOT.sub(" ", text).replace(RESTATED, " ")), barring)
        has_exception = False
        for number, sentence in enumerate(_SENTENCE.split(text)):
            lower = lower_case(sentence)
            if number and (self._is_permission(lower, barring) or words["eligible"].search(lower)):
                has_exception = True
            elif number and (words["exception"].match(lower) or words["condition"].match(lower)):
                has_exception = True
                break
            elif rule := self._sentence(sentence, barring, template):
                # A later sentence of an inclusion criterion may only explain the first.
                is_a_limit = all(isinstance(leaf, Range) and not is_demographic(leaf) for leaf in leaves(rule))
                binds = barring or not number or is_a_limit or re.search(rf"^no\b|{words.any('must')}", lower)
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
        days = words.days(lower) or (RECENT if words["recent"].search(lower) else inherited.days)
        prospective = inherited.prospective or bool(words["prospective"].search(lower))
        return Finding(frozenset(), assertion, days, when, prospective)

    def _sentence(self, written: str, barring: bool, inherited: Finding) -> Rule | None:
        words, lower = self.words, lower_case(written)
        if len(written) > LONGEST:
            return Unreadable()
        if barring and words["pregnancy"].match(lower) and words["formality"].search(lower):
            # Whoever cannot be pregnant is clear of the rest too: "pregnant, or of childbearing potential and not ...".
            mother = [Finding(self.thesaurus.of(word)) for word in ("pregnancy", "breastfeeding")]
            return any_of([*mother])
        if words["formality"].search(lower) and (rule := self._formality(lower, barring)):
            return rule
        template = self._template(lower, inherited)
        slots = Slots(self.thesaurus, barring)
        clauses = Clauses(
            self.thesaurus,
            words,
            slots,
            template,
            barring,
            self.staged == "cancer",
            self.studied,
            len(written.split()) > SHORT,
        )
        text = self._slotted(written, slots, template.days)
        if re.match(rf"[^:]*{RULE_SLOT.pattern}[^:]*:.*{RULE_SLOT.pattern}", text) and words["age"].match(lower):
            return Unreadable()
        text = self._without_asides(text)
        outside = re.sub(r"\([^()]*\)", " ", text)
        if self._is_permission(outside, barring) or words["unable"].search(outside):
            return Unreadable()
        if cue := words["exception"].search(text) or re.search(r"\bunless\b", text):
            rule = self._requirement(text[: cue.start()].rstrip(" ("), clauses)
            return _excepted(rule, barring) if rule else Unreadable()
        if words["condition"].search(outside.replace("otherwise healthy", "")) and not re.match(
            r".{0,30}included if", text
        ):
            return Unreadable()
        rule = self._requirement(text, clauses)
        if rule and (self._is_permission(text, barring) or words["condition"].search(text.replace(outside, ""))):
            return _excepted(rule, barring)
        if not rule or barring:
            return rule
        binds_some = words.binds_some(lower)
        admits_some = words["eligible"].search(words["forbidden"].sub(" ", lower)) and not words["only"].search(lower)
        # "Neuropathy must be mild" does not ask for a neuropathy, as "neuropathy must be present" does.
        described = re.match(
            rf"(?!.*{words.any('people', 'those')}).*\w\W+(?:must|should) (?:be|have been) (\w*)", text
        )
        binds_some = binds_some or bool(described and findings(rule, True) and not words["present"].match(described[1]))
        is_loose = (
            binds_some or admits_some or re.match(r"\W*(?:for|in) [^,:]{1,60}[,:]", lower) or len(written) > PLAIN
        )
        return never_failed(rule) if is_loose else rule

    def _slotted(self, written: str, slots: Slots, days: float | None) -> str:
        """The sentence in lower case, with slots, and with its other abbreviations written out."""
        text = re.sub(r"(?i)\b(?:pre|post)[- ]?bronchodilator\b", " ", written)
        text = take_drugs(take_measures(take_markers(text, slots), slots, days), slots)
        text = take_stages(text, slots, self.staged)
        if self.staged == "cancer":
            text = take_lines(text, slots)
        text = take_ages(lower_case(self.thesaurus.vocabulary.abbreviations.expand(text)), slots)
        # The "or" of "greater than or equal to" and "3 or more" joins nothing.
        text = self.words["at most"].sub("≤", self.words["at least"].sub("≥", text))
        return take_sexes(re.sub(rf"(\d+) {self.words.any('or more', 'or less')}", r"≥ \1", text), slots)

    def _formality(self, lower: str, barring: bool) -> Rule | None:
        """A record may say that the patient will consent and comply. With a number in it, there is more to read."""
        words = self.words
        if words["consent"].search(lower) and re.search(r"\d|\badults?\b", lower):
            return None
        if not (words["consent"].search(lower) or words["willing"].search(lower)) or re.search(
            "contracept|birth", lower
        ):
            return Unreadable()
        phrase = "informed consent" if words["consent"].search(lower) else "comply protocol"
        said = Finding(self.thesaurus.vocabulary.term_set([phrase]), prospective=True)
        if barring or words["unable"].search(lower) or words["negation"].match(lower):
            return never_failed(Not(said)) if barring and "," in lower else Not(said)
        return said

    def _without_asides(self, text: str) -> str:
        """Without how a thing is known or measured, and with values marked that define the words before them."""
        words, slot = self.words, RULE_SLOT.pattern
        text = re.sub(rf"(?:,? ?{words.any('defined')}|:)(?=\W*(?:an? |the )?(?:age\w* )?\W*{slot})", RESTATED, text)
        text = re.sub(rf"[^,;\ue000-\uf8ff]*{words.any('consent')}[^,;\ue000-\uf8ff]*", " ", text)
        text = re.sub(r", (?:for|in) [^,]{1,40} (?:patients|subjects|participants)\W*$", " ", text)
        if not words["judgment"].search(text):
            text = re.sub(
                rf",? ?{words.any('aside')}(?:(?! or | and |{words.any('window')})[^,;()\ue000-\uebff])*", " ", text
            )
        after_a_value = (
            rf"(?<={slot} )[ ,]*{words.any('method')}[^,;()\ue000-\uf8ff]*?(?=(?: and| or)? *(?:[,;()]|{slot}|$))"
        )
        text = re.sub(after_a_value, " ", text)
        return re.sub(rf"{words.any('regardless')}[^;()]*", " ", text)

    def _requirement(self, text: str, clauses: Clauses) -> Rule | None:
        words = self.words
        if not clauses.barring and (washout := self._washout(text, clauses)):
            return washout
        if clauses.barring:
            # Authors also write "must not have X" and "no X" among the exclusions, where they mean X.
            text = re.sub(r"\b(?:must|should|may|can) ?not\b|\bmust have no\b", " ", text)
            if re.match(r"\W*no\b", text):
                return Unreadable()
        text = re.sub(r"^.{0,30}included if", " ", words["eligible"].sub(" ", words["forbidden"].sub("\2", text)))
        if "\2" in text:
            text = ("" if clauses.barring else "no ") + text.replace("\2", " ")
        elif trailing := re.search(r"\bnegative\W*$", text):
            text = "no " + text[: trailing.start()]
        if clauses.of_cancer:
            text = re.sub(r"(^\W*|\bor |\band |, )metastatic disease\b", r"\1metastatic cancer", text)
        if clauses.of_cancer and words["untreated"].search(text) and not re.search("metasta[s]|brain|nervous", text):
            unseen = (
                replace(clauses, template=Finding(frozenset(), when="ever")).read("systemic therapy") or Unreadable()
            )
            text = words["untreated"].sub(lambda _: clauses.slots.add(Not(unseen)), text)
        text = re.sub(rf"({DRUG_SLOT.pattern}) ?[- ]*{words.any('naive')}", r" without prior \1", text)
        text = flattened(
            re.sub(rf"{words.any('treatment')} (?:with|by)\b(?=\W*(?:\w+ ){{0,3}} ?{DRUG_SLOT.pattern})", " ", text),
            words,
        )
        if clauses.template.assertion != "present":
            text = words["whose"].sub("", words["allergy"].sub("", text))
        return self._negated(text, clauses)

    def _washout(self, text: str, clauses: Clauses) -> Rule | None:
        """ "At least 4 weeks since radiotherapy" bars only a recent one, and "recovered from surgery" fails nobody."""
        words = self.words
        days, cue = words.length(text), words["washout"].search(text)
        is_long_before = re.search(
            rf"{words.any('at least', 'over')}[^,;]{{1,20}} (?:prior|before|ago|earlier)\b", text
        )
        ended = re.search(r"\b(?:completed|discontinued|stopped|finished|ended|off)\b", text)
        has_passed = re.search(
            rf"{words.calendar.length} (?:from|after|post|off|following|between)\b|^\W*(?:be )?off\b", text
        )
        if not (
            cue or (is_long_before and (ended or "last" in text)) or (has_passed and not words.window.search(text))
        ):
            return None
        rest = re.sub(
            rf"(?:{words.any('at least', 'over')} ?)?{words.calendar.length}(?: (?:prior|before)\b[^,;]*)?", " ", text
        )
        rest = re.sub(
            r"\b(?:completion|discontinued|stopped|last|end|off|after|post|ago|following|between|effects?|toxicit\w+|fully)\b",
            " ",
            words["washout"].sub(" ", rest),
        )
        if not (DRUG_SLOT.search(text) or re.search(rf"{words.any('treatment')}|radi|transplant", text)):
            return Unreadable() if cue and cue[0] != "since" else None
        template = Finding(frozenset(), days=days, when="ever")
        treated = replace(clauses, template=template, barring=True).read(
            flattened(words["negation"].sub(" ", rest), words)
        )
        return Not(treated if days else never_met(treated)) if treated else Unreadable()

    def _negated(self, text: str, clauses: Clauses) -> Rule | None:
        """A negation denies each thing that follows it."""
        negations = re.compile(f"{self.words.any('negation')}|{_DENIED_BY_PREFIX}")
        if not (negation := negations.search(text)):
            return clauses.read(text)
        before, after = text[: negation.start()], text[negation.end() :]
        if re.match(self.words.comparison, after.lstrip()) or (
            negation[0] == "negative" and self.thesaurus.terms(before)
        ):
            return Unreadable()
        if negation[0].startswith("non") and negation[0] != "none":
            # The prefix denies one word only.
            word, rest = re.match(r"(\w*(?:[- ]feeding)?)(.*)", after, re.S).groups()  # type: ignore[union-attr]
            return self._negated(before + clauses.slots.add(Not(clauses.read(word) or Unreadable())) + rest, clauses)
        if re.search(r"\bnegative\b", negation[0]):
            after = re.sub(r"\b(?:serum|urine|blood|or)\b(?=.*hcg|.*pregnancy)", " ", after).replace(
                "pregnancy test", "pregnancy"
            )
        denied = replace(clauses, barring=True).read(negations.sub(" or ", after)) or Unreadable()
        is_timed = re.search(r"\bfor at least\b|\bsince\b", after)
        rules: list[Rule] = list(filter(None, (clauses.read(before), Not(never_met(denied) if is_timed else denied))))
        listed = re.search(r"\bor\W*$", before) or (clauses.barring and before.rstrip().endswith(","))
        return any_of(rules) if listed else all_of(rules)


def _excepted(rule: Rule, barring: bool) -> Rule:
    """The patient may be the exception. What is barred then proves nothing, and its absence still does."""
    if barring:
        return never_met(rule)
    is_a_limit = isinstance(rule, Not) or not any(isinstance(leaf, Finding) for leaf in leaves(rule, True))
    return never_failed(rule) if is_a_limit else never_failed(never_met(rule))
