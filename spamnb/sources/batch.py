"""Messages and batches of messages, and the work units that produce them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple, Protocol, TypeAlias

from ..errors import SourceError
from ..labels.policy import MAILBOX_KINDS, LabelOrigin
from ..mail.senders import parse_sent_message
from ..mail.verdict_headers import has_own_spam_verdict
from ..parallel.batching import DOCUMENT_OVERHEAD_BYTES, batch_by_size
from .folders import LabelContext, ResolvedLabel
from .statistics import NOT_MAIL, SENT, UNLABELLED, BatchStatistics, CountKey


class SourcedMessage(NamedTuple):
    """A message as it was read from a source.

    source: the message's name, such as `box.mbox:12`.
    data: its bytes or, for a table row, its text.
    label: its class, if it has one.
    repeat: the number of earlier rows with the same text, in any table of the same run.
    origin: where the label came from or, for a mailbox, why there is none.
    weight: how much it counts in training.
    """

    source: str
    data: bytes | str
    label: str | None = None
    repeat: int = 0
    origin: LabelOrigin = LabelOrigin.DIRECTORY
    weight: float = 1.0


class WorkUnitError(SourceError):
    """A work unit's file is missing or different in this process, so its planner must read it."""


class WorkUnit(Protocol):
    """A part of the input that can be pickled, and read in another process."""

    @property
    def size(self) -> int:
        """The approximate number of bytes to read."""

    def read(self) -> "Batch":
        """Read the messages. Outside the process that planned it, may raise `WorkUnitError`."""


@dataclass
class Batch:
    """Messages stored by column, with the fields of `SourcedMessage`. It is also a `WorkUnit`.

    origins: None means `DIRECTORY` for all.
    statistics: pass it to `Sources.record_statistics`, which returns the final `sources`.
    weights: None means 1 for all.
    groups, dates: the cells of a table's group column and date column, if it has them.
    standalone_rows: the messages that were read from files or mboxes outside any mail account.
    """

    sources: Sequence[str]
    documents: Sequence[bytes | str]
    labels: Sequence[str | None]
    repeats: Sequence[int]
    origins: Sequence[LabelOrigin] | None = None
    statistics: BatchStatistics = field(default_factory=BatchStatistics)
    weights: Sequence[float] | None = None
    groups: Sequence[str] | None = None
    dates: Sequence[str] | None = None
    standalone_rows: Sequence[int] = ()

    def __post_init__(self) -> None:
        self.statistics.names = self.sources

    @classmethod
    def from_messages(
        cls, messages: Sequence[SourcedMessage], statistics: BatchStatistics | None = None
    ) -> "Batch":
        """Build a batch from `messages`."""
        statistics = statistics or BatchStatistics()
        if not messages:
            return cls([], [], [], [], None, statistics)
        columns = map(list, zip(*messages, strict=True))
        sources, documents, labels, repeats, origins, weights = columns
        batch = cls(sources, documents, labels, repeats, origins, statistics)
        batch.weights = None if set(weights) == {1} else weights
        return batch

    def __len__(self) -> int:
        return len(self.documents)

    def __iter__(self) -> Iterator[SourcedMessage]:
        columns = self.sources, self.documents, self.labels, self.repeats
        origins = self.origins or repeat(LabelOrigin.DIRECTORY)
        return map(SourcedMessage, *columns, origins, self.weights or repeat(1.0))

    @property
    def size(self) -> int:
        """The total length of the documents."""
        return sum(map(len, self.documents))

    def read(self) -> "Batch":
        """Return the batch itself."""
        return self


def _estimate_message_size(message: SourcedMessage) -> int:
    return len(message.data) + DOCUMENT_OVERHEAD_BYTES


def batch_messages(messages: Iterable[SourcedMessage]) -> Iterator[Batch]:
    """Group `messages` into batches by size."""
    return map(Batch.from_messages, batch_by_size(messages, _estimate_message_size))


class RawMessage(NamedTuple):
    """A message that has been read, but not yet labelled or counted.

    is_correction: the user gave it by itself, and not in a directory or a mailbox.
    """

    name: str
    data: bytes
    context: LabelContext
    is_correction: bool = False


class SkippedInput(NamedTuple):
    """A file or message that is not read. `warning` is set if that may have lost messages."""

    reason: str
    context: LabelContext
    warning: str = ""


# What reading a file yields. The rows of a table come as complete batches.
ReadResult: TypeAlias = RawMessage | SkippedInput | Batch


def resolve_outcome(context: LabelContext, labelled_only: bool) -> tuple[ResolvedLabel, CountKey]:
    """Return the label of a message in `context`, and the key to count it under.

    labelled_only: a message without a label is skipped.
    """
    resolved = context.resolve_label()
    is_read = resolved.label is not None or not labelled_only
    outcome = resolved.label or UNLABELLED if is_read else resolved.reason
    return resolved, CountKey(context.source_index, context.folder, outcome, is_read)


class BatchBuilder:
    """Labels and counts read results, and collects their messages into a batch.

    labelled_only: skip the messages that have no label.
    include_unsupported: see `ReadOptions`.
    """

    def __init__(self, labelled_only: bool, include_unsupported: bool) -> None:
        self._labelled_only, self._include_unsupported = labelled_only, include_unsupported
        self._messages: list[SourcedMessage] = []
        self._standalone_rows: list[int] = []
        self.statistics = BatchStatistics()
        self.size = 0

    def add_result(self, result: ReadResult) -> None:
        """Count `result`, and add its messages unless they are skipped."""
        statistics = self.statistics
        if isinstance(result, Batch):
            for message in result:
                self._append_message(message)
            statistics.counts.update(result.statistics.counts)
            statistics.tables += result.statistics.tables
        elif isinstance(result, SkippedInput):
            reason, context, warning = result
            statistics.counts[CountKey(context.source_index, context.folder, reason, False)] += 1
            if warning:
                statistics.warnings.append(warning)
        else:
            self._add_message(*result)

    def build_batch(self) -> Batch:
        """Return everything that was added."""
        batch = Batch.from_messages(self._messages, self.statistics)
        batch.standalone_rows = self._standalone_rows
        return batch

    def _add_message(
        self, name: str, data: bytes, context: LabelContext, is_correction: bool
    ) -> None:
        if context.is_sent_mail:
            self._add_sent_message(data, context)
            return
        if context.kind in MAILBOX_KINDS and has_own_spam_verdict(data):
            context = context._replace(flags=context.flags._replace(has_own_verdict=True))
        (label, _, origin), key = resolve_outcome(context, self._labelled_only)
        self.statistics.counts[key] += 1
        if key.is_read or (self._include_unsupported and not origin.is_evidence):
            origin = LabelOrigin.CORRECTION if is_correction and label else origin
            if not (context.in_account or context.kind in MAILBOX_KINDS):
                self._standalone_rows.append(len(self._messages))
            self._append_message(SourcedMessage(name, data, label, 0, origin))

    def _add_sent_message(self, data: bytes, context: LabelContext) -> None:
        if message := parse_sent_message(data):
            self.statistics.sent_messages.append(message)
        outcome = SENT if message else NOT_MAIL
        key = CountKey(context.source_index, context.folder, outcome, bool(message))
        self.statistics.counts[key] += 1

    def _append_message(self, message: SourcedMessage) -> None:
        self._messages.append(message)
        self.size += _estimate_message_size(message)
