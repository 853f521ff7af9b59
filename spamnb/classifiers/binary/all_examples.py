"""nbsvm's fit: an SVM on every example."""

import numpy as np

from ...arrays import Array, Floats, Integers, Keys, Matrix
from ...sparse.csr import CsrArrays
from ...sparse.keys import MISSING, HashTable
from ..counts import Counts, Examples, iter_examples
from ..scoring import Scorer, score_with_base
from ..weighting import RelativeCounts, get_relative_weights
from .base import (
    ROW_NORM,
    BinaryClassifier,
    BinaryFit,
    compute_balanced_costs,
    compute_svm_features,
    create_formula,
    get_min_df,
)
from .calibration import fit_calibration
from .evidence import compute_held_out_evidence, compute_held_out_ratio
from .formula import Formula, compute_squared_scales
from .sample import Sample
from .svm import fit_primal_svm

_CALIBRATION_FOLD_COUNT = 3


class AllExampleSVM(BinaryClassifier):
    """Fits every example, from scratch after any change."""

    def fit_counts(self, counts: Counts, base: Scorer | None = None) -> None:
        """See `CountingClassifier`."""
        if not counts.class_sizes.any():
            self._clear_fit()
            return
        sizes, formula = counts.class_sizes[:2].copy(), create_formula(counts, base)
        ids, labels = counts.get_ids_and_labels()
        keys, table = _select_keys(counts, get_min_df(base is not None))
        X, offsets, squared_scales = self._build_matrix(counts, base, formula, keys, table)
        example_weights = get_relative_weights(counts, ids)
        signs, costs = 2.0 * labels - 1, compute_balanced_costs(labels, example_weights, self.C)

        folds = np.where(labels, labels.cumsum(), (1 - labels).cumsum()) % _CALIBRATION_FOLD_COUNT
        margins = np.zeros(len(ids))
        for fold in np.unique(folds):
            # A cost of 0 holds an example out without copying the matrix.
            weights, intercept = fit_primal_svm(X, signs, costs * (folds != fold), offsets)
            margins[folds == fold] = (X @ weights.astype(np.float32))[folds == fold] + intercept
        calibration = fit_calibration(offsets + margins, labels, example_weights, sizes)

        weights, intercept = fit_primal_svm(X, signs, costs, offsets)
        coefficients = (ROW_NORM * weights * np.sqrt(squared_scales)).astype(np.float32)
        parameters = formula.with_fit(intercept, calibration).to_array()
        used, has_base = coefficients != 0, np.array(base is not None)
        self._set_fit(
            BinaryFit(sizes, has_base, parameters, keys[used], coefficients[used], ids, margins)
        )

    def _build_matrix(
        self, counts: Counts, base: Scorer | None, formula: Formula, keys: Keys, table: Integers
    ) -> tuple[Matrix, Floats, Floats]:
        """Return the SVM's matrix and offsets, and the squared scale of each of `keys`."""
        frequency = (
            counts.unweighted.get_counts(keys) if isinstance(counts, RelativeCounts) else table
        )
        key_table, entry_count = HashTable(keys), int(frequency.sum())
        indices, data = np.empty(entry_count, np.int32), np.empty(entry_count, np.float32)
        # The last column represents every other key, which has no counts once its row is held out.
        table = np.append(table, [[0], [0]], axis=1)
        held_out_evidence = compute_held_out_evidence(table, counts.class_sizes, self.alpha)
        undamped_scales = compute_squared_scales(table, counts.class_sizes, self.alpha, 1)
        squared_scales = undamped_scales.copy()
        stop, row_lengths, offsets = 0, [], []
        for ids, labels, rows in iter_examples(counts):
            columns = key_table.find(rows.indices.astype(np.uint64))
            X, is_used = rows.with_indices(columns % len(squared_scales)), columns != MISSING
            base_scores = score_with_base(base, *rows.compact_columns()) if base else None
            if isinstance(counts, RelativeCounts):
                sample = Sample.from_examples(Examples(ids, labels, rows), counts.get_counts)
                evidence_ratio = sample.compute_held_out_ratio(counts, self.alpha)
            else:
                evidence_ratio = compute_held_out_ratio(X, labels, held_out_evidence)
            offsets.append(formula.compute_offsets(evidence_ratio, base_scores))
            entry_scales = formula.damp_common_keys(undamped_scales.take(columns), base_scores)
            squared_scales[columns] = entry_scales
            values = compute_svm_features(X, entry_scales, is_used)
            block = CsrArrays(X.indptr, columns, values).filter_entries(is_used)
            entries = slice(stop, stop := stop + len(block.indices))
            indices[entries], data[entries] = block.indices, block.data
            row_lengths.append(block.row_lengths)
        matrix = CsrArrays.from_lengths(np.concatenate(row_lengths), indices, data)
        return matrix.to_scipy(len(keys)), np.concatenate(offsets), squared_scales[:-1]


def _select_keys(counts: Counts, min_df: int) -> tuple[Keys, Integers]:
    """Return the keys that occur in at least `min_df` messages, and their counts (2, keys)."""
    keys = [np.zeros(0, np.uint64)]
    tables: list[Array] = [np.zeros((2, 0), np.int32)]
    for batch_keys, table in counts.iter_counts():
        is_frequent = table[0] + table[1] >= min_df
        keys.append(batch_keys[is_frequent])
        tables.append(table[:2, is_frequent])
    return np.concatenate(keys), np.concatenate(tables, axis=1)
