"""Check that this spamnb gives the same results as the one installed for OTHER_PYTHON.

Both run the same commands on CORPORA. Each row of the report is one comparison:

\b
tokens/CORPUS/TOKENIZER    the output of `inspect`
model/DATASET/ALGORITHM    the export after training on one part, and the verdicts on another
evaluate/DATASET/METHOD    the metrics and held-out scores for a seed

The difference between two floats is |this - other| / max(1, |other|), and must be within
--tolerance. All other values must be equal. The exit status is 1 if any row differs.
"""

import csv
import gzip
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product, zip_longest
from pathlib import Path
from typing import Any, TypeVar

import click

T = TypeVar("T")
Record = dict[str, Any]

SAMPLE_TABLES = Path(__file__).resolve().parent.parent / "corpora/tables"
TEXTBOOK_ALGORITHMS = ("bernoulli", "multinomial", "complement")
TEXT_ALGORITHMS = ("default", "nbsvm", *TEXTBOOK_ALGORITHMS)
TOKENIZER_OPTIONS = {
    "default": "",
    "words": "--algorithm multinomial",
    "simple": "--algorithm multinomial --tokenizer simple",
}
TOKENIZED_CORPORA = {
    **{name: name for name in ("spamassassin", "enron", "ccert", "today", "mlia", "mime")},
    "sms": "sms/SMSSpamCollection",
    "sms-csv": "sms/kaggle/spam.csv",
    "r8": "topics/r8_train.csv",
    "banking77": "topics/banking77_train.csv",
}
# The paths of each dataset's training and test data. A single path is split in two.
DATASETS = {
    "spamassassin": ["bench/spamassassin"],
    "enron": ["bench/enron1"],
    "ccert": ["bench/ccert"],
    "today": ["today"],
    "sms": ["sms/SMSSpamCollection"],
    "r8": ["topics/r8_train.csv", "topics/r8_test.csv"],
    "banking77": ["topics/banking77_train.csv", "topics/banking77_test.csv"],
}
FEATURE_TABLES = [("iris", "gaussian"), *product(("iris", "li_hang", "marry"), ["categorical"])]
MAX_EXAMPLES = 3


@dataclass(frozen=True)
class Input:
    """A file or directory, or the part of it that `selection` takes from its files or rows."""

    name: str
    source: Path
    selection: slice | None = None

    def write_sample(self, directory: Path, limit: int | None) -> None:
        """Create `directory / name`, with at most `limit` evenly spaced files or rows."""
        target = directory / self.name
        if target.exists():
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        if not (limit or self.selection):
            target.symlink_to(self.source)
        elif self.source.is_dir():
            files = sorted(path for path in self.source.rglob("*") if path.is_file())
            for path in self._select_items(files, limit):
                copy = target / path.relative_to(self.source)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
        elif self.source.suffix == ".csv":
            # Latin-1 preserves the bytes of a file in any encoding.
            with self.source.open(encoding="latin-1", newline="") as file:
                header, *rows = csv.reader(file)
            with target.open("w", encoding="latin-1", newline="") as file:
                csv.writer(file).writerows([header, *self._select_items(rows, limit)])
        else:
            lines = self.source.read_bytes().splitlines(keepends=True)
            target.write_bytes(b"".join(self._select_items(lines, limit)))

    def _select_items(self, items: list[T], limit: int | None) -> list[T]:
        items = items[self.selection or slice(None)]
        count = min(len(items), limit or len(items))
        return [items[index * len(items) // count] for index in range(count)]


@dataclass(frozen=True)
class Installation:
    """The spamnb of one Python, run in a directory that holds the inputs and no source code."""

    python: str
    directory: Path

    def run_command(self, command: str) -> Iterator[bytes]:
        """Run `spamnb COMMAND`, and yield the lines of its standard output."""
        arguments = [self.python, "-m", "spamnb", *shlex.split(command)]
        with tempfile.TemporaryFile() as errors:
            with subprocess.Popen(
                arguments, cwd=self.directory, stdout=subprocess.PIPE, stderr=errors
            ) as process:
                assert process.stdout
                yield from process.stdout
            if process.returncode:
                errors.seek(0)
                stderr = errors.read().decode(errors="replace")
                raise subprocess.CalledProcessError(process.returncode, arguments, stderr=stderr)

    def run_json(self, command: str) -> Iterator[Record]:
        return map(json.loads, self.run_command(f"{command} --json"))


def compute_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def collect_tokens(arguments: str, spamnb: Installation) -> Iterator[Record]:
    for record in spamnb.run_json(f"inspect {arguments}"):
        yield record | {key: compute_digest(record[key]) for key in ("subject", "text", "tokens")}


def collect_model_results(training: str, test: str, spamnb: Installation) -> Iterator[Record]:
    (spamnb.directory / "model.db").unlink(missing_ok=True)
    yield from spamnb.run_json(f"train {training} --model model.db")
    for record in map(json.loads, spamnb.run_command("export - --model model.db")):
        if "identity" in record:
            del record["learned"], record["seen"]
            record["features"] = compute_digest(record["features"])
        yield record
    yield from spamnb.run_json(f"classify {test} --model model.db")


def collect_evaluation(arguments: str, spamnb: Installation) -> Iterator[Record]:
    scores_path = spamnb.directory / "scores.csv"
    scores_path.unlink(missing_ok=True)
    (result,) = spamnb.run_json(f"evaluate {arguments} --seed 1 --output {scores_path.name}")
    for metrics in (result, *result.pop("compared")):
        del metrics["protocol"]  # Prose, whose wording may change.
        yield metrics
    with scores_path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            yield row | {k: float(row[k]) for k in ("probability", "score", "label_probability")}


@dataclass(frozen=True)
class Comparison:
    """One row of the report. `collect` yields the records that an installation produces."""

    name: str
    inputs: Sequence[Input]
    collect: partial[Iterator[Record]]


def create_split(corpora: Path, dataset: str) -> tuple[Input, Input]:
    paths = [corpora / path for path in DATASETS[dataset]]
    train_name, test_name = (f"{part}/{dataset}{paths[0].suffix}" for part in ("train", "test"))
    if len(paths) == 2:
        return Input(train_name, paths[0]), Input(test_name, paths[1])
    even, odd = slice(0, None, 2), slice(1, None, 2)
    return Input(train_name, paths[0], even), Input(test_name, paths[0], odd)


def repeat_option(option: str, values: Sequence[str]) -> str:
    return " ".join(f"{option} {value}" for value in values)


def list_comparisons(corpora: Path, limit: int | None) -> Iterator[Comparison]:
    for (name, path), tokenizer in product(TOKENIZED_CORPORA.items(), TOKENIZER_OPTIONS):
        collect = partial(collect_tokens, f"all/{path} {TOKENIZER_OPTIONS[tokenizer]}")
        inputs = [Input(f"all/{path}", corpora / path)]
        yield Comparison(f"tokens/{name}/{tokenizer}", inputs, collect)

    for dataset, algorithm in product(DATASETS, TEXT_ALGORITHMS):
        train, test = create_split(corpora, dataset)
        collect = partial(collect_model_results, f"{train.name} --algorithm {algorithm}", test.name)
        yield Comparison(f"model/{dataset}/{algorithm}", [train, test], collect)

    for name, algorithm in FEATURE_TABLES:
        table = Input(f"tables/{name}.csv", SAMPLE_TABLES / f"{name}.csv")
        arguments = f"{table.name} --algorithm {algorithm}"
        collect = partial(collect_model_results, arguments, table.name)
        yield Comparison(f"model/{name}/{algorithm}", [table], collect)
        collect = partial(collect_evaluation, f"{arguments} --folds 3")
        yield Comparison(f"evaluate/{name}/{algorithm}", [table], collect)

    email = Input("email", corpora / "mlia/email")
    for algorithm, features in product(TEXTBOOK_ALGORITHMS, ("set", "bag")):
        arguments = (
            f"{email.name} --algorithm {algorithm} --features {features} --tokenizer simple"
            f" --alpha 1e-5 --alpha 1 --holdout 10 --repeats {min(limit or 1000, 1000)}"
        )
        collect = partial(collect_evaluation, arguments)
        yield Comparison(f"evaluate/mlia/{algorithm}-{features}", [email], collect)

    # `evaluate` splits the data differently when only textbook algorithms are compared.
    groups = {"calibrated": ("default", "nbsvm"), "textbook": TEXTBOOK_ALGORITHMS}
    for dataset, group in product(("spamassassin", "r8"), groups):
        train, test = create_split(corpora, dataset)
        methods = {"folds": "--folds 5", "online": "--online", "test": f"--test {test.name}"}
        for method, options in methods.items():
            arguments = f"{train.name} {options} {repeat_option('--algorithm', groups[group])}"
            collect = partial(collect_evaluation, arguments)
            yield Comparison(f"evaluate/{dataset}/{method}-{group}", [train, test], collect)


def load_or_compute(path: Path | None, compute: Callable[[], Iterator[Record]]) -> list[Record]:
    """Return the records cached at `path`, computing and caching them if it does not exist."""
    if path and path.exists():
        return list(json.loads(gzip.decompress(path.read_bytes())))
    records = list(compute())
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = path.with_suffix(f".{os.getpid()}")
        temporary_path.write_bytes(gzip.compress(json.dumps(records).encode(), 1))
        temporary_path.replace(path)
    return records


def find_differences(this: Any, other: Any, key: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Yield the key and both values of each leaf at which two JSON values are unequal."""
    if this == other:
        return
    if isinstance(this, dict) and isinstance(other, dict) and this.keys() == other.keys():
        for name in this:
            yield from find_differences(this[name], other[name], f"{key}.{name}".lstrip("."))
    elif isinstance(this, list) and isinstance(other, list) and len(this) == len(other):
        for index, pair in enumerate(zip(this, other, strict=True)):
            yield from find_differences(*pair, f"{key}[{index}]")
    else:
        yield key, this, other


def compare_records(
    these: list[Record], others: list[Record], tolerance: float
) -> tuple[float, list[str]]:
    """Return the largest difference between floats, and a line for each record that differs."""
    max_difference, mismatches = 0.0, []
    for index, (this, other) in enumerate(zip_longest(these, others)):
        descriptions = []
        for key, this_value, other_value in find_differences(this, other):
            if isinstance(this_value, float) and isinstance(other_value, float):
                difference = abs(this_value - other_value) / max(1.0, abs(other_value))
                max_difference = max(max_difference, difference)
                if difference <= tolerance:
                    continue
            descriptions.append(f"{key or 'record'} is {this_value!r:.80}, not {other_value!r:.80}")
        if descriptions:
            mismatches.append(f"{(other or this).get('source', index)}: {descriptions[0]}")
    return max_difference, mismatches


def report_comparison(
    comparison: Comparison, this: Installation, others: list[Record], tolerance: float
) -> bool:
    """Print the row of `comparison`, and return whether `this` reproduces `others`."""
    try:
        these = list(comparison.collect(this))
    except subprocess.CalledProcessError as error:
        print(f"{comparison.name:42}FAILED: {shlex.join(error.cmd)}\n{error.stderr}", flush=True)
        return False
    max_difference, mismatches = compare_records(these, others, tolerance)
    status = f"DIFFERENT in {len(mismatches):,}" if mismatches else "same"
    row = f"{comparison.name:42}{len(others):>8,}{max_difference:>16.1e}  {status}"
    print(row, *mismatches[:MAX_EXAMPLES], sep="\n    ", flush=True)
    return not mismatches


@click.command(help=__doc__)
@click.argument("other_python", type=click.Path(exists=True, dir_okay=False))
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", multiple=True, metavar="TEXT", help="Rows whose name has TEXT; repeatable.")
@click.option("--cache", type=click.Path(path_type=Path), help="Keep the other's results here.")
@click.option("--limit", type=click.IntRange(1), help="Use at most this many files or rows each.")
@click.option("--tolerance", default=1e-6, show_default=True)
def main(
    other_python: str,
    corpora: Path,
    only: tuple[str, ...],
    cache: Path | None,
    limit: int | None,
    tolerance: float,
) -> None:
    comparisons = [
        comparison
        for comparison in list_comparisons(corpora.resolve(), limit)
        if not only or any(text in comparison.name for text in only)
    ]
    if not comparisons:
        raise click.UsageError(f"no row's name contains {' or '.join(only)}")
    failure_count = 0
    with tempfile.TemporaryDirectory() as directory:
        this = Installation(sys.executable, Path(directory))
        # Resolving symlinks would leave the virtual environment.
        other = Installation(os.path.abspath(other_python), Path(directory))
        other_version = b"".join(other.run_command("--version")).decode()
        print(f"{'row':42}{'records':>8}{'max difference':>16}  (tolerance {tolerance:g})")
        for comparison in comparisons:
            for item in comparison.inputs:
                item.write_sample(Path(directory), limit)
            key = compute_digest([other_version, limit, comparison.collect.args])
            cache_path = cache and cache / f"{comparison.name}-{key}.json.gz"
            try:
                others = load_or_compute(cache_path, partial(comparison.collect, other))
            except subprocess.CalledProcessError as error:
                raise click.ClickException(f"{shlex.join(error.cmd)}\n{error.stderr}") from None
            failure_count += not report_comparison(comparison, this, others, tolerance)
    print(f"{failure_count} of {len(comparisons)} rows differ")
    sys.exit(1 if failure_count else 0)


if __name__ == "__main__":
    main()
