"""`init --paper plm-icd`, on synthetic tables with a split file in the published layout."""

import re

import pandas as pd
import pytest

from clin_assets.cli.starter import starter
from clin_assets.core.errors import UserError
from clin_assets.sources.mimic import split_input
from clin_assets.sources.sample import write_sample
from clin_assets.studies.catalog import open_study, open_workspace
from clin_assets.studies.study import Results

FILE = "mimiciv_icd10_split.feather"


def read(mimic, table):
    return pd.read_csv(next(mimic.glob(f"*/{table}.csv.gz")), dtype={"icd_code": "str"})


def write_split(folder, version):
    """Every admission of that ICD version but those of the first patient."""
    mimic = folder / "mimic"
    coded = read(mimic, "diagnoses_icd").query(f"icd_version == {version}")["hadm_id"]
    admissions = read(mimic, "admissions").merge(coded.drop_duplicates())
    patients = pd.factorize(admissions["subject_id"])[0]
    split = pd.DataFrame(
        {"_id": admissions["hadm_id"], "split": [("train", "train", "val", "test")[n % 4] for n in patients]}
    )
    split[patients > 0].reset_index(drop=True).to_feather(folder / FILE)


@pytest.fixture(scope="module")
def benchmark(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("benchmark")
    write_sample(folder / "mimic", 150, brief=True, extraction_only=True)
    settings = starter(folder / "mimic", paper="plm-icd")
    (folder / "clin.toml").write_text(re.sub(r"(?m)^methods = .*", 'methods = ["tfidf"]', settings))
    write_split(folder, 10)
    cli("run", "extraction_benchmark_scores", "extraction_attrition", "-w", folder)
    return open_workspace(folder)


def test_the_cohort_is_the_listed_admissions_with_their_common_codes(benchmark):
    mimic = benchmark.root / "mimic"
    summaries = read(mimic, "discharge").query("note_type == 'DS'")["hadm_id"]
    codes = pd.concat(read(mimic, table).assign(table=table) for table in ("diagnoses_icd", "procedures_icd"))
    codes = codes[(codes["icd_version"] == 10) & codes["hadm_id"].isin(summaries)]
    codes = codes.assign(code=codes["icd_code"].str.strip()).drop_duplicates(["hadm_id", "table", "code"])
    common = codes[codes.groupby(["table", "code"])["code"].transform("size") >= 10]
    listed = common.merge(pd.read_feather(benchmark.root / FILE), left_on="hadm_id", right_on="_id")
    ours = benchmark.read("extraction_labels").merge(benchmark.read("extraction_cohort"))
    ours = ours.assign(hadm_id=ours["admission_id"].astype(int), split=ours["split"].replace("validation", "val"))
    columns = ["hadm_id", "split", "code"]
    assert sorted(ours[columns].to_numpy().tolist()) == sorted(listed[columns].to_numpy().tolist())
    removed = benchmark.read("extraction_attrition").set_index("name")["removed"]
    assert list(removed.index) == ["all", "summary", "icd_version", "common_code", "split_file"]
    assert removed["split_file"] == common["hadm_id"].nunique() - listed["hadm_id"].nunique() > 0
    assert len(codes) > len(common)


def test_every_score_has_an_interval_and_stands_beside_the_published_one(benchmark):
    table = benchmark.read("extraction_benchmark_scores").set_index("metric")
    assert len(table) == 8
    assert table["tfidf"].between(table["tfidf_low"], table["tfidf_high"]).all()
    assert table.loc["pooled_macro_auc", "tfidf"] > table.loc["pooled_macro_auc", "most_frequent"] == 0.5
    assert table.loc["pooled_micro_f1", "PLM-ICD_published"] == 0.585


def test_the_split_file_of_the_other_icd_version_is_refused(benchmark, cli):
    listed = (benchmark.root / FILE).read_bytes()
    write_split(benchmark.root, 9)
    said = cli("run", "extraction_given_split", "-w", benchmark.root, status=2)
    (benchmark.root / FILE).write_bytes(listed)
    assert "coded in the other ICD version" in said


@pytest.mark.parametrize(
    ("columns", "problem"),
    [
        (None, "not a whole Feather file"),
        ({"hadm_id": [1], "split": ["train"]}, "no column '_id'"),
        ({"_id": [1, 2], "split": ["train", "holdout"]}, "row 2: split 'holdout' is not one of"),
        ({"_id": [1, None], "split": ["train", "val"]}, "row 2: _id is empty"),
        ({"_id": ["1-DS-2"], "split": ["train"]}, "is not a whole number"),
        ({"_id": [1, 1], "split": ["train", "test"]}, "_id '1' is also on an earlier row"),
        ({"_id": [], "split": []}, "no rows"),
    ],
)
def test_a_malformed_split_file_is_refused_with_its_name_and_the_cause(tmp_path, columns, problem):
    file = tmp_path / FILE
    file.write_text("_id,split\n1,train\n")
    if columns:
        pd.DataFrame(columns).to_feather(file)
    with pytest.raises(UserError, match=f"{FILE}: .*{problem}"):
        split_input(file).land(tmp_path / "landed.parquet")


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ('protocol = "plm-icd"', "split_file: it is not set"),
        ('split_file = "lost.feather"', "there is no file .*lost.feather"),
        ('notes = "notes.csv"\nicd_version = 10', "are for MIMIC"),
        ("min_code_count = 5", "needs protocol"),
    ],
)
def test_settings_that_cannot_give_the_benchmark_are_refused(benchmark, tmp_path, keys, problem):
    (tmp_path / "clin.toml").write_text(f'[data]\nmimic = "{benchmark.root}/mimic"\n[extraction]\n{keys}\n')
    with pytest.raises(UserError, match=problem):
        open_study(open_workspace(tmp_path), "extraction").inputs()


def test_the_published_scores_of_icd_10_are_not_shown_for_icd_9(tmp_path):
    (tmp_path / "clin.toml").write_text(starter(sample=True, paper="plm-icd").replace("version = 10", "version = 9"))
    exhibit = open_study(open_workspace(tmp_path), "extraction").exhibits()[0]
    score = {"cell": "tfidf", "split": "test", "metric": "pooled_micro_f1", "value": 0.5, "low": 0.4, "high": 0.6}
    table = exhibit.build(Results(None, pd.DataFrame([score]), None))
    assert table["tfidf"].tolist() == [0.5]
    assert table["PLM-ICD_published"].isna().all()
