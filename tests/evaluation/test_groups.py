import numpy as np
import pytest
from sklearn.model_selection import StratifiedGroupKFold

from spamnb.evaluation.groups import assign_folds, merge_partitions, number_by_first_occurrence


def compute_imbalance(folds, labels):
    counts = np.array([np.bincount(folds[labels == k], minlength=5) for k in np.unique(labels)])
    return (counts / counts.sum(axis=1, keepdims=True)).std(axis=1).mean()


@pytest.mark.parametrize("group_count", [12, 60, 900])
@pytest.mark.parametrize("mixed_fraction", [0, 0.5])
def test_folds_are_as_stratified_as_those_of_scikit_learn(group_count, mixed_fraction):
    random = np.random.default_rng(0)
    groups = number_by_first_occurrence((random.random(1000) ** 1.5 * group_count).astype(int))
    labels = np.where(
        random.random(1000) < mixed_fraction, random.integers(3, size=1000), groups % 3
    )
    folds = assign_folds(groups, labels, 5, random.permutation(groups.max() + 1))
    expected = np.empty(1000, int)
    for fold, (_, rows) in enumerate(StratifiedGroupKFold(5).split(labels, labels, groups)):
        expected[rows] = fold
    assert len(set(zip(groups, folds, strict=True))) == groups.max() + 1
    assert compute_imbalance(folds, labels) <= 1.1 * compute_imbalance(expected, labels) + 0.002
    assert np.ptp(np.bincount(folds)) <= np.ptp(np.bincount(expected)) + 20


def test_duplicates_join_groups_unless_they_chain_most_rows():
    groups, duplicates = np.arange(100) // 2, np.arange(100)
    duplicates[2] = 1
    assert merge_partitions(groups, duplicates)[:6].tolist() == [0, 0, 0, 0, 1, 1]
    assert merge_partitions(groups, (np.arange(100) + 1) // 2).tolist() == groups.tolist()
