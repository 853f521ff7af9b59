import pickle
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamnb import SpamnbError
from spamnb.features.feature_set import FeatureSet, decode_keys
from spamnb.mail.message import has_header, parse_message, wrap_plain_text
from spamnb.token_flags import KINDS, NON_LATIN, PAIR, POSITIONS, SUBWORD, TAGGED, UNKNOWN, WORD
from tests.features.support import TEXTS, compute_reference_key

NAMES = ["words", "filter", "topics"]
FEATURE_SETS = [
    *(FeatureSet(name, tokenizer) for name in NAMES for tokenizer in ("mail", "text", "simple")),
    FeatureSet("words", is_bag=True),
]
LINE_FRAGMENTS = st.sampled_from(
    [
        *("a", "é", " ", "\n", "\r\n", "To: b", "to : b", "Content-Type : image/png", ">From "),
        *("\t", "=?utf-8?q?c?=", "[SPAM]", "\x1b$B?^\x1b(B", "\ufeff", "<html><b>", "long " * 210),
    ]
)


def encode_documents(feature_set, documents, messages=None):
    """Return the (key, flags) pairs of each document's row."""
    vocabulary, X = feature_set.build_matrix(documents, messages)
    keys = vocabulary.column_keys[X.indices].tolist()
    flags = [UNKNOWN] * len(keys) if X.flags is None else X.flags.tolist()
    entries = list(zip(keys, flags, strict=True))
    return [entries[start:stop] for start, stop in pairwise(X.indptr)]


def get_kinds_and_positions(feature_set, document):
    """Map each token of `document` to its kind and its position."""
    vocabulary, X = feature_set.build_matrix([document])
    tokens = decode_keys(feature_set.tokenize([document]), vocabulary.column_keys[X.indices])
    pairs = zip(tokens, X.flags, strict=True)
    return {token: (KINDS[flags], POSITIONS[flags]) for token, flags in pairs}


@given(st.sampled_from(FEATURE_SETS), st.lists(st.tuples(st.booleans(), TEXTS), max_size=5))
def test_keys_equal_the_reference_and_do_not_depend_on_the_batch(feature_set, samples):
    documents = [
        f"From: {text[:5]}\nSubject: {text[5:]}\n\n{text}" if is_mail else text
        for is_mail, text in samples
    ]
    rows = encode_documents(feature_set, documents)
    assert rows == [encode_documents(feature_set, [document])[0] for document in documents]
    for row, tokens in zip(rows, feature_set.tokenize(documents).to_lists(), strict=True):
        keys = list(map(compute_reference_key, tokens))
        assert [key for key, _ in row] == sorted(keys if feature_set.is_bag else set(keys))


@given(st.sampled_from(NAMES), st.lists(TEXTS, max_size=5))
def test_headerless_text_has_the_same_row_as_str_bytes_or_parsed_message(name, texts):
    texts = [text for text in texts if not has_header(text)]
    expected = encode_documents(FeatureSet(name, "text"), texts)
    mail_features = FeatureSet(name, "mail")
    assert encode_documents(mail_features, texts) == expected
    assert encode_documents(mail_features, [text.encode() for text in texts]) == expected
    for to_message in (parse_message, wrap_plain_text):
        assert encode_documents(mail_features, texts, list(map(to_message, texts))) == expected


@settings(max_examples=400)
@given(
    st.lists(LINE_FRAGMENTS, max_size=2),
    st.sampled_from(["\n", "\r\n"]),
    st.lists(LINE_FRAGMENTS, max_size=4),
)
def test_subject_line_fast_path_equals_the_mail_parser(subject, line_end, body):
    text = "".join(["Subject:", *subject, line_end, *body])
    assert encode_documents(FeatureSet(), [text]) == encode_documents(FeatureSet(), [text.encode()])


def test_flags_hold_the_token_kind_and_first_position():
    tokens = get_kinds_and_positions(FeatureSet(), "From: ann\nSubject: big sale\n\nbuy big now")
    assert tokens["big"] == (WORD, 0)
    assert tokens["sale"] == (WORD, 1)
    assert tokens["now"] == (WORD, 4)
    assert tokens["buy big"] == (PAIR, 2)
    assert tokens["from:ann"] == tokens["length:5"] == (TAGGED, 0)
    assert tokens["subject:sale"] == (TAGGED, 1)
    assert tokens["first:buy"] == (TAGGED, 2)
    assert tokens["last:now"] == (TAGGED, 4)
    assert "sale buy" not in tokens


@pytest.mark.parametrize(
    "separator", [" ", " " * 30, "\x01" * 200], ids=["space", "spaces", "control characters"]
)
@pytest.mark.parametrize("word_count", [747, 749, 848, 849, 9000])
def test_filter_set_keeps_the_first_750_and_last_100_words(separator, word_count):
    words, link_count = [f"w{n}" for n in range(word_count)], int(word_count > 4000)
    body = separator.join([*words[:4000], *["http://far.example"] * link_count, *words[4000:]])
    tokens = FeatureSet().tokenize(["short", f"Subject: s0 s1\n\n{body}"]).to_lists()[1]
    expected = {"s0", "s1", "s0 s1", "subject:s0", "subject:s1", "first:w0", "length:724"}
    expected |= {*words[:748], *words[-100:], *map(" ".join, pairwise(words[:248]))}
    expected |= set(map(" ".join, pairwise(words[-60:])))
    expected |= {f"last:{words[-1]}", *["url:far.example"] * link_count}
    assert sorted(tokens) == sorted(expected)


def test_filter_set_flags_non_latin_words():
    non_latin_words = "ελα мир سلام किताब ก 图 の 안녕 한국 αβ".split()
    other_words = "café łódź € 7 ☃ 😀 zé".split()
    tokens = get_kinds_and_positions(FeatureSet(), " ".join(non_latin_words + other_words))
    assert {word for word, (kind, _) in tokens.items() if kind == NON_LATIN} == set(non_latin_words)
    assert {word for word, (kind, _) in tokens.items() if kind == WORD} == set(other_words)


def test_digit_count_token_is_capped_at_20():
    tokens = get_kinds_and_positions(FeatureSet(), f"{'1' * 19} {'0' * 20} {'9' * 30} a1 :")
    assert {token for token in tokens if token.startswith("digits:")} == {"digits:19", "digits:20"}


def test_plain_text_after_a_message_is_not_parsed_as_mail():
    text = "note: one\n>From two"
    expected = encode_documents(FeatureSet("filter", "text"), [text])
    assert encode_documents(FeatureSet(), [b"Subject: a\n\nb", text])[1:] == expected


def test_topics_set_has_words_pairs_and_subwords():
    words, pairs = ["card", "图", "书", "ok", "?"], ["card 图", "图 书", "书 ok", "ok ?"]
    assert get_kinds_and_positions(FeatureSet("topics", "text"), "Card, 图书 ok?") == {
        **{word: (WORD, position) for position, word in enumerate(words)},
        **{pair: (PAIR, position) for position, pair in enumerate(pairs)},
        **{f"part:{subword}": (SUBWORD, 0) for subword in (" car", "card", "ard ")},
        "part: ok ": (SUBWORD, 3),
    }


@pytest.mark.parametrize("tokenizer", ["text", "simple"])
def test_topics_set_limits_pairs_to_1000_words_and_subwords_to_40(tokenizer):
    words = [f"é{n:02}" for n in range(1200)]
    expected = {*words, *map(" ".join, pairwise(words[:1000]))}
    expected |= {f"part:{subword}" for word in words[:40] for subword in (f" {word}", f"{word} ")}
    tokens = get_kinds_and_positions(FeatureSet("topics", tokenizer), " ".join(words))
    assert set(tokens) == expected


@pytest.mark.parametrize("name", ["filter", "topics"])
@pytest.mark.parametrize("padding", [" ", "\x01", "\u200b"])
def test_truncation_keeps_both_ends_of_a_text(name, padding):
    tokens = get_kinds_and_positions(FeatureSet(name, "text"), f"one {padding * 1_100_000} two")
    assert {"one", "two"} <= set(tokens)


def test_pgp_armor_is_removed_from_plain_text():
    text = f"-----BEGIN PGP SIGNATURE-----\n\n{'aB' * 30}\n-----END PGP SIGNATURE-----"
    [tokens] = FeatureSet("words", "text").tokenize([text]).to_lists()
    assert set(tokens) == {"begin", "end", "pgp", "signature"}


def test_parsed_messages_stay_aligned_with_documents_across_batches():
    messages = [wrap_plain_text(f"w{n}") if n % 2 else None for n in range(9000)]
    rows = encode_documents(FeatureSet("words"), ["unparsed"] * 9000, messages)
    words = [f"w{n}" if n % 2 else "unparsed" for n in range(9000)]
    assert rows == [[(compute_reference_key(word), UNKNOWN)] for word in words]


def test_feature_sets_can_be_pickled():
    copies = pickle.loads(pickle.dumps(FEATURE_SETS))
    assert set(map(replace, copies)) == set(FEATURE_SETS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["pairs"], "pairs"), (["words", "html"], "html"), (["filter", "mail", True], "bag")],
)
def test_invalid_arguments_are_rejected(arguments, message):
    with pytest.raises(SpamnbError, match=message):
        FeatureSet(*arguments)


def test_matrix_of_more_rows_than_one_sort_holds_equals_that_of_one_sort(monkeypatch):
    documents = [f"win {number} cash" for number in range(9)]
    expected_vocabulary, expected = FeatureSet().build_matrix(documents)
    monkeypatch.setattr("spamnb.features.feature_set.MAX_ROW_COUNT", 4)
    vocabulary, X = FeatureSet().build_matrix(documents)
    assert vocabulary.column_keys.tolist() == expected_vocabulary.column_keys.tolist()
    assert (X.indices.tolist(), X.flags.tolist()) == (
        expected.indices.tolist(),
        expected.flags.tolist(),
    )
