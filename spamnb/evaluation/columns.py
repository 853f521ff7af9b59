"""Collect the weight, the group and the date of each row of a dataset."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import SourceError, UsageError
from ..labels.encoding import is_missing_value
from ..labels.names import is_missing_cell, strip_zero_fraction
from ..tables.base import format_cell
from ..tables.dates import DateColumn
from .dataset import DatasetMetadata
from .groups import number_by_first_occurrence


class ColumnCells(NamedTuple):
    """The `weights`, `groups` and `dates` of some rows. None stands for an absent column."""

    weights: Sequence[float] | None
    groups: Sequence[str] | None
    dates: Sequence[str] | None


class ColumnCollector:
    """Collects `ColumnCells` compactly, a batch at a time.

    requires_dates: refuse a batch without a date column.
    """

    def __init__(self, requires_dates: bool) -> None:
        self._requires_dates, self._row_count = requires_dates, 0
        self._weights, self._group_hashes, self._dates = array("d"), array("q"), DateColumn()
        self._weighted_rows: list[range] = []
        self._grouped_rows: list[range] = []
        self._dated_rows: list[range] = []

    def add_cells(self, cells: ColumnCells, row_names: Sequence[str]) -> None:
        """Append the `cells` of the rows with these `row_names`."""
        rows = range(self._row_count, self._row_count + len(row_names))
        self._row_count = rows.stop
        if cells.weights:
            self._weighted_rows.append(rows)
            self._weights.extend(cells.weights)
        if cells.groups:
            self._grouped_rows.append(rows)
            hashes = {cell: _hash_group(cell) for cell in set(cells.groups)}
            # A row without a group is its own group.
            self._group_hashes.extend(map(lambda c, row: hashes[c] or row, cells.groups, rows))
        if cells.dates:
            self._dated_rows.append(rows)
            self._dates.extend(cells.dates, row_names)
        elif self._requires_dates:
            raise SourceError(f"{row_names[0]}: not a row of a table, so it has no date column")

    def complete_metadata(self, metadata: DatasetMetadata) -> DatasetMetadata:
        """Return `metadata` with the weights, groups and times that were collected."""
        count = self._row_count
        if self._weighted_rows:
            weights = _assign_rows(np.ones(count), self._weighted_rows, self._weights)
            if not weights[: metadata.training_size].any():
                raise UsageError("every weight is 0, so there is nothing to train on")
            metadata = replace(metadata, weights=weights)
        if self._grouped_rows:
            hashes = _assign_rows(np.arange(count), self._grouped_rows, self._group_hashes)
            metadata = replace(metadata, groups=number_by_first_occurrence(hashes))
        if self._dated_rows:
            times = np.full(count, np.nan) if metadata.times is None else metadata.times.copy()
            _assign_rows(times, self._dated_rows, self._dates.resolve_times())
            metadata = replace(metadata, times=times)
        return metadata


def add_given_columns(
    metadata: DatasetMetadata, groups: Iterable[object] | None, dates: Iterable[object] | None
) -> DatasetMetadata:
    """Return `metadata` with a caller's `groups` and `dates`, which have a value for each row."""
    if groups is None and dates is None:
        return metadata
    count, collector = len(metadata.labels), ColumnCollector(requires_dates=False)
    cells = ColumnCells(None, _to_cells(groups, "groups", count), _to_cells(dates, "dates", count))
    collector.add_cells(cells, list(metadata.sources))
    return collector.complete_metadata(metadata)


def _to_cells(values: Iterable[object] | None, argument: str, row_count: int) -> list[str] | None:
    if values is None:
        return None
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise UsageError(f"{argument} must have a value for each message, but is {values!r:.60}")
    cells = ["" if is_missing_value(value) else format_cell(value) for value in values]
    if len(cells) != row_count:
        raise UsageError(f"there are {len(cells):,} {argument} for {row_count:,} messages")
    return cells


def _hash_group(cell: str) -> int | None:
    return None if is_missing_cell(cell) else hash(strip_zero_fraction(cell.strip()))


def _assign_rows(column: Array, row_ranges: list[range], values: Sequence[float]) -> Array:
    column[np.concatenate([np.arange(rows.start, rows.stop) for rows in row_ranges])] = values
    return column
