"""How time and memory grow with the input. Without a baseline, each of these rows is run once."""

from collections.abc import Callable, Iterator
from functools import partial

from .context import Context, Installation
from .inputs import Inputs, quote_path
from .timing import Command, Row, time_command

_CLASS_COUNT = 1000
_HUGE_MBOX_COPY_COUNT = 7


def _list_commands(inputs: Inputs, collection: str, spamnb: Installation) -> dict[str, Command]:
    """Return each command that reads all the mail or the whole model. Run them in this order."""
    ham, spam = inputs.get_sources(collection)
    labelled_sources = inputs.get_label_options(collection)
    model, export = f"growth-{collection}.db", spamnb.get_path(f"growth-{collection}.jsonl")
    imported, reduced, merged, pruned = (
        f"growth-{collection}-{name}.db" for name in ("imported", "reduced", "merged", "pruned")
    )

    def create_command_on_copy(arguments: str, original: str, copy: str) -> Command:
        setup = f"cp {spamnb.get_path(original)} {spamnb.get_path(copy)}; sync"
        return spamnb.create_command(arguments, copy, setup)

    half_size = f"$(($(wc -c < {spamnb.get_path(merged)}) / 2000))kB"
    return {
        "train": spamnb.create_training_command(labelled_sources, model),
        "classify": spamnb.create_command(f"classify {ham} {spam}", model, "sync"),
        "evaluate": Command(f"{spamnb.program} evaluate {labelled_sources} --seed 0", "sync"),
        "audit": spamnb.create_command("audit", model, "sync"),
        "info": spamnb.create_command("info", model, "sync"),
        "export": spamnb.create_command(f"export {export}", model, f"rm -f {export}; sync"),
        "import": spamnb.create_command(
            f"import {export}", imported, f"rm -f {spamnb.get_path(imported)}; sync"
        ),
        "forget": create_command_on_copy(f"forget {spam}", imported, reduced),
        "merge": create_command_on_copy(f"merge {spamnb.get_path(model)}", reduced, merged),
        "prune": create_command_on_copy(f"prune --max-size {half_size}", merged, pruned),
    }


def measure_mail_growth(context: Context) -> Iterator[Row]:
    """Time each command on the large collection. The peer is this spamnb on a tenth as much."""
    inputs = context.inputs

    def create_command(name: str, spamnb: Installation) -> Command:
        return _list_commands(inputs, "large", spamnb)[name]

    sizes = (
        f"{inputs.count_messages('large'):,} messages against {inputs.count_messages('small'):,}"
    )
    for name, peer in _list_commands(inputs, "small", context.installations[0]).items():
        title = f"`{name}`, {sizes}"
        yield context.time_commands(
            title, partial(create_command, name), peer, context.long_run_count
        )


def _measure_table_growth(context: Context) -> Iterator[Row]:
    large_count, small_count = context.inputs.row_count, context.inputs.row_count // 10
    large, small = (quote_path(context.inputs.get_table(n)) for n in (large_count, small_count))
    # The same model classifies both tables, so that only the input grows.
    for spamnb in context.installations:
        spamnb.create_training_command(small, "table.db").measure()
    factories: dict[str, Callable[[str, Installation], Command]] = {
        "train": lambda table, spamnb: spamnb.create_training_command(table),
        "classify": lambda table, spamnb: spamnb.create_command(f"classify {table}", "table.db"),
        "evaluate": lambda table, spamnb: Command(f"{spamnb.program} evaluate --seed 0 {table}"),
    }
    for name, create_command in factories.items():
        yield context.time_commands(
            f"`{name}`, {large_count:,} rows against {small_count:,}",
            partial(create_command, large),
            create_command(small, context.installations[0]),
            context.long_run_count,
        )


def measure_peak_memory(context: Context) -> Iterator[Row]:
    """Time the commands that need the most memory."""
    inputs = context.inputs

    def time_training(title: str, arguments: str) -> Row:
        return context.time_commands(
            title,
            lambda spamnb: spamnb.create_training_command(arguments),
            run_count=context.long_run_count,
        )

    title = f"`train --algorithm nbsvm`, {inputs.count_messages('large'):,} messages"
    yield time_training(title, f"--algorithm nbsvm {inputs.get_label_options('large')}")
    yield from _measure_table_growth(context)
    row_count = max(6 * inputs.row_count // 100, 2 * _CLASS_COUNT)
    table = quote_path(inputs.get_table(row_count, _CLASS_COUNT))
    for algorithm in ("multinomial", "default"):
        title = f"`train`, {algorithm}, {row_count:,} rows of {_CLASS_COUNT:,} classes"
        yield time_training(title, f"--algorithm {algorithm} {table}")


def measure_huge_mbox(context: Context) -> Iterator[Row]:
    context.copy_trained_models("large")
    path = context.inputs.directory / "huge.mbox"
    sources = " ".join(context.inputs.get_sources("large") * _HUGE_MBOX_COPY_COUNT)
    try:
        time_command(f"cat {sources} > {quote_path(path)}")
        yield context.time_commands(
            f"`classify`, a {path.stat().st_size / 1e9:.1f} GB mbox",
            lambda spamnb: spamnb.create_command(f"classify {quote_path(path)}", "large.db"),
            run_count=context.long_run_count,
        )
    finally:
        path.unlink(missing_ok=True)
