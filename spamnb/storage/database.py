"""Transactions on a model's database, and the implementation in memory."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Protocol, TypeAlias

from ..errors import CorruptModelError, ModelError, NoModelError
from . import schema

# Takes the working copy, the current model, and the identities that were updated meanwhile.
ReplayUpdates: TypeAlias = Callable[[sqlite3.Connection, sqlite3.Connection, list[bytes]], None]
# Takes a copy of a model, which it may only read, and raises if that is corrupt.
VerifyCopy: TypeAlias = Callable[[sqlite3.Connection], None]

_ERROR_MESSAGES = {
    "SQLITE_NOTADB": "not a spamnb model",
    "SQLITE_CORRUPT": "the model is corrupt or truncated",
    "SQLITE_FULL": "the disk is full; the model is unchanged",
    "SQLITE_READONLY_DIRECTORY": "no permission to write in the model's directory",
}


class Database(Protocol):
    """Each block is one transaction. A block that writes changes everything or nothing."""

    name: str

    def get_fingerprint(self) -> object:
        """Return a value that changes with every commit. It is cheaper than a read."""

    def open_read_transaction(self) -> AbstractContextManager[sqlite3.Connection]:
        """Open a short read. Writers wait until it ends."""

    def open_write_transaction(self) -> AbstractContextManager[sqlite3.Connection]:
        """Open a short write. Readers and writers wait until it ends."""

    def open_working_copy(
        self, replay_updates: ReplayUpdates, vacuum: bool = False
    ) -> AbstractContextManager[sqlite3.Connection]:
        """Open a long write, during which readers and short writes continue.

        replay_updates: applies those short writes to the working copy, before it is committed.
        vacuum: shrink the database afterwards.
        """

    def replace_with(self, source: sqlite3.Connection, verify_copy: VerifyCopy) -> None:
        """Wait for any long write, and replace the contents with a copy of the model `source`.

        verify_copy: is called on the finished copy. If it raises, nothing changes.
        """


def open_connection(uri: str) -> sqlite3.Connection:
    """Open the database at `uri`, with explicit transactions, for use from any thread."""
    return sqlite3.connect(uri, isolation_level=None, uri=True, check_same_thread=False)


def copy_database(connection: sqlite3.Connection) -> sqlite3.Connection:
    """Return a private copy, which SQLite keeps in memory or in an unlinked temporary file."""
    connection.backup(copy := open_connection(""))
    return copy


@contextmanager
def open_snapshot(database: Database) -> Iterator[sqlite3.Connection]:
    """Yield a private copy of `database`, which may be kept for any time, and modified."""
    with database.open_read_transaction() as connection:
        copy = copy_database(connection)
    with closing(copy), translate_database_errors(database.name):
        schema.create_compatibility_views(copy)
        yield copy


def begin_write_transaction(connection: sqlite3.Connection) -> None:
    """Configure `connection` for writing, and begin a transaction."""
    connection.execute(f"PRAGMA page_size = {schema.PAGE_BYTES}")
    # Keeps the identity index in memory during a bulk run.
    connection.execute("PRAGMA cache_size = -32000")
    # Forgotten text must leave the file, and not every build of SQLite does that by default.
    connection.execute("PRAGMA secure_delete = ON")
    connection.execute("BEGIN")


@contextmanager
def translate_database_errors(name: str) -> Iterator[None]:
    """Convert database and file errors into a `ModelError` that names the model `name`."""
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorname", "")
        is_external = code.startswith(("SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_BUSY"))
        cause = str(error) if is_external else f"the model is corrupt ({error})"
        raise ModelError(f"{name}: {_ERROR_MESSAGES.get(code, cause)}") from error
    except (CorruptModelError, UnicodeDecodeError) as error:
        cause = str(error) if isinstance(error, CorruptModelError) else "some text cannot be read"
        raise ModelError(f"{name}: the model is corrupt ({cause})") from error
    except OSError as error:
        if error.filename is None:
            raise
        raise ModelError(f"{error.filename}: {error.strerror}") from error


class MemoryDatabase:
    """A `Database` in memory. `contents` are the bytes of a model file to start from."""

    name = "the model"

    def __init__(self, contents: bytes = b"") -> None:
        self._connection = open_connection(":memory:")
        self._lock = threading.RLock()
        if contents:
            # Copied, because a deserialized database cannot grow beyond 1 GB.
            with closing(open_connection(":memory:")) as loaded:
                # SQLite cannot deserialize a file whose header declares a write-ahead log.
                loaded.deserialize(contents[:18] + b"\1\1" + contents[20:])
                loaded.backup(self._connection)
            schema.create_compatibility_views(self._connection)

    def get_fingerprint(self) -> object:
        return self._connection, self._connection.total_changes

    @contextmanager
    def open_read_transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, translate_database_errors(self.name):
            if not schema.get_format(self._connection):
                raise NoModelError("nothing has been learned yet")
            yield self._connection

    @contextmanager
    def open_write_transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, translate_database_errors(self.name), self._connection as connection:
            begin_write_transaction(connection)
            schema.migrate_schema(connection)
            yield connection
            connection.execute("DELETE FROM touched")

    @contextmanager
    def open_working_copy(
        self, replay_updates: ReplayUpdates, vacuum: bool = False
    ) -> Iterator[sqlite3.Connection]:
        with self._lock:
            with self.open_write_transaction() as connection:
                yield connection
            if vacuum:
                connection.execute("VACUUM")

    def replace_with(self, source: sqlite3.Connection, verify_copy: VerifyCopy) -> None:
        copy = MemoryDatabase(source.serialize())._connection
        verify_copy(copy)
        with self._lock:
            self._connection = copy
