"""Cache the latest revision of a stored model. Its counts are loaded only after many lookups."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from ..arrays import Floats
from ..classifiers.scoring import CountingClassifier, Scorer
from ..errors import NoModelError
from ..labels.encoding import get_label_sort_key, to_label
from ..labels.names import HAM_INDEX
from ..storage.database import Database
from ..storage.store import FIT_NONE, Store, Summary
from .encoder import DocumentEncoder, InputProfile
from .senders.index import SenderIndex
from .settings import Choices, Settings, load_settings
from .verdict import GTUBE_SCORE, Cutoffs, Verdict, compute_spam_log_odds

# Looking up one key in the file costs about as much as loading this many cells.
_CELLS_PER_LOOKUP = 40
# The fixed cost of caching the key weights, in lookups.
_WEIGHT_CACHE_OVERHEAD = 2000
_MAX_WEIGHT_CACHE_BYTES = 200_000_000


def get_model_profile(summary: Summary) -> InputProfile:
    """Return the profile of the messages that `summary` counts."""
    return InputProfile(summary.message_count, summary.mail_count, summary.is_spam_task)


class FittedModel:
    """One revision of the model in `database`, which is open as `store`.

    `scorer` is set once scoring needs no file access.
    """

    def __init__(self, database: Database, store: Store, settings: Settings) -> None:
        self.summary, self.settings = store.summary, settings
        self.sender_index = SenderIndex(database, store.fact_table)
        self.classifier: CountingClassifier = settings.create_classifier()
        if self.summary.fit_status == FIT_NONE:
            # Format 1 stored no fit.
            self.classifier.fit_counts(store)
        else:
            self.classifier.set_state(store.read_fitted_state())
        self.encoder = DocumentEncoder.for_scoring(settings, get_model_profile(self.summary))
        self.classes = [to_label(name, settings.label_type) for name in self.summary.classes]
        self.scorer: Scorer | None = None
        self.lookup_budget = self.summary.cell_count // _CELLS_PER_LOOKUP

    def load_scorer(self, store: Store, cache_weights: bool) -> None:
        """Keep the counts in memory or, which is faster and larger, every key's weights."""
        scorer = Scorer(self.classifier, store)
        bytes_per_key = scorer.get_key_weights(np.zeros(1, np.uint64)).nbytes
        if cache_weights and bytes_per_key * self.summary.cell_count < _MAX_WEIGHT_CACHE_BYTES:
            scorer.cache_weights()
            store.count_table.clear_cache()
        else:
            store.count_table.load_cache()
        self.scorer = scorer

    def make_verdicts(
        self, scores: Floats, sources: Sequence[str], cutoffs: Cutoffs, has_base: bool
    ) -> list[Verdict]:
        """Return the verdict on each of `sources`, from its row of `scores`."""
        sizes = self.summary.class_sizes
        if self.summary.is_spam_task:
            has_both_classes = has_base or all(sizes[:2])
            log_odds = compute_spam_log_odds(scores) if has_both_classes else np.zeros(len(scores))
            # GTUBE is spam even to a model that lacks a class.
            log_odds = np.where(scores[:, HAM_INDEX] == -GTUBE_SCORE, GTUBE_SCORE, log_odds)
            return list(map(cutoffs.make_verdict, log_odds.tolist(), sources))
        labels = [label for label, size in enumerate(sizes) if size]
        labels.sort(key=lambda label: get_label_sort_key(self.classes[label]))
        classes = [self.classes[label] for label in labels]
        return cutoffs.make_class_verdicts(scores[:, labels], classes, sources)


class ModelCache:
    """Keeps a `FittedModel` for as long as the model in `database` stays the same.

    choices: settings that the model must not contradict.
    cache_weights: see `FittedModel.load_scorer`.
    """

    def __init__(self, database: Database, choices: Choices, cache_weights: bool) -> None:
        self._database, self._choices, self._cache_weights = database, choices, cache_weights
        # One attribute, so that another thread sees a fingerprint with its own model.
        self._entry: tuple[object, FittedModel] | None = None

    def get_model(self) -> FittedModel:
        """Return the current revision."""
        fingerprint = self._database.get_fingerprint()
        if model := self._get_cached(fingerprint):
            return model
        with self._database.open_read_transaction() as connection:
            return self._refresh(Store(connection), fingerprint)

    def get_sender_index(self) -> SenderIndex | None:
        """Return that of the current revision, or None if there is no model."""
        try:
            return self.get_model().sender_index
        except NoModelError:
            return None

    @contextmanager
    def open_scorer(
        self, lookup_count: float, base: Scorer | None = None, needs_counts: bool = False
    ) -> Iterator[tuple[FittedModel, Scorer]]:
        """Yield the current revision and a scorer for it, over `base`.

        lookup_count: about how many keys will be scored. The scorer reads the file, until such
            lookups have cost as much as loading the whole model.
        needs_counts: the caller uses the scorer's counts, which a cache of weights lacks.
        """
        fingerprint = self._database.get_fingerprint()
        model = self._get_cached(fingerprint)
        if needs_counts or not (model and model.scorer):
            with self._database.open_read_transaction() as connection:
                model = self._refresh(store := Store(connection), fingerprint)
                budget = model.lookup_budget + _WEIGHT_CACHE_OVERHEAD * self._cache_weights
                if needs_counts or (lookup_count < budget and not model.scorer):
                    model.lookup_budget -= int(lookup_count)
                    yield model, Scorer(model.classifier, store, base)
                    return
                if not model.scorer:
                    model.load_scorer(store, self._cache_weights)
        assert model.scorer
        scorer = model.scorer
        if base:
            scorer = copy.copy(scorer)
            scorer.base = base
        yield model, scorer

    def estimate_memory(self) -> int:
        """Return about how many bytes the cached model takes, if it caches no weights."""
        if not (entry := self._entry):
            return 0
        summary, sender_index = entry[1].summary, entry[1].sender_index
        return 8 * summary.cell_count + summary.fitted_bytes + sender_index.estimate_memory()

    def _get_cached(self, fingerprint: object) -> FittedModel | None:
        entry = self._entry
        return entry[1] if entry and entry[0] == fingerprint else None

    def _refresh(self, store: Store, fingerprint: object) -> FittedModel:
        model = entry[1] if (entry := self._entry) else None
        if not model or model.summary.revision != store.summary.revision:
            # The old revision's memory is freed first.
            self._entry = entry = model = None
            settings = load_settings(store.summary, self._choices, self._database.name)
            settings.check_takes_text(self._database.name)
            model = FittedModel(self._database, store, settings)
        self._entry = fingerprint, model
        return model
