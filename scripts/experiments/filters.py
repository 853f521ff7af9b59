"""spamnb and its peers behind one interface: train on some messages, and classify others."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import peers
from corpus import add_missing_header, extract_plain_text, list_labelled_files
from scipy.sparse import vstack
from sklearn.svm import LinearSVC

from spamnb import SpamFilter, Verdict

BOGOFILTER_SPAM_CUTOFF = 0.99

_COMMON_FIELD = re.compile(
    rb"(?im)^(?:From|Reply-To|Subject|Date|Message-ID|MIME-Version|Content-[\w-]+):"
    rb".*\n(?:[ \t].*\n)*"
)


class Message(NamedTuple):
    """A message's path, which gives its label and number, and its bytes, which may be padded."""

    path: Path
    data: bytes

    @property
    def is_spam(self) -> bool:
        return self.path.parent.name == "spam"

    @property
    def number(self) -> int:
        return int(self.path.name.partition(".")[0])


class Predictions(NamedTuple):
    """The scores of test messages, and a mask of those that were classified as spam."""

    scores: np.ndarray
    is_flagged: np.ndarray


Messages = Sequence[Message]


def read_dataset(directory: Path) -> list[Message]:
    return [Message(path, path.read_bytes()) for path in list_labelled_files(directory)[0]]


def select_class(messages: Messages, is_spam: bool) -> list[Message]:
    return [message for message in messages if message.is_spam == is_spam]


def keep_common_fields(messages: Messages) -> list[Message]:
    """Remove the header fields, such as To and Received, that give a corpus's label away."""

    def filter_header(data: bytes) -> bytes:
        header, *rest = re.split(rb"(?m)(^\r?\n)", data, maxsplit=1)
        return b"".join(_COMMON_FIELD.findall(header) + rest)

    return [message._replace(data=filter_header(message.data)) for message in messages]


def get_spam_mask(messages: Messages) -> np.ndarray:
    return np.array([message.is_spam for message in messages], bool)


def train_filter(spam_filter: SpamFilter, messages: Messages) -> SpamFilter:
    labels = ["spam" if message.is_spam else "ham" for message in messages]
    spam_filter.learn([message.data for message in messages], labels)
    return spam_filter


def classify_messages(spam_filter: SpamFilter, messages: Messages) -> list[Verdict]:
    return list(spam_filter.classify_many([message.data for message in messages]))


def predict_messages(spam_filter: SpamFilter, messages: Messages) -> Predictions:
    verdicts = classify_messages(spam_filter, messages)
    scores = np.array([verdict.score for verdict in verdicts])
    return Predictions(scores, np.array([verdict.label == "spam" for verdict in verdicts]))


def _run_spamnb(algorithm: str, training: Messages, test: Messages) -> Predictions:
    return predict_messages(train_filter(SpamFilter(algorithm=algorithm), training), test)


def _run_bogofilter(training: Messages, test: Messages) -> Predictions:
    groups = select_class(training, is_spam=False), select_class(training, is_spam=True), test
    scores = peers.score_with_bogofilter(
        *([add_missing_header(*message) for message in group] for group in groups)
    )
    return Predictions(scores, scores >= BOGOFILTER_SPAM_CUTOFF)


# The scikit-learn peers read each message from its path, so they cannot test padded messages.
_extract_text = cache(extract_plain_text)
_vectorize_four_grams = cache(peers.vectorize_four_grams)


def _extract_texts(messages: Messages) -> list[str]:
    return [_extract_text(message.path) for message in messages]


def _run_naive_bayes(training: Messages, test: Messages) -> Predictions:
    pipeline = peers.create_naive_bayes_pipeline()
    pipeline.fit(_extract_texts(training), get_spam_mask(training))
    ham, spam = pipeline[-1].predict_joint_log_proba(pipeline[0].transform(_extract_texts(test))).T
    return Predictions(spam - ham, spam > ham)


def _run_svm(training: Messages, test: Messages) -> Predictions:
    pipeline = peers.create_svm_pipeline().fit(_extract_texts(training), get_spam_mask(training))
    scores = pipeline.decision_function(_extract_texts(test))
    return Predictions(scores, scores > 0)


def _run_four_gram_svm(training: Messages, test: Messages) -> Predictions:
    X_train, X_test = (
        vstack([_vectorize_four_grams(message.path) for message in messages])
        for messages in (training, test)
    )
    svm = LinearSVC(C=100, random_state=0).fit(X_train, get_spam_mask(training))
    scores = svm.decision_function(X_test)
    return Predictions(scores, scores > 0)


ALGORITHMS = {name: partial(_run_spamnb, name) for name in ("default", "nbsvm")}
PEERS = {
    "bogofilter": _run_bogofilter,
    "NB": _run_naive_bayes,
    "SVM": _run_svm,
    "4-grams": _run_four_gram_svm,
}
FILTERS: dict[str, Callable[[Messages, Messages], Predictions]] = {**ALGORITHMS, **PEERS}
