"""ROC analysis of two classes, which are called ham (negative) and spam (positive) here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats, Integers, find_run_starts
from ..classifiers.logspace import sigmoid
from .intervals import Estimate, compute_effective_size, estimate_from_bootstrap, estimate_rate

_BOOTSTRAP_DRAW_COUNT = 400
_CELLS_PER_BATCH = 1 << 18
# A rate that exceeds a limit only by rounding counts as within it.
_TOLERANCE = 1e-12


class Cutoff(NamedTuple):
    """A spam cut-off, or None if there is none below 1, and its false positive rate."""

    probability: float | None
    ham_lost: Estimate


class Ranking:
    """Tests ordered by descending `log_odds`. Tests of one message have the same `groups` value."""

    def __init__(self, log_odds: Floats, is_spam: Array, groups: Integers) -> None:
        order = np.argsort(-log_odds, kind="stable")
        self._log_odds, self._is_spam = log_odds[order], is_spam[order]
        self._sample_sizes = [compute_effective_size(groups[mask]) for mask in (~is_spam, is_spam)]
        # A step of the ROC curve is a tie between the classes, or a run of one class.
        tie_starts = find_run_starts(self._log_odds)
        spam = np.add.reduceat(self._is_spam, tie_starts, dtype=np.int64)
        ham = np.diff(tie_starts, append=len(order)) - spam
        step_ids = np.where(ham == 0, -1, np.where(spam == 0, -2, tie_starts))
        self._steps = np.add.reduceat([ham, spam], find_run_starts(step_ids), axis=1)

    def compute_curve(self) -> tuple[Floats, Floats]:
        """Return the false positive and false negative rates, as the cut-off falls."""
        return _compute_curve(*self._steps)

    def estimate_metrics(self, false_positive_rates: Sequence[float]) -> list[Estimate]:
        """Return 1 - AUC, and then the false negative rate at each of `false_positive_rates`.

        The intervals are from a Bayesian bootstrap, which gives each step a random weight.
        """
        weights_per_test = np.array(self._sample_sizes) / self._steps.sum(axis=1)
        # An empty step at each end takes the one extra message of each class.
        shapes = np.pad(self._steps * weights_per_test[:, None], ((0, 0), (1, 1)))[:, None]
        random, lower_draws, upper_draws = np.random.default_rng(0), [], []
        batch_size = max(_CELLS_PER_BATCH // shapes.size, 1)
        for start in range(0, _BOOTSTRAP_DRAW_COUNT, batch_size):
            draw_count = min(batch_size, _BOOTSTRAP_DRAW_COUNT - start)
            ham, spam = random.standard_gamma(shapes.repeat(draw_count, axis=1))
            ham[:, -1], spam[:, 0] = random.standard_exponential((2, draw_count))
            lower_draws.append(_compute_metrics(ham, spam, false_positive_rates))
            for weights in (ham, spam):
                weights[:, [0, -1]] = weights[:, [-1, 0]]
            upper_draws.append(_compute_metrics(ham, spam, false_positive_rates))
        values = _compute_metrics(self._steps[0], self._steps[1], false_positive_rates).tolist()
        return list(
            map(estimate_from_bootstrap, values, np.hstack(lower_draws), np.hstack(upper_draws))
        )

    def find_cutoff(self, false_positive_rate: float) -> Cutoff:
        """Return the cut-off that catches the most spam within this `false_positive_rate`."""
        ham = self._log_odds[~self._is_spam]
        highest_kept = ham[min(int((false_positive_rate + _TOLERANCE) * len(ham)), len(ham) - 1)]
        # The highest cut-off that catches the same spam may have fewer false positives.
        caught = self._log_odds[self._is_spam & (self._log_odds > highest_kept)]
        lowest_caught = caught[-1] if len(caught) else max(self._log_odds[0], 0) + 2
        ham_lost = estimate_rate(float((ham >= lowest_caught).mean()), self._sample_sizes[0])
        return Cutoff(_round_probability(ham[ham < lowest_caught][0], lowest_caught), ham_lost)


def _compute_curve(ham: Array, spam: Array) -> tuple[Floats, Floats]:
    """Return the error rates from the weights of the steps, which are on the last axis."""
    totals = np.zeros((2, *ham.shape[:-1], ham.shape[-1] + 1))
    np.cumsum([ham, spam], axis=-1, out=totals[..., 1:])
    false_positives, true_positives = totals / totals[..., -1:]
    return false_positives, 1 - true_positives


def _compute_metrics(ham: Array, spam: Array, limits: Sequence[float]) -> Floats:
    false_positives, misses = _compute_curve(ham, spam)
    area = (np.diff(false_positives) * (misses[..., 1:] + misses[..., :-1])).sum(axis=-1) / 2
    misses_at_limits = [
        misses.min(axis=-1, initial=1, where=false_positives <= limit + _TOLERANCE)
        for limit in limits
    ]
    return np.array([area, *misses_at_limits])


def _round_probability(low: float, high: float) -> float | None:
    """Return a probability of few digits whose log-odds are near the middle of `low` and `high`."""
    lowest, highest = sigmoid(np.array([low, high])).tolist()
    # Beyond 30, probabilities are too close to 1 to distinguish.
    middle = float(sigmoid((max(low, -30) + min(high, 30)) / 2))
    candidates = (round(middle, digits) for digits in range(2, 16))
    return next((probability for probability in candidates if lowest < probability < highest), None)
