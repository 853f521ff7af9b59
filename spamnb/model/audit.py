"""Find the training messages that are probably mislabelled."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Integers, Keys
from ..classifiers.logspace import log_softmax
from ..classifiers.scoring import Scorer
from ..labels.encoding import Label
from ..storage.store import Store

# The prior probability that a label is wrong.
_LABEL_ERROR_RATE = 0.1
_TEMPERATURE_SAMPLE_SIZE = 4000
_INVERSE_TEMPERATURES = np.geomspace(1, 1e-3, 31)
_MIN_LOG_PROBABILITY = -1e4


class Suspect(NamedTuple):
    """A message with its `label`, the `suggested` one, and the `probability` that it is wrong."""

    source: str
    label: Label
    suggested: Label
    probability: float


def find_suspects(
    store: Store, scorer: Scorer, classes: Sequence[Label], is_calibrated: bool
) -> list[Suspect]:
    """Return the messages whose label is more likely wrong than right, the likeliest first.

    Each is scored as if it were held out. That the model prefers another class is not enough,
    because it makes errors of its own.
    """
    all_ids, all_labels = store.get_ids_and_labels()
    other_class_count = int(np.count_nonzero(store.class_sizes)) - 1
    if other_class_count < 1 and not scorer.base:
        return []
    batches: Iterator[tuple[Keys, Integers, Floats]] = (
        (ids, all_labels[all_ids.searchsorted(ids)], log_softmax(scores).clip(_MIN_LOG_PROBABILITY))
        for ids, scores in scorer.classifier.score_held_out(scorer)
    )
    inverse_temperature = 1.0
    if not is_calibrated:
        sample, sample_size = [], 0
        while sample_size < _TEMPERATURE_SAMPLE_SIZE and (batch := next(batches, None)):
            sample.append(batch)
            sample_size += len(batch[0])
        _, labels, log_probabilities = map(np.concatenate, zip(*sample, strict=True))
        inverse_temperature = _fit_temperature(labels, log_probabilities)
        batches = chain(sample, batches)
    ranked = []
    for ids, labels, log_probabilities in batches:
        agreement = _compute_label_probabilities(labels, inverse_temperature * log_probabilities)
        if_wrong = _LABEL_ERROR_RATE * (1 - agreement) / max(other_class_count, 1)
        posterior = if_wrong / (if_wrong + (1 - _LABEL_ERROR_RATE) * agreement)
        rows = np.flatnonzero(posterior > 0.5)
        for row, source in zip(rows, store.message_table.get_sources(ids[rows]), strict=True):
            label, suggested = classes[labels[row]], classes[log_probabilities[row].argmax()]
            ranked.append(
                (agreement[row], Suspect(source, label, suggested, float(posterior[row])))
            )
    ranked.sort(key=lambda pair: (pair[0], pair[1].source))
    return [suspect for _, suspect in ranked]


def _compute_label_probabilities(labels: Integers, scores: Floats) -> Floats:
    return np.exp(log_softmax(scores)[np.arange(len(labels)), labels])


def _fit_temperature(labels: Integers, log_probabilities: Floats) -> float:
    """Return the inverse temperature that calibrates a textbook algorithm's scores."""

    def compute_log_likelihood(factor: float) -> float:
        probabilities = _compute_label_probabilities(labels, factor * log_probabilities)
        # A few wrong labels must not make every score look overconfident.
        return float(np.log(probabilities + 0.01 / log_probabilities.shape[1]).sum())

    return float(max(_INVERSE_TEMPERATURES, key=compute_log_likelihood))
