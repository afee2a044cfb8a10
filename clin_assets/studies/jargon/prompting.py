"""The paper's prompts: general or structured, with no examples or two, for the top 3, 5 or 10."""

import json
from dataclasses import replace
from functools import cached_property
from itertools import groupby, zip_longest
from pathlib import Path
from typing import Annotated, ClassVar, Literal, TypeVar

import pandas as pd
from pydantic import Field, PositiveInt

from clin_assets.clinical.sentences import find_sentences
from clin_assets.clinical.wordlists import BUILT_IN
from clin_assets.core.errors import UserError
from clin_assets.core.files import fingerprint, write_text
from clin_assets.core.section import Section
from clin_assets.ml.calls import CHARACTERS_PER_TOKEN, NoteAnswers, Request
from clin_assets.ml.llm import LLM
from clin_assets.studies.data import USAGE, Data, Predictions
from clin_assets.studies.jargon.lists import read_list, write_list
from clin_assets.studies.jargon.terms import Term, first_groups, locate, placed, term_rows, terms_by, words
from clin_assets.studies.method import Method
from clin_assets.studies.work import Rehearsal

PROMPTS = {file.stem: file.read_text(encoding="utf-8") for file in Path(__file__).with_name("prompts").glob("*.txt")}
NO_LIST = "the answer is not a list of terms"

T = TypeVar("T")
FromGrid = Annotated[T, Field(json_schema_extra={"grid": True})]
"""An option that the grid sets for each cell, and that `[jargon.options]` may not."""


class PromptOptions(Section):
    prompt: FromGrid[str] = "structured"
    """The prompt's name."""
    template: FromGrid[str] = PROMPTS["structured"]
    """Its text. `{{top}}` stands for the number asked for, and `{{note}}` for the note, which otherwise comes last."""
    top: FromGrid[PositiveInt] = 5
    """How many rank groups to ask for."""
    shots: FromGrid[Literal[0, 2]] = 0
    """How many training notes to show as examples."""


def ask(template: str, top: int, text: str, examples: list[tuple[str, str]]) -> Request:
    instructions, _, closing = template.replace("{{top}}", str(top)).partition("{{note}}")
    shown = [(note + closing.rstrip(), answer) for note, answer in examples]
    # A small model seldom stops by itself, and groups past the number asked for are never read.
    return replace(Request.chat(text + closing.rstrip(), instructions.strip(), shown), until=rf"\n{top + 1}[.)]\s")


class ZeroShot(Method):
    Options: ClassVar[type[Section]] = PromptOptions
    uses_model = True
    works_untrained = True
    refits = False
    examples: list[tuple[str, str]] = []
    """Each example's note and answer."""

    @cached_property
    def llm(self) -> LLM:
        return self.context.llm(str(self.cell.model))

    def fit(self, train: Data, validation: Data) -> None:
        shots = self.options.shots
        if len(train) < shots:
            raise UserError(f"{self.cell.key} shows {shots} examples, and a fold has {len(train)} training note.")
        if shots:
            texts, gold = dict(zip(train.items["note_id"], train.items["text"], strict=True)), terms_by(train.labels)
            ids = self.context.pinned(f"jargon.{self.fold}", texts, lambda: sorted(texts, key=fingerprint)[:shots])
            self.examples = [self._example(texts[id], first_groups(gold[id,], self.options.top)) for id in ids]

    def _example(self, text: str, terms: list[Term]) -> tuple[str, str]:
        # Each example may take an eighth of the window, so that GPT-2's still has room for a note.
        room = self.llm.window and self.llm.window * CHARACTERS_PER_TOKEN // 8
        if room and len(text) > room:
            text = _excerpt(text, terms, room)
            terms = [term for term in terms if locate(term.term, text)] or terms
        return text, write_list(terms)

    def request(self, text: str) -> Request:
        return ask(self.options.template, self.options.top, text, self.examples)

    def read(self, data: Data) -> list[NoteAnswers]:
        return self.llm.read(data.items["text"].tolist(), self.request)

    def predict(self, data: Data) -> Predictions:
        return self.interpret(data, self.read(data))

    def interpret(self, data: Data, answers: list[NoteAnswers]) -> Predictions:
        found, status = [], []
        for note_id, text, answered in zip(data.items["note_id"], data.items["text"], answers, strict=True):
            lists = [first_groups(read_list(answer), self.options.top) for answer in answered.values]
            terms = first_groups(_merged(lists), self.options.top) if len(lists) != 1 else lists[0]
            found.append((note_id, [placed(term, text) for term in terms]))
            unread = {"status": "partial" if terms else "failed", "reason": NO_LIST} if not all(lists) else {}
            status.append({"note_id": note_id} | answered.summary() | unread)
        return Predictions(term_rows(found), pd.DataFrame(status, columns=["note_id", "status", "reason", *USAGE]))

    def rehearse(self, train: Data, validation: Data, scored: Data, work: Rehearsal) -> None:
        ZeroShot.fit(self, train, validation)
        self.read(scored)

    def prompts(self, data: Data) -> pd.DataFrame:
        return data.items[["note_id"]].assign(prompt=[self.request(text).text for text in data.items["text"]])

    def templates(self) -> dict[str, str]:
        return {self.options.prompt: self.options.template}

    def holds_note_text(self) -> bool:
        return bool(self.examples)

    def save(self, folder: Path) -> None:
        write_text(folder / "examples.json", json.dumps(self.examples))

    def load(self, folder: Path) -> None:
        self.examples = [(note, answer) for note, answer in json.loads((folder / "examples.json").read_bytes())]


class TwoShot(ZeroShot):
    works_untrained = False


def _merged(lists: list[list[Term]]) -> list[Term]:
    """One list from those of a long note's parts: each part's first group, then each part's second, and so on."""
    groups = ([list(group) for _, group in groupby(terms, lambda term: term.group)] for terms in lists)
    merged: dict[tuple[str, ...], Term] = {}
    number = 0
    for group in (group for turn in zip_longest(*groups) for group in turn if group):
        if words(group[0].term) not in merged:
            number += 1
            for term in group:
                rank = "".join([str(number), *term.rank.partition(".")[1:]])
                merged.setdefault(words(term.term), term._replace(rank=rank, score=1 / (1 + len(merged))))
    return list(merged.values())


def _excerpt(text: str, terms: list[Term], room: int) -> str:
    """As much of a note as fits, the sentences that hold its best terms first."""
    sentences = find_sentences(text, BUILT_IN)
    starts = [span[0] for term in terms if (span := locate(term.term, text))]
    holding = [(start, end) for place in starts for start, end in sentences if start <= place < end]
    kept = []
    for start, end in dict.fromkeys(holding + sentences):
        if end - start < room:
            kept.append((start, end))
            room -= end - start + 1
    return "\n".join(text[start:end] for start, end in sorted(kept))
