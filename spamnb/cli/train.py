"""The commands that add messages to a model and remove them: `train` and `forget`."""

import sys
from dataclasses import replace

import click

from ..model.settings import Choices
from ..model.spamfilter import SpamFilter
from ..parallel.workers import open_process_pool
from ..sources.folders import get_label_for_move
from . import options
from .output import format_authserv_id_advice, print_line, print_notice, print_outcomes
from .sources import (
    LabelledCommand,
    SourceArguments,
    add_labelled_source_options,
    add_source_options,
)


@click.command("train", cls=LabelledCommand)
@add_labelled_source_options
@click.option("--sent", metavar="PATH", multiple=True, help="Mail that you sent; repeatable.")
@click.option(
    "--authserv-id",
    metavar="NAME",
    help="Trust the Authentication-Results of this mail server from now on.",
)
@click.option(
    "--moved-to",
    metavar="FOLDER",
    help="Learn a message on standard input from the IMAP folder that it was moved to.",
)
@options.model
@options.base
@options.add_settings
@options.jobs
@options.as_json
def run_train(
    source_arguments: SourceArguments,
    authserv_id: str | None,
    moved_to: str | None,
    model: str,
    base: str | None,
    choices: Choices,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Learn labelled messages, adding to the model.

    A SOURCE is a directory with spam/ and ham/ inside, a Maildir, an mbox, an archive, a table with
    a label column, or an IMAP account; - is standard input. Learning a message again changes
    nothing, and learning it under the other label moves it. A message that is given by itself is
    a correction, which training on folders does not undo. Sent mail is not learned, but replies
    to it and mail from its recipients are never spam. A run is one transaction.
    """
    choices = choices._replace(task=source_arguments.options.task)
    spam_filter = SpamFilter(model, **choices.get_specified(), base=base, warn=print_notice)
    if moved_to is not None:
        if (
            source_arguments.paths != ("-",)
            or source_arguments.options.spam
            or source_arguments.options.ham
            or source_arguments.options.sent
            or authserv_id is not None
        ):
            raise click.UsageError("--moved-to takes one message on standard input: give - alone")
        message = sys.stdin.buffer.read()
        if not (label := get_label_for_move(moved_to)):
            # Dovecot logs all standard error as a failure.
            print_line(f"a move to {moved_to} changes no label")
            return
        outcomes = spam_filter.learn(message, label)
    elif authserv_id is not None and not source_arguments:
        outcomes = spam_filter.train(authserv_id=authserv_id)
    else:
        directory_classes, detect_topics = spam_filter.get_directory_policy()
        source_arguments = replace(
            source_arguments,
            options=replace(source_arguments.options, exclude=spam_filter.list_model_paths()),
        )
        with open_process_pool(jobs) as executor:
            sources = source_arguments.open(model, directory_classes, detect_topics)
            outcomes = spam_filter.train(sources, authserv_id=authserv_id, executor=executor)
    sizes = spam_filter.messages
    if authserv_id is not None and not (outcomes or as_json):
        print_line(f"the model trusts the Authentication-Results of {authserv_id or 'no server'}")
    else:
        print_outcomes(outcomes, sizes, as_json)
    # A hook that trains on one message may log standard error as a failure.
    is_bulk_run = outcomes.total() > 1 and not spam_filter.has_base
    if is_bulk_run and (suggested_id := spam_filter.senders.suggest_authserv_id()):
        print_notice(format_authserv_id_advice(suggested_id))
    for label in [label for label, size in sizes.items() if not (size or spam_filter.has_base)]:
        print_notice(f"there is no {label} yet, so every verdict is unsure until some is learned")


@click.command("forget")
@add_source_options
@options.model
@options.base
@options.jobs
@options.as_json
def run_forget(
    source_arguments: SourceArguments, model: str, base: str | None, jobs: int | None, as_json: bool
) -> None:
    """Remove messages, as if they had never been learned."""
    spam_filter = SpamFilter(model, base=base)
    with open_process_pool(jobs) as executor:
        outcomes = spam_filter.forget(source_arguments.open(model), executor)
    print_outcomes(outcomes, spam_filter.messages, as_json)
