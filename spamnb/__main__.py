"""The entry point of the `spamnb` program."""

import gc
import os
import sys
from contextlib import suppress

# The exit status that tells a delivery agent to retry later.
_EX_TEMPFAIL = 75


def _run_filter() -> int:
    """Run `spamnb filter`, which outputs the message even if an import or an option fails."""
    from .delivery.pipe import filter_or_pass_through

    message = sys.stdin.buffer.read()

    def import_and_filter() -> tuple[bytes, int]:
        from .cli.filter import filter_message

        return filter_message(message, sys.argv[2:]), 0

    return filter_or_pass_through(message, import_and_filter, _EX_TEMPFAIL)


def main() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    # No command benefits from BLAS threads, and idle ones busy-wait on cores that workers need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing and tokenizing allocate many objects but no cycles, so collect less often.
    gc.set_threshold(200_000)
    if sys.argv[1:2] == ["filter"] and not {"--help", "-h"} & set(sys.argv):
        try:
            status = _run_filter()
        except (KeyboardInterrupt, OSError):
            status = _EX_TEMPFAIL
    else:
        from .cli.main import run_cli

        status = run_cli(sys.argv[1:])
    # These commands have closed their files, so the interpreter's slow finalization is skipped.
    if sys.argv[1:2] in (["filter"], ["classify"], ["train"], ["evaluate"]):
        with suppress(OSError, AttributeError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(status)
    sys.exit(status)


if __name__ == "__main__":
    main()
