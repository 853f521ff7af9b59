"""The algorithms by name, with their default settings and their capabilities."""

from importlib import import_module
from typing import Any, NamedTuple


class Algorithm(NamedTuple):
    """An algorithm's public class, and the default of each setting that it has.

    features: `set` or `bag`. None means that it takes the rows of a feature table, not text.
    is_calibrated: it is meant for real use, unlike the textbook algorithms: it uses word pairs,
        scores every visibility variant of a message, and can refine a base model.
    supports_bag: repeats of a token count.
    requires_numbers: every feature of a table must be numeric.
    is_incremental: `update_counts` is fast enough to run while readers wait.
    """

    module: str
    class_name: str
    features: str | None = None
    alpha: float | None = None
    prior_alpha: float | None = None
    is_calibrated: bool = False
    supports_bag: bool = False
    requires_numbers: bool = False
    is_incremental: bool = True

    @property
    def takes_text(self) -> bool:
        """Whether it takes documents, as opposed to the rows of a feature table."""
        return self.features is not None

    def create_classifier(self, alpha: float | None, prior_alpha: float | None) -> Any:
        """Return an unfitted classifier with `alpha` and `prior_alpha`, unless they are None."""
        parameters = {"alpha": alpha, "prior_alpha": prior_alpha}
        # Imported only now, to keep start-up short.
        classifier_class = getattr(import_module(f".{self.module}", __package__), self.class_name)
        return classifier_class(**{k: v for k, v in parameters.items() if v is not None})


ALGORITHMS = {
    "default": Algorithm("corrected", "CorrectedNB", "set", 0.75, is_calibrated=True),
    "nbsvm": Algorithm("nbsvm", "NBSVM", "set", 0.75, is_calibrated=True, is_incremental=False),
    "bernoulli": Algorithm("naive_bayes.bernoulli", "BernoulliNB", "set", 1.0, 0.0),
    "multinomial": Algorithm(
        "naive_bayes.multinomial", "MultinomialNB", "bag", 1.0, 0.0, supports_bag=True
    ),
    "complement": Algorithm(
        "naive_bayes.complement", "ComplementNB", "bag", 1.0, 0.0, supports_bag=True
    ),
    "categorical": Algorithm("naive_bayes.categorical", "CategoricalNB", None, 1.0, 0.0),
    "gaussian": Algorithm("naive_bayes.gaussian", "GaussianNB", requires_numbers=True),
}
