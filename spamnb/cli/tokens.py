"""`spamnb tokens`: the strongest tokens of each class, with their probabilities."""

import click

from ..model.spamfilter import SpamFilter
from . import options
from .output import MAX_TOKEN_WIDTH, print_json, print_line, print_table, truncate_text


@click.command("tokens")
@options.model
@click.option("--label", metavar="L", help="Show only this class.")
@click.option(
    "--top", type=click.IntRange(1), default=20, metavar="N", help="Show N tokens per class."
)
@options.as_json
def run_tokens(model: str, label: str | None, top: int, as_json: bool) -> None:
    """List the tokens that best distinguish each class.

    Each has its count in the class, and the model's estimate of P(token | class). A complement
    model estimates P(token | any other class) instead.
    """
    tokens_by_class = SpamFilter(model).get_strongest_tokens(top, label)
    if as_json:
        print_json({name: [t._asdict() for t in ts] for name, ts in tokens_by_class.items()})
        return
    for index, (name, tokens) in enumerate(tokens_by_class.items()):
        if index:
            print_line()
        print_line(str(name))
        rows = [
            [truncate_text(token, MAX_TOKEN_WIDTH), f"{count:,}", f"{probability:#.4g}"]
            for token, count, probability in tokens
        ]
        if rows:
            print_table([["token", "count", "probability"], *rows], "  ", is_numeric=True)
        else:
            print_line("  no repeated token distinguishes this class")
