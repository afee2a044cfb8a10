"""One trial's fields, from each shape of record: the registry's JSON and XML, and TrialGPT's corpus."""

import re
from typing import Any
from xml.etree.ElementTree import Element

from clin_assets.core.errors import UserError

Fields = dict[str, Any]

CLOSED = (
    "active, not recruiting",
    "approved for marketing",
    "closed",
    "closed to accrual",
    "completed",
    "no longer available",
    "not recruiting",
    "suspended",
    "temporarily not available",
    "terminated",
    "withdrawn",
    "withheld",
)
"""The statuses of a trial that cannot enrol. Any other, such as `unknown`, leaves it open."""


def plain_status(written: str) -> str:
    """`ACTIVE_NOT_RECRUITING` and "Active, not recruiting" as the same words."""
    status = " ".join(re.sub(r"[_,]", " ", written).lower().split()).removesuffix(" status")
    return status.replace("active not", "active, not")


def from_api(study: Fields) -> Fields:
    """A study of the ClinicalTrials.gov API, version 2."""
    modules = study["protocolSection"]
    names, eligibility = modules.get("identificationModule") or {}, modules.get("eligibilityModule") or {}
    return {
        "trial_id": names.get("nctId"),
        "title": names.get("briefTitle") or names.get("officialTitle"),
        "criteria": eligibility.get("eligibilityCriteria"),
        "summary": (modules.get("descriptionModule") or {}).get("briefSummary"),
        "conditions": (modules.get("conditionsModule") or {}).get("conditions"),
        "sex": eligibility.get("sex"),
        "min_age": eligibility.get("minimumAge"),
        "max_age": eligibility.get("maximumAge"),
        "status": (modules.get("statusModule") or {}).get("overallStatus"),
        "healthy_volunteers": eligibility.get("healthyVolunteers"),
    }


def from_legacy_xml(root: Element) -> Fields:
    if root.tag != "clinical_study":
        raise UserError("it is XML, but not a <clinical_study>.")
    return {
        "trial_id": root.findtext("id_info/nct_id"),
        "title": root.findtext("brief_title") or root.findtext("official_title"),
        "criteria": root.findtext("eligibility/criteria/textblock"),
        "summary": root.findtext("brief_summary/textblock"),
        "conditions": [condition.text or "" for condition in root.findall("condition")],
        "sex": root.findtext("eligibility/gender"),
        "min_age": root.findtext("eligibility/minimum_age"),
        "max_age": root.findtext("eligibility/maximum_age"),
        "status": root.findtext("overall_status"),
        "healthy_volunteers": root.findtext("eligibility/healthy_volunteers"),
    }


def from_beir(entry: Fields) -> Fields:
    """An entry of a BEIR corpus. TrialGPT's keeps the two sides apart, with what is left of their headings."""
    about = entry.get("metadata") or {}
    sides = [
        f"{side.title()} Criteria:\n\n" + re.sub(rf"^\s*(?:{side} criteria)?\s*:?", "", text, flags=re.I)
        for side in ("inclusion", "exclusion")
        if (text := about.get(f"{side}_criteria"))
    ]
    return {
        "trial_id": entry["_id"],
        "title": entry.get("title") or about.get("brief_title"),
        "criteria": "\n\n".join(sides) or entry.get("text"),
        "summary": about.get("brief_summary"),
        "conditions": about.get("diseases_list"),
    }
