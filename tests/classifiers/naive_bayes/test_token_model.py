"""The token models give the same scores from `Counts` as from a matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix
from sklearn import naive_bayes

import spamnb
from spamnb.classifiers.scoring import Scorer
from tests.classifiers.support import (
    BAG_IDS,
    BAG_INDICES,
    BAG_LABELS,
    BAGS,
    TOKEN_MODEL_NAMES,
    add_examples,
    collect_held_out_scores,
    compute_probabilities,
    create_bag_counts,
    fit_scorer,
    remove_examples,
    sum_contributions,
    to_rows,
)

ALL_ROWS = BAG_INDICES >= 0

for_each_model = pytest.mark.parametrize("name", TOKEN_MODEL_NAMES)
for_each_alpha = pytest.mark.parametrize("alpha", [0, 0.3])
# A model file repeats a key for each occurrence; the evaluator has a SciPy matrix of counts.
for_each_matrix_type = pytest.mark.parametrize("to_matrix", [to_rows, csr_matrix])


def get_dense_matrix(name):
    return np.minimum(BAGS, 1) if name == "BernoulliNB" else BAGS


def fit_model(name, is_trained, to_matrix=to_rows, **parameters):
    counts = create_bag_counts(to_matrix(get_dense_matrix(name)), is_trained)
    return fit_scorer(counts, getattr(spamnb, name)(**parameters))


@for_each_model
@for_each_matrix_type
@pytest.mark.usefixtures("table_layout")
def test_probabilities_equal_sklearn_on_the_training_vocabulary(name, to_matrix):
    X, is_trained = get_dense_matrix(name), BAG_INDICES < 8
    is_seen = X[is_trained].any(axis=0)
    assert not is_seen.all()
    reference = getattr(naive_bayes, name)(alpha=0.3)
    reference.fit(X[is_trained][:, is_seen], BAG_LABELS[is_trained])
    expected = reference.predict_proba(X[:, is_seen])
    scorer = fit_model(name, is_trained, to_matrix, alpha=0.3)
    assert_allclose(compute_probabilities(scorer, to_matrix(X)), expected)
    scorer.cache_weights()
    assert_allclose(compute_probabilities(scorer, to_matrix(X)), expected)


@for_each_model
@for_each_alpha
@for_each_matrix_type
def test_state_after_incremental_updates_equals_a_full_fit(name, alpha, to_matrix):
    rows = to_matrix(get_dense_matrix(name))
    scorer = fit_model(name, BAG_INDICES < 20, to_matrix, alpha=alpha)
    add_examples(scorer, BAG_INDICES[20:])
    remove_examples(scorer, BAG_INDICES[:24])
    restored = getattr(spamnb, name)(alpha=alpha)
    restored.set_state(scorer.classifier.get_state())
    refitted = fit_model(name, BAG_INDICES >= 24, to_matrix, alpha=alpha)
    expected = compute_probabilities(refitted, rows)
    assert_allclose(compute_probabilities(Scorer(restored, scorer.counts), rows), expected)
    for key, value in refitted.classifier.get_state().items():
        assert_array_equal(restored.get_state()[key], value)


@for_each_model
def test_incremental_update_can_add_classes(name):
    rows, classifier = to_rows(get_dense_matrix(name)), getattr(spamnb, name)()
    classifier.fit_counts(create_bag_counts(rows, BAG_LABELS == 0, class_count=1))
    scorer = Scorer(classifier, create_bag_counts(rows, BAG_LABELS == 0))
    add_examples(scorer, np.flatnonzero(BAG_LABELS))
    expected = compute_probabilities(fit_model(name, ALL_ROWS), rows)
    assert_allclose(compute_probabilities(scorer, rows), expected)


@for_each_model
@for_each_alpha
def test_empty_class_has_probability_zero_and_empty_model_is_uniform(name, alpha):
    rows = to_rows(get_dense_matrix(name))
    scorer = fit_model(name, BAG_LABELS != 1, alpha=alpha, prior_alpha=1)
    probabilities = compute_probabilities(scorer, rows)
    assert not probabilities[:, 1].any()
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_allclose(compute_probabilities(fit_model(name, ~ALL_ROWS, alpha=alpha), rows), 1 / 3)


@for_each_model
def test_contributions_sum_to_the_score_difference_from_an_empty_row(name):
    scorer, X = fit_model(name, BAG_INDICES < 20), get_dense_matrix(name)[25:26]
    expected = scorer.score_matrix(to_rows(X))[0] - scorer.score_matrix(to_rows(0 * X))[0]
    assert sum_contributions(scorer, to_rows(X)) == pytest.approx(expected)


@for_each_matrix_type
@pytest.mark.usefixtures("table_layout")
def test_held_out_scores_exclude_each_examples_own_counts(to_matrix):
    ids, scores = collect_held_out_scores(fit_model("MultinomialNB", ALL_ROWS, to_matrix))
    assert sorted(ids) == sorted(BAG_IDS)
    indicators = np.eye(3)[BAG_LABELS]
    table = indicators.T @ BAGS
    for example_id, indicator, bag in zip(BAG_IDS, indicators, BAGS, strict=True):
        other_counts = table - np.outer(indicator, bag)
        weights = np.log((other_counts + 1) / (table.sum(axis=1, keepdims=True) + 40))
        expected = weights @ (bag * other_counts.any(axis=0)) + np.log((10 - indicator) / 29)
        assert_allclose(scores[ids == example_id][0], expected)


@for_each_model
def test_unseen_tokens_have_zero_weights(name):
    unseen_keys = np.flatnonzero(~BAGS[:3].any(axis=0)).astype(np.uint64)
    assert len(unseen_keys)
    assert not fit_model(name, BAG_INDICES < 3).get_key_weights(unseen_keys).any()
