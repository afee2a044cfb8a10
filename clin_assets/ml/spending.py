"""What a server's calls cost, and the cap on it."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from uuid import uuid4

from clin_assets.core.errors import UserError
from clin_assets.core.files import fingerprint
from clin_assets.core.models import ModelSettings
from clin_assets.core.privacy import is_loopback
from clin_assets.core.progress import say
from clin_assets.ml.calls import Request
from clin_assets.ml.store import transaction

ASSUMED_PRICES = (15.0, 75.0)
"""Dollars for a million tokens in and out, where a remote model has no price set: those of a dear one."""
USUAL_ANSWER_TOKENS = 200
DAY = 24 * 3600
TABLE = "charges (id text primary key, at real, dollars real)"


@dataclass(frozen=True)
class Estimate:
    calls: int
    input_tokens: int
    likely_cost: float
    highest_cost: float
    """If every answer ran to its cap."""


class Budget:
    """A ledger on disk, so that the cap holds across runs and processes, with nobody there to ask."""

    def __init__(self, name: str, settings: ModelSettings, folder: Path) -> None:
        self.name = name
        self.cap = settings.max_cost
        self.file = folder / "spending" / f"{fingerprint(settings.base_url, str(settings.name))}.sqlite"
        remote = bool(settings.base_url) and not is_loopback(settings.base_url or "")
        self.assumed = remote and settings.input_price is None
        self.prices = ASSUMED_PRICES if self.assumed else (settings.input_price or 0.0, settings.output_price or 0.0)
        self.paid = bool(settings.base_url) and any(self.prices)
        self._calls = threading.Condition()
        self._in_flight = self._most_written = 0

    def price(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.prices[0] + output_tokens * self.prices[1]) / 1e6

    def cost(self, input_tokens: int, output_tokens: int) -> float:
        """The cost to report. An assumed price guards the cap, and is never shown as a fact."""
        return math.nan if self.assumed and input_tokens else self.price(input_tokens, output_tokens)

    def estimate(self, requests: Sequence[Request]) -> Estimate:
        tokens = sum(request.estimated_tokens for request in requests)
        caps = [request.max_tokens or 0 for request in requests]
        likely = sum(min(cap, USUAL_ANSWER_TOKENS) for cap in caps)
        return Estimate(len(requests), tokens, self.price(tokens, likely), self.price(tokens, sum(caps)))

    def approve(self, requests: Sequence[Request]) -> None:
        """Show what these calls would cost, and refuse them all if that is likely to pass the cap."""
        estimate = self.estimate(requests)
        summary = (
            f"{estimate.calls:,} calls with about {estimate.input_tokens:,} prompt tokens would cost about "
            f"${estimate.likely_cost:,.4f}, and at most ${estimate.highest_cost:,.4f}."
        )
        with transaction(self.file, TABLE) as ledger:
            if self._spent(ledger) + estimate.likely_cost > self.cap:
                raise self._refusal(summary, ledger)
        say(f"{self.name}: {summary}{self._assumption}")

    @contextmanager
    def charge(self, request: Request) -> Iterator[Callable[[int, int], None]]:
        """Charge the most that a call can cost before it is made, and yield a way to settle for the tokens billed.

        A call that is never settled, as in a killed run, leaves the highest charge standing.
        """
        if not self.paid:
            yield lambda input_tokens, output_tokens: None
            return
        charge = self._admit(request)
        try:
            yield partial(self._settle, charge)
        finally:
            with self._calls:
                self._in_flight -= 1
                self._calls.notify_all()

    def _admit(self, request: Request) -> str:
        with self._calls:
            while True:
                try:
                    charge = self._reserve(request)
                except UserError:
                    # Calls under way are charged at their worst, and may yet leave room.
                    if not self._in_flight:
                        raise
                    self._calls.wait()
                else:
                    self._in_flight += 1
                    return charge

    def _reserve(self, request: Request) -> str:
        # Some services bill for thinking beyond the cap on the answer.
        dollars = self.price(request.estimated_tokens, max(request.max_tokens or 0, self._most_written))
        with transaction(self.file, TABLE) as ledger:
            if self._spent(ledger) + dollars > self.cap:
                raise self._refusal(f"The next call could cost ${dollars:,.4f}.", ledger)
            ledger.execute("insert into charges values (?, ?, ?)", (charge := uuid4().hex, time.time(), dollars))
        return charge

    def _settle(self, charge: str, input_tokens: int, output_tokens: int) -> None:
        self._most_written = max(self._most_written, output_tokens)
        with transaction(self.file, TABLE) as ledger:
            ledger.execute("delete from charges where id = ?", (charge,))
            # The settled charges of a minute share a row, so the ledger stays short however many calls there are.
            ledger.execute(
                "insert into charges values (?, ?, ?) on conflict do update set dollars = dollars + excluded.dollars",
                (f"minute {time.time() // 60}", time.time(), self.price(input_tokens, output_tokens)),
            )
            ledger.execute("delete from charges where at < ?", (time.time() - DAY,))

    def _spent(self, ledger: Connection) -> float:
        return ledger.execute("select total(dollars) from charges where at > ?", (time.time() - DAY,)).fetchone()[0]

    @property
    def _assumption(self) -> str:
        if not self.assumed:
            return ""
        return " With no input_price and output_price set, ${:g} and ${:g} a million are assumed.".format(*self.prices)

    def _refusal(self, lead: str, ledger: Connection) -> UserError:
        return UserError(
            f"{self.name}: {lead}{self._assumption} The spending cap is ${self.cap:g} in 24 hours, and "
            f"${self._spent(ledger):,.4f} of it is spent. To go on, raise max_cost under [models.{self.name}]. "
            f"Finished answers are kept."
        )
