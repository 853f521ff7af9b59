import copy
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from spamnb import SpamFilter, TextClassifier
from tests.model.support import read_columns
from tests.support import HAM, ROOT, SPAM, TABLES

TEXTS, TEAMS = read_columns(TABLES / "tickets.csv")
TEST_TEXTS = ["refund the charge on my card", "the courier lost the parcel", "reset my password"]
TEST_TEAMS = ["billing", "delivery", "account"]
TWO_TEXTS = ["a fine, moving film", "dull and far too long"]


@pytest.fixture(scope="module")
def classifier():
    return TextClassifier().fit(TEXTS, TEAMS)


def test_probabilities_equal_those_of_spam_filter(classifier):
    spam_filter = SpamFilter()
    spam_filter.learn(TEXTS, TEAMS)
    expected = [list(v.probabilities.values()) for v in spam_filter.classify_many(TEST_TEXTS)]
    np.testing.assert_allclose(classifier.predict_proba(TEST_TEXTS), expected, atol=1e-6)
    assert classifier.predict(TEST_TEXTS).tolist() == TEST_TEAMS
    assert classifier.predict([]).shape == (0,)


def test_spam_and_ham_labels_select_the_spam_task():
    spam_filter = SpamFilter(tokenizer="mail")
    spam_filter.learn([HAM, SPAM], ["ham", "spam"])
    fitted = TextClassifier(tokenizer="mail").fit([HAM, SPAM], ["ham", "spam"])
    assert fitted.predict_proba([SPAM])[0, 1] == spam_filter.classify(SPAM).probability
    assert fitted.explain(SPAM) == spam_filter.explain(SPAM)
    assert fitted.partial_fit(["weekly digest"], ["news"]).predict(["digest"]).tolist() == ["news"]


@pytest.mark.parametrize(
    "labels",
    [[1, 0], [True, False], [10, -2], [2.0, 1.0], ["1", "01"], ["junk", "ham"], ["A", "a"]],
    ids=str,
)
def test_labels_keep_their_type_and_are_treated_symmetrically(labels):
    fitted = TextClassifier().fit(TWO_TEXTS, labels)
    assert repr(fitted.predict(TWO_TEXTS).tolist()) == repr(labels)
    assert repr(fitted.explain(TWO_TEXTS[0]).verdict.label) == repr(labels[0])
    swapped = TextClassifier().fit(TWO_TEXTS, labels[::-1])
    np.testing.assert_allclose(
        fitted.predict_proba(TWO_TEXTS), swapped.predict_proba(TWO_TEXTS)[:, ::-1]
    )


def test_equal_int_and_float_labels_are_one_class():
    fitted = TextClassifier().fit([*TWO_TEXTS, "fine"], [1.0, 2, 1])
    assert repr(fitted.classes_.tolist()) == "[1, 2]"


def test_duplicate_texts_are_each_counted():
    fitted = TextClassifier().fit(["thanks"] * 100, ["a"] * 90 + ["b"] * 10)
    assert 0.75 < fitted.predict_proba(["thanks"])[0, 0] < 0.97


@pytest.mark.parametrize(
    ("X", "y", "expected_message"),
    [
        (TWO_TEXTS, ["a", None], "row 1"),
        (TWO_TEXTS, pd.Series([1, np.nan]), "row 1"),
        (TWO_TEXTS, pd.Series([1, None], dtype="Int64"), "row 1"),
        (TWO_TEXTS, pl.Series(["a", None]), "row 1"),
        (pd.Series(["text", np.nan]), [0, 1], "row 1"),
        (pl.Series(["text", None]), [0, 1], "row 1"),
        (pd.DataFrame({"a": TWO_TEXTS, "id": [1, 2]}), [0, 1], "column 'id' is not text"),
        (pl.DataFrame({"a": TWO_TEXTS, "tags": [["x"], []]}), [0, 1], "column 'tags' is not text"),
        (pd.DataFrame([TWO_TEXTS] * 2, columns=["a", "a"]), [0, 1], "2 columns named 'a'"),
        (pd.DataFrame([TWO_TEXTS] * 2), [0, 1], "text names"),
        (np.array([TWO_TEXTS] * 2), [0, 1], "text names"),
        ({"a": TWO_TEXTS}, [0, 1], "a dict"),
        (TWO_TEXTS, pd.DataFrame({"a": [0, 1]}), r"table\['label'\]"),
        ("ab", [0, 1], "single"),
        (TWO_TEXTS, "ab", "a label for each text"),
        (TWO_TEXTS, [1], "got 1 for 2"),
        ([], [], "got 0 for 0"),
        (TWO_TEXTS, [1, "1"], "mix int and str"),
        (TWO_TEXTS, [0.5, 1.5], "continuous"),
    ],
)
def test_invalid_arguments_raise_a_specific_error(X, y, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        TextClassifier().fit(X, y)


@pytest.mark.parametrize(
    "to_column",
    [np.array, iter, pl.Series, lambda v: pd.Series(v, range(len(v), 0, -1), "category")],
    ids=["numpy", "iterator", "polars", "pandas"],
)
def test_every_column_type_gives_the_same_probabilities(to_column, classifier):
    actual = (
        TextClassifier()
        .fit(to_column(TEXTS), to_column(TEAMS))
        .predict_proba(to_column(TEST_TEXTS))
    )
    np.testing.assert_array_equal(actual, classifier.predict_proba(TEST_TEXTS))


@pytest.mark.parametrize(
    "prefix",
    [
        "From: a@example.com\nTo: b@example.com\nMessage: ",
        "Subject: hi\nContent-Type: image/png\n\n",
        "<!-- ",
        "".join(f"zq{number} " for number in range(5000)),
    ],
    ids=["form", "image", "comment", "filler"],
)
def test_prefix_does_not_change_the_prediction(prefix, classifier):
    assert classifier.predict([prefix + text for text in TEST_TEXTS]).tolist() == TEST_TEAMS


def test_partial_fit_adds_new_classes_immediately(classifier):
    updated = copy.deepcopy(classifier).partial_fit(["Are you hiring?"], ["jobs"], ["press"])
    assert updated.classes_.tolist() == sorted({*TEAMS, "jobs", "press"})
    assert updated.predict(["Are you hiring?", *TEST_TEXTS]).tolist() == ["jobs", *TEST_TEAMS]
    assert not updated.predict_proba(TEST_TEXTS)[:, 4].any()
    assert len(classifier.classes_) == 4


def test_single_class_has_probability_1():
    assert TextClassifier().fit(TWO_TEXTS, [5, 5]).predict_proba(["any"]).tolist() == [[1.0]]


def test_strongest_features_and_clues_are_the_discriminative_words(classifier):
    strongest = classifier.strongest_features(8)
    assert "invoice" in strongest["billing"] and "parcel" in strongest["delivery"]
    assert not any(token.startswith("part:") for token in strongest["billing"])
    explanation = classifier.explain("my password", tokens=100)
    assert (explanation.clues[0].token, explanation.clues[0].leans) == ("password", "account")


def test_unpickled_and_loaded_classifiers_predict_and_update(classifier, tmp_path):
    classifier.save(tmp_path / "saved")
    for restored in (
        pickle.loads(pickle.dumps(classifier)),
        TextClassifier.load(tmp_path / "saved"),
    ):
        np.testing.assert_array_equal(
            restored.predict_proba(TEST_TEXTS), classifier.predict_proba(TEST_TEXTS)
        )
        assert restored.partial_fit(["hiring?"], ["jobs"]).predict(["hiring?"]).tolist() == ["jobs"]


@pytest.mark.parametrize("routing", [False, True])
def test_works_in_pipelines_cross_validation_and_grid_search(routing, classifier):
    assert is_classifier(classifier)
    with pytest.raises(NotFittedError):
        clone(classifier).predict(TEST_TEXTS)
    table = pd.DataFrame({"text": TEXTS, "team": TEAMS})
    pipeline = make_pipeline(FunctionTransformer(lambda rows: rows["text"]), TextClassifier())
    with sklearn.config_context(enable_metadata_routing=routing):
        assert cross_val_score(TextClassifier(), TEXTS, TEAMS, cv=2).min() > 0.6
        grid = {"textclassifier__alpha": [0.3, 3]}
        search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss").fit(table, table.team)
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    assert search.best_score_ > np.log(1 / 4) / 1.5


@pytest.mark.parametrize("create_table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_text_columns_are_joined_by_name_with_the_title_first(create_table, tmp_path):
    titles = [text[:12] if row % 2 else None for row, text in enumerate(TEXTS[::-1])]
    columns = {"notes": ["see above"] * len(TEXTS), "body": TEXTS, "Title": titles}
    joined = [
        "\n\n".join(filter(None, row)) for row in zip(titles, TEXTS, columns["notes"], strict=True)
    ]
    expected = TextClassifier().fit(joined, TEAMS).predict_proba(joined)
    fitted = TextClassifier().fit(create_table(columns), TEAMS)
    fitted.save(tmp_path / "saved")
    reordered = create_table(dict(reversed(columns.items())) | {"id": list(range(len(TEXTS)))})
    for each in (
        fitted,
        pickle.loads(pickle.dumps(fitted)),
        TextClassifier.load(tmp_path / "saved"),
    ):
        assert (each.feature_names_in_.tolist(), each.n_features_in_) == (list(columns), 3)
        np.testing.assert_array_equal(each.predict_proba(reordered), expected)
    assert fitted.explain(reordered[1:2]) == fitted.explain(joined[1])
    with pytest.raises(ValueError, match="lacks the column 'Title'"):
        fitted.partial_fit(create_table({"body": TEXTS, "notes": TEXTS}), TEAMS)
    with pytest.raises(ValueError, match="one column"):
        fitted.fit(TEXTS, TEAMS).predict(reordered)


@pytest.mark.parametrize(
    "labels", [[0, 1], [False, True], ["legit", "junk"], ["no", "yes"]], ids=str
)
def test_spam_task_makes_a_spam_filter_and_keeps_the_labels(labels, tmp_path):
    is_spam = np.array(TEAMS) == "billing"
    expected = TextClassifier().fit(TEXTS, np.where(is_spam, "spam", "ham")).predict_proba(TEXTS)
    TextClassifier(task="spam").fit(TEXTS, np.take(labels, is_spam)).save(tmp_path / "saved")
    fitted = TextClassifier.load(tmp_path / "saved")
    assert repr(fitted.classes_.tolist()) == repr(sorted(labels))
    np.testing.assert_array_equal(fitted.predict_proba(TEXTS)[:, np.argsort(labels)], expected)
    assert "invoice" in fitted.strongest_features()[labels[1]]


def test_classes_task_treats_spam_and_ham_symmetrically():
    fitted = TextClassifier(task="classes").fit(TWO_TEXTS, ["ham", "spam"])
    expected = TextClassifier().fit(TWO_TEXTS, [0, 1]).predict_proba(TWO_TEXTS)
    np.testing.assert_array_equal(fitted.predict_proba(TWO_TEXTS), expected)
    assert fitted.explain(TWO_TEXTS[1]).verdict.label == "spam"


@pytest.mark.parametrize(
    ("parameters", "labels", "sample_weight", "expected_message"),
    [
        ({"task": "spam"}, [1, 2], None, "2 means neither"),
        ({"task": "spam"}, ["junk", "spam"], None, "one label each"),
        ({"task": "topics"}, [0, 1], None, "task must be"),
        ({"class_weight": "auto"}, [0, 1], None, "'balanced' or a dict"),
        ({"class_weight": {"1": 2}}, [0, 1], None, "key '1'"),
        ({"class_weight": {1: -2}}, [0, 1], None, "class_weight must be finite"),
        ({"class_weight": {0: 0}}, [0, 1], [1, 0], "every weight is 0"),
        ({"class_weight": "balanced"}, [0, 1], [0, 0], "every weight is 0"),
        ({}, [0, 1], [1], "1 items for 2"),
        ({}, [0, 1], [1, np.nan], "sample_weight must be finite"),
    ],
)
def test_invalid_task_or_weights_raise_a_specific_error(
    parameters, labels, sample_weight, expected_message
):
    with pytest.raises(ValueError, match=expected_message):
        TextClassifier(**parameters).fit(TWO_TEXTS, labels, sample_weight)


@pytest.mark.parametrize("task", ["classes", "spam"])
def test_class_weight_multiplies_the_odds_of_its_class(task, tmp_path):
    labels = [int(team == "billing") for team in TEAMS]

    def compute_odds(class_weight, sample_weight=None):
        original = TextClassifier(class_weight=class_weight, task=task)
        clone(original).fit(TEXTS, labels, sample_weight).save(tmp_path / "saved")
        loaded = TextClassifier.load(tmp_path / "saved")
        assert loaded.get_params() == original.get_params()
        probabilities = loaded.predict_proba(TEST_TEXTS)
        return probabilities[:, 1] / probabilities[:, 0]

    odds, sample_weight = compute_odds(None), np.take([1, 3], labels)
    assert compute_odds({1: 5}) == pytest.approx(5 * odds, rel=1e-4)
    assert compute_odds({1: 5}, sample_weight) == pytest.approx(15 * odds, rel=1e-4)
    balanced = odds * labels.count(0) / labels.count(1)
    assert compute_odds("balanced", sample_weight) == pytest.approx(balanced, rel=1e-4)


@pytest.mark.parametrize("labels", [TEAMS, ["ham", "spam"] * 20, ["ham", "spam", "z"] * 20])
def test_class_of_weight_zero_keeps_a_column_of_probability_zero(labels):
    texts, labels = np.array(TEXTS[: len(labels)]), np.array(labels)
    is_used = labels != max(labels)
    expected = TextClassifier().fit(texts[is_used], labels[is_used]).predict_proba(TEST_TEXTS)
    actual = TextClassifier().fit(texts, labels, is_used).predict_proba(TEST_TEXTS)
    np.testing.assert_array_equal(actual, np.pad(expected, ((0, 0), (0, 1))))


def test_partial_fit_takes_weights_but_cannot_balance_them(classifier):
    weights = np.arange(len(TEXTS)) % 4
    updated = copy.deepcopy(classifier).partial_fit(TEXTS, TEAMS, sample_weight=weights)
    expected = TextClassifier().fit(TEXTS, TEAMS, weights).predict_proba(TEST_TEXTS)
    np.testing.assert_array_equal(updated.predict_proba(TEST_TEXTS), expected)
    with pytest.raises(ValueError, match="use fit"):
        TextClassifier(class_weight="balanced").partial_fit(TEXTS, TEAMS)


def test_grid_search_takes_a_table_class_weights_and_sample_weights():
    table, grid = (
        pd.DataFrame({"title": TEXTS, "body": TEXTS}),
        {"class_weight": [None, {"billing": 1e4}]},
    )
    search = GridSearchCV(TextClassifier(), grid, cv=2)
    search.fit(table, TEAMS, sample_weight=np.linspace(1, 2, len(TEXTS)))
    unweighted_score, weighted_score = search.cv_results_["mean_test_score"]
    assert unweighted_score > weighted_score


def test_works_without_scikit_learn_installed():
    program = (
        "import sys; sys.modules['sklearn'] = None; from spamnb import TextClassifier;"
        "assert TextClassifier().fit(['a b', 'c d'], [1, 2]).score(['d'], [2]) == 1"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.slow
def test_topics_script_prints_the_error_rate_of_text_classifier(tmp_path):
    header, *rows = (TABLES / "tickets.csv").read_text().splitlines(keepends=True)
    (tmp_path / "tickets_train.csv").write_text(header + "".join(rows[:60]))
    (tmp_path / "tickets_test.csv").write_text(header + "".join(rows[60:]))
    output = subprocess.check_output([sys.executable, ROOT / "scripts/topics.py", tmp_path])
    error_rate = 1 - TextClassifier().fit(TEXTS[:60], TEAMS[:60]).score(TEXTS[60:], TEAMS[60:])
    assert f"| tickets | 4 | {error_rate:.2%} " in output.decode()
