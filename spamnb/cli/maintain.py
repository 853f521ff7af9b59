"""The commands that check and shrink a model: `info`, `audit` and `prune`."""

import time
from typing import Any

import click

from ..errors import ModelError
from ..formatting import format_counts, format_settings
from ..model.senders.description import SenderDescription
from ..model.spamfilter import SpamFilter
from ..parallel.workers import open_process_pool
from ..tables.schema import TableSchema
from . import options
from .output import (
    MAX_TOKEN_WIDTH,
    format_authserv_id_advice,
    print_json,
    print_line,
    print_notice,
    print_outcomes,
    print_table,
    truncate_text,
)
from .sources import (
    LabelledCommand,
    SourceArguments,
    add_labelled_source_options,
)

_OUTDATED_NOTICE = (
    "{:,} messages have features of an older version; train on them again to update them"
)


def _format_time(timestamp: float | None) -> str:
    return time.strftime("%Y-%m-%d %H:%M %z", time.localtime(timestamp)) if timestamp else "never"


def _format_table_schema(stored: dict[str, Any] | None) -> list[list[str]]:
    return [["tables", TableSchema.deserialize(stored).describe()]] if stored else []


def _format_senders(senders: SenderDescription | None) -> list[list[str]]:
    if not senders:
        return []
    counts = {"sent": senders["sent"], "allowed": senders["allow"], "blocked": senders["block"]}
    advice = senders["suggested_authserv_id"] and format_authserv_id_advice(
        senders["suggested_authserv_id"]
    )
    return [
        ["senders", format_counts(counts)],
        ["authserv-id", senders["authserv_id"] or (f"none; {advice}" if advice else "none")],
    ]


@click.command("info")
@options.model
@click.option(
    "--top", type=click.IntRange(0), default=10, metavar="N", help="Show N tokens per class."
)
@options.as_json
def run_info(model: str, top: int, as_json: bool) -> None:
    """Describe the model, and check its integrity."""
    info = SpamFilter(model).info(top)
    if as_json:
        print_json(info)
    else:
        print_table(
            [
                ["path", str(info["path"])],
                ["size", f"{info['bytes'] / 1e6:,.1f} MB, format {info['format']}"],
                ["settings", format_settings(info["settings"])],
                *([["base", info["base"] or "in memory"]] if info["base"] is not None else []),
                *_format_table_schema(info["table_schema"]),
                ["messages", format_counts(info["messages"])],
                ["last learned", _format_time(info["last_learned"])],
                *(
                    [["outdated", _OUTDATED_NOTICE.format(info["outdated"])]]
                    if info["outdated"]
                    else []
                ),
                ["tokens", f"{info['tokens']:,}"],
                *_format_senders(info["senders"]),
                ["integrity", info["integrity"]],
            ]
        )
        for label, strongest in info["strongest"].items():
            if strongest:
                print_line()
                print_line(f"strongest for {label}")
                print_table(
                    [
                        [truncate_text(t["token"], MAX_TOKEN_WIDTH), format_counts(t["counts"])]
                        for t in strongest
                    ],
                    "  ",
                )
    if info["integrity"] != "ok":
        raise ModelError(f"{model}: the model is corrupt; `export` and `import` may rebuild it")


@click.command("audit", cls=LabelledCommand)
@add_labelled_source_options
@options.model
@options.base
@click.option("--top", type=click.IntRange(1), default=50, metavar="N", help="List at most N.")
@options.jobs
@options.as_json
def run_audit(
    source_arguments: SourceArguments,
    model: str,
    base: str | None,
    top: int,
    jobs: int | None,
    as_json: bool,
) -> None:
    """List the messages that are most probably mislabelled.

    Each message is scored by a model of all the others. It audits the model's messages or, given
    sources, those alone, without touching any model.
    """
    spam_filter = SpamFilter(None if source_arguments else model, base=base, warn=print_notice)
    if source_arguments:
        with open_process_pool(jobs) as executor:
            spam_filter.train(
                source_arguments.open(model, *spam_filter.get_directory_policy()), executor=executor
            )
    suspects = spam_filter.audit()
    if as_json:
        for suspect in suspects[:top]:
            print_json(suspect._asdict())
    else:
        print_table(
            [
                [f"{s.probability:.4f}", f"{s.label}, but looks like {s.suggested}", s.source]
                for s in suspects[:top]
            ]
        )
    print_notice(
        f"{len(suspects):,} of {sum(spam_filter.messages.values()):,} messages look mislabelled"
    )


@click.command("prune")
@options.model
@options.base
@click.option(
    "--older-than", type=options.AGE, help="Forget what training last saw this long ago, e.g. 365d."
)
@click.option("--max-size", type=options.SIZE, help="Forget the oldest until it fits, e.g. 20MB.")
@options.as_json
def run_prune(
    model: str, base: str | None, older_than: float | None, max_size: float | None, as_json: bool
) -> None:
    """Shrink the model by forgetting its oldest messages.

    It refuses if too few of a class would be left for the filter to work.
    """
    if older_than is None and max_size is None:
        raise click.UsageError("give --older-than or --max-size")
    spam_filter = SpamFilter(model, base=base)
    outcomes = spam_filter.prune(older_than, None if max_size is None else int(max_size))
    print_outcomes(outcomes, spam_filter.messages, as_json)
