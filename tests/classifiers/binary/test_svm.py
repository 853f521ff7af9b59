import csv
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from spamnb.classifiers.binary import svm
from spamnb.sparse.csr import CsrArrays
from tests.classifiers import support


def generate_problem(seed, row_count=120, column_count=200):
    """Return a sparse matrix with duplicate rows and an empty row, its signs, and its costs."""
    random, shape = np.random.default_rng(seed), (row_count, column_count)
    densities = 1 / np.arange(1, column_count + 1) ** 0.8
    X = random.random(shape) * (random.random(shape) < densities)
    X[-5:] = X[:5]
    X[7] = 0
    decisions = X @ random.normal(size=column_count) + random.normal(size=row_count)
    return csr_matrix(X), np.where(decisions > 0, 1.0, -1.0), random.uniform(0.5, 2, row_count)


def compute_objective(X, signs, costs, weights, intercept, offsets=0):
    slack = np.maximum(1 - signs * (X @ weights + intercept + offsets), 0)
    return (weights @ weights + intercept**2) / 2 + costs @ slack**2


def compute_liblinear_objective(X, signs, costs):
    reference = LinearSVC(dual=False, tol=1e-9, max_iter=10**5).fit(X, signs, sample_weight=costs)
    return compute_objective(X, signs, costs, reference.coef_[0], reference.intercept_[0])


def compute_primal_objective(X, signs, costs, offsets=0):
    weights, intercept = svm.fit_primal_svm(X, signs, costs, offsets)
    return compute_objective(X, signs, costs, weights, intercept, offsets)


def compute_dual_objective(X, signs, costs, offsets=0):
    dual = svm.fit_dual_svm((X @ X.T).toarray(), signs, costs, offsets=offsets)
    return compute_objective(X, signs, costs, X.T @ dual, dual.sum(), offsets)


@pytest.mark.parametrize("C", [0.01, 1, 100, 1000])
@pytest.mark.parametrize("seed", range(3))
def test_both_solvers_reach_the_liblinear_objective(seed, C):
    X, signs, costs = generate_problem(seed)
    costs *= C
    minimum = compute_liblinear_objective(X, signs, costs)
    assert compute_primal_objective(X, signs, costs) <= minimum * 1.001
    assert compute_dual_objective(X, signs, costs) <= minimum * (1 + 1e-8)


def test_primal_weights_equal_liblinear():
    X, signs = support.X / 5, np.where(support.X[:, 0] + support.SAMPLE_WEIGHTS > 3, 1.0, -1.0)
    weights, intercept = svm.fit_primal_svm(csr_matrix(X), signs, np.full(len(X), 2.0))
    reference = LinearSVC(C=2, tol=1e-8).fit(X, signs)
    assert_allclose([*weights, intercept], [*reference.coef_[0], *reference.intercept_], atol=0.05)


@pytest.mark.slow
def test_primal_solver_reaches_the_liblinear_objective_on_rare_banking77_classes(corpora):
    with open(corpora / "topics/banking77_train.csv", newline="", encoding="utf-8") as file:
        texts, labels = zip(*list(csv.reader(file))[1:], strict=True)
    X = TfidfVectorizer(binary=True, use_idf=False, dtype=np.float32).fit_transform(texts)
    for label in sorted(set(labels))[::16]:
        is_positive = np.array(labels) == label
        signs = np.where(is_positive, 1.0, -1.0)
        costs = 2.5 / np.where(is_positive, is_positive.mean(), 1 - is_positive.mean())
        minimum = compute_liblinear_objective(X, signs, costs)
        assert compute_primal_objective(X, signs, costs) <= minimum * 1.001


def test_both_solvers_reach_the_scipy_minimum_with_offsets():
    X, signs, costs = problem = generate_problem(0, row_count=40, column_count=15)
    offsets = signs * np.random.default_rng(0).normal(size=40)
    minimum = minimize(
        lambda point: compute_objective(X, signs, costs, point[:-1], point[-1], offsets),
        np.zeros(16),
    ).fun
    assert compute_dual_objective(*problem, offsets) == pytest.approx(minimum)
    assert compute_primal_objective(*problem, offsets) == pytest.approx(minimum, rel=1e-3)


def test_warm_start_does_not_change_the_dual_solution():
    X, signs, costs = generate_problem(0)
    gram = (X @ X.T).toarray()
    warm_start = np.random.default_rng(0).normal(size=len(signs))
    expected = svm.fit_dual_svm(gram, signs, costs)
    assert svm.fit_dual_svm(gram, signs, costs, warm_start) == pytest.approx(expected)


def test_held_out_margins_approximate_leave_one_out_refits():
    X, signs, costs = generate_problem(1, row_count=60)
    gram = (X @ X.T).toarray()
    estimated = svm.compute_held_out_margins(gram, costs, svm.fit_dual_svm(gram, signs, costs))
    exact = [
        (gram[~mask, mask] + 1) @ svm.fit_dual_svm(gram[mask][:, mask], signs[mask], costs[mask])
        for mask in ~np.eye(len(signs), dtype=bool)
    ]
    assert np.median(np.abs(estimated - exact)) < 0.02
    assert np.corrcoef(estimated, exact)[0, 1] > 0.99


def test_both_solvers_warn_at_the_iteration_limit(monkeypatch):
    X, signs, costs = generate_problem(0)
    monkeypatch.setattr(svm, "_MAX_NEWTON_STEPS", 1)
    with pytest.warns(svm.ConvergenceWarning):
        svm.fit_primal_svm(X, signs, 100 * costs)
    with pytest.warns(svm.ConvergenceWarning):
        svm.fit_dual_svm((X @ X.T).toarray(), signs, 100 * costs)


@pytest.mark.parametrize("row_count", [0, 1, 9, 400])
def test_gram_matrix_equals_the_scipy_product(row_count):
    X = generate_problem(2, row_count=400)[0][:row_count]
    keys = np.random.default_rng(0).integers(2**40, size=X.shape[1], dtype=np.uint64)
    gram = svm.compute_gram_matrix(CsrArrays(X.indptr, keys[X.indices]), X.data)
    assert_allclose(gram, (X @ X.T).toarray(), atol=1e-5)


def test_dual_solver_does_not_import_scipy():
    program = """
import sys, numpy as np
from spamnb.classifiers.binary.svm import fit_dual_svm
fit_dual_svm(np.eye(2), np.array([1.0, -1.0]), np.ones(2))
print("scipy" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
