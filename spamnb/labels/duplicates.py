"""Duplicate documents: numbering equal table rows, and finding conflicting labels."""

import numpy as np

from ..arrays import Array, Integers

# A message's identity ignores white space and `>From ` quoting, so texts that differ only in
# those must get different repeat numbers too.
_IGNORED_BYTES = b"> \t\n\v\f\r\x1c\x1d\x1e\x1f"


def find_duplicates(
    ids: Array, labels: Integers, ranks: Integers | None = None
) -> tuple[Array, Array]:
    """Return two masks: whether each id occurred earlier, and whether it has several labels.

    ids: one hash of 8 or 16 bytes for each document.
    labels: the class index of each document.
    ranks: a document is a duplicate of one with a higher rank, and never in conflict with it.
    """
    is_duplicate, is_conflicting = np.zeros((2, len(ids)), bool)
    # Sorting the first 8 bytes finds the few ids that need a full comparison.
    prefixes = ids.view(np.uint64)[:: ids.itemsize // 8]
    ordered = np.sort(prefixes)
    if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
        rows = np.flatnonzero(
            repeated.take(repeated.searchsorted(prefixes), mode="clip") == prefixes
        )
        if ranks is not None:
            rows = rows[np.argsort(-ranks[rows], kind="stable")]
        _, first_indices, groups = np.unique(ids[rows], return_index=True, return_inverse=True)
        first_rows = rows[first_indices][groups]
        is_duplicate[rows] = rows != first_rows
        is_rival = labels[rows] != labels[first_rows]
        if ranks is not None:
            is_rival &= ranks[rows] == ranks[first_rows]
        is_conflicting[rows] = np.isin(groups, groups[is_rival])
    return is_duplicate, is_conflicting


def _hash_texts(texts: list[str]) -> Integers:
    # Joining is much faster while every character is one byte.
    narrow_texts = [
        text if text.isascii() else "".join(text.split()).encode(errors="replace").decode("latin-1")
        for text in texts
    ]
    joined = "\0".join(narrow_texts).encode("latin-1")
    stripped = joined.translate(None, _IGNORED_BYTES).split(b"\0")
    if len(stripped) > len(texts):
        return _hash_texts([text.replace("\0", "\1") for text in texts])
    return np.fromiter(map(hash, stripped), np.int64, len(texts))


class RepeatCounter:
    """Numbers the occurrences of each text in a stream, using 8 bytes of memory per text."""

    def __init__(self) -> None:
        # Sorted arrays of hashes, each more than twice as long as the next.
        self._runs: list[Integers] = []

    def count_repeats(self, texts: list[str]) -> list[int]:
        """Return how often each of `texts` has occurred before, in this call or an earlier one."""
        if not texts:
            return []
        hashes = _hash_texts(texts)
        order = hashes.argsort()
        run = hashes[order]
        earlier_counts = np.zeros(len(run), np.int64)
        if (run[1:] == run[:-1]).any():
            starts = run.searchsorted(run)
            # Equal texts must be numbered in input order.
            order = np.sort(starts * len(run) + order) % len(run)
            earlier_counts += np.arange(len(run)) - starts
        for old_run in self._runs:
            starts = old_run.searchsorted(run)
            found = (old_run.take(starts, mode="clip") == run).nonzero()[0]
            earlier_counts[found] += old_run.searchsorted(run[found], "right") - starts[found]
        while self._runs and len(self._runs[-1]) <= 2 * len(run):
            run = np.sort(np.concatenate([self._runs.pop(), run]), kind="stable")
        self._runs.append(run)
        repeats = np.empty_like(earlier_counts)
        repeats[order] = earlier_counts
        repeat_list: list[int] = repeats.tolist()
        return repeat_list
