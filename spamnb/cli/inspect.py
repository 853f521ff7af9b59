"""The `inspect` command."""

import sys

import click

from ..classifiers.registry import ALGORITHMS
from ..model.encoder import DocumentEncoder, InputProfile, complete_settings, to_message
from ..model.settings import Choices, Settings
from ..sources.batch import SourcedMessage
from . import options
from .output import escape_control_characters, print_json, print_line
from .sources import SourceArguments, add_source_options


@click.command("inspect")
@add_source_options
@click.option(
    "--algorithm",
    type=click.Choice([name for name, algorithm in ALGORITHMS.items() if algorithm.takes_text]),
    help="Show the labels and tokens that this algorithm sees.",
)
@options.tokenizer
@options.as_json
def run_inspect(
    source_arguments: SourceArguments, algorithm: str | None, tokenizer: str | None, as_json: bool
) -> None:
    """Show what is read from a source, and its tokens. It needs no model."""
    textbook = "multinomial" if tokenizer == "simple" else None
    settings = Settings.from_choices(Choices(algorithm or textbook, tokenizer=tokenizer))
    directory_classes = algorithm is not None and not settings.traits.is_calibrated
    for batch in source_arguments.open(
        directory_classes=directory_classes, prints_lines=True
    ).read_batches(labelled_only=False):
        profile = InputProfile.estimate(batch)
        completed = complete_settings(settings, profile, None)
        encoder = DocumentEncoder.for_training(completed, InputProfile(), profile)
        for sourced in batch:
            _print_message(sourced, encoder, as_json)


def _print_message(sourced: SourcedMessage, encoder: DocumentEncoder, as_json: bool) -> None:
    document = sourced.data
    messages = encoder.parse_documents([document])
    (tokens,) = encoder.tokenize([document], messages).to_lists()
    message = to_message(document, messages[0])
    text = "\n".join(filter(None, (" ".join(line.split()) for line in message.text.split("\n"))))
    fields = {"source": sourced.source, "label": sourced.label, "subject": message.subject}
    if as_json:
        print_json(fields | {"text": text, "tokens": tokens})
        return
    for name, value in fields.items():
        print_line(f"{name + ':':9}{value or '-'}")
    sys.stdout.write(
        "text:    " + escape_control_characters(text, "\n").replace("\n", "\n         ") + "\n"
    )
    print_line("tokens:  " + " | ".join(dict.fromkeys(tokens)))
    print_line()
