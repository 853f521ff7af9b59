"""The stored model, the evaluator and the public estimators run one pipeline."""

import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import spamnb
from spamnb import SpamFilter, Tokenizer, Vectorizer, Vocabulary, evaluate, read_sources
from spamnb.classifiers.registry import ALGORITHMS
from spamnb.mail.message import GTUBE, parse_message
from spamnb.model.settings import Choices, Settings
from tests.support import (
    HAM,
    ROOT,
    SAMPLE_MAIL_DIRECTORY,
    SPAM,
    TABLES,
    run_json,
    run_spamnb,
    write_files,
)

TEXTBOOK_ALGORITHMS = [
    name for name, traits in ALGORITHMS.items() if traits.takes_text and not traits.is_calibrated
]
CALIBRATED_ALGORITHMS = [name for name, traits in ALGORITHMS.items() if traits.is_calibrated]
TABLE_ALGORITHMS = [name for name, traits in ALGORITHMS.items() if not traits.takes_text]
WORDS = st.sampled_from("aaa bbb ccc ddd eee fff ggg".split())
TEXTS = st.lists(WORDS, min_size=1, max_size=6).map(" ".join)
CLASS_SETS = st.sampled_from([("ham", "spam"), ("cat", "dog"), ("art", "spam", "zoo")])


@st.composite
def draw_corpus(draw):
    """Return training texts, their labels, which include every class, and test texts."""
    classes = draw(CLASS_SETS)
    labels = [*classes, *draw(st.lists(st.sampled_from(classes), max_size=12))]
    return [draw(TEXTS) for _ in labels], labels, draw(st.lists(TEXTS, min_size=1, max_size=4))


def compute_probabilities(training, labels, test_texts, **choices):
    """Return the verdict probabilities of `test_texts` from a model file and from `evaluate`."""
    with tempfile.TemporaryDirectory() as directory:
        model, test_path = Path(directory, "model.db"), Path(directory, "test.csv")
        SpamFilter(model, **choices).learn(training, labels)
        stored = [v.probability for v in SpamFilter(model).classify_many(test_texts)]
        pd.DataFrame({"text": test_texts, "label": labels[0]}).to_csv(test_path, index=False)
        result = evaluate(messages=training, labels=labels, test=test_path, **choices)
    return stored, result.predictions()["probability"]


@pytest.mark.parametrize("algorithm", TEXTBOOK_ALGORITHMS)
@settings(max_examples=20)
@given(draw_corpus(), st.sampled_from([0, 0.1, 1]), st.sampled_from([0, 2]), st.booleans())
@example((["aaa bbb"] * 3 + ["ccc ddd"], ["spam"] * 3 + ["ham"], ["aaa ccc ddd"]), 0, 0, True)
def test_textbook_model_evaluator_and_estimator_give_equal_probabilities(
    algorithm, corpus, alpha, prior_alpha, is_bag
):
    training, labels, test_texts = corpus
    # An unseen word keeps a test from being a copy of a training text.
    test_texts = [f"{text} unseen" for text in test_texts]
    choices = Choices(algorithm, "bag" if is_bag else "set", None, alpha, prior_alpha)
    stored, evaluated = compute_probabilities(
        training, labels, test_texts, **choices.get_specified()
    )
    vectorizer = Vectorizer(binary=not is_bag)
    estimator = Settings.from_choices(choices).create_classifier()
    estimator.fit(vectorizer.fit_transform(training), labels)
    expected = estimator.predict_proba(vectorizer.transform(test_texts))
    expected = expected[:, 1] if set(labels) == {"ham", "spam"} else expected.max(axis=1)
    assert_allclose(stored, expected, atol=1e-9)
    assert_allclose(evaluated, expected, atol=1e-9)


def test_prior_is_used_if_every_class_is_impossible():
    training, labels = ["aaa bbb"] * 3 + ["ccc ddd"], ["spam"] * 3 + ["ham"]
    actual = compute_probabilities(
        training, labels, ["aaa ccc ddd"], algorithm="multinomial", alpha=0
    )
    assert_allclose(actual, 0.75)


@pytest.mark.parametrize("algorithm", CALIBRATED_ALGORITHMS)
@settings(max_examples=10)
@given(draw_corpus())
def test_calibrated_model_and_evaluator_give_equal_probabilities(algorithm, corpus):
    training, labels, test_texts = corpus
    test_texts = [f"{text} unseen" for text in test_texts]
    stored, evaluated = compute_probabilities(training, labels, test_texts, algorithm=algorithm)
    assert_allclose(evaluated, stored, atol=1e-5)


@pytest.mark.parametrize("algorithm", TABLE_ALGORITHMS)
def test_table_model_evaluator_and_estimator_give_equal_probabilities(algorithm, tmp_path):
    table = pd.read_csv(TABLES / "iris.csv")
    training, test_rows = table[::2], table[1::2]
    training_path, test_path = tmp_path / "old.csv", tmp_path / "new.csv"
    training.to_csv(training_path, index=False)
    test_rows.to_csv(test_path, index=False)
    estimator = Settings.from_choices(Choices(algorithm)).create_classifier()
    estimator.fit(training.iloc[:, :-1], training.iloc[:, -1])
    expected = estimator.predict_proba(test_rows.iloc[:, :-1]).max(axis=1)
    run_spamnb("train", training_path, "--algorithm", algorithm)
    assert_allclose([line["probability"] for line in run_json("classify", test_path)], expected)
    assert_allclose(
        evaluate(training_path, test=test_path, algorithm=algorithm).predictions()["probability"],
        expected,
    )


def build_alternative_message(html_text, plain_text):
    """Return a multipart/alternative message whose parts have different texts."""
    parts = [b"text/plain\n\n" + plain_text, b"text/html\n\n<p>" + html_text]
    body = b"".join(b"--b\nContent-Type: %b\n" % part for part in parts)
    return b"Subject: Hi\nContent-Type: multipart/alternative; boundary=b\n\n%b--b--\n" % body


@pytest.mark.parametrize("algorithm", [*CALIBRATED_ALGORITHMS, "multinomial"])
def test_visibility_variants_duplicates_and_conflicts_score_as_in_a_model(algorithm, tmp_path):
    training_path = shutil.copytree(SAMPLE_MAIL_DIRECTORY, tmp_path / "old")
    shutil.copy(training_path / "ham/01.eml", training_path / "ham/duplicate.eml")
    shutil.copy(training_path / "ham/02.eml", training_path / "spam/conflicting.eml")
    padded = build_alternative_message(SPAM[32:], HAM[16:] * 30)
    assert parse_message(padded).get_visibility_variants()
    test_messages = [
        HAM,
        padded,
        HAM + GTUBE.encode(),
        SPAM,
        build_alternative_message(HAM[16:] * 30, SPAM[32:]),
    ]
    test_path = write_files(
        tmp_path / "new", {f"spam/{n}": message for n, message in enumerate(test_messages)}
    )
    spam_filter = SpamFilter(tmp_path / "model.db", algorithm=algorithm)
    spam_filter.train(training_path)
    result = evaluate(
        training_path, test=test_path, algorithm=algorithm, report=tmp_path / "r.html"
    )
    expected = [verdict.score for verdict in spam_filter.classify_many(test_messages)]
    assert_allclose(result.predictions()["score"], expected, atol=1e-4)


@pytest.mark.parametrize("algorithm", ["default", "multinomial"])
def test_header_like_test_text_is_scored_as_plain_text(algorithm):
    training = [f"{text} {n}" for n in range(6) for text in ("win cash now", "lunch at noon")]
    test_texts = ["Subject: hi\nContent-Type: image/png\n\nwin cash now"]
    stored, evaluated = compute_probabilities(
        training, ["spam", "ham"] * 6, test_texts, algorithm=algorithm
    )
    assert evaluated == pytest.approx(stored, abs=1e-5) and stored[0] > 0.5


@pytest.mark.parametrize("algorithm", ["default", "bernoulli"])
def test_each_fold_scores_as_a_model_of_the_other_folds(algorithm):
    messages = list(read_sources(SAMPLE_MAIL_DIRECTORY))
    tests = pd.DataFrame(
        evaluate(SAMPLE_MAIL_DIRECTORY, algorithm=algorithm, folds=3, seed=0).predictions()
    )
    for _, fold in tests.groupby("run"):
        spam_filter = SpamFilter(algorithm=algorithm)
        spam_filter.learn([messages[row] for row in tests.row.drop(fold.index)])
        verdicts = spam_filter.classify_many([messages[row] for row in fold.row])
        assert_allclose(fold.score, [verdict.score for verdict in verdicts], atol=1e-4)


@pytest.mark.parametrize("algorithm", TEXTBOOK_ALGORITHMS)
def test_online_run_scores_as_a_filter_that_learns_each_message(algorithm):
    messages = [message.data for message in read_sources(SAMPLE_MAIL_DIRECTORY)]
    order = np.random.default_rng(0).permutation(40)
    messages, labels = [messages[n] for n in order], np.where(order < 20, "ham", "spam")
    result = evaluate(
        messages=messages, labels=labels, algorithm=algorithm, online=True, tokenizer="simple"
    )
    tests = pd.DataFrame(result.predictions()).sort_values("run")
    spam_filter, expected = SpamFilter(algorithm=algorithm, tokenizer="simple"), [0]
    for row, next_row in zip(tests.row, tests.row[1:], strict=False):
        spam_filter.learn(messages[row], labels[row])
        expected.append(spam_filter.classify(messages[next_row]).score)
    assert_allclose(tests.score, expected, atol=1e-9)


@pytest.mark.slow
def test_commands_use_the_formula_of_the_public_class(tmp_path, monkeypatch):
    def run_commands():
        (verdict,) = run_json("classify", SAMPLE_MAIL_DIRECTORY / "ham/01.eml", env=os.environ)
        (result,) = run_json(
            "evaluate",
            SAMPLE_MAIL_DIRECTORY,
            "--algorithm",
            "multinomial",
            "--seed",
            0,
            env=os.environ,
        )
        return verdict["score"], result["log_loss"]["value"]

    run_spamnb("train", SAMPLE_MAIL_DIRECTORY, "--algorithm", "multinomial")
    score, loss = run_commands()
    package = shutil.copytree(ROOT / "spamnb", tmp_path / "changed/spamnb")
    source_code = (package / "classifiers/naive_bayes/multinomial.py").read_text(encoding="utf-8")
    changed_code = source_code.replace("return log_ratio(", "return -log_ratio(")
    (package / "classifiers/naive_bayes/multinomial.py").write_text(changed_code, encoding="utf-8")
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    changed_score, changed_loss = run_commands()
    assert changed_score == pytest.approx(-score) and changed_loss > 10 * loss


PUBLIC_CLASSES = {
    "default": spamnb.CorrectedNB,
    "nbsvm": spamnb.NBSVM,
    "bernoulli": spamnb.BernoulliNB,
    "multinomial": spamnb.MultinomialNB,
    "complement": spamnb.ComplementNB,
}


@pytest.fixture
def record_calls(monkeypatch):
    """Return a function that wraps methods of a class, and returns the list of their arguments."""

    def wrap_method(owner, name, calls):
        method = getattr(owner, name)

        def record_call(*arguments, **keywords):
            calls.append(arguments)
            return method(*arguments, **keywords)

        monkeypatch.setattr(owner, name, record_call)

    def wrap_methods(owner, *names):
        calls = []
        for name in names:
            wrap_method(owner, name, calls)
        return calls

    return wrap_methods


@pytest.mark.parametrize("algorithm", [*CALIBRATED_ALGORITHMS, *TEXTBOOK_ALGORITHMS])
@pytest.mark.parametrize(
    ("command", "method"),
    [
        ("train", "fit_counts"),
        ("classify", "score_matrix"),
        ("evaluate", "fit_counts"),
        ("evaluate", "score_matrix"),
    ],
)
def test_command_runs_tokenizer_vocabulary_and_the_public_classifier(
    record_calls, algorithm, command, method
):
    options = ["--algorithm", algorithm, *(["--holdout", 10] if command == "evaluate" else [])]
    if command == "classify":
        run_spamnb("train", SAMPLE_MAIL_DIRECTORY, *options)
        options = []
    tokenizer_calls = record_calls(Tokenizer, "tokenize_batch", "split_words")
    vocabulary_calls = record_calls(Vocabulary, "__init__")
    classifier_calls = record_calls(PUBLIC_CLASSES[algorithm], method)

    run_spamnb(command, SAMPLE_MAIL_DIRECTORY, *options, "--jobs", 1)

    assert sum(len(documents) for _, documents, *_ in tokenizer_calls) >= 40
    assert max(len(vocabulary) for vocabulary, *_ in vocabulary_calls) > 100
    assert {type(classifier) for classifier, *_ in classifier_calls} == {PUBLIC_CLASSES[algorithm]}


@pytest.mark.parametrize("algorithm", TEXTBOOK_ALGORITHMS)
@pytest.mark.parametrize("features", ["set", "bag"])
def test_textbook_evaluation_scores_the_scipy_matrix_of_the_vocabulary(
    record_calls, monkeypatch, algorithm, features
):
    monkeypatch.setattr("spamnb.evaluation.text_dataset._MIN_SCIPY_ENTRIES", 0)
    calls = record_calls(PUBLIC_CLASSES[algorithm], "score_matrix")
    result = evaluate(
        SAMPLE_MAIL_DIRECTORY,
        algorithm=algorithm,
        features=features,
        tokenizer="simple",
        holdout=10,
        seed=0,
    )
    token_lists = [
        Tokenizer("simple")(message.data) for message in read_sources(SAMPLE_MAIL_DIRECTORY)
    ]
    is_binary = features == "set" or algorithm == "bernoulli"
    matrix = Vocabulary().update(token_lists).transform(token_lists, is_binary)
    expected = matrix[result.predictions()["row"]]

    ((_, actual, *_),) = calls
    assert sparse.issparse(actual) and actual.format == "csr"
    # The evaluator orders the columns by key, and `update` orders them alphabetically.
    assert sorted(actual.T.toarray().tolist()) == sorted(expected.T.toarray().tolist())
