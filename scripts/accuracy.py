"""Print the accuracy tables, with bogofilter and scikit-learn on the same splits."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import click
import dressing
import topics
from experiments import reports
from experiments.filters import ALGORITHMS, PEERS
from experiments.runner import OLD_RELEASE, ProtocolRunner, Results


class Experiment(NamedTuple):
    """How a protocol is run and reported.

    dataset_patterns: globs for the datasets that it runs on, one at a time. With none, it runs
        once, on the directory of all datasets.
    uses_cases: whether it also takes the directory of --cases.
    """

    print_results: Callable[[str, Results], None]
    filters: tuple[str, ...]
    dataset_patterns: tuple[str, ...] = ()
    uses_cases: bool = False


ALL_FILTERS = (*ALGORITHMS, OLD_RELEASE, *PEERS)
RELEASES = ("default", OLD_RELEASE)
EXPERIMENTS = {
    "cv5": Experiment(reports.print_splits, ALL_FILTERS, ("*",)),
    "cold200": Experiment(reports.print_splits, ALL_FILTERS, ("*",)),
    "strangers": Experiment(reports.print_out_of_domain, (*RELEASES, "bogofilter")),
    "transactional": Experiment(reports.print_transactional, RELEASES, uses_cases=True),
    "corrections": Experiment(reports.print_corrections, RELEASES),
    "padded": Experiment(reports.print_padding_kinds, (*RELEASES, "bogofilter"), ("*",)),
    "padding": Experiment(reports.print_padding_lengths, RELEASES, ("enron*",)),
    "arrival": Experiment(reports.print_arrival_order, RELEASES, ("enron*", "spamassassin")),
    "agreement": Experiment(reports.print_agreement, ("default",), ("*",)),
    "users": Experiment(reports.print_user_models, ("default",), ("enron*",)),
}
SCRIPT_REPORTS = {"dressing": dressing.print_report, "topics": topics.print_report}


@click.command(help=__doc__ + " BENCH has a directory for each dataset, with ham/ and spam/ in it.")
@click.argument("bench", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--only",
    multiple=True,
    type=click.Choice([*EXPERIMENTS, *SCRIPT_REPORTS]),
    help="Print only this table; repeatable.",
)
@click.option("--set", "datasets", multiple=True, help="Use only this dataset; repeatable.")
@click.option(
    "--filter",
    "filters",
    multiple=True,
    type=click.Choice(ALL_FILTERS),
    help="Measure only this filter; repeatable.",
)
@click.option(
    "--cases",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A directory of sender cases with expected.json, for the transactional table.",
)
@click.option(
    "--old-python",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A Python that has spamnb 0.2 and scikit-learn, to compare with.",
)
@click.option(
    "--cache",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the results of 0.2 and the peers in this directory.",
)
@click.option("--jobs", type=click.IntRange(1), default=os.cpu_count(), help="Number of processes.")
def main(
    bench: Path,
    only: tuple[str, ...],
    datasets: tuple[str, ...],
    filters: tuple[str, ...],
    cases: Path | None,
    old_python: Path | None,
    cache: Path | None,
    jobs: int,
) -> None:
    runner = ProtocolRunner(old_python and old_python.absolute(), cache, jobs)
    for name in only or (*EXPERIMENTS, *SCRIPT_REPORTS):
        if name in SCRIPT_REPORTS:
            SCRIPT_REPORTS[name](bench)
            continue
        experiment, directories = EXPERIMENTS[name], [bench]
        if patterns := experiment.dataset_patterns:
            matches = sorted(path for pattern in patterns for path in bench.glob(pattern))
            directories = [path for path in matches if not datasets or path.name in datasets]
        selected = [each for each in experiment.filters if not filters or each in filters]
        extra_paths = [cases] if cases and experiment.uses_cases else []
        if directories and (
            results := runner.run_protocol(name, selected, directories, extra_paths)
        ):
            experiment.print_results(name, results)


if __name__ == "__main__":
    main()
