"""Categorical naive Bayes: each feature takes one of a few values."""

from typing import Any, ClassVar

import numpy as np

from ...arrays import Array, Floats, Integers, Matrix
from ...serialization import FieldTable
from .. import validation
from ..logspace import log_ratio
from .base import NaiveBayes

# Integer categories below this are their own indices.
_MAX_DIRECT_INDEX = 4096


class CategoricalNB(NaiveBayes):
    """Naive Bayes on strings or numbers, with no encoding. Unseen and missing values are ignored.

    alpha, prior_alpha, fit_prior, class_prior: see `MultinomialNB`.

    `categories_[j]` lists feature j's values; `category_count_[j]` has shape (classes, values).

    >>> model = CategoricalNB().fit([["sun", 1], ["rain", 2]], ["out", "in"])
    >>> model.predict([["sun", 7]]).tolist()
    ['out']
    """

    _INPUT_TAGS = ("categorical", "string", "allow_nan")
    _STORED_FIELDS: ClassVar[FieldTable] = {
        **NaiveBayes._STORED_FIELDS,
        "categories_": "categories_",
        "category_count_": "category_count_",
        "feature_log_prob_": "feature_log_prob_",
    }

    def _convert_input(self, X: Any) -> Matrix:
        validation.check_dense(X)
        table = np.asarray(X) if hasattr(X, "__array__") else np.array(X, object)
        return np.asfortranarray(validation.check_2d(table))

    def _count(self, X: Matrix, labels: Integers, weights: Floats) -> None:
        class_count = len(self.classes_)
        if not self.class_count_.any():
            self.categories_: list[list[Any]] = [[] for _ in X.T]
            self.category_count_: list[Floats] = [np.zeros((class_count, 0)) for _ in X.T]
        for feature, column in enumerate(X.T):
            values, indices = _factorize_column(column)
            added = np.bincount(indices * class_count + labels, weights, len(values) * class_count)
            counts = dict(
                zip(self.categories_[feature], self.category_count_[feature].T, strict=True)
            )
            for value, count in zip(values, added.reshape(-1, class_count), strict=True):
                if count.any() and not _is_missing_category(value):
                    counts[value] = counts.get(value, 0) + count
            self.categories_[feature] = categories = sorted(counts, key=_get_sort_key)
            table = np.array([counts[value] for value in categories])
            self.category_count_[feature] = table.reshape(-1, class_count).T

    def _update_log_probabilities(self) -> None:
        self._update_prior(self.class_prior, self.prior_alpha, self.fit_prior)
        alpha = validation.check_smoothing(self.alpha)
        self.feature_log_prob_ = []
        for counts in self.category_count_:
            smoothed = counts + alpha
            # A class that never had this feature gets a uniform distribution.
            smoothed[~smoothed.any(axis=1)] = 1
            self.feature_log_prob_.append(log_ratio(smoothed, smoothed.sum(axis=1, keepdims=True)))

    def _log_likelihood(self, X: Matrix) -> Floats:
        log_likelihood = np.zeros((len(X), len(self.classes_)))
        ignored = np.zeros(len(self.classes_))
        features = zip(X.T, self.categories_, self.feature_log_prob_, strict=True)
        for column, categories, log_probabilities in features:
            values, indices = _factorize_column(column)
            by_value = dict(zip(categories, log_probabilities.T, strict=True))
            log_likelihood += np.array([by_value.get(v, ignored) for v in values]).take(indices, 0)
        return log_likelihood


def _is_missing_category(value: Any) -> bool:
    """Return whether `value` is None, empty, or unequal to itself like NaN, NaT and pandas' NA."""
    equal = value == value
    return value is None or not (equal is True or equal is np.True_) or value == ""


def _factorize_column(column: Array) -> tuple[list[Any], Integers]:
    """Return a superset of the values in `column`, and the index of each entry among them."""
    if column.dtype.kind in "iu" and column.min() >= 0 and column.max() < _MAX_DIRECT_INDEX:
        return list(range(int(column.max()) + 1)), column.astype(np.intp, copy=False)
    if column.dtype != object:
        values, indices = np.unique(column, return_inverse=True)
        return values.tolist(), indices
    try:
        by_value = {value: index for index, value in enumerate(dict.fromkeys(column))}
    except TypeError as error:
        raise TypeError("each argument must be a string or a number") from error
    return list(by_value), np.fromiter(map(by_value.__getitem__, column), np.intp, len(column))


def _get_sort_key(value: Any) -> tuple[bool, Any]:
    is_number = isinstance(value, (int, float, np.number))
    return not is_number, value if is_number else str(value)
