"""The commands that print verdicts: `classify` and `explain`."""

from typing import TYPE_CHECKING, Any

import click

from ..formatting import format_counts
from ..model.spamfilter import SpamFilter
from ..model.verdict import CONTENT, Verdict
from ..parallel.workers import open_process_pool
from . import options
from .output import (
    MAX_TOKEN_WIDTH,
    compute_display_width,
    print_json,
    print_line,
    print_table,
    truncate_text,
)
from .sources import SourceArguments, add_source_options

if TYPE_CHECKING:
    from ..model.explanation import Clue, Explanation

# The widths of `explain`, in terminal columns.
_LINE_WIDTH, _MAX_LABEL_WIDTH = 120, 28


def _serialize_verdict(verdict: Verdict, top_count: int | None = None) -> dict[str, Any]:
    """Return the JSON object of `verdict`, with its `top_count` most probable classes."""
    names = "source", "label", "probability", "score", "reason"
    fields = {name: getattr(verdict, name) for name in names}
    if verdict.probabilities:
        fields["probabilities"] = verdict.probabilities
    if top_count:
        fields["top"] = [entry._asdict() for entry in verdict.get_top_classes(top_count)]
    return fields


def _format_verdict(verdict: Verdict, top_count: int | None = None) -> str:
    """Return the line of text for `verdict`, with its `top_count` most probable classes."""
    line = f"{verdict.label!s:6}  {verdict.probability:.4f}  {verdict.source}"
    if not top_count:
        return line
    entries = (f"{label} {value:.4f}" for label, value in verdict.get_top_classes(top_count))
    return f"{line}  ({', '.join(entries)})"


@click.command("classify")
@add_source_options
@options.model
@options.base
@click.option(
    "--output", metavar="FILE", help="Write the table with `predicted` and `probability` added."
)
@click.option(
    "--top", type=click.IntRange(1), metavar="K", help="Also give the K most probable classes."
)
@click.option(
    "--min-probability",
    type=float,
    metavar="P",
    help="Unsure if the most probable class has a lower probability.",
)
@options.cutoffs
@options.jobs
@options.as_json
def run_classify(
    source_arguments: SourceArguments,
    model: str,
    base: str | None,
    output: str | None,
    top: int | None,
    min_probability: float | None,
    spam_cutoff: float | None,
    ham_cutoff: float | None,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Classify messages as spam, ham or unsure.

    Prints a line for each message: the verdict, the probability of spam, and where the message
    is. A SOURCE is a message, a directory, a Maildir, an mbox, an archive or a table; - is standard
    input. With other classes than spam and ham, the probability is that of the most probable one.
    """
    if output and (len(source_arguments.paths) > 1 or as_json):
        raise click.UsageError("--output takes one table, and no --json")
    spam_filter = SpamFilter(
        model,
        spam_cutoff=spam_cutoff,
        ham_cutoff=ham_cutoff,
        min_probability=min_probability,
        base=base,
    )
    sources = source_arguments.open(model, for_classification=True, prints_lines=not output)
    spam_filter.configure_sources(sources)
    with open_process_pool(jobs) as executor:
        verdicts = spam_filter.classify_many(sources, executor)
        if output:
            from ..sources.predictions import write_predictions

            write_predictions(
                source_arguments.paths[0],
                output,
                verdicts,
                sources.options,
                protected_paths=[model],
                top_count=min(top, len(spam_filter.messages)) if top else 0,
            )
            return
        for verdict in verdicts:
            if as_json:
                print_json(_serialize_verdict(verdict, top))
            else:
                print_line(_format_verdict(verdict, top))


@click.command("explain")
@add_source_options
@options.model
@options.base
@click.option("--top", type=click.IntRange(1), default=15, metavar="N", help="Show N tokens.")
@options.cutoffs
@options.as_json
def run_explain(
    source_arguments: SourceArguments,
    model: str,
    base: str | None,
    top: int,
    spam_cutoff: float | None,
    ham_cutoff: float | None,
    as_json: bool,
) -> None:
    """Show the tokens that decided each verdict.

    Each has what it adds to the score, its share of all the evidence, the class that it favours,
    and its counts. Lines are cut to fit 120 columns; --json cuts nothing.
    """
    spam_filter = SpamFilter(model, spam_cutoff=spam_cutoff, ham_cutoff=ham_cutoff, base=base)
    sources = source_arguments.open(model, prints_lines=True)
    spam_filter.configure_sources(sources)
    for message in sources:
        verdict, clues = explanation = spam_filter.explain(message, top)
        if as_json:
            details = {"clues": [clue._asdict() for clue in clues], "rest": explanation.rest}
            print_json(_serialize_verdict(verdict) | details | {"rule_weight": verdict.rule_weight})
        else:
            _print_explanation(explanation)


def _print_explanation(explanation: "Explanation") -> None:
    """Print the verdict, a row for each clue, and then the other terms of the score."""
    verdict, clues = explanation
    verdict = verdict._replace(label=truncate_text(str(verdict.label), _LINE_WIDTH // 2))
    source_width = _LINE_WIDTH - compute_display_width(_format_verdict(verdict._replace(source="")))
    source = truncate_text(verdict.source, source_width, keep_end=True)
    print_line(_format_verdict(verdict._replace(source=source)))
    if not clues:
        print_line("  no token of this message has been learned")

    rows = list(map(_format_clue, clues))
    # The counts come last, and get the width that the other columns and their gaps leave.
    columns = list(zip(*rows, strict=True))[:-1]
    used_width = sum(2 + max(map(compute_display_width, column)) for column in columns) + 2
    for row in rows:
        row[-1] = truncate_text(row[-1], _LINE_WIDTH - used_width)
    print_table(rows, indent="  ")

    terms = [(explanation.rest - verdict.rule_weight, "from the prior and any other tokens")]
    if verdict.reason != CONTENT:
        terms.append((verdict.rule_weight, f"from the sender rule {verdict.reason}"))
    terms.append((verdict.score, f"in all, as log-odds; reason: {verdict.reason}"))
    token_padding = " " * max((compute_display_width(row[0]) for row in rows), default=0)
    print_table([[token_padding, _format_weight(w), text] for w, text in terms], indent="  ")


def _format_clue(clue: "Clue") -> list[str]:
    counts = clue.counts
    if len(counts) > 2:
        # The line may be cut, so the class that the token favours leads, then the highest counts.
        labels = sorted(counts, key=lambda label: (label != clue.leans, -clue.counts[label]))
        counts = {label: counts[label] for label in labels if counts[label]}
    return [
        truncate_text(clue.token, MAX_TOKEN_WIDTH),
        _format_weight(clue.weight),
        f"{clue.share:6.1%}",
        truncate_text(str(clue.leans), _MAX_LABEL_WIDTH),
        format_counts(counts),
    ]


def _format_weight(weight: float) -> str:
    """Without smoothing, a weight can be 1e300, which needs an exponent."""
    return f"{weight:+7.2f}" if abs(weight) < 1e6 else f"{weight:+7.0e}"
