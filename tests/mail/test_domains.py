from pathlib import Path

import pytest
from publicsuffixlist import PSLFILE, PublicSuffixList

from spamnb.mail.domains import get_registered_domain


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("www.web.de", "web.de"),
        ("WWW.Shop.CO.uk.", "shop.co.uk"),
        ("a.b.shop.example", "shop.example"),
        ("www.ann.github.io", "ann.github.io"),
        ("a.b.c.kobe.jp", "b.c.kobe.jp"),
        ("www.city.kobe.jp", "city.kobe.jp"),
        ("www.shop.公司.cn", "shop.公司.cn"),
        ("www.shop.xn--55qx5d.cn", "shop.xn--55qx5d.cn"),
        ("a.b.xn--!", "b.xn--!"),
        ("a.b.\ud800", "b.\ud800"),
        ("a..shop.com", "shop.com"),
    ],
)
def test_get_registered_domain(host, expected):
    assert get_registered_domain(host) == expected


@pytest.mark.parametrize("host", ["", "localhost", "co.uk", "k12.ca.us", "10.0.0.1", "[10.0.0.1]"])
def test_host_without_registered_domain_is_returned_whole(host):
    assert get_registered_domain(host) == host


@pytest.mark.parametrize("icann_only", [False, True])
def test_partial_lists_agree_with_the_whole_list(icann_only):
    whole_list = PublicSuffixList(only_icann=icann_only)
    lines = Path(PSLFILE).read_text("utf-8").splitlines()
    rules = [line.lstrip("!").replace("*", "x") for line in lines if line and line[0] != "/"]
    hosts = [f"a.b.{rule}" for rule in rules]
    hosts += [host.encode("idna").decode() for host in hosts if not host.isascii()]
    domains = [get_registered_domain(host, icann_only=icann_only) for host in hosts]
    assert domains == list(map(whole_list.privatesuffix, hosts))
