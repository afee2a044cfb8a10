"""The linker beside medspaCy with sections and ConText, on unseen notes of 9 KB.

medspaCy's spaCy needs NumPy 1, so it runs in an environment of its own, which is made on first use. The notes are
MTSamples transcriptions, cut to size. The trained linker learns from synthetic discharge summaries.
"""

import csv
import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.speed.processes import CLI, SCRATCH, timed
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.settings import Settings
from clin_assets.sources.sample import write_sample
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data
from clin_assets.studies.extraction.linker import Linker
from clin_assets.studies.method import Cell

DATA = Path(__file__).parents[3] / "shared" / "data"
NOTES, PEER_NOTES, PEER_TERMS = 300, 40, 12_000

PEER = """
import json, sys, time
import medspacy
from loguru import logger
from medspacy.ner import TargetRule

logger.remove()
terms, notes = json.load(sys.stdin)
nlp = medspacy.load()
nlp.add_pipe("medspacy_sectionizer")
nlp.get_pipe("medspacy_target_matcher").add([TargetRule(term, "FINDING") for term in terms])
nlp(notes.pop())
started = time.process_time()
found = [(one.text, one._.is_negated, one._.section_category) for doc in nlp.pipe(notes) for one in doc.ents]
print(len(notes) / (time.process_time() - started))
"""


def real_notes(count: int = 785) -> list[str]:
    """All the transcriptions, joined and cut into equal notes. With the usual count, each has about 9 KB."""
    text = "\n\n".join(pd.read_csv(DATA / "unlabelled" / "notes.csv.gz")["text"].dropna())
    size = len(text) // count
    return [text[number * size : (number + 1) * size] for number in range(count)]


def as_data(texts: list[str]) -> Data:
    return Data(("note_id",), pd.DataFrame({"note_id": map(str, range(len(texts))), "text": texts}))


def medspacy_rate(vocabulary: Vocabulary, notes: list[str]) -> float:
    python = SCRATCH / "medspacy" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", SCRATCH / "medspacy"], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", "numpy<2", "medspacy"], check=True, capture_output=True)
    terms = vocabulary.drugs.names + sorted(set(vocabulary.titles("icd10cm").values()), key=lambda one: (len(one), one))
    given = json.dumps([terms[:PEER_TERMS], notes])
    return float(subprocess.run([python, "-c", PEER], input=given, text=True, check=True, capture_output=True).stdout)


def linker_rate(linker: Linker, notes: list[str]) -> float:
    linker.predict(as_data(notes[-1:]))
    started = time.process_time()
    linker.predict(as_data(notes[:-1]))
    return (len(notes) - 1) / (time.process_time() - started)


def synthetic_admissions(folder: Path) -> Data:
    write_sample(folder, 400, extraction_only=True)
    notes = pd.read_csv(folder / "note" / "discharge.csv.gz", dtype=str)

    def labels(table: str, **columns: object) -> pd.DataFrame:
        rows = pd.read_csv(folder / "hosp" / f"{table}.csv.gz", dtype=str).assign(**columns)
        return rows.merge(notes[["note_id", "hadm_id"]]).reindex(columns=["note_id", "kind", "system", "code", "name"])

    coded = [
        labels(
            table, kind=kind, system=lambda rows, end=end: "icd" + rows["icd_version"] + end, code=pd.col("icd_code")
        )
        for table, kind, end in (("diagnoses_icd", "diagnosis", "cm"), ("procedures_icd", "procedure", "pcs"))
    ]
    drugs = labels("prescriptions", kind="medication", name=pd.col("drug"))
    return Data(("note_id",), notes[["note_id", "text"]], pd.concat([*coded, drugs]).astype("str"))


def time_the_command(notes: list[str], counts: list[int]) -> None:
    """A child's peak memory starts from its parent's, so this comes first and holds no table."""
    with TemporaryDirectory() as scratch:
        for count in counts:
            with Path(scratch, "notes.csv").open("w", newline="", encoding="utf-8") as file:
                table = csv.writer(file)
                table.writerow(["note_id", "text"])
                table.writerows((number, f"{number}. {notes[number % len(notes)]}") for number in range(count))
            timing = timed(*CLI, "extract", "notes.csv", "-o", "found.csv", folder=Path(scratch))
            print(f"extract, {count} notes: {timing}")


def main() -> None:
    notes = real_notes()
    # The first run fills the cache.
    time_the_command(notes, [1, 1, *map(int, sys.argv[1:] or (2000, 20_000))])
    dictionary = DATA / "mimic-iv-demo" / "hosp" / "d_icd_procedures.csv.gz"
    plain = Context(cache=SCRATCH / "cache")
    full = Context(Settings.parse({"vocabulary": {"procedures": [dictionary]}}), plain.cache)
    untrained, trained = (Linker(Cell("linker", "linker"), context) for context in (plain, full))
    with TemporaryDirectory() as scratch:
        peer = medspacy_rate(untrained.vocabulary, notes[: PEER_NOTES + 1])
        print(f"medspaCy: {peer:.1f} notes a second")
        rate = linker_rate(untrained, notes[: NOTES + 1])
        print(f"linker, untrained: {rate:.1f} notes a second, {rate / peer:.1f}x")
        trained.fit(synthetic_admissions(Path(scratch)), as_data([]))
        rate = linker_rate(trained, notes[NOTES + 1 : 2 * NOTES + 2])
        print(f"linker, trained on three kinds: {rate:.1f} notes a second, {rate / peer:.1f}x")


if __name__ == "__main__":
    main()
