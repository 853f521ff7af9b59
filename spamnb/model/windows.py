"""Score the first and the last words of a long document by themselves, against padding."""

from typing import NamedTuple

import numpy as np

from .. import token_flags
from ..arrays import Floats, Integers, Keys, Matrix
from ..classifiers.binary.formula import CUTOFF_LOG_ODDS
from ..classifiers.scoring import Scorer
from ..labels.names import HAM_INDEX, SPAM_INDEX
from ..sparse.csr import CsrArrays
from ..sparse.selection import find_rows, select_entries

# A part of a ham resembles spam more often than the whole does, so its log-odds are lowered.
# The penalty falls linearly between these sizes, because few ham examples give noisy scores.
_HAM_COUNTS, _PENALTIES = (0, 1000), (5.0, 3.0)
# A window is never strong evidence: its log-odds keep this part of their excess over the cut-off.
_KEPT_EXCESS = 0.2
# Both windows have the header's tokens, and the tagged tokens before this position.
_MAX_SHARED_POSITION = 19

# Lookup tables indexed by token flags.
_IS_SHARED = (token_flags.KINDS == token_flags.TAGGED) & (
    token_flags.POSITIONS < _MAX_SHARED_POSITION
)
_IS_IN_HEAD_WINDOW = token_flags.POSITIONS < token_flags.WINDOW_WORD_COUNT
_IS_IN_TAIL_WINDOW = _IS_SHARED | token_flags.IS_IN_TAIL
# A word's position within the tail is not stored, so each counts as the first.
_TAIL_WINDOW_FLAGS = np.where(
    _IS_SHARED,
    np.arange(256, dtype=np.uint8),
    token_flags.make_start_flags(256) | token_flags.KINDS,
)


class WindowScores(NamedTuple):
    """The `scores` (rows, classes) of a matrix.

    candidates: the matrix, followed by its windows.
    best_rows: for each row, the row of `candidates` that has its scores.
    """

    scores: Floats
    candidates: Matrix
    best_rows: Integers


def score_with_windows(scorer: Scorer, X: Matrix, keys: Keys | None) -> WindowScores:
    """Score `X`, whose columns have these `keys`. Of spam and ham, a window may decide for spam."""
    row_count = len(X.indptr) - 1
    best_rows = np.arange(row_count)
    flags = X.flags if isinstance(X, CsrArrays) and scorer.counts.is_spam_task else None
    if flags is None or not len(long_rows := find_rows(X, token_flags.IS_IN_TAIL)):
        return WindowScores(scorer.score_matrix(X, keys), X, best_rows)

    heads = select_entries(X, long_rows, _IS_IN_HEAD_WINDOW)
    tails = select_entries(X, long_rows, _IS_IN_TAIL_WINDOW)
    tails = tails._replace(flags=_TAIL_WINDOW_FLAGS[tails.flags])
    candidates = CsrArrays.stack([X, heads, tails])
    scores = scorer.score_matrix(candidates, keys)
    ham_count = scorer.counts.class_sizes[HAM_INDEX]
    scores[row_count:, SPAM_INDEX] -= np.interp(ham_count, _HAM_COUNTS, _PENALTIES)
    excess = scores[row_count:, SPAM_INDEX] - scores[row_count:, HAM_INDEX] - CUTOFF_LOG_ODDS
    scores[row_count:, SPAM_INDEX] -= (1 - _KEPT_EXCESS) * np.maximum(excess, 0)
    log_odds = scores[:, SPAM_INDEX] - scores[:, HAM_INDEX]
    for window_rows in np.arange(row_count, len(scores)).reshape(2, -1):
        is_better = log_odds[window_rows] > np.maximum(log_odds[best_rows[long_rows]], 0)
        best_rows[long_rows[is_better]] = window_rows[is_better]
    return WindowScores(scores[best_rows], candidates, best_rows)
