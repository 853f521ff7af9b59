"""Fetch messages for one sweep, within its download limit and despite unreadable mail."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from ...errors import SourceError
from ...parallel.batching import batch_by_count
from ...sources.imap.errors import ImapCommandError
from ...sources.imap.folders import INBOX
from ...sources.imap.session import DELETED, MAX_UIDS_PER_COMMAND, FetchedMessage, ImapSession
from .state import SweepState

# Providers lock an account that downloads too much.
MAX_SWEEP_BYTES = 500_000_000
# The approximate size of a FETCH response without any content.
_METADATA_BYTES = 100


class Downloader:
    """Fetches messages. One that is not fetched keeps its pending work, for the next sweep.

    session: the connection to the account.
    state: loses the messages that no longer exist, and is committed after each batch.
    junk_folder: like the inbox, it must be readable.
    on_failure: receives the name of each unreadable folder or message, and the error.

    deferral_count: grows whenever something is left for a later sweep.
    """

    def __init__(
        self,
        session: ImapSession,
        state: SweepState,
        junk_folder: str,
        on_failure: Callable[[str, SourceError], None],
    ) -> None:
        self._session = session
        self._state = state
        self._junk_folder = junk_folder
        self._on_failure = on_failure
        self._downloaded_bytes = 0
        self.unreadable_folders: set[str] = set()
        self.deferral_count = 0

    @property
    def has_reached_limit(self) -> bool:
        """Whether this sweep has downloaded `MAX_SWEEP_BYTES`."""
        return self._downloaded_bytes >= MAX_SWEEP_BYTES

    @contextmanager
    def skip_unreadable_folder(self, folder: str) -> Iterator[None]:
        """Report and suppress a refused command, if `folder` is a personal folder."""
        try:
            yield
        except ImapCommandError as error:
            if folder in (INBOX, self._junk_folder):
                raise
            self.unreadable_folders.add(folder)
            self.deferral_count += 1
            self._on_failure(folder, error)

    def report_failure(self, folder: str, uid: int, error: SourceError) -> None:
        """Report that `error` prevented fetching the message at `uid` in `folder`."""
        self.deferral_count += 1
        self._on_failure(f"UID {uid} in {folder}", error)

    def select_folder(self, folder: str) -> int:
        """Examine `folder`, check its UIDVALIDITY against the state, and return its UIDNEXT."""
        uid_validity = self._state.get_cursor(folder).uid_validity
        return self._session.select_folder(folder, uid_validity).next_uid

    def fetch_messages(
        self, folder: str, uids: list[int], sections: Iterable[str] | None = None
    ) -> Iterator[FetchedMessage]:
        """Yield those of `uids` in `folder` that are readable and not deleted.

        sections: the parts of the body to include. None means the whole message.
        """
        if not uids or folder in self.unreadable_folders:
            return
        with self.skip_unreadable_folder(folder):
            self.select_folder(folder)
            for batch in batch_by_count(uids, MAX_UIDS_PER_COMMAND):
                if self.has_reached_limit:
                    self.deferral_count += 1
                    return
                yield from self._fetch_batch(folder, batch, sections)
                self._state.commit()

    def _fetch_batch(
        self, folder: str, uids: list[int], sections: Iterable[str] | None
    ) -> Iterator[FetchedMessage]:
        missing_uids = set(uids)

        def record_failure(uid: int, error: SourceError) -> None:
            missing_uids.discard(uid)
            self.report_failure(folder, uid, error)

        if sections is None:
            messages = self._session.fetch_messages(uids, record_failure)
        else:
            messages = self._session.fetch_sections(uids, sections, record_failure)
        for message in messages:
            self._downloaded_bytes += _METADATA_BYTES + len(message.header) + len(message.content)
            if DELETED not in message.flags:
                missing_uids.discard(message.uid)
                yield message
            if self.has_reached_limit:
                self.deferral_count += 1
                return
        # Removals from the junk folder are left to the scanner, as they may be restores.
        if folder != self._junk_folder:
            for uid in missing_uids:
                self._state.remove_message(folder, uid)
