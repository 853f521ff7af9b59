"""`spamnb-bogofilter`: the subset of bogofilter's interface that desktop mail clients use.

Modules that depend on third-party libraries are imported inside functions. A broken installation
then still passes the message through, and exits with `_ERROR_STATUS`. The status of an uncaught
exception, 1, would mean ham.
"""

import getopt
import os
import re
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from .. import __version__
from ..delivery.pipe import describe_error, filter_or_pass_through, print_warning, write_stdout
from ..errors import UsageError

if TYPE_CHECKING:
    from ..model.spamfilter import SpamFilter
    from ..model.verdict import Verdict

_STATUS_BY_LABEL = {"spam": 0, "ham": 1, "unsure": 2}
_ERROR_STATUS = 3
_SHORT_FLAGS = {
    "register-spam": "s",
    "register-ham": "n",
    "unregister-spam": "S",
    "unregister-nonspam": "N",
    "passthrough": "p",
    "ham-true": "e",
    "fixed-terse-format": "T",
    "classify-stdin": "b",
    "version": "V",
    "help": "h",
}
_CONFLICTING_FLAGS = ("sn", "sS", "nN", "SN", "ps", "pn", "pS", "pN", "pb", "pT", "bI")
_HELP = """\
Usage: spamnb-bogofilter [FLAGS] < MESSAGE

Replaces bogofilter in Evolution, Claws Mail and KMail, using $SPAMNB_MODEL or the default model.
The exit status is 0 for spam, 1 for ham, 2 for unsure and 3 for an error.

  -s, --register-spam       Learn as spam, as a correction.
  -n, --register-ham        Learn as ham, as a correction.
  -S, --unregister-spam     Forget the message, if it was learned as spam.
  -N, --unregister-nonspam  Forget the message, if it was learned as ham.
  -p, --passthrough         Copy the message to standard output, with an X-Bogosity header.
  -e, --ham-true            Exit with 0 for any verdict.
  -T, --fixed-terse-format  Print S, H or U, and the probability of spam.
  -b, --classify-stdin      Read paths from standard input, one per line.
  -I, --input-file FILE     Read the message from FILE.
  --unicode=yes|no          Ignored; text is always decoded to Unicode.
  -V, --version             Print the version.
"""


class _Options(NamedTuple):
    """The short form of each flag that was given, and the argument of -I."""

    flags: set[str]
    input_path: str | None

    def has_any_flag(self, flags: str) -> bool:
        return not self.flags.isdisjoint(flags)

    def get_exit_status(self, verdict: "Verdict") -> int:
        return 0 if "e" in self.flags else _STATUS_BY_LABEL[verdict.label]


def _parse_arguments(arguments: list[str]) -> _Options:
    short_options = "".join(_SHORT_FLAGS.values()) + "I:"
    long_options = [*_SHORT_FLAGS, "input-file=", "unicode="]
    try:
        options, operands = getopt.gnu_getopt(arguments, short_options, long_options)
    except getopt.GetoptError as error:
        raise UsageError(f"{error}; spamnb-bogofilter -h lists the flags") from None
    if operands:
        raise UsageError(f"unexpected argument {operands[0]}; use -I to read a file")
    values: dict[str, str] = {}
    for option, value in options:
        if option == "--unicode":
            if value.lower() not in ("yes", "no"):
                raise UsageError(f"--unicode must be yes or no, not {value!r}")
            continue
        flag = "I" if option == "--input-file" else _SHORT_FLAGS.get(option[2:], option[1])
        if flag == "T" and flag in values:
            raise UsageError("option -TT not recognized; -T prints the probability too")
        values[flag] = value
    for first, second in map(tuple, _CONFLICTING_FLAGS):
        if first in values and second in values:
            raise UsageError(f"-{first} cannot be used with -{second}")
    return _Options(set(values), values.get("I"))


def _read_message(path: str | None) -> bytes:
    """Return the contents of the file at `path` or, for None, of standard input."""
    if path is None:
        return sys.stdin.buffer.read()
    with open(path, "rb") as file:
        return file.read()


def _read_paths() -> Iterator[str]:
    """Yield each non-empty line of standard input as soon as it arrives."""
    return filter(None, (os.fsdecode(line.rstrip(b"\r\n")) for line in sys.stdin.buffer))


def _open_filter() -> "SpamFilter":
    from ..model.spamfilter import SpamFilter
    from .options import get_default_model_path

    return SpamFilter(get_default_model_path())


def _classify_message(spam_filter: "SpamFilter", message: bytes) -> "Verdict":
    from ..delivery.verdicts import classify_messages

    (verdict,), warning = classify_messages(spam_filter, [message])
    if warning:
        print_warning(warning)
    return verdict


def _format_terse_verdict(verdict: "Verdict") -> bytes:
    return f"{verdict.label[0].upper()} {verdict.probability:g}\n".encode()


def _filter_message(options: _Options, message: bytes) -> tuple[bytes, int]:
    """Return `message` with an X-Bogosity header, and the exit status."""
    from ..mail.verdict_headers import add_verdict_headers

    verdict = _classify_message(_open_filter(), message)
    # KMail searches this header for "yes" and the word "spam". Only a spam verdict may match.
    header = (
        f"X-Bogosity: {verdict.label.title()}, tests=bogofilter, "
        f"spamicity={verdict.probability:.6f}, version={__version__}"
    )
    output = add_verdict_headers(message, [header], replaced_names=["X-Bogosity"])
    return output, options.get_exit_status(verdict)


def _classify_input(options: _Options) -> int:
    message = _read_message(options.input_path)
    verdict = _classify_message(_open_filter(), message)
    if "T" in options.flags:
        write_stdout(_format_terse_verdict(verdict))
    return options.get_exit_status(verdict)


def _classify_paths(options: _Options) -> int:
    """Classify each file that standard input names, and return the status of the last."""
    spam_filter, status, has_failed = _open_filter(), 0, False
    for path in _read_paths():
        try:
            verdict = _classify_message(spam_filter, _read_message(path))
        except Exception as error:
            print_warning(describe_error(error))
            verdict, has_failed = spam_filter.cutoffs.make_verdict(0.0), True
        # Claws Mail reads once after each path, so even a failure gets one line, in one write.
        if "T" in options.flags:
            write_stdout(os.fsencode(path) + b" " + _format_terse_verdict(verdict))
        status = options.get_exit_status(verdict)
    return _ERROR_STATUS if has_failed else status


def _update_model(options: _Options) -> None:
    """Learn or forget the input. Learning replaces any earlier label, so -Sn is the same as -n."""
    from ..labels.names import HAM, SPAM
    from ..sources.reader import read_sources

    sources = list(_read_paths()) if "b" in options.flags else [options.input_path or "-"]
    if not sources:
        return
    spam_filter, messages = _open_filter(), read_sources(*sources)
    if options.has_any_flag("sn"):
        spam_filter.learn(messages, SPAM if "s" in options.flags else HAM, correction=True)
        return
    label = SPAM if "S" in options.flags else HAM
    if learned := [message for message in messages if spam_filter.label_of(message) == label]:
        spam_filter.forget(learned)


def _run_command(arguments: list[str]) -> int:
    try:
        options = _parse_arguments(arguments)
    except UsageError:
        if not any(re.match(r"-[A-Za-z]*p|--pass", argument) for argument in arguments):
            raise
        # With -p the caller expects its message back, so the error is raised again as a failure
        # of the filter.
        message = _read_message(None)
        return filter_or_pass_through(
            message, lambda: _filter_message(_parse_arguments(arguments), message), _ERROR_STATUS
        )
    if options.has_any_flag("hV"):
        version = f"spamnb-bogofilter version {__version__}\n"
        write_stdout((_HELP if "h" in options.flags else version).encode())
        return 0
    if "p" in options.flags:
        message = _read_message(options.input_path)
        return filter_or_pass_through(
            message, lambda: _filter_message(options, message), _ERROR_STATUS
        )
    if options.has_any_flag("snSN"):
        _update_model(options)
        return 0
    return _classify_paths(options) if "b" in options.flags else _classify_input(options)


def main() -> int:
    """Run the program with `sys.argv`, and return its exit status."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        return _run_command(sys.argv[1:])
    except (Exception, KeyboardInterrupt) as error:
        print_warning(describe_error(error))
        return _ERROR_STATUS
