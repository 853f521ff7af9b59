"""Write a copy of a source table, with the prediction for each row."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from ..errors import SourceError, UsageError
from ..fileio import PathName, open_atomic
from ..tables.base import Table, format_cell
from ..tables.delimited import DelimitedTable
from ..tables.formats import ParquetTable, open_table
from ..tables.layout import TableLayout, normalize_column_name
from ..tables.writers import OutputTable, Row, escape_formula, get_table_writer
from .options import ReadOptions
from .paths import open_source


class Prediction(Protocol):
    """The result for one row, such as a `Verdict`. `source` is `PATH:ROW_NUMBER`."""

    @property
    def source(self) -> str: ...
    @property
    def label(self) -> object: ...
    @property
    def probability(self) -> float: ...
    def get_top_classes(self, count: int) -> Sequence[tuple[object, float]]: ...


def write_predictions(
    table_path: PathName,
    output_path: PathName,
    predictions: Iterable[Prediction],
    options: ReadOptions | None = None,
    protected_paths: Iterable[PathName] = (),
    top_count: int = 0,
) -> int:
    """Copy a table, adding the columns `predicted` and `probability`; return the prediction count.

    table_path: a regular file, because it is read again while `predictions` is consumed.
    output_path: written atomically, in the format named by its suffix (by default CSV).
    predictions: in row order. A row without one gets empty cells.
    options: the options that the table was read with.
    protected_paths: other files that `output_path` may not overwrite, such as the model.
    top_count: also add `top1_label`, `top1_probability` and so on, for this many classes.
    """
    options = options or ReadOptions()
    if not os.path.isfile(table_path):
        raise UsageError("--output needs one table that is a regular file; save it first")
    write = get_table_writer(output_path)
    with (
        open_source(table_path) as stream,
        open_atomic(output_path, sources=[table_path, *protected_paths]) as file,
    ):
        table = open_table(stream, os.fspath(table_path), options.encoding, options.delimiter)
        layout = TableLayout.from_table(table, options.requested_schema, options.stored_schema)
        annotator = _TableAnnotator(table, layout, predictions, top_count)
        write(file, annotator.build_output_table())
    return annotator.prediction_count


class _AnnotatedRow(NamedTuple):
    number: int
    cells: Row
    added_cells: Row = ()

    @property
    def is_blank(self) -> bool:
        return not (self.cells or self.added_cells)


class _TableAnnotator:
    """Joins the rows of a table with their predictions."""

    def __init__(
        self, table: Table, layout: TableLayout, predictions: Iterable[Prediction], top_count: int
    ) -> None:
        self._table, self._layout, self._predictions = table, layout, iter(predictions)
        # The added columns go to the right of the widest row.
        self._width = max((block.width for block in table.read_blocks()), default=0)
        self._top_count = top_count
        self._added_names = _choose_added_names(layout.column_names, top_count)
        self.prediction_count = 0

    def build_output_table(self) -> OutputTable:
        table = self._table
        types = table.schema.types if isinstance(table, ParquetTable) else ["string"] * self._width
        encoding = table.encoding.lower() if isinstance(table, DelimitedTable) else "utf-8"
        return OutputTable(
            column_names=[*self._read_distinct_names(), *self._added_names],
            data_rows=self._generate_data_rows(),
            sheet_rows=self._generate_sheet_rows(),
            delimiter=table.delimiter.replace("\t", "") or ",",
            # Without a byte order mark, Excel would assume the legacy encoding that it saved.
            encoding="utf-8" if encoding in ("utf-8", "ascii") else "utf-8-sig",
            format_csv_row=self._format_csv_row,
            parquet_types=[*types, *["string", "float64"] * (1 + self._top_count)],
        )

    def _read_distinct_names(self) -> list[str]:
        """Return the header's cells, with the column number added to an empty or repeated one."""
        header: Row = ()
        if (header_number := self._layout.header_row_number) is not None:
            rows = self._table.read_values()
            header = next(cells for number, cells in rows if number == header_number)
        names: dict[str, None] = {}
        for number, name in enumerate(map(format_cell, self._pad_cells(header)), 1):
            names[name if name and name not in names else f"{name}_{number}"] = None
        return list(names)

    def _generate_data_rows(self) -> Iterator[Row]:
        for row in self._join_predictions():
            if row.number >= self._layout.first_data_row_number and not row.is_blank:
                yield self._append_cells(row)

    def _generate_sheet_rows(self) -> Iterator[Row]:
        for row in self._join_predictions():
            if row.number == self._layout.header_row_number:
                yield [*self._pad_cells(row.cells), *self._added_names]
            elif row.number < self._layout.first_data_row_number or row.is_blank:
                yield row.cells
            else:
                yield self._append_cells(row)

    def _join_predictions(self) -> Iterator[_AnnotatedRow]:
        prediction = next(self._predictions, None)
        for number, cells in self._table.read_values():
            if prediction is None or prediction.source != f"{self._table.name}:{number}":
                yield _AnnotatedRow(number, cells)
                continue
            yield _AnnotatedRow(number, cells, self._build_added_cells(prediction))
            self.prediction_count += 1
            prediction = next(self._predictions, None)
        if prediction is not None:
            raise SourceError(
                f"{prediction.source} is not a row of a table; --output needs an uncompressed table"
            )

    def _build_added_cells(self, prediction: Prediction) -> Row:
        pairs = [(prediction.label, prediction.probability)]
        if self._top_count:
            pairs += prediction.get_top_classes(self._top_count)
        return [cell for label, probability in pairs for cell in (str(label), float(probability))]

    def _append_cells(self, row: _AnnotatedRow) -> Row:
        padding = [None] * (len(self._added_names) - len(row.added_cells))
        return [*self._pad_cells(row.cells), *row.added_cells, *padding]

    def _pad_cells(self, cells: Row) -> Row:
        return [*cells, *[None] * (self._width - len(cells))]

    def _format_csv_row(self, row: Row) -> Row:
        """Escape formulas, except in the cells that came from a delimited file."""
        verbatim_count = self._width if self._table.delimiter else 0
        return [*row[:verbatim_count], *map(escape_formula, row[verbatim_count:])]


def _choose_added_names(existing_names: Sequence[str], top_count: int) -> list[str]:
    """Return the added columns, with a numeric suffix if the table already has such columns."""
    plain_names = ["predicted", "probability"]
    for rank in range(1, top_count + 1):
        plain_names += [f"top{rank}_label", f"top{rank}_probability"]
    names, number = plain_names, 1
    while any(normalize_column_name(name) in existing_names for name in names):
        number += 1
        names = [f"{name}_{number}" for name in plain_names]
    return names
