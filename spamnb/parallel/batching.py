"""Split a sequence or a stream into batches, by item count or by size."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")

MIN_BATCH_BYTES = 256 << 10
MAX_BATCH_BYTES = 2 << 20
# The size charged for each document beyond its length, which bounds a batch of tiny documents.
DOCUMENT_OVERHEAD_BYTES = 64


class BatchSizer:
    """A size limit that starts small, so that a small input still uses every core, and grows."""

    def __init__(self) -> None:
        self._total_bytes = 0
        self.limit = MIN_BATCH_BYTES

    def record_batch(self, size: int) -> None:
        """Raise `limit` after a batch of `size` bytes."""
        self._total_bytes += size
        self.limit = min(max(self._total_bytes // 4, MIN_BATCH_BYTES), MAX_BATCH_BYTES)


def slice_by_count(item_count: int, batch_size: int) -> Iterator[slice]:
    """Yield the slices that split `item_count` items into batches of `batch_size`."""
    return (slice(start, start + batch_size) for start in range(0, item_count, batch_size))


def batch_by_count(items: Iterable[Item], batch_size: int) -> Iterator[list[Item]]:
    """Yield `items` in lists of `batch_size`. The last list may be shorter."""
    iterator = iter(items)
    while batch := list(islice(iterator, batch_size)):
        yield batch


def batch_by_size(
    items: Iterable[Item],
    get_size: Callable[[Item], int],
    size_limit: int | None = None,
    max_count: int | None = None,
) -> Iterator[list[Item]]:
    """Yield `items` in lists, ending each with the item that reaches a limit.

    get_size: returns the size of one item.
    size_limit: the total size that ends a batch. None uses the growing limit of `BatchSizer`.
    max_count: the item count that ends a batch.
    """
    sizer = BatchSizer()
    batch: list[Item] = []
    size, limit = 0, size_limit or sizer.limit
    for item in items:
        batch.append(item)
        size += get_size(item)
        if size >= limit or len(batch) == max_count:
            yield batch
            sizer.record_batch(size)
            batch, size, limit = [], 0, size_limit or sizer.limit
    if batch:
        yield batch
