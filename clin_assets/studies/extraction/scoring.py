"""Extraction's scores for each kind of label.

A note's labels and findings are each made into a set, and compared twice: as codes and drug ingredients, which chooses
the champion, and as names, as the paper does. Hits are counted for each note, and the bootstrap resamples those counts.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from clin_assets.clinical.codes import SYSTEMS, normalize_code
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.statistics import Bootstrap, Draws, ratio
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.extraction.labels import each_distinct, unrecorded
from clin_assets.studies.extraction.ranking import RANKED_CODES
from clin_assets.studies.extraction.schemas import KINDS
from clin_assets.studies.study import OVERALL, Scores

FUZZY_SIMILARITY = 0.6
NOT_CLAIMED = ("absent", "family", "allergy")
"""Assertions under which a row does not say that the patient has the thing."""


def score(data: Data, rows: pd.DataFrame, bootstrap: Bootstrap, vocabulary: Vocabulary, one_to_one: bool) -> Scores:
    """Each metric for each kind that has labels, and overall as the mean of those kinds."""
    tally = SetScorer(data.items["patient_id"], bootstrap)
    by_kind = {
        kind: dict(_metrics(_Comparison(kind, gold, predicted, vocabulary), tally, one_to_one))
        for kind, gold, predicted in _kinds(data, rows)
    }
    scores = {(metric, kind): draws for kind, metrics in by_kind.items() for metric, draws in metrics.items()}
    for metric in dict.fromkeys(metric for metric, _ in scores):
        scores[metric, OVERALL] = np.mean([kind[metric] for kind in by_kind.values() if metric in kind], axis=0)
    return scores or {("f1", OVERALL): np.full(len(bootstrap.counts), np.nan)}


def checkable(data: Data, predictions: Predictions) -> Predictions:
    """Without the rows that the labels can call neither right nor wrong.

    Those are of a kind that was not recorded for their note, or have a code that the benchmark leaves out as rare.
    """
    rows = predictions.rows
    for kind in KINDS:
        if len(notes := unrecorded(data, kind)):
            rows = rows[~((rows["kind"] == kind) & rows["note_id"].isin(notes))]
    if RANKED_CODES in data.tables:
        codes = each_distinct(rows[["code"]], lambda code: code and normalize_code(code))
        rows = rows[codes.isna() | codes.isin(data.tables[RANKED_CODES]["code"])]
    return replace(predictions, rows=rows)


def claimed_codes(data: Data, rows: pd.DataFrame, vocabulary: Vocabulary) -> pd.DataFrame:
    """The diagnoses and procedures among `rows`, as the key, `label` (such as `icd10cm E119`) and `score`."""
    gold, predicted = _placed(data, rows)
    tables = []
    for kind in SYSTEMS:
        found = predicted[predicted["kind"] == kind]
        labels = _Comparison(kind, gold[gold["kind"] == kind], found, vocabulary).labels(found)
        tables.append(found[[*data.key, "score"]].assign(label=labels))
    return pd.concat(tables, ignore_index=True)


def _placed(data: Data, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The labels and the predictions, with `item`, the note's place in `data`."""
    places = data.items[[*data.key, "diagnosis_system", "procedure_system"]].assign(item=range(len(data)))
    gold = data.labels.merge(places, on=list(data.key)).assign(mention=None)
    return gold, rows[~rows["assertion"].isin(NOT_CLAIMED)].merge(places, on=list(data.key))


def _kinds(data: Data, rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """Each kind that has labels, with those and its predictions."""
    gold, predicted = _placed(data, rows)
    for kind in KINDS:
        if (gold["kind"] == kind).any():
            yield kind, gold[gold["kind"] == kind], predicted[predicted["kind"] == kind]


class _Comparison:
    """One kind's labels and predictions, as sets of `item, label`."""

    def __init__(self, kind: str, gold: pd.DataFrame, predicted: pd.DataFrame, vocabulary: Vocabulary) -> None:
        self.kind = kind
        self.vocabulary = vocabulary
        self.gold, self.predicted = gold, predicted
        self.coded = kind in SYSTEMS and (gold.empty or gold["code"].notna().any())
        # The labels' own titles count as dictionary entries, so that an exact name is always a hit.
        titled = gold.dropna(subset=["code", "name"])[["system", "name", "code"]].drop_duplicates()
        self.codes = {(system, _plain(name)): code for system, name, code in titled.itertuples(index=False)}

    def concepts(self) -> list[pd.DataFrame]:
        return [_sets(table, self.labels(table)) for table in (self.gold, self.predicted)]

    def labels(self, table: pd.DataFrame) -> pd.Series:
        """Each row's ingredients, or its code; its plain name where it has neither."""
        if self.kind == "medication":
            return each_distinct(table[["name", "mention"]], self._ingredients)
        return each_distinct(table[[f"{self.kind}_system", "system", "code", "name", "mention"]], self._code)

    def _ingredients(self, name: str | None, mention: str | None) -> tuple[str, ...]:
        return self.vocabulary.drugs.ingredients(name or mention or "") or (_plain(name or mention),)

    def _code(self, usual: str, system: str | None, code: str | None, name: str | None, mention: str | None) -> str:
        text = _plain(name or mention)
        if code and self.coded:
            # Another tool may write "ICD-10-CM" or nothing; only the version tells two codes apart.
            icd10, icd9 = SYSTEMS[self.kind]
            return f"{icd9 if '9' in (system or usual) else icd10} {normalize_code(code)}"
        found = self.codes.get((usual, text)) or self.vocabulary.code(usual, text)
        return f"{usual} {found}" if found else text

    def names(self) -> list[pd.DataFrame]:
        return [
            _sets(table, each_distinct(table[["system", "code", "name", "mention"]], self._name))
            for table in (self.gold, self.predicted)
        ]

    def _name(self, system: str | None, code: str | None, name: str | None, mention: str | None) -> str:
        return _plain(
            name or (system and code and self.vocabulary.title(system, normalize_code(code))) or mention or code
        )


def _plain(text: str | None) -> str:
    return " ".join((text or "").lower().split())


def _sets(table: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    return (
        pd.DataFrame({"item": table["item"], "label": labels})
        .explode("label")
        .astype({"label": "str"})
        .drop_duplicates()
    )


class SetScorer:
    """Turns sets of `item, label` into bootstrap draws. An item is a place in `patients`, which has each note's."""

    def __init__(self, patients: pd.Series, bootstrap: Bootstrap) -> None:
        self.patients = patients
        self.bootstrap = bootstrap

    def count(self, table: pd.DataFrame) -> np.ndarray:
        return np.bincount(table["item"], minlength=len(self.patients))

    def rates(self, prefix: str, *counts: np.ndarray) -> Iterator[tuple[str, Draws]]:
        """F1, precision and recall, from each note's right predictions, labels found, predictions and labels."""
        right, found, predicted, gold = self.bootstrap.total(np.column_stack(counts), self.patients).T
        precision, recall = ratio(right, predicted), ratio(found, gold)
        yield f"{prefix}f1", ratio(2 * precision * recall, precision + recall)
        yield f"{prefix}precision", precision
        yield f"{prefix}recall", recall

    def micro(self, prefix: str, gold: pd.DataFrame, predicted: pd.DataFrame) -> Iterator[tuple[str, Draws]]:
        hits = self.count(gold.merge(predicted))
        return self.rates(prefix, hits, hits, self.count(predicted), self.count(gold))

    def macro(self, gold: pd.DataFrame, predicted: pd.DataFrame) -> Draws:
        """The mean F1 of the labels that are in the reference."""
        from scipy.sparse import csr_array

        labels, owners = pd.Index(gold["label"].unique()), self.bootstrap.patients.get_indexer(self.patients)

        def totals(table: pd.DataFrame) -> np.ndarray:
            known = table[table["label"].isin(labels)]
            cells = labels.get_indexer(known["label"]), owners[known["item"]]
            shape = len(labels), len(self.bootstrap.patients)
            return csr_array((np.ones(len(known), np.float32), cells), shape) @ self.bootstrap.by_patient

        present = totals(gold)
        by_label = ratio(2 * totals(gold.merge(predicted)), present + totals(predicted))
        draws = ratio(by_label.sum(0), (present > 0).sum(0))
        # A resample loses rare labels, which score worst, so the resamples are centred on the estimate.
        draws[1:] = np.clip(draws[1:] + draws[0] - draws[1:].mean(), 0, 1)
        return draws


def _metrics(comparison: _Comparison, tally: SetScorer, one_to_one: bool) -> Iterator[tuple[str, Draws]]:
    concepts = comparison.concepts()
    gold_names, predicted_names = comparison.names()
    yield from tally.micro("", *concepts)
    yield "macro_f1", tally.macro(*concepts)
    if comparison.coded:
        yield "category_f1", dict(tally.micro("", *map(_categories, concepts)))["f1"]
    if comparison.kind == "medication":
        yield from _as_written(gold_names, comparison.predicted, tally)
    yield from tally.micro("exact_", gold_names, predicted_names)
    right, found = _fuzzy_hits(gold_names, predicted_names, len(tally.patients), one_to_one)
    yield from tally.rates("fuzzy_", right, found, tally.count(predicted_names), tally.count(gold_names))


def _categories(codes: pd.DataFrame) -> pd.DataFrame:
    """Each code cut to its first three characters."""
    return _sets(codes, codes["label"].replace(r"^(icd\w+ \w{3})\w+$", r"\1", regex=True))


def _as_written(gold: pd.DataFrame, rows: pd.DataFrame, tally: SetScorer) -> Iterator[tuple[str, Draws]]:
    """A row is right if its mention or its name equals a label that no other row has taken."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    forms = [
        pd.DataFrame({"item": rows["item"], "label": each_distinct(rows[[form]], _plain)})
        for form in ("mention", "name")
    ]
    edges = pd.concat(form.assign(row=range(len(rows))) for form in forms).astype({"label": "str"})
    edges = edges.merge(gold.assign(place=range(len(gold))))
    graph = csr_array((np.ones(len(edges)), (edges["row"], edges["place"])), (len(rows), len(gold)))
    hits = tally.count(gold[maximum_bipartite_matching(graph) >= 0])
    return tally.rates("written_", hits, hits, tally.count(rows), tally.count(gold))


def _fuzzy_hits(gold: pd.DataFrame, predicted: pd.DataFrame, notes: int, one_to_one: bool) -> np.ndarray:
    """For each note, the predictions that match a label and the labels that match a prediction."""
    from scipy.optimize import linear_sum_assignment

    def by_note(table: pd.DataFrame) -> list[list[str]]:
        lists: list[list[str]] = [[] for _ in range(notes)]
        for item, label in zip(table["item"].tolist(), table["label"].tolist(), strict=True):
            lists[item].append(label)
        return lists

    cutoff = FUZZY_SIMILARITY - 1e-6  # So that rounding cannot lose a pair that is exactly at it.
    hits = np.zeros((2, notes))
    for note, (ours, theirs) in enumerate(zip(by_note(predicted), by_note(gold), strict=True)):
        if ours and theirs:
            alike = cdist(ours, theirs, scorer=Levenshtein.normalized_similarity, score_cutoff=cutoff) > 0
            if one_to_one:
                hits[:, note] = alike[linear_sum_assignment(alike, maximize=True)].sum()
            else:
                hits[:, note] = alike.any(axis=1).sum(), alike.any(axis=0).sum()
    return hits


def commonest_errors(data: Data, predictions: Predictions, vocabulary: Vocabulary, most: int = 10) -> pd.DataFrame:
    """For each kind, the labels most often missed or wrongly added. A name outside the vocabulary is never shown."""
    tables = []
    for kind, gold, predicted in _kinds(data.only(predictions.status), predictions.rows):
        labelled, found = _Comparison(kind, gold, predicted, vocabulary).concepts()
        sides = labelled.merge(found, how="outer", indicator="side")
        counts = pd.crosstab(sides["label"], sides["side"]).reindex(
            columns=["both", "left_only", "right_only"], fill_value=0
        )
        table = counts.set_axis(["found", "missed", "wrongly_added"], axis=1).reset_index()
        titles = dict(zip(gold["system"] + " " + gold["code"], gold["name"], strict=True))
        table.insert(1, "name", [_title(label, titles, vocabulary) for label in table["label"]])
        errors = (table["missed"] + table["wrongly_added"])[table["name"].notna()]
        tables.append(table.loc[errors[errors > 0].nlargest(most).index].assign(kind=kind))
    columns = ["kind", "label", "name", "found", "missed", "wrongly_added"]
    return pd.concat(tables, ignore_index=True)[columns] if tables else pd.DataFrame(columns=columns)


def _title(label: str, titles: dict[str, str], vocabulary: Vocabulary) -> str | None:
    if label in vocabulary.drugs.names:
        return label
    system, _, code = label.partition(" ")
    if not any(system in pair for pair in SYSTEMS.values()):
        return None
    return vocabulary.title(system, code) or (titles[label] if pd.notna(titles.get(label)) else code)
