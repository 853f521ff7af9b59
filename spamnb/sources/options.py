"""The options for reading sources."""

from dataclasses import dataclass

from ..errors import UsageError
from ..fileio import PathName
from ..labels.task import check_task
from ..tables.schema import TableSchema
from .paths import Paths

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    """The options for reading sources.

    spam, ham: additional sources, whose messages get that label.
    sent: additional sources, of mail that the user sent. Only training reads them.
    text_columns, label_column: a table's columns, by name or by number from 1.
    weight_column, group_column, date_column: likewise, for `Batch.weights`, `groups` and `dates`.
    detect_date: without a `date_column`, use the one column that holds dates, if there is one.
    has_header: whether a table has a header row. None detects it.
    task: `spam` or `classes`. None leaves it to the model, or else to the labels.
    encoding, delimiter: those of a table. None detects them.
    any_class: every subdirectory name, and every value of a label column, is a class.
    directory_classes: every subdirectory name is a class, because of the algorithm or the task.
    detect_topics: subdirectories are classes if they are clearly topics and not mail folders.
    for_classification: a table row without text is a message too, no label column is guessed, and
        repeats are not numbered.
    include_unsupported: also yield the messages for which their mailbox is no evidence, without a
        label. Training needs them to detect a move.
    exclude: model files. They and their auxiliary files are never opened.
    password_command: a shell command that prints the password of an IMAP account.
    stored_schema, known_classes: those of the model that the sources are read for.
    """

    spam: Paths = ()
    ham: Paths = ()
    sent: Paths = ()
    text_columns: tuple[str, ...] = ()
    label_column: str | None = None
    weight_column: str | None = None
    group_column: str | None = None
    date_column: str | None = None
    detect_date: bool = False
    has_header: bool | None = None
    task: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    any_class: bool = False
    directory_classes: bool = False
    detect_topics: bool = False
    for_classification: bool = False
    include_unsupported: bool = False
    exclude: tuple[PathName, ...] = ()
    password_command: str | None = None
    stored_schema: TableSchema | None = None
    known_classes: tuple[str, ...] = ()

    @property
    def requested_schema(self) -> TableSchema:
        """What these options say about a table's columns and header."""
        columns = self.label_column, self.weight_column, self.group_column, self.date_column
        return TableSchema(self.text_columns, None, *columns, self.has_header)

    def __post_init__(self) -> None:
        check_task(self.task)
        if self.has_header not in (None, True, False):
            raise UsageError(f"header must be True, False or None, not {self.has_header!r:.60}")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding).decode(self.encoding, "replace")
            except (LookupError, ValueError):
                raise UsageError(f"{self.encoding!r} is not the name of an encoding") from None
        if self.delimiter is not None:
            delimiter = _DELIMITER_NAMES.get(self.delimiter.lower(), self.delimiter)
            if len(delimiter) != 1 or delimiter in '"\r\n':
                raise UsageError(f"the delimiter must be one character or tab, not {delimiter!r}")
            object.__setattr__(self, "delimiter", delimiter)
