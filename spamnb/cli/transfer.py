"""The commands that copy messages between models: `merge`, `export` and `import`."""

import io
import sys

import click

from ..fileio import open_atomic
from ..model.spamfilter import SpamFilter
from ..sources.paths import open_source
from ..storage.export import EXPORT_PREFIX
from . import options
from .output import print_outcomes


@click.command("merge")
@click.argument("others", metavar="OTHER_MODEL...", nargs=-1, required=True)
@options.model
@options.base
@options.as_json
def run_merge(others: tuple[str, ...], model: str, base: str | None, as_json: bool) -> None:
    """Add other models' messages to the model.

    A message that both know counts once, under the label of higher rank, or else the newer.
    """
    spam_filter = SpamFilter(model, base=base)
    print_outcomes(spam_filter.merge(*others), spam_filter.messages, as_json)


@click.command("export")
@click.argument("file", default="-")
@options.model
def run_export(file: str, model: str) -> None:
    """Write the model as text, to FILE or standard output.

    FILE is replaced only once the export is complete, and only if it is empty or an export.
    """
    spam_filter = SpamFilter(model)
    spam_filter.read_settings()
    if file == "-":
        spam_filter.export(sys.stdout)
        return
    with open_atomic(file, allowed_prefixes=(EXPORT_PREFIX,)) as stream:
        text = io.TextIOWrapper(stream, "ascii")
        spam_filter.export(text)
        text.detach()


@click.command("import")
@click.argument("file", default="-")
@options.model
@options.base
@options.as_json
def run_import(file: str, model: str, base: str | None, as_json: bool) -> None:
    """Add an export, from FILE or standard input, to the model."""
    spam_filter = SpamFilter(model, base=base)
    with open_source(file) as stream:
        print_outcomes(spam_filter.import_(stream), spam_filter.messages, as_json)
