"""The few hundred examples that the default's SVM is fitted to, and how they are selected."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Integers, Keys
from ...labels.names import HAM_INDEX, SPAM_INDEX
from ...sparse.csr import CsrArrays
from ..counts import Counts, Examples
from ..weighting import RelativeCounts, get_relative_weights
from . import evidence

# From each class, the sample has the lowest ids, which are effectively random, and the hardest.
RANDOM_COUNT, HARD_COUNT = 75, 175
# Hard examples are searched for among the lowest ids, up to these limits for each class.
_MAX_CANDIDATES, _MAX_CANDIDATE_ENTRIES = 10_000, 2_000_000
_CANDIDATES_PER_BATCH = 1000
# How much harder an example counts as for each unit of the logarithm of its relative weight.
_SCORE_PER_LOG_WEIGHT = 2.0
# Current rows are shorter than this. Those of feature version 1 may be far longer.
_MAX_ROW_LENGTH = 1500
_MAX_UNFLAGGED_ROW_LENGTH = 25_000


class Sample(NamedTuple):
    """Examples as a matrix `X`, with the `keys` and the `counts` (2, keys) of its columns."""

    ids: Keys
    labels: Integers
    X: CsrArrays
    keys: Keys
    counts: Integers

    @classmethod
    def from_examples(cls, examples: Examples, get_counts: Callable[[Keys], Integers]) -> "Sample":
        """Build the matrix of `examples`, and look up its keys with `get_counts`."""
        X, keys = examples.rows.compact_columns()
        return cls(examples.ids, examples.labels, X, keys, get_counts(keys)[:2])

    def take_rows(self, rows: Integers) -> "Sample":
        """Return the examples at `rows`, without the columns that none of them has."""
        X = self.X.take_rows(rows)
        is_used = np.zeros(len(self.keys), bool)
        is_used[X.indices] = True
        X, columns = X.with_indices((is_used.cumsum() - 1).take(X.indices)), is_used.nonzero()[0]
        ids, labels = self.ids[rows], self.labels[rows]
        return Sample(ids, labels, X, self.keys[columns], self.counts[:, columns])

    def compute_held_out_ratio(self, counts: Counts, alpha: float) -> Floats:
        """Return the evidence ratio of each example, as if it were held out of `counts`."""
        sizes, weights = counts.class_sizes, get_relative_weights(counts, self.ids)
        if isinstance(counts, RelativeCounts):
            return evidence.compute_weighted_held_out_ratio(
                self.X, self.labels, weights, self.counts, sizes, alpha
            )
        held_out_evidence = evidence.compute_held_out_evidence(self.counts, sizes, alpha)
        return evidence.compute_held_out_ratio(self.X, self.labels, held_out_evidence)


def read_examples(counts: Counts, ids: Keys, labels: Integers) -> Examples:
    """Read the rows of `ids`, truncated. Keys are hashes, so truncating samples them at random."""
    rows = counts.get_rows(ids)
    max_length = _MAX_UNFLAGGED_ROW_LENGTH if rows.flags is None else _MAX_ROW_LENGTH
    if rows.row_lengths.max(initial=0) > max_length:
        rows = rows.take_rows(np.arange(rows.row_count), max_length)
    return Examples(ids, labels, rows)


def iter_candidates(counts: Counts, extra_ids: Keys) -> Iterator[Examples]:
    """Yield batches of the examples to search for hard ones, including those with `extra_ids`."""
    ids, labels = counts.get_ids_and_labels()
    if len(ids) <= _CANDIDATES_PER_BATCH:
        yield read_examples(counts, ids, labels)
        return
    for label in (HAM_INDEX, SPAM_INDEX):
        members, start, entry_count = np.flatnonzero(labels == label), 0, 0
        while start < min(len(members), _MAX_CANDIDATES) and entry_count < _MAX_CANDIDATE_ENTRIES:
            batch = members[start : start + _CANDIDATES_PER_BATCH]
            yield (examples := read_examples(counts, ids[batch], labels[batch]))
            start += _CANDIDATES_PER_BATCH
            entry_count += len(examples.rows.indices)
        # In NumPy 2.0.0, the default `kind` overflows on ids above 2**63.
        if len(extra := members[start:][np.isin(ids[members[start:]], extra_ids, kind="sort")]):
            yield read_examples(counts, ids[extra], labels[extra])


def select_sample(
    ids: Keys, labels: Integers, scores: Floats, candidate_counts: Integers, example_weights: Floats
) -> tuple[Integers, Floats]:
    """Return the indices of the random and the hard examples, and how many each represents.

    scores: higher for spam.
    candidate_counts: how many examples of each class have been candidates.
    example_weights: a low weight makes an example easier, or wrong labels would fill the sample.
    """
    scores = scores - _SCORE_PER_LOG_WEIGHT * (2 * labels - 1) * np.log(example_weights)
    id_order = ids.argsort()
    weights = np.ones(len(id_order))
    for label, sign in ((HAM_INDEX, -1), (SPAM_INDEX, 1)):
        members = id_order[labels[id_order] == label]
        if candidate_counts[label] <= RANDOM_COUNT + HARD_COUNT or len(members) <= RANDOM_COUNT:
            continue
        random, others = members[:RANDOM_COUNT], members[RANDOM_COUNT:]
        others = others[np.argsort(sign * scores[others], kind="stable")]
        weights[others[HARD_COUNT:]] = 0
        hard = others[:HARD_COUNT]
        easy = random[sign * scores[random] >= sign * scores[hard[-1]]]
        weights[easy] += (candidate_counts[label] - RANDOM_COUNT - len(hard)) / max(len(easy), 1)
    selected = id_order[weights[id_order] > 0]
    return selected, weights[selected]
