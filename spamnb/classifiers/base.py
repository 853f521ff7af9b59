"""The base class of every classifier."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from ..arrays import Array, Floats, Matrix
from ..estimator import Estimator
from ..serialization import FieldTable
from . import validation


class Classifier(Estimator, ABC):
    """`X` has shape (samples, features). Results have a column for each of `classes_`, in order."""

    classes_: Array
    n_features_in_: int
    _FITTED_ATTRIBUTE = "classes_"
    _STORED_FIELDS: ClassVar[FieldTable] = {
        "n_features_in_": "n_features_in_",
        "feature_names_in_": "feature_names_in_",
        "classes_": "classes_",
    }
    # The inputs that scikit-learn's checks may pass.
    _INPUT_TAGS: ClassVar[tuple[str, ...]] = ("sparse", "positive_only")

    @abstractmethod
    def predict_log_proba(self, X: Matrix) -> Floats:
        """Return log P(class | sample) for each row of `X`."""

    def predict_proba(self, X: Matrix) -> Floats:
        """Return P(class | sample) for each row of `X`."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Matrix, loss: Matrix = None) -> Array:
        """Return the most probable class of each row of `X`.

        loss: `loss[i][j]` is the cost of predicting class j for class i. If it is given, the
            class with the lowest expected loss is returned.
        """
        if loss is None:
            best = self._predict_scores(X).argmax(axis=1)
        else:
            probabilities, loss = self.predict_proba(X), np.asarray(loss, float)
            if loss.shape != (len(self.classes_),) * 2:
                raise ValueError(f"loss must have a row and a column for each of {self.classes_}")
            best = (probabilities @ loss).argmin(axis=1)
        return np.asarray(self.classes_.take(best))

    def score(self, X: Matrix, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on `X` against the labels `y`, weighted by `sample_weight`."""
        predicted = self.predict(X)
        is_correct = predicted == validation.check_labels(y, len(predicted))
        return float(np.average(is_correct, weights=sample_weight))

    def _predict_scores(self, X: Matrix) -> Floats:
        """Return log probabilities, up to a constant for each row."""
        return self.predict_log_proba(X)

    def _convert_input(self, X: Any) -> Matrix:
        return validation.check_non_negative(validation.check_numeric(X), self)

    def _validate_input(self, X: Any, reset: bool = False, allow_growth: bool = False) -> Matrix:
        """Convert `X`, and check it against the fitted features or, if `reset`, record them."""
        if not reset:
            self._check_fitted()
        names = validation.get_column_names(X)
        expected = getattr(self, "feature_names_in_", None)
        if names is not None and expected is not None and list(names) != list(expected):
            raise ValueError(f"The feature names should match those passed during fit: {expected}")
        X = self._convert_input(validation.stack_fields(X))
        if reset or (allow_growth and X.shape[1] > self.n_features_in_):
            self.n_features_in_ = X.shape[1]
            if names is not None:
                self.feature_names_in_ = names
        elif X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return X

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(poor_score="sparse" in self._INPUT_TAGS),
            input_tags=InputTags(**dict.fromkeys(self._INPUT_TAGS, True)),
        )
