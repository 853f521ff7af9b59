"""Check that a model is consistent, and that it can still be updated."""

import math
from collections import Counter
from itertools import islice

import numpy as np

from ..errors import CorruptModelError
from ..labels.encoding import encode_labels
from ..labels.policy import STORED_ORIGINS
from . import cells
from .records import MessageRecord, RecordBatch, batch_records, is_in_stored_range
from .store import Store
from .update import ModelUpdate

_RECORD_TYPES = (bytes, str, float, str, bytes, int, int, float, int, int, float)


def check_integrity(store: Store) -> None:
    """Raise `CorruptModelError` unless SQLite's check passes and the counts sum the messages."""
    result = str(store.connection.execute("PRAGMA integrity_check(1)").fetchone()[0])
    if result != "ok":
        raise CorruptModelError(" ".join(result.split()))
    summary, expected = store.summary, cells.CellAccumulator()
    class_sizes: Counter[str] = Counter()
    weighted_count = 0
    for batch in batch_records(store.message_table):
        labels = [record.label for record in batch]
        if not all(map(_is_valid_record, batch)) or not set(labels) <= set(summary.classes):
            raise CorruptModelError("a message cannot be read")
        class_sizes.update(labels)
        weighted_count += sum(record.weight != 1 for record in batch)
        if store.has_counts:
            rows = RecordBatch.from_records(batch).unpack_rows(np.arange(len(batch)))
            expected.add(cells.count_cells(rows, encode_labels(labels, summary.classes)))
    stored_cells = cells.concatenate_cells(store.count_table.iter_cells())
    batches = cells.split_by_key([stored_cells, *expected.runs])
    if not (
        all(np.array_equal(stored, cells.sum_cells(runs)) for stored, *runs in batches)
        and summary.class_sizes == [class_sizes[name] for name in summary.classes]
        and summary.weighted_count == weighted_count
        and store.count_table.has_valid_buckets()
    ):
        raise CorruptModelError("the counts are not the sum of the messages")
    store.read_token_texts()
    if not all(all(map(isinstance, fact, (str, bytes, float, bytes))) for fact in store.fact_table):
        raise CorruptModelError("a fact cannot be read")


def check_updatable(snapshot: Store, feature_version: int) -> None:
    """Remove a record from a private `snapshot` and restore it, which exercises every table."""
    snapshot.read_fitted_state()
    records = list(islice(snapshot.message_table, 1))
    with snapshot.modify_snapshot(vacuum=False):
        update = ModelUpdate(snapshot, feature_version, is_incremental=True)
        update.forget_messages([record.identity for record in records])
        update.restore_records(records)
        update.flush_counts()
        snapshot.add_token_texts([(0, "")])
        snapshot.write_summary()


def _is_valid_record(record: MessageRecord) -> bool:
    return (
        all(map(isinstance, record, _RECORD_TYPES))
        and record.origin in STORED_ORIGINS
        and is_in_stored_range(record.feature_version, record.location, record.weight)
        and len(record.identity) == 16
        and math.isfinite(record.learned_at + record.seen_at)
    )
