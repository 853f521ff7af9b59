import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from spamnb.classifiers.counts import Examples, MatrixCounts
from spamnb.classifiers.multiclass import linear, tfidf, weights
from spamnb.classifiers.multiclass.classifier import MulticlassSVM
from spamnb.sparse.csr import CsrArrays
from tests.classifiers.support import (
    add_examples,
    collect_held_out_scores,
    compute_probabilities,
    fit_scorer,
    remove_examples,
    sum_contributions,
)

COLUMN_COUNT = 3000
UNSEEN_KEY = COLUMN_COUNT - 1


def generate_examples(row_count=600, class_count=6, seed=0, signal_fraction=0.25):
    """Draw 20 words a row: `signal_fraction` from 30 of its class, the others from a shared set."""
    random, shape = np.random.default_rng(seed), (row_count, 20)
    labels = np.arange(row_count) % class_count
    shared_words = random.integers(2000, COLUMN_COUNT - 100, shape)
    class_words = 30 * labels[:, None] + random.integers(30, size=shape)
    words = np.where(random.random(shape) < signal_fraction, class_words, shared_words)
    rows = CsrArrays.from_coordinates(
        row_count, np.arange(row_count).repeat(20), words.ravel(), index_bits=12, binary=True
    )
    return Examples(random.integers(2**63, size=row_count, dtype=np.uint64), labels, rows)


def fit_examples(examples, trained_count=np.inf, class_count=None):
    """Return a scorer that is fitted to the first `trained_count` of `examples`."""
    ids, labels, rows = examples
    counts = MatrixCounts(rows, COLUMN_COUNT, labels, class_count or labels.max() + 1, False, ids)
    counts.set_trained(np.arange(len(ids)) < trained_count)
    return fit_scorer(counts, MulticlassSVM())


def compute_accuracy(scorer, examples):
    return (scorer.score_matrix(examples.rows).argmax(axis=1) == examples.labels).mean()


def compute_mean_confidence(scorer, examples):
    return compute_probabilities(scorer, examples.rows).max(axis=1).mean()


@pytest.mark.parametrize("class_count", [2, 12])
def test_accuracy_is_near_the_bayes_rate_and_equals_the_mean_confidence(class_count):
    scorer = fit_examples(generate_examples(2400, class_count, signal_fraction=0.08))
    test_set = generate_examples(3000, class_count, seed=1, signal_fraction=0.08)
    # About a fifth of the rows have no word of their class, so their label is unpredictable.
    max_accuracy = 1 - 0.92**20 * (1 - 1 / class_count)
    accuracy = compute_accuracy(scorer, test_set)
    assert accuracy > max_accuracy - 0.06
    assert compute_mean_confidence(scorer, test_set) == pytest.approx(accuracy, abs=0.04)


def test_random_labels_give_near_uniform_probabilities():
    scorer = fit_examples(generate_examples(class_count=3, signal_fraction=0))
    assert compute_mean_confidence(scorer, generate_examples(seed=1, signal_fraction=0)) < 0.42


def test_fit_is_invariant_to_example_order_and_class_indices():
    ids, labels, rows = examples = generate_examples()
    test_rows = generate_examples(seed=1).rows
    order = np.random.default_rng(0).permutation(len(ids))
    permuted = Examples(ids[order], 7 - labels[order], rows.take_rows(order))
    actual = compute_probabilities(fit_examples(permuted), test_rows)
    expected = compute_probabilities(fit_examples(examples), test_rows)
    assert_allclose(actual[:, :1:-1], expected, atol=1e-5)
    assert not actual[:, :2].any()


def test_contributions_sum_to_the_scores():
    scorer, row = fit_examples(generate_examples()), generate_examples(seed=1).rows.slice_rows(0, 1)
    assert sum_contributions(scorer, row) == pytest.approx(scorer.score_matrix(row)[0], abs=5e-5)


def test_row_without_known_tokens_gets_the_prior():
    examples = generate_examples()
    scorer = fit_examples(examples._replace(labels=np.minimum(examples.labels, 2)))
    rows = CsrArrays.from_lengths([0, 1], np.array([UNSEEN_KEY], np.uint64))
    assert_allclose(compute_probabilities(scorer, rows), [[1 / 6, 1 / 6, 4 / 6]] * 2)


@pytest.mark.parametrize("trained_count", [0, 1, 2, 3])
def test_fits_at_most_one_example_per_class(trained_count):
    examples = generate_examples(3, class_count=3)
    scorer = fit_examples(examples, trained_count)
    predicted = compute_probabilities(scorer, examples.rows).argmax(axis=1)
    assert predicted[:trained_count].tolist() == list(range(trained_count))
    assert sum(len(ids) for ids, _ in scorer.classifier.score_held_out(scorer)) == trained_count


@pytest.mark.parametrize("label", [1, 6], ids=["existing class", "new class"])
def test_incremental_update_needs_no_refit_and_removal_restores_the_state(label, monkeypatch):
    examples, test_set = generate_examples(601), generate_examples(seed=1)
    examples.labels[-1], examples.rows.indices[-1] = label, UNSEEN_KEY
    scorer, unchanged = (fit_examples(examples, 600, class_count=7) for _ in range(2))
    added = scorer.counts.get_examples(np.array([600]))
    assert compute_accuracy(scorer, added) == 0
    with monkeypatch.context() as patch:
        patch.delattr(MatrixCounts, "get_ids_and_labels")
        add_examples(scorer, [600])
    assert compute_accuracy(scorer, added) == 1
    assert compute_accuracy(scorer, test_set) > compute_accuracy(unchanged, test_set) - 0.02
    remove_examples(scorer, [600])
    assert_equal(scorer.classifier.get_state(), unchanged.classifier.get_state())


def test_incremental_updates_are_nearly_as_accurate_as_a_full_fit():
    examples, test_set = generate_examples(150, 3), generate_examples(class_count=3, seed=1)
    scorer = fit_examples(examples, 90)
    for row in range(90, 150):
        add_examples(scorer, [row])
    full_fit_accuracy = compute_accuracy(fit_examples(examples), test_set)
    assert compute_accuracy(scorer, test_set) > full_fit_accuracy - 0.02


def test_held_out_scores_identify_mislabelled_examples():
    examples = generate_examples(signal_fraction=0.5)
    examples.labels[:12] = (examples.labels[:12] + 1) % 6
    ids, scores = collect_held_out_scores(fit_examples(examples))
    assert sorted(ids) == sorted(examples.ids)
    predicted_by_id = dict(zip(ids, scores.argmax(axis=1), strict=True))
    predicted = [predicted_by_id[example_id] for example_id in examples.ids]
    assert np.flatnonzero(predicted != examples.labels).tolist() == list(range(12))


@pytest.mark.parametrize(
    ("module", "limit_name", "limit"),
    [
        (linear, "MAX_DENSE_CELLS", 10_000),
        (tfidf, "_MAX_SAMPLE_ENTRIES", 5000),
        (tfidf, "_MAX_COLUMNS", 2000),
        (weights, "_MAX_WEIGHT_COUNT", 5000),
    ],
)
def test_memory_limits_reduce_accuracy_only_slightly(module, limit_name, limit, monkeypatch):
    examples, test_set = generate_examples(2000, 40), generate_examples(1000, 40, seed=1)
    unlimited = fit_examples(examples)
    monkeypatch.setattr(module, limit_name, limit)
    limited = fit_examples(examples)
    assert (limited.score_matrix(test_set.rows) != unlimited.score_matrix(test_set.rows)).any()
    assert compute_accuracy(limited, test_set) > compute_accuracy(unlimited, test_set) - 0.03


def test_restored_state_gives_the_same_scores_without_importing_scipy(tmp_path):
    scorer, rows = fit_examples(generate_examples()), generate_examples(6, seed=1).rows
    np.savez(tmp_path / "state", **scorer.classifier.get_state())
    program = f"""
import sys, numpy as np
from spamnb.classifiers.multiclass.classifier import MulticlassSVM
from spamnb.sparse.csr import CsrArrays
classifier = MulticlassSVM()
classifier.set_state(dict(np.load(sys.argv[1])))
rows = CsrArrays(np.array({rows.indptr.tolist()}), np.array({rows.indices.tolist()}))
X, keys = rows.compact_columns()
print(*classifier.score_matrix(X, classifier.compute_key_weights(keys, None)).ravel())
assert "scipy" not in sys.modules
"""
    output = subprocess.check_output([sys.executable, "-c", program, tmp_path / "state.npz"])
    assert list(map(float, output.split())) == pytest.approx(scorer.score_matrix(rows).ravel())
