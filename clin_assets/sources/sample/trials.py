"""Synthetic trials, and who is eligible for them."""

from collections.abc import Iterator, Mapping
from typing import Any

from clin_assets.sources.sample.catalog import catalog
from clin_assets.sources.sample.patients import Stay


def trial_records() -> Iterator[dict[str, str]]:
    """The trials as rows of the `trials` table."""
    for trial_id, trial in catalog().trials.items():
        youngest, oldest = trial["ages"]
        women = trial.get("sex") == "F"
        inclusion = [f"{'Women' if women else 'Men and women'} aged {youngest} to {oldest} years"]
        inclusion += (criterion["text"] for criterion in trial["inclusion"])
        exclusion = [criterion["text"] for criterion in trial["exclusion"]]
        yield {
            "trial_id": trial_id,
            "title": f"{trial['title']} (synthetic)",
            "summary": trial["summary"],
            "conditions": catalog().conditions[trial["inclusion"][0]["condition"]].names[0],
            "criteria": "\n* ".join(["Inclusion Criteria:\n", *inclusion])
            + "\n* ".join(["\n\nExclusion Criteria:\n", *exclusion]),
            "sex": "Female" if women else "All",
            "min_age": f"{youngest} Years",
            "max_age": f"{oldest} Years",
        }


def judge(trial: Mapping[str, Any], stays: list[Stay]) -> str:
    """TREC's grades: a patient with the condition studied is `eligible` or `excluded`, any other `irrelevant`."""
    if not _meets(trial["inclusion"][0], stays):
        return "irrelevant"
    youngest, oldest = trial["ages"]
    eligible = (
        youngest <= stays[-1].age <= oldest
        and trial.get("sex") in (None, stays[-1].sex)
        and all(_meets(criterion, stays) for criterion in trial["inclusion"])
        and not any(_meets(criterion, stays) for criterion in trial["exclusion"])
    )
    return "eligible" if eligible else "excluded"


def _meets(criterion: Mapping[str, Any], stays: list[Stay]) -> bool:
    if "condition" in criterion:
        condition = catalog().conditions[criterion["condition"]]
        return any(problem.condition is condition for stay in stays for problem in stay.problems)
    if "drugs" in criterion:
        return any(drug.ingredient in criterion["drugs"] for stay in stays for drug in stay.drugs)
    value = stays[-1].on_leaving[criterion["measurement"]]
    return criterion.get("low", value) <= value <= criterion.get("high", value)
