"""The dose, route and frequency that stand around a drug's name.

The text on each side is cut into parts. The parts that belong to the drug are those that run
unbroken up to its name, as in "20 mg of IV", and those that follow it until the sentence turns to something else.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from clin_assets.clinical.medications.parts import DosePart, parts_of
from clin_assets.clinical.wordlists import Lists

_AMOUNTS = ("unit", "count", "actuation")
_DOSING = frozenset({"number", "route", "frequency", "as", "strength", "per", *_AMOUNTS})
_MOST_STRANGERS = 3
"""How many unknown words may stand within a dose, as in "Zofran for nausea as needed"."""
_MOST_TABLETS = 4
"""More than this is the number dispensed."""
_MOST_PILLS = 12
"""The same, where no strength is given."""
_MOST_PUFFS = 40
"""More than this is a strength, as in "Advair 500/50 puff"."""
_HIGHEST_ITEM_NUMBER = 9
"""A bare number up to this at the end of a sentence may number the next item of a list."""
_NEXT_DOSE = ("and", ",", "/")
"""What parts the dose of one time of day from that of the next."""
_NOTHING = DosePart("", {})
_ARROWS = (">", "→")
_MONTHS, _DAYS = 12, 31
_ALSO_ADJECTIVES = ("daily", "nightly", "weekly", "monthly")
_TIME_OF_DAY = re.compile(r"0\d{3}")
_YEARS = range(1900, 2100)


class Dosing(NamedTuple):
    amounts: tuple[float, ...] = ()
    """One number, or several where the note gives "5/325" or "1-2"."""
    unit: str | None = None
    route: str | None = None
    frequency: str | None = None
    as_needed: bool = False
    course: str | None = None
    """`short` or `long`, where the note says."""
    is_count: bool = False
    """Whether the amount is of the whole product, as "2 tablets" is."""
    time_of_day: str | None = None
    may_be_date: bool = False
    """Whether the amounts are written as "12/29" is, which only a combination has for a dose."""

    @property
    def is_scheduled(self) -> bool:
        return self.as_needed or self.frequency not in (None, "once", "continuous")


class _Amount(NamedTuple):
    first: int
    numbers: tuple[float, ...]
    kind: str
    unit: str | None
    may_be_date: bool = False


@lru_cache(1 << 12)
def read_dosing(before: str, after: str, lists: Lists, *, follows_drug: bool, precedes_drug: bool) -> Dosing:
    """`before` and `after` end at the sentence's bounds, or at another drug where `follows_drug` or `precedes_drug`."""
    leading, trailing = parts_of(before, lists), parts_of(after, lists)
    course = _course([*leading[-2 * _MOST_STRANGERS :], *trailing])
    leading = leading[_lead_in(leading, follows_drug) :]
    if precedes_drug:
        trailing = trailing[: _lead_in(trailing, True)]
    own = list(_own(trailing))
    changes = [place for place, part in enumerate(own) if _replaces(own, place)]
    cut = changes[-1] + 1 if changes else 0
    stretches = own[cut:], own[:cut], leading
    amount = _dose([*_amounts(own[cut:], bare=True), *_amounts(own[:cut], bare=True), *_amounts(leading, bare=False)])
    parts = [*own[cut:], *own[:cut], *reversed(leading)]
    second_dose = _second_dose(own, trailing[len(own) :])
    is_taper = sum(own[place].text.endswith(_ARROWS) for place in changes) > 1
    if amount and (is_taper or second_dose not in (None, amount.numbers[0])):
        amount = None
    frequency = "twice daily" if second_dose else next(filter(None, map(_frequency, stretches)), None)
    if any("divided" in part.roles for part in own[cut:]):
        # The amount is a whole day's.
        amount, frequency = None, None if frequency == "once daily" else frequency
    return Dosing(
        amounts=amount.numbers if amount else (),
        unit=amount.unit if amount else None,
        route=next((part.roles["route"] for part in parts if "route" in part.roles), None),
        frequency=frequency,
        as_needed=any("as" in part.roles for part in parts),
        course=course,
        is_count=amount is not None and amount.kind in ("count", "actuation"),
        time_of_day=next((part.roles["time"] for part in own if "time" in part.roles), None),
        may_be_date=amount is not None and amount.may_be_date,
    )


def _lead_in(parts: Sequence[DosePart], follows_drug: bool) -> int:
    """Where the parts begin that lead up to a drug's name, and so are not the last drug's."""
    for place in range(len(parts) - 1, -1, -1):
        roles = parts[place].roles
        # One unknown word may describe the drug, as in "5000 units of aqueous heparin".
        describes = not roles and place == len(parts) - 1 > 0 and parts[place - 1].text == "of"
        if _DOSING.isdisjoint(roles) and "filler" not in roles and parts[place].text != "to" and not describes:
            return place + 1
        if parts[place].text in (")", "]") and follows_drug:
            return place + 1
    if not follows_drug:
        return 0
    # With nothing between two drugs but a dose, it is the first one's, unless it ends in "of".
    amounts = _amounts(parts, bare=False)
    return amounts[-1].first if amounts and parts[-1].text == "of" else len(parts)


def _own(parts: Sequence[DosePart]) -> Iterator[DosePart]:
    """The parts after a name that still speak of its drug."""
    strangers = 0
    seen: set[str] = set()
    for place, part in enumerate(parts):
        roles = part.roles
        looks_ahead = "separator" in roles or "frequency" in roles
        following = _next_part(parts, place) if looks_ahead else _NOTHING
        if "end" in roles or part.text in (";", ".") or ("limit" in roles and "number" in seen and "from" not in seen):
            return
        if part.text in _NEXT_DOSE and "time" in seen and "number" in _next_part(parts, place).roles:
            return
        if "separator" in roles:
            if _opens_another_order(parts[place + 1 : place + 3]):
                return
            # A second route or frequency, as in "Coreg twice a day, nebulizers as needed", is another drug's.
            goes_on = {
                "change",
                "as",
                "instead",
                *(_DOSING - (seen & {"route", "frequency"}) if part.text == "," else ()),
            }
            if (
                "frequency" in seen
                and "route" in following.roles
                and following.text not in ("po", "orally", "by mouth")
            ):
                return
            if goes_on.isdisjoint(following.roles) and not (part.text == "," and following.text == ","):
                return
        elif not roles:
            strangers += 1
            if strangers > _MOST_STRANGERS:
                return
        elif roles.get("frequency") == "once" and not following.roles and following.text.isalpha():
            return  # "once she is eating"
        elif strangers and parts[place - 1].roles.keys() <= {"filler"} and "route" in roles:
            part = DosePart(part.text, {})  # "nystatin for oral thrush"
        seen.update(roles)
        yield part


def _opens_another_order(parts: Sequence[DosePart]) -> bool:
    """Whether the parts after a comma only look like a dose, as "Mg 2 g" and "daily weights" do."""
    first, second = [*parts, _NOTHING, _NOTHING][:2]
    is_noun = not second.roles and second.text.isalpha() and second.text not in ("for", "x", "on")
    return "unit" in first.roles or (first.text in _ALSO_ADJECTIVES and is_noun)


def _next_part(parts: Sequence[DosePart], place: int) -> DosePart:
    return next((part for part in parts[place + 1 :] if part.roles.keys() != {"filler"}), _NOTHING)


def _replaces(parts: Sequence[DosePart], place: int) -> bool:
    """Whether a new dose begins after this part, as in "from 10 mg to 20 mg" but not in "1 to 2 tablets"."""
    if "instead" not in parts[place].roles and not _follows_single_dose(parts, place):
        return False
    in_range = place > 0 and "number" in parts[place - 1].roles and (place < 2 or "from" not in parts[place - 2].roles)
    following = next((part for part in parts[place + 1 :] if "filler" not in part.roles), _NOTHING)
    return not (in_range and parts[place].text == "to") and not _DOSING.isdisjoint(following.roles)


def _follows_single_dose(parts: Sequence[DosePart], place: int) -> bool:
    """Whether this is the "then" of "325 x1, then 81"."""
    if parts[place].text != "then":
        return False
    before = [part.text for part in parts[:place] if part.text not in (",", "dose", "now", "today")]
    return before[-2:] == ["x", "1"] or before[-1:] == ["once"]


def _amounts(parts: Sequence[DosePart], bare: bool) -> list[_Amount]:
    """Each run of numbers with its unit. With `bare`, a number that opens the parts needs none, as in "Lasix 80 IV"."""
    found, place = [], 0
    padded = [*parts, *3 * [_NOTHING]]
    while place < len(parts):
        if "number" not in parts[place].roles:
            place += 1
            continue
        first, numbers = place, [float(parts[place].roles["number"])]
        while padded[place + 1].text in ("/", "-", "to", "or") and "number" in padded[place + 2].roles:
            place += 2
            numbers.append(float(parts[place].roles["number"]))
        place += 1 + (padded[place + 1].text == "-" and "unit" in padded[place + 2].roles)
        roles = padded[place].roles
        if kind := next((kind for kind in _AMOUNTS if kind in roles), None):
            unit = roles[kind]
            while "per" in padded[place + 1].roles:
                place += 1
                unit += parts[place].roles["per"]
            # "5 mg/325 mg" gives one strength for each ingredient.
            while padded[place + 1].text in ("/", "-") and "number" in padded[place + 2].roles:
                if padded[place + 3].roles.get(kind) != unit:
                    break
                numbers.append(float(parts[place + 2].roles["number"]))
                place += 3
            is_of_another = bare and padded[place + 1].text == "of" and padded[place + 2].text != ""
            is_aside = (
                kind == "count"
                and first > 0
                and (parts[first - 1].text == "(" or not (parts[first - 1].roles or padded[place + 1].roles))
            )
            is_aside |= unit in ("tablets", "capsules") and numbers[0] > _MOST_PILLS
            if kind == "actuation" and numbers[0] > _MOST_PUFFS:
                found.append(_Amount(first, tuple(numbers), "bare", None))
            elif "strength" not in padded[place + 1].roles and not is_of_another and not is_aside:
                found.append(_Amount(first, tuple(numbers), kind, unit))
        elif (
            bare
            and not _TIME_OF_DAY.fullmatch(parts[first].text)
            and _is_bare_dose(parts[:first], numbers, padded[place])
        ):
            is_date = len(numbers) == 2 and parts[first + 1].text == "/" and _is_day_of_year(*numbers)
            found.append(_Amount(first, tuple(numbers), "bare", None, is_date))
        elif first and _counts_tablets(parts[first - 1], numbers[0], padded[place]):
            found.append(_Amount(first, tuple(numbers), "count", "tablets"))
    return found


def _is_day_of_year(month: float, day: float) -> bool:
    return month in range(1, _MONTHS + 1) and day in range(1, _DAYS + 1)


def _counts_tablets(before: DosePart, number: float, following: DosePart) -> bool:
    """Whether a number with no unit does, as in "10 mg one and a half daily". "Three a day" may be three doses."""
    is_daily = following.roles.get("frequency", "").endswith(("daily", "bedtime")) and "day" not in following.text
    return before.roles.get("unit") in ("mg", "mcg") and 0 < number <= _MOST_TABLETS and is_daily


def _is_bare_dose(before: Sequence[DosePart], numbers: Sequence[float], following: DosePart) -> bool:
    if not all("filler" in part.roles or "from" in part.roles for part in before) or len(numbers) > 2:
        return False
    if len(numbers) == 2 and numbers[0] <= _MONTHS and numbers[1] in _YEARS:
        return False  # "since 11/2024"
    if len(numbers) == 2 and before and before[-1].text == "(" and numbers[0] <= _MONTHS:
        return False  # "carboplatin (3/92)"
    if before and before[-1].text in ("in", "by", "/", "the", "a", "an", "was", "is", "were"):
        return False
    if not {"route", "frequency", "as"}.isdisjoint(following.roles) or "number" in following.roles:
        return True
    is_closed = following.text in ("", "x", "for", "(") or "separator" in following.roles
    may_number_an_item = not following.text and numbers[0].is_integer() and numbers[0] <= _HIGHEST_ITEM_NUMBER
    return is_closed and numbers[0] not in _YEARS and not may_number_an_item


def _dose(amounts: Sequence[_Amount]) -> _Amount | None:
    """The amount taken at one time: puffs before a strength, and a strength times its tablets."""
    first_of = {amount.kind: amount for amount in reversed(amounts)}
    weight, count = first_of.get("unit") or first_of.get("bare"), first_of.get("count")
    if "actuation" in first_of and not (weight and first_of["actuation"].unit == "nebules"):
        return first_of["actuation"]
    if weight and count and count.unit in ("tablets", "capsules") and count.numbers[0] <= _MOST_TABLETS:
        return weight._replace(numbers=tuple(round(number * count.numbers[0], 6) for number in weight.numbers))
    return weight or count


def _frequency(parts: Sequence[DosePart]) -> str | None:
    """The first, unless it only says that the dose is a day's, as in "3 g/day every 8 hours" and "daily at bedtime"."""
    found = None
    for part in parts:
        if found and not part.roles:
            break
        if "frequency" in part.roles and found in (None, "once daily", "once"):
            found = part.roles["frequency"]
    return found


def _second_dose(own: Sequence[DosePart], rest: Sequence[DosePart]) -> float | None:
    """The 20 of "40 mg in the morning and 20 mg at night", which is twice daily and has no one dose."""
    if not (own and rest[2:] and rest[0].text in _NEXT_DOSE and "number" in rest[1].roles):
        return None
    times = {part.roles["time"] for part in (*own, *rest[2:5]) if "time" in part.roles}
    return float(rest[1].roles["number"]) if len(times) == 2 else None


def _course(parts: Sequence[DosePart]) -> str | None:
    for place, part in enumerate(parts):
        if "long" in part.roles:
            return "long"
        before = [one.text for one in parts[max(place - 4, 0) : place]] if "duration" in part.roles else []
        is_duration = ("for" in before or "x" in before) and "past" not in before
        if is_duration or "short" in part.roles:
            return "short"
    return None
