"""The state file of an account: an SQLite database of folder names, UIDs and message digests.

It contains no message text.
"""

import hashlib
import math
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ...errors import ModelError
from ...labels.names import SPAM
from ...serialization import FieldTable, deserialize_fields, serialize_fields
from ...sources.imap.address import Address
from ...sources.imap.errors import TransientImapError
from ...sources.imap.session import FetchedMessage
from .history import Disposition, MessageHistory, Task
from .schema import CURSOR_FIELDS, HISTORY_FIELDS, ORIGIN_NAMES, ORIGINS, migrate_database

_LOCK_TIMEOUT_SECONDS = 60
_BUSY_TIMEOUT_SECONDS = 0.2

# For each folder, the message key at each UID.
CopiesByFolder: TypeAlias = dict[str, dict[int, bytes]]


class FolderCursor(NamedTuple):
    """How far a folder has been scanned.

    folder: its name.
    uid_validity: the UIDVALIDITY under which the UIDs were recorded.
    next_uid: the first UID that has not been listed.
    first_new_uid: messages with lower UIDs are its backlog: they were there before its first scan.
    is_junk: whether it is the junk folder.
    first_certain_uid: messages with lower UIDs may have come from a folder that did not scan them.
    highest_mod_sequence: its HIGHESTMODSEQ when its keywords were last scanned, or 0.
    """

    folder: str
    uid_validity: int
    next_uid: int
    first_new_uid: int = 0
    is_junk: bool = False
    first_certain_uid: int = 0
    highest_mod_sequence: int = 0


class ScanStatus(StrEnum):
    """The progress of a message that has been listed, but has no key. The values are stored."""

    QUEUED = "queued"  # its key is to be fetched
    UNINDEXED = "unindexed"  # backlog whose date and size are to be fetched
    INDEXED = "indexed"  # backlog that is to be either queued or skipped
    SKIPPED = "skipped"  # backlog that is known only by its date and size


class SweepState:
    """The folder cursors, message histories and message copies of one account.

    Changes become durable, atomically, on `commit`.

    connection: the database. It is migrated if it is empty, or in an older format.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._execute = connection.execute
        migrate_database(connection)

    def commit(self) -> None:
        """Commit the changes made so far."""
        self._connection.commit()

    def get_cursors(self) -> dict[str, FolderCursor]:
        """Return the cursor of each known folder, by folder name."""
        records = self._read_records("folders", CURSOR_FIELDS)
        return {record["folder"]: FolderCursor(**record) for record in records}

    def get_cursor(self, folder: str) -> FolderCursor:
        """Return the cursor of the known `folder`."""
        (record,) = self._read_records("folders", CURSOR_FIELDS, "WHERE name = ?", folder)
        return FolderCursor(**record)

    def set_cursor(self, cursor: FolderCursor) -> None:
        """Add or replace the `cursor` of a folder."""
        self._write_record("folders", serialize_fields(cursor, CURSOR_FIELDS))

    def remove_folder(self, folder: str) -> None:
        """Delete the cursor and the copies of `folder`. Its messages keep their histories."""
        self._execute("DELETE FROM folders WHERE name = ?", [folder])
        self._remove_messages("folder = ?", folder)

    def get_history(self, key: bytes) -> MessageHistory:
        """Return the history of the message `key`, or a blank one if the message is unknown."""
        records = self._read_records("histories", HISTORY_FIELDS, "WHERE key = ?", key)
        if not records:
            return MessageHistory(key)
        history = MessageHistory(**records[0])
        history.origin = ORIGINS[records[0]["origin"]]
        history.disposition, history.task = Disposition(history.disposition), Task(history.task)
        return history

    @contextmanager
    def edit_history(self, key: bytes) -> Iterator[MessageHistory]:
        """Yield the history of `key`, then store it unless its disposition is still unknown."""
        history = self.get_history(key)
        yield history
        if history.disposition != Disposition.UNKNOWN:
            row = serialize_fields(history, HISTORY_FIELDS)
            self._write_record("histories", row | {"origin": ORIGIN_NAMES[history.origin]})

    def add_copy(
        self, folder: str, uid: int, key: bytes, keyword_label: str | None, is_unconfirmed: bool
    ) -> None:
        """Record that the message `key` has a copy at `uid` in `folder`.

        keyword_label: the label that the keywords of the copy give it.
        is_unconfirmed: the copy is in the junk folder and may be from an interrupted move, whose
            original is still in the inbox.
        """
        self._execute(
            "REPLACE INTO copies (folder, uid, key, keyword_label, is_spare) VALUES (?,?,?,?,?)",
            [folder, uid, key, keyword_label, is_unconfirmed],
        )

    def confirm_copies(self, key: bytes) -> None:
        """Record that no copy of the message `key` is from an interrupted move."""
        self._execute("UPDATE copies SET is_spare = 0 WHERE key = ?", [key])

    def remove_message(self, folder: str, uid: int) -> None:
        """Record that `folder` no longer has a message at `uid`."""
        self._remove_messages("folder = ? AND uid = ?", folder, uid)

    def get_keyword_labels(self, folder: str) -> dict[int, str | None]:
        """Return the label that keywords gave the copy at each known UID of `folder`."""
        query = "SELECT uid, keyword_label FROM copies WHERE folder = ?"
        return dict(self._execute(query, [folder]))

    def set_keyword_label(self, folder: str, uid: int, label: str | None) -> None:
        """Record the `label` that keywords give the copy at `uid` in `folder`."""
        statement = "UPDATE copies SET keyword_label = ? WHERE folder = ? AND uid = ?"
        self._execute(statement, [label, folder, uid])

    def get_copies(self, folder: str) -> dict[int, bytes]:
        """Return the message key at each known UID of `folder`."""
        return dict(self._execute("SELECT uid, key FROM copies WHERE folder = ?", [folder]))

    def has_copy(self, folder: str, key: bytes) -> bool:
        """Return whether `folder` has a copy of the message `key`."""
        query = "SELECT 1 FROM copies INDEXED BY by_key WHERE key = ? AND folder = ?"
        return bool(self._execute(query, [key, folder]).fetchone())

    def find_unconfirmed_uids(self, key: bytes) -> list[int]:
        """Return the UIDs in the junk folder of the unconfirmed copies of the message `key`."""
        query = "SELECT uid FROM copies WHERE key = ? AND is_spare"
        return [uid for (uid,) in self._execute(query, [key])]

    def find_keys_that_left_junk(self) -> list[bytes]:
        """Return the keys of the messages whose `has_left_junk` is set."""
        return [key for (key,) in self._execute("SELECT key FROM histories WHERE left_junk")]

    def find_keys_with_task(self, task: Task) -> list[bytes]:
        """Return the keys of the messages that have `task`, including those with no known copy."""
        # SQLite uses a partial index only if the query repeats its condition.
        query = "SELECT key FROM histories WHERE task != '' AND task = ?"
        return [key for (key,) in self._execute(query, [task])]

    def find_copies_with_task(self, task: Task, max_due_time: float = math.inf) -> CopiesByFolder:
        """Return the copies of the messages that have `task` and are due by `max_due_time`."""
        return self._find_copies("task != '' AND task = ? AND due <= ?", task, max_due_time)

    def find_untrained_copies(self, label: str, junk_folder: str) -> CopiesByFolder:
        """Return the copies of the messages that await training with `label`.

        Unless a keyword gave the label, spam counts only in `junk_folder`, and ham only outside it.
        """
        condition = "lesson != '' AND NOT is_taught AND lesson = ? AND "
        condition += "(origin = 'contrary_keyword' OR origin = 'keyword' OR (folder = ?) = ?)"
        return self._find_copies(condition, label, junk_folder, label == SPAM)

    def reset_training(self, label: str) -> None:
        """Mark every training example of `label` as not yet trained."""
        self._execute("UPDATE histories SET is_taught = 0 WHERE lesson = ? AND is_taught", [label])

    def add_unscanned(self, cursor: FolderCursor, uid: int, status: ScanStatus) -> None:
        """Record a message at `uid` in the folder of `cursor`, with this `status` if it is new."""
        self._execute(
            "INSERT OR IGNORE INTO unscanned (folder, uid, is_junk, status) VALUES (?, ?, ?, ?)",
            [cursor.folder, uid, cursor.is_junk, status],
        )

    def remove_unscanned(self, folder: str, uid: int) -> None:
        """Record that the message at `uid` in `folder` has been scanned."""
        self._execute("DELETE FROM unscanned WHERE folder = ? AND uid = ?", [folder, uid])

    def find_unscanned_uids(self, folder: str, status: ScanStatus | None = None) -> list[int]:
        """Return the unscanned UIDs of `folder`, or those with `status`, in descending order."""
        query = "SELECT uid FROM unscanned WHERE folder = :folder"
        query += " AND status = :status" if status else ""
        rows = self._execute(query, {"folder": folder, "status": status})
        return sorted((uid for (uid,) in rows), reverse=True)

    def set_scan_status(self, folder: str, uid: int, status: ScanStatus) -> None:
        """Set the `status` of the unscanned message at `uid` in `folder`."""
        statement = "UPDATE unscanned SET status = ? WHERE folder = ? AND uid = ?"
        self._execute(statement, [status, folder, uid])

    def index_message(self, folder: str, message: FetchedMessage, label: str) -> None:
        """Record the date, size and expected `label` of the unscanned `message` in `folder`."""
        self._execute(
            "UPDATE unscanned SET status = ?, internal_date = ?, size = ?, label = ? "
            "WHERE folder = ? AND uid = ?",
            [ScanStatus.INDEXED, message.internal_date, message.size, label, folder, message.uid],
        )

    def list_indexed_messages(self) -> list[tuple[str, int, int, str]]:
        """Return the folder, UID, size and label of each `INDEXED` message, newest first."""
        query = "SELECT folder, uid, size, label FROM unscanned WHERE status = ? "
        query += "ORDER BY internal_date DESC, uid DESC"
        return self._execute(query, [ScanStatus.INDEXED]).fetchall()

    def find_unscanned_disposition(self, message: FetchedMessage) -> Disposition:
        """Return where an unscanned message with the date and size of `message` was found."""
        query = "SELECT min(is_junk) FROM unscanned WHERE internal_date = ? AND size = ?"
        (is_junk,) = self._execute(query, [message.internal_date, message.size]).fetchone()
        if is_junk is None:
            return Disposition.UNKNOWN
        return Disposition.REPORTED_AS_SPAM if is_junk else Disposition.KEPT

    def _remove_messages(self, condition: str, *parameters: object) -> None:
        self._execute(f"DELETE FROM copies WHERE {condition}", parameters)
        self._execute(f"DELETE FROM unscanned WHERE size IS NULL AND {condition}", parameters)
        # The date and size still identify the message in the folder that it was moved to.
        statement = f"UPDATE unscanned SET status = ?, folder = NULL WHERE {condition}"
        self._execute(statement, [ScanStatus.SKIPPED, *parameters])

    def _find_copies(self, condition: str, *parameters: object) -> CopiesByFolder:
        copies: CopiesByFolder = {}
        query = "SELECT folder, uid, key FROM histories CROSS JOIN copies USING (key) WHERE "
        for folder, uid, key in self._execute(query + condition, parameters):
            copies.setdefault(folder, {})[uid] = key
        return copies

    def _read_records(
        self, table: str, fields: FieldTable, clause: str = "", *parameters: object
    ) -> list[dict[str, Any]]:
        """Return each row of `table` that `clause` selects, keyed by its Python field names."""
        rows = self._execute(f"SELECT {', '.join(fields)} FROM {table} {clause}", parameters)
        return [deserialize_fields(dict(zip(fields, row, strict=True)), fields) for row in rows]

    def _write_record(self, table: str, row: dict[str, Any]) -> None:
        self._execute(f"REPLACE INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)


def get_state_path(model_path: str, address: Address) -> Path:
    """Return the path, beside the model, of the state file for the user and host of `address`."""
    digest = hashlib.sha256(f"{address.user}@{address.host}".encode()).hexdigest()
    return Path(f"{model_path}-sweep-{digest[:12]}")


@contextmanager
def lock_state(path: Path) -> Iterator[SweepState]:
    """Yield the state at `path` under an exclusive lock. A missing file is created."""
    if not path.exists():
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.touch(0o600)
    with (
        _translate_state_errors(path),
        closing(_connect_with_lock(path, "rw", "BEGIN EXCLUSIVE")) as connection,
    ):
        # In this mode a commit does not release the lock.
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        yield SweepState(connection)


def load_state_copy(path: Path) -> SweepState:
    """Return an in-memory copy of the state at `path`, without creating or changing the file."""
    memory_database = sqlite3.connect(":memory:")
    with _translate_state_errors(path):
        if path.exists():
            lock_script = "BEGIN; SELECT * FROM sqlite_master"
            with closing(_connect_with_lock(path, "ro", lock_script)) as connection:
                connection.backup(memory_database)
        return SweepState(memory_database)


def _connect_with_lock(path: Path, mode: str, lock_script: str) -> sqlite3.Connection:
    """Open `path` in the URI `mode`, and retry `lock_script` until it acquires its lock."""
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    # Ctrl-C cannot interrupt SQLite's own wait, so that is kept short and repeated here.
    connection = sqlite3.connect(uri, uri=True, timeout=_BUSY_TIMEOUT_SECONDS)
    deadline = time.monotonic() + _LOCK_TIMEOUT_SECONDS
    while True:
        try:
            connection.executescript(lock_script)
            return connection
        except sqlite3.Error as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                connection.close()
                raise
            connection.rollback()


@contextmanager
def _translate_state_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise TransientImapError("another sweep of this account is still running") from None
        raise ModelError(f"{path}: {error}") from None
    except sqlite3.DatabaseError as error:
        raise ModelError(
            f"{path}: {error}; delete it, and the next sweep will be a first run and move nothing"
        ) from None
