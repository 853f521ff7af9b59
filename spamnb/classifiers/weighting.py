"""Split example weights into a scale for each class, and relative weights within the class.

A fit sees only the relative weights. The logarithm of a class's scale is then added to its
calibrated score, which is how the optimal decision depends on the cost of an error. So a class's
recall is monotonic in its scale, and a factor common to all the weights changes nothing.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats, Integers, Keys
from ..sparse.csr import CsrArrays
from ..sparse.keys import find_sorted
from .counts import Counts, add_rows, iter_examples

# The SVM divides by its costs.
_MIN_RELATIVE_WEIGHT = 1e-6


class WeightedTable(NamedTuple):
    """Sorted `keys`, and the sum of the weights of the examples that have each: (classes, keys)."""

    keys: Keys
    sums: Floats

    def get_counts(self, keys: Keys) -> Array:
        """Return the sums of `keys`, which are 0 for an unknown key."""
        table = np.zeros((len(self.sums), len(keys)), self.sums.dtype)
        found, columns = find_sorted(self.keys, keys)
        table[:, found] = self.sums.take(columns, axis=1)
        return table


class RelativeCounts:
    """A view of `counts` whose class sizes and key counts are sums of relative weights.

    ids, labels, weights: those of all the examples, in id order.
    """

    is_weighted = True

    def __init__(self, counts: Counts, ids: Keys, labels: Integers, weights: Floats) -> None:
        self.unweighted, self._ids, self._labels, self._weights = counts, ids, labels, weights
        self.prior_rows, self.is_spam_task = counts.prior_rows, counts.is_spam_task
        self.class_sizes: Array = np.bincount(labels, weights, len(counts.class_sizes))

    @cached_property
    def table(self) -> WeightedTable:
        """The weighted counts of every key. Computing them reads every example."""
        batches = [keys for keys, _ in self.unweighted.iter_counts()]
        keys = np.concatenate([np.zeros(0, np.uint64), *batches])
        sums = np.zeros((len(self.class_sizes), len(keys)))
        for ids, labels, rows in iter_examples(self.unweighted):
            columns = keys.searchsorted(rows.indices.astype(np.uint64))
            add_rows(sums, rows.with_indices(columns), labels, self.get_weights(ids))
        return WeightedTable(keys, sums.astype(np.float32))

    def get_counts(self, keys: Keys) -> Array:
        """See `Counts`."""
        return self.table.get_counts(keys)

    def iter_counts(self) -> Iterator[tuple[Keys, Array]]:
        """See `Counts`."""
        yield self.table

    def get_ids_and_labels(self) -> tuple[Keys, Integers]:
        """See `Counts`."""
        return self._ids, self._labels

    def get_rows(self, ids: Keys) -> CsrArrays:
        """See `Counts`."""
        return self.unweighted.get_rows(ids)

    def get_weights(self, ids: Keys) -> Floats:
        """See `Counts`."""
        return self._weights.take(self._ids.searchsorted(ids))


def split_weights(counts: Counts) -> tuple[Counts, Floats | None]:
    """Return the counts to fit, and what to add to each class's score, if `counts` has weights.

    If the weights are equal within each class, the fit is that of `counts` without weights.
    """
    if not counts.is_weighted:
        return counts, None
    ids, labels = counts.get_ids_and_labels()
    weights, log_scales = counts.get_weights(ids), np.zeros(len(counts.class_sizes))
    classes, class_indices = np.unique(labels, return_inverse=True)
    scales = _compute_class_scales(weights, class_indices)
    log_scales[classes] = np.log(scales) - np.log(scales.max())
    relative = np.maximum(weights / scales.take(class_indices), _MIN_RELATIVE_WEIGHT)
    is_uniform = (relative == 1).all()
    return counts if is_uniform else RelativeCounts(counts, ids, labels, relative), log_scales


def get_relative_weights(counts: Counts, ids: Keys) -> Floats:
    """Return the relative weights of `ids`, given the `counts` that `split_weights` returned."""
    return counts.get_weights(ids) if isinstance(counts, RelativeCounts) else np.ones(len(ids))


def _compute_class_scales(weights: Floats, labels: Integers) -> Floats:
    """Return (Σw / Σ√w)² for each class. Unlike the mean, it ignores weights that are nearly 0."""
    maxima = np.zeros(labels.max() + 1)
    np.maximum.at(maxima, labels, weights)
    # This avoids overflow, and makes the scale of equal weights exact.
    fractions = weights / maxima.take(labels)
    ratios = np.bincount(labels, fractions) / np.bincount(labels, np.sqrt(fractions))
    scales: Floats = maxima * ratios**2
    return scales
