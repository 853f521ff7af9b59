from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import CountVectorizer

from spamnb import SpamnbError, Vocabulary

TOKENS = st.sampled_from(["", "a", "A", "b", "a b", "é", "图", "x\ny", "long" * 20])
TOKEN_LISTS = st.lists(st.lists(TOKENS, max_size=8), max_size=5)


def generate_token_lists(document_count, seed):
    random = np.random.default_rng(seed)
    lengths = random.integers(30, size=document_count)
    return [[f"w{rank}" for rank in random.zipf(1.5, length)] for length in lengths]


def to_keys(*values):
    return np.array(values, np.uint64)


def test_every_token_gets_a_column_by_default():
    assert dict(Vocabulary().update([["win", "cash"], ["win"]])) == {"cash": 0, "win": 1}


def test_update_keeps_columns_and_accumulates_document_frequency():
    vocabulary = Vocabulary(min_df=2, stop_words="english")
    assert dict(vocabulary.update([["zoo", "the", "ant", "ant"], ["zoo", "the"]])) == {"zoo": 0}
    assert dict(vocabulary.update([["ant"]])) == {"zoo": 0, "ant": 1}
    assert vocabulary.tokens == ["zoo", "ant"]


def test_update_appends_to_the_initial_tokens():
    vocabulary = Vocabulary(["zoo", "ant", "zoo"]).update([["bee", "zoo"]])
    assert dict(vocabulary) == {"zoo": 0, "ant": 1, "bee": 2}


def test_max_size_keeps_the_most_frequent_tokens():
    assert list(Vocabulary(max_size=2).update([["a", "z", "m"], ["z", "m"], ["z"]])) == ["m", "z"]


@pytest.mark.parametrize(
    ("binary", "expected"),
    [(False, [[2, 1], [0, 0], [0, 0], [0, 3]]), (True, [[1, 1], [0, 0], [0, 0], [0, 1]])],
    ids=["bag of words", "set of words"],
)
def test_transform_returns_a_csr_matrix_of_the_known_tokens(binary, expected):
    vocabulary = Vocabulary(["win", "cash"])
    documents = [["win", "cash", "now", "win"], [], ["unknown"], ["cash"] * 3]
    X = vocabulary.transform(documents, binary=binary)
    assert isinstance(X, csr_matrix)
    assert (X.dtype, X.nnz, X.has_canonical_format) == (np.int64, 3, True)
    assert X.toarray().tolist() == expected
    assert list(vocabulary) == ["win", "cash"]


@given(st.lists(TOKEN_LISTS, max_size=3), TOKEN_LISTS)
def test_transform_equals_counter_after_any_updates(updates, documents):
    vocabulary = Vocabulary()
    for update in updates:
        vocabulary.update(update)
    assert set(vocabulary) == {token for update in updates for row in update for token in row}
    expected = [[Counter(document)[token] for token in vocabulary] for document in documents]
    assert vocabulary.transform(documents).toarray().tolist() == expected


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(
    "parameters",
    [{}, {"min_df": 3}, {"min_df": 0.05, "max_df": 0.5}, {"stop_words": ["w1", "w4"]}],
    ids=str,
)
def test_transform_equals_count_vectorizer_across_batches(parameters, binary, monkeypatch):
    monkeypatch.setattr("spamnb.features.vocabulary._TOKENS_PER_BATCH", 500)
    training, test = generate_token_lists(200, seed=0), generate_token_lists(200, seed=1)
    vocabulary = Vocabulary(**parameters).update(training)
    reference = CountVectorizer(binary=binary, **parameters).fit(map(" ".join, training))
    assert dict(vocabulary) == reference.vocabulary_
    expected = reference.transform(map(" ".join, test))
    assert vocabulary.transform(test, binary).toarray().tolist() == expected.toarray().tolist()


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("tokens", [[], ["a", "b"]])
@pytest.mark.parametrize("documents", [[], [[]], [[], ["unknown"]]])
def test_transform_keeps_the_shape_of_an_empty_matrix(documents, tokens, binary):
    X = Vocabulary(tokens).transform(documents, binary)
    assert (X.shape, X.nnz, X.dtype) == ((len(documents), len(tokens)), 0, np.int64)


def test_row_and_column_indices_may_need_more_than_32_bits_together():
    documents = [[f"w{n:05}"] for n in range(2**16)]
    X = Vocabulary().update(documents).transform(documents)
    assert X.indices.tolist() == list(range(2**16))


def test_update_and_transform_accept_generators():
    documents = [["b", "a", "b"], ["c"]]
    vocabulary = Vocabulary().update(iter(tokens) for tokens in documents)
    X = vocabulary.transform(iter(tokens) for tokens in documents)
    assert X.toarray().tolist() == [[1, 2, 0], [0, 0, 1]]


@pytest.mark.parametrize("method", [Vocabulary.update, Vocabulary.transform])
@pytest.mark.parametrize("documents", ["win cash", ["win cash"], [["win"], b"cash"]])
def test_untokenized_text_is_rejected(method, documents):
    with pytest.raises(SpamnbError, match="list of tokens"):
        method(Vocabulary(["win"]), documents)


def test_add_keys_keeps_existing_columns():
    vocabulary = Vocabulary()
    assert vocabulary.add_keys(to_keys(5, 9)).tolist() == [0, 1]
    assert vocabulary.add_keys(to_keys(9, 2, 5, 2)).tolist() == [1, 2, 0, 2]
    assert vocabulary.column_keys.tolist() == [5, 9, 2]


def test_sort_columns_returns_the_new_column_of_each_old_column():
    vocabulary = Vocabulary()
    for key in (5, 9, 2):
        vocabulary.add_keys(to_keys(key))
    assert vocabulary.sort_columns().tolist() == [1, 2, 0]
    assert vocabulary.column_keys.tolist() == [2, 5, 9]
    assert vocabulary.add_keys(to_keys(5, 9, 2, 1)).tolist() == [1, 2, 0, 3]
