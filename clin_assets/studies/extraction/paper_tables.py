"""The tables of the extraction paper and of the coding benchmark, with your figures beside the published ones."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from clin_assets.studies.extraction import canonical
from clin_assets.studies.extraction.encoder import Encoder
from clin_assets.studies.extraction.exhibits import RATES, usage
from clin_assets.studies.published import Address, Paper, Row
from clin_assets.studies.study import OVERALL, Exhibit, Results, Study

F1S = ("exact_f1", "fuzzy_f1", "judge_f1")
USAGE = ("extraction_cost", "judge_cost", "seconds_per_note", "input_tokens_per_note", "output_tokens_per_note")
PUBLISHED_ENCODER = {
    "model": "Bio_ClinicalBERT",
    "batch_size": 4,
    "head_rate": 1e-3,
    "encoder_rate": 2e-5,
    "epochs": 50,
    "patience": 10,
}


def paper_tables(study: Study[Any]) -> list[Exhibit]:
    if study.settings.protocol != "paper":
        return []
    paper = Paper(study)

    def used(results: Results) -> pd.DataFrame:
        scored = set(results.scores["cell"])
        table = usage([cell for cell in study.cells if cell.key in scored], results).reindex(columns=["method", *USAGE])
        table = table.rename(columns={"method": "cell"}).melt("cell", var_name="metric").dropna()
        return table.assign(split="test", part=OVERALL)

    return [
        paper.contents(),
        Exhibit("paper_tables_1_2", "The paper's Tables 1 and 2: settings", (), lambda _: _settings(study)),
        paper.beside(
            "tables_3_4",
            "The paper's Tables 3 and 4: prompting, on the validation notes",
            paper.read("prompting"),
            F1S,
            partial(_prompted, "validation", ""),
        ),
        paper.beside(
            "table_5",
            "The paper's Table 5: with canonicalization. Its overall figure implies 0.022 where it prints 0.22",
            paper.read("canonical"),
            F1S,
            partial(_prompted, "test", ".canonical"),
        ),
        paper.beside(
            "tables_6_7",
            "The paper's Tables 6 and 7: dollars, seconds and tokens, on its 84 validation notes and your test notes",
            paper.read("usage"),
            USAGE,
            partial(_prompted, "test", ""),
            used,
        ),
        paper.beside(
            "table_8",
            "The paper's Table 8: the encoder",
            paper.read("encoder"),
            RATES,
            lambda row, figure: Address("encoder", figure, part=row["kind"]),
        ),
        paper.beside(
            "table_9",
            "The paper's Table 9: the three approaches. Its first row repeats the validation figures of its Table 3",
            paper.read("comparison"),
            F1S,
            lambda row, figure: Address(row["cell"], figure),
        ),
        Exhibit("paper_table_10", "The paper's Table 10: one physician, 46 notes", (), lambda _: paper.read("ratings")),
    ]


def benchmark_tables(study: Study[Any]) -> list[Exhibit]:
    """The MIMIC-IV coding benchmark's scores and split. PLM-ICD's scores are known here for ICD-10 alone."""
    keys, version = tuple(cell.key for cell in study.cells), study.dbt_vars()["icd_version"]

    def published(name: str) -> pd.DataFrame:
        table = Paper(study).read(name)
        return table[table["icd_version"] == version].drop(columns="icd_version")

    def scores(results: Results) -> pd.DataFrame:
        ours = results.scores[(results.scores["split"] == "test") & results.scores["metric"].str.startswith("pooled_")]
        table = ours[["metric"]].drop_duplicates()
        for key, rows in ours.groupby("cell", sort=False):
            names = {"value": key, "low": f"{key}_low", "high": f"{key}_high"}
            table = table.merge(rows[["metric", *names]].rename(columns=names))
        return table.merge(published("plm_icd"), how="left")

    def sizes(results: Results) -> pd.DataFrame:
        table, ours = published("plm_icd_split"), study.workspace.read("extraction_splits", ["split"])["split"]
        table.insert(1, "notes", table["split"].map(ours.value_counts()))
        return table

    return [
        Exhibit("benchmark_scores", f"The MIMIC-IV ICD-{version} coding benchmark, on the test notes", keys, scores),
        Exhibit(
            "benchmark_split",
            "The benchmark's split: your scores compare with published ones only if these sizes agree",
            keys[:1],
            sizes,
        ),
    ]


def _prompted(split: str, ending: str, row: Row, figure: str) -> Address:
    return Address(f"{row['method']}.{row['model']}{ending}", figure, split, row.get("kind", OVERALL))


def _settings(study: Study[Any]) -> pd.DataFrame:
    encoder = Encoder.Options.parse(study.settings.options.get("encoder", {}), root=study.workspace.root)
    ours = dict(encoder) | {"model": Path(encoder.model).name}
    rows = [
        ("embedder", Path(study.workspace.settings.embedder.name).name, "S-PubMedBERT (MS MARCO)"),
        ("neighbours", canonical.NEIGHBOURS, 3),
        ("least cosine", canonical.THRESHOLD, 0.7),
        *((f"encoder: {name}", ours[name], value) for name, value in PUBLISHED_ENCODER.items()),
    ]
    return pd.DataFrame([map(str, row) for row in rows], columns=["setting", "yours", "published"])
