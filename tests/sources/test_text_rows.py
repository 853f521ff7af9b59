import gzip
import io
import pickle
import sys

import pytest

from spamnb import SpamFilter, read_sources
from spamnb.errors import SourceError
from tests.sources.support import build_zip
from tests.support import write_files
from tests.tables.support import build_csv

LINES = [f"{'spam' if n % 3 else 'ham'},message number {n % 4}\n" for n in range(24)]
HEADER = "label,text\n"
PARTS = [HEADER + "".join(LINES[start : start + 8]) for start in (0, 8, 16)]
EXPECTED_ROWS = [(*line.strip().split(","), n // 4) for n, line in enumerate(LINES)]


@pytest.mark.parametrize(
    ("labels", "expected_classes"),
    [
        (["ham", "spam"] * 3000 + ["news", "junk"] * 300, {"ham", "spam", "news", "junk"}),
        (["ham", "spam"] * 3000 + ["junk"] * 300, {"ham", "spam"}),
        (["art", "news"] * 3000 + ["Art"] * 3001, {"Art", "news"}),
        (["art", "news", "Art"], {"Art", "news"}),
    ],
)
def test_classes_do_not_depend_on_row_order(tmp_path, labels, expected_classes):
    for ordered_labels in (labels, labels[::-1]):
        lines = (f"{label},{'some words ' * 30}\n" for label in ordered_labels)
        write_files(tmp_path, {"t.csv": HEADER + "".join(lines)})
        messages = read_sources(tmp_path / "t.csv")
        assert {message.label for message in messages} == expected_classes


def test_label_typo_is_refused(tmp_path):
    table = write_files(tmp_path, {"t.csv": build_csv("label", *["ham", "spam"] * 9, "sapm")})
    with pytest.raises(SourceError, match=r"t\.csv:20: the label 'sapm'"):
        list(read_sources(table).read_labelled())
    assert len(list(read_sources(table, any_class=True).read_labelled())) == 19


def test_repeated_rows_are_numbered(tmp_path):
    write_files(tmp_path, {"t.csv": "ham,ok\nham,no\nspam,ok\n"})
    assert [message.repeat for message in read_sources(tmp_path)] == [0, 0, 1]


def read_numbered_rows(*paths):
    return [(message.label, message.data, message.repeat) for message in read_sources(*paths)]


@pytest.mark.parametrize(
    "files",
    [
        {"1.csv": HEADER + "".join(LINES)},
        {"1.csv": PARTS[0], "2.csv": PARTS[1], "3.csv": PARTS[2]},
        {"part-1": PARTS[0], "part-2.csv": PARTS[1], "part-3.txt": PARTS[2]},
        {"1.zip": build_zip({"a.csv": PARTS[0], "b": PARTS[1]}), "2.csv": PARTS[2]},
        {"1": PARTS[0], "2": gzip.compress(PARTS[1].encode()), "3": build_zip({"a": PARTS[2]})},
    ],
    ids=["whole", "csv", "no suffix", "archive", "containers without suffix"],
)
def test_repeat_numbers_do_not_depend_on_the_split_into_files(tmp_path, files):
    write_files(tmp_path, files)
    assert read_numbered_rows(tmp_path) == EXPECTED_ROWS
    assert read_numbered_rows(*(tmp_path / name for name in files)) == EXPECTED_ROWS
    # A worker process gets each work unit as a separate pickle.
    work_units = read_sources(tmp_path).plan_work_units(labelled_only=True)
    batches = [pickle.loads(pickle.dumps(work_unit)).read() for work_unit in work_units]
    assert [(m.label, m.data, m.repeat) for batch in batches for m in batch] == EXPECTED_ROWS


def test_repeat_numbers_continue_through_standard_input(tmp_path, monkeypatch):
    write_files(tmp_path, {"1.csv": PARTS[0], "3.csv": PARTS[2]})
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(PARTS[1].encode())))
    assert read_numbered_rows(tmp_path / "1.csv", "-", tmp_path / "3.csv") == EXPECTED_ROWS


def test_each_iteration_restarts_the_repeat_numbers(tmp_path):
    sources = read_sources(write_files(tmp_path, {"1.csv": PARTS[0], "2.csv": PARTS[1]}))
    assert list(sources) == list(sources)


@pytest.mark.parametrize("second_path", ["data/{}", "symlink-{}", "hardlink-{}"])
@pytest.mark.parametrize(("name", "start"), [("2.csv", 8), ("3.zip", 16)])
def test_table_read_twice_gets_the_same_repeat_numbers(tmp_path, second_path, name, start):
    files = {"1.csv": PARTS[0], "2.csv": PARTS[1], "3.zip": build_zip({"t.csv": PARTS[2]})}
    directory = write_files(tmp_path / "data", files)
    (tmp_path / f"symlink-{name}").symlink_to(directory / name)
    (tmp_path / f"hardlink-{name}").hardlink_to(directory / name)
    actual = read_numbered_rows(directory, tmp_path / second_path.format(name))
    assert actual == EXPECTED_ROWS + EXPECTED_ROWS[start : start + 8]


def test_split_table_trains_the_same_model_as_the_whole_table(tmp_path):
    directory = write_files(tmp_path / "parts", {f"{n}.csv": p for n, p in enumerate(PARTS)})
    write_files(tmp_path, {"whole.csv": HEADER + "".join(LINES)})
    spam_filter = SpamFilter(tmp_path / "model.db")
    assert spam_filter.train(directory, directory / "1.csv")["learned"] == 24
    assert spam_filter.train(tmp_path / "whole.csv") == {"known": 24}
    assert spam_filter.forget(read_sources(directory)) == {"forgotten": 24}


def test_class_has_one_spelling_across_tables(tmp_path):
    files = {"1.csv": build_csv("label", "Art", "Law"), "2.csv": build_csv("label", "art", "LAW")}
    labels = [message.label for message in read_sources(write_files(tmp_path, files))]
    assert labels == ["Art", "Law", "Art", "Law"]
