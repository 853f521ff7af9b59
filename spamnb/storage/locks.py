"""Locks on whole files. Unlike SQLite's, they survive the closing of another descriptor."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

if sys.platform == "win32":
    import msvcrt

    # Windows blocks reads of a locked byte, so this offset is beyond any model.
    _LOCKED_BYTE = 1 << 45

    def acquire_lock(descriptor: int, exclusive: bool, wait: bool = True) -> bool:
        """Return whether the lock was acquired. On Windows every lock is exclusive."""
        os.lseek(descriptor, _LOCKED_BYTE, os.SEEK_SET)
        while True:
            try:
                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
                return True
            except PermissionError:
                if not wait:
                    return False
                time.sleep(0.005)

    def release_lock(descriptor: int) -> None:
        os.close(descriptor)

else:
    import fcntl

    def acquire_lock(descriptor: int, exclusive: bool, wait: bool = True) -> bool:
        """Return whether the lock was acquired."""
        kind = fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH
        try:
            fcntl.flock(descriptor, kind if wait else kind | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def release_lock(descriptor: int) -> None:
        """Unlock and close. Closing alone would leave the lock with a forked child."""
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def open_nonblocking(path: str) -> int:
    """Open `path` for reading, without blocking if it is a pipe."""
    return os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0))


@contextmanager
def hold_lock(path: str, exclusive: bool) -> Iterator[int]:
    """Lock the file at `path`, and yield its descriptor."""
    while True:
        descriptor = open_nonblocking(path)
        try:
            acquire_lock(descriptor, exclusive)
            # The previous holder may have replaced the file.
            if os.path.samestat(os.fstat(descriptor), os.stat(path)):
                yield descriptor
                return
        finally:
            release_lock(descriptor)


def is_locked(path: str) -> bool:
    """Return whether the file at `path` exists, and a running process holds its lock."""
    try:
        descriptor = open_nonblocking(path)
    except (FileNotFoundError, PermissionError):
        # A working copy is unreadable only if its process died before it set the permissions.
        return False
    try:
        return not acquire_lock(descriptor, exclusive=True, wait=False)
    finally:
        release_lock(descriptor)


def wait_until_unlocked(path: str) -> None:
    """Block until no process holds the lock on `path`."""
    while is_locked(path):
        time.sleep(0.02)
