"""Prints the results of each protocol as Markdown tables."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from statistics import geometric_mean

from reporting import print_table

from .filters import ALGORITHMS, PEERS
from .padding import PADDING_KINDS, PADDING_POSITIONS, PADDING_WORD_COUNTS
from .protocols import (
    ARRIVAL_MODES,
    CORRECTION_COUNTS,
    OUT_OF_DOMAIN_TEST_SETS,
    OUT_OF_DOMAIN_TRAINING_SETS,
    USER_MESSAGE_COUNTS,
    Metrics,
)
from .runner import Results

# No feature or constant was tuned on these.
HELD_OUT_DATASETS = ("enron2", "enron3")


def _print_by_dataset(title: str, results: Results, format_cell: Callable[[Metrics], str]) -> None:
    """Print a table with a row for each dataset and a column for each filter."""
    rows = (
        [dataset, *(format_cell(by_dataset[dataset]) for by_dataset in results.values())]
        for dataset in next(iter(results.values()))
    )
    print_table(title, ["Set", *results], rows)


def _sum_metrics(by_dataset: dict[str, Metrics]) -> Metrics:
    names = next(iter(by_dataset.values()))
    return {name: sum(metrics[name] for metrics in by_dataset.values()) for name in names}


def _print_ratios(results: Results, metrics: Sequence[str]) -> None:
    """Print the geometric mean over the datasets of each algorithm's metric over each peer's."""

    def format_ratio(algorithm: str, peer: str, metric: str, datasets: Iterable[str]) -> str:
        pairs = [
            (results[algorithm][dataset][metric], results[peer][dataset][metric])
            for dataset in datasets
            if dataset in results[algorithm]
        ]
        if not pairs or not all(a and b for a, b in pairs):
            return "-"
        return f"{geometric_mean(a / b for a, b in pairs):.2f}"

    def format_cell(algorithm: str, peer: str, metric: str) -> str:
        overall = format_ratio(algorithm, peer, metric, results[algorithm])
        return f"{overall} ({format_ratio(algorithm, peer, metric, HELD_OUT_DATASETS)})"

    rows = [
        [f"{algorithm} / {peer}", *(format_cell(algorithm, peer, metric) for metric in metrics)]
        for algorithm in results
        for peer in results
        if algorithm in ALGORITHMS and peer not in ALGORITHMS
    ]
    if rows:
        print_table("Ratios over all sets (and held-out sets)", ["spamnb / peer", *metrics], rows)


def print_splits(protocol: str, results: Results) -> None:
    title = f"{protocol}: ranking error in % (false positives, false negatives)"
    cell = "{ranking error:.4f} ({false positives}, {false negatives})"
    _print_by_dataset(title, results, cell.format_map)
    _print_ratios(results, ("ranking error", "cost"))
    print()
    for name, by_dataset in results.items():
        if name in PEERS:
            continue
        mail = [metrics for dataset, metrics in by_dataset.items() if dataset != "sms"]
        false_positives, ham = (sum(m[key] for m in mail) for key in ("false positives", "ham"))
        errors = [metrics["calibration error"] for metrics in by_dataset.values()]
        print(
            f"{name}: {false_positives} false positives in {ham} ham mails; "
            f"calibration error from {min(errors):.2%} to {max(errors):.2%}"
        )


def print_padding_kinds(protocol: str, results: Results) -> None:
    kinds = ("none", *PADDING_KINDS)
    title = f"{protocol}: false negative rate in %, with padding: {', '.join(kinds)}"
    _print_by_dataset(title, results, lambda m: ", ".join(f"{100 * m[k]:.0f}" for k in kinds))
    _print_ratios(results, PADDING_KINDS)


def print_padding_lengths(protocol: str, results: Results) -> None:
    totals = [_sum_metrics(by_dataset) for by_dataset in results.values()]
    keys = [f"{position} {n}" for position in PADDING_POSITIONS for n in PADDING_WORD_COUNTS]
    rows = ([key, *(f"{m[key] / m['spam']:.1%}" for m in totals)] for key in ("none", *keys))
    title = f"{protocol}: false negative rate, pooled over the sets"
    print_table(title, ["Padding position and word count", *results], rows)
    title = f"{protocol}: false positives on the unlearned ham"
    _print_by_dataset(title, results, "{false positives} of {ham}".format_map)


def print_out_of_domain(protocol: str, results: Results) -> None:
    columns = [metrics for by_dataset in results.values() for metrics in by_dataset.values()]
    pairs = [f"{a}: {b}" for a in OUT_OF_DOMAIN_TRAINING_SETS for b in OUT_OF_DOMAIN_TEST_SETS]
    rows = [
        [pair, *(f"{m[pair + ' ham']:.1%} ({m[pair + ' spam']:.0%})" for m in columns)]
        for pair in pairs
    ]
    totals = (sum(metrics[f"{pair} ham"] for pair in pairs) for metrics in columns)
    rows.append(["Sum of the nine", *(f"{total:.0%}" for total in totals)])
    for key in (f"{training_set}: receipts" for training_set in OUT_OF_DOMAIN_TRAINING_SETS):
        rows.append([key, *(f"{metrics[key]:.0%}" for metrics in columns)])
    title = f"{protocol}: false positive rate on out-of-domain ham (spam recall)"
    print_table(title, ["Trained on: tested on", *results], rows)


def print_transactional(protocol: str, results: Results) -> None:
    def format_cell(metrics: Metrics, key: str) -> str:
        count, total = metrics[key], metrics[f"{key} total"]
        return f"{count} of {total} ({count / total:.1%})"

    columns = [metrics for by_dataset in results.values() for metrics in by_dataset.values()]
    keys = [key for key in columns[0] if not key.endswith(" total")]
    rows = ([key, *(format_cell(metrics, key) for metrics in columns)] for key in keys)
    title = f"{protocol}: transactional ham and held-out spam that is classified as spam"
    print_table(title, ["Trained on: tested on", *results], rows)


def print_corrections(protocol: str, results: Results) -> None:
    counts = list(map(str, CORRECTION_COUNTS))
    title = f"{protocol}: false positive rate on Chinese ham after {', '.join(counts)} corrections"
    _print_by_dataset(title, results, lambda m: ", ".join(f"{m[count]:.1%}" for count in counts))


def print_arrival_order(protocol: str, results: Results) -> None:
    def format_cell(mode: str, metrics: Metrics) -> str:
        names = "cost", "false positives", "false negatives", "corrections"
        return "{} ({}, {}, {})".format(*(metrics[f"{mode}: {name}"] for name in names))

    results = {name: {**sets, "Sum": _sum_metrics(sets)} for name, sets in results.items()}
    for mode in ARRIVAL_MODES:
        title = f"{protocol}, {mode}: cost (false positives, false negatives, corrections)"
        _print_by_dataset(title, results, partial(format_cell, mode))


def print_agreement(protocol: str, results: Results) -> None:
    title = f"{protocol}: verdicts after incremental updates that differ from a full fit's"
    _print_by_dataset(title, results, "{different} of {verdicts}".format_map)


def print_user_models(protocol: str, results: Results) -> None:
    def format_costs(metrics: Metrics, count: int) -> str:
        return f"{metrics[f'{count} over base']} ({metrics[f'{count} alone']})"

    for name, by_user in results.items():
        rows = (
            [user, metrics["base"], *(format_costs(metrics, n) for n in USER_MESSAGE_COUNTS)]
            for user, metrics in by_user.items()
        )
        title = f"{protocol}: cost of a user's {name} model over the base (and alone), by its size"
        print_table(title, ["User", "Base alone", *map(str, USER_MESSAGE_COUNTS)], rows)
