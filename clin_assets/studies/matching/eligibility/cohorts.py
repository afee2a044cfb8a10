"""The names of a trial's cohorts: "Cohort A", "Parts 1 and 2", "the pediatric cohort", "healthy controls"."""

import re
from functools import cache

from clin_assets.clinical.wordlists import Lists
from clin_assets.studies.matching.eligibility.wording import wording

Cohorts = tuple[str, ...]

PATIENTS = "patients"
VOLUNTEERS, COMPANIONS = "healthy volunteers", "companions"
"""The cohorts of people who are not the trial's patients."""

_IDENTIFIER = r"(?:[a-h]|\d{1,2}|iv|i{1,3})[a-d1-9]?\b"
_DESCRIBED = (
    r"(?P<described>\b(?!(?:the|this|each|all|any|a|study|blood|age|ethnic)\b)"
    r"[\w+-]+(?: [\w+-]+)? (?:cohort|arm|group|stratum))\b(?! ?\w\b)"
)


class CohortNames:
    def __init__(self, lists: Lists) -> None:
        words = wording(lists)
        several = rf"{_IDENTIFIER}(?:(?:,|,? and|,? or| &|/) ?(?:\w+ )??{_IDENTIFIER})*"
        self.numbered = re.compile(rf"(?P<kind>{words.any('cohort')}) (?P<which>{several})", re.I)
        heads = ("every cohort", "volunteers", "companions", "named cohort")
        named = "|".join(f"(?P<{head.split()[0]}>{words.any(head)})" for head in heads)
        self.name = re.compile(rf"{self.numbered.pattern}|{named}|{_DESCRIBED}", re.I)
        name, numbered = (re.sub(r"\?P<\w+>", "?:", each.pattern) for each in (self.name, self.numbered))
        before, after = (rf"(?:{words.any(head)} ?)*" for head in ("before a cohort", "after a cohort"))
        self.label = re.compile(
            rf"\W*{before}(?:{name}) ?{after}(?: ?\([^()]{{1,60}}\))?(?: only)?"
            r"(?::| ?[-–] |(?<=only),|(?<= \w)[,).]|(?<= \w )(?=must|should))\s*",
            re.I,
        )
        """At the start of a criterion, or as a heading."""
        self.aside = re.compile(
            rf"[(\[]{before}(?:{name}) ?{after}[)\]]|\b(?:for|in) (?:(?:{name}) only\b|(?:the )?{numbered})", re.I
        )
        """Anywhere in a criterion, as in "(cohort 2 only)"."""

    def named_in(self, text: str) -> Cohorts | None:
        """An empty answer is every cohort, and None is that the text names none."""
        names = list(self.name.finditer(text))
        if not names:
            return None
        found = next((name for name in names if not name["named"]), names[0])
        if found["kind"]:
            kind = found["kind"].lower().removesuffix("s").capitalize()
            return tuple(f"{kind} {which.upper()}" for which in re.findall(rf"\b{_IDENTIFIER}", found["which"].lower()))
        if found["described"]:
            return (found[0].capitalize(),)
        if found["named"]:
            return (re.sub("^cases$|^patient group$", PATIENTS, found[0].lower()),)
        return () if found["every"] else (VOLUNTEERS if found["volunteers"] else COMPANIONS,)


cohort_names = cache(CohortNames)
