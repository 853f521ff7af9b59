"""Decide whether a document is a mail message or plain text."""

from enum import Enum, auto
from typing import TypeAlias

from .headers import parse_header
from .message import Message, has_header, normalize_message, parse_message
from .mime import skip_envelope

# One thing to classify: a raw mail message, or a plain text.
Document: TypeAlias = bytes | str

_TRANSPORT_FIELDS = frozenset(("received", "message-id"))
_RECIPIENT_FIELDS = frozenset(("received", "return-path", "delivered-to", "to", "mime-version"))


class MailEvidence(Enum):
    """What `is_mail` requires of a document.

    HEADER: any header, even a lone `Subject:` line.
    TRANSPORT: a Received or Message-ID field.
    SUBJECT_OR_TRANSPORT: that, or a subject and text. A contact form's `From:` line is not enough.
    RECIPIENT: an mbox envelope, or a field that a news article would not have.
    """

    HEADER = auto()
    TRANSPORT = auto()
    SUBJECT_OR_TRANSPORT = auto()
    RECIPIENT = auto()


def is_mail(
    document: Document,
    evidence: MailEvidence = MailEvidence.SUBJECT_OR_TRANSPORT,
    message: Message | None = None,
) -> bool:
    """Return whether `document` has the given `evidence` of being mail.

    message: the result of `parse_message(document)`, if the caller has it.
    """
    if not (message and message.header.fields) and not has_header(document):
        return False
    if evidence is MailEvidence.HEADER:
        return True
    if message:
        fields = message.header.first_values
    else:
        data = normalize_message(document)
        fields = parse_header(data, 0, len(data)).first_values
    if evidence is MailEvidence.RECIPIENT:
        has_envelope = isinstance(document, bytes) and skip_envelope(document) > 0
        return has_envelope or not _RECIPIENT_FIELDS.isdisjoint(fields)
    if not _TRANSPORT_FIELDS.isdisjoint(fields):
        return True
    needs_text = evidence is MailEvidence.SUBJECT_OR_TRANSPORT and "subject" in fields
    return needs_text and bool((message or parse_message(document)).text)
