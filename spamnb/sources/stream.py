"""A stream of document batches, processed in order by the calling process or by an executor."""

import marshal
import os
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from ..errors import SourceError
from ..fileio import SpillFile
from ..mail.detection import Document
from ..parallel.workers import Executor, map_ordered
from ..tables.schema import TableSchema
from .batch import Batch, WorkUnit, WorkUnitError
from .statistics import BatchStatistics

if TYPE_CHECKING:
    from .reader import Sources

Result = TypeVar("Result")

# With fewer work units than this, starting workers costs more than it saves.
_MIN_PARALLEL_WORK_UNITS = 3
_SPOOL_MEMORY_BYTES = 1 << 25


class DocumentSpool:
    """Batches of documents, kept in memory up to a limit and then in a private temporary file."""

    def __init__(self) -> None:
        self._spill = SpillFile(_SPOOL_MEMORY_BYTES)
        self._batch_starts = [0]

    def append(self, documents: Sequence[Document]) -> int:
        """Store a batch of `documents`, and return its index."""
        self._batch_starts.append(self._batch_starts[-1] + len(documents))
        # marshal is the fastest encoder of a list of strings, but it supports no subclass of them.
        if not {str, bytes}.issuperset(map(type, documents)):
            documents = [str(d) if isinstance(d, str) else bytes(d) for d in documents]
        return self._spill.append(marshal.dumps(list(documents)))

    def read_batch(self, index: int) -> list[Document]:
        """Return the documents of the batch at `index`."""
        documents: list[Document] = marshal.loads(self._spill[index])
        return documents

    def read_document(self, row: int) -> Document:
        """Return the document at `row`, counting through all the batches."""
        index = bisect_right(self._batch_starts, row) - 1
        return self.read_batch(index)[row - self._batch_starts[index]]


class DocumentStream:
    """The work units of a run, which are consumed once unless `keep_input` is called.

    sources: collects the statistics of `work_units`, if they came from it.
    label_type: the type of the caller's labels, as `to_class_names` reports it.
    """

    def __init__(
        self,
        work_units: Iterable[WorkUnit],
        sources: "Sources | None" = None,
        label_type: str | None = None,
    ) -> None:
        self._work_units, self._sources, self.label_type = iter(work_units), sources, label_type
        self._kept_units: Iterator[WorkUnit] | None = None
        self._kept_names: list[Sequence[str]] = []

    @classmethod
    def from_sources(
        cls, sources: "Sources", labelled_only: bool, for_training: bool = False
    ) -> "DocumentStream":
        """Stream `sources`. The other arguments are those of `Sources.plan_work_units`."""
        return cls(sources.plan_work_units(labelled_only, for_training), sources)

    @property
    def source_key(self) -> int:
        """The `source_key` of its sources, or 0 for a caller's own messages."""
        return self._sources.source_key if self._sources else 0

    @property
    def table_schema(self) -> TableSchema | None:
        """The `table_schema` of its sources, once they are read."""
        return self._sources.table_schema if self._sources else None

    def peek_batch(self) -> Batch:
        """Return the first batch that is not empty, if any, without consuming it."""
        batches = [Batch([], [], [], [])]
        while not batches[-1] and (unit := next(self._work_units, None)) is not None:
            batches.append(unit.read())
        self._work_units = chain(batches[1:], self._work_units)
        return batches[-1]

    def keep_input(self) -> None:
        """Allow a second `map_batches`, by spooling the batches that cannot be read from a file."""
        spool, kept = DocumentSpool(), list[WorkUnit | _SpooledBatch]()

        def keep_unit(unit: WorkUnit) -> WorkUnit:
            if isinstance(unit, Batch):
                columns = unit.documents, unit.groups or (), unit.dates or ()
                batch = replace(unit, documents=[], groups=None, dates=None)
                kept.append(_SpooledBatch(batch, tuple(map(spool.append, columns))))
            else:
                kept.append(unit)
            return unit

        self._work_units = map(keep_unit, self._work_units)
        self._kept_units = (
            unit.restore_batch(spool) if isinstance(unit, _SpooledBatch) else unit for unit in kept
        )

    def release_input(self) -> None:
        """Free what `keep_input` has spooled. The stream is then empty."""
        self._work_units, self._kept_units = iter(()), None

    def map_batches(
        self, function: Callable[[Batch], Result], executor: Executor | None = None
    ) -> Iterator[tuple[Sequence[str], Result]]:
        """Yield the source names of each batch in order, with `function(batch)`.

        `function` must be picklable. The results do not depend on the `executor`. After
        `keep_input`, a second call processes the same batches again.
        """
        if self._kept_units and self._kept_names:
            yield from self._replay_batches(self._kept_units, function, executor)
            return
        for statistics, result in _process_units(self._work_units, function, executor):
            names = (
                self._sources.record_statistics(statistics) if self._sources else statistics.names
            )
            if self._kept_units:
                self._kept_names.append(names)
            if result is not None:
                yield names, result
        if self._sources:
            self._sources.finish_run()

    def _replay_batches(
        self,
        units: Iterator[WorkUnit],
        function: Callable[[Batch], Result],
        executor: Executor | None,
    ) -> Iterator[tuple[Sequence[str], Result]]:
        results = _process_units(units, function, executor)
        for names, (statistics, result) in zip(self._kept_names, results, strict=True):
            if len(statistics.names) != len(names):
                raise SourceError("a source changed while it was being read; run the command again")
            if result is not None:
                yield names, result


class _SpooledBatch(NamedTuple):
    """A `batch` without its documents, groups and dates, which are at these `spool_indices`."""

    batch: Batch
    spool_indices: tuple[int, ...]

    def restore_batch(self, spool: DocumentSpool) -> Batch:
        columns: list[Any] = list(map(spool.read_batch, self.spool_indices))
        documents, groups, dates = columns
        return replace(self.batch, documents=documents, groups=groups or None, dates=dates or None)


@dataclass
class _Outcome(Generic[Result]):
    """A work unit's statistics and result, or the unit itself if the worker cannot read it."""

    statistics: BatchStatistics
    result: Result | None = None
    unread: WorkUnit | None = None


def _process_unit(
    function: Callable[[Batch], Result], run_id: bytes, unit: WorkUnit
) -> _Outcome[Result]:
    """`run_id` keeps Dask from taking this call for an equal one that an earlier run cancelled."""
    try:
        batch = unit.read()
    except WorkUnitError:
        return _Outcome(BatchStatistics(), unread=unit)
    return _Outcome(batch.statistics, function(batch) if batch else None)


def _process_units(
    units: Iterator[WorkUnit], function: Callable[[Batch], Result], executor: Executor | None
) -> Iterator[tuple[BatchStatistics, Result | None]]:
    process_unit = partial(_process_unit, function, os.urandom(8))
    workers_have_file_access = True
    for outcome in map_ordered(
        process_unit,
        (unit if workers_have_file_access else unit.read() for unit in units),
        executor,
        min_item_count=_MIN_PARALLEL_WORK_UNITS,
        get_size=attrgetter("size"),
    ):
        if outcome.unread and executor:
            workers_have_file_access = False
            outcome = executor.submit(process_unit, outcome.unread.read()).result()
        yield outcome.statistics, outcome.result
