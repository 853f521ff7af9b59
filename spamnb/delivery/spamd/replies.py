"""Execute requests against the models, and log each outcome without any message text."""

import os
import time
from contextlib import suppress
from functools import partial

from ...errors import NoModelError, SpamnbError
from ...model.spamfilter import SpamFilter
from ...model.users import UserModels
from ...model.verdict import Verdict
from ..verdicts import classify_messages
from . import protocol
from .protocol import Request, RequestError

# It has HTML and non-ASCII text, so that classifying it imports all the code that mail needs.
_PROBE_MESSAGE = "Content-Type: text/html\n\n<p>Is this model readable? é\u200b</p>".encode()
# Naming a user also checks that the model can serve as the base of per-user models.
_PROBE_USER = "(probe)"
_MAX_LOGGED_USER_LENGTH = 100


def write_log(line: str) -> None:
    """Write `line` to standard error in one call, so that processes do not interleave output."""
    with suppress(OSError):
        os.write(2, f"spamnb: {line}\n".encode(errors="replace"))


def report_error(error: Exception) -> bytes:
    """Log the `error` that a request caused, and return the reply for its client."""
    if isinstance(error, RequestError):
        write_log(f"refused: {error}")
        return error.reply
    # An unexpected exception's text may quote the message, so only its type is logged.
    write_log(f"failed: {error if isinstance(error, SpamnbError) else type(error).__name__}")
    reason = "The model cannot be used; see the server's log"
    return RequestError(protocol.EX_TEMPFAIL, reason).reply


class RequestHandler:
    """Produces the replies to requests that read or update a model.

    spam_filter: the model that all users share, or the base of their own models.
    users_directory: holds a model for each user. With it, no request can update `spam_filter`.
        Without it, the User header is ignored.
    """

    def __init__(self, spam_filter: SpamFilter, users_directory: str | None = None) -> None:
        self._filter = spam_filter
        self._user_models = UserModels(spam_filter, users_directory) if users_directory else None

    def check_model(self) -> None:
        """Classify a test message. Raise if the model is unusable, and log it if there is none."""
        _, warning = self._classify_messages([_PROBE_USER], [_PROBE_MESSAGE])
        if warning:
            write_log(warning)

    def handle_classification(self, requests: list[Request]) -> list[bytes]:
        """Classify `requests` as one batch, and return their replies.

        A PING classifies a test message, so that it fails if the model is unusable.
        """
        users = [_PROBE_USER if request.is_ping else request.user for request in requests]
        messages = [_PROBE_MESSAGE if request.is_ping else request.message for request in requests]
        try:
            verdicts, warning = self._classify_messages(users, messages)
        except Exception as error:
            if len(requests) > 1:
                # One bad message, or one user's corrupt model, must not fail the other requests.
                return [self.handle_classification([request])[0] for request in requests]
            reply = report_error(error)
            return [protocol.FAILED_PING_REPLY if requests[0].is_ping else reply]
        return [
            self._report_verdict(request, verdict, warning)
            for request, verdict in zip(requests, verdicts, strict=True)
        ]

    def handle_tell(self, request: Request) -> bytes:
        """Apply the update in a TELL `request`, and return its reply."""
        try:
            action = protocol.parse_tell_action(request)
            has_changed = action is not None and self._update_model(request, action)
        except Exception as error:
            return report_error(error)
        write_log(
            f"TELL {action or 'nothing'} {'done' if has_changed else 'unchanged'} "
            f"bytes={len(request.message)}{_format_user_field(request.user)}"
        )
        return protocol.format_tell_reply(action, has_changed)

    def _classify_messages(
        self, users: list[str | None], messages: list[bytes]
    ) -> tuple[list[Verdict], str]:
        if self._user_models is None:
            return classify_messages(self._filter, messages)
        return classify_messages(self._filter, messages, partial(self._user_models.classify, users))

    def _report_verdict(self, request: Request, verdict: Verdict, warning: str) -> bytes:
        """Log `verdict`, and return the reply to `request`."""
        if request.is_ping:
            return protocol.PING_REPLY
        reply = protocol.format_verdict_reply(request, verdict, self._filter.cutoffs)
        elapsed_ms = 1000 * (time.monotonic() - request.start_time)
        write_log(
            f"{request.command} {verdict.label} probability={verdict.probability:.4f} "
            f"bytes={len(request.message)} ms={elapsed_ms:.1f} reason={verdict.reason}"
            + _format_user_field(request.user)
            + (warning and f" ({warning})")
        )
        return reply

    def _update_model(self, request: Request, action: str) -> bool:
        """Learn or forget the message of `request`. Return whether the model changed."""
        spam_filter = self._get_writable_filter(request.user)
        if action != protocol.FORGET:
            return not spam_filter.learn(request.message, action)["known"]
        with suppress(NoModelError):
            return bool(spam_filter.forget(request.message)["forgotten"])
        return False

    def _get_writable_filter(self, user: str | None) -> SpamFilter:
        if self._user_models is None:
            return self._filter
        if user is None:
            reason = "TELL needs a User, as each has a model of their own"
            raise RequestError(protocol.EX_NOPERM, reason)
        return self._user_models.get_filter(user)


def _format_user_field(user: str | None) -> str:
    """Return the log field for `user`, which is untrusted and so is truncated and escaped."""
    return f" user={user[:_MAX_LOGGED_USER_LENGTH]!a}" if user else ""
