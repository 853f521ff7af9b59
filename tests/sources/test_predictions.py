import os
from types import SimpleNamespace

import openpyxl
import pandas
import pytest

from spamnb.errors import SourceError, UsageError
from spamnb.sources.feature_rows import read_feature_rows
from spamnb.sources.options import ReadOptions
from spamnb.sources.predictions import write_predictions
from spamnb.sources.reader import Sources
from tests.support import write_files

OPTIONS = ReadOptions(for_classification=True)


def build_predictions(rows, label="ham"):
    return (SimpleNamespace(source=row.source, label=label, probability=0.25) for row in rows)


def write_output(table, output, label="ham"):
    write_predictions(table, output, build_predictions(Sources(table, OPTIONS), label), OPTIONS)
    return output


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            'Export\n\nid;text\n007;"two\nlines"\n8;\n\n;\n9; =as typed \n',
            'Export\n\nid;text;predicted;probability\n007;"two\nlines";ham;0.25\n8;;ham;0.25\n\n'
            ";;ham;0.25\n9; =as typed ;ham;0.25\n",
        ),
        ("text\nhi\n\nbye\n", "text,predicted,probability\nhi,ham,0.25\n,ham,0.25\nbye,ham,0.25\n"),
        ("spam,win now\nham,see you\n", "spam,win now,ham,0.25\nham,see you,ham,0.25\n"),
        ("text,predicted\nhi,x\n", "text,predicted,predicted_2,probability_2\nhi,x,ham,0.25\n"),
        (
            "text,p,q\nhi,1\nyo,0,1\n",
            "text,p,q,predicted,probability\nhi,1,,ham,0.25\nyo,0,1,ham,0.25\n",
        ),
    ],
)
def test_every_row_and_column_is_kept(tmp_path, content, expected):
    table = write_files(tmp_path, {"t.csv": content}) / "t.csv"
    assert write_output(table, tmp_path / "out.csv").read_text() == expected


FORMATS = {
    "csv": (lambda frame, path: frame.to_csv(path, index=False), pandas.read_csv),
    "xlsx": (
        lambda frame, path: frame.to_excel(path, index=False),
        lambda path: pandas.read_excel(path, engine="openpyxl"),
    ),
    "parquet": (pandas.DataFrame.to_parquet, pandas.read_parquet),
    "json": (lambda frame, path: frame.to_json(path, orient="records"), pandas.read_json),
    "jsonl": (
        lambda frame, path: frame.to_json(path, orient="records", lines=True),
        lambda path: pandas.read_json(path, lines=True),
    ),
}


@pytest.mark.parametrize("output", FORMATS)
@pytest.mark.parametrize("source", FORMATS)
def test_any_format_converts_to_any_other(tmp_path, source, output):
    frame = pandas.DataFrame({"Id": [3, 4, 5], "Text": ["café au lait", None, "see you"]})
    FORMATS[source][0](frame, tmp_path / f"t.{source}")
    actual = FORMATS[output][1](write_output(tmp_path / f"t.{source}", tmp_path / f"out.{output}"))
    expected = frame.assign(predicted="ham", probability=0.25)
    assert actual.to_csv() == expected.to_csv()
    assert source != output or actual["Id"].tolist() == [3, 4, 5]


@pytest.mark.parametrize(("label", "cell"), [("=x", "'=x"), ("@x", "'@x"), ("-1", "-1")])
def test_label_is_never_written_as_a_formula(tmp_path, label, cell):
    table = write_files(tmp_path, {"t.csv": "id,text\n1,=SUM(A1) here\n"}) / "t.csv"
    assert write_output(table, tmp_path / "o.csv", label).read_text().endswith(f",{cell},0.25\n")
    sheet = openpyxl.load_workbook(write_output(table, tmp_path / "o.xlsx", label)).active
    assert [(c.value, c.data_type) for c in sheet[2][1:3]] == [("=SUM(A1) here", "s"), (label, "s")]


def test_feature_table_gets_predictions(tmp_path):
    table = write_files(tmp_path, {"t.tsv": "width\tcolour\n1,5\tred\n"}) / "t.tsv"
    actual = build_predictions(read_feature_rows(table, OPTIONS, ["width", "colour"]), "a")
    assert write_predictions(table, tmp_path / "o.tsv", actual) == 1
    assert (tmp_path / "o.tsv").read_text().splitlines()[1] == "1,5\tred\ta\t0.25"


def test_failure_leaves_the_source_and_output_unchanged(tmp_path):
    table = write_files(tmp_path, {"t.csv": "text\nhello\n", "old.csv": "old"}) / "t.csv"
    with pytest.raises(UsageError, match="is a source"):
        write_output(table, table)
    with pytest.raises(SourceError, match="not a row of a table"):
        write_predictions(
            table, tmp_path / "old.csv", build_predictions([SimpleNamespace(source="x")])
        )
    assert (tmp_path / "old.csv").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["old.csv", "t.csv"]
