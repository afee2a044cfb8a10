"""The findings and slots of a sentence, joined as its commas and conjunctions say."""

import re
from dataclasses import dataclass, replace

from clin_assets.studies.matching.eligibility.brackets import RESTATED
from clin_assets.studies.matching.eligibility.findings import Finding
from clin_assets.studies.matching.eligibility.results import CANCER_STAGE, KIDNEY_STAGE
from clin_assets.studies.matching.eligibility.rules import (
    AtLeast,
    Healthy,
    Marker,
    Range,
    Rule,
    Unless,
    Unreadable,
    all_of,
    any_of,
    as_partial,
    is_demographic,
    leaves,
    never_failed,
    never_met,
)
from clin_assets.studies.matching.eligibility.slots import DRUG_SLOT, RULE_SLOT, SLOT, Slots
from clin_assets.studies.matching.eligibility.thesaurus import GRADES, Thesaurus, drug_term, is_drug
from clin_assets.studies.matching.eligibility.unread import has_unread
from clin_assets.studies.matching.eligibility.wording import Wording

SHORT_LIST = 3
LONG_LIST = 5
"""In a list of more items, the adjective of the first is its own."""

_EITHER = re.compile(
    r"\band ?/ ?or\b|\bor\b|\bnor\b|(?<=mild) to |(?<=moderate) to "
    rf"|(?<=[a-z]{{2}})/(?=[a-z]{{2}})|(?<={DRUG_SLOT.pattern} )/"
)
_BOTH = re.compile(r"(?<!/)\band\b(?! ?/)")
_ITEM_BREAK = re.compile(rf"{_EITHER.pattern}|\band\b|[,:]")
_ADJECTIVE = re.compile(r"\W*\w+(?:al|ic|oid|ive|ous|ary|ed)\W*")


@dataclass(frozen=True)
class Clauses:
    slots: Slots
    template: Finding
    """What the sentence asks of all its findings: whose they are, and when."""
    barring: bool
    """Whether commas list alternatives, as they do in what is excluded or denied."""
    of_cancer: bool
    studied: frozenset[str]
    """The terms of the conditions in the trial's title."""
    is_long: bool

    @property
    def thesaurus(self) -> Thesaurus:
        return self.slots.thesaurus

    @property
    def words(self) -> Wording:
        return self.slots.words

    def read(self, text: str) -> Rule | None:
        """In "A or B with C", C and one of the others must hold. Age and sex hold for the whole sentence."""
        rules: list[Rule] = []
        slots = RULE_SLOT.findall(text)
        for slot in slots if len(slots) == 1 or not _EITHER.search(text) else ():
            place = text.index(slot)
            is_listed = self.barring and "," in text
            if is_demographic(self.slots[slot]) and not (
                is_listed or _EITHER.search(text[max(place - 6, 0) : place + 6])
            ):
                rules.append(self.slots[slot])
                text = text.replace(slot, " ")
        if rule := self._restated(text) if RESTATED in text else self._with_examples(text):
            rules.append(rule)
        return all_of(rules) if rules else None

    def _restated(self, text: str) -> Rule | None:
        """Values speak for the words that they define, back to the last comma or qualifier."""
        before, _, values = text.partition(RESTATED)
        breaks = [found.end() for found in self.words["qualifies"].finditer(before)] + [before.rfind(",") + 1]
        breaks += [found.end() for found in RULE_SLOT.finditer(before) if _ITEM_BREAK.search(before, found.end())]
        if self.barring:
            ors = _EITHER.finditer(before)
            breaks += [
                found.end() for found in ors if set(self._terms(before[: found.start()])) - self.thesaurus.general
            ]
        kept, name = before[: max(breaks)], before[max(breaks) :]
        joint = _ITEM_BREAK.match(name.lstrip())
        rule = self.read(f"{kept} {joint[0] if joint else ''} {values}")
        presumed = None if self.barring or not rule else self._with_examples(name)
        return Unless(rule, presumed) if rule and presumed and not _ITEM_BREAK.search(values) else rule

    def _with_examples(self, text: str) -> Rule | None:
        """Examples are other ways to meet what they follow, but its purpose or "uncontrolled" holds for them too."""
        examples = self.words["examples"].search(text)
        if not examples:
            return self._qualified(text)
        head, rest = text[: examples.start()], self.words["examples"].sub(" or ", text[examples.end() :])
        purpose = re.search(rf"{self.words.any('treatment')} (?:for|of) (.*)", head)
        control = re.search(r"\b(?:uncontrolled|unstable|poorly controlled)\b(?! or)", head.rpartition(",")[2] or head)
        shared = self._terms(purpose[1] if purpose else control[0] if control else "")
        narrowed = replace(self, template=replace(self.template, terms=frozenset(shared)), barring=True)
        ways = [self._qualified(head), narrowed._qualified(rest)]
        last = _ITEM_BREAK.split(head.rstrip(", :"))[-1]
        is_specific = (
            self.barring and set(self._terms(last)) - self.thesaurus.modifiers and self._names_a_condition(last)
        )
        is_narrowed = self.barring and (self.words["shared"].search(head) or self.words["judgment"].search(head))
        if ways[1] and (is_specific or is_narrowed or self.words["cause"].search(head)):
            # The examples of "secondary hypertension" or "insomnia caused by a disease" are only its causes.
            ways[1] = as_partial(ways[1])
        elif ways[1] and self.barring and self._has_a_site(last):
            ways[1] = self._without_siteless(ways[1])
        if ways[0] and self.barring and (self.words["namely"].fullmatch(examples[0]) or self._has_unread(rest)):
            # In "steroids (such as prednisone) for asthma", the last words are about the first.
            ways[0] = as_partial(ways[0])
        return any_of(list(filter(None, ways))) if any(ways) else None

    def _has_a_site(self, text: str) -> bool:
        return not (self.thesaurus.modifiers - self.thesaurus.general).isdisjoint(self._terms(text))

    def _without_siteless(self, examples: Rule) -> Rule:
        """In "respiratory disease such as asthma or cancer", a cancer elsewhere is no example."""
        if isinstance(examples, AtLeast):
            return replace(examples, rules=tuple(map(self._without_siteless, examples.rules)))
        anywhere = self.thesaurus.anywhere | self.thesaurus.of("cancer")
        return as_partial(examples) if isinstance(examples, Finding) and examples.terms <= anywhere else examples

    def _qualified(self, text: str) -> Rule | None:
        rule = self._joined(text)
        return as_partial(rule) if rule and self._has_unread(text) else rule

    def _has_unread(self, text: str) -> bool:
        subject = self.studied | self.thesaurus.for_cancer if self.of_cancer else frozenset()
        return self.barring and has_unread(_ITEM_BREAK.split(text), self.slots, subject)

    def _joined(self, text: str) -> Rule | None:
        parts = [(part, rule) for part in self.words["qualifies"].split(text) if (rule := self._clause(part))]
        if (
            len(parts) == 2
            and isinstance(parts[1][1], Range)
            and self.thesaurus.is_sign(self._terms(parts[0][0]), parts[1][1].measure)
        ):
            # In "anemia with hemoglobin < 10", the value says it all.
            return parts[1][1]
        if len(parts) < 2:
            return parts[0][1] if parts else None
        if len(parts) == 2 and re.search(rf"\bor {self.words.any('those')}\W*$", parts[0][0]):
            # "Healthy volunteers or patients with asthma" are two groups.
            return any_of([rule for _, rule in parts])
        rule = all_of([rule for _, rule in parts])
        # "A or B with C" may ask nothing more of A, and "A with B or C with D" may be two ways in.
        doubtful = [each for part, each in parts[:-1] if _EITHER.search(part)]
        return any_of([rule, never_met(doubtful[0]) if len(parts) == 2 else Unreadable()]) if doubtful else rule

    def _clause(self, text: str) -> Rule | None:
        either, both, limited = _EITHER.search(text), _BOTH.search(text), RULE_SLOT.search(text)
        if both and (either or limited):
            rules = [rule for half in _BOTH.split(text) if (rule := self._clause(half))]
            one_will_do = self.barring and not limited
        else:
            items = _ITEM_BREAK.split(text)
            rules = [rule for place in range(len(items)) if (rule := self._item(items, place))]
            one_will_do = bool(either) or (self.barring and (not both or "," in text))
            if either and not self.barring and len(rules) > 1:
                is_a_purpose = bool(DRUG_SLOT.search(items[0])) and " for " in items[0]
                rules = [never_met(rule) if self._is_no_way_in(rule, is_a_purpose) else rule for rule in rules]
        return (any_of if one_will_do else all_of)(rules) if rules else None

    def _is_no_way_in(self, rule: Rule, is_a_purpose: bool) -> bool:
        """Whether one of several alternatives is only a piece of its sentence.

        "Bilateral" is in "unilateral or bilateral", and "gout" in "steroids for asthma or gout".
        """
        if not isinstance(rule, Finding) or any(map(is_drug, rule.terms)):
            return False
        if not rule.terms.isdisjoint(self.thesaurus.treatments):
            return False
        return is_a_purpose or (bool(rule.written) and not self.thesaurus.category(rule.written))

    def _plain(self, item: str) -> str:
        return SLOT.sub(" ", self.words.window.sub(" ", item))

    def _terms(self, item: str) -> list[str]:
        terms, drugs = self.thesaurus.terms(self._plain(item)), self.slots.drugs(item)
        return [term for term in terms if not drugs or term not in self.thesaurus.of_a_drug] + drugs

    def _item(self, items: list[str], place: int) -> Rule | None:
        item, words = items[place], self.words
        if not self.barring and not RULE_SLOT.search(item) and (duration := words.duration.search(item)):
            shorter = [*items[:place], item.replace(duration[0], " "), *items[place + 1 :]]
            return self._lasting(self._item(shorter, place), words.calendar.days(duration))
        rules = [self.slots[slot] for slot in RULE_SLOT.findall(item)]
        terms = self._terms(item) if rules else self._with_shared_words(items, place)
        if not rules and words["healthy"].search(item) and not set(terms) - self.thesaurus.general:
            if "otherwise" in item or self.barring:
                return Unreadable()
            # In a trial of a disease, good health means apart from it.
            return never_failed(Healthy()) if self.studied or re.search("good|general", item) else Healthy()
        if rules and not self._adds_to(rules, item):
            terms = []
        if terms and (finding := self._finding(terms, items[place:])):
            follows_a_dose = place and DRUG_SLOT.search(item) and re.search(r"[<>≤≥] ?\d", self._plain(items[0]))
            is_partial = self.barring and (follows_a_dose or self._is_a_piece(terms, items, place))
            # "No more than 10% weight loss" does not ask for any.
            is_capped = not self.barring and re.search(r"[≤<] ?\d", self._plain(item))
            rules.append(as_partial(finding) if is_partial else never_failed(finding) if is_capped else finding)
        elif terms and not rules:
            rules.append(Unreadable())
        # "Any other cancer" is not met by the patient's own, but "asthma or other lung disease" is by any.
        if words.unchecked.search(words.window.sub(" ", item)) or (not place and words["another"].search(item)):
            rules.append(Unreadable())
        return all_of(rules) if rules else None

    def _lasting(self, rule: Rule | None, days: float) -> Rule:
        """An operation has no length, so "surgery > 6 months" counts the time since."""
        if isinstance(rule, Finding) and self.thesaurus.courses.isdisjoint(self.thesaurus.wider(rule.terms)):
            return replace(rule, lasted=days)
        return never_met(rule) if rule else Unreadable()

    def _is_a_piece(self, terms: list[str], items: list[str], place: int) -> bool:
        """As the first item is in "arterial or venous tear", and the last in "serious lung or heart disease"."""
        severity, thesaurus = self.words["severity"], self.thesaurus
        if set(terms) <= thesaurus.modifiers and severity.search(items[0]) and not severity.search(items[place]):
            return thesaurus.of("severe serious uncontrolled unstable").isdisjoint(terms)
        # In "uncontrolled diabetes, hypertension or asthma", the first word may be said of all three.
        is_ungraded = severity.search(items[0]) and not any(map(severity.search, items[1:]))
        if place and is_ungraded and not any(map(is_drug, terms)) and not set(terms) & thesaurus.of_mothers:
            return SHORT_LIST <= len([item for item in items if item.strip()]) <= LONG_LIST
        is_known = thesaurus.is_known(frozenset(terms))
        return len(items) > 1 and len(terms) == 1 and not (is_known or self._names_a_condition(items[place]))

    def _names_a_condition(self, text: str) -> bool:
        return bool(self.thesaurus.category(self._plain(text).strip()))

    def _adds_to(self, rules: list[Rule], item: str) -> bool:
        """Whether the words beside a slot ask for something more, as in "stage IV melanoma" and "adult smokers"."""
        measures = {leaf.measure for rule in rules for leaf in leaves(rule) if isinstance(leaf, Range)}
        if KIDNEY_STAGE in measures:
            return False
        is_a_value = bool(measures - {"age", CANCER_STAGE}) or any(
            isinstance(leaves(rule)[0], Marker) for rule in rules
        )
        return not is_a_value or bool(DRUG_SLOT.search(item)) or self._names_a_condition(item)

    def _finding(self, terms: list[str], items: list[str]) -> Rule | None:
        """`items` are the finding's own and those after it: a window at the end of a list is for all before it."""
        thesaurus, wanted = self.thesaurus, frozenset(terms) | self.template.terms
        days = next(filter(None, map(self.words.days, items)), self.template.days)
        template = replace(self.template, days=days, is_barred=self.barring)
        rules: list[Rule] = []
        if self.template.assertion == "allergy" and wanted <= thesaurus.of_a_drug:
            return replace(template, terms=wanted)
        if " for " in items[0] and (any(map(is_drug, wanted)) or wanted & thesaurus.of("radiation therapy")):
            # In a trial of myeloma, "chemotherapy for myeloma" is any that the record names.
            if self.of_cancer and self.barring:
                template = replace(template, given_for=self._what_it_treats(wanted))
            wanted -= self.studied if self.of_cancer or any(map(is_drug, wanted)) else frozenset()
        if self.of_cancer and self.template.assertion == "present":
            wanted, rules = self._with_course_apart(wanted)
            if wanted and wanted <= thesaurus.for_cancer and wanted - thesaurus.of("cancer medication drug agent"):
                is_systemic = wanted - thesaurus.of("therapy cancer")
                ways = [frozenset({drug_term("antineoplastic")}), *([] if is_systemic else [thesaurus.of("radiation")])]
                if wanted & thesaurus.of("therapy"):
                    return any_of([replace(template, terms=way) for way in ways])
        is_only_a_place = wanted <= thesaurus.sites
        if not is_only_a_place and (wanted - thesaurus.modifiers or (len(wanted) > 1 and wanted - thesaurus.general)):
            is_known = thesaurus.is_known(wanted)
            is_a_piece = self.barring and self.is_long and not is_known
            is_own = (len(wanted) == 1 or is_a_piece) and not is_known and wanted <= set(self._terms(items[0]))
            written = self._plain(items[0]).strip() if is_own else ""
            rules.append(replace(template, terms=wanted, written=written, is_a_piece=is_a_piece))
        return all_of(rules) if rules else None

    def _what_it_treats(self, terms: frozenset[str]) -> frozenset[str]:
        """The site of the trial's cancer or, as for a glioblastoma, its name."""
        own, thesaurus = terms & self.studied, self.thesaurus
        return own & thesaurus.sites or own - thesaurus.modifiers - thesaurus.for_cancer

    def _with_course_apart(self, terms: frozenset[str]) -> tuple[frozenset[str], list[Rule]]:
        """In "metastatic breast cancer", the first word is a stage, which any part of a record may give."""
        thesaurus = self.thesaurus
        if terms & thesaurus.of("therapy") or any(map(is_drug, terms)):
            # "Therapy for metastatic disease" is a treatment, and no stage.
            return terms, []
        if terms - thesaurus.general == thesaurus.of("metastasis"):
            terms = thesaurus.of("metastatic")
        extent = next((sign for sign in thesaurus.signs["extent"] if sign.terms <= terms), None)
        rest = terms - thesaurus.course - (extent.terms if extent else frozenset())
        if rest - thesaurus.general and not thesaurus.of("cancer neoplasm") & thesaurus.wider(rest):
            return terms, []
        rules: list[Rule] = [Finding(frozenset({term}), when="ever") for term in sorted(terms & thesaurus.course)]
        if extent:
            rules.append(Range(CANCER_STAGE, extent.low, extent.high))
            if self.barring and rest - thesaurus.general <= thesaurus.of("cancer"):
                return frozenset(), rules
        return rest, rules

    def _with_shared_words(self, items: list[str], place: int) -> list[str]:
        """In "severe renal or hepatic failure", the first item takes its neighbor's noun, and the second "severe"."""
        own, previous = self._with_shared_noun(items, place), items[place - 1] if place else ""
        if (graded := self.words["severity"].search(previous)) and set(
            self._terms(previous)
        ) <= self.thesaurus.modifiers:
            return [*self._terms(graded[0]), *own] if self.barring and own and self._terms(previous)[1:] else own
        severity = self.words["severity"].search(items[0]) if own and place and len(items) < SHORT_LIST else None
        if severity and self._terms(items[0])[1:] and not self.words["severity"].search(items[place]):
            return [*self._terms(severity[0]), *own] if self.barring else own
        return own

    def _with_shared_noun(self, items: list[str], place: int) -> list[str]:
        own, modifiers = self._terms(items[place]), self.thesaurus.modifiers
        adjective = _ADJECTIVE.fullmatch(items[place])
        if (
            not own
            or not (adjective or set(own) <= modifiers)
            or (own[1:] and own[-1] in self.thesaurus.general - GRADES)
        ):
            return own
        later, earlier = ([self._terms(item) for item in some] for some in (items[place + 1 :], items[:place][::-1]))
        if GRADES & set(own):
            nouns = ([term for term in other if term not in GRADES and term not in own] for other in later + earlier)
        elif set(own) <= modifiers:
            nouns = (self._noun(other, own) for other in later + earlier)
        elif any(other[1:] for other in later):
            nouns = (other[1:] for other in later)
        else:
            return own
        return own + next(filter(None, nouns), [])

    def _noun(self, terms: list[str], own: list[str]) -> list[str]:
        """What a neighbor lends. "Recurrent or metastatic breast cancer" lends its site, and "colon or rectal" not."""
        thesaurus = self.thesaurus
        if {*own, *terms[:1]} <= thesaurus.general and set(terms[1:]) - thesaurus.general:
            # "Acute or chronic gastrointestinal bleeding" lends all but its first word.
            return terms[1:]
        lent = thesaurus.sites if thesaurus.sites.isdisjoint(own) and not _ADJECTIVE.fullmatch(own[0]) else frozenset()
        if set(terms) - thesaurus.modifiers:
            return [term for term in terms if term not in thesaurus.modifiers or term in lent]
        return [term for term in terms[1:] if term in thesaurus.general]
