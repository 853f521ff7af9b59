"""Split sources into work units, so that the process that handles a message also reads it."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import IO, NamedTuple, TypeAlias

from ..errors import SourceError
from ..parallel.batching import MIN_BATCH_BYTES, BatchSizer
from ..tables.limits import MIN_EXPANSION_BUDGET, build_expansion_error
from . import mbox
from .batch import (
    Batch,
    BatchBuilder,
    RawMessage,
    ReadResult,
    SkippedInput,
    WorkUnit,
    WorkUnitError,
    resolve_outcome,
)
from .directories import (
    Directory,
    DiskTree,
    FileState,
    SourceFile,
    enter_source_directory,
    open_disk_file,
    walk_tree,
)
from .folders import LabelContext
from .formats import (
    COMPRESSED_SUFFIXES,
    HEAD_BYTES,
    TABLE_SUFFIXES,
    FileFormat,
    FileReader,
    describe_read_error,
    detect_format,
    number_mbox_messages,
    read_mbox,
)
from .options import ReadOptions
from .paths import STANDARD_INPUT, ExcludedFiles, is_imap_url, open_source
from .statistics import DELETED, NOT_MAIL
from .store_flags import has_deleted_name

_DirectoryFiles: TypeAlias = Sequence[tuple[str, FileState | None]]

# With the process id, this distinguishes a process from every other, on any machine.
_PROCESS_TOKEN = os.urandom(8)
# Opening a file costs about as much as processing this many bytes.
_FILE_OVERHEAD_BYTES = 512
# Dovecot puts a message's uncompressed size in its file name.
_SIZE_IN_NAME = re.compile(r",S=([0-9]{1,12})")
# The planner reads these files itself. They can hold far more than their size suggests, and the
# repeat numbers of a table's rows depend on all earlier tables.
_CONTAINER_SUFFIXES = (*COMPRESSED_SUFFIXES, *TABLE_SUFFIXES, ".zip", ".tar", ".tgz")
_CONTAINER_FORMATS = (FileFormat.COMPRESSED, FileFormat.TABLE, FileFormat.ARCHIVE)


class _PlannerProcess(NamedTuple):
    """The process that planned a work unit, and the directory that its paths are relative to."""

    process_token: bytes
    process_id: int
    working_directory: str

    @classmethod
    def from_current_process(cls) -> "_PlannerProcess":
        try:
            return cls(_PROCESS_TOKEN, os.getpid(), os.getcwd())
        except OSError:
            return cls(_PROCESS_TOKEN, os.getpid(), "")

    def resolve_path(self, path: str, state: FileState) -> str:
        """Return `path` made absolute. Raise `WorkUnitError` if a worker sees a different file."""
        absolute_path = os.path.join(self.working_directory, path)
        if (self.process_token, self.process_id) != (_PROCESS_TOKEN, os.getpid()):
            try:
                status = os.stat(absolute_path)
            except OSError as error:
                raise WorkUnitError(f"{path}: {error.strerror}") from None
            if (status.st_size, status.st_mtime_ns) != state:
                raise WorkUnitError(f"{path}: changed since it was listed")
            if not os.access(absolute_path, os.R_OK):
                raise WorkUnitError(f"{path}: the worker process has no permission to read it")
        return absolute_path


@dataclass
class _FileList:
    """A `WorkUnit` of whole files, grouped by directory."""

    options: ReadOptions
    labelled_only: bool
    planner: _PlannerProcess
    groups: list[tuple[Directory, _DirectoryFiles]] = field(default_factory=list)
    size: int = 0

    def read(self) -> Batch:
        builder = BatchBuilder(self.labelled_only, self.options.include_unsupported)
        for directory, files in self.groups:
            for name, state in files:
                for result in self._read_file(directory, name, state):
                    builder.add_result(result)
                # Compressed files without a suffix must not exhaust the memory between them.
                if builder.size > self.size + MIN_EXPANSION_BUDGET:
                    raise build_expansion_error(f"{directory.path}/{name}", MIN_EXPANSION_BUDGET)
        return builder.build_batch()

    def _read_file(
        self, directory: Directory, name: str, state: FileState | None
    ) -> Iterator[ReadResult]:
        file = directory.get_file(name, is_openable=state is not None)
        label, reason, _ = directory.context.resolve_label()
        if isinstance(file, SkippedInput):
            yield file
        elif file.in_maildir and self.labelled_only and not (label or file.context.is_sent_mail):
            yield SkippedInput(reason, file.context)
        elif state:
            open_file = partial(open_disk_file, self.planner.resolve_path(file.path, state))
            yield from FileReader(self.options, self.labelled_only).read_or_skip(open_file, file)


@dataclass(frozen=True)
class _MboxRange:
    """A `WorkUnit` of the messages whose envelopes begin in a byte range of an mbox."""

    file: SourceFile
    state: FileState
    start: int
    end: int
    options: ReadOptions
    labelled_only: bool
    planner: _PlannerProcess

    @property
    def size(self) -> int:
        return self.end - self.start

    def read(self) -> Batch:
        builder = BatchBuilder(self.labelled_only, self.options.include_unsupported)
        path = self.planner.resolve_path(self.file.path, self.state)
        try:
            with open_disk_file(path) as stream:
                for result in self._read_messages(stream):
                    builder.add_result(result)
                    builder.statistics.mbox_message_count += 1
        except OSError as error:
            raise SourceError(describe_read_error(error, self.file.path)) from error
        builder.statistics.is_mbox_continuation = self.start > 0
        return builder.build_batch()

    def _read_messages(self, stream: IO[bytes]) -> Iterator[RawMessage | SkippedInput]:
        if self.start == 0:
            return read_mbox(mbox.split_mbox(stream.read(HEAD_BYTES), stream), self.file, self.end)
        messages = mbox.split_range(stream, self.start, self.end)
        return number_mbox_messages(messages, self.file, is_file_start=False)


class _WorkUnitBuffer:
    """Collects files and read results, in order. Each method yields the work units it completes."""

    def __init__(self, options: ReadOptions, labelled_only: bool) -> None:
        self._options, self._labelled_only = options, labelled_only
        self._planner, self._sizer = _PlannerProcess.from_current_process(), BatchSizer()
        self._files = _FileList(options, labelled_only, self._planner)
        self._builder = BatchBuilder(labelled_only, options.include_unsupported)

    def add_results(self, results: Iterable[ReadResult]) -> Iterator[WorkUnit]:
        """Add what was read in this process."""
        for result in results:
            if isinstance(result, Batch):
                yield from self.flush()
                yield result
                continue
            if self._files.groups:
                yield from self.flush()
            self._builder.add_result(result)
            if self._builder.size >= self._sizer.limit:
                yield from self.flush()

    def add_files(self, directory: Directory, files: _DirectoryFiles) -> Iterator[WorkUnit]:
        """Add `files` for workers to read whole."""
        if files and not self._files.groups:
            yield from self.flush()
        start = 0
        for end, (name, state) in enumerate(files, 1):
            size = state[0] if state else 0
            if directory.in_maildir and (size_match := _SIZE_IN_NAME.search(name)):
                size = max(size, int(size_match[1]))
            self._files.size += size + _FILE_OVERHEAD_BYTES
            if self._files.size >= self._sizer.limit:
                self._files.groups.append((directory, files[start:end]))
                start = end
                yield from self.flush()
        if start < len(files):
            self._files.groups.append((directory, files[start:]))

    def add_mbox(self, file: SourceFile, state: FileState) -> Iterator[WorkUnit]:
        """Add an mbox for workers to read in byte ranges."""
        yield from self.flush()
        start, size = 0, state[0]
        while start < size:
            end = min(start + self._sizer.limit, size)
            yield _MboxRange(
                file, state, start, end, self._options, self._labelled_only, self._planner
            )
            self._sizer.record_batch(end - start)
            start = end

    def flush(self) -> Iterator[WorkUnit]:
        """Yield the pending files or the pending results. There are never both."""
        self._sizer.record_batch(self._files.size + self._builder.size)
        if self._files.groups:
            yield self._files
            self._files = _FileList(self._options, self._labelled_only, self._planner)
        if self._builder.statistics.counts:
            yield self._builder.build_batch()
            self._builder = BatchBuilder(self._labelled_only, self._options.include_unsupported)


class Planner:
    """Turns the sources of one run into work units.

    Workers read small files and the ranges of a large mbox. The planner reads everything else.

    labelled_only: skip the messages that have no label.
    warn: receives the alerts and failures of an IMAP server.
    """

    def __init__(
        self, options: ReadOptions, labelled_only: bool, warn: Callable[[str], None]
    ) -> None:
        self._options, self._labelled_only, self._warn = options, labelled_only, warn
        self._reader = FileReader(options, labelled_only)
        self._excluded_files = ExcludedFiles(options.exclude)
        self._buffer = _WorkUnitBuffer(options, labelled_only)

    def plan_work_units(self, sources: Iterable[tuple[str, LabelContext]]) -> Iterator[WorkUnit]:
        """Yield the work units of `sources`, each a path or URL with its context, in order."""
        for path, context in sources:
            if is_imap_url(path):
                yield from self._buffer.add_results(self._read_imap(path, context))
            elif path != STANDARD_INPUT and os.path.isdir(path):
                yield from self._plan_directory(path, context)
            else:
                try:
                    yield from self._plan_source_file(path, context)
                except Exception as error:
                    raise SourceError(describe_read_error(error, path)) from error
        yield from self._buffer.flush()

    def _plan_directory(self, path: str, context: LabelContext) -> Iterator[WorkUnit]:
        context, is_inbox = enter_source_directory(path, context)
        tree = DiskTree(self._excluded_files)
        for entry in walk_tree(tree, path.rstrip("/"), context, self._labelled_only, is_inbox):
            if isinstance(entry, SkippedInput):
                yield from self._buffer.add_results([entry])
            else:
                yield from self._plan_files(*entry)

    def _plan_files(self, directory: Directory, files: _DirectoryFiles) -> Iterator[WorkUnit]:
        # In an unlabelled directory, a file with any name can be a table whose rows need numbering.
        check_contents = directory.context.is_unlabelled and not self._options.for_classification
        start = 0
        for index, (name, state) in enumerate(() if directory.in_maildir else files):
            if not state:
                continue
            is_streamed = state[0] > MIN_BATCH_BYTES or name.lower().endswith(_CONTAINER_SUFFIXES)
            if not (is_streamed or check_contents):
                continue
            file = directory.get_file(name)
            if isinstance(file, SkippedInput) or not (is_streamed or self._is_container(file)):
                continue
            yield from self._buffer.add_files(directory, files[start:index])
            start = index + 1
            if self._is_large_mbox(file, state):
                yield from self._buffer.add_mbox(file, state)
            else:
                results = self._reader.read_or_skip(partial(open_disk_file, file.path), file)
                yield from self._buffer.add_results(results)
        yield from self._buffer.add_files(directory, files[start:])

    def _plan_source_file(self, path: str, context: LabelContext) -> Iterator[WorkUnit]:
        file = SourceFile(path, "", context, is_source=True)
        if path != STANDARD_INPUT:
            status = os.stat(path)
            file = SourceFile.from_source_path(path, context)
            if self._excluded_files.is_excluded(path, file.basename, status):
                warning = f"{path}: a model file cannot be read as a source"
                yield from self._buffer.add_results([SkippedInput(NOT_MAIL, context, warning)])
                return
            if self._labelled_only and has_deleted_name(file.basename):
                yield from self._buffer.add_results([SkippedInput(DELETED, context)])
                return
            state = status.st_size, status.st_mtime_ns
            # A path such as /dev/stdin names a different file in each process.
            is_shared = stat.S_ISREG(status.st_mode) and not path.startswith(("/dev/", "/proc/"))
            if is_shared and self._is_large_mbox(file, state):
                yield from self._buffer.add_mbox(file, state)
                return
        with open_source(path) as stream:
            yield from self._buffer.add_results(self._reader.read_stream(stream, file))
            # Drain a pipe, because the program that writes to it treats EPIPE as a failure.
            while not stream.seekable() and stream.read(1 << 20):
                pass

    def _read_imap(self, url: str, context: LabelContext) -> Iterator[ReadResult]:
        from .imap import Address, read_folders

        # As for a path, an explicit label overrides the name of the folder in the URL.
        is_explicit = context.explicit_label or context.is_sent_source
        is_overridden = is_explicit and Address.from_url(url).folder
        folders = read_folders(url, self._options.password_command, self._warn, context.reads_sent)
        context = context._replace(in_account=True)
        for folder, kind, read_messages in folders:
            inner = context._replace(kind=context.kind if is_overridden else kind, folder=folder)
            _, key = resolve_outcome(inner, self._labelled_only)
            if key.is_read or inner.is_sent_mail:
                for name, data, flags in read_messages(inner.is_sent_mail):
                    yield RawMessage(name, data, inner._replace(flags=flags))
            else:
                yield SkippedInput(f"a whole folder: {key.outcome}", inner)

    def _is_container(self, file: SourceFile) -> bool:
        return detect_format(_read_head(file), file, self._options) in _CONTAINER_FORMATS

    def _is_large_mbox(self, file: SourceFile, state: FileState) -> bool:
        if state[0] <= MIN_BATCH_BYTES:
            return False
        head = _read_head(file)
        # An mbox whose lines end in a lone CR cannot be split into ranges.
        return b"\n" in head and detect_format(head, file, self._options) is FileFormat.MBOX


def _read_head(file: SourceFile) -> bytes:
    """Return the first bytes of `file`, or none on an error, which the full read then reports."""
    try:
        with open_disk_file(file.path) as stream:
            return stream.read(HEAD_BYTES)
    except OSError:
        return b""
