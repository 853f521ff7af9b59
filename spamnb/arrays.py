"""Array type aliases, and NumPy operations on runs and ranges."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Floats: TypeAlias = np.ndarray[Any, np.dtype[np.floating[Any]]]
Integers: TypeAlias = np.ndarray[Any, np.dtype[np.integer[Any]]]
Keys: TypeAlias = np.ndarray[Any, np.dtype[np.uint64]]
# A dense array, a SciPy sparse matrix or `CsrArrays`, which share no static type.
Matrix: TypeAlias = Any


def find_run_starts(values: Array) -> Integers:
    """Return the index at which each run of equal `values` starts."""
    is_start = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_start[1:])
    return is_start.nonzero()[0]


def number_runs(run_starts: Integers, size: int) -> Integers:
    """Return the run index of each of `size` elements, given the `run_starts`."""
    steps = np.zeros(size, np.intp)
    steps[run_starts[1:]] = 1
    return np.cumsum(steps, out=steps)


def concatenate_ranges(starts: Integers, lengths: Integers) -> Integers:
    """Return the concatenation of `range(start, start + length)` for each start and length."""
    indices: Integers = (starts + lengths - lengths.cumsum()).repeat(lengths)
    indices += np.arange(len(indices))
    return indices
