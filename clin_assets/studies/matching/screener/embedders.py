"""Several embedders as one."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from clin_assets.core.files import fingerprint
from clin_assets.ml.embedder import Embedder, Vectors


class Embedders(Embedder):
    """Their vectors end to end, so that a cosine is the mean of theirs."""

    def __init__(self, members: Sequence[Embedder]) -> None:
        self.members = members

    @cached_property
    def identity(self) -> str:
        return fingerprint([member.identity for member in self.members])

    def embed(self, texts: Sequence[str], keep: bool = False) -> Vectors:
        return np.hstack([member.embed(texts, keep) for member in self.members]) / len(self.members) ** 0.5
