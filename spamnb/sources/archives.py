"""Read compressed files and zip and tar archives without extracting them to disk."""

import io
import os
import stat
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from itertools import islice
from typing import IO, Any, NamedTuple, TypeAlias

from ..errors import SourceError
from ..tables.limits import DecompressionBudget, LimitError
from .directories import Listing

MAX_NESTED_ARCHIVES = 3
MAX_MEMBERS = 1_000_000
MAX_DIRECTORY_DEPTH = 100

_ZSTD_MODULE = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_MODULES_BY_SIGNATURE = {b"\x1f\x8b\x08": "gzip", b"\xfd7z": "lzma", b"\x28\xb5\x2f": _ZSTD_MODULE}
_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")


class ArchiveMember(NamedTuple):
    """A file in an archive: its byte offset there, and a function that opens it."""

    offset: int
    open: Callable[[], Any]


# A path in an archive, with its member or, for a directory, None.
_ArchiveEntry: TypeAlias = tuple[str, ArchiveMember | None]


def detect_compression(head: bytes) -> str | None:
    """Return the name of the module that decompresses a file that starts with `head`, or None."""
    if head.startswith(b"BZh") and head[4:10] == b"1AY&SY":
        return "bz2"
    return _MODULES_BY_SIGNATURE.get(head[:3])


def is_archive(head: bytes) -> bool:
    """Return whether a file that starts with `head` is a zip or tar archive."""
    return head.startswith(_ZIP_SIGNATURES) or (head[257:262] == b"ustar" and b"\0" in head[:257])


def get_corruption_errors() -> tuple[type[Exception], ...]:
    """Return the exception types that the libraries raise for a corrupt or encrypted archive."""
    import lzma
    import tarfile
    import zipfile
    import zlib

    format_errors = zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError
    builtin_errors = EOFError, NotImplementedError, RuntimeError, UnicodeDecodeError
    return *format_errors, import_module(_ZSTD_MODULE).ZstdError, *builtin_errors


class _BudgetedReader(io.RawIOBase):
    """Charges a budget for the highest offset that is reached, so that rereading is free."""

    def __init__(self, stream: IO[bytes], budget: DecompressionBudget) -> None:
        self._stream, self._budget, self._max_offset = stream, budget, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        self._record_offset(self._stream.tell())
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_SET:
            self._record_offset(offset)
        # Seeking to the end decompresses everything, which must be charged as it happens.
        while whence == os.SEEK_END and self.read(1 << 20):
            pass
        return self._stream.seek(offset, whence)

    def _record_offset(self, offset: int) -> None:
        self._budget.consume(max(offset - self._max_offset, 0))
        self._max_offset = max(offset, self._max_offset)


def open_decompressed(
    stream: IO[bytes], module_name: str, budget: DecompressionBudget
) -> IO[bytes]:
    """Return `stream` decompressed by the module `module_name`, within `budget`."""
    decompressed = import_module(module_name).open(stream)
    return io.BufferedReader(_BudgetedReader(decompressed, budget), 1 << 16)


def _list_zip_entries(stream: IO[bytes], budget: DecompressionBudget) -> Iterator[_ArchiveEntry]:
    import zipfile

    archive = zipfile.ZipFile(stream)
    if "[Content_Types].xml" in archive.NameToInfo or "mimetype" in archive.NameToInfo:
        raise SourceError("an office document cannot be read; save a spreadsheet as CSV or .xlsx")
    for entry in archive.infolist():
        budget.consume(entry.file_size)
        path = entry.filename.replace("\\", "/")
        if path.endswith("/"):
            yield path, None
        elif not stat.S_ISLNK(entry.external_attr >> 16):
            yield path, ArchiveMember(entry.header_offset, partial(archive.open, entry))


def _list_tar_entries(stream: IO[bytes], budget: DecompressionBudget) -> Iterator[_ArchiveEntry]:
    import tarfile

    archive = tarfile.TarFile(fileobj=stream)
    for entry in archive:
        if entry.issparse():
            budget.consume(entry.size)
        if entry.isdir():
            yield entry.name, None
        elif entry.isfile():
            yield entry.name, ArchiveMember(entry.offset, partial(archive.extractfile, entry))


class ArchiveTree:
    """The `FileTree` of a zip or tar archive. Links and devices are omitted.

    stream: the archive, seekable and at offset 0.
    head: its first bytes.
    root: its path, which is the root directory of the tree.
    """

    def __init__(
        self, stream: IO[bytes], head: bytes, root: str, budget: DecompressionBudget
    ) -> None:
        list_entries = _list_zip_entries if head.startswith(_ZIP_SIGNATURES) else _list_tar_entries
        entries = list(islice(list_entries(stream, budget), MAX_MEMBERS + 1))
        if len(entries) > MAX_MEMBERS:
            raise LimitError(f"{root}: past the limit of {MAX_MEMBERS:,} members")
        self._root = root
        self._listings: dict[str, Listing[ArchiveMember]] = {root: Listing({}, [])}
        for path, member in entries:
            self._add_entry(path, member)

    def list_directory(self, path: str) -> Listing[ArchiveMember]:
        return self._listings.get(path) or Listing({}, [])

    def open_file(self, path: str, handle: ArchiveMember) -> IO[bytes]:
        stream: IO[bytes] = handle.open()
        return stream

    def _add_entry(self, path: str, member: ArchiveMember | None) -> None:
        components = [name for name in path.split("/") if name not in ("", ".")]
        if len(components) > MAX_DIRECTORY_DEPTH:
            raise LimitError(
                f"{self._root}: past the limit of {MAX_DIRECTORY_DEPTH} nested directories"
            )
        basename = components.pop() if member and components else ""
        directory = self._root
        for name in components:
            parent, directory = directory, f"{directory}/{name}"
            if directory not in self._listings:
                self._listings[directory] = Listing({}, [])
                self._listings[parent].subdirectories.append(name)
        if basename:
            self._listings[directory].files[basename] = member
