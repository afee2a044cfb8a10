"""A bootstrap over patients that every score shares, so that any two scores can be paired."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

Draws = NDArray[np.float64]
"""A statistic on the data as they are (index 0), then on each resample."""
SEED = 42
INTERVAL = (2.5, 97.5)
"""The percentiles at the ends of a 95% interval."""
BLOCKS = 16
"""The resamples are multiplied a block at a time, as each block is first copied to double precision."""


class Bootstrap:
    """Resamples of a set of patients. The same patients always give the same resamples."""

    def __init__(self, patients: Iterable[str], resamples: int = 1000) -> None:
        self.patients = pd.Index(sorted(set(patients)))
        size = len(self.patients)
        random = np.random.default_rng(SEED)
        self.counts = np.ones((1 + resamples, size), dtype=np.float32)
        for row in self.counts[1:]:
            row[:] = np.bincount(random.integers(max(size, 1), size=size), minlength=size)

    @cached_property
    def by_patient(self) -> NDArray[np.float32]:
        """`counts` with a row for each patient, as a sparse matrix multiplies it fastest."""
        return np.ascontiguousarray(self.counts.T)

    def weights(self, patients: ArrayLike) -> NDArray[np.float32]:
        """How often each draw (rows) holds each record (columns), given the records' patients."""
        return self.counts[:, self.patients.get_indexer(patients)]

    def total(self, values: ArrayLike, patients: ArrayLike) -> Draws:
        """The sum of `values` in each draw. With several columns of values, one column of sums each."""
        numbers = np.asarray(values, dtype=np.float64)
        by_patient = np.zeros((len(self.patients), *numbers.shape[1:]))
        np.add.at(by_patient, self.patients.get_indexer(patients), numbers)
        return np.concatenate([block @ by_patient for block in np.array_split(self.counts, BLOCKS)])

    def mean(self, values: ArrayLike, patients: ArrayLike) -> Draws:
        """The mean of `values` in each draw; not a number where a draw holds none of them."""
        return ratio(self.total(values, patients), self.total(np.ones(np.shape(values)), patients), empty=np.nan)


def ratio(top: Draws, bottom: Draws, empty: float = 0.0) -> Draws:
    return np.divide(top, bottom, out=np.full(np.shape(top), empty), where=bottom != 0)


def interval(draws: Draws) -> tuple[float, float, float]:
    """The estimate, and the ends of its 95% percentile interval."""
    defined = draws[1:][~np.isnan(draws[1:])]
    low, high = np.percentile(defined, INTERVAL) if len(defined) else (np.nan, np.nan)
    return float(draws[0]), float(low), float(high)
