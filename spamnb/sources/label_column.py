"""Choose the label column of a table in its context, and turn its cells into class names."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice, repeat
from typing import TypeAlias

from ..errors import SourceError
from ..labels import task as tasks
from ..labels.names import (
    BINARY_CLASSES,
    LabelNormalizer,
    find_missing_markers,
    fold_text,
    normalize_spam_label,
    parse_spam_label,
)
from ..labels.task import CLASSES_TASK, SPAM_TASK
from ..tables import columns
from ..tables.base import RowBlock
from ..tables.layout import TableLayout
from ..tables.schema import TableSchema, format_column
from ..tables.text_table import TextTable
from .folders import LabelContext
from .options import ReadOptions

# The class name of each label cell. Any other cell means that a row has no label.
ClassNames: TypeAlias = dict[str, str | None]

_PLAIN_LABELS = frozenset((*BINARY_CLASSES, ""))


def resolve_schema(
    layout: TableLayout, options: ReadOptions, context: LabelContext
) -> tuple[TableSchema, bool]:
    """Return the schema of a table of texts, and whether its label column is only a guess."""
    stored = options.stored_schema
    if stored and options.for_classification:
        stored = stored._replace(label_column=None, weight_column=None)
    request = options.requested_schema
    schema = columns.resolve_other_columns(layout, request, stored, options.detect_date)
    schema = columns.resolve_text_columns(layout, schema, stored)
    if schema.label_column or options.for_classification:
        return schema, False
    evident, possible = columns.detect_label_columns(layout, schema)
    if context.explicit_label:
        # Only truth values can tell which rows do not have that label.
        possible = [c for c in possible if _has_both_truth_values(layout.get_sample(c))]
    candidates = evident + possible
    if not candidates or (context.explicit_label and len(candidates) > 1):
        return schema, False
    column = layout.choose_column("label", candidates)
    if possible and not _has_both_truth_values(layout.get_sample(column)):
        is_renamed = stored and stored.label_column and stored.has_header and schema.has_header
        if is_renamed or not context.is_unlabelled:
            rival = "the model was trained on another" if is_renamed else "its name is a label too"
            raise SourceError(
                f"{layout.table_name}: the label may be column {format_column(column)}, but "
                f"{rival}; pass --label-column, --spam or --ham"
            )
    return schema._replace(label_column=column), bool(possible)


def _has_both_truth_values(values: list[str]) -> bool:
    return set(map(parse_spam_label, values)) == set(BINARY_CLASSES)


class LabelColumnReader:
    """Names the classes of the tables of one run, which are read with these `options`.

    validate: refuse a column whose values are not classes.
    """

    def __init__(self, options: ReadOptions, validate: bool) -> None:
        self._options, self._validate = options, validate and not options.any_class
        reserved = () if options.task == CLASSES_TASK else BINARY_CLASSES
        self._normalizer = LabelNormalizer([*options.known_classes, *reserved])

    def read_blocks(
        self, table: TextTable, context: LabelContext, is_guessed: bool
    ) -> Iterator[tuple[RowBlock, ClassNames]]:
        """Yield each block with class names that do not depend on the order of the rows.

        is_guessed: only its values suggest that the label column is one.
        """
        block_count = 0
        for block in table.read_blocks():
            cells = Counter(set(table.get_label_cells(block)))
            # Every task agrees on these labels, so such a table is read only once.
            if not _PLAIN_LABELS.issuperset(map(fold_text, cells)):
                break
            yield block, self._normalizer.normalize_labels(cells)
            block_count += 1
        else:
            return
        counts = table.count_labels()
        for marker in find_missing_markers(counts):
            del counts[marker]
        if is_guessed and len(counts) == 1 and not context.explicit_label:
            raise SourceError(
                f"{table.layout.table_name}: no column but the text has several values; pass "
                "--label-column, --spam or --ham"
            )
        class_names = self._name_classes(table, counts, bool(context.explicit_label))
        yield from zip(islice(table.read_blocks(), block_count, None), repeat(class_names))

    def _name_classes(self, table: TextTable, counts: Counter[str], has_label: bool) -> ClassNames:
        """`has_label`: the table was given as spam or as ham, so any other class is ignored."""
        options, name = self._options, table.label_name
        task = SPAM_TASK if has_label else options.task
        words = {fold_text(cell) for cell in counts if parse_spam_label(cell, truth_values=False)}
        keeps_words = (
            not task and len(words) > 2 and (options.any_class or options.directory_classes)
        )
        if tasks.means_spam_and_ham(counts, task, name) and not keeps_words:
            return {cell: normalize_spam_label(cell, tasks.is_ham_column(name)) for cell in counts}
        if (
            self._validate
            and not has_label
            and (found := tasks.find_invalid_label(counts, task, name))
        ):
            label, problem = found
            raise SourceError(
                f"{table.layout.table_name}:{table.find_label(label)}: the label {label!r:.60} "
                f"{problem}, or pass --any-class"
            )
        return self._normalizer.normalize_labels(counts)
