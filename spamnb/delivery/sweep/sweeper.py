"""Sweep an account, once or continuously: scan its folders, train, classify and move."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple, NoReturn

from ...errors import ModelError, SourceError, UsageError
from ...labels.names import BINARY_CLASSES, HAM, SPAM
from ...model.spamfilter import SpamFilter
from ...model.verdict import Verdict
from ...parallel.batching import batch_by_size
from ...sources.batch import SourcedMessage
from ...sources.folders import UNLABELLED_KINDS
from ...sources.imap.address import Address
from ...sources.imap.errors import TransientImapError
from ...sources.imap.folders import INBOX, ImapFolder, find_folder_by_name, find_junk_folder
from ...sources.imap.login import PasswordProvider
from ...sources.imap.session import FetchedMessage, ImapSession, open_session
from ..verdicts import classify_messages
from .cursors import read_statuses, update_cursors
from .downloader import MAX_SWEEP_BYTES, Downloader
from .flags import end_grace_periods, scan_keywords
from .history import Task
from .moving import JunkMover, create_junk_folder, has_not_junk_keyword
from .scanner import FolderScanner
from .sent import SentMailReader
from .state import (
    CopiesByFolder,
    ScanStatus,
    SweepState,
    get_state_path,
    load_state_copy,
    lock_state,
)

_MAX_BATCH_MESSAGES = 500
_MAX_BATCH_BYTES = 16 << 20
_FIRST_UPDATE_BATCH_COUNT = 4
# IDLE reports changes to the inbox only, so the other folders are polled at this interval. The
# traffic also keeps NAT routers from dropping the connection.
_POLL_INTERVAL_SECONDS = 60
# A mail client's move may take several commands, and new mail arrives in bursts.
_DEBOUNCE_SECONDS = 1
_RETRY_DELAYS_SECONDS = (1, 2, 4, 8, 15, 30, 60, 120)


@dataclass
class SweepSummary:
    """What one sweep did or, in a dry run, would do.

    junk_folder: its name. It is empty in a dry run that would have had to create it.
    is_first_run: whether the account had no state before.
    personal_folder_count: the number of folders scanned, besides the inbox and the junk folder.
    inbox_next_uid: the first UID in the inbox that the sweep did not scan.
    classified_count, moved_count: numbers of new messages.
    trained_counts: the number of training examples, by label.
    sent_count: the number of sent messages that were read.
    """

    junk_folder: str
    is_first_run: bool = False
    personal_folder_count: int = 0
    inbox_next_uid: int = 0
    classified_count: int = 0
    moved_count: int = 0
    trained_counts: Counter[str] = field(default_factory=Counter)
    sent_count: int = 0


@dataclass
class Sweeper:
    """Sweeps one account.

    spam_filter: classifies and is trained. It must have a path, beside which the state is kept.
    on_spam: receives the content and the verdict of each message that is to be moved.
    on_notice: receives warnings and progress messages.
    junk_folder: the name of the junk folder. With None, it is detected or else created.
    is_dry_run: change nothing, on the server or on disk.
    get_time: returns the current Unix time.
    """

    spam_filter: SpamFilter
    on_spam: Callable[[bytes, Verdict], None]
    on_notice: Callable[[str], None]
    junk_folder: str | None = None
    is_dry_run: bool = False
    get_time: Callable[[], float] = time.time
    # Kept between sweeps, so that a continuous dry run reports each message once.
    _dry_run_state: SweepState | None = field(default=None, init=False)
    _reported_failures: set[str] = field(default_factory=set, init=False)

    def sweep_account(self, session: ImapSession) -> SweepSummary:
        """Train on the changes that the user has made in `session`'s account, and move new spam."""
        if self.spam_filter.messages.keys() - BINARY_CLASSES:
            raise ModelError(
                f"{self.spam_filter.path}: the model has classes other than spam and ham"
            )
        with self._open_state(session.address) as state:
            folders = session.list_folders()
            junk_folder = self._resolve_junk_folder(session, state, folders)
            downloader = Downloader(session, state, junk_folder, self._report_failure)
            return _Sweep(self, session, downloader, state, junk_folder).run_steps(folders)

    def watch_account(
        self,
        address: Address,
        password_provider: PasswordProvider,
        on_summary: Callable[[SweepSummary], None],
    ) -> NoReturn:
        """Sweep the account at `address` whenever its inbox changes, and at a regular interval.

        After a `TransientImapError` it reconnects, with backoff. Any other exception ends it.

        password_provider: supplies the password for each connection.
        on_summary: receives the summary of each sweep.
        """
        failure_count = 0
        while True:
            try:
                with open_session(address, password_provider, self.on_notice) as session:
                    while True:
                        summary = self.sweep_account(session)
                        on_summary(summary)
                        failure_count = 0
                        _wait_for_inbox_change(session, summary.inbox_next_uid)
                        time.sleep(_DEBOUNCE_SECONDS)
            except TransientImapError as error:
                delay = _RETRY_DELAYS_SECONDS[min(failure_count, len(_RETRY_DELAYS_SECONDS) - 1)]
                self.on_notice(f"{error}; trying again in {delay} s")
                failure_count += 1
                time.sleep(delay)

    def _report_failure(self, name: str, error: SourceError) -> None:
        if name not in self._reported_failures:
            self._reported_failures.add(name)
            self.on_notice(f"cannot read {name}, so the next sweep tries again: {error}")

    def _open_state(self, address: Address) -> AbstractContextManager[SweepState]:
        path = get_state_path(str(self.spam_filter.path), address)
        if not self.is_dry_run:
            return lock_state(path)
        self._dry_run_state = self._dry_run_state or load_state_copy(path)
        return nullcontext(self._dry_run_state)

    def _resolve_junk_folder(
        self, session: ImapSession, state: SweepState, folders: list[ImapFolder]
    ) -> str:
        if self.junk_folder:
            folder = find_folder_by_name(folders, self.junk_folder)
            if folder.name == INBOX or folder.kind in UNLABELLED_KINDS:
                raise UsageError(f"{folder.name} cannot be the junk folder")
            return folder.name
        cursors = state.get_cursors().values()
        previous_name = next((cursor.folder for cursor in cursors if cursor.is_junk), "")
        name = find_junk_folder(folders, session.count_messages, previous_name)
        if not name and not self.is_dry_run:
            name = create_junk_folder(session)
            self.on_notice(f"found no junk folder, so created {name}; use --junk to choose another")
        return name or ""


def _wait_for_inbox_change(session: ImapSession, next_uid: int) -> None:
    """Return when the inbox changes or has mail from `next_uid` on, or after the poll interval."""
    if session.select_folder(INBOX).next_uid != next_uid:
        return
    with session.use_client() as client:
        if not client.has_capability("IDLE"):
            time.sleep(_POLL_INTERVAL_SECONDS)
            return
        client.idle()
        client.idle_check(timeout=_POLL_INTERVAL_SECONDS)
        client.idle_done()


class _DownloadedMessage(NamedTuple):
    key: bytes
    url: str
    response: FetchedMessage


class _Sweep:
    """The steps of one sweep. Each commits its progress, so that the next sweep can resume."""

    def __init__(
        self,
        sweeper: Sweeper,
        session: ImapSession,
        downloader: Downloader,
        state: SweepState,
        junk_folder: str,
    ) -> None:
        self._sweeper = sweeper
        self._filter = sweeper.spam_filter
        self._session = session
        self._downloader = downloader
        self._state = state
        self._junk_folder = junk_folder
        self._start_time = sweeper.get_time()
        self._summary = SweepSummary(junk_folder, is_first_run=INBOX not in state.get_cursors())

    def run_steps(self, all_folders: list[ImapFolder]) -> SweepSummary:
        session, downloader, state = self._session, self._downloader, self._state
        folders = read_statuses(session, downloader, all_folders, self._junk_folder)
        self._reset_lost_training()
        # Listed after the inbox, so that every message that a new reply answers is included.
        sent_reader = SentMailReader(session, downloader, state, self._filter.senders, all_folders)
        update_cursors(state, folders + sent_reader.folders, downloader.unreadable_folders)
        skipped_count = sent_reader.queue_new_messages(self._sweeper.is_dry_run)
        self._summary.sent_count = sent_reader.record_messages(self._sweeper.is_dry_run)
        scanner = FolderScanner(session, downloader, state, folders, self._start_time)
        scanner.scan_junk_folder()
        # An interrupted move is completed first, or its reversal by the user would go unnoticed.
        self._move_spam()
        if skipped_count := skipped_count + scanner.scan_other_folders():
            self._sweeper.on_notice(
                f"left out {skipped_count:,} older messages, to limit the download"
            )
        for folder in folders:
            scan_keywords(session, state, downloader, folder)
        end_grace_periods(state, downloader, folders, self._start_time)
        for label in (SPAM, HAM):
            self._train_class(label)
        self._classify_new_messages()
        if self._move_spam():
            scanner.scan_junk_folder()
        # A message that awaits a move has left the inbox, unless its copy is known or unscanned.
        if not state.find_unscanned_uids(INBOX, ScanStatus.QUEUED):
            inbox_keys = self._find_inbox_copies(Task.MOVE).values()
            self._complete_moves(set(state.find_keys_with_task(Task.MOVE)).difference(inbox_keys))
        self._record_earlier_verdicts()
        if downloader.has_reached_limit:
            self._sweeper.on_notice(
                f"downloaded {MAX_SWEEP_BYTES // 10**6} MB, so the next sweep does the rest"
            )
        self._summary.personal_folder_count = sum(
            folder.name not in (INBOX, self._junk_folder) for folder in folders
        )
        self._summary.inbox_next_uid = state.get_cursor(INBOX).next_uid
        return self._summary

    def _reset_lost_training(self) -> None:
        class_sizes = self._filter.messages
        # A model over a base needs neither class.
        may_lack_class = self._filter.has_base and os.path.exists(str(self._filter.path))
        for label in (SPAM, HAM):
            # The model was deleted, or replaced by one that lacks this class.
            if not (class_sizes.get(label) or may_lack_class):
                self._state.reset_training(label)
        self._state.commit()

    def _train_class(self, label: str) -> None:
        copies = self._state.find_untrained_copies(label, self._junk_folder)
        if self._sweeper.is_dry_run:
            self._record_training(label, {key for keys in copies.values() for key in keys.values()})
            return
        batches = self._download_batches(copies, is_newest_first=True)
        for update_index, first_batch in enumerate(batches):
            # Each update refits the whole model, so each takes twice as many batches as the last.
            batch_count = _FIRST_UPDATE_BATCH_COUNT << update_index
            messages = chain(first_batch, chain.from_iterable(islice(batches, batch_count - 1)))
            self._update_model(messages, label)
            if update_index:
                trained_count = self._summary.trained_counts[label]
                self._sweeper.on_notice(f"learned {trained_count:,} {label} so far")

    def _update_model(self, messages: Iterable[_DownloadedMessage], label: str) -> None:
        keys: set[bytes] = set()

        def stream_examples() -> Iterator[SourcedMessage]:
            for key, url, response in messages:
                keys.add(key)
                origin = self._state.get_history(key).origin
                yield SourcedMessage(url, response.content, label, 0, origin)

        self._filter.learn(stream_examples())
        self._record_training(label, keys)

    def _record_training(self, label: str, keys: set[bytes]) -> None:
        for key in keys:
            with self._state.edit_history(key) as history:
                self._summary.trained_counts[label] += not history.is_trained
                history.is_trained = True
        self._state.commit()

    def _classify_new_messages(self) -> None:
        for batch in self._download_batches({INBOX: self._find_inbox_copies(Task.CLASSIFY)}):
            contents = [message.response.content for message in batch]
            verdicts, _ = classify_messages(self._filter, contents)
            spam = [
                (message, verdict)
                for message, verdict in zip(batch, verdicts, strict=True)
                if verdict.label == SPAM and not has_not_junk_keyword(message.response)
            ]
            self._record_own_verdicts([message for message, _ in spam])
            for message in batch:
                with self._state.edit_history(message.key) as history:
                    history.keep_message(self._start_time)
            for message, verdict in spam:
                self._schedule_move(message, verdict)
            self._summary.classified_count += len(batch)
            self._state.commit()

    def _schedule_move(self, message: _DownloadedMessage, verdict: Verdict) -> None:
        with self._state.edit_history(message.key) as history:
            history.task, history.junk_internal_date = Task.MOVE, message.response.internal_date
            if self._junk_folder:
                history.min_junk_uid = self._state.get_cursor(self._junk_folder).next_uid
        self._sweeper.on_spam(message.response.content, verdict._replace(source=message.url))

    def _record_own_verdicts(self, messages: list[_DownloadedMessage]) -> None:
        """Keep a later `train` on the account from learning `messages` as spam."""
        if messages and not self._sweeper.is_dry_run:
            self._filter.record_own_verdicts([message.response.content for message in messages])

    def _record_earlier_verdicts(self) -> None:
        if self._sweeper.is_dry_run:
            return
        for batch in self._download_batches(self._state.find_copies_with_task(Task.RECORD_VERDICT)):
            self._record_own_verdicts(batch)
            for message in batch:
                with self._state.edit_history(message.key) as history:
                    history.task = Task.NONE
            self._state.commit()

    def _move_spam(self) -> int:
        """Move the messages that await it to the junk folder, and return their number."""
        keys_by_uid = self._find_inbox_copies(Task.MOVE)
        mover = JunkMover(
            self._session,
            self._state,
            self._junk_folder,
            keys_by_uid,
            self._downloader.report_failure,
        )
        if keys_by_uid and not self._sweeper.is_dry_run:
            mover.move_messages()
        for key in mover.cancelled_keys:
            with self._state.edit_history(key) as history:
                history.keep_message(self._start_time)
        excluded_keys = mover.postponed_keys | mover.cancelled_keys
        moved_uids = [uid for uid, key in keys_by_uid.items() if key not in excluded_keys]
        for uid in moved_uids:
            self._state.remove_message(INBOX, uid)
        self._complete_moves(keys_by_uid[uid] for uid in moved_uids)
        self._summary.moved_count += len(moved_uids)
        return len(moved_uids)

    def _complete_moves(self, keys: Iterable[bytes]) -> None:
        for key in keys:
            with self._state.edit_history(key) as history:
                history.record_completed_move()
            self._state.confirm_copies(key)
        self._state.commit()

    def _find_inbox_copies(self, task: Task) -> dict[int, bytes]:
        return self._state.find_copies_with_task(task).get(INBOX, {})

    def _download_batches(
        self, copies: CopiesByFolder, is_newest_first: bool = False
    ) -> Iterator[list[_DownloadedMessage]]:
        """Yield the messages at `copies` that can be downloaded in this sweep, in batches."""
        messages = (
            _DownloadedMessage(
                keys_by_uid[response.uid],
                self._session.address.format_message_url(folder, response.uid),
                response,
            )
            for folder, keys_by_uid in copies.items()
            for response in self._downloader.fetch_messages(
                folder, sorted(keys_by_uid, reverse=is_newest_first)
            )
        )
        return batch_by_size(
            messages,
            lambda message: len(message.response.content),
            _MAX_BATCH_BYTES,
            _MAX_BATCH_MESSAGES,
        )
