"""Atomic, private output files that never replace a model or a source."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, TypeAlias

from .errors import SpamnbError, UsageError

PathName: TypeAlias = str | os.PathLike[str]
SQLITE_MAGIC = b"SQLite format 3\0"
# Follows a model's path in the path of its working copy. No user would choose such a name.
WORKING_COPY_SUFFIX = "-spamnb-working-copy"


def check_output_path(
    path: PathName, sources: Iterable[PathName] = (), allowed_prefixes: tuple[bytes, ...] = (b"",)
) -> None:
    """Raise `UsageError` if writing to `path` would overwrite something that must be kept.

    sources: files and directories that are being read. `path` may not be a file among them.
    allowed_prefixes: an existing file must be empty, or start with one of these. An SQLite
        database is always refused.
    """
    target = os.path.realpath(path)
    if not os.path.isdir(os.path.dirname(target)) and not os.path.exists(path):
        raise FileNotFoundError(2, os.strerror(2), os.fspath(path))
    if not os.path.isfile(target):
        return
    with open(target, "rb") as file:
        prefix = file.read(64)
    if prefix.startswith(SQLITE_MAGIC):
        raise UsageError(f"{path} is a model or another database; choose another name")
    if prefix and not prefix.startswith(allowed_prefixes):
        raise UsageError(f"{path} exists and has another format; remove it, or choose another name")
    for source in filter(os.path.exists, sources):
        if os.path.samefile(source, target):
            raise UsageError(f"{path} is a source; choose another name")
        if target.startswith(os.path.join(os.path.realpath(source), "")):
            raise UsageError(f"{path} is inside the source {source}; choose another name")


def copy_permissions(original: os.stat_result, descriptor: int, mode: int | None = None) -> bool:
    """Give an open file the mode, group and owner of `original`. Return whether both ids match.

    mode: is set in place of the mode of `original`.
    """
    # Only root may change a file's owner, and Windows has no fchown.
    with suppress(PermissionError, AttributeError):
        os.fchmod(descriptor, mode or stat.S_IMODE(original.st_mode))
        os.fchown(descriptor, -1, original.st_gid)
        os.fchown(descriptor, original.st_uid, -1)
    status = os.fstat(descriptor)
    return (status.st_uid, status.st_gid) == (original.st_uid, original.st_gid)


def sync_file(path: str) -> None:
    """Flush the contents of the file at `path` to disk."""
    with open(path, "rb+") as file:
        os.fsync(file.fileno())


def replace_durably(new_path: str, path: str) -> None:
    """Rename `new_path` to `path`, so that a power failure leaves the old file or the new one."""
    sync_file(new_path)
    os.replace(new_path, path)
    # Windows cannot open a directory, and some file systems cannot sync one.
    with suppress(OSError):
        directory = os.open(os.path.dirname(path), os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)


def remove_if_exists(path: str) -> None:
    """Delete the file at `path`, if there is one."""
    with suppress(FileNotFoundError):
        os.unlink(path)


@contextmanager
def open_atomic(
    path: PathName, sources: Iterable[PathName] = (), allowed_prefixes: tuple[bytes, ...] = (b"",)
) -> Iterator[IO[bytes]]:
    """Yield a temporary file that replaces `path` only if the block succeeds.

    A new file has mode 0600; a replaced one keeps its permissions. `sources` and
    `allowed_prefixes` are passed to `check_output_path`.
    """
    import tempfile

    check_output_path(path, sources, allowed_prefixes)
    if os.path.exists(path) and not os.path.isfile(path):
        # A pipe or a device has no contents to lose.
        with open(path, "wb") as stream:
            yield stream
        return
    target = os.path.realpath(path)
    directory, name = os.path.split(target)
    try:
        descriptor, temporary_path = tempfile.mkstemp(prefix=f".{name[:100]}-", dir=directory)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with open(descriptor, "wb") as file:
            with suppress(FileNotFoundError):
                copy_permissions(os.stat(target), descriptor)
            yield file
        replace_durably(temporary_path, target)
    finally:
        remove_if_exists(temporary_path)


class SpillFile:
    """An append-only list of byte strings that moves to disk beyond a memory limit.

    The temporary file is private, and is deleted when it is closed or the process ends.

    memory_limit: the number of bytes to keep in memory.
    """

    def __init__(self, memory_limit: int) -> None:
        self._free_bytes = memory_limit
        # Each item, or its offset and length in the file.
        self._items: list[bytes | tuple[int, int]] = []
        self._file: IO[bytes] | None = None

    def append(self, data: bytes) -> int:
        """Store `data`, and return its index."""
        self._free_bytes -= len(data)
        self._items.append(data if self._free_bytes >= 0 else self._write_to_disk(data))
        return len(self._items) - 1

    def __getitem__(self, index: int) -> bytes:
        item = self._items[index]
        return item if isinstance(item, bytes) else self.read_range(index, 0, item[1])

    def read_range(self, index: int, offset: int, size: int) -> bytes:
        """Return `size` bytes from `offset`, all of which must be within the item at `index`."""
        item = self._items[index]
        if isinstance(item, bytes):
            return item[offset : offset + size]
        assert self._file
        self._file.seek(item[0] + offset)
        return self._file.read(size)

    def close(self) -> None:
        """Release the memory and the file."""
        self._items.clear()
        if self._file:
            self._file.close()

    __del__ = close

    def _write_to_disk(self, data: bytes) -> tuple[int, int]:
        import tempfile

        try:
            # Unbuffered, so that closing cannot fail on data that a full disk has refused.
            self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            offset, remaining = self._file.seek(0, os.SEEK_END), memoryview(data)
            while remaining:
                remaining = remaining[self._file.write(remaining) :]
        except OSError as error:
            raise SpamnbError(
                f"{tempfile.gettempdir()}: {error.strerror}; nothing changed"
            ) from None
        return offset, len(data)
