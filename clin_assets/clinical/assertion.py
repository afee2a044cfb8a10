"""What a note can say of a finding."""

from typing import NamedTuple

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


class Scope(NamedTuple):
    """The tokens that a cue or a heading speaks of."""

    assertion: str
    first: int
    stop: int
    onward: bool
    """Whether the cue comes before these words."""


def assertion_name(place: int, *, drug: bool = False) -> str:
    """In "heparin to prevent thrombosis", the drug is present and the condition hypothetical."""
    name = ASSERTIONS[place]
    if name not in _CONDITION_OR_DRUG:
        return name
    of_condition, of_drug = _CONDITION_OR_DRUG[name]
    return of_drug if drug else of_condition
