"""A naive Bayes spam filter and text classification toolkit."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from .classifiers.corrected import CorrectedNB as CorrectedNB
    from .classifiers.naive_bayes.bernoulli import BernoulliNB as BernoulliNB
    from .classifiers.naive_bayes.categorical import CategoricalNB as CategoricalNB
    from .classifiers.naive_bayes.complement import ComplementNB as ComplementNB
    from .classifiers.naive_bayes.gaussian import GaussianNB as GaussianNB
    from .classifiers.naive_bayes.multinomial import MultinomialNB as MultinomialNB
    from .classifiers.nbsvm import NBSVM as NBSVM
    from .errors import SpamnbError as SpamnbError
    from .evaluation.evaluator import evaluate as evaluate
    from .features.tokenizer import Tokenizer as Tokenizer
    from .features.vectorizer import Vectorizer as Vectorizer
    from .features.vocabulary import Vocabulary as Vocabulary
    from .model.spamfilter import SpamFilter as SpamFilter
    from .model.textclassifier import TextClassifier as TextClassifier
    from .model.verdict import Verdict as Verdict
    from .sources.reader import read_sources as read_sources

# Imported on first use, since a delivery agent starts a process for each message.
_PUBLIC_MODULES = {
    "BernoulliNB": "classifiers.naive_bayes.bernoulli",
    "CategoricalNB": "classifiers.naive_bayes.categorical",
    "ComplementNB": "classifiers.naive_bayes.complement",
    "CorrectedNB": "classifiers.corrected",
    "GaussianNB": "classifiers.naive_bayes.gaussian",
    "MultinomialNB": "classifiers.naive_bayes.multinomial",
    "NBSVM": "classifiers.nbsvm",
    "SpamFilter": "model.spamfilter",
    "SpamnbError": "errors",
    "TextClassifier": "model.textclassifier",
    "Tokenizer": "features.tokenizer",
    "Vectorizer": "features.vectorizer",
    "Verdict": "model.verdict",
    "Vocabulary": "features.vocabulary",
    "evaluate": "evaluation.evaluator",
    "read_sources": "sources.reader",
}
__all__ = list(_PUBLIC_MODULES)

# A type checker that saw this function would accept any misspelled name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _PUBLIC_MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_PUBLIC_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*_PUBLIC_MODULES, "__version__"]
