"""The interface that every table format implements: rows of values, and blocks of text cells."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from itertools import accumulate, chain, pairwise
from typing import Any, TypeAlias

from ..errors import SourceError
from ..mail.charsets import decode_text
from ..parallel.batching import DOCUMENT_OVERHEAD_BYTES, batch_by_size
from .limits import MAX_COLUMNS, LimitError

# A row's number, and its cells as text.
NumberedRow: TypeAlias = tuple[int, list[str]]

_CELL_PADDING = " \t\r\n\0\xa0\u3000"
_CELL_OVERHEAD_BYTES = 8
# A sample ends at this size, once it has the minimum number of rows.
_MAX_SAMPLE_CHARACTERS = 1 << 20
_MIN_SAMPLE_ROWS = 51


@dataclass(frozen=True)
class RowBlock:
    """Consecutive rows of text cells. A blank line is a row with no cells.

    The cells share one list, because a list for each row keeps the garbage collector busy.

    row_numbers: the line that each row starts on or, in a format without lines, its position.
    cells, offsets: row `i` is `cells[offsets[i]:offsets[i + 1]]`.
    width: the length of the longest row.
    """

    row_numbers: Sequence[int]
    cells: list[str]
    offsets: Sequence[int]
    width: int

    @classmethod
    def from_rows(cls, row_numbers: Sequence[int], rows: Sequence[list[str]]) -> "RowBlock":
        """Build a block from `rows`, which may differ in length."""
        lengths = list(map(len, rows))
        cells = list(chain.from_iterable(rows))
        return cls(row_numbers, cells, [0, *accumulate(lengths)], max(lengths, default=0))

    def get_column(self, index: int) -> list[str]:
        """Return cell `index` of each row, or an empty string where a row is too short."""
        if index < self.width and len(self.cells) == self.width * len(self.row_numbers):
            return self.cells[index :: self.width]
        return [
            self.cells[start + index] if start + index < end else ""
            for start, end in pairwise(self.offsets)
        ]

    def iterate_rows(self) -> Iterator[list[str]]:
        """Yield the cells of each row."""
        return (self.cells[start:end] for start, end in pairwise(self.offsets))


class Table(ABC):
    """A table that can be read repeatedly, by one iterator at a time.

    name: the file's name, for row names and messages.
    has_named_columns: the format names its columns, and the names are row 0.
    delimiter: the cell separator of a delimited file; otherwise empty.
    sheet_note: a phrase that names the sheet that is read, if there are several; otherwise empty.
    """

    has_named_columns = False
    delimiter = ""
    sheet_note = ""

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def read_values(self) -> Iterator[tuple[int, Sequence[object]]]:
        """Yield each row's number and its cells, in the types that the file gives them."""

    def read_blocks(self) -> Iterator[RowBlock]:
        """Yield every row as text, in blocks of about one batch."""
        for batch in batch_by_size(self._format_rows(), _estimate_row_size):
            yield RowBlock.from_rows([number for number, _ in batch], [row for _, row in batch])

    def read_nonempty_rows(self) -> Iterator[NumberedRow]:
        """Yield the rows that have any text, with white space stripped from each cell."""
        for block in self.read_blocks():
            for number, row in zip(block.row_numbers, block.iterate_rows(), strict=True):
                if any(cells := [cell.strip(_CELL_PADDING) for cell in row]):
                    yield number, cells

    def read_sample(self, max_row_count: int) -> tuple[list[NumberedRow], bool]:
        """Return the first non-empty rows, fewer if they are long, and whether that is all."""
        sample: list[NumberedRow] = []
        size = 0
        for number, cells in self.read_nonempty_rows():
            is_large = size > _MAX_SAMPLE_CHARACTERS and len(sample) >= _MIN_SAMPLE_ROWS
            if is_large or len(sample) == max_row_count:
                return sample, False
            sample.append((number, cells))
            size += sum(map(len, cells)) + len(cells)
        return sample, True

    def _format_rows(self) -> Iterator[NumberedRow]:
        for number, values in self.read_values():
            self._check_width(len(values), number)
            yield number, list(map(format_cell, values))

    def _check_width(self, width: int, row_number: int) -> None:
        if width > MAX_COLUMNS:
            raise LimitError(f"{self.name}:{row_number}: past the limit of {MAX_COLUMNS:,} columns")


def _estimate_row_size(row: NumberedRow) -> int:
    cells = row[1]
    return sum(map(len, cells)) + _CELL_OVERHEAD_BYTES * len(cells) + DOCUMENT_OVERHEAD_BYTES


def format_cell(value: object) -> str:
    """Return a cell `value` of any type as valid Unicode. None and NaN give an empty string."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bytes):
        return decode_text(value)
    return json.dumps(value, default=str) if isinstance(value, (bool, list, dict)) else str(value)


def import_optional(module_name: str, extra: str) -> Any:
    """Import `module_name`, or raise a `SourceError` that names the `extra` which installs it."""
    try:
        return import_module(module_name)
    except ImportError:
        raise SourceError(
            f"{extra.title()} needs an extra: pip install 'spamnb[{extra}]'"
        ) from None


@contextmanager
def translate_read_errors(name: str, format_name: str) -> Iterator[None]:
    """Raise `SourceError` for any exception: the libraries raise many types for a corrupt file."""
    try:
        yield
    except SourceError:
        raise
    except Exception as error:
        raise SourceError(f"{name}: cannot be read as {format_name} ({error})") from error
