"""From the answers on a trial's criteria to the verdict on the pair."""

from collections.abc import Sequence
from typing import NamedTuple

from clin_assets.studies.matching.eligibility.findings import Ruling
from clin_assets.studies.matching.eligibility.protocol import Check
from clin_assets.studies.matching.eligibility.record import Record
from clin_assets.studies.matching.screener.index import Trial

WORTH_A_LOOK = 0.1
"""The least score of a pair that is `possible` or `likely`."""
WORTH_A_REASON = 0.07
"""The least chance of being related at which a failed criterion makes a pair `excluded`, and not `unrelated`."""


class Standing(NamedTuple):
    """Where a patient stands on the way into a trial that suits them best."""

    failed: list[Check]
    met: list[Check]
    open: list[Check]
    """`met` and `open` hold only inclusion criteria, and no formality."""
    near: list[Check]
    """Those that the record nearly fails."""
    as_volunteer: bool = False

    @property
    def is_decided(self) -> bool:
        return not any(check.role == "deciding" for check in self.open)


def standing(record: Record, trial: Trial, answers: Sequence[Ruling]) -> Standing:
    """`answers` are for the trial's checks. A trial with cohorts is met through any one."""
    answered = list(zip(trial.checks, answers, strict=True))
    standings = [_along([answered[place] for place in route]) for route in trial.routes]
    if trial.volunteers is not None and record.healthy and record.healthy[0]:
        standings.insert(0, _along([answered[place] for place in trial.volunteers])._replace(as_volunteer=True))
    return min(standings, key=lambda one: (len(one.failed), not one.is_decided, -len(one.met)))


def _along(answered: list[tuple[Check, Ruling]]) -> Standing:
    asked = [
        (check, holds) for check, (holds, _) in answered if check.side == "inclusion" and check.role != "formality"
    ]
    return Standing(
        [check for check, (holds, _) in answered if holds is (check.side == "exclusion")],
        [check for check, holds in asked if holds],
        [check for check, holds in asked if holds is None],
        [check for check, (holds, evidence) in answered if holds is None and evidence],
    )


def verdict(standing: Standing, related: float, score: float) -> str:
    if standing.failed:
        return "excluded" if related >= WORTH_A_REASON else "unrelated"
    if score < WORTH_A_LOOK:
        return "unrelated"
    # An age in range is not enough, unless the trial asks for no more.
    is_shown = any(check.role == "deciding" for check in standing.met) or (standing.met and not standing.open)
    return "likely" if standing.is_decided and is_shown and not standing.near else "possible"
