import contextlib
import sys

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb import read_sources
from spamnb.errors import SourceError
from spamnb.sources.feature_rows import read_feature_rows
from spamnb.tables import limits
from spamnb.tables.formats import is_table_text
from tests.support import CASES, write_files
from tests.tables.support import (
    CSV_BODY,
    CSV_TEXT,
    JSON_LINES,
    ROWS,
    read_rows,
)


@pytest.mark.parametrize(
    "content",
    [
        CSV_TEXT,
        CSV_BODY,
        *(CSV_TEXT.encode(codec) for codec in ("cp1252", "utf-16", "utf-8-sig")),
        *(CSV_TEXT.replace("\n", newline) for newline in ("\r\n", "\r", "\n\n", ",\n", "\n,,\n")),
        "Message export\n\nExported,2025-03-04\n" + CSV_TEXT,
        "Export\nkind,what they wrote\n" + CSV_BODY,
        "sep=;\nLABEL ; Text\nHam;See you at the café, ok\nSPAM;Win £900 now\n ham ;NA\n",
        'spam,message\n0,"See you at the café, ok"\n1,Win £900 now\n0,NA\n',
        "is_ham|body\nTRUE|See you at the café, ok\nFALSE|Win £900 now\nTRUE|NA\n",
        "See you at the café, ok\tham\nWin £900 now\tspam\nNA\tham",
        "text,label\nSee you at the café, ok,ham\nWin £900 now,spam\nNA,ham\n",
        ',label,text,label_num\n0,ham,"See you at the café, ok",0\n1,spam,Win £900 now,1\n'
        "2,ham,NA,0",
        CSV_TEXT.replace("spam,", "label,text\nspam,"),
        "\n".join(JSON_LINES),
        "[\n" + ",\n".join(JSON_LINES) + "\n]",
    ],
)
def test_common_variants_give_the_same_rows(tmp_path, content):
    assert read_rows(tmp_path, content) == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (JSON_LINES[0] + '\n{"label": ', r"t\.csv:2: not valid JSON"),
        ('label,text\nham,"a\nb"\nspam,"never closed\n', r"t\.csv:4: a quote is not closed"),
        ("ham," + "x" * limits.MAX_ROW_CHARACTERS, "past the limit of 16 MB in a row"),
        ("label,text" + ",c" * limits.MAX_COLUMNS, "past the limit of 10,000 columns"),
        ("a,b\n1.5,2.5\n3.5,4.5\n", "no column holds text"),
    ],
    ids=range(5),
)
def test_invalid_table_error_names_the_cause(tmp_path, content, cause):
    with pytest.raises(SourceError, match=cause):
        read_rows(tmp_path, content)


PIECES = 'label,text,ham,spam,1,0,",",\n,\r,\t,;,{,},[,],:,é,a b,\0, '.split(",")


@given(st.lists(st.sampled_from([*PIECES, ",", ","]), max_size=30).map("".join))
def test_arbitrary_text_raises_only_source_error(tmp_path_factory, content):
    table = write_files(tmp_path_factory.getbasetemp(), {"any.csv": content}) / "any.csv"
    with contextlib.suppress(SourceError):
        assert all(message.data for message in read_sources(table))
    with contextlib.suppress(SourceError):
        assert all(record.values for record in read_feature_rows(table))


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_parquet_and_excel_are_read_unless_truncated(tmp_path, suffix):
    frame = pandas.DataFrame({"text": [text for _, text in ROWS] + ["x"], "label": [0, 1, 0, None]})
    path = tmp_path / f"t.{suffix}"
    (frame.to_parquet if suffix == "parquet" else frame.to_excel)(path)
    assert [(m.label, m.data) for m in read_sources(path, task="spam").read_labelled()] == ROWS
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(SourceError, match=f"t.{suffix}: cannot be read as"):
        list(read_sources(path))


def test_missing_extra_is_named(tmp_path, monkeypatch):
    pandas.DataFrame({"text": ["a"]}).to_parquet(tmp_path / "t.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(SourceError, match=r"t\.parquet: .*spamnb\[parquet\]"):
        list(read_sources(tmp_path / "t.parquet"))


def test_json_below_a_comment_is_not_read_as_csv(tmp_path):
    with pytest.raises(SourceError, match=r"t\.jsonl:1: not valid JSON"):
        read_rows(tmp_path, "\n".join(["// export", *JSON_LINES]), "t.jsonl")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"Label"; "Text"\n1;hello\n', True),
        ('ham\t"one, two\nspam\tthree; four\n', True),
        ("see you, Bob|ham\nwin now|spam\n", True),
        ("Dear Bob,\nthe ham, and eggs, are ready\n", False),
        ("label,text\n", False),
    ],
)
def test_is_table_text(text, expected):
    assert is_table_text(text) is expected


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "values", "records"])
def test_pandas_json_is_read_as_records_or_refused(tmp_path, orient, indent):
    frame = pandas.DataFrame(ROWS, columns=["label", "text"])
    content = frame.to_json(orient=orient, indent=indent)
    if orient == "records":
        assert read_rows(tmp_path, content, "t.json") == ROWS
        return
    with pytest.raises(SourceError, match="save an array of records"):
        read_rows(tmp_path, content, "t.json")


@pytest.mark.parametrize(
    "content",
    [
        '{"text": ["a b", "c d"], "label": ["spam", "ham"]}',
        '{"version": "1 of 2", "rows": [{"question": "a b", "team": "x"}]}',
        '{"message": "ok", "data": [' + ",".join(JSON_LINES) + "]}",
        '{"data": [\r\n' + ",\r\n".join(JSON_LINES) + "]}",
        '{"columns": ["text"], "data": [["a b"]], "name": "my table"}',
        '[[0, "a b"], [1, "c d"]]',
        (CASES / "exports/pandas_default.json").read_bytes(),
        (CASES / "exports/wrapped_records.json").read_bytes(),
    ],
    ids=range(8),
)
def test_json_that_wraps_its_rows_is_refused(tmp_path, content):
    with pytest.raises(SourceError, match="save an array of records"):
        read_rows(tmp_path, content, "t.json")


def test_single_json_record_may_have_nested_values(tmp_path):
    content = '{"text": "a b", "label": "spam", "to": [{"name": "x"}], "tags": ["y"]}\n'
    assert read_rows(tmp_path, content, "t.jsonl") == [("spam", "a b")]


def test_json_array_on_one_line_may_exceed_the_row_limit(tmp_path):
    padding = " " * 2 * limits.MAX_ROW_CHARACTERS
    assert read_rows(tmp_path, f"[{','.join(JSON_LINES)}{padding}]", "t.json") == ROWS
