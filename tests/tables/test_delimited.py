import csv
import random
import subprocess
import sys
from collections import Counter

import pytest

from spamnb import read_sources
from spamnb.labels.policy import LabelOrigin
from tests.support import (
    write_files,
)
from tests.tables.support import read_rows


def test_unclosed_quote_does_not_merge_rows(tmp_path):
    assert len(read_rows(tmp_path, 'ham,"one\nspam,two\nham,three\n')) == 3
    assert len(read_rows(tmp_path, 'ham\t"one\nspam\ttwo"\nham\tthree\n')) == 3


@pytest.mark.parametrize("encoding", ["cp850", "utf-16-le", "mac-roman"])
def test_encoding_and_delimiter_can_be_given(tmp_path, encoding):
    content = "label~text\nham~café, ok\n".encode(encoding)
    assert read_rows(tmp_path, content, encoding=encoding, delimiter="~") == [("ham", "café, ok")]


@pytest.mark.parametrize("seed", range(6))
def test_large_tables_agree_with_the_csv_module(tmp_path, seed, monkeypatch):
    monkeypatch.setattr("spamnb.parallel.batching.MIN_BATCH_BYTES", 300)
    rng = random.Random(seed)
    pieces = ["a", "b c", ",", '"', "é", " ", "\x0c", "\u2028", "\xa0", "#", "\\", "\0"]
    pieces += ["\n", "\r\n"] * (seed % 2)
    texts = ["x" + "".join(rng.choices(pieces, k=rng.randrange(4))) + "y" for _ in range(900)]
    with open(tmp_path / "t.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("label", "text"), *(("ham", text) for text in texts)])
    expected, line, text_counts = [], 2, Counter()
    for text in texts:
        expected.append(
            (
                f"{tmp_path}/t.csv:{line}",
                text,
                "ham",
                text_counts["".join(text.split())],
                LabelOrigin.DIRECTORY,
                1.0,
            )
        )
        text_counts["".join(text.split())] += 1
        line += 1 + text.count("\n")
    assert list(read_sources(tmp_path / "t.csv")) == expected


def test_markdown_fence_is_not_a_row(tmp_path):
    table = tmp_path / "t.csv"
    table.write_text("```csv\ntext,label\nwin cash,spam\nlunch at noon,ham\n```\n")
    assert [message.data for message in read_sources(table)] == ["win cash", "lunch at noon"]


def test_long_cell_is_read_without_changing_the_field_size_limit(tmp_path):
    text = "word " * 50_000 + "end"
    write_files(tmp_path, {"t.csv": f'label,text\nham,"{text}"\nspam,win now\n'})
    original_limit = csv.field_size_limit(1000)
    try:
        # The limit is sampled during the run too, because other threads would see it then.
        actual = [(message.data, csv.field_size_limit()) for message in read_sources(tmp_path)]
    finally:
        final_limit = csv.field_size_limit(original_limit)
    assert actual == [(text, 1000), ("win now", 1000)]
    assert final_limit == 1000


def test_import_keeps_the_field_size_limit():
    script = "import csv, spamnb.tables.delimited; print(csv.field_size_limit())"
    assert int(subprocess.check_output([sys.executable, "-c", script])) == 128 << 10
