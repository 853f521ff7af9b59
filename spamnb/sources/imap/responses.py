"""Observe the parts of a server's status responses that imaplib discards."""

import base64
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from imapclient import IMAPClient

_STATUS_RESPONSE = re.compile(
    rb"(?P<tag>[*\w]+) (?P<status>OK|NO|BAD|BYE|PREAUTH) (?P<text>(?:\[(?P<code>[^\]]*)\])?.*)",
    re.IGNORECASE | re.DOTALL,
)
_BASE64_WORD = re.compile(r"(?:[A-Za-z0-9+/]{4}){2,}(?:[A-Za-z0-9+/]{2,3})?")
_REDACTED = "***"
_MAX_TEXT_LENGTH = 500


class ResponseMonitor:
    """Reports each distinct `[ALERT]`, and records the outcome of the latest command.

    on_notice: receives each alert. The text is the server's, so it must be escaped for display.

    password: is removed from all text, because a server may echo a command.
    completion_text: the text of the latest tagged response, including its response code.
    message_limit_code: the numbers in the latest `[MESSAGELIMIT limit uid]` (RFC 9738), or None.
    has_received_bye: whether the server has announced that it closes the connection.
    """

    def __init__(self, on_notice: Callable[[str], None]) -> None:
        self._on_notice = on_notice
        self._reported_alerts: set[str] = set()
        self.password = ""
        self.completion_text = ""
        self.message_limit_code: list[int] | None = None
        self.has_received_bye = False

    def attach_client(self, client: "IMAPClient", is_greeting_trusted: bool) -> None:
        """Observe the greeting of `client`, and every line that it reads from now on.

        is_greeting_trusted: False if an attacker could have forged the greeting, before STARTTLS.
        """
        # Neither IMAPClient nor imaplib has a public hook. Literals bypass this method.
        read_line = client._imap._get_line

        def read_and_observe_line() -> bytes:
            line: bytes = read_line()
            self._observe_line(line)
            return line

        client._imap._get_line = read_and_observe_line
        self.has_received_bye = False
        self._observe_line(client.welcome, is_greeting_trusted)

    def _observe_line(self, line: bytes, is_trusted: bool = True) -> None:
        match = _STATUS_RESPONSE.match(line)
        if not match:
            return
        text = self._redact_password(match["text"].decode(errors="replace"))[:_MAX_TEXT_LENGTH]
        code, *arguments = (match["code"] or b"").upper().split(b" ")
        if match["tag"] != b"*":
            self.completion_text = text
        self.has_received_bye |= match["status"].upper() == b"BYE"
        if code == b"MESSAGELIMIT":
            self.message_limit_code = [int(word) for word in arguments if word.isdigit()]
        elif code == b"ALERT" and text not in self._reported_alerts:
            self._reported_alerts.add(text)
            title = "alert from the server" if is_trusted else "unverified alert, sent before TLS"
            self._on_notice(f"{title}: {text.partition(']')[2].strip()}")

    def _redact_password(self, text: str) -> str:
        """Return `text` without the password, as typed, as LOGIN quotes it, or in base64."""

        def redact_base64(match: re.Match[str]) -> str:
            decoded = base64.b64decode(match[0] + "==")
            return _REDACTED if self.password.encode() in decoded else match[0]

        if not self.password:
            return text
        text = _BASE64_WORD.sub(redact_base64, text)
        for form in (escape_quoted_string(self.password), self.password):
            text = text.replace(form, _REDACTED)
        return text


def escape_quoted_string(text: str) -> str:
    """Return `text` as it appears between the quotes of an IMAP string."""
    return re.sub(r'(["\\])', r"\\\1", text)
