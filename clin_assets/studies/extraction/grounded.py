"""A language model checks the linker's codes, one at a time, and can only choose among real ones.

For "anemia" coded as D64.9, it sees the sentence, that code and those of D64 that the sentence bears on. It keeps the
code, takes a neighbour, or drops it. Drugs, and codes that have no words in the note, stay as the linker gave them.
"""

import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from pydantic import NonNegativeInt

from clin_assets.clinical.codes import display_code, normalize_code
from clin_assets.clinical.layout import Layout
from clin_assets.clinical.normalizer import normalizer
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.section import Section
from clin_assets.ml.calls import Answer, Request, Usage
from clin_assets.studies.data import USAGE, Data, Predictions
from clin_assets.studies.extraction.linker import Linker
from clin_assets.studies.extraction.prompting.templates import PROMPTS, Template, as_json, object_of
from clin_assets.studies.extraction.schemas import findings
from clin_assets.studies.fitted import failures
from clin_assets.studies.method import Method
from clin_assets.studies.work import Rehearsal

NONE = "none"
_REACH = 200
"""At most this many characters of the sentence are shown on each side of the coded words."""
_FAMILY = {"icd10pcs": 4}
"""Neighbours share this many characters: a procedure's section, system, operation and body part. Otherwise, three."""


class Question(NamedTuple):
    sentence: str
    words: str
    codes: Mapping[str, str]
    """Each title by its code. The linker's comes first."""

    @property
    def fields(self) -> dict[str, str]:
        listed = "\n".join(f"{code} {title}" for code, title in self.codes.items())
        return {"sentence": self.sentence, "words": self.words, "codes": listed}


class Grounded(Method):
    """A language model keeps, drops or sharpens each of the linker's codes."""

    class Options(Section):
        neighbours: NonNegativeInt = 4
        """How many other codes the model may choose in place of each."""

    Parts = {"linker": Linker}
    uses_model = True
    works_untrained = True

    @cached_property
    def template(self) -> Template:
        return Template.named("grounded", object_of())

    @cached_property
    def examples(self) -> list[dict[str, Any]]:
        return json.loads((PROMPTS / "grounded_examples.json").read_text(encoding="utf-8"))

    def fit(self, train: Data, validation: Data) -> None:
        self.fit_part("linker", train, validation)

    def predict(self, data: Data) -> Predictions:
        linked = self.parts["linker"].predict(data)
        rows, questions = linked.rows.copy(), dict(self._questions(data, linked.rows))
        answers = self.context.llm(self.cell.model or "").complete([self._request(one) for one in questions.values()])
        by_note: dict[str, list[Answer]] = {}
        dropped = []
        for (row, question), answer in zip(questions.items(), answers, strict=True):
            by_note.setdefault(str(rows.at[row, "note_id"]), []).append(answer)
            if answer.value and (code := answer.value["code"]) == NONE:
                dropped.append(row)
            elif answer.value:
                rows.loc[row, ["code", "name"]] = [code, question.codes[code]]
        # Two codes may have become one. The principal diagnosis may be gone, and is chosen again by the job.
        rows = rows.drop(index=dropped, columns="principal")
        rows = rows[rows["code"].isna() | ~rows.duplicated(["note_id", "system", "code"])]
        status = pd.DataFrame(
            [_status(one, by_note.get(one["note_id"], [])) for one in linked.status.to_dict("records")],
            columns=["note_id", "status", "reason", *USAGE],
        )
        return Predictions(findings(rows[~rows["note_id"].isin(failures(status)["note_id"])]), status)

    def _questions(self, data: Data, rows: pd.DataFrame) -> Iterator[tuple[int, Question]]:
        vocabulary: Vocabulary = self.parts["linker"].vocabulary
        texts = data.items.set_index("note_id")["text"]
        for note_id, coded in rows.dropna(subset=["code", "start"]).groupby("note_id", sort=False):
            layout = Layout(texts[note_id], vocabulary.lists)
            for row, system, code, name, start, end in coded[["system", "code", "name", "start", "end"]].itertuples():
                sentence = _sentence(layout, start, end)
                others = neighbours(system, normalize_code(code), sentence, vocabulary)[: self.options.neighbours]
                codes = {display_code(system, other): vocabulary.titles(system)[other] for other in others}
                yield row, Question(sentence, " ".join(layout.text[start:end].split()), {code: name, **codes})

    def _request(self, question: Question) -> Request:
        shots = [
            (self.template.filled(**Question(it["sentence"], it["words"], it["codes"]).fields), it["answer"])
            for it in self.examples
        ]
        return Request.chat(
            self.template.filled(**question.fields),
            self.template.instructions,
            [(asked, as_json({"code": answer})) for asked, answer in shots],
            object_of(code={"type": "string", "enum": [*question.codes, NONE]}),
        )

    def _requests(self, data: Data) -> Iterator[tuple[str, Request]]:
        rows = self.parts["linker"].predict(data).rows
        return ((rows.at[row, "note_id"], self._request(question)) for row, question in self._questions(data, rows))

    def rehearse(self, train: Data, validation: Data, scored: Data, work: Rehearsal) -> None:
        """The untrained linker stands in for the trained one, whose count of codes will differ."""
        work.llm(self.cell.model or "").complete([request for _, request in self._requests(scored)])

    def prompts(self, data: Data) -> pd.DataFrame:
        prompts = [(note_id, request.text) for note_id, request in self._requests(data)]
        return pd.DataFrame(prompts, columns=["note_id", "prompt"], dtype="str")

    def templates(self) -> dict[str, str]:
        return {"grounded": self.template.text}

    def holds_note_text(self) -> bool:
        return False

    def save(self, folder: Path) -> None:
        state = {"template": vars(self.template), "examples": self.examples}
        (folder / "prompt.json").write_text(json.dumps(state, indent=2), encoding="utf-8")

    def load(self, folder: Path) -> None:
        state = json.loads((folder / "prompt.json").read_text(encoding="utf-8"))
        self.template, self.examples = Template(**state["template"]), state["examples"]


def neighbours(system: str, code: str, sentence: str, vocabulary: Vocabulary) -> list[str]:
    """The other full codes of a code's family, of whose further words the sentence has some, best supported first.

    Offered the rest too, a weak model turns plain diabetes into diabetic nephropathy.
    """
    titles, said = vocabulary.titles(system), vocabulary.term_set([sentence])
    fillers = normalizer(vocabulary.lists).classes["unasked"]
    own = vocabulary.term_set([vocabulary.title(system, code) or ""])

    def supported(other: str) -> tuple[int, int]:
        added = vocabulary.term_set([titles[other]]) - own - fillers
        return len(added & said), -len(added - said)

    family = vocabulary.under(system, code[: _FAMILY.get(system, 3)])
    support = {one: supported(one) for one in family if not vocabulary.is_prefix(system, one)}
    return sorted((one for one in support if support[one][0]), key=support.__getitem__, reverse=True)


def _sentence(layout: Layout, start: int, end: int) -> str:
    first, _ = layout.sentence_around(layout.token(start))
    _, stop = layout.sentence_around(layout.token(end) - 1)
    shown = slice(max(layout.starts[first], start - _REACH), min(layout.ends[stop - 1], end + _REACH))
    return " ".join(layout.text[shown].split())


def _status(linked: Mapping[Any, Any], answers: list[Answer]) -> dict[str, Any]:
    """A code that the model did not answer for is kept, and its note is `partial`."""
    usage = sum((answer.usage for answer in answers), Usage(*(linked.get(name, 0) for name in USAGE)))
    status = {**linked, **vars(usage)}
    if unanswered := [answer for answer in answers if not answer.value]:
        reason = f"{len(unanswered)} of {len(answers)} codes were not checked: {unanswered[0].reason}"
        # Only a failed note is asked again by the next run.
        status |= {"status": "failed" if any(it.passing for it in unanswered) else "partial", "reason": reason}
    return status
