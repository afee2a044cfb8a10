"""The tables of Jang et al., with the workspace's figures beside the published ones."""

from typing import Any

import pandas as pd

from clin_assets.studies.jargon.exhibits import SHOTS, labelled_notes
from clin_assets.studies.published import Address, Paper, Row
from clin_assets.studies.study import Exhibit, Results, Study

RANKING, RATES = ["f1", "mrr"], ["precision", "recall"]
TABLES = {
    2: ("models", RANKING, "F1 and MRR of each model"),
    3: ("baselines", RANKING, "F1 and MRR of the baselines, for which the paper names no prompt"),
    4: ("sizes", RANKING, "F1 and MRR by the number of model-labelled notes"),
    6: ("models", RATES, "precision and recall of each model"),
    7: ("baselines", RATES, "precision and recall of the baselines"),
    8: ("sizes", RATES, "precision and recall by the number of model-labelled notes"),
}


def paper_tables(study: Study[Any]) -> list[Exhibit]:
    if study.settings.protocol != "paper":
        return []
    paper = Paper(study)

    def notes(results: Results) -> pd.DataFrame:
        ours = labelled_notes(results)
        ours["group"] = ours["group"].str.lower()
        return ours.merge(paper.read("notes"), how="outer", on="group", suffixes=("", "_published"))

    found = [paper.contents(), Exhibit("paper_table_1", "The paper's Table 1: the labelled notes", (), notes)]
    for number, (file, figures, title) in TABLES.items():
        table = paper.read(file).drop(columns=RATES if figures is RANKING else RANKING)
        found.append(paper.beside(f"table_{number}", f"The paper's Table {number}: {title}", table, figures, _address))
    return found


def _address(row: Row, figure: str) -> Address:
    shots, model, tuned_on = SHOTS[row["examples"]], row["model"], row["tuned on"]
    starts = {"none": f"{shots}.{model}", "gold": f"lora.{model}.{shots}"}
    start = starts.get(tuned_on, f"lora_augmented.{model}.n{tuned_on}.{shots}")
    return Address(f"{start}.{row['prompt']}.top{row['top']}", f"{figure}_top{row['top']}")
