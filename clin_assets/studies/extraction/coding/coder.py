"""From a note's mentions to its codes, by the ICD-10-CM Official Guidelines for Coding and Reporting.

1. Past conditions become history codes, and operations and long-term drugs give status codes (`history`).
2. Drugs give adverse effects and poisonings (`drug_effects`).
3. What the clinician never weighed, such as a finding on examination, is left out (`selection`).
4. Linked conditions become combination codes (`combination`), or those of pregnancy or a newborn (`ages`).
5. A code that another makes needless is left out (`redundancy`).

`principal` then chooses one of those codes. ICD-9 has only the steps that need no list of ICD-10 codes.
"""

from collections import defaultdict
from collections.abc import Iterable

from clin_assets.clinical.mentions import Mention
from clin_assets.studies.extraction.coding.ages import by_age_and_sex
from clin_assets.studies.extraction.coding.chart import ICD10, Chart, first_few
from clin_assets.studies.extraction.coding.combination import combined
from clin_assets.studies.extraction.coding.drug_effects import with_drug_effects
from clin_assets.studies.extraction.coding.history import (
    drug_statuses,
    family_histories,
    operation_statuses,
    with_history,
)
from clin_assets.studies.extraction.coding.redundancy import Found, without_needless
from clin_assets.studies.extraction.coding.selection import reportable

_INTERSTITIAL_DISEASE, _OTHER_LUNG_DISORDER = "J8489", "J984"


def code_diagnoses(chart: Chart) -> Found:
    """The mentions of each code, the weightiest first."""
    mentions = chart.affirmed
    if chart.reading.system("diagnosis") == ICD10:
        mentions = with_history(mentions, chart)
        mentions += [*operation_statuses(chart), *drug_statuses(chart), *family_histories(chart)]
        mentions = with_drug_effects(mentions, chart)
        mentions = by_age_and_sex(combined(reportable(first_few(mentions), chart), chart), chart)
        mentions = [_without_assumed_site(one, chart) for one in mentions]
    return without_needless(_by_code(mentions, chart), chart)


def _without_assumed_site(mention: Mention, chart: Chart) -> Mention:
    """A bare pneumonitis is not said to be interstitial.

    It is read as J84.89 all the same, since J98.4 stands for any lung disease when trials are matched.
    """
    if mention.concept == _INTERSTITIAL_DISEASE and mention.text.lower() == "pneumonitis":
        return chart.coded(mention, _OTHER_LUNG_DISORDER)
    return mention


def _by_code(mentions: Iterable[Mention], chart: Chart) -> Found:
    found = defaultdict(list)
    for one in sorted(mentions, key=lambda one: (one.assertion != "present", chart.place(one), -one.score, one.start)):
        found[one.concept].append(one)
    return found
