"""IMAP errors, divided by whether a retry can succeed."""

import imaplib
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from ...errors import SourceError
from .address import Address


class TransientImapError(SourceError):
    """A failure after which a retry may succeed, such as a dropped connection."""


class ImapCommandError(TransientImapError):
    """The server replied to a command with NO or BAD. The connection is still usable."""


class PermanentImapError(SourceError):
    """A failure that a retry would repeat, such as a wrong password."""


@contextmanager
def translate_imap_errors(address: Address) -> Iterator[None]:
    """Convert socket, TLS and IMAP library exceptions to this module's, naming `address`."""
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        raise PermanentImapError(
            f"{address}: the server's certificate is not trusted ({error.verify_message}); "
            "for a private certificate authority, set $SSL_CERT_FILE to its certificate"
        ) from None
    except (OSError, imaplib.IMAP4.abort) as error:
        if getattr(error, "reason", "") == "WRONG_VERSION_NUMBER":
            raise PermanentImapError(
                f"{address}: port {address.port} does not use TLS; try imap://"
            ) from None
        cause = getattr(error, "strerror", None) or error
        raise TransientImapError(f"{address}: the connection failed: {cause}") from None
    except imaplib.IMAP4.error as error:
        raise ImapCommandError(f"{address}: {error!s:.300}") from None
    except ValueError as error:
        raise TransientImapError(f"{address}: {error!s:.300}") from None
