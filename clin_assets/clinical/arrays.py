"""The kinds of array that a reading is made of."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


def spread(low: Ints, high: Ints) -> tuple[Ints, Ints]:
    """For every number in each of these ranges: which range it is from, and the number."""
    sizes = high - low
    owner = np.arange(len(low)).repeat(sizes)
    return owner, np.arange(len(owner)) + (high - sizes.cumsum()).take(owner)


def true_at(flags: Flags) -> list[int]:
    return flags.nonzero()[0].tolist()
