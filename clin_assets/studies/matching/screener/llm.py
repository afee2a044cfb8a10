"""The screener, with a language model for the criteria that its rules leave open."""

from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import PositiveInt

from clin_assets.ml.calls import Request, Usage
from clin_assets.studies.matching.eligibility.findings import Ruling
from clin_assets.studies.matching.eligibility.pages import Statement
from clin_assets.studies.matching.eligibility.rules import VERDICTS
from clin_assets.studies.matching.paper.retrieval import PROMPTS
from clin_assets.studies.matching.screener.method import Screener, ScreenerOptions, Screening
from clin_assets.studies.matching.tables import POSITIVE_VERDICTS

INSTRUCTIONS = (PROMPTS / "criteria.txt").read_text(encoding="utf-8").strip()
SCHEMA = {
    "type": "object",
    "properties": {
        "verdict": {"type": "string", "enum": list(VERDICTS.values())},
        "sentence": {"type": "integer", "minimum": 0, "maximum": 999},
    },
    "required": ["verdict", "sentence"],
    "additionalProperties": False,
}
_HOLDS = {verdict: holds for holds, verdict in VERDICTS.items()}


class ScreenerLlmOptions(ScreenerOptions):
    """`[matching.options.screener_llm]`."""

    sentences: PositiveInt = 40
    """The most sentences of a record that go with a criterion. A longer record sends those nearest to it."""


class ScreenerLlm(Screener):
    """Only pairs that the rules leave likely or possible are sent. A verdict that cites no sentence is unknown."""

    Options = ScreenerLlmOptions
    uses_model = True
    refits = False
    parallel = False

    def review(self, screening: Screening) -> dict[tuple[str, str], dict[str, Any]]:
        _, verdicts = self.judge(screening)
        asked = [
            (pair, place, check.text)
            for pair, (trial, answers) in enumerate(zip(screening.trials, screening.answers, strict=True))
            if verdicts[pair] in POSITIVE_VERDICTS
            for place, check in enumerate(trial.checks[: trial.criteria])
            if answers[place].holds is None and check.role != "formality"
        ]
        record = screening.patient.record
        shown = self._nearest(record.statements, [text for _, _, text in asked])
        requests = [_request(record.dated(some), text) for some, (_, _, text) in zip(shown, asked, strict=True)]
        replies = self.context.llm(str(self.cell.model)).complete(requests)
        usage: dict[int, Usage] = {}
        problems: dict[int, str] = {}
        for (pair, place, _), some, reply in zip(asked, shown, replies, strict=True):
            usage[pair] = usage.get(pair, Usage()) + reply.usage
            if reply.value is None:
                problems[pair] = f"a criterion was left to the rules: {reply.reason}"
            elif _HOLDS[reply.value["verdict"]] is not None and 1 <= reply.value["sentence"] <= len(some):
                screening.answers[pair][place] = Ruling(
                    _HOLDS[reply.value["verdict"]], some[reply.value["sentence"] - 1]
                )
        return {
            screening.pairs[pair]: {"status": "partial" if pair in problems else "done"}
            | {"reason": problems.get(pair, ""), **vars(used)}
            for pair, used in usage.items()
        }

    def _nearest(self, statements: list[Statement], criteria: list[str]) -> list[list[Statement]]:
        if len(statements) <= self.options.sentences or not criteria:
            return [statements] * len(criteria)
        embed = self.context.embedder.embed
        closeness = embed(criteria, keep=True) @ embed([statement.quote for statement in statements]).T
        chosen = np.sort(np.argsort(-closeness, axis=1, kind="stable")[:, : self.options.sentences])
        return [[statements[place] for place in places] for places in chosen]

    def templates(self) -> dict[str, str]:
        return {"criteria": INSTRUCTIONS}


def _request(sentences: list[str], criterion: str) -> Request:
    record = "".join(f"{number}. {sentence}\n" for number, sentence in enumerate(sentences, 1))
    return replace(Request.chat(f"{record}\nCriterion: {criterion}", INSTRUCTIONS, schema=SCHEMA), shared=len(record))
