"""Teaching a local language model its answers, with LoRA."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import pandas as pd
import torch

from clin_assets.core.errors import UserError
from clin_assets.core.files import fingerprint
from clin_assets.ml import resident
from clin_assets.ml.adapters import HISTORY, adapter_folder
from clin_assets.ml.calls import Message, Request, common_length
from clin_assets.ml.causal import CausalLM
from clin_assets.ml.hub import local_identity
from clin_assets.ml.llm import LLM, require_local
from clin_assets.ml.lora import Lora, attach, keep
from clin_assets.ml.training import Schedule, train

VERSION = 1
"""Raise this when a change here or in `training` gives other adapters."""


@dataclass(frozen=True)
class Example:
    ids: torch.Tensor
    answer_length: int
    """How many of the last tokens are the answer and its end token. Only they count in the loss."""


@dataclass(frozen=True, repr=False)
class Course:
    """Each request with the answer to teach, and how."""

    lessons: Sequence[tuple[Request, str]]
    lora: Lora
    schedule: Schedule
    rate: float = 3e-4
    max_length: int = 2048
    validation: Sequence[tuple[Request, str]] = ()

    def folder(self, llm: LLM) -> Path:
        """Where the adapter is, once `llm` has taken this course."""
        texts = [[(request.messages, answer) for request, answer in part] for part in (self.lessons, self.validation)]
        how = asdict(self.lora), asdict(self.schedule), self.rate, self.max_length, VERSION
        return adapter_folder(llm.cache, fingerprint(local_identity(llm.settings), texts, how))


def encode(lm: CausalLM, request: Request, answer: str, limit: int) -> Example:
    """A training example of at most `limit` tokens. The end of the last message gives way, never the answer."""
    prompt, target = lm.prompt_ids(request.messages), lm.answer_ids(answer)
    if (excess := len(prompt) + len(target) - limit) > 0:
        *earlier, (role, content) = request.messages
        # Keep what the chat format puts after the message, and the question's own last line if it is short.
        last_line = content[content.rfind("\n") :] if "\n" in content[-200:] else ""
        other = lm.prompt_ids([*earlier, Message(role, "\0" + last_line)])
        ending = common_length(prompt[::-1], other[::-1])
        kept = len(prompt) - ending - excess
        if kept <= common_length(prompt, other):
            raise UserError(f"A prompt's instructions and its answer leave no room for the note in {limit} tokens.")
        prompt = prompt[:kept] + prompt[len(prompt) - ending :]
    return Example(torch.tensor(prompt + target, dtype=torch.int32), len(target))


def answer_loss(lm: CausalLM, batch: Sequence[Example]) -> torch.Tensor:
    """Each example runs alone, so no padding can be taken for the end token, and logits cover the answer only."""
    losses = []
    for example in batch:
        ids, length = example.ids.to(lm.model.device, torch.long), example.answer_length
        logits = lm.model(input_ids=ids[None, :-1], use_cache=False, logits_to_keep=length).logits[0, -length:]
        losses.append(torch.nn.functional.cross_entropy(logits.float(), ids[-length:]))
    return torch.stack(losses).mean()


def tune(llm: LLM, course: Course) -> tuple[Path, pd.DataFrame]:
    """The adapter's folder, and its loss history. A course that was taken before loads no model."""
    require_local(llm.name, llm.settings, "LoRA")
    folder = course.folder(llm)
    if not folder.exists():
        with resident.to_tune(llm.settings) as lm:
            parameters = attach(lm, course.lora, course.schedule.seed)
            limit = min(course.max_length, lm.window)
            train(
                lm.model,
                [encode(lm, *lesson, limit) for lesson in course.lessons],
                lambda batch: answer_loss(lm, batch),
                [{"params": parameters, "lr": course.rate}],
                course.schedule,
                cache=llm.cache,
                key=folder.parent.name,
                validation=[encode(lm, *lesson, limit) for lesson in course.validation],
                dtype=lm.model.dtype,
                store=partial(keep, lm, folder),
            )
    return folder, pd.read_parquet(folder.with_name(HISTORY))
