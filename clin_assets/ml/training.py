"""The one training loop. A model brings its examples and its loss."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import torch
from filelock import FileLock

from clin_assets.core.errors import UserError
from clin_assets.core.files import atomic, fingerprint
from clin_assets.core.progress import bar
from clin_assets.ml.hardware import fast_dtype

FIRST_LOSS_SCALE = 1024.0
"""Torch starts at 65,536, and skips steps until that has come down. A short run has no steps to spare."""
CHECKPOINT_SECONDS = 30.0
CHECKPOINT_SHARE = 0.05
"""Checkpoints come less often where writing them would take more than this share of the time."""

T = TypeVar("T")
Weights = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    accumulation: int = 1
    """Batches to each step of the optimizer."""
    warmup: float = 0.1
    """The share of the steps over which the rates rise. They then fall in a line to zero."""
    patience: int | None = None
    """Stop after this many epochs with no better validation loss."""
    weight_decay: float = 0.01
    seed: int = 42


@dataclass
class _Progress:
    step: int = 0
    losses: list[float] = field(default_factory=list)
    """Of each step in the epoch that is under way."""
    history: list[dict[str, float]] = field(default_factory=list)
    best: Weights = field(default_factory=dict)
    finished: bool = False
    scaler: dict[str, Any] = field(default_factory=dict)


def train(
    model: torch.nn.Module,
    examples: Sequence[T],
    loss: Callable[[list[T]], torch.Tensor],
    groups: Sequence[dict[str, Any]],
    schedule: Schedule,
    *,
    cache: Path,
    key: object,
    validation: Sequence[T] = (),
    before_epoch: Callable[[int], None] = lambda epoch: None,
    dtype: torch.dtype | None = None,
    store: Callable[[pd.DataFrame], None] | None = None,
) -> pd.DataFrame:
    """Train with AdamW, and return the loss history: `step`, `train_loss` and, with validation, `validation_loss`.

    `loss` gives a batch's mean loss. `groups` are the optimizer's, as `{"params": ..., "lr": ...}`, and hold all
    that is ever trained; `before_epoch` may freeze or thaw them. `key` is whatever else decides the result: the data,
    the first weights and the options. Under it a killed run resumes to the very same weights, and a finished one is
    only loaded. The model is left in evaluation mode, with its best epoch's weights where there is validation.
    `dtype` is that of the products, by default bfloat16 where the hardware has it. `store` is given the history and
    saves the result in the caller's own way, after which the checkpoint is deleted.
    """
    optimizer = torch.optim.AdamW([dict(group) for group in groups], weight_decay=schedule.weight_decay, fused=True)
    rates = [group["lr"] for group in optimizer.param_groups]
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    trained = _trained_tensors(model, parameters)
    device = parameters[0].device
    # Small gradients underflow in float16 unless the loss is scaled up.
    scaler = torch.amp.GradScaler(device.type, init_scale=FIRST_LOSS_SCALE, enabled=dtype == torch.float16)
    mean_loss = partial(_mean_loss, loss, schedule.batch_size, mixed_precision(device, dtype), scaler)
    per_step = schedule.batch_size * schedule.accumulation
    per_epoch = math.ceil(len(examples) / per_step)
    total = per_epoch * schedule.epochs
    file = cache / "checkpoints" / f"{fingerprint(key, asdict(schedule), rates, total, len(validation))}.pt"

    with FileLock(file.with_suffix(".lock")), _repeatable(), bar("Training", total, "steps") as shown:
        progress = _resume(file, trained, optimizer)
        if progress.scaler:
            scaler.load_state_dict(progress.scaler)
        shown.update(progress.step)
        due = time.monotonic() + CHECKPOINT_SECONDS
        while not progress.finished and progress.step < total:
            epoch, first = divmod(progress.step, per_epoch)
            before_epoch(epoch)
            model.train()
            order = np.random.default_rng([schedule.seed, epoch]).permutation(len(examples))
            for start in range(first * per_step, len(examples), per_step):
                # Dropout depends on the step alone, so there is no random state to carry over a restart.
                torch.manual_seed(schedule.seed * 1_000_003 + progress.step)
                for group, rate in zip(optimizer.param_groups, rates, strict=True):
                    group["lr"] = rate * _rate_share(progress.step, total, schedule.warmup)
                chosen = [examples[index] for index in order[start : start + per_step]]
                progress.losses.append(mean_loss(chosen))
                scaler.unscale_(optimizer)
                torch.nn.utils.clip_grad_norm_(parameters, 1.0)
                scaler.step(optimizer)
                scaler.update()
                progress.scaler = scaler.state_dict()
                optimizer.zero_grad()
                progress.step += 1
                shown.update()
                if progress.step % per_epoch == 0:
                    model.eval()
                    with torch.no_grad():
                        held_out = mean_loss(validation)
                    _end_epoch(progress, held_out if len(validation) else None, trained, schedule)
                if (started := time.monotonic()) >= due:
                    _save(file, progress, trained, optimizer.state_dict())
                    due = time.monotonic() + max(CHECKPOINT_SECONDS, (time.monotonic() - started) / CHECKPOINT_SHARE)
            if progress.finished or progress.step == total:
                _assign(trained, progress.best)
                progress.best, progress.finished = {}, True
                _save(file, progress, trained, None)
        model.eval()
        history = pd.DataFrame(progress.history)
        if store:
            store(history)
            file.unlink(missing_ok=True)
    return history


def mixed_precision(device: torch.device, dtype: torch.dtype | None = None) -> torch.autocast:
    """Products in 16 bits, while weights and sums stay in float32. Unless asked, never in float16."""
    if dtype == torch.float16:
        return torch.autocast(device.type, dtype)
    return torch.autocast(device.type, torch.bfloat16, enabled=(dtype or fast_dtype(device)) == torch.bfloat16)


def _mean_loss(
    loss: Callable[[list[T]], torch.Tensor],
    batch_size: int,
    precision: torch.autocast,
    scaler: torch.amp.GradScaler,
    examples: Sequence[T],
) -> float:
    """The mean over `examples`, a batch at a time. Its gradient is left in the weights, unless gradients are off."""
    mean = 0.0
    for start in range(0, len(examples), batch_size):
        batch = list(examples[start : start + batch_size])
        with precision:
            share = loss(batch).float() * len(batch) / len(examples)
        if share.requires_grad:
            scaler.scale(share).backward()
        mean += share.item()
    if not math.isfinite(mean):
        raise UserError("Training diverged: the loss is no longer a number. Try a lower learning rate.")
    return mean


def _rate_share(step: int, total: int, warmup: float) -> float:
    rising = int(total * warmup)
    return (step + 1) / rising if step < rising else (total - step) / (total - rising)


def _end_epoch(progress: _Progress, validation_loss: float | None, trained: Weights, schedule: Schedule) -> None:
    row = {"step": progress.step, "train_loss": float(np.mean(progress.losses))}
    progress.losses = []
    progress.history.append(row)
    if validation_loss is not None:
        row["validation_loss"] = validation_loss
        epochs_since_best = len(progress.history) - 1 - np.argmin([it["validation_loss"] for it in progress.history])
        if not epochs_since_best:
            progress.best = {name: tensor.detach().to("cpu", copy=True) for name, tensor in trained.items()}
        progress.finished = bool(epochs_since_best >= (schedule.patience or math.inf))


def _trained_tensors(model: torch.nn.Module, parameters: list[torch.Tensor]) -> Weights:
    """What training changes: the optimizer's parameters, and buffers such as running means."""
    chosen = {id(tensor) for tensor in (*parameters, *model.buffers())}
    return {name: tensor for name, tensor in model.state_dict(keep_vars=True).items() if id(tensor) in chosen}


@torch.no_grad()
def _assign(trained: Weights, values: Weights) -> None:
    for name, value in values.items():
        trained[name].copy_(value)


def _save(file: Path, progress: _Progress, trained: Weights, optimizer: dict[str, Any] | None) -> None:
    weights = {name: tensor.detach() for name, tensor in trained.items()}
    with atomic(file) as draft:
        torch.save({"progress": vars(progress), "weights": weights, "optimizer": optimizer}, draft)


def _resume(file: Path, trained: Weights, optimizer: torch.optim.Optimizer) -> _Progress:
    if not file.exists():
        return _Progress()
    saved = torch.load(file, map_location="cpu", weights_only=True)
    _assign(trained, saved["weights"])
    if saved["optimizer"]:
        optimizer.load_state_dict(saved["optimizer"])
    return _Progress(**saved["progress"])


@contextmanager
def _repeatable() -> Iterator[None]:
    """Without this, a GPU adds up gradients in whatever order its threads finish."""
    before = torch.are_deterministic_algorithms_enabled()
    torch.use_deterministic_algorithms(before or torch.cuda.is_available())
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(before)
