"""Verified copies of a model: backups, and restoring them."""

import os
import sqlite3

from ..errors import ModelError
from ..fileio import PathName
from .database import Database, open_snapshot, translate_database_errors
from .export import EXPORT_PREFIX
from .file_database import FileDatabase
from .integrity import check_integrity, check_updatable
from .store import Store


def write_backup(model: Database, path: PathName, feature_version: int) -> None:
    """Write a verified copy of `model` to `path`, which only its owner can read."""
    # A missing directory is a typo or an unmounted disk.
    if not os.path.isdir(os.path.dirname(os.path.realpath(path))):
        raise ModelError(f"{os.fspath(path)}: its directory does not exist")
    copy_verified(model, FileDatabase(path, is_private=True), feature_version)


def is_export(path: PathName) -> bool:
    """Return whether the backup at `path` is an export. Raise `ModelError` if it has no data."""
    with translate_database_errors(name := os.fspath(path)):
        if not os.stat(name).st_size or not os.path.isfile(name):
            raise ModelError(f"{name}: empty or not a regular file, so not a backup")
        with open(name, "rb") as file:
            return file.read(len(EXPORT_PREFIX)) == EXPORT_PREFIX


def copy_verified(source: Database, target: Database, feature_version: int) -> None:
    """Replace `target` with a copy of `source`, unless that copy fails the integrity checks."""
    with open_snapshot(source) as snapshot:

        def verify_copy(copy: sqlite3.Connection) -> None:
            with translate_database_errors(source.name):
                check_integrity(Store(copy))
                check_updatable(Store(snapshot), feature_version)

        target.replace_with(snapshot, verify_copy)
