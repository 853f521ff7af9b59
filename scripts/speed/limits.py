"""Messages that are built to maximize parsing time or memory."""

import base64
import random
import zlib
from collections.abc import Iterator

from .context import Context
from .inputs import quote_path
from .timing import Row

_HTML_HEADER = b"Subject: x\nContent-Type: text/html\n\n"
_MULTIPART_HEADER = b"Content-Type: multipart/mixed; boundary=b%d\n\n--b%d\n"


def _repeat_numbered(pattern: bytes, size: int = 2_000_000) -> bytes:
    """Repeat `pattern` to about `size` bytes, with each `%d` replaced by the repetition's index."""
    placeholder_count = pattern.count(b"%d")
    repeat_count = size // (len(pattern) + 3 * placeholder_count)
    return b"".join(pattern % ((index,) * placeholder_count) for index in range(repeat_count))


def _build_attachment(name: bytes, content: bytes) -> bytes:
    header = b"To: x\nContent-Type: a/b; name=%b\nContent-Transfer-Encoding: base64\n\n" % name
    return header + base64.encodebytes(content)


def _generate_html_cases() -> Iterator[tuple[str, bytes]]:
    yield "100,000 nested tags", b"<div>" * 100_000 + b"text"
    yield "200,000 open tags, then as many unmatched", b"<b>" * 200_000 + b"</i>" * 200_000
    yield "end tags that reach past a cell", b"<i hidden><td>" + b"<b>" * 250 + b"</i>" * 400_000
    yield (
        "a new style on every tag",
        _repeat_numbered(b"<i style=color:#%d;font-size:.%dem>w%d</i>"),
    )
    yield (
        "100,000 CSS rules",
        b"<style>" + _repeat_numbered(b"a .c%d{color:#%d}") + b"</style><a>text",
    )
    rules = b"<style>%b</style>" % _repeat_numbered(b"i{color:#%d}", 500_000)
    yield (
        "30,000 CSS rules for each of 50,000 tags",
        rules + _repeat_numbered(b"<i x%d>w</i>", 700_000),
    )
    yield (
        "200,000 selectors",
        b"<style>" + _repeat_numbered(b"a>b%d,") + b"i{opacity:0}</style><i>text",
    )
    yield (
        "150,000 declarations",
        b'<p style="opacity:0;' + _repeat_numbered(b"color:#%d;") + b'">text',
    )
    yield "hidden elements that never end", b"<span hidden>" * 190 + b"<br>" * 49_000
    yield "conditional comments", _repeat_numbered(b"<!--[if mso]><b>w%d</b><![endif]-->")
    yield "unclosed quotes and comments", b"<a b='<!--" * 200_000
    yield "250,000 character references", _repeat_numbered(b"&#%d;")


def _generate_mime_cases() -> Iterator[tuple[str, bytes]]:
    page = b"--b0\nContent-Type: text/html\n\n<p style=color:#fff;top:%dpx>w%d\n"
    yield "20,000 HTML parts", _MULTIPART_HEADER % (0, 0) + _repeat_numbered(page, 1_400_000)
    bomb = b"/ObjStm stream\n" + zlib.compress(b"/URI(" * 10_000_000)
    yield "a PDF of compression bombs", _build_attachment(b"a.pdf", bomb * 100)
    nested_header = b"To: x\nContent-Type: a/b; name=a.eml\n\n"
    yield "100,000 messages, each attached to the next", nested_header * 100_000 + b"text"
    yield "a calendar of a million fields", _build_attachment(b"a.ics", b"URL;a:b\n" * 1_000_000)
    wrapped_url = b"data:," + (b" " + b"a" * 40) * 1_500_000
    yield "60 MB of inline data", _HTML_HEADER + wrapped_url
    soft_breaks = b"Content-Transfer-Encoding: quoted-printable\n" + _HTML_HEADER
    yield "60 MB of soft line breaks in HTML", soft_breaks + b"a= \n" * 15_000_000
    flowed = b"To: x\nContent-Type: text/plain; format=flowed; delsp=yes\n\n"
    yield "3 million flowed lines", flowed + b"a \n" * 3_000_000
    yield "500,000 blocks of ASCII armour", b"Subject: x\n\n" + b"-----BEGIN x\n" * 500_000
    hosts = "".join(f"http://{n}{''.join(map(chr, range(0x4E00, 0x4E40)))} " for n in range(30_000))
    yield "30,000 international hosts", b"Subject: x\n\n" + hosts.encode()
    unlabelled = b"--b0\n\n\xd5\xe2\xca\xc2\xb6\xf9 %d\n"
    yield (
        "20,000 parts in an unknown charset",
        _MULTIPART_HEADER % (0, 0) + _repeat_numbered(unlabelled, 400_000),
    )
    comments = b"--b0\nContent-Type: text/plain; %d " + b"()" * 1500 + b"\n\n"
    yield (
        "15 million comments in fields",
        _MULTIPART_HEADER % (0, 0) + _repeat_numbered(comments, 30_000_000),
    )


def _generate_messages() -> Iterator[tuple[str, bytes]]:
    yield from ((name, _HTML_HEADER + page) for name, page in _generate_html_cases())
    yield from _generate_mime_cases()
    yield (
        "10,000 nested parts",
        b"".join(_MULTIPART_HEADER % (n, n) for n in range(10_000)) + b"\ntext",
    )
    yield "100,000 headers", b"".join(b"Received: from h%d\n" % n for n in range(100_000)) + b"\nx"
    random_base64 = base64.encodebytes(random.Random(0).randbytes(50_000_000))
    attachment = (
        b"Content-Type: application/pdf\nContent-Transfer-Encoding: base64\n\n" + random_base64
    )
    yield "a 50 MB attachment", _MULTIPART_HEADER % (0, 0) + b"\ntext\n--b0\n" + attachment
    yield "50 MB of text", b"Subject: x\n\n" + random_base64[:50_000_000].replace(b"/", b" ")
    yield "4 million combining marks", ("a" + "\u0301\u0316" * 2_000_000).encode()
    yield "a million words in mixed scripts", ("p\u0430ypal " * 1_000_000).encode()
    yield "50 MB of punctuation", b"Subject: x\n\n" + b"a.,!" * 12_500_000


def measure_hostile_messages(context: Context) -> Iterator[Row]:
    context.copy_trained_models("small")
    path = context.inputs.directory / "hostile.eml"
    for description, message in _generate_messages():
        path.write_bytes(message)
        yield context.time_commands(
            f"`filter`, {description}",
            lambda spamnb: spamnb.create_command(f"filter < {quote_path(path)}", "small.db"),
            run_count=context.long_run_count,
        )
