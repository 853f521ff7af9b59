"""What `info` reports about a model."""

import os
import sqlite3
from typing import Any, TypedDict

from ..errors import CorruptModelError
from ..features.feature_set import FEATURE_VERSION
from ..fileio import PathName
from ..storage import cells, integrity, schema
from ..storage.store import Store
from .senders.description import SenderDescription, describe_senders
from .settings import Settings
from .strong_tokens import StrongToken, find_strongest_tokens


class Description(TypedDict):
    """`outdated` counts the messages with features of an older version, which training renews."""

    path: str | None
    format: int
    bytes: int
    settings: dict[str, Any]
    table_schema: dict[str, Any] | None
    base: str | None
    messages: dict[str, int]
    outdated: int
    last_learned: float | None
    tokens: int
    integrity: str
    strongest: dict[str, list[StrongToken]]
    senders: SenderDescription | None


def describe_model(
    snapshot: Store, settings: Settings, path: PathName | None, token_count: int
) -> Description:
    """Describe and check a private `snapshot`, with `token_count` strong tokens for each class."""
    summary = snapshot.summary
    description = Description(
        path=None if path is None else os.path.abspath(path),
        format=schema.get_format(snapshot.connection),
        bytes=snapshot.get_file_size(),
        settings=settings._replace(task=summary.task).serialize(),
        table_schema=summary.table_schema,
        base=summary.base_path,
        messages=snapshot.get_sizes_by_class(),
        outdated=summary.count_outdated(FEATURE_VERSION) if snapshot.has_counts else 0,
        last_learned=summary.last_learned,
        tokens=0,
        integrity="ok",
        strongest={},
        senders=None,
    )
    try:
        integrity.check_integrity(snapshot)
        description["last_learned"] = (
            summary.last_learned or snapshot.message_table.get_last_learned()
        )
        keys = map(cells.get_distinct_keys, snapshot.count_table.iter_cells())
        description["tokens"] = sum(map(len, keys))
        description["strongest"] = find_strongest_tokens(snapshot, token_count)
        description["senders"] = describe_senders(snapshot.fact_table)
        integrity.check_updatable(snapshot, FEATURE_VERSION)
    except CorruptModelError as error:
        description["integrity"] = str(error)
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise
        description["integrity"] = "its tables are corrupt"
    return description
