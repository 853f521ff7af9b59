"""Train and test on every split, in this process or in several, and keep the predictions."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats, Integers
from ..classifiers.counts import MAX_TABLE_CELLS
from ..classifiers.logspace import log_softmax
from ..model.verdict import compute_spam_log_odds, find_best_classes
from ..parallel.batching import batch_by_size
from ..parallel.workers import Executor, map_ordered
from .dataset import Trainer
from .splits import Splits

# Wraps the range of steps to be done, to show progress.
ProgressTracker = Callable[[range], Iterable[int]]

# Each worker gets a copy of the matrix, so it must have at most this many entries.
_MAX_PARALLEL_ENTRIES = 4_000_000
# Work is measured in matrix entries. Below this much, starting workers costs more than it saves.
_MIN_PARALLEL_WORK = 5_000_000
_OVERHEAD_PER_RUN = 30_000
_MAX_TASK_COUNT = 8
_ARRAY_OVERHEAD_CELLS = 64


class HeldOutPredictions(NamedTuple):
    """For each test: the document's row, its true class, and the predicted class.

    log_odds: those of the second of two classes or, with more, of the predicted one.
    losses: the negative log probability of the true class.
    """

    rows: Integers
    labels: Integers
    predicted: Integers
    log_odds: Floats
    losses: Floats

    @classmethod
    def from_scores(
        cls, rows: Integers, labels: Integers, scores: Iterable[Floats]
    ) -> "HeldOutPredictions":
        """Reduce batches of `scores` (tests, classes) as they come, since all may not fit."""
        columns, stop = [], 0
        for blocks in batch_by_size(
            scores, lambda s: s.size + _ARRAY_OVERHEAD_CELLS, MAX_TABLE_CELLS
        ):
            block = np.concatenate(blocks)
            columns.append(_reduce_scores(block, labels[stop : (stop := stop + len(block))]))
        return cls(rows, labels, *map(np.concatenate, zip(*columns, strict=True)))

    @property
    def errors(self) -> Integers:
        """The indices of the tests that were misclassified."""
        return np.flatnonzero(self.labels != self.predicted)

    def take_tests(self, indices: Integers) -> "HeldOutPredictions":
        """Return the tests at `indices`."""
        return HeldOutPredictions._make(column[indices] for column in self)

    def get_positive_outcomes(self, class_count: int) -> Array:
        """Return whether each document is in the class that its `log_odds` refer to."""
        outcomes: Array = self.labels == (1 if class_count == 2 else self.predicted)
        return outcomes


def run_splits(
    splits: Splits,
    trainer: Trainer,
    labels: Integers,
    executor: Executor | None,
    track_progress: ProgressTracker,
) -> HeldOutPredictions:
    """Run all the `splits` with `trainer`. The result does not depend on the `executor`."""
    run_count = splits.tests.row_count
    has_enough_work = run_count * (trainer.size + _OVERHEAD_PER_RUN) >= _MIN_PARALLEL_WORK
    is_divisible = run_count > 1 and not splits.is_online and trainer.size <= _MAX_PARALLEL_ENTRIES
    if not (executor and has_enough_work and is_divisible):
        return _train_and_test(trainer, labels, splits, track_progress)
    task_count = min(run_count, 2 * (os.cpu_count() or 1), _MAX_TASK_COUNT)
    tasks = [
        splits._replace(tests=splits.tests.slice_rows(runs[0], runs[-1] + 1))
        for runs in np.array_split(np.arange(run_count), task_count)
    ]
    results = map_ordered(partial(_train_and_test_copy, trainer, labels), tasks, executor)
    parts = [next(results) for _ in track_progress(range(task_count))]
    return HeldOutPredictions._make(map(np.concatenate, zip(*parts, strict=True)))


def _train_and_test(
    trainer: Trainer, labels: Integers, splits: Splits, track_progress: ProgressTracker
) -> HeldOutPredictions:
    def generate_scores() -> Iterator[Floats]:
        for run in track_progress(range(splits.tests.row_count)):
            if splits.is_online and run:
                trainer.train_incrementally(splits.get_test_rows(run - 1))
            else:
                trainer.train_without(splits.get_held_out_rows(run))
            yield from trainer.score_rows(splits.get_test_rows(run))

    rows = splits.tests.indices
    return HeldOutPredictions.from_scores(rows, labels[rows].astype(np.int32), generate_scores())


def _train_and_test_copy(trainer: Trainer, labels: Integers, splits: Splits) -> HeldOutPredictions:
    """Copy `trainer` first, because the executor's workers may be threads."""
    return _train_and_test(copy.deepcopy(trainer), labels, splits, iter)


def _reduce_scores(scores: Floats, labels: Integers) -> tuple[Integers, Floats, Floats]:
    predicted = scores.argmax(axis=1).astype(np.int32)
    if scores.shape[1] == 2:
        log_odds = compute_spam_log_odds(scores)
        return predicted, log_odds, np.logaddexp(0, np.where(labels, -log_odds, log_odds))
    log_probabilities = log_softmax(scores)
    losses = -log_probabilities[np.arange(len(labels)), labels]
    return predicted, find_best_classes(log_probabilities)[1], losses
