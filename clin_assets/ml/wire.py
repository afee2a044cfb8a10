"""The HTTP client of a model's server, and the reading of a chat completion."""

import logging
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai

from clin_assets.core.models import ModelSettings
from clin_assets.core.privacy import is_loopback
from clin_assets.ml.calls import CHARACTERS_PER_TOKEN

CONNECT_TIMEOUT = 10.0


def client(settings: ModelSettings, key: str, restricted: bool) -> openai.OpenAI:
    url = urlsplit(settings.base_url or "")
    logging.getLogger("openai").setLevel(logging.WARNING)
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=settings.concurrency)
    # A client that is given its transport takes no proxy from the environment.
    direct = restricted or is_loopback(url.geturl()) or settings.proxy
    transport = httpx2.HTTPTransport(proxy=settings.proxy, limits=limits) if direct else None
    # A token of Microsoft Entra, which is a JWT, goes to Azure as a bearer token.
    hooks = [_key_in_azures_header] if settings.is_azure_deployment and not key.startswith("eyJ") else []
    return openai.OpenAI(
        base_url=url._replace(query="").geturl(),
        default_query=dict(parse_qsl(url.query)),
        api_key=key,
        max_retries=0,
        timeout=httpx2.Timeout(settings.timeout, connect=CONNECT_TIMEOUT),
        http_client=httpx2.Client(
            transport=transport, limits=limits, follow_redirects=False, event_hooks={"request": hooks}
        ),
    )


def _key_in_azures_header(request: httpx2.Request) -> None:
    request.headers["api-key"] = request.headers.pop("authorization").removeprefix("Bearer ")


@dataclass(frozen=True, repr=False)
class Completion:
    text: str
    finish: str | None
    refused: bool
    tokens_read: int
    """Zero if the server does not say."""
    tokens_written: int
    """All that is billed as output, reasoning included."""
    tokens_shown: int
    """Those of `text`."""

    @classmethod
    def of(cls, payload: Any) -> Self:
        choice, counts = payload["choices"][0], payload.get("usage") or {}
        message, finish = choice.get("message") or {}, choice.get("finish_reason")
        content = message.get("content") or ""
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        read = int(counts.get("prompt_tokens") or 0)
        # With no count, guess low: a guess must not make a whole answer look as if it had passed its cap.
        written = int(counts.get("completion_tokens") or len(text) // (2 * CHARACTERS_PER_TOKEN))
        reasoning = int((counts.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0)
        # Gemini counts its thinking in the total alone.
        unlisted = max(0, int(counts.get("total_tokens") or 0) - read - written) if read else 0
        shown = written if unlisted else written - reasoning
        return cls(
            text, finish, finish == "content_filter" or bool(message.get("refusal")), read, written + unlisted, shown
        )
