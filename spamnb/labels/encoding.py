"""Convert between a caller's labels, the class names that a model stores, and class indices."""

from collections.abc import Collection, Iterable, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from ..arrays import Array, Integers
from ..errors import UsageError
from .names import BINARY_CLASSES, parse_spam_label, strip_zero_fraction
from .task import CLASSES_TASK, means_spam_and_ham

# A class as the caller gave it: a string, a number or a boolean.
Label: TypeAlias = Any


def is_missing_value(value: object) -> bool:
    """Return whether `value` is None, blank text, or a NaN, NaT or NA of NumPy or pandas."""
    if isinstance(value, (str, bytes)):
        return not value.strip()
    return value is None or str(value) in ("nan", "<NA>", "NaT")


def is_spam_task(class_names: Iterable[str]) -> bool:
    """Return whether `class_names` has no class but ham and spam."""
    return set(class_names).issubset(BINARY_CLASSES)


def _format_label(label: Label) -> str:
    if isinstance(label, bytes):
        return label.decode(errors="replace")
    if isinstance(label, (bool, np.bool_)) or not isinstance(label, Real):
        return str(label).encode(errors="replace").decode()
    is_whole_float = isinstance(label, (float, np.floating)) and label % 1 == 0
    return str(int(float(label)) if is_whole_float else label)


def to_class_names(
    labels: Sequence[Label], task: str | None = CLASSES_TASK
) -> tuple[list[str], str | None]:
    """Return the class name of each of `labels`, and their type: `number`, `boolean` or None.

    task: decides, as in `means_spam_and_ham`, whether the labels are renamed spam and ham.
    """
    try:
        distinct = dict.fromkeys(labels)
    except TypeError:
        raise UsageError("each label must be one value, such as a text or a number") from None
    if any(map(is_missing_value, distinct)):
        row = next(row for row, label in enumerate(labels) if is_missing_value(label))
        raise UsageError(f"row {row} (counting from 0) has no label: drop it, or give it one")
    names = {label: _format_label(label) for label in distinct}
    if means_spam_and_ham(names.values(), task):
        names = {label: str(parse_spam_label(name)) for label, name in names.items()}
    if is_spam_task(names.values()):
        label_type = None
    elif all(isinstance(label, (bool, np.bool_)) for label in distinct):
        label_type = "boolean"
    else:
        label_type = "number" if all(isinstance(label, Real) for label in distinct) else None
    return list(map(names.__getitem__, labels)), label_type


def to_label(class_name: str, label_type: str | None) -> Label:
    """Invert `to_class_names` for one `class_name`."""
    if label_type == "boolean":
        return {"True": True, "False": False}.get(class_name, class_name)
    for convert in (int, float) if label_type == "number" else ():
        try:
            return convert(class_name)
        except ValueError:
            continue
    return class_name


def get_label_sort_key(label: Label) -> tuple[bool, Label]:
    """Return the key that sorts numbers before strings."""
    return isinstance(label, str), label


def to_class_array(labels: Iterable[Label]) -> Array:
    """Return the distinct `labels`, sorted. Whole floats among integers become integers."""
    distinct = set(labels)
    try:
        classes = np.asarray(sorted(distinct))
    except TypeError:
        types = " and ".join(sorted({type(label).__name__ for label in distinct}))
        raise UsageError(f"the labels must be of one kind, but they mix {types}") from None
    has_integers = any(isinstance(label, Integral) for label in distinct)
    if classes.dtype.kind == "f" and has_integers and not (classes % 1).any():
        return classes.astype(np.int64)
    return classes


def match_class_names(class_names: Iterable[str], known_names: Collection[str]) -> list[str]:
    """Return `class_names`, with each number spelled as in `known_names`: 1 or 1.0."""
    spellings = {strip_zero_fraction(name): name for name in known_names}
    return [
        name if name in known_names else spellings.get(strip_zero_fraction(name), name)
        for name in class_names
    ]


def order_classes(class_names: Iterable[str]) -> list[str]:
    """Return ham and spam, even if they are absent, and then the other `class_names`, sorted."""
    return [*BINARY_CLASSES, *sorted(set(class_names).difference(BINARY_CLASSES))]


def encode_labels(class_names: Sequence[str], classes: Sequence[str]) -> Integers:
    """Return the index in `classes` of each of `class_names`. An unknown one raises `KeyError`."""
    indices = {name: index for index, name in enumerate(classes)}
    return np.fromiter(map(indices.__getitem__, class_names), np.intp, len(class_names))
