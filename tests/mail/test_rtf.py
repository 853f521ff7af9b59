import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb import Tokenizer
from spamnb.mail import limits
from spamnb.mail.links import find_link_hosts
from spamnb.mail.rtf import extract_rtf_segments
from tests.mail.builders import parse_attachment
from tests.support import CASES


def parse_rtf(body):
    return parse_attachment("application/rtf", rb"{\rtf1\ansi " + body + b"}")


def test_rtf_only_body_gives_its_words():
    tokens = set(Tokenizer()((CASES / "exports/rtf_body.eml").read_bytes()))
    assert {"inheritance", "café", "transfer"} <= tokens
    assert not {"fonttbl", "calibri", "par"} & tokens


@pytest.mark.parametrize(
    "content_type",
    ["text/rtf", "application/msword; name=a.doc", "application/octet-stream; name=a.RTF"],
)
def test_rtf_is_recognized_by_type_name_or_signature(content_type):
    assert parse_attachment(content_type, rb"{\rtf1\b win}").text == "win"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b"ca{\\b s}\r\nh\\par now\\tab a\\cell b\\\nc", "cash\nnow a b\nc"),
        (rb"\{a\}\\b\~c\-d\_e\rquote s", "{a}\\b cd-e’s"),
        (rb"{\info{\title a}}{\*\unknown b{c}}{\pict 00ff}d", "d"),
        (rb"a{\pict\bin3 }}x}b", "ab"),
        (rb"{\shp{\*\shpinst{\sp a}{\shptxt b}}}", "b"),
        (rb"\ansicpg1251 \'e4\'e0", "да"),
        (rb"\ansicpg99999 \'e9", "é"),
        (rb"{\fonttbl{\f1\fcharset204 A;}}{\f1 \'e4\'e0} \'e9", "да é"),
        (rb"\ansicpg932 \'83e\'83X\'83g", "テスト"),
        (rb"\u1076?\u1072\'3f {\uc0\u233 x}{\uc2\u233 eey}", "да éxéy"),
        (rb"\u-10179?\u-8704?", "😀"),
        (rb"ca{\v x}s\v y\v0 h\v z\plain !", "cash!"),
        (rb"a}}} b", "a b"),
    ],
)
def test_rtf_text(body, expected):
    assert parse_rtf(body).text == expected


@pytest.mark.parametrize(
    "body",
    [
        rb'{\field{\*\fldinst{HYPERLINK "http://a.exa}{mple/"}}{\fldrslt here}}',
        rb'{\*\htmltag84 <a href="//a.example">}here{\*\htmltag92 </a>}',
    ],
)
def test_rtf_links(body):
    message = parse_rtf(body)
    assert (find_link_hosts(" ".join(message.links)), message.text) == (["a.example"], "here")


def test_text_around_a_picture_beyond_the_limit_is_read():
    picture = rb"{\pict " + b"0f" * limits.MAX_RTF_BYTES + b"}"
    assert parse_rtf(b"before " + picture + b"after").text == "before after"


_FRAGMENTS = rb"{ } \ \' e9 \u \uc \bin \f \fcharset \ansicpg \v \* - 128 99999999999 a".split()


@given(st.lists(st.sampled_from(_FRAGMENTS)).map(b"".join))
def test_malformed_rtf_keeps_the_text_before_it(rtf):
    assert extract_rtf_segments(b"win " + rtf, None)[0].text.startswith("win ")
