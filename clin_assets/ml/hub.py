"""Where a model's files are. One that is already downloaded is found without the network."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub.errors import GatedRepoError
from platformdirs import user_cache_path

from clin_assets.core.errors import UserError
from clin_assets.core.files import atomic, fingerprint
from clin_assets.core.models import ModelSettings

SMALL_FILES = ["*.json", "*.txt", "*.jinja", "*.model", "*.codes"]
WEIGHTS = (["model*.safetensors", "*/model.safetensors"], ["pytorch_model*.bin", "*/pytorch_model.bin"])
SINGLE_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
TOKENIZERS = ("tokenizer.json", "vocab.*", "*.model")
WINDOW_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len")
OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*", "original/*", "runs/*"]


def model_folder(name: str | Path) -> Path:
    """The folder of a model, downloaded first if it is not here."""
    if folder := folder_here(name):
        return folder
    with _fetching(name):
        for weights in WEIGHTS:
            huggingface_hub.snapshot_download(
                str(name), allow_patterns=SMALL_FILES + weights, ignore_patterns=OTHER_RUNTIMES
            )
            if folder := folder_here(name):
                return folder
    raise UserError(f"'{name}' is on Hugging Face, but has no weights and tokenizer that transformers can load.")


def loadable_folder(name: str | Path) -> Path:
    """The model's folder, or for an early BERT such as BioBERT's, links to it beside a config that has `model_type`."""
    folder = model_folder(name)
    config = model_config(name) if (folder / "config.json").exists() else {}
    if "model_type" in config or "type_vocab_size" not in config:
        return folder
    mended = user_cache_path("clin-assets") / "mended" / fingerprint(str(folder.resolve()), model_identity(name))
    if not mended.exists():
        with atomic(mended) as draft:
            draft.mkdir()
            (draft / "config.json").write_text(json.dumps(config | {"model_type": "bert"}), encoding="utf-8")
            for file in folder.iterdir():
                if file.name != "config.json":
                    (draft / file.name).symlink_to(file.resolve())
    return mended


@contextmanager
def _fetching(name: str | Path) -> Iterator[None]:
    try:
        yield
    # The hub's client raises its own errors, and those of whichever HTTP library it is built on.
    except Exception as error:
        if isinstance(error, GatedRepoError) or isinstance(error.__cause__, GatedRepoError):
            raise UserError(
                f"The model '{name}' is gated. Accept its licence at https://huggingface.co/{name}, and set HF_TOKEN "
                "to a token of that account."
            ) from None
        raise UserError(
            f"The model '{name}' is not a folder, is not downloaded, and could not be fetched from Hugging Face. "
            "Check the name and the connection, and HF_TOKEN if it is private; or copy the model to a folder and "
            "give that as the name."
        ) from None


def model_identity(name: str | Path) -> str:
    """A hash that changes when the model's files do. A download is known by its commit, a folder by its content."""
    return fingerprint(Path(name) if Path(name).is_dir() else model_folder(name).name)


def local_identity(settings: ModelSettings) -> str:
    """A hash of all that decides a local model's arithmetic."""
    return fingerprint(model_identity(settings.name), settings.precision, settings.four_bit)


def model_config(name: str | Path) -> dict[str, Any]:
    """A model's `config.json`. Its weights are neither loaded nor downloaded."""
    if folder := folder_here(name):
        file = folder / "config.json"
    else:
        with _fetching(name):
            file = Path(huggingface_hub.hf_hub_download(str(name), "config.json"))
    try:
        return json.loads(file.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        raise UserError(f"{file} is missing or damaged, so '{name}' is not a Hugging Face model.") from None


def model_window(name: str | Path) -> int:
    """How many tokens the model has positions for."""
    config = model_config(name)
    config |= config.get("text_config") or {}
    return next((config[key] for key in WINDOW_KEYS if config.get(key)), 2048)


def folder_here(name: str | Path) -> Path | None:
    """The folder itself, or the cached snapshot, whichever program fetched it, unless that fetch was cut short."""
    if Path(name).is_dir():
        return Path(name)
    for file in ("config.json", "modules.json"):
        with _fetching(name):
            found = huggingface_hub.try_to_load_from_cache(str(name), file)
        if isinstance(found, str):
            folder = Path(found).parent
            indexes = [json.loads(index.read_bytes()) for index in folder.glob("*.index.json")]
            whole = [all((folder / shard).exists() for shard in it.get("weight_map", {}).values()) for it in indexes]
            if (any(whole) or _holds(folder, SINGLE_WEIGHTS)) and _holds(folder, TOKENIZERS):
                return folder
    return None


def _holds(folder: Path, names: tuple[str, ...]) -> bool:
    return any(any(folder.rglob(name)) for name in names)
