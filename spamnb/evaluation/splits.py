"""Which rows each run tests: hold-outs, folds, a separate test source, or online."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Integers
from ..errors import UsageError
from ..sparse.csr import CsrArrays
from .dataset import DatasetMetadata
from .groups import (
    assign_folds,
    count_groups,
    intersect_partitions,
    merge_partitions,
    split_dominant_clusters,
)

DEFAULT_FOLD_COUNT = 5
# Fewer near-duplicates than this fraction of the messages hardly change the metrics.
_MIN_WARNED_FRACTION = 0.05


class Splits(NamedTuple):
    """The runs of an experiment.

    tests: row `i` lists the documents that run `i` tests. It trains on all the others, except
        as `excluded`, `partitions` and `ranks` say.
    excluded: documents that no run trains on.
    duplicates: equal for documents whose tests are not independent.
    partitions: in each, no run trains on a document with the value of one that it tests.
    ranks: each document's index in date order. No run trains on one after its first test.
    is_online: each run tests one document, and has trained only on those of the earlier runs.
    warnings: what the user should know before relying on the results.
    """

    description: str
    seed: int
    tests: CsrArrays
    excluded: Integers
    duplicates: Integers
    partitions: tuple[Integers, ...] = ()
    ranks: Integers | None = None
    is_online: bool = False
    warnings: tuple[str, ...] = ()

    def get_test_rows(self, run: int) -> Integers:
        """Return the documents that `run` tests."""
        return self.tests.indices[self.tests.indptr[run] : self.tests.indptr[run + 1]]

    def get_held_out_rows(self, run: int) -> Integers:
        """Return the documents that `run` has not trained on."""
        if self.is_online:
            return np.concatenate((self.tests.indices[run:], self.excluded))
        return np.flatnonzero(self.mask_held_out(self.get_test_rows(run)))

    def mask_held_out(self, test_rows: Integers) -> Array:
        """Return which documents must not be trained on in order to test `test_rows`."""
        mask = np.zeros(len(self.duplicates), bool)
        mask[test_rows] = mask[self.excluded] = True
        for groups in self.partitions:
            mask |= np.isin(groups, groups[test_rows], kind="table")
        if self.ranks is not None:
            mask |= self.ranks >= self.ranks[test_rows].min()
        return mask

    def find_runs(self, test_indices: Integers) -> Integers:
        """Return the run of each of `test_indices`, which count the tests of all the runs."""
        return self.tests.indptr.searchsorted(test_indices, "right") - 1


@dataclass(frozen=True)
class SplitMethod:
    """How to split a dataset. Without `holdout`, `online` or `has_test_source`, it is by folds.

    by_date: train only on documents that are no later than the tested ones.
    """

    holdout: float | None = None
    folds: int | None = None
    online: bool = False
    has_test_source: bool = False
    by_date: bool = False
    repeats: int = 1
    seed: int | None = None

    def __post_init__(self) -> None:
        is_fixed = self.online + self.has_test_source
        if (self.holdout is not None) + (self.folds is not None) + is_fixed > 1:
            raise UsageError("choose only one of holdout, folds, online and test")
        if self.repeats < 1 or (self.repeats > 1 and is_fixed):
            raise UsageError("repeats must be at least 1, and applies only to holdout and folds")
        if self.repeats > 1 and self.by_date:
            raise UsageError("splits by date are not random, so repeats does not apply")
        if self.seed is not None and self.seed < 0:
            raise UsageError(f"the seed must be at least 0, not {self.seed}")

    def create_splits(self, metadata: DatasetMetadata) -> Splits:
        """Split the documents that `metadata` describes."""
        seed = int.from_bytes(os.urandom(4)) if self.seed is None else self.seed
        duplicates = self._select_duplicates(metadata)
        partitions = tuple(
            groups
            for groups in (duplicates, metadata.groups)
            if groups is not None and count_groups(groups) < len(groups)
        )
        splits = Splits("", seed, CsrArrays.stack([]), metadata.untrainable, duplicates, partitions)
        if self.by_date or self.online:
            splits = splits._replace(ranks=metadata.compute_arrival_order().argsort())
        if self.online:
            splits = _split_online(splits)
        elif self.has_test_source:
            splits = _split_off_test_source(splits, metadata.training_size)
        elif self.by_date:
            splits = self._split_by_date(splits, metadata)
        else:
            splits = self._split_randomly(splits, metadata)
        if metadata.groups is not None:
            splits = _append_note(splits, f"{count_groups(metadata.groups):,} groups")
        if not self.online and (metadata.groups is not None or self.by_date):
            splits = _check_training_rows(splits, metadata)
        return self._report_near_duplicates(splits, metadata)

    def _select_duplicates(self, metadata: DatasetMetadata) -> Integers:
        """Return the partition into copies and, where the split is ours to choose, near-copies."""
        copies, clusters = metadata.copies, metadata.near_duplicates
        if copies is None:
            return np.arange(len(metadata.labels), dtype=np.int32)
        if clusters is None or self.online or self.has_test_source:
            return copies
        clusters = split_dominant_clusters(clusters, copies, metadata.labels)
        return clusters if count_groups(clusters) >= (self.folds or DEFAULT_FOLD_COUNT) else copies

    def _split_randomly(self, splits: Splits, metadata: DatasetMetadata) -> Splits:
        groups, random = splits.duplicates, np.random.default_rng(splits.seed)
        if metadata.groups is not None:
            groups, group_count = merge_partitions(metadata.groups, groups), self.folds or 2
            if count_groups(groups) < group_count:
                raise UsageError(
                    f"the split needs {group_count} groups, but there are {count_groups(groups)}"
                )
        if self.holdout is not None:
            size = get_holdout_size(self.holdout, len(groups))
            description = f"random hold-out of {size:,}"
            runs = draw_holdouts(groups, size, self.repeats, random)
        else:
            group_count = count_groups(groups)
            count = min(DEFAULT_FOLD_COUNT, group_count) if self.folds is None else self.folds
            description = f"stratified {count}-fold cross-validation"
            runs = draw_folds(groups, metadata.labels, count, self.repeats, random)
        description += f", {self.repeats:,} times" if self.repeats > 1 else ""
        return splits._replace(description=description, tests=_stack_runs(runs))

    def _split_by_date(self, splits: Splits, metadata: DatasetMetadata) -> Splits:
        """Test the newest documents, or else in the folds of scikit-learn's `TimeSeriesSplit`."""
        assert metadata.times is not None
        if not np.ptp(metadata.times):
            raise UsageError("every message has the same date, so they cannot be split by date")
        order = metadata.compute_arrival_order()
        if self.holdout is not None:
            count, size = 1, get_holdout_size(self.holdout, len(order))
            description = f"hold-out of the newest {size:,}"
        else:
            count = min(DEFAULT_FOLD_COUNT, len(order) - 1) if self.folds is None else self.folds
            if not 2 <= count < len(order):
                raise UsageError(f"folds by date must be from 2 to {len(order) - 1}, not {count}")
            size, description = len(order) // (count + 1), f"{count} forward-chaining folds by date"
        runs = np.sort(order[-count * size :].reshape(count, size))
        return splits._replace(description=description, tests=_stack_runs(runs))

    def _report_near_duplicates(self, splits: Splits, metadata: DatasetMetadata) -> Splits:
        """Say how many near-duplicates stay with their originals, and how many may not."""
        if (clusters := metadata.near_duplicates) is None:
            return splits
        row_count, grouped_count = len(clusters), 0
        if metadata.copies is not None:
            grouped_count = count_groups(metadata.copies) - count_groups(splits.duplicates)
        if self.has_test_source:
            tested, row_count = splits.tests.indices, len(splits.tests.indices)
            trained = ~splits.mask_held_out(tested)
            leaked_count = int(np.isin(clusters[tested], clusters[trained]).sum())
        else:
            parts = [intersect_partitions(clusters, groups) for groups in splits.partitions]
            leaked_count = min(map(count_groups, parts), default=row_count) - count_groups(clusters)
        for count, outcome, consequence in (
            (grouped_count, "kept on one side of each split", "so that they cannot hide errors"),
            (leaked_count, "not kept apart", "so the error rate may be too low"),
        ):
            if count:
                splits = _append_note(splits, f"{count:,} near-duplicates {outcome}")
            if count >= _MIN_WARNED_FRACTION * row_count:
                warning = (
                    f"{count:,} of {row_count:,} messages are near-duplicates of others, and are "
                    f"{outcome}, {consequence}; if a column tells which rows are related, pass "
                    "--group-column"
                )
                splits = splits._replace(warnings=(*splits.warnings, warning))
        return splits


def get_holdout_size(holdout: float, document_count: int) -> int:
    """Return the size of `holdout`, which is a count, or a fraction of `document_count`."""
    if not (0 < holdout < 1 or (holdout >= 1 and float(holdout).is_integer())):
        raise UsageError(f"the hold-out must be a count or a fraction below 1, not {holdout}")
    size = max(round(holdout * document_count), 1) if holdout < 1 else int(holdout)
    if size >= document_count:
        raise UsageError(
            f"a hold-out of {size} leaves none of the {document_count} messages to train on"
        )
    return size


def draw_holdouts(
    groups: Integers, size: int, repeats: int, random: np.random.Generator
) -> Iterator[Integers]:
    """Yield the rows of random `groups`, skipping any group that would exceed `size` rows."""
    group_sizes = np.bincount(groups)
    if len(group_sizes) < 2:
        raise UsageError("every message is a copy of one text, so none can be held out")
    for _ in range(repeats):
        order = random.permutation(len(group_sizes))
        total_sizes = group_sizes.take(order).cumsum()
        group_count = max(int(total_sizes.searchsorted(size, "right")), 1)
        is_held_out = np.zeros(len(group_sizes), bool)
        is_held_out[order[:group_count]] = True
        if (shortfall := size - int(total_sizes[group_count - 1])) > 0:
            rest = order[group_count:]
            is_held_out[rest[group_sizes.take(rest) == 1][:shortfall]] = True
        yield is_held_out.take(groups).nonzero()[0]


def draw_folds(
    groups: Integers, labels: Integers, fold_count: int, repeats: int, random: np.random.Generator
) -> Iterator[Integers]:
    """Yield the rows of each fold, which has whole `groups` and its share of each class."""
    group_count = count_groups(groups)
    if not 2 <= fold_count <= group_count:
        raise UsageError(
            f"folds must be from 2 to the {group_count} distinct messages, not {fold_count}"
        )
    for _ in range(repeats):
        folds = assign_folds(groups, labels, fold_count, random.permutation(group_count))
        yield from (np.flatnonzero(folds == fold) for fold in range(fold_count))


def _stack_runs(runs: Iterable[Integers]) -> CsrArrays:
    runs = list(runs)
    return CsrArrays.from_lengths(list(map(len, runs)), np.concatenate(runs, dtype=np.int32))


def _append_note(splits: Splits, note: str) -> Splits:
    return splits._replace(description=f"{splits.description}, {note}")


def _split_off_test_source(splits: Splits, training_size: int) -> Splits:
    """Test the documents after the training ones."""
    groups = splits.duplicates
    copy_count = int(np.isin(groups[:training_size], groups[training_size:]).sum())
    if copy_count == training_size:
        raise UsageError("every training message has a copy among the test messages")
    description = "a separate test source"
    if copy_count:
        description += f", leaving {copy_count:,} copies of it out of training"
    tests = _stack_runs([np.arange(training_size, len(groups))])
    return splits._replace(description=description, tests=tests)


def _split_online(splits: Splits) -> Splits:
    """Test each document in arrival order. Of several copies, or of a group, use only the first."""
    assert splits.ranks is not None
    rows = splits.ranks.argsort()
    for groups in splits.partitions:
        rows = rows[np.sort(np.unique(groups[rows], return_index=True)[1])]
    return splits._replace(
        description="online: classify, then learn",
        tests=CsrArrays(np.arange(len(rows) + 1), rows),
        excluded=np.delete(np.arange(len(splits.ranks)), rows),
        is_online=True,
    )


def _check_training_rows(splits: Splits, metadata: DatasetMetadata) -> Splits:
    """Refuse a run that has nothing to train on, and say how many rows a run leaves out."""
    reason = "later than a tested message, or in a group with one"
    # Splits by date within one source are meant to leave out what comes later.
    is_one_source = metadata.training_size == len(metadata.labels)
    baseline = splits._replace(partitions=(), ranks=splits.ranks if is_one_source else None)
    max_count = 0
    for test_rows in map(splits.get_test_rows, range(splits.tests.row_count)):
        if (is_held_out := splits.mask_held_out(test_rows)).all():
            raise UsageError(f"nothing is left to train on: every other message is {reason}")
        max_count = max(max_count, int((is_held_out & ~baseline.mask_held_out(test_rows)).sum()))
    if not max_count:
        return splits
    return _append_note(splits, f"not training on up to {max_count:,} messages that are {reason}")
