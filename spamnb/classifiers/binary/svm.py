"""A linear support vector machine with squared hinge loss, solved by Newton's method.

Both solvers minimize (|w|² + b²) / 2 + Σ cost · max(0, 1 - sign · (x·w + b + offset))², as
liblinear does for offsets of 0. `fit_primal_svm` suits many samples. `fit_dual_svm` suits up to
about a thousand, and needs no SciPy.
"""

import warnings

import numpy as np

from ...arrays import Array, Floats, Matrix, find_run_starts
from ...estimator import get_sklearn_exception
from ...sparse.csr import CsrArrays
from ...sparse.keys import sort_with_order

_MAX_NEWTON_STEPS = 1000
# `fit_primal_svm` stops once the objective is certainly within this fraction of its minimum.
_TOLERANCE = 1e-3
# Each Newton step is solved only until its residual has fallen to this fraction.
_STEP_TOLERANCE = 0.2
# In the Gram matrix, a column in more than this fraction of the rows is faster as a dense one.
_DENSE_COLUMN_FRACTION = 0.025
_MIN_ROWS_FOR_SPARSE_COLUMNS = 129


class ConvergenceWarning(UserWarning):
    """A solver stopped before it reached the optimum."""


def fit_primal_svm(
    X: Matrix, signs: Floats, costs: Floats, offsets: Floats | float = 0.0
) -> tuple[Floats, float]:
    """Fit to the rows of a CSR or dense matrix `X`, whose `signs` are 1 or -1. Return w and b."""
    # The intercept is the last weight.
    weights, decisions = np.zeros(X.shape[1] + 1), np.zeros(len(signs)) + offsets
    for _ in range(_MAX_NEWTON_STEPS):
        slack = np.maximum(1 - signs * decisions, 0)
        support = np.flatnonzero(slack)
        # Copying the support vectors pays only if it leaves most rows out.
        rows = support if 2 * len(support) < len(signs) else slice(None)
        X_support = X if isinstance(rows, slice) else X[rows]
        gradient = weights - _combine_rows(X_support, (2 * costs * signs * slack)[rows])
        # Half the squared gradient is the duality gap, which bounds the distance to the minimum.
        if gradient @ gradient / 2 <= _TOLERANCE * (weights @ weights / 2 + costs @ slack**2):
            break
        direction = _solve_newton_step(X_support, (2 * costs * (slack > 0))[rows], gradient)
        del X_support
        change = _compute_decisions(X, direction)
        slope, curvature = float(weights @ direction), float(direction @ direction)
        step = _search_line(slope, curvature, 1 - signs * decisions, signs * change, costs)
        weights += step * direction
        decisions += step * change
    else:
        _warn_not_converged()
    return weights[:-1], float(weights[-1])


def fit_dual_svm(
    gram: Floats,
    signs: Floats,
    costs: Floats,
    warm_start: Floats | None = None,
    offsets: Floats | float = 0.0,
) -> Floats:
    """Fit exactly, given `gram` = X Xᵀ. Return the dual coefficients a: w = Xᵀ a, and b = Σ a.

    warm_start: an earlier solution, with 0 for new samples. It saves steps, and changes no result.
    """
    kernel = np.add(gram, 1, dtype=float)
    dual = np.zeros(len(signs)) if warm_start is None else warm_start.astype(float)
    decisions, targets = kernel @ dual, signs - offsets
    for _ in range(_MAX_NEWTON_STEPS):
        slack = signs * (targets - decisions)
        is_support = slack > 0
        solution = np.zeros(len(signs))
        system = _build_ridge_system(kernel, costs, is_support)
        solution[is_support] = np.linalg.solve(system, targets[is_support])
        new_decisions = kernel @ solution
        new_slack = signs * (targets - new_decisions)
        if np.where(is_support, new_slack, -new_slack).min(initial=0) > -1e-9:
            return solution
        direction, change = solution - dual, new_decisions - decisions
        slope, curvature = float(direction @ decisions), float(direction @ change)
        step = _search_line(slope, curvature, slack, signs * change, costs)
        dual += step * direction
        decisions += step * change
    _warn_not_converged()
    return dual


def compute_held_out_margins(gram: Floats, costs: Floats, dual: Floats) -> Floats:
    """Return each sample's x·w + b without that sample, if the other support vectors remain."""
    kernel = np.add(gram, 1, dtype=float)
    is_support = dual != 0
    margins: Floats = kernel @ dual
    inverse_diagonal = np.linalg.inv(_build_ridge_system(kernel, costs, is_support)).diagonal()
    margins[is_support] -= dual[is_support] * (1 / inverse_diagonal - 0.5 / costs[is_support])
    return margins


def compute_gram_matrix(X: CsrArrays, values: Floats) -> Floats:
    """Return X Xᵀ in single precision, where the entries of `X` have these `values`."""
    row_count = X.row_count
    columns, order = sort_with_order(X.indices)
    rows = np.arange(row_count).repeat(X.row_lengths).take(order)
    sorted_values = values.astype(np.float32, copy=False).take(order)
    starts = find_run_starts(columns)
    sizes = np.diff(starts, append=len(columns))

    is_large = row_count >= _MIN_ROWS_FOR_SPARSE_COLUMNS
    is_dense = sizes > (_DENSE_COLUMN_FRACTION * row_count if is_large else 1)
    dense = np.zeros((is_dense.sum(), row_count), np.float32)
    in_dense = is_dense.repeat(sizes)
    dense[np.arange(len(dense)).repeat(sizes[is_dense]), rows[in_dense]] = sorted_values[in_dense]

    upper = np.zeros((row_count, row_count), np.float32)
    is_sparse = ~is_dense & (sizes > 1)
    starts, sizes = starts[is_sparse], sizes[is_sparse]
    for size in np.flatnonzero(np.bincount(sizes)).tolist():
        entries = starts[sizes == size] + np.arange(size)[:, None]
        entry_rows, entry_values = rows.take(entries), sorted_values.take(entries)
        first, second = np.triu_indices(size, 1)
        cells = entry_rows[first] * row_count + entry_rows[second]
        products = entry_values[first] * entry_values[second]
        np.add.at(upper.reshape(-1), cells.ravel(), products.ravel())
    gram: Floats = dense.T @ dense + upper + upper.T
    np.fill_diagonal(gram, X.sum_rows(values * values))
    return gram


def _build_ridge_system(kernel: Floats, costs: Floats, is_support: Array) -> Floats:
    """Return the matrix of the ridge regression that equals the SVM, given its support vectors."""
    system: Floats = kernel[is_support][:, is_support]
    system.flat[:: len(system) + 1] += 0.5 / costs[is_support]
    return system


def _compute_decisions(X: Matrix, weights: Floats) -> Floats:
    # A vector of another dtype would make SciPy convert the whole matrix.
    decisions: Floats = X @ weights[:-1].astype(X.dtype) + weights[-1]
    return decisions


def _combine_rows(X: Matrix, coefficients: Floats) -> Floats:
    return np.append(X.T @ coefficients.astype(X.dtype), coefficients.sum())


def _solve_newton_step(X: Matrix, curvatures: Floats, gradient: Floats) -> Floats:
    from scipy.sparse.linalg import LinearOperator, cg

    def multiply_by_hessian(vector: Floats) -> Floats:
        return vector + _combine_rows(X, curvatures * _compute_decisions(X, vector))

    hessian = LinearOperator((len(gradient),) * 2, multiply_by_hessian, dtype=float)
    direction: Floats = cg(hessian, -gradient, rtol=_STEP_TOLERANCE, maxiter=250)[0]
    return direction


def _search_line(
    slope: float, curvature: float, slack: Floats, gain: Floats, costs: Floats
) -> float:
    """Return the t that minimizes slope·t + curvature·t²/2 + Σ cost · max(0, slack - t·gain)²."""
    step, low, high = 1.0, 0.0, np.inf
    # The derivative is piecewise linear, so Newton's method ends on the piece that has its root.
    for _ in range(50):
        active = 2 * costs * gain * (slack > step * gain)
        root = float((active @ slack - slope) / (active @ gain + curvature))
        if abs(root - step) <= 1e-9 * step:
            break
        low, high = (step, high) if root > step else (low, step)
        step = root if low < root < high else (low + high) / 2
    return step


def _warn_not_converged() -> None:
    category = get_sklearn_exception(ConvergenceWarning, "ConvergenceWarning")
    message = "the SVM did not converge, so its scores may be poor; a smaller C would help"
    warnings.warn(message, category, stacklevel=3)
