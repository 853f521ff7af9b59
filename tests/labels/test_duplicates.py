from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spamnb.labels.duplicates import RepeatCounter, find_duplicates

# Few distinct values, so that ids are often equal in one half only.
ID_HALVES = st.sampled_from([0, 1, 2**64 - 1])


@given(st.lists(st.tuples(ID_HALVES, ID_HALVES, st.integers(0, 2))), st.sampled_from([1, 2]))
def test_find_duplicates_equals_a_pairwise_comparison(documents, words_per_id):
    table = np.array(documents, np.uint64).reshape(-1, 3)
    ids = table[:, :words_per_id].copy().view("V16" if words_per_id == 2 else np.uint64).ravel()
    is_duplicate, is_conflicting = find_duplicates(ids, table[:, 2].astype(np.intp))
    id_list = ids.tolist()
    assert is_duplicate.tolist() == [value in id_list[:row] for row, value in enumerate(id_list)]
    label_counts = Counter(value for value, _ in set(zip(id_list, table[:, 2], strict=True)))
    assert is_conflicting.tolist() == [label_counts[value] > 1 for value in id_list]


@given(st.lists(st.lists(st.sampled_from(["", "a", "b", "é", "图", "a\0b"]), max_size=30)))
def test_repeat_counter_equals_counting_earlier_occurrences(batches):
    counter, texts = RepeatCounter(), [text for batch in batches for text in batch]
    repeats = [count for batch in batches for count in counter.count_repeats(batch)]
    assert repeats == [texts[:row].count(text) for row, text in enumerate(texts)]


def test_repeat_counter_ignores_white_space_and_mbox_quoting():
    texts = ["From a b", ">From a\r\n b", "From\u2003a b", "from a b"]
    assert RepeatCounter().count_repeats(texts) == [0, 1, 2, 0]
