import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb.mail.addresses import parse_address_list, parse_mailbox


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (" Noor@Example.ORG\r", "noor@example.org"),
        ("Noor H.\r\n <noor@example.org>", "noor@example.org"),
        ('"Haddad, Noor (\\"N\\") <a@b.org>" <noor@example.org>', "noor@example.org"),
        ("noor@example.org (a@b.org (nested \\) <c@d.org>))", "noor@example.org"),
        ("noor(comment)@example.org", "noor@example.org"),
        ("noor@example.org <noor@example.org>", "noor@example.org"),
        ('"noor"@example.org', "noor@example.org"),
        ('"noor@example.org"@other.org', '"noor@example.org"@other.org'),
        ("=?utf-8?q?a=40b.org?= <noor@example.org>", "noor@example.org"),
        ("noor@BÜCHER.example", "noor@xn--bcher-kva.example"),
        ("noor@bu\u0308cher.example", "noor@xn--bcher-kva.example"),
        ("\u212aim@example.org", "\u212aim@example.org"),
        ("a@ban\u212a.example", "a@xn--bank-.example"),
    ],
)
def test_mailbox_has_one_normal_address(value, expected):
    assert parse_mailbox(value) == expected
    assert parse_address_list(value) == [expected]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("", []),
        ("Noor", []),
        ('"noor@x.org"', []),
        ("=?utf-8?q?noor=40x.org?=", []),
        ("noor@x..org", []),
        ("undisclosed-recipients:;", []),
        ("noor@x.org.", ["noor@x.org"]),
        ("noor@x.org, B <b@y.org>", ["noor@x.org", "b@y.org"]),
        ("Team: noor@x.org;", ["noor@x.org"]),
        ("Haddad, Noor <noor@x.org>", ["noor@x.org"]),
        ("noor@x.org <b@y.org>", ["b@y.org"]),
        ("<noor@x.org> <b@y.org>", ["noor@x.org", "b@y.org"]),
        ("<noor@x.org> b@y.org", ["noor@x.org"]),
        ("noor@x.org@y.org", ["noor@x.org"]),
        ("<@a.org,@b.org:noor@x.org>", ["noor@x.org"]),
        ('"Noor <noor@x.org>', ["noor@x.org"]),
        ("(Noor <noor@x.org>", ["noor@x.org"]),
        ("Noor <noor@x.org", ["noor@x.org"]),
    ],
)
def test_anything_else_is_no_mailbox_but_has_its_addresses_listed(value, expected):
    assert parse_mailbox(value) is None
    assert parse_address_list(value) == expected


@given(st.lists(st.sampled_from([*'()"\\<>@,;:. é\n', "a", "a@b.org"])).map("".join))
def test_address_of_a_mailbox_is_always_in_its_list(value):
    assert parse_mailbox(value) in (None, *parse_address_list(value))
