"""From the weights of a message's keys to its log-odds of spam.

The raw score is a weighted sum of the evidence ratio, the SVM's margin and, in a user's model, the
base model's log-odds. A calibration converts it to log-odds.
"""

from typing import NamedTuple

import numpy as np

from ... import token_flags
from ...arrays import Array, Floats
from ...sparse.csr import CsrArrays
from ...sparse.selection import find_rows
from ..scoring import BaseScores
from . import evidence
from .calibration import PRIOR_SLOPE, Calibration
from .sums import sum_weighted

# The columns of a key's weights: its evidence; its SVM coefficient; its squared scale in the SVM
# minus 1, so that an unknown key has scale 1; the fractions of ham and of spam that have it; and
# its coefficient in the prior's SVM.
COLUMN_COUNT = 6
EVIDENCE, COEFFICIENT, EXTRA_SCALE, HAM_RATE, SPAM_RATE, PRIOR_COEFFICIENT = range(COLUMN_COUNT)

_EVIDENCE_WEIGHT = 0.55
# The SVM misclassifies out-of-domain ham more often than the counts do. So positive log-odds are
# divided by 1 plus this penalty for each unit by which the evidence ratio is below the threshold.
_EVIDENCE_THRESHOLD, _WEAK_EVIDENCE_PENALTY = 1.0, 0.45
# Over a base, a user's counts get half their weight with this many messages in the smaller class.
_HALF_INDEPENDENCE_SIZE = 50
_MIN_BASE_WEIGHT = 0.4
# The base's log-odds are compressed beyond this limit, so that a few corrections can override it.
_BASE_LIMIT, _SLOPE_BEYOND_BASE_LIMIT = 6.0, 0.1
# A user's few corrections should affect only similar mail. So a key that occurs in one of this
# many of the base's messages gets half its squared scale.
_COMMON_KEY_RATIO = 50

_SQUARED_WEIGHTS = evidence.WEIGHTS * evidence.WEIGHTS
_IS_NON_LATIN = token_flags.KINDS == token_flags.NON_LATIN
_WORD_WEIGHTS = evidence.WEIGHTS * evidence.IS_WORD
_NON_LATIN_WEIGHTS = evidence.WEIGHTS * _IS_NON_LATIN
_PAIR_WEIGHTS = evidence.WEIGHTS * (token_flags.KINDS == token_flags.PAIR)
# The cap for an unseen script equals the default spam cut-off at this fraction of unseen words, or
# at this fraction of known pairs, whichever allows more.
_UNSEEN_WORD_FRACTION = _KNOWN_PAIR_FRACTION = 0.45
CUTOFF_LOG_ODDS = 2.2
_CAP_SLOPE = 12.0
# Added to the word count, so that one or two unseen words do not trigger the cap.
_WORD_COUNT_SMOOTHING = 2
# Keeping some of the excess over the cap preserves the ranking of capped messages.
_KEPT_EXCESS = 0.02
_PRIOR_CAP_SLOPE = 8.0


def compute_squared_scales(counts: Array, class_sizes: Array, alpha: float, min_df: int) -> Floats:
    """Return each key's absolute log-odds, or 1 if fewer than `min_df` messages have the key."""
    magnitudes = np.abs(evidence.compute_key_log_odds(counts, class_sizes, alpha))
    return np.where(counts[0] + counts[1] >= min_df, magnitudes, np.float32(1))


def compute_independence(class_sizes: Array) -> float:
    """Return how far a user's model with `class_sizes` can do without its base, from 0 to 1."""
    smaller_size = int(class_sizes[:2].min())
    return smaller_size / (smaller_size + _HALF_INDEPENDENCE_SIZE)


def compute_base_weight(independence: float) -> float:
    """Return the weight of the base's log-odds in a user's model of this `independence`."""
    return 1 - (1 - _MIN_BASE_WEIGHT) * independence


def compute_row_norms(X: CsrArrays, squared_scales: Floats) -> Floats:
    """Return the L2 norm of each row, from the weight and the squared scale of each entry."""
    norms: Floats = np.sqrt(sum_weighted(X, squared_scales, _SQUARED_WEIGHTS) + 1e-9)
    return norms


def _compress_base_log_odds(log_odds: Floats) -> Floats:
    clipped = log_odds.clip(-_BASE_LIMIT, _BASE_LIMIT)
    compressed: Floats = clipped + _SLOPE_BEYOND_BASE_LIMIT * (log_odds - clipped)
    return compressed


def _sum_terms(X: CsrArrays, norms: Floats, coefficients: Floats) -> Floats:
    return sum_weighted(X, coefficients, evidence.WEIGHTS) / norms


def _apply_cap(log_odds: Floats, cap: Floats) -> Floats:
    capped: Floats = log_odds - (1 - _KEPT_EXCESS) * np.maximum(log_odds - cap, 0)
    return capped


class PriorCap(NamedTuple):
    """The `intercept` of the prior's SVM. Below the `threshold`, its score forbids spam."""

    intercept: float
    threshold: float

    def compute_caps(self, scores: Floats) -> Floats:
        """Return the maximum log-odds of rows with these `scores`, which lack the intercept."""
        slack = scores + self.intercept - self.threshold
        return np.maximum(CUTOFF_LOG_ODDS + _PRIOR_CAP_SLOPE * slack, 0)


class Formula(NamedTuple):
    """The fitted parameters that belong to no key. `independence` is 1 without a base.

    In each method, `weights` has the key weights of each entry of `X`.
    """

    independence: float = 1.0
    intercept: float = 0.0
    calibration: Calibration = Calibration()
    prior_cap: PriorCap | None = None

    @classmethod
    def from_array(cls, stored: Floats) -> "Formula":
        """Invert `to_array`."""
        independence, intercept, *rest = stored.tolist()
        calibration, cap = rest[:4], rest[4:]
        return cls(
            independence, intercept, Calibration(*calibration), PriorCap(*cap) if cap else None
        )

    def to_array(self) -> Floats:
        """Return the parameters in their stored order."""
        return np.array(
            (self.independence, self.intercept, *self.calibration, *(self.prior_cap or ()))
        )

    def with_fit(self, intercept: float, calibration: Calibration) -> "Formula":
        """Add the fitted values. A user with few messages keeps the base's calibration."""
        identity = Calibration(PRIOR_SLOPE, 0.0, 1.0, 1.0)
        interpolated = (
            self.independence * fitted + (1 - self.independence) * default
            for fitted, default in zip(calibration, identity, strict=True)
        )
        return Formula(self.independence, intercept, Calibration(*interpolated))

    def compute_offsets(self, evidence_ratio: Floats, base: BaseScores | None) -> Floats:
        """Return the raw scores without the SVM's margins."""
        offsets = _EVIDENCE_WEIGHT * self.independence * evidence_ratio
        if base is None:
            return offsets
        return offsets + self._raw_base_weight * _compress_base_log_odds(base.log_odds)

    def damp_common_keys(self, squared_scales: Floats, base: BaseScores | None) -> Floats:
        """Lower the `squared_scales` of the entries whose keys are common in the `base`."""
        if base is None:
            return squared_scales
        rates = np.maximum(base.weights[:, HAM_RATE], base.weights[:, SPAM_RATE])
        damped: Floats = squared_scales / (1 + _COMMON_KEY_RATIO * (1 - self.independence) * rates)
        return damped

    def compute_margins(self, X: CsrArrays, weights: Floats, base: BaseScores | None) -> Floats:
        """Return what the SVM adds to the raw score of each row."""
        norms = self._compute_norms(X, weights, base)
        return _sum_terms(X, norms, weights[:, COEFFICIENT]) + self.intercept

    def combine_scores(
        self, evidence_ratio: Floats, margins: Floats, base: BaseScores | None
    ) -> Floats:
        """Return the calibrated log-odds of spam, before any cap."""
        log_odds = self.calibration.to_log_odds(
            self.compute_offsets(evidence_ratio, base) + margins
        )
        shortfall = np.maximum(_EVIDENCE_THRESHOLD - evidence_ratio, 0) * (log_odds > 0)
        penalized: Floats = log_odds / (1 + _WEAK_EVIDENCE_PENALTY * self.independence * shortfall)
        return penalized

    def compute_log_odds(self, X: CsrArrays, weights: Floats, base: BaseScores | None) -> Floats:
        """Return the log-odds of spam for each row."""
        evidence_ratio = evidence.compute_evidence_ratio(X, weights[:, EVIDENCE])
        norms = self._compute_norms(X, weights, base)
        margins = _sum_terms(X, norms, weights[:, COEFFICIENT]) + self.intercept
        log_odds = self.combine_scores(evidence_ratio, margins, base)
        if self.prior_cap:
            margins = _sum_terms(X, norms, weights[:, PRIOR_COEFFICIENT])
            scores = self.compute_offsets(evidence_ratio, None) + margins
            log_odds = _apply_cap(log_odds, self.prior_cap.compute_caps(scores))
        return cap_unseen_script_scores(log_odds, X, weights, base)

    def compute_contributions(
        self, row: CsrArrays, weights: Floats, base: BaseScores | None
    ) -> Floats:
        """Return what each entry of one `row` adds to its log-odds. The rest is the intercepts'."""
        entry_weights, norms = (
            evidence.get_entry_weights(row),
            self._compute_norms(row, weights, base),
        )
        contributions: Floats = entry_weights * weights[:, COEFFICIENT] / norms
        ratio_contributions = evidence.apportion_evidence_ratio(row, weights[:, EVIDENCE])
        contributions += self.compute_offsets(ratio_contributions, None)
        if base is not None and base.contributions is not None and base.log_odds[0]:
            compression = _compress_base_log_odds(base.log_odds)[0] / base.log_odds[0]
            contributions += self._raw_base_weight * compression * base.contributions
        slope, intercept = self.calibration[:2]
        evidence_ratio = evidence.compute_evidence_ratio(row, weights[:, EVIDENCE])
        offsets = self.compute_offsets(evidence_ratio, base)
        line = slope * (offsets + self.compute_margins(row, weights, base))[0] + intercept
        # The shrinkage, the penalty and the caps scale every entry's contribution alike.
        contributions *= slope * self.compute_log_odds(row, weights, base)[0] / line if line else 0
        return contributions

    @property
    def _raw_base_weight(self) -> float:
        return compute_base_weight(self.independence) / PRIOR_SLOPE

    def _compute_norms(self, X: CsrArrays, weights: Floats, base: BaseScores | None) -> Floats:
        return compute_row_norms(X, self.damp_common_keys(weights[:, EXTRA_SCALE] + 1, base))


def cap_unseen_script_scores(
    log_odds: Floats, X: CsrArrays, weights: Floats, base: BaseScores | None
) -> Floats:
    """Lower the `log_odds` of rows in a script that occurs in no ham.

    To such a model every word of the language indicates spam, so it would misclassify the first
    ham in it. The cap makes that mail at most unsure, unless its word pairs are known.
    """
    if X.flags is None or not len(find_rows(X, _IS_NON_LATIN)):
        return log_odds
    not_in_ham, in_spam = weights[:, HAM_RATE] == 0, weights[:, SPAM_RATE] > 0
    if base is not None:
        not_in_ham &= base.weights[:, HAM_RATE] == 0
        in_spam |= base.weights[:, SPAM_RATE] > 0
    ones = np.ones(len(X.flags), np.float32)
    word_count = sum_weighted(X, ones, _WORD_WEIGHTS) + _WORD_COUNT_SMOOTHING
    unseen_words = sum_weighted(X, not_in_ham, _NON_LATIN_WEIGHTS) / word_count
    pair_count = np.maximum(sum_weighted(X, ones, _PAIR_WEIGHTS), 1)
    known_pairs = sum_weighted(X, in_spam | ~not_in_ham, _PAIR_WEIGHTS) / pair_count
    slack = np.maximum(_UNSEEN_WORD_FRACTION - unseen_words, known_pairs - _KNOWN_PAIR_FRACTION)
    cap = np.maximum(CUTOFF_LOG_ODDS + _CAP_SLOPE * slack, 0)
    # The cap goes to infinity as the fraction of unseen words goes to 0.
    cap /= np.clip(unseen_words / (_UNSEEN_WORD_FRACTION / 2), 1e-9, 1)
    return _apply_cap(log_odds, cap)
