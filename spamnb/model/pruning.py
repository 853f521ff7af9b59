"""Select the messages to forget, so that a model shrinks and still works."""

import math
import time
from collections import Counter
from collections.abc import Callable

import numpy as np

from ..classifiers.scoring import Scorer
from ..errors import UsageError
from ..formatting import format_counts
from ..storage.message_table import RecordAge
from ..storage.store import Store
from ..storage.update import ModelUpdate
from .settings import Settings
from .transactions import open_update

# Pruning leaves each class at least this many messages, if it had them.
_MIN_CLASS_SIZE = 20
# A class below this size must also keep this fraction of the size of the largest class.
_SAFE_CLASS_SIZE, _MIN_CLASS_FRACTION = 200, 0.1
_SECONDS_PER_DAY = 86400


def plan_pruning(
    snapshot: Store,
    settings: Settings,
    days: float | None,
    max_bytes: int | None,
    base: Scorer | None,
) -> Callable[[ModelUpdate], None]:
    """Return the update that forgets what is older than `days`, and the oldest beyond `max_bytes`.

    A file's size cannot be predicted exactly, so it is measured on a private `snapshot`.
    """
    ages = kept = snapshot.message_table.get_ages()
    oldest = -math.inf if days is None else time.time() - days * _SECONDS_PER_DAY
    if days is not None:
        kept = [age for age in ages if age.seen_at >= oldest]
        # A model that refines a base works with any messages.
        if not base:
            _check_class_sizes(ages, kept, needs_every_class=snapshot.is_spam_task)
    present = ages
    while max_bytes is not None:
        with snapshot.modify_snapshot(), open_update(snapshot, settings, False, base) as update:
            update.forget_messages([age.identity for age in set(present).difference(kept)])
        if (size := snapshot.get_file_size()) <= max_bytes:
            break
        present, kept = kept, _keep_newest_per_class(kept, 0.97 * max_bytes / size)
        if len(kept) == len(present):
            raise UsageError(
                f"{max_bytes:,} bytes is too small for a filter that works, which needs {size:,}; "
                "nothing was pruned"
            )
    dropped = set(ages).difference(kept)

    def forget_dropped(update: ModelUpdate) -> None:
        # A message that was trained on since the snapshot has another age, and so it stays.
        current = update.store.message_table.get_ages()
        update.forget_messages([age.identity for age in current if age in dropped])
        update.expire_facts(oldest)

    return forget_dropped


def _keep_newest_per_class(ages: list[RecordAge], fraction: float) -> list[RecordAge]:
    """Keep the same `fraction` of every class's bytes, whichever class was trained first."""
    by_class: dict[str, list[RecordAge]] = {}
    for age in ages:
        by_class.setdefault(age.label, []).append(age)
    kept = []
    for members in by_class.values():
        offsets = np.cumsum([age.size for age in members])
        kept += members[: max(int(offsets.searchsorted(fraction * offsets[-1])), _MIN_CLASS_SIZE)]
    return kept


def _check_class_sizes(
    ages: list[RecordAge], kept: list[RecordAge], needs_every_class: bool
) -> None:
    before, after = (Counter(age.label for age in group) for group in (ages, kept))
    largest = max(after.values(), default=0)
    min_size = max(_MIN_CLASS_SIZE, min(_SAFE_CLASS_SIZE, _MIN_CLASS_FRACTION * largest))
    usable_count = sum(after[label] >= min(size, min_size) for label, size in before.items())
    if usable_count < (len(before) if needs_every_class else min(len(before), 2)):
        remaining = format_counts({label: after[label] for label in sorted(before)})
        raise UsageError(
            f"that would leave {remaining}, too few for a filter that works; train on recent mail "
            "first, or choose a greater age; nothing was pruned"
        )
