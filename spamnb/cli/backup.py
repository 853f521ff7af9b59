"""The commands that copy a whole model: `backup` and `restore`."""

import click

from ..model.spamfilter import SpamFilter
from ..sources.paths import STANDARD_INPUT
from . import options


def _refuse_standard_stream(context: click.Context, parameter: click.Parameter, file: str) -> str:
    if file == STANDARD_INPUT:
        raise click.UsageError("FILE cannot be -; for a pipe, use `export` and `import`")
    return file


@click.command("backup")
@click.argument("file", callback=_refuse_standard_stream)
@options.model
def run_backup(file: str, model: str) -> None:
    """Write a verified, private copy of the model to FILE.

    FILE is replaced only once the copy is complete, and only if it is empty or a model.
    """
    SpamFilter(model).backup(file)


@click.command("restore")
@click.argument("file", callback=_refuse_standard_stream)
@options.model
@options.base
def run_restore(file: str, model: str, base: str | None) -> None:
    """Replace the model with FILE, a backup or an export.

    FILE is verified first. The model keeps its owner and mode, and may be in use.
    """
    SpamFilter(model, base=base).restore(file)
