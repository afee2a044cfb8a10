"""From a prompt's summary to the vector that a head reads."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np

from clin_assets.studies.matching.paper.encoding import Summary
from clin_assets.studies.matching.paper.heads import Arrays

Pooling = Literal["mean", "last", "sequence_pca", "hidden_pca", "sequence_pca_last"]


def fit_basis(summaries: Iterable[Summary], components: int) -> Arrays:
    """The principal axes of the training prompts' sampled tokens, in memory that does not grow with them."""
    count, total, products = 0, np.zeros(()), np.zeros(())
    for summary in summaries:
        sample = summary["sample"].astype(np.float64)
        count, total, products = count + len(sample), total + sample.sum(axis=0), products + sample.T @ sample
    center = total / count
    axes = np.linalg.eigh(products / count - np.outer(center, center))[1][:, ::-1][:, :components]
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return {"center": center, "axes": axes}


def pieces(summary: Mapping[str, Any], pooling: Pooling, basis: Mapping[str, Any]) -> list[Any]:
    """The vectors to lay end to end, for arrays and for tensors alike."""
    if pooling == "hidden_pca":
        # Projecting each token and averaging is projecting their mean.
        return [(summary["mean"] - basis["center"]) @ basis["axes"]]
    return [summary["sequence_pca"], summary["last"]] if pooling == "sequence_pca_last" else [summary[pooling]]
