"""A local language model and its tokenizer, for generation, tuning and hidden states alike."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch
import transformers
from jinja2 import TemplateError

from clin_assets.core.errors import UserError
from clin_assets.ml.calls import Message, without_system
from clin_assets.ml.hub import model_folder, model_window

PLAIN_TURNS = {"system": "{}\n\n", "user": "{}\n\nAnswer:\n", "assistant": "{}\n\n"}
"""The chat format of a model that has none."""


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fast_dtype() -> torch.dtype:
    """bfloat16 where the hardware has it. Elsewhere it is emulated, and slower than float32."""
    if torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def load_pretrained(loader: Any, name: str | Path, **options: Any) -> Any:
    """`loader.from_pretrained`, quietly and with no network call for a model that is already here."""
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    try:
        return loader.from_pretrained(model_folder(name), local_files_only=True, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        raise UserError(f"'{name}' cannot be loaded by {loader.__name__}: {str(error).splitlines()[0]}") from None


@dataclass
class CausalLM:
    model: Any
    tokenizer: Any
    window: int

    @classmethod
    def load(cls, name: str | Path, dtype: torch.dtype | None = None) -> Self:
        """On the GPU if there is one, in evaluation mode. `model.base_model` gives hidden states without logits."""
        model = load_pretrained(transformers.AutoModelForCausalLM, name, dtype=dtype or fast_dtype())
        return cls(
            model.to(best_device()).eval(), load_pretrained(transformers.AutoTokenizer, name), model_window(name)
        )

    @cached_property
    def end_tokens(self) -> list[int]:
        """The tokens that end an answer. The first is the one that tuning teaches."""
        listed = self.model.generation_config.eos_token_id
        tokens = [self.tokenizer.eos_token_id, *(listed if isinstance(listed, list) else [listed])]
        return [token for token in dict.fromkeys(tokens) if token is not None]

    def prompt_ids(self, messages: Sequence[Message]) -> list[int]:
        """The tokens of a conversation, up to where the model's answer starts."""
        safe = [Message(role, self._defused(content)) for role, content in messages]
        if not self.tokenizer.chat_template:
            return self.tokenizer.encode("".join(PLAIN_TURNS[role].format(content) for role, content in safe))
        try:
            text = self._rendered(safe)
        except TemplateError:
            text = self._rendered(without_system(safe))
        return self.tokenizer.encode(text, add_special_tokens=False)

    def answer_ids(self, answer: str) -> list[int]:
        return [*self.tokenizer.encode(self._defused(answer), add_special_tokens=False), self.end_tokens[0]]

    def _rendered(self, messages: Sequence[Message]) -> str:
        # Some templates print today's date, which would change the answers from day to day.
        return self.tokenizer.apply_chat_template(
            [message._asdict() for message in messages],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
            date_string="1 Jan 2025",
        )

    def _defused(self, text: str) -> str:
        """A control token that is spelled out in a note stays text."""
        return self._control_tokens.sub(lambda match: f"{match[0][0]} {match[0][1:]}", text)

    @cached_property
    def _control_tokens(self) -> re.Pattern[str]:
        added = self.tokenizer.added_tokens_decoder.values()
        return re.compile("|".join(re.escape(token.content) for token in added if token.special) or r"(?!)")
