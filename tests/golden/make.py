"""Make the golden workspaces of the installed release's format: python -m tests.golden.make

Run it for each new format, and never again for an old one. There is one for each study, on synthetic notes, with
our own method trained and pinned as champion, and in `expected/` what its job and its leaderboard gave. Extraction's
and jargon's also hold paid answers, with their ledger and pinned examples, and extraction's a finished review.
"""

import json
import lzma
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import pandas as pd

from tests.ml.stand_ins import completion, scripted_server

CONDITIONS = {
    "I10": (("hypertension", "HTN"), "lisinopril"),
    "E11.9": (("type 2 diabetes", "T2DM"), "metformin"),
    "J18.9": (("pneumonia", "PNA"), "ceftriaxone"),
    "M10.9": (("gout",), "allopurinol"),
    "I48.91": (("atrial fibrillation", "afib"), "apixaban"),
    "E03.9": (("hypothyroidism",), "levothyroxine"),
    "K21.9": (("GERD", "acid reflux"), "omeprazole"),
    "J45.909": (("asthma",), "albuterol"),
}
PAID = '[models.paid]\nname = "scripted"\nbase_url = "{url}"\nretries = 0\ninput_price = 1\noutput_price = 2\n'
SETTINGS = {
    "extraction": PAID + '[extraction]\nnotes = "notes.csv"\nlabels = "labels.csv"\n'
    'methods = ["linker", "two_shot"]\ncanonical = false\n',
    "jargon": PAID + '[jargon]\nnotes = "notes.csv"\nterms = "terms.csv"\n'
    'methods = ["ranker", "two_shot"]\nstyles = ["structured"]\ntop = [3]\nfolds = 1\n',
    "matching": '[matching]\npatients = "notes.csv"\ntrials = "trials.csv"\njudgements = "judgements.csv"\n'
    'methods = ["screener"]\nfolds = 1\n',
}
CHAMPIONS = {"extraction": "linker", "jargon": "ranker", "matching": "screener"}
JOBS = {
    "extraction": ["extract", "new.csv"],
    "jargon": ["jargon", "new.csv"],
    "matching": ["match", "new.csv", "trials.csv"],
}
NOTES = {"extraction": 48, "jargon": 20, "matching": 48}
"""Enough to train on, and few enough for trees that fit in `LARGEST` bytes."""
LARGEST = 300_000
PAID_ANSWER = {"diagnoses": ["gout"], "procedures": [], "medications": ["allopurinol"]}
LEFT_OUT = ("warehouse", "reports", ".clin/dagster", "mlruns/**/artifacts/code/clin_assets", ".clin/cache/grid/[!m]*")
"""What a run makes again, like most of the cache."""
FORMAT_1_CACHE = ("answers.sqlite", "spending", "pins", "grid")


def command(workspace, *arguments):
    subprocess.run([sys.executable, "-m", "clin_assets", *map(str, arguments)], cwd=workspace, check=True)


def patient(number):
    """Rows for each table. The patient is treated for one condition, has had a second, and lacks the others."""
    random = Random(number)
    codes = random.sample(sorted(CONDITIONS), 4)
    main, other, denied, relative = (random.choice(CONDITIONS[code][0]) for code in codes)
    drug, age, key = CONDITIONS[codes[0]][1], random.randrange(30, 90), {"note_id": f"n{number}"}
    text = (
        f"History of Present Illness:\nA {age}-year-old woman was admitted with {main}. She denies {denied}.\n\n"
        f"Past Medical History:\n{other}\n\nFamily History:\nMother had {relative}.\n\n"
        f"Hospital Course:\nWe started {drug} for her {main}.\n"
    )
    grades = {codes[0]: "eligible" if age < 75 else "excluded", codes[1]: "eligible" if age < 75 else "excluded"}
    return {
        "notes": [key | {"patient_id": f"p{number}", "text": text}],
        "labels": [
            *(key | {"kind": "diagnosis", "system": "icd10cm", "code": code} for code in codes[:2]),
            key | {"kind": "medication", "name": drug},
        ],
        "terms": [key | {"rank": rank, "term": term} for rank, term in (("1", main), ("1.1", drug), ("2", other))],
        "judgements": [
            {"patient_id": f"p{number}", "trial_id": code, "label": grades.get(code, "irrelevant")} for code in codes
        ],
    }


def write_inputs(workspace, count):
    patients = [patient(number) for number in range(count)]
    for table in patients[0]:
        pd.DataFrame(row for one in patients for row in one[table]).to_csv(workspace / f"{table}.csv", index=False)
    pd.DataFrame(patient(number)["notes"][0] for number in range(1000, 1012)).to_csv(workspace / "new.csv", index=False)
    criteria = "Inclusion Criteria:\n- Diagnosis of {}\n\nExclusion Criteria:\n- Age 75 years or older\n"
    pd.DataFrame(
        {"trial_id": code, "title": f"A trial in {names[0]}", "criteria": criteria.format(names[0])}
        for code, (names, _) in CONDITIONS.items()
    ).to_csv(workspace / "trials.csv", index=False)


def trim_vocabularies(workspace):
    """Keep the notes' own code categories and drugs, as ICD-10-CM alone would fill several megabytes."""
    for file in workspace.rglob("codes.parquet"):
        codes = pd.read_parquet(file)
        codes[codes["code"].str[:3].isin([code[:3] for code in CONDITIONS])].to_parquet(file, index=False)
    for file in workspace.rglob("drugs.parquet"):
        drugs = pd.read_parquet(file)
        drugs[drugs.iloc[:, 0].isin([drug for _, drug in CONDITIONS.values()])].to_parquet(file, index=False)


def trim_glossaries(workspace):
    """Only jargon reads them, and they would take a sixth of the archive."""
    for file in workspace.rglob("lists/glossary_*.txt"):
        file.write_text("".join(file.read_text().splitlines(keepends=True)[:10]))


def review(workspace):
    command(workspace, "review", "export", "extraction", "--count", 1)
    (key,) = (json.loads(file.read_text()) for file in workspace.glob("reviews/*/key.json"))
    items = [{"finding": place, "verdict": "accept"} for place in range(len(key["tasks"][0]["findings"]))]
    answers = {"review": key["id"], "reviewer": "Test", "saved": "2026-01-01T00:00:00Z"}
    (workspace / "answers.json").write_text(json.dumps(answers | {"notes": {0: {"finished": True, "items": items}}}))
    command(workspace, "review", "import", "answers.json")


def pack(workspace, study):
    cache = [entry for entry in workspace.glob(".clin/cache/*") if entry.name not in FORMAT_1_CACHE]
    for entry in [*cache, *(entry for pattern in LEFT_OUT for entry in workspace.glob(pattern))]:
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    for page in workspace.glob("reviews/*.html"):
        page.unlink()
    for file in workspace.rglob("MLmodel"):
        file.write_text(re.sub(r"model_code_path: .*/", "model_code_path: ", file.read_text()))
    format = (workspace / ".clin" / "format").read_text().strip()
    target = Path(__file__).with_name(f"format-{format}-{study}.tar.xz")
    with tarfile.open(target, "w:xz", preset=9 | lzma.PRESET_EXTREME) as archive:
        archive.add(workspace, ".", filter=lambda member: member.replace(uid=0, gid=0, uname="", gname="", deep=False))
    if target.stat().st_size > LARGEST:
        sys.exit(f"{target} is too large: lower NOTES.")


def make(study, workspace, url):
    write_inputs(workspace, NOTES[study])
    (workspace / "clin.toml").write_text(SETTINGS[study].format(url=url))
    command(workspace, "run")
    board = pd.read_parquet(workspace / "warehouse" / "leaderboard.parquet")
    command(workspace, "promote", study, int(board.set_index("cell").loc[CHAMPIONS[study], "version"]))
    trim_vocabularies(workspace)
    if study != "jargon":
        trim_glossaries(workspace)
    command(workspace, *JOBS[study], "-o", "expected/rows.csv")
    board.to_csv(workspace / "expected" / "leaderboard.csv", index=False)
    if study == "extraction":
        review(workspace)
    pack(workspace, study)


if __name__ == "__main__":
    with scripted_server() as server:
        server.script = lambda body: completion(
            PAID_ANSWER if "response_format" in body else "1. gout\n1.1 allopurinol"
        )
        for study in sys.argv[1:] or CHAMPIONS:
            with TemporaryDirectory(prefix="golden-") as scratch:
                make(study, Path(scratch), server.url)
