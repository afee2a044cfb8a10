"""Each job with a trained champion, through each interface, at a small size and at ten times that."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
import pandas as pd

import clin_assets
from benchmarks.speed.processes import CLI, SCRATCH, timed
from clin_assets.sources.sample import write_sample
from clin_assets.studies.catalog import open_workspace
from clin_assets.tracking.store import tracking_uri

SIZES = (100, 1000)
JOBS = {"extraction": "extract", "jargon": "jargon", "matching": "match"}
SETTINGS = """
[data]
mimic = "."
[extraction]
methods = ["linker"]
max_patients = 80
[jargon]
methods = ["ranker"]
terms = "../labelled/jargon_terms.csv"
folds = 1
[matching]
methods = ["screener"]
patients = "note/discharge.csv.gz"
trials = "../labelled/trials.jsonl"
judgements = "../labelled/judgements.csv"
folds = 1
"""


def seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def measure(folder: Path, size: int) -> None:
    """A sample of more patients begins with the same ones, so the same labels serve at both sizes."""
    write_sample(folder, size * 10 // 9)
    (folder / "clin.toml").write_text(SETTINGS)
    print(f"run, first: {timed(*CLI, 'run', '-w', folder)}; with nothing changed: {timed(*CLI, 'run', '-w', folder)}")
    notes = pd.read_csv(folder / "note/discharge.csv.gz", dtype=str)[["note_id", "text"]]
    notes = notes.assign(patient_id=notes["note_id"])
    notes.to_csv(table := folder / "notes.csv", index=False)
    notes.head(1).to_csv(one := folder / "one.csv", index=False)
    trials = folder.with_name("labelled") / "trials.jsonl"
    mlflow.set_tracking_uri(tracking_uri(open_workspace(folder)))
    mlflow.set_registry_uri(mlflow.get_tracking_uri())
    for study, name in JOBS.items():
        more = [trials] if name == "match" else []
        flat = notes
        if more:
            flat = notes.merge(pd.read_json(trials, lines=True)[["trial_id", "title", "criteria"]], how="cross")
        flat = flat.drop(columns="note_id" if more else "patient_id")
        job = partial(getattr(clin_assets, name), workspace=folder)
        model = mlflow.pyfunc.load_model(f"models:/{study}@champion")
        job(one, *more), model.predict(flat.head(1))
        out = ["-o", folder / "out.csv", "-w", folder]
        times = {
            "CLI, one note": timed(*CLI, name, one, *more, *out).seconds,
            "CLI": timed(*CLI, name, table, *more, *out).seconds,
            "Python": seconds(partial(job, table, *more)),
            "pyfunc": seconds(partial(model.predict, flat)),
            "Dagster": timed(*CLI, "run", f"{study}_applied", "-w", folder).seconds,
        }
        print(f"{name}, {len(notes):,} notes:", "; ".join(f"{way} {taken:.1f} s" for way, taken in times.items()))


def main() -> None:
    print(f"--help: {timed(*CLI, '--help')}")
    SCRATCH.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=SCRATCH) as scratch:
        write_sample(Path(scratch, "labelled"), 80)
        for size in SIZES:
            measure(Path(scratch, str(size)), size)


if __name__ == "__main__":
    main()
