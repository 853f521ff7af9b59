"""Source paths: identifying and opening their files, and excluding model files."""

import os
import re
import sys
from collections.abc import Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import IO, TypeAlias

from ..errors import SourceError
from ..fileio import WORKING_COPY_SUFFIX
from ..fileio import PathName as PathName

Paths: TypeAlias = PathName | Iterable[PathName]

STANDARD_INPUT = "-"
# What follows a model's path in the path of the model itself, or of an auxiliary file.
_MODEL_FILE_SUFFIX = re.compile(rf"(?:-journal|-wal|-shm|-sweep-.*|{WORKING_COPY_SUFFIX})?")


def list_paths(paths: Paths) -> list[str]:
    """Return one path, or an iterable of paths, as a list of strings."""
    return [os.fspath(p) for p in ([paths] if isinstance(paths, (str, os.PathLike)) else paths)]


def to_stored_source(name: str) -> str:
    """Return a message's `name` as a model stores it: valid Unicode, empty for standard input."""
    return "" if name == STANDARD_INPUT else name.encode(errors="backslashreplace").decode()


def is_imap_url(source: str) -> bool:
    """Return whether `source` names an IMAP account rather than a file."""
    return source.lower().startswith(("imap://", "imaps://"))


def get_file_id(path: str) -> Hashable:
    """Return a value that is equal for every path and link to the file at `path`."""
    try:
        status = os.stat(sys.stdin.fileno() if path == STANDARD_INPUT else path)
    except OSError:
        return path
    # Some Windows file systems have no inode numbers.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


class ExcludedFiles:
    """Model files and their auxiliary files, such as journals and working copies.

    They must not be opened, because closing any descriptor of a file releases SQLite's locks on it.
    """

    def __init__(self, model_paths: Paths) -> None:
        self._paths = {
            os.path.join(os.path.realpath(directory), name)
            for path in list_paths(model_paths)
            for directory, name in (os.path.split(path), os.path.split(os.path.realpath(path)))
        }
        self._names = tuple(map(os.path.basename, self._paths))
        self._inodes = set()
        for path in self._paths:
            with suppress(OSError):
                status = os.stat(path)
                self._inodes.add((status.st_ino, status.st_dev))

    def is_excluded(self, path: str, basename: str, status: os.stat_result) -> bool:
        """Return whether the file at `path` is excluded, under that name or any other link."""
        if (status.st_ino, status.st_dev) in self._inodes:
            return True
        if not basename.startswith(self._names):
            return False
        path = os.path.join(os.path.realpath(os.path.dirname(path)), basename)
        return any(
            path.startswith(model_path) and _MODEL_FILE_SUFFIX.fullmatch(path, len(model_path))
            for model_path in self._paths
        )


def open_source(path: PathName) -> AbstractContextManager[IO[bytes]]:
    """Open `path` for reading. `-` gives standard input, which is left open afterwards."""
    if path == STANDARD_INPUT:
        return nullcontext(sys.stdin.buffer)
    try:
        return open(path, "rb")
    except OSError as error:
        raise SourceError(f"{path}: {error.strerror}") from None


@contextmanager
def open_seekable(stream: IO[bytes], head: bytes = b"") -> Iterator[IO[bytes]]:
    """Yield `stream` at offset 0. A pipe is copied to a private temporary file.

    head: the bytes that were already read from `stream`.
    """
    if stream.seekable():
        stream.seek(0)
        yield stream
        return
    import shutil
    import tempfile

    with tempfile.TemporaryFile() as copy:
        copy.write(head)
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy
