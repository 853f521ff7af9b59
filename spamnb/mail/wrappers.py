"""Recognize `report_safe` wrappers and forwarded spam reports, and extract their originals.

A spammer can imitate either, with ham attached. So a wrapper must have no content of its own that
could be the spam, and the Received fields, which a sender cannot remove, must agree with its claim.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from . import limits
from .content import detect_format, extract_content
from .identity import compute_content_digest
from .links import find_link_hosts
from .message import Message, parse_message
from .mime import Part
from .plaintext import clean_text
from .segments import join_unhidden_text

# The most training examples that one wrapper can yield.
MAX_ORIGINALS = 25
# Enough for a note, a signature and a disclaimer, or for SpamAssassin's explanation.
_MAX_NOTE_CHARACTERS = 1000
# For a reporter who may be a stranger, and for a `report_safe` report that lists no rules.
_MAX_UNVERIFIED_NOTE_CHARACTERS = 300
_MAX_QUOTED_OFFSET = 1 << 14

_MESSAGE_TYPES = ("message/rfc822", "message/global")
# The messages in these are a list's posts or the user's own bounced mail.
_NON_FORWARDING_TYPES = ("multipart/digest", "multipart/report")
_NOTE_TYPES = ("text/plain", "text/html", "multipart/")
_SIGNATURE_TYPES = ("image/", "text/vcard", "text/x-vcard", "application/pgp-", "application/pkcs7")

_ADDRESS = r"[\w.+=-]{1,64}+@[\w.-]{1,255}+"
_FORWARD_PREFIX = r"(?i)(?:\[?(?:fwd?|wg|tr|rv|enc|i|vs|vb|vl|pd|doorst|转发|轉寄|転送) ?[:：] ?)*+"
_REPORT_WORD = r"(?i)\b(?:spam|junk|phish|scam)"
# A telephone number, or a host name that no scheme precedes.
_CONTACT_DETAIL = r"(?i)(?:\d[ ().-]{0,2}){7}|(?<![\w@/.-])(?:www\.\w|[\w-]++\.[a-z]{2,}+/)"
_SIGNATURE_START = r"(?im)^(?:--|__|sent from |get outlook )"
# A row of SpamAssassin's table of matched rules, which has links to blocklists.
_RULE_ROW = r"(?m)^ {0,3}-?[\d.]{1,5}+ ++[A-Z0-9_]{3}.*+(?:\n {8}.*+)*+"
# An authenticated submission has the protocol ESMTPA or ESMTPSA (RFC 3848).
_UNAUTHENTICATED_SMTP = r"(?i)\bwith\s++(?:e|utf8)?smtps?\b"
_CLIENT_ADDRESS = r"(?i)[\[(](?:ipv6:)?+(?:::ffff:)?+((?:\d++\.){3}\d++|[\da-f]*+:[\da-f:]++)[\])]"
_PRIVATE_ADDRESS = r"(?i)(?:10|127|192\.168|172\.(?:1[6-9]|2\d|3[01]))\.|::1$|f[cde]\w\w:"


def unwrap_report_safe(message: Message) -> Message:
    """Return the original if SpamAssassin wrapped it in `message`, and otherwise `message`."""
    parts = message.parts
    if len(parts) < 3 or not _is_marked_as_original(parts[2]):
        return message
    children = [part for part in parts[1:] if part.parent in (parts[0], None)]
    if children != list(parts[1:3]) or parts[1].media_type != "text/plain":
        return message
    original = _parse_attachment(parts[2])
    is_genuine = (
        _has_copied_header(message, original)
        and not _came_from_internet(message, original)
        and _is_filter_report(_replace_content(message, parts[:2]), original)
    )
    return original if is_genuine else message


def extract_reported_spam(message: Message) -> list[Message]:
    """Return the distinct messages that a user reports in `message`. Other mail has none."""
    own_parts, attachments = _split_attachments(message)
    if not attachments or any(map(_is_marked_as_original, attachments)):
        return []
    originals = list(map(_parse_attachment, attachments[:MAX_ORIGINALS]))
    if not all(original.header.fields for original in originals):
        return []
    if not _is_user_report(_replace_content(message, own_parts), own_parts, originals):
        return []
    distinct: dict[bytes, Message] = {}
    for original in map(unwrap_report_safe, originals):
        distinct.setdefault(compute_content_digest(original), original)
    return list(distinct.values())


def remove_forwarded_text(message: Message) -> Message:
    """Return `message` without the text of its attached messages, or itself if it has none."""
    own_parts, attachments = _split_attachments(message)
    return _replace_content(message, own_parts) if attachments else message


def _is_marked_as_original(part: Part) -> bool:
    return part.parameters.get("x-spam-type") == "original"


def _split_attachments(message: Message) -> tuple[list[Part], list[Part]]:
    """Return the parts of `message` itself, and the parts that each hold a forwarded message."""
    own_parts, attachments = list(message.parts[:1]), []
    containers = set(own_parts)
    for part in message.parts[1:]:
        if part.parent and part.parent not in containers:
            continue
        is_message = part.media_type in _MESSAGE_TYPES or detect_format(part) == "message"
        if is_message and part.parent and part.parent.media_type not in _NON_FORWARDING_TYPES:
            attachments.append(part)
        else:
            own_parts.append(part)
            containers.add(part)
    return own_parts, attachments


def _parse_attachment(part: Part) -> Message:
    if part.media_type in _MESSAGE_TYPES and part.parent:
        # The splitter sets the end of the parts inside a message, but not that of the message.
        boundary = re.escape(part.parent.parameters.get("boundary", "").encode("latin-1"))
        delimiter = re.compile(rb"\n--%b(?:--)?[ \t]*+$" % boundary, re.MULTILINE)
        if match := delimiter.search(part.data, part.start, part.end):
            part = replace(part, end=match.start())
    return parse_message(part.decode_body(limits.MAX_MESSAGE_BYTES))


def _replace_content(message: Message, parts: Sequence[Part]) -> Message:
    """Return a copy of `message` that has only the text and links of `parts`."""
    content = extract_content(parts, message.charset)
    return replace(message, text=clean_text(join_unhidden_text(content.segments)), content=content)


def _has_copied_header(wrapper: Message, original: Message) -> bool:
    """Return whether `wrapper` has the sender and subject of `original`, perhaps with tags."""
    outer, inner = (
        "".join(message.header.first_values.get("subject", "").split())
        for message in (wrapper, original)
    )
    has_subject = outer.endswith(inner) or wrapper.subject.endswith(original.subject)
    has_sender = _find_addresses(wrapper, "from") == _find_addresses(original, "from")
    return bool(original.header.fields) and has_subject and has_sender


def _is_filter_report(report: Message, original: Message) -> bool:
    """Return whether `report` only explains, lists rules and quotes `original`, in any language."""
    text, rule_count = re.subn(_RULE_ROW, "", report.text)
    # The preview may end within a word or a link, so words are compared as substrings.
    quotable = " ".join([original.subject, original.text[:_MAX_QUOTED_OFFSET], *original.links])
    words = text.split()
    if len(words) > _MAX_NOTE_CHARACTERS:
        return False
    own_text = " ".join(word for word in words if len(word) < 5 or word not in quotable)
    max_length = _MAX_NOTE_CHARACTERS if rule_count else _MAX_UNVERIFIED_NOTE_CHARACTERS
    return len(own_text) <= max_length and not _has_foreign_link(report, own_text)


def _is_user_report(note: Message, own_parts: list[Part], originals: list[Message]) -> bool:
    """Return whether `note`, which consists of `own_parts`, only forwards `originals`."""
    senders = _find_addresses(note, "from")
    files = [
        part for part in own_parts if part.filename or not part.media_type.startswith(_NOTE_TYPES)
    ]
    if not senders or not all(part.media_type.startswith(_SIGNATURE_TYPES) for part in files):
        return False
    # An HTML alternative repeats the words of the plain text.
    length = len(" ".join(set(note.text.split())))
    has_link_or_file = bool(files) or _has_foreign_link(note, " ".join([note.text, *note.links]))
    topic = _remove_forward_prefix(note.subject)
    has_prefix, names_spam = topic != note.subject, bool(re.search(_REPORT_WORD, topic))
    is_recipient = _is_recipient(senders[0], note, originals)
    is_internal = not _came_from_internet(note)
    # A spammer can achieve either of these, but seldom both.
    if is_recipient and is_internal:
        return (
            (has_prefix or names_spam or not topic)
            and length <= _MAX_NOTE_CHARACTERS
            and (not has_link_or_file or _has_signature(note))
        )
    original_topics = [_remove_forward_prefix(original.subject) for original in originals]
    return (
        (is_recipient or is_internal)
        and (names_spam or (has_prefix and topic in original_topics))
        and length <= _MAX_UNVERIFIED_NOTE_CHARACTERS
        and not (has_link_or_file or re.search(_CONTACT_DETAIL, note.text))
    )


def _remove_forward_prefix(subject: str) -> str:
    return re.sub(_FORWARD_PREFIX, "", subject, count=1)


def _is_recipient(sender: str, note: Message, originals: list[Message]) -> bool:
    """Return whether `sender` is in the domain that `note` is sent to, or received an original."""
    return sender.partition("@")[2] in _find_recipient_domains(note) or any(
        sender in _find_addresses(original, "to", "cc", "delivered-to", "received")
        for original in originals
    )


def _has_signature(note: Message) -> bool:
    """Return whether the text of `note` has a signature separator, or its sender's first name."""
    name = re.search(r"[^\W\d_]{3,}", note.header.first_values["from"].rpartition("@")[0])
    has_name = name and re.search(rf"(?im)^\W*+{name[0]}\b", note.text)
    return bool(has_name or re.search(_SIGNATURE_START, note.text))


def _has_foreign_link(message: Message, text: str) -> bool:
    """Return whether `text` has a link outside the domains of the recipients of `message`."""
    domains = _find_recipient_domains(message)
    return not all(
        any(f".{host}".endswith(f".{domain}") or domain.endswith(f".{host}") for domain in domains)
        for host in find_link_hosts(text)
    )


def _came_from_internet(message: Message, original: Message | None = None) -> bool:
    """Return whether an unauthenticated client at a public IP address delivered `message`.

    original: the message from which SpamAssassin may have copied Received fields.
    """
    copied = [value.split() for value in _get_values(original, "received")] if original else []
    for value in _get_values(message, "received"):
        if value.split() not in copied and re.search(_UNAUTHENTICATED_SMTP, value):
            addresses = re.findall(_CLIENT_ADDRESS, re.split(r"\sby\s", value)[0])
            if not all(re.match(_PRIVATE_ADDRESS, address) for address in addresses):
                return True
    return False


def _find_recipient_domains(message: Message) -> set[str]:
    return {address.partition("@")[2] for address in _find_addresses(message, "to", "delivered-to")}


def _find_addresses(message: Message, *names: str) -> list[str]:
    return re.findall(_ADDRESS, " ".join(_get_values(message, *names)).lower())


def _get_values(message: Message, *names: str) -> list[str]:
    fields = message.header.fields[: limits.MAX_FIELDS]
    return [value[: limits.MAX_FIELD_CHARACTERS] for name, value in fields if name in names]
