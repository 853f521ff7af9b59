"""Read feature tables, which have one sample in each row and one feature in each column."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from ..errors import SourceError
from ..labels.names import BINARY_CLASSES, LabelNormalizer, is_missing_cell
from ..tables.base import NumberedRow
from ..tables.cells import has_ambiguous_comma, parse_number, parse_weight
from ..tables.columns import list_unused_columns, resolve_other_columns
from ..tables.formats import open_table
from ..tables.layout import TableLayout, normalize_column_name
from ..tables.schema import ResolvedTable, TableSchema, format_column
from .options import ReadOptions
from .paths import Paths, get_file_id, list_paths, open_seekable, open_source

# These are not features: in a table that is sorted by class, a row number leaks the label.
_INDEX_COLUMN_NAMES = ("", "id", "index", "unnamed: 0", "index level 0")
# Fewer names than for a text table, because "type" or "y" may well be a feature.
_LABEL_COLUMN_NAMES = ("label", "class", "target", "species")


class FeatureRow(NamedTuple):
    """One row of a feature table.

    source: the row's name, such as `iris.csv:12`.
    values: the text of each feature, by column name.
    repeat: the number of earlier rows with the same values, in any table of the same run.
    weight, group, date: from the columns that the options name for them.
    """

    source: str
    values: dict[str, str]
    label: str | None = None
    repeat: int = 0
    weight: float = 1.0
    group: str | None = None
    date: str | None = None


def read_feature_rows(
    paths: Paths,
    options: ReadOptions | None = None,
    columns: Sequence[str] | None = None,
    record_table: Callable[[ResolvedTable], None] | None = None,
) -> list[FeatureRow]:
    """Read one or more feature tables, with the values, labels and repeats of one joined table.

    options: gives the encoding, the delimiter and the label column. By default that is the column
        with a label's name, or else the last.
    columns: the features to read, without a label. None reads the label and all other columns.
    record_table: is called for each table.
    """
    options = options or ReadOptions()
    tables = [
        (get_file_id(path), _read_table(path, options, columns, record_table))
        for path in list_paths(paths)
    ]
    rows = [row for _, table in tables for row in table]
    for name in dict.fromkeys(name for _, table in tables for name in table[0].values):
        _normalize_column([row for row in rows if name in row.values], name)
    normalizer = LabelNormalizer([*options.known_classes, *BINARY_CLASSES])
    class_names = normalizer.normalize_labels(Counter(row.label or "" for row in rows))
    return [
        row._replace(label=class_names[row.label or ""], repeat=repeat)
        for row, repeat in zip(rows, _count_repeats(tables), strict=True)
    ]


def _count_repeats(tables: list[tuple[Hashable, list[FeatureRow]]]) -> list[int]:
    """Return each row's repeat number. A file that occurs twice gets the same numbers again."""
    value_counts: Counter[tuple[str, ...]] = Counter()
    repeats_by_file: dict[Hashable, list[int]] = {}
    for file_id, rows in tables:
        if file_id in repeats_by_file:
            continue
        repeats = repeats_by_file[file_id] = []
        # The tables may order their columns differently.
        names = sorted(rows[0].values)
        for row in rows:
            key = tuple(map(row.values.__getitem__, names))
            repeats.append(value_counts[key])
            value_counts[key] += 1
    return [repeat for file_id, _ in tables for repeat in repeats_by_file[file_id]]


def _read_table(
    path: str,
    options: ReadOptions,
    columns: Sequence[str] | None,
    record_table: Callable[[ResolvedTable], None] | None,
) -> list[FeatureRow]:
    """Return the rows of one table, with values and labels as they are written."""
    with open_source(path) as stream, open_seekable(stream) as seekable:
        table = open_table(seekable, path, options.encoding, options.delimiter)
        request, stored = options.requested_schema, options.stored_schema
        named_request = request._replace(text_columns=tuple(columns or ()))
        layout = TableLayout.from_table(table, named_request, stored)
        rows = [
            (number, cells)
            for number, cells in table.read_nonempty_rows()
            if number >= layout.first_data_row_number and not _is_header(cells, layout)
        ]
    if not rows:
        raise SourceError(f"{path}: no rows")
    schema = resolve_other_columns(layout, request, None if columns else stored, False)
    if columns:
        schema = schema._replace(label_column=None)
        features = {name: layout.resolve_column(name) for name in columns}
    else:
        schema = schema._replace(label_column=_find_label_column(layout, schema, rows))
        features = _find_feature_columns(layout, schema)
    width = layout.width
    for number, cells in rows:
        if any(cells[width:]) or (len(cells) < width and table.delimiter):
            raise SourceError(f"{path}:{number}: {len(cells)} cells, but there are {width} columns")
        cells += [""] * (width - len(cells))
    if record_table:
        listed = ", ".join(map(format_column, features.values()))[:500]
        phrases = filter(None, [f"features from columns {listed}", schema.describe()])
        note = f"{path}: read {'; '.join(phrases)}{table.sheet_note}"
        record_table(ResolvedTable(path, tuple(layout.column_names), schema, note))
    indices = {name: layout.find_column(column) for name, column in features.items()}
    other_indices = {role: layout.find_column(c) for role, c in schema.get_other_columns().items()}
    if "label" in other_indices:
        _check_labels(path, rows, other_indices["label"])

    def build_row(name: str, cells: list[str]) -> FeatureRow:
        values = {feature: cells[index] for feature, index in indices.items()}
        others = {role: cells[index] for role, index in other_indices.items()}
        weight = parse_weight(others.get("weight", "1"), name)
        label, group, date = map(others.get, ("label", "group", "date"))
        return FeatureRow(name, values, label, 0, weight, group, date)

    return [build_row(f"{path}:{number}", cells) for number, cells in rows]


def _is_header(cells: list[str], layout: TableLayout) -> bool:
    names = layout.column_names
    return bool(names) and all(map(str.__eq__, map(normalize_column_name, cells), names))


def _check_labels(path: str, rows: list[NumberedRow], label_index: int) -> None:
    missing = set(filter(is_missing_cell, {cells[label_index] for _, cells in rows}))
    for number, cells in rows:
        if cells[label_index] in missing:
            raise SourceError(f"{path}:{number}: the label is empty")


def _find_label_column(layout: TableLayout, schema: TableSchema, rows: list[NumberedRow]) -> str:
    """Return the label column of `schema` or, if it has none, a plausible one."""
    if schema.label_column:
        return schema.label_column
    unused = list_unused_columns(layout, schema) or layout.list_columns()
    named = [column for column in unused if layout.get_column_name(column) in _LABEL_COLUMN_NAMES]
    index = layout.find_column(column := layout.choose_column("label", named or unused[-1:]))
    values = {cells[index] for _, cells in rows if index < len(cells)} - {""}
    if any((parse_number(value) or 0) % 1 for value in values):
        problem = "holds measurements"
    elif not named and len(rows) > 5 and not 1 < len(values) < len(rows):
        problem = "holds one value" if len(values) < 2 else "never repeats a value"
    else:
        return column
    raise SourceError(
        f"{layout.table_name}: column {format_column(column)} {problem}, so it is not a "
        "label column; name the label with --label-column"
    )


def _find_feature_columns(layout: TableLayout, schema: TableSchema) -> dict[str, str]:
    """Return the column of each feature, by name. Without a header, the names are numbers."""
    names = layout.column_names[: layout.width]
    features = {
        name: column
        for column in list_unused_columns(layout, schema)
        if (name := layout.get_column_name(column) if names else column) not in _INDEX_COLUMN_NAMES
    }
    if not features:
        raise SourceError(f"{layout.table_name}: needs a feature column in addition to the label")
    if duplicates := [name for name, count in Counter(names).items() if count > 1 and name]:
        raise SourceError(f"{layout.table_name}: two columns are named {duplicates[0]!r}")
    return features


def _normalize_column(rows: list[FeatureRow], name: str) -> None:
    """Normalize the feature `name` in place: Unicode, stray full stops and decimal commas."""
    values = [unicodedata.normalize("NFKC", row.values[name]).replace("−", "-") for row in rows]
    distinct = set(values)
    values = [v[:-1] if v[-1:] == "." and v[:-1] in distinct else v for v in values]
    with_comma = [i for i, value in enumerate(values) if re.fullmatch(r"-?\d+,\d+", value)]
    if with_comma and all(has_ambiguous_comma(values[i]) for i in with_comma):
        raise SourceError(
            f"{rows[with_comma[0]].source}: the comma in {values[with_comma[0]]} may separate "
            "decimals or thousands; write a decimal point, or remove the comma"
        )
    for index in with_comma:
        values[index] = values[index].replace(",", ".")
    for row, value in zip(rows, values, strict=True):
        row.values[name] = value
