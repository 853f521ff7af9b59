"""Parse and format IMAP URLs, in a subset of the syntax of RFC 5092."""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote

from ...errors import UsageError

OAUTH_MECHANISMS = ("XOAUTH2", "OAUTHBEARER")

_DEFAULT_PORTS = {"imap": 143, "imaps": 993}
# The user name extends to the last @, so that it can be a mail address without escapes.
_URL = re.compile(
    r"(?P<scheme>imaps?)://(?P<user>[^/;]+)(?:;auth=(?P<mechanism>[\w-]+))?"
    r"@(?:(?P<host>[\w.-]+)|\[(?P<ipv6>[0-9a-f:.]+)\])(?::(?P<port>[0-9]{1,5}))?"
    r"(?:/(?P<folder>[^?;]*))?",
    re.IGNORECASE,
)


class Address(NamedTuple):
    """The parts of an IMAP URL. `str` formats them as a URL.

    scheme: `imaps` for TLS, or `imap` for STARTTLS.
    user, host, port: identify the account.
    mechanism: one of `OAUTH_MECHANISMS`, or empty to choose from what the server offers.
    folder: a folder name, or empty for the whole account.
    """

    scheme: str
    user: str
    host: str
    port: int
    mechanism: str = ""
    folder: str = ""

    @classmethod
    def from_url(cls, url: str) -> "Address":
        """Parse `imaps://USER[;AUTH=MECHANISM]@HOST[:PORT][/FOLDER]`, or raise `UsageError`.

        No error message quotes `url`, because it may contain a password.
        """
        if ":" in url.partition("://")[2].rpartition("@")[0]:
            raise UsageError(
                "the URL contains a password, which other users of this computer can see; remove "
                "it, and use --password-command, $SPAMNB_IMAP_PASSWORD or the prompt"
            )
        match = _URL.fullmatch(url)
        if not match or not unquote(url).isprintable():
            raise UsageError("invalid IMAP URL; expected imaps://USER@HOST[:PORT]")
        scheme, mechanism = match["scheme"].lower(), (match["mechanism"] or "").upper()
        port = int(match["port"] or _DEFAULT_PORTS[scheme])
        if not 0 < port < 1 << 16:
            raise UsageError("the port in the URL must be from 1 to 65535")
        if mechanism and mechanism not in OAUTH_MECHANISMS:
            raise UsageError(f";AUTH= in the URL must be {' or '.join(OAUTH_MECHANISMS)}")
        host = (match["host"] or match["ipv6"]).lower()
        folder = unquote((match["folder"] or "").rstrip("/"))
        return cls(scheme, unquote(match["user"]), host, port, mechanism, folder)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = "" if self.port == _DEFAULT_PORTS[self.scheme] else f":{self.port}"
        user = quote(self.user, safe="@+")
        mechanism = f";AUTH={self.mechanism}" if self.mechanism else ""
        folder = f"/{self.folder}" if self.folder else ""
        return f"{self.scheme}://{user}{mechanism}@{host}{port}{folder}"

    def format_folder_url(self, folder: str) -> str:
        """Return the URL of `folder` in this account."""
        return str(self._replace(folder=folder))

    def format_message_url(self, folder: str, uid: int) -> str:
        """Return the URL of the message with `uid` in `folder`."""
        return f"{self.format_folder_url(folder)}/;UID={uid}"
