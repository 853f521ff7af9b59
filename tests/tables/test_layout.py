import random

import pytest

from spamnb import read_sources
from spamnb.errors import SourceError
from tests.support import write_files
from tests.tables.support import read_rows


def test_data_row_is_not_mistaken_for_a_header(tmp_path):
    assert read_rows(tmp_path, "ham,message\nspam,win\n") == [("ham", "message"), ("spam", "win")]
    assert read_rows(tmp_path, "label,text\nham,645\n") == [("ham", "645")]


def test_single_column_can_have_a_header(tmp_path):
    assert read_rows(tmp_path, "text\nhello there\nwin now\n") == [
        (None, "hello there"),
        (None, "win now"),
    ]


def test_header_without_rows_has_nothing_to_train_on(tmp_path):
    write_files(tmp_path, {"t.csv": "label,text\n"})
    with pytest.raises(SourceError, match="no messages"):
        list(read_sources(tmp_path / "t.csv").read_labelled())


QUESTIONS = [f"how do I reset device number {n} today" for n in range(12)]


@pytest.mark.parametrize("seed", range(20))
def test_table_without_a_header_keeps_its_first_row_or_is_refused(tmp_path, seed):
    rows = [(label, text) for label, text in zip("aabbccdefghi", QUESTIONS, strict=True)]
    random.Random(seed).shuffle(rows)
    content = "".join(f"{text},team_{label}\n" for label, text in rows)
    expected = [(f"team_{label}", text) for label, text in rows]
    assert read_rows(tmp_path, content, header=False, label_column="2") == expected
    if rows[0][0] in "abc":
        assert read_rows(tmp_path, content) == expected
    else:
        with pytest.raises(SourceError, match=r"csv:1: .* pass --header or --no-header"):
            read_rows(tmp_path, content)


@pytest.mark.parametrize(
    ("header", "labels", "is_ambiguous"),
    [
        ("question,2024", ("a", "b"), False),
        ("question,team", ("a", "b"), False),
        ("question,rating", ("1", "2"), False),
        ("0,1", ("a", "b"), False),
        ("question,2024", ("2023", "2024"), True),
        ("What did the customer write?,Which team took it?", ("a", "b"), True),
    ],
)
def test_header_without_known_names_is_never_a_row(tmp_path, header, labels, is_ambiguous):
    expected = list(zip(labels * 6, QUESTIONS, strict=True))
    content = f"{header}\n" + "".join(f"{text},{label}\n" for label, text in expected)
    assert read_rows(tmp_path, content, header=True) == expected
    if is_ambiguous:
        with pytest.raises(SourceError, match="pass --header or --no-header"):
            read_rows(tmp_path, content)
    else:
        assert read_rows(tmp_path, content) == expected


def test_no_header_makes_known_names_a_row(tmp_path):
    rows = read_rows(tmp_path, "text,label\nmore text,label\n", header=False, label_column="2")
    assert rows == [("label", "text"), ("label", "more text")]
