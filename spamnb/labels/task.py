"""Whether labels mean spam and ham or are classes as written, and which columns hold no classes."""

import re
from collections import Counter
from collections.abc import Collection

from ..errors import UsageError
from .names import HAM, SPAM, fold_text, parse_spam_label

SPAM_TASK, CLASSES_TASK = TASKS = "spam", "classes"

_SPAM_COLUMN_NAME = re.compile(r"\b(?:is)?(?:spam|junk|phishing|ham)\b")
_LIST_OR_OBJECT = re.compile(r"""[\[{]\s*(?:["'{\[].*|[\d\s.,]*)[\]}]""", re.DOTALL)
# With more distinct numbers than this, a column may be a measurement.
_MAX_RATING_COUNT = 21
_MIN_MEAN_CLASS_SIZE = 5


def check_task(task: object) -> None:
    """Raise `UsageError` unless `task` is one of `TASKS`, or None."""
    if task is not None and task not in TASKS:
        raise UsageError(f"task must be one of {', '.join(TASKS)}, not {task!r}")


def means_spam_and_ham(labels: Collection[str], task: str | None, column_name: str = "") -> bool:
    """Return whether the distinct `labels` are to be renamed spam and ham.

    Truth values are, only if the `task` is spam or the normalized `column_name` says so.
    """
    if task == CLASSES_TASK or not all(map(parse_spam_label, labels)):
        return False
    words = {fold_text(label) for label in labels if parse_spam_label(label, truth_values=False)}
    # "Good" and "normal" both mean ham, so together they must be two other classes.
    is_one_sided = len(words) > 1 and len(set(map(parse_spam_label, words))) == 1
    is_named = bool(_SPAM_COLUMN_NAME.search(column_name))
    return task == SPAM_TASK or is_named or (bool(words) and not is_one_sided)


def is_ham_column(column_name: str) -> bool:
    """Return whether true means ham in a column with the normalized `column_name`."""
    return parse_spam_label(re.sub("^is ?", "", column_name), truth_values=False) == HAM


def find_invalid_label(
    counts: Counter[str], task: str | None, column_name: str
) -> tuple[str, str] | None:
    """Return a label that cannot be a class, and why, given the row `counts` of a column's labels.

    The labels are not all words for spam and ham.
    """
    if label := next(filter(_LIST_OR_OBJECT.fullmatch, counts), None):
        return label, "is a list or a nested object; give each row one plain label"
    if label := _find_combined_label(counts):
        return label, "seems to be several labels; give each row one label"
    if _is_continuous(counts):
        return next(
            iter(counts)
        ), f"is one of {len(counts):,} numbers, like a measurement; bin them"
    others = [label for label in counts if not parse_spam_label(label)]
    if not others or task == CLASSES_TASK:
        return None
    if task == SPAM_TASK:
        return others[0], "is neither spam nor ham, but the task is spam; correct it"
    other_count = sum(map(counts.__getitem__, others))
    is_named = bool(_SPAM_COLUMN_NAME.search(column_name))
    if is_named and len(counts) <= 2:
        values = " and ".join(f"{label!r:.60}" for label in counts)
        return others[0], f"is not a known truth value; write 1 and 0 instead of {values}"
    is_rare = counts.total() >= (10 if other_count == 1 else 100 * other_count)
    if is_rare and (is_named or {SPAM, HAM} <= set(map(fold_text, counts))):
        return others[0], "is neither spam nor ham, unlike nearly all others; correct it"
    return None


def _find_combined_label(labels: Collection[str]) -> str | None:
    """Return a label with a part that is also a label, or is first here and not first elsewhere.

    Neither holds for a hierarchy such as `billing|refund`, or a name such as `Food, drink`.
    """
    parts_by_label = {label: re.split(r"\s*[|;,]\s*", fold_text(label)) for label in labels}
    first_parts = {parts[0] for parts in parts_by_label.values()}
    for label, parts in parts_by_label.items():
        if not first_parts.isdisjoint(parts[1:]) and not re.fullmatch(r"-?\d+,\d+", label.strip()):
            return label
    return None


def _is_continuous(counts: Counter[str]) -> bool:
    try:
        numbers = {float(label.replace(",", ".")) for label in counts}
    except ValueError:
        return False
    has_small_classes = counts.total() < _MIN_MEAN_CLASS_SIZE * len(numbers)
    if any(number % 1 for number in numbers):
        is_rating = not any(2 * number % 1 for number in numbers)
        return len(numbers) > _MAX_RATING_COUNT or (has_small_classes and not is_rating)
    has_gaps = max(numbers, default=0) - min(numbers, default=0) >= len(numbers)
    return len(numbers) > _MAX_RATING_COUNT and has_small_classes and has_gaps
