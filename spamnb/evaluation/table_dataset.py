"""A feature table as a dataset."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Floats, Integers
from ..classifiers.counts import MAX_TABLE_CELLS
from ..errors import UsageError
from ..model.feature_tables import build_table_matrix
from ..model.settings import Settings
from ..parallel.batching import slice_by_count
from ..sources.feature_rows import FeatureRow
from .columns import ColumnCells, ColumnCollector
from .dataset import DatasetMetadata, DocumentDetails, SourceNames, index_classes


class TableDataset:
    """A `Dataset` of the `training` rows, followed by any `test` rows."""

    def __init__(self, training: list[FeatureRow], test: list[FeatureRow]) -> None:
        self._rows = rows = training + test
        sources, names = SourceNames(), [row.source for row in rows]
        sources.extend(names)
        classes, labels = index_classes([str(row.label) for row in rows])
        metadata = DatasetMetadata(classes, labels, False, sources, len(training), labels[:0])
        weights = [row.weight for row in rows]
        cells = ColumnCells(
            None if set(weights) == {1} else weights,
            [row.group for row in rows if row.group is not None],
            [row.date for row in rows if row.date is not None],
        )
        collector = ColumnCollector(requires_dates=False)
        collector.add_cells(cells, names)
        self.metadata = collector.complete_metadata(metadata)

    def create_trainer(self, settings: Settings) -> "TableTrainer":
        """See `Dataset`."""
        return TableTrainer(self._rows, self.metadata.labels, settings)


class TableTrainer:
    """A `Trainer` that fits the classifier of `settings` from scratch for each split."""

    def __init__(self, rows: list[FeatureRow], labels: Integers, settings: Settings) -> None:
        self._rows, self._labels, self._settings = rows, labels, settings
        self._X = build_table_matrix(rows, list(rows[0].values), settings)
        self._weights = np.array([row.weight for row in rows])
        self._classes = np.unique(labels)
        self.size = self._X.size

    def train_without(self, held_out: Integers) -> None:
        """See `Trainer`."""
        rows = np.setdiff1d(np.flatnonzero(self._weights), held_out)
        if not len(rows):
            raise UsageError("every training row of a split has the weight 0")
        self._classifier = self._settings.create_classifier().partial_fit(
            self._X[rows], self._labels[rows], self._classes, self._weights[rows]
        )

    def train_incrementally(self, rows: Integers) -> None:
        """Refuse, because the rows of a table have no arrival order."""
        raise UsageError("a table of features cannot be run online")

    def score_rows(self, rows: Integers) -> Iterator[Floats]:
        """See `Trainer`."""
        for batch in slice_by_count(len(rows), max(MAX_TABLE_CELLS // len(self._classes), 1)):
            yield self._classifier.predict_log_proba(self._X[rows[batch]])

    def explain_row(self, row: int) -> DocumentDetails:
        """Return the values of `row`."""
        values = self._rows[row].values.items()
        return DocumentDetails("", ", ".join(f"{name} {value}" for name, value in values), [])
