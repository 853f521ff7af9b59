import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference
from sklearn import naive_bayes
from sklearn.feature_extraction.text import CountVectorizer

from spamnb import SpamFilter, SpamnbError, Vectorizer, evaluate
from spamnb.evaluation import splits
from tests.evaluation.support import generate_topic_texts, write_text_table
from tests.support import HAM, SAMPLE_MAIL_DIRECTORY, SPAM, generate_messages, run_json, write_files


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "features", "alpha", "published_error_rate"),
    [
        ("bernoulli", "set", 1e-5, 0.044),
        ("multinomial", "set", 1, 0.033),
        ("multinomial", "bag", 1, 0.054),
    ],
)
def test_textbook_experiment_has_the_published_error_rate(
    corpora, algorithm, features, alpha, published_error_rate
):
    options = {"algorithm": algorithm, "features": features, "alpha": alpha, "tokenizer": "simple"}
    result = evaluate(corpora / "mlia/email", holdout=10, repeats=1000, seed=0, **options)
    assert result.tests == 10_000
    assert result.error_rate == pytest.approx(published_error_rate, abs=0.007)


def test_textbook_vocabulary_has_the_published_size(corpora):
    documents = [file.read_bytes() for file in corpora.glob("mlia/email/*/*")]
    assert len(Vectorizer(tokenizer="simple").fit(documents).vocabulary_) == 692


@pytest.mark.parametrize("algorithm", ["bernoulli", "multinomial", "complement"])
def test_holdouts_equal_scikit_learn_refitted_on_each_training_set(algorithm):
    texts = np.array([message.decode() for message in generate_messages(60, "word", 12)])
    labels = np.random.default_rng(1).choice(["a", "b", "c"], len(texts))
    options = {"algorithm": algorithm, "tokenizer": "simple", "holdout": 10, "repeats": 20}
    result = evaluate(messages=texts, labels=labels, seed=5, **options)
    expected = np.zeros((3, 3), int)
    for test_rows in splits.draw_holdouts(np.arange(60), 10, 20, np.random.default_rng(5)):
        vectorizer, model = (
            CountVectorizer(token_pattern=r"\w{3,}"),
            getattr(naive_bayes, f"{algorithm.title()}NB")(),
        )
        model.fit(
            vectorizer.fit_transform(np.delete(texts, test_rows)), np.delete(labels, test_rows)
        )
        predicted = model.predict(vectorizer.transform(texts[test_rows]))
        expected += reference.confusion_matrix(labels[test_rows], predicted, labels=["a", "b", "c"])
    assert [list(row.values()) for row in result.confusion.values()] == expected.tolist()
    assert list(result.recall.values()) == pytest.approx(expected.diagonal() / expected.sum(axis=1))
    assert list(result.precision.values()) == pytest.approx(
        expected.diagonal() / expected.sum(axis=0)
    )
    assert sum(mistake.times for mistake in result.misclassified) == 200 - expected.trace()


@pytest.mark.parametrize("algorithm", ["default", "nbsvm"])
def test_test_source_gets_the_probabilities_of_a_trained_filter(tmp_path, algorithm):
    write_files(tmp_path, {"ham/1": HAM, "spam/1": SPAM, "spam/2": HAM + b"cash"})
    spam_filter = SpamFilter(algorithm=algorithm)
    spam_filter.train(SAMPLE_MAIL_DIRECTORY)
    probabilities = [v.probability for v in spam_filter.classify_many([HAM, SPAM, HAM + b"cash"])]
    result = evaluate(SAMPLE_MAIL_DIRECTORY, test=tmp_path, algorithm=algorithm)
    assert result.log_loss.value == pytest.approx(
        reference.log_loss([0, 1, 1], probabilities), 1e-3
    )
    assert [mistake.source for mistake in result.misclassified] == [f"{tmp_path}/spam/2"]


@pytest.mark.parametrize("classes", [[10, 9, 2], [False, True], [0.5, 1.5]])
def test_labels_keep_their_type(classes):
    table = pd.DataFrame({"label": classes * 5})
    texts = [f"word{classes.index(label)} row{row}" for row, label in enumerate(table.label)]
    result = evaluate(messages=pd.Series(texts), labels=table.label, algorithm="multinomial")
    assert list(result.messages) == sorted(classes)
    pd.testing.assert_series_equal(
        pd.DataFrame(result.predictions()).predicted, table.label, check_names=False
    )
    assert json.dumps(result.to_dict()) and str(classes[0]) in result._repr_html_()


@pytest.mark.parametrize(
    ("sources", "options", "expected_message"),
    [
        ([["a text"], ["ham"]], {}, "messages=texts"),
        ([SAMPLE_MAIL_DIRECTORY], {"messages": ["a"], "labels": ["ham"]}, "not both"),
        ([SAMPLE_MAIL_DIRECTORY], {"labels": ["ham"]}, "labels go with messages"),
        ([], {"messages": ["a", "b"]}, "has no label"),
        ([], {"messages": [], "labels": []}, "no messages"),
        ([], {"messages": ["a", "b"], "labels": ["x", "x"]}, "no second class"),
        ([], {"messages": ["a", "b"], "labels": ["spam", "spam"]}, "no ham"),
        ([], {"messages": ["a", "a"], "labels": ["ham", "spam"], "holdout": 1}, "copy of one text"),
    ],
)
def test_invalid_input_raises_a_specific_error(sources, options, expected_message):
    with pytest.raises(SpamnbError, match=expected_message):
        evaluate(*sources, **options)


@pytest.mark.parametrize(
    ("classes", "task", "expected_classes", "is_spam_task"),
    [
        (["0", "1"], None, ["0", "1"], False),
        (["0", "1"], "spam", ["ham", "spam"], True),
        (["ham", "spam"], None, ["ham", "spam"], True),
        (["ham", "spam"], "classes", ["ham", "spam"], False),
    ],
)
def test_task_gives_the_probabilities_of_a_trained_model(
    tmp_path, classes, task, expected_classes, is_spam_task
):
    texts, labels = generate_topic_texts(classes, 20)
    training = write_text_table(tmp_path / "a.csv", texts[::2], labels[::2])
    test = write_text_table(tmp_path / "b.csv", texts[1::2], labels[1::2])
    model = SpamFilter(task=task)
    model.train(training)
    expected = [verdict.probability for verdict in model.classify_many(texts[1::2])]
    for result in (
        evaluate(training, test=test, task=task),
        evaluate(messages=texts[::2], labels=labels[::2], test=test, task=task),
    ):
        assert (list(result.messages), bool(result.verdicts)) == (expected_classes, is_spam_task)
        assert result.predictions()["probability"] == pytest.approx(expected, abs=1e-4)
    (result,) = run_json("evaluate", training, *(["--task", task] if task else []))
    assert (list(result["messages"]), bool(result["verdicts"])) == (expected_classes, is_spam_task)


def test_header_keyword_decides_whether_the_first_row_is_data(tmp_path):
    path = write_text_table(tmp_path / "t.csv", *generate_topic_texts(["a", "b"]))
    options = {"text_column": "1", "label_column": "2"}
    assert [evaluate(path, header=header, **options).tests for header in (True, False)] == [16, 17]


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"spam_cutoff": 0.9}, "only to a spam filter"),
        ({"ham_cutoff": 0.1}, "only to a spam filter"),
        ({"ham_lost": 0.05}, "needs two classes"),
        ({"task": "spam"}, "neither spam nor ham"),
    ],
)
def test_spam_options_are_refused_for_named_classes(options, expected_message):
    texts, labels = generate_topic_texts(["a", "b", "c"])
    with pytest.raises(SpamnbError, match=expected_message):
        evaluate(messages=texts, labels=labels, **options)


@pytest.mark.parametrize("directory", ["spam", ".Junk/cur"])
def test_textbook_test_source_counts_copies_as_training_does(tmp_path, directory):
    ham_path = "ham/1" if directory == "spam" else "cur/1:2,S"
    files = {ham_path: HAM, **{f"{directory}/{number}:2,S": SPAM for number in range(3)}}
    source = write_files(tmp_path / "old", files)
    for path in list(source.glob("**/cur")):
        (path.parent / "new").mkdir()
    model = SpamFilter(algorithm="bernoulli")
    model.train(source)
    test = write_files(tmp_path / "new", {"ham/1": HAM + b"cash"})
    result = evaluate(source, test=test, algorithm="bernoulli")
    assert result.predictions()["score"][0] == pytest.approx(model.classify(HAM + b"cash").score)


def test_unknown_keyword_raises_type_error():
    with pytest.raises(TypeError, match="'fold'"):
        evaluate(SAMPLE_MAIL_DIRECTORY, fold=3)
