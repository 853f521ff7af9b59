"""Read the folders and messages of an account. Nothing here modifies the account."""

import imaplib
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from ...mail.limits import MAX_MESSAGE_BYTES
from ...mail.senders import MAX_SENT_HEADER_BYTES
from ...parallel.batching import batch_by_count, batch_by_size
from .address import Address
from .errors import ImapCommandError, TransientImapError, translate_imap_errors
from .folders import ImapFolder, parse_folder_list
from .login import PasswordProvider, close_client, connect_client
from .responses import ResponseMonitor

if TYPE_CHECKING:
    from imapclient import IMAPClient

DELETED, ANSWERED = b"\\deleted", b"\\answered"
SENT_HEADER_SECTION = f"[HEADER]<0.{MAX_SENT_HEADER_BYTES}>"
_MOD_SEQUENCE = b"HIGHESTMODSEQ"

# Servers limit the length of a command, and imaplib limits the length of a response line.
MAX_UIDS_PER_COMMAND = 500
_MAX_UIDS_PER_SEARCH = 50_000
_FETCH_BATCH_BYTES = 8 << 20
_LIMIT_CAPABILITY = re.compile(rb"(?:MESSAGE|SAVE)LIMIT=([1-9][0-9]{0,9})")
# Isolating one unreadable message in a full batch takes up to 10 connections.
_MAX_CONSECUTIVE_RECONNECTS = 30

# Receives the UID of a message that exists but could not be fetched, and the error.
FailureHandler: TypeAlias = Callable[[int, TransientImapError], None]


class FolderStatus(NamedTuple):
    """The UIDVALIDITY, UIDNEXT and size of a folder.

    A UID identifies the same message only while `uid_validity` is unchanged.

    highest_mod_sequence: grows with each change of a flag (RFC 7162), or is 0 if unsupported.
    """

    uid_validity: int
    next_uid: int
    message_count: int
    highest_mod_sequence: int = 0


class FetchedMessage(NamedTuple):
    """The response to FETCH for one message.

    uid: its UID in the selected folder.
    flags: in lower case.
    internal_date: when the server received it, in Unix time.
    size: of the whole message, in bytes.
    header: the HEADER section, if that was requested.
    content: any other section that was requested.
    """

    uid: int
    flags: frozenset[bytes]
    internal_date: int
    size: int
    header: bytes
    content: bytes

    @classmethod
    def from_response(cls, uid: int, response: dict[bytes, Any]) -> "FetchedMessage":
        """Convert the `response` that IMAPClient gives for `uid`."""
        header = content = b""
        for name, value in response.items():
            if name.startswith(b"BODY[") and isinstance(value, bytes):
                if name.startswith(b"BODY[HEADER"):
                    header = value
                else:
                    content = value
        flags = (flag.lower() for flag in response.get(b"FLAGS", ()) if isinstance(flag, bytes))
        date = response.get(b"INTERNALDATE")
        internal_date = int(date.timestamp()) if date else 0
        size = response[b"RFC822.SIZE"] or 0
        return cls(uid, frozenset(flags), internal_date, size, header, content)


class ImapSession:
    """A logged-in connection. UIDs refer to the folder that was selected last.

    address: the account to log in to.
    password_provider: supplies the password for each connection.
    on_notice: receives the server's alerts.
    """

    def __init__(
        self,
        address: Address,
        password_provider: PasswordProvider,
        on_notice: Callable[[str], None],
    ) -> None:
        self.address = address
        self._password_provider = password_provider
        self._monitor = ResponseMonitor(on_notice)
        self._client = connect_client(address, password_provider, self._monitor)
        self._selection = ("", FolderStatus(0, 0, 0), False)
        self._reconnect_count = 0

    @property
    def is_gmail(self) -> bool:
        """Whether the server has Gmail's extensions."""
        with self.use_client() as client:
            return bool(client.has_capability("X-GM-EXT-1"))

    def log_out(self) -> None:
        """Send LOGOUT, and wait for the reply."""
        with suppress(OSError, imaplib.IMAP4.error):
            self._client.logout()

    def close_connection(self) -> None:
        """Close the connection, without waiting for the server."""
        close_client(self._client)

    @contextmanager
    def use_client(self) -> Iterator["IMAPClient"]:
        """Yield the underlying client, and translate the exceptions that it raises.

        A command that the server executed for only some of its messages is an error too.
        """
        self._monitor.message_limit_code = None
        with translate_imap_errors(self.address):
            yield self._client
        if self._monitor.message_limit_code is not None:
            raise ImapCommandError(f"{self.address}: a command exceeded the server's MESSAGELIMIT")

    def batch_uids(self, uids: Iterable[int]) -> Iterator[list[int]]:
        """Yield `uids` in lists that fit in one command, and in the server's limits (RFC 9738)."""
        with self.use_client() as client:
            matches = map(_LIMIT_CAPABILITY.fullmatch, client.capabilities())
        limits = [int(match[1]) for match in matches if match]
        return batch_by_count(uids, min([MAX_UIDS_PER_COMMAND, *limits]))

    def list_folders(self) -> list[ImapFolder]:
        """Return every folder that can hold mail."""
        with self.use_client() as client:
            namespaces = {}
            if client.has_capability("NAMESPACE"):
                personal, other_users, shared = (group or () for group in client.namespace())
                namespaces = {prefix: False for prefix, _ in (*other_users, *shared)}
                namespaces |= {prefix: True for prefix, _ in personal}
            return parse_folder_list(client.list_folders(), namespaces)

    def get_status(self, folder: str) -> FolderStatus:
        """Return the status of `folder`, without selecting it."""
        items = (b"UIDVALIDITY", b"UIDNEXT", b"MESSAGES")
        with self.use_client() as client:
            optional_items = [_MOD_SEQUENCE] if client.has_capability("CONDSTORE") else []
            response = client.folder_status(folder, [*items, *optional_items])
        values = {item.upper(): value for item, value in response.items()}
        if not all(item in values for item in items):
            url = self.address.format_folder_url(folder)
            raise ImapCommandError(f"{url}: the server's STATUS response is incomplete")
        return FolderStatus._make([*(values[item] for item in items), values.get(_MOD_SEQUENCE, 0)])

    def count_messages(self, folder: str) -> int:
        """Return the number of messages in `folder`, without selecting it."""
        return self.get_status(folder).message_count

    def select_folder(
        self, folder: str, uid_validity: int = 0, is_writable: bool = False
    ) -> FolderStatus:
        """Select `folder`, and return its status.

        uid_validity: unless it is 0, a different UIDVALIDITY raises `TransientImapError`.
        is_writable: use SELECT instead of the read-only EXAMINE.
        """
        items = (b"UIDVALIDITY", b"UIDNEXT", b"EXISTS")
        with self.use_client() as client:
            response = client.select_folder(folder, readonly=not is_writable)
        if all(item in response for item in items):
            status = FolderStatus._make(
                [*(response[item] for item in items), response.get(_MOD_SEQUENCE, 0)]
            )
        else:
            status = self.get_status(folder)
        if uid_validity and status.uid_validity != uid_validity:
            raise TransientImapError(
                f"{self.address.format_folder_url(folder)}: the folder was renumbered (UIDVALIDITY "
                f"changed from {uid_validity} to {status.uid_validity}); retry"
            )
        self._selection = (folder, status, is_writable)
        return status

    def search_uids(self, start: int, stop: int, *criteria: str) -> list[int]:
        """Return the sorted UIDs in `range(start, stop)` of messages that are not deleted.

        criteria: the words of additional search keys.
        """
        message_count = self._selection[1].message_count
        if start >= stop or not message_count:
            return []
        # UIDs may be sparse, so a long range is split at the UID of every nth message.
        split_uids: list[int] = []
        if min(message_count, stop - start) > _MAX_UIDS_PER_SEARCH:
            sequence_numbers = range(_MAX_UIDS_PER_SEARCH, message_count, _MAX_UIDS_PER_SEARCH)
            split_uids, _ = self._run_search([",".join(map(str, sequence_numbers))])
        bounds = [start, *sorted(uid for uid in split_uids if start < uid < stop), stop]
        ranges, uids = list(pairwise(bounds)), set()
        while ranges:
            low, high = ranges.pop()
            matches, limit_code = self._run_search(
                ["UID", f"{low}:{high - 1}", "UNDELETED", *criteria]
            )
            uids.update(matches)
            if limit_code is None or high - low == 1:
                continue
            # The server searched from the highest UID down, and may name the last that it reached.
            if len(limit_code) > 1 and low < limit_code[1] < high:
                ranges.append((low, limit_code[1]))
            else:
                ranges += pairwise((low, (low + high) // 2, high))
        return sorted(uids)

    def fetch_sections(
        self, uids: Iterable[int], sections: Iterable[str], on_failure: FailureHandler
    ) -> Iterator[FetchedMessage]:
        """Yield the flags, date and size of each of `uids` that still exists, in that order.

        sections: the parts of the body to include, such as `[TEXT]`.
        on_failure: is called instead for each message that the server fails to send.
        """
        body_items = [f"BODY.PEEK{section}" for section in sections]
        items = ["FLAGS", "INTERNALDATE", "RFC822.SIZE", *body_items]
        for batch in self.batch_uids(uids):
            responses = self._fetch_items(sorted(batch), items, on_failure)
            # The server may add unsolicited flag updates, which have no size.
            for uid in (uid for uid in batch if b"RFC822.SIZE" in responses.get(uid, ())):
                message = FetchedMessage.from_response(uid, responses[uid])
                if body_items and message.size and not (message.header or message.content):
                    on_failure(uid, ImapCommandError(f"{self.address}: FETCH returned no content"))
                else:
                    yield message

    def fetch_messages(
        self, uids: Iterable[int], on_failure: FailureHandler
    ) -> Iterator[FetchedMessage]:
        """Like `fetch_sections`, for whole undeleted messages, up to `MAX_MESSAGE_BYTES`."""
        metadata = self.fetch_sections(uids, (), on_failure)
        undeleted = (message for message in metadata if DELETED not in message.flags)
        for batch in batch_by_size(undeleted, lambda message: message.size, _FETCH_BATCH_BYTES):
            is_truncated = any(message.size > MAX_MESSAGE_BYTES for message in batch)
            section = f"[]<0.{MAX_MESSAGE_BYTES}>" if is_truncated else "[]"
            messages = self.fetch_sections([item.uid for item in batch], [section], on_failure)
            yield from (message for message in messages if message.content)

    def _run_search(self, criteria: list[str]) -> tuple[list[int], list[int] | None]:
        """Return the matching UIDs, and the MESSAGELIMIT code if the search was incomplete."""
        self._monitor.message_limit_code = None
        try:
            with translate_imap_errors(self.address):
                uids = self._client.search(criteria)
        except ImapCommandError:
            if self._monitor.message_limit_code is None:
                raise
            return [], []
        return uids, self._monitor.message_limit_code

    def _fetch_items(
        self, uids: list[int], items: list[str], on_failure: FailureHandler
    ) -> dict[int, dict[bytes, Any]]:
        """Run FETCH. If it fails, bisect `uids` to isolate the messages that cause the failure."""
        try:
            with self.use_client() as client:
                responses = dict(client.fetch(uids, items))
            self._reconnect_count = 0
            return responses
        except TransientImapError as error:
            # Dovecot, by default, responds to an unreadable message with BYE.
            if self._monitor.has_received_bye:
                self._reconnect_after(error)
            elif not isinstance(error, ImapCommandError):
                raise
            if len(uids) == 1:
                on_failure(uids[0], error)
                return {}
        middle = len(uids) // 2
        responses = self._fetch_items(uids[:middle], items, on_failure)
        return responses | self._fetch_items(uids[middle:], items, on_failure)

    def _reconnect_after(self, error: TransientImapError) -> None:
        """Log in again and restore the selection, or raise `error` if that has not been helping."""
        self._reconnect_count += 1
        if self._reconnect_count > _MAX_CONSECUTIVE_RECONNECTS:
            raise error
        self.close_connection()
        self._client = connect_client(self.address, self._password_provider, self._monitor)
        folder, status, is_writable = self._selection
        self.select_folder(folder, status.uid_validity, is_writable)


@contextmanager
def open_session(
    address: Address, password_provider: PasswordProvider, on_notice: Callable[[str], None]
) -> Iterator[ImapSession]:
    """Yield an `ImapSession` with these arguments, then close it."""
    session = ImapSession(address, password_provider, on_notice)
    try:
        yield session
        # LOGOUT waits for a reply, so it is skipped after an error: the server may be unreachable.
        session.log_out()
    finally:
        session.close_connection()
