"""Filter a message in a pipe without ever losing it.

This module imports only the standard library, so that it loads even in a broken installation.
"""

import sys
from collections.abc import Callable
from contextlib import suppress


def print_warning(warning: str) -> None:
    """Write `warning` to standard error without control characters, and ignore write errors."""
    with suppress(OSError, AttributeError):
        printable = "".join(character if character.isprintable() else "?" for character in warning)
        sys.stderr.write(f"spamnb: {printable}\n")


def describe_error(error: BaseException) -> str:
    """Return a short description of an exception of any type."""
    # Click's exceptions are recognized by this method, because click must not be imported here.
    if hasattr(error, "format_message"):
        return str(error.format_message())
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or type(error).__name__


def write_stdout(data: bytes) -> None:
    """Write `data` to standard output, and flush it."""
    with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
        stream.write(data)


def filter_or_pass_through(
    message: bytes, run_filter: Callable[[], tuple[bytes, int]], failure_status: int
) -> int:
    """Write the filtered message to standard output, and return the exit status.

    message: the original, which is written unchanged if `run_filter` raises any exception.
    run_filter: returns the filtered message and the exit status. It should do its own imports and
        option parsing, so that their failures are caught too.
    failure_status: the exit status if filtering or writing fails.
    """
    try:
        output, status = run_filter()
    except BaseException as error:
        output, status = message, failure_status
        print_warning(f"{describe_error(error)}; the message passed unfiltered")
    try:
        write_stdout(output)
    except OSError as error:
        print_warning(f"standard output: {error.strerror}")
        return failure_status
    return status
