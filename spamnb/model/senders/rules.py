"""Decide which sender rule applies to each message."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...features.fields import ParsedMessages
from ...mail.addresses import get_domain
from ...mail.detection import Document
from ...mail.domains import get_registered_domain
from ...mail.senders import Sender, parse_sender
from ...sources.batch import Batch
from ...storage import fact_table
from ...storage.fact_table import FactKey
from .. import verdict
from ..encoder import DocumentEncoder, EncodedDocuments
from .facts import find_failed_domains, hash_key
from .index import SenderIndex


class EncodedMail(NamedTuple):
    """`documents` that are ready to be scored and, by row, the `senders` of those that are mail."""

    documents: EncodedDocuments
    senders: dict[int, Sender]


class MailEncoder(NamedTuple):
    """Applies `encoder` and, if the model `has_rules`, parses the senders. It runs in a worker."""

    encoder: DocumentEncoder
    has_rules: bool

    def encode_documents(self, documents: Sequence[Document]) -> EncodedMail:
        """Prepare `documents` for classification."""
        messages = self.encoder.parse_documents(documents)
        senders = self.parse_senders(documents, messages)
        return EncodedMail(self.encoder.encode_documents(documents, messages), senders)

    def parse_senders(
        self, documents: Sequence[Document], messages: ParsedMessages
    ) -> dict[int, Sender]:
        """Return, by row, the sender of each mail among `documents`, parsed as `messages`."""
        if not self.has_rules:
            return {}
        rows = self.encoder.detect_mail(documents, messages).is_mail.nonzero()[0].tolist()
        return {row: parse_sender(documents[row], failures_only=True) for row in rows}

    def encode_batch(self, batch: Batch) -> EncodedMail:
        """Prepare the documents of `batch` for classification."""
        return self.encode_documents(batch.documents)


def find_reasons(mail: EncodedMail, indexes: Sequence[SenderIndex]) -> dict[int, str]:
    """Return, by row, the rule that applies to each message that has one.

    indexes: that of the user's model, and then that of any base.
    """
    authserv_id = next((index.authserv_id for index in indexes if index.authserv_id), "")
    queries = {row: _Query(sender, authserv_id) for row, sender in mail.senders.items()}
    keys = {key for query in queries.values() for key in query.keys}
    held_keys = [index.find_keys(keys) for index in indexes]
    gtube_rows, reasons = set(mail.documents.gtube_rows.tolist()), {}
    for row, query in queries.items():
        reason = query.choose_reason(held_keys)
        if reason and (reason in verdict.SPAM_REASONS or row not in gtube_rows):
            reasons[row] = reason
    return reasons


class _Query:
    """The keys of the facts that bear on one `sender`, given the trusted `authserv_id`."""

    def __init__(self, sender: Sender, authserv_id: str) -> None:
        self._addresses = sender.addresses
        entries = [
            entry.encode()
            for address in self._addresses
            for entry in list_candidate_entries(address)
        ]
        self.keys = [(fact_table.BLOCK, entry) for entry in entries]
        self._forgery_keys = [
            (
                hash_key(fact_table.DMARC_PASS, authserv_id, domain),
                hash_key(fact_table.DMARC_FAIL, domain),
            )
            for domain in (() if sender.is_list_post else find_failed_domains(sender))
        ]
        self.keys += [key for pair in self._forgery_keys for key in pair]
        has_failure = any(r == "fail" for field in sender.results for r, _ in field.dmarc_results)
        self._is_protectable = sender.is_unambiguous and not has_failure
        if self._is_protectable:
            self._reply_keys = [hash_key(fact_table.SENT_MESSAGE_ID, i) for i in sender.thread_ids]
            self._recipient_key = hash_key(fact_table.RECIPIENT, self._addresses[0])
            self._own_address_key = fact_table.OWN_ADDRESS, self._recipient_key[1]
            self.keys += [(fact_table.ALLOW, entry) for entry in entries]
            self.keys += [*self._reply_keys, self._recipient_key, self._own_address_key]

    def choose_reason(self, held_keys: list[set[FactKey]]) -> str | None:
        """Return the first rule that applies, by the first of the models' `held_keys` with one."""

        def is_held_anywhere(key: FactKey) -> bool:
            return any(key in held for held in held_keys)

        for held in held_keys:
            if not held.isdisjoint(self.keys) and (reason := self._match(held, is_held_anywhere)):
                return reason
        return None

    def _match(self, held: set[FactKey], is_held_anywhere: Callable[[FactKey], bool]) -> str | None:
        if self._is_listed(fact_table.BLOCK, held):
            return verdict.BLOCK
        if any(passed in held and not is_held_anywhere(f) for passed, f in self._forgery_keys):
            return verdict.FORGED
        if not self._is_protectable:
            return None
        if self._is_listed(fact_table.ALLOW, held):
            return verdict.ALLOW
        if not held.isdisjoint(self._reply_keys):
            return verdict.REPLY
        if self._recipient_key in held and not is_held_anywhere(self._own_address_key):
            return verdict.CORRESPONDENT
        return None

    def _is_listed(self, list_name: str, held: set[FactKey]) -> bool:
        return any(
            (list_name, entry.encode()) in held and is_within_organization(entry, address)
            for address in self._addresses
            for entry in list_candidate_entries(address)
        )


def list_candidate_entries(address: str) -> list[str]:
    """Return `address`, and `@DOMAIN` for its domain and each parent but the top level."""
    labels = get_domain(address).split(".")
    return [address, *("@" + ".".join(labels[start:]) for start in range(len(labels) - 1))]


def is_within_organization(entry: str, address: str) -> bool:
    """Return False if `entry` is a public suffix above the domain of `address`."""
    listed, domain = get_domain(entry), get_domain(address)
    return listed == domain or len(listed) >= len(get_registered_domain(domain))
