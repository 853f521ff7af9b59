"""Find the header row of a table, and look up its columns by name or number."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..errors import SourceError
from ..labels.names import SPAM, fold_text, parse_spam_label
from .base import Table
from .cells import is_number_or_date
from .schema import TableSchema, format_column

# Each list is in order of preference.
TEXT_COLUMN_NAMES = (
    "text,message,body,email text,message text,content,contents,sms,email,mail,msg,document,"
    "review,comment,tweet,sentence,v2".split(",")
)
DEFINITE_LABEL_COLUMN_NAMES = "label,labels,class,target,spam/ham,is spam,isspam,is ham".split(",")
LABEL_COLUMN_NAMES = DEFINITE_LABEL_COLUMN_NAMES + (
    "spam,category,email type,type,species,sentiment,topic,intent,y,v1".split(",")
)
_SAMPLE_ROWS = 1000
_HEADER_SEARCH_ROWS = 30
_MAX_COMPARED_COLUMNS = 50
# A typical column name has at most this many words and characters. No name exceeds the last limit.
_TYPICAL_NAME_WORDS, _TYPICAL_NAME_LENGTH, _MAX_NAME_LENGTH = 3, 40, 100
_MIN_ROWS_BELOW_LONE_NAME = 5


def normalize_column_name(cell: str) -> str:
    """Return a header `cell` in lower case, with single spaces for underscores and white space."""
    return fold_text(cell[:200].replace("_", " "))


def is_known_column_name(cell: str) -> bool:
    """Return whether `cell` is a common name for a text column or a label column."""
    name = normalize_column_name(cell)
    return name in TEXT_COLUMN_NAMES or name in LABEL_COLUMN_NAMES


def has_spam_label(row: list[str]) -> bool:
    """Return whether `row` has several cells, one of which is a word for spam or ham."""
    return len(row) > 1 and any(parse_spam_label(cell, truth_values=False) for cell in row)


def _count_filled_cells(row: list[str]) -> int:
    # The first cell always counts, because an index column is saved without a name.
    return 1 + sum(map(bool, row[1:]))


def _has_recurring_cell(row: list[str], later_rows: Sequence[list[str]]) -> bool:
    """Return whether a cell of `row` recurs in its column, as data does but a name does not."""
    cells = [(index, cell) for index, cell in enumerate(row[:_MAX_COMPARED_COLUMNS]) if cell]
    return any(
        other[index : index + 1] == [cell]
        for index, cell in cells
        for other in later_rows
        if other != row
    )


def _resembles_names(row: list[str]) -> bool:
    return all(
        len(cell) <= _TYPICAL_NAME_LENGTH and len(cell.split()) <= _TYPICAL_NAME_WORDS
        for cell in row[:_MAX_COMPARED_COLUMNS]
    )


def _detect_header(row: list[str], later_rows: Sequence[list[str]]) -> bool | None:
    """Return whether `row`, which has no known name, is a header; or None if that is ambiguous."""
    words = ["" if is_number_or_date(cell) else cell for cell in row[:_MAX_COMPARED_COLUMNS]]
    if _has_recurring_cell(words, later_rows) or max(map(len, words)) > _MAX_NAME_LENGTH:
        return False
    if len(row) > 2 and row == list(map(str, range(len(row)))):
        return None
    has_number, has_type_change = False, False
    for index, cell in enumerate(row[:_MAX_COMPARED_COLUMNS]):
        below = {is_number_or_date(r[index]) for r in later_rows if index < len(r) and r[index]}
        if cell and below == {not is_number_or_date(cell)}:
            has_type_change = True
        elif cell and is_number_or_date(cell):
            has_number = True
    if has_type_change:
        return None if has_number else True
    short_count = sum(map(_resembles_names, later_rows))
    is_distinct = _resembles_names(row) and any(words) and 2 * short_count <= len(later_rows)
    if has_number:
        return None if is_distinct and later_rows else False
    if len(row) == 1:
        is_lone_name = is_distinct and not short_count
        return None if is_lone_name and len(later_rows) >= _MIN_ROWS_BELOW_LONE_NAME else False
    # In a table of categories every row is short, but only the header has no recurring cell.
    has_categories = all(2 * len(set(c)) <= len(c) for c in zip(*later_rows, strict=False))
    return ((is_distinct or has_categories) and _resembles_names(row)) or None


def _score_header(row: list[str], requested_names: set[str]) -> int:
    """Return 2 for each requested name in `row`, plus 1 for a text name and 1 for a label name."""
    names = set(map(normalize_column_name, row))
    has_text = not names.isdisjoint(TEXT_COLUMN_NAMES)
    has_label = not names.isdisjoint(LABEL_COLUMN_NAMES) and (has_text or SPAM not in names)
    return 2 * len(requested_names & names) + has_text + has_label


def _find_first_row(
    rows: list[list[str]], requested_names: set[str], has_header: bool | None
) -> tuple[int, bool | None]:
    """Return the index of the first row below any titles, and whether it is a header, if known."""
    if has_header is False:
        return 0, False
    top_rows = rows[:_HEADER_SEARCH_ROWS]
    scores = [_score_header(row, requested_names) for row in top_rows]
    filled_counts = list(map(_count_filled_cells, top_rows))
    modal_count = Counter(map(_count_filled_cells, rows[-50:])).most_common(1)[0][0]
    first_full = next((i for i, count in enumerate(filled_counts) if count >= modal_count), 0)
    labelled = [i for i, row in enumerate(top_rows) if has_spam_label(row) and scores[i] < 2]
    candidates = range(labelled[0] if labelled else len(top_rows))
    best = max(candidates, key=lambda i: (scores[i], filled_counts[i]), default=None)
    if best is not None and scores[best] > 1:
        return best, True
    # A single known name may also be a class name or a short text.
    if best is not None and scores[best] and (best <= first_full or modal_count > 1):
        upper_rows, later_rows = top_rows[min(first_full, best) : best + 1], rows[best + 1 :]
        is_data = any(_has_recurring_cell(row, later_rows) for row in upper_rows)
        if not is_data and _resembles_names(top_rows[best]):
            return best, True
    if has_header:
        return first_full, True
    if labelled and 2 * len(labelled) > len(top_rows) - labelled[0]:
        return (labelled[0] - 1, True) if labelled[0] > first_full else (labelled[0], False)
    first_row = rows[first_full][: None if modal_count > 1 else 1]
    return first_full, _detect_header(first_row, rows[first_full + 1 :])


class TableLayout(NamedTuple):
    """The header and the first rows of a table.

    column_names: normalized; empty if there is no header.
    header_row_number: None if there is no header.
    first_data_row_number: rows with lower numbers are titles or the header.
    sample_rows: the first data rows.
    is_sample_complete: `sample_rows` has every data row.
    """

    table_name: str
    column_names: list[str]
    header_row_number: int | None
    first_data_row_number: int
    sample_rows: list[list[str]]
    is_sample_complete: bool

    @classmethod
    def from_table(
        cls, table: Table, request: TableSchema, stored: TableSchema | None = None
    ) -> "TableLayout":
        """Detect the layout of `table`, given the options' `request` and a model's `stored` schema.

        A row that has the names of their columns is the header.
        """
        sample, is_complete = table.read_sample(_SAMPLE_ROWS)
        if not sample:
            return cls(table.name, [], None, 0, [], True)
        rows = [cells for _, cells in sample]
        columns = [*request.list_columns(), *(stored.text_columns if stored else ())]
        requested = {normalize_column_name(column) for column in columns if not column.isdigit()}
        index, is_header = (
            (0, True)
            if table.has_named_columns
            else _find_first_row(rows, requested, request.has_header)
        )
        number = sample[index][0]
        shape = False, len(rows[index])
        if is_header is None and not (stored and shape == (stored.has_header, stored.column_count)):
            raise SourceError(
                f"{table.name}:{number}: {', '.join(rows[index])!r:.100} may be a header or data; "
                "pass --header or --no-header"
            )
        if not is_header:
            return cls(table.name, [], None, number, rows[index:], is_complete)
        names = list(map(normalize_column_name, rows[index]))
        return cls(table.name, names, number, number + 1, rows[index + 1 :], is_complete)

    @property
    def width(self) -> int:
        """The column count, up to the last named column or else the last that most rows fill."""
        rows = [self.column_names] if self.column_names else self.sample_rows[:200]
        counts = Counter(max((n for n, c in enumerate(row, 1) if c), default=0) for row in rows)
        return min(counts, key=lambda width: (-counts[width], width), default=0)

    def list_columns(self) -> list[str]:
        """Return each column's name or, if that does not identify it, its number from 1."""
        counts = Counter(names := self.column_names[: self.width] or [""] * self.width)
        return [
            name if name and counts[name] == 1 and not name.isdecimal() else str(number)
            for number, name in enumerate(names, 1)
        ]

    def describe_columns(self) -> str:
        """Return the names of the columns or their count, for an error message."""
        names = ", ".join(filter(None, self.column_names))
        return names[:300] or f"{self.width} columns and no header"

    def resolve_column(self, column: str) -> str:
        """Return the item of `list_columns` that a user's `column` means."""
        name, names = normalize_column_name(column), self.column_names
        if names.count(name) > 1:
            raise SourceError(
                f"{self.table_name}: two columns are named {column!r}; give its number"
            )
        if name and name in names:
            return self.list_columns()[names.index(name)]
        if column.isdecimal() and 1 <= int(column[:9]) <= self.width:
            return self.list_columns()[int(column) - 1]
        raise SourceError(
            f"{self.table_name}: no column {column!r}; it has {self.describe_columns()}"
        )

    def find_column(self, column: str) -> int:
        """Return the index of `column`, which is an item of `list_columns`."""
        return int(column) - 1 if column.isdecimal() else self.column_names.index(column)

    def get_column_name(self, column: str) -> str:
        """Return the name of `column` in the header, or an empty string."""
        return self.column_names[self.find_column(column)] if self.column_names else ""

    def get_sample(self, column: str) -> list[str]:
        """Return the non-empty cells of `column` in `sample_rows`."""
        index = self.find_column(column)
        return [row[index] for row in self.sample_rows if index < len(row) and row[index]]

    def choose_column(self, role: str, candidates: Sequence[str]) -> str:
        """Return the only one of the `candidates` for a `role`, or raise `SourceError`."""
        if len(candidates) == 1:
            return candidates[0]
        columns = " or ".join(map(format_column, candidates[:10]))
        raise SourceError(
            f"{self.table_name}: the {role} may be column {columns}; pass --{role}-column"
        )
