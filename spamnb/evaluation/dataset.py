"""What the evaluator needs of a dataset, whether it holds documents or a feature table."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ..arrays import Floats, Integers
from ..errors import SourceError
from ..labels.encoding import Label, encode_labels, get_label_sort_key, to_label
from ..labels.names import HAM, SPAM
from ..model.explanation import Clue
from ..model.settings import Settings


class SourceNames:
    """The source of each document, by row. They stay in batches, which are compact."""

    def __init__(self) -> None:
        self._batches: list[Sequence[str]] = []
        self._starts = [0]

    def extend(self, names: Sequence[str]) -> None:
        """Append a batch of `names`."""
        self._batches.append(names)
        self._starts.append(len(self) + len(names))

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, row: int) -> str:
        batch = bisect_right(self._starts, row) - 1
        return self._batches[batch][row - self._starts[batch]] or f"message {row}"

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))


@dataclass(frozen=True)
class DatasetMetadata:
    """Everything about the documents but their contents.

    labels: indices into `classes`.
    is_spam_task: the classes are ham and spam, and were not declared to be plain classes.
    training_size: the documents of a separate test source, if any, follow this many.
    untrainable: the rows that a model would not learn: duplicates, and those with two labels.
    copies: equal for equal texts. None if the algorithms draw every document independently.
    near_duplicates: equal for texts with nearly the same words, and so for `copies`.
    groups: equal for the rows with one value in the group column.
    times: each document's date or arrival time, or NaN.
    weights: how much each document counts in training.
    """

    classes: list[Label]
    labels: Integers
    is_spam_task: bool
    sources: SourceNames
    training_size: int
    untrainable: Integers
    copies: Integers | None = None
    near_duplicates: Integers | None = None
    groups: Integers | None = None
    times: Floats | None = None
    weights: Floats | None = None

    def compute_arrival_order(self) -> Integers:
        """Return the rows by date or, if most have none, by the number in their source names."""
        if self.times is None or 2 * np.isnan(self.times).sum() >= len(self.times):
            sort_keys = list(map(_parse_sequence_number, self.sources))
            return np.array(sorted(range(len(sort_keys)), key=sort_keys.__getitem__))
        # A document without a date arrives just after the one that was read before it.
        dated_rows = np.where(np.isnan(self.times), 0, np.arange(len(self.times)))
        times = self.times[np.maximum.accumulate(dated_rows)]
        return np.argsort(np.nan_to_num(times, nan=float(np.nanmin(times))), kind="stable")


class DocumentDetails(NamedTuple):
    """A document's contents, and the tokens that decided its class."""

    subject: str
    text: str
    clues: list[Clue]


class Trainer(Protocol):
    """A classifier that can be trained on any rows of a dataset."""

    @property
    def size(self) -> int:
        """The number of entries in the dataset's matrix."""

    def train_without(self, held_out: Integers) -> None:
        """Train on every row but those `held_out`."""

    def train_incrementally(self, rows: Integers) -> None:
        """Add a few `rows`, as a filter in use would."""

    def score_rows(self, rows: Integers) -> Iterator[Floats]:
        """Yield the log probabilities (rows, classes) of `rows`, up to a constant, in batches."""

    def explain_row(self, row: int) -> DocumentDetails:
        """Return why `row` gets its scores."""


class Dataset(Protocol):
    """Labelled documents or table rows, read once for any number of splits."""

    metadata: DatasetMetadata

    def create_trainer(self, settings: Settings) -> Trainer:
        """Return an untrained classifier with these `settings`."""


def index_classes(
    class_names: Sequence[str], label_type: str | None = None
) -> tuple[list[Label], Integers]:
    """Return the sorted classes (ham before spam), and the index of each of `class_names`."""
    labels = {name: to_label(name, label_type) for name in set(class_names)}
    classes = sorted(labels, key=lambda name: get_label_sort_key(labels[name]))
    if len(classes) < 2:
        missing = {HAM: "no spam", SPAM: "no ham"}.get(classes[0], "no second class")
        raise SourceError(f"there is {missing}: every message is labelled {classes[0]}")
    return [labels[name] for name in classes], encode_labels(class_names, classes)


def _parse_sequence_number(source: str) -> tuple[tuple[str, ...], int]:
    """Return the directory above the class directory, and the number of the file within it."""
    *directories, name = source.split("/")
    number = re.search(r"(?<=:)[0-9]{1,18}$", name) or re.search("[0-9]{1,18}", name)
    return tuple(directories[:-1]), int(number[0]) if number else 0
