"""Evaluation results as tables of text, for the terminal, a notebook and the report."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..formatting import MAX_LISTED_CLASSES, format_counts
from .intervals import Estimate
from .metrics import ClassMetrics
from .ranking import Cutoff
from .results import EvaluationResults

_MAX_CLASS_ROWS = 100
_MAX_CONFUSION_ROWS = 10
_MAX_MISTAKE_ROWS = 20


class TextTable(NamedTuple):
    """A titled table. If `is_numeric`, its first row is a header and its first column has names."""

    title: str
    rows: list[list[str]]
    is_numeric: bool = True


def describe_experiment(results: EvaluationResults) -> str:
    """Return one line on what was tested, and how."""
    sizes = results.messages
    contents = format_counts(sizes)
    if len(sizes) > MAX_LISTED_CLASSES:
        contents = f"{sum(sizes.values()):,} messages in {len(sizes):,} classes"
    return f"{contents}; {results.protocol}; seed {results.seed}"


def format_error_rate(results: EvaluationResults) -> str:
    """Return the error rate with its interval."""
    return _format_percent(Estimate(results.error_rate, *results.error_interval))


def list_headline_metrics(results: EvaluationResults) -> list[tuple[str, str]]:
    """Return the name and the text of each headline metric."""
    rows = [("error rate", format_error_rate(results))]
    if not results.verdicts:
        rows.append(("macro-F1", f"{results.macro_f1:.2%}"))
    if results.ranking_error and results.spam_missed_at and results.cutoff_at:
        ham, spam = results.messages
        rows.append(("ranking error (1-AUC)", _format_percent(results.ranking_error, 4)))
        for rate, missed in results.spam_missed_at.items():
            rows.append((f"{spam} missed at {rate} of {ham} lost", _format_percent(missed)))
        for rate, cutoff in results.cutoff_at.items():
            rows.append((f"cut-off for {rate} of {ham} lost", _format_cutoff(cutoff)))
    rows.append(("log loss", "{:.4f} ({:.4f} to {:.4f})".format(*results.log_loss)))
    rows.append(("calibration error", f"{results.calibration_error:.2%}"))
    for label, counts in (results.verdicts or {}).items():
        rows.append((f"verdicts on {label}", format_counts(counts)))
    if results.target_precision is not None:
        target = f"{100 * results.target_precision:.10g}% precision"
        rows.append((f"threshold for {target}", _format_threshold(results)))
        rows.append((f"coverage at {target}", f"{results.coverage:.2%}"))
    return rows


def build_overview_table(compared: Sequence[EvaluationResults]) -> TextTable:
    """Return the headline metrics, with a column for each of the `compared` results."""
    columns = [dict(list_headline_metrics(results)) for results in compared]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    header = ["with 95% intervals", *(results.name for results in compared)]
    return TextTable("", [header, *rows], is_numeric=False)


def build_comparison_table(compared: Sequence[EvaluationResults]) -> TextTable:
    """Return a row of the main metrics for each of the `compared` results."""
    header = ["", "macro-F1", "error rate", "log loss"]
    rows = [
        [r.name, f"{r.macro_f1:.2%}", format_error_rate(r), f"{r.log_loss.value:.4f}"]
        + ([f"{r.ranking_error.value:.4%}"] if r.ranking_error else [])
        for r in compared
    ]
    return TextTable(
        "summary", [header + ["ranking error"] * bool(compared[0].ranking_error), *rows]
    )


def build_class_tables(results: EvaluationResults) -> Iterator[TextTable]:
    """Yield the confusion matrix or, for many classes, their metrics and the top confusions."""
    rate_names = ["precision", "recall", "F1"]
    if len(results.messages) <= MAX_LISTED_CLASSES:
        rows = [
            [
                str(label),
                *(f"{n:,}" for n in counts.values()),
                *_format_rates(results.by_class[label]),
            ]
            for label, counts in results.confusion.items()
        ]
        yield TextTable(
            "", [["true \\ predicted", *map(str, results.messages), *rate_names], *rows]
        )
        return
    by_f1 = sorted(results.by_class.items(), key=lambda pair: (pair[1].f1 is None, pair[1].f1))
    rows = [[str(label), f"{rates.tests:,}", *_format_rates(rates)] for label, rates in by_f1]
    title = "by class, the weakest first" + _describe_truncation(len(rows), _MAX_CLASS_ROWS)
    yield TextTable(title, [["class", "tests", *rate_names], *rows[:_MAX_CLASS_ROWS]])
    if confusions := results.confusions[:_MAX_CONFUSION_ROWS]:
        rows = [[f"{label} as {predicted}", f"{times:,}"] for label, predicted, times in confusions]
        yield TextTable("commonest confusions", [["true as predicted", "tests"], *rows])


def build_mistake_tables(results: EvaluationResults) -> Iterator[TextTable]:
    """Yield a table of the first misclassified messages, if there are any."""
    count, mistakes = results.find_misclassifications(_MAX_MISTAKE_ROWS)
    rows = [
        [f"{label} as {predicted}", source + (f" ({times} times)" if times > 1 else "")]
        for source, label, predicted, times in mistakes
    ]
    if rows:
        title = f"{count:,} misclassified{_describe_truncation(count, len(rows))}"
        yield TextTable(title, rows, is_numeric=False)


def _format_percent(estimate: Estimate, digits: int = 2) -> str:
    return "{:.{d}%} ({:.{d}%} to {:.{d}%})".format(*estimate, d=digits)


def _format_rates(metrics: ClassMetrics) -> list[str]:
    rates = metrics.precision, metrics.recall, metrics.f1
    return ["-" if rate is None else f"{rate:.2%}" for rate in rates]


def _format_cutoff(cutoff: Cutoff) -> str:
    if cutoff.probability is None:
        return "none: the probabilities are too close to 0 or 1"
    return f"{cutoff.probability}, which loses {_format_percent(cutoff.ham_lost)}"


def _format_threshold(results: EvaluationResults) -> str:
    if results.precision_at_threshold is None:
        return "none: no threshold reaches it with confidence; lower it, or add messages"
    precision = _format_percent(results.precision_at_threshold)
    return f"{results.threshold} (classify --min-probability), with precision {precision}"


def _describe_truncation(count: int, shown_count: int) -> str:
    return f", only {shown_count} shown (the JSON has all)" if count > shown_count else ""
