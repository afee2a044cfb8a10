"""The embedder against sentence-transformers on the CPU, as it comes and in 8 bits, on texts of three lengths."""

import re
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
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
    from torch.ao.quantization import quantize_dynamic

    text = " ".join(" ".join(sample_notes()).split())
    kinds = {
        "names": (re.findall(r"(?:[a-z]+ ){2}[a-z]+", text), 1500),
        "sentences": (text.split(". "), 600),
        "passages": ([text[start : start + 900] for start in range(0, len(text), 900)], 150),
    }
    original = SentenceTransformer(str(model_folder(name)), device="cpu")
    embedder = Embedder(EmbedderSettings(name=name), Path())
    encoders = {
        "sentence-transformers": partial(original.encode, normalize_embeddings=True),
        "the same in int8": partial(quantize_dynamic(original).encode, normalize_embeddings=True),
        "clin-assets": embedder.embed,
    }
    for encode in encoders.values():
        encode(["Loads the model."])
    for kind, (candidates, count) in kinds.items():
        texts = list(dict.fromkeys(candidates))[:count]
        vectors: list[np.ndarray] = []
        for way, encode in encoders.items():
            started = time.perf_counter()
            vectors.append(encode(texts))
            seconds, cosine = time.perf_counter() - started, (vectors[0] * vectors[-1]).sum(axis=1).mean()
            print(f"{len(texts)} {kind}, {way}: {seconds:.2f} s, mean cosine {cosine:.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
