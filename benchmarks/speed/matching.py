"""Encoding one trial's patients against a plain forward pass for each pair, and one patient against every trial."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from clin_assets.jobs.api import match
from clin_assets.sources.trials.trials import read_trials
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data
from clin_assets.studies.matching.pairs import read_pairs
from clin_assets.studies.matching.paper.encoding import encode, summary_of, token_ids
from clin_assets.studies.matching.paper.retrieval import RetrievalOptions, retrieve

DATA = Path(__file__).parents[3] / "shared" / "data" / "matching"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PATIENTS = 50


def encoding(patients: pd.DataFrame, trials: pd.DataFrame, cache: Path) -> None:
    import torch

    from clin_assets.core.models import ModelSettings
    from clin_assets.ml.causal import CausalLM

    lengths = trials["criteria"].str.split().str.join(" ").str.len()
    trial = trials.loc[[(lengths - lengths.mean()).abs().idxmin()]]
    data = Data.join(read_pairs(patients[:PATIENTS], trial)[0])
    prompts = retrieve(data, RetrievalOptions(), Context(cache=cache).embedder)["prompt"].tolist()
    lm = CausalLM.load(ModelSettings(name=MODEL))
    next(encode(lm, prompts[:1]))

    # The two take turns, so that whatever else the machine does slows both alike.
    shared, theirs, ours, cosines = encode(lm, prompts), 0.0, 0.0, []
    for prompt in prompts:
        started = time.perf_counter()
        opening, rest, _ = token_ids(lm, prompt)
        with torch.inference_mode():
            ids = torch.tensor([opening + rest], device=lm.model.device)
            plain = summary_of(lm.model.base_model(ids, use_cache=False).last_hidden_state[0])
        halfway = time.perf_counter()
        summary = next(shared)
        theirs, ours = theirs + halfway - started, ours + time.perf_counter() - halfway
        for name in ("mean", "last", "sequence_pca"):
            vector = summary[f"prompt.{name}"]
            cosines.append(plain[name] @ vector / np.linalg.norm(plain[name]) / np.linalg.norm(vector))
    print(
        f"{len(prompts)} patients for a trial of mean length ({len(opening)} tokens): a pass for each {theirs:.1f} s. "
        f"clin-assets {ours:.1f} s. {theirs / ours:.1f}x, least cosine {min(cosines):.4f} in {lm.model.dtype}"
    )


def screening(patients: pd.DataFrame, trials: pd.DataFrame, folder: Path, copies: int) -> None:
    """A copy has an id of its own. It shares its entry in the index, and is screened like any other trial."""
    many = (trials.assign(trial_id=trials["trial_id"] + f"-{copy}") for copy in range(copies))
    pd.concat(many).to_parquet(file := folder / f"trials-{copies}.parquet")
    seconds = []
    for row in range(6):
        started = time.perf_counter()
        match(patients[row : row + 1], file, workspace=folder)
        seconds.append(time.perf_counter() - started)
    print(
        f"One patient against {copies * len(trials):,} trials, with every criterion's verdict: "
        f"median {np.median(seconds[1:]):.2f} s. The first call: {seconds[0]:.0f} s."
    )


def main(*parts: str) -> None:
    patients, trials = pd.read_csv(DATA / "patients.csv"), read_trials(DATA / "trials.jsonl.gz")[0]
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "clin.toml").touch()
        for part in parts or ("encoding", "1", "10"):
            if part == "encoding":
                encoding(patients, trials, folder)
            else:
                screening(patients, trials, folder, int(part))


if __name__ == "__main__":
    main(*sys.argv[1:])
