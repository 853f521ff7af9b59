"""The tokens that best distinguish the classes. A model stores the text of only these."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple, TypedDict

import numpy as np

from .. import token_flags
from ..arrays import Floats, Integers, Keys
from ..errors import UsageError
from ..features.feature_set import compute_keys, decode_keys
from ..formatting import MAX_LISTED_CLASSES
from ..labels.encoding import Label
from ..mail.detection import Document
from ..parallel.batching import batch_by_size
from ..sparse.keys import factorize
from ..storage import cells
from ..storage.store import Store
from .cache import FittedModel
from .encoder import DocumentEncoder

# A token that is frequent enough to be among the strongest is almost surely in such a sample.
_SAMPLE_SIZE_PER_CLASS = 32
# Short documents have few tokens, so a class's sample grows until it has this length.
_MIN_SAMPLE_LENGTH = 1 << 14
_MAX_SAMPLED_LENGTH = 1 << 13
_SAMPLED_BYTES_PER_BATCH = 1 << 16
_TEXTS_PER_DOCUMENT, _MAX_TEXTS_PER_CLASS = 5, 100
# With many classes, these totals are divided among them.
_MAX_SAMPLE_SIZE, _MAX_TEXT_COUNT = 4000, 8000
# Of single-message updates to a larger model, one in this many is sampled.
_SINGLE_UPDATE_INTERVAL = 8
_MIN_TOKEN_COUNT = 2


class StrongToken(TypedDict):
    """A `token`, and its `counts` by class."""

    token: str
    counts: dict[str, int]


class TokenEstimate(NamedTuple):
    """A `token`, its `count` in a class, and the model's `probability` of it in that class."""

    token: str
    count: int  # type: ignore[assignment]  # It hides `tuple.count`.
    probability: float


class SampledDocument(NamedTuple):
    """The start of a document. Ids are hashes, so the lowest ids are a random sample."""

    id: int
    label: str
    prefix: Document


def sample_documents(
    documents: Sequence[Document], ids: Keys, labels: Sequence[str]
) -> list[SampledDocument]:
    """Return the few `documents` with the lowest `ids`, for a `DocumentSample`."""
    sample, budget = [], _SAMPLED_BYTES_PER_BATCH
    for row in np.argsort(ids)[: _MAX_SAMPLE_SIZE // 2].tolist():
        if budget <= 0:
            break
        prefix = documents[row][:_MAX_SAMPLED_LENGTH]
        sample.append(SampledDocument(int(ids[row]), labels[row], prefix))
        budget -= len(prefix)
    return sample


class DocumentSample:
    """A random sample of each class's documents in a run, in which to find the text of keys."""

    def __init__(self) -> None:
        self._by_class: dict[str, list[SampledDocument]] = {}

    def add_documents(self, documents: list[SampledDocument]) -> None:
        """Add `documents`, and keep those with the lowest ids."""
        for document in documents:
            self._by_class.setdefault(document.label, []).append(document)
        for members in self._by_class.values():
            members.sort(key=lambda document: document.id)
            lengths = np.cumsum([len(member.prefix) for member in members[:_MAX_SAMPLE_SIZE]])
            del members[
                max(_SAMPLE_SIZE_PER_CLASS, int(lengths.searchsorted(_MIN_SAMPLE_LENGTH))) :
            ]

    def find_token_texts(self, store: Store, encoder: DocumentEncoder) -> Iterator[tuple[int, str]]:
        """Yield the key and text of the sample's strongest tokens, by the counts in `store`."""
        summary, class_count = store.summary, len(store.summary.classes)
        total, sample_size = summary.message_count, sum(map(len, self._by_class.values()))
        # Single-message updates add up to a large sample too, so most can be skipped.
        if (
            sample_size == 1
            and total > 2 * _SAMPLE_SIZE_PER_CLASS
            and total % _SINGLE_UPDATE_INTERVAL
        ):
            return
        samples = [
            (label, [member.prefix for member in members])
            for label, name in enumerate(summary.classes)
            if (members := self._by_class.get(name, [])[: _MAX_SAMPLE_SIZE // class_count])
        ]
        for batch in batch_by_size(samples, lambda sample: sum(map(len, sample[1]))):
            yield from _find_strongest_texts(dict(batch), store, encoder)


def _find_strongest_texts(
    samples: dict[int, list[Document]], store: Store, encoder: DocumentEncoder
) -> Iterator[tuple[int, str]]:
    """Return the key and text of the strongest tokens in `samples`, which is by class index."""
    documents = list(chain.from_iterable(samples.values()))
    tokens = encoder.tokenize(documents, encoder.parse_documents(documents))
    # Subwords are good evidence, but mean little to a reader.
    is_readable = token_flags.KINDS.take(tokens.flags) != token_flags.SUBWORD
    all_keys, columns = factorize(compute_keys(tokens)[is_readable])
    all_cells, summary = store.count_table.get_cells(all_keys), store.summary
    labels = np.repeat(list(samples), list(map(len, samples.values())))
    token_labels, best_keys = labels.take(tokens.rows[is_readable]), []
    for label, sample in samples.items():
        keys = all_keys[np.bincount(columns[token_labels == label], minlength=len(all_keys)) > 0]
        counts = cells.count_in_class_and_total(all_cells, keys, label)
        strengths = _compute_strengths(*counts, summary.class_sizes[label], summary.message_count)
        max_count = min(
            _TEXTS_PER_DOCUMENT * len(sample),
            _MAX_TEXTS_PER_CLASS,
            _MAX_TEXT_COUNT // len(summary.classes),
        )
        best_keys.append(keys[_find_largest(strengths, max_count)])
    keys, _ = factorize(np.concatenate(best_keys))
    return zip(keys.tolist(), decode_keys(tokens, keys), strict=True)


def delete_rare_token_texts(store: Store) -> None:
    """Delete the texts of tokens that have become rare, so that forgotten messages leave none."""
    keys = np.array(list(store.read_token_texts()), np.uint64)
    _, totals = cells.count_in_class_and_total(store.count_table.get_cells(keys), keys, 0)
    store.delete_token_texts(keys[totals < _MIN_TOKEN_COUNT].tolist())


def select_class_counts(
    counts: Integers, classes: Sequence[Label], listed: Sequence[int]
) -> dict[Label, int]:
    """Return a token's `counts` in the `listed` classes or, if those are many, its highest."""
    if len(listed) > MAX_LISTED_CLASSES:
        listed = _find_largest(counts.astype(float), MAX_LISTED_CLASSES).tolist()
    return {classes[label]: int(counts[label]) for label in listed}


def find_strongest_tokens(store: Store, max_count: int) -> dict[str, list[StrongToken]]:
    """Return, for each class, up to `max_count` of the stored tokens that best distinguish it."""
    stored, classes = _StoredTokens(store), store.summary.classes
    listed = [classes.index(name) for name in store.get_sizes_by_class()]
    return {
        classes[label]: [
            StrongToken(
                token=stored.texts[index],
                counts=select_class_counts(stored.counts[:, index], classes, listed),
            )
            for index in stored.find_strongest(label, max_count)
        ]
        for label in listed
    }


def estimate_strongest_tokens(
    store: Store, model: FittedModel, max_count: int, selected_label: Label = None
) -> dict[Label, list[TokenEstimate]]:
    """Like `find_strongest_tokens`, with `model`'s probabilities, for `selected_label` or all."""
    if max_count < 1:
        raise UsageError(f"count must be at least 1, not {max_count!r}")
    names, class_sizes = store.summary.classes, store.get_sizes_by_class()
    listed = [names.index(name) for name in class_sizes]
    if selected_label is not None:
        listed = [k for k in listed if selected_label in (names[k], model.classes[k])]
        if not listed:
            raise UsageError(
                f"the model has no class {selected_label!r}; its classes are "
                + ", ".join(class_sizes)
            )
    stored = _StoredTokens(store)
    if not stored.texts:
        return {model.classes[label]: [] for label in listed}
    probabilities = model.classifier.compute_token_probabilities(store, stored.keys)
    return {
        model.classes[label]: [
            TokenEstimate(
                stored.texts[i], int(stored.counts[label, i]), float(probabilities[label, i])
            )
            for i in stored.find_strongest(label, max_count)
        ]
        for label in listed
    }


class _StoredTokens:
    """The `keys` whose `texts` are in a store, with their `counts` (classes, keys)."""

    def __init__(self, store: Store) -> None:
        texts = store.read_token_texts()
        self.keys, self.texts = np.array(list(texts), np.uint64), list(texts.values())
        self.counts = store.get_counts(self.keys)
        self._totals, self._sizes = self.counts.sum(axis=0), store.summary.class_sizes

    def find_strongest(self, label: int, max_count: int) -> Integers:
        """Return the indices of up to `max_count` tokens that best distinguish class `label`."""
        sizes = self._sizes[label], sum(self._sizes)
        strengths = _compute_strengths(self.counts[label], self._totals, *sizes)
        return _find_largest(strengths, max_count)


def _compute_strengths(
    class_counts: Integers, total_counts: Integers, class_size: int, total_size: int
) -> Floats:
    """Return each token's rate in a class, times the log ratio of that to its rate elsewhere."""
    rate = class_counts / max(class_size, 1)
    other_rate = (total_counts - class_counts) / max(total_size - class_size, 1)
    smoothing = 1 / max(total_size, 1)
    strengths = rate * np.log((rate + smoothing) / (other_rate + smoothing))
    return np.where(class_counts >= _MIN_TOKEN_COUNT, strengths, 0)


def _find_largest(values: Floats, max_count: int) -> Integers:
    """Return the indices of up to `max_count` positive `values`, the largest first."""
    positive = np.flatnonzero(values > 0)
    return positive[np.argsort(-values[positive], kind="stable")[:max_count]]
