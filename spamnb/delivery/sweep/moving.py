"""The IMAP commands that modify an account: creating the junk folder, and moving mail to it."""

from collections.abc import Callable

from ...errors import SourceError
from ...labels.names import HAM
from ...labels.policy import MessageFlags
from ...sources.imap.folders import INBOX
from ...sources.imap.session import DELETED, FetchedMessage, ImapSession
from .state import ScanStatus, SweepState

# A message that the server cannot read would make the move of its whole batch fail.
_PROBE_SECTION = "[]<0.1>"


def create_junk_folder(session: ImapSession) -> str:
    """Create and subscribe to `Junk` in the personal namespace, and return its full name."""
    with session.use_client() as client:
        namespaces = client.namespace().personal if client.has_capability("NAMESPACE") else None
        prefix = namespaces[0][0] if namespaces else ""
        folder = f"{prefix}Junk"
        client.create_folder(folder)
        client.subscribe_folder(folder)
    return folder


def has_not_junk_keyword(message: FetchedMessage) -> bool:
    """Return whether the keywords of `message` label it as ham, which prevents its move."""
    return MessageFlags.from_imap_flags(message.flags).keyword_label == HAM


class JunkMover:
    """Moves messages from the inbox to the junk folder, completing any interrupted move.

    The junk folder must have been scanned since the last attempt, or a message may be copied twice.

    session, state: those of the account.
    junk_folder: its name.
    keys_by_uid: the UID in the inbox, and the key in `state`, of each message to move.
    on_failure: receives the folder and UID of each unreadable message, and the error.

    postponed_keys: the messages whose move must be attempted again.
    cancelled_keys: the messages that the user has marked as not junk since their classification.
    """

    def __init__(
        self,
        session: ImapSession,
        state: SweepState,
        junk_folder: str,
        keys_by_uid: dict[int, bytes],
        on_failure: Callable[[str, int, SourceError], None],
    ) -> None:
        self._session = session
        self._state = state
        self._junk_folder = junk_folder
        self._keys_by_uid = keys_by_uid
        self._on_failure = on_failure
        self.postponed_keys: set[bytes] = set()
        self.cancelled_keys: set[bytes] = set()

    def move_messages(self) -> None:
        """Move every message that is neither postponed nor cancelled."""
        # An unscanned message in the junk folder may be the copy that an interrupted move made.
        unscanned_uids = self._state.find_unscanned_uids(self._junk_folder, ScanStatus.QUEUED)
        for key in self._keys_by_uid.values() if unscanned_uids else ():
            if self._state.get_history(key).min_junk_uid <= unscanned_uids[0]:
                self.postponed_keys.add(key)
        copied_uids = self._find_copied_uids()
        self._session.select_folder(
            INBOX, self._state.get_cursor(INBOX).uid_validity, is_writable=True
        )
        messages = list(
            self._session.fetch_sections(
                sorted(self._keys_by_uid),
                [_PROBE_SECTION],
                lambda uid, error: self._postpone_move(self._keys_by_uid[uid], INBOX, uid, error),
            )
        )
        self.cancelled_keys = {
            self._keys_by_uid[message.uid] for message in messages if has_not_junk_keyword(message)
        }
        excluded_keys = self.postponed_keys | self.cancelled_keys
        uids = []
        for message in messages:
            if self._keys_by_uid[message.uid] in excluded_keys:
                continue
            if message.uid in copied_uids:
                self._delete_originals([message.uid])
            elif DELETED not in message.flags:
                uids.append(message.uid)
        for batch in self._session.batch_uids(uids):
            self._move_batch(batch)

    def _move_batch(self, uids: list[int]) -> None:
        with self._session.use_client() as client:
            if client.has_capability("MOVE"):
                client.move(uids, self._junk_folder)
                return
            client.copy(uids, self._junk_folder)
        self._delete_originals(uids)

    def _delete_originals(self, uids: list[int]) -> None:
        with self._session.use_client() as client:
            client.add_flags(uids, [rb"\Deleted"], silent=True)
            # A plain EXPUNGE would also remove the messages that the user has flagged as deleted.
            if client.has_capability("UIDPLUS"):
                client.uid_expunge(uids)

    def _find_copied_uids(self) -> set[int]:
        """Return the inbox UIDs that an interrupted move has copied, but not yet deleted.

        Each is matched with a different unconfirmed copy that has the same bytes.
        """
        copied_uids: set[int] = set()
        matched_junk_uids: set[int] = set()
        for uid, key in self._keys_by_uid.items():
            candidates = [
                junk_uid
                for junk_uid in self._state.find_unconfirmed_uids(key)
                if junk_uid not in matched_junk_uids
            ]
            if not candidates:
                continue
            original = self._fetch_content(key, INBOX, uid)
            if original is None:
                # This move is complete, so its copy must not be matched with an identical message.
                matched_junk_uids.add(candidates[0])
                continue
            for junk_uid in candidates:
                if self._fetch_content(key, self._junk_folder, junk_uid) == original:
                    matched_junk_uids.add(junk_uid)
                    copied_uids.add(uid)
                    break
        return copied_uids

    def _fetch_content(self, key: bytes, folder: str, uid: int) -> bytes | None:
        self._session.select_folder(folder, self._state.get_cursor(folder).uid_validity)
        messages = self._session.fetch_sections(
            [uid], ["[]"], lambda _, error: self._postpone_move(key, folder, uid, error)
        )
        return next((message.content for message in messages), None)

    def _postpone_move(self, key: bytes, folder: str, uid: int, error: SourceError) -> None:
        self.postponed_keys.add(key)
        self._on_failure(folder, uid, error)
