"""Evaluate each choice of settings on the same splits of a dataset."""

from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import TypeAlias, TypedDict, TypeVar

from ..errors import UsageError, log_warning
from ..fileio import PathName, open_atomic
from ..model.settings import Choices, Settings
from ..model.verdict import Cutoffs
from ..parallel.workers import Executor
from ..sources.paths import Paths, list_paths
from . import summary
from .dataset import Dataset, DatasetMetadata
from .predictions import ProgressTracker, run_splits
from .results import EvaluationResults
from .splits import SplitMethod

Value = TypeVar("Value")
OneOrMany: TypeAlias = Value | Iterable[Value] | None

_DEFAULT_FALSE_POSITIVE_RATES = (0.001, 0.01)
_OUTPUT_BATCH_SIZE = 1 << 14


class ExperimentOptions(TypedDict, total=False):
    """The options of `spamnb evaluate` that say what to compare and how to test it."""

    algorithm: OneOrMany[str]
    features: OneOrMany[str]
    tokenizer: OneOrMany[str]
    alpha: OneOrMany[float]
    prior_alpha: OneOrMany[float]
    task: str | None
    holdout: float | None
    folds: int | None
    online: bool
    test: Paths
    repeats: int
    seed: int | None
    spam_cutoff: float | None
    ham_cutoff: float | None
    ham_lost: OneOrMany[float]
    precision: float | None
    report: PathName | None


class Evaluation(EvaluationResults):
    """The results of `evaluate`. `compared` has those of further settings on the same splits."""

    def figures(self) -> list[tuple[str, str]]:
        """Return the name and the text of each headline metric."""
        return summary.list_headline_metrics(self)

    def write_predictions(self, path: PathName) -> None:
        """Write a row for each test, here and in `compared`, in the format that `path` names."""
        from ..tables.writers import write_table

        def generate_rows() -> Iterator[tuple[object, ...]]:
            for results in (self, *self.compared):
                for columns in results.iter_predictions(_OUTPUT_BATCH_SIZE):
                    for row in zip(*(column.tolist() for column in columns.values()), strict=True):
                        yield *row, results.name

        write_table(path, [*next(self.iter_predictions(1)), "settings"], generate_rows())

    def __repr__(self) -> str:
        metrics = "; ".join(
            f"{r.name}: error rate {summary.format_error_rate(r)}, macro-F1 {r.macro_f1:.2%}"
            for r in (self, *self.compared)
        )
        return f"<Evaluation of {self.tests:,} tests, {len(self.messages):,} classes; {metrics}>"

    def _repr_html_(self) -> str:
        from .report import render_notebook_view

        return render_notebook_view([self, *self.compared])


class Experiment:
    """The validated `options`: the `compared` settings, the `split_method`, and what to report.

    by_date: the dataset has dates, which the splits must respect.
    """

    def __init__(self, options: ExperimentOptions, by_date: bool = False) -> None:
        values = (to_list(options.get(name)) or [None] for name in Choices._fields)
        combinations = map(Choices._make, product(*values))
        self.compared = list(dict.fromkeys(map(Settings.from_choices, combinations)))
        if len({settings.traits.takes_text for settings in self.compared}) > 1:
            raise UsageError("algorithms for text and for tables of features cannot be compared")
        self.test_paths = list_paths(options.get("test", ()))
        self.split_method = SplitMethod(
            holdout=options.get("holdout"),
            folds=options.get("folds"),
            online=options.get("online", False),
            has_test_source=bool(self.test_paths),
            by_date=by_date,
            repeats=options.get("repeats", 1),
            seed=options.get("seed"),
        )
        self.report_path = options.get("report")
        self._cutoffs = Cutoffs.from_arguments(
            options.get("spam_cutoff"), options.get("ham_cutoff")
        )
        self._given_rates = to_list(options.get("ham_lost"))
        self._rates = sorted({*_DEFAULT_FALSE_POSITIVE_RATES, *self._given_rates})
        for rate in self._rates:
            if not 0 <= rate < 1:
                raise UsageError(f"the rate of ham lost must be from 0 to below 1, not {rate}")
        self._precision = precision = options.get("precision")
        if precision is not None and (isinstance(precision, str) or not 0 < precision < 1):
            raise UsageError(
                f"precision must be above 0 and below 1, as in 0.95, not {precision!r}"
            )

    def run(
        self,
        dataset: Dataset,
        executor: Executor | None = None,
        track_progress: ProgressTracker = iter,
        warn: Callable[[str], None] = log_warning,
    ) -> Evaluation:
        """Evaluate on `dataset`. Return the first results, with the others in `compared`."""
        metadata = dataset.metadata
        self._check_cutoff_options(metadata)
        splits = self.split_method.create_splits(metadata)
        for warning in splits.warnings:
            warn(warning)
        evaluations, report = [], None
        if self.report_path:
            from .report import Report

            # Only this process can read the documents that are spooled for the report.
            report, executor = Report(metadata, splits), None
        for settings in self.compared:
            name, trainer = self._name_settings(settings), dataset.create_trainer(settings)
            held_out = run_splits(splits, trainer, metadata.labels, executor, track_progress)
            if report:
                report.add_trainer(name, held_out, trainer)
            del trainer
            targets = self._cutoffs, self._rates, self._precision
            evaluations.append(Evaluation(name, settings, metadata, splits, held_out, *targets))
        if report and self.report_path:
            with open_atomic(self.report_path) as file:
                file.write(report.render_page(evaluations))
        evaluations[0].compared = evaluations[1:]
        return evaluations[0]

    def _check_cutoff_options(self, metadata: DatasetMetadata) -> None:
        if self._cutoffs.is_explicit and not metadata.is_spam_task:
            raise UsageError(
                "--spam-cutoff and --ham-cutoff apply only to a spam filter, but the labels are "
                "named classes; use --precision, or --task spam if they mean spam and ham"
            )
        if self._given_rates and len(metadata.classes) > 2:
            raise UsageError(
                f"--ham-lost needs two classes, not {len(metadata.classes):,}; use --precision"
            )

    def _name_settings(self, settings: Settings) -> str:
        """Return the algorithm's name, with the settings in which its compared runs differ."""
        others = [other for other in self.compared if other.algorithm == settings.algorithm]
        differences = [
            f"{name} {value}"
            for name, value in settings.choices._asdict().items()
            if any(getattr(other, name) != value for other in others)
        ]
        return ", ".join([settings.algorithm, *differences])


def to_list(values: OneOrMany[Value]) -> list[Value]:
    """Return one value, several or None as a list."""
    if isinstance(values, Iterable) and not isinstance(values, str):
        return list(values)
    return [] if values is None else [values]
