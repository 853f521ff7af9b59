"""Repeat numbers for separate files with one identity, which the textbook algorithms each count.

Workers read the files independently, so they are numbered afterwards, unlike the rows of a table.
"""

import os
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from hashlib import sha256

import numpy as np

from ..arrays import Array
from ..labels.duplicates import find_duplicates
from ..mail.identity import IDENTITY_BYTES
from ..sources.paths import get_file_id
from ..storage.records import IDENTITY_DTYPE, RecordBatch


def number_copies(joined: bytes, sources: Sequence[str]) -> Array:
    """Return the `joined` identities, with a new one for each copy of a message after the first.

    sources: the name of each message. Two names of one file are not copies.
    """
    identities = np.frombuffer(joined, IDENTITY_DTYPE)
    # With a label of its own for each message, every repeated identity has several labels.
    _, is_repeated = find_duplicates(identities, np.arange(len(identities)))
    numbered = identities.copy()
    repeats_by_identity: dict[bytes, dict[Hashable, int]] = defaultdict(dict)
    rows: list[int] = np.flatnonzero(is_repeated).tolist()
    # Sorting makes the numbers independent of the order of the sources.
    for row in sorted(rows, key=lambda row: os.path.abspath(sources[row])):
        repeats = repeats_by_identity[identity := identities[row].tobytes()]
        if repeat := repeats.setdefault(_get_source_id(sources[row]), len(repeats)):
            # Model files store these identities.
            numbered[row] = sha256(b"copy %d\0%b" % (repeat, identity)).digest()[:IDENTITY_BYTES]
    return numbered


def number_record_copies(
    batches: Sequence[RecordBatch], rows_by_batch: Sequence[Sequence[int]]
) -> None:
    """Apply `number_copies` in place to the records of `batches` that `rows_by_batch` lists."""
    selected = [(b, list(rows)) for b, rows in zip(batches, rows_by_batch, strict=True) if rows]
    numbered = number_copies(
        b"".join(records.identities[rows].tobytes() for records, rows in selected),
        [records.sources[row] for records, rows in selected for row in rows],
    )
    for records, rows in selected:
        identities = records.identities.copy()
        identities[rows], numbered = numbered[: len(rows)], numbered[len(rows) :]
        # An alias stands for the first copy.
        for row in np.flatnonzero(identities != records.identities).tolist():
            records.aliases.pop(row, None)
        records.identities = identities


def _get_source_id(source: str) -> Hashable:
    """Return a value that is equal for all names of one file, archive member or mbox message."""
    path = re.sub(r":\d+$", "", source)
    return get_file_id(os.path.realpath(path.replace("\0", ""))), source[len(path) :]
