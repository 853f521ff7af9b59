"""The kernel of scoring spam: sums over the entries of each row, weighted by their flags."""

from typing import Any  # noqa: F401

import cython
import numpy as np

from ...arrays import Array, Floats
from ...sparse.csr import CsrArrays

Offsets = cython.typedef(cython.const[cython.longlong][::1])  # type: Any
Values = cython.typedef(cython.const[cython.float][:])  # type: Any
Table = cython.typedef(cython.const[cython.float][::1])  # type: Any
Sums = cython.typedef(cython.double[::1])  # type: Any


def sum_weighted(X: CsrArrays, values: Array, weights: Floats) -> Floats:
    """Return each row's sum of its entries' `values`, each times the `weights` of its flags."""
    if X.flags is None:
        return X.sum_rows(values)
    sums = np.empty(X.row_count)
    results: Sums = sums.data
    indptr: Offsets = np.asarray(X.indptr, np.int64).data
    value_view: Values = np.asarray(values, np.float32).data
    weight_view: Table = weights.data
    flags: bytes = X.flags.tobytes()
    row: cython.Py_ssize_t
    entry: cython.Py_ssize_t
    for row in range(len(results)):
        total: cython.double = 0
        for entry in range(indptr[row], indptr[row + 1]):
            flag: cython.uchar = flags[entry]
            value: cython.double = value_view[entry]
            total += value * weight_view[flag]
        results[row] = total
    return sums


def sum_evidence(
    X: CsrArrays, evidence: Floats, spam_weights: Floats, ham_weights: Floats, min_weights: Floats
) -> tuple[Floats, Floats]:
    """Return each row's sum of the positive `evidence` of its entries, and that of the negative.

    spam_weights, ham_weights: by flags, the weight of each kind.
    min_weights: for each row, the least weight of positive evidence.
    """
    assert X.flags is not None
    for_spam, for_ham = np.empty((2, X.row_count))
    spam_sums: Sums = for_spam.data
    ham_sums: Sums = for_ham.data
    indptr: Offsets = np.asarray(X.indptr, np.int64).data
    values: Values = np.asarray(evidence, np.float32).data
    spam_view: Table = spam_weights.data
    ham_view: Table = ham_weights.data
    min_view: Table = min_weights.data
    flags: bytes = X.flags.tobytes()
    row: cython.Py_ssize_t
    entry: cython.Py_ssize_t
    for row in range(len(spam_sums)):
        spam_sum: cython.double = 0
        ham_sum: cython.double = 0
        for entry in range(indptr[row], indptr[row + 1]):
            flag: cython.uchar = flags[entry]
            value: cython.double = values[entry]
            # The sign is unpredictable, so this has no branch.
            positive: cython.double = (value + abs(value)) / 2
            spam_sum += positive * max(spam_view[flag], min_view[row])
            ham_sum += (positive - value) * ham_view[flag]
        spam_sums[row], ham_sums[row] = spam_sum, ham_sum
    return for_spam, for_ham
