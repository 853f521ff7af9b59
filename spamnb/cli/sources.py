"""The command-line options that name sources, and the report of what was read from them."""

import functools
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import click

from ..fileio import PathName
from ..kernels import COMPILER_ADVICE, has_compiled_kernels
from ..labels.task import TASKS
from ..sources.folders import decode_folder_name
from ..sources.options import ReadOptions
from ..sources.paths import Paths
from ..sources.reader import Sources
from ..sources.statistics import BatchStatistics
from .output import print_notice

Command = Callable[..., Any]

_MAX_LISTED_SOURCES = 20
_MAX_PRINTED_WARNINGS = 20
_MIN_BULK_MESSAGES = 33


class ReportingSources(Sources):
    """`Sources` that print progress, warnings and final statistics to standard error.

    prints_lines: the command prints a line for each message, so a terminal needs no progress line.
    """

    def __init__(self, paths: Paths, options: ReadOptions, prints_lines: bool = False) -> None:
        super().__init__(paths, options, self._print_warning)
        self._show_progress = sys.stderr.isatty() and not (prints_lines and sys.stdout.isatty())
        self._message_count = 0

    def record_statistics(self, statistics: BatchStatistics) -> Sequence[str]:
        names = super().record_statistics(statistics)
        was_small = self._message_count < _MIN_BULK_MESSAGES
        self._message_count += len(names)
        if was_small and self._message_count >= _MIN_BULK_MESSAGES and not has_compiled_kernels():
            print_notice(COMPILER_ADVICE)
        if self._show_progress and self._message_count > 1:
            print(f"\rreading: {self._message_count:,}", end="", file=sys.stderr, flush=True)
        return names

    def finish_run(self) -> None:
        if self._show_progress:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        super().finish_run()
        if (hidden_count := self._warning_count - _MAX_PRINTED_WARNINGS) > 0:
            print_notice(f"{hidden_count:,} more files could not be read")
        if self._labelled_only:
            self._print_folder_statistics()
        if self._message_count:
            self._print_source_statistics()

    def _print_folder_statistics(self) -> None:
        for source in self.statistics:
            if list(source.folders) != [source.name.rstrip("/")]:
                for name, folder in sorted(source.folders.items()):
                    print_notice(f"  {replace(folder, name=decode_folder_name(name))}")

    def _print_source_statistics(self) -> None:
        is_listed = len(self.statistics) <= _MAX_LISTED_SOURCES
        for source in self.statistics if is_listed else [self.sum_statistics()]:
            if source.skipped or source.read.total() != 1:
                print_notice(str(source))

    def _report_columns(self, note: str) -> None:
        print_notice(note)

    def _print_warning(self, warning: str) -> None:
        if self._warning_count <= _MAX_PRINTED_WARNINGS:
            print_notice(warning)


@dataclass(frozen=True)
class SourceArguments:
    """The sources on a command line, and the options for reading them. False if there are none."""

    paths: tuple[str, ...]
    options: ReadOptions

    def __bool__(self) -> bool:
        return bool(self.paths or self.options.spam or self.options.ham or self.options.sent)

    def open(
        self,
        model: PathName | None = None,
        directory_classes: bool = False,
        detect_topics: bool = False,
        for_classification: bool = False,
        prints_lines: bool = False,
    ) -> ReportingSources:
        """Return the sources, ready to be read.

        model: a model file that must not be opened as a source.
        directory_classes, detect_topics, for_classification: see `ReadOptions`.
        prints_lines: see `ReportingSources`.
        """
        options = replace(
            self.options,
            exclude=(*self.options.exclude, model) if model else self.options.exclude,
            directory_classes=directory_classes,
            detect_topics=detect_topics,
            for_classification=for_classification,
        )
        return ReportingSources(self.paths, options, prints_lines)


class LabelledCommand(click.Command):
    """A command that refuses `--spam a b`, where `b` would be parsed as an unlabelled SOURCE."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words = [w for arg in args for w in (arg.split("=", 1) if arg.startswith("--") else [arg])]
        for option, path, next_word in zip(words, words[1:], words[2:], strict=False):
            if option in ("--spam", "--ham", "--sent", "--test") and (
                next_word == "-" or next_word[:1] != "-"
            ):
                raise click.UsageError(
                    f"{option} takes one path, but {next_word!r} follows {path!r}; repeat "
                    f"{option} for each path, and put any SOURCE first"
                )
        return super().parse_args(ctx, args)


_LABEL_OPTIONS = (
    click.option("--spam", metavar="PATH", multiple=True, help="A source of spam; repeatable."),
    click.option("--ham", metavar="PATH", multiple=True, help="A source of ham; repeatable."),
    click.option("--any-class", is_flag=True, help="Make each subdirectory or label a class."),
    click.option(
        "--task",
        type=click.Choice(TASKS),
        help="spam makes a spam filter, with 1 or yes as spam; classes keeps labels as written.  "
        "[default: the model's, else spam only for labels or a column named like spam]",
    ),
    click.option("--weight-column", metavar="NAME", help="A table's column of row weights."),
)
_FORMAT_OPTIONS = (
    click.option(
        "--text-column",
        "text_columns",
        metavar="NAME",
        multiple=True,
        help="A table's text column, by name or number; repeat it to join several.",
    ),
    click.option("--label-column", metavar="NAME", help="A table's label column."),
    click.option(
        "--header/--no-header",
        "has_header",
        default=None,
        help="Whether a table's first row names its columns; detected by default.",
    ),
    click.option("--encoding", metavar="NAME", help="A table's encoding; detected by default."),
    click.option("--delimiter", metavar="C", help="A table's delimiter; detected by default."),
    click.option("--password-command", metavar="CMD", help="Prints an IMAP source's password."),
)
_OPTION_NAMES = (
    "spam ham sent any_class task text_columns label_column weight_column has_header encoding "
    "delimiter password_command"
).split()


def _add_source_parameters(command: Command, *parameters: Callable[[Command], Command]) -> Command:
    @functools.wraps(command)
    def run_with_sources(*arguments: Any, sources: tuple[str, ...], **values: Any) -> Any:
        options = ReadOptions(**{n: values.pop(n) for n in _OPTION_NAMES if n in values})
        return command(*arguments, source_arguments=SourceArguments(sources, options), **values)

    decorated: Command = run_with_sources
    for parameter in reversed(parameters):
        decorated = parameter(decorated)
    return decorated


def add_source_options(command: Command) -> Command:
    """Add SOURCE... and the table options. `command` receives them as `source_arguments`."""
    argument = click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
    return _add_source_parameters(command, argument, *_FORMAT_OPTIONS)


def add_labelled_source_options(command: Command) -> Command:
    """Add those options, and those that give labels. Use it with `LabelledCommand`."""
    argument = click.argument("sources", metavar="[SOURCE]...", nargs=-1)
    return _add_source_parameters(command, argument, *_LABEL_OPTIONS, *_FORMAT_OPTIONS)
