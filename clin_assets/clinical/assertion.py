"""What a note can say of a finding."""

ASSERTIONS = (
    "present",
    "withheld",
    "indication",
    "possible",
    "allergy list",
    "hypothetical",
    "allergy",
    "absent",
    "family",
)
"""The kinds of scope. Where scopes overlap, the later of these wins."""

AFFIRMED = ("present", "possible")
"""The assertions under which a finding is the patient's own."""

_CONDITION_OR_DRUG = {
    "withheld": ("present", "absent"),
    "indication": ("hypothetical", "present"),
    "allergy list": ("present", "allergy"),
}


def assertion_name(place: int, *, drug: bool = False) -> str:
    """In "heparin to prevent thrombosis", the drug is present and the condition hypothetical."""
    return _CONDITION_OR_DRUG.get(ASSERTIONS[place], 2 * (ASSERTIONS[place],))[drug]
