"""The one language model that is in memory. Asking for another unloads it first, and adapters change in place."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from clin_assets.core.files import fingerprint
from clin_assets.core.models import ModelSettings
from clin_assets.ml.causal import CausalLM
from clin_assets.ml.hardware import return_memory
from clin_assets.ml.hub import local_identity


@dataclass
class _Loaded:
    key: str
    base: CausalLM
    adapted: tuple[str, CausalLM] | None = None
    """The fingerprint of the adapter that is now in the model, and the model with that adapter's tokenizer."""


_loaded: _Loaded | None = None
_turn = threading.RLock()


@contextmanager
def using(settings: ModelSettings, adapter: Path | None = None) -> Iterator[CausalLM]:
    """The model, which stays loaded for the next to ask for it. Keep no reference to it past the block."""
    global _loaded
    with _turn:
        key = fingerprint(local_identity(settings), settings.device)
        if not _loaded or _loaded.key != key:
            unload()
            _loaded = _Loaded(key, CausalLM.load(settings))
        try:
            lm = _with_adapter(_loaded, adapter)
        except BaseException:
            _loaded = None
            raise
        yield lm


@contextmanager
def to_tune(settings: ModelSettings) -> Iterator[CausalLM]:
    """A fresh model that may be changed at will, with no other in memory."""
    with _turn:
        unload()
        yield CausalLM.load(settings)


def unload() -> None:
    global _loaded
    with _turn:
        _loaded = None
        # A model's hooks refer back to it, so only the collector frees it.
        gc.collect()
        return_memory()


def _with_adapter(loaded: _Loaded, adapter: Path | None) -> CausalLM:
    if not (adapter or loaded.adapted):
        return loaded.base
    from clin_assets.ml import lora

    if loaded.adapted and loaded.adapted[0] != fingerprint(adapter):
        lora.detach(loaded.base)
        loaded.adapted = None
    if adapter and not loaded.adapted:
        lora.load(adapted := replace(loaded.base), adapter)
        loaded.adapted = fingerprint(adapter), adapted
    return loaded.adapted[1] if loaded.adapted else loaded.base
