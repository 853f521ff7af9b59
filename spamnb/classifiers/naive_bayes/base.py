"""What every naive Bayes event model shares: the prior, fitting in steps, and prediction."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from ...arrays import Floats, Integers, Matrix
from ...serialization import FieldTable
from .. import validation
from ..base import Classifier
from ..logspace import log_ratio, log_softmax


class NaiveBayes(Classifier):
    """An event model implements `_count`, `_update_log_probabilities` and `_log_likelihood`.

    alpha: the additive smoothing of the conditional probabilities. 0 is maximum likelihood.
    prior_alpha: the same for the class prior.
    fit_prior: estimate the prior from the class sizes. Otherwise it is uniform.
    class_prior: fixed prior probabilities, in the order of `classes_`.
    """

    class_count_: Floats
    class_log_prior_: Floats
    _STORED_FIELDS: ClassVar[FieldTable] = {
        **Classifier._STORED_FIELDS,
        "class_count_": "class_count_",
        "class_log_prior_": "class_log_prior_",
    }

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        prior_alpha: float = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        self.alpha = alpha
        self.prior_alpha = prior_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    @abstractmethod
    def _count(self, X: Matrix, labels: Integers, weights: Floats) -> None:
        """Add samples to the feature counts. `class_count_` does not include them yet."""

    @abstractmethod
    def _update_log_probabilities(self) -> None:
        """Derive the prior and the conditional probabilities from the counts."""

    @abstractmethod
    def _log_likelihood(self, X: Matrix) -> Floats:
        """Return log P(sample | class)."""

    def fit(self, X: Matrix, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of `X` with the labels `y`, weighted by `sample_weight`, from scratch."""
        self._reset_fit()
        return self.partial_fit(X, y, sample_weight=sample_weight)

    def partial_fit(
        self, X: Matrix, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Add the rows of `X` with the labels `y`, weighted by `sample_weight`.

        The first call must list all the `classes`, unless its `y` has them all. A sparse `X` may
        have gained columns on the right, as it does from `Vectorizer.partial_fit`.
        """
        is_first_call = not self.__sklearn_is_fitted__()
        X = self._validate_input(X, is_first_call, allow_growth=validation.is_sparse(X))
        y = validation.check_labels(y, X.shape[0])
        weights = validation.check_sample_weight(sample_weight, X.shape[0])
        known = np.unique(y if classes is None else classes) if is_first_call else self.classes_
        if classes is not None and not np.array_equal(np.unique(classes), known):
            raise ValueError(f"classes={classes} is not the same as on the first call: {known}")
        labels = known.searchsorted(y)
        if (is_unknown := known.take(labels, mode="clip") != y).any():
            raise ValueError(f"The label {y[is_unknown][0]!r} is not among the classes {known}")
        if is_first_call:
            self.classes_, self.class_count_ = known, np.zeros(len(known))
        self._count(X, labels, weights)
        self.class_count_ = self.class_count_ + np.bincount(labels, weights, len(known))
        self._update_log_probabilities()
        return self

    def predict_joint_log_proba(self, X: Matrix) -> Floats:
        """Return log P(sample, class) for each row of `X`; minus infinity if it is impossible."""
        return self._add_log_prior(self._log_likelihood(self._validate_input(X)))

    def predict_log_proba(self, X: Matrix) -> Floats:
        """Return log P(class | sample) for each row of `X`."""
        return log_softmax(self._predict_scores(X))

    def _predict_scores(self, X: Matrix) -> Floats:
        return self._fall_back_to_prior(self.predict_joint_log_proba(X))

    def _add_log_prior(self, log_likelihood: Floats) -> Floats:
        return log_likelihood + self.class_log_prior_

    def _fall_back_to_prior(self, joint: Floats) -> Floats:
        """Use the prior for each row of `joint` in which every class is impossible."""
        if joint.min(initial=0) == -np.inf:
            joint[np.isneginf(joint).all(axis=1)] = self.class_log_prior_
        return joint

    def _update_prior(self, class_prior: Any, prior_alpha: float, fit_prior: bool) -> None:
        if class_prior is None:
            counts = self.class_count_ if fit_prior else np.ones(len(self.class_count_))
            counts = counts + validation.check_smoothing(prior_alpha, "prior_alpha")
            self.class_log_prior_ = log_ratio(counts, counts.sum())
            return
        prior = validation.check_smoothing(class_prior, "each class prior")
        if prior.shape != self.class_count_.shape or not prior.any():
            raise ValueError("Number of priors must match number of classes, and one be above 0.")
        self.class_log_prior_ = log_ratio(prior, 1.0)
