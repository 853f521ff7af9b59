"""Read Excel workbooks, with the merged cells and escapes that openpyxl leaves unresolved."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import IO, Any

from ..errors import SourceError
from .base import Table, import_optional, translate_read_errors
from .limits import MAX_SHEET_ROWS, DecompressionBudget, LimitError

_RELATIONSHIPS_PART = "_rels/.rels"
_STRICT_NAMESPACE = b"purl.oclc.org/ooxml"
# A UTF-16 code unit. A literal `_xHHHH_` is saved with its first underscore as `_x005F_`.
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")
_MERGED_RANGE = re.compile(rb"<(?:\w+:)?mergeCell\s+ref=[\"']([A-Z]{1,3})(\d+):[A-Z]+(\d+)[\"']")
_CHUNK_BYTES, _CHUNK_OVERLAP_BYTES = 1 << 20, 200


def escape_cell_text(text: str) -> str:
    """Return `text` escaped so that no part of it is read as an `_xHHHH_` escape."""
    return re.sub(f"(?={_ESCAPE.pattern})_", "_x005F_", text)


def _unescape_cell(value: object) -> object:
    if not (isinstance(value, str) and "_x" in value):
        return value
    code_units = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value)
    return code_units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _read_shared_strings(reader: Any) -> None:
    """Replace `reader.read_strings`, which deletes `x005F_` and so makes escapes ambiguous."""
    openpyxl = import_optional("openpyxl", "excel")
    if (part := reader.package.find(openpyxl.xml.constants.SHARED_STRINGS)) is None:
        return
    with reader.archive.open(part.PartName[1:]) as source:
        for _, node in openpyxl.xml.functions.iterparse(source):
            if node.tag.endswith("}si"):
                reader.shared_strings.append(openpyxl.cell.text.Text.from_tree(node).content)
                node.clear()


def _load_sheets(stream: IO[bytes], name: str) -> Any:
    reader = import_optional("openpyxl.reader.excel", "excel").ExcelReader(
        stream, read_only=True, data_only=True, keep_links=False
    )
    budget = DecompressionBudget(name, stream.seek(0, os.SEEK_END))
    budget.consume(sum(entry.file_size for entry in reader.archive.infolist()))
    has_relationships = _RELATIONSHIPS_PART in reader.valid_files
    if has_relationships and _STRICT_NAMESPACE in reader.archive.read(_RELATIONSHIPS_PART):
        raise SourceError(
            f"{name}: Strict Open XML cannot be read; save it as an ordinary Excel Workbook (.xlsx)"
        )
    reader.read_strings = partial(_read_shared_strings, reader)
    reader.read()
    if not reader.wb.worksheets:
        raise SourceError(f"{name}: the workbook has no worksheet")
    return reader.wb.worksheets


def _rank_sheet(sheet: Any) -> tuple[bool, bool, int]:
    """Return a sort key that prefers a visible sheet, then several columns, then more cells."""
    cell_counts = [sum(cell is not None for cell in row) for row in islice(sheet.values, 40)]
    has_columns = sum(count > 1 for count in cell_counts) > 1
    return sheet.sheet_state == "visible", has_columns, 0 if has_columns else sum(cell_counts)


class ExcelTable(Table):
    """The first sheet of a workbook that holds a table.

    A formula gives its last saved value. A merged range gives its value in its first column, to
    each of its rows that is not otherwise blank.
    """

    def __init__(self, stream: IO[bytes], name: str) -> None:
        super().__init__(name)
        with translate_read_errors(name, "Excel"), warnings.catch_warnings(action="ignore"):
            sheets = _load_sheets(stream, name)
            for sheet in sheets:
                # Some programs record wrong dimensions, which would truncate the table.
                sheet.reset_dimensions()
            self._sheet = max(sheets, key=_rank_sheet)
            self.sheet_note = f" of sheet {self._sheet.title!r}" if len(sheets) > 1 else ""

    def read_values(self) -> Iterator[tuple[int, Sequence[object]]]:
        # By column index, the last row number and the value of the latest merged range.
        merged_cells: dict[int, tuple[int, object]] = {}
        with translate_read_errors(self.name, "Excel"):
            for number, row in enumerate(self._sheet.values, 1):
                if number > MAX_SHEET_ROWS:
                    raise LimitError(f"{self.name}: past the limit of {MAX_SHEET_ROWS:,} rows")
                # A row that has formatting but no values is blank.
                if all(cell is None for cell in row):
                    yield number, ()
                    continue
                cells = list(map(_unescape_cell, row))
                for index, last_number in self._merged_ranges.get(number, {}).items():
                    if index < len(cells):
                        merged_cells[index] = last_number, cells[index]
                for index, (last_number, value) in merged_cells.items():
                    if number <= last_number:
                        cells += [None] * (index + 1 - len(cells))
                        cells[index] = value
                yield number, cells

    @cached_property
    def _merged_ranges(self) -> dict[int, dict[int, int]]:
        """The last row number of each merged range, by its first row number and column index."""
        to_column_number = import_optional("openpyxl.utils", "excel").column_index_from_string
        ranges: dict[int, dict[int, int]] = defaultdict(dict)
        # They follow the cells in the XML, and a read-only sheet does not report them.
        with self._sheet._get_source() as source:
            xml = b""
            while chunk := source.read(_CHUNK_BYTES):
                xml = xml[-_CHUNK_OVERLAP_BYTES:] + chunk
                for column, first, last in _MERGED_RANGE.findall(xml) if b"merge" in xml else ():
                    ranges[int(first)][to_column_number(column.decode()) - 1] = int(last)
        return ranges
