import pytest

from spamnb.errors import UsageError
from spamnb.sources.imap.address import Address
from tests.support import run_failing


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("imaps://me@Host.example", ("imaps", "me", "host.example", 993, "", "")),
        ("IMAP://me@a.example@host:1143/", ("imap", "me@a.example", "host", 1143, "", "")),
        (
            "imaps://me%40a.example@[::1]/A%20b/C",
            ("imaps", "me@a.example", "::1", 993, "", "A b/C"),
        ),
        ("imaps://me;auth=xoauth2@host", ("imaps", "me", "host", 993, "XOAUTH2", "")),
        ("imap://corp\\me%3A@host", ("imap", "corp\\me:", "host", 143, "", "")),
    ],
)
def test_url_is_parsed_and_round_trips(url, parts):
    assert Address.from_url(url) == parts == Address.from_url(str(Address.from_url(url)))


@pytest.mark.parametrize(
    "url",
    [
        *(
            f"imaps://me:{password}@127.0.0.1"
            for password in ("hunter2", "a/hunter2", "@#?hunter2")
        ),
        "imaps://me@a.example:hunter2@127.0.0.1",
        "imaps://me:hunter2",
        "imaps://me@127.0.0.1:hunter2",
        "imaps://me@127.0.0.1/?password=hunter2",
        "imaps://me;AUTH=hunter2@127.0.0.1",
        "imaps://hunter2%0D%0A@127.0.0.1",
        "imaps://hunter2@127.0.0.1:99999",
        "pop3://me:hunter2@127.0.0.1",
        "hunter2",
    ],
)
def test_error_does_not_quote_an_invalid_url(url):
    with pytest.raises(UsageError) as raised:
        Address.from_url(url)
    assert "hunter2" not in str(raised.value).lower()


@pytest.mark.parametrize("command", ["sweep", "train", "evaluate"])
def test_password_in_the_url_is_refused(command):
    error = run_failing(command, "imaps://me:hunter2@127.0.0.1", status=2)
    assert "--password-command" in error and "hunter2" not in error
