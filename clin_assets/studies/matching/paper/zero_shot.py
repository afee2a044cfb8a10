"""The language model asked outright, with the same retrieved prompt."""

from dataclasses import replace

import pandas as pd

from clin_assets.ml.calls import Request
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.matching.paper.frozen import Retrieving
from clin_assets.studies.matching.paper.retrieval import PROMPTS, Prompt, RetrievalOptions
from clin_assets.studies.matching.tables import KEY, predictions, scored
from clin_assets.studies.work import Rehearsal

INSTRUCTIONS = (PROMPTS / "zero_shot.txt").read_text(encoding="utf-8").strip()
SCHEMA = {
    "type": "object",
    "properties": {"rating": {"type": "integer", "enum": list(range(11))}},
    "required": ["rating"],
    "additionalProperties": False,
}


def _request(prompt: Prompt) -> Request:
    return replace(Request.chat(prompt.text, INSTRUCTIONS, schema=SCHEMA), shared=len(prompt.opening))


class ZeroShot(Retrieving):
    Options = RetrievalOptions
    works_untrained = True

    def predict(self, data: Data) -> Predictions:
        pairs = self.retrieved(data)
        answers = self.context.llm(str(self.cell.model)).complete([_request(prompt) for prompt in pairs["prompt"]])
        outcomes = {
            (patient_id, trial_id): {"status": answer.status, "reason": answer.reason, **vars(answer.usage)}
            for (patient_id, trial_id), answer in zip(pairs[list(KEY)].to_numpy(), answers, strict=True)
        }
        ratings = pd.Series([answer.value and answer.value["rating"] for answer in answers], dtype="float64")
        verdicts = pd.cut(ratings, [-1, 4, 7, 10], labels=["unrelated", "possible", "likely"]).astype("str")
        return predictions(data, [scored(pairs, ratings / 10, verdicts).dropna()], outcomes)

    def rehearse(self, train: Data, validation: Data, scored: Data, work: Rehearsal) -> None:
        work.llm(str(self.cell.model)).complete([_request(prompt) for prompt in self.rehearsed(scored)])

    def prompts(self, data: Data) -> pd.DataFrame:
        pairs = self.retrieved(data)
        return pairs.assign(prompt=[_request(prompt).text for prompt in pairs["prompt"]])

    def templates(self) -> dict[str, str]:
        return super().templates() | {"zero_shot": INSTRUCTIONS}

    def holds_note_text(self) -> bool:
        return False
