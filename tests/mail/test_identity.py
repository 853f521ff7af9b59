from hypothesis import given
from hypothesis import strategies as st

from spamnb.mail.charsets import to_text
from spamnb.mail.identity import compute_identity, compute_text_identities
from spamnb.mail.message import has_header, parse_message, wrap_plain_text
from tests.support import CASES

PIECES = "\n|\r| |\t|:|a|é|\ufeff|From |>From |Subject:|To: x\n|Date: y\n|X-Spam-Status: No\n"
TEXTS = st.lists(st.sampled_from(PIECES.split("|")), max_size=8).map("".join)


@given(TEXTS, st.integers(0, 2))
def test_fast_paths_give_the_identity_of_the_parsed_message(text, repeat):
    expected = compute_identity(parse_message(text), repeat)
    assert compute_identity(parse_message(text.encode()), repeat) == expected
    if not has_header(text):
        assert compute_text_identities([text, text.encode()], [repeat] * 2) == expected * 2
        assert compute_identity(wrap_plain_text(text), repeat) == expected


@given(TEXTS, st.sampled_from([None, "utf-8", "utf-16", "cp1252"]), st.integers(0, 2))
def test_text_identity_treats_a_header_as_text(text, codec, repeat):
    document = text.encode(codec, "replace") if codec else text
    if has_header(document):
        expected = compute_identity(wrap_plain_text(to_text(document)), repeat)
    else:
        expected = compute_identity(parse_message(document), repeat)
    assert compute_text_identities([document] * 2, [repeat] * 2) == expected * 2


def test_identities_match_those_in_stored_models():
    message = parse_message((CASES / "today/eml_as_octet_stream.eml").read_bytes())
    assert compute_text_identities(["Win a prize"], [1]).hex() == "592613ed95d0ccb28fcc432602c51168"
    assert compute_identity(message).hex() == "2a56d52f8db7255a17d84d77729b1b76"


def test_plain_texts_that_start_like_a_header_have_distinct_identities():
    texts = [
        f"{name}: {value}\nSubject: a\n\nb" for name in ("To", "X-Spam-Status") for value in "xy"
    ]
    assert len({compute_identity(wrap_plain_text(text)) for text in texts}) == 4


def test_identity_ignores_delivery_changes_but_not_content_changes():
    raw = b"From: a@example.com\nSubject: Hi\nMessage-ID: <1@x>\n\nFrom now on\nFrom then\n"
    delivered = b"From a@example.com Tue Mar  4 09:15:00 2025\nReceived: by x\nX-Spam-Flag: YES\n"
    delivered += raw.replace(b"Hi", b"[SPAM] Hi").replace(b"\nFrom ", b"\n>From ") + b"\n"
    identity = compute_identity(parse_message(raw))
    assert compute_identity(parse_message(delivered.replace(b"\n", b"\r\n"))) == identity
    for old, new in ((b"then", b"here"), (b"<1@x>", b"<2@x>"), (b"Hi", b"Ho")):
        assert compute_identity(parse_message(raw.replace(old, new))) != identity
