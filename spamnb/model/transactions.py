"""Run an update on a model's database, and refit the classifier to the result."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from sqlite3 import Connection

from ..classifiers.counts import Examples
from ..classifiers.scoring import Scorer
from ..errors import ModelError
from ..features.feature_set import FEATURE_VERSION
from ..labels.encoding import encode_labels
from ..storage.database import Database
from ..storage.records import MessageRecord, to_ids, unpack_features
from ..storage.store import FIT_FULL, FIT_NONE, FIT_UPDATED, Store
from ..storage.update import ModelUpdate
from .cache import get_model_profile
from .encoder import DocumentEncoder
from .prior import get_prior_rows
from .settings import Settings
from .strong_tokens import delete_rare_token_texts

# An update of up to this many messages is written in place, and refits incrementally.
MAX_INCREMENTAL_MESSAGES = 32


def run_update(
    database: Database,
    apply: Callable[[ModelUpdate], None],
    settings: Settings,
    base: Scorer | None,
    is_incremental: bool,
    vacuum: bool = False,
) -> ModelUpdate:
    """Call `apply` within one transaction on `database`, which is created with `settings` if new.

    base: the model that this one refines.
    is_incremental: write in place, and not in a working copy.
    vacuum: shrink the database afterwards.
    """

    def replay_updates(copy: Connection, current: Connection, identities: list[bytes]) -> None:
        source = Store(current)
        if not source.summary.is_untrained:
            settings.check_compatible(Settings.deserialize(source.summary.settings), database.name)
        is_small = len(identities) <= MAX_INCREMENTAL_MESSAGES
        with open_update(Store(copy), settings, is_small, base) as replay:
            replay.replay_changes(source, identities)

    if is_incremental:
        transaction = database.open_write_transaction()
    else:
        transaction = database.open_working_copy(replay_updates, vacuum)
    with transaction as connection:
        store = Store(connection, settings.serialize())
        if store.summary.is_untrained:
            store.summary.settings = settings.serialize()
        if mismatch := settings.describe_mismatch(Settings.deserialize(store.summary.settings)):
            raise ModelError(f"{database.name}: was concurrently {mismatch}; try again")
        with open_update(store, settings, is_incremental, base) as update:
            apply(update)
    return update


@contextmanager
def open_update(
    store: Store, settings: Settings, is_incremental: bool, base: Scorer | None
) -> Iterator[ModelUpdate]:
    """Yield an update of `store`, and then bring its counts, fit and summary up to date.

    Unless `is_incremental`, the result equals that of training a new model on the same messages.
    """
    update = ModelUpdate(store, FEATURE_VERSION, is_incremental)
    yield update
    update.flush_counts()
    if store.has_counts:
        _refit_classifier(update, settings, base)
        if update.has_removed:
            delete_rare_token_texts(store)
    else:
        store.write_fitted_state({}, FIT_FULL)
    store.write_summary()


def _refit_classifier(update: ModelUpdate, settings: Settings, base: Scorer | None) -> None:
    store, summary, classifier = update.store, update.store.summary, settings.create_classifier()
    has_changed = update.has_added or update.has_removed
    if base is None and (has_changed or summary.fit_status != FIT_FULL):
        profile = get_model_profile(summary)
        store.prior_rows = get_prior_rows(DocumentEncoder.for_scoring(settings, profile), profile)
    has_fit_to_update = (
        summary.fit_status != FIT_NONE and update.outcomes.total() < summary.message_count
    )
    if update.is_incremental and has_fit_to_update:
        if has_changed:
            classifier.set_state(store.read_fitted_state())
            added, removed = _to_examples(update.added, store), _to_examples(update.removed, store)
            classifier.update_counts(store, added, removed, base)
            store.write_fitted_state(classifier.get_state(), FIT_UPDATED)
    elif has_changed or summary.fit_status != FIT_FULL or base:
        store.count_table.clear_cache()
        classifier.fit_counts(store, base)
        store.write_fitted_state(classifier.get_state(), FIT_FULL)


def _to_examples(records: list[MessageRecord], store: Store) -> Examples:
    return Examples(
        to_ids(b"".join([record.identity for record in records])),
        encode_labels([record.label for record in records], store.summary.classes),
        unpack_features([r.features for r in records], [r.feature_version for r in records]),
    )
