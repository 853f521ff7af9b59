"""Counts of the messages that were read from each source, and of those that were skipped."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..formatting import format_counts
from ..mail.senders import SentMessage
from ..tables.schema import ResolvedTable

UNLABELLED, SENT = "unlabelled", "sent"
# The reasons for skipping a file that holds no message.
EMPTY, DELETED, NOT_MAIL = "empty", "deleted", "not mail"
_MAX_LISTED_CLASSES = 10


class CountKey(NamedTuple):
    """What a message is counted under. `outcome` is its label, or the reason for skipping it."""

    source_index: int
    folder: str
    outcome: str
    is_read: bool


@dataclass
class SourceStatistics:
    """The message counts of one source, or of one folder in it.

    read: the number of messages read, by label.
    skipped: the number of messages or files skipped, by reason.
    folders: the statistics of each folder, mailbox or table in the source, by name.
    column_notes: for each table, a line that names the columns that were read.
    """

    name: str
    read: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    folders: dict[str, "SourceStatistics"] = field(default_factory=dict)
    column_notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        read = format_counts(dict(sorted(self.read.items()))) or "nothing"
        if len(self.read) > _MAX_LISTED_CLASSES:
            read = f"{self.read.total():,} in {len(self.read):,} classes"
        skipped = format_counts({f"({reason})": n for reason, n in sorted(self.skipped.items())})
        return f"{self.name}: read {read}" + (f"; skipped {skipped}" if skipped else "")

    def add_count(self, key: CountKey, count: int) -> None:
        """Add `count` messages to this source, and to the folder that `key` names."""
        targets = [self]
        if key.folder:
            targets.append(self.folders.setdefault(key.folder, SourceStatistics(key.folder)))
        for target in targets:
            (target.read if key.is_read else target.skipped)[key.outcome] += count


@dataclass
class BatchStatistics:
    """What one batch adds to the statistics of its sources. A worker sends it to the caller.

    names: the names of the batch's messages.
    warnings: one line for each file that could not be read.
    tables: pairs of a source index and a table that starts in this batch.
    sent_messages: the sent mail that was found. It is no part of the batch.
    mbox_message_count: for a byte range of an mbox, its number of messages, with deleted ones.
    is_mbox_continuation: the numbers in `names` count from the start of the range, not the file.
    """

    names: Sequence[str] = ()
    counts: Counter[CountKey] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    tables: list[tuple[int, ResolvedTable]] = field(default_factory=list)
    sent_messages: list[SentMessage] = field(default_factory=list)
    mbox_message_count: int = 0
    is_mbox_continuation: bool = False
