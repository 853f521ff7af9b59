"""Parse the addresses of a header field into a normal form that can be compared.

Encoded words are never decoded: they may stand only in a display name.
"""

import re
import unicodedata

from .domains import PUNYCODE_PREFIX
from .structured import QUOTED_STRING, remove_comments, unquote_string

_MAX_DOMAIN_LENGTH = 255
_DOT_ATOM = r'[^\x00-\x20\x7f"(),:;<>@\[\\\]]++'
_ADDRESS = rf"({QUOTED_STRING}|{_DOT_ATOM})\s*+@\s*+({_DOT_ATOM})"
_LIST_TOKEN = rf"(?a){_ADDRESS}|{QUOTED_STRING}|{_DOT_ATOM}|\\.|([<>,;])"
# Some mailers repeat the address as an unquoted display name.
_MAILBOX = (
    rf"(?a)\s*+{_ADDRESS}\s*+(?:<\1@\2>\s*+)?"
    rf'|(?:[^"<>@,:;\\]++|{QUOTED_STRING})*+<\s*+{_ADDRESS}\s*+>\s*+'
)


def parse_mailbox(value: str) -> str | None:
    """Return the address in `value` if that is exactly one well-formed mailbox, or else None.

    >>> parse_mailbox('"boss@example.org" (boss) <Desk@Example.NET>')
    'desk@example.net'
    """
    text, is_balanced = remove_comments(value)
    if not (is_balanced and (match := re.fullmatch(_MAILBOX, text))):
        return None
    local_part, domain = match.group(1, 2) if match[1] else match.group(3, 4)
    return None if domain.endswith(".") else _normalize_address(local_part, domain)


def parse_address_list(value: str) -> list[str]:
    """Return every address in `value`, which may be malformed. Display names are left out."""
    addresses: list[str | None] = []
    bare: list[str | None] = []
    is_enclosed = has_enclosed = False
    for token in re.finditer(_LIST_TOKEN, remove_comments(value)[0] + " >,"):
        local_part, domain, delimiter = token.groups()
        if domain:
            (addresses if is_enclosed else bare).append(_normalize_address(local_part, domain))
            has_enclosed |= is_enclosed
        elif delimiter in ("<", ">"):
            is_enclosed = delimiter == "<"
        elif delimiter and not is_enclosed:
            addresses += () if has_enclosed else bare
            bare, has_enclosed = [], False
    return list(dict.fromkeys(filter(None, addresses)))


def normalize_domain(domain: str) -> str | None:
    """Return `domain` in lower case and punycode, without a final dot, or None if it is invalid."""
    if len(domain) > _MAX_DOMAIN_LENGTH or "" in (labels := domain.removesuffix(".").split(".")):
        return None
    return ".".join(labels).lower() if domain.isascii() else ".".join(map(_encode_label, labels))


def get_domain(address: str) -> str:
    """Return the part of `address` after its last `@`."""
    return address.rpartition("@")[2]


def _encode_label(label: str) -> str:
    if label.isascii():
        return label.lower()
    return PUNYCODE_PREFIX + unicodedata.normalize("NFC", label.lower()).encode("punycode").decode()


def _normalize_address(local_part: str, domain: str) -> str | None:
    if local_part.startswith('"') and re.fullmatch(_DOT_ATOM, text := unquote_string(local_part)):
        local_part = text
    # Only ASCII is folded, because `str.lower` maps the kelvin sign to the letter k.
    normal_domain = normalize_domain(domain)
    return normal_domain and f"{local_part.encode().lower().decode()}@{normal_domain}"
