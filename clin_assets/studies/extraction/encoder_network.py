"""The encoder's network: a text encoder that reads a note in windows, and a sigmoid for each label."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, normalize
from torch.utils.checkpoint import checkpoint
from transformers import AutoModel, AutoTokenizer

from clin_assets.ml import resident
from clin_assets.ml.causal import load_pretrained
from clin_assets.ml.hardware import best_device

WINDOW, OVERLAP = 128, 16
TOKENS_AT_ONCE = 2048
PAPER_TOKENS, PAPER_WINDOW = 1024, 512
SPAN = 5
"""Tokens are averaged in runs of this many, about the length of a name."""
SHARPNESS, GAIN, CENTRE = 10.0, 12.0, 0.4
"""Where the maps from a cosine to attention and to a logit start. Training moves all three."""


class LabelAttention(nn.Module):
    """Each label attends to the tokens that resemble it. It starts from its title, so a rare one has a chance."""

    def __init__(self, labels: int, size: int) -> None:
        super().__init__()
        self.titles: Tensor
        self.register_buffer("titles", torch.zeros(labels, size))
        self.queries = nn.Parameter(torch.zeros(labels, size))
        self.values = nn.Parameter(torch.zeros(labels, size))
        self.scales = nn.Parameter(torch.zeros(3))
        self.bias = nn.Parameter(torch.zeros(labels))

    def forward(self, states: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Each label's logit from these windows, and the log of the attention that they drew."""
        states = avg_pool1d((states * mask[..., None]).mT, SPAN, 1, SPAN // 2).mT
        tokens = normalize(states[mask.bool()], dim=-1)
        sharpness, gain, shift = 10 * self.scales
        weights = (tokens @ (self.titles + self.queries).T).float() * SHARPNESS * sharpness.exp()
        evidence = (tokens @ (self.titles + self.values).T).float()
        pooled = (weights.softmax(0) * evidence).sum(0)
        return (pooled - CENTRE) * GAIN * gain.exp() + shift + self.bias, weights.logsumexp(0)


class FirstToken(nn.Linear):
    """The paper's head: a linear layer on each window's first token."""

    def forward(self, states: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        logits = super().forward(states[:, 0]).float().mean(0)
        return logits, torch.zeros_like(logits)


class Network(nn.Module):
    def __init__(self, source: str | Path, labels: int, paper: bool) -> None:
        super().__init__()
        resident.unload()
        torch.manual_seed(42)
        self.tokenizer: Any = load_pretrained(AutoTokenizer, source)
        self.encoder: Any = load_pretrained(AutoModel, source, dtype=torch.float32)
        self.paper = paper
        size = self.encoder.config.hidden_size
        self.head: Any = FirstToken(size, labels) if paper else LabelAttention(labels, size)
        marked = self.tokenizer.encode("a")
        plain = self.tokenizer.encode("a", add_special_tokens=False)
        self.opening, self.closing = marked[: marked.index(plain[0])], marked[marked.index(plain[0]) + len(plain) :]
        positions = min(self.encoder.config.max_position_embeddings, self.tokenizer.model_max_length)
        self.length = min(PAPER_WINDOW if paper else WINDOW, positions) - len(self.opening + self.closing)
        self.to(best_device()).eval()

    @classmethod
    def load(cls, folder: Path, labels: int, paper: bool) -> Self:
        network = cls(folder / "encoder", labels, paper)
        network.head.load_state_dict(load_file(folder / "head.safetensors"))
        return network

    def save(self, folder: Path) -> None:
        self.encoder.save_pretrained(folder / "encoder")
        self.tokenizer.save_pretrained(folder / "encoder")
        save_file(self.head.state_dict(), folder / "head.safetensors")

    def tokens(self, text: str) -> np.ndarray:
        ids = self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
        return np.array(ids[: PAPER_TOKENS - 4] if self.paper else ids, dtype=np.int32)

    @torch.no_grad()
    def start_from(self, titles: Sequence[str], shares: np.ndarray) -> None:
        """Set each label's bias from the share of the notes that have it, and its vector from its title."""
        self.head.bias.copy_(torch.logit(torch.tensor(shares), 1e-3) / 2)
        if self.paper:
            return
        for start in range(0, len(titles), 64):
            ids, mask = self._padded([self.tokens(title)[: self.length] for title in titles[start : start + 64]])
            states = self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state
            self.head.titles[start : start + 64] = normalize((states * mask[..., None]).sum(1), dim=-1)
        self.head.titles.copy_(normalize(self.head.titles - self.head.titles.mean(0) * (len(titles) > 50), dim=-1))

    def thaw(self, count: int) -> None:
        """Train only the top `count` layers of the encoder, and the embeddings once every layer is trained."""
        depth = self.encoder.config.num_hidden_layers
        stacks = (module for module in self.encoder.modules() if isinstance(module, nn.ModuleList))
        self.encoder.requires_grad_(count > depth)
        for layer in next((list(stack) for stack in stacks if len(stack) == depth), [self.encoder])[::-1][:count]:
            layer.requires_grad_()

    def forward(self, tokens: np.ndarray) -> Tensor:
        """One note's logits. Windows go through a few at a time, so a note's length does not set the memory."""
        overlap = 0 if self.paper else min(OVERLAP, self.length // 4)
        starts = range(0, max(len(tokens) - overlap, 1), self.length - overlap)
        windows = [tokens[start : start + self.length] for start in starts]
        size = TOKENS_AT_ONCE // self.length
        groups = [self._padded(windows[first : first + size]) for first in range(0, len(windows), size)]
        recompute = len(groups) > 1 and torch.is_grad_enabled()
        read = [checkpoint(self._read, *it, use_reentrant=False) if recompute else self._read(*it) for it in groups]
        logits, weights = map(torch.stack, zip(*read, strict=True))
        return (weights.softmax(0) * logits).sum(0)

    def _read(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        return self.head(self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state, mask)

    def _padded(self, windows: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
        rows = [[*self.opening, *window.tolist(), *self.closing] for window in windows]
        gaps = [max(map(len, rows)) - len(row) for row in rows]
        ids = [row + [self.tokenizer.pad_token_id or 0] * gap for row, gap in zip(rows, gaps, strict=True)]
        mask = [[1] * len(row) + [0] * gap for row, gap in zip(rows, gaps, strict=True)]
        return torch.tensor(ids, device=self.encoder.device), torch.tensor(mask, device=self.encoder.device)
