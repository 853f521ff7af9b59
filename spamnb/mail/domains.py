"""Find the registered domain of a host, by the Public Suffix List."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

PUNYCODE_PREFIX = "xn--"
_END_OF_ICANN_RULES = b"// ===END ICANN DOMAINS==="


def get_registered_domain(host: str, *, icann_only: bool = False) -> str:
    """Return the public suffix of `host` with one more label, in lower case.

    A host that has no registered domain, such as an IP address or a public suffix, is returned
    whole. Labels may be in Unicode or in punycode, and keep that form.

    icann_only: ignore the suffixes under which companies host their customers, such as `github.io`.

    >>> get_registered_domain("www.web.de"), get_registered_domain("www.shop.co.uk")
    ('web.de', 'shop.co.uk')
    """
    labels = host.lower().strip(".").split(".")
    if len(labels) > 2 and not labels[-1].rstrip("]").isdigit():
        unicode_labels = [_decode_label(label) for label in labels if label]
        suffix_list = _load_suffix_list(unicode_labels[-1], icann_only)
        if domain := suffix_list.privatesuffix(".".join(unicode_labels)):
            labels = labels[-domain.count(".") - 1 :]
    return ".".join(labels)


def is_top_level_domain(label: str) -> bool:
    """Return whether the Public Suffix List has `label`, in Unicode or in punycode."""
    return _decode_label(label.lower()) in _load_top_level_domains()


@cache
def _load_top_level_domains() -> frozenset[str]:
    # A domain with no rule of its own, such as `za`, has a wildcard rule or one for `org`.
    return frozenset(re.findall(r"\n(?:\*\.|org\.)?+([^\s./]++)(?=\n)", _read_rules(True).decode()))


def _decode_label(label: str) -> str:
    if not label.startswith(PUNYCODE_PREFIX):
        return label
    try:
        return label.removeprefix(PUNYCODE_PREFIX).encode().decode("punycode")
    except UnicodeError:
        return label


@lru_cache(maxsize=1024)
def _load_suffix_list(top_level_domain: str, icann_only: bool) -> "PublicSuffixList":
    """Parse only the rules under `top_level_domain`: parsing all would slow each start-up."""
    from publicsuffixlist import PublicSuffixList

    ending = f".{top_level_domain}\n".encode(errors="replace")
    *pieces, _ = _read_rules(icann_only).split(ending)
    lines = [piece.rpartition(b"\n")[2] + ending for piece in pieces]
    return PublicSuffixList(lines, accept_encoded_idn=False)


@cache
def _read_rules(icann_only: bool) -> bytes:
    from publicsuffixlist import PSLFILE

    with open(PSLFILE, "rb") as file:
        rules = file.read()
    return rules.partition(_END_OF_ICANN_RULES)[0] if icann_only else rules
