"""The weights of training examples: a caller's sample and class weights, and equal rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..arrays import Array, Floats
from ..errors import UsageError
from ..labels.encoding import Label
from ..sources.batch import Batch
from ..storage.records import RecordBatch, to_ids

ClassWeight: TypeAlias = str | Mapping[Label, float] | None
BALANCED = "balanced"


def check_weights(weights: Any, argument: str) -> Floats:
    """Return one number or a column of `weights` as an array. `argument` names it in errors."""
    is_lazy = isinstance(weights, Iterable) and not hasattr(weights, "__len__")
    try:
        array = np.array(list(weights) if is_lazy else weights, float)
    except (TypeError, ValueError, OverflowError):
        raise UsageError(f"{argument} must hold only numbers, but is {weights!r:.60}") from None
    if array.ndim > 1:
        raise UsageError(f"{argument} must be one column, but has the shape {array.shape}")
    if len(rows := np.flatnonzero(~(np.isfinite(array) & (array >= 0)))):
        raise UsageError(
            f"{argument} must be finite and at least 0, but item {rows[0]} (counting from 0) is "
            f"{array.flat[rows[0]]}"
        )
    return array


def assign_weights(batches: Iterable[Batch], weights: Any) -> Iterator[Batch]:
    """Yield `batches` with `weights`: one number for all their documents, or one for each."""
    array, stop = check_weights(weights, "weights"), 0
    for batch in batches:
        rows = slice(stop, stop := stop + len(batch))
        batch.weights = array[rows].tolist() if array.ndim else [float(array)] * len(batch)
        if len(batch.weights) < len(batch):
            raise UsageError("there are more messages than weights")
        yield batch
    if array.ndim and stop < len(array):
        raise UsageError("there are more weights than messages")


def check_class_weight_keys(class_weight: ClassWeight, labels: Iterable[Label]) -> None:
    """Refuse a misspelled key: one that is not among `labels`, while some label has no key."""
    if isinstance(class_weight, Mapping) and (classes := set(labels)).difference(class_weight):
        for key in class_weight:
            if key not in classes:
                raise UsageError(f"class_weight has the key {key!r}, which is not a label")


def combine_weights(
    sample_weight: Any, class_weight: ClassWeight, labels: Sequence[Label]
) -> Floats | None:
    """Return each `sample_weight` times the weight of its class in `labels`; None for neither."""
    if sample_weight is None and class_weight is None:
        return None
    weights = check_weights(1 if sample_weight is None else sample_weight, "sample_weight")
    if weights.ndim and len(weights) != len(labels):
        raise UsageError(f"sample_weight has {len(weights)} items for {len(labels)} labels")
    weights = np.broadcast_to(weights, len(labels))
    if class_weight is None:
        return weights
    indices = {label: index for index, label in enumerate(dict.fromkeys(labels))}
    encoded = np.array([indices[label] for label in labels])
    if isinstance(class_weight, Mapping):
        check_weights(list(class_weight.values()), "class_weight")
        factors = np.array([class_weight.get(label, 1) for label in indices], float)
    elif isinstance(class_weight, str) and class_weight == BALANCED:
        totals = np.bincount(encoded, weights)
        factors = totals.sum() / np.where(totals > 0, np.count_nonzero(totals) * totals, 1)
    else:
        raise UsageError(f"class_weight must be 'balanced' or a dict, not {class_weight!r:.60}")
    return check_weights(weights * factors.take(encoded), "sample_weight times class_weight")


def renumber_repeats(batches: Sequence[RecordBatch], first_identities: Sequence[Array]) -> None:
    """Reassign the identities of equal rows in place, so that they are numbered by falling weight.

    The other rows then have the same identities with a row of weight 0 as without it.

    first_identities: for each of `batches`, the identities with the repeat number 0.
    """
    groups = to_ids(np.concatenate(first_identities).tobytes())
    identities = np.concatenate([records.identities for records in batches])
    weights = np.concatenate([records.weights for records in batches])
    reorder_identities(identities, groups, weights)
    for records in batches:
        records.identities, identities = identities[: len(records)], identities[len(records) :]


def reorder_identities(identities: Array, groups: Array, weights: Floats) -> None:
    """Permute `identities` in place within equal `groups`, to follow the falling `weights`."""
    identities[np.lexsort((-weights, groups))] = identities[groups.argsort(kind="stable")]
