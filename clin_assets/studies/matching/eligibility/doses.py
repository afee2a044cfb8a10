"""Limits on a drug's daily dose in a criterion's sentence, as in "metformin at least 1500 mg/day"."""

import re
from functools import cache
from math import inf

from clin_assets.clinical.measures import NUMBER, lower_case, number
from clin_assets.clinical.wordlists import Lists
from clin_assets.studies.matching.eligibility.bounds import STEP
from clin_assets.studies.matching.eligibility.results import DAILY_DOSE, MILLIGRAMS
from clin_assets.studies.matching.eligibility.rules import Rule, never_failed
from clin_assets.studies.matching.eligibility.slots import DRUG_SLOT, Slots, between
from clin_assets.studies.matching.eligibility.thesaurus import drug_name
from clin_assets.studies.matching.eligibility.unread import UNREAD
from clin_assets.studies.matching.eligibility.wording import wording

_ANOTHER_DRUG = re.compile(rf"{DRUG_SLOT.pattern}[ ,]*(?:or|and)? *\Z")
"""In "prednisone or prednisolone > 10 mg/day", the limit may be on both."""


@cache
def _limits(lists: Lists) -> list[re.Pattern[str]]:
    """With the drug before its limit, and with the drug after it."""
    words, units = wording(lists), "|".join(MILLIGRAMS)
    drug, link = f"(?P<drug>{DRUG_SLOT.pattern})", rf"(?:[ ,]|{words.any('of a dose')})*"
    limit = rf"(?:{words.comparison}) ?(?P<amount>{NUMBER}) ?(?P<unit>{units}) ?{words.any('a day')}"
    return [
        re.compile(rf"{drug}{link}(?P<bracket>\({link})?{limit}(?(bracket)\))"),
        re.compile(rf"{limit}{link}{drug}"),
    ]


def take_doses(text: str, slots: Slots) -> str:
    """`text` has its drugs as slots. Each limit becomes a slot beside its drug's."""
    if not DRUG_SLOT.search(text):
        return text
    for pattern in _limits(slots.lists):
        for found in reversed(list(pattern.finditer(lower_case(text)))):
            if rule := _rule(found, slots):
                before, after = text[: found.start()], text[found.end() :]
                unread = UNREAD if slots.barring and _ANOTHER_DRUG.search(before) else ""
                text = f"{before} {found['drug']}{slots.add(rule)}{unread}{after}"
    return text


def _rule(limit: re.Match[str], slots: Slots) -> Rule | None:
    drugs, is_a_cap = slots.drugs(limit["drug"]), bool(limit["at_most"] or limit["under"])
    # "Prednisone ≤ 10 mg/day" does not ask for any prednisone.
    if len(drugs) > 1 or (is_a_cap and not slots.barring):
        return None
    amount = number(limit["amount"]) * MILLIGRAMS[limit["unit"]]
    if limit["over"]:
        amount += STEP
    elif limit["under"]:
        amount -= STEP
    measure = DAILY_DOSE + drug_name(drugs[0])
    rule = between(measure, -inf, amount) if is_a_cap else between(measure, amount, inf)
    return never_failed(rule) if slots.words["another dose"].search(limit.string) else rule
