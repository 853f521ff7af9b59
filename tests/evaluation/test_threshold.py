import numpy as np
import pandas as pd
import pytest

from spamnb import SpamFilter, SpamnbError, evaluate
from spamnb.classifiers.logspace import sigmoid
from spamnb.evaluation.threshold import find_threshold
from tests.evaluation.support import generate_topic_texts, write_text_table
from tests.support import run_json, run_spamnb


def generate_graded_texts(classes, count):
    """Return texts and labels. Each text has a random proportion of words of its own class."""
    random = np.random.default_rng(0)
    labels = random.integers(len(classes), size=count)
    is_informative = random.random((count, 8)) < random.random((count, 1))
    topics = np.where(
        is_informative, labels[:, None], random.integers(len(classes), size=(count, 8))
    )
    words = 100 * topics + random.integers(10, size=topics.shape)
    texts = [" ".join(f"word{word}" for word in row) for row in words]
    return np.array(texts), np.array(classes)[labels]


@pytest.mark.parametrize("size", [200, 1000])
def test_threshold_holds_in_the_population(size):
    random = np.random.default_rng(0)
    population = sigmoid(np.abs(random.normal(0, 4, 100_000)))
    precisions = []
    for _ in range(100):
        log_odds = np.abs(random.normal(0, 4, size))
        is_correct = random.random(size) < sigmoid(log_odds)
        threshold = find_threshold(log_odds, is_correct, 0.9, size, size).probability
        if threshold is not None:
            precisions.append(population[population >= threshold].mean())
    assert len(precisions) > 80 and np.mean(np.array(precisions) >= 0.9) >= 0.95
    assert np.mean(precisions) < (0.98 if size == 200 else 0.93)


@pytest.mark.parametrize("classes", [["a", "b"], ["a", "b", "c"], ["ham", "spam"]])
def test_min_probability_gives_the_reported_coverage_and_precision(tmp_path, classes):
    texts, labels = generate_graded_texts(classes, 1600)
    training = write_text_table(tmp_path / "a.csv", texts[::2], labels[::2])
    test = write_text_table(tmp_path / "b.csv", texts[1::2], labels[1::2])
    (result,) = run_json("evaluate", training, "--test", test, "--precision", 0.9)
    model = SpamFilter(min_probability=result["threshold"])
    model.train(training)
    answers = np.array([verdict.label for verdict in model.classify_many(texts[1::2])])
    is_answered = answers != "unsure"
    assert 0 < result["coverage"] == is_answered.mean() < 1
    precision = result["precision_at_threshold"]
    assert precision["value"] == (answers == labels[1::2])[is_answered].mean()
    assert precision["low"] >= result["target_precision"] == 0.9


def test_summary_and_report_give_the_threshold_or_say_that_there_is_none(tmp_path):
    source = write_text_table(tmp_path / "t.csv", *generate_topic_texts(["a", "b"], 200))
    threshold = evaluate(source, precision=0.8, seed=0).threshold
    for target, expected in ((0.8, f"{threshold} (classify"), (0.999, "none: no threshold")):
        options = ["--precision", target, "--seed", 0, "--report", tmp_path / "r.html"]
        stdout = run_spamnb("evaluate", source, *options).stdout.decode()
        for text in (stdout, (tmp_path / "r.html").read_text(encoding="utf-8")):
            assert expected in text and f"coverage at {100 * target:g}% precision" in text


def test_repeats_do_not_make_a_small_sample_reach_the_target():
    texts = [f"{word} {number}" for word in ("left", "right") for number in range(10)]
    result = evaluate(messages=texts, labels=[t[0] for t in texts], precision=0.95, repeats=5)
    assert (result.error_rate, result.threshold, result.coverage) == (0, None, 0)


@pytest.mark.parametrize("precision", [0, 1, 95, float("nan"), "0.9"])
def test_precision_must_be_a_fraction(precision):
    with pytest.raises(SpamnbError, match="precision must be"):
        evaluate(messages=["a", "b"], labels=["a", "b"], precision=precision)


@pytest.mark.slow
def test_threshold_from_cross_validation_holds_on_the_r8_test_table(corpora):
    training, test = corpora / "topics/r8_train.csv", pd.read_csv(corpora / "topics/r8_test.csv")
    model = SpamFilter(min_probability=evaluate(training, precision=0.99, seed=0).threshold)
    model.train(training)
    answers = np.array([verdict.label for verdict in model.classify_many(test.text)])
    assert (answers != "unsure").mean() > 0.85
    assert (answers == test.label)[answers != "unsure"].mean() >= 0.99
