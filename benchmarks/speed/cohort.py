"""From MIMIC-IV's CSV files, generated at v3.1's full size, to a cohort and its labels: clin-assets and pandas."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.speed.processes import CLI, SCRATCH, timed

PATIENTS = 364_627


def with_pandas(mimic: Path, out: Path, *text: str) -> None:
    """The paper's cohort, reading only the columns that it needs. With `text`, it keeps the notes, as we do."""

    def read(table: str, *columns: str) -> pd.DataFrame:
        types = {"icd_code": "str", "drug": "category"}
        return pd.read_csv(next(mimic.glob(f"*/{table}.csv.gz")), usecols=columns, dtype=types)

    labels = []
    for kind, table in (("diagnosis", "diagnoses"), ("procedure", "procedures")):
        codes = read(f"{table}_icd", "hadm_id", "icd_code", "icd_version")
        codes = codes.assign(icd_code=codes["icd_code"].str.strip()).drop_duplicates()
        titles = read(f"d_icd_{table}", "icd_code", "icd_version", "long_title").rename(columns={"long_title": "name"})
        labels.append(codes.merge(titles, how="left").assign(kind=kind))
    drugs = read("prescriptions", "hadm_id", "drug").dropna().drop_duplicates()
    drugs = drugs.assign(name=drugs.pop("drug").str.strip().str.lower()).drop_duplicates()
    labels.append(drugs.assign(kind="medication"))

    notes = read("discharge", "note_id", "subject_id", "hadm_id", "note_type", "note_seq", *text)
    notes = notes[notes["note_type"] == "DS"].sort_values("note_seq").drop_duplicates("hadm_id", keep="last")
    for table, ends in zip(labels, ((3, 20), (1, 8), (10, 50)), strict=True):
        notes = notes[notes["hadm_id"].map(table["hadm_id"].value_counts()).between(*ends)]
    notes.to_parquet(out / "cohort.parquet")
    pd.concat(notes[["note_id", "hadm_id"]].merge(table) for table in labels).to_parquet(out / "labels.parquet")


def main() -> None:
    from clin_assets.sources.sample import write_sample

    mimic = SCRATCH / "full_size"
    if not mimic.exists():
        write_sample(mimic, PATIENTS, extraction_only=True)
    with TemporaryDirectory(dir=SCRATCH) as scratch:
        folder = Path(scratch)
        settings = f'[data]\nmimic = "{mimic}"\n[extraction]\nprotocol = "paper"\nmax_patients = {PATIENTS}\n'
        (folder / "clin.toml").write_text(settings)
        ours = timed(*CLI, "run", "extraction_labels", "-w", folder)
        print(f"clin-assets: {ours}")
        for name, columns in (("keeping the notes", ["text"]), ("ids alone", [])):
            theirs = timed(sys.executable, "-m", __spec__.name, mimic, folder, *columns)
            print(f"pandas, {name}: {theirs}; ours is {theirs.seconds / ours.seconds:.1f}x")
        files = ("warehouse/extraction_labels.parquet", "labels.parquet")
        print("Labels, ours and theirs:", *(f"{len(pd.read_parquet(folder / file)):,}" for file in files))


if __name__ == "__main__":
    with_pandas(*map(Path, sys.argv[1:3]), *sys.argv[3:]) if sys.argv[1:] else main()
