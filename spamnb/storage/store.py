"""The contents of a model, as seen within one transaction."""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import Array, Floats, Integers, Keys
from ..errors import CorruptModelError
from ..labels.names import BINARY_CLASSES
from ..labels.task import CLASSES_TASK, SPAM_TASK
from ..serialization import deserialize_fields, serialize_fields
from ..sparse.csr import CsrArrays
from . import cells, schema
from .count_table import CountTable
from .fact_table import FactTable
from .message_table import MessageTable

_MAX_TABLE_CELLS = 1 << 20
_FITTED_PREFIX = "fitted "
# The values of `Summary.fit_status`.
FIT_NONE, FIT_FULL, FIT_UPDATED = "none", "full", "updated"
_SUMMARY_FIELDS = {
    "settings": "settings",
    "classes": "classes",
    "messages": "class_sizes",
    "cells": "cell_count",
    "versions": "version_counts",
    "mail": "mail_count",
    "weighted": "weighted_count",
    "last_learned": "last_learned",
    "revision": "revision",
    "fit": "fit_status",
    "fitted_bytes": "fitted_bytes",
    "base": "base_path",
    "table_schema": "table_schema",
}


@dataclass
class Summary:
    """A model's settings and totals.

    settings: in their stored form. They are empty if there is no model.
    version_counts: the number of messages of each feature version.
    mail_count: the number of messages that were parsed as mail.
    weighted_count: the number of messages whose weight is not 1.
    revision: a random string that changes whenever verdicts may have.
    fit_status: whether the fit is absent, complete, or incrementally updated since.
    base_path: that of the model which this one refines. It is empty if that was in memory.
    table_schema: that of the tables that it was trained on, in its stored form.
    """

    settings: dict[str, Any]
    classes: list[str] = field(default_factory=lambda: list(BINARY_CLASSES))
    class_sizes: list[int] = field(default_factory=lambda: [0, 0])
    cell_count: int = 0
    version_counts: dict[str, int] = field(default_factory=dict)
    mail_count: int = 0
    weighted_count: int = 0
    last_learned: float | None = None
    revision: str = ""
    fit_status: str = FIT_NONE
    fitted_bytes: int = 0
    base_path: str | None = None
    table_schema: dict[str, Any] | None = None

    @property
    def message_count(self) -> int:
        """The number of messages in all classes."""
        return sum(self.class_sizes)

    @property
    def is_untrained(self) -> bool:
        """Whether the model has never had a message. It may have sender rules."""
        return not self.message_count and self.last_learned is None

    @property
    def nonempty_classes(self) -> list[str]:
        """The names of the classes that have messages."""
        return [name for name, size in zip(self.classes, self.class_sizes, strict=True) if size]

    @property
    def is_spam_task(self) -> bool:
        """Whether no class but ham and spam has messages, and they were not declared classes."""
        has_other_class = any(self.class_sizes[len(BINARY_CLASSES) :])
        return not has_other_class and self.settings.get("task") != CLASSES_TASK

    @property
    def task(self) -> str | None:
        """The task that was declared or that the classes imply, or None if nothing does yet."""
        if not self.is_spam_task or (self.message_count and self.settings.get("features") is None):
            return CLASSES_TASK
        has_evidence = self.message_count or self.base_path is not None
        return SPAM_TASK if has_evidence else self.settings.get("task")

    def adopt_table_schema(self, other: dict[str, Any] | None) -> None:
        """Take the stored schema of an `other` model, unless this one has its own."""
        self.table_schema = self.table_schema or other

    def count_outdated(self, feature_version: int) -> int:
        """Return the number of messages whose features predate `feature_version`."""
        return sum(
            n for version, n in self.version_counts.items() if int(version) < feature_version
        )


class Store:
    """The message table, the counts that are its sum, and the fitted state. It is a `Counts`.

    new_settings: the settings to give a model that is still empty.
    """

    prior_rows: CsrArrays | None = None

    def __init__(
        self, connection: sqlite3.Connection, new_settings: dict[str, Any] | None = None
    ) -> None:
        self.connection = connection
        self.message_table = MessageTable(connection)
        self.fact_table = FactTable(connection)
        summary = _read_summary(connection)
        if summary is None:
            if new_settings is None or next(iter(self.message_table), None):
                raise CorruptModelError("its summary is missing")
            summary = Summary(new_settings)
        self.summary = summary
        self.count_table = CountTable(connection, summary.cell_count)

    @property
    def has_counts(self) -> bool:
        """False for a feature table, whose rows are stored as they are."""
        return self.summary.settings.get("features") is not None

    @property
    def class_sizes(self) -> Integers:
        """See `Counts`."""
        return np.array(self.summary.class_sizes, np.int64)

    @property
    def is_spam_task(self) -> bool:
        """See `Counts`."""
        return self.summary.is_spam_task

    @property
    def is_weighted(self) -> bool:
        """See `Counts`."""
        return self.summary.weighted_count > 0

    def get_counts(self, keys: Keys) -> Integers:
        """See `Counts`."""
        return cells.tabulate_keys(
            self.count_table.get_cells(keys), keys, len(self.summary.classes)
        )

    def iter_counts(self) -> Iterator[tuple[Keys, Integers]]:
        """See `Counts`."""
        class_count = len(self.summary.classes)
        batch_size = min(_MAX_TABLE_CELLS // class_count, cells.CELLS_PER_BATCH)
        for batch in self.count_table.iter_cells(batch_size):
            yield cells.tabulate_cells(batch, class_count)

    def get_ids_and_labels(self) -> tuple[Keys, Integers]:
        """See `Counts`."""
        return self.message_table.get_ids_and_labels(self.summary.classes)

    def get_rows(self, ids: Keys) -> CsrArrays:
        """See `Counts`."""
        return self.message_table.get_rows(ids)

    def get_weights(self, ids: Keys) -> Floats:
        """See `Counts`."""
        return self.message_table.get_weights(ids) if self.is_weighted else np.ones(len(ids))

    def get_sizes_by_class(self) -> dict[str, int]:
        """Return each class's number of messages. Empty ones are listed only for spam and ham."""
        sizes = sorted(zip(self.summary.classes, self.summary.class_sizes, strict=True))
        if self.is_spam_task:
            return {name: size for name, size in sizes if name in BINARY_CLASSES}
        return {name: size for name, size in sizes if size}

    def get_file_size(self) -> int:
        """Return the size of the database in bytes."""
        query = "SELECT page_size * page_count FROM pragma_page_size, pragma_page_count"
        return int(self.connection.execute(query).fetchone()[0])

    @contextmanager
    def modify_snapshot(self, vacuum: bool = True) -> Iterator[None]:
        """Run a write transaction on a private snapshot and then, if `vacuum`, shrink it."""
        with self.connection:
            self.connection.execute("BEGIN")
            schema.migrate_schema(self.connection)
            yield
        if vacuum:
            self.connection.execute("VACUUM")

    def read_fitted_state(self) -> dict[str, Array]:
        """Return the fitted arrays by name."""
        query = "SELECT name, value FROM state WHERE name != 'summary'"
        rows = () if self.summary.fit_status == FIT_NONE else self.connection.execute(query)
        arrays = {}
        for name, stored in rows:
            header, _, data = _verify_checksum(stored, "fitted state").partition(b"\0")
            description = json.loads(header)
            if not isinstance(description, list) or description[0] != name:
                raise CorruptModelError("its fitted state cannot be read")
            _, dtype, shape = description
            array = np.frombuffer(bytearray(data), dtype).reshape(shape)
            arrays[name.removeprefix(_FITTED_PREFIX)] = array
        if sum(array.nbytes for array in arrays.values()) != self.summary.fitted_bytes:
            raise CorruptModelError("some of its fitted state is missing")
        return arrays

    def write_fitted_state(self, arrays: dict[str, Array], fit_status: str) -> None:
        """Replace the fitted `arrays`, and start a new revision with this `fit_status`."""
        self.connection.execute("DELETE FROM state WHERE name != 'summary'")
        for name, array in arrays.items():
            header = json.dumps([_FITTED_PREFIX + name, array.dtype.str, array.shape])
            self._write_state(_FITTED_PREFIX + name, b"%b\0%b" % (header.encode(), array.tobytes()))
        self.summary.fitted_bytes = sum(array.nbytes for array in arrays.values())
        self.summary.fit_status = fit_status
        self.start_revision()

    def start_revision(self) -> None:
        """Make readers drop what they have cached."""
        self.summary.revision = os.urandom(8).hex()

    def write_summary(self) -> None:
        """Store `summary`."""
        self.summary.cell_count = self.count_table.cell_count
        stored = serialize_fields(self.summary, _SUMMARY_FIELDS)
        self._write_state("summary", json.dumps(stored).encode())

    def read_token_texts(self) -> dict[int, str]:
        """Return the few tokens whose text is stored, by key, in key order."""
        texts = dict(self.connection.execute("SELECT key, token FROM names ORDER BY key"))
        keys = list(texts)
        has_valid_keys = keys == sorted(keys) and all(0 <= k < 1 << cells.KEY_BITS for k in keys)
        if not (has_valid_keys and all(isinstance(text, str) for text in texts.values())):
            raise CorruptModelError("the texts of its tokens cannot be read")
        return texts

    def add_token_texts(self, texts: Iterable[tuple[int, str]]) -> None:
        """Store `texts`, which are pairs of a key and its token."""
        self.connection.executemany("INSERT OR IGNORE INTO names VALUES (?, ?)", texts)

    def delete_token_texts(self, keys: Iterable[int]) -> None:
        """Delete the stored text of `keys`."""
        self.connection.executemany("DELETE FROM names WHERE key = ?", zip(keys))

    def _write_state(self, name: str, value: bytes) -> None:
        query = "INSERT OR REPLACE INTO state VALUES (?, ?)"
        self.connection.execute(query, (name, value + _compute_checksum(value)))


def _compute_checksum(value: bytes) -> bytes:
    return zlib.crc32(value).to_bytes(4, "little")


def _verify_checksum(stored: object, description: str) -> bytes:
    if not isinstance(stored, bytes) or _compute_checksum(stored[:-4]) != stored[-4:]:
        raise CorruptModelError(f"its {description} cannot be read")
    return stored[:-4]


def _read_summary(connection: sqlite3.Connection) -> Summary | None:
    row = connection.execute("SELECT value FROM state WHERE name = 'summary'").fetchone()
    if not row:
        return None
    # Format 1 wrote text, with no checksum and fewer fields.
    is_format_1 = isinstance(row[0], str)
    try:
        stored = json.loads(row[0] if is_format_1 else _verify_checksum(row[0], "summary"))
        if not stored.keys() <= _SUMMARY_FIELDS.keys():
            raise ValueError("unknown key")
        summary = Summary(**deserialize_fields(stored, _SUMMARY_FIELDS))
        if is_format_1:
            summary.mail_count = summary.version_counts["1"] = summary.message_count
            query = "SELECT value FROM state WHERE name = 'revision'"
            summary.revision = str(connection.execute(query).fetchone())
    except (ValueError, TypeError, AttributeError):
        raise CorruptModelError("its summary cannot be read") from None
    return summary
