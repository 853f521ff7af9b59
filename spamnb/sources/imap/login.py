"""Obtain an account's password and log in, without exposing the password."""

import getpass
import imaplib
import ipaddress
import os
import re
import socket
import ssl
import subprocess
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from .address import OAUTH_MECHANISMS, Address
from .errors import PermanentImapError, TransientImapError, translate_imap_errors
from .responses import ResponseMonitor, escape_quoted_string

if TYPE_CHECKING:
    from imapclient import IMAPClient

PASSWORD_VARIABLE = "SPAMNB_IMAP_PASSWORD"

_SOCKET_TIMEOUT_SECONDS = 120
# The response codes of RFC 5530 for a login that may succeed later.
_TRANSIENT_RESPONSE_CODE = re.compile(r"\[(?:UNAVAILABLE|INUSE|LIMIT)\]", re.IGNORECASE)
# Those for a login that no other mechanism would change.
_CREDENTIAL_RESPONSE_CODE = re.compile(
    r"\[(?:AUTHENTICATIONFAILED|AUTHORIZATIONFAILED|EXPIRED|CONTACTADMIN|PRIVACYREQUIRED)\]",
    re.IGNORECASE,
)


class PasswordProvider:
    """Supplies a password or OAuth2 token from a command, else the environment, else a prompt.

    command: a shell command that prints the password. It runs for each login, as tokens expire.
    """

    def __init__(self, command: str | None = None) -> None:
        self._command = command
        self._prompted_password = ""

    def get_password(self, address: Address) -> str:
        """Return the password for `address`. The user is prompted at most once."""
        if self._command:
            password = _run_password_command(self._command)
        elif PASSWORD_VARIABLE in os.environ:
            password = os.environ[PASSWORD_VARIABLE]
        else:
            password = self._prompted_password = self._prompted_password or _prompt_user(address)
        if not password:
            raise PermanentImapError(f"{address}: the password is empty")
        if any(character < " " or "\ud800" <= character <= "\udfff" for character in password):
            raise PermanentImapError(
                f"{address}: the password has a control character, or is not UTF-8"
            )
        return password


def _run_password_command(command: str) -> str:
    result = subprocess.run(command, shell=True, stdout=subprocess.PIPE)
    if result.returncode:
        # The command is not quoted, because it may contain the password.
        raise PermanentImapError(f"the password command failed with status {result.returncode}")
    # Password managers print notes after the first line.
    first_line = next(iter(result.stdout.splitlines()), b"")
    return first_line.decode("utf-8-sig", "surrogateescape")


def _prompt_user(address: Address) -> str:
    if not (sys.stdin and sys.stdin.isatty()):
        raise PermanentImapError(
            f"{address}: no password; use --password-command or ${PASSWORD_VARIABLE}"
        )
    try:
        return getpass.getpass(f"Password for {address}: ")
    except EOFError:
        return ""


def connect_client(
    address: Address, password_provider: PasswordProvider, monitor: ResponseMonitor
) -> "IMAPClient":
    """Return a client that is logged in to the account at `address`, and observed by `monitor`."""
    with translate_imap_errors(address):
        client = _connect_securely(address)
        try:
            monitor.attach_client(client, address.scheme == "imaps" or _is_loopback(client))
            monitor.password = password_provider.get_password(address)
            _authenticate_client(client, address, monitor)
            _identify_client(client)
        except BaseException:
            close_client(client)
            raise
    return client


def _connect_securely(address: Address) -> "IMAPClient":
    """Return a client whose connection either has verified TLS or is to a loopback address."""
    ssl_context = ssl.create_default_context()
    client = _create_client(address, ssl_context)
    if address.scheme == "imaps":
        return client
    try:
        if client.has_capability("STARTTLS"):
            is_loopback = _is_loopback(client)
            try:
                client.starttls(ssl_context)
                return client
            except ssl.SSLCertVerificationError:
                if not is_loopback:
                    raise
            # A local server seldom has a certificate for "localhost", and does not need TLS.
            close_client(client)
            client = _create_client(address, ssl_context)
        if not _is_loopback(client):
            raise PermanentImapError(
                f"{address}: the server offers no encryption, so no password was sent; try imaps://"
            )
        return client
    except BaseException:
        close_client(client)
        raise


def _create_client(address: Address, ssl_context: ssl.SSLContext) -> "IMAPClient":
    try:
        from imapclient import IMAPClient
    except ImportError:
        raise PermanentImapError(
            "IMAP needs the extra spamnb[imap]: run pip install '.[imap]' in spamnb's source "
            "directory, or pip install IMAPClient"
        ) from None
    client = IMAPClient(
        address.host,
        address.port,
        ssl=address.scheme == "imaps",
        ssl_context=ssl_context,
        timeout=_SOCKET_TIMEOUT_SECONDS,
    )
    client.normalise_times = False
    # IMAPClient sends a SEARCH in two writes, and the second would wait for a delayed ACK.
    client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return client


def _is_loopback(client: "IMAPClient") -> bool:
    """Return whether the peer's IP address is loopback. A host name could resolve to anything."""
    return ipaddress.ip_address(client.socket().getpeername()[0]).is_loopback


def close_client(client: "IMAPClient") -> None:
    """Close the connection of `client`, without waiting for the server."""
    with suppress(OSError):
        client.shutdown()


def _authenticate_client(client: "IMAPClient", address: Address, monitor: ResponseMonitor) -> None:
    mechanisms = _choose_mechanisms(client, address, monitor.password)
    for mechanism in mechanisms:
        try:
            _send_credentials(client, mechanism, address.user, monitor.password)
            return
        except imaplib.IMAP4.error as error:
            # The exception is never quoted, because it may contain the password.
            if isinstance(error.__context__, imaplib.IMAP4.abort):
                raise TransientImapError(
                    f"{address}: the connection failed during the login"
                ) from None
        reason = monitor.completion_text
        if _TRANSIENT_RESPONSE_CODE.search(reason):
            raise TransientImapError(f"{address}: login is temporarily unavailable: {reason}")
        # A second failed attempt would count towards locking the account.
        if _CREDENTIAL_RESPONSE_CODE.search(reason):
            break
    credential = "token" if mechanisms[0] in OAUTH_MECHANISMS else "password"
    raise PermanentImapError(
        f"{address}: the login was refused ({reason}); check the user name and the {credential}"
    )


def _send_credentials(client: "IMAPClient", mechanism: str, user: str, password: str) -> None:
    if mechanism == "XOAUTH2":
        client.oauth2_login(user, password)
    elif mechanism == "OAUTHBEARER":
        client.oauthbearer_login(user, password)
    elif mechanism == "PLAIN":
        client.plain_login(user, password)
    else:
        # The library quotes the password, but not the user name.
        client.login(f'"{escape_quoted_string(user)}"', password)


def _choose_mechanisms(client: "IMAPClient", address: Address, password: str) -> list[str]:
    """Return the mechanisms to try in order: PLAIN and LOGIN, or else one for OAuth2."""
    if address.mechanism:
        return [address.mechanism]
    mechanisms = ["PLAIN"] if client.has_capability("AUTH=PLAIN") else []
    if not client.has_capability("LOGINDISABLED"):
        # Some servers advertise PLAIN but accept only LOGIN, which is limited to ASCII.
        if (address.user + password).isascii():
            mechanisms.append("LOGIN")
        elif not mechanisms:
            raise PermanentImapError(
                f"{address}: the server accepts only ASCII user names and passwords"
            )
    if mechanisms:
        return mechanisms
    for mechanism in OAUTH_MECHANISMS:
        if client.has_capability(f"AUTH={mechanism}"):
            return [mechanism]
    raise PermanentImapError("the server accepts no password on this connection; try imaps://")


def _identify_client(client: "IMAPClient") -> None:
    """Send ID (RFC 2971), without which some providers refuse to open a folder."""
    if client.has_capability("ID"):
        try:
            client.id_({"name": "spamnb"})
        except imaplib.IMAP4.error as error:
            if isinstance(error, imaplib.IMAP4.abort):
                raise
