"""A second SVM, which separates the sample's spam from a prior of ham that no count includes.

It only caps the log-odds. As examples of the main SVM, the prior would change the ranking of all
mail; as a cap, it affects only the mail that resembles the prior more than it does the spam.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, Floats
from ...labels.names import SPAM_INDEX
from ...sparse.csr import CsrArrays
from ...sparse.keys import find_columns
from . import evidence
from .base import ROW_NORM, fit_scaled_svm
from .formula import Formula, PriorCap, compute_squared_scales
from .sample import Sample

# The threshold is lowered until at most this fraction of the held-out spam is below it.
_MAX_THRESHOLD, _MAX_CAPPED_SPAM_FRACTION = 0.0, 0.02


class PriorFit(NamedTuple):
    """The `cap`, and the SVM's `coefficients`: one for each key of the sample."""

    cap: PriorCap
    coefficients: Floats


def fit_prior(
    prior_rows: CsrArrays,
    sample: Sample,
    offsets: Floats,
    weights: Floats,
    example_weights: Floats,
    class_sizes: Array,
    C: float,
    alpha: float,
    min_df: int,
) -> PriorFit:
    """Fit the SVM to `prior_rows`, which are rows of keys, and to the spam of `sample`.

    offsets, weights: each example's held-out offset, and how many examples it represents.
    example_weights: each example's relative weight.
    """
    # The last column represents every key that the sample lacks, so that no count is looked up.
    table = np.append(sample.counts, [[0], [0]], axis=1)
    columns = find_columns(sample.keys, prior_rows.indices)
    prior = prior_rows.with_indices(columns)
    prior_evidence = evidence.compute_key_evidence(table.take(columns, axis=1), class_sizes, alpha)
    prior_ratio = evidence.compute_evidence_ratio(prior, prior_evidence)

    spam_rows = np.flatnonzero(sample.labels == SPAM_INDEX)
    X = CsrArrays.stack([sample.X.take_rows(spam_rows), prior])
    offsets = np.append(offsets[spam_rows], Formula().compute_offsets(prior_ratio, None))
    is_spam = np.arange(X.row_count) < len(spam_rows)
    squared_scales = compute_squared_scales(table, class_sizes, alpha, min_df).take(X.indices)
    is_feature, costs = table[0] + table[1] >= min_df, np.full(X.row_count, C / ROW_NORM**2)
    costs[is_spam] *= example_weights[spam_rows]
    svm = fit_scaled_svm(X, squared_scales, is_feature, is_spam, costs, offsets)

    spam_scores = (offsets + svm.held_out_margins)[is_spam]
    quantile = np.quantile(
        spam_scores, _MAX_CAPPED_SPAM_FRACTION, weights=weights[spam_rows], method="inverted_cdf"
    )
    cap = PriorCap(float(svm.dual.sum()), min(float(quantile), _MAX_THRESHOLD))
    return PriorFit(cap, svm.coefficients[:-1])
