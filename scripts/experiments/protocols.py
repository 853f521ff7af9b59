"""Each protocol measures one filter on one dataset, and returns metrics by name.

Run as a program, this prints them as JSON, so that another release's Python can compute them:

    python -m experiments.protocols PROTOCOL FILTER DIRECTORY [CASES_DIRECTORY]
"""

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from email.parser import BytesHeaderParser
from email.utils import mktime_tz, parsedate_tz
from itertools import islice
from pathlib import Path

import numpy as np
from reporting import compute_calibration_error
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from spamnb import SpamFilter

from .filters import (
    FILTERS,
    Message,
    Messages,
    Predictions,
    classify_messages,
    get_spam_mask,
    keep_common_fields,
    predict_messages,
    read_dataset,
    select_class,
    train_filter,
)
from .padding import (
    PADDING_KINDS,
    PADDING_POSITIONS,
    PADDING_WORD_COUNTS,
    PaddingGenerator,
    generate_padding_texts,
    insert_padding,
)
from .transactional import HALVES, build_half, build_receipts, read_content_cases

Metrics = dict[str, float]
Splits = Iterator[tuple[Messages, Messages]]

FALSE_POSITIVE_COST = 9
OUT_OF_DOMAIN_TEST_SETS = ("enron1", "sms", "ccert")
OUT_OF_DOMAIN_TRAINING_SETS = ("200 + 200", "spamassassin", "today")
TRANSACTIONAL_TRAINING_SETS = ("today", "spamassassin", "today, common fields")
CORRECTION_COUNTS = (0, 5, 20)
USER_MESSAGE_COUNTS = (20, 200, 2000)
PADDING_TRAINING_COUNT = 1000
PADDED_SPAM_COUNT = 200
ARRIVAL_MODES = ("every label", "corrections only")
ARRIVAL_TRAINING_COUNT = 100
ARRIVAL_BLOCK_SIZE = 25


def _compute_metrics(predictions: Predictions, is_spam: np.ndarray) -> Metrics:
    false_positives = int((predictions.is_flagged & ~is_spam).sum())
    false_negatives = int((~predictions.is_flagged & is_spam).sum())
    return {
        "ranking error": 100 * (1 - roc_auc_score(is_spam, predictions.scores)),
        "false positives": false_positives,
        "false negatives": false_negatives,
        "cost": FALSE_POSITIVE_COST * false_positives + false_negatives,
        "ham": int((~is_spam).sum()),
        "calibration error": compute_calibration_error(expit(predictions.scores), is_spam),
    }


def _generate_splits(
    directory: Path, split_count: int, is_training: Callable[[int, int], bool]
) -> Splits:
    """Yield training and test messages, divided by `is_training(message number, split index)`."""
    messages = read_dataset(directory)
    for index in range(split_count):
        training = [message for message in messages if is_training(message.number, index)]
        yield training, [message for message in messages if not is_training(message.number, index)]


def _generate_folds(directory: Path, split_count: int = 5) -> Splits:
    return _generate_splits(directory, split_count, lambda number, index: number % 5 != index)


def _compute_pooled_metrics(filter_name: str, splits: Splits) -> Metrics:
    runs = [(*FILTERS[filter_name](train, test), get_spam_mask(test)) for train, test in splits]
    scores, is_flagged, is_spam = map(np.concatenate, zip(*runs, strict=True))
    return _compute_metrics(Predictions(scores, is_flagged), is_spam)


def _take_balanced_sample(messages: Messages, count: int) -> list[Message]:
    """Return the first `count` messages of each class."""
    ham, spam = select_class(messages, is_spam=False), select_class(messages, is_spam=True)
    return ham[:count] + spam[:count]


def _label_as_ham(messages: list[bytes]) -> list[Message]:
    return [Message(Path("ham/transactional.eml"), data) for data in messages]


def _count_flagged(
    filter_name: str, training: Messages, groups: dict[str, list[Message]]
) -> dict[str, int]:
    """Train once on `training`, and count the messages of each group that are flagged as spam."""
    test = [message for group in groups.values() for message in group]
    group_offsets = np.cumsum([len(group) for group in groups.values()])[:-1]
    masks = np.split(FILTERS[filter_name](training, test).is_flagged, group_offsets)
    return {name: int(mask.sum()) for name, mask in zip(groups, masks, strict=True)}


def measure_cross_validation(filter_name: str, directory: Path) -> Metrics:
    return _compute_pooled_metrics(filter_name, _generate_folds(directory))


def measure_cold_start(filter_name: str, directory: Path) -> Metrics:
    """Train on 200 messages and test on the rest, three times."""
    splits = _generate_splits(directory, 3, lambda number, index: number // 200 == index)
    return _compute_pooled_metrics(filter_name, splits)


def measure_padding_kinds(filter_name: str, directory: Path) -> Metrics:
    """Return the false negative rate with each kind of padding, over the first two folds."""
    is_missed = []
    for training, test in _generate_folds(directory, split_count=2):
        generator = PaddingGenerator(select_class(training, is_spam=False))
        spam = select_class(test, is_spam=True)
        padded = [generator.pad_message(m, kind) for kind in PADDING_KINDS for m in spam]
        predictions = FILTERS[filter_name](training, spam + padded)
        is_missed.append(~predictions.is_flagged.reshape(-1, len(spam)))
    return dict(zip(("none", *PADDING_KINDS), np.hstack(is_missed).mean(axis=1), strict=True))


def measure_padding_lengths(filter_name: str, directory: Path) -> Metrics:
    """Count the false negatives by padding position and length, and the false positives."""
    messages = read_dataset(directory)
    training = _take_balanced_sample(messages, PADDING_TRAINING_COUNT)
    learned_ham = select_class(training, is_spam=False)
    ham = select_class(messages, is_spam=False)[PADDING_TRAINING_COUNT:]
    spam = select_class(messages, is_spam=True)[PADDING_TRAINING_COUNT:][:PADDED_SPAM_COUNT]
    groups = {"ham": ham, "none": spam}
    for word_count in PADDING_WORD_COUNTS:
        texts = list(islice(generate_padding_texts(learned_ham, ham, word_count), len(spam)))
        for position in PADDING_POSITIONS:
            groups[f"{position} {word_count}"] = [
                insert_padding(message, text, position)
                for message, text in zip(spam, texts, strict=True)
            ]
    flagged_counts = _count_flagged(filter_name, training, groups)
    metrics = {"ham": len(ham), "spam": len(spam), "false positives": flagged_counts.pop("ham")}
    return metrics | {name: len(spam) - count for name, count in flagged_counts.items()}


def measure_out_of_domain(filter_name: str, bench: Path) -> Metrics:
    """Return the fraction that is flagged of other datasets' ham and spam, and of the receipts."""
    groups = {"receipts": _label_as_ham(build_receipts())}
    for dataset in OUT_OF_DOMAIN_TEST_SETS:
        messages = read_dataset(bench / dataset)
        groups[f"{dataset} ham"] = select_class(messages, is_spam=False)[:1000]
        groups[f"{dataset} spam"] = select_class(messages, is_spam=True)[:500]

    spamassassin, today = read_dataset(bench / "spamassassin"), read_dataset(bench.parent / "today")
    training_sets = _take_balanced_sample(spamassassin, 200), spamassassin, today
    metrics = {}
    for training_name, training in zip(OUT_OF_DOMAIN_TRAINING_SETS, training_sets, strict=True):
        for group_name, count in _count_flagged(filter_name, training, groups).items():
            metrics[f"{training_name}: {group_name}"] = count / len(groups[group_name])
    return metrics


def measure_transactional(
    filter_name: str, bench: Path, cases_directory: Path | None = None
) -> Metrics:
    """Count the flagged messages of the transactional ham, and of each corpus's held-out spam.

    Every fourth file of the corpus is held out. `cases_directory` has the sender cases.
    """
    ham_groups = {half: _label_as_ham(build_half(half)) for half in HALVES}
    if cases_directory:
        ham_groups["cases"] = _label_as_ham(read_content_cases(cases_directory))
    today, spamassassin = read_dataset(bench.parent / "today"), read_dataset(bench / "spamassassin")
    configurations = (today, list), (spamassassin, list), (today, keep_common_fields)
    metrics = {}
    for name, (corpus, prepare) in zip(TRANSACTIONAL_TRAINING_SETS, configurations, strict=True):
        training = [message for message in corpus if message.number % 4]
        spam = [message for message in corpus if message.is_spam and not message.number % 4]
        groups = {key: prepare(group) for key, group in {**ham_groups, "spam": spam}.items()}
        for key, count in _count_flagged(filter_name, prepare(training), groups).items():
            metrics[f"{name}: {key}"] = count
            metrics[f"{name}: {key} total"] = len(groups[key])
    return metrics


def measure_corrections(algorithm: str, bench: Path) -> Metrics:
    """Return the false positive rate on 400 Chinese ham, as others are learned one at a time."""
    training = read_dataset(bench / "spamassassin")
    spam_filter = train_filter(SpamFilter(algorithm=algorithm), training)
    ham = select_class(read_dataset(bench / "ccert"), is_spam=False)
    test, metrics = ham[CORRECTION_COUNTS[-1] :][:400], {}
    for count in range(CORRECTION_COUNTS[-1] + 1):
        if count in CORRECTION_COUNTS:
            metrics[str(count)] = predict_messages(spam_filter, test).is_flagged.mean()
        train_filter(spam_filter, [ham[count]])
    return metrics


def _parse_timestamp(message: Message) -> int:
    """Return the POSIX time of the Date header, or 0 if it is missing or invalid."""
    date = parsedate_tz(str(BytesHeaderParser().parsebytes(message.data)["Date"]))
    return mktime_tz(date) if date else 0


def _read_in_arrival_order(directory: Path) -> list[Message]:
    """Sort a dataset by Date. Enron has none, but its original files are numbered in order."""
    if directory.name.startswith("enron"):
        return read_dataset(directory.parents[1] / "enron" / directory.name)
    return sorted(read_dataset(directory), key=_parse_timestamp)


def _simulate_arrival(algorithm: str, messages: Messages, learns_all: bool) -> Counter[str]:
    """Classify blocks of `messages`. Learn each block, or only its wrong and unsure messages."""
    training = _take_balanced_sample(messages, ARRIVAL_TRAINING_COUNT)
    spam_filter = train_filter(SpamFilter(algorithm=algorithm), training)
    training_paths = {message.path for message in training}
    test = [message for message in messages if message.path not in training_paths]
    counts: Counter[str] = Counter()
    for offset in range(0, len(test), ARRIVAL_BLOCK_SIZE):
        block, corrections = test[offset : offset + ARRIVAL_BLOCK_SIZE], []
        for message, verdict in zip(block, classify_messages(spam_filter, block), strict=True):
            is_flagged = verdict.label == "spam"
            counts["false positives"] += is_flagged and not message.is_spam
            counts["false negatives"] += message.is_spam and not is_flagged
            if verdict.label != ("spam" if message.is_spam else "ham"):
                corrections.append(message)
        counts["corrections"] += len(corrections)
        if learns_all or corrections:
            train_filter(spam_filter, block if learns_all else corrections)
    counts["cost"] = FALSE_POSITIVE_COST * counts["false positives"] + counts["false negatives"]
    return counts


def measure_arrival_order(algorithm: str, directory: Path) -> Metrics:
    """Return the cost, errors and corrections in arrival order, in each of `ARRIVAL_MODES`."""
    messages = _read_in_arrival_order(directory)
    return {
        f"{mode}: {name}": count
        for mode in ARRIVAL_MODES
        for name, count in _simulate_arrival(algorithm, messages, mode == "every label").items()
    }


def measure_agreement(algorithm: str, directory: Path) -> Metrics:
    """Count the verdicts that differ between 2,000 messages plus 150 updates, and one full fit."""
    messages = read_dataset(directory)
    incremental = train_filter(SpamFilter(algorithm=algorithm), messages[:2000])
    for message in messages[2000:2150]:
        if message.number % 10 == 0:
            incremental.learn([message.data], [not message.is_spam])
        train_filter(incremental, [message])
    full_fit, test = train_filter(SpamFilter(algorithm=algorithm), messages[:2150]), messages[2150:]
    pairs = zip(*(classify_messages(f, test) for f in (incremental, full_fit)), strict=True)
    return {"verdicts": len(test), "different": sum(a.label != b.label for a, b in pairs)}


def measure_user_models(algorithm: str, directory: Path) -> Metrics:
    """Return one Enron user's cost with the other users' model, their own, and both together."""
    other_users = [path for path in sorted(directory.parent.glob("enron*")) if path != directory]
    base_training = [message for path in other_users for message in read_dataset(path)]
    base = train_filter(SpamFilter(algorithm=algorithm), base_training)
    messages = read_dataset(directory)
    test = messages[USER_MESSAGE_COUNTS[-1] :]

    def compute_cost(spam_filter: SpamFilter) -> float:
        return _compute_metrics(predict_messages(spam_filter, test), get_spam_mask(test))["cost"]

    metrics = {"base": compute_cost(base)}
    for count in USER_MESSAGE_COUNTS:
        for name, user_base in (("alone", None), ("over base", base)):
            spam_filter = SpamFilter(algorithm=algorithm, base=user_base)
            metrics[f"{count} {name}"] = compute_cost(train_filter(spam_filter, messages[:count]))
    return metrics


# The keys are the values of accuracy.py's --only option.
PROTOCOLS: dict[str, Callable[..., Metrics]] = {
    "cv5": measure_cross_validation,
    "cold200": measure_cold_start,
    "padded": measure_padding_kinds,
    "padding": measure_padding_lengths,
    "strangers": measure_out_of_domain,
    "transactional": measure_transactional,
    "corrections": measure_corrections,
    "arrival": measure_arrival_order,
    "agreement": measure_agreement,
    "users": measure_user_models,
}

if __name__ == "__main__":
    print(json.dumps(PROTOCOLS[sys.argv[1]](sys.argv[2], *map(Path, sys.argv[3:]))))
