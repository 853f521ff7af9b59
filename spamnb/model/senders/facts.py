"""Derive facts from learned ham and from sent mail. Addresses, domains and ids are hashed."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from typing import TYPE_CHECKING

from ...features.fields import ParsedMessages
from ...labels.names import HAM
from ...mail import limits
from ...mail.addresses import get_domain
from ...mail.detection import Document
from ...mail.domains import get_registered_domain
from ...mail.identity import IDENTITY_BYTES
from ...mail.senders import Sender, SentMessage, parse_sender, parse_sent_message
from ...sources.batch import Batch
from ...storage import fact_table
from ...storage.fact_table import Fact, FactKey
from ...storage.records import RecordBatch
from ..encoder import DocumentEncoder

if TYPE_CHECKING:
    from ...storage.update import ModelUpdate

_HASH_BYTES = 8


def hash_key(name: str, *texts: str) -> FactKey:
    """Return the key of the fact `name` about `texts`. Model files store it."""
    return name, blake2b("\0".join(texts).encode(), digest_size=_HASH_BYTES).digest()


def compute_fact_identity(kind: str, text: str) -> bytes:
    """Return the identity of `text`, which is no learned message's. Model files store it."""
    return blake2b(f"{kind}\0{text}".encode(), digest_size=IDENTITY_BYTES).digest()


def find_failed_domains(sender: Sender) -> set[str]:
    """Return the registered domains in the From of `sender` for which any field has a failure.

    A failure for another domain is one from before a list or a forwarder rewrote From.
    """
    named_domains = {
        domain
        for field in sender.results
        for result, domain in field.dmarc_results
        if result == "fail"
    }
    if not named_domains:
        return set()
    domains = {get_registered_domain(get_domain(address)) for address in sender.addresses}
    if None in named_domains:
        return domains
    return domains.intersection(map(get_registered_domain, filter(None, named_domains)))


def find_ham_facts(
    documents: Sequence[Document], messages: ParsedMessages, labels: Sequence[str]
) -> dict[int, list[FactKey]]:
    """Return, by row, the facts in the Authentication-Results of the ham among `documents`."""
    return {
        row: keys
        for row, message in enumerate(messages)
        if message
        and message.parts
        and labels[row] == HAM
        and b"authentication-results" in message.parts[0].data[: message.header.size].lower()
        and (keys := list(_generate_dmarc_keys(parse_sender(documents[row]))))
    }


def add_ham_facts(
    update: "ModelUpdate", records: RecordBatch, keys_by_row: dict[int, list[FactKey]]
) -> None:
    """Add what `find_ham_facts` returned, for those of `records` that the model now holds."""
    identities = records.identities[list(keys_by_row)].tolist()
    stored = update.store.message_table.get_label_states(identities)
    update.add_facts(
        [
            Fact(name, identity, stored[identity].evidence.time, value)
            for identity, keys in zip(identities, keys_by_row.values(), strict=True)
            if identity in stored
            for name, value in keys
        ]
    )


def _generate_dmarc_keys(sender: Sender) -> Iterator[FactKey]:
    if not sender.is_unambiguous:
        return
    top_field = next((field for field in sender.results if field.dmarc_results), None)
    if top_field and top_field.authserv_id:
        yield fact_table.SEEN_AUTHSERV_ID, top_field.authserv_id.encode()
    domain = get_registered_domain(get_domain(sender.addresses[0]))
    if find_failed_domains(sender):
        yield hash_key(fact_table.DMARC_FAIL, domain)
        return
    # Each server's pass is stored under its id, so the user can choose whom to trust later.
    topmost_results = dict(reversed(sender.results[: limits.MAX_FIELDS]))
    for authserv_id, results in topmost_results.items():
        passed_domains = [named for result, named in results if result == "pass" and named]
        if authserv_id and domain in map(get_registered_domain, passed_domains):
            yield hash_key(fact_table.DMARC_PASS, authserv_id, domain)


def generate_sent_facts(messages: Iterable[SentMessage], time: float) -> Iterator[Fact]:
    """Yield the facts of the sent `messages`, which were read at the Unix `time`."""
    for message in messages:
        identity = _identify_sent_message(message)
        for name, texts in (
            (fact_table.OWN_ADDRESS, message.own_addresses),
            (fact_table.RECIPIENT, message.recipients),
            (fact_table.SENT_MESSAGE_ID, message.message_ids),
        ):
            yield from (Fact(name, identity, time, hash_key(name, text)[1]) for text in texts)


def identify_batch(
    encoder: DocumentEncoder, as_sent: bool, batch: Batch
) -> tuple[bytes, list[tuple[int, bytes]]]:
    """Return the joined identities of `batch`, and pairs of a row and an alias.

    as_sent: the identity that a message has as sent mail is an alias too.
    """
    joined, aliases = encoder.identify_batch(batch)
    messages = map(parse_sent_message, batch.documents if as_sent else ())
    sent_aliases = [(row, _identify_sent_message(m)) for row, m in enumerate(messages) if m]
    return joined, [*aliases.items(), *sent_aliases]


def _identify_sent_message(message: SentMessage) -> bytes:
    return compute_fact_identity("sent", message.identifying_text)
