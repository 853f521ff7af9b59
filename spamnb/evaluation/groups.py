"""Which rows stay on one side of a split. A partition gives each row a group number from 0."""

import heapq

import numpy as np

from ..arrays import Array, Integers
from ..sparse.csr import CsrArrays

# Merging two partitions may create a group with up to this fraction of the rows.
_MAX_MERGED_FRACTION = 0.1


def number_by_first_occurrence(values: Array) -> Integers:
    """Return the partition in which equal `values` form a group."""
    _, first_rows, groups = np.unique(values, return_index=True, return_inverse=True)
    return first_rows.argsort().argsort().astype(np.int32)[groups]


def count_groups(groups: Integers) -> int:
    """Return the number of distinct values in `groups`."""
    return int(np.count_nonzero(np.bincount(groups)))


def intersect_partitions(first: Integers, second: Integers) -> Integers:
    """Return the partition whose groups are within one group of `first` and one of `second`."""
    return number_by_first_occurrence(first.astype(np.int64) * len(first) + second)


def split_dominant_clusters(clusters: Integers, copies: Integers, labels: Integers) -> Integers:
    """Return `clusters`, with any that is most of a class split into its exact `copies`.

    Such a cluster is the template of its class, which could not be learned without it.
    """
    pairs = intersect_partitions(clusters, labels)
    is_dominant = 2 * np.bincount(pairs)[pairs] > np.bincount(labels)[labels]
    is_split = np.isin(clusters, clusters[is_dominant])
    return number_by_first_occurrence(np.where(is_split, -1 - copies, clusters))


def merge_partitions(groups: Integers, duplicates: Integers) -> Integers:
    """Return `groups`, joined where they share `duplicates`, unless that makes one too large."""
    if count_groups(duplicates) == len(duplicates):
        return groups
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    count = len(groups)
    edges = coo_matrix((np.ones(count, bool), (groups, count + duplicates)), (2 * count,) * 2)
    merged = connected_components(edges, directed=False)[1][groups]
    max_size = max(np.bincount(groups).max(), _MAX_MERGED_FRACTION * count)
    is_oversized = np.bincount(merged)[merged] > max_size
    return number_by_first_occurrence(np.where(is_oversized, -1 - groups, merged))


def assign_folds(
    groups: Integers, labels: Integers, fold_count: int, group_order: Integers
) -> Integers:
    """Return the fold of each row, balancing the folds' sizes and classes without splitting groups.

    group_order: a permutation of the groups, which orders those of equal size.
    """
    group_sizes, class_sizes = np.bincount(groups), np.bincount(labels)
    rows = np.lexsort((labels, group_order[groups], -group_sizes[groups]))
    folds = np.empty(len(rows), np.intp)
    if len(group_sizes) == len(rows):
        folds[rows[np.argsort(labels[rows], kind="stable")]] = np.arange(len(rows)) % fold_count
        return folds

    # The last row of `counts` has the size of each fold.
    counts = np.zeros((len(class_sizes) + 1, fold_count))
    start = 0
    for size in np.sort(group_sizes[group_sizes > 1])[::-1].tolist():
        members = rows[start : (start := start + size)]
        member_labels = labels.take(members)
        # This is the increase in the chi-squared distance from equal folds, up to a constant.
        costs = (1 / class_sizes.take(member_labels)) @ counts.take(member_labels, axis=0)
        folds[members] = fold = (costs + counts[-1] * (size / len(rows))).argmin()
        np.add.at(counts[:, fold], member_labels, 1)
        counts[-1, fold] += size

    single_rows = rows[start:][np.argsort(labels[rows[start:]], kind="stable")]
    by_class = CsrArrays.from_lengths(np.bincount(labels[single_rows], minlength=1), single_rows)
    for label in np.flatnonzero(by_class.row_lengths).tolist():
        members = by_class.slice_rows(label, label + 1).indices
        folds[members] = _fill_folds(counts[label].tolist(), counts[-1].tolist(), len(members))
        counts[-1] += np.bincount(folds[members], minlength=fold_count)
    return folds


def _fill_folds(class_counts: list[float], fold_sizes: list[float], row_count: int) -> list[int]:
    """Return a fold for each of `row_count` rows of a class: the one with the fewest so far."""
    heap = sorted(zip(class_counts, fold_sizes, range(len(fold_sizes)), strict=True))
    folds = []
    for _ in range(row_count):
        class_count, fold_size, fold = heap[0]
        heapq.heapreplace(heap, (class_count + 1, fold_size + 1, fold))
        folds.append(fold)
    return folds
