import csv
import io
import json
import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from spamnb import GaussianNB, SpamFilter, read_sources
from spamnb.errors import ModelError, UsageError
from tests.model.support import read_columns
from tests.support import TABLES, run_spamnb

TEXTS, TEAMS = read_columns(TABLES / "tickets.csv")
WEIGHTS = np.random.default_rng(0).lognormal(size=len(TEXTS)).tolist()


@pytest.fixture(params=["classes", "spam"])
def labels(request):
    is_spam_task = request.param == "spam"
    return [("ham", "spam")[team == "billing"] for team in TEAMS] if is_spam_task else TEAMS


def train_filter(texts, labels, weights, path=None):
    spam_filter = SpamFilter(path)
    spam_filter.learn(texts, labels, weights=weights)
    return spam_filter


def compute_scores(spam_filter):
    return [verdict.score for verdict in spam_filter.classify_many(TEXTS)]


def compute_probability(spam_filter, text, label):
    verdict = spam_filter.classify(text)
    binary = {"spam": verdict.probability, "ham": 1 - verdict.probability}
    return (verdict.probabilities or binary)[label]


def export_lines(spam_filter):
    spam_filter.export(file := io.StringIO())
    return file.getvalue().splitlines()


def write_table(path, header, *columns):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([header, *zip(*columns, strict=True)])
    return path


def test_weights_of_one_equal_no_weights(labels):
    texts, labels = TEXTS + TEXTS[:9], labels + labels[1:10]
    expected, actual = (train_filter(texts, labels, w) for w in (None, [1] * len(texts)))
    assert compute_scores(actual) == compute_scores(expected)
    assert actual.info()["bytes"] == expected.info()["bytes"]


def test_rows_of_weight_zero_are_absent_even_before_equal_rows(labels):
    spam_filter = SpamFilter()
    weights = [0] * 20 + WEIGHTS
    outcomes = spam_filter.learn(TEXTS[:20] + TEXTS, ["other"] * 20 + labels, weights=weights)
    assert outcomes == {"learned": len(TEXTS), "zero_weight": 20}
    assert compute_scores(spam_filter) == compute_scores(train_filter(TEXTS, labels, WEIGHTS))


def test_order_of_equal_rows_with_different_weights_has_no_effect(labels):
    columns = TEXTS * 2, labels * 2, WEIGHTS + [1] * len(TEXTS)
    reversed_filter = train_filter(*(column[::-1] for column in columns))
    assert compute_scores(reversed_filter) == compute_scores(train_filter(*columns))


def test_heavier_of_two_contradicting_rows_decides(labels):
    first, second = sorted(set(labels))[:2]
    for weights, expected in (([5, 0.2], first), ([0.2, 5], second)):
        texts = [*TEXTS, "zebra crossing", "zebra crossing"]
        spam_filter = train_filter(texts, [*labels, first, second], [1] * len(TEXTS) + weights)
        assert compute_probability(spam_filter, "zebra crossing", expected) > 0.5


@pytest.mark.parametrize("count", [3, len(TEXTS)])
@pytest.mark.parametrize("weight", [4, 1])
def test_training_again_updates_the_weights(labels, count, weight):
    spam_filter = train_filter(TEXTS, labels, WEIGHTS)
    assert spam_filter.learn(TEXTS, labels, weights=WEIGHTS) == {"known": len(TEXTS)}
    assert spam_filter.learn(TEXTS[:count], labels[:count], weights=weight) == {"reweighted": count}
    expected = train_filter(TEXTS, labels, [weight] * count + WEIGHTS[count:])
    assert compute_scores(spam_filter) == compute_scores(expected)
    assert spam_filter.info()["integrity"] == "ok"


def test_training_again_with_weight_zero_equals_forgetting(labels):
    zeroed, forgotten = (train_filter(TEXTS, labels, WEIGHTS) for _ in range(2))
    assert zeroed.learn(TEXTS[:3], labels[:3], weights=0) == forgotten.forget(TEXTS[:3])
    expected = compute_scores(train_filter(TEXTS[3:], labels[3:], WEIGHTS[3:]))
    assert compute_scores(zeroed) == compute_scores(forgotten) == expected


def test_label_that_is_held_keeps_its_weight():
    spam_filter = train_filter("a text", "ham", 3)
    assert spam_filter.learn(["a text"], ["spam"], correction=False, weights=0) == {"held": 1}
    assert json.loads(export_lines(spam_filter)[1])["weight"] == 3


def test_incremental_update_of_an_unweighted_model_applies_the_weight(labels):
    scores = []
    for weight in (0.001, 1):
        spam_filter = train_filter(TEXTS, labels, None)
        spam_filter.learn("zebra crossing", max(labels), weights=weight)
        scores.append(compute_probability(spam_filter, "zebra crossing", max(labels)))
    assert scores[0] + 0.1 < scores[1]


def test_every_kind_of_copy_keeps_the_weights(labels, tmp_path):
    original = train_filter(TEXTS, labels, WEIGHTS)
    expected = compute_scores(original)
    assert expected != compute_scores(train_filter(TEXTS, labels, None))
    original.backup(tmp_path / "backup")
    imported, merged, restored = SpamFilter(), SpamFilter(), SpamFilter(tmp_path / "restored")
    imported.import_(io.StringIO("\n".join(export_lines(original))))
    merged.merge(*(train_filter(TEXTS[i::2], labels[i::2], WEIGHTS[i::2]) for i in (0, 1)))
    restored.restore(tmp_path / "backup")
    for copy in (imported, merged, restored, pickle.loads(pickle.dumps(original))):
        assert compute_scores(copy) == expected
        assert copy.prune(days=1) == {}
        assert compute_scores(copy) == expected


def test_merging_keeps_the_newer_weight_in_either_order(labels):
    newer, older = (train_filter(TEXTS, labels, 2) for _ in range(2))
    newer.learn(TEXTS, labels, weights=WEIGHTS)
    for models in ((older, newer), (newer, older)):
        (merged := SpamFilter()).merge(*models)
        assert compute_scores(merged) == compute_scores(newer)


def test_weighted_model_explains_and_audits(labels):
    wrong_labels = [next(label for label in labels if label != labels[0]), *labels[1:]]
    spam_filter = train_filter(TEXTS * 2, wrong_labels + labels, WEIGHTS * 2)
    assert spam_filter.explain(TEXTS[1]).verdict == spam_filter.classify(TEXTS[1])
    assert spam_filter.audit()[0].suggested == labels[0]


@pytest.mark.parametrize(
    ("weights", "expected_message"),
    [
        ([1, -1], "item 1"),
        ([1, None], "item 1"),
        (np.inf, "finite"),
        (["a", "b"], "only numbers"),
        ([[1], [1]], "one column"),
        ([1], "more messages than weights"),
        ([1, 1, 1], "more weights than messages"),
        ([0, 0], "every weight is 0"),
    ],
)
def test_invalid_weights_are_refused_and_create_no_model(weights, expected_message, tmp_path):
    with pytest.raises(UsageError, match=expected_message):
        train_filter(TEXTS[:2], ["a", "b"], weights, tmp_path / "model")
    with pytest.raises(ModelError):
        SpamFilter(tmp_path / "model").read_settings()


@pytest.mark.parametrize("weight", [0, -1, "heavy"])
def test_corrupt_weight_is_reported(weight, tmp_path):
    spam_filter = train_filter(TEXTS, TEAMS, WEIGHTS, tmp_path / "model")
    header, record, *lines = export_lines(spam_filter)
    corrupt = json.dumps(json.loads(record) | {"weight": weight})
    with pytest.raises(ModelError, match="line 2 is corrupt"):
        SpamFilter().import_(io.StringIO("\n".join([header, corrupt, *lines])))
    with closing(sqlite3.connect(tmp_path / "model")) as connection, connection:
        connection.execute("UPDATE messages SET weight = ? WHERE rowid = 1", [weight])
    assert spam_filter.info()["integrity"] != "ok"
    with pytest.raises(ModelError, match="weight"):
        spam_filter.audit()


def test_textbook_model_takes_only_weights_of_zero_and_one():
    spam_filter = SpamFilter(algorithm="multinomial")
    spam_filter.learn(TEXTS[:3], ["a", "b", "b"], weights=[1, 1, 0])
    with pytest.raises(UsageError, match="0 or 1"):
        spam_filter.learn(TEXTS[3], "a", weights=2)
    assert spam_filter.messages == {"a": 1, "b": 1}


def test_weight_column_equals_the_weights_argument(labels, tmp_path):
    columns = TEXTS[:1] + TEXTS, labels[:1] + labels, [0, *WEIGHTS]
    table = write_table(tmp_path / "rows.csv", ["text", "label", "trust"], *columns)
    run_spamnb("train", table, "--weight-column", "trust", "--model", tmp_path / "model")
    expected = compute_scores(train_filter(TEXTS, labels, WEIGHTS))
    assert compute_scores(SpamFilter(tmp_path / "model")) == expected


def test_feature_table_model_is_fitted_with_its_weights(tmp_path):
    values, labels, weights = [1, 2, 3, 4, 5, 9, 50], list("aaabbbb"), [1, 2, 7, 1, 3, 0.5, 0]
    table = write_table(tmp_path / "rows.csv", ["x", "label", "trust"], values, labels, weights)
    spam_filter = SpamFilter(algorithm="gaussian")
    spam_filter.train(read_sources(table, weight_column="trust"))
    X = np.c_[values]
    expected = GaussianNB().fit(X, labels, weights).predict_proba(X)[:, 0]
    verdicts = spam_filter.classify_many(read_sources(table))
    assert [verdict.probabilities["a"] for verdict in verdicts] == pytest.approx(expected)
