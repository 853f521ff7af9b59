"""Models of feature tables. They store their rows, and are fitted when they classify."""

import hashlib
import json
import time
from collections.abc import Iterator, Sequence

from ..arrays import Array
from ..errors import ModelError, SourceError
from ..features.feature_set import FEATURE_VERSION
from ..features.table_feature_set import TableFeatureSet
from ..labels.policy import LabelOrigin
from ..mail.identity import IDENTITY_BYTES
from ..sources.feature_rows import FeatureRow
from ..sources.paths import to_stored_source
from ..storage.records import MessageRecord
from ..storage.store import Store
from .settings import Settings
from .verdict import Cutoffs, Verdict


def read_columns(store: Store) -> list[str] | None:
    """Return the names of the features in `store`, or None if it has no rows."""
    first = next(iter(store.message_table), None)
    return list(json.loads(first.features)) if first else None


def compute_row_identity(row: FeatureRow) -> bytes:
    """Return the identity of `row`, from its values and its repeat number."""
    canonical = json.dumps([row.repeat, row.values], sort_keys=True)
    return hashlib.sha256(canonical.encode()).digest()[:IDENTITY_BYTES]


def build_table_matrix(
    rows: Sequence[FeatureRow], columns: Sequence[str], settings: Settings
) -> Array:
    """Return the matrix of `rows` in these `columns`, for the algorithm of `settings`."""
    feature_set = TableFeatureSet(columns, settings.traits.requires_numbers)
    return feature_set.build_matrix([row.source for row in rows], [row.values for row in rows])


def encode_rows(
    rows: Sequence[FeatureRow], columns: Sequence[str], settings: Settings
) -> Iterator[MessageRecord]:
    """Yield the records of labelled `rows`, which must have valid values in exactly `columns`."""
    now, expected = time.time(), set(columns)
    for row in rows:
        if row.values.keys() != expected:
            raise SourceError(f"{row.source}: the columns must be {sorted(columns)}")
    build_table_matrix(rows, columns, settings)
    for row in rows:
        yield MessageRecord(
            identity=compute_row_identity(row),
            label=str(row.label),
            learned_at=now,
            source=to_stored_source(row.source),
            features=json.dumps(row.values).encode(),
            feature_version=FEATURE_VERSION,
            is_mail=False,
            seen_at=now,
            origin=LabelOrigin.DIRECTORY,
            weight=row.weight,
        )


class FittedTableModel:
    """The classifier of `settings`, fitted to the rows in `store`. `name` is for errors."""

    def __init__(self, store: Store, settings: Settings, name: str) -> None:
        rows = [
            FeatureRow(r.source, json.loads(r.features), r.label, weight=r.weight)
            for r in store.message_table
        ]
        if not rows:
            raise ModelError(f"{name}: the model holds no rows")
        self.columns, self._settings = list(rows[0].values), settings
        X = build_table_matrix(rows, self.columns, settings)
        labels, weights = [row.label for row in rows], [row.weight for row in rows]
        self._classifier = settings.create_classifier().fit(X, labels, weights)

    def classify_rows(self, rows: Sequence[FeatureRow], cutoffs: Cutoffs) -> list[Verdict]:
        """Return the verdict on each of `rows`, under these `cutoffs`."""
        X = build_table_matrix(rows, self.columns, self._settings)
        scores, classes = self._classifier.predict_log_proba(X), self._classifier.classes_.tolist()
        return cutoffs.make_class_verdicts(scores, classes, [row.source for row in rows])
