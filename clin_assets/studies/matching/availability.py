"""The paper's Table 1: how often a record can answer each kind of criterion, and how often the answer is yes."""

import re

import pandas as pd

from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.studies.data import Data
from clin_assets.studies.matching.eligibility.findings import Finding
from clin_assets.studies.matching.eligibility.protocol import read_criteria
from clin_assets.studies.matching.eligibility.record import Record
from clin_assets.studies.matching.eligibility.rules import Marker, Range, Rule, is_demographic, leaves
from clin_assets.studies.matching.eligibility.thesaurus import is_drug
from clin_assets.studies.matching.tables import by_patient, trials_of

_NAMED_BY_WORDS = {
    "life habit": r"smok|tobacco|alcohol|abuse",
    "surgical": r"surg|ectomy|transplant",
    "hospitalization": r"hospitali[sz]|admi(?:ssion|tted)",
    "psychiatric": r"psych|depress|schizo|bipolar|suicid",
    "medication": r"treatment|therapy|medicat|\btak(?:es|ing)\b",
}


def kind_of(text: str, rule: Rule) -> str:
    parts = leaves(rule)
    findings = [part for part in parts if isinstance(part, Finding)]
    if any(isinstance(part, Range | Marker) and not is_demographic(part) for part in parts):
        return "measurement"
    if not findings:
        return "demographic" if any(map(is_demographic, parts)) else "not searchable"
    if findings[0].assertion != "present":
        return {"family": "family history", "allergy": "allergy"}[findings[0].assertion]
    named = (kind for kind, words in _NAMED_BY_WORDS.items() if re.search(words, text, re.I))
    return next(
        named, "medication" if any(is_drug(term) for found in findings for term in found.terms) else "diagnosis"
    )


def availability(data: Data, vocabulary: Vocabulary) -> pd.DataFrame:
    """A record has the information if it settles any criterion of the kind, and qualifies if it meets any."""
    criteria = {
        trial.trial_id: [
            (check.side, kind_of(check.text, check.rule), check.rule)
            for check in read_criteria(trial.criteria or "", vocabulary, trial.title or "")
        ]
        for trial in trials_of(data).itertuples()
    }
    answers = []
    for rows, items in by_patient(data):
        record = Record(rows, vocabulary)
        for patient_id, trial_id in items[list(data.key)].to_numpy():
            for side, kind, rule in criteria[trial_id]:
                holds = rule.check(record).holds
                answers.append((trial_id, side, kind, patient_id, holds is not None, bool(holds)))
    table = pd.DataFrame(answers, columns=["trial", "side", "kind", "patient_id", "known", "met"])
    kinds = table.groupby(["trial", "side", "kind", "patient_id"]).any().groupby(["trial", "side", "kind"])
    shares = {
        "patients": kinds.size(),
        "has the information": kinds["known"].mean(),
        "qualifies, of those": kinds["met"].sum() / kinds["known"].sum(),
    }
    table = pd.DataFrame(shares).reset_index()
    table.insert(1, "criteria", table.pop("side") + ": " + table.pop("kind"))
    return table
