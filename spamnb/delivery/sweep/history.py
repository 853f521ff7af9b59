"""The state machine of one message, driven by the folders in which its copies appear.

A message becomes a training example only through an action of the user or of the server's own
filter, never through spamnb's verdict.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from ...labels.names import HAM, SPAM
from ...labels.policy import FolderKind, LabelOrigin, MessageFlags, get_rank, label_message

# The time that the user has to move a missed spam to the junk folder, before it may count as ham.
GRACE_PERIOD_SECONDS = 7 * 86400


class Disposition(StrEnum):
    """Where a message belongs, and who decided that. The values are stored in the state file."""

    UNKNOWN = "unknown"
    KEPT = "kept"  # in the inbox or a personal folder, and never in the junk folder
    CLASSIFIED_AS_SPAM = "swept"  # in the junk folder because of spamnb's verdict
    REPORTED_AS_SPAM = "junked"  # put in the junk folder by the user or the server
    COPIED = "copied"  # copied from the junk folder to the inbox, and still in both
    RESTORED = "rescued"  # moved out of the junk folder by the user


class Task(StrEnum):
    """The pending work for a message. The values are stored in the state file."""

    NONE = ""
    CLASSIFY = "judge"
    MOVE = "move"
    WAIT = "wait"  # for the end of the grace period, to see whether the user keeps the message
    RECORD_VERDICT = "record"  # in the model, which a sweep of state format 1 did not do


class MessageCopy(NamedTuple):
    """A copy of a message that a scan has found.

    kind, flags: those of its folder, and its own.
    internal_date: its INTERNALDATE.
    is_backlog: whether it was there when the folder was first scanned.
    is_also_in_junk: whether the junk folder has another copy.
    """

    kind: FolderKind
    flags: MessageFlags
    internal_date: int
    is_backlog: bool
    is_also_in_junk: bool


@dataclass
class MessageHistory:
    """What the sweeps know about one message, which may have copies in several folders.

    key: the digest that identifies the message.
    disposition: where it belongs.
    task: the pending work, other than training.
    due_time: the Unix time at which its grace period ends.
    training_label: `SPAM`, `HAM`, or empty if it is not a training example.
    origin: where that label came from.
    is_trained: whether the model has been updated with that label.
    junk_internal_date: the INTERNALDATE of its copy in the junk folder. A move or a copy preserves
        this date, but a second delivery of the same message has a different one.
    has_left_junk: whether that copy is missing, and may yet be found in another folder.
    was_junk_replaced: whether it is missing because the folder was renamed or renumbered.
    min_junk_uid: the lowest UID that a pending move can give it in the junk folder.
    has_own_verdict: whether `spamnb filter` or `spamnb serve` flagged it as spam on delivery.
    """

    key: bytes
    disposition: Disposition = Disposition.UNKNOWN
    task: Task = Task.NONE
    due_time: float = 0
    training_label: str = ""
    origin: LabelOrigin = LabelOrigin.MAILBOX
    is_trained: bool = False
    junk_internal_date: int = 0
    has_left_junk: bool = False
    was_junk_replaced: bool = False
    min_junk_uid: int = 0
    has_own_verdict: bool = False

    @property
    def is_spam(self) -> bool:
        """Whether the last decision about the message was to put it in the junk folder."""
        return self.disposition in (Disposition.CLASSIFIED_AS_SPAM, Disposition.REPORTED_AS_SPAM)

    def record_unscanned_copy(self, copy: MessageCopy, disposition: Disposition) -> None:
        """Adopt the `disposition` of a message that has the date and size of `copy`, but no key."""
        if disposition == Disposition.REPORTED_AS_SPAM:
            # Two backlog messages of one junk folder may be identical.
            if not (copy.is_backlog and copy.kind is FolderKind.JUNK):
                self.disposition, self.junk_internal_date = disposition, copy.internal_date
        elif not copy.is_backlog:
            self.disposition = disposition

    def record_junk_copy(self, copy: MessageCopy) -> None:
        """Record a new `copy` in the junk folder."""
        self.junk_internal_date, self.has_left_junk = copy.internal_date, False
        if self.task == Task.MOVE:
            return
        if self.disposition in (Disposition.KEPT, Disposition.RESTORED):
            self.disposition, self.task = Disposition.REPORTED_AS_SPAM, Task.NONE
            self._schedule_training(SPAM, LabelOrigin.CORRECTION)
        elif self.disposition == Disposition.UNKNOWN:
            self.disposition = (
                Disposition.CLASSIFIED_AS_SPAM
                if copy.flags.has_own_verdict
                else Disposition.REPORTED_AS_SPAM
            )
            self._schedule_training(*label_message(copy.kind, copy.flags))

    def record_junk_removal(self, was_folder_replaced: bool = False) -> None:
        """Record that the copy in the junk folder is gone, alone or if `was_folder_replaced`."""
        self.has_left_junk, self.was_junk_replaced = True, was_folder_replaced

    def record_inbox_copy(self, copy: MessageCopy, is_exempt: bool, now: float) -> None:
        """Record a new `copy` in the inbox: new mail, a moved message or a second delivery.

        is_exempt: whether to keep a new message without classifying it.
        now: the current Unix time.
        """
        if self.disposition == Disposition.UNKNOWN:
            self.disposition, self.task = Disposition.KEPT, Task.CLASSIFY
            self.has_own_verdict = copy.flags.has_own_verdict
            if is_exempt:
                self.keep_message(now)
        elif self.is_spam and self.task != Task.MOVE:
            is_same_delivery = copy.internal_date == self.junk_internal_date
            if self.has_left_junk or (is_same_delivery and not copy.is_also_in_junk):
                self.record_restore()
            elif is_same_delivery:
                self.disposition, self.task = Disposition.COPIED, Task.NONE
            else:
                self.task = Task.CLASSIFY

    def record_filed_copy(self, copy: MessageCopy, now: float) -> None:
        """Record a `copy` in a personal folder or the inbox's backlog, at the Unix time `now`."""
        if self.disposition == Disposition.UNKNOWN:
            self.disposition, self.has_own_verdict = Disposition.KEPT, copy.flags.has_own_verdict
            self.keep_message(now)
            if copy.is_backlog:
                self.end_grace_period(copy.kind, copy.flags, now)
        elif self.is_spam and copy.is_also_in_junk:
            # The two folders contradict each other.
            if copy.is_backlog and self.origin == LabelOrigin.MAILBOX:
                self.training_label = ""
        elif self.is_spam and self._was_moved_from_junk(copy):
            self.record_restore()

    def record_keyword(self, kind: FolderKind, flags: MessageFlags) -> None:
        """Record the label keyword, if any, in the `flags` of a copy in a folder of this `kind`."""
        if flags.keyword_label:
            self._schedule_training(*label_message(kind, flags))

    def record_restore(self) -> None:
        """Record that the user moved the message out of the junk folder."""
        self.disposition, self.task = Disposition.RESTORED, Task.NONE
        self._schedule_training(HAM, LabelOrigin.CORRECTION)

    def record_completed_move(self) -> None:
        """Record that a sweep has finished moving the message to the junk folder."""
        self.task = Task.NONE
        if self.disposition == Disposition.KEPT:
            self.disposition = Disposition.CLASSIFIED_AS_SPAM

    def keep_message(self, now: float) -> None:
        """Leave the message where it is. If it is new, its grace period starts at `now`."""
        self.task = Task.NONE
        if self.disposition == Disposition.KEPT:
            self.task, self.due_time = Task.WAIT, now + GRACE_PERIOD_SECONDS

    def end_grace_period(self, kind: FolderKind, flags: MessageFlags, now: float) -> None:
        """Label the message by a copy's folder `kind` and `flags`, or wait again from `now`."""
        label, origin = label_message(kind, flags._replace(has_own_verdict=self.has_own_verdict))
        if label:
            self.task = Task.NONE
            self._schedule_training(label, origin)
        elif self.task == Task.WAIT:
            self.keep_message(now)

    def _was_moved_from_junk(self, copy: MessageCopy) -> bool:
        if copy.is_backlog:
            # An unknown folder may be the junk folder under a new name.
            return self.has_left_junk and not self.was_junk_replaced
        return self.has_left_junk or copy.internal_date == self.junk_internal_date

    def _schedule_training(self, label: str | None, origin: LabelOrigin) -> None:
        """Request training as `label`, unless the current label outranks or repeats it."""
        rank_increase = get_rank(origin) - (get_rank(self.origin) if self.training_label else 0)
        is_repeated = label == self.training_label and not rank_increase
        if label and rank_increase >= 0 and not is_repeated:
            self.training_label, self.origin, self.is_trained = label, origin, False
