"""The records of the message table, one at a time and in columns, and their packed features."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats, Integers, Keys
from ..errors import CorruptModelError
from ..labels.encoding import encode_labels, order_classes
from ..labels.policy import Evidence
from ..parallel.batching import batch_by_count
from ..sparse.csr import CsrArrays
from .cells import KEY_BITS

IDENTITY_DTYPE = np.dtype("V16")
_KEY_BYTES = KEY_BITS // 8
_FEATURE_BYTES = _KEY_BYTES + 1
_RECORDS_PER_BATCH = 1024


class MessageRecord(NamedTuple):
    """One trained message.

    features: its packed keys or, for a row of a feature table, its values as JSON.
    learned_at, seen_at: the Unix times when it got its label, and when training last read it.
    origin, location: see `Evidence`.
    weight: how much it counts in a fit. A record of weight 0 is never stored.
    """

    identity: bytes
    label: str
    learned_at: float
    source: str
    features: bytes
    feature_version: int
    is_mail: bool
    seen_at: float
    origin: int
    location: int = 0
    weight: float = 1.0


@dataclass
class RecordBatch:
    """Many records, in columns.

    labels: indices into `classes`.
    features, feature_offsets: record `i` has the features between offsets `i` and `i + 1`.
    cells: the sum of all the records' features, if it is known.
    aliases: by row, another identity under which the same message may be stored.
    """

    identities: Array
    classes: list[str]
    labels: Integers
    sources: Sequence[str]
    features: bytes
    feature_offsets: Integers
    feature_versions: Integers
    is_mail: Array
    learned_at: Floats
    seen_at: Floats
    origins: Integers
    locations: Integers
    weights: Floats
    cells: Keys | None = None
    aliases: dict[int, bytes] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.identities)

    @classmethod
    def from_records(cls, records: Sequence[MessageRecord]) -> "RecordBatch":
        """Transpose `records`, which must not be empty."""
        identities, labels, learned_at, sources, features, *numbers = zip(*records, strict=True)
        versions, is_mail, seen_at, origins, locations, weights = numbers
        classes = order_classes(labels)
        return cls(
            np.frombuffer(b"".join(identities), IDENTITY_DTYPE),
            classes,
            encode_labels(labels, classes),
            sources,
            b"".join(features),
            np.cumsum([0, *map(len, features)]),
            np.array(versions),
            np.array(is_mail, bool),
            np.array(learned_at),
            np.array(seen_at),
            np.array(origins),
            np.array(locations),
            np.array(weights, float),
        )

    def get_evidence(self, rows: Integers) -> Iterator[Evidence]:
        """Yield the evidence of the records at `rows`."""
        labels = map(self.classes.__getitem__, self.labels.take(rows).tolist())
        columns = self.learned_at, self.origins, self.locations
        return map(Evidence, labels, *(column.take(rows).tolist() for column in columns))

    def set_evidence(self, evidence_by_row: dict[int, Evidence]) -> None:
        """Replace the evidence of some records. The columns are copied, as they may be shared."""
        rows = list(evidence_by_row)
        names, times, origins, locations = zip(*evidence_by_row.values(), strict=True)
        self.classes = self.classes + sorted(set(names).difference(self.classes))
        labels = encode_labels(names, self.classes)
        if (labels != self.labels[rows]).any():
            self.cells = None
        self.labels, self.learned_at = self.labels.copy(), self.learned_at.copy()
        self.origins, self.locations = self.origins.copy(), self.locations.copy()
        self.labels[rows], self.learned_at[rows] = labels, times
        self.origins[rows], self.locations[rows] = origins, locations

    def get_features(self, rows: Integers) -> list[bytes]:
        """Return the packed features of the records at `rows`."""
        starts, ends = self.feature_offsets.take(rows), self.feature_offsets.take(rows + 1)
        return list(map(self.features.__getitem__, map(slice, starts.tolist(), ends.tolist())))

    def unpack_rows(self, rows: Integers) -> CsrArrays:
        """Return the keys and flags of the records at `rows`."""
        return unpack_features(self.get_features(rows), self.feature_versions.take(rows).tolist())


def batch_records(records: Iterable[MessageRecord]) -> Iterator[list[MessageRecord]]:
    """Yield `records` in lists of a size that suits a `RecordBatch`."""
    return batch_by_count(records, _RECORDS_PER_BATCH)


def to_ids(identities: bytes) -> Keys:
    """Return the first 8 bytes of each of the joined `identities`, as numbers that sort alike."""
    return np.frombuffer(identities, ">u8")[::2].astype(np.uint64)


def is_in_stored_range(feature_version: int, location: int, weight: float) -> bool:
    """Return whether a record may have this `feature_version`, `location` and `weight`."""
    return feature_version in range(1, 1000) and 0 <= location < 1 << 31 and 0 < weight < math.inf


def get_feature_size(feature_version: int) -> int:
    """Return the bytes per feature: version 1 stored a key; later ones, its flags and the key."""
    return _KEY_BYTES if feature_version == 1 else _FEATURE_BYTES


def pack_features(X: CsrArrays, keys: Keys) -> tuple[bytes, Integers]:
    """Return the features of `X`, whose columns have `keys`, and the offset of each row's."""
    features = (keys << np.uint64(8)).take(X.indices)
    if X.flags is not None:
        features |= X.flags
    little_endian = features.astype("<u8", copy=False)
    low_bytes = np.ndarray(len(features), f"V{_FEATURE_BYTES}", little_endian, 0, 8)
    return low_bytes.tobytes() if len(features) else b"", X.indptr * _FEATURE_BYTES


def unpack_features(features: Sequence[bytes], feature_versions: Sequence[int]) -> CsrArrays:
    """Return a row of keys and flags for each of the packed `features`."""
    try:
        if 1 in feature_versions:
            features = list(map(_add_missing_flags, features, feature_versions))
        padded = b"".join([*features, bytes(8)])
    except (TypeError, ValueError):
        raise CorruptModelError("a message cannot be read") from None
    lengths, remainders = np.divmod(np.array(list(map(len, features)), np.intp), _FEATURE_BYTES)
    if remainders.any():
        raise CorruptModelError("a message is truncated")
    # Eight bytes are read for each feature, of which the last two belong to the next one.
    values = np.ndarray(int(lengths.sum()), "<u8", padded, 0, _FEATURE_BYTES)
    keys = values >> np.uint64(8)
    keys &= np.uint64((1 << KEY_BITS) - 1)
    return CsrArrays.from_lengths(lengths, keys, flags=values.astype(np.uint8))


def _add_missing_flags(features: bytes, feature_version: int) -> bytes:
    if feature_version != 1:
        return features
    widened = np.zeros((len(features) // _KEY_BYTES, _FEATURE_BYTES), np.uint8)
    widened[:, 1:] = np.frombuffer(features, np.uint8).reshape(-1, _KEY_BYTES)
    return widened.tobytes()
