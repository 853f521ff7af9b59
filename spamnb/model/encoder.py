"""How a model parses, identifies and tokenizes documents. Nearly all of its time is spent here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from ..arrays import Array, Floats, Integers, Keys, Matrix, concatenate_ranges
from ..classifiers.scoring import Scorer
from ..features.feature_set import FeatureSet
from ..features.fields import ParsedMessages
from ..features.tokens import TokenBatch
from ..features.vocabulary import Vocabulary
from ..labels.encoding import is_spam_task
from ..labels.names import HAM_INDEX, SPAM_INDEX
from ..labels.task import CLASSES_TASK
from ..mail.charsets import to_text
from ..mail.detection import Document, MailEvidence, is_mail
from ..mail.identity import compute_identity, compute_text_identities
from ..mail.message import GTUBE, Message, parse_message, wrap_plain_text
from ..sources.batch import Batch
from ..sources.stream import DocumentStream
from ..sparse.csr import CsrArrays
from .settings import Settings
from .verdict import GTUBE_SCORE
from .windows import score_with_windows

Plan = TypeVar("Plan")
Result = TypeVar("Result")

# A model is a mail model once this fraction of its messages is mail.
_MIN_MAIL_FRACTION = 0.05
# A text model parses a run as mail only if half of it, and half of this many documents, are mail.
_MIN_RUN_SIZE_FOR_MAIL = 10
_PROFILE_SAMPLE_SIZE = 50
_IDENTIFYING_FIELDS = ("from", "date", "message-id", "subject")


class InputProfile(NamedTuple):
    """The properties of a run's documents, or of a model's, that decide how they are encoded."""

    document_count: int = 0
    mail_count: int = 0
    is_spam_task: bool = True

    @classmethod
    def estimate(cls, batch: Batch) -> "InputProfile":
        """Return the profile of a sample of `batch`."""
        sample = batch.documents[:: len(batch) // _PROFILE_SAMPLE_SIZE + 1]
        labels = filter(None, batch.labels)
        return cls(len(sample), sum(map(is_mail, sample)), is_spam_task(labels))

    def combine(self, other: "InputProfile") -> "InputProfile":
        """Return the profile of these documents and the `other` ones together."""
        return InputProfile(
            self.document_count + other.document_count,
            self.mail_count + other.mail_count,
            self.is_spam_task and other.is_spam_task,
        )

    @property
    def has_mail(self) -> bool:
        """Whether a model of these documents is a mail model."""
        return self.mail_count > 0 and self.mail_count >= _MIN_MAIL_FRACTION * self.document_count


def encode_whole_input(
    stream: DocumentStream,
    make_plan: Callable[[InputProfile], Plan],
    encode: Callable[[Plan], tuple[Result, InputProfile]],
) -> tuple[Result, Plan]:
    """Encode `stream` by the plan that all of its documents call for, whatever their order.

    The first batch nearly always predicts that plan. If not, the input is encoded a second time.

    make_plan: returns the settings and encoders for a profile.
    encode: consumes the stream, and returns its result and the profile of all the documents.
    """
    plan = make_plan(InputProfile.estimate(stream.peek_batch()))
    extremes = InputProfile(1000, 1000, True), InputProfile(1000, 0, False)
    if any(make_plan(profile) != plan for profile in extremes):
        stream.keep_input()
    result, profile = encode(plan)
    if (final_plan := make_plan(profile)) != plan:
        del result
        result, _ = encode(final_plan)
    return result, final_plan


def complete_settings(settings: Settings, run: InputProfile, label_type: str | None) -> Settings:
    """Return the `settings` of a new model, completed from the labels of its first `run`."""
    has_classes = settings.task == CLASSES_TASK or not run.is_spam_task
    has_topics = settings.traits.is_calibrated and has_classes
    return settings._replace(has_topic_features=has_topics or None, label_type=label_type)


class EncodedDocuments(NamedTuple):
    """Documents that are ready to be scored.

    X, variants: a row for each document, and one for each visibility variant of a document.
    keys: the sorted key of each column of both. None means that the columns are the keys.
    variant_rows: the document of each variant, sorted.
    gtube_rows: the documents that contain the GTUBE test string.
    """

    X: Matrix
    variants: CsrArrays
    keys: Keys | None
    variant_rows: Integers
    gtube_rows: Integers

    def compute_scores(self, scorer: Scorer) -> Floats:
        """Return the scores (documents, classes). For spam, the highest-scoring variant counts."""
        scores = score_with_windows(scorer, self.X, self.keys).scores
        if not scorer.counts.is_spam_task:
            return scores
        if len(self.variant_rows):
            variant_scores = score_with_windows(scorer, self.variants, self.keys).scores
            for row, variant in zip(self.variant_rows.tolist(), variant_scores, strict=True):
                best = scores[row]
                if variant[SPAM_INDEX] + best[HAM_INDEX] > best[SPAM_INDEX] + variant[HAM_INDEX]:
                    scores[row] = variant
        if len(rows := self.gtube_rows):
            scores[rows, HAM_INDEX], scores[rows, SPAM_INDEX] = -GTUBE_SCORE, 0
        return scores

    def without_vocabulary(self) -> "EncodedDocuments":
        """Return the documents with keys as their indices, so that a row needs only its own."""
        if (keys := self.keys) is None:
            return self
        X, variants = (rows.with_indices(keys[rows.indices]) for rows in (self.X, self.variants))
        return self._replace(X=X, variants=variants, keys=None)

    def take_rows(self, rows: Integers) -> "EncodedDocuments":
        """Return the documents at `rows`, with their variants."""
        X, variants, keys, variant_rows, gtube_rows = self
        if len(variant_rows):
            starts = variant_rows.searchsorted(rows)
            counts = variant_rows.searchsorted(rows, "right") - starts
            variants = variants.take_rows(concatenate_ranges(starts, counts))
            variant_rows = np.arange(len(rows)).repeat(counts)
        if len(gtube_rows):
            gtube_rows = np.flatnonzero(np.isin(rows, gtube_rows))
        X = X.take_rows(rows) if isinstance(X, CsrArrays) else X[rows]
        return EncodedDocuments(X, variants, keys, variant_rows, gtube_rows)


class Identities(NamedTuple):
    """What identifies the documents of a batch. None of it depends on what a model holds.

    joined: 16 bytes for each document.
    aliases: by row, the identity that the document has if it is parsed the other way, as mail or
        as text. Models of format 2 may store it under either.
    """

    joined: bytes
    aliases: dict[int, bytes]


class MailMasks(NamedTuple):
    """For each document: whether it `is_mail`, and whether it also `was_parsed` as mail."""

    is_mail: Array
    was_parsed: Array


@dataclass(frozen=True)
class DocumentEncoder:
    """Parses documents and applies a `feature_set` to them.

    expects_text: a `str` is plain text whatever it starts with, and so are bytes that are not
        clearly mail.
    is_training: a subject and text make bytes clearly mail. In scoring, it takes transport fields.
    """

    feature_set: FeatureSet
    expects_text: bool = False
    is_training: bool = False

    @classmethod
    def for_scoring(cls, settings: Settings, model: InputProfile) -> "DocumentEncoder":
        """Return the encoder of a model with these `settings` and this `model` profile."""
        tokenizer = "mail" if settings.tokenizer == "auto" else str(settings.tokenizer)
        if settings.traits.is_calibrated:
            feature_set = FeatureSet(
                "topics" if settings.has_topic_features else "filter", tokenizer
            )
        else:
            feature_set = FeatureSet("words", tokenizer, settings.is_bag)
        is_text_model = settings.tokenizer == "auto" and not model.has_mail
        return cls(feature_set, is_text_model or tokenizer == "text")

    @classmethod
    def for_training(
        cls, settings: Settings, model: InputProfile, run: InputProfile
    ) -> "DocumentEncoder":
        """Return the encoder for a `run` of training. One that is mostly mail is parsed as mail."""
        encoder = cls.for_scoring(settings, model)
        run_size = max(run.document_count, _MIN_RUN_SIZE_FOR_MAIL if model.document_count else 1)
        is_mail_run = settings.tokenizer == "auto" and 2 * run.mail_count >= run_size
        return cls(encoder.feature_set, encoder.expects_text and not is_mail_run, is_training=True)

    @property
    def is_textbook(self) -> bool:
        """Whether it encodes for a textbook algorithm, as opposed to a calibrated one."""
        return self.feature_set.name == "words"

    def parse_documents(self, documents: Sequence[Document]) -> ParsedMessages:
        """Return each of `documents` as a message, or None for plain text that needs no parsing."""
        parse = self._parse_among_texts if self.expects_text else parse_message
        # A header needs a colon, so most short texts are skipped.
        return [None if isinstance(d, str) and ":" not in d else parse(d) for d in documents]

    def tokenize(self, documents: Sequence[Document], messages: ParsedMessages) -> TokenBatch:
        """Return the tokens of `documents`, which `parse_documents` returned `messages` for."""
        return self._select_feature_set(messages).tokenize(documents, messages)

    def build_matrix(
        self, documents: Sequence[Document], messages: ParsedMessages
    ) -> tuple[Vocabulary, CsrArrays]:
        """Return the vocabulary and the matrix of `documents`, parsed as `messages`."""
        return self._select_feature_set(messages).build_matrix(documents, messages)

    def get_variants(self, message: Message | None) -> list[Message]:
        """Return the visibility variants of `message`. The textbook's features use none."""
        uses_variants = not self.is_textbook and self.feature_set.tokenizer == "mail"
        return message.get_visibility_variants() if message and uses_variants else []

    def encode_documents(
        self, documents: Sequence[Document], messages: ParsedMessages | None = None
    ) -> EncodedDocuments:
        """Prepare `documents` for scoring. Pass their `messages` if they are parsed already."""
        messages = self.parse_documents(documents) if messages is None else messages
        variants, variant_rows, gtube_rows = [], [], []
        for row, (document, message) in enumerate(zip(documents, messages, strict=True)):
            if message is None:
                if GTUBE in document if isinstance(document, str) else GTUBE.encode() in document:
                    gtube_rows.append(row)
                continue
            if message.has_gtube:
                gtube_rows.append(row)
            for variant in self.get_variants(message):
                variants.append(variant)
                variant_rows.append(row)
        count = len(documents)
        vocabulary, X = self.build_matrix(
            [*documents, *(documents[row] for row in variant_rows)], [*messages, *variants]
        )
        return EncodedDocuments(
            X.slice_rows(0, count) if variants else X,
            X.slice_rows(count, count + len(variants)),
            vocabulary.column_keys,
            np.array(variant_rows, np.intp),
            np.array(gtube_rows, np.intp),
        )

    def encode_batch(self, batch: Batch) -> EncodedDocuments:
        """Prepare the documents of `batch` for scoring."""
        return self.encode_documents(batch.documents)

    def identify_batch(
        self, batch: Batch, messages: ParsedMessages | None = None, with_aliases: bool = True
    ) -> Identities:
        """Identify the documents of `batch`. Pass their `messages` if they are parsed already.

        Mail gets an identity that ignores what delivery adds. Any other document, and every
        document if the tokenizer is `text`, is identified by its whole text.
        """
        messages = self.parse_documents(batch.documents) if messages is None else messages
        if not any(messages):
            return Identities(compute_text_identities(batch.documents, batch.repeats), {})
        identities, aliases = [], {}
        rows = zip(batch.documents, batch.repeats, messages, strict=True)
        for row, (document, repeat, message) in enumerate(rows):
            identity, alias = self._identify_document(document, repeat, message, with_aliases)
            identities.append(identity)
            if with_aliases and alias != identity:
                aliases[row] = alias
        return Identities(b"".join(identities), aliases)

    def detect_mail(self, documents: Sequence[Document], messages: ParsedMessages) -> MailMasks:
        """Return which of `documents`, parsed as `messages`, are mail. To `text`, none is."""
        masks = MailMasks(*np.zeros((2, len(documents)), bool))
        for row, message in enumerate(messages if self.feature_set.tokenizer != "text" else ()):
            if message and is_mail(documents[row], message=message if message.parts else None):
                masks.is_mail[row], masks.was_parsed[row] = True, bool(message.parts)
        return masks

    def _identify_document(
        self, document: Document, repeat: int, message: Message | None, with_alias: bool
    ) -> tuple[bytes, bytes]:
        """Return the identity of `document` and its alias, which is the same if it has none."""
        is_text_only = self.feature_set.tokenizer == "text"
        if message is None or (is_text_only and not with_alias):
            return (compute_text_identities([document], [repeat]),) * 2
        message = message if message.parts else parse_message(document)
        as_mail = compute_identity(message, repeat)
        is_unambiguous = not message.header.fields or is_mail(document, message=message)
        prefers_mail = not is_text_only and (is_unambiguous or _is_mail_without_text(message))
        # Format 2 never identified mail that came as bytes by its text.
        needs_alias = with_alias and not (is_unambiguous and isinstance(document, bytes))
        if prefers_mail and not needs_alias:
            return as_mail, as_mail
        as_text = compute_text_identities([document], [repeat])
        if prefers_mail:
            return as_mail, as_text
        # Without these fields, `as_mail` is the identity of another document: the body alone.
        has_identifying_field = any(map(message.header.first_values.get, _IDENTIFYING_FIELDS))
        return as_text, as_mail if has_identifying_field else as_text

    def _parse_among_texts(self, document: Document) -> Message | None:
        if not is_mail(document, MailEvidence.HEADER):
            return None
        if isinstance(document, bytes) and self.feature_set.tokenizer == "mail":
            message = parse_message(document)
            evidence = (
                MailEvidence.SUBJECT_OR_TRANSPORT if self.is_training else MailEvidence.TRANSPORT
            )
            if is_mail(document, evidence, message) and (self.is_training or message.text):
                return message
        return wrap_plain_text(to_text(document))

    def _select_feature_set(self, messages: ParsedMessages) -> FeatureSet:
        """Skip the tokenizer's own search for mail if no document is a message."""
        is_plain = self.feature_set.tokenizer == "mail" and not any(messages)
        return replace(self.feature_set, tokenizer="text") if is_plain else self.feature_set


def _is_mail_without_text(message: Message) -> bool:
    """Return whether a `message` without text has a subject, and an attachment or nothing else.

    A contact form does not: its text is in lines that are parsed as header fields.
    """
    root = message.parts[0]
    header, body = root.data[: root.start].strip(), root.data[root.start : root.end].strip()
    return "subject" in message.header.first_values and (bool(body) or b"\n" not in header)


def to_message(document: Document, message: Message | None) -> Message:
    """Return the `message` that an encoder parsed, or else `document` as plain text."""
    return message or wrap_plain_text(to_text(document))
