"""Parse the flags with which mail stores record that a message is deleted, read or junk."""

import re
from functools import lru_cache
from string import ascii_lowercase, whitespace
from typing import NamedTuple

from ..labels.policy import FolderKind, MessageFlags
from ..mail.headers import decode_header_value, extract_header_block
from ..mail.scanning import FieldParser
from .folders import parse_gmail_labels

_FLAG_NAMES = (
    "x-status x-imap x-evolution x-mozilla-status x-mozilla-status2 x-gmail-labels".split()
)
_FLAG_PARSER = FieldParser([*_FLAG_NAMES, "status"])
# Mail stores write an upper-case X and no space before the colon.
_FLAG_FIELD = rf"(?a)\n(?=X)((?i:{'|'.join(_FLAG_NAMES)})):([^\n]*+(?:\n[ \t][^\n]*+)*+)"
_STATUS_FIELD = re.compile(r"\nStatus:([ RO]*)\r?(?:\n|$)")
# Gmail and Thunderbird write these above the Received fields. A copy below them may be forged.
_PREPENDED_FIELDS = ("x-gmail-labels", "x-mozilla-status", "x-mozilla-status2")
# The bit that means "deleted" in each field of hexadecimal flags.
_DELETED_BITS = {"x-mozilla-status": 0x8, "x-mozilla-status2": 0x200000, "x-evolution": 0x2}
_READ_BITS = {"x-mozilla-status": 0x1, "x-evolution": 0x10}
_EMLX_READ_BIT, _EMLX_DELETED_BIT = 0x1, 0x2
_MAILDIR_FLAGS = re.compile(r"[:;!]2,([A-Za-z]*)$")
_MAILDIR_SYSTEM_FLAGS = {"S": b"\\Seen", "R": b"\\Answered"}
# Maildir's flag T (Windows does not allow the colon), or the name that MH gives a removed message.
_DELETED_FILE_NAME = re.compile(r"[:;!]2,[A-Z]*T[A-Za-z]*$|^[,#][0-9]+$")


def has_deleted_name(name: str) -> bool:
    """Return whether the file `name` is that of a deleted Maildir or MH message."""
    return bool(_DELETED_FILE_NAME.search(name))


def parse_dovecot_keywords(data: bytes) -> tuple[tuple[str, bytes], ...]:
    """Return each letter that a Maildir's file `dovecot-keywords` defines, with its keyword."""
    lines = re.findall(rb"(?m)^(1?[0-9]|2[0-5]) (\S+)", data)
    return tuple((ascii_lowercase[int(index)], keyword) for index, keyword in lines)


def parse_maildir_flags(
    name: str, is_new: bool, keywords: tuple[tuple[str, bytes], ...]
) -> MessageFlags:
    """Return the flags of the Maildir file `name`.

    is_new: it is in `new`, where a file without flags is unread.
    keywords: the result of `parse_dovecot_keywords` for its Maildir.
    """
    match = _MAILDIR_FLAGS.search(name)
    return _parse_flag_letters(match[1], keywords) if match else MessageFlags(is_read=not is_new)


@lru_cache(maxsize=256)
def _parse_flag_letters(letters: str, keywords: tuple[tuple[str, bytes], ...]) -> MessageFlags:
    flags = _MAILDIR_SYSTEM_FLAGS | dict(keywords)
    return MessageFlags.from_imap_flags(flags.get(letter, b"") for letter in letters)


class StoredFlags(NamedTuple):
    """What a message's own bytes record. `kind` is the folder kind of its Gmail labels."""

    is_deleted: bool = False
    is_read: bool = True
    kind: FolderKind | None = None


_DEFAULT_FLAGS = StoredFlags()


def parse_mbox_flags(message: bytes, is_first: bool) -> StoredFlags:
    """Return the flags in the header of an mbox's `message`.

    is_first: whether it is the mbox's first message. An IMAP server's placeholder in that position
        counts as deleted.
    """
    block = extract_header_block(message)
    if not _FLAG_PARSER.parse_fields(block):
        return _DEFAULT_FLAGS
    fields = re.findall(_FLAG_FIELD, block)
    status = _STATUS_FIELD.search("\n" + block)
    is_read = not status or "R" in status[1]
    if not fields:
        return StoredFlags(is_read=is_read)
    prepended_count = len(re.findall(_FLAG_FIELD, block.partition("\nReceived:")[0]))
    is_deleted, kind = False, None
    for index, (raw_name, raw_value) in enumerate(fields):
        # A plain `strip` would also remove 0x85 and 0xA0, which can end a UTF-8 character.
        name, value = raw_name.lower(), raw_value.strip(whitespace)
        if name in _PREPENDED_FIELDS and index >= prepended_count:
            continue
        if name == "x-status":
            is_deleted |= bool(re.fullmatch(r"[AFT ]*D[AFT ]*", value))
        elif name == "x-imap":
            is_deleted |= is_first and value[:1].isdecimal()
        elif name == "x-gmail-labels":
            if not kind:
                kind, is_read = parse_gmail_labels(decode_header_value(value))
        elif flags := re.match(r"(?a)(?:\w+-)?([0-9a-fA-F]{4,8})\b", value):
            is_deleted |= bool(int(flags[1], 16) & _DELETED_BITS[name])
            if name in _READ_BITS and not kind:
                is_read = bool(int(flags[1], 16) & _READ_BITS[name])
    return StoredFlags(is_deleted, is_read, kind)


def parse_emlx(data: bytes) -> tuple[bytes, StoredFlags]:
    """Return the message in an Apple Mail `.emlx` file, and its flags.

    The file holds the message's length, the message, and a property list with its flags.
    """
    length = re.match(rb"([0-9]{1,12}) *\n", data)
    if not length:
        return data, StoredFlags()
    end = length.end() + int(length[1])
    flags = re.search(rb"<key>flags</key>\s*<integer>([0-9]{1,20})<", data[end:])
    bits = int(flags[1]) if flags else _EMLX_READ_BIT
    stored = StoredFlags(bool(bits & _EMLX_DELETED_BIT), bool(bits & _EMLX_READ_BIT))
    return data[length.end() : end], stored
