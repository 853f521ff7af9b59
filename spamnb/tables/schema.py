"""The schema of a table: which of its columns holds what. A model stores it."""

from typing import Any, NamedTuple

from ..errors import CorruptModelError, SourceError
from ..serialization import deserialize_fields, serialize_fields

# Only evaluation reads the group and date columns, so they are not stored.
_STORED_FIELDS = {
    "text_columns": "text_columns",
    "subject_column": "subject_column",
    "label_column": "label_column",
    "weight_column": "weight_column",
    "header": "has_header",
    "column_count": "column_count",
    "declared": "is_declared",
}


class TableSchema(NamedTuple):
    """The columns of a table, each by name or by number from 1. In a request, None is undecided.

    text_columns: are joined in this order.
    subject_column: becomes a `Subject:` line above the text.
    column_count: that of the table, which tells whether numbers apply to another one.
    is_declared: the user named `text_columns`, so no other column may replace them.
    """

    text_columns: tuple[str, ...] = ()
    subject_column: str | None = None
    label_column: str | None = None
    weight_column: str | None = None
    group_column: str | None = None
    date_column: str | None = None
    has_header: bool | None = None
    column_count: int = 0
    is_declared: bool = False

    @classmethod
    def deserialize(cls, stored: dict[str, Any]) -> "TableSchema":
        """Invert `serialize`. Raise `CorruptModelError` if `stored` is not a schema."""
        try:
            schema = cls(**deserialize_fields(stored, _STORED_FIELDS))
            if all(isinstance(column, str) for column in schema.list_columns()):
                return schema._replace(text_columns=tuple(schema.text_columns))
        except TypeError:
            pass
        raise CorruptModelError("its table schema cannot be read")

    def serialize(self) -> dict[str, Any]:
        """Return the fields that a model stores, under their stored keys."""
        return serialize_fields(self, _STORED_FIELDS) | {"text_columns": list(self.text_columns)}

    @property
    def document_columns(self) -> list[str]:
        """The subject column, if there is one, and the text columns."""
        return [*filter(None, [self.subject_column]), *self.text_columns]

    def get_other_columns(self) -> dict[str, str]:
        """Return the columns that are no part of the document, by their role."""
        columns = self.label_column, self.weight_column, self.group_column, self.date_column
        roles = "label", "weight", "group", "date"
        return {role: column for role, column in zip(roles, columns, strict=True) if column}

    def list_columns(self) -> list[str]:
        """Return every column that has a role."""
        return [*self.document_columns, *self.get_other_columns().values()]

    def describe(self) -> str:
        """Return a phrase such as "text from column 'body', labels from 'team'"."""
        phrases = [f"{r}s from {format_column(c)}" for r, c in self.get_other_columns().items()]
        if columns := " and ".join(map(format_column, self.document_columns)):
            phrases.insert(0, f"text from column {columns}")
        return ", ".join(phrases) + ("" if self.has_header else ", with no header")


def format_column(column: str) -> str:
    """Return the quoted name of `column`, or its number."""
    return column if column.isdecimal() else repr(column)


class ResolvedTable(NamedTuple):
    """A table's `name`, `column_names` and `schema`, and a `note` that tells the user about it."""

    name: str
    column_names: tuple[str, ...]
    schema: TableSchema
    note: str

    def check_consistent(self, other: "ResolvedTable") -> None:
        """Raise `SourceError` if one table ignores the column that the other has in a role."""
        texts = ("".join(table.schema.text_columns[-1:]) for table in (self, other))
        labels = (table.schema.label_column for table in (self, other))
        for role, (ours, theirs) in (("text", texts), ("label", labels)):
            is_shared = ours in other.column_names or theirs in self.column_names
            if ours and theirs and ours != theirs and is_shared:
                raise SourceError(
                    f"{self.name}: the {role} seems to be column {format_column(ours)}, but in "
                    f"{other.name} column {format_column(theirs)}; pass --{role}-column"
                )
