"""`classify --top`, `--min-probability` and the cut-offs, for each kind of model."""

import pickle

import pandas
import pytest

from spamnb import SpamFilter
from spamnb.errors import ModelError, UsageError
from tests.support import SAMPLE_MAIL_DIRECTORY, SPAM, TABLES, run_failing, run_json, run_spamnb

TABLE_READERS = {
    "csv": pandas.read_csv,
    "json": pandas.read_json,
    "parquet": pandas.read_parquet,
    "xlsx": pandas.read_excel,
}


def train_default_model(kind, directory):
    """Train a model of `topics`, `features` or `spam`, and return a table to classify."""
    if kind == "features":
        run_spamnb("train", TABLES / "iris.csv", "--algorithm", "gaussian")
        return TABLES / "iris.csv"
    run_spamnb("train", TABLES / "tickets.csv" if kind == "topics" else SAMPLE_MAIL_DIRECTORY)
    texts = ["my parcel", "password invoice", "hello", "Free cash, order now!", "Thanks, meeting"]
    pandas.DataFrame({"text": texts}).to_csv(directory / "new.csv", index=False)
    return directory / "new.csv"


@pytest.fixture(params=["topics", "features", "spam"])
def table(request, tmp_path):
    return train_default_model(request.param, tmp_path)


def get_probabilities(verdict):
    spam_probability = verdict["probability"]
    return verdict.get("probabilities") or {"ham": 1 - spam_probability, "spam": spam_probability}


@pytest.mark.parametrize("count", [1, 2, 1000])
def test_top_lists_the_most_probable_classes_in_order(table, count):
    lines = run_spamnb("classify", table, "--top", count).stdout.decode().splitlines()
    verdicts = run_json("classify", table, "--top", count)
    for verdict, line, plain in zip(verdicts, lines, run_json("classify", table), strict=True):
        top, probabilities = verdict.pop("top"), get_probabilities(plain)
        labels = sorted(probabilities, key=probabilities.get, reverse=True)[:count]
        assert top == [{"label": k, "probability": pytest.approx(probabilities[k])} for k in labels]
        assert line.endswith("(" + ", ".join(f"{k} {probabilities[k]:.4f}" for k in labels) + ")")
        assert verdict == plain


def test_label_is_unsure_only_below_the_minimum_probability(table):
    plain = run_json("classify", table, "--top", 1)
    confident = sorted(v["top"][0]["probability"] for v in plain if v["label"] != "unsure")
    threshold = confident[len(confident) // 2]
    expected = [
        v | {"label": "unsure"} if v["top"][0]["probability"] < threshold else v for v in plain
    ]
    assert expected != plain
    assert run_json("classify", table, "--top", 1, "--min-probability", threshold) == expected
    assert run_json("classify", table, "--top", 1, "--min-probability", 0) == plain


@pytest.mark.parametrize("suffix", TABLE_READERS)
def test_output_has_the_labels_and_top_classes_of_json(table, tmp_path, suffix):
    options = ["--top", 1000, "--min-probability", 0.9]
    run_spamnb("classify", table, *options, "--output", output := tmp_path / f"out.{suffix}")
    rows = TABLE_READERS[suffix](output).loc[:, "predicted":].to_dict("records")
    for row, verdict in zip(rows, run_json("classify", table, *options), strict=True):
        expected = {"predicted": verdict["label"], "probability": verdict["probability"]}
        for rank, entry in enumerate(verdict["top"], 1):
            expected |= {f"top{rank}_{key}": value for key, value in entry.items()}
        assert row == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["topics", "features"])
@pytest.mark.parametrize("option", ["--spam-cutoff=0.9", "--ham-cutoff=0.1"])
def test_model_of_named_classes_refuses_a_cutoff(kind, option, tmp_path):
    table, output = train_default_model(kind, tmp_path), tmp_path / "out.csv"
    assert "--min-probability" in run_failing("classify", table, option)
    assert "--min-probability" in run_failing("classify", table, option, "--output", output)
    assert not output.exists()


def test_library_refuses_a_cutoff_once_the_model_has_named_classes():
    spam_filter = SpamFilter(spam_cutoff=0.9)
    spam_filter.train(TABLES / "tickets.csv")
    for method in (spam_filter.classify, spam_filter.explain):
        with pytest.raises(ModelError, match="min_probability"):
            method("my parcel")


@pytest.mark.parametrize("value", [-0.1, 80, "nan"])
def test_minimum_probability_must_be_a_probability(model, value):
    arguments = ["classify", "-", "--model", model, "--min-probability", value]
    assert "from 0 to 1" in run_failing(*arguments, status=2)


def test_class_named_unsure_refuses_a_minimum_probability():
    spam_filter = SpamFilter(min_probability=0.5)
    spam_filter.learn(["yes please", "maybe later"], ["agreed", "unsure"])
    with pytest.raises(ModelError, match="class of that name"):
        spam_filter.classify("maybe")


def test_sender_rule_overrides_the_minimum_probability(model):
    spam_filter, message = SpamFilter(model, min_probability=1), b"From: a@example.com\n" + SPAM
    assert spam_filter.classify(message).label == "unsure"
    spam_filter.allow("a@example.com")
    assert spam_filter.classify(message).label == "ham"
    spam_filter.block("a@example.com")
    assert spam_filter.classify(message).label == "spam"


def test_pickle_keeps_the_minimum_probability():
    spam_filter = SpamFilter(min_probability=1)
    spam_filter.train(TABLES / "tickets.csv")
    verdict = pickle.loads(pickle.dumps(spam_filter)).classify("my parcel")
    assert verdict.label == "unsure"
    assert verdict.get_top_classes(1) == [("delivery", verdict.probability)]
    with pytest.raises(UsageError, match="at least 1"):
        verdict.get_top_classes(-1)
