"""Verdicts on single criteria against TrialGPT's labels, beside the majority answer."""

import numpy as np
import pandas as pd

from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.schemas import Schema, spellings
from clin_assets.core.statistics import Bootstrap, interval
from clin_assets.studies.matching.eligibility.criteria import Criterion
from clin_assets.studies.matching.eligibility.parsing import Parser
from clin_assets.studies.matching.eligibility.protocol import subject_of
from clin_assets.studies.matching.eligibility.record import Record
from clin_assets.studies.matching.eligibility.rules import VERDICTS
from clin_assets.studies.matching.eligibility.thesaurus import thesaurus
from clin_assets.studies.matching.tables import RECORD_COLUMNS

RIGHT = {
    "included": {"met"},
    "excluded": {"met"},
    "not included": {"not_met"},
    # This label mostly cites no evidence.
    "not excluded": {"not_met", "unknown"},
    "not enough information": {"unknown"},
    "not applicable": {"unknown"},
}
SETTLED = ("included", "not included", "excluded")

CRITERION_LABELS = Schema(
    "criterion_labels",
    required=("patient_id", "numbered_note", "side", "criterion", "label"),
    verbatim=("numbered_note",),
    choices={"side": spellings(inclusion="", exclusion=""), "label": {label: label for label in RIGHT}},
)


def verdicts(labels: pd.DataFrame, vocabulary: Vocabulary) -> pd.Series:
    notes = labels["numbered_note"].drop_duplicates()
    rows = notes.str.replace(r"(?m)^\d+\. ", "\n", regex=True).to_frame("text").reindex(columns=RECORD_COLUMNS)
    records = {note: Record(rows.loc[[place]].astype("str"), vocabulary) for place, note in notes.items()}
    words = thesaurus(vocabulary)
    answers = (
        Parser(words, subject_of(row.criterion, words))
        .parse(Criterion(row.side, row.criterion))
        .check(records[row.numbered_note])
        for row in labels.itertuples()
    )
    return pd.Series([VERDICTS[answer.holds] for answer in answers], labels.index)


def verdict_table(labels: pd.DataFrame, given: pd.Series) -> pd.DataFrame:
    """The share of right verdicts for each label, for all, and as a mean over the labels."""
    right = labels["label"].map(RIGHT)
    majority = max(VERDICTS.values(), key=lambda verdict: sum(verdict in answers for answers in right))
    bootstrap, rows = Bootstrap(labels["patient_id"]), []
    for method, said in {"screener": given, f"always {majority}": [majority] * len(labels)}.items():
        scored = labels.assign(right=[verdict in answers for verdict, answers in zip(said, right, strict=True)])
        groups = {label: some for label in RIGHT if len(some := scored[scored["label"] == label])}
        if len(settled := scored[scored["label"].isin(SETTLED)]):
            more = {"settled by the physicians": settled, "all": scored}
        else:
            more = {"all": scored}
        draws = {name: bootstrap.mean(some["right"], some["patient_id"]) for name, some in (groups | more).items()}
        draws["mean of the labels"] = np.nanmean([draws[label] for label in groups], axis=0)
        rows += [
            (name, len((groups | more).get(name, scored)), method, *interval(each)) for name, each in draws.items()
        ]
    return pd.DataFrame(rows, columns=["label", "criteria", "method", "value", "low", "high"])
