"""Where a model's files are. One that is already downloaded is found without the network."""

import json
from contextlib import suppress
from pathlib import Path

import huggingface_hub

from clin_assets.core.errors import UserError
from clin_assets.core.files import fingerprint

SMALL_FILES = ["*.json", "*.txt", "*.jinja", "*.model", "*.codes"]
WEIGHTS = (["model*.safetensors", "*/model.safetensors"], ["pytorch_model*.bin", "*/pytorch_model.bin"])
SINGLE_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
TOKENIZERS = ("tokenizer.json", "vocab.*", "*.model")
WINDOW_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len")
OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*", "original/*", "runs/*"]


def model_folder(name: str | Path) -> Path:
    """The folder of a model, downloaded first if it is not here."""
    if Path(name).is_dir():
        return Path(name)
    # The hub's client raises its own errors, and those of whichever HTTP library it is built on.
    with suppress(Exception):
        if folder := _downloaded(str(name)):
            return folder
        for weights in WEIGHTS:
            huggingface_hub.snapshot_download(
                str(name), allow_patterns=SMALL_FILES + weights, ignore_patterns=OTHER_RUNTIMES
            )
            if folder := _downloaded(str(name)):
                return folder
    raise UserError(
        f"The model '{name}' is not a folder, is not downloaded, and could not be fetched from Hugging Face. "
        f"Check the name and the connection, or copy the model to a folder and give that as the name."
    )


def model_identity(name: str | Path) -> str:
    """A hash that changes when the model's files do. A download is known by its commit, a folder by its content."""
    return fingerprint(Path(name) if Path(name).is_dir() else model_folder(name).name)


def model_window(name: str | Path) -> int:
    """How many tokens the model has positions for, read without loading it."""
    file = model_folder(name) / "config.json"
    try:
        config = json.loads(file.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        raise UserError(f"{file} is missing or damaged, so '{name}' is not a Hugging Face model.") from None
    config |= config.get("text_config") or {}
    return next((config[key] for key in WINDOW_KEYS if config.get(key)), 2048)


def _downloaded(name: str) -> Path | None:
    """The cached snapshot, whichever program fetched it, unless that fetch was cut short."""
    for file in ("config.json", "modules.json"):
        if isinstance(found := huggingface_hub.try_to_load_from_cache(name, file), str):
            folder = Path(found).parent
            indexes = [json.loads(index.read_bytes()) for index in folder.glob("*.index.json")]
            whole = [all((folder / shard).exists() for shard in it.get("weight_map", {}).values()) for it in indexes]
            if (any(whole) or _holds(folder, SINGLE_WEIGHTS)) and _holds(folder, TOKENIZERS):
                return folder
    return None


def _holds(folder: Path, names: tuple[str, ...]) -> bool:
    return any(any(folder.rglob(name)) for name in names)
