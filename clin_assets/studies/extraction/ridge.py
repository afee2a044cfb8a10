"""Ridge regression from sparse features to many labels, with leave-one-out scores.

It solves one system, as wide as the notes or the features, whichever are fewer. With 20,000 features that takes 1.6 GB,
and the weights for 8,000 labels take 0.64 GB.
"""

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.linalg.blas import sgemm
from scipy.sparse import csr_matrix

ROWS_AT_ONCE = 500
DENSE_SPEED = 100
"""How many multiplications BLAS makes in the time that a sparse product makes one."""


def ridge(features: csr_matrix, truth: csr_matrix, penalty: float, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and for each row in `sample` the scores that it would get had it been left out of the fit."""
    notes, words = features.shape
    wanted = truth[sample].toarray()
    if notes < words:
        by_word = features.T.tocsr()
        factor = _factor(_inner_products(by_word, by_word), penalty)
        duals = cho_solve((factor, True), truth.toarray(), check_finite=False)
        picks = np.zeros((notes, len(sample)), np.float32)
        picks[sample, np.arange(len(sample))] = 1
        return by_word @ duals, wanted - duals[sample] / _inverse_forms(factor, picks)[:, None]
    factor = _factor(_inner_products(features, features), penalty)
    weights = np.ascontiguousarray(cho_solve((factor, True), _inner_products(features, truth), check_finite=False))
    leverages = _inverse_forms(factor, features[sample].toarray().T)
    return weights, wanted - (wanted - features[sample] @ weights) / (1 - leverages[:, None])


def _inner_products(left: csr_matrix, right: csr_matrix) -> np.ndarray:
    """`left.T @ right`. Rows that are well filled, such as those of common words, are multiplied as dense ones."""
    shape = left.shape[1], right.shape[1]
    is_full = np.diff(left.indptr) / shape[0] * np.diff(right.indptr) / shape[1] > 1 / DENSE_SPEED
    product = np.empty(shape, np.float32)
    sparse_left, sparse_right = left[~is_full].T.tocsr(), right[~is_full]
    # Some rows at a time, since as a sparse matrix the whole product would take several times the memory.
    for start in range(0, len(product), ROWS_AT_ONCE):
        product[start : start + ROWS_AT_ONCE] = (sparse_left[start : start + ROWS_AT_ONCE] @ sparse_right).toarray()
    full = np.flatnonzero(is_full)
    for start in range(0, len(full), ROWS_AT_ONCE):
        rows = full[start : start + ROWS_AT_ONCE]
        # Adds to the product in place. BLAS sees every array transposed.
        product = sgemm(1, right[rows].toarray().T, left[rows].toarray().T, 1, product.T, trans_b=1, overwrite_c=1).T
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
