"""The commands that edit the sender lists: `allow` and `block`."""

from collections.abc import Callable
from typing import Any

import click

from ..model.spamfilter import SpamFilter
from . import options
from .output import print_json, print_line, print_notice

_add_list_options = options.combine_decorators(
    click.argument("entries", metavar="[ADDRESS|@DOMAIN]...", nargs=-1),
    click.option("--remove", is_flag=True, help="Remove the entries."),
    click.option("--list", "is_listing", is_flag=True, help="Print the list, as with no entry."),
    options.model,
    options.base,
    options.as_json,
)


@click.command("allow")
@_add_list_options
def run_allow(model: str, base: str | None, **arguments: Any) -> None:
    """Never junk the mail of these senders, unless it fails DMARC.

    A domain includes its subdomains. With no entry, it prints the list.
    """
    _edit_list("allow", SpamFilter(model, base=base, warn=print_notice).allow, **arguments)


@click.command("block")
@_add_list_options
def run_block(model: str, base: str | None, **arguments: Any) -> None:
    """Classify all mail of these senders as spam.

    A domain includes its subdomains. With no entry, it prints the list.
    """
    _edit_list("block", SpamFilter(model, base=base, warn=print_notice).block, **arguments)


def _edit_list(
    name: str,
    edit: Callable[..., list[str]],
    entries: tuple[str, ...],
    remove: bool,
    is_listing: bool,
    as_json: bool,
) -> None:
    if remove and not entries:
        raise click.UsageError("--remove needs an ADDRESS or @DOMAIN")
    listed = edit(*entries, remove=remove)
    if as_json:
        print_json({name: listed})
    elif is_listing or not entries:
        for entry in listed:
            print_line(entry)
    else:
        print_line(
            f"the {name} list has {len(listed):,} {'entry' if len(listed) == 1 else 'entries'}"
        )
