"""Whole commands, including start-up and writing the model."""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import peers

from .context import Context, Installation
from .inputs import quote_path
from .timing import Command, Measurement, Row

# One-message commands vary more, so they are run this many times as often.
_SINGLE_MESSAGE_RUN_FACTOR = 7
_SINGLE_MESSAGE_COMMANDS = {"filter": "<", "classify": "", "train": "--spam"}

_PYTHON = quote_path(sys.executable)
_PEER_SCRIPT = f"{_PYTHON} {quote_path(peers.__file__)}"
_PEER_TABLE_PROGRAM = (
    "import sys, pandas;"
    "from sklearn.feature_extraction.text import CountVectorizer;"
    "from sklearn.naive_bayes import MultinomialNB;"
    "table = pandas.read_csv(sys.argv[1], keep_default_na=False);"
    "MultinomialNB().fit(CountVectorizer().fit_transform(table.text), table.label)"
)


def _compare_with_bogofilter(
    context: Context, collection: str, description: str, is_maildir: bool = False
) -> Iterator[Row]:
    inputs = context.inputs
    title = f"{inputs.count_messages(collection):,} {description}"
    ham, spam = inputs.get_sources(collection, is_maildir)
    word_list = quote_path(inputs.directory / "bogofilter")
    bogofilter, read_option = f"bogofilter -C -d {word_list}", "-B" if is_maildir else "-M <"

    peer_training = f"{bogofilter} -n {read_option} {ham} && {bogofilter} -s {read_option} {spam}"
    yield context.time_commands(
        f"`train`, {title}",
        lambda spamnb: spamnb.create_training_command(f"--ham {ham} --spam {spam}"),
        context.select_peer(Command(peer_training, setup=f"rm -rf {word_list}; sync")),
    )
    # bogofilter's exit status is its last verdict: only 3 is an error.
    peer_scoring = "; ".join(
        f"{bogofilter} -T {read_option} {source}; [ $? -lt 3 ] || exit 1" for source in (ham, spam)
    )
    yield context.time_commands(
        f"`classify`, {title}",
        lambda spamnb: spamnb.create_command(f"classify {ham} {spam}", "run.db"),
        context.select_peer(Command(peer_scoring)),
    )


def measure_mboxes(context: Context) -> Iterator[Row]:
    yield from _compare_with_bogofilter(context, "large", "messages in mboxes")
    yield from _compare_with_bogofilter(context, "small", "messages in mboxes")

    def measure_size(path: Path) -> Measurement:
        megabytes = path.stat().st_size / 1e6
        return Measurement(megabytes, text=f"{megabytes:.1f} MB")

    word_list = context.inputs.directory / "bogofilter/wordlist.db"
    yield Row(
        f"Model file after those {context.inputs.count_messages('small'):,}",
        [measure_size(spamnb.directory / "run.db") for spamnb in context.installations],
        measure_size(word_list) if context.has_peers else None,
        ratio="",
    )


def measure_maildirs(context: Context) -> Iterator[Row]:
    yield from _compare_with_bogofilter(context, "large", "messages in Maildirs", is_maildir=True)


def measure_other_corpora(context: Context) -> Iterator[Row]:
    yield from _compare_with_bogofilter(context, "today", "recent messages, mostly HTML")
    yield from _compare_with_bogofilter(context, "html", "older HTML messages")
    yield from _compare_with_bogofilter(context, "ccert", "Chinese messages")
    yield from _compare_with_bogofilter(context, "enron", "Enron messages")


def measure_single_messages(context: Context) -> Iterator[Row]:
    """Compare with a Python that only imports NumPy and click. Non-ASCII HTML imports the most."""
    spam = context.inputs.spamassassin["spam"]
    messages = {
        "plain": next(m for m in spam if b"text/html" not in m and m.isascii()),
        "HTML": next(m for m in spam if b"text/html" in m and not m.isascii()),
    }
    path = context.inputs.directory / "one.eml"

    def create_command(name: str, model: str, spamnb: Installation) -> Command:
        forget = spamnb.create_command(f"forget {quote_path(path)}", model)
        arguments = f"{name} {_SINGLE_MESSAGE_COMMANDS[name]} {quote_path(path)}"
        return spamnb.create_command(arguments, model, forget.text if name == "train" else "")

    for collection in ("tenth", "large"):
        context.copy_trained_models(collection)
        model_size = context.inputs.count_messages(collection)
        for kind, name in product(messages, _SINGLE_MESSAGE_COMMANDS):
            path.write_bytes(b"Message-ID: <one@example.com>\n" + messages[kind])
            yield context.time_commands(
                f"`{name}`, one {kind} message, {model_size:,} learned",
                partial(create_command, name, f"{collection}.db"),
                Command(f"{_PYTHON} -c 'import numpy, click'"),
                _SINGLE_MESSAGE_RUN_FACTOR * context.run_count,
            )


def measure_large_table(context: Context) -> Iterator[Row]:
    row_count = context.inputs.row_count
    table = quote_path(context.inputs.get_table(row_count))
    yield context.time_commands(
        f"`train`, a CSV of {row_count:,} short rows",
        lambda spamnb: spamnb.create_training_command(table),
        context.select_peer(Command(f"{_PYTHON} -c '{_PEER_TABLE_PROGRAM}' {table}", "sync")),
    )


def measure_evaluation(context: Context) -> Iterator[Row]:
    def time_evaluation(title: str, source: str, options: str, peer_task: str) -> Row:
        return context.time_commands(
            title,
            lambda spamnb: Command(f"{spamnb.program} evaluate {source} {options}"),
            context.select_peer(Command(f"{_PEER_SCRIPT} {peer_task} {source}")),
        )

    def time_nbsvm_training(dataset: str, source: str) -> Row:
        return context.time_commands(
            f"`train --algorithm nbsvm`, {dataset}",
            lambda spamnb: spamnb.create_training_command(f"--algorithm nbsvm {source}"),
            context.select_peer(Command(f"{_PEER_SCRIPT} train-svm {source}")),
        )

    mlia, holdout = quote_path(context.inputs.corpora / "mlia/email"), "--holdout 10 --repeats 1000"
    yield time_evaluation(f"`evaluate {holdout}`, mlia", mlia, holdout, "holdouts")
    textbook = f"{holdout} --algorithm multinomial --tokenizer simple"
    yield time_evaluation(f"`evaluate {holdout}`, mlia, multinomial", mlia, textbook, "holdouts")
    for dataset in ("spamassassin", "enron1"):
        source = quote_path(context.inputs.corpora / "bench" / dataset)
        yield time_evaluation(f"`evaluate --folds 10`, {dataset}", source, "--folds 10", "folds")
        yield time_nbsvm_training(dataset, source)
