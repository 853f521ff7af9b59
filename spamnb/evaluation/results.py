"""The metrics and predictions of one evaluated choice of settings."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Integers
from ..classifiers.logspace import sigmoid
from ..labels.encoding import Label
from ..labels.names import SPAM
from ..model.settings import Settings
from ..model.verdict import UNSURE, Cutoffs
from ..parallel.batching import slice_by_count
from . import intervals, metrics
from .dataset import DatasetMetadata
from .intervals import Estimate
from .predictions import HeldOutPredictions
from .ranking import Cutoff, Ranking
from .splits import Splits
from .threshold import Threshold, find_threshold

_JSON_KEYS = (
    "name settings protocol seed messages tests error_rate error_interval macro_f1 confusion "
    "precision recall f1 confusions misclassified positive ranking_error spam_missed_at cutoff_at "
    "log_loss calibration_error verdicts target_precision threshold coverage "
    "precision_at_threshold warnings compared"
).split()


class Misclassification(NamedTuple):
    """A message that was misclassified in `times` of its tests."""

    source: str
    label: Label
    predicted: Label
    times: int


class Confusion(NamedTuple):
    """The class `label` was classified as `predicted` in `times` tests."""

    label: Label
    predicted: Label
    times: int


class EvaluationResults:
    """The attributes are the keys of `to_dict`. Rates are fractions, and intervals are 95%.

    name: the algorithm, and the settings that distinguish it from those compared with it.
    cutoffs: for `verdicts`.
    false_positive_rates: for `spam_missed_at` and `cutoff_at`.
    target_precision: for `threshold`, `coverage` and `precision_at_threshold`.
    """

    def __init__(
        self,
        name: str,
        settings: Settings,
        metadata: DatasetMetadata,
        splits: Splits,
        held_out: HeldOutPredictions,
        cutoffs: Cutoffs,
        false_positive_rates: Sequence[float],
        target_precision: float | None,
    ) -> None:
        self.name, self.settings = name, settings.choices
        self.protocol, self.seed = splits.description, splits.seed
        if metadata.weights is not None:
            self.protocol += ", weighted training and unweighted metrics"
        self.warnings = list(splits.warnings)
        self.compared: Sequence[EvaluationResults] = []
        self._metadata, self._splits, self._held_out = metadata, splits, held_out
        classes, groups = metadata.classes, splits.duplicates[held_out.rows]
        sample_size = intervals.compute_effective_size(groups)

        self.messages = dict(zip(classes, np.bincount(metadata.labels).tolist(), strict=True))
        self.tests = len(held_out.rows)
        error = intervals.estimate_rate(len(held_out.errors) / self.tests, sample_size)
        self.error_rate, self.error_interval = error.value, (error.low, error.high)
        by_class = metrics.compute_class_metrics(held_out.labels, held_out.predicted, len(classes))
        self.by_class = dict(zip(classes, by_class, strict=True))
        self.precision = {label: rates.precision for label, rates in self.by_class.items()}
        self.recall = {label: rates.recall for label, rates in self.by_class.items()}
        self.f1 = {label: rates.f1 for label, rates in self.by_class.items()}
        self.macro_f1 = metrics.compute_macro_f1(by_class)

        outcomes, log_odds = held_out.get_positive_outcomes(len(classes)), held_out.log_odds
        self.log_loss = metrics.estimate_log_loss(held_out.losses, log_odds, sample_size)
        self.calibration_error = metrics.compute_calibration_error(log_odds, outcomes)

        self.positive = classes[1] if len(classes) == 2 else None
        self.ranking_error: Estimate | None = None
        self.spam_missed_at: dict[str, Estimate] | None = None
        self.cutoff_at: dict[str, Cutoff] | None = None
        if len(classes) == 2 and 0 < outcomes.sum() < self.tests:
            ranking = Ranking(log_odds, outcomes, groups)
            keys = [f"{100 * rate:g}%" for rate in false_positive_rates]
            self.ranking_error, *miss_rates = ranking.estimate_metrics(false_positive_rates)
            self.spam_missed_at = dict(zip(keys, miss_rates, strict=True))
            self.cutoff_at = dict(
                zip(keys, map(ranking.find_cutoff, false_positive_rates), strict=True)
            )
        self.verdicts = None
        if metadata.is_spam_task:
            self.verdicts = metrics.count_verdicts(log_odds, outcomes, cutoffs)

        self.target_precision = target_precision
        self.threshold, self.coverage, self.precision_at_threshold = self._find_threshold(
            cutoffs, sample_size
        )

    @cached_property
    def confusion(self) -> dict[Label, dict[Label, int]]:
        """`confusion[label][predicted]` is a number of tests."""
        table = {label: dict.fromkeys(self.messages, 0) for label in self.messages}
        for label, predicted, times in self._count_label_pairs():
            table[label][predicted] = times
        return table

    @cached_property
    def confusions(self) -> list[Confusion]:
        """The pairs of classes that were confused, the most frequent first."""
        return [pair for pair in self._count_label_pairs() if pair.label != pair.predicted]

    @cached_property
    def misclassified(self) -> list[Misclassification]:
        """Every message that was misclassified, the most frequent first."""
        return self.find_misclassifications()[1]

    def find_misclassifications(
        self, max_count: int | None = None
    ) -> tuple[int, list[Misclassification]]:
        """Return the length of `misclassified`, and its first `max_count` items."""
        held_out, classes, errors = self._held_out, self._metadata.classes, self._held_out.errors
        _, firsts, counts = np.unique(held_out.rows[errors], return_index=True, return_counts=True)
        order = np.argsort(-counts, kind="stable")[:max_count]
        return len(firsts), [
            Misclassification(
                self._metadata.sources[int(held_out.rows[test])],
                classes[held_out.labels[test]],
                classes[held_out.predicted[test]],
                count,
            )
            for test, count in zip(errors[firsts[order]], counts[order].tolist(), strict=True)
        ]

    def predictions(self) -> dict[str, Array]:
        """Return every held-out test, as columns for a DataFrame, in the order of the messages.

        `row` counts the messages from 0, within the test source if there is one. As in a verdict,
        `probability` and its log-odds, `score`, are of spam or, with other classes, of `predicted`.
        """
        return next(self.iter_predictions(self.tests))

    def iter_predictions(self, batch_size: int) -> Iterator[dict[str, Array]]:
        """Yield the columns of `predictions`, `batch_size` tests at a time."""
        order = np.argsort(self._held_out.rows, kind="stable")
        return (self._get_columns(order[batch]) for batch in slice_by_count(self.tests, batch_size))

    def to_dict(self) -> dict[str, Any]:
        """Return the results as plain values, ready for JSON."""
        values = {key: _to_plain_value(getattr(self, key)) for key in _JSON_KEYS}
        return {"algorithm": self.settings.algorithm, **values}

    def _find_threshold(self, cutoffs: Cutoffs, sample_size: float) -> Threshold:
        if self.target_precision is None:
            return Threshold(None, None, None)
        _, labels, predicted, log_odds, _ = self._held_out
        is_correct = labels == predicted
        if self._metadata.is_spam_task:
            # A spam filter is also unsure between its cut-offs.
            verdicts = np.array(list(map(cutoffs.get_label, log_odds.data)))
            is_answered = verdicts != UNSURE
            log_odds, is_correct = (
                log_odds[is_answered],
                ((verdicts == SPAM) == labels)[is_answered],
            )
        if len(self.messages) == 2:
            log_odds = np.abs(log_odds)
        return find_threshold(log_odds, is_correct, self.target_precision, self.tests, sample_size)

    def _get_columns(self, tests: Integers) -> dict[str, Array]:
        rows, labels, predicted, scores, losses = self._held_out.take_tests(tests)
        metadata = self._metadata
        # Numbers keep their type. Strings are shared, and not copied into each row.
        classes = np.array(
            metadata.classes, object if isinstance(metadata.classes[-1], str) else None
        )
        if len(classes) == 2 and not metadata.is_spam_task:
            scores = np.abs(scores)
        return {
            "row": rows - metadata.training_size % len(metadata.labels),
            "source": np.array([metadata.sources[row] for row in rows.tolist()], object),
            "run": self._splits.find_runs(tests),
            "label": classes[labels],
            "predicted": classes[predicted],
            "probability": sigmoid(scores),
            "score": scores,
            "label_probability": np.exp(-losses),
        }

    def _count_label_pairs(self) -> list[Confusion]:
        classes, held_out = self._metadata.classes, self._held_out
        pairs = metrics.count_label_pairs(held_out.labels, held_out.predicted, len(classes))
        return [Confusion(classes[label], classes[other], count) for label, other, count in pairs]


def _to_plain_value(value: Any) -> Any:
    if isinstance(value, EvaluationResults):
        return value.to_dict()
    if isinstance(value, dict) or hasattr(value, "_asdict"):
        items = value.items() if isinstance(value, dict) else value._asdict().items()
        return {key: _to_plain_value(item) for key, item in items}
    return list(map(_to_plain_value, value)) if isinstance(value, (list, tuple)) else value
