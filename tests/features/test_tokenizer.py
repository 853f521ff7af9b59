import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb import SpamnbError, Tokenizer
from tests.features.support import TEXTS, compute_reference_hash

TRIGRAM_TOKENIZER = Tokenizer(ngram_range=(1, 3))


@given(TEXTS)
def test_simple_tokenizer_equals_the_textbook_regular_expression(text):
    expected = [word for word in re.split(r"\W+", text.lower()) if len(word) > 2]
    assert Tokenizer("simple")(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hello, WORLD! It's €5", "hello world it s € 5"),
        ("在图书馆学Python吧", "在 图 书 馆 学 python 吧"),
        ("コーヒーです", "コ ー ヒ ー で す"),
        ("ขอบคุณ", "ข อ บ คุ ณ"),
        ("किताब 안녕하세요 مَرْحَبًا", "किताब 안녕하세요 مرحبا"),
        ("a😀b𠀀c", "a 😀 b 𠀀 c"),
    ],
)
def test_word_boundaries_depend_on_the_script(text, expected):
    assert Tokenizer()(text) == expected.split()


def test_link_hosts_and_attachment_metadata_are_tokens():
    tokens = Tokenizer()(
        "Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/html\n\n"
        '<a href="https://bank.example.com@Shop.Example.net/x">here</a>\n'
        '--b\nContent-Type: application/zip; name="Invoice.zip"\n\nPK\n--b--'
    )
    expected = {"url:shop.example.net", "url:example.net", "file:invoice", "type:application/zip"}
    assert expected <= set(tokens)
    assert "url:bank.example.com" not in tokens


def test_headers_that_leak_the_label_are_not_tokens():
    plain = "Received: from a by b; Tue, 4 Mar 2025\nFrom: a@example.com\nSubject: hi\n\nbody"
    extra_headers = (
        "X-Spam-Level: ***\nX-Any-Filter: spam\nStatus: RO\nX-UIDL: 7\nDate: 1 May 1999\n"
    )
    annotated = extra_headers + plain.replace("4 Mar 2025", "9 Jun 2002").replace("hi", "[SPAM] hi")
    assert TRIGRAM_TOKENIZER(annotated) == TRIGRAM_TOKENIZER(plain)


@given(st.lists(TEXTS, min_size=1, max_size=4))
def test_hashes_equal_the_reference_and_do_not_depend_on_the_batch(texts):
    documents = [
        f"From: {text[:5]}\nSubject: {text[5:]}\n\n{text} http://x.example.com" for text in texts
    ]
    character_tokenizers = [
        Tokenizer(analyzer=name, ngram_range=(1, 3)) for name in ("char", "char_wb")
    ]
    for tokenizer in (
        TRIGRAM_TOKENIZER,
        Tokenizer("text"),
        Tokenizer(str.split),
        *character_tokenizers,
    ):
        tokens = tokenizer.tokenize_batch(documents)
        decoded = tokens.decode_tokens(np.arange(len(tokens.hashes)))
        assert tokens.hashes.tolist() == list(map(compute_reference_hash, decoded))
        assert tokens.to_lists() == list(map(tokenizer, documents))


@pytest.mark.parametrize(
    "prefix",
    [
        "From: a@example.com\nTo: b@example.com\nMessage: ",
        "Subject: hi\nContent-Type: image/png\n\n",
        "Content-Type: text/html\n\n<!-- ",
        "Content-Transfer-Encoding: base64\nSubject: x\n\n",
        "From a@example.com Tue Mar  4 09:15:00 2025\nX-Any: ",
    ],
)
@pytest.mark.parametrize("encode", [str, str.encode])
def test_text_tokenizer_does_not_interpret_headers(prefix, encode):
    assert Tokenizer("text")(encode(prefix + "Cheap pills 图"))[-3:] == ["cheap", "pills", "图"]


def test_unicode_normalization_does_not_cross_document_boundaries():
    texts = ["fr\u200bee ｃａｓｈ", "a\0b", "\u0301x", "p\u0430ypal\x1ecaf\u00e9", "e\u0301", ""]
    expected = [["free", "cash"], ["ab"], ["\u0301x"], ["paypal", "café"], ["é"], []]
    assert Tokenizer("text").tokenize_batch(texts).to_lists() == expected


@pytest.mark.parametrize(
    ("text", "hosts"),
    [
        ("see http://example.com.", ["example.com"]),
        (
            "https://A.b.example.com/x ftp://c.example.com",
            ["a.b.example.com", "example.com", "c.example.com"],
        ),
        ("http://192.0.2.1:80/ http://192.0.2.1/", ["192.0.2.1"]),
        ("either/or", []),
    ],
)
def test_links_yield_host_and_domain_tokens(text, hosts):
    tokens = Tokenizer("text").tokenize_batch(["none", text]).to_lists()[1]
    assert [token[4:] for token in tokens if token.startswith("url:")] == hosts


def test_link_hosts_are_limited_to_1000():
    tokens = Tokenizer()(" ".join(f"http://h{n // 2}" for n in range(2400)))
    assert [token for token in tokens if ":" in token] == [f"url:h{n}" for n in range(1000)]


def test_preprocessing_runs_after_mime_parsing():
    message = "Subject: Été\nFrom: Ann\nContent-Type: text/html; charset=utf-8\n\n<b>Café</b>"
    tags = ["from:ann", "type:text/html"]
    assert Tokenizer(strip_accents="unicode")(message) == ["ete", "cafe", "subject:ete", *tags]
    assert Tokenizer(preprocessor=str.upper)(message)[:3] == ["ÉTÉ", "CAFÉ", "subject:ÉTÉ"]
    assert Tokenizer(lowercase=False)(message)[:4] == ["Été", "Café", "subject:Été", "from:Ann"]


@pytest.mark.parametrize(
    "parameters",
    [
        {"kind": "html"},
        {"analyzer": "line"},
        {"ngram_range": (0, 1)},
        {"ngram_range": (2, 1)},
        {"strip_accents": "all"},
    ],
)
def test_error_names_the_invalid_value(parameters):
    with pytest.raises(SpamnbError, match=re.escape(str(*parameters.values()))):
        Tokenizer(**parameters)
