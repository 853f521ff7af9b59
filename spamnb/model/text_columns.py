"""Join the text columns of a pandas, polars or Arrow table into one document for each row."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from ..classifiers.validation import get_column_names
from ..errors import UsageError
from ..labels.encoding import is_missing_value
from ..labels.names import fold_text
from ..mail.charsets import to_text
from ..mail.detection import Document
from ..tables.columns import HEADING_NAMES


def is_table(value: object) -> bool:
    """Return whether `value` has columns, with or without names."""
    return hasattr(type(value), "columns") or getattr(value, "ndim", 1) != 1


def list_column_names(table: Any) -> list[str]:
    """Return the column names of `table`, which must be distinct strings."""
    if (names := get_column_names(table)) is None:
        raise UsageError("expected a list of texts, or a table whose columns have text names")
    name, count = Counter(names.tolist()).most_common(1)[0]
    if count > 1:
        raise UsageError(f"the table has {count} columns named {name!r}")
    return list(names)


def join_text_columns(table: Any, names: Iterable[str]) -> list[Document]:
    """Return each row's cells in the columns `names`: any heading first, then by name."""
    available, names = list_column_names(table), sorted(names, key=_get_column_sort_key)
    if missing := [name for name in names if name not in available]:
        raise UsageError(f"the table lacks the column {missing[0]!r}, which the fit had")
    columns = [_read_text_column(table, name) for name in names]
    if len(columns) == 1:
        return columns[0]
    return ["\n\n".join(map(to_text, filter(None, row))) for row in zip(*columns, strict=True)]


def _get_column_sort_key(name: str) -> tuple[int, str]:
    folded = fold_text(name)
    return (*HEADING_NAMES, folded).index(folded), name


def _read_text_column(table: Any, name: str) -> list[Document]:
    column = table[name]
    cells: list[Any] = column.to_pylist() if hasattr(column, "to_pylist") else column.to_list()
    for row, cell in enumerate(cells):
        if not isinstance(cell, (str, bytes)):
            if not is_missing_value(cell):
                raise UsageError(
                    f"column {name!r} is not text: row {row} (counting from 0) is {cell!r:.60}; "
                    "pass only the text columns"
                )
            cells[row] = ""
    return cells
