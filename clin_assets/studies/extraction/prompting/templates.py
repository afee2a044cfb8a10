"""Prompt templates: text with `{{note}}` where the note goes."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from clin_assets.ml.calls import Request

PROMPTS = Path(__file__).parent.with_name("prompts")
LISTS = {"diagnosis": "diagnoses", "procedure": "procedures", "medication": "medications"}
FIELD = re.compile(r"\{\{(\w+)\}\}")
NOTE = re.compile(r"\{\{\s*(?:note|text)\s*\}\}|\{(?:note|text)\}")


def object_of(**properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def phrases(most: int, length: int = 100) -> dict[str, Any]:
    """A list of short phrases. The limits bind only a local model, which may otherwise never stop."""
    phrase = {"type": "string", "pattern": rf'^[A-Za-z0-9][^"\\\n{{}}]{{1,{length}}}$'}
    return {"type": "array", "items": phrase, "maxItems": most}


FINDINGS = object_of(**dict.fromkeys(LISTS.values(), phrases(100)))


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


@dataclass(frozen=True)
class Template:
    """The paragraphs before the first one with a field are the instructions, and the rest is the question."""

    instructions: str
    question: str
    schema: dict[str, Any]

    @classmethod
    def parse(cls, text: str, schema: dict[str, Any] = FINDINGS) -> Self:
        text = NOTE.sub("{{note}}", text.replace("\r\n", "\n").strip())
        first = text.find("{{note}}") if schema is FINDINGS else text.find("{{")
        if first < 0:
            return cls.parse(text + "\n\nNote:\n{{note}}", schema)
        instructions = text[:first].rpartition("\n\n")[0]
        question = text[len(instructions) :].strip()
        if schema is FINDINGS and not all(f'"{name}"' in text for name in LISTS.values()):
            instructions = f"{instructions}\n{_read('format')}".strip()
        return cls(instructions, question, schema)

    @classmethod
    def named(cls, name: str, schema: dict[str, Any] = FINDINGS) -> Self:
        return cls.parse(_read(name), schema)

    @property
    def text(self) -> str:
        return f"{self.instructions}\n\n{self.question}"

    def request(self, note: str = "", examples: Iterable[tuple[str, str]] = (), **fields: str) -> Request:
        shots = [(self.filled(note=example), answer) for example, answer in examples]
        return Request.chat(self.filled(note=note, **fields), self.instructions, shots, self.schema)

    def filled(self, **fields: str) -> str:
        # In one pass, so that braces inside a note stay text.
        return FIELD.sub(lambda match: fields.get(match[1], match[0]), self.question)


def _read(name: str) -> str:
    return (PROMPTS / f"{name}.txt").read_text(encoding="utf-8").strip()
