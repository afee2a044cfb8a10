"""Where a model runs, and in what precision."""

import torch

from clin_assets.core.errors import UserError


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def chosen_device(setting: str) -> torch.device:
    """The device that a model's `device` names; with `all`, the first of them."""
    if setting == "auto":
        return best_device()
    device = torch.device("cuda" if setting == "all" else setting)
    counts = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if (device.index or 0) >= counts[device.type]:
        raise UserError(f'This machine has no device for device = "{setting}". Leave it out to take the best there is.')
    return device


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. A T4, a V100 or Apple's GPU has float16, and other processors neither."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device.type == "mps":
        return torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


def chosen_dtype(setting: str, device: torch.device) -> torch.dtype:
    return fast_dtype(device) if setting == "auto" else getattr(torch, setting)


def return_memory() -> None:
    """Give a GPU's unused memory back, which torch otherwise keeps for itself."""
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
    elif torch.backends.mps.is_available():
        torch.mps.empty_cache()
