"""The texts that a batch of documents offers as evidence: subject, body, header fields and links.

Only the fields named here are features, so no filter's verdict, mailbox flag or date can leak in.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import TypeAlias
from unicodedata import is_normalized

import cython

from ..mail import limits
from ..mail.charsets import to_text
from ..mail.detection import Document, MailEvidence, is_mail
from ..mail.headers import decode_header_value
from ..mail.links import find_link_hosts
from ..mail.message import Message, parse_message, split_subject_line
from ..mail.plaintext import clean_text
from ..mail.unicode import normalize_unicode

# For each document of a batch, its parsed form, or None if the caller has not parsed it.
ParsedMessages: TypeAlias = Sequence[Message | None]

HEADER_TAGS = {
    "from": "from:",
    "to": "to:",
    "cc": "cc:",
    "reply-to": "reply-to:",
    "sender": "sender:",
    "received": "received:",
    "x-mailer": "mailer:",
    "user-agent": "mailer:",
}
FILENAME_TAG = "file:"
HIDDEN_TEXT_TOKEN = "html:hidden"
# A control character, which is part of no token.
_SEPARATOR = "\x1e"


class DocumentFields:
    """The subject and body of each of `documents`, and the metadata of those that are mail.

    messages: the documents that the caller has parsed already.
    parse_mail: parse documents that have a header. Otherwise every document is a plain text.
    truncate: apply the size limit of a message's text to plain texts too.
    """

    def __init__(
        self,
        documents: Sequence[Document],
        messages: ParsedMessages | None,
        *,
        parse_mail: bool,
        truncate: bool,
    ) -> None:
        self.subjects = [""] * len(documents)
        self._messages: dict[int, Message] = {}
        if parse_mail:
            documents = self._extract_mail(documents, messages)
        # A kernel's `str` excludes subclasses, such as NumPy's.
        texts = [text if type(text) is str else str.__str__(to_text(text)) for text in documents]
        self.bodies = _clean_texts(
            truncate_texts(texts, limits.MAX_TEXT_BYTES) if truncate else texts
        )
        # Links come from the whole text, even if the caller later truncates `bodies`.
        self._link_texts = list(self.bodies)
        for row, message in self._messages.items():
            self.subjects[row], self.bodies[row] = message.subject, message.text
            self._link_texts[row] = " ".join([message.text, *message.links])

    def collect_tagged_texts(self) -> tuple[list[int], list[str], list[str]]:
        """Return the row, tag and text of each header field and each list of file names."""
        rows: list[int] = []
        tags: list[str] = []
        texts: list[str] = []
        for row, message in self._messages.items():
            texts_by_tag = _get_texts_by_tag(message)
            rows += [row] * len(texts_by_tag)
            tags += texts_by_tag
            texts += texts_by_tag.values()
        return rows, tags, texts

    def collect_literal_tokens(self) -> tuple[list[int], list[str]]:
        """Return the row and text of each token that is not split, such as a link's host."""
        rows: list[int] = []
        tokens: list[str] = []
        for row, text in enumerate(self._link_texts):
            for host in find_link_hosts(text):
                rows.append(row)
                tokens.append("url:" + host)
        for row, message in self._messages.items():
            structure_tokens = _get_structure_tokens(message)
            rows += [row] * len(structure_tokens)
            tokens += structure_tokens
        return rows, tokens

    def _extract_mail(
        self, documents: Sequence[Document], parsed: ParsedMessages | None
    ) -> list[Document]:
        """Store the messages and subjects, and return the plain text that remains of each row."""
        messages, remainders = self._messages, list(documents)
        messages.update((row, message) for row, message in enumerate(parsed or ()) if message)
        for row, document in enumerate(documents):
            if row in messages:
                remainders[row] = ""
            # A header needs a colon, so most short texts skip the other tests.
            elif isinstance(document, str) and ":" not in document:
                continue
            elif isinstance(document, str) and (parts := split_subject_line(document)):
                self.subjects[row], remainders[row] = parts
            else:
                # Mail comes in runs, within which parsing first is faster than testing first.
                message = parse_message(document) if row - 1 in messages else None
                if is_mail(document, MailEvidence.HEADER, message):
                    messages[row], remainders[row] = message or parse_message(document), ""
        return remainders


def truncate_texts(texts: list[str], max_length: int) -> list[str]:
    """Remove the middle of each text over `max_length`, since padding may precede or follow it."""
    if max(map(len, texts), default=0) <= max_length:
        return texts
    half = max_length // 2
    texts = [re.sub(r"\s{20,}", " ", text) if len(text) > max_length else text for text in texts]
    return [text if len(text) <= max_length else f"{text[:half]} {text[-half:]}" for text in texts]


def _clean_texts(texts: list[str]) -> list[str]:
    """Apply `clean_text` to `texts` in place, in few calls. It changes no line of plain ASCII."""
    # Unicode normalization is slow, so the few lines that need it are joined separately.
    rows_by_normalized: tuple[list[int], list[int]] = [], []
    for row, text in enumerate(texts):
        if "\n" in text:
            texts[row] = clean_text(text)
        elif not text.isascii() or "\0" in text:
            rows_by_normalized[is_normalized("NFKC", text)].append(row)
    for rows in filter(None, rows_by_normalized):
        joined = _SEPARATOR.join([texts[row].replace(_SEPARATOR, " ") for row in rows])
        for row, text in zip(rows, clean_text(joined).split(_SEPARATOR), strict=True):
            texts[row] = text
    return texts


# Cached, because the same senders, recipients and mailers recur.
@lru_cache(maxsize=1024)
def _decode_field(value: str, charset: str) -> str:
    return normalize_unicode(decode_header_value(value, charset))


def _get_texts_by_tag(message: Message) -> dict[str, str]:
    texts: dict[str, str] = {}
    relays: list[str] = []
    max_length: cython.Py_ssize_t = limits.MAX_FIELD_CHARACTERS
    name: str
    value: str
    for name, value in message.header.fields[: limits.MAX_FIELDS]:
        if name == "received":
            # The date follows the semicolon.
            end: cython.Py_ssize_t = value.find(";", 0, max_length)
            relays.append(value[: max_length if end < 0 else end])
        elif tag := HEADER_TAGS.get(name):
            text = _decode_field(value[:max_length], message.charset)
            texts[tag] = f"{texts[tag]} {text}" if tag in texts else text
    if relays:
        texts["received:"] = " ".join(relays)
    if filenames := list(filter(None, [part.filename for part in message.parts])):
        decoded = [decode_header_value(n, message.charset) for n in filenames[: limits.MAX_FIELDS]]
        texts[FILENAME_TAG] = normalize_unicode(" ".join(decoded))
    return texts


def _get_structure_tokens(message: Message) -> list[str]:
    """Return a token for each declared media type, and one if the message has hidden text."""
    tokens: dict[str, None] = {}
    for part in message.parts:
        if "content-type" in part.header.first_values:
            tokens["type:" + part.media_type[:100]] = None
    if message.has_hidden_text:
        tokens[HIDDEN_TEXT_TOKEN] = None
    return list(tokens)
