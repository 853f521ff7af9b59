"""Two sets of weights for many classes: naive Bayes, and a large-margin linear model.

The linear model is fitted by averaged stochastic gradient descent on the multiclass hinge loss,
smoothed as a softmax. As in NBSVM, a feature's learning rate for a class is its log-count ratio.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Integers, Keys
from ...sparse.csr import CsrArrays
from ...sparse.keys import find_sorted
from .tfidf import MAX_DENSE_CELLS, TfidfVectors, batch_rows

# The score of the true class should exceed the others by this much.
_MARGIN = 6.0
_LEARNING_RATE = 8.0
# Similar examples have similar gradients. A batch moves their scores by at most this many steps.
_MAX_BATCH_STEPS = 2.0
# An example's relative weight scales its step up to this factor, beyond which it overshoots.
_MAX_STEP_WEIGHT = 2.0
_EPOCH_COUNT = 3
_BATCH_SIZE = 256
_MIN_BATCHES_PER_EPOCH = 8
# Ignoring smaller residuals keeps the updates, and the weights, sparse.
_MIN_RESIDUAL = 0.03
# Multiples of alpha. The first is divided among the classes.
_RATIO_SMOOTHING, _BAYES_SMOOTHING = 13, 0.015
# For each example of a block's classes, an epoch uses this many examples of other classes.
_NEGATIVES_PER_EXAMPLE = 2


class ClassBlock(NamedTuple):
    """The weights of some `classes` in some `columns`.

    linear, bayes: shape (columns, classes). `bayes` is 0 where a class never had the column.
    bayes_offset: for each class, what makes `bayes` the log probability of any column.
    log_size: the logarithm of the sum of each class's example weights.
    """

    classes: Integers
    columns: Integers
    linear: Floats
    bayes: Floats
    bayes_offset: Floats
    log_size: Floats


def fit_class_blocks(vectors: TfidfVectors, C: float, alpha: float) -> Iterator[ClassBlock]:
    """Fit the classes that have examples: together or, to bound memory, a block at a time."""
    for classes, columns in _split_classes(vectors):
        yield _BlockTrainer(vectors, classes, columns).fit(C, alpha)


def compute_bayes_probabilities(vectors: TfidfVectors, keys: Keys, alpha: float) -> Floats:
    """Return naive Bayes's P(token | class) for sorted `keys`: (classes, keys)."""
    log_probabilities = np.zeros((vectors.sample.class_count, len(keys)))
    for classes, columns in _split_classes(vectors):
        bayes, bayes_offset = _BlockTrainer(vectors, classes, columns).fit_bayes(alpha)
        found, rows = find_sorted(vectors.keys.take(columns), keys)
        log_probabilities[np.ix_(classes, found)] = bayes[rows].T
        log_probabilities[classes] += bayes_offset[:, None]
    return np.exp(log_probabilities)


def _split_classes(vectors: TfidfVectors) -> Iterator[tuple[Integers, Integers]]:
    """Yield the classes and the columns of each block."""
    pending = [vectors.classes]
    while pending:
        classes = pending.pop()
        columns = vectors.find_class_columns(classes)
        if len(classes) * len(columns) > MAX_DENSE_CELLS:
            pending += reversed(np.array_split(classes, 2))
        else:
            yield classes, columns


class _BlockTrainer:
    """Fits some `classes`, on the `columns` that occur in them."""

    def __init__(self, vectors: TfidfVectors, classes: Integers, columns: Integers) -> None:
        self._vectors, self._classes, self._columns = vectors, classes, columns
        self._build_matrix = vectors.create_matrix_builder(columns)
        # Each example's class index within the block. All other classes share the next index.
        block_indices = np.full(vectors.sample.class_count, len(classes))
        block_indices[classes] = np.arange(len(classes))
        self._labels = block_indices.take(vectors.labels)
        self._positives = np.flatnonzero(self._labels < len(classes))
        self._negatives = np.flatnonzero(self._labels == len(classes))

    def fit(self, C: float, alpha: float) -> ClassBlock:
        class_count = len(self._vectors.classes)
        frequency, value_sums = self._sum_by_class()
        rates = self._compute_log_count_ratios(frequency, _RATIO_SMOOTHING * alpha / class_count)
        step = C * _LEARNING_RATE * (1 - 1 / class_count)
        rates *= step * value_sums.sum() / max(np.vdot(rates, value_sums), 1e-9)
        linear = self._run_sgd(rates, _MAX_BATCH_STEPS * step)
        bayes, bayes_offset = self._compute_bayes_weights(value_sums, alpha)
        sizes = np.bincount(self._labels, self._vectors.weights)[: len(self._classes)]
        log_size = np.log(sizes, dtype=np.float32)
        return ClassBlock(self._classes, self._columns, linear, bayes, bayes_offset, log_size)

    def fit_bayes(self, alpha: float) -> tuple[Floats, Floats]:
        """Return only the `bayes` and `bayes_offset` of `fit`."""
        return self._compute_bayes_weights(self._sum_by_class()[1], alpha)

    def _compute_bayes_weights(self, value_sums: Floats, alpha: float) -> tuple[Floats, Floats]:
        """Return a block's `bayes` and `bayes_offset`. Overwrites `value_sums`."""
        value_sums /= _BAYES_SMOOTHING * alpha
        bayes_offset = -np.log(value_sums.sum(axis=0) + max(len(self._vectors.keys), 1))
        return np.log1p(value_sums, value_sums), bayes_offset

    def _sum_by_class(self) -> tuple[Floats, Floats]:
        """Return the weighted document frequency and sum of values of each column in each class."""
        shape = len(self._columns), len(self._classes)
        frequency, value_sums = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        for batch in batch_rows(self._positives):
            X = self._build_matrix(self._vectors.rows.take(batch))
            cells = X.indices * shape[1] + self._labels.take(batch).repeat(np.diff(X.indptr))
            weights = self._vectors.weights.take(batch).repeat(np.diff(X.indptr))
            np.add.at(frequency.reshape(-1), cells, weights)
            np.add.at(value_sums.reshape(-1), cells, weights * X.data)
        return frequency, value_sums

    def _compute_log_count_ratios(self, frequency: Floats, smoothing: float) -> Floats:
        """Return each absolute log-count ratio of a class to the rest. Overwrites `frequency`."""
        overall = self._vectors.weighted_frequency + 1
        complement = overall.take(self._columns).astype(np.float32)[:, None] - frequency
        totals = frequency.sum(axis=0)
        frequency += smoothing
        frequency *= (int(overall.sum()) - totals) / (totals + smoothing * len(overall) + 1)
        frequency /= complement
        ratios: Floats = np.abs(np.log(frequency, out=frequency), out=frequency)
        return ratios

    def _shuffle_batches(self) -> Iterator[Integers]:
        random = np.random.default_rng(0)
        negative_count = _NEGATIVES_PER_EXAMPLE * len(self._positives)
        for _ in range(_EPOCH_COUNT):
            negatives = random.permutation(self._negatives)[:negative_count]
            order = random.permutation(np.append(self._positives, negatives))
            yield from batch_rows(order, min(_BATCH_SIZE, len(order) // _MIN_BATCHES_PER_EPOCH + 1))

    def _run_sgd(self, rates: Floats, max_step: float) -> Floats:
        weights, average = np.zeros_like(rates), np.zeros_like(rates)
        class_count, batches = len(self._classes), list(self._shuffle_batches())
        # The classes outside the block share one constant score.
        outside_score = _MARGIN if len(self._negatives) else -np.inf
        for batch_index, batch in enumerate(batches):
            X = self._build_matrix(self._vectors.rows.take(batch))
            scores = np.hstack((X @ weights, np.full((len(batch), 1), outside_score, np.float32)))
            residuals = _compute_residuals(scores, self._labels.take(batch))
            residuals = np.ascontiguousarray(residuals[:, :-1].T)
            residuals *= np.minimum(self._vectors.weights.take(batch), _MAX_STEP_WEIGHT)
            nonzero = np.flatnonzero(residuals != 0)
            indptr = nonzero.searchsorted(np.arange(class_count + 1) * len(batch))
            sparse_residuals = CsrArrays(indptr, nonzero % len(batch), residuals.take(nonzero))
            gradient = sparse_residuals.to_scipy(len(batch)) @ X
            cells = gradient.indices * class_count
            cells = cells + np.arange(class_count).repeat(np.diff(gradient.indptr))
            updates = gradient.data * rates.take(cells)
            effect, max_effect = updates @ gradient.data, max_step * np.vdot(residuals, residuals)
            if effect > max_effect:
                updates *= max_effect / effect
            np.add.at(weights.reshape(-1), cells, updates)
            # This maintains a mean of the weights so far, in which later ones count more.
            np.add.at(average.reshape(-1), cells, updates * (1 - (batch_index / len(batches)) ** 2))
        return average


def _compute_residuals(scores: Floats, labels: Integers) -> Floats:
    """Return the negative gradient of the loss with respect to `scores`, which it overwrites."""
    true_cells = np.arange(len(labels)), labels
    scores[true_cells] -= _MARGIN
    scores -= scores.max(axis=1, keepdims=True)
    np.exp(scores, out=scores)
    scores /= -scores.sum(axis=1, keepdims=True)
    scores[true_cells] += 1
    scores[np.abs(scores) < _MIN_RESIDUAL] = 0
    return scores
