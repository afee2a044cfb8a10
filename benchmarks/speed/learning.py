"""The linker's learning curve: F1, time and memory at 1,000, 10,000 and 90,000 synthetic summaries with 8,000 codes.

A code's frequency falls with its rank, as in a hospital. A summary names a code by its title, or in a local wording
that only training can teach, or not at all. So the F1 shows that learning goes on, and says nothing about real notes.
"""

import resource
import subprocess
import sys
import time
from datetime import datetime
from itertools import accumulate
from random import Random

import pandas as pd
from wordfreq import top_n_list

from benchmarks.speed.processes import SCRATCH
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.sources.sample.catalog import Concept
from clin_assets.sources.sample.patients import Problem, Stay
from clin_assets.sources.sample.summary import write_summary
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data
from clin_assets.studies.extraction.linker import Linker
from clin_assets.studies.method import Cell

SIZES = (1000, 10_000, 90_000)
CODES, CODES_PER_NOTE, TEST_NOTES = 8000, 15, 1000
UNWRITTEN = 0.1
STAY = datetime(2150, 1, 1), datetime(2150, 1, 5)


def concepts(vocabulary: Vocabulary) -> dict[str, Concept]:
    """Commonest first."""
    random, titles = Random(0), vocabulary.titles("icd10cm")
    full = [code for code in sorted(titles) if len(code) < 7 and not vocabulary.is_prefix("icd10cm", code)]
    words = [word for word in top_n_list("en", 20_000)[5000:] if word.isalpha()]
    return {
        code: Concept([titles[code].lower(), " ".join(random.sample(words, 2))], unwritten=UNWRITTEN)
        for code in random.sample(full, CODES)
    }


def admissions(known: dict[str, Concept], numbers: range) -> Data:
    codes, weights = list(known), list(accumulate(1 / (rank + 5) for rank in range(CODES)))
    texts, labels = [], []
    for number in numbers:
        random = Random(number)
        coded = sorted(set(random.choices(codes, cum_weights=weights, k=CODES_PER_NOTE)))
        problems = [Problem(known[code], random.random() < 0.5, [], ()) for code in coded]
        absent = [known[code] for code in random.sample(codes, CODES_PER_NOTE) if code not in coded]
        stay = Stay(str(number), str(number), random.choice("FM"), 60, *STAY, problems, [], absent)
        texts.append(write_summary(stay, random, brief=False).text)
        labels += [(str(number), "diagnosis", "icd10cm", code, None) for code in coded]
    items = pd.DataFrame({"note_id": map(str, numbers), "text": texts}, dtype="str")
    return Data(
        ("note_id",), items, pd.DataFrame(labels, columns=["note_id", "kind", "system", "code", "name"], dtype="str")
    )


def measure(size: int) -> None:
    linker = Linker(Cell("linker", "linker"), Context(cache=SCRATCH / "cache"))
    known = concepts(linker.vocabulary)
    train, test = admissions(known, range(TEST_NOTES, TEST_NOTES + size)), admissions(known, range(TEST_NOTES))
    started = time.process_time()
    linker.fit(train, train.emptied())
    seconds = time.process_time() - started
    rows = linker.predict(test.unlabelled()).rows.query("kind == 'diagnosis'")
    hits = rows.assign(code=rows["code"].str.replace(".", "")).merge(test.labels, on=["note_id", "code"])
    kilobytes, codes = train.items["text"].str.len().mean() / 1000, train.labels["code"].nunique()
    print(
        f"{size:,} notes of {kilobytes:.1f} KB, {codes:,} codes: "
        f"F1 {2 * len(hits) / (len(rows) + len(test.labels)):.3f}, {seconds:.0f} s of CPU to fit, "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB",
        flush=True,
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(int(sys.argv[1]))
    else:
        # A process for each size, so that each has its own peak of memory.
        for size in SIZES:
            subprocess.run([sys.executable, "-m", "benchmarks.speed.learning", str(size)], check=True)
