"""A model behind an OpenAI-compatible server."""

import json
import math
import os
import random
import threading
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai

from clin_assets.core.errors import UserError
from clin_assets.core.files import fingerprint
from clin_assets.core.models import CAP_FIELDS, ModelSettings
from clin_assets.core.privacy import is_loopback
from clin_assets.core.progress import say
from clin_assets.ml import dialect, faults, wire
from clin_assets.ml.calls import Deliver, Reply, Request, Usage
from clin_assets.ml.crowd import Crowd
from clin_assets.ml.faults import Fault
from clin_assets.ml.spending import Budget
from clin_assets.ml.store import KeyedStore
from clin_assets.ml.truncation import TruncationCheck
from clin_assets.ml.wire import Completion

FIRST_WAIT, LONGEST_WAIT, LONGEST_RETRY_AFTER = 0.5, 30.0, 600.0
MOST_FAILURES_IN_A_ROW = 64

FILTERED = "the server's content filter refused it"
TOO_LONG = "the prompt does not fit the model's window: use fewer examples, or a larger window and set context_window"


class _Passing(Exception):
    """A fault that another try may not meet."""

    def __init__(self, reason: str, status: int = 0, retry_after: float = 0.0) -> None:
        self.reason = reason
        self.status = status
        self.retry_after = retry_after


class Server:
    def __init__(self, name: str, settings: ModelSettings, budget: Budget, store: KeyedStore, restricted: bool) -> None:
        self.name = name
        self.settings = settings
        self.budget = budget
        self.store = store
        self.url = urlsplit(settings.base_url or "")
        self.loopback = is_loopback(settings.base_url or "")
        key = os.environ.get(settings.api_key_env, "").strip() if settings.api_key_env else "none"
        if not (key and key.isascii() and key.isprintable()):
            raise self._fatal("the environment variable that api_key_env names is not set, or does not hold a key.")
        self.client = wire.client(settings, key, restricted)
        self._quirks_key = fingerprint("quirks", settings.base_url, settings.name)
        self._known = set(json.loads(store.get([self._quirks_key]).get(self._quirks_key, b"[]")))
        self._quirks = set(self._known)
        self._takes_formats: bool | None = None
        self._crowd = Crowd(settings.concurrency)
        self._truncation = TruncationCheck(self._count, commercial=bool(settings.input_price))
        self._stopped = threading.Event()
        self._answered = self._failures_in_a_row = 0
        self._last_sent = math.inf
        self._quiet_until = 0.0

    def run(self, requests: Sequence[Request], deliver: Deliver) -> None:
        if self.budget.paid and (fitting := [request for request in requests if self._fits(request)]):
            self.budget.approve(fitting)
        self._stopped.clear()
        self._failures_in_a_row = 0
        waiting = iter(range(len(requests)))

        def work() -> None:
            for position in waiting:
                if self._stopped.is_set():
                    return
                request = requests[position]
                reply = self._ask(request) if self._fits(request) else Reply("too_long", reason=TOO_LONG)
                deliver(position, replace(reply, sent=reply.sent | {"cap": request.max_tokens}))

        with ThreadPoolExecutor(self.settings.concurrency) as pool:
            try:
                workers = [pool.submit(work)]
                # A refusal comes back fast, so a head start lets one call meet a wrong key or field for all.
                head_start = 0.05 if self.loopback else 1.0
                while not (self._answered or workers[0].done()) and time.monotonic() - self._last_sent < head_start:
                    wait(workers, timeout=0.01)
                if not workers[0].done():
                    workers += [pool.submit(work) for _ in range(min(self.settings.concurrency, len(requests)) - 1)]
                for worker in wait(workers, return_when=FIRST_EXCEPTION).done:
                    worker.result()
            finally:
                self._stopped.set()

    def _fits(self, request: Request) -> bool:
        return request.estimated_tokens + (request.max_tokens or 0) <= (self.settings.context_window or math.inf)

    def _ask(self, request: Request) -> Reply:
        tries, fault = 0, _Passing("the run was stopped")
        while not self._stopped.wait(self._quiet_until - time.monotonic()):
            answered = self._answered
            # Some servers answer a bare 500 to a JSON schema. Until one has been taken, the last try goes without.
            doubts_format = fault.status == 500 and tries == self.settings.retries and self._takes_formats is None
            try:
                return self._negotiate(request, with_format=not doubts_format and self._takes_formats is not False)
            except _Passing as met:
                fault = met
                self._quiet_until = max(self._quiet_until, time.monotonic() + fault.retry_after)
            if tries >= self.settings.retries:
                self._failures_in_a_row += 1
                if self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW:
                    raise self._fatal(f"{self._failures_in_a_row} calls in a row failed: {fault.reason}. Try later.")
                break
            self._stopped.wait(min(FIRST_WAIT * 2**tries, LONGEST_WAIT) * random.uniform(0.5, 1))
            # A rate limit under which other calls get through is a queue, and costs no try.
            if fault.status != 429 or self._answered == answered:
                tries += 1
        return Reply("unavailable", reason=fault.reason)

    def _negotiate(self, request: Request, with_format: bool) -> Reply:
        """Send the request, leaving out one more thing each time that the server refuses it."""
        guesses: set[str] = set()
        asked = request if with_format else replace(request, schema=None)
        while True:
            quirks = set(self._quirks)
            body = dialect.request_body(asked, self.settings, quirks)
            if not body.keys() & set(CAP_FIELDS):
                raise self._fatal("the server takes no cap on an answer's length, so a call could cost anything.")
            outcome, usage = self._send(asked, body)
            if isinstance(outcome, Completion):
                if request.schema and self._takes_formats is None:
                    self._takes_formats = with_format
                reply = self._reply(asked, outcome, usage)
                self._remember(quirks | self._quirks & {dialect.IGNORES_CAP})
                return replace(reply, sent=dialect.describe(body))
            if explained := _explained(outcome, usage):
                return replace(explained, sent=dialect.describe(body))
            if (part := dialect.refused_part(outcome.words, body)) and part not in quirks:
                guesses.add(part)
                self._quirks.add(part)
                continue
            self._quirks -= guesses - self._known
            self._check_set_up(asked, outcome)
            sent = dialect.describe(body) | {"set_up_checked": True}
            return Reply("rejected", reason=f"the server answered HTTP {outcome.status}", sent=sent)

    def _check_set_up(self, request: Request, fault: Fault) -> None:
        """Stop the run, unless an error that we do not know is this note's own: another request must get through."""
        if not self._answered and fault.says(faults.NO_MODEL):
            raise self._fatal(f"the server does not serve '{self.settings.name}'. Check name.")
        if fault.status == 500:
            raise _Passing("the server answered HTTP 500", fault.status)
        plain = Request.chat("Say OK, in JSON.", "Be brief.", schema=request.schema, max_tokens=request.max_tokens)
        outcome, usage = self._send(plain, dialect.request_body(plain, self.settings, self._quirks))
        if isinstance(outcome, Fault) and not _explained(outcome, usage):
            raise self._fatal(
                f"the server answers HTTP {outcome.status} even to a request with no note in it. Check name, "
                "parameters and the account, and read the server's log. Nothing was cached as failed."
            )

    def _count(self, request: Request) -> int | None:
        outcome, _ = self._send(request, dialect.request_body(request, self.settings, self._quirks))
        return outcome.tokens_read if isinstance(outcome, Completion) else None

    def _remember(self, quirks: set[str]) -> None:
        if new := quirks - self._known:
            say(f"{self.name}: the server does not honour {', '.join(sorted(new))}. Calls are adapted from now on.")
            self._known |= quirks
            self.store.put({self._quirks_key: json.dumps(sorted(self._known)).encode()})

    def _send(self, request: Request, body: dict[str, Any]) -> tuple[Completion | Fault, Usage]:
        """A completion or a lasting fault, and what was billed. A call that was crowded out is made again."""
        while True:
            with self._crowd.place() as limit:
                outcome, usage = self._call(request, body)
            if isinstance(outcome, Completion):
                return outcome, usage
            if outcome.advice:
                raise self._fatal(f"{outcome.advice} (HTTP {outcome.status})")
            if outcome.retry_after > LONGEST_RETRY_AFTER:
                raise self._fatal(f"the server asks for a pause of {outcome.retry_after / 60:.0f} minutes. Run then.")
            if outcome.passing:
                raise _Passing(f"the server answered HTTP {outcome.status}", outcome.status, outcome.retry_after)
            if limit == 1 or not outcome.says(faults.WINDOW_FULL):
                return outcome, usage
            self._crowd.thin(limit)

    def _call(self, request: Request, body: dict[str, Any]) -> tuple[Completion | Fault, Usage]:
        """One HTTP call. Where its bill cannot be known, as after a time-out, the highest charge stands."""
        with self.budget.charge(request) as settle:
            started = self._last_sent = time.monotonic()
            outcome = self._post(request, body)
            if isinstance(outcome, Completion):
                read, written = outcome.tokens_read or request.estimated_tokens, outcome.tokens_written
                self._answered, self._failures_in_a_row = self._answered + 1, 0
            elif outcome and outcome.says(faults.ALL_REASONING):
                read, written = request.estimated_tokens, request.max_tokens or 0
            else:
                read = written = 0
            settle(read, written)
        if outcome is None and self._answered:
            raise _Passing("the server could not be reached")
        if outcome is None:
            raise self._fatal("cannot connect. Check base_url and proxy, and that the server is running.")
        return outcome, Usage(read, written, self.budget.cost(read, written), time.monotonic() - started)

    def _post(self, request: Request, body: dict[str, Any]) -> Completion | Fault | None:
        """None if no connection was made."""
        try:
            response = self.client.post("/chat/completions", body=body, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            return Fault.of(error.response, request)
        except openai.APIConnectionError as error:
            if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                return None
            timed_out = isinstance(error, openai.APITimeoutError)
            raise _Passing("the call timed out" if timed_out else "the connection broke") from None
        try:
            return Completion.of(response.json())
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise _Passing("the server's reply was not a chat completion") from None

    def _reply(self, request: Request, completion: Completion, usage: Usage) -> Reply:
        text, cap = completion.text, request.max_tokens or completion.tokens_written
        if completion.refused:
            return Reply("filtered", reason=FILTERED, usage=usage)
        if completion.finish in ("error", "abort"):
            raise _Passing("the server gave up on the answer")
        if self._truncation.was_cut(request, completion.tokens_read):
            reason = f"the server read only {completion.tokens_read:,} tokens of the prompt: enlarge its window"
            return Reply("too_long", reason=reason, usage=usage)
        if completion.tokens_shown > cap + 1:
            self._quirks.add(dialect.IGNORES_CAP)
            return Reply("length", text[: len(text) * cap // completion.tokens_shown], usage=usage)
        cut = completion.finish == "length" or (not text and completion.tokens_written >= cap)
        return Reply("length" if cut else "stop", text, usage=usage)

    def _fatal(self, problem: str) -> UserError:
        return UserError(f"[models.{self.name}] at {self.url.scheme}://{self.url.netloc}: {problem}")


def _explained(fault: Fault, usage: Usage) -> Reply | None:
    """The reply that an error stands for, if it is one that a single request can cause."""
    if fault.says(faults.ALL_REASONING):
        return Reply("length", usage=usage)
    if fault.says(faults.FILTERED):
        return Reply("filtered", reason=FILTERED)
    if fault.status == 413 or fault.says(f"{faults.TOO_LONG}|{faults.WINDOW_FULL}"):
        return Reply("too_long", reason=TOO_LONG)
    return None
