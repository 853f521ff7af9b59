"""Text extraction from alternatives, attachments and encoded parts."""

import base64
import quopri
import random
from urllib.parse import quote

import pytest

from spamnb.mail.message import GTUBE
from tests.mail.builders import build_multipart, parse_attachment, parse_entity

REAL = "the real message is this one, about a casino"
DECOY = "harmless words for the filter alone to read"


PLAIN, HTML = f"text/plain\n\n{REAL}", f"text/html\n\n<p>{REAL}"


@pytest.mark.parametrize(
    "entity",
    [
        build_multipart("alternative", f"text/plain\n\n{DECOY}", HTML),
        build_multipart("alternative", f"text/html\n\n{DECOY}", build_multipart("related", HTML)),
        build_multipart("alternative", HTML, f"text/plain\n\n{DECOY}"),
        build_multipart("alternative", f"text/html\n\n{DECOY}", PLAIN),
        build_multipart("alternative", HTML, f"text/x-unknown\n\n{DECOY}"),
        build_multipart("related", HTML, f"text/plain\n\n{DECOY}"),
        build_multipart("mixed", PLAIN, f"text/plain\nContent-Disposition: attachment\n\n{DECOY}"),
        build_multipart(
            "mixed", PLAIN, f"message/rfc822; x-spam-type=original\n\nTo: a\n\n{DECOY}"
        ),
        build_multipart("mixed", PLAIN, f"application/octet-stream; name=a.html\n\n{DECOY}"),
    ],
)
def test_a_variant_excludes_a_part_that_is_not_displayed_inline(entity):
    message = parse_entity(entity)
    assert REAL in message.text and DECOY in message.text
    assert REAL in [variant.text.strip() for variant in message.get_visibility_variants()]


@pytest.mark.parametrize(
    "entity",
    [
        build_multipart("alternative", PLAIN, HTML),
        build_multipart("alternative", PLAIN, "text/html\n\n<br>"),
        build_multipart("mixed", PLAIN, f"text/plain\n\n{DECOY}"),
        build_multipart("mixed", "text/plain\n\nFYI", f"message/rfc822\n\nTo: a\n\n{REAL}"),
    ],
)
def test_ordinary_messages_have_no_variants(entity):
    assert parse_entity(entity).get_visibility_variants() == []


@pytest.mark.parametrize(
    ("content_type", "content"),
    [
        ("application/octet-stream", b"<!DOCTYPE html><p>casino"),
        ("image/png", b"\xef\xbb\xbf\n<HTML><p>casino"),
        ("application/pdf; name=a.HTM", b"<p>casino"),
        ("text/plain; name*=utf-8''a%2Ehtml", b"<p>casino"),
        ("application/zip; name==?utf-8?q?a.html?=", "<p>casino".encode("utf-16")),
        ("application/x-what", b"<?xml version='1.0'?><svg><text>casino</text></svg>"),
        ("application/octet-stream", b"Received: x\r\nTo: y\r\n\r\ncasino"),
        ("text/plain; name=a.eml", b"X-A: b\nTo: y\nContent-Type: text/html\n\n<p>casino"),
        ("application/ics", b'BEGIN:VCALENDAR\r\nUID:1\r\nSUMMARY;A="b:c":cas\r\n ino\\n\r\n'),
    ],
)
def test_attachment_format_is_detected_under_any_media_type(content_type, content):
    assert parse_attachment(content_type, content).text.split() == ["casino"]


BASE64_HTML = "text/html\nContent-Transfer-Encoding: base64\n\n"
ENCODED = base64.b64encode(f"<p>{REAL} {REAL}".encode()).decode()


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize(
    "entity",
    [
        f"text/html\nContent-Transfer-Encoding : base64\n\n{ENCODED}",
        f"text/html\nContent-Transfer-Encoding: (x (y)) base64 (z)\n\n{ENCODED}",
        f"(a; b) text / html (c); charset=(d)utf-8\n\n<p>{REAL} {REAL}",
        f"{BASE64_HTML}{ENCODED[:30]} {ENCODED[30:]}\n",
        f"{BASE64_HTML}{' '.join(ENCODED)}\n",
        f"{BASE64_HTML}{ENCODED[:-12]}\n{' '.join(ENCODED[-12:])}",
    ],
)
def test_unusual_but_valid_mime_is_decoded(entity, is_nested):
    assert (
        parse_entity(build_multipart("mixed", entity) if is_nested else entity).text.strip()
        == f"{REAL} {REAL}"
    )


IMAGE_LINES = base64.encodebytes(random.Random(0).randbytes(3 << 19)).decode()
IMAGE = IMAGE_LINES.replace("\n", "")
INLINE_IMAGES = {
    "src": f'<img src="data:image/png;base64,{IMAGE}">',
    "unquoted": f"<img src=DATA:image/png;base64,{IMAGE} width=1>",
    "wrapped": f"<img src='data:image/png;base64,{IMAGE_LINES}'>",
    "srcset": f'<img srcset="a.png 1x, data:image/png;base64,{IMAGE_LINES} 2x">',
    "style": f'<p style="background:url(&quot;data:image/png;base64,{IMAGE}&quot;)"></p>',
    "style sheet": f"<style>@font-face{{src:url(data:;charset=utf-8;base64,{IMAGE})}}</style>",
    "svg": f'<img src="data:image/svg+xml,{quote("<svg>")}{"M 1 2 " * 300_000}">',
    "small images": f'<img src="data:image/png;base64,{IMAGE[:2000]}">' * 1000,
}
ENCODERS = {"7bit": bytes, "base64": base64.encodebytes, "quoted-printable": quopri.encodestring}


@pytest.mark.parametrize(
    ("image_kind", "encoding"),
    [*((kind, "7bit") for kind in INLINE_IMAGES), ("src", "base64"), ("src", "quoted-printable")],
)
def test_text_between_large_inline_images_is_read(image_kind, encoding):
    image = INLINE_IMAGES[image_kind]
    html = f'first{image} <a href="http://example.com/">{REAL}</a> {image}<p>last'
    body = ENCODERS[encoding](html.encode()).decode()
    part = f"text/html\nContent-Transfer-Encoding: {encoding}\n\n{body}"
    message = parse_entity(build_multipart("mixed", part, part))
    assert message.text.split() == ["first", *REAL.split(), "last"] * 2
    assert message.get_visibility_variants() == []


def test_text_that_resembles_a_data_url_is_kept_in_a_large_part():
    text = f'"data:image/png;base64, {REAL * 10}"'
    assert parse_entity(f"text/html\n\n{text}{INLINE_IMAGES['src'] * 2}").text.strip() == text


def test_gtube_is_detected():
    assert parse_entity(f"text/html\n\n<p>{GTUBE}").has_gtube
    assert not parse_entity(PLAIN).has_gtube
