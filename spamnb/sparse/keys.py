"""Map integer keys to indices: by sorting a batch, by binary search, or by a hash table."""

from typing import Any  # noqa: F401

import cython
import numpy as np

from ..arrays import Array, Integers, Keys, find_run_starts, number_runs

# The index of a key that is absent. As an array index, it selects the last element.
MISSING = -1
# Multiplying by this odd number spreads consecutive integers evenly, and keeps them distinct.
FIBONACCI_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MIN_SLOTS_PER_KEY = 2

KeyView = cython.typedef(cython.const[cython.ulonglong][::1])  # type: Any
IndexView = cython.typedef(cython.int[::1])  # type: Any
_MULTIPLIER = cython.declare(cython.ulonglong, int(FIBONACCI_MULTIPLIER))
_MASK = cython.declare(cython.ulonglong, (1 << 64) - 1)


def sort_with_order(keys: Array) -> tuple[Keys, Integers]:
    """Return the non-negative `keys` sorted, and their stable `argsort`."""
    shift = np.uint64(len(keys).bit_length())
    packed = keys.astype(np.uint64)
    if int(keys.max(initial=0)).bit_length() + shift > 64:
        order = packed.argsort(kind="stable")
        return packed.take(order), order
    # Sorting each key with its index in the low bits is several times faster than `argsort`.
    packed <<= shift
    packed |= np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    sorted_keys = packed >> shift
    packed &= (np.uint64(1) << shift) - np.uint64(1)
    return sorted_keys, packed.view(np.int64)


def factorize(keys: Array) -> tuple[Keys, Integers]:
    """Return the distinct `keys`, sorted, and the index of each key among them."""
    sorted_keys, order = sort_with_order(keys)
    run_starts = find_run_starts(sorted_keys)
    indices = np.empty(len(keys), np.intp)
    indices[order] = number_runs(run_starts, len(keys))
    return sorted_keys.take(run_starts), indices


def find_sorted(sorted_keys: Keys, keys: Keys) -> tuple[Integers, Integers]:
    """Return the indices in `keys`, and in `sorted_keys`, of the keys that both have."""
    if not len(sorted_keys):
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    indices = sorted_keys.searchsorted(keys)
    found = (sorted_keys.take(indices, mode="clip") == keys).nonzero()[0]
    return found, indices.take(found)


def find_columns(sorted_keys: Keys, keys: Keys) -> Integers:
    """Return the index in `sorted_keys` of each of `keys`, or its length for a missing key."""
    columns = np.full(len(keys), len(sorted_keys))
    found, indices = find_sorted(sorted_keys, keys)
    columns[found] = indices
    return columns


class HashTable:
    """Numbers 64-bit keys from 0, an array at a time. It uses quadratic probing.

    distinct_keys: the initial keys, which get the indices 0, 1, 2, ...
    """

    def __init__(self, distinct_keys: Keys | None = None) -> None:
        self._keys = np.ascontiguousarray(() if distinct_keys is None else distinct_keys, np.uint64)
        self.size = len(self._keys)
        # Built by the next `find`, so that a table that is never searched costs nothing.
        self._slots: Integers | None = None

    @property
    def keys(self) -> Keys:
        """The keys, in index order."""
        return self._keys[: self.size]

    def find(self, keys: Keys) -> Integers:
        """Return the index of each of `keys`, or `MISSING`."""
        indices = np.empty(len(keys), np.int32)
        results: IndexView = indices.data
        queries: KeyView = np.ascontiguousarray(keys, np.uint64).data
        stored: KeyView = self._keys.data
        slots: IndexView = self._get_slots().data
        offset: cython.Py_ssize_t
        with cython.nogil:
            # This pass has no branch, so the processor overlaps its cache misses.
            for offset in range(len(queries)):
                results[offset] = slots[_hash_key(queries[offset], len(slots))]
            for offset in range(len(queries)):
                if results[offset] >= 0 and stored[results[offset]] != queries[offset]:
                    results[offset] = slots[_find_slot(slots, stored, queries[offset])]
        return indices

    def add(self, keys: Keys) -> tuple[Integers, Integers]:
        """Insert any new `keys`. Return each key's index, and each new key's offset in `keys`."""
        indices = self.find(keys)
        absent = (indices == MISSING).nonzero()[0]
        new_keys, inverse = factorize(keys.take(absent))
        indices[absent] = self.size + inverse
        offsets = np.empty(len(new_keys), np.intp)
        offsets[inverse] = absent
        self.append(new_keys)
        return indices, offsets

    def append(self, new_keys: Keys) -> None:
        """Insert `new_keys`, which must be distinct and absent, with the next indices in order."""
        start, size = self.size, self.size + len(new_keys)
        if size > len(self._keys):
            spare = np.zeros(max(len(new_keys), start), np.uint64)
            self._keys = np.concatenate((self.keys, spare))
        self._keys[start:size] = new_keys
        self.size = size
        if self._slots is not None and size * _MIN_SLOTS_PER_KEY <= len(self._slots):
            _insert_keys(self._slots.data, self.keys.data, start)
        else:
            self._slots = None

    def _get_slots(self) -> Integers:
        if (table := self._slots) is None:
            # A small table can afford a low load factor, which avoids most second probes.
            bits = (self.size * _MIN_SLOTS_PER_KEY).bit_length()
            table = np.full(1 << max(bits, min(bits + 2, 20), 8), MISSING, np.int32)
            _insert_keys(table.data, self.keys.data, 0)
            self._slots = table
        return table


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _hash_key(key: cython.ulonglong, slot_count: cython.ulonglong) -> cython.Py_ssize_t:
    """Scale the high half of the key's Fibonacci hash to `slot_count`."""
    slot: cython.Py_ssize_t = ((key * _MULTIPLIER & _MASK) >> 32) * slot_count >> 32
    return slot


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1)
def _find_slot(slots: IndexView, stored: KeyView, key: cython.ulonglong) -> cython.Py_ssize_t:
    """Return the slot that has the index of `key` in `stored`, or else the empty one for it."""
    slot: cython.Py_ssize_t = _hash_key(key, len(slots))
    step: cython.Py_ssize_t = 0
    while slots[slot] >= 0 and stored[slots[slot]] != key:
        step += 1
        slot = (slot + step) & (len(slots) - 1)
    return slot


def _insert_keys(slots: IndexView, stored: KeyView, start: cython.Py_ssize_t) -> None:
    index: cython.Py_ssize_t
    for index in range(start, len(stored)):
        slots[_find_slot(slots, stored, stored[index])] = index
