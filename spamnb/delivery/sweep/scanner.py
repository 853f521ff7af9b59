"""Detect which messages entered each folder, or left the junk folder, since the last sweep."""

import hashlib
import re

from ...labels.policy import FolderKind, MessageFlags
from ...mail.verdict_headers import has_own_spam_verdict
from ...sources.imap.folders import INBOX
from ...sources.imap.session import ANSWERED, FetchedMessage, ImapSession
from .backlog import MAX_BACKLOG_MESSAGES, select_backlog
from .cursors import ScannedFolder
from .downloader import Downloader
from .history import Disposition, MessageCopy, Task
from .state import FolderCursor, ScanStatus, SweepState

# Enough of a message to identify it without downloading all of it.
_KEY_SECTIONS = ("[HEADER]<0.32768>", "[TEXT]<0.4096>")
_HEADERS_ADDED_BY_CLIENTS = re.compile(
    rb"(?im)^(?:x-[!-9;-~]*+|status|lines|content-length):[^\n]*+(?:\n[ \t][^\n]*+)*+"
)


def compute_message_key(message: FetchedMessage) -> bytes:
    """Return the digest that identifies `message` in the state file.

    It is the same in every folder. Two deliveries of one message differ in their Received headers,
    and so have different keys.
    """
    prefix = _HEADERS_ADDED_BY_CLIENTS.sub(b"", message.header) + b"\0" + message.content
    return hashlib.sha256(prefix.translate(None, b" \t\r\n")).digest()[:16]


class FolderScanner:
    """Records the changes to an account's folders in its state, for one sweep.

    Listing a folder queues its new UIDs in the state. Each stays queued until it has been fetched.

    session, downloader: read the account.
    state: is updated and committed.
    folders: from `read_statuses`. Each must have a valid cursor.
    now: the Unix time of the sweep.
    """

    def __init__(
        self,
        session: ImapSession,
        downloader: Downloader,
        state: SweepState,
        folders: list[ScannedFolder],
        now: float,
    ) -> None:
        self._session = session
        self._downloader = downloader
        self._state = state
        self._folders = folders
        self._now = now
        self._inbox = next(folder for folder in folders if folder.name == INBOX)
        self._junk = next((folder for folder in folders if folder.kind is FolderKind.JUNK), None)

    def scan_junk_folder(self) -> None:
        """Record the messages that have entered or left the junk folder."""
        if not self._junk:
            return
        name = self._junk.name
        next_uid = self._downloader.select_folder(name)
        uids = set(self._session.search_uids(1, next_uid))
        known_keys = self._state.get_copies(name)
        unscanned_uids = set(self._state.find_unscanned_uids(name))
        if set(self._state.find_unscanned_uids(name, ScanStatus.QUEUED)) - uids:
            self._record_missed_message()
        for uid in (known_keys.keys() | unscanned_uids) - uids:
            self._state.remove_message(name, uid)
            if uid in known_keys:
                with self._state.edit_history(known_keys[uid]) as history:
                    history.record_junk_removal()
        self._queue_uids(self._junk, uids - unscanned_uids, next_uid)
        self._scan_queued_messages(self._junk)

    def scan_other_folders(self) -> int:
        """Record the backlog, and the messages that have entered the inbox or a personal folder.

        Call `scan_junk_folder` first, so that a restored message is recognized.

        Returns the number of backlog messages that were left out.
        """
        for folder in self._folders:
            if folder is not self._junk:
                with self._downloader.skip_unreadable_folder(folder.name):
                    self._list_new_messages(folder)
        # New mail comes first, or its copy in a new folder would make it look like backlog.
        self._scan_queued_messages(self._inbox)
        skipped_count = select_backlog(self._state, self._downloader, self._folders)
        for folder in self._folders:
            self._scan_queued_messages(folder)
        for key in self._state.find_keys_that_left_junk():
            with self._state.edit_history(key) as history:
                if history.disposition == Disposition.COPIED:
                    history.record_restore()
                # The message may be among those that could not be fetched.
                history.has_left_junk = bool(self._downloader.deferral_count) and history.is_spam
        self._state.commit()
        return skipped_count

    def _list_new_messages(self, folder: ScannedFolder) -> None:
        start, stop = self._state.get_cursor(folder.name).next_uid, folder.status.next_uid
        if start < stop:
            self._downloader.select_folder(folder.name)
            uids = self._session.search_uids(start, stop, *folder.search_criteria)
            self._queue_uids(folder, set(uids), stop)

    def _queue_uids(self, folder: ScannedFolder, uids: set[int], next_uid: int) -> None:
        """Queue those of `uids` that are unknown, and advance the cursor to `next_uid`."""
        cursor = self._state.get_cursor(folder.name)
        has_gaps = sum(uid >= cursor.next_uid for uid in uids) < next_uid - cursor.next_uid
        if has_gaps and folder is not self._inbox and not folder.search_criteria:
            self._record_missed_message()
        new_uids = uids.difference(self._state.get_copies(folder.name))
        is_personal = folder not in (self._inbox, self._junk)
        is_bulk_import = is_personal and len(new_uids) > MAX_BACKLOG_MESSAGES
        for uid in new_uids:
            is_backlog = is_bulk_import or uid < cursor.first_new_uid
            status = ScanStatus.UNINDEXED if is_backlog else ScanStatus.QUEUED
            self._state.add_unscanned(cursor, uid, status)
        if next_uid != cursor.next_uid:
            self._state.set_cursor(cursor._replace(next_uid=next_uid))
        self._state.commit()

    def _record_missed_message(self) -> None:
        """Record that a message left a folder before it was scanned, perhaps for the inbox."""
        cursor = self._state.get_cursor(INBOX)
        self._state.set_cursor(cursor._replace(first_certain_uid=self._inbox.status.next_uid))

    def _scan_queued_messages(self, folder: ScannedFolder) -> None:
        uids = self._state.find_unscanned_uids(folder.name, ScanStatus.QUEUED)
        cursor = self._state.get_cursor(folder.name)
        for message in self._downloader.fetch_messages(folder.name, uids, _KEY_SECTIONS):
            self._record_message(folder, cursor, message)

    def _record_message(
        self, folder: ScannedFolder, cursor: FolderCursor, message: FetchedMessage
    ) -> None:
        key = compute_message_key(message)
        flags = MessageFlags.from_imap_flags(message.flags)
        copy = MessageCopy(
            folder.kind,
            flags._replace(has_own_verdict=has_own_spam_verdict(message.header)),
            message.internal_date,
            is_backlog=message.uid < cursor.first_new_uid,
            is_also_in_junk=bool(self._junk and self._state.has_copy(self._junk.name, key)),
        )
        self._state.remove_unscanned(folder.name, message.uid)
        with self._state.edit_history(key) as history:
            if history.disposition == Disposition.UNKNOWN:
                history.record_unscanned_copy(copy, self._state.find_unscanned_disposition(message))
            if folder is self._junk:
                history.record_junk_copy(copy)
            elif folder is self._inbox and not copy.is_backlog:
                may_be_old = flags.is_read and message.uid < cursor.first_certain_uid
                is_exempt = may_be_old or ANSWERED in message.flags
                history.record_inbox_copy(copy, is_exempt, self._now)
            else:
                history.record_filed_copy(copy, self._now)
            history.record_keyword(folder.kind, flags)
        is_unconfirmed = folder is self._junk and history.task == Task.MOVE
        self._state.add_copy(folder.name, message.uid, key, flags.keyword_label, is_unconfirmed)
