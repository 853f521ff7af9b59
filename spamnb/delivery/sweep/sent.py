"""Record the mail that has entered the Sent folders since the last sweep, from its headers."""

from ...mail.senders import parse_sent_message
from ...model.senders.editor import SenderEditor
from ...model.senders.updates import SenderUpdate
from ...sources.imap.folders import ImapFolder, find_sent_folders
from ...sources.imap.session import SENT_HEADER_SECTION, ImapSession
from .backlog import MAX_BACKLOG_MESSAGES
from .cursors import ScannedFolder
from .downloader import Downloader
from .state import ScanStatus, SweepState


class SentMailReader:
    """Reads the Sent folders among `all_folders` for one sweep.

    session, downloader: read the account.
    state: holds each new UID until `senders` has recorded its message.

    folders: the readable Sent folders. Give them cursors before calling a method.
    """

    def __init__(
        self,
        session: ImapSession,
        downloader: Downloader,
        state: SweepState,
        senders: SenderEditor,
        all_folders: list[ImapFolder],
    ) -> None:
        self._session = session
        self._downloader = downloader
        self._state = state
        self._senders = senders
        self.folders: list[ScannedFolder] = []
        for name, kind, *_ in find_sent_folders(all_folders if senders.is_supported else []):
            with downloader.skip_unreadable_folder(name):
                self.folders.append(ScannedFolder(name, kind, session.get_status(name)))

    def queue_new_messages(self, is_dry_run: bool) -> int:
        """Queue the newest new messages of each folder, and return the number left out.

        A model without sent mail may have been replaced, so all is read again, unless `is_dry_run`.
        """
        is_restart, skipped_count = not (is_dry_run or self._senders.has_sent_mail), 0
        for name, _, status, _ in self.folders:
            cursor = self._state.get_cursor(name)
            if (start := 1 if is_restart else cursor.next_uid) >= status.next_uid:
                continue
            with self._downloader.skip_unreadable_folder(name):
                self._downloader.select_folder(name)
                uids = self._session.search_uids(start, status.next_uid)
                for uid in uids[-MAX_BACKLOG_MESSAGES:]:
                    self._state.add_unscanned(cursor, uid, ScanStatus.QUEUED)
                skipped_count += len(uids[:-MAX_BACKLOG_MESSAGES])
                self._state.set_cursor(cursor._replace(next_uid=status.next_uid))
        self._state.commit()
        return skipped_count

    def record_messages(self, is_dry_run: bool) -> int:
        """Fetch the queued headers, record them unless `is_dry_run`, and return their number."""
        sent_count = 0
        for name, *_ in self.folders:
            uids = self._state.find_unscanned_uids(name, ScanStatus.QUEUED)
            responses = self._downloader.fetch_messages(name, uids, [SENT_HEADER_SECTION])
            messages_by_uid = {each.uid: parse_sent_message(each.header) for each in responses}
            messages = list(filter(None, messages_by_uid.values()))
            if messages and not is_dry_run:
                self._senders.apply_update(SenderUpdate(messages))
            for uid in messages_by_uid:
                self._state.remove_unscanned(name, uid)
            self._state.commit()
            sent_count += len(messages)
        return sent_count
