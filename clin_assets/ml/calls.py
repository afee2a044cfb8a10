"""What goes to a language model, and what comes back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

Status = Literal["done", "partial", "refused", "failed"]

CHARACTERS_PER_TOKEN = 3
"""On the low side for clinical English, so that estimates of tokens lean high."""


class Message(NamedTuple):
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Request:
    messages: tuple[Message, ...]
    schema: dict[str, Any] | None = None
    """The JSON schema of the answer, an object. A server may ignore it, so the prompt should describe it too."""
    max_tokens: int | None = None
    """A cap on the answer, where it is lower than the model's own."""
    shared: int = 0
    """How many characters of the last message other requests begin with too. All earlier messages count as shared."""
    until: str = ""
    """A pattern of a few letters, past which nothing is read. A local model stops there, to save time."""

    @classmethod
    def chat(
        cls,
        question: str,
        system: str = "",
        examples: Iterable[tuple[str, str]] = (),
        schema: dict[str, Any] | None = None,
        max_tokens: int | None = None,
    ) -> Self:
        """Instructions, then each example as a question and its answer, then the question."""
        messages = [Message("system", system)] if system else []
        for asked, answered in examples:
            messages += [Message("user", asked), Message("assistant", answered)]
        return cls((*messages, Message("user", question)), schema, max_tokens)

    @property
    def text(self) -> str:
        return "\n\n".join(f"[{role}]\n{content}" for role, content in self.messages)

    @property
    def estimated_tokens(self) -> int:
        return sum(len(message.content.encode()) // CHARACTERS_PER_TOKEN + 5 for message in self.messages)


def common_length(one: Sequence[object], other: Sequence[object]) -> int:
    """How many letters or tokens two sequences begin with alike."""
    differences = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def without_system(messages: Sequence[Message]) -> tuple[Message, ...]:
    """For a model that has no system role: the instructions lead the first question."""
    if len(messages) < 2 or messages[0].role != "system":
        return tuple(messages)
    return (Message("user", f"{messages[0].content}\n\n{messages[1].content}"), *messages[2:])


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    """Dollars; not a number for a remote model with no price set."""
    seconds: float = 0.0
    """A server's latency, or the call's share of a local batch's time."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))


@dataclass(frozen=True)
class Reply:
    """One call as it ended, before it is read. This is what the cache holds."""

    finish: Literal["stop", "length", "filtered", "too_long", "rejected", "unavailable"]
    """`rejected` is a lasting error, and `unavailable` a passing one."""
    text: str = ""
    reason: str = ""
    """In our words: a server's own may quote the note."""
    usage: Usage = Usage()
    sent: dict[str, Any] = field(default_factory=dict)
    """The parameters that were really used, without the messages."""


Deliver = Callable[[int, Reply], None]
"""Takes each reply as soon as it is there, with the position of its request."""


@dataclass(frozen=True)
class Answer:
    status: Status
    reason: str = ""
    value: Any = None
    """The object that the schema describes, or without a schema the text. None when refused or failed."""
    usage: Usage = Usage()
    """What the call cost when it was first made, even if it now comes from the cache."""
    sent: dict[str, Any] = field(default_factory=dict)
    passing: bool = False
    """Whether it failed for a reason that may pass, so that the next run asks again."""


@dataclass(frozen=True)
class Part:
    """A stretch of a note, `text[start:end]`, and the model's answer for it."""

    start: int
    end: int
    answer: Answer


@dataclass(frozen=True)
class NoteAnswers:
    """The answers for one note, whose parts cover it from end to end."""

    parts: tuple[Part, ...]
    usage: Usage

    @property
    def values(self) -> list[Any]:
        """The answers of the parts that have one. None while a passing fault leaves the note to be asked again."""
        return [] if self.passing else [part.answer.value for part in self.parts if part.answer.value is not None]

    @property
    def status(self) -> Status:
        statuses = {part.answer.status for part in self.parts}
        if statuses <= {"done"}:
            return "done"
        if self.values:
            return "partial"
        return "refused" if statuses == {"refused"} else "failed"

    @property
    def reason(self) -> str:
        return "; ".join(dict.fromkeys(part.answer.reason for part in self.parts if part.answer.reason))

    @property
    def passing(self) -> bool:
        return any(part.answer.passing for part in self.parts)

    def summary(self) -> dict[str, Any]:
        """A row of a status table: `status`, `reason` and the usage."""
        return {"status": self.status, "reason": self.reason, **vars(self.usage)}
