"""Documents as a dataset.

A tokenizer and a vocabulary turn the documents into one sparse matrix, a set of words or a bag of
words. For each split, a classifier is trained on some of its rows and scores the others.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats, Integers, Keys, Matrix
from ..classifiers.counts import MAX_TABLE_CELLS, Examples, MatrixCounts
from ..classifiers.scoring import CountingClassifier, Scorer
from ..errors import SourceError, UsageError
from ..features.fields import ParsedMessages
from ..features.vocabulary import Vocabulary
from ..labels.duplicates import find_duplicates
from ..labels.encoding import is_spam_task
from ..labels.names import BINARY_CLASSES
from ..labels.task import CLASSES_TASK, SPAM_TASK
from ..mail.charsets import to_text
from ..mail.detection import Document
from ..mail.identity import compute_content_digest, parse_arrival_time
from ..mail.message import Message
from ..model.copies import number_copies
from ..model.encoder import (
    DocumentEncoder,
    EncodedDocuments,
    InputProfile,
    complete_settings,
    encode_whole_input,
    to_message,
)
from ..model.explanation import find_clues
from ..model.inputs import require_labels
from ..model.originals import unwrap_messages
from ..model.prior import get_prior_rows
from ..model.settings import Settings
from ..model.weights import reorder_identities
from ..parallel.batching import slice_by_count
from ..parallel.workers import Executor
from ..sources.batch import Batch
from ..sources.stream import DocumentSpool, DocumentStream
from ..sparse.csr import CsrArrays, CsrBuilder
from ..sparse.keys import find_columns
from ..sparse.spilled import SpilledRowsBuilder
from ..storage.records import to_ids
from .columns import ColumnCells, ColumnCollector
from .dataset import DatasetMetadata, DocumentDetails, SourceNames, index_classes
from .groups import number_by_first_occurrence
from .near_duplicates import NearDuplicateFinder, sketch_texts

# Online, the classifier is fitted from scratch whenever it has grown by this fraction.
_REFIT_GROWTH = 0.1
# A calibrated fit is too slow to follow each message, so it follows this much growth at once.
_UPDATE_GROWTH = 0.02
_MAX_UPDATE_SIZE = 32
_CLUE_COUNT = 8
# With fewer entries, importing SciPy would add up to 40% to the time of an evaluation.
_MIN_SCIPY_ENTRIES = 1 << 21
# A larger matrix stays in its temporary file. It is too large to be sent to workers in any case.
_MAX_LOADED_ENTRIES = 1 << 22


class Requirements(NamedTuple):
    """What an experiment needs of each document, beyond its tokens and its label.

    ids: train on a duplicate only once, as a stored model does.
    digests: keep copies of one text on the same side of each split.
    times: order the documents by arrival.
    dates: every document must have a cell in a date column.
    contents: quote documents in a report.
    """

    ids: bool
    digests: bool
    times: bool
    dates: bool
    contents: bool


class DocumentMatrix(NamedTuple):
    """All the `documents`, with `column_count` columns, and the encoders that made them.

    column_keys: the key of each column, if explanations are needed.
    wrapper_rows: the sorted rows that hold what training learns from a wrapper. The whole wrappers,
        which are scored in their stead, are the last rows of `documents`.
    prior_rows: the prior of a mail model. A key that no document has is the column `column_count`.
    """

    documents: EncodedDocuments
    column_count: int
    column_keys: Keys | None
    training_encoder: DocumentEncoder
    test_encoder: DocumentEncoder
    wrapper_rows: Integers
    prior_rows: CsrArrays | None

    def take_scored_rows(self, rows: Integers) -> EncodedDocuments:
        """Return the documents at `rows` as classification reads them."""
        if count := len(self.wrapper_rows):
            appended_rows = len(self.documents.X.indptr) - 1 - count + np.arange(count)
            indices = self.wrapper_rows.searchsorted(rows).clip(max=count - 1)
            rows = np.where(self.wrapper_rows[indices] == rows, appended_rows[indices], rows)
        return self.documents.take_rows(rows)


class _Wrappers(NamedTuple):
    """The `rows` of a batch that are not learned whole, and those whole `documents`."""

    rows: list[int]
    documents: EncodedDocuments


class MatrixBuilder:
    """Joins the batches of one `encoder` into one matrix, with one vocabulary."""

    def __init__(self, encoder: DocumentEncoder) -> None:
        self.training_encoder = self.test_encoder = encoder
        self.parsed_mail_count = 0
        self._vocabulary, self._variants = Vocabulary(), CsrBuilder()
        # Only the textbook features lack flags, and their rows are several times shorter.
        self._X = CsrBuilder() if encoder.feature_set.name == "words" else SpilledRowsBuilder()
        self._variant_rows: list[Integers] = []
        self._gtube_rows: list[Integers] = []
        self._wrapper_rows: list[int] = []
        self._wrapper_batches: list[EncodedDocuments] = []

    def add_batch(self, batch: EncodedDocuments, wrappers: _Wrappers | None = None) -> None:
        """Append the documents of `batch`, whose columns are those of its own vocabulary."""
        assert batch.keys is not None
        if wrappers:
            self._wrapper_rows += [self._X.row_count + row for row in wrappers.rows]
            self._wrapper_batches.append(wrappers.documents)
        columns = self._vocabulary.add_keys(batch.keys)
        self._variant_rows.append(batch.variant_rows + self._X.row_count)
        self._gtube_rows.append(batch.gtube_rows + self._X.row_count)
        X = batch.X.sum_duplicates() if self.training_encoder.feature_set.is_bag else batch.X
        self._X.append(X.with_indices(columns.take(X.indices)))
        self._variants.append(batch.variants.with_indices(columns.take(batch.variants.indices)))

    def build(self, keep_keys: bool, prior_rows: CsrArrays | None = None) -> DocumentMatrix:
        """Return the matrix, with any `prior_rows` of keys. Its columns are in key order."""
        while self._wrapper_batches:
            self.add_batch(self._wrapper_batches.pop(0))
        new_columns, column_count = self._vocabulary.sort_columns(), len(self._vocabulary)
        documents = EncodedDocuments(
            self._build_rows(new_columns),
            _renumber_columns(self._variants.build(), new_columns),
            np.arange(column_count, dtype=np.uint64) if column_count <= MAX_TABLE_CELLS else None,
            np.concatenate(self._variant_rows),
            np.concatenate(self._gtube_rows),
        )
        column_keys = self._vocabulary.column_keys if keep_keys else None
        encoders = self.training_encoder, self.test_encoder
        wrapper_rows = np.array(self._wrapper_rows, np.intp)
        if prior_rows is not None:
            columns = find_columns(self._vocabulary.column_keys, prior_rows.indices)
            prior_rows = prior_rows.with_indices(columns.astype(np.uint64))
        return DocumentMatrix(
            documents, column_count, column_keys, *encoders, wrapper_rows, prior_rows
        )

    def _build_rows(self, new_columns: Integers) -> Matrix:
        if isinstance(self._X, SpilledRowsBuilder):
            rows = self._X.build(new_columns)
            is_small = rows.indptr[-1] <= _MAX_LOADED_ENTRIES
            return rows.take_rows(np.arange(self._X.row_count)) if is_small else rows
        X = _renumber_columns(self._X.build(), new_columns)
        if len(X.indices) < _MIN_SCIPY_ENTRIES:
            return X
        return X.to_scipy(len(new_columns), np.int8 if X.data is None else None)


def _renumber_columns(X: CsrArrays, new_columns: Integers) -> CsrArrays:
    """Replace each column `k` of `X` by `new_columns[k]` in place, and return `X`."""
    for batch in slice_by_count(len(X.indices), MAX_TABLE_CELLS):
        X.indices[batch] = new_columns.take(X.indices[batch])
    return X


class _MulticlassScorer(Scorer):
    """Scores with the multiclass SVM, whose weights need no counts, so that none are computed."""

    def get_key_weights(self, keys: Keys) -> Array:
        """See `Scorer`."""
        return self.classifier.compute_key_weights(keys, np.zeros((0, len(keys)), np.int32))


class TextTrainer:
    """A `Trainer` of the classifier of `settings` on the rows of `matrix`.

    Counts add and subtract, so a new split costs only the rows that change sides. A token that
    occurs only in held-out rows has no counts, and so is not in the training vocabulary.

    ids: the id of each row, if duplicates matter.
    contents: the documents, for `explain_row`.
    """

    def __init__(
        self,
        settings: Settings,
        matrix: DocumentMatrix,
        metadata: DatasetMetadata,
        ids: Keys | None,
        contents: DocumentSpool | None,
    ) -> None:
        X, class_count = matrix.documents.X, len(metadata.classes)
        labels, is_spam = metadata.labels, metadata.is_spam_task
        self._counts = MatrixCounts(
            X, matrix.column_count, labels, class_count, is_spam, ids, metadata.weights
        )
        self._counts.prior_rows = matrix.prior_rows
        self._classifier: CountingClassifier = settings.create_classifier()
        is_multiclass_svm = settings.traits.is_calibrated and not is_spam
        scorer_type = _MulticlassScorer if is_multiclass_svm else Scorer
        self._scorer = scorer_type(self._classifier, self._counts)
        self._matrix, self._metadata, self._contents = matrix, metadata, contents
        self.size = int(X.indptr[-1]) + len(matrix.documents.variants.indices)
        self._batch_size = max(
            MAX_TABLE_CELLS // (class_count + self.size // len(metadata.labels)), 1
        )
        self._fitted_count, self._pending_rows = 0, list[int]()
        self._update_growth = 0.0
        if settings.traits.is_calibrated:
            is_incremental = settings.traits.is_incremental and metadata.is_spam_task
            self._update_growth = _UPDATE_GROWTH if is_incremental else math.inf

    def train_without(self, held_out: Integers) -> None:
        """See `Trainer`."""
        is_training = np.ones(len(self._counts.is_trained), bool)
        is_training[held_out] = False
        if not self._fitted_count or (is_training != self._counts.is_trained).any():
            self._counts.set_trained(is_training)
            self._fit_classifier()

    def train_incrementally(self, rows: Integers) -> None:
        """Count `rows` at once. A calibrated classifier's fit follows a little later."""
        self._counts.toggle_rows(rows)
        self._pending_rows += rows.tolist()
        size, pending_count = int(self._counts.class_sizes.sum()), len(self._pending_rows)
        is_update_due = pending_count >= self._update_growth * size
        is_refit_due = size >= (1 + _REFIT_GROWTH) * self._fitted_count
        if is_refit_due or (is_update_due and pending_count > _MAX_UPDATE_SIZE):
            self._fit_classifier()
        elif is_update_due:
            added = self._counts.get_examples(np.array(self._pending_rows))
            self._classifier.update_counts(self._counts, added, Examples.create_empty())
            self._pending_rows.clear()

    def score_rows(self, rows: Integers) -> Iterator[Floats]:
        """See `Trainer`."""
        is_trained = self._counts.class_sizes > 0
        for batch in slice_by_count(len(rows), self._batch_size):
            if self._counts.is_spam_task and not is_trained.all():
                # A filter is unsure until it has both classes. The one that it has breaks the tie.
                yield np.tile(is_trained * np.finfo(float).tiny, (len(rows[batch]), 1))
            else:
                yield self._matrix.take_scored_rows(rows[batch]).compute_scores(self._scorer)

    def explain_row(self, row: int) -> DocumentDetails:
        """See `Trainer`."""
        assert self._contents, "the documents are kept only for a report"
        matrix, document = self._matrix, self._contents.read_document(row)
        is_test = row >= self._metadata.training_size
        encoder = matrix.test_encoder if is_test else matrix.training_encoder
        message = to_message(document, encoder.parse_documents([document])[0])
        classes = self._metadata.classes
        clues = find_clues(
            self._scorer, encoder, document, classes, _CLUE_COUNT, matrix.column_keys
        )
        return DocumentDetails(message.subject, message.text, clues)

    def _fit_classifier(self) -> None:
        self._classifier.fit_counts(self._counts)
        self._pending_rows.clear()
        self._fitted_count = int(self._counts.class_sizes.sum())


class TextDataset:
    """A `Dataset` of the `training` documents, followed by any test documents.

    open_test: returns the test documents, given the task and the class names of `training`.
    compared: the settings that will be evaluated. Those with equal encoders share a matrix.
    """

    def __init__(
        self,
        training: DocumentStream,
        open_test: Callable[[str, list[str]], DocumentStream] | None,
        compared: Sequence[Settings],
        requirements: Requirements,
        executor: Executor | None,
    ) -> None:
        # The first encoder identifies the documents, which matters most to a calibrated model.
        compared = sorted(compared, key=lambda settings: not settings.traits.is_calibrated)

        def make_plan(profile: InputProfile) -> dict[Settings, DocumentEncoder]:
            return {
                settings: DocumentEncoder.for_training(
                    complete_settings(settings, profile, None), InputProfile(), profile
                )
                for settings in compared
            }

        def encode(plan: dict[Settings, DocumentEncoder]) -> tuple[_Collector, InputProfile]:
            collector = _Collector(list(dict.fromkeys(plan.values())), requirements)
            collector.read_stream(training, executor)
            return collector, collector.profile

        collector, self._encoders = encode_whole_input(training, make_plan, encode)
        training.release_input()
        profile = collector.profile
        if not profile.document_count:
            raise SourceError("there are no messages to evaluate")
        model_profiles = {
            encoder: profile._replace(mail_count=builder.parsed_mail_count)
            for encoder, builder in collector.builders.items()
        }
        class_names = sorted(set(collector.labels))
        task = compared[0].task or (SPAM_TASK if profile.is_spam_task else CLASSES_TASK)
        if open_test:
            for settings, encoder in self._encoders.items():
                collector.builders[encoder].test_encoder = DocumentEncoder.for_scoring(
                    complete_settings(settings, profile, None), model_profiles[encoder]
                )
            collector.read_stream(open_test(task, class_names), executor)
        self.metadata = collector.build_metadata(
            profile.document_count, training.label_type, compared[0].task
        )
        self._matrices = {
            encoder: collector.builders.pop(encoder).build(
                requirements.contents, get_prior_rows(encoder, model_profile)
            )
            for encoder, model_profile in model_profiles.items()
        }
        self._ids = collector.build_ids(self.metadata) if requirements.ids else None
        if self._ids is not None:
            masks = find_duplicates(self._ids[: profile.document_count], self.metadata.labels)
            untrainable = np.flatnonzero(np.logical_or(*masks))
            self.metadata = replace(self.metadata, untrainable=untrainable)
        self._contents = collector.contents

    def create_trainer(self, settings: Settings) -> TextTrainer:
        """See `Dataset`."""
        matrix = self._matrices[self._encoders[settings]]
        ids = (
            np.arange(len(self.metadata.labels), dtype=np.uint64)
            if self._ids is None
            else self._ids
        )
        return TextTrainer(settings, matrix, self.metadata, ids, self._contents)


class _EncodedBatch(NamedTuple):
    """A worker's result. `documents` and `parsed_mail_counts` have an item for each encoder.

    first_ids: if the rows have weights, their ids with the repeat number 0.
    """

    labels: list[str]
    documents: list[tuple[EncodedDocuments, _Wrappers | None]]
    parsed_mail_counts: list[int]
    profile: InputProfile
    ids: Keys
    first_ids: Keys
    standalone_rows: Sequence[int]
    digests: Keys
    sketches: CsrArrays
    times: Floats
    cells: ColumnCells
    contents: Sequence[Document]


@dataclass(frozen=True)
class _BatchEncoder:
    """Encodes a batch with each of `encoders`, in a worker. What is not required stays empty."""

    encoders: Sequence[DocumentEncoder]
    requirements: Requirements

    def __call__(self, batch: Batch) -> _EncodedBatch:
        labels, documents, required = require_labels(batch), batch.documents, self.requirements
        parsed = [encoder.parse_documents(documents) for encoder in self.encoders]
        pairs = list(zip(self.encoders, parsed, strict=True))
        mail_masks = [encoder.detect_mail(documents, messages) for encoder, messages in pairs]
        ids = first_ids = self._identify_batch(batch, parsed[0])
        if batch.weights and any(batch.repeats):
            first_ids = self._identify_batch(replace(batch, repeats=[0] * len(batch)), parsed[0])
        digests = b""
        if required.digests:
            digests = b"".join(map(compute_content_digest, map(to_message, documents, parsed[0])))
        times = [message and parse_arrival_time(message) for message in parsed[0] if required.times]
        return _EncodedBatch(
            labels,
            [
                _encode_as_learned(encoder, documents, messages, labels)
                for encoder, messages in pairs
            ],
            [int(mask.was_parsed.sum()) for mask in mail_masks],
            InputProfile(
                len(batch), max(int(m.is_mail.sum()) for m in mail_masks), is_spam_task(labels)
            ),
            ids,
            first_ids,
            batch.standalone_rows if required.ids and self.encoders[0].is_textbook else (),
            to_ids(digests),
            sketch_texts(map(_get_visible_text, documents, parsed[0])),
            np.array(times, float),
            ColumnCells(batch.weights, batch.groups, batch.dates),
            documents if required.contents else (),
        )

    def _identify_batch(self, batch: Batch, messages: ParsedMessages) -> Keys:
        if not self.requirements.ids:
            return to_ids(b"")
        return to_ids(self.encoders[0].identify_batch(batch, messages, with_aliases=False).joined)


def _get_visible_text(document: Document, message: Message | None) -> str:
    return f"{message.subject} {message.text}" if message else to_text(document)


def _encode_as_learned(
    encoder: DocumentEncoder,
    documents: Sequence[Document],
    messages: ParsedMessages,
    labels: Sequence[str],
) -> tuple[EncodedDocuments, _Wrappers | None]:
    """Encode the first example that training takes from each document, and any wrappers whole."""
    learned, examples_by_row = unwrap_messages(encoder, messages, labels)
    encoded = encoder.encode_documents(documents, learned)
    if not (rows := list(examples_by_row)):
        return encoded, None
    whole = encoder.encode_documents([documents[r] for r in rows], [messages[r] for r in rows])
    return encoded, _Wrappers(rows, whole)


class _Collector:
    """Collects the workers' results: a matrix for each of `encoders`, and the metadata."""

    def __init__(self, encoders: list[DocumentEncoder], requirements: Requirements) -> None:
        self.builders = {encoder: MatrixBuilder(encoder) for encoder in encoders}
        self.profile = InputProfile()
        self.contents = DocumentSpool() if requirements.contents else None
        self._ids: list[Keys] = []
        self._first_ids: list[Keys] = []
        self._standalone_rows: list[int] = []
        self._digests: list[Keys] = []
        self._times: list[Floats] = []
        self._finder, self._columns = NearDuplicateFinder(), ColumnCollector(requirements.dates)
        self._requirements, self._sources, self.labels = requirements, SourceNames(), list[str]()

    def read_stream(self, stream: DocumentStream, executor: Executor | None) -> None:
        builders = list(self.builders.values())
        encode_batch = _BatchEncoder([b.test_encoder for b in builders], self._requirements)
        for sources, batch in stream.map_batches(encode_batch, executor):
            self._standalone_rows += [len(self.labels) + row for row in batch.standalone_rows]
            self._sources.extend(sources)
            self.labels += batch.labels
            self._ids.append(batch.ids)
            self._first_ids.append(batch.first_ids)
            self._digests.append(batch.digests)
            self._times.append(batch.times)
            self._finder.add_sketches(batch.sketches)
            self._columns.add_cells(batch.cells, sources)
            self.profile = self.profile.combine(batch.profile)
            if self.contents:
                self.contents.append(batch.contents)
            for index, builder in enumerate(builders):
                builder.add_batch(*batch.documents[index])
                builder.parsed_mail_count += batch.parsed_mail_counts[index]

    def build_metadata(
        self, training_size: int, label_type: str | None, task: str | None
    ) -> DatasetMetadata:
        classes, labels = index_classes(self.labels, label_type)
        if task == SPAM_TASK and (others := [c for c in classes if c not in BINARY_CLASSES]):
            raise UsageError(
                f"the label {others[0]!r} is neither spam nor ham, but the task is spam"
            )
        is_spam = classes == list(BINARY_CLASSES) and task != CLASSES_TASK
        copies, clusters = None, self._finder.find_clusters()
        if self._requirements.digests:
            copies = number_by_first_occurrence(np.concatenate(self._digests))
            # Copies may have different subjects, so all take the cluster of the first.
            clusters = clusters[np.unique(copies, return_index=True)[1]][copies]
        metadata = DatasetMetadata(
            classes,
            labels,
            is_spam,
            self._sources,
            training_size,
            untrainable=labels[:0],
            copies=copies,
            near_duplicates=clusters,
            times=np.concatenate(self._times) if self._requirements.times else None,
        )
        return self._columns.complete_metadata(metadata)

    def build_ids(self, metadata: DatasetMetadata) -> Keys:
        """Return the id of each document. Those of the training source are as in a model."""
        ids, size = np.concatenate(self._ids), metadata.training_size
        if metadata.weights is not None:
            first_ids = np.concatenate(self._first_ids)
            reorder_identities(ids[:size], first_ids[:size], metadata.weights[:size])
        # The textbook algorithms train on each copy of a file.
        if rows := [row for row in self._standalone_rows if row < size]:
            identities = ids[rows].repeat(2).astype(">u8").tobytes()
            names = [self._sources[row] for row in rows]
            ids[rows] = to_ids(number_copies(identities, names).tobytes())
        return ids
