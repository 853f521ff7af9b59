"""The default's fit: an SVM on the examples that the counts score worst. It needs no SciPy."""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, Floats, Integers, Keys
from ...serialization import deserialize_fields, serialize_fields
from ...sparse.keys import find_sorted
from ..counts import Counts, Examples, add_rows
from ..scoring import Scorer, score_with_base
from ..weighting import get_relative_weights
from .base import (
    BinaryClassifier,
    BinaryFit,
    compute_balanced_costs,
    create_formula,
    fit_scaled_svm,
    get_min_df,
)
from .calibration import fit_calibration
from .formula import compute_squared_scales
from .prior import fit_prior
from .sample import Sample, iter_candidates, read_examples, select_sample

# Incremental updates can make an example outside the sample hard. Searching again once they reach
# this fraction of the model keeps their amortized cost constant.
_SEARCH_INTERVAL_FRACTION = 0.01

_STATE_FIELDS = {
    "labels": "labels",
    "combination": "dual_coefficients",
    "counts": "key_counts",
    "screened": "candidate_counts",
    "lessons": "update_count",
}


class IncrementalState(NamedTuple):
    """What an incremental update needs to refit without a search or a lookup of every key.

    labels, dual_coefficients: one for each of the fit's `ids`.
    key_counts: the counts of the fit's `keys`. The sample's other keys occur in one message only.
    candidate_counts: how many examples of each class have been candidates for the sample.
    update_count: the number of examples added since the last search.
    """

    labels: Integers
    dual_coefficients: Floats
    key_counts: Integers
    candidate_counts: Integers
    update_count: Array


class HardExampleSVM(BinaryClassifier):
    """Fits a sample of bounded size, so that an update costs the same in a model of any size."""

    def get_state(self) -> dict[str, Array]:
        """See `CountingClassifier`."""
        return super().get_state() | serialize_fields(self._state, _STATE_FIELDS)

    def set_state(self, state: dict[str, Array]) -> None:
        """See `CountingClassifier`."""
        super().set_state(state)
        self._state = IncrementalState(**deserialize_fields(state, _STATE_FIELDS))

    def fit_counts(self, counts: Counts, base: Scorer | None = None) -> None:
        """See `CountingClassifier`."""
        self._search_and_fit(counts, base, np.zeros(0, np.uint64))

    def update_counts(
        self, counts: Counts, added: Examples, removed: Examples, base: Scorer | None = None
    ) -> None:
        """See `CountingClassifier`."""
        ids, state = self.fit.ids, self._state
        update_count = int(state.update_count) + len(added.ids)
        is_search_due = (
            update_count > _SEARCH_INTERVAL_FRACTION * counts.class_sizes.sum()
            and state.candidate_counts.sum() != len(ids)
        )
        # A forgotten message must leave no trace, not even in which examples it displaced.
        has_forgotten = not set(removed.ids.tolist()) <= set(added.ids.tolist())
        if has_forgotten or is_search_due or not len(ids) or not self._was_fitted_with(base):
            self._search_and_fit(counts, base, np.concatenate((ids, added.ids)))
            return
        is_kept = (ids[:, None] != removed.ids).all(axis=1)
        ids = np.concatenate((ids[is_kept], added.ids))
        labels = np.concatenate((state.labels[is_kept].astype(np.intp), added.labels))
        changed_keys = np.concatenate(
            (added.rows.indices, removed.rows.indices), dtype=np.uint64, casting="unsafe"
        )
        sample = self._recount_sample(read_examples(counts, ids, labels), counts, changed_keys)
        candidate_counts = state.candidate_counts + np.bincount(added.labels, minlength=2)
        candidate_counts = np.maximum(
            candidate_counts - np.bincount(removed.labels, minlength=2), 0
        )
        warm_start = np.append(state.dual_coefficients[is_kept], np.zeros(len(added.ids)))
        self._fit_sample(sample, counts, base, candidate_counts, update_count, warm_start)

    def _clear_fit(self) -> None:
        super()._clear_fit()
        empty, zeros = np.zeros(0, np.uint8), np.zeros(2, np.int64)
        self._state = IncrementalState(empty, np.zeros(0), empty.reshape(2, 0), zeros, np.array(0))

    def _recount_sample(self, examples: Examples, counts: Counts, changed_keys: Keys) -> Sample:
        """Return the sample of `examples`, looking up only `changed_keys` in `counts`."""
        sample = Sample.from_examples(examples, lambda keys: np.zeros((2, len(keys)), np.int64))
        add_rows(sample.counts, sample.X, sample.labels, np.ones(len(sample.ids), np.int64))
        found, columns = find_sorted(sample.keys, self.fit.keys)
        sample.counts[:, columns] = self._state.key_counts.take(found, axis=1)
        columns, _ = find_sorted(np.sort(changed_keys), sample.keys)
        sample.counts[:, columns] = counts.get_counts(sample.keys.take(columns))[:2]
        return sample

    def _search_and_fit(self, counts: Counts, base: Scorer | None, extra_ids: Keys) -> None:
        if not counts.class_sizes.any():
            self._clear_fit()
            return
        scored = []
        for batch in iter_candidates(counts, extra_ids):
            sample = Sample.from_examples(batch, counts.get_counts)
            if len(batch.ids) == counts.class_sizes.sum():
                candidate_counts = np.bincount(batch.labels, minlength=2)
                break
            scored.append((batch.ids, batch.labels, self._compute_offsets(sample, counts, base)))
        else:
            ids, labels, offsets = map(np.concatenate, zip(*scored, strict=True))
            candidate_counts = np.bincount(labels, minlength=2)
            example_weights = get_relative_weights(counts, ids)
            selected, _ = select_sample(ids, labels, offsets, candidate_counts, example_weights)
            examples = read_examples(counts, ids[selected], labels[selected])
            sample = Sample.from_examples(examples, counts.get_counts)
        self._fit_sample(sample, counts, base, candidate_counts, 0, np.zeros(len(sample.ids)))

    def _compute_offsets(self, sample: Sample, counts: Counts, base: Scorer | None) -> Floats:
        """Return the raw scores without the SVM's margins, as if each example were held out."""
        evidence_ratio = sample.compute_held_out_ratio(counts, self.alpha)
        base_scores = score_with_base(base, sample.X, sample.keys)
        return create_formula(counts, base).compute_offsets(evidence_ratio, base_scores)

    def _fit_sample(
        self,
        sample: Sample,
        counts: Counts,
        base: Scorer | None,
        candidate_counts: Integers,
        update_count: int,
        warm_start: Floats,
    ) -> None:
        """Select among the examples of `sample`, fit the SVM to those, and calibrate."""
        sizes, formula = counts.class_sizes[:2].copy(), create_formula(counts, base)
        offsets = self._compute_offsets(sample, counts, base)
        example_weights = get_relative_weights(counts, sample.ids)
        rows, weights = select_sample(
            sample.ids, sample.labels, offsets, candidate_counts, example_weights
        )
        example_weights = example_weights[rows]
        weights *= example_weights
        if not np.array_equal(rows, np.arange(len(offsets))):
            sample, offsets, warm_start = sample.take_rows(rows), offsets[rows], warm_start[rows]
        ids, labels, X, keys, table = sample

        min_df = get_min_df(base is not None)
        is_feature = table[0] + table[1] >= min_df
        squared_scales = formula.damp_common_keys(
            compute_squared_scales(table, sizes, self.alpha, min_df).take(X.indices),
            score_with_base(base, X, keys),
        )
        costs = compute_balanced_costs(labels, example_weights, self.C)
        dual, margins, coefficients = fit_scaled_svm(
            X, squared_scales, is_feature, labels, costs, offsets, warm_start
        )
        calibration = fit_calibration(offsets + margins, labels, weights, sizes)

        formula = formula.with_fit(float(dual.sum()), calibration)
        columns, has_base = is_feature.nonzero()[0], np.array(base is not None)
        fit = BinaryFit(
            sizes, has_base, formula.to_array(), keys[columns], coefficients[columns], ids, margins
        )
        # A base applies its own prior.
        if counts.prior_rows is not None and base is None and sizes.all():
            cap, coefficients = fit_prior(
                counts.prior_rows,
                sample,
                offsets,
                weights,
                example_weights,
                sizes,
                self.C,
                self.alpha,
                min_df,
            )
            parameters = formula._replace(prior_cap=cap).to_array()
            fit = fit._replace(parameters=parameters, prior_coefficients=coefficients[columns])
        self._set_fit(fit)
        key_counts = table.take(columns, axis=1).astype(np.min_scalar_type(sizes.max()))
        self._state = IncrementalState(
            labels.astype(np.uint8), dual, key_counts, candidate_counts, np.array(update_count)
        )
