import pytest

from spamnb.mail.verdict_headers import add_verdict_headers, remove_verdict_headers


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (b"To: a\n\r\nX-Spam-Flag: YES\n\nX-Spam-Flag: b\n", b"To: a\n\r\n\nX-Spam-Flag: b\n"),
        (b"\r\nX-Spam-Flag: YES\nTo: a\n\nb\n", b"\r\nTo: a\n\nb\n"),
        (b"To: a\nCc: b\r\n\r\nX-Spam-Flag: YES\n\nb\n", b"To: a\nCc: b\r\n\r\n\nb\n"),
        (b"To: a\r\n\r\nX-Spam-Flag: b\r\n\r\n", b"To: a\r\n\r\nX-Spam-Flag: b\r\n\r\n"),
    ],
)
def test_forged_flag_after_a_cr_only_line_is_removed(raw, expected):
    assert remove_verdict_headers(add_verdict_headers(raw, ["X-Spam-Status: No"])) == expected


def test_only_the_named_fields_are_replaced():
    raw = b"X-Spam-Flag: YES\nx-bogosity: Ham\n\nb"
    result = add_verdict_headers(raw, ["X-Bogosity: Spam"], replaced_names=["X-Bogosity"])
    assert result == b"X-Bogosity: Spam\nX-Spam-Flag: YES\n\nb"
