"""Time spamnb and its peers in one run, and print the ratios and the peak memory."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
from reporting import print_table
from speed import commands, growth, library, limits, throughput
from speed.context import Context, Installation
from speed.inputs import Inputs
from speed.timing import Row

GROUPS = {
    "bulk": commands.measure_mboxes,
    "kinds": commands.measure_other_corpora,
    "single": commands.measure_single_messages,
    "short": library.measure_short_rows,
    "table": commands.measure_large_table,
    "library": library.measure_pipelines,
    "estimators": library.measure_estimators,
    "topics": library.measure_topics,
    "cores": library.measure_executor,
    "dask": library.measure_dask,
    "evaluate": commands.measure_evaluation,
    "serve": throughput.measure_throughput,
    "load": throughput.measure_load,
    "limits": limits.measure_hostile_messages,
    "growth": growth.measure_mail_growth,
    "memory": growth.measure_peak_memory,
    "maildir": commands.measure_maildirs,
    "huge": growth.measure_huge_mbox,
}
HEADERS = ["Work", "spamnb", "Peer", "Ratio", "Peak memory"]
BASELINE_HEADERS = ["Baseline", "Baseline's memory", "Cost / baseline's"]
MAX_BASELINE_RATIO = 1.1

_COMPILE_PROGRAM = "import compileall, spamnb; compileall.compile_dir(spamnb.__path__[0], quiet=1)"


def prepare_installation(python: Path, directory: Path) -> Installation:
    directory.mkdir(parents=True, exist_ok=True)
    # An installed package has its bytecode, which a checkout may lack.
    subprocess.run([python, "-c", _COMPILE_PROGRAM], cwd=directory, check=True)
    return Installation(python, directory)


def run_groups(context: Context, groups: Sequence[str]) -> tuple[list[Row], list[str]]:
    """Print the table of `groups`. Return its rows, and the groups that an error interrupted."""
    rows, failed_groups = [], []

    def generate_cells() -> Iterator[list[str]]:
        for group in groups:
            try:
                for row in GROUPS[group](context):
                    rows.append(row)
                    yield row.format_cells()
            except (RuntimeError, OSError) as error:
                print(f"{group}: {error}", file=sys.stderr)
                failed_groups.append(group)

    headers = HEADERS + BASELINE_HEADERS if len(context.installations) > 1 else HEADERS
    print_table("Speed", headers, generate_cells())
    return rows, failed_groups


def print_regressions(rows: Sequence[Row]) -> None:
    regressions = [row for row in rows if row.baseline_ratio > MAX_BASELINE_RATIO]
    threshold = f"{MAX_BASELINE_RATIO - 1:.0%}"
    print(f"\n{len(regressions)} of {len(rows)} rows cost over {threshold} more than the baseline")
    for row in regressions:
        print(f"{row.baseline_ratio:.2f}  {row.title}")


@click.command(help=__doc__ + " CORPORA is the directory of unpacked corpora.")
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--only", type=click.Choice(list(GROUPS)), multiple=True, help="A group of rows; repeatable."
)
@click.option("--work", type=click.Path(path_type=Path), help="Keep the generated inputs here.")
@click.option("--runs", type=click.IntRange(1), default=3, help="Report the median of this many.")
@click.option("--rows", type=click.IntRange(1000), default=1_000_000, help="Large table's size.")
@click.option(
    "--baseline",
    metavar="PYTHON",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Also time the spamnb that this Python has installed, on every row.",
)
@click.option("--no-peers", is_flag=True, help="Skip bogofilter, rspamd and scikit-learn.")
def main(
    corpora: Path,
    only: tuple[str, ...],
    work: Path | None,
    runs: int,
    rows: int,
    baseline: Path | None,
    no_peers: bool,
) -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = (work or Path(temporary_directory)).resolve()
        installations = [prepare_installation(Path(sys.executable), directory / "current")]
        if baseline:
            # Resolving symlinks would leave the virtual environment.
            installations.append(prepare_installation(baseline.absolute(), directory / "baseline"))
        inputs = Inputs(corpora.resolve(), directory, rows)
        context = Context(inputs, installations, runs, has_peers=not no_peers)
        results, failed_groups = run_groups(context, only or list(GROUPS))
    if baseline:
        print_regressions(results)
    if failed_groups:
        raise click.ClickException(f"these groups failed: {', '.join(failed_groups)}")


if __name__ == "__main__":
    main()
