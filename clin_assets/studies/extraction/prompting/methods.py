"""The paper's prompted methods: zero-shot, few-shot and chain of verification."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.section import Section
from clin_assets.ml.calls import CHARACTERS_PER_TOKEN, NoteAnswers, Part, Request, Usage
from clin_assets.ml.llm import LLM
from clin_assets.studies.data import USAGE, Data, Predictions
from clin_assets.studies.extraction.canonical import ENTRY, Canonicalizer
from clin_assets.studies.extraction.prompting.evidence import NOT_FOUND, EvidenceFinder
from clin_assets.studies.extraction.prompting.examples import choose_examples, show_example
from clin_assets.studies.extraction.prompting.templates import LISTS, Template, as_json, object_of, phrases
from clin_assets.studies.extraction.schemas import findings
from clin_assets.studies.extraction.scoring import NOT_CLAIMED
from clin_assets.studies.method import Method
from clin_assets.studies.work import Rehearsal

EXAMPLES_SHARE = 0.5
"""The most of a known window that the examples may fill."""
NO_ANSWERS = {"none", "n/a", "na", "unknown", "not mentioned", "not specified"}


class ZeroShot(Method):
    """Instructions and a schema of three lists."""

    class Options(Section):
        canonical: bool = False
        """Map each answer to the nearest entry of the vocabulary."""
        template: str | None = None
        """The text of your own prompt."""
        paper: bool = False
        """Keep what the note denies, take examples whole, and canonicalize to the data set's labels alone."""

    uses_model = True
    works_untrained = True
    refits = False
    prompt_name: ClassVar[str] = "extract"
    percentiles: ClassVar[tuple[int, ...]] = ()

    examples: tuple[tuple[str, str], ...] = ()
    labels = pd.DataFrame(columns=ENTRY, dtype="str")

    @cached_property
    def llm(self) -> LLM:
        return self.context.llm(self.cell.model or "")

    @cached_property
    def template(self) -> Template:
        return Template.parse(self.options.template) if self.options.template else Template.named(self.prompt_name)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.load(self.context.settings, self.context.cache)

    @cached_property
    def _canonicalizer(self) -> Canonicalizer:
        public = not (self.options.paper and len(self.labels))
        return Canonicalizer(self.labels, self.vocabulary, self.context.embedder, public)

    def fit(self, train: Data, validation: Data) -> None:
        if self.options.canonical:
            self.labels = train.tables.get("label_names", train.labels)[ENTRY].drop_duplicates()
        if self.percentiles:
            paper = self.options.paper
            ids = self.context.pinned(
                f"extraction examples {self.fold} {self.percentiles} {paper}",
                train.labels["note_id"],
                partial(choose_examples, train, self.percentiles, exactly=paper),
            )
            window = None if paper else self.llm.window
            room = window and int(window * EXAMPLES_SHARE * CHARACTERS_PER_TOKEN / len(ids))
            texts = train.items.set_index("note_id")["text"]
            self.examples = tuple(
                show_example(self._evidence(texts[note]), train.labels[train.labels["note_id"] == note], room)
                for note in ids
            )

    def _evidence(self, text: str) -> EvidenceFinder:
        return EvidenceFinder(text, self.vocabulary)

    def request(self, text: str) -> Request:
        return self.template.request(text, self.examples)

    def read(self, texts: list[str]) -> list[NoteAnswers]:
        return self.llm.read(texts, self.request)

    def predict(self, data: Data) -> Predictions:
        readings = self.read(data.items["text"].tolist())
        status = pd.DataFrame([reading.summary() for reading in readings], columns=["status", "reason", *USAGE])
        status.insert(0, "note_id", data.items["note_id"].array)
        answered = findings(
            {"note_id": note, "kind": kind, "name": name}
            for note, reading in zip(data.items["note_id"], readings, strict=True)
            for kind, name in _answers(reading)
        )
        predictions = Predictions(answered, status)
        if self.options.canonical:
            predictions = self._canonicalizer.canonicalize(data, predictions)
        return replace(predictions, rows=self._with_evidence(data, predictions.rows.assign(said=answered["name"])))

    def _with_evidence(self, data: Data, rows: pd.DataFrame) -> pd.DataFrame:
        texts = data.items.set_index("note_id")["text"]
        located = []
        for note, group in rows.groupby("note_id", sort=False):
            evidence = self._evidence(texts[note])
            for row in group.to_dict("records"):
                code = row["code"] if pd.notna(row["code"]) else ""
                located.append(row | evidence.of(row["kind"], row["said"], code))
        table = findings(located)
        table["score"] = (table["assertion"] != NOT_FOUND).astype(float)
        if not self.options.paper:
            table = table[~table["assertion"].isin(NOT_CLAIMED)]
        best_first = table.sort_values("score", ascending=False, kind="stable")
        return findings(best_first.drop_duplicates(["note_id", *ENTRY]).sort_index())

    def rehearse(self, train: Data, validation: Data, scored: Data, work: Rehearsal) -> None:
        self.fit(train, validation)
        self.read(scored.items["text"].tolist())

    def prompts(self, data: Data) -> pd.DataFrame:
        return data.items[["note_id"]].assign(prompt=[self.request(text).text for text in data.items["text"]])

    def templates(self) -> dict[str, str]:
        return {self.cell.key.partition(".")[0] if self.options.template else self.prompt_name: self.template.text}

    def holds_note_text(self) -> bool:
        return bool(self.examples or len(self.labels))

    def save(self, folder: Path) -> None:
        state = {"template": vars(self.template), "examples": self.examples}
        (folder / "prompt.json").write_text(json.dumps(state, indent=2), encoding="utf-8")
        self.labels.to_parquet(folder / "labels.parquet", index=False)
        self.vocabulary.save(folder / "vocabulary")

    def load(self, folder: Path) -> None:
        state = json.loads((folder / "prompt.json").read_text(encoding="utf-8"))
        self.template = Template(**state["template"])
        self.examples = tuple(map(tuple, state["examples"]))
        self.labels = pd.read_parquet(folder / "labels.parquet")
        self.vocabulary = Vocabulary.open(folder / "vocabulary", self.context.cache)

    def upgrade(self, folder: Path, format: int) -> None:
        Vocabulary.upgrade(folder / "vocabulary")


class TwoShot(ZeroShot):
    """Two training notes as examples."""

    works_untrained = False
    percentiles = (25, 75)


class FourShot(ZeroShot):
    """Four training notes as examples."""

    works_untrained = False
    percentiles = (20, 40, 60, 80)


class Verify(ZeroShot):
    """Chain of verification: draft, ask checking questions, reread, correct."""

    class Options(ZeroShot.Options):
        separate_calls: bool = False
        """Make a call for each of the four steps, so that the questions are answered without sight of the draft."""

    @property
    def prompt_name(self) -> str:  # type: ignore[override]
        return "extract" if self.options.separate_calls else "verify"

    @cached_property
    def steps(self) -> dict[str, Template]:
        return {
            "verify_questions": Template.named("verify_questions", object_of(questions=phrases(12, 200))),
            "verify_answers": Template.named("verify_answers", object_of(answers=phrases(12, 200))),
            "verify_final": Template.named("verify_final"),
        }

    def templates(self) -> dict[str, str]:
        steps = self.steps if self.options.separate_calls else {}
        return super().templates() | {name: template.text for name, template in steps.items()}

    def read(self, texts: list[str]) -> list[NoteAnswers]:
        drafts = super().read(texts)
        if not self.options.separate_calls:
            return drafts
        drafted = [(text, part) for text, draft in zip(texts, drafts, strict=True) for part in _answered(draft)]
        checked = iter(self._check([text[part.start : part.end] for text, part in drafted], [it for _, it in drafted]))
        readings = []
        for draft in drafts:
            finals = [next(checked) for _ in _answered(draft)]
            parts = [part for part in draft.parts if not part.answer.value] + [it for f in finals for it in f.parts]
            readings.append(NoteAnswers(tuple(parts), sum((final.usage for final in finals), draft.usage)))
        return readings

    def _check(self, texts: list[str], drafts: list[Part]) -> Iterator[NoteAnswers]:
        """The last three steps, for each stretch of a note and its draft."""

        def step(name: str, fields: list[dict[str, str]], wanted: list[Any]) -> list[NoteAnswers]:
            askers = [partial(self.steps[name].request, examples=(), **values) for values in fields]
            return self.llm.read([text if go else "" for text, go in zip(texts, wanted, strict=True)], askers)

        shown = [{"draft": as_json(draft.answer.value)} for draft in drafts]
        asked = step("verify_questions", shown, shown)
        questions = [[it for value in reading.values for it in value["questions"]] for reading in asked]
        answered = step("verify_answers", [{"questions": "\n".join(some)} for some in questions], questions)
        checks = [
            "\n".join(" ".join(pair) for value in reading.values for pair in zip(some, value["answers"], strict=False))
            for some, reading in zip(questions, answered, strict=True)
        ]
        finals = step("verify_final", [it | {"checks": some} for it, some in zip(shown, checks, strict=True)], shown)
        for draft, *readings in zip(drafts, asked, answered, finals, strict=True):
            parts = readings[-1].parts if readings[-1].status == "done" else (draft,)
            if reason := next((it.reason for it in readings if it.status != "done"), draft.answer.reason):
                passing = any(reading.passing for reading in readings)
                marked: dict[str, Any] = {"status": "partial", "reason": f"not verified: {reason}", "passing": passing}
                parts = tuple(replace(part, answer=replace(part.answer, **marked)) for part in parts)
            yield NoteAnswers(parts, sum((reading.usage for reading in readings), Usage()))


def _answered(reading: NoteAnswers) -> list[Part]:
    return [part for part in reading.parts if part.answer.value]


def _answers(reading: NoteAnswers) -> Iterator[tuple[str, str]]:
    """Each kind and name once, from all the parts of a note."""
    for kind, key in LISTS.items():
        names = (" ".join(name.split()).strip(" .,;") for value in reading.values for name in value[key])
        for lower, name in {name.lower(): name for name in names}.items():
            if lower not in NO_ANSWERS and any(map(str.isalnum, name)):
                yield kind, name
