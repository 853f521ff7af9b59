"""Parse what a message's own header says about its sender. Attached messages are never read.

The raw bytes are parsed, so that the header ends and its lines break where they do for the server
that checked DMARC.
"""

import re
from functools import cache
from typing import NamedTuple

from . import limits
from .addresses import parse_address_list, parse_mailbox
from .authentication import AuthenticationResults, parse_authentication_results
from .detection import Document
from .headers import extract_header_block
from .scanning import FieldParser

# A prefix of this length is enough of a sent message.
MAX_SENT_HEADER_BYTES = 1 << 16

_RESULTS_FIELD = "authentication-results"
_THREAD_FIELDS = ("in-reply-to", "references")
_RECEIVED_MAIL_FIELDS = ("from", _RESULTS_FIELD, "list-post", *_THREAD_FIELDS)
_RECIPIENT_FIELDS = ("to", "cc", "bcc")
_IDENTIFYING_FIELDS = ("from", "date", "message-id", "subject")
_SENT_MAIL_FIELDS = (*_IDENTIFYING_FIELDS, *_RECIPIENT_FIELDS, _RESULTS_FIELD, "auto-submitted")
_MESSAGE_ID = r"<([^<>\s]{1,998})>"
_LEADING_BYTES = b"\xef\xbb\xbf\r\n"


class Sender(NamedTuple):
    """The sender of a received message.

    addresses: those in its From fields.
    is_unambiguous: it has one From field, which is one well-formed mailbox.
    results: its Authentication-Results fields, from the top.
    is_list_post: it has a List-Post field.
    thread_ids: the Message-IDs in In-Reply-To and References.
    """

    addresses: list[str]
    is_unambiguous: bool
    results: list[AuthenticationResults]
    is_list_post: bool
    thread_ids: list[str]


class SentMessage(NamedTuple):
    """A message that the user sent.

    identifying_text: the fields that identify it, whether or not its body has been read.
    own_addresses, recipients: those in From, and those in To, Cc and Bcc.
    message_ids: its own, of which there is normally one.
    """

    identifying_text: str
    own_addresses: list[str]
    recipients: list[str]
    message_ids: list[str]


def parse_sender(document: Document, failures_only: bool = False) -> Sender:
    """Return the sender of `document`.

    failures_only: skip the Authentication-Results fields that cannot contain a failure.
    """
    block = _extract_block(document)
    fields = _parse_fields(block, _RECEIVED_MAIL_FIELDS)
    from_values = fields.get("from", [])
    # Another parser may find a second From field after a lone CR, or beyond our limit.
    is_complete = len(block) <= limits.MAX_HEADER_BYTES and not re.search(r"\r[^\r\n]", block)
    is_single = len(from_values) == 1 and len(from_values[0]) <= limits.MAX_FIELD_CHARACTERS
    address = parse_mailbox(from_values[0]) if is_single and is_complete else None
    addresses = [address] if address else _parse_ambiguous_from(from_values)
    results = [
        parse_authentication_results(value)
        for value in fields.get(_RESULTS_FIELD, ())
        if not failures_only or "fail" in value.lower()
    ]
    thread_values = [value for name in _THREAD_FIELDS for value in fields.get(name, ())]
    thread_ids = _parse_message_ids(thread_values)
    return Sender(addresses, bool(address), results, "list-post" in fields, thread_ids)


def parse_sent_message(document: Document) -> SentMessage | None:
    """Parse the header of a sent `document`. Return None if it has no From, To, Cc or Bcc."""
    fields = _parse_fields(_extract_block(document[:MAX_SENT_HEADER_BYTES]), _SENT_MAIL_FIELDS)
    own_addresses = _parse_addresses(fields.get("from", []))
    recipients = _parse_addresses([v for name in _RECIPIENT_FIELDS for v in fields.get(name, ())])
    if not (own_addresses or recipients):
        return None
    text = "\0".join("".join(fields.get(name, [""])[0].split()) for name in _IDENTIFYING_FIELDS)
    is_forged = any(
        result == "fail"
        for value in fields.get(_RESULTS_FIELD, ())
        for result, _ in parse_authentication_results(value).dmarc_results
    )
    if is_forged:
        return SentMessage(text, [], [], [])
    # A vacation notice answers spam too.
    if "auto-replied" in fields.get("auto-submitted", [""])[0].lower():
        return SentMessage(text, own_addresses, [], [])
    message_ids = _parse_message_ids(fields.get("message-id", []))
    return SentMessage(text, own_addresses, recipients, message_ids)


def _extract_block(document: Document) -> str:
    data = document.encode(errors="replace") if isinstance(document, str) else document
    return extract_header_block(data.lstrip(_LEADING_BYTES))


@cache
def _get_parser(names: tuple[str, ...]) -> FieldParser:
    return FieldParser(names)


def _parse_fields(block: str, names: tuple[str, ...]) -> dict[str, list[str]]:
    """Return the values of those of the fields `names` that `block` has, decoded as UTF-8."""
    fields: dict[str, list[str]] = {}
    for name, value in _get_parser(names).parse_fields(block):
        text = value if value.isascii() else value.encode("latin-1").decode(errors="replace")
        fields.setdefault(name, []).append(text)
    return fields


def _parse_addresses(values: list[str]) -> list[str]:
    return list(dict.fromkeys(address for value in values for address in parse_address_list(value)))


def _parse_ambiguous_from(values: list[str]) -> list[str]:
    """Return the addresses in the From `values`. Of a long one, both ends are read."""
    size = limits.MAX_FIELD_CHARACTERS // 2
    shortened = [value[:size] + value[size:][-size:] for value in values[: limits.MAX_FIELDS]]
    return _parse_addresses(shortened)[: limits.MAX_FIELDS]


def _parse_message_ids(values: list[str]) -> list[str]:
    """Return the Message-IDs in `values`. Of too many, those at both ends are kept."""
    ids = [message_id for value in values for message_id in re.findall(_MESSAGE_ID, value)]
    del ids[limits.MAX_FIELDS : -limits.MAX_FIELDS]
    return ids
