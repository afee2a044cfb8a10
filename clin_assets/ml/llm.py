"""The one way to ask a language model anything."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

from filelock import FileLock

from clin_assets.core.errors import UserError
from clin_assets.core.files import fingerprint
from clin_assets.core.models import ModelSettings
from clin_assets.core.privacy import check_destination
from clin_assets.core.progress import bar
from clin_assets.ml.calls import Answer, Deliver, NoteAnswers, Part, Reply, Request, Usage, common_length
from clin_assets.ml.hub import local_identity, model_window
from clin_assets.ml.parsing import read_reply
from clin_assets.ml.spending import Budget, Estimate
from clin_assets.ml.store import KeyedStore

__all__ = ["LLM", "Answer", "NoteAnswers", "Request", "Usage"]

DECODER_VERSION = 2
"""Raise this when a change to `causal` or `grammar` gives a local model other answers."""
SHORTEST_PART = 200
SMALLEST_CAP = 64
BREAKS = [re.compile(pattern) for pattern in (r"\n\s*\n", r"[.!?]\s*\n", r"[.!?]\s+", r"\n", r"[,;]\s*", r"\s")]

Asker = Callable[[str], Request]


class Backend(Protocol):
    def run(self, requests: Sequence[Request], deliver: Deliver) -> None: ...


@dataclass(frozen=True)
class _Piece:
    note: int
    start: int
    end: int
    cap: int | None = None


class LLM:
    """A model of `[models.NAME]`, decoding greedily. Every reply is cached on disk as soon as it is there."""

    def __init__(
        self,
        name: str,
        settings: ModelSettings,
        cache: Path,
        *,
        restricted: bool = True,
        retry_failed: bool = False,
        adapter: Path | None = None,
        kept: Path | None = None,
    ) -> None:
        """`kept` is the folder of the answers and the spending ledger, by default `cache`."""
        for address in filter(None, (settings.base_url, settings.proxy)):
            approved = settings.approved_for_restricted
            check_destination(address, restricted=restricted, approved=approved, section=f"models.{name}")
        self.name = name
        self.settings = settings
        self.cache = cache
        self.restricted = restricted
        self.retry_failed = retry_failed
        self.adapter = adapter
        self.kept = kept or cache
        self._budget = Budget(name, settings, self.kept)
        self._store = KeyedStore(self.kept / "answers.sqlite")

    def with_adapter(self, folder: Path) -> "LLM":
        """The same local model with the LoRA adapter that is saved in `folder`."""
        require_local(self.name, self.settings, "A LoRA adapter")
        return LLM(self.name, self.settings, self.cache, adapter=folder, kept=self.kept)

    @cached_property
    def window(self) -> int | None:
        """The most tokens in a prompt and its answer together, where that is known."""
        own = None if self.settings.base_url else model_window(self.settings.name)
        return min(filter(None, (own, self.settings.context_window)), default=None)

    def complete(self, requests: Sequence[Request]) -> list[Answer]:
        """An answer to each request. One that does not fit the window fails: to read notes, use `read`."""
        replies = self._replies(requests)
        return [read_reply(reply, request.schema) for request, reply in zip(requests, replies, strict=True)]

    def read(self, texts: Sequence[str], request_for: Asker | Sequence[Asker]) -> list[NoteAnswers]:
        """Ask `request_for(text)` about each text, in as many parts as the model's window calls for.

        Give one function for all the texts, or one for each.
        """
        askers = [request_for] * len(texts) if callable(request_for) else request_for

        def request(note: int, text: str, cap: int | None) -> Request:
            asked = askers[note](text)
            shared = common_length(*(askers[note](mark).messages[-1].content for mark in "\0\1"))
            return replace(asked, shared=shared, max_tokens=cap or asked.max_tokens)

        parts: list[list[Part]] = [[] for _ in texts]
        usage = [Usage()] * len(texts)
        pieces = [_Piece(note, 0, len(text)) for note, text in enumerate(texts) if text.strip()]
        rounds, has_room = 0, True
        while pieces:
            requests = [request(it.note, texts[it.note][it.start : it.end], it.cap) for it in pieces]
            replies = self._replies(requests)
            rounds += 1
            if rounds == 2 and not self.window and any(reply.finish == "too_long" for reply in replies):
                # If the instructions and examples alone fill the server's window, splitting would only waste calls.
                probe = request(pieces[0].note, "None. " * 30, SMALLEST_CAP)
                has_room = self._replies([probe])[0].finish != "too_long"
            again: list[_Piece] = []
            for piece, asked, reply in zip(pieces, requests, replies, strict=True):
                usage[piece.note] += reply.usage
                if reply.finish == "too_long" and has_room and (smaller := _smaller(piece, texts[piece.note], reply)):
                    again += smaller
                else:
                    parts[piece.note].append(Part(piece.start, piece.end, read_reply(reply, asked.schema)))
            pieces = again
        return [
            NoteAnswers(tuple(sorted(found, key=lambda part: part.start)), used)
            for found, used in zip(parts, usage, strict=True)
        ]

    def estimate(self, requests: Sequence[Request]) -> Estimate:
        """What the requests that are not yet answered would cost. Nothing is sent."""
        return self._budget.estimate(list(self._look_up(requests)[2].values()))

    def _replies(self, requests: Sequence[Request]) -> list[Reply]:
        with self._turn():
            keys, replies, missing = self._look_up(requests)
            new_keys = list(missing)

            def deliver(position: int, reply: Reply) -> None:
                sent = reply.sent | {"context_window": self.settings.context_window}
                replies[new_keys[position]] = reply = replace(reply, sent=sent)
                if reply.finish != "unavailable":
                    self._store.put({new_keys[position]: json.dumps(asdict(reply)).encode()})
                shown.update()

            if missing:
                with bar(self.name, len(missing), "calls") as shown:
                    self._backend.run(list(missing.values()), deliver)
        return [replies[key] for key in keys]

    def _turn(self) -> AbstractContextManager[object]:
        """Two runs take turns at a paid model, so that they never both pay for one answer."""
        return FileLock(self._budget.file.with_suffix(".lock")) if self._budget.paid else nullcontext()

    def _look_up(self, requests: Sequence[Request]) -> tuple[list[str], dict[str, Reply], dict[str, Request]]:
        """Each request's key; the replies that the cache can give; and the requests that it cannot answer."""
        capped = [replace(request, max_tokens=self._cap(request)) for request in requests]
        keys = [self._key(request) for request in capped]
        asked = dict(zip(keys, capped, strict=True))
        stored = {key: self._decoded(value) for key, value in self._store.get(list(asked)).items()}
        replies = {key: reply for key, reply in stored.items() if self._stands(reply, asked[key])}
        return keys, replies, {key: request for key, request in asked.items() if key not in replies}

    def _key(self, request: Request) -> str:
        until = [request.until] if request.until and not self.settings.base_url else []
        # The schema goes in as text, since the order of its fields is the order in which the model answers.
        return fingerprint(self._identity, request.messages, json.dumps(request.schema), request.max_tokens, *until)

    def _decoded(self, stored: bytes) -> Reply:
        """A stored reply, at today's prices."""
        fields = json.loads(stored)
        usage = Usage(**fields["usage"])
        if self.settings.base_url and usage.input_tokens:
            usage = replace(usage, cost=self._budget.cost(usage.input_tokens, usage.output_tokens))
        return Reply(**fields | {"usage": usage})

    def _cap(self, request: Request) -> int:
        return min(filter(None, (request.max_tokens, self.settings.max_tokens, self.window and self.window // 4)))

    def _stands(self, reply: Reply, request: Request) -> bool:
        if reply.finish == "too_long":
            return reply.sent["context_window"] == self.settings.context_window
        if reply.finish == "rejected" and not reply.sent.get("set_up_checked"):
            return False
        asks_again = self.retry_failed and self.settings.base_url
        return not asks_again or read_reply(reply, request.schema).value is not None

    @cached_property
    def _identity(self) -> str:
        if self.settings.base_url:
            return fingerprint(self.settings.base_url.rstrip("/"), self.settings.name, self.settings.parameters)
        return fingerprint(local_identity(self.settings), self.adapter, DECODER_VERSION)

    @cached_property
    def _backend(self) -> Backend:
        if self.settings.base_url:
            from clin_assets.ml.server import Server

            return Server(self.name, self.settings, self._budget, self._store, self.restricted)
        from clin_assets.ml.local import LocalModel

        return LocalModel(self.settings, self.window or 0, self.adapter)


def require_local(name: str, settings: ModelSettings, purpose: str) -> None:
    if settings.base_url:
        raise UserError(f"{purpose} needs a model that runs in this process, and [models.{name}] is a server.")


def _smaller(piece: _Piece, text: str, reply: Reply) -> list[_Piece]:
    """Halve the text or the room kept for the answer, whichever takes more of the window. Empty if neither can be."""
    cap = reply.sent["cap"]
    if piece.end - piece.start > max(2 * cap, SHORTEST_PART):
        middle = _break_near_middle(text, piece.start, piece.end)
        return [replace(piece, end=middle), replace(piece, start=middle)]
    return [replace(piece, cap=max(cap // 2, SMALLEST_CAP))] if cap > SMALLEST_CAP else []


def _break_near_middle(text: str, start: int, end: int) -> int:
    """The widest kind of break in the middle third, so that a heading stays with its lines and a name in one piece."""
    third, middle = (end - start) // 3, (start + end) // 2
    for pattern in BREAKS:
        if breaks := [match.end() for match in pattern.finditer(text, start + third, end - third)]:
            return min(breaks, key=lambda position: abs(position - middle))
    return middle
