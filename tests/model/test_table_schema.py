"""A model's task and table schema, through the commands and the library."""

import csv
import io
import random

import pytest

from spamnb import SpamFilter, read_sources
from spamnb.errors import ModelError, UsageError
from tests.support import TABLES, run_failing, run_json, run_spamnb, write_files

with open(TABLES / "tickets.csv", encoding="utf-8", newline="") as file:
    TICKETS = list(csv.reader(file))[1:]
FILLER = "this longer column has the same words in every single row of the table, number {}"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_table(name, header, rows):
    with open(name, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows] if header else rows)
    return name


def write_binary_table(name, column, true, false):
    rows = [(text, true if team == "billing" else false) for text, team in TICKETS]
    return write_table(name, f"text,{column}", rows)


def train(*arguments):
    return run_json("train", *arguments)[0]["messages"]


def classify(*arguments):
    return [verdict["label"] for verdict in run_json("classify", *arguments)]


@pytest.mark.parametrize("labels", [("1", "0"), ("Yes", "No"), ("TRUE", "FALSE")])
def test_truth_values_are_classes_as_written(labels):
    assert train(write_binary_table("t.csv", "label", *labels)).keys() == set(labels)
    assert set(classify("t.csv")) == set(labels)
    assert run_json("info")[0]["settings"]["task"] == "classes"
    assert "task classes, not spam" in run_failing("train", "t.csv", "--task", "spam")


@pytest.mark.parametrize(
    ("column", "labels", "options"),
    [
        ("label", ("1", "0"), ["--task", "spam"]),
        ("is_spam", ("1", "0"), []),
        ("Spam?", ("Y", "N"), []),
        ("spam", ("WAHR", "FALSCH"), []),
        ("is_ham", ("f", "t"), []),
        ("label", ("Junk", "legitimate"), []),
    ],
)
def test_spam_task_is_declared_or_evident_and_then_stays(column, labels, options):
    expected = {"ham": 90, "spam": 30}
    assert train(write_binary_table("t.csv", column, *labels), *options) == expected
    assert train(write_binary_table("more.csv", "label", "yes", "no")) == expected
    assert "task spam, not classes" in run_failing("train", "t.csv", "--task", "classes")
    assert "the task is spam" in run_failing("train", write_table("u.csv", "text,label", TICKETS))


def test_declared_classes_treat_spam_and_ham_like_any_labels():
    train(write_binary_table("t.csv", "label", "spam", "ham"), "--task", "classes")
    train(write_binary_table("u.csv", "label", "b", "a"), "--model", "u.db")
    actual, expected = (
        run_json("classify", "t.csv"),
        run_json("classify", "t.csv", "--model", "u.db"),
    )
    assert [v["probabilities"]["spam"] for v in actual] == pytest.approx(
        [v["probabilities"]["b"] for v in expected]
    )


def test_library_task():
    texts = ["win cash", "lunch at noon"]
    classes, spam_filter = SpamFilter(), SpamFilter("spam.db", task="spam")
    classes.learn(texts, [1, 0])
    assert classes.messages == {0: 1, 1: 1}
    spam_filter.learn(texts, [1, 0])
    SpamFilter("spam.db").learn("free money", True)
    assert spam_filter.messages == {"ham": 1, "spam": 2}
    with pytest.raises(UsageError, match="labelled 'news'"):
        SpamFilter("spam.db").learn("election", "news")
    with pytest.raises(ModelError, match="task spam, not classes"):
        SpamFilter("spam.db", task="classes").classify("cash")
    with pytest.raises(UsageError, match="task must be one of spam, classes"):
        SpamFilter(task="topics").learn(texts, [1, 0])


def test_truth_values_beside_spam_and_ham_need_the_task():
    write_binary_table("t.csv", "label", "1", "0")
    write_table("u.csv", "text,label", [("win cash", "spam"), ("lunch at noon", "ham")])
    assert "--task spam" in run_failing("train", "t.csv", "u.csv")
    assert train("t.csv", "u.csv", "--task", "spam") == {"ham": 91, "spam": 31}


@pytest.fixture
def expected_teams():
    """Train on a table in which detection would choose other columns than the options name."""
    rows = [(FILLER.format(n), *row, n % 2) for n, row in enumerate(TICKETS)]
    write_table("t.csv", "text,summary,team,label", rows)
    train("t.csv", "--text-column", "summary", "--label-column", "3")
    return [team for _, team in TICKETS]


def test_every_command_reuses_the_stored_columns(expected_teams):
    write_table("new.csv", "Summary,text", [(text, FILLER) for text, _ in TICKETS])
    assert b"text from column 'summary', labels from 'team'" in run_spamnb("info").stdout
    assert classify("new.csv") == expected_teams
    assert [e["label"] for e in run_json("explain", "new.csv")] == expected_teams
    run_spamnb("classify", "new.csv", "--output", "out.csv")
    with open("out.csv", newline="") as file:
        assert [row["predicted"] for row in csv.DictReader(file)] == expected_teams
    assert run_json("train", "t.csv")[0]["known"] == len(TICKETS)
    assert run_json("forget", "t.csv")[0]["forgotten"] == len(TICKETS)


def test_schema_follows_export_and_merge_into_the_library(expected_teams):
    original, imported, merged = SpamFilter("default.db"), SpamFilter(), SpamFilter()
    original.export(export := io.StringIO())
    imported.import_(io.StringIO(export.getvalue()))
    merged.merge(original)
    for model in (original, imported, merged):
        assert [v.label for v in model.classify_many(read_sources("t.csv"))] == expected_teams


def test_table_without_the_declared_column_is_refused_unless_it_is_bare_texts(expected_teams):
    write_table("new.csv", "id,text", list(enumerate(text for text, _ in TICKETS)))
    assert "column 'summary'" in run_failing("classify", "new.csv")
    assert classify("new.csv", "--text-column", "text") == expected_teams
    write_table("bare.csv", "", [[text.replace(",", "")] for text, _ in TICKETS])
    assert classify("bare.csv") == expected_teams


def test_detected_column_may_be_replaced_only_by_a_conventional_name():
    train(write_table("t.csv", "question,team", TICKETS))
    assert classify(write_table("a.csv", "id,message", [(1, TICKETS[0][0])])) == [TICKETS[0][1]]
    write_table("b.csv", "id,answer", [(1, TICKETS[0][0])])
    assert "column 'question'" in run_failing("classify", "b.csv")
    write_table(
        "c.csv", "question,priority", [(t, f"p{n % 2}") for n, (t, _) in enumerate(TICKETS)]
    )
    assert "--label-column" in run_failing("train", "c.csv")


def test_tables_of_one_run_may_not_disagree_about_a_column():
    write_table("a.csv", "text,category", TICKETS)
    write_table("b.csv", "text,category,label", [(*row, "x") for row in TICKETS])
    for names in (("a.csv", "b.csv"), ("b.csv", "a.csv")):
        assert "--label-column" in run_failing("train", *names)


def test_feature_table_model_reuses_its_label_column(tmp_path):
    write_files(tmp_path, {"t.csv": "kind,a,b\nx,1,2\nx,2,2\ny,7,1\ny,8,1\n"})
    train("t.csv", "--algorithm", "gaussian", "--label-column", "kind")
    assert train("t.csv") == {"x": 2, "y": 2}


@pytest.mark.parametrize("algorithm", ["default", "multinomial"])
@pytest.mark.parametrize("seed", range(4))
def test_order_of_rows_columns_and_files_changes_no_prediction(algorithm, seed):
    rng = random.Random(seed)
    records = [
        {"id": n, "title": text[:12], "body": text[12:], "label": team}
        for n, (text, team) in enumerate(TICKETS + TICKETS[:9])
    ]

    def predict(prefix, file_count, shuffle):
        rows, paths = shuffle(records), []
        for number in range(file_count):
            columns = shuffle(list(records[0]))
            cells = [[row[c] for c in columns] for row in rows[number::file_count]]
            paths.append(write_table(f"{prefix}{number}.csv", ",".join(columns), cells))
        spam_filter = SpamFilter(algorithm=algorithm)
        spam_filter.train(*shuffle(paths))
        columns = shuffle(["id", "title", "body"])
        probes = [[r[c] if c != "body" else "my order" for c in columns] for r in records]
        verdicts = spam_filter.classify_many(
            read_sources(write_table("new.csv", ",".join(columns), probes))
        )
        return [verdict.probabilities for verdict in verdicts]

    actual = predict("shuffled", 1 + seed, lambda items: rng.sample(items, len(items)))
    assert actual == [pytest.approx(each, abs=1e-6) for each in predict("plain", 1, list)]
