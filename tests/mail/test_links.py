import zlib
from urllib.parse import quote

import pytest

from spamnb import Tokenizer
from spamnb.mail.links import find_link_hosts
from tests.mail.builders import parse_attachment
from tests.support import CASES


def get_link_tokens(document):
    return [token[4:] for token in Tokenizer()(document) if token.startswith("url:")]


@pytest.mark.parametrize(
    ("text", "hosts"),
    [
        ("http://WWW.Shop.co.uk./a", "www.shop.co.uk shop.co.uk"),
        ("http://shop.com.au http://a.b.de", "shop.com.au a.b.de b.de"),
        ("http://www.web.de http://a.pages.dev", "www.web.de web.de a.pages.dev pages.dev"),
        ("http://bank.example@10.0.0.1:80/", "10.0.0.1"),
        ("http://Blüten.example http://xn--blten-lva.example", "xn--blten-lva.example"),
        ("http://a.example请点击", "a.example"),
        ("http://%61%2Eexample/", "a.example"),
        ("http://r.test/?u=https%3A%2F%2Fa.example%2Fb", "r.test a.example"),
        ("http://r.test/?u=https%253a%252f%252fa.example%252fb", "r.test a.example"),
        ("http://r.test/?q=https://a.example&b", "r.test a.example"),
        ("http://r.test/amp/s/a.example/b", "r.test a.example"),
        (
            "http://urldefense.test/v2/url?u=https-3A__a-2Db.example_c",
            "urldefense.test a-b.example",
        ),
        ("http://r.test/?u=a1aHR0cHM6Ly9hLmV4YW1wbGUv", "r.test a.example"),
    ],
)
def test_find_link_hosts(text, hosts):
    assert find_link_hosts(text) == hosts.split()


@pytest.mark.parametrize(
    "pdf",
    [
        b"/URI (http://a.example/\\(x\\))",
        b"/URI(\\150ttp\\072//a.exa\\\nmple)",
        b"/URI <" + b"http://a.example".hex().encode() + b">",
        b"<</Type/ObjStm>>\nstream\n" + zlib.compress(b"/URI(http://a.example)") + b"\nendstream",
    ],
)
def test_pdf_links_are_extracted(pdf):
    message = parse_attachment("application/octet-stream", b"%PDF-1.7\n" + pdf)
    assert (find_link_hosts(" ".join(message.links)), message.text) == (["a.example"], "")


@pytest.mark.parametrize(
    "userinfo",
    ["", "a:p!$&'()*+,;=~", "a@b@c", "a%40b%2F", "www.bank.example", "a:www.b.example", "x" * 5000],
    ids=lambda userinfo: userinfo[:20],
)
def test_userinfo_is_not_the_host(userinfo):
    link = f"http://{userinfo}@a.example/b@c"
    assert find_link_hosts(link) == ["a.example"]
    assert find_link_hosts("http://r.test/?u=" + quote(link, safe="")) == ["r.test", "a.example"]


@pytest.mark.parametrize(
    ("text", "hosts"),
    [
        (r"http://a.example\@bank.example/", "a.example"),
        (r"HTTPS:\\bank.example@a.example\b", "a.example"),
        ("http://a.example?b@c.example http://d.example#e@f.example", "a.example d.example"),
        ("http://a.example or <http://b.example>c@d.example", "a.example b.example"),
        ("http://r.test/?u=http%3A%2F%2Fbank.example%40a.example", "r.test a.example"),
        ("http://urldefense.test/?u=http-3A__b.example-40a.example_", "urldefense.test a.example"),
        ("Pay at www.a.example.", "www.a.example a.example"),
        ("(WWW.A.EXAMPLE/pay)", "www.a.example a.example"),
        ("请访问www.a.example谢谢", "www.a.example a.example"),
        (r"awww.so.cute www.pdf terms.pdf ann@www.a.example www.a.b@c.example C:\\a.b", ""),
    ],
)
def test_links_in_text_have_the_host_that_a_client_opens(text, hosts):
    assert get_link_tokens(text) == hosts.split()


@pytest.mark.parametrize(
    ("target", "hosts"),
    [
        ("//a.example/x", "a.example"),
        (r"\\a.example\x", "a.example"),
        ("http:a.example", "a.example"),
        (" https:///a.exa&#10;mple", "a.example"),
        ("http://bank.example  &quot;it's&lt;@a.example/", "a.example"),
        (r"http://a.example\@bank.example", "a.example"),
        ("www.a.example", "www.a.example a.example"),
        ("example.com", "example.com"),
        ("example.co.za:8080/x", "example.co.za"),
        ("example.zip/x", "example.zip"),
        ("terms.pdf", ""),
        ("photos.zip", ""),
        ("/example.com", ""),
        ("index.php/a", ""),
        ("mailto:ann@example.com", ""),
    ],
)
def test_href_has_the_host_that_a_client_opens(target, hosts):
    mail = f'Subject: s\nContent-Type: text/html\n\n<a href="{target}">here</a>'
    assert get_link_tokens(mail) == hosts.split()


def test_schemeless_links_case():
    hosts = get_link_tokens((CASES / "exports/schemeless_links.eml").read_bytes())
    expected = "www.parcel-fee.example.net example.net toll.example.org example.org"
    assert sorted(hosts) == sorted(expected.split())


def test_links_do_not_depend_on_the_batch():
    texts = [".", "WWW.a.example", "", "é http://b.example", "ww", r"http:\\c.example", "a:"]
    assert Tokenizer("text").tokenize_batch(texts).to_lists() == list(map(Tokenizer("text"), texts))
