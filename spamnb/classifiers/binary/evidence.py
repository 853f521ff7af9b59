"""The naive Bayes part of the score: the log ratio of spam evidence to ham evidence.

Plain naive Bayes adds up every token's log-odds, so hundreds of weak, correlated tokens outweigh
the few that matter. Here the log-odds are squared, which favours strong tokens, and the two sums
are compared as a ratio, which does not grow with the length of the message.
"""

from typing import TypeAlias

import numpy as np

from ... import token_flags
from ...arrays import Array, Floats, Integers
from ...sparse.csr import CsrArrays
from .sums import sum_evidence, sum_weighted

# A value for ham, and then one for spam.
ClassPair: TypeAlias = Array | tuple[Array, Array]

DEFAULT_ALPHA = 0.75
# Added to both sums, so that a short message needs strong tokens for a high score.
_EVIDENCE_SMOOTHING = 7.0
# Spam has the larger vocabulary, so a rare token is less indicative of it than its counts suggest.
_HAM_BIAS = 0.2
# Frequent tokens are correlated, so a key's evidence is divided by this power of its count.
_FREQUENCY_EXPONENT = 0.6
# A token after this many words has half the weight: what a reader sees first matters most.
_HALF_WEIGHT_POSITION = 100
# Ham words are easy for a spammer to add, so they weigh less than ham pairs.
_HAM_WORD_WEIGHT = 0.35
# Ordinary text has fewer words than this for each key that the model knows.
_MAX_WORDS_PER_KNOWN_KEY = 2


def _compute_position_weights(positions: Array) -> Floats:
    return (1 / (1 + positions / _HALF_WEIGHT_POSITION)).astype(np.float32)


# Lookup tables indexed by token flags. A token stored without flags gets an average weight.
_ONES = np.ones(256, np.float32)
IS_WORD = np.isin(token_flags.KINDS, (token_flags.WORD, token_flags.NON_LATIN))
WEIGHTS = _compute_position_weights(token_flags.POSITIONS)
_HAM_WEIGHTS = np.where(IS_WORD, _HAM_WORD_WEIGHT * WEIGHTS, WEIGHTS)
WEIGHTS[token_flags.UNKNOWN], _HAM_WEIGHTS[token_flags.UNKNOWN] = 0.5, 0.35


def get_entry_weights(X: CsrArrays) -> Floats:
    """Return the position weight of each entry of `X`; 1 if it has no flags."""
    return np.ones(len(X.indices), np.float32) if X.flags is None else WEIGHTS.take(X.flags)


def compute_key_log_odds(counts: ClassPair, class_sizes: ClassPair, alpha: float) -> Floats:
    """Return each key's log ratio of spam to ham frequency, from its `counts` (2, keys)."""
    ham_count, spam_count = max(float(class_sizes[0]), 1), max(float(class_sizes[1]), 1)
    smoothing = alpha / (ham_count + spam_count)
    ratio: Floats = np.multiply(counts[1], 1 / spam_count, dtype=np.float32) + smoothing
    ratio /= np.multiply(counts[0], 1 / ham_count, dtype=np.float32) + smoothing
    return np.log(ratio, out=ratio)


def compute_key_probabilities(counts: Array, class_sizes: Array, alpha: float) -> Floats:
    """Return P(key | class), whose log ratio is `compute_key_log_odds`: (2, keys)."""
    sizes = np.maximum(class_sizes[:2], 1)
    smoothing = alpha / sizes.sum()
    probabilities: Floats = (counts[:2] / sizes[:, None] + smoothing) / (1 + 2 * smoothing)
    return probabilities


def compute_key_evidence(counts: ClassPair, class_sizes: ClassPair, alpha: float) -> Floats:
    """Return each key's evidence: positive for spam, negative for ham, 0 if it has no counts."""
    evidence = compute_key_log_odds(counts, class_sizes, alpha)
    evidence -= _HAM_BIAS
    evidence *= np.abs(evidence)
    frequency = np.add(counts[0], counts[1], dtype=np.float32)
    evidence *= frequency > 0
    evidence /= np.maximum(frequency, 1, out=frequency) ** _FREQUENCY_EXPONENT
    return evidence


def compute_held_out_evidence(counts: Array, class_sizes: Array, alpha: float) -> Floats:
    """Return each key's evidence without one ham that has it, and without one spam: (2, keys)."""
    ham, spam = counts[:2].astype(np.float32)
    ham_count, spam_count = class_sizes[:2]
    return np.array(
        (
            compute_key_evidence(
                (np.maximum(ham - 1, 0), spam), (ham_count - 1, spam_count), alpha
            ),
            compute_key_evidence(
                (ham, np.maximum(spam - 1, 0)), (ham_count, spam_count - 1), alpha
            ),
        )
    )


def compute_evidence_ratio(X: CsrArrays, evidence: Floats) -> Floats:
    """Return each row's log ratio of spam to ham evidence, from the `evidence` of each entry."""
    for_spam, for_ham = _sum_evidence(X, evidence, _compute_min_weights(X, evidence))
    return np.log((for_spam + _EVIDENCE_SMOOTHING) / (for_ham + _EVIDENCE_SMOOTHING))


def compute_held_out_ratio(X: CsrArrays, labels: Integers, held_out_evidence: Floats) -> Floats:
    """Return the evidence ratio of training rows, each as if it were held out."""
    cells = (labels * held_out_evidence.shape[1]).repeat(X.row_lengths)
    cells += X.indices
    return compute_evidence_ratio(X, held_out_evidence.take(cells))


def compute_weighted_held_out_ratio(
    X: CsrArrays, labels: Integers, weights: Floats, counts: Array, class_sizes: Array, alpha: float
) -> Floats:
    """Like `compute_held_out_ratio`, for rows that add their `weights` to `counts` (2, keys)."""
    is_own_class = labels.repeat(X.row_lengths) == [[0], [1]]
    own_counts = is_own_class * weights.astype(np.float32).repeat(X.row_lengths)
    other_counts = np.maximum(counts.take(X.indices, axis=1) - own_counts, 0)
    return compute_evidence_ratio(X, compute_key_evidence(other_counts, class_sizes, alpha))


def apportion_evidence_ratio(row: CsrArrays, evidence: Floats) -> Floats:
    """Divide the evidence ratio of one `row` among its entries."""
    min_weights = _compute_min_weights(row, evidence).repeat(len(evidence))
    entries = row._replace(indptr=np.arange(len(evidence) + 1))
    for_spam, for_ham = _sum_evidence(entries, evidence, min_weights)
    net: Floats = for_spam - for_ham
    ham_sum = for_ham.sum(dtype=float) + _EVIDENCE_SMOOTHING
    excess = net.sum(dtype=float) / ham_sum
    contributions: Floats = net * ((np.log1p(excess) / excess if excess else 1) / ham_sum)
    return contributions


def _compute_min_weights(X: CsrArrays, evidence: Floats) -> Floats:
    """Unknown or repeated padding must not lower the weight of the text that follows it."""
    known_counts = sum_weighted(X, evidence != 0, _ONES)
    return _compute_position_weights(_MAX_WORDS_PER_KNOWN_KEY * known_counts)


def _sum_evidence(X: CsrArrays, evidence: Floats, min_weights: Floats) -> tuple[Floats, Floats]:
    """Return each row's weighted evidence for spam and for ham. Neither is negative."""
    if X.flags is None:
        return X.sum_rows(np.maximum(evidence, 0)), X.sum_rows(np.maximum(-evidence, 0))
    return sum_evidence(X, evidence, WEIGHTS, _HAM_WEIGHTS, min_weights)
