"""The default algorithm as a scikit-learn estimator on texts."""

from collections.abc import Iterable, Mapping
from itertools import compress
from typing import Any, ClassVar, Self

import numpy as np

from ..arrays import Array, Floats
from ..classifiers.base import Classifier
from ..classifiers.logspace import log_ratio
from ..classifiers.validation import check_labels
from ..errors import UsageError
from ..features.documents import check_documents
from ..labels.encoding import Label, to_class_array, to_class_names
from ..labels.names import BINARY_CLASSES, HAM, SPAM, parse_spam_label
from ..labels.task import SPAM_TASK
from ..mail.detection import Document
from ..serialization import FieldTable
from .explanation import Explanation
from .spamfilter import SpamFilter
from .text_columns import is_table, join_text_columns, list_column_names
from .weights import BALANCED, ClassWeight, check_class_weight_keys, combine_weights


class TextClassifier(Classifier):
    """Classifies a list of texts or a table of text columns, with any labels and no vectorizer.

    alpha: the smoothing of the counts. None uses the default algorithm's.
    tokenizer: `text` treats every document as plain text; `mail` parses each as a raw message.
    class_weight: a dict from labels to weights, or `balanced` for an equal total in each class.
    task: `spam` makes a spam filter, whose probabilities favour ham, of labels such as 0 and 1.
        `classes` treats all labels symmetrically. With None, only "spam" and "ham" make a filter.

    >>> classifier = TextClassifier().fit(["my card is lost", "a refund, please"], [7, 3])
    >>> classifier.predict(["I lost it"]).tolist()
    [7]
    """

    # Pickles name these attributes. Those of 0.2 lack the ones with a default.
    _filter: SpamFilter
    _is_spam_filter: bool
    _fitted_task: str | None = None
    class_weight: ClassWeight = None
    task: str | None = None
    # `_serialize` adds the key `contents`: the bytes of the model file.
    _STORED_FIELDS: ClassVar[FieldTable] = {
        **Classifier._STORED_FIELDS,
        "_is_spam_filter": "_is_spam_filter",
        "fitted_task": "_fitted_task",
    }

    def __init__(
        self,
        *,
        alpha: float | None = None,
        tokenizer: str = "text",
        class_weight: ClassWeight = None,
        task: str | None = None,
    ) -> None:
        self.alpha = alpha
        self.tokenizer = tokenizer
        self.class_weight = class_weight
        self.task = task

    def fit(self, X: Iterable[Document], y: Iterable[Label], sample_weight: Any = None) -> Self:
        """Fit to the texts `X` with the labels `y`, from scratch.

        sample_weight: the importance of each text. Only ratios matter; 0 omits a text.
        """
        self._reset_fit()
        labels = _check_label_column(y)
        check_class_weight_keys(self.class_weight, labels)
        return self._learn_texts(X, labels, [], sample_weight)

    def partial_fit(
        self,
        X: Iterable[Document],
        y: Iterable[Label],
        classes: Iterable[Label] | None = None,
        sample_weight: Any = None,
    ) -> Self:
        """Add the texts `X` with the labels `y`, which may be new ones, and their `sample_weight`.

        A text from an earlier call is not counted again, but takes the later label and weight.
        `classes` may list labels that have no text yet, which get a column of probability 0.
        """
        if self.class_weight == BALANCED:
            raise UsageError(
                "class_weight='balanced' needs all the labels at once; use fit, or pass a dict"
            )
        declared = [] if classes is None else _check_label_column(classes)
        return self._learn_texts(X, _check_label_column(y), declared, sample_weight)

    def predict_proba(self, X: Iterable[Document]) -> Floats:
        """Return the calibrated probability of each of `classes_`, for each of the texts `X`."""
        self._check_fitted()
        names, rows = self._name_classes(self.classes_), []
        sizes = self._filter.messages
        trained_names = [name for name in names if sizes.get(name)]
        for verdict in self._filter.classify_many(self._read_texts(X)):
            by_name = verdict.probabilities or {
                SPAM: verdict.probability,
                HAM: 1 - verdict.probability,
            }
            # A spam filter with one class gives 0.5 to both.
            by_name = by_name if len(trained_names) > 1 else dict.fromkeys(trained_names, 1.0)
            rows.append(np.array([by_name.get(name, 0.0) for name in names]))
        return np.reshape(rows, (len(rows), len(names)))

    def predict_log_proba(self, X: Iterable[Document]) -> Floats:
        """Return the logarithm of `predict_proba` for the texts `X`."""
        return log_ratio(self.predict_proba(X), 1.0)

    def strongest_features(self, count: int = 10) -> dict[Label, list[str]]:
        """Return, for each class, up to `count` of the tokens that best distinguish it."""
        self._check_fitted()
        strongest = self._filter.info(count)["strongest"]
        return {
            label: [entry["token"] for entry in strongest.get(name, [])]
            for name, label in self._get_labels_by_name().items()
        }

    def explain(self, text: Document, tokens: int = 15) -> Explanation:
        """Return the verdict on one `text`, and up to this many of the `tokens` that decided it.

        `text` may be a table of one row.
        """
        self._check_fitted()
        if is_table(text):
            if len(texts := list(self._read_texts(text))) != 1:
                raise UsageError(f"explain takes one row, but the table has {len(texts)}")
            text = texts[0]
        verdict, clues = self._filter.explain(text, tokens)
        if verdict.probabilities is None:
            return Explanation(verdict, clues)
        labels = self._get_labels_by_name()

        def relabel_keys(by_name: dict[str, Any]) -> dict[Label, Any]:
            return {labels[name]: value for name, value in by_name.items()}

        return Explanation(
            verdict._replace(
                label=labels[verdict.label], probabilities=relabel_keys(verdict.probabilities)
            ),
            [c._replace(counts=relabel_keys(c.counts), leans=labels.get(c.leans)) for c in clues],
        )

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags

        tags = super().__sklearn_tags__()
        tags.input_tags = InputTags(one_d_array=True, two_d_array=False, string=True)
        tags.classifier_tags.poor_score = False
        return tags

    def _learn_texts(
        self, X: Any, labels: list[Label], declared: list[Label], sample_weight: Any
    ) -> Self:
        is_first_call = not self.__sklearn_is_fitted__()
        texts = list(self._read_texts(X))
        if len(texts) != len(labels) or not texts:
            raise UsageError(f"expected a label for each text: got {len(labels)} for {len(texts)}")
        weights = combine_weights(sample_weight, self.class_weight, labels)
        earlier = [] if is_first_call else self.classes_.tolist()
        all_classes = to_class_array([*earlier, *labels, *declared])
        check_labels(all_classes, len(all_classes))
        if is_first_call:
            self._filter = SpamFilter(alpha=self.alpha, tokenizer=self.tokenizer, task=self.task)
            self._fitted_task = self.task
            used = labels if weights is None else compress(labels, weights)
            label_sets = set(all_classes.tolist()), {*used, *declared}
            self._is_spam_filter = self.task is None and set(BINARY_CLASSES) in label_sets
        names = dict(zip(all_classes.tolist(), self._name_classes(all_classes), strict=True))
        self._filter.learn(texts, [names[label] for label in labels], weights=weights)
        self.classes_ = all_classes
        if is_first_call and is_table(X):
            self.feature_names_in_ = np.array(list_column_names(X), object)
            self.n_features_in_ = len(self.feature_names_in_)
        return self

    def _read_texts(self, X: Any) -> Iterable[Document]:
        """Return the texts of a column, or join those of a table in the columns of the fit."""
        if isinstance(X, dict):
            raise UsageError("expected a list of texts or a DataFrame, but got a dict")
        if not is_table(X):
            return check_documents(X)
        if hasattr(self, "feature_names_in_"):
            return join_text_columns(X, self.feature_names_in_)
        if len(names := list_column_names(X)) > 1 and self.__sklearn_is_fitted__():
            raise UsageError("the fit had one column of texts, so pass one, such as table['text']")
        return join_text_columns(X, names)

    def _name_classes(self, classes: Array) -> list[str]:
        """Return the filter's name for each of `classes`. Stored estimators have the prefix."""
        if self._fitted_task == SPAM_TASK:
            return _name_spam_classes(classes.tolist())
        reserved = BINARY_CLASSES if self._is_spam_filter else ()
        names, _ = to_class_names(classes.tolist())
        return [name if name in reserved else f"class {name!r}" for name in names]

    def _get_labels_by_name(self) -> dict[str, Label]:
        return dict(zip(self._name_classes(self.classes_), self.classes_.tolist(), strict=True))

    def _serialize(self) -> dict[str, Any]:
        stored = super()._serialize()
        if isinstance(self.class_weight, Mapping):
            # JSON would turn the keys into strings.
            stored["class_weight"] = list(self.class_weight.items())
        if self.__sklearn_is_fitted__():
            stored["contents"] = np.frombuffer(self._filter.__getstate__()["contents"], np.uint8)
        return stored

    def _deserialize(self, stored: dict[str, Any]) -> None:
        super()._deserialize(stored)
        if isinstance(pairs := stored.get("class_weight"), list):
            self.class_weight = dict(pairs)
        if "contents" in stored:
            self._filter = SpamFilter()
            self._filter.__setstate__({"contents": stored["contents"].tobytes()})


def _name_spam_classes(classes: list[Label]) -> list[str]:
    """Return spam or ham for each of `classes`, refusing any other, and two with one meaning."""
    names = [parse_spam_label(name) for name in to_class_names(classes)[0]]
    if None in names:
        raise UsageError(
            f"the task is spam, but the label {classes[names.index(None)]!r} means neither spam "
            "nor ham; use 1 and 0, or task='classes'"
        )
    if len(set(names)) < len(names):
        raise UsageError(f"the task is spam, so use one label each for spam and ham: {classes}")
    return list(map(str, names))


def _check_label_column(y: Any) -> list[Label]:
    if isinstance(y, (str, bytes, dict)) or not isinstance(y, Iterable):
        raise UsageError(f"y must hold a label for each text, but is {y!r:.60}")
    if is_table(y):
        raise UsageError("expected one column of labels, such as table['label'], but got a table")
    column = y.to_list() if hasattr(y, "to_list") else y
    labels = [label.item() if isinstance(label, np.generic) else label for label in column]
    # This refuses a missing label, and names its row.
    to_class_names(labels)
    return labels
