"""Decide whether a journal that a crash left belongs to the model file that is there now.

SQLite applies a journal to whatever file has the right name. But it starts each journal with a
random number, and each of our transactions stamps the file's header with that. So a journal belongs
to a file that has its stamp, or whose header is still the one that the journal saved.
"""

import os
from typing import NamedTuple

from ..fileio import SQLITE_MAGIC
from .side_files import is_side_file

HEADER_BYTES = 100
_WAL_MODE = 2


class FileHeader(NamedTuple):
    """The first bytes of an SQLite file. `stamp` is SQLite's schema version field."""

    data: bytes

    @classmethod
    def read(cls, descriptor: int) -> "FileHeader":
        os.lseek(descriptor, 0, os.SEEK_SET)
        return cls(os.read(descriptor, HEADER_BYTES))

    def _read_integer(self, offset: int, size: int = 4) -> int:
        return int.from_bytes(self.data[offset : offset + size])

    @property
    def application_id(self) -> int:
        return self._read_integer(68) if self.data.startswith(SQLITE_MAGIC) else 0

    @property
    def format(self) -> int:
        return self._read_integer(60)

    @property
    def file_size(self) -> int:
        return self._read_integer(16, 2) * self._read_integer(28)

    @property
    def is_writable(self) -> bool:
        return self._read_integer(18, 1) <= _WAL_MODE

    @property
    def uses_wal(self) -> bool:
        """Only format 1 used a write-ahead log."""
        return self._read_integer(19, 1) == _WAL_MODE

    @property
    def stamp(self) -> int:
        return self._read_integer(40)


def generate_stamp() -> int:
    """Return a random stamp."""
    return int.from_bytes(os.urandom(4)) >> 2


def detach_from_logs(path: str) -> None:
    """Change the header of the closed file at `path`, so that no existing log belongs to it."""
    with open(path, "rb+") as file:
        # The values of `FileHeader.uses_wal` and `FileHeader.stamp`.
        for offset, value in ((18, b"\1\1"), (40, generate_stamp().to_bytes(4))):
            file.seek(offset)
            file.write(value)


def _read_journal_start(path: str) -> bytes:
    if not is_side_file(path, "-journal"):
        return b""
    with open(path + "-journal", "rb") as journal:
        return journal.read(1 << 17)


def read_journal_stamp(path: str) -> int:
    """Return the stamp of the transaction that wrote the journal of the file at `path`."""
    return int.from_bytes(_read_journal_start(path)[12:16]) >> 2


def find_recovery_log(path: str, descriptor: int) -> str | None:
    """Return the suffix of the journal or log that the locked file needs for recovery, if any."""
    header = FileHeader.read(descriptor)
    if header.uses_wal:
        return "-wal" if is_side_file(path, "-wal") else None
    start = _read_journal_start(path)
    if not any(start[:8]):
        # SQLite starts a journal with its signature just before it first changes the file.
        return None
    # A transaction changes the header first, so that is the first page that the journal saves.
    _, magic, rest = start.partition(SQLITE_MAGIC)
    before = FileHeader((magic + rest)[:HEADER_BYTES])
    is_unchanged = header.data.rstrip(b"\0") == before.data.rstrip(b"\0")
    # VACUUM cannot be stamped, but increments the stamp.
    has_journal_stamp = header.stamp in (read_journal_stamp(path), before.stamp + 1)
    return "-journal" if is_unchanged or has_journal_stamp else None
