"""Whether a server read a whole prompt.

Ollama drops the oldest messages of a prompt that overflows its window, or cuts a lone one short, and says nothing. Its
count of tokens cannot show that, as we do not know its tokenizer. But words added to the oldest message change the
count if that message was read, and leave it the same if it was dropped or the prompt stops at the window.
"""

import math
import threading
from collections.abc import Callable
from dataclasses import replace

from clin_assets.ml.calls import CHARACTERS_PER_TOKEN, Request

SMALLEST_WINDOW = 2048
"""No server's default window is smaller, so a shorter prompt is checked only if its count is implausible."""
MOST_LETTERS_PER_TOKEN = 6
LEAST_COUNT = 256
FILLER, FEW_WORDS = " the", 8
"""One token in every tokenizer, and enough of them to show in any count."""

Count = Callable[[Request], int | None]
"""Sends a request and gives the tokens that the server counted in it, or None if it refused it as too long."""


class TruncationCheck:
    def __init__(self, count: Count, commercial: bool) -> None:
        """A commercial service refuses a long prompt, so it is paid for a check only if a count is implausible."""
        self._count = count
        self._whole_up_to: float = math.inf if commercial else SMALLEST_WINDOW
        self._cuts = False
        self._counts_mean_nothing = False
        self._first_check = threading.Lock()

    def was_cut(self, request: Request, tokens_read: int) -> bool:
        with self._first_check:
            if not self._in_doubt(request, tokens_read):
                return False
            if not self._cuts and not self._finds_a_limit(request, tokens_read):
                return False
        if self._count(_padded(request, FEW_WORDS)) == tokens_read:
            return True
        self._whole_up_to = max(self._whole_up_to, tokens_read)
        return False

    def _in_doubt(self, request: Request, tokens_read: int) -> bool:
        too_few_for_the_question = tokens_read < min(LEAST_COUNT, _fewest_tokens(request.messages[-1].content))
        if self._counts_mean_nothing or too_few_for_the_question or not tokens_read:
            return False
        return _most_tokens(request) > self._whole_up_to or tokens_read < _fewest_tokens(request.text) - LEAST_COUNT

    def _finds_a_limit(self, request: Request, tokens_read: int) -> bool:
        """Try a prompt twice as long. A server that reads it all needs no check for any prompt of this size."""
        added = request.estimated_tokens
        doubled = self._count(_padded(request, added))
        if doubled is None:
            self._whole_up_to = math.inf
        elif doubled >= tokens_read + added / 2:
            self._whole_up_to = max(self._whole_up_to, doubled)
        elif self._count(Request.chat("Hello.", max_tokens=1)) == tokens_read:
            self._counts_mean_nothing = True
        else:
            self._cuts, self._whole_up_to = True, min(self._whole_up_to, SMALLEST_WINDOW)
        return self._cuts


def _padded(request: Request, words: int) -> Request:
    """The request with more words in its oldest message but the instructions, and room for one token of answer."""
    messages = list(request.messages)
    oldest = next(place for place, message in enumerate(messages) if message.role != "system")
    messages[oldest] = messages[oldest]._replace(content=messages[oldest].content + FILLER * words)
    return replace(request, messages=tuple(messages), max_tokens=1)


def _most_tokens(request: Request) -> float:
    """Many tokenizers spend a token on each digit."""
    digits = sum(map(str.isdigit, request.text))
    return request.estimated_tokens + digits * (1 - 1 / CHARACTERS_PER_TOKEN)


def _fewest_tokens(text: str) -> float:
    """A rule of dashes or spaces may be a single token, so only letters and digits count."""
    return sum(map(str.isalnum, text)) / MOST_LETTERS_PER_TOKEN
