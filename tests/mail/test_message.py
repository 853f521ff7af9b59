import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb import Tokenizer
from spamnb.mail import limits
from spamnb.mail.identity import compute_identity
from spamnb.mail.message import parse_message

MULTIPART_HEADER = b"From: a@example.com\nContent-Type: multipart/mixed; boundary=b\n\n"


def parse_words(raw):
    return parse_message(raw).text.split()


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_any_codec_and_line_ending_is_parsed(codec, newline):
    raw = "From: a@example.com\nSubject: Café\n\nWin £900\ntoday\n".replace("\n", newline)
    message = parse_message(raw.encode(codec))
    assert (message.subject, message.text) == ("Café", "Win £900\ntoday\n")


@pytest.mark.parametrize(
    ("encoding", "body", "expected"),
    [
        ("base64", "aGVsbG8gd29ybGQ", "hello world"),
        ("base64", "aGVs!bG8g\nd29y*bGQ=", "hello world"),
        ("base64", "aGVsbG8=\nIHdvcmxk", "hello world"),
        ("base64", "aGVsbG8gd29ybGQ= footer", "hello world footer"),
        ("BASE64", "this was decoded already", "this was decoded already"),
        ("quoted-printable", "hel=  \nlo w=6frld =ZZ", "hello world =ZZ"),
        ("x-uuencode", "begin 644 a\n%:&5L;&\\\n`\nend", "hello"),
    ],
)
def test_malformed_transfer_encodings_are_decoded(encoding, body, expected):
    assert (
        parse_words(f"From: a\nContent-Transfer-Encoding: {encoding}\n\n{body}") == expected.split()
    )


@pytest.mark.parametrize(
    "raw",
    [
        MULTIPART_HEADER + b"--b\n\none\n--b\n\ntwo",
        MULTIPART_HEADER + b"one two",
        MULTIPART_HEADER + b"preamble\n--b\n\none\n--b  \ntwo\n--b--\nepilogue",
        MULTIPART_HEADER + b"--other\nContent-Type: text/plain\n\none\n--other\n\ntwo\n--other--",
        MULTIPART_HEADER.replace(b"; boundary=b", b"")
        + b"--x\nContent-Type: text/plain\n\none two\n--x--",
        MULTIPART_HEADER
        + b"--b\nContent-Type: multipart/mixed; boundary=bb\n\n--bb\n\none\n--b\n\ntwo",
        MULTIPART_HEADER
        + b"--b\nContent-Type: message/rfc822\n\nSubject: one\nTo: x\n\ntwo\n--b--",
        MULTIPART_HEADER
        + b"--b\nContent-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
        + base64.b64encode(b"Subject: one\r\n\r\ntwo"),
    ],
)
def test_malformed_and_nested_multiparts_are_split(raw):
    assert parse_words(raw) == ["one", "two"]


@pytest.mark.parametrize(
    "padded",
    [
        MULTIPART_HEADER
        + b"--b\n\n"
        + b"pad " * (limits.MAX_TEXT_BYTES // 2)
        + b"\n--b\n\ncasino\n--b--",
        b"Subject: x\n\n" + b"pad\n" * (limits.MAX_TEXT_BYTES // 2) + b"casino",
        MULTIPART_HEADER
        + b"--b\nContent-Type: image/gif\n\n" * (limits.MAX_PARTS + 5)
        + b"--b\n\ncasino",
        MULTIPART_HEADER
        + b"--b\nContent-Type: a/b\n\n"
        + b"--\n" * limits.MAX_BOUNDARY_CANDIDATES
        + b"--b\n\ncasino",
        b"Content-Type: message/rfc822\n\n" * (limits.MAX_PARTS + 5) + b"casino",
        b"".join(
            b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(10_000)
        )
        + b"\ncasino",
        b"Subject: " + b"pad " * limits.MAX_FIELD_CHARACTERS + b"casino",
        b"Received: x\n" * 500_000 + b"\ncasino",
        b"Content-Type: text/html\n\n" + b"<div>" * 100_000 + b"casino",
        b"Content-Type: text/html\n\n<!--" + b"pad\n" * limits.MAX_HTML_BYTES + b"--> casino",
        b"Content-Type: text/html\n\n" + b"<br>" * limits.MAX_HTML_TAGS + b"<p>casino",
        b"Content-Type: text/html\n\n<style>"
        + b"a{}" * limits.MAX_MARKUP_CHARACTERS
        + b"</style>casino",
        MULTIPART_HEADER
        + b"--b\nContent-Type: a/b; x=%b\n\n" % (b"y" * 60_000) * 100
        + b"--b\n\ncasino",
        b"To: x\nContent-Type: a/b; name=a.eml\n\n" * 20_000 + b"casino",
    ],
    ids=range(14),
)
def test_padding_past_a_limit_does_not_hide_the_text(padded):
    assert "casino" in parse_message(padded).text


FRAGMENTS = (
    b"\n|\n\n|\r|\0|\xff\xfe|\xe9|\x1b$B|--b\n|--b--\n|From |Subject: |=?utf-8?B?|?="
    b"|=?utf-7?q?+2AA-"
    b'|Content-Type: |multipart/mixed; boundary=b|message/rfc822|text/html|; charset=|utf-16|"'
    b"|; name*0*=x''%ff|Content-Transfer-Encoding: |base64|quoted-printable|uuencode|begin 6 x\n"
    b'|<style>|.a{|}|<p style="|font-size:|color:#|>|</p>|<!--|&#xd800;|http://'
).split(b"|")


@given(st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=6), max_size=40).map(b"".join))
def test_arbitrary_bytes_are_parsed_without_error(raw):
    assert len(compute_identity(parse_message(raw))) == 16
    assert all(Tokenizer(ngram_range=(1, 2))(raw))
    assert len(parse_message(raw).get_visibility_variants()) <= 3
