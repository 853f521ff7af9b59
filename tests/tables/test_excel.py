import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb import read_sources
from spamnb.errors import SourceError
from spamnb.tables import excel
from spamnb.tables.writers import write_table
from tests.sources.support import build_zip
from tests.support import CASES

EXPORTS = CASES / "exports"


def write_workbook(path, rows, merged_ranges=()):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    for cell_range in merged_ranges:
        workbook.active.merge_cells(cell_range)
    workbook.save(path)
    return path


def write_shared_string(path, text):
    """Write a workbook whose cell A1 is in the shared string table, where Excel saves text."""
    with zipfile.ZipFile(write_workbook(path, [[0]])) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    constants, sheet = openpyxl.xml.constants, "xl/worksheets/sheet1.xml"
    parts[sheet] = parts[sheet].replace('t="n"', 't="s"')
    parts["xl/sharedStrings.xml"] = (
        f'<sst xmlns="{constants.SHEET_MAIN_NS}"><si><t>{text}</t></si></sst>'
    )
    override = (
        f'<Override PartName="/xl/sharedStrings.xml" ContentType="{constants.SHARED_STRINGS}"/>'
    )
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace(
        "</Types>", f"{override}</Types>"
    )
    path.write_bytes(build_zip(parts))
    return path


def read_values(path):
    with open(path, "rb") as stream:
        return [list(row) for _, row in excel.ExcelTable(stream, path.name).read_values()]


@pytest.mark.parametrize("chunk_bytes", [7, 1 << 20])
def test_merged_label_applies_to_each_of_its_rows(monkeypatch, chunk_bytes):
    monkeypatch.setattr(excel, "_CHUNK_BYTES", chunk_bytes)
    labels = [message.label for message in read_sources(EXPORTS / "merged_labels.xlsx")]
    assert labels == ["billing"] * 4 + ["delivery"] * 4 + ["account"] * 4


def test_merged_title_header_and_rows_give_each_message_once(tmp_path):
    rows = [
        ["Ticket export"],
        ["text", "Annotation"],
        [None, "label", "checked"],
        ["win cash", "spam", "today"],
        [],
        ["see you", "ham"],
        ["no label"],
    ]
    path = write_workbook(
        tmp_path / "t.xlsx", rows, ["A1:C1", "A2:A3", "B2:C2", "A4:A5", "B4:B5", "B6:C6"]
    )
    assert [(message.label, message.data) for message in read_sources(path)] == [
        ("spam", "win cash"),
        ("ham", "see you"),
        (None, "no label"),
    ]


def test_escaped_carriage_return_is_a_line_break():
    message, *_ = read_sources(EXPORTS / "escaped_line_breaks.xlsx")
    assert message.data == "My card was charged twice this month\r\nThanks\r\nOwen"


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ("a_x000D__x000a_b_x0009_c", "a\r\nb\tc"),
        ("_x005F_x000D_", "_x000D_"),
        ("_x005F_x005F_ x005F_", "_x005F_ x005F_"),
        ("_xD83D__xDE00_ _xD83D_ a", "😀 \ufffd a"),
        ("max_x12_ _x00GG_", "max_x12_ _x00GG_"),
    ],
)
def test_escapes_are_decoded_once_in_inline_and_shared_strings(tmp_path, stored, expected):
    assert read_values(write_workbook(tmp_path / "inline.xlsx", [[stored]])) == [[expected]]
    assert read_values(write_shared_string(tmp_path / "shared.xlsx", stored)) == [[expected]]


@given(st.lists(st.sampled_from(["_", "x000D", "x005F", "_x0041_"]), min_size=1).map("".join))
def test_unescaping_reverses_escaping(text):
    assert excel._unescape_cell(excel.escape_cell_text(text)) == text


def test_written_text_that_looks_like_an_escape_is_read_back(tmp_path):
    write_table(tmp_path / "t.xlsx", ["text"], [["a_x000D_b"]])
    assert read_values(tmp_path / "t.xlsx") == [["text"], ["a_x000D_b"]]


def test_strict_open_xml_is_named():
    with pytest.raises(SourceError, match=r"Strict Open XML .* save it as an ordinary"):
        list(read_sources(EXPORTS / "iso_workbook.xlsx"))
