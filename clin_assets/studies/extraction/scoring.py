"""Extraction's scores: on codes and ingredients, which choose the champion, and the paper's, on names."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from clin_assets.clinical.codes import normalize_code
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.statistics import Bootstrap, Draws, ratio
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.extraction.labels import SYSTEMS, each_distinct
from clin_assets.studies.extraction.schemas import KINDS
from clin_assets.studies.study import OVERALL, Scores

FUZZY_SIMILARITY = 0.6
NOT_CLAIMED = ("absent", "family", "allergy")
"""Assertions under which a row does not say that the patient has the thing."""


def score(data: Data, rows: pd.DataFrame, bootstrap: Bootstrap, vocabulary: Vocabulary, one_to_one: bool) -> Scores:
    """Each metric for each kind that has labels, and overall as the mean of those kinds."""
    by_kind = {
        kind: dict(_metrics(_Comparison(kind, gold, predicted, vocabulary), _Tally(data, bootstrap), one_to_one))
        for kind, gold, predicted in _kinds(data, rows)
    }
    scores = {(metric, kind): draws for kind, metrics in by_kind.items() for metric, draws in metrics.items()}
    for metric in dict.fromkeys(metric for metric, _ in scores):
        scores[metric, OVERALL] = np.mean([kind[metric] for kind in by_kind.values() if metric in kind], axis=0)
    return scores or {("f1", OVERALL): np.full(len(bootstrap.counts), np.nan)}


def _kinds(data: Data, rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """Each kind's labels and predictions, with `item`, the note's place in `data`."""
    places = data.items[[*data.key, "diagnosis_system", "procedure_system"]].assign(item=range(len(data)))
    gold = data.labels.merge(places, on=list(data.key)).assign(mention=None)
    predicted = rows[~rows["assertion"].isin(NOT_CLAIMED)].merge(places, on=list(data.key))
    for kind in KINDS:
        if (gold["kind"] == kind).any():
            yield kind, gold[gold["kind"] == kind], predicted[predicted["kind"] == kind]


class _Comparison:
    """One kind's labels and predictions, as sets of `item, label`."""

    def __init__(self, kind: str, gold: pd.DataFrame, predicted: pd.DataFrame, vocabulary: Vocabulary) -> None:
        self.kind = kind
        self.vocabulary = vocabulary
        self.tables = gold, predicted
        self.coded = kind in SYSTEMS and gold["code"].notna().any()
        # The labels' own titles count as dictionary entries, so that an exact name is always a hit.
        titled = gold.dropna(subset=["code", "name"])[["system", "name", "code"]].drop_duplicates()
        self.codes = {(system, _plain(name)): code for system, name, code in titled.itertuples(index=False)}

    def concepts(self) -> list[pd.DataFrame]:
        if self.kind == "medication":
            return [_sets(table, each_distinct(table[["name", "mention"]], self._ingredients)) for table in self.tables]
        columns = [f"{self.kind}_system", "system", "code", "name", "mention"]
        return [_sets(table, each_distinct(table[columns], self._code)) for table in self.tables]

    def _ingredients(self, name: str | None, mention: str | None) -> tuple[str, ...]:
        return self.vocabulary.drugs.ingredients(name or mention or "") or (_plain(name or mention),)

    def _code(self, usual: str, system: str | None, code: str | None, name: str | None, mention: str | None) -> str:
        text = _plain(name or mention)
        if code and self.coded:
            # Another tool may write "ICD-10-CM" or nothing; only the version tells two codes apart.
            return f"{SYSTEMS[self.kind]['9' in (system or usual)]} {normalize_code(code)}"
        found = self.codes.get((usual, text)) or self.vocabulary.code(usual, text)
        return f"{usual} {found}" if found else text

    def names(self) -> list[pd.DataFrame]:
        return [
            _sets(table, each_distinct(table[["system", "code", "name", "mention"]], self._name))
            for table in self.tables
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


class _Tally:
    """Turns counts for each note into bootstrap draws."""

    def __init__(self, data: Data, bootstrap: Bootstrap) -> None:
        self.patients = data.items["patient_id"]
        self.bootstrap = bootstrap

    def count(self, table: pd.DataFrame) -> np.ndarray:
        return np.bincount(table["item"], minlength=len(self.patients))

    def rates(self, prefix: str, *counts: np.ndarray) -> Iterator[tuple[str, Draws]]:
        """From the right predictions, the labels found, and all predictions and labels."""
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


def _metrics(comparison: _Comparison, tally: _Tally, one_to_one: bool) -> Iterator[tuple[str, Draws]]:
    concepts, names = comparison.concepts(), comparison.names()
    yield from tally.micro("", *concepts)
    yield "macro_f1", tally.macro(*concepts)
    if comparison.coded:
        category = partial(pd.Series.replace, to_replace=r"^(icd\w+ \w{3})\w+$", value=r"\1", regex=True)
        yield next(tally.micro("category_", *(_sets(table, category(table["label"])) for table in concepts)))
    if comparison.kind == "medication":
        yield from _as_written(names[0], comparison.tables[1], tally)
    yield from tally.micro("exact_", *names)
    yield from tally.rates(
        "fuzzy_", *_fuzzy_hits(names[0], names[1], len(tally.patients), one_to_one), *map(tally.count, names[::-1])
    )


def _as_written(gold: pd.DataFrame, rows: pd.DataFrame, tally: _Tally) -> Iterator[tuple[str, Draws]]:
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

    hits = np.zeros((2, notes))
    for note, (ours, theirs) in enumerate(zip(by_note(predicted), by_note(gold), strict=True)):
        if ours and theirs:
            alike = (
                cdist(ours, theirs, scorer=Levenshtein.normalized_similarity, score_cutoff=FUZZY_SIMILARITY - 1e-6) > 0
            )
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
