"""Whether a sentence is ground enough to rule a patient out.

The reading takes a finding as present unless something denies it. That suits a problem list, and not a letter that
says what chemotherapy can do. To exclude, the sentence must say that the patient has the finding.
"""

import re

from clin_assets.clinical.dates import calendar
from clin_assets.clinical.measures import lower_case
from clin_assets.studies.matching.eligibility.pages import Statement
from clin_assets.studies.matching.eligibility.record import Record
from clin_assets.studies.matching.eligibility.thesaurus import Terms, is_drug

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
_DOSE = re.compile(r"\S+ \(?\d")


def is_plain(record: Record, terms: Terms, statement: Statement) -> bool:
    cues, sentence = record.thesaurus.cues, lower_case(statement.quote)
    if cues["musing"].search(sentence) or (len(sentence) > LONG and cues["doubt"].search(sentence)):
        return False
    if terms <= record.thesaurus.course and not record.is_about_cancer(statement):
        return False
    offsets = [found.offset for found in record.find(terms) if found.statement is statement]
    return not offsets or any(_is_affirmed(sentence, offset, cues) for offset in offsets)


def _is_affirmed(sentence: str, offset: int, cues: dict[str, re.Pattern[str]]) -> bool:
    if _DENIAL.search(_PAST_A_DENIAL.split(sentence[:offset])[-1]):
        return False
    before, after = _CLAUSE.split(sentence[:offset])[-1], _CLAUSE.split(sentence[offset:])[0]
    if not cues["verb"].search(sentence) or _DOSE.match(after):
        return True
    # The finding's first word may be the verb, as in "she smokes".
    return bool(cues["affirms"].search(before + after.partition(" ")[0]) or cues["affirmed"].search(after))


def is_fresh(record: Record, terms: Terms, statement: Statement, days: float | None) -> bool:
    """Whether it speaks of the last `days`, or with None, of now. No record tells the hours."""
    thesaurus, sentence = record.thesaurus, lower_case(statement.quote)
    if days is not None and days < 1:
        return False
    if days is not None and re.search(r"\bin the past\b(?! (?:\w+ )?(?:day|week|month|year))", sentence):
        return False
    if thesaurus.cues["fresh"].search(sentence) or not thesaurus.lasting.isdisjoint(thesaurus.wider(terms)):
        return True
    if days is not None and calendar(thesaurus.lists).find(sentence):
        return True
    # A problem list does not say when a stroke was. A drug on a list goes on.
    return (days is None or any(map(is_drug, terms))) and not thesaurus.cues["bygone"].search(sentence)
