"""`spamnb filter`: add verdict headers to a message in a delivery pipe."""

from contextlib import suppress

import click

from ..delivery.verdicts import add_spam_headers, classify_messages
from ..model.spamfilter import SpamFilter
from . import options
from .output import print_notice


@click.command("filter")
@options.model
@options.base
@options.cutoffs
@click.pass_obj
def run_filter(
    message: bytes,
    model: str,
    base: str | None,
    spam_cutoff: float | None,
    ham_cutoff: float | None,
) -> bytes:
    """Copy a message from standard input, adding X-Spam headers.

    Sets X-Spam-Status on every message, and X-Spam-Flag: YES on spam. If there is no model yet,
    the verdict is unsure. On any failure the message is written unchanged, and the exit status
    is 75.
    """
    spam_filter = SpamFilter(model, spam_cutoff=spam_cutoff, ham_cutoff=ham_cutoff, base=base)
    (verdict,), warning = classify_messages(spam_filter, [message])
    if warning:
        with suppress(OSError):
            print_notice(warning)
    return add_spam_headers(message, verdict, spam_filter.cutoffs)


def filter_message(message: bytes, arguments: list[str]) -> bytes:
    """Run the command on `message` with the command-line `arguments`, and return its output.

    The entry point calls this instead of the command group, so that it still has the message if
    anything fails.
    """
    with run_filter.make_context("spamnb filter", arguments, obj=message) as context:
        output: bytes = run_filter.invoke(context)
    return output
