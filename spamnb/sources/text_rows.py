"""Read tables of texts as batches, working on whole columns rather than on each row."""

from array import array
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress, islice, repeat, starmap
from typing import IO, NamedTuple, TypeAlias, overload

from ..errors import SourceError
from ..labels.duplicates import RepeatCounter
from ..tables.base import RowBlock
from ..tables.cells import parse_weight
from ..tables.formats import open_table
from ..tables.layout import TableLayout, is_known_column_name
from ..tables.limits import FatalSourceError
from ..tables.schema import ResolvedTable
from ..tables.text_table import TextTable
from .batch import Batch, SkippedInput, resolve_outcome
from .directories import SourceFile
from .folders import LabelContext
from .label_column import ClassNames, LabelColumnReader, resolve_schema
from .options import ReadOptions
from .statistics import BatchStatistics, CountKey

# Returns the repeat number of each text in the next block of a table.
_RepeatFunction: TypeAlias = Callable[[list[str]], list[int]]


@dataclass(frozen=True)
class RowNames(Sequence[str]):
    """The names of a table's rows, such as `t.csv:12`, formatted on demand."""

    table_name: str
    row_numbers: Sequence[int]

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __iter__(self) -> Iterator[str]:
        return (f"{self.table_name}:{number}" for number in self.row_numbers)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> "RowNames": ...
    def __getitem__(self, index: int | slice) -> "str | RowNames":
        if isinstance(index, slice):
            return RowNames(self.table_name, self.row_numbers[index])
        return f"{self.table_name}:{self.row_numbers[index]}"


class TextRowReader:
    """Reads the tables of one run, with the repeat numbers and class names of one joined table.

    labelled_only: skip the rows that have no label, and refuse labels that look like typos.
    """

    def __init__(self, options: ReadOptions, labelled_only: bool) -> None:
        self._options, self._labelled_only = options, labelled_only
        self._label_reader = LabelColumnReader(options, labelled_only)
        self._repeat_counter = RepeatCounter()
        self._repeats_by_table: dict[Hashable, array[int]] = {}

    def read_table(
        self, stream: IO[bytes], file: SourceFile, table_id: Hashable
    ) -> Iterator[Batch | SkippedInput]:
        """Yield the rows of `file`. Without a label column, they get the label of its context.

        stream: the open file, which must be seekable.
        table_id: equal for two paths of one table, whose rows then get the same repeat numbers.
        """
        options, context = self._options, file.get_inner_context()._replace(folder=file.path)
        source = open_table(stream, file.path, options.encoding, options.delimiter)
        layout = TableLayout.from_table(source, options.requested_schema, options.stored_schema)
        if not layout.sample_rows:
            # A lone row without a known column name may be data that was mistaken for a header.
            if layout.column_names and not any(map(is_known_column_name, layout.column_names)):
                yield SkippedInput("only a header", context)
            return
        schema, is_label_guessed = resolve_schema(layout, options, context)
        note = f"{file.path}: read {schema.describe()}{source.sheet_note}"
        resolved = ResolvedTable(file.path, tuple(layout.column_names), schema, note)
        yield Batch.from_messages([], BatchStatistics(tables=[(context.source_index, resolved)]))
        table = TextTable(source, layout, schema)
        converter = _BlockConverter(
            table,
            context,
            self._create_repeat_function(table_id),
            self._labelled_only,
            options.for_classification,
        )
        try:
            blocks = self._label_reader.read_blocks(table, context, is_label_guessed)
            yield from starmap(converter.convert_block, blocks)
        except SourceError as error:
            # Some rows may have been yielded, and part of a table must not be trained on.
            raise FatalSourceError(str(error)) from error

    def _create_repeat_function(self, table_id: Hashable) -> _RepeatFunction:
        if self._options.for_classification:
            return lambda texts: [0] * len(texts)
        if table_id in self._repeats_by_table:
            # The zeros are for rows that were appended since the first read.
            known_repeats = chain(self._repeats_by_table[table_id], repeat(0))
            return lambda texts: list(islice(known_repeats, len(texts)))
        table_repeats = self._repeats_by_table[table_id] = array("I")

        def count_repeats(texts: list[str]) -> list[int]:
            repeats = self._repeat_counter.count_repeats(texts)
            table_repeats.fromlist(repeats)
            return repeats

        return count_repeats


class _Rows(NamedTuple):
    """Some rows of a table, by column. A column that the schema lacks is empty."""

    numbers: Sequence[int]
    texts: list[str]
    label_cells: list[str]
    weights: list[str]
    groups: list[str]
    dates: list[str]

    def select(self, mask: list[bool]) -> "_Rows":
        columns = (list(compress(column, mask)) for column in self[1:])
        return _Rows(array("q", compress(self.numbers, mask)), *columns)


class _BlockConverter:
    """Converts the row blocks of one table to batches, with labels, repeats and statistics."""

    def __init__(
        self,
        table: TextTable,
        context: LabelContext,
        count_repeats: _RepeatFunction,
        labelled_only: bool,
        for_classification: bool,
    ) -> None:
        self._table, self._context, self._count_repeats = table, context, count_repeats
        self._labelled_only, self._for_classification = labelled_only, for_classification

    def convert_block(self, block: RowBlock, class_names: ClassNames) -> Batch:
        table, schema, statistics = self._table, self._table.schema, BatchStatistics()
        texts, cells = table.get_documents(block), table.get_label_cells(block)
        extra_columns = schema.weight_column, schema.group_column, schema.date_column
        rows = _Rows(
            block.row_numbers,
            texts,
            cells,
            *(table.get_cells(block, c) if c else [] for c in extra_columns),
        )
        if not all(texts):
            rows = rows.select(self._find_data_rows(block, texts, statistics))
        cell_counts = Counter(rows.label_cells)
        # Unlabelled rows are numbered too, so that the numbers do not depend on `labelled_only`.
        repeats = self._count_repeats(rows.texts)
        labels_by_cell: dict[str, str | None] = {}
        for cell, count in cell_counts.items():
            context = self._context
            if schema.label_column:
                context = context.assign_class(class_names.get(cell))
            (label, _, _), key = resolve_outcome(context, self._labelled_only)
            statistics.counts[key] += count
            if key.is_read:
                labels_by_cell[cell] = label
        if len(labels_by_cell) < len(cell_counts):
            mask = list(map(labels_by_cell.__contains__, rows.label_cells))
            rows, repeats = rows.select(mask), list(compress(repeats, mask))
        names = RowNames(table.layout.table_name, rows.numbers)
        labels = list(map(labels_by_cell.get, rows.label_cells))
        weights = list(map(parse_weight, rows.weights, names)) if rows.weights else None
        groups, dates = rows.groups or None, rows.dates or None
        return Batch(names, rows.texts, labels, repeats, None, statistics, weights, groups, dates)

    def _find_data_rows(
        self, block: RowBlock, texts: list[str], statistics: BatchStatistics
    ) -> list[bool]:
        """Return a mask that drops the rows without text, and count them."""
        table, context, mask = self._table, self._context, []
        no_text_key = CountKey(context.source_index, context.folder, "no text", False)
        for row, text in zip(block.iterate_rows(), texts, strict=True):
            if text:
                mask.append(True)
            else:
                has_cells = any(map(str.strip, row))
                # In a table of one column, an empty cell is saved as a blank line.
                is_row = has_cells or len(row) > 1 or table.width == 1
                mask.append(self._for_classification and is_row)
                if has_cells and not self._for_classification:
                    statistics.counts[no_text_key] += 1
        return mask
