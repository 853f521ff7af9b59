"""The export format: JSON Lines with the settings, the facts, the messages and the token texts."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..errors import CorruptModelError, ModelError
from ..labels.policy import LabelOrigin
from ..serialization import deserialize_fields, serialize_fields
from .cells import KEY_BITS
from .fact_table import Fact
from .records import MessageRecord, get_feature_size, is_in_stored_range, unpack_features
from .schema import FORMAT
from .store import Store

EXPORT_PREFIX = b'{"spamnb"'
_KEY_DIGITS = KEY_BITS // 4
_RECORD_FIELDS = {
    "identity": "identity",
    "label": "label",
    "learned": "learned_at",
    "source": "source",
    "features": "features",
    "version": "feature_version",
    "is_mail": "is_mail",
    "seen": "seen_at",
    "standing": "origin",
    "location": "location",
    "weight": "weight",
}
_FACT_FIELDS = {"fact": "name", "identity": "identity", "time": "time", "value": "value"}
_ORIGINS = {
    "filed": LabelOrigin.DIRECTORY,
    "given": LabelOrigin.PROGRAM,
    "correction": LabelOrigin.CORRECTION,
    "keyword": LabelOrigin.KEYWORD,
}
_ORIGIN_NAMES = {int(origin): name for name, origin in _ORIGINS.items()}
# Format 1 had no fields after `features`, and format 2 had no `location`.
# A `weight` of 1 is omitted.
_DEFAULTS = {"version": 1, "is_mail": True, "standing": "filed", "location": 0, "weight": 1}
_PARSE_ERRORS = (
    ValueError,
    KeyError,
    TypeError,
    AttributeError,
    OverflowError,
    RecursionError,
    CorruptModelError,
)


def generate_export_lines(store: Store, is_bag: bool) -> Iterator[str]:
    """Yield the lines of the export of `store`, without line ends.

    Each is parsed again, so that a model which cannot be imported raises `CorruptModelError`.

    is_bag: a key may repeat in a message.
    """
    summary = store.summary
    header = {"spamnb": FORMAT, "settings": summary.settings, "messages": summary.message_count}
    yield json.dumps(header | {"base": summary.base_path, "table_schema": summary.table_schema})
    class_sizes: Counter[str] = Counter()
    try:
        for fact in store.fact_table:
            stored = serialize_fields(fact, _FACT_FIELDS)
            stored |= {"identity": fact.identity.hex(), "value": fact.value.hex()}
            _deserialize_fact(stored)
            yield json.dumps(stored)
        for record in store.message_table:
            stored = _serialize_record(record, store.has_counts)
            class_sizes[_deserialize_record(stored, store.has_counts, is_bag).label] += 1
            yield json.dumps(stored)
    except _PARSE_ERRORS:
        raise CorruptModelError("a message cannot be read") from None
    if class_sizes != Counter(store.get_sizes_by_class()):
        raise CorruptModelError("a message is missing, or has an invalid label")
    for key, token in store.read_token_texts().items():
        yield json.dumps({"key": f"{key:0{_KEY_DIGITS}x}", "token": token})


class ExportReader:
    """Parses the `lines` of an export of any format. `name` is its file name, for errors."""

    def __init__(self, lines: Iterable[str | bytes], name: str) -> None:
        self._name = name
        self._lines = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
        self.token_texts: list[tuple[int, str]] = []
        self.facts: list[Fact] = []
        try:
            header = json.loads(next(self._lines)[1])
            if header["spamnb"] > FORMAT:
                raise ModelError(f"{name}: exported by a newer spamnb; upgrade to import it")
            self.settings = dict(header["settings"])
            self._expected_count = int(header["messages"])
            self.base_path = None if header.get("base") is None else str(header["base"])
            self.table_schema = dict(header.get("table_schema") or {}) or None
        except (StopIteration, *_PARSE_ERRORS) as error:
            raise ModelError(f"{name}: not a spamnb export") from error

    def read_records(self, is_bag: bool) -> Iterator[MessageRecord]:
        """Yield the records, and fill `facts` and `token_texts`. With `is_bag`, keys repeat."""
        record_count, has_keys = 0, self.settings.get("features") is not None
        for number, line in self._lines:
            try:
                stored = json.loads(line)
                if "token" in stored:
                    key = int.from_bytes(bytes.fromhex(stored["key"][:_KEY_DIGITS]))
                    self.token_texts.append((key, _check_text(stored["token"])))
                    continue
                if "fact" in stored:
                    self.facts.append(_deserialize_fact(stored))
                    continue
                record = _deserialize_record(stored, has_keys, is_bag)
            except _PARSE_ERRORS as error:
                raise ModelError(f"{self._name}: line {number} is corrupt") from error
            record_count += 1
            yield record
        if record_count != self._expected_count:
            raise ModelError(
                f"{self._name}: holds {record_count} messages, but its first line says "
                f"{self._expected_count}"
            )


def _deserialize_fact(stored: dict[str, Any]) -> Fact:
    fields = deserialize_fields(stored, _FACT_FIELDS)
    return Fact(
        _check_text(fields["name"]),
        _parse_identity(fields["identity"]),
        _check_time(fields["time"]),
        bytes.fromhex(fields["value"]),
    )


def _deserialize_record(stored: dict[str, Any], has_keys: bool, is_bag: bool) -> MessageRecord:
    fields = deserialize_fields(_DEFAULTS | {"seen": stored["learned"]} | stored, _RECORD_FIELDS)
    features, version = fields["features"], fields["feature_version"]
    if not is_in_stored_range(version, fields["location"], fields["weight"]):
        raise ValueError("invalid version, location or weight")
    if has_keys:
        packed = _swap_byte_order(bytes.fromhex(features), get_feature_size(version))
        keys = unpack_features([packed], [version]).indices
        if not (np.less_equal if is_bag else np.less)(keys[:-1], keys[1:]).all():
            raise ValueError("the keys are out of order")
    else:
        cells = {_check_text(name): _check_text(cell) for name, cell in dict(features).items()}
        packed = json.dumps(cells).encode()
    return MessageRecord(
        _parse_identity(fields["identity"]),
        _check_text(fields["label"]),
        _check_time(fields["learned_at"]),
        _check_text(fields["source"]),
        packed,
        int(version),
        bool(fields["is_mail"]),
        _check_time(fields["seen_at"]),
        _ORIGINS[_check_text(fields["origin"]).lower()],
        int(fields["location"]),
        float(fields["weight"]),
    )


def _serialize_record(record: MessageRecord, has_keys: bool) -> dict[str, Any]:
    size = get_feature_size(record.feature_version)
    if has_keys:
        features = _swap_byte_order(record.features, size).hex(" ", size)
    else:
        features = json.loads(record.features)
    stored = serialize_fields(record, _RECORD_FIELDS)
    if record.weight == 1:
        del stored["weight"]
    return stored | {
        "identity": record.identity.hex(),
        "features": features,
        "is_mail": bool(record.is_mail),
        "standing": _ORIGIN_NAMES[record.origin],
    }


def _swap_byte_order(packed: bytes, item_size: int) -> bytes:
    return np.frombuffer(packed, np.uint8).reshape(-1, item_size)[:, ::-1].tobytes()


def _parse_identity(text: str) -> bytes:
    if not re.fullmatch("[0-9a-f]{32}", text):
        raise ValueError("expected 32 hexadecimal digits")
    return bytes.fromhex(text)


def _check_time(value: float) -> float:
    if not math.isfinite(value):
        raise ValueError("expected a finite time")
    return float(value)


def _check_text(value: object) -> str:
    """Return `value` if it is a string that is valid Unicode."""
    if not isinstance(value, str):
        raise TypeError("expected a string")
    return value.encode().decode()
