"""The figures of Li et al., with the workspace's beside the published ones.

The paper gives its results as bar charts. Only the bars whose value its text ties to a variant are here: Mistral 7B
with the MLP.
"""

from typing import Any

from clin_assets.studies.matching.experiments import TITLES, Experiments, variant
from clin_assets.studies.published import Address, Paper, Row
from clin_assets.studies.study import Exhibit, Study

METRICS = ("macro_f1", "auroc", "auprc", "n2c2_macro_f1")


def paper_tables(study: Study[Any], experiments: Experiments) -> list[Exhibit]:
    paper = Paper(study)

    def address(row: Row, figure: str) -> Address:
        plain = experiments.rag_lora if row["weights"] == "tuned" else experiments.rag[0]
        key = variant(plain, records=row["records"], pooling=row["pooling"]).key
        # A score on n2c2 is no counterpart of one on other patients, nor the other way round.
        comparable = (row["data"] == "n2c2") == bool(study.settings.n2c2)
        return Address(key if comparable else "", figure)

    found = [paper.contents()]
    for number, rows in paper.read("figures").groupby("figure"):
        table = rows.drop(columns="figure").dropna(axis="columns", how="all")
        title = f"The paper's Figure {number}: {TITLES[int(str(number))]}. Its data is named in each row"
        found.append(paper.beside(f"figure_{number}", title, table, [it for it in METRICS if it in table], address))
    return found
