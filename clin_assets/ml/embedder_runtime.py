"""Runs an embedder that was compiled for ONNX Runtime."""

import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

BATCH_TOKENS = 128


class CompiledEncoder:
    """Runs texts of one length together, so there is no padding to pay for or depend on, and a batch on each core."""

    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        self.session = open_session(folder / "model.onnx")
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.prompt = (folder / "prompt.txt").read_text(encoding="utf-8")

    def __call__(self, texts: Sequence[str]) -> Vectors:
        ids = [one.ids or [0] for one in self.tokenizer.encode_batch_fast([self.prompt + text for text in texts])]
        order = sorted(range(len(ids)), key=lambda place: len(ids[place]))
        batches = [
            batch
            for length, alike in groupby((ids[place] for place in order), len)
            for rows in [np.array(list(alike), np.int64)]
            for batch in np.array_split(rows, math.ceil(len(rows) / max(1, BATCH_TOKENS // length)))
        ]
        with ThreadPoolExecutor(int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1)) as pool:
            return np.concatenate(list(pool.map(self._run, batches)))[np.argsort(order)]

    def _run(self, batch: NDArray[np.int64]) -> Vectors:
        # A batch of one is summed in another order, so a text that might have had company is given its own twin.
        doubled = len(batch) == 1 and 2 * batch.size <= BATCH_TOKENS
        return self.session.run(None, {"ids": batch.repeat(1 + doubled, axis=0)})[0][: len(batch)]


def open_session(graph: Path | bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
