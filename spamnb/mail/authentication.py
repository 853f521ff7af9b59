"""Read the DMARC results that mail servers record in Authentication-Results (RFC 8601)."""

import re
from typing import NamedTuple

from .addresses import get_domain, normalize_domain
from .structured import QUOTED_STRING, remove_comments, unquote_string

_AUTHSERV_ID = rf'(?a)\s*+({QUOTED_STRING}|[^\s;="]++)\s*+(?:\d++\s*+)?(?:;|$)'
_VALID_AUTHSERV_ID = r"[a-z0-9_][a-z0-9_.@/+:-]{0,254}"
_RESULT = rf'(?:[^;"\\]++|{QUOTED_STRING}|\\.?)++'
_DMARC_METHOD = r"(?a)\s*+dmarc\s*+(?:/\s*+\d++\s*+)?=\s*+([\w-]++)"
# The other alternatives skip whole words, so that no value can imitate the property.
_PROPERTY = (
    rf'(?a)header\s*+\.\s*+from\s*+=\s*+((?:{QUOTED_STRING}|[^\s"])*+)|(?:{QUOTED_STRING}|[^\s"])++'
)


class DmarcResult(NamedTuple):
    """A `result` such as `pass` or `fail`, for the `domain` in its `header.from`, if it has one."""

    result: str
    domain: str | None


class AuthenticationResults(NamedTuple):
    """One field. Its `authserv_id` is None if that is invalid or, as from Microsoft, missing."""

    authserv_id: str | None
    dmarc_results: list[DmarcResult]


def parse_authentication_results(value: str) -> AuthenticationResults:
    """Parse the `value` of a field, however long. A malformed one can fail, but cannot pass.

    >>> parse_authentication_results("MX.example.net 1; dmarc=fail (dmarc=pass) header.from=a.org")
    AuthenticationResults(authserv_id='mx.example.net', dmarc_results=[DmarcResult(result='fail', \
domain='a.org')])
    """
    text, is_balanced = remove_comments(value.lower())
    results = []
    for result in re.findall(_RESULT, text):
        method = "dmarc" in result and re.match(_DMARC_METHOD, result)
        if method and (is_balanced or method[1] != "pass"):
            header_from = next(filter(None, re.findall(_PROPERTY, result[method.end() :])), "")
            domain = get_domain(header_from).strip('"<>')
            results.append(
                DmarcResult(method[1], normalize_domain(domain) if "." in domain else None)
            )
    match = re.match(_AUTHSERV_ID, text)
    return AuthenticationResults(match and normalize_authserv_id(unquote_string(match[1])), results)


def normalize_authserv_id(name: str) -> str | None:
    """Return `name` in lower case, or None if it is not a host name or a similar token."""
    return name.lower() if re.fullmatch(_VALID_AUTHSERV_ID, name.lower()) else None
