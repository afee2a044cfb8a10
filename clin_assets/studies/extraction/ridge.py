"""Ridge regression from sparse features to many labels, in memory that stops growing with the number of notes.

It solves one system, as wide as the notes or the features, whichever are fewer. With 20,000 features that takes 1.6 GB,
and the weights for 8,000 labels take 0.64 GB.
"""

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.sparse import csr_matrix

ROWS_AT_ONCE = 500


def ridge(features: csr_matrix, truth: csr_matrix, penalty: float, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and for each row in `sample` the scores that it would get had it been left out of the fit."""
    notes, words = features.shape
    by_word, wanted = features.T.tocsr(), truth[sample].toarray()
    if notes < words:
        factor = _factor(_product(features, by_word), penalty)
        duals = cho_solve((factor, True), truth.toarray(), check_finite=False)
        picks = np.zeros((notes, len(sample)), np.float32)
        picks[sample, np.arange(len(sample))] = 1
        return by_word @ duals, wanted - duals[sample] / _inverse_forms(factor, picks)[:, None]
    factor = _factor(_product(by_word, features), penalty)
    weights = np.ascontiguousarray(cho_solve((factor, True), _product(by_word, truth), check_finite=False))
    leverages = _inverse_forms(factor, features[sample].toarray().T)
    return weights, wanted - (wanted - features[sample] @ weights) / (1 - leverages[:, None])


def _product(left: csr_matrix, right: csr_matrix) -> np.ndarray:
    """Made some rows at a time, since as a sparse matrix the whole would take several times the memory."""
    product = np.empty((left.shape[0], right.shape[1]), np.float32)
    for start in range(0, len(product), ROWS_AT_ONCE):
        product[start : start + ROWS_AT_ONCE] = (left[start : start + ROWS_AT_ONCE] @ right).toarray()
    return product


def _factor(gram: np.ndarray, penalty: float) -> np.ndarray:
    """The Cholesky factor of the penalized matrix, in its place."""
    gram[np.diag_indices_from(gram)] += penalty
    # The transpose is the same matrix, in the order that LAPACK takes without a copy.
    return cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)


def _inverse_forms(factor: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """x' M^-1 x for each column x, where `factor` is that of M."""
    solved = solve_triangular(factor, columns, lower=True, overwrite_b=True, check_finite=False)
    return np.einsum("ij,ij->j", solved, solved)
