"""A run's records, collected before the model is locked, so that slow input blocks nobody."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..fileio import SpillFile
from ..labels.duplicates import find_duplicates
from ..labels.encoding import encode_labels, order_classes
from ..labels.policy import RANKS
from .records import IDENTITY_DTYPE, MessageRecord, RecordBatch, batch_records

_MEMORY_LIMIT_BYTES = 1 << 25


class StagedRecords:
    """Batches of records. Beyond a limit, their features and cells go to a temporary file."""

    def __init__(self) -> None:
        self.record_count = 0
        # Without features and cells, which are items 2i and 2i + 1 of `_spill` for batch i.
        self.headers: list[RecordBatch] = []
        self._spill = SpillFile(_MEMORY_LIMIT_BYTES)

    def close(self) -> None:
        """Discard the records."""
        self.headers.clear()
        self._spill.close()

    def append(self, records: RecordBatch) -> None:
        """Add a batch of `records`."""
        self.record_count += len(records)
        self._spill.append(records.features)
        self._spill.append(b"" if records.cells is None else records.cells.tobytes())
        self.headers.append(replace(records, features=b"", cells=None))

    def __iter__(self) -> Iterator[RecordBatch]:
        for index, records in enumerate(self.headers):
            features, packed_cells = self._spill[2 * index], self._spill[2 * index + 1]
            cells = np.frombuffer(packed_cells, np.uint64) if packed_cells else None
            yield replace(records, features=features, cells=cells)

    def find_duplicates(self) -> tuple[Array, Array, Array]:
        """Return three masks over the records.

        They are whether another record stands for its message, whether that message has several
        labels of the highest rank, and whether it has several labels at all.
        """
        classes = order_classes(name for records in self.headers for name in records.classes)
        identities = [np.zeros(0, IDENTITY_DTYPE)]
        labels: list[Array] = [np.zeros(0, np.int16)]
        rank_batches: list[Array] = [np.zeros(0, np.int8)]
        for batch in self.headers:
            identities.append(batch.identities)
            labels.append(encode_labels(batch.classes, classes).take(batch.labels))
            # A record of weight 0 must neither displace nor contradict another.
            rank_batches.append(np.where(batch.weights > 0, np.take(RANKS, batch.origins), -1))
        columns = np.concatenate(identities), np.concatenate(labels, dtype=np.int16)
        ranks = np.concatenate(rank_batches, dtype=np.int8)
        is_duplicate, has_two_labels = find_duplicates(*columns)
        if not is_duplicate.any() or ranks.min() == ranks.max():
            return is_duplicate, has_two_labels, has_two_labels
        return *find_duplicates(*columns, ranks), has_two_labels


@contextmanager
def stage_records(records: Iterable[MessageRecord]) -> Iterator[StagedRecords]:
    """Read all of `records`, and yield them staged."""
    with closing(StagedRecords()) as staged:
        for batch in batch_records(records):
            staged.append(RecordBatch.from_records(batch))
        yield staged
