"""Whole commands in this tree against release 0.1.0.

`run` starts from a new workspace, and learns from synthetic discharge summaries of 10 KB. The jobs read MTSamples
transcriptions, cut into notes of 9 KB. Both releases run in this environment, one after the other. Each has compiled
its vocabularies before a job is timed, and has not seen that job's notes.
"""

import argparse
import resource
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.speed.linker import real_notes
from benchmarks.speed.processes import CLI, SCRATCH, timed
from clin_assets.sources.sample import write_sample

RELEASE = "feb0737"
ONLY_THEN = ["beautifulsoup4"]
"""What that release needs and this tree does not."""
TREE = Path(__file__).parents[2]
JOB_NOTES, LABELLED_NOTES = 785, 10_000
MORE = 100
"""One note in this many is new to the second `extraction_applied`."""
LINKER_VERSION = 3
SETTINGS = """
[vocabulary]
diagnoses = ["../sample/hosp/d_icd_diagnoses.csv.gz"]
procedures = ["../sample/hosp/d_icd_procedures.csv.gz"]

[extraction]
notes = "../notes.csv"
labels = "../labels.csv"
methods = ["tfidf", "linker"]
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} s of CPU)"

    def times(self, other: "Cost") -> str:
        return f"{self.seconds / other.seconds:.1f}x ({self.cpu_seconds / other.cpu_seconds:.1f}x in CPU)"


@dataclass(frozen=True)
class Contender:
    code: Path
    workspace: Path

    def __call__(self, *arguments: object) -> Cost:
        """Run `clin-assets ARGUMENTS` beside the workspace, with a user cache of its own."""
        environment = f"PYTHONPATH={self.code}", f"XDG_CACHE_HOME={self.workspace}-cache"
        before = _children_cpu_seconds()
        timing = timed("env", *environment, *CLI, *arguments, folder=self.workspace.parent)
        return Cost(timing.seconds, _children_cpu_seconds() - before)


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def check_out(folder: Path) -> Path:
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE, "clin_assets", "dbt_project"], cwd=TREE)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--target", folder, *ONLY_THEN], check=True)
    return folder


def labelled_notes(folder: Path, count: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    write_sample(folder, 2 * count, extraction_only=True)  # A patient has about one summary.
    notes = pd.read_csv(folder / "note" / "discharge.csv.gz", dtype=str).query("note_type == 'DS'").head(count)
    drugs = pd.read_csv(folder / "hosp" / "prescriptions.csv.gz", dtype=str).dropna(subset="drug")
    tables = [drugs[drugs["drug"].str.strip() != ""].assign(kind="medication")]
    for table, kind, ending in ("diagnoses_icd", "diagnosis", "cm"), ("procedures_icd", "procedure", "pcs"):
        codes = pd.read_csv(folder / "hosp" / f"{table}.csv.gz", dtype=str)
        tables.append(codes.assign(kind=kind, system="icd" + codes["icd_version"] + ending))
    labels = notes[["note_id", "hadm_id"]].merge(pd.concat(tables)).rename(columns={"icd_code": "code", "drug": "name"})
    notes = notes.rename(columns={"subject_id": "patient_id"})[["note_id", "patient_id", "text"]]
    return notes, labels[["note_id", "kind", "system", "code", "name"]].drop_duplicates()


def report(work: str, released: Cost, now: Cost) -> None:
    print(f"{work}: {released} then, {now} now, {released.times(now)}", flush=True)


def measure(folder: Path, labelled_count: int) -> None:
    notes, labels = labelled_notes(folder / "sample", JOB_NOTES + labelled_count + labelled_count // MORE)
    real = pd.DataFrame({"text": real_notes(2 + JOB_NOTES)}).assign(note_id=lambda rows: rows.index)
    for name, rows in {"first": real[:1], "one": real[1:2], "many": real[2:], "synthetic": notes[:JOB_NOTES]}.items():
        rows.assign(patient_id=rows["note_id"]).to_csv(folder / f"{name}.csv", index=False)
    grown = notes[JOB_NOTES:].reset_index(drop=True)
    labelled = grown[grown.index % (MORE + 1) != MORE // 2]
    labelled.to_csv(folder / "notes.csv", index=False)
    labels.merge(labelled["note_id"]).to_csv(folder / "labels.csv", index=False)

    both = Contender(check_out(folder / "code"), folder / "released"), Contender(TREE, folder / "now")
    for one in both:
        subprocess.run([sys.executable, "-m", "compileall", "-q", one.code / "clin_assets"], check=True)
        one.workspace.mkdir()
        (one.workspace / "clin.toml").write_text(SETTINGS)

    report(f"run, {len(labelled):,} labelled notes", *(one("run", "-w", one.workspace) for one in both))
    for one in both:
        one("promote", "extraction", LINKER_VERSION, "-w", one.workspace)

    def time_job(work: str, command: str, given: str, *more: object, with_champion: bool = False) -> None:
        costs = []
        for one in both:
            rest = [*more, "-o", "out.csv", *(["-w", one.workspace] if with_champion else [])]
            one(command, "first.csv", *rest)
            costs.append(one(command, given, *rest))
        report(work, *costs)

    time_job("extract with a champion, one note", "extract", "one.csv", with_champion=True)
    time_job(f"extract with a champion, {JOB_NOTES} notes", "extract", "many.csv", with_champion=True)
    time_job(f"The same, {JOB_NOTES} synthetic summaries", "extract", "synthetic.csv", with_champion=True)
    time_job(f"jargon, {JOB_NOTES} notes", "jargon", "many.csv")
    time_job(f"match, {JOB_NOTES} patients and 8 trials", "match", "many.csv", "sample/trials.jsonl")

    now = both[1]
    first = now("run", "extraction_applied", "-w", now.workspace)
    grown.to_csv(folder / "notes.csv", index=False)
    again = now("run", "extraction_applied", "-w", now.workspace)
    added = len(grown) - len(labelled)
    print(f"extraction_applied: {first} at first, {again} with {added} more notes among them, {first.times(again)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labelled", type=int, default=LABELLED_NOTES, help="How many notes `run` learns from.")
    labelled = parser.parse_args().labelled
    SCRATCH.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=SCRATCH) as scratch:
        measure(Path(scratch), labelled)


if __name__ == "__main__":
    main()
