"""A criterion's sentence with its brackets opened, so that it reads as one list."""

import re

from clin_assets.studies.matching.eligibility.slots import RULE_SLOT
from clin_assets.studies.matching.eligibility.unread import UNREAD
from clin_assets.studies.matching.eligibility.wording import Wording

RESTATED = "\1"
"""Marks a finding that the values after it define, as in "anemia (hemoglobin < 10)"."""
UNCHECKED = "≥ 1"
"""Stands for a condition that no rule reads, and leaves its item open."""

_BRACKETS = re.compile(r"\(([^()]*)\)|\[([^\[\]]*)\]")
_GRADES = re.compile(
    r"\b(type|stage|grade|class|hepatitis) (\w{1,3})(?:(?:, ?(\w{1,3}),?)?(?: or | and |/)|-| to )(\w{1,3})\b"
)
_TIED = re.compile(r" (?:of|in|on|for) ")
_ROMAN = ["i", "ii", "iii", "iv"]


def flattened(text: str, words: Wording) -> str:
    """The sentence with no brackets, and with "type 1 or 2" as each of its types."""

    def opened(bracket: re.Match[str]) -> str:
        """Examples and ranges in brackets are other ways to meet what stands before them. The rest is left out."""
        inside = (bracket[1] or bracket[2] or "").strip()
        if RULE_SLOT.search(inside) and re.search(r"\bwho\b|\bparents?\b", inside):
            return " "
        if RULE_SLOT.search(inside):
            return f" {RESTATED} {words['examples'].sub('', words['defined'].sub('', inside))} "
        if inside.startswith("not "):
            return f" {UNCHECKED} "
        if words["examples"].match(inside) or (inside.count(",") > 1 and not re.search(r"\d", inside)):
            after = bracket.string[bracket.end() :]
            # The last words of "infection (e.g. herpes) of the ear" narrow the infection too.
            goes_on = _TIED.match(after) and not words.window.match(after.lstrip())
            return f" including {words['examples'].sub('', inside).replace(',', ' or ')} {UNREAD if goes_on else ''}"
        if window := words.window.search(inside):
            return f" {window[0]} "
        if RULE_SLOT.search(bracket.string[: bracket.start()].rstrip()[-1:]):
            return " "
        if limit := words.unchecked.search(inside):
            return f" {limit[0]} "
        outside = bracket.string[: bracket.start()] + bracket.string[bracket.end() :]
        is_another_name = all(word in outside for word in re.findall(r"[a-z]{5,}", inside))
        return " " if is_another_name else f" {UNREAD} "

    return _GRADES.sub(_each_grade, _BRACKETS.sub(opened, _BRACKETS.sub(opened, text)))


def _each_grade(grades: re.Match[str]) -> str:
    named = [grade for grade in grades.groups()[1:] if grade]
    if not all(re.fullmatch(r"[a-e1-5]|i{1,3}|iv", grade) for grade in named):
        return grades[0]
    if re.search("-| to ", grades[0]) and set(named) <= set(_ROMAN):
        named = _ROMAN[_ROMAN.index(named[0]) : _ROMAN.index(named[-1]) + 1]
    return " or ".join(f"{grades[1]} {grade}" for grade in named)
