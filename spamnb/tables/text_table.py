"""Tables with one document in each row."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import compress

from ..labels.names import is_missing_cell
from .base import RowBlock, Table
from .cells import extract_texts
from .layout import TableLayout, normalize_column_name
from .schema import TableSchema


class TextTable:
    """The data rows of `table`, which has this `layout`, read by the resolved `schema`."""

    def __init__(self, table: Table, layout: TableLayout, schema: TableSchema) -> None:
        self._table, self.layout, self.schema = table, layout, schema
        self.width = layout.width
        self._indices = {column: layout.find_column(column) for column in schema.list_columns()}
        self.label_name = layout.get_column_name(schema.label_column) if schema.label_column else ""

    def read_blocks(self) -> Iterator[RowBlock]:
        """Yield the data rows."""
        for block in self._table.read_blocks():
            if start := bisect_left(block.row_numbers, self.layout.first_data_row_number):
                rows = list(block.iterate_rows())
                block = RowBlock.from_rows(block.row_numbers[start:], rows[start:])
            if block.width > self.width and self._table.delimiter:
                rows = list(map(self.merge_overflow_cells, block.iterate_rows()))
                block = RowBlock.from_rows(block.row_numbers, rows)
            yield self._drop_repeated_headers(block)

    def _drop_repeated_headers(self, block: RowBlock) -> RowBlock:
        """Concatenated tables repeat their header."""
        names, cells = self.layout.column_names, self.get_label_cells(block)
        suspects = {cell for cell in set(cells) if normalize_column_name(cell) == self.label_name}
        if not (suspects and self.label_name):
            return block
        texts = self.get_cells(block, self.schema.text_columns[-1])
        mask = [
            cell not in suspects or normalize_column_name(text) not in names
            for cell, text in zip(cells, texts, strict=True)
        ]
        rows = list(compress(block.iterate_rows(), mask))
        return RowBlock.from_rows(list(compress(block.row_numbers, mask)), rows)

    def merge_overflow_cells(self, row: list[str]) -> list[str]:
        """Return `row` with a text that was split at unquoted delimiters joined into one cell."""
        end = len(row)
        while end > self.width and not row[end - 1].strip():
            end -= 1
        start, overflow_count = self._indices[self.schema.text_columns[-1]], end - self.width
        if overflow_count <= 0 or not (start == self.width - 1 or self.width == 2):
            return row
        stop = start + overflow_count + 1
        text = f"{self._table.delimiter} ".join(map(str.strip, row[start:stop]))
        return [*row[:start], text, *row[stop:]]

    def get_cells(self, block: RowBlock, column: str | None) -> list[str]:
        """Return each row's cell in a `column` of the schema. For None, all are empty."""
        return block.get_column(self._indices[column]) if column else [""] * len(block.row_numbers)

    def get_documents(self, block: RowBlock) -> list[str]:
        """Return the text of each row of `block`, below a `Subject:` line if it has a subject."""
        columns = [extract_texts(self.get_cells(block, c)) for c in self.schema.text_columns]
        texts = columns[0]
        if len(columns) > 1:
            texts = ["\n\n".join(filter(None, cells)) for cells in zip(*columns, strict=True)]
        if not self.schema.subject_column:
            return texts
        subjects = (" ".join(c.split()) for c in self.get_cells(block, self.schema.subject_column))
        return [
            f"Subject: {subject}\n\n{text}" if subject else text
            for subject, text in zip(subjects, texts, strict=True)
        ]

    def get_label_cells(self, block: RowBlock) -> list[str]:
        """Return the label cell of each row of `block`."""
        return self.get_cells(block, self.schema.label_column)

    def count_labels(self) -> Counter[str]:
        """Read the whole table, and return the number of rows with each label cell."""
        counts: Counter[str] = Counter()
        for block in self.read_blocks():
            counts.update(self.get_label_cells(block))
        for cell in [*filter(is_missing_cell, counts)]:
            del counts[cell]
        return counts

    def find_label(self, cell: str) -> int:
        """Return the number of the first row with this label `cell`."""
        return next(
            block.row_numbers[cells.index(cell)]
            for block in self.read_blocks()
            if cell in (cells := self.get_label_cells(block))
        )
