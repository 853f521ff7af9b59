"""Passwords, OAuth2 tokens and TLS."""

import base64
import logging
import os
import pty
import subprocess
import sys

import pytest

from spamnb.errors import SourceError
from spamnb.sources.imap.login import PASSWORD_VARIABLE
from tests.dovecot import PASSWORD, Dovecot
from tests.imap import Account, Proxy
from tests.support import SPAMNB_EXECUTABLE, run_failing, run_spamnb


def test_user_name_with_at_sign_and_password_from_a_command(account, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, "overridden by the command")
    Account(account.server, account.model, "me@example.com").add_samples()
    url = f"imaps://me@example.com@127.0.0.1:{account.server.imaps_port}"
    run_spamnb("sweep", url, "--password-command", rf"printf '{PASSWORD}\r\nlogin: me\n'")
    assert account.get_class_sizes() == (20, 20)


def test_prompted_password_is_not_echoed(account, monkeypatch):
    monkeypatch.delenv(PASSWORD_VARIABLE)
    assert "--password-command" in run_failing("sweep", account.url)
    pty_master, pty_slave = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), pty_slave)
    with subprocess.Popen(
        [SPAMNB_EXECUTABLE, "sweep", account.url], start_new_session=True, **streams
    ) as process:
        assert b"Password for imaps://" in os.read(pty_master, 1000)
        os.write(pty_master, PASSWORD.encode() + b"\n")
        assert process.wait(60) == 0
    output = os.read(pty_master, 10_000)
    os.close(pty_master)
    os.close(pty_slave)
    assert b"first run" in output and PASSWORD.encode() not in output


@pytest.mark.parametrize(
    ("options", "expected_error"),
    [
        (["--password-command", "echo hunter2"], "login was refused"),
        (["--password-command", "echo hunter2", "--watch"], "login was refused"),
        (["--password-command", "echo hunter2; exit 3"], "failed with status 3"),
        (["--password-command", "true"], "is empty"),
        (["--password-command", r"printf 'hunter2\377'"], "not UTF-8"),
    ],
)
def test_invalid_password_is_not_quoted_and_creates_no_file(
    account, tmp_path, options, expected_error
):
    error = run_failing("sweep", account.url, *options)
    assert expected_error in error and "hunter2" not in error
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("hidden_capabilities", [[], ["AUTH=PLAIN"]], ids=["PLAIN", "LOGIN"])
def test_password_appears_in_no_log_or_error(account, caplog, hidden_capabilities):
    caplog.set_level(logging.DEBUG)
    with Proxy(account.server, hidden_capabilities) as proxy:
        account.run_sweep(proxy.format_url(account))
        assert bool(proxy.find_commands("^LOGIN")) == bool(hidden_capabilities)
        proxy.override_reply = lambda command: (
            command.startswith(("LOGIN", "AUTH")) and f"BAD {command}"
        )
        assert "EXAMINE" in caplog.text and PASSWORD not in caplog.text
        with pytest.raises(SourceError, match="refused") as raised:
            account.run_sweep(proxy.format_url(account))
    assert PASSWORD not in str(raised.value)


def test_refused_login_shows_the_reason_and_is_attempted_once(account):
    with Proxy(account.server) as proxy:
        error = run_failing("sweep", proxy.format_url(account), "--password-command", "echo wrong")
    assert "[AUTHENTICATIONFAILED] Authentication failed" in error
    assert len(proxy.find_commands("^(LOGIN|AUTHENTICATE)")) == 1


@pytest.mark.parametrize("password", ['hunter"2\\', "hunter2é"])
def test_echoed_credentials_are_redacted_from_the_reason(account, monkeypatch, password):
    monkeypatch.setenv(PASSWORD_VARIABLE, password)
    encoded = base64.b64encode(f"\0{account.user}\0{password}".encode()).decode()
    with Proxy(account.server) as proxy:
        proxy.override_reply = lambda command: (
            command.startswith(("LOGIN", "AUTH"))
            and f"NO [ALERT] Use an app password \x1b[2J {command} {encoded} {password}"
        )
        errors = run_spamnb("sweep", proxy.format_url(account), status=1).stderr.decode()
    assert r"refused ([ALERT] Use an app password \x1b[2J" in errors
    assert not any(text in errors for text in ("\x1b", "hunter", encoded[8:-4]))


@pytest.mark.parametrize(
    ("reply", "added_capabilities", "uses_login"),
    [
        ("BAD Unknown command", [], True),
        ("NO Unsupported mechanism", [], True),
        ("NO Unsupported mechanism", ["LOGINDISABLED"], False),
        ("NO [UNAVAILABLE] Try later", [], False),
    ],
)
def test_login_is_the_fallback_for_plain(account, reply, added_capabilities, uses_login):
    with Proxy(account.server, added_capabilities=added_capabilities) as proxy:
        proxy.override_reply = lambda command: command.startswith("AUTHENTICATE") and reply
        result = run_spamnb("sweep", proxy.format_url(account), status=0 if uses_login else 1)
    assert bool(proxy.find_commands("^LOGIN")) == uses_login
    assert uses_login or reply[3:].encode() in result.stderr


@pytest.mark.parametrize("hidden_capabilities", [[], ["ID"]])
def test_id_is_sent_if_supported_and_may_be_refused(account, hidden_capabilities):
    with Proxy(account.server, hidden_capabilities) as proxy:
        proxy.override_reply = lambda command: command.startswith("ID ") and "NO Not now"
        assert account.run_sweep(proxy.format_url(account)).is_first_run
    expected = [] if hidden_capabilities else ['ID ("name" "spamnb")']
    assert proxy.find_commands("^ID ") == expected


def test_oauth_tokens_and_non_ascii_passwords(account, monkeypatch):
    unicode_password = "pässwörd-密码"
    settings = "auth_mechanisms = plain xoauth2 oauthbearer\n"
    settings += f"passdb {{\n driver = static\n args = password={unicode_password}\n}}"
    with Dovecot(settings) as server:
        monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
        for mechanism, password in (
            ("PLAIN", unicode_password),
            ("XOAUTH2", PASSWORD),
            ("OAUTHBEARER", PASSWORD),
        ):
            monkeypatch.setenv(PASSWORD_VARIABLE, password)
            user = "me" if mechanism == "PLAIN" else f"me;AUTH={mechanism}"
            account.run_sweep(f"imaps://{user}@127.0.0.1:{server.imaps_port}")
            assert f"method={mechanism}" in server.read_log()


def test_certificates_are_verified(account, monkeypatch):
    wrong_host_url = account.url.replace("127.0.0.1", "localhost")
    assert "not trusted (Hostname mismatch" in run_failing("sweep", wrong_host_url)
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "SSL_CERT_FILE" in run_failing("sweep", account.url)
    assert f"user=<{account.user}>" not in account.server.read_log()


def test_non_loopback_login_requires_verified_starttls(account, monkeypatch):
    monkeypatch.setattr("spamnb.sources.imap.login._is_loopback", lambda client: False)
    url = account.server.format_url(account.user, "imap")
    account.run_sweep(url)
    (login,) = [
        line
        for line in account.server.read_log().splitlines()
        if f"Login: user=<{account.user}>" in line
    ]
    assert "TLS" in login
    with Proxy(account.server) as proxy, pytest.raises(SourceError, match="no encryption"):
        account.run_sweep(proxy.format_url(account))
    assert not proxy.find_commands("LOGIN|AUTHENTICATE")
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(SourceError, match="not trusted"):
        account.run_sweep(url)


def test_loopback_login_needs_no_certificate(account, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    assert account.run_sweep(account.server.format_url(account.user, "imap")).is_first_run


def test_wrong_port_is_reported(account):
    url = account.server.format_url(account.user, port=account.server.imap_port)
    assert "does not use TLS" in run_failing("sweep", url)
    with Proxy(account.server) as proxy:
        url = proxy.format_url(account)
    assert "connection failed: Connection refused" in run_failing("sweep", url)


def test_missing_extra_is_named(account, monkeypatch):
    monkeypatch.setitem(sys.modules, "imapclient", None)
    with pytest.raises(SourceError, match=r"spamnb\[imap\]"):
        account.run_sweep()
