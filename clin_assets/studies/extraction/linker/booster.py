"""Scoring with saved LightGBM trees, through LightGBM's C API.

Its Python package imports scikit-learn, SciPy and Dask, which takes longer than all the rest of `extract` on one note.
"""

import ctypes
import weakref
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

_FLOAT32, _RAW_SCORE = 0, 1
"""`C_API_DTYPE_FLOAT32` and `C_API_PREDICT_RAW_SCORE` of LightGBM's `c_api.h`."""


@cache
def _library() -> ctypes.CDLL:
    package = find_spec("lightgbm")
    assert package and package.origin
    library = ctypes.CDLL(str(next(Path(package.origin).parent.glob("lib/lib_lightgbm.*"))))
    library.LGBM_GetLastError.restype = ctypes.c_char_p
    return library


def _check(status: int) -> None:
    if status:
        raise ValueError(f"LightGBM: {_library().LGBM_GetLastError().decode()}")


class Booster:
    def __init__(self, model: str) -> None:
        """`model` is in LightGBM's text format."""
        self.model = model
        self._handle, rounds = ctypes.c_void_p(), ctypes.c_int()
        _check(
            _library().LGBM_BoosterLoadModelFromString(model.encode(), ctypes.byref(rounds), ctypes.byref(self._handle))
        )
        weakref.finalize(self, _library().LGBM_BoosterFree, self._handle)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Booster, (self.model,)

    def log_odds(self, features: np.ndarray) -> np.ndarray:
        """The sum of the trees for each row."""
        table, sums, written = np.ascontiguousarray(features, np.float32), np.empty(len(features)), ctypes.c_int64()
        row_major, first_round, all_rounds = 1, 0, -1
        matrix = table.ctypes, _FLOAT32, *table.shape, row_major
        wanted = _RAW_SCORE, first_round, all_rounds, b"num_threads=1"
        _check(_library().LGBM_BoosterPredictForMat(self._handle, *matrix, *wanted, ctypes.byref(written), sums.ctypes))
        return sums
