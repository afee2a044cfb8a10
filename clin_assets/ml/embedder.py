"""The one sentence embedder."""

import shutil
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import xxhash
from filelock import FileLock
from platformdirs import user_cache_path

from clin_assets.core.files import atomic, fingerprint
from clin_assets.core.models import EmbedderSettings
from clin_assets.ml.embedder_runtime import CompiledEncoder, Vectors
from clin_assets.ml.hub import folder_here, loadable_folder, model_identity
from clin_assets.ml.store import KeyedStore

__all__ = ["Embedder", "Vectors"]

Encode = Callable[[Sequence[str]], Vectors]

BLOCK = 4096
COMPILER_VERSION = 1
"""Raise this when a change to `embedder_export` gives other vectors."""


class Embedder:
    """Any sentence-transformers model: as it is on a GPU, and compiled for ONNX Runtime on the CPU."""

    def __init__(self, settings: EmbedderSettings, cache: Path) -> None:
        self.settings = settings
        self.cache = cache

    @cached_property
    def identity(self) -> str:
        """A hash of all that decides the vectors, for keys of whatever is built from them."""
        return fingerprint(model_identity(self.settings.name), self.settings.quantize, COMPILER_VERSION)

    def embed(self, texts: Sequence[str], keep: bool = False) -> Vectors:
        """A unit vector for each text, whatever texts come with it. The model reads up to its own length limit.

        With `keep`, vectors are saved under the cache and not computed again: for vocabularies and trials.
        """
        rows: dict[str, int] = {}
        order = [rows.setdefault(text, len(rows)) for text in texts]
        distinct = list(rows) or [""]
        encode = self._kept if keep else self._unit
        vectors = np.concatenate([encode(distinct[start : start + BLOCK]) for start in range(0, len(distinct), BLOCK)])
        return vectors if len(distinct) == len(order) else vectors[order]

    @property
    def has_kept_vectors(self) -> bool:
        return bool(folder_here(self.settings.name)) and self._store.file.exists()

    @property
    def _store(self) -> KeyedStore:
        return KeyedStore(self.cache / "vectors" / f"{self.identity}.sqlite")

    def _kept(self, texts: Sequence[str]) -> Vectors:
        store = self._store
        keys = [xxhash.xxh3_128_hexdigest(text.encode(errors="replace")) for text in texts]
        found = store.get(keys)
        if missing := {key: text for key, text in zip(keys, texts, strict=True) if key not in found}:
            new = dict(zip(missing, map(np.ndarray.tobytes, self._unit(list(missing.values()))), strict=True))
            store.put(new)
            found |= new
        return np.frombuffer(b"".join(found[key] for key in keys), dtype=np.float32).reshape(len(keys), -1)

    def _unit(self, texts: Sequence[str]) -> Vectors:
        vectors = self._encode(texts).astype(np.float32, copy=False)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)

    @cached_property
    def _encode(self) -> Encode:
        if not _has_gpu() and (graph := self._compiled() / "model.onnx").exists():
            return CompiledEncoder(graph.parent)
        from clin_assets.ml.embedder_export import load_original

        model = load_original(loadable_folder(self.settings.name), device=None)
        return lambda texts: model.encode(list(texts), batch_size=128, show_progress_bar=False)

    def _compiled(self) -> Path:
        """Like the download that it is made from, this holds no user's text and serves every workspace."""
        # It was checked on this kind of processor, and a home folder may be shared with others.
        key = fingerprint(self.identity, np.show_config(mode="dicts")["SIMD Extensions"])
        folder = user_cache_path("clin-assets") / "embedders" / key
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                from clin_assets.ml.embedder_export import export

                with atomic(folder) as draft:
                    draft.mkdir()
                    export(loadable_folder(self.settings.name), draft, self.settings.quantize)
        return folder


def _has_gpu() -> bool:
    # Importing torch takes seconds, so ask it only where there is a driver.
    if not shutil.which("nvidia-smi"):
        return False
    import torch

    return bool(torch.cuda.is_available())
