"""Convert a caller's messages and labels into a stream of batches."""

import os
from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard, cast

from ..errors import UsageError
from ..labels.duplicates import RepeatCounter
from ..labels.encoding import is_missing_value, to_class_names
from ..labels.names import parse_spam_label
from ..labels.task import CLASSES_TASK, SPAM_TASK
from ..mail.detection import MailEvidence, is_mail
from ..sources.batch import Batch, SourcedMessage, batch_messages
from ..sources.stream import DocumentStream

if TYPE_CHECKING:
    from email.message import Message as EmailMessage

    from ..sources.reader import Sources

# A `str` or `bytes` is the message itself; a path object names its file.
MessageLike: TypeAlias = "bytes | str | os.PathLike[str] | EmailMessage | SourcedMessage"


def is_single_message(value: object) -> bool:
    """Return whether `value` is a `MessageLike`, as opposed to a collection of them."""
    is_builtin = isinstance(value, (bytes, str, os.PathLike, SourcedMessage))
    return is_builtin or hasattr(type(value), "as_bytes")


def is_sources(value: object) -> "TypeGuard[Sources]":
    """Return whether `value` came from `read_sources`, without importing the readers."""
    return hasattr(type(value), "plan_work_units")


def to_sourced_message(message: MessageLike, row: int = 0) -> SourcedMessage:
    """Return `message` with its source name. `row` is its index in the input, for errors."""
    if isinstance(message, (bytes, str)):
        return SourcedMessage("", message)
    if isinstance(message, SourcedMessage):
        return message
    if isinstance(message, os.PathLike):
        with open(message, "rb") as file:
            return SourcedMessage(os.fspath(message), file.read())
    if hasattr(type(message), "as_bytes"):
        return SourcedMessage("", message.as_bytes())
    _refuse_table(message, "messages")
    position = f"row {row} (counting from 0)"
    if is_missing_value(message):
        raise UsageError(
            f"the message in {position} is missing ({message}): drop it, or make it ''"
        )
    raise UsageError(
        f"a message must be bytes, str or a path object, but {position} is {message!r:.60}"
    )


def stream_unlabelled(messages: Any, number_repeats: bool = False) -> DocumentStream:
    """Stream one message or many. With `number_repeats`, equal texts are distinct documents."""
    if is_sources(messages):
        return DocumentStream.from_sources(messages, labelled_only=False)
    batches = batch_messages(_iter_messages(messages))
    return DocumentStream(_number_repeats(batches) if number_repeats else batches)


def stream_labelled(
    messages: Any, labels: Any, task: str | None, weights: Any = None
) -> DocumentStream:
    """Stream `messages` with `labels`: one for all, one each, or None if they carry their own.

    task: as for `to_class_names`.
    weights: one for all, one each, or None to keep their own.
    """
    _refuse_table(messages, "messages")
    if labels is None and is_sources(messages):
        if weights is not None:
            raise UsageError("to weight the rows of sources, pass weight_column to read_sources")
        return DocumentStream.from_sources(messages, labelled_only=False)
    sourced, label_type = _iter_messages(messages), None
    if labels is not None:
        is_single = isinstance(labels, (str, bytes)) or not isinstance(labels, Iterable)
        label_list = list(_to_column(labels, "labels"))
        names, label_type = to_class_names(label_list, task)
        sourced = _assign_labels(sourced, repeat(names[0]) if is_single else iter(names), is_single)
    elif task != CLASSES_TASK:
        sourced = (_normalize_spam_label(message, task == SPAM_TASK) for message in sourced)
    batches = _number_repeats(batch_messages(sourced))
    if weights is not None:
        from .weights import assign_weights

        batches = assign_weights(batches, weights)
    return DocumentStream(batches, label_type=label_type)


def require_labels(batch: Batch) -> list[str]:
    """Return the labels of `batch`, raising `UsageError` if a document has none."""
    if None in (labels := list(batch.labels)):
        raise UsageError(f"{batch.sources[labels.index(None)] or 'a message'} has no label")
    return cast(list[str], labels)


def _refuse_table(value: object, argument: str) -> None:
    if hasattr(type(value), "columns") or isinstance(value, dict):
        raise UsageError(
            f"expected one column of {argument}, but got a whole table; "
            "pass its columns, as in learn(table['text'], table['label'])"
        )


def _to_column(values: Any, argument: str) -> Iterable[Any]:
    _refuse_table(values, argument)
    # Iterating over a NumPy, pandas or polars column is slow.
    for method in ("to_list", "tolist"):
        if hasattr(values, method):
            values = getattr(values, method)()
    return values if isinstance(values, Iterable) and not is_single_message(values) else [values]


def _iter_messages(messages: Any) -> Iterator[SourcedMessage]:
    for row, message in enumerate(_to_column(messages, "messages")):
        yield to_sourced_message(message, row)


def _number_repeats(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Make equal texts of one call distinct, like the rows of a table. Equal mail stays equal."""
    counter = RepeatCounter()
    for batch in batches:
        texts = {
            row: data if isinstance(data, str) else data.decode(errors="replace")
            for row, (source, data) in enumerate(zip(batch.sources, batch.documents, strict=True))
            if not source and (isinstance(data, str) or not is_mail(data, MailEvidence.HEADER))
        }
        batch.repeats = repeats = list(batch.repeats)
        for row, count in zip(texts, counter.count_repeats(list(texts.values())), strict=True):
            repeats[row] += count
        yield batch


def _normalize_spam_label(message: SourcedMessage, truth_values: bool) -> SourcedMessage:
    label = message.label and parse_spam_label(message.label, truth_values)
    return message._replace(label=label) if label else message


def _assign_labels(
    messages: Iterator[SourcedMessage], names: Iterator[str], is_infinite: bool
) -> Iterator[SourcedMessage]:
    for source, data, _, repeat_number, _, weight in messages:
        if (name := next(names, None)) is None:
            raise UsageError("there are more messages than labels")
        yield SourcedMessage(source, data, name, repeat_number, weight=weight)
    if not is_infinite and next(names, None) is not None:
        raise UsageError("there are more labels than messages")
