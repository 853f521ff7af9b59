import json
import math
import os
import sys

import openpyxl
import pyarrow.parquet
import pytest

from spamnb.errors import UsageError
from spamnb.tables import writers
from spamnb.tables.writers import check_table_path, write_table

COLUMN_NAMES = ["row", "score", "is_correct", "label"]
ROWS = [[0, -1.5, True, "=x"], [1, 2.25, False, "007"], [2, None, True, 'café, "au" lait']]


def read_records(records):
    return [list(records[0]), *(list(record.values()) for record in records)]


READERS = {
    "json": lambda path: read_records(json.loads(path.read_bytes())),
    "jsonl": lambda path: read_records(list(map(json.loads, path.read_bytes().splitlines()))),
    "parquet": lambda path: read_records(pyarrow.parquet.read_table(path).to_pylist()),
    "xlsx": lambda path: list(map(list, openpyxl.load_workbook(path).active.values)),
}


@pytest.mark.parametrize("suffix", READERS)
def test_typed_formats_keep_values_and_types(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(writers, "_PARQUET_GROUP_ROWS", 2)
    write_table(path := tmp_path / f"t.{suffix}", COLUMN_NAMES, iter(ROWS))
    assert repr(READERS[suffix](path)) == repr([COLUMN_NAMES, *ROWS])


@pytest.mark.parametrize("name", ["t.csv", "t.txt", "t"])
def test_csv_is_the_default_and_escapes_formulas(tmp_path, name):
    write_table(tmp_path / name, COLUMN_NAMES, [*ROWS, [3, math.inf, False, "\udcff"]])
    assert (tmp_path / name).read_bytes().decode() == (
        "row,score,is_correct,label\r\n0,-1.5,True,'=x\r\n1,2.25,False,007\r\n"
        '2,,True,"café, ""au"" lait"\r\n3,inf,False,?\r\n'
    )


def test_tsv_is_separated_by_tabs(tmp_path):
    write_table(tmp_path / "t.TSV", COLUMN_NAMES, ROWS[:1])
    assert (tmp_path / "t.TSV").read_text().splitlines()[1] == "0\t-1.5\tTrue\t'=x"


def test_excel_stores_a_formula_as_text(tmp_path):
    write_table(tmp_path / "t.xlsx", ["label"], [["=x"]])
    assert openpyxl.load_workbook(tmp_path / "t.xlsx").active["A2"].data_type == "s"


def test_json_has_null_for_non_finite_numbers(tmp_path):
    write_table(tmp_path / "t.jsonl", ["a", "b"], [[math.nan, math.inf]])
    assert (tmp_path / "t.jsonl").read_text() == '{"a": null, "b": null}\n'


def test_parquet_without_rows_keeps_its_columns(tmp_path):
    write_table(tmp_path / "t.parquet", COLUMN_NAMES, [])
    assert pyarrow.parquet.read_table(tmp_path / "t.parquet").column_names == COLUMN_NAMES


def test_parquet_refuses_to_truncate_a_later_value(tmp_path, monkeypatch):
    monkeypatch.setattr(writers, "_PARQUET_GROUP_ROWS", 1)
    with pytest.raises(UsageError, match="column 'a' has a value that is not int64"):
        write_table(tmp_path / "t.parquet", ["a"], [[1], [1.5]])


@pytest.mark.parametrize("suffix", ["csv", *READERS])
def test_failure_leaves_the_old_file(tmp_path, suffix):
    def generate_rows():
        yield ROWS[0]
        raise RuntimeError

    (path := tmp_path / f"t.{suffix}").write_text("old")
    with pytest.raises(RuntimeError):
        write_table(path, COLUMN_NAMES, generate_rows())
    assert (os.listdir(tmp_path), path.read_text()) == ([path.name], "old")


@pytest.mark.parametrize("name", ["t.xls", "t.csv.gz"])
def test_unsupported_suffix_is_refused(name):
    with pytest.raises(UsageError, match=f"{name}: cannot write"):
        check_table_path(name)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("t.parquet", "pyarrow.parquet", "parquet"), ("t.xlsx", "openpyxl", "excel")],
)
def test_missing_extra_is_named(monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UsageError, match=rf"spamnb\[{extra}\]"):
        check_table_path(name)
