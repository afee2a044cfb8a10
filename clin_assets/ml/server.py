"""A model behind an OpenAI-compatible server."""

import json
import logging
import math
import os
import random
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai

from clin_assets.core.errors import UserError
from clin_assets.core.files import fingerprint
from clin_assets.core.models import CAP_FIELDS, ModelSettings
from clin_assets.core.privacy import is_loopback
from clin_assets.core.progress import say
from clin_assets.ml import dialect
from clin_assets.ml.calls import CHARACTERS_PER_TOKEN, Deliver, Reply, Request, Usage
from clin_assets.ml.spending import Budget
from clin_assets.ml.store import Store

FIRST_WAIT, LONGEST_WAIT, LONGEST_RETRY_AFTER = 0.5, 30.0, 600.0
CONNECT_TIMEOUT = 10.0
MOST_FAILURES_IN_A_ROW = 64

FILTERED = "the server's content filter refused it"
TOO_LONG = "the prompt does not fit the model's window: use fewer examples, or a larger window and set context_window"


class _Passing(Exception):
    """A fault that another try may not meet."""

    def __init__(self, reason: str, retry_after: float = 0.0) -> None:
        self.reason = reason
        self.retry_after = retry_after


class Server:
    def __init__(self, name: str, settings: ModelSettings, budget: Budget, store: Store, restricted: bool) -> None:
        self.name = name
        self.settings = settings
        self.budget = budget
        self.store = store
        self.url = urlsplit(settings.base_url or "")
        self.loopback = is_loopback(settings.base_url or "")
        self.client = self._client(restricted)
        self._quirks_key = fingerprint("quirks", settings.base_url, settings.name)
        self._known = set(json.loads(store.get([self._quirks_key]).get(self._quirks_key, b"[]")))
        self._quirks = set(self._known)
        self._stopped = threading.Event()
        self._calls = threading.Condition()
        self._in_flight = self._answered = self._failures_in_a_row = 0
        self._last_sent = math.inf
        self._quiet_until = 0.0

    def _client(self, restricted: bool) -> openai.OpenAI:
        variable = self.settings.api_key_env
        key = os.environ.get(variable, "").strip() if variable else "none"
        if not (key and key.isascii() and key.isprintable()):
            raise self._fatal("the environment variable that api_key_env names is not set, or does not hold a key.")
        logging.getLogger("openai").setLevel(logging.WARNING)
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=self.settings.concurrency)
        # A client that is given its transport takes no proxy from the environment.
        direct = restricted or self.loopback or self.settings.proxy
        transport = httpx2.HTTPTransport(proxy=self.settings.proxy, limits=limits) if direct else None
        return openai.OpenAI(
            base_url=self.url._replace(query="").geturl(),
            default_query=dict(parse_qsl(self.url.query)),
            api_key=key,
            max_retries=0,
            timeout=httpx2.Timeout(self.settings.timeout, connect=CONNECT_TIMEOUT),
            http_client=httpx2.Client(transport=transport, limits=limits, follow_redirects=False),
        )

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
        tries, reason = 0, "the run was stopped"
        while not self._stopped.wait(self._quiet_until - time.monotonic()):
            answered = self._answered
            try:
                return self._negotiate(request)
            except _Passing as fault:
                reason = fault.reason
                self._quiet_until = max(self._quiet_until, time.monotonic() + fault.retry_after)
            if tries >= self.settings.retries:
                self._failures_in_a_row += 1
                if self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW:
                    raise self._fatal(f"{self._failures_in_a_row} calls in a row failed: {reason}. Try again later.")
                break
            self._stopped.wait(min(FIRST_WAIT * 2**tries, LONGEST_WAIT) * random.uniform(0.5, 1))
            # A rate limit under which other calls get through is a queue, and costs no try.
            tries += "429" not in reason or self._answered == answered
        return Reply("unavailable", reason=reason)

    def _negotiate(self, request: Request) -> Reply:
        """Send the request, leaving out one more thing each time that the server refuses it."""
        guesses: set[str] = set()
        while True:
            quirks = set(self._quirks)
            body = dialect.request_body(request, self.settings, quirks)
            if not body.keys() & set(CAP_FIELDS):
                raise self._fatal("the server takes no cap on an answer's length, so a call could cost anything.")
            outcome = self._send(request, body)
            if isinstance(outcome, Reply):
                self._remember(quirks | self._quirks & {dialect.IGNORES_CAP})
                return replace(outcome, sent=dialect.describe(body))
            status, words = outcome
            if dialect.FILTERED.search(words):
                return Reply("filtered", reason=FILTERED, sent=dialect.describe(body))
            if status == 413 or dialect.TOO_LONG.search(words):
                return Reply("too_long", reason=TOO_LONG, sent=dialect.describe(body))
            if (part := dialect.refused_part(words, body)) and part not in quirks:
                guesses.add(part)
                self._quirks.add(part)
                continue
            self._quirks -= guesses - self._known
            if not self._answered and dialect.NO_MODEL.search(words):
                raise self._fatal(f"the server does not serve '{self.settings.name}'. Check name.")
            return Reply("rejected", reason=f"the server answered HTTP {status}", sent=dialect.describe(body))

    def _remember(self, quirks: set[str]) -> None:
        if new := quirks - self._known:
            say(f"{self.name}: the server does not honour {', '.join(sorted(new))}. Calls are adapted from now on.")
            self._known |= quirks
            self.store.put({self._quirks_key: json.dumps(sorted(self._known)).encode()})

    def _send(self, request: Request, body: dict[str, Any]) -> Reply | tuple[int, str]:
        """One paid-for HTTP call: its reply, or the status and words of a complaint about the request."""
        charge = self._reserve(request)
        billed: Usage | None = Usage()
        started = self._last_sent = time.monotonic()
        try:
            response = self.client.post("/chat/completions", body=body, cast_to=httpx2.Response)
            billed = None
            reply = self._reply(request, response, time.monotonic() - started)
            billed = reply.usage
            self._answered, self._failures_in_a_row = self._answered + 1, 0
            return reply
        except openai.APIStatusError as error:
            failure = error.response
        except openai.APIConnectionError as error:
            if not isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                billed = None
                timed_out = isinstance(error, openai.APITimeoutError)
                raise _Passing("the call timed out" if timed_out else "the connection broke") from None
            if self._answered:
                raise _Passing("the server could not be reached") from None
            raise self._fatal("cannot connect. Check base_url and proxy, and that the server is running.") from None
        finally:
            self._release(charge, billed)
        return self._complaint(request, failure)

    def _complaint(self, request: Request, response: httpx2.Response) -> tuple[int, str]:
        status, words = response.status_code, dialect.complaint(response.text[:1_000_000], request)
        if status < 400:
            raise self._fatal(f"the server redirects (HTTP {status}), and notes never follow. Give its final address.")
        if status in (401, 407) or (status == 403 and not dialect.FILTERED.search(words)):
            raise self._fatal(f"the server refused the key (HTTP {status}). Check api_key_env and what it holds.")
        if status in (404, 405):
            raise self._fatal(f"HTTP {status}. Check that base_url ends as /v1 does, and the model's name.")
        if status == 402 or "insufficient_quota" in words:
            raise self._fatal(f"the account has no credit left (HTTP {status}).")
        if status in (408, 409, 429) or status >= 500:
            if (retry_after := _retry_after(response.headers)) > LONGEST_RETRY_AFTER:
                raise self._fatal(f"the server asks for a pause of {retry_after / 60:.0f} minutes. Run again then.")
            raise _Passing(f"the server answered HTTP {status}", retry_after)
        return status, words

    def _reply(self, request: Request, response: httpx2.Response, seconds: float) -> Reply:
        try:
            payload = response.json()
            choice, counts = payload["choices"][0], payload.get("usage") or {}
            message, finish = choice.get("message") or {}, choice.get("finish_reason")
            content = message.get("content") or ""
            text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
            read = int(counts.get("prompt_tokens") or 0)
            written = int(counts.get("completion_tokens") or len(text) // (2 * CHARACTERS_PER_TOKEN))
            reasoning = int((counts.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise _Passing("the server's reply was not a chat completion") from None
        tokens = read or request.estimated_tokens
        usage = Usage(tokens, written, self.budget.cost(tokens, written), seconds)
        if finish == "content_filter" or message.get("refusal"):
            return Reply("filtered", reason=FILTERED, usage=usage)
        if dialect.was_truncated(request, read):
            reason = f"the server read only {read:,} tokens of the prompt: enlarge its window, and set context_window"
            return Reply("too_long", reason=reason, usage=usage)
        cap = request.max_tokens or written
        if written - reasoning > cap + 1:
            self._quirks.add(dialect.IGNORES_CAP)
            return Reply("length", text[: len(text) * cap // (written - reasoning)], usage=usage)
        if finish in ("error", "abort"):
            raise _Passing("the server gave up on the answer")
        return Reply("length" if finish == "length" or (not text and written >= cap) else "stop", text, usage=usage)

    def _reserve(self, request: Request) -> str | None:
        with self._calls:
            while self.budget.paid:
                try:
                    charge = self.budget.reserve(request)
                except UserError:
                    # Calls under way are charged at their worst, and may yet leave room.
                    if not self._in_flight:
                        raise
                    self._calls.wait()
                else:
                    self._in_flight += 1
                    return charge
        return None

    def _release(self, charge: str | None, billed: Usage | None) -> None:
        """With `billed` unknown, as after a time-out, the highest charge stands."""
        if charge:
            with self._calls:
                self._in_flight -= 1
                self._calls.notify_all()
                if billed:
                    self.budget.settle(charge, billed.input_tokens, billed.output_tokens)

    def _fatal(self, problem: str) -> UserError:
        return UserError(f"[models.{self.name}] at {self.url.scheme}://{self.url.netloc}: {problem}")


def _retry_after(headers: Mapping[str, str]) -> float:
    """Seconds to wait, from a count of milliseconds or seconds, or from a date."""
    for read in (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    ):
        with suppress(KeyError, ValueError):
            return max(0.0, read())
    return 0.0
