"""Synthetic data, and helpers that fit and update a `CountingClassifier`."""

import numpy as np
from scipy.sparse import csr_matrix
from scipy.special import softmax

from spamnb import CorrectedNB
from spamnb.classifiers.counts import Examples, MatrixCounts
from spamnb.classifiers.scoring import Scorer
from spamnb.sparse.csr import CsrArrays

TOKEN_MODEL_NAMES = ["BernoulliNB", "MultinomialNB", "ComplementNB"]
DISCRETE_MODEL_NAMES = [*TOKEN_MODEL_NAMES, "CategoricalNB"]
NAIVE_BAYES_NAMES = [*DISCRETE_MODEL_NAMES, "GaussianNB"]

# Small integers, which every classifier accepts. The first feature predicts the label.
_RANDOM = np.random.default_rng(0)
X = _RANDOM.integers(4, size=(300, 6))
SAMPLE_WEIGHTS = _RANDOM.uniform(0.1, 3, len(X))
Y = np.array(["a", "b", "c"])[(X[:, 0] + _RANDOM.integers(2, size=len(X))) % 3]

# Thirty bags of words, in three classes of ten.
_RANDOM = np.random.default_rng(0)
BAGS = _RANDOM.poisson(0.3, (30, 40))
BAG_LABELS = _RANDOM.permutation(30) % 3
BAG_IDS = _RANDOM.permutation(1000)[:30].astype(np.uint64)
BAG_INDICES = np.arange(30)


def generate_spam_matrix(row_count, column_count=400, seed=0):
    """Return sets of words with Zipf frequencies and weak class associations, and their labels."""
    random = np.random.default_rng(seed)
    labels = random.integers(2, size=row_count)
    factors = np.exp(np.outer([-0.6, 0.6], np.random.default_rng(1).normal(size=column_count)))
    probabilities = 4 / np.arange(8, column_count + 8) * factors
    return random.random((row_count, column_count)) < probabilities[labels], labels


def to_rows(dense):
    """Return the `dense` counts as a model stores them: one entry for each occurrence of a key."""
    matrix = csr_matrix(dense, dtype=int)
    keys = matrix.indices.repeat(matrix.data).astype(np.uint64)
    return CsrArrays.from_lengths(dense.sum(axis=1), keys)


def create_spam_counts(dense, labels, trained_count):
    """Return the counts of the first `trained_count` rows of `dense`."""
    counts = MatrixCounts(to_rows(dense), dense.shape[1], labels, 2, is_spam_task=True)
    counts.set_trained(np.arange(len(labels)) < trained_count)
    return counts


def create_bag_counts(matrix, is_trained, class_count=3):
    """Return the counts of the `is_trained` rows of `matrix`, which has the shape of `BAGS`."""
    counts = MatrixCounts(matrix, BAGS.shape[1], BAG_LABELS, class_count, False, BAG_IDS)
    counts.set_trained(is_trained)
    return counts


def fit_scorer(counts, classifier=None, base=None):
    """Fit `classifier`, by default a `CorrectedNB`, to `counts`."""
    classifier = classifier or CorrectedNB()
    classifier.fit_counts(counts, base)
    return Scorer(classifier, counts, base)


def add_examples(scorer, rows):
    """Count the matrix `rows` with these indices, and update the classifier incrementally."""
    scorer.counts.toggle_rows(rows := np.asarray(rows))
    added = scorer.counts.get_examples(rows)
    scorer.classifier.update_counts(scorer.counts, added, Examples.create_empty())


def remove_examples(scorer, rows):
    """Invert `add_examples`."""
    scorer.counts.toggle_rows(rows := np.asarray(rows))
    removed = scorer.counts.get_examples(rows)
    scorer.classifier.update_counts(scorer.counts, Examples.create_empty(), removed)


def get_example_id(counts, row):
    return counts.get_examples(np.array([row])).ids[0]


def compute_log_odds(scorer, dense):
    return scorer.score_matrix(to_rows(dense))[:, 1]


def compute_probabilities(scorer, rows):
    return softmax(scorer.score_matrix(rows), axis=1)


def sum_contributions(scorer, row):
    """Return what all the tokens of one `row` of keys add to each class's score."""
    return scorer.compute_contributions(*row.compact_columns()).sum(axis=0)


def collect_held_out_scores(scorer):
    """Return the ids of the training examples, and their held-out scores."""
    return map(np.concatenate, zip(*scorer.classifier.score_held_out(scorer), strict=True))
