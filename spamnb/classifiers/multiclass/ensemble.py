"""The weights of three scores, fitted so that held-out probabilities are calibrated.

The scores are the linear model's, naive Bayes's, and the log size of the class, which offsets the
bias of naive Bayes towards large classes.
"""

import numpy as np

from ...arrays import Floats, Integers
from ..counts import MAX_TABLE_CELLS
from .linear import fit_class_blocks
from .tfidf import StratifiedSample, TfidfVectors, rank_within_class

# A Gaussian prior regularizes the weights when examples are few or separate perfectly.
PRIOR_WEIGHTS = np.array([0.6, 0.2, 0.0])
_PRIOR_PRECISION = 1 / np.array([0.3, 0.2, 0.05]) ** 2
_MIN_WEIGHTS = np.array([0.05, 0.0, -np.inf])
_FOLD_COUNT = 4
_MIN_HELD_OUT, _MAX_HELD_OUT = 300, 2000
# Each fold trains on a third of each class, or more to reach these sizes.
_MIN_TRAINING_PER_CLASS, _MIN_TRAINING_TOTAL = 40, 400
# Scores grow as about this power of the number of training examples.
_SCORE_GROWTH_EXPONENT = 0.15


def fit_ensemble_weights(sample: StratifiedSample, C: float, alpha: float) -> Floats:
    """Train on part of `sample`, and return the weights that best predict another part."""
    ranks, sizes = rank_within_class(sample.labels), np.bincount(sample.labels).take(sample.labels)
    class_count = int(np.count_nonzero(ranks == 0))
    min_total = max(_MIN_TRAINING_PER_CLASS * class_count, _MIN_TRAINING_TOTAL)
    may_train = ranks < sizes * max(1 / 3, min_total / len(ranks))
    max_held_out = min(_MAX_HELD_OUT, MAX_TABLE_CELLS // class_count + 1)
    scores, labels, example_weights = [], [], []
    for fold in range(_FOLD_COUNT):
        # The first example of a class is never held out, so that every fold has every class.
        is_held_out = (ranks % _FOLD_COUNT == (fold + 1) % _FOLD_COUNT) & (ranks > 0)
        if len(test_rows := np.flatnonzero(is_held_out)[:max_held_out]):
            vectors = TfidfVectors(sample, np.flatnonzero(may_train & ~is_held_out))
            scores.append(_compute_member_scores(vectors, test_rows, C, alpha))
            example_weights.append(sample.weights.take(test_rows))
            labels.append(
                (sample.labels.take(test_rows)[:, None] == vectors.classes).argmax(axis=1)
            )
        if sum(map(len, labels)) >= _MIN_HELD_OUT:
            break
    if not scores:
        return PRIOR_WEIGHTS
    weights = fit_softmax_weights(
        np.concatenate(scores, axis=1), np.concatenate(labels), np.concatenate(example_weights)
    )
    shrinkage: float = (len(vectors.rows) / len(ranks)) ** _SCORE_GROWTH_EXPONENT
    return weights * shrinkage


def fit_softmax_weights(scores: Floats, labels: Integers, example_weights: Floats) -> Floats:
    """Fit a softmax regression to `scores` (3, examples, classes), by projected Newton steps.

    Importing `scipy.optimize` for these three parameters would take a quarter of a typical fit.
    """
    differences = scores - scores[:, np.arange(len(labels)), labels][:, :, None]

    def compute_loss(weights: Floats) -> tuple[float, Floats]:
        combined = np.tensordot(weights, differences, 1)
        maxima = combined.max(axis=1, keepdims=True)
        odds = np.exp(combined - maxima)
        totals = odds.sum(axis=1, keepdims=True)
        penalty = _PRIOR_PRECISION @ (weights - PRIOR_WEIGHTS) ** 2 / 2
        losses = (maxima + np.log(totals))[:, 0] * example_weights
        return float(losses.sum() + penalty), odds / totals

    weights = PRIOR_WEIGHTS
    loss, probabilities = compute_loss(weights)
    for _ in range(30):
        weighted = differences * probabilities
        means = weighted.sum(axis=2)
        weighted *= example_weights[:, None]
        weighted_means = means * example_weights
        gradient = weighted_means.sum(axis=1) + _PRIOR_PRECISION * (weights - PRIOR_WEIGHTS)
        hessian = weighted.reshape(3, -1) @ differences.reshape(3, -1).T - weighted_means @ means.T
        hessian += np.diag(_PRIOR_PRECISION)
        is_free = (weights > _MIN_WEIGHTS) | (gradient < 0)
        step = np.zeros(3)
        step[is_free] = np.linalg.solve(hessian[is_free][:, is_free], gradient[is_free])
        while np.abs(step).max() > 1e-3:
            candidate = np.maximum(weights - step, _MIN_WEIGHTS)
            if (result := compute_loss(candidate))[0] < loss:
                weights, (loss, probabilities) = candidate, result
                break
            step /= 2
        else:
            break
    return weights


def _compute_member_scores(
    vectors: TfidfVectors, test_rows: Integers, C: float, alpha: float
) -> Floats:
    """Train on `vectors`, and return the scores (3, examples, classes) of `test_rows`."""
    X = vectors.create_matrix_builder(np.arange(len(vectors.keys)))(test_rows)
    row_sums = np.asarray(X.sum(axis=1))
    scores = []
    for _, columns, linear, bayes, bayes_offset, log_size in fit_class_blocks(vectors, C, alpha):
        block = X[:, columns]
        scores.append(
            (block @ linear, block @ bayes + row_sums * bayes_offset, row_sums * log_size)
        )
    return np.concatenate(scores, axis=2, dtype=float)
