"""The `counts` table: cells in small buckets, so that one message touches few pages."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from ..arrays import Keys
from ..errors import CorruptModelError
from .cells import (
    CELLS_PER_BATCH,
    KEY_BITS,
    KEY_SHIFT,
    NO_CELLS,
    concatenate_cells,
    get_distinct_keys,
    partition_cells,
    select_cells,
    split_by_key,
    sum_cells,
)

# Sixteen buckets of this size fill a page. A bucket is split when it exceeds the maximum.
_BUCKET_CELLS, _MAX_BUCKET_CELLS = 124, 180
_BUFFER_START = -1
_MAX_BUFFER_CELLS = 1 << 15
# The write buffer is flushed one key range at a time: the keys that share these leading bits.
_FLUSH_RANGE_BITS = 6


class CountTable:
    """A bucket has the keys from its `start` up to the next bucket's; the first starts at 0.

    One message has keys in hundreds of buckets, so small additions go to one extra bucket, the
    write buffer. A count is the sum of its cells in both.

    cell_count: the number of cells outside the write buffer.
    """

    def __init__(self, connection: sqlite3.Connection, cell_count: int) -> None:
        self._connection = connection
        self.cell_count = cell_count
        self._cache: Keys | None = None
        self._cells_read = 0

    def load_cache(self) -> None:
        """Keep every cell in memory, until the next update."""
        if self._cache is None:
            self._cache = concatenate_cells(self.iter_cells())

    def clear_cache(self) -> None:
        """Free the memory that `load_cache` took."""
        self._cache, self._cells_read = None, 0

    def iter_cells(self, batch_size: int = CELLS_PER_BATCH) -> Iterator[Keys]:
        """Yield all the cells in order, about `batch_size` at a time."""
        if self._cache is not None:
            yield from map(sum_cells, split_by_key([self._cache], batch_size=batch_size))
            return
        buffered = self._buffer
        query = "SELECT cells FROM counts WHERE start >= 0 ORDER BY start"
        cursor = self._connection.execute(query)
        while buckets := cursor.fetchmany(batch_size // _BUCKET_CELLS + 1):
            if len(cells := _decode_buckets(blob for (blob,) in buckets)):
                end = buffered.searchsorted(cells[-1] | np.uint64((1 << KEY_SHIFT) - 1), "right")
                batches = split_by_key([cells, buffered[:end]], batch_size=2 * batch_size)
                yield from map(sum_cells, batches)
                buffered = buffered[end:]
        yield from map(sum_cells, split_by_key([buffered], batch_size=batch_size))

    def get_cells(self, keys: Keys) -> Keys:
        """Return the cells of distinct, sorted `keys`. Load all once lookups have cost as much."""
        read_cost = self.estimate_read_cost(len(keys))
        self._cells_read += read_cost
        if self._cells_read >= self.cell_count > _MAX_BUFFER_CELLS:
            self.load_cache()
        if self._cache is not None:
            return select_cells(self._cache, keys)[0]
        batches = np.array_split(keys, read_cost // CELLS_PER_BATCH + 1)
        stored = [select_cells(self._read_buckets(batch)[1], batch)[0] for batch in batches]
        return sum_cells([np.concatenate(stored), select_cells(self._buffer, keys)[0]])

    def estimate_read_cost(self, key_count: int) -> int:
        """Return about how many stored cells are read to find `key_count` keys."""
        return min(self.cell_count, key_count * _BUCKET_CELLS)

    def update_cells(self, added: Keys, removed: Keys) -> None:
        """Add the cells `added`, and subtract the cells `removed`."""
        self.clear_cache()
        buffered = self._buffer
        if len(removed):
            flushed, buffered = partition_cells(buffered, get_distinct_keys(removed))
            self._update_buckets(sum_cells([added, flushed]), removed)
        elif len(added) > _MAX_BUFFER_CELLS // 8:
            self._update_buckets(added)
        else:
            buffered = sum_cells([buffered, added])
        while len(buffered) > _MAX_BUFFER_CELLS:
            ranges = (buffered >> np.uint64(64 - _FLUSH_RANGE_BITS)).view(np.int64)
            in_largest_range = ranges == np.bincount(ranges).argmax()
            self._update_buckets(buffered[in_largest_range])
            buffered = buffered[~in_largest_range]
        if buffered is not self._buffer:
            self._buffer = buffered
            self._store_buckets([(_BUFFER_START, buffered.astype("<u8", copy=False).tobytes())])

    def has_valid_buckets(self) -> bool:
        """Return whether each cell is in the bucket that its key belongs to."""
        query = "SELECT start, cells FROM counts WHERE start != ? ORDER BY start"
        highest, cell_count = -1, 0
        for start, blob in self._connection.execute(query, [_BUFFER_START]):
            lowest = int.from_bytes(blob[:8], "little") >> KEY_SHIFT if blob else start
            if not highest < start <= lowest or (highest < 0 < start):
                return False
            highest = max(int.from_bytes(blob[-8:], "little") >> KEY_SHIFT, start)
            cell_count += len(blob) // 8
        return cell_count == self.cell_count and highest >= 0

    @cached_property
    def _buffer(self) -> Keys:
        query = "SELECT cells FROM counts WHERE start = ?"
        return _decode_buckets(blob for (blob,) in self._connection.execute(query, [_BUFFER_START]))

    def _update_buckets(self, added: Keys, removed: Keys = NO_CELLS) -> None:
        starts, before = self._read_buckets(get_distinct_keys(sum_cells([added, removed])))
        after = sum_cells([before, added], removed)
        self.cell_count += len(after) - len(before)
        self._write_buckets(starts, after)

    def _read_buckets(self, keys: Keys) -> tuple[Keys, Keys]:
        """Return the starts and the cells of at least the buckets that sorted `keys` belong to."""
        if not len(keys):
            return NO_CELLS, NO_CELLS
        lowest, highest = int(keys[0]), int(keys[-1])
        buckets_in_range = self.cell_count / _BUCKET_CELLS * (highest - lowest) / 2**KEY_BITS
        if len(keys) > buckets_in_range / 2:
            where = "BETWEEN (SELECT max(start) FROM counts WHERE start <= ?) AND ?"
            parameters: tuple[object, ...] = lowest, highest
        else:
            where = (
                "IN (SELECT (SELECT max(start) FROM counts WHERE start <= value) FROM json_each(?))"
            )
            parameters = (json.dumps(keys.tolist()),)
        query = f"SELECT start, cells FROM counts WHERE start {where} ORDER BY start"
        buckets = self._connection.execute(query, parameters).fetchall()
        if not buckets or not 0 <= buckets[0][0] <= buckets[-1][0] <= highest:
            raise CorruptModelError("some counts are missing")
        starts, blobs = zip(*buckets, strict=True)
        return np.array(starts, np.uint64), _decode_buckets(blobs)

    def _write_buckets(self, starts: Keys, cells: Keys) -> None:
        shift = np.uint64(KEY_SHIFT)
        bounds = np.append(cells.searchsorted(starts << shift), len(cells))
        if oversized := np.flatnonzero(np.diff(bounds) > _MAX_BUCKET_CELLS).tolist():
            splits = [
                cells[bounds[n] + _BUCKET_CELLS : bounds[n + 1] : _BUCKET_CELLS] for n in oversized
            ]
            starts = get_distinct_keys(np.sort(np.concatenate([starts << shift, *splits])))
            bounds = np.append(cells.searchsorted(starts << shift), len(cells))
        data, offsets = cells.astype("<u8", copy=False).tobytes(), (bounds * 8).tolist()
        blobs = map(data.__getitem__, map(slice, offsets, offsets[1:]))
        self._store_buckets(zip(starts.tolist(), blobs, strict=True))

    def _store_buckets(self, buckets: Iterable[tuple[int, bytes]]) -> None:
        self._connection.executemany("INSERT OR REPLACE INTO counts VALUES (?, ?)", buckets)


def _decode_buckets(blobs: Iterable[object]) -> Keys:
    data = bytearray()
    for blob in blobs:
        if not isinstance(blob, bytes) or len(blob) % 8:
            raise CorruptModelError("some counts cannot be read")
        data += blob
    cells = np.frombuffer(data, "<u8")
    if (cells[1:] < cells[:-1]).any():
        raise CorruptModelError("some counts are out of order")
    return cells
