"""The embedder against sentence-transformers' default on the CPU, for names, sentences and passages."""

import re
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from clin_assets.core.models import EmbedderSettings
from clin_assets.ml.embedder import Embedder
from clin_assets.ml.hub import model_folder
from clin_assets.sources.sample import write_sample


def sample_notes() -> list[str]:
    with TemporaryDirectory() as folder:
        write_sample(Path(folder, "sample"), 60)
        notes = pd.read_csv(Path(folder, "sample/note/discharge.csv.gz"))
    return notes["text"][notes["note_type"] == "DS"].tolist()


def main(name: str = EmbedderSettings().name) -> None:
    from sentence_transformers import SentenceTransformer

    text = " ".join(" ".join(sample_notes()).split())
    kinds = {
        "names": (re.findall(r"(?:[a-z]+ ){2}[a-z]+", text), 1500),
        "sentences": (text.split(". "), 600),
        "passages": ([text[start : start + 900] for start in range(0, len(text), 900)], 150),
    }
    original = SentenceTransformer(str(model_folder(name)), device="cpu")
    embedder = Embedder(EmbedderSettings(name=name), Path())
    original.encode(["Loads the model."])
    embedder.embed(["Loads the model."])
    for kind, (candidates, count) in kinds.items():
        texts = list(dict.fromkeys(candidates))[:count]
        started = time.perf_counter()
        expected = original.encode(texts, normalize_embeddings=True)
        halfway = time.perf_counter()
        cosines = (embedder.embed(texts) * expected).sum(axis=1)
        theirs, ours = halfway - started, time.perf_counter() - halfway
        print(
            f"{len(texts)} {kind}: sentence-transformers {theirs:.2f} s. clin-assets {ours:.2f} s. "
            f"{theirs / ours:.1f}x, mean cosine {cosines.mean():.4f}, least {cosines.min():.4f}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
