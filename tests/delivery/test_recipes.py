"""The manual's recipes for delivery agents, mutt and maintenance, run with the real programs."""

import os
import subprocess
from pathlib import Path

import pytest

from spamnb import SpamFilter
from spamnb.mail.verdict_headers import has_own_spam_verdict
from tests.delivery.recipes import install_recipe, read_recipe
from tests.support import (
    HAM,
    SPAM,
    SPAMNB_EXECUTABLE,
    find_program,
    generate_messages,
    run_json,
    run_spamnb,
    write_files,
)


@pytest.fixture(autouse=True)
def add_spamnb_to_path(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(SPAMNB_EXECUTABLE).parent), prepend=os.pathsep)


def test_procmail_delivers_spam_into_junk(model, tmp_path):
    (tmp_path / "Maildir").mkdir()
    (tmp_path / "rc").write_text(read_recipe(".procmailrc"))
    variables = [f"HOME={tmp_path}", f"SPAMNB_MODEL={model}"]
    command = [find_program("procmail"), "-m", *variables, tmp_path / "rc"]
    for message in (SPAM, b"X-Spam-Flag: YES\n" + HAM):
        subprocess.run(command, input=message, check=True)
    (junk,), (inbox,) = ((tmp_path / "Maildir").glob(f"{folder}new/*") for folder in (".Junk/", ""))
    assert SPAM in junk.read_bytes() and HAM in inbox.read_bytes()
    assert has_own_spam_verdict(junk.read_bytes())


@pytest.mark.slow
def test_maildrop_creates_junk_and_delivers_even_if_the_filter_fails(model, tmp_path):
    inbox = create_maildir(tmp_path / "Maildir")
    (tmp_path / "rc").write_text(
        f"HOME={tmp_path}\nSPAMNB_MODEL={model}\n" + read_recipe(".mailfilter")
    )
    (tmp_path / "rc").chmod(0o600)
    command = [find_program("maildrop"), tmp_path / "rc"]
    long_spam = SPAM + (b" " * 99 + b"\n") * 2000
    for message in (long_spam, b"X-Spam-Flag: YES\n" + HAM):
        subprocess.run(command, input=message, check=True)
    (junk_file,), (inbox_file,) = (inbox.glob(f"{folder}new/*") for folder in (".Junk/", ""))
    assert long_spam in junk_file.read_bytes() and HAM in inbox_file.read_bytes()
    assert has_own_spam_verdict(junk_file.read_bytes())
    model.write_bytes(b"junk" * 2000)
    subprocess.run(command, input=SPAM, check=True)
    assert SPAM in [file.read_bytes() for file in inbox.glob("new/*")]


def create_maildir(directory, messages=()):
    for part in ("cur", "new", "tmp"):
        (directory / part).mkdir(parents=True)
    return write_files(
        directory, {f"cur/{index}.example:2,S": message for index, message in enumerate(messages)}
    )


def run_mutt(home, mailbox, keys):
    settings = f"set folder={home} spoolfile={home}/inbox mbox_type=Maildir delete=yes\n"
    settings += "unset wait_key confirmappend\nset sleep_time=0\n"
    (home / "rc").write_text(settings + read_recipe(".muttrc"))
    command = [find_program("mutt"), "-n", "-F", home / "rc", "-f", mailbox]
    command += ["-e", f"push '{keys}q'"]
    pty_master, pty_slave = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), pty_slave)
    environment = os.environ | {"HOME": str(home), "TERM": "vt100"}
    try:
        subprocess.run(command, env=environment, check=True, timeout=60, **streams)
    finally:
        os.close(pty_master)
        os.close(pty_slave)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "message_count"),
    [("", 1), ("<tag-pattern>~s lot<enter>", 2), ("<tag-pattern>~s lot<enter><tag-prefix>", 2)],
)
def test_mutt_macros_train_and_move_each_message(tmp_path, keys, message_count):
    messages = [*generate_messages(1), *generate_messages(2, "lot")]
    inbox, junk = create_maildir(tmp_path / "inbox", messages), create_maildir(tmp_path / "Junk")
    run_mutt(tmp_path, inbox, keys + "S")
    assert SpamFilter(tmp_path / "default.db").messages == {"ham": 0, "spam": message_count}
    assert len(list(junk.glob("*/*"))) == message_count
    assert run_json("train", "--spam", junk)[0]["known"] == message_count
    run_mutt(tmp_path, junk, keys + "H")
    assert SpamFilter(tmp_path / "default.db").messages == {"ham": message_count, "spam": 0}
    assert len(list(inbox.glob("*/*"))) == 3


def test_server_unit_is_valid_and_has_a_temporary_directory(tmp_path):
    unit = install_recipe("system/spamnb.service", tmp_path / "spamnb.service")
    unit.chmod(0o644)
    command = [find_program("systemd-analyze"), "verify", unit]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "spamnb" not in result.stderr
    assert "PrivateTmp=yes" in unit.read_text().splitlines()


def run_shell(script):
    return subprocess.run(["sh", "-ec", script], capture_output=True, check=True).stdout


@pytest.mark.parametrize("name", ["model.db", "untrained.db"])
def test_gtube_is_spam(model, name, monkeypatch):
    monkeypatch.setenv("SPAMNB_MODEL", str(model.with_name(name)))
    assert run_shell(read_recipe("gtube.sh")).startswith(b"X-Spam-Flag: YES\n")


@pytest.fixture
def path_replacements(tmp_path):
    """Map the manual's paths to a mail store in which two users have mail and one has none."""
    for user in ("Ann@example.com", "bob@example.com"):
        inbox = create_maildir(
            tmp_path / "vmail" / user / "Maildir", generate_messages(3, user[:3])
        )
        create_maildir(inbox / ".Junk", generate_messages(2, "junk" + user[:3]))
    create_maildir(tmp_path / "vmail/new@example.com/Maildir")
    (tmp_path / "users").mkdir()
    return {"/var/lib/spamnb": tmp_path, "/var/vmail": tmp_path / "vmail"}


@pytest.mark.slow
def test_upkeep_backup_is_restored_under_a_running_server(
    path_replacements, model, start_server, tmp_path
):
    subprocess.run(
        install_recipe("spamnb-upkeep", tmp_path / "upkeep", path_replacements), check=True
    )
    assert SpamFilter(model).messages == {"ham": 26, "spam": 24}
    server = start_server(model)
    expected = server.send_request(b"REPORT", SPAM)
    run_spamnb("train", "--model", model, "--ham", "-", input=SPAM)
    assert server.send_request(b"REPORT", SPAM) != expected
    run_spamnb("restore", "--model", model, tmp_path / "backup.db")
    assert server.send_request(b"REPORT", SPAM) == expected


@pytest.mark.slow
def test_upkeep_trains_and_backs_up_each_user(path_replacements, model, tmp_path):
    subprocess.run(
        install_recipe("spamnb-upkeep, for each user", tmp_path / "upkeep", path_replacements),
        check=True,
    )
    for user in ("ann@example.com", "bob@example.com"):
        for name in (f"{user}.db", f"{user}.backup"):
            assert SpamFilter(tmp_path / "users" / name).messages == {"ham": 3, "spam": 2}
    assert SpamFilter(model).messages == {"ham": 20, "spam": 20}
