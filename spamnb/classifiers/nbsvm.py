"""The public class of the nbsvm algorithm."""

from typing import ClassVar

import numpy as np

from ..arrays import Floats, Matrix
from ..serialization import FieldTable
from .binary.all_examples import AllExampleSVM
from .binary.base import BinaryClassifier
from .binary.calibration import Calibration
from .corrected import CorrectedNB


class NBSVM(CorrectedNB):
    """Like `CorrectedNB`, but the SVM is fitted to every sample, so fitting takes longer.

    Probabilities are calibrated by cross-validation inside `fit`.

    C: the SVM's cost of an error.
    alpha: the smoothing of the counts.

    >>> X = [[1, 0], [1, 0], [1, 0], [0, 1], [0, 1], [0, 1]]
    >>> NBSVM().fit(X, list("aaabbb")).predict([[0, 1]]).tolist()
    ['b']
    """

    # A file that 0.1 saved has these in place of `state_`: one fit, or one for each class.
    _STORED_FIELDS: ClassVar[FieldTable] = {
        **CorrectedNB._STORED_FIELDS,
        "terms_": "v1_weights_",
        "intercept_": "v1_intercepts_",
        "calibration_": "v1_calibrations_",
    }
    v1_weights_: Floats
    v1_intercepts_: Floats
    v1_calibrations_: Floats

    def _create_binary_classifier(self) -> BinaryClassifier:
        return AllExampleSVM(self.C, self.alpha)

    def _score_input(self, X: Matrix) -> Floats:
        return super()._score_input(X) if hasattr(self, "state_") else self._score_with_v1_fit(X)

    def _score_with_v1_fit(self, X: Matrix) -> Floats:
        fits = zip(self.v1_weights_, self.v1_intercepts_, self.v1_calibrations_, strict=True)
        log_odds = []
        for weights, intercept, calibration in fits:
            weighted_sum, squared_norm, net_evidence, total_evidence = (X @ weights).T
            margin = weighted_sum / np.sqrt(np.where(squared_norm > 0, squared_norm, 1)) + intercept
            ratio = (total_evidence + net_evidence + 40) / (total_evidence - net_evidence + 40)
            raw_scores = 1.5 * margin + 0.3 * np.log(ratio)
            log_odds.append(Calibration(*calibration).to_log_odds(raw_scores))
        if len(self.classes_) == 2:
            return np.stack((np.zeros(X.shape[0]), log_odds[0]), axis=1)
        return -np.logaddexp(0, -np.stack(log_odds, axis=1))
