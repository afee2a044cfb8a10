"""How long a patient has had a finding, for criteria such as "type 2 diabetes for at least 6 months"."""

import re

from clin_assets.clinical.dates import calendar
from clin_assets.clinical.measures import lower_case
from clin_assets.studies.matching.eligibility.pages import SYMPTOMS, Occurrence
from clin_assets.studies.matching.eligibility.record import Record

_ABOUT = r"(?:the )?(?:past |last |about |nearly |almost |approximately )?"
_NEXT_CLAUSE = re.compile(r";|\b(?:with|who|which|but|presents?|presented|after|then|until)\b")
_NEXT_ITEM = re.compile(rf"{_NEXT_CLAUSE.pattern}|,|\b(?:and|on)\b")
_BEGAN = re.compile(r"\b(?:diagnosed|dx|started|began|since|onset)\b")


def has_lasted(record: Record, found: Occurrence, days: float) -> bool | None:
    """By "for 3 years", "a 3-year history of" or "diagnosed 3 years ago", where that is said of this finding."""
    dates, sentence = calendar(record.thesaurus.lists), lower_case(found.statement.quote)
    before, after = sentence[: found.offset], sentence[found.offset :]
    # Symptoms share a length of time, as in "fever and cough for 2 days". Diseases do not.
    is_a_symptom = found.spot.mention and str(found.spot.mention.code).startswith(SYMPTOMS)
    own = (_NEXT_CLAUSE if is_a_symptom else _NEXT_ITEM).split(after)[0]
    length = re.search(rf"\b(?:for|x) ?{_ABOUT}{dates.length}", own) or re.search(
        rf"{dates.length} (?:history )?of (?:\w+ ){{0,2}}$", before
    )
    if length:
        least = most = dates.days(length) + record.today - found.statement.day
    else:
        clause = re.split(r"[,;]| and ", before)[-1] + own
        if not (_BEGAN.search(clause) and (began := dates.find(clause))):
            return None
        if not (began[0].relative or record.is_dated):
            return None
        most, least = (record.today - day for day in began[0].days(found.statement.day))
    return True if least >= days else False if most < days else None
