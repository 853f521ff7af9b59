"""Stream the messages of several sources, and count what was read and skipped."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

from ..errors import SourceError, UsageError, log_warning
from ..fileio import PathName
from ..labels.names import HAM, SPAM, parse_spam_label
from ..labels.policy import UNSUPPORTED_LABELS, FolderKind, compute_source_key
from ..labels.task import CLASSES_TASK, SPAM_TASK
from ..mail.senders import SentMessage
from ..tables.schema import ResolvedTable, TableSchema
from .batch import Batch, SourcedMessage, WorkUnit
from .folders import NO_LABEL, LabelContext
from .options import ReadOptions
from .paths import STANDARD_INPUT, Paths, is_imap_url, list_paths
from .planning import Planner
from .statistics import DELETED, EMPTY, NOT_MAIL, SENT, BatchStatistics, SourceStatistics

if TYPE_CHECKING:
    from .feature_rows import FeatureRow


class Sources:
    """An iterable of the `SourcedMessage`s in some sources. Each iteration is one run.

    To read in several processes, call `plan_work_units`, then `record_statistics` for each batch,
    then `finish_run`.

    paths: sources that carry their own labels, or none. A missing path raises `SourceError` here.
    options: additional labelled sources, and the options for reading.
    warn: called with a message for each file that cannot be read.
    statistics: the counts of each source, which grow during a run.
    sent_messages: the sent mail that a run for training has found.
    """

    def __init__(
        self,
        paths: Paths,
        options: ReadOptions | None = None,
        warn: Callable[[str], None] = log_warning,
    ) -> None:
        options = options or ReadOptions()
        default_context = LabelContext(
            any_class=options.any_class
            or options.directory_classes
            or options.task == CLASSES_TASK,
            detect_topics=options.detect_topics and options.task != SPAM_TASK,
        )
        self._sources: list[tuple[str, LabelContext]] = []
        for context, group in (
            (default_context, paths),
            (LabelContext(explicit_label=SPAM), options.spam),
            (LabelContext(explicit_label=HAM), options.ham),
            (LabelContext(kind=FolderKind.SENT, is_sent_source=True), options.sent),
        ):
            for path in list_paths(group):
                self._sources.append((path, context._replace(source_index=len(self._sources))))
        _check_paths([path for path, _ in self._sources])
        # The options are pickled with each work unit, which needs no list of sources.
        self._options = replace(options, spam=(), ham=(), sent=())
        self._given_task = options.task
        self._tables: dict[tuple[TableSchema, tuple[str, ...]], ResolvedTable] = {}
        self._warn = warn
        self._labelled_only = False
        self._warning_count = self._mbox_message_count = 0
        self.statistics: list[SourceStatistics] = []
        self.sent_messages: list[SentMessage] = []

    @property
    def options(self) -> ReadOptions:
        """The options that tables are read with."""
        return self._options

    @property
    def table_schema(self) -> TableSchema | None:
        """The schema of the tables of the run. Of several, the choice ignores their order."""
        return min((schema for schema, _ in self._tables), key=repr, default=None)

    def adopt_model(
        self, task: str | None, classes: Sequence[str], schema: TableSchema | None
    ) -> None:
        """From now on, read for a model with this `task`, these `classes` and this `schema`."""
        if task and self._given_task not in (None, task):
            raise UsageError(f"the model's task is {task}, not {self._given_task}")
        task = task or self._given_task
        self._options = replace(
            self._options, task=task, known_classes=tuple(classes), stored_schema=schema
        )

    @property
    def has_sent_sources(self) -> bool:
        """Whether any source was given as sent mail."""
        return any(context.is_sent_source for _, context in self._sources)

    @property
    def source_key(self) -> int:
        """The number that identifies these sources from one run to the next."""
        paths = (path for path, context in self._sources if not context.is_sent_source)
        return compute_source_key(p if is_imap_url(p) else os.path.abspath(p) for p in paths)

    def __iter__(self) -> Iterator[SourcedMessage]:
        return chain.from_iterable(self.read_batches(labelled_only=False))

    def read_labelled(self) -> Iterator[SourcedMessage]:
        """Yield only the messages that have a label. Raise `SourceError` if there are none."""
        return chain.from_iterable(self.read_batches(labelled_only=True))

    def read_batches(self, labelled_only: bool) -> Iterator[Batch]:
        """Read every work unit in this process, and yield the batches that are not empty."""
        for work_unit in self.plan_work_units(labelled_only):
            batch = work_unit.read()
            batch.sources = self.record_statistics(batch.statistics)
            if batch:
                yield batch
        self.finish_run()

    def plan_work_units(
        self, labelled_only: bool, for_training: bool = False
    ) -> Iterator[WorkUnit]:
        """Start a run, and yield its work units.

        labelled_only: skip the messages that have no label.
        for_training: collect `sent_messages`, and set `include_unsupported` of `ReadOptions`.
        """
        self._options = replace(self._options, include_unsupported=for_training)
        self._labelled_only, self._warning_count = labelled_only, 0
        self.statistics = [SourceStatistics(_format_source(path)) for path, _ in self._sources]
        self.sent_messages, self._tables = [], {}
        sources = [(path, c._replace(reads_sent=for_training)) for path, c in self._sources]
        return Planner(self._options, labelled_only, self._warn).plan_work_units(sources)

    def record_statistics(self, statistics: BatchStatistics) -> Sequence[str]:
        """Add the `statistics` of the next batch in order, and return its messages' final names."""
        for key, count in statistics.counts.items():
            self.statistics[key.source_index].add_count(key, count)
        for source_index, table in statistics.tables:
            self.statistics[source_index].column_notes.append(table.note)
            self._record_table(table)
        self.sent_messages += statistics.sent_messages
        for warning in statistics.warnings:
            self._warning_count += 1
            self._warn(warning)
        offset = self._mbox_message_count if statistics.is_mbox_continuation else 0
        self._mbox_message_count = offset + statistics.mbox_message_count
        if not offset:
            return statistics.names
        split_names = (name.rpartition(":") for name in statistics.names)
        return [f"{path}:{offset + int(number)}" for path, _, number in split_names]

    def finish_run(self) -> None:
        """End the run. If it read no message, raise a `SourceError` that gives the cause.

        Sources that are merely empty are an error only in a run with `labelled_only`.
        """
        total = self.sum_statistics()
        if self._labelled_only and not (self._options.task or self._options.any_class):
            _check_one_task(total.read.keys() - {SENT})
        is_empty = not self._warning_count and total.skipped.keys() <= {EMPTY, DELETED, NOT_MAIL}
        has_unsupported = self._options.include_unsupported and any(
            unsupported.reason in total.skipped for unsupported in UNSUPPORTED_LABELS.values()
        )
        # Sent mail must not hide that the other sources have no labels.
        has_read = total.read and (total.read.keys() != {SENT} or NO_LABEL not in total.skipped)
        if has_read or has_unsupported or (is_empty and not self._labelled_only):
            return
        names = ", ".join(statistics.name for statistics in self.statistics[:3])
        if NO_LABEL in total.skipped:
            raise SourceError(
                f"{names}: no labels; use directories named spam and ham, a label column, --spam "
                "and --ham, or --any-class to make each directory a class"
            )
        reasons = f" ({', '.join(total.skipped)})" if total.skipped else ""
        raise SourceError(f"{names}: no messages{reasons}")

    def sum_statistics(self) -> SourceStatistics:
        """Return the counts of all the sources together."""
        total = SourceStatistics(f"{len(self.statistics):,} sources")
        for statistics in self.statistics:
            total.read.update(statistics.read)
            total.skipped.update(statistics.skipped)
        return total

    def read_feature_rows(self, columns: Sequence[str] | None = None) -> "list[FeatureRow]":
        """Read the sources as feature tables: only `columns`, or all features and the label."""
        from .feature_rows import read_feature_rows

        paths = [path for path, context in self._sources if not context.explicit_label]
        if len(paths) < len(self._sources) or self._options.text_columns:
            raise UsageError(
                "a table of features is given as a SOURCE, without --spam, --ham or --text-column"
            )
        self._tables = {}
        return read_feature_rows(paths, self._options, columns, self._record_table)

    def _record_table(self, table: ResolvedTable) -> None:
        self._report_columns(table.note)
        if (key := (table.schema, table.column_names)) not in self._tables:
            for other in self._tables.values():
                table.check_consistent(other)
            self._tables[key] = table

    def _report_columns(self, note: str) -> None:
        """A hook that is called for each table, with a line that names the columns read."""


def _check_one_task(labels: set[str]) -> None:
    """Refuse spam and ham beside a table of truth values, which probably mean the same."""
    others = labels - {SPAM, HAM}
    if others and others != labels and all(map(parse_spam_label, others)):
        raise SourceError(
            f"some labels are spam or ham, and others are {min(others)!r}; pass --task spam or "
            "--task classes"
        )


def _format_source(source: str) -> str:
    """Return the display name of `source`. Raise `UsageError` for a URL that has a password."""
    if not is_imap_url(source):
        return source
    from .imap import Address

    return str(Address.from_url(source))


def _check_paths(paths: list[str]) -> None:
    if not paths:
        raise UsageError("no source was given")
    if paths.count(STANDARD_INPUT) > 1:
        raise UsageError("standard input (-) can be read only once")
    for path in paths:
        if is_imap_url(path):
            _format_source(path)
        elif path != STANDARD_INPUT and not os.path.lexists(path):
            raise SourceError(f"{path}: no such file or directory")


def read_sources(
    *sources: PathName,
    spam: Paths = (),
    ham: Paths = (),
    any_class: bool = False,
    text_column: str | Sequence[str] | None = None,
    label_column: str | None = None,
    weight_column: str | None = None,
    header: bool | None = None,
    task: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    exclude: Paths = (),
    warn: Callable[[str], None] = log_warning,
) -> Sources:
    """Stream the messages in files, directories, mailboxes, archives, tables and IMAP accounts.

    sources: paths or URLs whose folder names or columns give the labels. `-` is standard input.
    spam, ham: additional sources, whose messages get that label.
    any_class: every subdirectory name is a class.
    text_column, label_column, weight_column: by name or by number from 1. Several text columns are
        joined.
    header: whether a table has a header row. None detects it.
    task: `spam` maps labels such as 1 and 0 to spam and ham; `classes` keeps every label as it is.
    encoding, delimiter: those of a table. None detects them.
    exclude: model files among the sources. They and their auxiliary files are never opened.
    warn: called with a message for each file that cannot be read.

    Returns an iterable of messages, each with the attributes `source`, `data` and `label`.
    """
    text_columns = [text_column] if isinstance(text_column, str) else text_column or ()
    options = ReadOptions(
        spam=spam,
        ham=ham,
        text_columns=tuple(text_columns),
        label_column=label_column,
        weight_column=weight_column,
        has_header=header,
        task=task,
        encoding=encoding,
        delimiter=delimiter,
        any_class=any_class,
        exclude=tuple(list_paths(exclude)),
    )
    return Sources([path for source in sources for path in list_paths(source)], options, warn)
