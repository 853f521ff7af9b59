import numpy as np

from spamnb.arrays import concatenate_ranges


def test_concatenate_ranges_skips_empty_ranges():
    indices = concatenate_ranges(starts=np.array([5, 9, 1]), lengths=np.array([2, 0, 3]))
    assert indices.tolist() == [5, 6, 1, 2, 3]
