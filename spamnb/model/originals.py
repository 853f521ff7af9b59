"""Train a spam filter on the originals in wrappers, and keep their records with the wrapper's.

The first original is stored under the wrapper's identity, so the labelling policy sees one message.
Each further original has an identity derived from the wrapper's, and follows its label.
"""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from itertools import pairwise
from typing import NamedTuple

from ..features.fields import ParsedMessages
from ..labels.names import BINARY_CLASSES, SPAM
from ..mail import wrappers
from ..mail.identity import IDENTITY_BYTES
from ..mail.message import Message
from ..storage.records import RecordBatch, pack_features
from ..storage.staging import stage_records
from ..storage.update import ModelUpdate
from .encoder import DocumentEncoder


class Wrapper(NamedTuple):
    """A message that is not learned whole under its `label`.

    further_features: the packed features of each of its training examples after the first.
    """

    identity: bytes
    label: str
    further_features: list[bytes]


def unwrap_messages(
    encoder: DocumentEncoder, messages: ParsedMessages, labels: Sequence[str]
) -> tuple[ParsedMessages, dict[int, list[Message]]]:
    """Return the first training example of each message and, by row, a wrapper's further ones."""
    further_examples: dict[int, list[Message]] = {}
    feature_set = encoder.feature_set
    if feature_set.name != "filter" or feature_set.tokenizer != "mail" or not any(messages):
        return messages, further_examples
    first_examples = list(messages)
    for row, message in enumerate(messages):
        if message and len(message.parts) > 1 and labels[row] in BINARY_CLASSES:
            first, *further = _select_examples(message, labels[row])
            if first is not message:
                first_examples[row], further_examples[row] = first, further
    return first_examples, further_examples


def encode_wrappers(
    encoder: DocumentEncoder, records: RecordBatch, further_examples: dict[int, list[Message]]
) -> Iterator[Wrapper]:
    """Yield the wrappers among `records`, given their `further_examples` by row."""
    for row, examples in further_examples.items():
        further_features = []
        if examples:
            vocabulary, X = encoder.build_matrix([b""] * len(examples), examples)
            features, offsets = pack_features(X, vocabulary.column_keys)
            further_features = [features[start:end] for start, end in pairwise(offsets)]
        identity, label = records.identities[row].tobytes(), records.classes[records.labels[row]]
        yield Wrapper(identity, label, further_features)


def update_further_originals(update: ModelUpdate, found: Iterable[Wrapper]) -> None:
    """Add or remove the further originals of the wrappers `found`, to match their stored labels."""
    further_records, unreported = {}, []
    for wrapper in found:
        record = update.store.message_table.get_record(wrapper.identity)
        if not record:
            # A weight of 0 may have removed it.
            unreported.append(wrapper.identity)
        if not record or record.label != wrapper.label:
            continue
        identities = _derive_identities(record.identity)
        for features, identity in zip(wrapper.further_features, identities, strict=False):
            further_records[identity] = record._replace(identity=identity, features=features)
        if record.label != SPAM:
            unreported.append(record.identity)
    forget_further_originals(update, unreported)
    if further_records:
        with stage_records(further_records.values()) as staged:
            update.add_records(staged, is_merge=True)


def forget_further_originals(update: ModelUpdate, identities: Iterable[bytes]) -> None:
    """Remove the records of the further originals of any wrappers among `identities`."""
    get_states = update.store.message_table.get_label_states
    # Most messages have none, which one lookup shows.
    by_second_original = {next(_derive_identities(each)): each for each in identities}
    for second_original in get_states(list(by_second_original)):
        derived = list(_derive_identities(by_second_original[second_original]))
        update.forget_messages(list(get_states(derived)))


def _select_examples(message: Message, label: str) -> list[Message]:
    message = wrappers.unwrap_report_safe(message)
    if label == SPAM:
        return wrappers.extract_reported_spam(message) or [message]
    # What a correspondent forwards may be spam.
    return [wrappers.remove_forwarded_text(message)]


def _derive_identities(identity: bytes) -> Iterator[bytes]:
    """Yield the identity of each further original of a wrapper. Model files store these."""
    for index in range(1, wrappers.MAX_ORIGINALS):
        yield sha256(b"original %d\0%b" % (index, identity)).digest()[:IDENTITY_BYTES]
