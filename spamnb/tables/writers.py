"""Write a table as CSV, TSV, JSON, JSON Lines, Parquet or Excel."""

import csv
import io
import json
import math
import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import IO, Any, NamedTuple, TypeAlias

from ..errors import SourceError, UsageError
from ..fileio import PathName, open_atomic
from ..parallel.batching import batch_by_count
from .base import format_cell, import_optional
from .excel import escape_cell_text
from .limits import MAX_SHEET_ROWS

Row: TypeAlias = Sequence[object]

_FORMULA = re.compile(r"(?![-+]?[\d.]+$)(?:[\t\r]|\s*[-+=@＝＋－＠])")
_INVALID_XML_CHARACTER = re.compile("[\0-\x08\v\f\x0e-\x1f\ufffe\uffff]")
_MAX_EXCEL_CELL_LENGTH = 32_767
# Excel keeps 15 significant digits, so a larger number is written as text.
_MAX_EXCEL_NUMBER = 1e15
_PARQUET_GROUP_ROWS = 1 << 15
_UNSUPPORTED_SUFFIXES = (".xls", ".xlsm", ".ods", ".gz", ".bz2", ".xz", ".zst", ".zip")
# The module that a suffix needs, and the extra that installs it.
_REQUIRED_EXTRAS = {".parquet": ("pyarrow.parquet", "parquet"), ".xlsx": ("openpyxl", "excel")}


def escape_formula(value: object) -> str:
    """Return `value` as CSV text, with a leading `'` if a spreadsheet would evaluate it."""
    text = format_cell(value)
    return f"'{text}" if isinstance(value, (str, bytes)) and _FORMULA.match(text) else text


def _escape_text_cells(row: Row) -> Row:
    return [escape_formula(cell) if isinstance(cell, (str, bytes)) else cell for cell in row]


class OutputTable(NamedTuple):
    """A table to write. Each format consumes either `data_rows` or `sheet_rows`.

    column_names, data_rows: the contents of a JSON or Parquet file.
    sheet_rows: the contents of a CSV, TSV or Excel file, with the header and any rows above it.
    delimiter, encoding: those of a CSV file. A TSV file uses only `encoding`.
    format_csv_row: converts a row to cells for `csv.writer`, and escapes formulas.
    parquet_types: the pyarrow type of each column, or its name. None infers them from the values.
    """

    column_names: Sequence[str]
    data_rows: Iterable[Row]
    sheet_rows: Iterable[Row]
    delimiter: str = ","
    encoding: str = "utf-8"
    format_csv_row: Callable[[Row], Row] = _escape_text_cells
    parquet_types: Sequence[Any] | None = None


def _write_delimited(file: IO[bytes], table: OutputTable, delimiter: str | None = None) -> None:
    text = io.TextIOWrapper(file, table.encoding, "replace", newline="")
    try:
        writer = csv.writer(text, delimiter=delimiter or table.delimiter)
        writer.writerows(map(table.format_csv_row, table.sheet_rows))
    finally:
        text.detach()


def _to_json_value(cell: object) -> object:
    """Replace NaN and infinity, which JSON cannot represent, with None."""
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell


def _write_json(file: IO[bytes], table: OutputTable, as_array: bool) -> None:
    encode = json.JSONEncoder(default=format_cell).encode
    file.write(b"[" if as_array else b"")
    for index, row in enumerate(table.data_rows):
        record = dict(zip(table.column_names, map(_to_json_value, row), strict=True))
        line = encode(record).encode()
        file.write((b",\n" if index else b"\n") + line if as_array else line + b"\n")
    file.write(b"\n]\n" if as_array else b"")


def _infer_parquet_type(cells: Iterable[object]) -> str:
    types = {type(cell) for cell in cells if cell is not None}
    if types == {bool}:
        return "bool"
    if types == {int}:
        return "int64"
    is_numeric = types and all(kind is int or issubclass(kind, float) for kind in types)
    return "float64" if is_numeric else "string"


def _write_parquet(file: IO[bytes], table: OutputTable) -> None:
    pyarrow = import_optional("pyarrow", "parquet")
    parquet = import_optional("pyarrow.parquet", "parquet")

    def to_array(field: Any, cells: Sequence[object]) -> Any:
        if field.type == pyarrow.string():
            cells = [None if cell is None else format_cell(cell) for cell in cells]
        try:
            if table.parquet_types:
                return pyarrow.array(cells, field.type)
            # Unlike a direct conversion, a cast refuses to truncate a float to an integer.
            return pyarrow.array(cells).cast(field.type)
        except (pyarrow.ArrowException, OverflowError):
            raise UsageError(
                f"column {field.name!r} has a value that is not {field.type}; write a CSV"
            ) from None

    groups = batch_by_count(table.data_rows, _PARQUET_GROUP_ROWS)
    first_group = next(groups, [])
    types = table.parquet_types or [
        _infer_parquet_type(row[index] for row in first_group)
        for index in range(len(table.column_names))
    ]
    schema = pyarrow.schema(zip(table.column_names, types, strict=True))
    with parquet.ParquetWriter(file, schema) as writer:
        for group in filter(None, chain([first_group], groups)):
            columns = zip(schema, zip(*group, strict=True), strict=True)
            arrays = [to_array(field, cells) for field, cells in columns]
            writer.write_table(pyarrow.table(arrays, schema=schema))


def _write_excel(file: IO[bytes], table: OutputTable) -> None:
    openpyxl = import_optional("openpyxl", "excel")
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()

    def to_cell(value: object, row_number: int) -> Any:
        is_naive_time = hasattr(value, "isoformat") and not getattr(value, "tzinfo", None)
        is_number = isinstance(value, (int, float)) and abs(value) < _MAX_EXCEL_NUMBER
        if value is None or is_naive_time or is_number:
            return value
        text = escape_cell_text(_INVALID_XML_CHARACTER.sub("\ufffd", format_cell(value)))
        if len(text) > _MAX_EXCEL_CELL_LENGTH:
            raise UsageError(
                f"row {row_number} has a cell that is too long for Excel "
                f"(over {_MAX_EXCEL_CELL_LENGTH:,} characters); write a CSV"
            )
        cell = openpyxl.cell.WriteOnlyCell(sheet, text)
        # Otherwise openpyxl stores text that starts with `=` as a formula.
        cell.data_type = "s"
        return cell

    try:
        for row_number, row in enumerate(table.sheet_rows, 1):
            if row_number > MAX_SHEET_ROWS:
                raise UsageError(
                    f"the table has too many rows for Excel (over {MAX_SHEET_ROWS:,}); write a CSV"
                )
            sheet.append([to_cell(value, row_number) for value in row])
    finally:
        # Saving is what closes and deletes openpyxl's temporary file.
        workbook.save(file)


_WRITERS: dict[str, Callable[[IO[bytes], OutputTable], None]] = {
    ".tsv": partial(_write_delimited, delimiter="\t"),
    ".tab": partial(_write_delimited, delimiter="\t"),
    ".jsonl": partial(_write_json, as_array=False),
    ".ndjson": partial(_write_json, as_array=False),
    ".json": partial(_write_json, as_array=True),
    ".parquet": _write_parquet,
    ".xlsx": _write_excel,
}


def get_table_writer(path: PathName) -> Callable[[IO[bytes], OutputTable], None]:
    """Return the function that writes the format named by the suffix of `path`, by default CSV.

    Raises `UsageError` if the format is unsupported, or needs an extra that is not installed.
    """
    suffix = os.path.splitext(path)[1].lower()
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise UsageError(
            f"{path}: cannot write {suffix} files; use .csv, .tsv, .jsonl, .json, .parquet or .xlsx"
        )
    if suffix in _REQUIRED_EXTRAS:
        try:
            import_optional(*_REQUIRED_EXTRAS[suffix])
        except SourceError as error:
            raise UsageError(f"{path}: {error}") from None
    return _WRITERS.get(suffix, _write_delimited)


def check_table_path(path: PathName) -> None:
    """Raise `UsageError` if `write_table` cannot write the format named by the suffix of `path`."""
    get_table_writer(path)


def write_table(path: PathName, column_names: Sequence[str], rows: Iterable[Row]) -> None:
    """Stream `rows` to `path`, atomically, in the format named by its suffix (by default CSV).

    column_names: a distinct name for each column.
    rows: cells of type int, float, bool, str or None. JSON, Parquet and Excel keep these types; a
        Parquet column gets the type of its values in the first row group. No text is written so
        that a spreadsheet would evaluate it.
    """
    write = get_table_writer(path)
    with open_atomic(path) as file:
        write(file, OutputTable(column_names, rows, chain([column_names], rows)))
