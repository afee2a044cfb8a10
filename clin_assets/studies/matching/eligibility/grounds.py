"""Whether a sentence is ground enough to rule a patient out.

The reading takes a finding as present unless something denies it. That suits a problem list, and not a letter that
says what chemotherapy can do. To exclude, the sentence must say that the patient has the finding.
"""

import re

from clin_assets.clinical.dates import calendar
from clin_assets.clinical.measures import lower_case
from clin_assets.studies.matching.eligibility.pages import Occurrence, Statement
from clin_assets.studies.matching.eligibility.record import Record
from clin_assets.studies.matching.eligibility.thesaurus import Terms, drug_term, is_drug

LONG = 220
"""In a sentence of more characters, a denial or a warning may reach further than the reading sees."""

_CLAUSE = re.compile(r";|\b(?:but|though|although|because|that|which|to (?:be|help|prevent|avoid))\b")
_DENIAL = re.compile(r"\b(?:no|not|never|denie[sd]|negative for|off)\b")
_PAST_A_DENIAL = re.compile(
    r"[;:]|\b(?:but|however|although|except|other than|besides|since|despite|after|who"
    r"|positive for|presents?|presented)\b"
    r"|(?:,|\band) (?:she|he|has|had|is|was|on|takes|now|with)\b"
)
"""A denial before one of these is about something else. Any other may reach the finding, whatever the reading says."""
_DENIED_LABEL = re.compile(
    r"[\w ]{1,25}:[\s,]*(?:s?he |the patient )?(?:does not|none|never|denie[sd]|negative)"
    r"(?: (?:smok|drink|use)|[.,;]|$)",
    re.I,
)
_DOSE = re.compile(r"\S+ \(?\d")


def is_plain(record: Record, terms: Terms, statement: Statement) -> bool:
    cues, sentence = record.thesaurus.cues, lower_case(statement.quote)
    if cues["musing"].search(sentence) or (len(sentence) > LONG and cues["doubt"].search(sentence)):
        return False
    if terms <= record.thesaurus.course and not record.is_about_cancer(statement):
        return False
    if terms == record.thesaurus.of("pregnancy") and (cues["pregnancy over"].search(sentence) or record.gave_birth):
        return False
    places = [found for found in record.find(terms) if found.statement is statement]
    return not places or any(
        _is_affirmed(sentence, found.offset, cues)
        and not is_less(record, terms, found)
        and not _is_another_use(record, terms, found)
        for found in places
    )


def is_named(record: Record, terms: Terms, statement: Statement) -> bool:
    """Whether the sentence names the finding, and does not merely have its words, as "worked up at night" has."""
    thesaurus = record.thesaurus
    if any(map(is_drug, terms)) or thesaurus.is_known(terms - thesaurus.general):
        return True
    places = [found for found in record.find(terms) if found.statement is statement]
    if not places or any(found.spot.mention or found.spot.is_treatment for found in places):
        return True
    written = [term for term in thesaurus.terms(statement.quote) if term not in thesaurus.general or term in terms]
    runs = (frozenset(written[first : first + len(terms)]) for first in range(len(written)))
    return len(terms) > 1 and terms in runs


def _around(found: Occurrence) -> tuple[str, str]:
    """The words of its sentence before a finding's name, and after it."""
    sentence, spot = lower_case(found.statement.quote), found.spot
    name = spot.mention or spot
    opening = spot.start - found.offset
    return sentence[: max(name.start - opening, 0)], sentence[name.end - opening :]


def is_denied_label(found: Occurrence) -> bool:
    """As the first word is in "Tobacco: he does not smoke"."""
    return bool(_DENIED_LABEL.match(found.statement.quote, found.offset))


def is_less(record: Record, terms: Terms, found: Occurrence) -> bool:
    """As "latent tuberculosis" and "transplant workup" are, unless the criterion has that word too."""
    thesaurus, (before, after) = record.thesaurus, _around(found)
    name = lower_case(found.spot.mention.text) if found.spot.mention else ""
    cues = [
        thesaurus.just_before["less before"].search(before),
        thesaurus.cues["less before"].match(name),
        thesaurus.cues["less after"].match(after.lstrip(" -")),
    ]
    return any(cue and thesaurus.of(cue[0]).isdisjoint(terms) for cue in cues)


def _is_another_use(record: Record, terms: Terms, found: Occurrence) -> bool:
    """Whether a drug is of a barred class only in name: eye drops, or methotrexate in somebody with no cancer."""
    drug, thesaurus = found.spot.mention, record.thesaurus
    if not drug or drug.kind != "medication" or drug_term(drug.name) in terms or not all(map(is_drug, terms)):
        return False
    if drug_term("antineoplastic") in thesaurus.wider(terms) and not record.has_cancer:
        return True
    if terms == {drug_term("corticosteroid")} and drug_term("inhaled corticosteroid") in found.spot.implied:
        return True
    return drug.name in record.local_drugs


def _is_affirmed(sentence: str, offset: int, cues: dict[str, re.Pattern[str]]) -> bool:
    if _DENIAL.search(_PAST_A_DENIAL.split(sentence[:offset])[-1]):
        return False
    before, after = _CLAUSE.split(sentence[:offset])[-1], _CLAUSE.split(sentence[offset:])[0]
    if not cues["verb"].search(sentence) or _DOSE.match(after):
        return True
    # The finding's first word may be the verb, as in "she smokes".
    return bool(cues["affirms"].search(before + after.partition(" ")[0]) or cues["affirmed"].search(after))


def is_quiet(record: Record, terms: Terms, statement: Statement) -> bool:
    """Whether a condition may not be active. A stable dose of a drug is still taken."""
    thesaurus = record.thesaurus
    if any(map(is_drug, terms)) or terms <= thesaurus.of_mothers | thesaurus.of("smoking dialysis"):
        return False
    return bool(thesaurus.cues["quiet"].search(lower_case(statement.quote)))


def is_for_another_site(record: Record, sites: Terms, statement: Statement) -> bool:
    """Whether a treatment may not have been for the cancer of these sites."""
    thesaurus = record.thesaurus
    purpose = thesaurus.wider(thesaurus.of(lower_case(statement.quote).partition(" for ")[2]))
    names_another = thesaurus.of("cancer") <= purpose and purpose & thesaurus.sites and purpose.isdisjoint(sites)
    return bool(names_another) or sites.isdisjoint(record.terms)


def is_fresh(record: Record, terms: Terms, statement: Statement, days: float | None) -> bool:
    """Whether it speaks of the last `days`, or with None, of now. No record tells the hours."""
    thesaurus, sentence = record.thesaurus, lower_case(statement.quote)
    if days is not None and days < 1:
        return False
    if days is not None and re.search(r"\bin the past\b(?! (?:\w+ )?(?:day|week|month|year))", sentence):
        return False
    if not thesaurus.lasting.isdisjoint(thesaurus.wider(terms)):
        return True
    dates = calendar(thesaurus.lists).find(sentence) if days is not None else []
    if any(date.last or not date.relative for date in dates):
        return True
    # In "is now on aspirin for his prior stroke", only the aspirin is of now.
    befores = [_around(found)[0] for found in record.find(terms) if found.statement is statement]
    if days is not None and befores and all(map(thesaurus.just_before["undated before"].search, befores)):
        return False
    if dates or thesaurus.cues["fresh"].search(sentence):
        return True
    # A problem list does not say when a stroke was. A drug on a list goes on, unless it is a vaccine.
    goes_on = any(map(is_drug, terms)) and drug_term("vaccine") not in thesaurus.wider(terms)
    return (days is None or goes_on) and not thesaurus.cues["bygone"].search(sentence)
