"""Incremental updates of the default algorithm."""

import subprocess
import sys
from unittest.mock import Mock

import numpy as np
from numpy.testing import assert_allclose

from spamnb.classifiers.binary import hard_examples, sample
from tests.classifiers.support import (
    add_examples,
    compute_log_odds,
    create_spam_counts,
    fit_scorer,
    generate_spam_matrix,
    get_example_id,
)

SAMPLE_SIZE = 2 * (sample.RANDOM_COUNT + sample.HARD_COUNT)


def test_incremental_updates_of_a_small_model_equal_a_full_fit():
    X, labels = generate_spam_matrix(60)
    scorer = fit_scorer(create_spam_counts(X, labels, 0))
    for row in range(40):
        add_examples(scorer, [row])
    expected = compute_log_odds(fit_scorer(create_spam_counts(X, labels, 40)), X)
    assert_allclose(compute_log_odds(scorer, X), expected, atol=1e-3)


def test_incremental_update_reads_only_the_sample_rows_and_the_changed_counts(monkeypatch):
    X, labels = generate_spam_matrix(3000, column_count=2000)
    scorer = fit_scorer(counts := create_spam_counts(X, labels, 2999))
    with monkeypatch.context() as patch:
        patch.setattr(counts, "get_rows", get_rows := Mock(wraps=counts.get_rows))
        patch.setattr(counts, "get_counts", get_counts := Mock(wraps=counts.get_counts))
        patch.setattr(counts, "get_ids_and_labels", None)
        add_examples(scorer, [2999])
    assert [len(call.args[0]) for call in get_rows.mock_calls] == [SAMPLE_SIZE + 1]
    changed_keys = np.flatnonzero(X[2999]).tolist()
    assert [call.args[0].tolist() for call in get_counts.mock_calls] == [changed_keys]
    expected = compute_log_odds(fit_scorer(counts), X) > 0
    assert np.mean((compute_log_odds(scorer, X) > 0) == expected) >= 0.998


def test_incremental_updates_keep_the_cached_key_counts_exact(monkeypatch):
    monkeypatch.setattr(hard_examples, "_SEARCH_INTERVAL_FRACTION", 1)
    X, labels = generate_spam_matrix(900, column_count=3000)
    scorer = fit_scorer(create_spam_counts(X, labels, 880))
    for row in range(880, 900):
        add_examples(scorer, [row])
    state = scorer.classifier.get_state()
    assert state["lessons"] == 20
    assert (state["counts"] == scorer.counts.get_counts(state["keys"])).all()


def test_search_includes_an_added_example_beyond_the_candidate_limit(monkeypatch):
    monkeypatch.setattr(sample, "_MAX_CANDIDATES", 1000)
    monkeypatch.setattr(hard_examples, "_SEARCH_INTERVAL_FRACTION", 0)
    X, labels = generate_spam_matrix(3000)
    highest_id_row = create_spam_counts(X, labels, 0).get_examples(np.arange(3000)).ids.argmax()
    labels[highest_id_row] ^= 1
    counts = create_spam_counts(X, labels, 3000)
    assert fit_scorer(counts).classifier.get_state()["screened"].tolist() == [1000, 1000]
    counts.set_trained(np.arange(3000) != highest_id_row)
    scorer = fit_scorer(counts)
    add_examples(scorer, [highest_id_row])
    assert get_example_id(counts, highest_id_row) in scorer.classifier.get_state()["ids"]


def test_incremental_update_and_scoring_do_not_import_scipy():
    program = """
import sys, spamnb
spam_filter = spamnb.SpamFilter(task="spam")
spam_filter.learn([f"word {n}" for n in range(80)], [n % 2 == 0 for n in range(80)])
spam_filter.learn(["one more"], [True])
spam_filter.classify("word")
print("scipy" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
