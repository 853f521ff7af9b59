"""Group, date and weight columns, from the table to the rows that each model is trained on."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

from spamnb import SpamFilter, SpamnbError, evaluate
from spamnb.evaluation.text_dataset import TextTrainer
from tests.evaluation.support import generate_random_texts, generate_topic_texts
from tests.support import SAMPLE_MAIL_DIRECTORY, run_json, run_spamnb

ROW_COUNT = 103


@pytest.fixture
def table():
    random = np.random.default_rng(1)
    texts, labels = generate_random_texts(ROW_COUNT)
    authors = [f"author{number}" for number in random.integers(30, size=ROW_COUNT)]
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.permutation(ROW_COUNT), "D")
    return pd.DataFrame({"text": texts, "label": labels, "author": authors, "date": dates})


@pytest.fixture
def scored_splits(monkeypatch):
    """The training rows and the test rows of each call of `score_rows`."""
    splits, score_rows = [], TextTrainer.score_rows

    def record_split(trainer, rows):
        splits.append((np.flatnonzero(trainer._counts.is_trained), rows))
        return score_rows(trainer, rows)

    monkeypatch.setattr(TextTrainer, "score_rows", record_split)
    return splits


def write_csv(table, path, **options):
    table.to_csv(path, index=False, **options)
    return path


def evaluate_with_report(table, directory, test_size=0, **options):
    """The report adds the splits of the learning curve."""
    if test_size:
        options["test"] = write_csv(table[-test_size:], directory / "test.csv")
    source = write_csv(table[: len(table) - test_size], directory / "t.csv")
    return evaluate(source, seed=0, report=directory / "report.html", **options)


def test_learning_curve_never_trains_on_the_test_source(table, tmp_path, scored_splits):
    evaluate_with_report(table, tmp_path, test_size=23)
    assert len(scored_splits) == 8 and len(scored_splits[-1][0]) == 80
    for trained, tested in scored_splits:
        assert trained.max() < 80 and tested.tolist() == list(range(80, ROW_COUNT))


@pytest.mark.parametrize("algorithm", ["default", "multinomial"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"holdout": 0.3, "repeats": 3},
        {"test_size": 20},
        {"online": True},
        {"date_column": "date"},
    ],
)
def test_no_group_is_on_both_sides(table, tmp_path, scored_splits, algorithm, options):
    evaluate_with_report(table, tmp_path, group_column="author", algorithm=algorithm, **options)
    assert len(scored_splits) > 4
    for trained, tested in scored_splits:
        assert set(table.author[trained]).isdisjoint(table.author[tested])


@pytest.mark.parametrize("duplicate_count", [2, 50])
def test_duplicates_in_different_groups_are_not_trained_on(
    table, tmp_path, scored_splits, duplicate_count
):
    table.loc[ROW_COUNT - duplicate_count :, "text"] = table.text[:duplicate_count].to_numpy()
    result = evaluate_with_report(table, tmp_path, group_column="author")
    assert np.bincount(result.predictions()["run"]).max() < 30
    for trained, tested in scored_splits:
        assert set(table.text[trained]).isdisjoint(table.text[tested])
        assert set(table.author[trained]).isdisjoint(table.author[tested])


def test_row_with_an_empty_group_is_its_own_group(table, tmp_path):
    table["author"] = ["one"] * 3 + [None] * 100
    from_table = evaluate(write_csv(table, tmp_path / "t.csv"), group_column="author", seed=0)
    from_lists = evaluate(messages=table.text, labels=table.label, groups=table.author, seed=0)
    assert "101 groups" in from_table.protocol
    assert from_lists.predictions()["run"].tolist() == from_table.predictions()["run"].tolist()


@pytest.mark.parametrize("options", [{}, {"holdout": 20}, {"test_size": 2}, {"online": True}])
def test_no_later_row_is_trained_on(table, tmp_path, scored_splits, options):
    table.loc[ROW_COUNT - 2 :, "date"] = pd.to_datetime(["2024-03-01 12:00", "2024-03-09 12:00"])
    evaluate_with_report(table, tmp_path, date_column="date", **options)
    assert len(scored_splits) > 4
    for trained, tested in scored_splits:
        assert (table.date[trained] < table.date[tested].min()).all()


@pytest.mark.parametrize("fold_count", [2, 5, 7])
def test_date_folds_equal_time_series_split(table, scored_splits, fold_count):
    evaluate(messages=table.text, labels=table.label, dates=table.date, folds=fold_count)
    order = table.date.argsort().to_numpy()
    expected = [[set(order[rows]) for rows in s] for s in TimeSeriesSplit(fold_count).split(order)]
    assert [list(map(set, split)) for split in scored_splits] == expected


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "json"])
def test_holdout_tests_the_newest_rows_of_any_format(table, tmp_path, suffix):
    writers = {
        "csv": lambda path: write_csv(table, path, date_format="%d/%m/%Y"),
        "xlsx": lambda path: table.to_excel(path, index=False),
        "parquet": table.to_parquet,
        "json": lambda path: table.to_json(path, orient="records", date_format="iso"),
    }
    writers[suffix](tmp_path / f"t.{suffix}")
    result = evaluate(tmp_path / f"t.{suffix}", date_column="date", holdout=10)
    assert set(result.predictions()["row"]) == set(table.date.nlargest(10).index)


@pytest.mark.parametrize("pattern", ["%Y-%m-%d", "%m/%d/%Y", "%d %B %Y"])
def test_online_run_detects_the_date_column(table, tmp_path, pattern):
    result = evaluate(write_csv(table, tmp_path / "t.csv", date_format=pattern), online=True)
    assert result.predictions()["run"].tolist() == (table.date.rank() - 1).tolist()


def test_feature_table_uses_groups_dates_and_weights(table, tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(ROW_COUNT, 2)) + table.label.map(ord).to_numpy()[:, None]
    weights = random.integers(4, size=ROW_COUNT)
    table = table.drop(columns="text").assign(x=X[:, 0], y=X[:, 1], weight=weights)
    options = {"algorithm": "gaussian", "weight_column": "weight"}
    path = write_csv(table.drop(columns="date"), tmp_path / "groups.csv")
    runs = evaluate(path, group_column="author", **options).predictions()["run"]
    assert len(set(zip(table.author, runs, strict=True))) == table.author.nunique()

    path = write_csv(table.drop(columns="author"), tmp_path / "dates.csv")
    result = evaluate(path, date_column="date", folds=2, **options)
    order = table.date.argsort().to_numpy()
    losses = []
    for trained, tested in TimeSeriesSplit(2).split(order):
        trained, tested = order[trained], order[tested]
        model = GaussianNB().fit(X[trained], table.label[trained], weights[trained])
        losses.append(log_loss(table.label[tested], model.predict_proba(X[tested])))
    assert result.log_loss.value == pytest.approx(np.mean(losses), 1e-4)


@pytest.mark.parametrize(
    ("algorithm", "weights"), [("default", [0, 0.5, 1, 4]), ("multinomial", [0, 1])]
)
@pytest.mark.parametrize("classes", [["ham", "spam"], ["a", "b", "c"]])
def test_weighted_scores_equal_those_of_a_trained_model(tmp_path, algorithm, weights, classes):
    texts, labels = generate_topic_texts(classes, 30)
    table = pd.DataFrame({"text": texts, "label": labels}).sample(frac=1, random_state=0)
    # Equal rows with different weights.
    training = pd.concat([table[10:], table[10:30]])
    training["w"] = np.random.default_rng(0).choice(weights, len(training))
    paths = write_csv(training, tmp_path / "a.csv"), write_csv(table[:10], tmp_path / "b.csv")
    options = [paths[0], "--algorithm", algorithm, "--weight-column", "w"]
    run_spamnb("train", *options, "--model", tmp_path / "m.db")
    expected = [v.score for v in SpamFilter(tmp_path / "m.db").classify_many(table.text[:10])]
    result = evaluate(paths[0], test=paths[1], algorithm=algorithm, weight_column="w")
    assert result.predictions()["score"] == pytest.approx(expected, rel=1e-4, abs=1e-4)
    assert "unweighted metrics" in result.protocol


def test_columns_survive_a_second_encoding(table, tmp_path):
    """The first table looks like a spam task, so the second one forces another feature set."""
    table.loc[:9, "label"] = ["ham", "spam"] * 5
    options = {"group_column": "author", "date_column": "date", "any_class": True}
    parts = write_csv(table[:10], tmp_path / "a.csv"), write_csv(table[10:], tmp_path / "b.csv")
    expected = evaluate(write_csv(table, tmp_path / "t.csv"), **options).predictions()
    assert evaluate(*parts, **options).predictions()["score"] == pytest.approx(expected["score"])


def test_command_takes_both_columns(table, tmp_path):
    options = "--group-column author --date-column date --holdout 10".split()
    (result,) = run_json("evaluate", write_csv(table, tmp_path / "t.csv"), *options)
    assert result["protocol"].startswith(f"hold-out of the newest 10, {table.author.nunique()} gr")


@pytest.mark.parametrize(
    ("changes", "options", "expected_message"),
    [
        ({"date": "2024-01-31"}, {"date_column": "date"}, "same date"),
        ({"date": "03/04/2024"}, {"online": True}, "t.csv:2: the date '03/04/2024' may have"),
        ({"date": ""}, {"date_column": "date"}, "t.csv:2: the date '' is empty"),
        ({}, {"date_column": "date", "repeats": 2}, "repeats does not apply"),
        ({}, {"date_column": "date", "folds": 103}, "from 2 to 102"),
        ({}, {"date_column": "date", "spam": SAMPLE_MAIL_DIRECTORY / "spam"}, "not a row of a"),
        ({}, {"group_column": "author", "folds": 40}, "needs 40 groups"),
        ({}, {"group_column": "missing"}, "missing"),
        ({"author": "one"}, {"group_column": "author"}, "needs 2 groups"),
        ({"author": "one"}, {"group_column": "author", "date_column": "date"}, "nothing is left"),
        ({"weight": 0}, {"weight_column": "weight"}, "every weight is 0"),
        ({"w": 2}, {"weight_column": "w", "algorithm": "bernoulli"}, "must be 0 or 1"),
        ({}, {"groups": [1]}, "go with messages"),
    ],
)
def test_invalid_columns_are_refused(table, tmp_path, changes, options, expected_message):
    with pytest.raises(SpamnbError, match=expected_message):
        evaluate(write_csv(table.assign(**changes), tmp_path / "t.csv"), **options)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"groups": [1]}, "1 groups for 2 messages"),
        ({"groups": "author"}, "a value for each message"),
        ({"dates": ["2024-01-31", pd.NaT]}, "message 1: the date '' is empty"),
        ({"group_column": "author"}, "no columns"),
    ],
)
def test_invalid_values_beside_messages_are_refused(options, expected_message):
    with pytest.raises(SpamnbError, match=expected_message):
        evaluate(messages=["one", "two"], labels=["a", "b"], **options)


def test_group_column_needs_a_table():
    with pytest.raises(SpamnbError, match="no source is a table"):
        evaluate(SAMPLE_MAIL_DIRECTORY, group_column="author")
