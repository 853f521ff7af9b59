"""Validate the estimators' arguments. scikit-learn's checks match the text of these errors."""

import warnings
from typing import Any

import numpy as np

from ..arrays import Array, Floats, Matrix
from ..estimator import get_sklearn_exception


def is_sparse(X: object) -> bool:
    """Return whether `X` is a SciPy sparse matrix, without importing SciPy."""
    return hasattr(X, "tocsr")


def check_2d(X: Matrix) -> Matrix:
    """Return `X` if it is a non-empty, real, two-dimensional array."""
    if X.ndim != 2:
        raise ValueError(
            f"Expected a 2D array, got a {X.ndim}D array instead. Reshape your data to "
            "(samples, features); turn text into a matrix with Vectorizer."
        )
    for size, axis in zip(X.shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(
                f"Found array with 0 {axis}(s) (shape={X.shape}) while a minimum of 1 is required."
            )
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    return X


def check_dense(X: object) -> None:
    """Raise `TypeError` if `X` is sparse."""
    if is_sparse(X):
        raise TypeError("Sparse data was passed, but dense data is required. Use X.toarray().")


def check_numeric(X: Any) -> Matrix:
    """Return `X` as a finite dense array or CSR matrix."""
    X = check_2d(X).tocsr() if is_sparse(X) else check_2d(np.asarray(X))
    if X.dtype.kind not in "biuf":
        X = X.astype(float)
    values = _get_stored_values(X)
    if values.dtype.kind == "f" and not np.isfinite(values.sum()) and not np.isfinite(values).all():
        raise ValueError("Input X contains NaN or infinity.")
    return X


def check_non_negative(X: Matrix, estimator: object) -> Matrix:
    """Return `X` if it has no negative value. The error names the class of `estimator`."""
    if _get_stored_values(X).min(initial=0) < 0:
        raise ValueError(f"Negative values in data passed to {type(estimator).__name__}")
    return X


def _get_stored_values(X: Matrix) -> Array:
    values: Array = X.data if is_sparse(X) else X
    return values


def binarize_matrix(X: Matrix, threshold: float = 0.0) -> Matrix:
    """Return 1 where a value of `X` is above `threshold`, else 0."""
    if not is_sparse(X):
        return (threshold < X).astype(float)
    if threshold < 0:
        raise ValueError("Cannot binarize a sparse matrix with a threshold below 0")
    return type(X)(((X.data > threshold).astype(float), X.indices, X.indptr), shape=X.shape)


def check_labels(y: Any, sample_count: int) -> Array:
    """Return `y` as an array of `sample_count` discrete labels."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None")
    labels = np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected.",
            get_sklearn_exception(UserWarning, "DataConversionWarning"),
            stacklevel=4,
        )
        labels = labels.ravel()
    if labels.shape != (sample_count,):
        raise ValueError(f"y should be a 1d array of {sample_count} labels, but is {labels.shape}")
    if labels.dtype.kind in "fc" and not (np.isfinite(labels) & (labels == labels.round())).all():
        raise ValueError("Unknown label type: y is continuous, or contains NaN or infinity")
    if labels.dtype == object and any(label is None or label != label for label in set(labels)):
        raise ValueError("y contains a missing label")
    return labels


def check_sample_weight(sample_weight: Any, sample_count: int) -> Floats:
    """Return `sample_weight`, which may be None or a scalar, as `sample_count` weights."""
    if sample_weight is None or np.isscalar(sample_weight):
        sample_weight = np.full(sample_count, 1 if sample_weight is None else sample_weight)
    weights = np.asarray(sample_weight, float)
    if weights.shape != (sample_count,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(sample_count,)}")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("Sample weights must be finite, and not negative")
    if not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number")
    return weights


def check_smoothing(value: Any, name: str = "alpha") -> Floats:
    """Return the parameter `name`, a scalar or an array, if its `value` is finite and >= 0."""
    array = np.asarray(value, float)
    if not 0 <= array.min(initial=0) <= array.max(initial=0) < np.inf:
        raise ValueError(f"{name} must be finite and at least 0, not {value}")
    return array


def get_column_names(X: Any) -> Array | None:
    """Return the column names of a data frame, Arrow table or structured array `X`, or None."""
    if isinstance(X, np.ndarray):
        names = list(X.dtype.names or ())
    else:
        # The `columns` of an Arrow table are its arrays. Any column is an attribute in pandas.
        is_arrow = hasattr(type(X), "column_names")
        names = list(X.column_names if is_arrow else getattr(X, "columns", ()))
    return np.array(names, object) if names and all(isinstance(n, str) for n in names) else None


def stack_fields(X: Any) -> Any:
    """Return a structured array `X` with a column for each field, and any other `X` unchanged."""
    if not (isinstance(X, np.ndarray) and X.dtype.names):
        return X
    fields = [X[name] for name in X.dtype.names]
    # Otherwise NumPy would convert the numbers beside a field of strings to strings.
    is_numeric = all(field.dtype.kind in "biuf" for field in fields)
    return np.stack(fields, axis=-1, dtype=None if is_numeric else object)
