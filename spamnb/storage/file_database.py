"""The model file, safe for concurrent writers, crashes, read-only users and `mv`.

Readers briefly hold a shared lock on the file. An incremental update briefly holds an exclusive
one, and writes in place. A bulk run writes to a working copy, replays any concurrent updates on
it, and renames it over the model.
"""

import os
import sqlite3
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress

from ..errors import CorruptModelError, ModelError, NoModelError
from ..fileio import (
    SQLITE_MAGIC,
    WORKING_COPY_SUFFIX,
    PathName,
    copy_permissions,
    replace_durably,
    sync_file,
)
from . import locks, schema
from .database import (
    ReplayUpdates,
    VerifyCopy,
    begin_write_transaction,
    copy_database,
    open_connection,
    translate_database_errors,
)
from .journal import (
    HEADER_BYTES,
    FileHeader,
    detach_from_logs,
    find_recovery_log,
    generate_stamp,
    read_journal_stamp,
)
from .side_files import SQLITE_SUFFIXES, check_no_name_conflict, remove_side_files

_PRIVATE_MODE = 0o600
# On macOS and BSD, SQLite's `fcntl` locks would conflict with our own `flock`.
_UNLOCKED_VFS = "win32-none" if sys.platform == "win32" else "unix-none"
# In a model of any format, this is near the end of the first page.
_SCHEMA_SIGNATURE = b"sqlite_autoindex_state_1"
# Maximum number of concurrent updates to replay while holding the write lock.
_MAX_LOCKED_REPLAYS = 16


def _build_uri(path: str, options: str) -> str:
    escaped = path.replace("%", "%25").replace("?", "%3f").replace("#", "%23")
    return f"file:///{escaped.lstrip('/')}?{options}"


def _connect_for_writing(path: str) -> sqlite3.Connection:
    """Open the file at `path`, on which the caller holds an exclusive lock."""
    # SQLite would delete any file that has one of these names.
    check_no_name_conflict(path, ("-journal", "-wal"))
    return open_connection(_build_uri(path, f"mode=rw&vfs={_UNLOCKED_VFS}"))


def _connect_working_copy(path: str) -> sqlite3.Connection:
    connection = _connect_for_writing(path)
    # A working copy is discarded on failure, so it needs no journal.
    connection.execute("PRAGMA journal_mode = OFF")
    connection.execute("PRAGMA synchronous = OFF")
    return connection


def _connect_immutable(path: str) -> sqlite3.Connection:
    """Open the file at `path`, which our lock keeps from changing, and ignore any journal."""
    connection = open_connection(_build_uri(path, "mode=ro&immutable=1"))
    schema.create_compatibility_views(connection)
    return connection


def _create_file(path: str) -> int:
    return os.open(path, os.O_CREAT | os.O_EXCL | os.O_RDWR, _PRIVATE_MODE)


def _write_stamp(connection: sqlite3.Connection, stamp: int | None = None) -> None:
    """Write `stamp`, or a random one, to the header. See `journal`."""
    connection.execute(f"PRAGMA schema_version = {stamp or generate_stamp()}")


def _recover_database(connection: sqlite3.Connection) -> None:
    """Reading makes SQLite apply a journal or log, and changing the mode then removes it."""
    # Without locks, SQLite opens a write-ahead log only in this mode.
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    connection.execute("SELECT count(*) FROM sqlite_master")
    connection.execute("PRAGMA journal_mode = MEMORY")


def _get_last_change(connection: sqlite3.Connection) -> int:
    return int(connection.execute("SELECT max(rowid) FROM touched").fetchone()[0] or 0)


def _has_corrupt_header(file: int) -> bool:
    """Return whether `file`, whose header is not a model's, is the remainder of a model."""
    os.lseek(file, 0, os.SEEK_SET)
    page = os.read(file, schema.PAGE_BYTES)
    is_truncated = len(page) < HEADER_BYTES and SQLITE_MAGIC.startswith(page[:16])
    return is_truncated or not any(page) or _SCHEMA_SIGNATURE in page[-64:]


class FileDatabase:
    """A `Database` in the file at `path`. Reading never creates or changes a file.

    is_private: a replacement gets mode 0600, and not the mode of the file that it replaces.
    """

    def __init__(self, path: PathName, is_private: bool = False) -> None:
        self.name, self._is_private = os.fspath(path), is_private
        self._absolute_path = os.path.abspath(path)

    @property
    def _path(self) -> str:
        return (
            os.path.realpath(self._absolute_path)
            if os.path.islink(self._absolute_path)
            else self._absolute_path
        )

    def get_fingerprint(self) -> object:
        try:
            descriptor = locks.open_nonblocking(self._absolute_path)
            try:
                header, file = FileHeader.read(descriptor), os.fstat(descriptor)
            finally:
                os.close(descriptor)
        except OSError:
            return object()
        return object() if header.uses_wal else (header, file.st_ino, file.st_ctime_ns)

    @contextmanager
    def open_read_transaction(self) -> Iterator[sqlite3.Connection]:
        with (
            self._lock_file(exclusive=False) as file,
            closing(self._connect_read_only(file)) as connection,
        ):
            yield connection

    @contextmanager
    def open_write_transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock_for_writing() as file:
            path, status = self._path, os.fstat(file)
            with closing(_connect_for_writing(path)) as connection, connection:
                begin_write_transaction(connection)
                _write_stamp(connection)
                # After a crash, whoever may read the model must be able to read its journal.
                with suppress(OSError, AttributeError):
                    os.chown(path + "-journal", -1, status.st_gid, follow_symlinks=False)
                schema.migrate_schema(connection)
                yield connection
                if not locks.is_locked(path + WORKING_COPY_SUFFIX):
                    connection.execute("DELETE FROM touched")
                _write_stamp(connection, read_journal_stamp(path))

    @contextmanager
    def open_working_copy(
        self, replay_updates: ReplayUpdates, vacuum: bool = False
    ) -> Iterator[sqlite3.Connection]:
        with (
            translate_database_errors(self.name),
            self._create_working_copy(self._lock_for_writing) as (copy_path, is_replaceable),
        ):
            if not is_replaceable:
                with self.open_write_transaction() as connection:
                    yield connection
                if vacuum:
                    self._vacuum_in_place()
                return
            with closing(_connect_working_copy(copy_path)) as connection:
                with suppress(NoModelError), self.open_read_transaction() as current:
                    current.backup(connection)
                begin_write_transaction(connection)
                schema.migrate_schema(connection)
                last_change = _get_last_change(connection)
                connection.execute("DELETE FROM touched")
                yield connection
                connection.commit()
                if vacuum:
                    connection.execute("VACUUM")
                self._commit_working_copy(connection, copy_path, last_change, replay_updates)

    def _vacuum_in_place(self) -> None:
        with self._lock_for_writing(), closing(_connect_for_writing(self._path)) as connection:
            connection.execute("VACUUM")

    def replace_with(
        self, source: sqlite3.Connection, verify_copy: VerifyCopy | None = None
    ) -> None:
        """See `Database`. The file may be missing or a corrupt model, but no other file."""
        with (
            translate_database_errors(self.name),
            self._create_working_copy(self._lock_for_replacing) as (copy_path, is_replaceable),
        ):
            with closing(_connect_working_copy(copy_path)) as connection:
                source.backup(connection)
            detach_from_logs(copy_path)
            sync_file(copy_path)
            if verify_copy:
                with closing(_connect_immutable(copy_path)) as copy:
                    verify_copy(copy)
            if is_replaceable or self._is_private:
                with self._lock_for_replacing():
                    replace_durably(copy_path, self._path)
                    # Until the rename, the old file may need its journal.
                    remove_side_files(self._path, SQLITE_SUFFIXES)
                return
            with (
                self._lock_for_writing(),
                closing(_connect_immutable(copy_path)) as copy,
                closing(_connect_for_writing(self._path)) as connection,
            ):
                copy.backup(connection)

    def _commit_working_copy(
        self,
        connection: sqlite3.Connection,
        copy_path: str,
        last_change: int,
        replay_updates: ReplayUpdates,
    ) -> None:
        while True:
            # Most of the data is synced before the lock is taken.
            sync_file(copy_path)
            with ExitStack() as lock:
                file = lock.enter_context(self._lock_for_writing())
                changed: list[bytes] = []
                if os.fstat(file).st_size:
                    current = lock.enter_context(closing(self._connect_read_only(file)))
                    query = "SELECT DISTINCT identity FROM touched WHERE rowid > ?"
                    changed = [identity for (identity,) in current.execute(query, [last_change])]
                    last_change = _get_last_change(current)
                with connection:
                    connection.execute("BEGIN")
                    if len(changed) > _MAX_LOCKED_REPLAYS:
                        with closing(copy_database(current)) as copy:
                            lock.close()
                            replay_updates(connection, copy, changed)
                        continue
                    if changed:
                        replay_updates(connection, current, changed)
                    connection.execute("DELETE FROM touched")
                    _write_stamp(connection)
                replace_durably(copy_path, self._path)
                return

    @contextmanager
    def _create_working_copy(
        self, lock_model: Callable[[], AbstractContextManager[int]]
    ) -> Iterator[tuple[str, bool]]:
        """Wait for any other working copy. Yield an empty one, and whether it can be renamed."""
        path = self._path
        copy_path, descriptor = path + WORKING_COPY_SUFFIX, None
        while descriptor is None:
            locks.wait_until_unlocked(copy_path)
            is_new = not os.path.exists(path)
            with lock_model() as file, suppress(FileExistsError):
                check_no_name_conflict(path, [WORKING_COPY_SUFFIX])
                descriptor, status = _create_file(copy_path), os.fstat(file)
                locks.acquire_lock(descriptor, exclusive=True)
                mode = _PRIVATE_MODE if self._is_private else None
                # Only root may change a file's owner, and Windows cannot rename an open file.
                is_replaceable = (
                    copy_permissions(status, descriptor, mode) and sys.platform != "win32"
                )
                if is_new and is_replaceable and not status.st_size:
                    # The file was created only to be locked, and a failure must not leave it.
                    os.unlink(path)
        try:
            yield copy_path, is_replaceable and status.st_dev == os.fstat(descriptor).st_dev
        finally:
            # After the rename, the path may belong to the next bulk run.
            with suppress(OSError):
                if os.path.samestat(os.fstat(descriptor), os.stat(copy_path)):
                    os.unlink(copy_path)
            locks.release_lock(descriptor)

    @contextmanager
    def _lock_file(self, exclusive: bool) -> Iterator[int]:
        with translate_database_errors(self.name), ExitStack() as stack:
            try:
                if not stat.S_ISREG(os.stat(self._absolute_path).st_mode):
                    raise ModelError(f"{self.name}: not a file, so not a spamnb model")
                file = stack.enter_context(locks.hold_lock(self._absolute_path, exclusive))
            except FileNotFoundError:
                raise self._make_no_model_error() from None
            except PermissionError:
                raise ModelError(f"{self.name}: no permission to read the model") from None
            yield file

    @contextmanager
    def _create_and_lock_file(self) -> Iterator[int]:
        """Create the file if needed, lock it, and delete any working copy that a crash left."""
        path, file = self._path, None
        with translate_database_errors(self.name), ExitStack() as stack:
            os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
            while file is None:
                with suppress(FileExistsError):
                    os.close(_create_file(path))
                # `_create_working_copy` may delete an empty file while we wait for its lock.
                with suppress(NoModelError):
                    file = stack.enter_context(self._lock_file(exclusive=True))
            if not os.access(path, os.W_OK, effective_ids=os.access in os.supports_effective_ids):
                raise ModelError(f"{self.name}: no permission to write the model")
            if not locks.is_locked(path + WORKING_COPY_SUFFIX):
                remove_side_files(path, [WORKING_COPY_SUFFIX])
            yield file

    @contextmanager
    def _lock_for_writing(self) -> Iterator[int]:
        """Lock the file, check it, and recover from any crash."""
        with self._create_and_lock_file() as file:
            path, header = self._path, FileHeader.read(file)
            if find_recovery_log(path, file) or (
                header.uses_wal and header.application_id == schema.APPLICATION_ID
            ):
                if header.uses_wal:
                    self._check_header(header)
                with closing(_connect_for_writing(path)) as connection:
                    _recover_database(connection)
            if size := os.fstat(file).st_size:
                self._check_header(FileHeader.read(file), size)
            remove_side_files(path, SQLITE_SUFFIXES)
            yield file

    @contextmanager
    def _lock_for_replacing(self) -> Iterator[int]:
        """Lock the file, and check that it is empty or a model, which may be corrupt."""
        with self._create_and_lock_file() as file:
            header = FileHeader.read(file)
            if header.application_id == schema.APPLICATION_ID or not _has_corrupt_header(file):
                with suppress(CorruptModelError):
                    self._check_header(header)
            yield file

    def _connect_read_only(self, file: int) -> sqlite3.Connection:
        path = self._path
        if suffix := find_recovery_log(path, file):
            return self._recover_copy(path, suffix)
        if not (size := os.fstat(file).st_size):
            raise self._make_no_model_error()
        self._check_header(FileHeader.read(file), size)
        return _connect_immutable(path)

    def _recover_copy(self, path: str, suffix: str) -> sqlite3.Connection:
        """Recover a temporary copy, because a reader must not change the file."""
        import shutil
        import tempfile

        with tempfile.TemporaryDirectory() as directory:
            copy = os.path.join(directory, "model")
            for copied_suffix in ("", suffix):
                shutil.copyfile(path + copied_suffix, copy + copied_suffix)
            with closing(_connect_for_writing(copy)) as connection:
                _recover_database(connection)
                with open(copy, "rb") as repaired:
                    header = FileHeader.read(repaired.fileno())
                if not header.data:
                    raise self._make_no_model_error()
                self._check_header(header)
                schema.create_compatibility_views(recovered := copy_database(connection))
                return recovered

    def _check_header(self, header: FileHeader, size: int | None = None) -> None:
        if header.application_id != schema.APPLICATION_ID:
            raise ModelError(f"{self.name}: not a spamnb model")
        if header.format > schema.FORMAT:
            raise ModelError(
                f"{self.name}: the model has format {header.format}, but this spamnb reads format "
                f"{schema.FORMAT}; upgrade spamnb"
            )
        if size is not None and size < header.file_size:
            raise CorruptModelError("it is truncated")
        if not (header.format and header.is_writable):
            raise CorruptModelError("its header is invalid")

    def _make_no_model_error(self) -> NoModelError:
        return NoModelError(f"{self.name}: no model yet; make one with `spamnb train`")
