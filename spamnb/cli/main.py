"""The command group, and the conversion of exceptions to a message and an exit status."""

import io
import os
import sys
from importlib import import_module

import click

from .. import __version__
from ..errors import SpamnbError, UsageError
from ..kernels import has_compiled_kernels
from .output import print_line, print_notice

# The module of each command, in the order of `--help`. Its function is named `run_<command>`.
COMMANDS = {
    "evaluate": "evaluate",
    "train": "train",
    "classify": "classify",
    "explain": "classify",
    "tokens": "tokens",
    "inspect": "inspect",
    "forget": "train",
    **dict.fromkeys(("allow", "block"), "senders"),
    **dict.fromkeys(("info", "audit", "prune"), "maintain"),
    **dict.fromkeys(("merge", "export", "import"), "transfer"),
    **dict.fromkeys(("backup", "restore"), "backup"),
    "filter": "filter",
    "serve": "serve",
    "sweep": "sweep",
}
_INTERRUPTED_STATUS = 130


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f".{COMMANDS[cmd_name]}", __package__)
        command: click.Command = getattr(module, f"run_{cmd_name}")
        return command


def _print_version(context: click.Context, option: click.Parameter, is_given: bool) -> None:
    if is_given:
        form = "compiled kernels" if has_compiled_kernels() else "uncompiled kernels, pure Python"
        print_line(f"spamnb, version {__version__} ({form})")
        context.exit()


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_version,
    help="Show the version, and whether the kernels are compiled.",
)
def spamnb() -> None:
    """A naive Bayes spam filter and text classifier.

    \b
    spamnb evaluate mail/       measure it on mail/spam and mail/ham
    spamnb train mail/          learn them
    spamnb classify new/        classify other messages
    """


def run_cli(arguments: list[str]) -> int:
    """Run the command line `arguments`, and return the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", write_through=False)
    try:
        status = spamnb.main(arguments, "spamnb", standalone_mode=False)
        sys.stdout.flush()
        return status or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        print_notice(error.format_message())
        return error.exit_code
    except SpamnbError as error:
        print_notice(str(error))
        return 2 if isinstance(error, UsageError) else 1
    except (click.Abort, KeyboardInterrupt):
        return _INTERRUPTED_STATUS
    except MemoryError:
        print_notice("out of memory")
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            print_notice(f"{error.filename or 'cannot write'}: {error.strerror or error}")
        # Python would try to flush the output again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 1
