"""Distinguish the files that we or SQLite create beside a model from a user's of the same name."""

import os
import stat
import sys
from collections.abc import Iterable

from ..errors import ModelError
from ..fileio import SQLITE_MAGIC, WORKING_COPY_SUFFIX, remove_if_exists

SQLITE_SUFFIXES = ("-journal", "-wal", "-shm")
_SIGNATURES = {
    "-journal": bytes.fromhex("d9d505f920a163d7"),
    "-wal": bytes.fromhex("377f06"),
    # The index's version number, which SQLite may have truncated.
    "-shm": (3007000).to_bytes(4, sys.byteorder)[:3],
    WORKING_COPY_SUFFIX: SQLITE_MAGIC,
}


def is_side_file(path: str, suffix: str) -> bool:
    """Return whether `path + suffix` exists, and has the format that `suffix` implies."""
    signature = _SIGNATURES[suffix]
    try:
        status = os.lstat(path + suffix)
        if not stat.S_ISREG(status.st_mode):
            return False
        if not status.st_size:
            return True
        with open(path + suffix, "rb") as file:
            start = file.read(max(len(signature), 8))
    except FileNotFoundError:
        return False
    # Each of these files is first written with zeros in place of its signature.
    return start.startswith(signature) or not any(start)


def remove_side_files(path: str, suffixes: Iterable[str]) -> None:
    """Delete the side files of the locked model at `path` that have these `suffixes`."""
    for suffix in suffixes:
        if is_side_file(path, suffix):
            remove_if_exists(path + suffix)


def check_no_name_conflict(path: str, suffixes: Iterable[str]) -> None:
    """Raise `ModelError` if `path` plus one of `suffixes` names something but a side file."""
    for suffix in suffixes:
        if os.path.lexists(path + suffix) and not is_side_file(path, suffix):
            raise ModelError(
                f"{path}{suffix}: spamnb did not create this file, but needs its name to write "
                f"{os.path.basename(path)}; rename it"
            )
