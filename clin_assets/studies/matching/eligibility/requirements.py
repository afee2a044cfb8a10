"""A sentence that does require something, as a rule: its asides, washouts and negations, and then its clauses."""

import re
from dataclasses import replace

from clin_assets.studies.matching.eligibility.brackets import RESTATED, flattened
from clin_assets.studies.matching.eligibility.clauses import Clauses
from clin_assets.studies.matching.eligibility.findings import Finding
from clin_assets.studies.matching.eligibility.rules import (
    Not,
    Rule,
    Unreadable,
    all_of,
    any_of,
    as_partial,
    findings,
    never_met,
)
from clin_assets.studies.matching.eligibility.slots import DRUG_SLOT, RULE_SLOT, SLOTS
from clin_assets.studies.matching.eligibility.wording import Wording

_DENIED_BY_PREFIX = r"\bnon-? ?(?P<word>(?:smok|pregn|diabet|lactat|breast.?fe|nurs|metasta|obese)\w*)"
NEOPLASMS = ("C", "D0", "D3", "D4")
"""In ICD-10-CM."""

_OF_A_THING = re.compile(r"\b(?:is|are|(?:that|which) (?:has|have)) $")
_EVER = Finding(frozenset(), when="ever")


def without_asides(text: str, words: Wording) -> str:
    """Without how a thing is known or measured, and with values marked that define the words before them."""
    slot, word = RULE_SLOT.pattern, rf"[^,;(){SLOTS}]"
    text = re.sub(rf"(?:,? ?{words.any('defined')}|:)(?=\W*(?:an? |the )?(?:age\w* )?\W*{slot})", RESTATED, text)
    text = re.sub(rf"[^,;{SLOTS}]*{words.any('consent')}[^,;{SLOTS}]*", " ", text)
    text = re.sub(rf", (?:for|in) [^,]{{1,40}} {words.any('those')}\W*$", " ", text)
    if not words["judgment"].search(text):
        more = rf"(?:(?:,|,? and|,? or) {words.any('way of knowing')}(?! of))*"
        text = re.sub(rf",? ?{words.any('aside')}(?:(?! or | and |{words.any('window')}){word})*{more}", " ", text)
    text = re.sub(rf"(?<={slot} )[ ,]*{words.any('method')}{word}*?(?=(?: and| or)? *(?:[,;()]|{slot}|$))", " ", text)
    return re.sub(rf"{words.any('regardless')}[^;()]*", " ", text)


def requirement(text: str, clauses: Clauses) -> Rule | None:
    words = clauses.words
    if not clauses.barring and (washout := _washout(text, clauses)):
        return washout
    if clauses.barring:
        # Authors also write "must not have X" and "no X" among the exclusions, where they mean X.
        text = re.sub(r"\b(?:must|should|may|can) ?not\b|\bmust (?:have no|be free (?:of|from))\b", " ", text)
        if re.match(r"\W*(?:no\b|non-? ?pregn|negative)", text):
            return Unreadable()
    elif words["forbidden"].search(text):
        text = f"no {text}"
    text = words["eligible"].sub(" ", words["forbidden"].sub(" ", text))
    if trailing := re.search(r"\bnegative\W*$", text):
        if RULE_SLOT.search(text):
            return Unreadable()
        text = f"no {text[: trailing.start()]}"
    if clauses.of_cancer:
        text = _of_cancer(text, clauses)
    text = re.sub(rf"({DRUG_SLOT.pattern}) ?[- ]*{words.any('naive')}", r" without prior \1", text)
    text = re.sub(rf"{words.any('treatment')} (?:with|by)\b(?=\W*(?:\w+ ){{0,3}} ?{DRUG_SLOT.pattern})", " ", text)
    text = flattened(text, words)
    if clauses.template.assertion != "present":
        text = words["whose"].sub("", words["allergy"].sub("", text))
    return _negated(text, clauses)


def _of_cancer(text: str, clauses: Clauses) -> str:
    """In a trial of a cancer, the "disease" is that cancer, and "untreated" means no systemic therapy."""
    text = re.sub(r"(^\W*|\bor |\band |, )metastatic disease\b", r"\1metastatic cancer", text)
    untreated = clauses.words["untreated"].search(text)
    if not untreated or re.search("metastas|brain|nervous", text):
        return text
    category = clauses.thesaurus.category(re.split(r"[,;(]| or | and ", text[untreated.end() :])[0])
    if category and not category.startswith(NEOPLASMS):
        return text
    treated = replace(clauses, template=_EVER).read("systemic therapy") or Unreadable()
    return clauses.words["untreated"].sub(lambda _: clauses.slots.add(Not(treated)), text)


def _washout(text: str, clauses: Clauses) -> Rule | None:
    """A time since a treatment bars only a recent one, and "recovered from surgery" fails nobody."""
    words, length = clauses.words, clauses.words.calendar.length
    cue, at_least = words["washout"].search(text), words.any("at least", "over")
    ended_before = words["ended"].search(text) and re.search(rf"{at_least}[^,;]{{1,20}} {words.any('ago')}", text)
    has_passed = re.search(rf"{length} {words.any('after')}|^\W*(?:be )?off\b", text) and not words.window.search(text)
    if not (cue or ended_before or has_passed):
        return None
    if not (
        DRUG_SLOT.search(text) or re.search(rf"{words.any('treatment')}|radi|transplant|since (?:prior|last|any)", text)
    ):
        return Unreadable() if cue and (cue[0] != "since" or words.length(text)) else None
    rest = re.sub(rf"(?:{at_least} ?)?{length}(?: (?:prior|before)\b[^,;]*)?", " ", text)
    rest = re.sub(words.any("washout", "ended", "after", "ago", "negation"), " ", rest)
    days = words.length(text)
    treated = replace(clauses, template=replace(_EVER, days=days), barring=True).read(flattened(rest, words))
    # "A week since steroids, or a stable dose" has another way in.
    if treated and re.search(r"\bor (?:\w+ ){0,3}stable\b", text):
        treated = as_partial(treated)
    return Not(treated if days else never_met(treated)) if treated else Unreadable()


def _negated(text: str, clauses: Clauses) -> Rule | None:
    """A negation denies each thing that follows it, and "non" one word."""
    words, slots = clauses.words, clauses.slots
    today = replace(clauses, template=Finding(frozenset(), when="now"))
    text = re.sub(_DENIED_BY_PREFIX, lambda found: slots.add(Not(today.read(found["word"]) or Unreadable())), text)
    if not (negation := words["negation"].search(text)):
        return clauses.read(text)
    before, after = text[: negation.start()], text[negation.end() :]
    if re.match(words.comparison, after.lstrip()) or (
        negation[0] == "negative" and (clauses.thesaurus.terms(before) or RULE_SLOT.search(after))
    ):
        return Unreadable()
    if words["cause"].match(after.lstrip()):
        # "Nausea that is not due to chemotherapy" bars no chemotherapy.
        return all_of([clauses.read(before) or Unreadable(), Unreadable()])
    if RESTATED in after and "abnormal" in after:
        # The values after "no abnormal results:" may be the normal ones.
        return Unreadable()
    if "pregnancy test" in after:
        after = "pregnancy"
    denied = replace(clauses, barring=True).read(words["negation"].sub(" or ", after)) or Unreadable()
    if _OF_A_THING.search(before) and clauses.thesaurus.terms(before) and not words["those"].search(before):
        # "An ulcer that is not infected" bars no infection elsewhere.
        denied = as_partial(denied)
    if re.search(r"\bfor (?:≥|at least)|\bsince\b", after):
        denied = never_met(denied)
    is_listed = re.search(r"\bor\W*$", before) or (clauses.barring and before.rstrip().endswith(","))
    # In a list of what is barred, it is not clear how far a "no" reaches.
    absent = never_met(Not(denied)) if is_listed and clauses.barring else Not(denied)
    if clauses.barring and findings(denied, True):
        # "No trauma to the knee" is too loose a ground to bar "patients without traumatic brain injury".
        absent = never_met(Not(denied))
    rules: list[Rule] = list(filter(None, (clauses.read(before), absent)))
    return any_of(rules) if is_listed else all_of(rules)
