"""The feature set of a table in which each column is a feature."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..errors import SourceError


@dataclass(frozen=True)
class TableFeatureSet:
    """Turns the rows of a feature table into a dense matrix.

    columns: the names of the features, in order.
    requires_numbers: refuse a cell that is not a number, instead of taking it as a category.
    """

    columns: Sequence[str]
    requires_numbers: bool

    def build_matrix(self, sources: Sequence[str], rows: Sequence[Mapping[str, str]]) -> Array:
        """Return the object matrix of `rows`, in which 1 and 1.0, or A and a, are equal.

        sources: the name of each row, for errors.
        """
        matrix = np.empty((len(rows), len(self.columns)), object)
        for index, (source, row) in enumerate(zip(sources, rows, strict=True)):
            matrix[index] = [self._parse_cell(source, row, column) for column in self.columns]
        return matrix

    def _parse_cell(self, source: str, row: Mapping[str, str], column: str) -> float | str:
        if column not in row:
            raise SourceError(f"{source}: there is no column {column!r}")
        try:
            if math.isfinite(number := float(row[column])):
                return number
        except ValueError:
            pass
        if self.requires_numbers:
            raise SourceError(f"{source}: {column} is {row[column]!r}, which is not a number")
        return row[column].casefold()
