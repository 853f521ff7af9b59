"""The task and the parsing mode follow from all of a run's input, whatever its order."""

import tempfile

import numpy as np
import pytest

from spamnb import SpamFilter, TextClassifier, evaluate, read_sources
from tests.model.support import read_records, write_table
from tests.support import run_json, run_spamnb, write_files

PROBES = ["win cash today", "lunch at noon", "weekly digest"]
ENCODED_MAIL = "Subject: offer {}\nContent-Transfer-Encoding: base64\n\nRnJlZSBjYXNoIQ==\n"


def generate_spam_rows(count):
    texts = {"ham": "lunch at noon", "spam": "win cash now"}
    return [(f"{texts[label]} {n}", label) for n in range(count // 2) for label in texts]


def generate_news_rows(count):
    return [(f"weekly digest {n}", "news") for n in range(count)]


def generate_mail_rows(count):
    return [(ENCODED_MAIL.format(n), ["ham", "spam"][n % 2]) for n in range(count)]


# In each input, the first part alone would be encoded differently from the whole.
INPUT_PARTS = {
    "third class": (generate_spam_rows(60), generate_news_rows(20)),
    "mostly mail": (generate_spam_rows(30), generate_mail_rows(50)),
    "mostly text": (generate_mail_rows(30), generate_spam_rows(50)),
}


@pytest.fixture(params=INPUT_PARTS)
def input_kind(request):
    return request.param


def to_generators(parts):
    """Return the texts and the labels of `parts`, as generators."""
    rows = [row for part in parts for row in part]
    return (text for text, _ in rows), (label for _, label in rows)


def train_on_tables(spam_filter, parts, directory, executor):
    paths = [write_table(directory / f"{n}.csv", rows) for n, rows in enumerate(parts)]
    return spam_filter.train(*paths, executor=executor)


def train_on_directories(spam_filter, parts, directory, executor):
    paths = [
        write_files(
            directory / f"part{index}",
            {f"{label}/{n}.txt": text for n, (text, label) in enumerate(rows)},
        )
        for index, rows in enumerate(parts)
    ]
    return spam_filter.train(read_sources(*paths, any_class=True), executor=executor)


def learn_from_lists(spam_filter, parts, directory, executor):
    texts, labels = zip(*parts[0], *parts[1], strict=True)
    return spam_filter.learn(list(texts), list(labels), executor)


def learn_from_generators(spam_filter, parts, directory, executor):
    return spam_filter.learn(*to_generators(parts), executor)


def train_in_both_orders(train, parts, tmp_path, executor=None):
    """Return two new filters, trained on `parts` and on their reverse."""
    filters = []
    for step in (1, -1):
        (directory := tmp_path / f"step{step}").mkdir()
        filters.append(SpamFilter())
        outcomes = train(filters[-1], [rows[::step] for rows in parts[::step]], directory, executor)
        assert outcomes == {"learned": sum(map(len, parts))}
    return filters


def assert_models_are_equal(first, second):
    assert read_records(first) == read_records(second)
    assert list(first.classify_many(PROBES)) == list(second.classify_many(PROBES))
    assert first.merge(second) == {"known": sum(second.messages.values())}


def test_table_with_a_late_third_class_equals_the_reversed_table(tmp_path):
    rows = [(text + " filler" * 15, label) for text, label in generate_spam_rows(3000)]
    rows += generate_news_rows(600)
    paths = [tmp_path / "forward.db", tmp_path / "reversed.db"]
    for path, step in zip(paths, (1, -1), strict=True):
        run_spamnb("train", write_table(tmp_path / "t.csv", rows[::step]), "--model", path)
    assert read_records(SpamFilter(paths[0])) == read_records(SpamFilter(paths[1]))
    assert run_json("merge", paths[1], "--model", paths[0])[0]["known"] == 3600


@pytest.mark.parametrize(
    "train", [train_on_tables, train_on_directories, learn_from_lists, learn_from_generators]
)
def test_both_input_orders_give_equal_models(train, input_kind, optional_executor, tmp_path):
    filters = train_in_both_orders(train, INPUT_PARTS[input_kind], tmp_path, optional_executor)
    assert_models_are_equal(*filters)
    assert bool(filters[0].settings.has_topic_features) == (input_kind == "third class")


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(("kind", "expected_count"), [("mostly mail", 50), ("mostly text", 0)])
def test_texts_are_parsed_as_mail_only_if_most_of_the_run_is_mail(kind, expected_count, tmp_path):
    for spam_filter in train_in_both_orders(learn_from_lists, INPUT_PARTS[kind], tmp_path):
        assert sum(record["is_mail"] for record in read_records(spam_filter)[1:]) == expected_count


@pytest.mark.usefixtures("small_batches")
def test_existing_text_model_parses_a_run_the_same_in_both_orders(tmp_path):
    def update_text_model(spam_filter, *arguments):
        spam_filter.learn(["good morning", "cheap pills"], ["ham", "spam"])
        return learn_from_generators(spam_filter, *arguments)

    parts = INPUT_PARTS["mostly mail"]
    assert_models_are_equal(*train_in_both_orders(update_text_model, parts, tmp_path))


@pytest.mark.usefixtures("small_batches")
def test_input_beyond_the_spool_memory_limit_gives_equal_models(input_kind, tmp_path, monkeypatch):
    monkeypatch.setattr("spamnb.sources.stream._SPOOL_MEMORY_BYTES", 500)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    filters = train_in_both_orders(learn_from_generators, INPUT_PARTS[input_kind], tmp_path)
    assert_models_are_equal(*filters)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["step-1", "step1"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_standard_input_gives_the_same_model_before_and_after_a_file(input_kind, jobs, tmp_path):
    piped_rows, file_rows = INPUT_PARTS[input_kind]
    piped = write_table(tmp_path / "piped.csv", piped_rows).read_bytes()
    sources = ["-", write_table(tmp_path / "t.csv", file_rows)]
    paths = [tmp_path / "first.db", tmp_path / "last.db"]
    for path, step in zip(paths, (1, -1), strict=True):
        run_spamnb("train", *sources[::step], "--model", path, "--jobs", jobs, input=piped)
    assert_models_are_equal(*map(SpamFilter, paths))


@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_statistics_and_warnings_are_printed_once_if_input_is_encoded_twice(command, tmp_path):
    spam_rows, news_rows = INPUT_PARTS["third class"]
    first = write_table(tmp_path / "first.csv", spam_rows)
    directory = write_files(tmp_path / "mail", {"ham/1": "hello", "ham/archive.pst": b"!BDN"})
    last = write_table(tmp_path / "last.csv", news_rows)
    lines = run_spamnb(command, first, directory, last).stderr.decode().splitlines()
    assert len(set(lines)) == len(lines)
    assert sum("archive.pst" in line for line in lines) == 1
    assert f"spamnb: {first}: read 30 ham, 30 spam" in lines
    assert f"spamnb: {last}: read 20 news" in lines


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("tokenizer", ["text", "auto"])
def test_text_classifier_gives_equal_probabilities_for_both_orders(input_kind, tokenizer):
    parts = INPUT_PARTS[input_kind]
    forward, backward = (
        TextClassifier(tokenizer=tokenizer).fit(*to_generators(parts[::step])) for step in (1, -1)
    )
    np.testing.assert_array_equal(forward.predict_proba(PROBES), backward.predict_proba(PROBES))


@pytest.mark.parametrize("has_generators", [False, True], ids=["tables", "generators"])
def test_evaluate_scores_as_the_trained_model_for_both_orders(
    input_kind, has_generators, optional_executor, tmp_path
):
    parts, test_texts = INPUT_PARTS[input_kind], [*PROBES, ENCODED_MAIL.format("new") + "bmV3"]
    test = write_table(tmp_path / "test.csv", [(text, "ham") for text in test_texts])
    learn_from_lists(spam_filter := SpamFilter(), parts, tmp_path, None)
    expected = [verdict.probability for verdict in spam_filter.classify_many(test_texts)]
    options = {"test": test, "executor": optional_executor}
    for step in (1, -1):
        if has_generators:
            texts, labels = to_generators(parts[::step])
            result = evaluate(messages=texts, labels=labels, **options)
        else:
            paths = [write_table(tmp_path / f"{n}.csv", rows) for n, rows in enumerate(parts)]
            result = evaluate(*paths[::step], **options)
        assert sum(result.messages.values()) == 80 + len(test_texts)
        np.testing.assert_allclose(result.predictions()["probability"], expected, atol=1e-4)
