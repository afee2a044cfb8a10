"""A local language model and its tokenizer, for generation, tuning and hidden states alike."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import transformers
from jinja2 import TemplateError

from clin_assets.core.errors import UserError
from clin_assets.core.models import ModelSettings
from clin_assets.ml import hardware
from clin_assets.ml.calls import Message, without_system
from clin_assets.ml.hub import loadable_folder, model_window

PLAIN_TURNS = {"system": "{}\n\n", "user": "{}\n\nAnswer:\n", "assistant": "{}\n\n"}
"""The chat format of a model that has none."""
OPEN_THOUGHT = re.compile(r"<think>\s*$")


def load_pretrained(loader: Any, name: str | Path, **options: Any) -> Any:
    """`loader.from_pretrained`, quietly and with no network call for a model that is already here."""
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    try:
        return loader.from_pretrained(loadable_folder(name), local_files_only=True, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        raise UserError(f"'{name}' cannot be loaded by {loader.__name__}: {str(error).splitlines()[0]}") from None


@dataclass
class CausalLM:
    model: Any
    tokenizer: Any
    window: int

    @classmethod
    def load(cls, settings: ModelSettings) -> Self:
        """Straight onto its device, in evaluation mode. `model.base_model` gives hidden states without logits."""
        device = hardware.chosen_device(settings.device)
        dtype = hardware.chosen_dtype(settings.precision, device)
        options: dict[str, Any] = {"dtype": dtype}
        if settings.four_bit:
            if not find_spec("bitsandbytes"):
                raise UserError("four_bit needs the package bitsandbytes: pip install 'clin-assets[four-bit]'")
            options["quantization_config"] = transformers.BitsAndBytesConfig(
                load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
            )
        if settings.four_bit or device.type != "cpu":
            options["device_map"] = "auto" if settings.device == "all" else {"": device}
        model = load_pretrained(transformers.AutoModelForCausalLM, settings.name, **options)
        tokenizer = load_pretrained(transformers.AutoTokenizer, settings.name)
        return cls(model.eval(), tokenizer, model_window(settings.name))

    @property
    def rescales_positions(self) -> bool:
        """Whether the longest text in a pass decides how every token is placed, as with Phi's long RoPE.

        Such a model can share neither a prefix nor a batch.
        """
        rope = getattr(self.model.config.get_text_config(), "rope_parameters", None) or {}
        return rope.get("rope_type") in ("longrope", "dynamic")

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
        # DeepSeek-R1's template opens a thought whatever `enable_thinking` says.
        if OPEN_THOUGHT.search(text):
            text += "\n</think>\n\n"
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
