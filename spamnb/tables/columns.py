"""Resolve a table's schema: from the options, else the model's, else unambiguous evidence."""

import re
from collections.abc import Iterable

from ..errors import SourceError
from ..labels.names import HAM, SPAM, fold_text, parse_spam_label
from .cells import is_number_or_date
from .layout import (
    DEFINITE_LABEL_COLUMN_NAMES,
    LABEL_COLUMN_NAMES,
    TEXT_COLUMN_NAMES,
    TableLayout,
)
from .schema import TableSchema, format_column

_SUBJECT, _TITLE_NAMES = "subject", ("title", "headline")
HEADING_NAMES = (_SUBJECT, *_TITLE_NAMES)
_DATE_NAME = re.compile(r"\b(?:date|time|datetime|timestamp|created|received)\b")
_DATE_VALUE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b")
_NESTED_VALUE = re.compile(r'\[*\{".*\}\]*', re.DOTALL)
# A column whose cells have this many words on average holds sentences.
_MIN_SENTENCE_WORDS = 3
# Among columns of shorter cells, the text must be this many times as long as any other.
_MIN_LENGTH_RATIO = 1.5
_MAX_CLASS_NAME_LENGTH = 100


def resolve_other_columns(
    layout: TableLayout, request: TableSchema, stored: TableSchema | None, detect_date: bool
) -> TableSchema:
    """Return the columns that `request` names, completed by the `stored` label and weight columns.

    detect_date: look for a date column, unless `request` has one.
    """
    columns = request.get_other_columns()
    for role, column in stored.get_other_columns().items() if stored else ():
        if stored and _has_stored_column(layout, stored, column):
            columns.setdefault(role, column)
    columns = {role: layout.resolve_column(column) for role, column in columns.items()}
    schema = TableSchema(
        tuple(map(layout.resolve_column, request.text_columns)),
        label_column=columns.get("label"),
        weight_column=columns.get("weight"),
        group_column=columns.get("group"),
        date_column=columns.get("date"),
        has_header=layout.header_row_number is not None,
        column_count=layout.width,
        is_declared=bool(request.text_columns),
    )
    if detect_date and not schema.date_column:
        schema = schema._replace(date_column=_detect_date_column(layout, schema))
    if schema.label_column in (*schema.text_columns, schema.weight_column or ""):
        role = "weight" if schema.label_column == schema.weight_column else "text"
        raise SourceError(
            f"{layout.table_name}: the {role} and the label cannot be the same column"
        )
    return schema


def resolve_text_columns(
    layout: TableLayout, schema: TableSchema, stored: TableSchema | None
) -> TableSchema:
    """Return `schema` with its own text columns, or the `stored` ones, or else detected ones."""
    if schema.text_columns:
        return schema
    expected = stored.document_columns if stored else []
    missing = [c for c in expected if stored and not _has_stored_column(layout, stored, c)]
    if stored and expected and not missing:
        return schema._replace(
            text_columns=stored.text_columns,
            subject_column=stored.subject_column,
            is_declared=stored.is_declared,
        )
    unused = list_unused_columns(layout, schema)
    # A list of bare texts has nothing to confuse, and a conventional name may replace a guess.
    if stored and missing and (schema.has_header or layout.width > 1):
        is_conventional = not schema.has_header or not set(unused).isdisjoint(TEXT_COLUMN_NAMES)
        if stored.is_declared or missing != expected or not is_conventional:
            raise SourceError(
                f"{layout.table_name}: the model reads text from column "
                f"{format_column(missing[0])}, but this table has {layout.describe_columns()}; "
                "pass --text-column"
            )
    text = _detect_text_column(layout, unused)
    titles = [name for name in _TITLE_NAMES if name in unused and name != text]
    subject = _SUBJECT if _SUBJECT in unused and text != _SUBJECT else None
    return schema._replace(text_columns=(*titles, text), subject_column=subject)


def detect_label_columns(layout: TableLayout, schema: TableSchema) -> tuple[list[str], list[str]]:
    """Return the columns that are evidently labels, and those that only might be.

    Of equivalent columns, such as `topic` and `topic_id`, one is kept.
    """
    samples = {c: v for c in list_unused_columns(layout, schema) if (v := layout.get_sample(c))}
    named = [name for name in LABEL_COLUMN_NAMES if name in samples]
    definite = [name for name in named if name in DEFINITE_LABEL_COLUMN_NAMES]
    spam_or_ham = [column for column in samples if _is_mostly_spam_or_ham(samples[column])]
    candidates = evident = [*spam_or_ham, *(definite or named)]
    if not (definite or spam_or_ham):
        is_complete = layout.is_sample_complete
        candidates = named + [c for c in samples if _is_categorical(samples[c], is_complete)]
    distinct: dict[tuple[object, ...], str] = {}
    for column in candidates:
        distinct.setdefault(_compute_equivalence_key(layout, column), column)
    columns = distinct.values()
    return [c for c in columns if c in evident], [c for c in columns if c not in evident]


def _has_stored_column(layout: TableLayout, stored: TableSchema, column: str) -> bool:
    """A column number applies only to a table of the same shape."""
    shape = layout.header_row_number is not None, layout.width
    is_same_shape = shape == (stored.has_header, stored.column_count)
    return column in layout.list_columns() and (is_same_shape or not column.isdecimal())


def list_unused_columns(layout: TableLayout, schema: TableSchema) -> list[str]:
    """Return the columns of `layout` that have no role in `schema`."""
    used = schema.list_columns()
    return [column for column in layout.list_columns() if column not in used]


def _detect_date_column(layout: TableLayout, schema: TableSchema) -> str | None:
    samples = {c: v for c in list_unused_columns(layout, schema) if (v := layout.get_sample(c))}
    dated = [column for column, values in samples.items() if all(map(_DATE_VALUE.match, values))]
    candidates = dated or [c for c in samples if _DATE_NAME.search(layout.get_column_name(c))]
    return layout.choose_column("date", candidates) if candidates else None


def _detect_text_column(layout: TableLayout, columns: list[str]) -> str:
    """Return the only one of `columns` with a text column's name, or with sentences."""
    samples = {column: layout.get_sample(column) for column in columns}
    nested = [c for c, v in samples.items() if v and all(map(_NESTED_VALUE.fullmatch, v))]
    named = [c for c in columns if layout.get_column_name(c) in TEXT_COLUMN_NAMES]
    named = [column for column in named if column not in nested]
    # A column named "email" may hold addresses, and one named "message" numbers.
    if candidates := [c for c in named if not all(map(_is_identifier, samples[c]))]:
        return layout.choose_column("text", candidates)
    if candidates := [column for column in named if not samples[column]]:
        return candidates[0]
    if nested:
        raise SourceError(
            f"{layout.table_name}: the values of column {format_column(nested[0])} are nested "
            "objects; export flat records with a text and a label, or pass --text-column"
        )
    others = [c for c in columns if c not in LABEL_COLUMN_NAMES and not _DATE_NAME.search(c)]
    prose = [column for column in others if _is_prose(samples[column])]
    candidates = [c for c in prose if c not in (_SUBJECT, *_TITLE_NAMES)] or prose or named
    if not candidates:
        raise SourceError(
            f"{layout.table_name}: no column holds text; name one with --text-column or, for a "
            "table of features, use --algorithm categorical or gaussian"
        )
    lengths = {c: _count_words(samples[c]) + sum(map(len, samples[c])) / 8 for c in candidates}
    longest = max(lengths.values())
    candidates = [
        column
        for column in sorted(lengths, key=lengths.__getitem__, reverse=True)
        if _MIN_LENGTH_RATIO * lengths[column] > longest or _has_sentences(samples[column])
    ]
    return layout.choose_column("text", candidates)


def _compute_equivalence_key(layout: TableLayout, column: str) -> tuple[object, ...]:
    index = layout.find_column(column)
    cells = [fold_text("".join(row[index : index + 1])) for row in layout.sample_rows]
    if all(map(parse_spam_label, filter(None, cells))):
        return tuple(map(parse_spam_label, cells))
    codes: dict[str, int] = {}
    return column.partition(" ")[0], *(codes.setdefault(cell, len(codes)) for cell in cells)


def _count_words(values: Iterable[str]) -> int:
    return sum(len(value.split()) for value in values)


def _has_sentences(values: list[str]) -> bool:
    is_long = _count_words(values) >= _MIN_SENTENCE_WORDS * len(values)
    return is_long and not _is_categorical(values, is_complete=False)


def _is_identifier(value: str) -> bool:
    return is_number_or_date(value) or bool(re.fullmatch(r"[^\s@]{1,64}@\S{1,255}", value))


def _is_prose(values: list[str]) -> bool:
    has_words = any(re.search(r"[^\W\d]", v) and not is_number_or_date(v) for v in values)
    return has_words and not all(map(parse_spam_label, values))


def _is_mostly_spam_or_ham(values: list[str]) -> bool:
    labels = [parse_spam_label(value, truth_values=False) for value in values]
    # A priority column may be mostly "normal", which is also a word for ham.
    is_about_spam = SPAM in labels or HAM in map(fold_text, values)
    return is_about_spam and 2 * sum(map(bool, labels)) > len(values)


def _is_categorical(values: list[str], is_complete: bool) -> bool:
    """Return whether `values` are short, repeat, and are neither dates nor measurements."""
    distinct = set(values)
    if len(distinct) > 1 and all(map(parse_spam_label, distinct)):
        return True
    # The sample of a table that is sorted by class may have only one class.
    has_repeats = (2 if is_complete else 1) <= len(distinct) <= 0.75 * len(values)
    is_continuous = all(
        is_number_or_date(value) and not re.fullmatch(r"-?\d+(\.0)?", value) for value in distinct
    )
    return has_repeats and not is_continuous and max(map(len, distinct)) <= _MAX_CLASS_NAME_LENGTH
