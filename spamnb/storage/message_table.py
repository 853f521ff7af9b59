"""The `messages` table, with the tables `seen` and `touched` that annotate it."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Integers, Keys
from ..errors import CorruptModelError
from ..labels.encoding import encode_labels
from ..labels.policy import RANKS, STORED_ORIGINS, Evidence
from ..parallel.batching import batch_by_count, slice_by_count
from ..sparse.csr import CsrArrays
from ..sparse.keys import find_sorted
from .packing import MIN_PACKED_ROW_BYTES, compute_packing_order
from .records import MessageRecord, RecordBatch, to_ids, unpack_features
from .schema import CREATE_IDENTITY_INDEX

_MAX_QUERY_PARAMETERS = 900
# At least the bytes that a row takes beyond its features and its source, if its label is short.
_ROW_OVERHEAD_BYTES = 64
_MESSAGES_AND_SEEN = "messages LEFT JOIN seen USING (identity)"
_SEEN_AT = "max(learned, coalesce(seen.time, 0))"
_SELECT_RECORD = (
    "SELECT identity, label, learned, source, features, version, is_mail,"
    f" {_SEEN_AT}, standing, location, weight FROM {_MESSAGES_AND_SEEN}"
)
_MATCHES_ID = "identity BETWEEN prefix AND CAST(prefix || x'ffffffffffffffff' AS BLOB)"


class LabelState(NamedTuple):
    """The fields that decide whether training on a message again replaces its record."""

    evidence: Evidence
    feature_version: int
    weight: float


class RecordAge(NamedTuple):
    """The fields that pruning uses. `size` estimates the record's bytes in the file."""

    identity: bytes
    label: str
    seen_at: float
    size: int
    origin: int


class MessageTable:
    """The records of the trained messages. Use `ModelUpdate` to keep the counts consistent."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._execute = connection.execute

    def __iter__(self) -> Iterator[MessageRecord]:
        """Iterate in identity order, which does not depend on the order of training."""
        return map(MessageRecord._make, self._execute(f"{_SELECT_RECORD} ORDER BY identity"))

    def get_record(self, identity: bytes) -> MessageRecord | None:
        """Return the record with this `identity`, if there is one."""
        row = self._execute(f"{_SELECT_RECORD} WHERE identity = ?", [identity]).fetchone()
        return MessageRecord._make(row) if row else None

    def get_label_states(self, identities: Sequence[bytes]) -> dict[bytes, LabelState]:
        """Return the state of each of `identities` that has a record."""
        states = {}
        for batch in slice_by_count(len(identities), _MAX_QUERY_PARAMETERS):
            parameters = identities[batch]
            query = (
                "SELECT identity, label, learned, standing, location, version, weight FROM messages"
                f" WHERE identity IN ({','.join('?' * len(parameters))})"
            )
            for row in self._execute(query, parameters):
                states[row[0]] = LabelState(Evidence._make(row[1:5]), row[5], row[6])
        if not all(state.evidence.origin in STORED_ORIGINS for state in states.values()):
            raise CorruptModelError("a message cannot be read")
        return states

    def get_ids_and_labels(self, classes: list[str]) -> tuple[Keys, Integers]:
        """Return every message's id, sorted, and the index of its label in `classes`."""
        # One row for the whole table is much faster to fetch than one for each message.
        query = "SELECT group_concat(hex(identity), ''), json_group_array(label) FROM messages"
        identities, label_list = self._execute(query).fetchone()
        try:
            ids = to_ids(bytes.fromhex(identities or ""))
            order = np.argsort(ids)
            return ids.take(order), encode_labels(json.loads(label_list), classes).take(order)
        except (KeyError, TypeError, ValueError, IndexError):
            raise CorruptModelError("a message has an invalid identity or label") from None

    def get_rows(self, ids: Keys) -> CsrArrays:
        """Return the keys and flags of the messages with these `ids`."""
        rows = self._select_by_id("features, version", ids)
        return unpack_features([row[0] for row in rows], [row[1] for row in rows])

    def get_weights(self, ids: Keys) -> Floats:
        """Return the weights of the messages with these `ids`. It reads the whole table."""
        query = "SELECT identity, weight FROM messages WHERE weight != 1"
        rows, weights = sorted(self._execute(query)), np.ones(len(ids))
        try:
            found, indices = find_sorted(to_ids(b"".join([row[0] for row in rows])), ids)
            weights[found] = np.array([row[1] for row in rows], float).take(indices)
            if not (np.isfinite(weights) & (weights > 0)).all():
                raise ValueError("a weight is out of range")
        except (TypeError, ValueError):
            raise CorruptModelError("a message has an invalid identity or weight") from None
        return weights

    def get_sources(self, ids: Keys) -> list[str]:
        """Return the source of each of `ids` or, if it has none, its identity in hexadecimal."""
        rows = self._select_by_id("source, identity", ids)
        return [source or identity.hex() for source, identity, _ in rows]

    def get_outdated_by_source(self, feature_version: int) -> dict[str, bytes]:
        """Return the identities of the messages whose features predate `feature_version`."""
        query = "SELECT source, identity FROM messages WHERE version < ?"
        return dict(self._execute(query, [feature_version]))

    def get_last_learned(self) -> float | None:
        """Return the latest `learned_at`, or None if the table is empty."""
        latest: float | None = self._execute("SELECT max(learned) FROM messages").fetchone()[0]
        return latest

    def get_ages(self) -> list[RecordAge]:
        """Return every record's age, in retention order: by rank, then the latest seen."""
        query = (
            f"SELECT identity, label, {_SEEN_AT} AS last, length(features) + length(source) + 80,"
            f" standing FROM {_MESSAGES_AND_SEEN} ORDER BY last DESC, identity"
        )
        try:
            return sorted(
                map(RecordAge._make, self._execute(query)), key=lambda age: -RANKS[age.origin]
            )
        except (IndexError, TypeError):
            raise CorruptModelError("a message cannot be read") from None

    def insert_records(self, records: RecordBatch, rows: Integers) -> None:
        """Insert the `records` at `rows`."""
        sources, sizes = records.sources, np.diff(records.feature_offsets).take(rows)
        if should_pack := sizes.sum() > MIN_PACKED_ROW_BYTES * len(rows):
            source_lengths = np.take(list(map(len, sources)), rows)
            rows = rows.take(compute_packing_order(sizes + source_lengths + _ROW_OVERHEAD_BYTES))
        if should_pack or len(rows) < len(records):
            sources = list(map(list(sources).__getitem__, rows.tolist()))
        # sqlite3 binds a bytearray several times faster than bytes, for which it seeks an adapter.
        columns: tuple[Iterable[object], ...] = (
            map(bytearray, records.identities.take(rows).tolist()),
            map(records.classes.__getitem__, records.labels.take(rows).tolist()),
            records.learned_at.take(rows).tolist(),
            sources,
            map(bytearray, records.get_features(rows)),
            records.feature_versions.take(rows).tolist(),
            records.is_mail.take(rows).astype(int).tolist(),
            np.take(STORED_ORIGINS, records.origins.take(rows)).tolist(),
            records.locations.take(rows).tolist(),
            records.weights.take(rows).tolist(),
        )
        width = len(columns)
        values: list[object] = [None] * (width * len(rows))
        for index, column in enumerate(columns):
            values[index::width] = column
        # Inserting many rows per statement takes half the time.
        for batch in slice_by_count(len(values), _MAX_QUERY_PARAMETERS // width * width):
            parameters = values[batch]
            placeholders = ",".join([f"({','.join('?' * width)})"] * (len(parameters) // width))
            self._execute(f"INSERT OR FAIL INTO messages VALUES {placeholders}", parameters)

    @contextmanager
    def defer_index(self) -> Iterator[None]:
        """Build the identity index after the block, which is much faster for an empty table."""
        self._execute("DROP INDEX IF EXISTS messages_by_identity")
        yield
        self._execute(CREATE_IDENTITY_INDEX)

    def delete_record(self, identity: bytes) -> None:
        """Delete the record with this `identity`."""
        for table in ("messages", "seen"):
            self._execute(f"DELETE FROM {table} WHERE identity = ?", [identity])

    def update_seen_times(self, identities: Iterable[bytes], times: Iterable[float]) -> None:
        """Advance the `seen_at` of each of `identities` to its time in `times`."""
        query = (
            "INSERT INTO seen VALUES (?, ?)"
            " ON CONFLICT (identity) DO UPDATE SET time = max(time, excluded.time)"
        )
        self._connection.executemany(query, sorted(zip(identities, times, strict=True)))

    def update_evidence(self, identity: bytes, evidence: Evidence) -> None:
        """Store `evidence`, which has the label of the record with this `identity`."""
        query = "UPDATE messages SET learned = ?, standing = ?, location = ? WHERE identity = ?"
        self._execute(query, (evidence.time, evidence.origin, evidence.location, identity))

    def log_changes(self, identities: Iterable[bytes]) -> None:
        """Record `identities` as changed, so that a concurrent bulk run replays them."""
        self._connection.executemany("INSERT INTO touched VALUES (?)", zip(identities))

    def _select_by_id(self, columns: str, ids: Keys) -> list[sqlite3.Row]:
        """Return the `columns` of each of `ids`, followed by the id as bytes."""
        prefixes, rows = ids.astype(">u8").view("V8").tolist(), dict[bytes, sqlite3.Row]()
        for batch in batch_by_count(map(bytearray, prefixes), _MAX_QUERY_PARAMETERS):
            query = (
                f"WITH ids (prefix) AS (VALUES {','.join(['(?)'] * len(batch))})"
                f" SELECT {columns}, prefix FROM ids CROSS JOIN messages ON {_MATCHES_ID}"
            )
            # If two identities share an id, the lower one stays.
            rows |= {row[-1]: row for row in self._execute(query, batch).fetchall()[::-1]}
        try:
            return list(map(rows.__getitem__, prefixes))
        except KeyError:
            raise CorruptModelError("a message is missing") from None
