import json

import pytest

from spamnb.features.fields import HIDDEN_TEXT_TOKEN, _get_structure_tokens
from spamnb.mail.links import find_link_hosts
from spamnb.mail.message import parse_message
from tests.support import CASES

# Each case has a `{text}` placeholder, and records whether Chromium displays that text.
HTML_CASES = {
    name: case
    for file in ("visibility.json", "visibility_more.json")
    for name, case in json.loads((CASES / file).read_bytes()).items()
}
REAL = "the real message is this one, about a casino"
DECOY = "harmless words for the filter alone to read"


def parse_html(html):
    return parse_message("Subject: s\nContent-Type: text/html\n\n" + html)


def collect_variant_texts(message):
    return [" ".join(each.text.split()) for each in (message, *message.get_visibility_variants())]


@pytest.mark.parametrize("name", [name for name in HTML_CASES if HTML_CASES[name]["shown"]])
def test_a_variant_has_displayed_text_without_hidden_text(name):
    decoy = f'<p style="color:rgba(0,0,0,0)">{DECOY}</p>'
    texts = collect_variant_texts(
        parse_html(decoy + HTML_CASES[name]["html"].replace("{text}", REAL))
    )
    assert any(REAL in text and DECOY not in text for text in texts)


@pytest.mark.parametrize("name", [name for name in HTML_CASES if not HTML_CASES[name]["shown"]])
def test_a_variant_excludes_hidden_text(name):
    real = f'<h1 style="color:#111">{REAL}</h1>'
    texts = collect_variant_texts(
        parse_html(real + HTML_CASES[name]["html"].replace("{text}", DECOY))
    )
    assert any(REAL in text and DECOY not in text for text in texts)


@pytest.mark.parametrize("name", [name for name in HTML_CASES if HTML_CASES[name]["shown"]])
def test_default_text_has_displayed_text(name):
    assert REAL in parse_html(HTML_CASES[name]["html"].replace("{text}", REAL)).text


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("vi<b>a</b>g<!-- x -->r<span></span>a", "viagra"),
        ("<p>one</p><p>two<br>three</p><table><td>a<td>b</table>", "one two three a b"),
        ("vi<span style='display:none'>X<br>X</span>agra", "viagra"),
        ("vi<span style='font-size:0'>\n</span>agra", "viagra"),
        ("one<div style='color:white'>no</div>two", "one two"),
        ("<p hidden>no<p>yes", "yes"),
        ("<div style='display:none'><b style='display:block'>no</b></div>yes", "yes"),
        ("<div style='visibility:hidden'>no<b style='visibility:visible'>yes</b></div>", "yes"),
        ("<div style='font-size:0'>no<b style='font-size:2em'>no</b></div>", ""),
        ("<div style='font-size:0'><b style='font:bold 14px serif'>yes</b></div>", "yes"),
        ("<div style='font-size:0'><font size=3>yes</font></div>", "yes"),
        ("<style>.t{font-size:14px}</style><div style='font-size:0'><p class=t>yes", "yes"),
        ("<style>div p{font-size:14px}</style><div style='font-size:0'><p>yes", "yes"),
        ("<p style='font-size:0.9em;opacity:0.5;line-height:0'>yes", "yes"),
        ("<div style='max-height:0;overflow:hidden'>no</div>", ""),
        ("<style>#a,.b{display:none}</style><p id=a>no<p class='x b'>no<p>yes", "yes"),
        ("<style>@media (max-width:600px){.a{display:none}}</style><p class=a>yes", "yes"),
        ("<style>.a{background:#000}</style><p class=a><font color=white>yes</font>", "yes"),
        ("<table><td background=dark.png><font color=#fff>yes</font>", "yes"),
        ("<body bgcolor=black text=white>yes <font color=black>no</font>", "yes"),
        ("<a title='a>b'>caf&eacute; &#118;ia &#" + "0" * 5000 + "65;</a>", "café via A"),
        ("<html><body>one</body></html> two", "one two"),
        ("<title>no</title><script>if (a<b) no()</script><style>p{}</style>yes", "yes"),
        ("<img alt=yes><p hidden><img alt=no></p><input type=submit value=Go>", "yes Go"),
        ("<!--[if gte mso 9]><xml><o:Dpi>96</o:Dpi></xml><![endif]-->yes", "yes"),
        ("<svg><text>one</text><text><![CDATA[two]]></text></svg>", "one two"),
    ],
)
def test_visible_text_is_extracted(html, expected):
    assert parse_html(html).text.split() == expected.split()


def test_one_document_does_not_affect_the_next():
    parse_html(
        "<style>.a{display:none}</style><p class=a><div hidden><a href='http://example.com'>"
    )
    message = parse_html("<p class=a>yes")
    assert (message.text.strip(), "".join(message.links)) == ("yes", "")


@pytest.mark.parametrize(
    "html",
    [
        f"<p>{REAL}</p><table><tr><td bgcolor=navy><font color=white>{DECOY}</font></table>",
        f"<style>.f p{{color:#fff}}.f{{background:#222}}</style><p>{REAL}<div class=f><p>{DECOY}",
        f"<style>@media (prefers-color-scheme: dark){{p{{color:#fff}}}}</style>{REAL}<p>{DECOY}",
        f"<style>@media (max-width:9px){{p{{display:none}}}}</style>Hello<p>{REAL}",
        f"<style>@media (max-width:9px){{p{{display:none}}}}</style>{REAL}<p>{REAL}",
    ],
)
def test_ordinary_documents_have_no_variants(html):
    assert parse_html(html).get_visibility_variants() == []


def test_two_uncertain_texts_get_separate_variants():
    html = f"<p style='opacity:0px'>{REAL}</p><p style='transform:scale(0)'>{DECOY}</p>"
    assert sorted(collect_variant_texts(parse_html(html))) == [DECOY, REAL, f"{REAL} {DECOY}"]


def test_a_variant_excludes_the_links_of_excluded_segments():
    message = parse_html(f"<a href=//a>{REAL}</a><details><a href=//b>{DECOY}</a></details>")
    assert [" ".join(each.links) for each in (message, *message.get_visibility_variants())] == [
        "http://a http://b",
        "http://a",
    ]


@pytest.mark.parametrize(
    ("html", "has_token"),
    [
        ("a<p hidden>words</p>", True),
        ("a<font color=white>words</font>", True),
        ("<title>words</title>a<p style='font-size:0'>&nbsp;</p><img alt=words>", False),
    ],
)
def test_hidden_text_produces_a_token(html, has_token):
    assert (HIDDEN_TEXT_TOKEN in _get_structure_tokens(parse_html(html))) == has_token


@pytest.mark.parametrize(
    "html",
    [
        "<script src=//a.example>run()</script>",
        r"<script>open('http:\/\/a.example')</script>",
        "<a href=x originalsrc='//a.example'>",
        "<!-- <a HREF='//a.example'> -->",
        "<meta http-equiv=refresh content='0;url=http://a.example'>",
    ],
)
def test_link_is_extracted(html):
    assert find_link_hosts(" ".join(parse_html(html).links)) == ["a.example"]


def collect_text_by_visibility(html):
    """Return the visible words and the words of uncertain visibility."""
    segments = parse_html(html).content.segments
    visible = "".join(text for text, reason, _ in segments if reason is None)
    uncertain = "".join(text for text, reason, _ in segments if reason and not reason.is_hidden)
    return " ".join(visible.split()), " ".join(uncertain.split())


VISIBLE, UNCERTAIN, HIDDEN = ("text", ""), ("", "text"), ("", "")
TABLE = "<table><tr><td>text</table>"
MANY_DECLARATIONS = "".join(f"color:#{number};" for number in range(100, 200)) + "display:block"
HTML_4 = '<!DOCTYPE HTML PUBLIC "-//W3C//DTD HTML 4.01 Transitional//EN"'


@pytest.mark.parametrize(
    ("doctype", "expected"),
    [
        ("", VISIBLE),
        (HTML_4 + ">", VISIBLE),
        ('<!DOCTYPE HTML PUBLIC "-//W3C//DTD HTML 3.2//EN">', VISIBLE),
        ("<br><!doctype html>", VISIBLE),
        ("<!doctype html>", HIDDEN),
        ("\n<!-- a --><?xml?>\n<!DOCTYPE html >", HIDDEN),
        (HTML_4 + ' "http://www.w3.org/TR/html4/loose.dtd">', HIDDEN),
        ('<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.0 Transitional//EN">', HIDDEN),
    ],
)
@pytest.mark.parametrize("parent", ["<font color=white>", "<div style=color:#fff>"])
def test_table_inherits_colour_only_in_standards_mode(doctype, parent, expected):
    assert collect_text_by_visibility(doctype + parent + TABLE) == expected


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<body text=white><font color=white>" + TABLE, HIDDEN),
        ("<body text=white bgcolor=black><font color=black>" + TABLE, VISIBLE),
        ("<font color=white><table style=color:inherit><tr><td>text", HIDDEN),
        ("<div style=font-size:0>" + TABLE, VISIBLE),
        # A client that adds a doctype displays this text.
        ("<div style=background:#000;color:#fff>" + TABLE, UNCERTAIN),
        ("<table bgcolor=black>text", UNCERTAIN),
        ("<p style=font-size:0><img alt=text>", UNCERTAIN),
        ("<style>.A{display:none}</style><p class=a>text", HIDDEN),
        ("<!doctype html><style>P.A{display:none}</style><p class=A>text", HIDDEN),
        ("<style>p,a:hover{display:none}</style><p>text", HIDDEN),
        ("<style>p{top:0;b{color:red}display:none</style><p>text", HIDDEN),
        (f"<style>p{{display:none}}</style><p style='{MANY_DECLARATIONS}'>text", UNCERTAIN),
        ("<a href=a><div style=background:navy><a href=b style=color:#fff>text", VISIBLE),
        ("<b><div style=background:navy></b><font color=white>text", VISIBLE),
        ("<style>div :is(u, .a){display:none}</style><div><p>text", VISIBLE),
        ("<style>div :is(u, .a){display:none}</style><div><p class=a>text", UNCERTAIN),
        ("<a href=a><div style=opacity:.1><a href=b></a></div>text", VISIBLE),
        ("<b>" * 300 + "<title>no</title><p hidden>text", UNCERTAIN),
    ],
)
def test_visibility_is_computed(html, expected):
    assert collect_text_by_visibility(html) == expected


@pytest.mark.parametrize(
    ("style", "expected"),
    [
        ("height:0;padding-bottom:100px", VISIBLE),
        ("height:0;padding-bottom:56.25%", VISIBLE),
        ("height:0;padding:100px", VISIBLE),
        ("max-height:0;padding:0 0 100px", VISIBLE),
        ("height:0;min-height:90px", VISIBLE),
        ("width:0;padding:0 300px", VISIBLE),
        ("width:0;min-width:300px", VISIBLE),
        ("height:0;padding:10px", UNCERTAIN),
        ("height:0;padding:0", HIDDEN),
        ("height:0;padding:0 100px", HIDDEN),
        ("height:0;padding-top:100px", HIDDEN),
        ("height:0;width:0;padding-bottom:100px", HIDDEN),
    ],
)
def test_padding_and_minimum_size_reveal_clipped_text(style, expected):
    assert collect_text_by_visibility(f"<div style='overflow:hidden;{style}'>text") == expected


@pytest.mark.parametrize(
    ("truncated", "html"),
    [
        ("<!-- a >", "<!-- a > no -->yes"),
        ("<style>", "<style>no</style>yes"),
        ("<p a='>", "<p a='> no'>yes"),
    ],
)
def test_truncated_markup_does_not_affect_the_next_document(truncated, html):
    parse_html(truncated)
    assert parse_html(html).text.split() == ["yes"]
