"""The `evaluate` command."""

import os
from dataclasses import replace
from functools import partial
from typing import Unpack

import click

from ..classifiers.registry import ALGORITHMS
from ..evaluation import summary
from ..evaluation.evaluator import DatasetLoader
from ..evaluation.experiment import Evaluation, Experiment, ExperimentOptions
from ..fileio import check_output_path
from ..formatting import MAX_LISTED_CLASSES, format_settings
from ..model.settings import TOKENIZERS
from ..parallel.workers import open_process_pool
from . import options
from .output import print_json, print_line, print_notice, print_table, track_progress
from .sources import LabelledCommand, ReportingSources, SourceArguments, add_labelled_source_options


def _print_titled_table(table: summary.TextTable) -> None:
    print_line()
    if table.title:
        print_line(f"  {table.title}")
    print_table(table.rows, "    " if table.title else "  ", table.is_numeric)


def _print_evaluation(evaluation: Evaluation) -> None:
    compared = [evaluation, *evaluation.compared]
    print_line(summary.describe_experiment(evaluation))
    for results in compared:
        print_line()
        print_line(format_settings(results.settings._asdict()))
        print_table(summary.list_headline_metrics(results), "  ")
        for table in (*summary.build_class_tables(results), *summary.build_mistake_tables(results)):
            _print_titled_table(table)
    # By now the headline metrics may have scrolled off the screen.
    if evaluation.compared or len(evaluation.messages) > MAX_LISTED_CLASSES:
        _print_titled_table(summary.build_comparison_table(compared))


_repeatable_option = partial(click.option, multiple=True)


@click.command("evaluate", cls=LabelledCommand)
@add_labelled_source_options
@_repeatable_option(
    "--algorithm", type=click.Choice(list(ALGORITHMS)), help="Repeat it to compare several."
)
@_repeatable_option(
    "--features", type=click.Choice(["set", "bag"]), help="As for train; repeatable."
)
@_repeatable_option("--tokenizer", type=click.Choice(TOKENIZERS), help="As for train; repeatable.")
@_repeatable_option(
    "--alpha", type=float, metavar="A", help="Smoothing of the token counts; repeatable."
)
@_repeatable_option(
    "--prior-alpha", type=float, metavar="A", help="Smoothing of the prior; repeatable."
)
@click.option("--holdout", type=float, metavar="COUNT|FRACTION", help="Test on a random part.")
@click.option("--folds", type=int, metavar="K", help="Stratified cross-validation.  [default: 5]")
@click.option("--repeats", default=1, metavar="N", help="Repeat the hold-out or the folds.")
@click.option("--online", is_flag=True, help="In date order, classify each message, then learn it.")
@click.option("--test", metavar="PATH", multiple=True, help="Test on this source; repeatable.")
@click.option("--group-column", metavar="NAME", help="Keep rows with one value on one side.")
@click.option("--date-column", metavar="NAME", help="Train only on rows before the tested ones.")
@click.option("--seed", type=click.IntRange(0), metavar="S", help="Makes the splits repeatable.")
@options.cutoffs
@click.option(
    "--ham-lost",
    type=float,
    metavar="RATE",
    multiple=True,
    help="Find the cut-off with this false positive rate, as well as for 0.001 and 0.01.",
)
@click.option(
    "--precision",
    type=float,
    metavar="P",
    help="Find the --min-probability at which this fraction of the answers is correct.",
)
@click.option("--report", metavar="FILE.html", help="Also write a page of charts and mistakes.")
@click.option("--output", metavar="FILE", help="Also write a table of the held-out scores.")
@options.jobs
@options.as_json
def run_evaluate(
    source_arguments: SourceArguments,
    group_column: str | None,
    date_column: str | None,
    output: str | None,
    jobs: int | None,
    as_json: bool,
    **experiment_options: Unpack[ExperimentOptions],
) -> None:
    """Measure accuracy on labelled messages. It needs no model.

    A SOURCE is a directory with spam/ and ham/ inside, a Maildir, an mbox, an archive, or a table
    with a label column. Repeated settings are compared, in every combination, on the same splits.
    Intervals are 95%. The textbook experiment is:

    \b
    spamnb evaluate email/ --algorithm bernoulli --tokenizer simple \\
        --alpha 1e-5 --holdout 10 --repeats 1000
    """
    read_options = replace(
        source_arguments.options, group_column=group_column, date_column=date_column
    )
    experiment_options["task"] = read_options.task
    experiment = Experiment(experiment_options, by_date=bool(date_column))
    loader = DatasetLoader(experiment, list(source_arguments.paths), read_options)
    if output:
        from ..tables.writers import check_table_path

        check_table_path(output)
        check_output_path(output, loader.list_input_paths())
        report = experiment.report_path
        if report and os.path.realpath(output) == os.path.realpath(report):
            raise click.UsageError("--output and --report name the same file")
    with open_process_pool(jobs) as executor:
        dataset = loader.load_dataset(executor, ReportingSources)
        track_tests = partial(track_progress, label="testing")
        evaluation = experiment.run(dataset, executor, track_tests, print_notice)
    if output:
        evaluation.write_predictions(output)
    if as_json:
        print_json(evaluation.to_dict())
    else:
        _print_evaluation(evaluation)
