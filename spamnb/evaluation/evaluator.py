"""`evaluate`: load sources or a caller's messages as a dataset, and run an experiment on it."""

import os
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from typing import Unpack

from ..errors import UsageError
from ..fileio import PathName, check_output_path
from ..labels.encoding import Label
from ..labels.task import CLASSES_TASK
from ..model.inputs import MessageLike, stream_labelled
from ..parallel.workers import Executor
from ..sources.options import ReadOptions
from ..sources.paths import Paths, list_paths
from ..sources.reader import Sources
from ..sources.stream import DocumentStream
from .columns import add_given_columns
from .dataset import Dataset
from .experiment import Evaluation, Experiment, ExperimentOptions, OneOrMany, to_list
from .text_dataset import Requirements, TextDataset


class EvaluateOptions(ExperimentOptions, total=False):
    """The options of an experiment, and those that say how to read the sources."""

    spam: Paths
    ham: Paths
    any_class: bool
    text_column: OneOrMany[str]
    label_column: str | None
    weight_column: str | None
    group_column: str | None
    date_column: str | None
    header: bool | None
    encoding: str | None
    delimiter: str | None
    password_command: str | None


def evaluate(
    *sources: PathName,
    messages: Iterable[MessageLike] | None = None,
    labels: Iterable[Label] | None = None,
    groups: Iterable[object] | None = None,
    dates: Iterable[object] | None = None,
    executor: Executor | None = None,
    **options: Unpack[EvaluateOptions],
) -> Evaluation:
    """Measure accuracy on labelled messages; docs/evaluation.md has the details.

    sources, spam, ham: paths to read, as for `read_sources`, whose other keywords apply too.
    messages, labels: the messages themselves, instead of paths, and a label for each.
    group_column, groups: a table's column, or a value for each of `messages`. No group is on both
        sides of a split.
    date_column, dates: likewise. No split trains on a message that is later than a tested one.
    task, weight_column: as in training. The metrics are not weighted.
    algorithm, features, tokenizer, alpha, prior_alpha: as for `SpamFilter`. Lists are compared in
        every combination: the first is the result, and the others are in its `compared`.
    holdout, folds, online, test: how to split; choose one. The default is five folds.
    repeats, seed: how often to draw the hold-out or the folds, and the random seed.
    spam_cutoff, ham_cutoff: for the result's `verdicts`.
    ham_lost: further false positive rates, for the result's `cutoff_at` and `spam_missed_at`.
    precision: the target of the result's `threshold` and `coverage`.
    report: the path of an HTML page to write.
    executor: runs the tokenizing and the splits in parallel.
    """
    if unknown := options.keys() - EvaluateOptions.__optional_keys__:
        raise TypeError(f"evaluate() got an unexpected keyword argument {min(unknown)!r}")
    if not all(isinstance(source, (str, os.PathLike)) for source in sources):
        raise UsageError(
            "sources are paths; for texts, use evaluate(messages=texts, labels=labels)"
        )
    if (groups is not None or dates is not None) and (messages is None or options.get("test")):
        raise UsageError(
            "groups and dates go with messages and without test; for tables, pass group_column "
            "and date_column"
        )
    experiment = Experiment(options, dates is not None or bool(options.get("date_column")))
    read_options = ReadOptions(
        spam=list_paths(options.get("spam", ())),
        ham=list_paths(options.get("ham", ())),
        any_class=options.get("any_class", False),
        text_columns=tuple(to_list(options.get("text_column"))),
        label_column=options.get("label_column"),
        weight_column=options.get("weight_column"),
        group_column=options.get("group_column"),
        date_column=options.get("date_column"),
        has_header=options.get("header"),
        task=options.get("task"),
        encoding=options.get("encoding"),
        delimiter=options.get("delimiter"),
        password_command=options.get("password_command"),
    )
    loader = DatasetLoader(experiment, list_paths(sources), read_options, messages, labels)
    dataset = loader.load_dataset(executor)
    dataset.metadata = add_given_columns(dataset.metadata, groups, dates)
    return experiment.run(dataset, executor)


@dataclass(frozen=True)
class DatasetLoader:
    """Reads what `experiment` needs, from `paths` or else from `messages` and `labels`."""

    experiment: Experiment
    paths: list[str]
    options: ReadOptions
    messages: Iterable[MessageLike] | None = None
    labels: Iterable[Label] | None = None

    def list_input_paths(self) -> list[PathName]:
        """Return the files and directories that will be read."""
        messages = self.messages if isinstance(self.messages, Collection) else ()
        files = [message for message in messages if isinstance(message, os.PathLike)]
        return [*self._training_paths, *self.experiment.test_paths, *files]

    def load_dataset(
        self,
        executor: Executor | None,
        open_sources: Callable[[Paths, ReadOptions], Sources] = Sources,
    ) -> Dataset:
        """Read the input through `open_sources`, unless the report would overwrite some of it."""
        experiment = self.experiment
        if self.messages is not None and self._training_paths:
            raise UsageError("give either sources or messages, not both")
        if self.messages is None and self.labels is not None:
            raise UsageError("labels go with messages; sources carry their own")
        columns = self.options.weight_column, self.options.group_column, self.options.date_column
        if self.messages is not None and any(columns):
            raise UsageError("messages have no columns; pass a table's path, or groups and dates")
        if experiment.report_path:
            check_output_path(experiment.report_path, self.list_input_paths())
        if not experiment.compared[0].traits.takes_text:
            return self._load_feature_tables()

        is_calibrated = any(settings.traits.is_calibrated for settings in experiment.compared)
        options = replace(
            self.options,
            directory_classes=not is_calibrated,
            detect_topics=is_calibrated,
            detect_date=experiment.split_method.online,
        )
        sources = None
        if self.messages is None:
            training = DocumentStream.from_sources(
                sources := open_sources(self.paths, options), True
            )
        else:
            task = options.task or (None if is_calibrated else CLASSES_TASK)
            training = stream_labelled(self.messages, self.labels, task)

        def open_test(task: str, classes: list[str]) -> DocumentStream:
            """Read the test source as a model of the training source would."""
            test_sources = open_sources(experiment.test_paths, _to_test_options(options))
            schema = sources.table_schema if sources else None
            test_sources.adopt_model(task, classes, schema and schema._replace(weight_column=None))
            return DocumentStream.from_sources(test_sources, labelled_only=True)

        # The textbook experiment draws messages one by one, even if they are copies.
        requirements = Requirements(
            ids=is_calibrated or bool(experiment.test_paths),
            digests=is_calibrated,
            times=experiment.split_method.online,
            dates=bool(options.date_column),
            contents=bool(experiment.report_path),
        )
        test = open_test if experiment.test_paths else None
        dataset = TextDataset(training, test, experiment.compared, requirements, executor)
        if options.group_column and dataset.metadata.groups is None:
            raise UsageError(f"no source is a table, so none has a column {options.group_column!r}")
        return dataset

    @property
    def _training_paths(self) -> list[str]:
        return [*self.paths, *list_paths(self.options.spam), *list_paths(self.options.ham)]

    def _load_feature_tables(self) -> Dataset:
        from .table_dataset import TableDataset

        if (
            self.experiment.split_method.online
            or not self.paths
            or self._training_paths != self.paths
        ):
            raise UsageError("a table of features is given as a source, and cannot be run online")
        training, test = Sources(self.paths, self.options).read_feature_rows(), []
        if test_paths := self.experiment.test_paths:
            test = Sources(test_paths, _to_test_options(self.options)).read_feature_rows()
        return TableDataset(training, test)


def _to_test_options(options: ReadOptions) -> ReadOptions:
    return replace(options, spam=(), ham=(), weight_column=None)
