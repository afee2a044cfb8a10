"""An LLM as judge of meaning. It is first tried on pairs with known answers, and one that fails gives no scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from clin_assets.core.errors import UserError
from clin_assets.core.statistics import Bootstrap, ratio
from clin_assets.ml.calls import Request
from clin_assets.ml.llm import LLM
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.extraction.prompting.templates import LISTS, PROMPTS, Template, object_of
from clin_assets.studies.extraction.scoring import NOT_CLAIMED
from clin_assets.studies.study import OVERALL, Scores
from clin_assets.studies.work import Rehearsal

CREDIT = {"correct": 1.0, "partial": 0.5, "incorrect": 0.0}
LEAST_AGREEMENT = 0.8
PREDICTIONS_PER_CALL = 10
CHECKS_PER_CALL = 6

Verdict = tuple[float, int | None]
"""A prediction's credit, not a number if it is unscored, and the place of the reference that it stands for."""


@dataclass(frozen=True)
class _Case:
    kind: str
    references: list[str]
    predictions: list[str]


def judge_scores(
    data: Data, predictions: Predictions, bootstrap: Bootstrap, context: Context, model: str, one_to_one: bool = True
) -> Scores:
    """`judge_agreement`, and if that is high enough `judge_f1`, its parts, `judge_unscored` and `judge_cost`.

    A note's kind with any unreadable verdict is left out whole, since its recall cannot be known.
    """
    llm = context.llm(model)
    agreed = self_check(llm)
    pairs = [str(number) for number in range(len(agreed))]
    scores = {("judge_agreement", OVERALL): Bootstrap(pairs, len(bootstrap.counts) - 1).mean(agreed, pairs)}
    if agreed.mean() < LEAST_AGREEMENT:
        return scores
    places, cases = _cases(data, predictions.rows[~predictions.rows["assertion"].isin(NOT_CLAIMED)])
    verdicts, cost = _judge(llm, cases)
    for kind in dict.fromkeys(case.kind for case in cases):
        counts = np.zeros((len(data), 5))
        for (item, _), case, given in zip(places, cases, verdicts, strict=True):
            if case.kind == kind:
                counts[item] = _counts(case, given, one_to_one)
        credit, predicted, labelled, unscored, asked = bootstrap.total(counts, data.items["patient_id"]).T
        nothing = np.where(predicted + labelled > 0, 0.0, np.nan)
        scores["judge_f1", kind] = ratio(2 * credit, predicted + labelled) + nothing
        scores["judge_precision", kind] = ratio(credit, predicted) + nothing
        scores["judge_recall", kind] = ratio(credit, labelled) + nothing
        scores["judge_unscored", kind] = ratio(unscored, asked)
    for metric in dict.fromkeys(metric for metric, part in scores if part != OVERALL):
        scores[metric, OVERALL] = np.mean([draws for (name, _), draws in scores.items() if name == metric], axis=0)
    return scores | {("judge_cost", OVERALL): np.full(len(bootstrap.counts), cost)}


def rehearse_judge(data: Data, work: Rehearsal, model: str) -> None:
    """The calls for one method, if it names as many things as the labels do, and none in the labels' own words."""
    llm = work.llm(model)
    if work.is_new("the judge's check", model):
        self_check(llm)
    for case in _cases(data, data.labels)[1]:
        request = _request(replace(case, predictions=case.predictions[:PREDICTIONS_PER_CALL]))
        llm.count(
            math.ceil(len(case.predictions) / PREDICTIONS_PER_CALL), llm.tokens(request.text), llm.settings.max_tokens
        )


def row_verdicts(data: Data, rows: pd.DataFrame, context: Context, model: str) -> pd.Series:
    """1, 0.5 or 0 for each row. Missing where it is unscored, and everywhere if the judge fails its check."""
    credits = np.full(len(rows), np.nan)
    llm = context.llm(model)
    if self_check(llm).mean() >= LEAST_AGREEMENT:
        places, cases = _cases(data, rows)
        for (_, named), case, given in zip(places, cases, _judge(llm, cases)[0], strict=True):
            for name, (credit, _) in zip(case.predictions, given, strict=True):
                credits[named[name]] = credit
    return pd.Series(credits, rows.index)


def self_check(llm: LLM) -> np.ndarray:
    """For each known pair, whether the judge got it right when asked just as it is asked about notes."""
    known = pd.read_csv(PROMPTS / "judge_check.tsv", sep="\t")
    groups = [group for _, group in known.groupby(known.index // CHECKS_PER_CALL)]
    cases = [_Case(it["kind"].iloc[0], sorted(it["reference"]), it["prediction"].tolist()) for it in groups]
    return np.array(
        [
            credit == CREDIT[pair.verdict] and (place is None or case.references[place] == pair.reference)
            for group, case, given in zip(groups, cases, _judge(llm, cases)[0], strict=True)
            for pair, (credit, place) in zip(group.itertuples(), given, strict=True)
        ]
    )


def _cases(data: Data, rows: pd.DataFrame) -> tuple[list[tuple[int, dict[str, list[int]]]], list[_Case]]:
    """A case for each note and labelled kind, with the note's place and the places of each name's rows."""
    key = list(data.key)
    items = {tuple(values): place for place, values in enumerate(data.items[key].to_numpy())}

    def named(table: pd.DataFrame) -> dict[tuple[int | None, str], dict[str, list[int]]]:
        names = table.reindex(columns=["name", "mention", "code"]).astype("str").bfill(axis=1)["name"].fillna("")
        found: dict[tuple[int | None, str], dict[str, list[int]]] = {}
        for place, (values, kind, name) in enumerate(zip(table[key].to_numpy(), table["kind"], names, strict=True)):
            found.setdefault((items.get(tuple(values)), kind), {}).setdefault(name.lower(), []).append(place)
        return found

    labelled, predicted = named(data.labels), named(rows)
    cells = [(item, kind) for kind in LISTS if (data.labels["kind"] == kind).any() for item in range(len(data))]
    return (
        [(cell[0], predicted.get(cell, {})) for cell in cells],
        [_Case(cell[1], sorted(labelled.get(cell, ())), sorted(predicted.get(cell, ()))) for cell in cells],
    )


def _judge(llm: LLM, cases: Sequence[_Case]) -> tuple[list[list[Verdict]], float]:
    """Each case's verdicts, and their cost. A prediction that equals a reference, or has none, needs no call."""
    verdicts: list[dict[str, Verdict]] = []
    calls: list[tuple[int, _Case]] = []
    for number, case in enumerate(cases):
        verdicts.append({name: (1.0, place) for place, name in enumerate(case.references)})
        unknown = [name for name in case.predictions if name not in verdicts[-1] and case.references]
        for start in range(0, len(unknown), PREDICTIONS_PER_CALL):
            calls.append((number, replace(case, predictions=unknown[start : start + PREDICTIONS_PER_CALL])))
    answers = llm.complete([_request(case) for _, case in calls])
    if passing := [answer for answer in answers if answer.passing]:
        raise UserError(f"The judge '{llm.name}' missed {len(passing)} calls: {passing[0].reason}. Run again.")
    for (number, case), answer in zip(calls, answers, strict=True):
        given = {it["prediction"]: it for it in (answer.value or {}).get("verdicts", ())}
        for position, name in enumerate(case.predictions, 1):
            verdicts[number][name] = _verdict(given.get(position), len(case.references))
    listed = [
        [it.get(name, (0.0, None)) for name in case.predictions] for it, case in zip(verdicts, cases, strict=True)
    ]
    return listed, sum(answer.usage.cost for answer in answers)


def _request(case: _Case) -> Request:
    count = len(case.predictions)
    verdict = object_of(
        prediction={"type": "integer", "minimum": 1, "maximum": PREDICTIONS_PER_CALL},
        reference={"type": "integer", "minimum": 0, "maximum": 999},
        verdict={"type": "string", "enum": list(CREDIT)},
    )
    schema = object_of(verdicts={"type": "array", "items": verdict, "minItems": count, "maxItems": count})
    references, predictions = (
        "\n".join(f"{number}. {name}" for number, name in enumerate(names, 1))
        for names in (case.references, case.predictions)
    )
    return Template.named("judge", schema).request(
        kind=LISTS[case.kind], references=references, predictions=predictions
    )


def _verdict(given: dict | None, references: int) -> Verdict:
    if given and given["verdict"] == "incorrect":
        return 0.0, None
    if given and 1 <= given["reference"] <= references:
        return CREDIT[given["verdict"]], given["reference"] - 1
    return np.nan, None


def _counts(case: _Case, verdicts: list[Verdict], one_to_one: bool) -> tuple[float, int, int, int, int]:
    """The credit, the predictions and labels that it is out of, and the verdicts unscored and asked for."""
    if unscored := sum(np.isnan(credit) for credit, _ in verdicts):
        return 0.0, 0, 0, unscored, len(verdicts)
    best = {place: credit for credit, place in sorted(verdicts, key=lambda verdict: verdict[0])}
    credit = sum(best.values()) if one_to_one else sum(credit for credit, _ in verdicts)
    return credit, len(case.predictions), len(case.references), 0, len(verdicts)
