from hypothesis import given
from hypothesis import strategies as st

from spamnb.mail.word_set import WordSet

TEXTS = st.text("ab\0é😀 \n\xa0") | st.text()


@given(TEXTS, TEXTS, TEXTS)
def test_sizes_equal_those_of_python_sets(text, excluded, other):
    words = WordSet(text, WordSet(excluded), WordSet(other))
    expected = set(text.split()) - set(excluded.split())
    assert words.size == sum(map(len, expected))
    assert words.shared_size == sum(map(len, expected & set(other.split())))
