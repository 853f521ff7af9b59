"""Encode a stream of labelled documents as staged records, before the model is locked."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..features.feature_set import FEATURE_VERSION
from ..labels.encoding import encode_labels, is_spam_task, order_classes
from ..labels.policy import RANKS, UNSUPPORTED_LABELS, LabelOrigin, encode_location
from ..parallel.workers import Executor
from ..sources.batch import Batch
from ..sources.paths import STANDARD_INPUT, to_stored_source
from ..sources.stream import DocumentStream
from ..storage import cells
from ..storage.fact_table import FactKey
from ..storage.records import IDENTITY_DTYPE, RecordBatch, pack_features, to_ids
from ..storage.staging import StagedRecords
from ..storage.store import Summary
from ..storage.update import ModelUpdate
from .copies import number_record_copies
from .encoder import DocumentEncoder, InputProfile
from .inputs import require_labels
from .originals import Wrapper, encode_wrappers, unwrap_messages, update_further_originals
from .senders.facts import add_ham_facts, find_ham_facts
from .strong_tokens import DocumentSample, SampledDocument, sample_documents
from .weights import renumber_repeats

_MAX_MESSAGE_ID_LENGTH = 200


class EncodedBatch(NamedTuple):
    """A worker's result for one batch.

    records: without their sources, which the calling process assigns.
    message_ids: by row, the Message-ID of each message that has no file name. None if every
        source name can be stored as it is.
    ham_facts: by row, what a message shows about its sender.
    standalone_rows: those of the `Batch`.
    first_identities: see `renumber_repeats`. None if the batch has no weights.
    """

    records: RecordBatch
    message_ids: dict[int, str] | None
    sample: list[SampledDocument]
    profile: InputProfile
    wrappers: list[Wrapper]
    ham_facts: dict[int, list[FactKey]]
    standalone_rows: Sequence[int]
    first_identities: Array | None

    def assign_sources(self, sources: Sequence[str]) -> RecordBatch:
        """Return the records, named by `sources` in the form that a model stores."""
        if (message_ids := self.message_ids) is not None:
            sources = [
                to_stored_source(s) or message_ids.get(row, "") for row, s in enumerate(sources)
            ]
        self.records.sources = sources
        return self.records


@dataclass(frozen=True)
class BatchEncoder:
    """Turns a batch into records, with their counts summed. It runs in a worker.

    origin: that of every label that is evidence. With None, each message has its own.
    source_key: that of the run's sources, or 0.
    with_aliases: the model has messages, which may be stored under another identity.
    """

    encoder: DocumentEncoder
    origin: LabelOrigin | None
    source_key: int
    start_time: float
    with_aliases: bool

    def __call__(self, batch: Batch) -> EncodedBatch:
        names = require_labels(_add_unsupported_labels(batch))
        classes = order_classes(names)
        cells.check_class_count(len(classes))
        labels, size = encode_labels(names, classes).astype(np.int16), len(batch)
        messages = self.encoder.parse_documents(batch.documents)
        identities = self.encoder.identify_batch(batch, messages, self.with_aliases)
        examples, further_examples = unwrap_messages(self.encoder, messages, names)
        vocabulary, X = self.encoder.build_matrix(batch.documents, examples)

        mail = self.encoder.detect_mail(batch.documents, messages)
        times = np.broadcast_to(self.start_time, size)
        origins, locations = np.zeros(size, np.uint8), np.zeros(size, np.int32)
        origins[:] = batch.origins or LabelOrigin.DIRECTORY
        if self.origin is not None:
            origins[np.take(RANKS, origins) > 0] = self.origin
        for row in np.flatnonzero(mail.is_mail).tolist():
            locations[row] = encode_location(self.source_key, names[row], int(origins[row]))
        records = RecordBatch(
            np.frombuffer(identities.joined, IDENTITY_DTYPE),
            classes,
            labels,
            (),
            *pack_features(X, vocabulary.column_keys),
            feature_versions=np.full(size, FEATURE_VERSION, np.uint16),
            is_mail=mail.was_parsed,
            learned_at=times,
            seen_at=times,
            origins=origins,
            locations=locations,
            weights=np.ones(size) if batch.weights is None else np.array(batch.weights, float),
            cells=cells.count_cells(X, labels, vocabulary.column_keys),
            aliases=identities.aliases,
        )
        # The rows of one table differ only in their numbers, and formatting them all is slow.
        sources = batch.sources if isinstance(batch.sources, list) else list(batch.sources[:1])
        message_ids = None
        if "" in sources or STANDARD_INPUT in sources or not "".join(sources).isascii():
            message_ids = {
                row: message.header.first_values.get("message-id", "").strip()[
                    :_MAX_MESSAGE_ID_LENGTH
                ]
                for row, message in enumerate(messages)
                if message and not to_stored_source(batch.sources[row])
            }
        sample = sample_documents(batch.documents, to_ids(identities.joined), names)
        is_used = records.weights > 0
        used_classes = map(classes.__getitem__, np.bincount(labels[is_used]).nonzero()[0])
        mail_count = int(mail.is_mail[is_used].sum())
        profile = InputProfile(int(is_used.sum()), mail_count, is_spam_task(used_classes))
        wrappers = list(encode_wrappers(self.encoder, records, further_examples))
        ham_facts = find_ham_facts(batch.documents, messages, names)
        first_identities = None if batch.weights is None else records.identities
        if batch.weights is not None and any(batch.repeats):
            first = self.encoder.identify_batch(replace(batch, repeats=[0] * size), messages, False)
            first_identities = np.frombuffer(first.joined, IDENTITY_DTYPE)
        return EncodedBatch(
            records,
            message_ids,
            sample,
            profile,
            wrappers,
            ham_facts,
            batch.standalone_rows,
            first_identities,
        )


def _add_unsupported_labels(batch: Batch) -> Batch:
    """Give the label of its mailbox to each message for which that is no evidence."""
    if not batch.origins or None not in batch.labels:
        return batch
    labels = [
        UNSUPPORTED_LABELS[origin].label if origin in UNSUPPORTED_LABELS else label
        for label, origin in zip(batch.labels, batch.origins, strict=True)
    ]
    return replace(batch, labels=labels)


class TrainingRun:
    """The staged records of all of `stream`, encoded with `encoder`.

    origin: see `BatchEncoder`.
    summary: that of the model, which is empty if it is new.
    check_classes: is called with each batch's classes, and raises to refuse the run.
    """

    def __init__(
        self,
        stream: DocumentStream,
        encoder: DocumentEncoder,
        origin: LabelOrigin | None,
        summary: Summary,
        check_classes: Callable[[list[str]], None],
        executor: Executor | None,
    ) -> None:
        self.staged, self.profile = StagedRecords(), InputProfile()
        self._encoder, self._sample = encoder, DocumentSample()
        self._wrappers: list[Wrapper] = []
        self._ham_facts: list[dict[int, list[FactKey]]] = []
        encode_batch = BatchEncoder(
            encoder, origin, stream.source_key, time.time(), summary.message_count > 0
        )
        standalone_rows, weighted_batches, first_identities = [], [], []
        for sources, encoded in stream.map_batches(encode_batch, executor):
            check_classes(encoded.records.classes)
            self.staged.append(encoded.assign_sources(sources))
            self._wrappers += encoded.wrappers
            self._ham_facts.append(encoded.ham_facts)
            self._sample.add_documents(encoded.sample)
            self.profile = self.profile.combine(encoded.profile)
            standalone_rows.append(encoded.standalone_rows)
            if encoded.first_identities is not None:
                weighted_batches.append(self.staged.headers[-1])
                first_identities.append(encoded.first_identities)
        if weighted_batches:
            renumber_repeats(weighted_batches, first_identities)
        if encoder.is_textbook:
            number_record_copies(self.staged.headers, standalone_rows)

    @property
    def record_count(self) -> int:
        """The number of records, including those of the further originals in wrappers."""
        return self.staged.record_count + sum(len(w.further_features) for w in self._wrappers)

    def apply(self, update: ModelUpdate) -> None:
        """Add the records in `update`, and store the text of their strongest tokens."""
        update.add_records(self.staged)
        update_further_originals(update, self._wrappers)
        for records, keys_by_row in zip(self.staged.headers, self._ham_facts, strict=True):
            add_ham_facts(update, records, keys_by_row)
        self.staged.close()
        if update.has_added:
            update.flush_counts()
            texts = list(self._sample.find_token_texts(update.store, self._encoder))
            update.store.add_token_texts(texts)
