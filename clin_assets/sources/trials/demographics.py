"""Ages and sexes as tables write them."""

import re

from clin_assets.core.schemas import spellings

YEARS_IN = {
    "year": 1.0,
    "month": 1 / 12,
    "week": 7 / 365.25,
    "day": 1 / 365.25,
    "hour": 1 / 8766,
    "minute": 1 / 525960,
}
AGE = rf"(\d+(?:\.\d+)?)\+?\s*(?:({'|'.join(YEARS_IN)})s?|y|yrs?)?"
SEXES = spellings(female="f, woman, women", male="m, man, men")


def years(age: str) -> float:
    """`18`, `18 Years` or `6 Months` in years. Raises ValueError for anything else."""
    if not (found := re.fullmatch(AGE, age.strip().lower())):
        raise ValueError("not an age")
    return float(found[1]) * YEARS_IN[found[2] or "year"]
